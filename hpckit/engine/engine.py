"""The one place that decides where tasks run."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from hpckit.engine.options import ComputeOptions
from hpckit.engine.profile import Profile
from hpckit.engine.progress import Progress
from hpckit.engine.threads import blas_threads, run_on_threads, usable_cpus
from hpckit.errors import HpckitError
from hpckit.kernels.cuda.card import require_gpu

_WORTH_WORKERS_SECONDS = 10


class Engine:
    """Runs tasks: picklable functions of an index, which may run again without harm.

    A cluster of its own starts with the first task, and stops when the `with` block ends.

    Args:
        options: Where tasks run.
        client: A Dask client to run them on instead.
        profile: A SLURM profile to use in place of the file `options.cluster`.
        folder: Where a SLURM cluster keeps its keys and logs.
        watch: Called often while tasks run. It may raise to stop them.
    """

    def __init__(
        self,
        options: ComputeOptions,
        client: Any = None,
        *,
        profile: Profile | None = None,
        folder: Path | None = None,
        watch: Callable[[Progress], None] | None = None,
    ) -> None:
        if client is not None and (options.workers or options.scheduler or options.cluster):
            raise HpckitError("With a client, leave out workers, scheduler and cluster.")
        if client is not None and not hasattr(client, "register_plugin"):
            raise HpckitError(f"client must be a Dask Client, not {type(client).__name__}.")
        if client is not None and client.status != "running":
            raise HpckitError(f"The Dask client is {client.status}. Connect a new one.")
        self.options, self.profile = options, profile or options.profile()
        if self.profile and options.cluster:
            from hpckit.engine.slurm.allocation import usable_here

            self.profile = usable_here(self.profile)
        self._client, self._folder, self._watch = client, folder, watch
        self._threads = options.threads or usable_cpus()
        self._resources = ExitStack()
        self.is_remote = client is not None or bool(
            options.workers or options.scheduler or self.profile
        )

    def __enter__(self) -> Self:
        self._resources.enter_context(blas_threads(self._threads))
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def slots(self) -> int:
        """How many tasks can run at once."""
        if self.profile:
            return self.profile.workers * self.profile.cpus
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
        light: bool = False,
    ) -> None:
        """Run `task` on each index, and hand each result to `receive` in this thread.

        `costs[index]` is a task's relative cost. The dearest go first, so that all end together.
        `light` work is not worth a cluster, and stays in this process.
        """
        if not len(indices):
            return
        weights = np.ones(indices.max() + 1) if costs is None else costs
        indices = indices[np.argsort(-weights[indices], kind="stable")]
        total, shown = weights[indices].sum(), self.options.progress
        with Progress(label, len(indices), total, shown, self._watch) as progress:

            def deliver(index: int, result: Any) -> None:
                if receive:
                    receive(index, result)
                progress.advance(weights[index])

            if self.is_remote and not light:
                from hpckit.engine.dask_tasks import run_on_dask

                run_on_dask(task, indices, deliver, self._connect(), progress.waiting)
            else:
                run_on_threads(task, indices, deliver, self._threads)

    def require(self, device: str) -> None:
        """See that the tasks will find their device, before an earlier result is given up."""
        if device == "cpu":
            return
        if self.profile and self.profile.gpus > 1:
            raise HpckitError("A worker uses one GPU. Set `gpus: 1`, and ask for more workers.")
        self.run(require_gpu, np.arange(1), "Finding a GPU")

    @contextmanager
    def for_python(self, seconds: float) -> Iterator["Engine"]:
        """An engine for this much work that holds the GIL, which threads could not share."""
        if self.is_remote or self.options.threads:
            yield self
            return
        is_worth_it = seconds > _WORTH_WORKERS_SECONDS and self._threads > 1
        where = {"workers": self._threads} if is_worth_it else {"threads": 1}
        with Engine(self.options.model_copy(update=where), watch=self._watch) as engine:
            yield engine

    def _connect(self) -> Any:
        if self._client is None:
            from hpckit.engine import cluster
            from hpckit.engine.processes import LocalProcesses

            keep, target = self._resources.enter_context, self.options.scheduler
            if self.profile and self._folder:
                target = keep(cluster.on_slurm(self.profile, self._folder))
            elif self.profile:
                target = keep(cluster.slurm_cluster(**self.profile.given()))
            elif workers := self.options.workers:
                target = keep(cluster.Cluster(LocalProcesses(workers, self.options.threads or 1)))
            self._client = keep(cluster.connect(target))
        return self._client
