"""What a piece of work is expected to take."""

import dataclasses

PROCESS_BYTES = 300_000_000
"""A Python process with hpckit's libraries loaded and a kernel compiled."""


@dataclasses.dataclass(frozen=True)
class Cost:
    tasks: int = 0
    parallel_seconds: float = 0
    """The tasks' time on one core."""
    serial_seconds: float = 0
    """Time that the driver spends alone."""
    longest_task_seconds: float = 0
    process_bytes: int = 0
    """A worker's memory before it runs a task."""
    task_bytes: int = 0
    """What each running task adds to that."""
    driver_bytes: int = PROCESS_BYTES
    disk_bytes: int = 0
    files: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        """That of one piece of work after the other."""
        peaks = "longest_task_seconds", "process_bytes", "task_bytes", "driver_bytes"
        pairs = {name: (value, getattr(other, name)) for name, value in vars(self).items()}
        return Cost(
            **{name: max(pair) if name in peaks else sum(pair) for name, pair in pairs.items()}
        )

    def worker_bytes(self, threads: int) -> int:
        return self.process_bytes + min(threads, self.tasks) * self.task_bytes

    def wall_seconds(self, slots: int) -> float:
        return self.serial_seconds + max(self.parallel_seconds / slots, self.longest_task_seconds)
