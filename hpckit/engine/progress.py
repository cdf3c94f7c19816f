"""Show how far a list of tasks has come, and how long the rest will take."""

import datetime
import sys
import time
from typing import Any, Self

_LOG_SECONDS = 10


def clock_text(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


class Progress:
    """A bar on a terminal, and a line now and then in a log. Tasks count by their cost."""

    def __init__(self, label: str, tasks: int, cost: float, shown: bool) -> None:
        self._label, self._tasks, self._cost, self._shown = label, tasks, cost, shown
        self._tasks_done, self._cost_done = 0, 0.0
        self._start = time.monotonic()
        self._next_line = self._start + 1
        self._bar: Any = None

    def __enter__(self) -> Self:
        if self._shown and sys.stderr.isatty():
            from rich import console, progress

            columns = "{task.description}", progress.BarColumn(), "{task.fields[state]}"
            terminal = console.Console(stderr=True)
            self._bar = progress.Progress(*columns, console=terminal, transient=True)
            self._row = self._bar.add_task(self._label, total=self._cost, state=self._state())
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, cost: float) -> None:
        self._tasks_done += 1
        self._cost_done += cost
        if self._bar:
            self._bar.update(self._row, completed=self._cost_done, state=self._state())
        elif self._shown and time.monotonic() > self._next_line and self._tasks_done < self._tasks:
            self._next_line = time.monotonic() + _LOG_SECONDS
            print(f"{self._label}: {self._state()}", file=sys.stderr, flush=True)

    def _state(self) -> str:
        count = f"{self._tasks_done:,} of {self._tasks:,} tasks"
        if not self._cost_done:
            return count
        share = min(1, self._cost_done / self._cost)
        left = (time.monotonic() - self._start) * (1 - share) / share
        return f"{share:.0%}, {count}, {clock_text(left)} left"
