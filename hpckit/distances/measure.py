"""A metric that is ready to fill tiles: its options are settled and its scaling is fitted."""

import dataclasses
import math
from typing import ClassVar

import numpy as np

from hpckit.distances.declaration import Metric
from hpckit.distances.scaling import Scaling
from hpckit.errors import HpckitError
from hpckit.kernels.packing import Series
from hpckit.kernels.vector import lane_count
from hpckit.store.trajectories import Trajectories

_GPU_CORES = 50
"""How many CPU cores a GPU counts as when tiles are sized."""


@dataclasses.dataclass(frozen=True)
class Measure:
    metric: Metric
    scaling: Scaling
    dtype: str = "float64"
    device: str = "cpu"

    rounds_by_tile: ClassVar[bool] = False
    """The last digits depend on a tile's shape, as with BLAS, so all runs must tile alike."""

    def __call__(self, x: Trajectories, y: Trajectories | None) -> np.ndarray:
        """Return the (x, y) tile. With no `y`, return the distances within `x`."""
        tile = self.metric.distances(self._series(x), self._series(y) if y else None)
        tile, y, name = np.asarray(tile, self.dtype), y or x, type(self.metric).__name__
        if tile.shape != (len(x), len(y)):
            raise HpckitError(f"{name} gave the shape {tile.shape} for {len(x)} x {len(y)} series.")
        for row, column in np.argwhere(~np.isfinite(tile))[:1]:
            raise HpckitError(
                f"{name} gave {tile[row, column]} for the trajectories {x.ids[row]!r} and "
                f"{y.ids[column]!r}. A distance must be a finite number."
            )
        return tile

    def _series(self, side: Trajectories) -> Series:
        # An option such as a threshold is in the data's units, so the scaling's unit is undone.
        must_centre = not self.metric.ignores_shifts
        return self.scaling.apply(side, self.dtype, self.scaling.unit, must_centre)

    def footprints(self, side: Trajectories) -> np.ndarray:
        """The bytes that each trajectory takes while its tile is computed."""
        return 3 * 8 * len(side.channels) * (side.lengths + 4)

    def workloads(self, side: Trajectories) -> np.ndarray:
        """A number for each trajectory, such that a pair takes about their product in seconds."""
        return self.metric.workloads(side.lengths, len(side.channels))

    @property
    def lanes(self) -> int:
        """How many pairs a vectorised kernel works on at once."""
        return lane_count(self.dtype) * (_GPU_CORES if self.device == "cuda" else 1)

    def squared(self, x: Trajectories, y: Trajectories | None) -> np.ndarray:
        return np.square(self(x, y))

    def sample_counts(self, side: Trajectories) -> np.ndarray:
        """Each trajectory's weight in the mean of its group."""
        return np.ones_like(side.lengths)

    def nearest(
        self, x: Trajectories, y: Trajectories, excluded: np.ndarray, numbers: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """For each of `x`, the distances and `numbers` of the `k` nearest of `y`.

        Each query skips the candidate whose number is in `excluded`. Also returns the work that the
        search took, as a share of a matrix's.
        """
        raise NotImplementedError

    def path(self, x: Trajectories, y: Trajectories) -> tuple[float, np.ndarray]:
        """The distance and the (i, j) pairs of the best path between two single trajectories."""
        raise NotImplementedError

    def by_channel(self, x: Trajectories, y: Trajectories) -> np.ndarray:
        """Split the distance between two single trajectories by each channel's part in its cost."""
        raise NotImplementedError


def pair_by_pair(metric: Metric, x: Series, y: Series | None) -> np.ndarray:
    rows = _unpacked(*x)
    if y is not None:
        columns = _unpacked(*y)
        return np.array([[metric.distance(row, column) for column in columns] for row in rows])
    tile = np.zeros((len(rows), len(rows)))
    for i, row in enumerate(rows):
        tile[i, :i] = tile[:i, i] = [metric.distance(row, column) for column in rows[:i]]
    # Only half of the pairs are computed, which would hide a distance that has a direction.
    if len(rows) > 1 and np.isfinite(forth := tile[-1, 0]):
        back = metric.distance(rows[0], rows[-1])
        if not math.isclose(forth, back, rel_tol=1e-3, abs_tol=1e-3 * tile.max()):
            raise HpckitError(
                f"{type(metric).__name__} gave {forth:g} for a pair, and {back:g} for the same "
                "pair in reverse. A metric must be symmetric."
            )
    return tile


def _unpacked(values: np.ndarray, offsets: np.ndarray) -> list[np.ndarray]:
    """The series are read-only, because they may be views of the caller's data."""
    values = values.view()
    values.flags.writeable = False
    return np.split(values, offsets[1:-1])
