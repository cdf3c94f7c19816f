"""The one place that decides where tasks run."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from hpckit.engine.options import ComputeOptions
from hpckit.engine.progress import Progress
from hpckit.engine.threads import blas_threads, run_on_threads, usable_cpus
from hpckit.errors import HpckitError


class Engine:
    """Runs tasks: picklable functions of an index, which may run again without harm.

    A cluster of its own starts with the first task, and stops when the `with` block ends.
    """

    def __init__(self, options: ComputeOptions, client: Any = None) -> None:
        if client is not None and (options.workers or options.scheduler):
            raise HpckitError("Give only one of client, workers and scheduler.")
        if client is not None and not hasattr(client, "register_plugin"):
            raise HpckitError(f"client must be a Dask Client, not {type(client).__name__}.")
        self.options, self._client = options, client
        self._cluster: Any = None
        self._threads = options.threads or usable_cpus()
        self._resources = ExitStack()
        self.is_remote = bool(client is not None or options.workers or options.scheduler)

    def __enter__(self) -> Self:
        self._resources.enter_context(blas_threads(self._threads))
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def slots(self) -> int:
        """How many tasks can run at once."""
        if self.options.workers:
            return self.options.workers * (self.options.threads or 1)
        return max(1, sum(self._connect().nthreads().values())) if self.is_remote else self._threads

    def run(
        self,
        task: Callable[[int], Any],
        indices: np.ndarray,
        label: str,
        *,
        costs: np.ndarray | None = None,
        receive: Callable[[int, Any], None] | None = None,
    ) -> None:
        """Run `task` on each index, and hand each result to `receive` in this thread.

        `costs[index]` is a task's relative cost. The dearest go first, so that all end together.
        """
        if not len(indices):
            return
        weights = np.ones(indices.max() + 1) if costs is None else costs
        indices = indices[np.argsort(-weights[indices], kind="stable")]
        with Progress(
            label, len(indices), weights[indices].sum(), self.options.progress
        ) as progress:

            def deliver(index: int, result: Any) -> None:
                if receive:
                    receive(index, result)
                progress.advance(weights[index])

            if self.is_remote:
                from hpckit.engine.dask_tasks import run_on_dask

                run_on_dask(task, indices, deliver, self._connect(), self._cluster)
            else:
                run_on_threads(task, indices, deliver, self._threads)

    def _connect(self) -> Any:
        if self._client is None:
            from hpckit.engine.cluster import Cluster, connect
            from hpckit.engine.processes import LocalProcesses

            if self.options.workers:
                launcher = LocalProcesses(self.options.threads or 1)
                self._cluster = self._resources.enter_context(
                    Cluster(launcher, self.options.workers)
                )
            self._client = self._resources.enter_context(
                connect(self._cluster or self.options.scheduler)
            )
        return self._client
