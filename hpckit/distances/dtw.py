"""Dynamic time warping: the measure for matrices, and the path of one pair."""

import dataclasses
import math

import numpy as np

from hpckit.distances.measure import Measure
from hpckit.distances.metrics.dtw import DtwMetric
from hpckit.kernels import dtw, search, warping, wavefront
from hpckit.kernels.cuda import tiles
from hpckit.store.capacity import require_memory
from hpckit.store.trajectories import Trajectories


@dataclasses.dataclass(frozen=True)
class Dtw(Measure):
    metric: DtwMetric

    @property
    def _squared(self) -> bool:
        return self.metric.cost == "sqeuclidean"

    def __call__(self, x: Trajectories, y: Trajectories | None) -> np.ndarray:
        dtype, window = self.dtype, self.metric.window
        sides = self.scaling.apply(x, dtype), self.scaling.apply(y, dtype) if y else None
        if self.device == "cuda":
            costs = tiles.accumulated_costs(*sides, window=window, squared=self._squared)
        elif window is None and wavefront.is_faster(*sides):
            costs = wavefront.accumulated_costs(*sides, squared=self._squared)
        else:
            costs = dtw.accumulated_costs(*sides, window=window, squared=self._squared)
        return self._distances(costs, x, y or x)

    def nearest(
        self, x: Trajectories, y: Trajectories, excluded: np.ndarray, numbers: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray, float]:
        distances, indices, share = search.nearest(
            self.scaling.apply(x, self.dtype),
            self.scaling.apply(y, self.dtype),
            (excluded, numbers),
            k,
            window=self.metric.window,
            squared=self._squared,
            normalize=self.metric.normalize,
        )
        return distances * self.scaling.unit, indices, share

    def path(self, x: Trajectories, y: Trajectories) -> tuple[float, np.ndarray]:
        window = self.metric.window
        cells = math.prod(warping.table_shape(int(x.lengths[0]), int(y.lengths[0]), window))
        require_memory(cells, "This warping path", "Set a window, or use fewer steps.")
        first, second = (self.scaling.apply(side, "float64")[0] for side in (x, y))
        cost, pairs = warping.warping_path(first, second, window=window, squared=self._squared)
        return self._distances(np.array([[cost]]), x, y).item(), pairs

    def by_channel(self, x: Trajectories, y: Trajectories) -> np.ndarray:
        distance, pairs = self.path(x, y)
        first, second = (self.scaling.apply(side, "float64")[0] for side in (x, y))
        costs = (first[pairs[:, 0]] - second[pairs[:, 1]]) ** 2
        if not self._squared:
            costs /= np.sqrt(costs.sum(axis=1, keepdims=True)) + np.finfo(float).tiny
        return distance * costs.sum(axis=0) / (costs.sum() or 1)

    def _distances(self, costs: np.ndarray, x: Trajectories, y: Trajectories) -> np.ndarray:
        if self.metric.normalize:
            costs /= np.maximum.outer(x.lengths.astype(costs.dtype), y.lengths.astype(costs.dtype))
        if self._squared:
            np.sqrt(costs, out=costs)
        if self.scaling.unit != 1:
            costs *= self.scaling.unit
        return costs

    def workloads(self, side: Trajectories) -> np.ndarray:
        cell_seconds = (0.28 + 0.145 * len(side.channels)) * 1e-9 / self.lanes
        steps = side.lengths + 4.0
        if self.metric.window is not None:
            width = 2 * min(self.metric.window, steps.max()) + steps.std() + 8
            steps = np.sqrt(steps * np.minimum(steps, width))
        return steps * math.sqrt(cell_seconds * (1 if self._squared else 2))
