"""Refuse up front what cannot fit in memory or on disk."""

import contextlib
import resource
import shutil
from pathlib import Path

from hpckit.errors import HpckitError, size_text

_ALWAYS_FITS = 32 << 20


def free_memory() -> int:
    """Bytes that this process can still take, within its address-space and cgroup limits."""
    import psutil

    used = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available]
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        room.append(limit - used.vms)
    with contextlib.suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().split(":")[-1].strip().lstrip("/"))
        for folder in group, *group.parents:
            with contextlib.suppress(OSError, ValueError):
                room.append(int(("/sys/fs/cgroup" / folder / "memory.max").read_text()) - used.rss)
    return max(0, min(room))


def free_disk(path: Path) -> int:
    path = path.absolute()
    return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


def require_memory(size: int, what: str, remedy: str) -> None:
    if size > _ALWAYS_FITS and size > (free := free_memory()):
        raise HpckitError(
            f"{what} needs {size_text(size)} of memory, and {size_text(free)} is free. {remedy}"
        )


def require_disk(size: int, path: Path, what: str, remedy: str, freed: int = 0) -> None:
    if size > (free := free_disk(path) + freed):
        raise HpckitError(
            f"{what} needs {size_text(size)} on disk, and {size_text(free)} is free at {path}. "
            f"{remedy}"
        )
