"""Where tasks run. None of this is part of a result's identity."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from hpckit.engine.profile import Profile
from hpckit.parameters import Parameters

MAX_THREADS = 1024


class ComputeOptions(Parameters):
    threads: int | None = Field(default=None, ge=1, le=MAX_THREADS)
    """Threads in this process, or in each worker. Default: every CPU this process may use, or
    one for each worker."""

    workers: int | None = Field(default=None, ge=1, le=MAX_THREADS)
    """Start a local Dask cluster with this many worker processes. With a SLURM profile, the number
    of worker jobs."""

    scheduler: str | None = None
    """The address or scheduler file of a Dask cluster to use."""

    cluster: Path | None = None
    """A SLURM profile. The workers are SLURM jobs, and the scheduler is this process."""

    progress: bool = False
    """Show progress and the time left."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.scheduler and (self.workers or self.threads or self.cluster):
            raise ValueError("An existing scheduler has its own workers and threads. Give just it.")
        if self.cluster and self.threads:
            raise ValueError("With a SLURM profile, its `cpus` sets the threads.")
        return self

    def profile(self) -> Profile | None:
        if not self.cluster:
            return None
        from hpckit.documents import read_document

        profile = read_document(self.cluster, Profile)
        return profile.model_copy(update={"workers": self.workers}) if self.workers else profile


class ClientOptions(ComputeOptions):
    client: Any = None
    """A Dask client to run on."""
