"""A worker of one of hpckit's own clusters. Run as a module, it serves a local one."""

import asyncio
import contextlib
import logging
import os
import shutil
import signal
import socket
import sys
import threading
from pathlib import Path

from hpckit.errors import HpckitError
from hpckit.store import visibility

# A file in the cluster's private folder, by which workers report without a connection.
UNREACHABLE = "unreachable"
# Why a worker stopped.
DISMISSED, ABANDONED, FAILED = "dismissed", "abandoned", "failed"
_RETIRE_SECONDS = 10


def host_address(interface: str | None) -> str | None:
    from distributed.utils import get_ip_interface

    try:
        return interface and get_ip_interface(interface)
    except ValueError as error:
        raise HpckitError(
            f"On {socket.gethostname()}: {error}. Set `interface` in the profile to one that all "
            "the nodes have."
        ) from None


def serve(
    address: str,
    folder: Path,
    *,
    threads: int,
    name: str | None = None,
    interface: str | None = None,
    memory: int = 0,
    connect_seconds: float = 60,
) -> str:
    """Work until a signal comes or the scheduler goes. Exit at once afterwards."""
    import dask
    from distributed import Worker
    from distributed.comm import get_address_host
    from distributed.utils import get_ip

    from hpckit.engine import keys

    async def run() -> str:
        visibility.refresh(folder)
        if not folder.exists():
            print(f"{folder} is gone: the run has ended, or this node does not share that folder.")
            return ABANDONED
        dismissed = asyncio.Event()
        for number in signal.SIGUSR2, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(number, dismissed.set)
        try:
            worker = await Worker(
                address,
                # Always one address: given none, Dask listens on every interface.
                host=host_address(interface) or get_ip(get_address_host(address)),
                protocol="tls",
                security=keys.load_keys(folder),
                dashboard_address=keys.HTTP_ADDRESS,
                name=name,
                nthreads=threads,
                memory_limit=memory,
                death_timeout=connect_seconds,
                silence_logs=logging.WARNING,
            )
        except (OSError, RuntimeError, HpckitError) as error:
            reason = str(error.__cause__ or error).rstrip(".") or "no answer"
            complaint = f"A worker on {socket.gethostname()} cannot reach {address}: {reason}."
            print(complaint)
            with contextlib.suppress(OSError):
                (folder / UNREACHABLE).write_text(complaint)
            return FAILED
        ends = [asyncio.ensure_future(end) for end in (dismissed.wait(), worker.finished())]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        if not dismissed.is_set():
            return ABANDONED
        # Leaving in good order keeps a time-out from counting against the running tasks.
        with contextlib.suppress(TimeoutError, OSError):
            await asyncio.wait_for(worker.close_gracefully(), _RETIRE_SECONDS)
        return DISMISSED

    quiet = {"distributed.worker.profile.enabled": False, "distributed.worker.memory.pause": False}
    dask.config.set({**keys.CLOSED_CLUSTER, **quiet})
    # Not asyncio.run, which would wait for the tasks' threads.
    return asyncio.new_event_loop().run_until_complete(run())


def _follow_parent(folder: Path) -> None:
    """The parent holds our input open. It closes when the parent dies, even by kill -9."""
    sys.stdin.buffer.read()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    scheduler, private_folder, thread_count = sys.argv[1:]
    follower = threading.Thread(target=_follow_parent, args=[Path(private_folder)], daemon=True)
    follower.start()
    if serve(scheduler, Path(private_folder), threads=int(thread_count)) == ABANDONED:
        follower.join(_RETIRE_SECONDS)
    os._exit(0)
