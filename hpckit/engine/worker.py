"""A worker process of one of hpckit's own clusters."""

import asyncio
import logging
import os
import shutil
import sys
import threading
from pathlib import Path


async def _serve(address: str, folder: Path, threads: int) -> None:
    import dask
    from distributed import Worker

    from hpckit.engine import keys

    dask.config.set({**keys.CLOSED_CLUSTER, "distributed.worker.profile.enabled": False})
    worker = await Worker(
        address,
        host="127.0.0.1",
        protocol="tls",
        security=keys.load_keys(folder),
        dashboard_address=keys.HTTP_ADDRESS,
        nthreads=threads,
        # Tasks keep nothing on the worker, so it has nothing to spill or to pause for.
        memory_limit=0,
        local_directory=str(folder),
        silence_logs=logging.ERROR,
    )
    await worker.finished()


def _follow_parent(folder: Path) -> None:
    """The parent holds our input open. It closes when the parent dies, even by kill -9."""
    sys.stdin.buffer.read()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    address, folder, threads = sys.argv[1:]
    threading.Thread(target=_follow_parent, args=[Path(folder)], daemon=True).start()
    asyncio.run(_serve(address, Path(folder), int(threads)))
    _follow_parent(Path(folder))
