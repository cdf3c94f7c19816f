"""Work out what a job will take before it runs, and refuse one that cannot fit."""

import dataclasses
import math
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from hpckit.clustering.options import ClusterOptions
from hpckit.clustering.request import Clustering
from hpckit.clustering.sampling import sampled
from hpckit.distances.cost import cost_of
from hpckit.distances.inputs import open_sides
from hpckit.distances.matrix import SMALLER, Matrix
from hpckit.distances.options import DistanceOptions
from hpckit.engine.cost import Cost
from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.engine.progress import clock_text
from hpckit.errors import HpckitError, size_text
from hpckit.formats.appending import AppendConflictError, appended
from hpckit.formats.datasets import positions_of
from hpckit.formats.importing import files_of, stream
from hpckit.formats.options import ReadOptions
from hpckit.manipulation.features import Extraction
from hpckit.store import capacity, folders, names
from hpckit.store.database import mark_of
from hpckit.store.matrix_store import open_matrix
from hpckit.store.trajectories import FEATURES, Trajectories
from hpckit.store.trajectory_store import open_store
from hpckit.workflow.job import Job
from hpckit.workflow.requests import request_of
from hpckit.workflow.simulating import simulated
from hpckit.workflow.steps import (
    ClassifyStep,
    ClusterStep,
    CompareStep,
    DistancesStep,
    ExportStep,
    FeaturesStep,
    ImportStep,
    NeighborsStep,
    RankStep,
    ReportStep,
    SampleStep,
    SimulateStep,
    Step,
    StudyStep,
    WarpStep,
)

_SCAN_BYTES = 256 << 20
_TARGET_SECONDS = 3600
_MARGIN, _START_SECONDS = 1.5, 300
# Small beside any matrix, so these are not timed.
_STORE_BYTES_PER_SECOND, _CSV_VALUES_PER_SECOND, _SIMULATED_STEPS_PER_SECOND = 1e9, 8e6, 1e7
_MEASURED_STEPS_PER_SECOND, _REPORT_SECONDS = 1.5e6, 2.0
_TABLE_KINDS = ExportStep.takes["source"] - {folders.MATRIX}
_RESULT = (1000, 10)
"""Stands for any result but a matrix, as the shape of a table."""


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
    """A step's input is too large to look at twice. It is checked once it has been imported."""


