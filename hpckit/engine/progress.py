"""Show how far a list of tasks has come, and how long the rest will take."""

import datetime
import sys
import time
from collections.abc import Callable
from typing import Any, Self

_LOG_SECONDS = 10


def clock_text(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


class Progress:
    """A bar on a terminal, and a line now and then in a log. Tasks count by their cost."""

    def __init__(
        self,
        label: str,
        tasks: int,
        cost: float,
        shown: bool,
        watch: Callable[["Progress"], None] | None = None,
    ) -> None:
        self.label, self.tasks, self.done = label, tasks, 0
        self._cost, self._cost_done, self._shown, self._watch = cost, 0.0, shown, watch
        self._has_workers = True
        self._start = time.monotonic()
        self._next_line = self._start + 2
        self._bar: Any = None

    def __enter__(self) -> Self:
        if self._shown and sys.stderr.isatty():
            from rich import console, progress

            columns = "{task.description}", progress.BarColumn(), "{task.fields[state]}"
            terminal = console.Console(stderr=True)
            self._bar = progress.Progress(*columns, console=terminal, transient=True)
            self._row = self._bar.add_task(self.label, total=self._cost, state=str(self))
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, cost: float) -> None:
        self.done += 1
        self._cost_done += cost
        self._report()

    def waiting(self, has_workers: bool) -> None:
        """Time in the queue before the first worker comes says nothing about the rate."""
        self._has_workers = has_workers
        if not has_workers and not self.done:
            self._start = time.monotonic()
        self._report()

    @property
    def rate(self) -> float:
        """Tasks a second."""
        return self.done / max(1e-9, time.monotonic() - self._start)

    @property
    def seconds_left(self) -> float | None:
        if not self._cost_done:
            return None
        return (time.monotonic() - self._start) * max(0.0, float(self._cost / self._cost_done) - 1)

    def _report(self) -> None:
        if self._bar:
            self._bar.update(self._row, completed=self._cost_done, state=str(self))
        elif self._shown and time.monotonic() > self._next_line and self.done < self.tasks:
            self._next_line = time.monotonic() + _LOG_SECONDS
            print(f"{self.label}: {self}", file=sys.stderr, flush=True)
        if self._watch:
            self._watch(self)

    def __str__(self) -> str:
        count = f"{self.done:,} of {self.tasks:,} tasks"
        if not self._has_workers:
            return f"{count}, waiting for workers"
        if (left := self.seconds_left) is None:
            return count
        return f"{self._cost_done / self._cost:.0%}, {count}, {clock_text(left)} left"
