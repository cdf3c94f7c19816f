"""Maximum mean discrepancy between single trajectories, under either embedding.

It is the biased estimate with the kernel `exp(-d² / 2 sigma²)` (Gretton et al. 2012).
"""

import dataclasses
import math
import threading
from collections.abc import Iterator, Sequence

import numpy as np

from hpckit.distances.measure import Measure
from hpckit.distances.metrics.mmd import MmdMetric
from hpckit.distances.scaling import Scaling
from hpckit.kernels import mmd
from hpckit.kernels.cuda import tiles
from hpckit.store.capacity import require_memory
from hpckit.store.trajectories import Trajectories

_BANDWIDTH_SAMPLES = {"path": 256, "states": 1000}
_BANDWIDTH_VALUES = 1 << 24
_CENTRE_SAMPLES = 9
_per_thread = threading.local()


@dataclasses.dataclass(frozen=True)
class _Mmd(Measure):
    metric: MmdMetric

    @property
    def sigma(self) -> float:
        assert self.metric.sigma, "It is given or fitted before any tile is computed."
        return self.metric.sigma


class StatesMmd(_Mmd):
    """Each time step is one sample."""

    def squared(self, x: Trajectories, y: Trajectories | None) -> np.ndarray:
        dtype, gain = self.dtype, mmd.states_gain(self.sigma / self.scaling.unit)
        sides = (
            self.scaling.apply(x, dtype, gain),
            self.scaling.apply(y, dtype, gain) if y else None,
        )
        return mmd.squared_mmd(*(tiles if self.device == "cuda" else mmd).mean_gaps(*sides))

    def __call__(self, x: Trajectories, y: Trajectories | None) -> np.ndarray:
        return np.sqrt(self.squared(x, y)).astype(self.dtype, copy=False)

    def sample_counts(self, side: Trajectories) -> np.ndarray:
        return side.lengths

    def footprints(self, side: Trajectories) -> np.ndarray:
        return 4 * 8 * len(side.channels) * (side.lengths + 4)

    def workloads(self, side: Trajectories) -> np.ndarray:
        seconds = (2 + 0.145 * len(side.channels)) * 1e-9 / self.lanes
        return (side.lengths + 4) * math.sqrt(seconds)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PathMmd(_Mmd):
    """Each trajectory, resampled and flattened, is one sample."""

    centre: np.ndarray
    """A typical path. Subtracting it first keeps the dot products from losing digits."""

    rounds_by_tile = True

    def squared(self, x: Trajectories, y: Trajectories | None) -> np.ndarray:
        def paths(side: Trajectories, slot: str) -> np.ndarray:
            room = _reused_array(slot, (len(side), len(self.centre)), self.centre.dtype)
            series = self.scaling.apply(side, "float64")
            return mmd.resample_paths(*series, self.metric.length, self.centre, room)

        tile = mmd.squared_distances(paths(x, "rows"), paths(y, "columns") if y else None)
        factor = 0.5 * (self.scaling.unit / self.sigma) ** 2
        with np.errstate(over="ignore"):
            tile *= -min(factor, float(np.finfo(tile.dtype).max))
        np.expm1(tile, out=tile)
        tile *= -2
        return tile

    def __call__(self, x: Trajectories, y: Trajectories | None) -> np.ndarray:
        tile = self.squared(x, y)
        return np.sqrt(tile, out=tile)

    def footprints(self, side: Trajectories) -> np.ndarray:
        # Whichever is larger: the steps are dropped as soon as their paths exist.
        return np.maximum(self.centre.nbytes, 2 * 8 * len(side.channels) * side.lengths)

    def workloads(self, side: Trajectories) -> np.ndarray:
        return np.full(len(side), math.sqrt(5e-9 + 2.5e-12 * self.centre.nbytes))


def _reused_array(slot: str, shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    """Reuse this thread's last array: allocating one takes longer than the resampling itself."""
    size = math.prod(shape) * dtype.itemsize
    if len(getattr(_per_thread, slot, ())) < size:
        setattr(_per_thread, slot, np.empty(size, np.uint8))
    return getattr(_per_thread, slot)[:size].view(dtype).reshape(shape)


def typical_path(sides: Sequence[Trajectories], scaling: Scaling, length: int) -> np.ndarray:
    count = sum(map(len, sides))
    spaced = np.unique(np.linspace(0, count - 1, _CENTRE_SAMPLES).astype(np.int64))
    return _median_row(_paths(sides, spaced, scaling, length))


def median_bandwidth(metric: MmdMetric, scaling: Scaling, sides: Sequence[Trajectories]) -> float:
    """The median distance among a seeded choice of samples."""
    lengths = np.concatenate([side.lengths for side in sides])
    is_path, limit = metric.embedding == "path", _BANDWIDTH_SAMPLES[metric.embedding]
    population = len(lengths) if is_path else int(lengths.sum())
    if is_path:
        limit = min(limit, max(16, _BANDWIDTH_VALUES // (metric.length * len(sides[0].channels))))
    random = np.random.default_rng(metric.seed)
    drawn = np.sort(random.choice(population, min(limit, population), replace=False))
    samples = (
        _paths(sides, drawn, scaling, metric.length)
        if is_path
        else _states(sides, drawn, scaling, lengths)
    )
    return median_distance(samples, scaling.unit)


def median_distance(samples: np.ndarray, unit: float = 1.0) -> float:
    """The median distance between rows, or between unequal rows if that is zero.

    It centres `samples` in place.
    """
    samples -= _median_row(samples[:: -(-len(samples) // _CENTRE_SAMPLES)])
    squares = mmd.squared_distances(samples, None)[np.tri(len(samples), k=-1, dtype=bool)]
    distances = np.sqrt(squares)
    if not distances.any():
        return 1.0
    return float(np.median(distances) or np.median(distances[distances > 0])) * unit


def _median_row(samples: np.ndarray) -> np.ndarray:
    """A median, because one huge value would shift a mean so far that the rest lost digits."""
    return np.sort(samples, axis=0)[(len(samples) - 1) // 2]


def _batches(sides: Sequence[Trajectories], positions: np.ndarray) -> Iterator[Trajectories]:
    """The trajectories at these sorted positions, counted through one side after the other."""
    for side in sides:
        if len(rows := positions[(positions >= 0) & (positions < len(side))]):
            yield from side.take(rows).batches()
        positions = positions - len(side)


def _paths(
    sides: Sequence[Trajectories], positions: np.ndarray, scaling: Scaling, length: int
) -> np.ndarray:
    size = length * len(sides[0].channels)
    require_memory(16 * size * len(positions), "Resampling", "Use a smaller length.")
    paths, start = np.empty((len(positions), size)), 0
    for batch in _batches(sides, positions):
        room, start = paths[start : start + len(batch)], start + len(batch)
        mmd.resample_paths(*scaling.apply(batch, "float64"), length, np.zeros(size), room)
    return paths


def _states(
    sides: Sequence[Trajectories], steps: np.ndarray, scaling: Scaling, lengths: np.ndarray
) -> np.ndarray:
    """The samples at these sorted steps, counted through all the trajectories."""
    ends = lengths.cumsum()
    owner = np.searchsorted(ends, steps, side="right")
    owners, rank = np.unique(owner, return_inverse=True)
    rows = lengths[owners].cumsum()[rank] - (ends[owner] - steps)
    samples = []
    for batch in _batches(sides, owners):
        values = scaling.apply(batch, "float64")[0]
        samples.append(values[rows[(rows >= 0) & (rows < len(values))]])
        rows = rows - len(values)
    return np.concatenate(samples)
