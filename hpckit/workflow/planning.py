"""Work out what a job will take before it runs, and refuse one that cannot fit."""

import dataclasses
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from hpckit.analysis import Analysis, Inputs, Kind
from hpckit.engine.cost import Cost
from hpckit.engine.engine import Engine
from hpckit.engine.progress import clock_text
from hpckit.errors import HpckitError, size_text
from hpckit.formats.importing import files_of, stream
from hpckit.formats.options import ReadOptions
from hpckit.store import capacity, folders
from hpckit.store.channel_kinds import Kinds, settled
from hpckit.store.trajectories import FEATURES, Trajectories
from hpckit.workflow.job import Job

_SCAN_BYTES = 256 << 20
_TARGET_SECONDS = 3600
_MARGIN, _START_SECONDS = 1.5, 300


@contextmanager
def in_step(name: str) -> Iterator[None]:
    try:
        yield
    except HpckitError as error:
        raise HpckitError(f"In the step {name!r}: {error}") from error


@dataclasses.dataclass(frozen=True)
class _Noise:
    """Stands for steps that do not exist yet. The kernels' time does not depend on the values."""

    width: int

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        return np.random.default_rng(count).random((count, self.width))


class _UnknownError(Exception):
    """A step's input is too large to look at twice, or has no stand-in. It is checked later."""


class _PlannedInputs(Inputs):
    """Gives stand-ins for the outputs that are not there yet."""

    def __init__(self, step: Analysis, output: Path, pending: dict[str, Any]) -> None:
        super().__init__(step, output)
        self._pending = pending

    def pending(self, key: str) -> tuple[Kind | None, Any]:
        paths = getattr(self.analysis, key) or [""]
        return self._pending.get(paths[0], (None, None))

    def __getitem__(self, key: str) -> Any:
        paths = super().__getitem__(key)
        if key not in self.analysis.paths() or not self._pending.keys() & set(paths):
            return paths
        if len(paths) > 1:
            raise HpckitError("An earlier step's output must be read on its own.")
        if (stand_in := self.pending(key)[1]) is None:
            raise _UnknownError
        return stand_in

    def readable(self, key: str = "source") -> tuple[Any, ReadOptions]:
        source, reading = super().readable(key)
        if self._pending.keys() & set(reading.align or ()):
            raise _UnknownError
        if FEATURES in getattr(source, "attrs", ()):  # Their values are not known yet.
            reading = reading.model_copy(update={"where": None})
        if isinstance(source, Trajectories):  # Nor are its gaps.
            reading = reading.model_copy(update={"missing": "error"})
        return _stand_in(stream(source, reading)[0]), ReadOptions(channels=reading.channels)


def _stand_in(labels: Trajectories) -> Trajectories:
    width = len(labels.channels)
    return settled(labels, Kinds()).replace(
        starts=labels.offsets[:-1], columns=tuple(range(width)), signal=_Noise(width), time=None
    )


def _costs(job: Job, slots: int, timed: bool, done: Collection[str] = ()) -> dict[str, Cost]:
    """Of the steps that are not `done`, and whose cost can be known by now."""
    costs: dict[str, Cost] = {}
    pending: dict[str, tuple[Kind | None, Any]] = {}
    for name, step in job.steps.items():
        if name in done:
            continue
        output, made = job.output_of(name), None
        with in_step(name), suppress(_UnknownError):
            sources = [path for paths in step.paths().values() for path in paths]
            size = sum(_bytes_to_parse(step, path) for path in sources if path not in pending)
            if timed or size <= _SCAN_BYTES:
                inputs = _PlannedInputs(step, output, pending)
                costs[name], made = step.estimate(inputs, slots, timed)
        pending[str(output)] = (
            step.gives,
            _stand_in(made) if isinstance(made, Trajectories) else made,
        )
    return costs


