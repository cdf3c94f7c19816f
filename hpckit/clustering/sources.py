"""Where distances come from: a matrix that is given, or criteria over trajectories."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from hpckit.clustering.options import ClusterOptions
from hpckit.clustering.partition import require_distances
from hpckit.distances.inputs import channel_weights
from hpckit.distances.matrix import Matrix
from hpckit.distances.measure import Measure
from hpckit.distances.options import DistanceOptions
from hpckit.distances.scaling import Survey
from hpckit.engine.work import Work
from hpckit.errors import HpckitError, listing
from hpckit.store import folders, names
from hpckit.store.in_memory import loaded, real_numbers
from hpckit.store.rotations import Rotations
from hpckit.store.trajectories import FEATURES, SIMULATED, Trajectories, digest_of, numbered
from hpckit.store.trajectory_store import steps_of

WHOLE = "all"
_VALUES_PER_READ = 1 << 22

Against = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]
"""Takes rows and the group of each. For each group, gives its rows' distances to its references."""


class Given:
    """A matrix, in memory or still on disk."""

    halving = (1024,)
    """Any number of columns costs a whole pass over a stored matrix, so one round does it all."""

    def __init__(self, matrix: Any) -> None:
        shape = (
            getattr(matrix, "shape", None) or (matrix := real_numbers(matrix, "The matrix")).shape
        )
        if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
            raise HpckitError(
                f"The matrix has shape {shape}. It must be square (see SciPy's squareform)."
            )
        axes = (
            list(matrix.indexes.values())
            if hasattr(matrix, "dims")
            else getattr(matrix, "axes", [])
        )
        if len(axes) == 2 and list(map(str, axes[0])) != list(map(str, axes[1])):
            raise HpckitError(
                "The matrix's rows and columns are not the same trajectories, in order."
            )
        self.ids = np.array([*map(str, axes[0])] if axes else numbered(shape[0]), object)
        self.variables: dict[str, np.ndarray] = {}
        self.is_simulated = SIMULATED in getattr(matrix, "attrs", {}).get("notes", ())
        self.parameters = {"metric": "precomputed"}
        self._matrix = (
            matrix.variable if hasattr(matrix, "dims") else real_numbers(matrix, "The matrix")
        )
        self.dtype = np.dtype(np.float32 if self._matrix.dtype == np.float32 else np.float64)
        # Two reads give the same memory only if the matrix is not on disk.
        corner, again = (self._read(slice(1), slice(1)) for _ in range(2))
        self.copies = 0 if np.may_share_memory(corner, again) else 1

    def _read(
        self, rows: np.ndarray | slice, columns: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        if isinstance(self._matrix, np.ndarray):
            return self._matrix[rows][:, columns]
        return self._matrix[rows, columns].values

    def digest(self) -> str:
        digest = xxhash.xxh3_128(repr(self.ids.tolist()).encode())
        height = max(1, 16 * _VALUES_PER_READ // len(self.ids))
        for start in range(0, len(self.ids), height):
            digest.update(np.ascontiguousarray(self._read(slice(start, start + height))).data)
        return digest.hexdigest()

    def among(self, rows: np.ndarray | None, work: Work) -> np.ndarray:
        chosen = slice(None) if rows is None else rows
        matrix = np.ascontiguousarray(self._read(chosen, chosen), self.dtype)
        require_distances(matrix)
        return matrix

    def against(self, references: Sequence[np.ndarray]) -> Against:
        return functools.partial(self._against, references)

    def _against(
        self, references: Sequence[np.ndarray], rows: np.ndarray, groups: np.ndarray
    ) -> list[np.ndarray]:
        columns = np.unique(np.concatenate(references))
        block = self._read(rows, columns)
        return [
            block[groups == g][:, np.searchsorted(columns, wanted)]
            for g, wanted in enumerate(references)
        ]

    def rows_per_task(self, references: int) -> int:
        return max(256, _VALUES_PER_READ // max(references, len(self.ids) // 16))


@dataclasses.dataclass(frozen=True)
class Criterion:
    name: str
    channels: list[str]
    weight: float
    options: DistanceOptions
    rotations: Rotations

    def matrix(self, trials: Trajectories) -> Matrix:
        return Matrix([trials.with_channels(self.channels)], self.options, rotations=self.rotations)

    def compared(self, trials: Trajectories) -> Trajectories:
        return self.rotations.apply(trials.with_channels(self.channels))


@dataclasses.dataclass(frozen=True)
class Fitted:
    """A criterion's part in the distance is its measure times its factor."""

    criterion: Criterion
    measure: Measure
    factor: float
    mean: float
    """Of that part, over pairs."""


class Criteria:
    """The weighted mean of one matrix for each criterion, each divided by its own mean."""

    halving = 16, 64, 256, 1024

    def __init__(self, trials: Trajectories, options: ClusterOptions, folder: Path | None) -> None:
        """With a `folder`, each matrix is kept there under a name that follows from its inputs."""
        whole = Matrix([trials], options.distance())
        self.recorded, self.ids, self.variables = trials, trials.ids, trials.variables
        self.trials = whole.clock.apply()[0].bare()
        self.is_simulated = trials.is_simulated
        self.dtype = np.dtype(options.dtype)
        self._folder = folder
        self.criteria = _criteria(trials, options, whole.rotations)
        self.fitted: list[Fitted] = []
        self.copies = min(2, len(self.criteria))
        self.parameters: dict[str, Any] = whole.parameters | {
            "criteria": {criterion.name: criterion.weight for criterion in self.criteria},
            "channels": list(
                dict.fromkeys(name for criterion in self.criteria for name in criterion.channels)
            ),
        }
        self.parameters.pop("seed", None)
        self.parameters |= {name: value for name, value in whole.conventions().items() if value}

    def digest(self) -> str:
        return digest_of(self.trials.replace(variables=self.variables))

    def _scaled_by_all(self, criterion: Criterion) -> Criterion:
        """A sample's distances must be the whole's, so the z-scores become weights.

        Weights cannot centre a channel, so a metric that needs that takes the sample's z-scores.
        """
        options = criterion.options
        if options.scale != "zscore" or not options.chosen_metric().ignores_shifts:
            return criterion
        variances = Survey.of([criterion.compared(self.trials)]).spread ** 2
        spreads = np.sqrt(criterion.rotations.summed(variances, criterion.channels))
        spreads[spreads == 0] = np.inf
        weights = np.asarray(criterion.options.weights) / spreads / spreads
        changes = {"scale": "none", "weights": weights.tolist()} if weights.any() else {}
        return dataclasses.replace(criterion, options=criterion.options.model_copy(update=changes))

    def among(self, rows: np.ndarray | None, work: Work) -> np.ndarray:
        """Also fits the scaling and the factors, which `against` then uses."""
        trials = self.trials if rows is None else _in_memory(self.trials.take(rows))
        criteria = self.criteria if rows is None else list(map(self._scaled_by_all, self.criteria))
        total, self.fitted = None, []
        for criterion in criteria:
            matrix = criterion.matrix(trials)
            values, fitted = self._values(criterion, matrix, work)
            mean = values.sum(dtype=np.float64) / max(1, values.size - len(values))
            factor = 1.0 if len(self.criteria) == 1 else criterion.weight / mean if mean else 0.0
            self.fitted.append(Fitted(criterion, matrix.measure(fitted), factor, factor * mean))
            values *= factor
            total = values if total is None else np.add(total, values, out=total)
        assert total is not None
        return total

    def _values(self, criterion: Criterion, matrix: Matrix, work: Work) -> tuple[np.ndarray, dict]:
        if self._folder is None:
            return matrix.values(work.engine)[0], matrix.fitted
        identity = folders.as_json([matrix.parameters, digest_of(matrix.sides[0])]).encode()
        name = f"{names.plain(criterion.name)[:40]}-{xxhash.xxh3_64_hexdigest(identity)}.zarr"
        path = self._folder / name
        try:
            stored, tasks = matrix.computation().run(work.engine, path)
        except folders.DamagedError as error:
            if error.store.resolve() != path.resolve():
                raise
            stored, tasks = matrix.computation().run(work.engine, path, overwrite=True)
        work.tasks.update(tasks)
        return stored.values, folders.read_attrs(path, folders.MATRIX)["fitted"]

    def against(self, references: Sequence[np.ndarray]) -> Against:
        rows = np.unique(np.concatenate(references))
        held = _in_memory(self.trials.take(rows))
        sets = [_in_memory(held.take(np.searchsorted(rows, group))) for group in references]
        return functools.partial(_weighted, self.trials, self.fitted, sets)

    def rows_per_task(self, references: int) -> int:
        pair = sum(
            part.measure.workloads(self.trials.with_channels(part.criterion.channels)).mean() ** 2
            for part in self.fitted
        )
        room = _VALUES_PER_READ / (self.trials.lengths.mean() * len(self.trials.channels))
        return max(16, int(min(1.5 / (pair * references), room, _VALUES_PER_READ / references)))


def _in_memory(trials: Trajectories) -> Trajectories:
    return loaded(trials, steps_of(trials)).bare()


def _weighted(
    trials: Trajectories,
    fitted: list[Fitted],
    sets: list[Trajectories],
    rows: np.ndarray,
    groups: np.ndarray,
) -> list[np.ndarray]:
    trials, blocks = _in_memory(trials.take(rows)), []
    for group, references in enumerate(sets):
        members = trials.take(groups == group)
        blocks.append(np.zeros((len(members), len(references))))
        for part in fitted if len(members) else ():
            sides = map(part.criterion.compared, (members, references))
            blocks[-1] += part.factor * part.measure(*sides)
    return blocks


def _criteria(
    trials: Trajectories, options: ClusterOptions, rotations: Rotations
) -> list[Criterion]:
    groups = dict.fromkeys((name.partition(".")[0] for name in trials.channels), 1.0)
    asked = options.criteria or (groups if FEATURES in trials.attrs else {})
    assert isinstance(asked, dict)
    chosen = {name: names.chosen([name], trials.channels) for name in asked} or {
        WHOLE: list(trials.channels)
    }
    if not (total := sum(asked.values()) if asked else 1):
        raise HpckitError(f"Every criterion has weight zero: {listing(asked)}.")
    weights = dict(
        zip(
            trials.channels, channel_weights(options.weights, trials.channels).tolist(), strict=True
        )
    )
    return [
        Criterion(
            name,
            channels,
            weight / total,
            options.distance().model_copy(update={"weights": [weights[c] for c in channels]}),
            rotations.among(channels),
        )
        for name, channels in chosen.items()
        if (weight := asked.get(name, 1))
    ]
