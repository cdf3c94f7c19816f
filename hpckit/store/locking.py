"""One writer at a time for an output, across the nodes of a cluster.

`flock` holds only within a node on some file systems, and others lack it. So the lock is a lease: a
hidden file that is created exclusively, and that its holder touches every second.
"""

import functools
import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import SoftFileLease, Timeout

from hpckit.errors import HpckitError

_LEASE_SECONDS = 30
_HEARTBEAT_SECONDS = 1
_POLL_SECONDS = 0.1

_held: dict[Path, SoftFileLease] = {}


def _lease_on(path: Path) -> SoftFileLease:
    path = path.resolve()
    return SoftFileLease(
        path.with_name(f".{path.name}.lease"),
        lease_duration=_LEASE_SECONDS,
        heartbeat_interval=_HEARTBEAT_SECONDS,
        thread_local=False,
    )


@contextmanager
def exclusive(path: Path, wait: bool, name: Path) -> Iterator[None]:
    """Hold the lock on `path`, which messages call `name`. A dead holder's lock is taken over."""
    path, lease = path.resolve(), _lease_on(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    while not _acquire_unless_held(lease, name):
        if not wait:
            owner = lease.owner
            who = f" (process {owner.pid} on {owner.hostname.partition('?')[0]})" if owner else ""
            raise HpckitError(
                f"Another run is writing {name}{who}. Wait for it, or choose another output."
            )
        time.sleep(_POLL_SECONDS)
    _held[path] = lease
    try:
        yield
    finally:
        del _held[path]
        lease.release()


def _acquire_unless_held(lease: SoftFileLease, name: Path) -> bool:
    """Take the lease, or return False at the holder's first sign of life."""
    first_seen, start, has_warned = None, time.monotonic(), False
    while True:
        with suppress(Timeout):
            lease.acquire(blocking=False)
            return True
        is_alive, touched = _holder_runs_here(lease), _last_touched(lease)
        first_seen = first_seen or touched
        if is_alive or touched not in (first_seen, None):
            return False
        silence = time.monotonic() - start
        if is_alive is False or silence > _LEASE_SECONDS + _HEARTBEAT_SECONDS:
            # filelock leaves these: a file that a crash left empty, and any on a file system that
            # cannot swap two names. If two runs get here together, `require_held` stops one.
            lease.break_lock()
        elif silence > 3 * _HEARTBEAT_SECONDS and not has_warned:
            has_warned = True
            logging.getLogger("hpckit").warning(
                "The last run on %s is silent. Its lock is taken over after %d s.",
                name,
                _LEASE_SECONDS,
            )
        if silence > 2 * _LEASE_SECONDS:
            raise HpckitError(f"A dead run's lock cannot be removed. Delete {lease.lock_file}.")
        time.sleep(_POLL_SECONDS)


def _last_touched(lease: SoftFileLease) -> float | None:
    try:
        # NFS may answer `stat` from its cache, but checks a file when it is opened.
        with Path(lease.lock_file).open("rb") as file:
            return os.fstat(file.fileno()).st_mtime
    except FileNotFoundError:
        return None


def _holder_runs_here(lease: SoftFileLease) -> bool | None:
    """Whether the holder is alive, or None if it is on another machine."""
    owner = lease.owner
    if owner is None or owner.hostname != _this_machine():
        return None
    try:
        return psutil.Process(owner.pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@functools.cache
def _this_machine() -> str:
    """As a lease names it, which tells apart containers that share a host name."""
    with tempfile.TemporaryDirectory() as folder, _lease_on(Path(folder, "probe")) as lease:
        assert lease.owner
        return lease.owner.hostname


def is_locked(path: Path) -> bool:
    """A quick answer for a report. It trusts the clocks, which taking the lock does not."""
    lease = _lease_on(path)
    if (touched := _last_touched(lease)) is None:
        return False
    is_alive = _holder_runs_here(lease)
    return time.time() - touched < _LEASE_SECONDS if is_alive is None else is_alive


def require_held(path: Path) -> None:
    """Call it before a change to `path`. A run that stood still may have lost its lock."""
    path = path.resolve()
    for locked in path, *path.parents:
        if (lease := _held.get(locked)) and not lease.is_lock_held_by_us:
            raise HpckitError(
                f"This run lost its lock on {locked}: it stood still until another run took over, "
                "or the folder was moved or deleted. It has stopped."
            )
