"""Cut a matrix into tiles that are sized by their cost."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from hpckit.distances.measure import Measure
from hpckit.store.matrix_store import Block
from hpckit.store.trajectories import Trajectories

SMALLER = "Take a sample with hk.select or, if only the nearest matter, use `hpckit neighbors`."
_TILE_SECONDS = 1.5
_SHORTEST_SECONDS = 0.01
_TASKS_PER_SECOND = 200
"""A rate of tasks that one scheduler handles easily."""
_TILES_PER_SLOT = 8
_MAX_TILES = 250_000
_MAX_TILE_VALUES = 2048 * 2048
_MAX_SIDE_BYTES = 128 << 20
_LANES = 16
_GPU_PAIRS = 512 * 512
"""The pairs that fill a GPU's threads."""


@dataclasses.dataclass(frozen=True)
class Tiling:
    """A grid of tiles. A symmetric one has tasks only on and below its diagonal."""

    shape: tuple[int, int]
    tile: tuple[int, int]
    symmetric: bool

    @classmethod
    def plan(cls, measure: Measure, x: Trajectories, y: Trajectories | None, slots: int) -> Self:
        """Aim for tiles of a second or so, and for several to each slot."""
        sides = x, y or x
        shape = len(sides[0]), len(sides[1])
        pair_seconds = math.prod(measure.workloads(side).mean() for side in sides)
        all_pairs = shape[0] * shape[1] / (1 if y else 2)
        share = all_pairs * pair_seconds / (slots * _TILES_PER_SLOT) if slots > 1 else math.inf
        seconds = max(min(_TILE_SECONDS, share), _SHORTEST_SECONDS, slots / _TASKS_PER_SECOND)
        fewest = _GPU_PAIRS if measure.device == "cuda" else _LANES**2
        pairs = max(seconds / pair_seconds, all_pairs / _MAX_TILES, fewest)
        pairs = min(pairs, _MAX_TILE_VALUES)

        # The shorter side is cut first, and the longer one makes up the tile's number of pairs.
        short = int(shape[1] < shape[0])
        edge = block_edge(measure.footprints(sides[short]), math.sqrt(pairs))
        other = block_edge(measure.footprints(sides[1 - short]), pairs / edge) if y else edge
        return cls(shape, (other, edge) if short else (edge, other), y is None)

    @property
    def grid(self) -> Block:
        return -(-self.shape[0] // self.tile[0]), -(-self.shape[1] // self.tile[1])

    def __len__(self) -> int:
        rows, columns = self.grid
        return rows * (rows + 1) // 2 if self.symmetric else rows * columns

    def block(self, index: int) -> Block:
        if not self.symmetric:
            return divmod(index, self.grid[1])
        row = (math.isqrt(8 * index + 1) - 1) // 2
        return row, index - row * (row + 1) // 2

    def by_task(self, grid: np.ndarray) -> np.ndarray:
        """List a value for each tile of the grid in the order of the tasks."""
        return grid[np.tri(len(grid), dtype=bool)] if self.symmetric else grid.ravel()

    def slices(self, block: Block) -> tuple[slice, slice]:
        (row, column), (height, width) = block, self.tile
        return slice(row * height, (row + 1) * height), slice(column * width, (column + 1) * width)

    def costs(self, measure: Measure, x: Trajectories, y: Trajectories | None) -> np.ndarray:
        """The rough seconds of each task."""
        rows, columns = (
            block_sums(measure.workloads(side), edge)
            for side, edge in zip((x, y or x), self.tile, strict=True)
        )
        grid = np.outer(rows, columns)
        if self.symmetric:
            np.fill_diagonal(grid, grid.diagonal() / 2)
        return self.by_task(grid)


def as_pair(sides: Sequence[Trajectories]) -> tuple[Trajectories, Trajectories | None]:
    return sides[0], sides[1] if len(sides) > 1 else None


def block_sums(values: np.ndarray, edge: int) -> np.ndarray:
    return np.add.reduceat(values, np.arange(0, len(values), edge))


def block_edge(footprints: np.ndarray, wanted: float) -> int:
    """An edge near `wanted` that cuts a side evenly, fills the lanes and fits in memory."""
    count = len(footprints)
    blocks = max(1, math.ceil(count / wanted - 0.1), math.ceil(footprints.sum() / _MAX_SIDE_BYTES))
    while True:
        edge = math.ceil(count / blocks)
        if edge > _LANES / 2:
            edge = min(count, math.ceil(edge / _LANES) * _LANES)
        if edge == 1 or block_sums(footprints, edge).max() <= 1.1 * _MAX_SIDE_BYTES:
            return edge
        blocks = math.ceil(blocks * 1.25)
