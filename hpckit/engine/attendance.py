"""Which workers have come and gone, as the scheduler learns of it."""

from typing import Any

from distributed import SchedulerPlugin


class Attendance(SchedulerPlugin):
    """The scheduler's thread writes it, and any other may read it."""

    def __init__(self) -> None:
        self._ever: set[str] = set()
        self._present: set[str] = set()

    def add_worker(self, scheduler: Any, worker: str) -> None:
        self._present.add(worker)
        self._ever.add(scheduler.workers[worker].name)

    def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
        self._present.discard(worker)

    def ever(self) -> set[str]:
        """The names of all that have connected. On SLURM, those are their jobs' ids."""
        return self._ever.copy()

    def present(self) -> int:
        return len(self._present)
