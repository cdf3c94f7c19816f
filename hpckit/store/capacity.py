"""Refuse up front what cannot fit in memory or on disk."""

import contextlib
import math
import os
import resource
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


def _file_system(path: Path) -> os.statvfs_result:
    path = path.absolute()
    return os.statvfs(next(folder for folder in (path, *path.parents) if folder.exists()))


def free_disk(path: Path) -> int:
    system = _file_system(path)
    return system.f_bavail * system.f_frsize


def free_files(path: Path) -> float:
    """How many more files fit. Some file systems set no limit."""
    system = _file_system(path)
    return system.f_favail if system.f_files else math.inf


def size_of(path: Path) -> int:
    return path.stat().st_size if path.is_file() else sum(map(size_of, path.glob("*")))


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
