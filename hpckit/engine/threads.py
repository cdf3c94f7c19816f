"""Run tasks on threads of this process."""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from typing import Any

import threadpoolctl

_GRACE_SECONDS = 3
_this_thread = threading.local()

ONE_BLAS_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
"""The environment of a worker, whose CPUs each run a task of their own."""


def usable_cpus() -> int:
    """The CPUs that taskset or SLURM leaves to this process, which `os.cpu_count` ignores."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _blas() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def blas_threads(count: int) -> AbstractContextManager:
    return _blas().limit(limits=count)


def stop_if_abandoned() -> None:
    """A long task calls this now and then, so that it does not outlive Ctrl-C or an error."""
    if hasattr(_this_thread, "run_ended") and _this_thread.run_ended.is_set():
        raise CancelledError


def run_on_threads(
    task: Callable[[int], Any],
    indices: Collection[int],
    deliver: Callable[[int, Any], None],
    threads: int,
) -> None:
    busy, ended = min(threads, len(indices)), threading.Event()
    with blas_threads(threads // busy):
        # Even one task gets a thread: in this one, a long kernel would hold up Ctrl-C.
        pool = ThreadPoolExecutor(busy, "hpckit", setattr, (_this_thread, "run_ended", ended))
        waiting = map(int, indices)
        running: dict[Future, int] = {}
        try:
            while True:
                for index in itertools.islice(waiting, 2 * busy - 1 - len(running)):
                    running[pool.submit(task, index)] = index
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    deliver(running.pop(future), future.result())
        finally:
            ended.set()
            pool.shutdown(wait=False, cancel_futures=True)
            wait([future for future in running if future.running()], _GRACE_SECONDS)