def _bytes_to_parse(step: Analysis, source: str) -> int:
    """A source that is not there is an error."""
    if step.gathers("source") or folders.kind_of(Path(source)):
        return 0
    return sum(file.stat().st_size for file in files_of(source))


def require_fit(job: Job, engine: Engine, done: Collection[str] = ()) -> set[str]:
    """Check the steps that are still to do. Return the names of those that could not be."""
    costs = _costs(job, engine.slots, False, done)
    if problems := _problems(job, costs, engine):
        raise HpckitError(problems[0])
    return set(job.steps) - set(done) - set(costs)


def _problems(job: Job, costs: dict[str, Cost], engine: Engine) -> list[str]:
    problems, profile = [], engine.profile
    held = {name: capacity.size_of(job.output_of(name)) for name in costs}
    disk = sum(max(0, cost.disk_bytes - held[name]) for name, cost in costs.items())
    if disk > (free := capacity.free_disk(job.output)):
        problems.append(
            f"The job needs {size_text(disk)} on disk, and {size_text(free)} is free at "
            f"{job.output}. Take a sample or, if only the nearest matter, use `hpckit neighbors`."
        )
    files = sum(cost.files for name, cost in costs.items() if not held[name])
    if files > (room := capacity.free_files(job.output)):
        problems.append(f"The job writes {files:,} files, and {job.output} has room for {room:,}.")

    for name, cost in costs.items():
        if profile:
            limits = [
                ("each worker", cost.worker_bytes(profile.cpus), profile.memory),
                ("the driver", cost.driver_bytes, profile.driver_resources().memory),
            ]
            if cost.longest_task_seconds > profile.seconds / 2:
                problems.append(
                    f"One task of the step {name!r} takes {clock_text(cost.longest_task_seconds)}, "
                    "which is over half of a worker's time. Raise `time` in the profile."
                )
        elif engine.is_remote and not engine.options.workers:
            continue
        else:
            workers = engine.options.workers or 1
            need = workers * cost.worker_bytes(engine.slots // workers)
            limits = [("this machine", max(need, cost.driver_bytes), capacity.free_memory())]
        remedy = "Raise its memory in the profile." if profile else "Use fewer workers or threads."
        problems += [
            f"The step {name!r} needs {size_text(need)} of memory on {who}, which has "
            f"{size_text(limit)}. {remedy}"
            for who, need, limit in limits
            if limit is not None and need > limit
        ]
    return problems


def plan(job: Job, engine: Engine) -> dict[str, Any]:
    """The cost of each step from scratch, the totals, and what to ask SLURM for."""
    costs = _costs(job, engine.slots, True)
    cpus = engine.profile.cpus if engine.profile else 1
    rows = {
        name: {
            "tasks": cost.tasks,
            "core_hours": (cost.parallel_seconds + cost.serial_seconds) / 3600,
            "worker_bytes": cost.worker_bytes(cpus),
            "disk_bytes": cost.disk_bytes,
            "files": cost.files,
        }
        for name, cost in costs.items()
    }
    total = {
        key: (max if key == "worker_bytes" else sum)(row[key] for row in rows.values())
        for key in ("tasks", "core_hours", "worker_bytes", "disk_bytes", "files")
    }

    def wall_seconds(slots: int) -> float:
        return sum(cost.wall_seconds(slots) for cost in costs.values())

    parallel = sum(cost.parallel_seconds for cost in costs.values())
    workers = max(1, math.ceil(min(parallel / _TARGET_SECONDS, total["tasks"] / 8) / cpus))
    minutes = math.ceil((wall_seconds(workers * cpus) * _MARGIN + _START_SECONDS) / 60)
    return {
        "steps": rows,
        "total": total,
        "as_set_up": {"cores": engine.slots, "seconds": wall_seconds(engine.slots)},
        "suggested": {
            "workers": workers,
            "cpus": cpus,
            "time": f"{minutes // 60}:{minutes % 60:02}:00",
        },
        "problems": _problems(job, costs, engine),
    }