class _Planner:
    """Goes through a job with stand-ins for the outputs that are not there yet."""

    def __init__(self, job: Job, slots: int, timed: bool, done: Collection[str]) -> None:
        self._slots, self._timed = slots, timed
        self._pending: dict[str, Any] = {}
        self.costs: dict[str, Cost] = {}
        for name, step in job.steps.items():
            if name not in done:
                with in_step(name):
                    self._plan(name, step, str(job.output_of(name)))

    def _plan(self, name: str, step: Step, output: str) -> None:
        sources = () if isinstance(step, ReportStep) else step.inputs().values()
        sizes = [self._size_of(source) for own in sources for source in own]
        self._pending[output] = None
        if self._timed or sum(sizes) <= _SCAN_BYTES:
            with suppress(_UnknownError):
                self.costs[name], self._pending[output] = self._cost(step, Path(output))

    def _size_of(self, source: str) -> int:
        """The bytes that would be parsed. A source that is not there is an error."""
        if source in self._pending or folders.kind_of(Path(source)):
            return 0
        return sum(file.stat().st_size for file in files_of(source))

    def _input(self, sources: list[str]) -> Any:
        if sources[0] not in self._pending:
            return sources
        if len(sources) > 1:
            raise HpckitError("An earlier step's output must be read on its own.")
        if self._pending[sources[0]] is None:
            raise _UnknownError
        return self._pending[sources[0]]

    def _trajectories(self, sources: list[str], reading: ReadOptions) -> Trajectories:
        if any(source in self._pending for source in reading.align or ()):
            raise _UnknownError
        source = self._input(sources)
        if FEATURES in getattr(source, "attrs", ()):  # Their values are not known yet.
            reading = reading.model_copy(update={"where": None})
        return _stand_in(stream(source, reading)[0])

    def _cost(self, step: Step, output: Path) -> tuple[Cost, Any]:
        """Return the step's cost, and a stand-in for its output."""
        start = time.perf_counter()
        match step:
            case SimulateStep():
                with Engine(ComputeOptions()) as engine:
                    made = _stand_in(simulated(step, engine)[0])
                return _store_cost(made, made.lengths.sum() / _SIMULATED_STEPS_PER_SECOND), made
            case ImportStep():
                made = self._trajectories(step.source, step.part(ReadOptions))
                if step.append and folders.kind_of(output) == folders.TRAJECTORIES:
                    with suppress(AppendConflictError):
                        made = _stand_in(appended(open_store(output), made, ())[0])
                return _store_cost(made, time.perf_counter() - start), made
            case DistancesStep():
                reading = step.part(ReadOptions)
                x, y = (
                    own and self._trajectories(own, reading) for own in (step.source, step.against)
                )
                matrix = Matrix(open_sides(x, y, ReadOptions()), step.part(DistanceOptions))
                return cost_of(matrix, self._slots, self._timed), matrix.shape
            case NeighborsStep() | CompareStep() | ClassifyStep() | ClusterStep():
                if isinstance(step, ClassifyStep) and self._input(step.model or [""]) is _RESULT:
                    raise _UnknownError
                if isinstance(step, ClusterStep) and isinstance(
                    shape := self._input(step.source), tuple
                ):
                    zeros = np.broadcast_to(np.zeros(1), shape)
                    return Clustering(zeros, step.part(ClusterOptions), None).cost(
                        1, False
                    ), _RESULT
                request = request_of(step, output, self._trajectories)
                return request.cost(self._slots, self._timed), _RESULT
            case StudyStep():
                if step.pool and step.pool[0] in self._pending:
                    step = step.model_copy(update={"pool": None})
                return request_of(step, output).cost(self._slots, self._timed), _RESULT
            case RankStep():
                if step.features and step.features[0] in self._pending:
                    step = step.model_copy(update={"features": None, "use": None})
                return request_of(step, output).cost(self._slots, self._timed), _RESULT
            case FeaturesStep():
                episodes = self._trajectories(step.source, step.part(ReadOptions))
                made = _stand_in(Extraction(episodes, step.task).labels())
                return _store_cost(made, made.lengths.sum() / _MEASURED_STEPS_PER_SECOND), made
            case SampleStep():
                trials = self._trajectories(step.source, step.part(ReadOptions))
                if step.by:
                    names.require(step.by, trials.variables, "variable")
                made = _stand_in(sampled(trials, None, step))
                made = made.replace(variables={"cluster": np.arange(step.n) % 2, **made.variables})
                return _store_cost(made, 1), made
            case ReportStep():
                seconds = _REPORT_SECONDS * len(step.source)
                return Cost(serial_seconds=seconds, disk_bytes=2_000_000, files=12), None
            case WarpStep():
                positions_of(
                    self._trajectories(step.source, step.part(ReadOptions)),
                    [step.first, step.second],
                )
                return Cost(files=1), None
            case ExportStep():
                shape = self._input(step.source)
                path = Path(step.source[0])
                is_table = shape is step.source and (
                    folders.kind_of(path) in _TABLE_KINDS or mark_of(path)
                )
                if is_table or isinstance(shape, Trajectories):
                    shape = _RESULT
                elif shape is step.source:
                    shape = open_matrix(path).shape
                values = math.prod(shape) if step.format == "csv" else 0
                seconds = values / _CSV_VALUES_PER_SECOND
                return Cost(serial_seconds=seconds, disk_bytes=20 * values, files=1), None


def _stand_in(labels: Trajectories) -> Trajectories:
    width = len(labels.channels)
    return labels.replace(
        starts=labels.offsets[:-1], columns=tuple(range(width)), signal=_Noise(width), time=None
    )


def _store_cost(made: Trajectories, seconds: float) -> Cost:
    size = 8 * int(made.lengths.sum()) * (len(made.channels) + 1)
    seconds += size / _STORE_BYTES_PER_SECOND
    return Cost(serial_seconds=seconds, disk_bytes=size, files=20 + 2 * (size >> 21))


def require_fit(job: Job, engine: Engine, done: Collection[str] = ()) -> set[str]:
    """Check the steps that are still to do. Return the names of those that could not be."""
    costs = _Planner(job, engine.slots, False, done).costs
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
            f"{job.output}. {SMALLER}"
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
    costs = _Planner(job, engine.slots, True, ()).costs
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
