"""Distances between groups, pooled from the tiles of distances between their trajectories.

This holds for a metric that is Euclidean in some space, as MMD is between kernel means. A group is
the weighted mean of its members there. With D the squared distance and `mean` its weighted average
over pairs of members,

    D(A, B) = mean D(A, B) - mean D(A, A) / 2 - mean D(B, B) / 2.

Each tile is reduced to its groups' sums at once. A few large groups thus spread over workers and
resume like any matrix, and no matrix of trajectories is ever held.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from hpckit.distances.measure import Measure
from hpckit.distances.tiles import TilePlan, compute_tiles, missing_tasks
from hpckit.distances.tiling import Tiling
from hpckit.engine.engine import Engine
from hpckit.store.design import Groups
from hpckit.store.matrix_store import Block, MatrixStore
from hpckit.store.trajectories import Trajectories

# A fixed number, since the order of the sums must not depend on the workers at hand.
GROUP_SLOTS = 4
# A difference below this share of its terms is rounding error, as between a group and itself.
_NOISE = {"float64": 1e-13, "float32": 1e-6}


@dataclasses.dataclass(frozen=True)
class _PoolingPlan(TilePlan):
    """Its sides are sorted by group, and carry each trajectory's `group` and `weight`."""

    pooled_shape: tuple[int, int]

    def tile(self, block: Block) -> np.ndarray:
        x, y = self.sides(block)
        sums = self.measure.squared(x, y).astype(np.float64, copy=False)
        for side in x, y or x:
            starts = np.flatnonzero(np.diff(side.variables["group"], prepend=-1))
            sums = np.add.reduceat(sums * side.variables["weight"][:, None], starts).T
        # Every chunk of a stored grid has one shape.
        padded = np.zeros(self.pooled_shape)
        padded[: sums.shape[0], : sums.shape[1]] = sums
        return padded


def pooled_matrix(
    engine: Engine,
    measure: Measure,
    sides: Sequence[Trajectories],
    groups: Sequence[Groups],
    store: MatrixStore | None,
) -> tuple[np.ndarray, dict[str, int]]:
    """Return the matrix of groups, and how many tasks were computed and reused."""
    members = []
    for side, grouping in zip(sides, groups, strict=True):
        codes, samples = grouping.codes, measure.sample_counts(side)
        weights = samples / np.bincount(codes, samples)[codes]
        side = side.replace(variables={"group": codes, "weight": weights})
        members.append(side.take(np.argsort(codes, kind="stable")))
    counts = {"computed": 0, "reused": 0}

    def pooled(name: str, x: Trajectories, y: Trajectories | None, within: bool) -> np.ndarray:
        tiling = Tiling.plan(measure, x, y, GROUP_SLOTS)
        row_spans, column_spans = map(_spans, (x, y or x), tiling.tile)
        shape = np.diff(row_spans).max(), np.diff(column_spans).max()
        plan = _PoolingPlan(measure, x, y, tiling, shape)
        shared = np.less.outer(row_spans[:, 0], column_spans[:, 1])
        needed = tiling.by_task(shared if within else np.ones_like(shared))

        tiles: dict[Block, np.ndarray] = {}
        stored = store and store.scratch_tiles(name, tiling.grid, shape)
        tasks = needed & missing_tasks(engine, tiling, stored) if stored else needed
        compute_tiles(engine, plan, tasks, stored or tiles.update)
        counts["computed"] += int(tasks.sum())
        counts["reused"] += int((needed & ~tasks).sum())

        total = np.zeros(row_spans[-1, 1] if within else (row_spans[-1, 1], column_spans[-1, 1]))
        for index in np.flatnonzero(needed).tolist():
            row, column = block = tiling.block(index)
            (top, bottom), (left, right) = row_spans[row], column_spans[column]
            sums = (stored.read(block) if stored else tiles[block])[: bottom - top, : right - left]
            # A symmetric grid has only its lower half, and the whole is made symmetric below.
            sums = sums * (2 if tiling.symmetric and row != column else 1)
            if within:
                diagonal = sums.diagonal(top - left)
                total[top : top + len(diagonal)] += diagonal
            else:
                total[top:bottom, left:right] += sums
        return (total + total.T) / 2 if tiling.symmetric else total

    if len(members) == 1:
        between = pooled("between", members[0], None, False)
        x_within = y_within = between.diagonal()
    else:
        between = pooled("between", members[0], members[1], False)
        x_within = pooled("within-rows", members[0], None, True)
        y_within = pooled("within-columns", members[1], None, True)
    squares = between - np.add.outer(x_within, y_within) / 2
    squares[squares <= _NOISE[measure.dtype] * between] = 0
    return np.sqrt(squares).astype(measure.dtype, copy=False), counts


def _spans(side: Trajectories, edge: int) -> np.ndarray:
    """The range of groups (start, stop) in each block of a side."""
    codes, starts = side.variables["group"], np.arange(0, len(side), edge)
    return np.column_stack([codes[starts], np.maximum.reduceat(codes, starts) + 1])
