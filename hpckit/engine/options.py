"""Where tasks run. None of this is part of a result's identity."""

from typing import Self

from pydantic import Field, model_validator

from hpckit.parameters import Parameters

MAX_THREADS = 1024


class ComputeOptions(Parameters):
    threads: int | None = Field(default=None, ge=1, le=MAX_THREADS)
    """Threads in this process, or in each worker. Default: every CPU this process may use, or
    one for each worker."""

    workers: int | None = Field(default=None, ge=1, le=MAX_THREADS)
    """Start a local Dask cluster with this many worker processes."""

    scheduler: str | None = None
    """The address or scheduler file of a Dask cluster to use."""

    progress: bool = False
    """Show progress and the time left."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.scheduler and (self.workers or self.threads):
            raise ValueError("An existing scheduler has its own workers and threads. Give just it.")
        return self
