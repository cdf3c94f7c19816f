"""Dynamic time warping: the measure for matrices, and the path of one pair."""

import dataclasses
import math

import numpy as np

from hpckit.distances.options import DistanceOptions
from hpckit.distances.scaling import Scaling
from hpckit.distances.tiling import lanes_at_work
from hpckit.kernels import dtw, search, warping, wavefront
from hpckit.kernels.cuda import tiles
from hpckit.store.capacity import require_memory
from hpckit.store.trajectories import Trajectories


@dataclasses.dataclass(frozen=True)
class Dtw:
    options: DistanceOptions
    scaling: Scaling

    @property
    def _squared(self) -> bool:
        return self.options.cost == "sqeuclidean"

    def __call__(self, x: Trajectories, y: Trajectories | None) -> np.ndarray:
        dtype, window = self.options.dtype, self.options.window
        sides = self.scaling.apply(x, dtype), self.scaling.apply(y, dtype) if y else None
        if self.options.device == "cuda":
            costs = tiles.accumulated_costs(*sides, window=window, squared=self._squared)
        elif window is None and wavefront.is_faster(*sides):
            costs = wavefront.accumulated_costs(*sides, squared=self._squared)
        else:
            costs = dtw.accumulated_costs(*sides, window=window, squared=self._squared)
        return self._distances(costs, x, y or x)

    def nearest(
        self, x: Trajectories, y: Trajectories, own: np.ndarray, numbers: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """For each of `x`, the distances and `numbers` of the nearest of `y` other than its `own`.

        Also returns the work that it took, as a share of a matrix's.
        """
        distances, indices, share = search.nearest(
            self.scaling.apply(x, self.options.dtype),
            self.scaling.apply(y, self.options.dtype),
            (own, numbers),
            k,
            window=self.options.window,
            squared=self._squared,
            normalize=self.options.normalize,
        )
        return distances * self.scaling.unit, indices, share

    def path(self, x: Trajectories, y: Trajectories) -> tuple[float, np.ndarray]:
        """The distance and the (i, j) pairs of the best path between two single trajectories."""
        window = self.options.window
        cells = math.prod(warping.table_shape(int(x.lengths[0]), int(y.lengths[0]), window))
        require_memory(cells, "This warping path", "Set a window, or use fewer steps.")
        first, second = (self.scaling.apply(side, "float64")[0] for side in (x, y))
        cost, pairs = warping.warping_path(first, second, window=window, squared=self._squared)
        return self._distances(np.array([[cost]]), x, y).item(), pairs

    def by_channel(self, x: Trajectories, y: Trajectories) -> np.ndarray:
        """Split the distance between two single trajectories by each channel's part in its cost."""
        distance, pairs = self.path(x, y)
        first, second = (self.scaling.apply(side, "float64")[0] for side in (x, y))
        costs = (first[pairs[:, 0]] - second[pairs[:, 1]]) ** 2
        if not self._squared:
            costs /= np.sqrt(costs.sum(axis=1, keepdims=True)) + np.finfo(float).tiny
        return distance * costs.sum(axis=0) / (costs.sum() or 1)

    def _distances(self, costs: np.ndarray, x: Trajectories, y: Trajectories) -> np.ndarray:
        if self.options.normalize:
            costs /= np.maximum.outer(x.lengths.astype(costs.dtype), y.lengths.astype(costs.dtype))
        if self._squared:
            np.sqrt(costs, out=costs)
        if self.scaling.unit != 1:
            costs *= self.scaling.unit
        return costs

    def footprints(self, side: Trajectories) -> np.ndarray:
        return 3 * 8 * len(side.channels) * (side.lengths + 4)

    def workloads(self, side: Trajectories) -> np.ndarray:
        cell_seconds = (0.28 + 0.145 * len(side.channels)) * 1e-9 / lanes_at_work(self.options)
        steps = side.lengths + 4.0
        if self.options.window is not None:
            width = 2 * min(self.options.window, steps.max()) + steps.std() + 8
            steps = np.sqrt(steps * np.minimum(steps, width))
        return steps * math.sqrt(cell_seconds * (1 if self._squared else 2))
