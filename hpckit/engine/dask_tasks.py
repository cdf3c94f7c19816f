"""Feed tasks to a Dask cluster through a window, so the driver's memory stays flat."""

import contextlib
import itertools
import queue
import secrets
import time
from collections.abc import Callable, Collection
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from hpckit.engine.cluster import Cluster
from hpckit.errors import HpckitError
from hpckit.version import VERSION

_POLL_SECONDS = 0.5
_NO_WORKER_SECONDS = 600
_FETCH_SECONDS = 30
_RETRIES = 2
_BATCH = 32
"""Tasks in one submission. The scheduler keeps a note of each submission for ever."""
_LOST = object()
"""Stands for a result whose worker died before it was fetched. Dask computes it again."""


class _TaskHolder(WorkerPlugin):
    """Brings the task to each worker once, including workers that join later."""

    def __init__(self, task: Callable[[int], Any]) -> None:
        self.name = f"hpckit-{secrets.token_hex(8)}"
        self.version, self.pickled = VERSION, cloudpickle.dumps(task)
        self.task: Callable[[int], Any] | None = None


def _run(name: str, index: int) -> Any:
    holder = get_worker().plugins[name]
    if holder.version != VERSION:
        raise HpckitError(f"A worker has hpckit {VERSION}, not {holder.version}. Install the same.")
    if holder.task is None:
        holder.task = cloudpickle.loads(holder.pickled)
    try:
        return holder.task(index)
    except RecursionError as error:
        # Dask cannot send so long a traceback, and the driver would wait for ever.
        raise error.with_traceback(None) from None


def run_on_dask(
    task: Callable[[int], Any],
    indices: Collection[int],
    deliver: Callable[[int, Any], None],
    client: Client,
    report_staffing: Callable[[bool], None],
) -> None:
    holder, waiting = _TaskHolder(task), map(int, indices)
    finished: queue.SimpleQueue = queue.SimpleQueue()
    running: dict[Any, int] = {}
    window, checked, staffed = 0, 0.0, time.monotonic()
    client.register_plugin(holder)
    try:
        while True:
            if time.monotonic() - checked > _POLL_SECONDS:
                checked, threads = time.monotonic(), _thread_count(client)
                window, staffed = 2 * _BATCH + 3 * threads, checked if threads else staffed
                report_staffing(threads > 0)
                # A cluster of ours knows whether workers are still to come.
                if isinstance(client.cluster, Cluster):
                    client.cluster.raise_if_failed()
                elif checked - staffed > _NO_WORKER_SECONDS:
                    raise HpckitError("The Dask scheduler has had no workers for 10 minutes.")
            while len(running) + _BATCH <= window and (
                batch := list(itertools.islice(waiting, _BATCH))
            ):
                keys = [(holder.name, index) for index in batch]
                futures = client.map(
                    _run, [holder.name] * len(batch), batch, key=keys, retries=_RETRIES
                )
                for future, index in zip(futures, batch, strict=True):
                    future.add_done_callback(finished.put)
                    running[future] = index
            if not running:
                return
            try:
                future = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if (result := _result(future)) is _LOST:
                future.add_done_callback(finished.put)
                continue
            deliver(running.pop(future), result)
            # A result that is still held would be computed again if its worker died.
            future.release()
    finally:
        if client.status == "running":
            with contextlib.suppress(OSError):
                client.cancel(list(running))
                client.unregister_worker_plugin(holder.name)


def _thread_count(client: Client) -> int:
    with contextlib.suppress(OSError):
        if client.status == "running":
            return sum(client.nthreads().values())
    raise _scheduler_lost()


def _scheduler_lost() -> HpckitError:
    return HpckitError("The Dask scheduler is gone or cancelled the work. Run again to resume.")


def _result(future: Any) -> Any:
    if future.cancelled():
        raise _scheduler_lost()
    if future.type is type(None):
        return None
    try:
        return future.result(timeout=_FETCH_SECONDS)
    except TimeoutError:
        if future.status == "error":
            raise
        return _LOST
    except KilledWorker:
        raise HpckitError(
            "Workers keep dying under the same task, most likely for lack of memory. Give each "
            "worker more, and run again to resume."
        ) from None
