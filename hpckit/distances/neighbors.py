"""The nearest trajectories under any metric, exactly, with no matrix kept.

The search goes by tiles of queries and candidates, and keeps each tile's best few. If the metric
has a lower bound, pruning is tried on a few queries first. Without one, or where pruning would not
pay, as on noise, the tiles are those of a matrix.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.distances.matrix import Matrix
from hpckit.distances.measure import Measure
from hpckit.distances.options import DistanceOptions, NeighborOptions
from hpckit.distances.tiles import TilePlan
from hpckit.distances.tiling import Tiling, as_pair, block_edge
from hpckit.engine.cost import Cost
from hpckit.engine.work import Computation, Work
from hpckit.errors import HpckitError
from hpckit.kernels import shortlist
from hpckit.store import capacity, folders
from hpckit.store.result_store import Arrays
from hpckit.store.trajectories import Trajectories, digest_of

if TYPE_CHECKING:
    import xarray as xr

_BYTES_PER_NEIGHBOR = 40
_PROBE_QUERIES, _PROBE_CANDIDATES, _PROBE_SHARE = 4, 2048, 1 / 48
_TASK_SECONDS = 4
_FEWEST_QUERIES = 32
"""For one task. Reading and summarising its candidates costs as much as several queries."""


@dataclasses.dataclass(frozen=True)
class _SearchPlan(TilePlan):
    k: int
    pruned: bool

    def numbers(self, block: tuple[int, int]) -> list[np.ndarray]:
        """The positions of a tile's rows and columns in their sets."""
        parts = zip(self.tiling.slices(block), self.tiling.shape, strict=True)
        return [np.arange(*part.indices(size)) for part, size in parts]

    def excluded(self, rows: np.ndarray) -> np.ndarray:
        """The candidate that each query must not find: itself, in a search within one set."""
        return rows if self.y is None else np.full(len(rows), -1)

    def nearest(self, index: int) -> Arrays:
        """The best of a tile for each of its rows and, below a diagonal, each of its columns."""
        block = self.tiling.block(index)
        rows, columns = self.numbers(block)
        if self.pruned:
            x, y = self.sides(block)
            distances, indices, _ = self.measure.nearest(
                x, y or x, self.excluded(rows), columns, self.k
            )
            return {"query": rows, "distance": distances, "index": indices}

        tile, mirrored = self.tile(block), self.tiling.symmetric and block[0] != block[1]
        queries = np.concatenate([rows, columns]) if mirrored else rows
        best, split = shortlist.no_neighbors(len(queries), self.k, tile.dtype), len(rows)
        numbers = np.broadcast_to(columns, tile.shape)
        shortlist.keep_nearest(tile, numbers, self.excluded(rows), best[0][:split], best[1][:split])
        if mirrored:
            numbers = np.broadcast_to(rows, tile.T.shape)
            shortlist.keep_nearest(tile.T, numbers, columns, best[0][split:], best[1][split:])
        return {"query": queries, "distance": best[0], "index": best[1]}


class Search:
    """One request for neighbours. Making it reads no steps."""

    def __init__(self, sides: Sequence[Trajectories], options: NeighborOptions) -> None:
        self.k, self.matrix = options.k, Matrix(sides, options.part(DistanceOptions))
        self.parameters = self.matrix.parameters | {"k": self.k}
        if self.k > (others := len(sides[-1]) - (len(sides) == 1)):
            raise HpckitError(
                f"k is {self.k:,}, and a trajectory has only {others:,} others to choose from."
            )
        self._bytes = _BYTES_PER_NEIGHBOR * len(sides[0]) * self.k
        capacity.require_memory(self._bytes, "The table of neighbors", "Use a smaller k.")

    def computation(self) -> Computation:
        def request() -> dict[str, Any]:
            return self.parameters | {"data_digest": list(map(digest_of, self.matrix.sides))}

        return Computation(
            folders.NEIGHBORS, request, self._compute, device=self.matrix.options.device
        )

    def cost(self, slots: int, timed: bool) -> Cost:
        """The cost of the whole matrix, which is the most that a search takes."""
        cost = self.matrix.cost(slots, timed)
        driver_bytes = cost.driver_bytes + self._bytes
        return dataclasses.replace(cost, disk_bytes=self._bytes, driver_bytes=driver_bytes)

    def _compute(self, work: Work) -> "xr.Dataset":
        import xarray as xr

        sides, (row_ids, column_ids) = self.matrix.sides, self.matrix.labels
        fitted = work.settled("fitted", lambda: self.matrix.fitted)
        measure = self.matrix.measure(fitted)
        pruned, tile = work.settled("tiles", lambda: self._tiles(measure, work.slots))
        tiling = Tiling(self.matrix.shape, tuple(tile), len(sides) == 1 and not pruned)
        shared = [work.shared(f"side-{k}", side) for k, side in enumerate(sides)]
        plan = _SearchPlan(measure, *as_pair(shared), tiling, self.k, pruned)
        distances, indices = shortlist.no_neighbors(len(row_ids), self.k, measure.dtype)

        def merge(_: int, part: Arrays) -> None:
            rows = part["query"]
            best = distances[rows], indices[rows]
            shortlist.keep_nearest(part["distance"], part["index"], plan.excluded(rows), *best)
            distances[rows], indices[rows] = best

        work.run(plan.nearest, plan.costs(), "Searching", merge)
        found = {"index": indices, "distance": distances, "neighbor": column_ids[indices]}
        return xr.Dataset(
            {name: (("row", "rank"), values) for name, values in found.items()},
            {"row": row_ids, "rank": np.arange(1, self.k + 1)},
            self.matrix.provenance(fitted) | {"k": self.k, "table": ["row", "rank"]},
        )

    def _tiles(self, measure: Measure, slots: int) -> tuple[bool, tuple[int, int]]:
        """Whether to prune, and the shape of a tile."""
        # A GPU's threads run in lockstep, so skipping single candidates saves nothing there.
        if not measure.metric.has_lower_bound or measure.device == "cuda":
            return False, self.matrix.tiling(measure, slots).tile
        x, y = self.matrix.sides[0], self.matrix.sides[-1]
        # Within one set a matrix needs only half of the pairs, and a pruned search all.
        halved = len(self.matrix.sides) == 1
        share = 0.5
        if count := min(_PROBE_QUERIES, int(len(x) * _PROBE_SHARE * (1 if halved else 2))):
            rows = np.linspace(0, len(x), 2 * count + 1).astype(np.int64)[1::2]
            columns = np.arange(0, len(y), -(-len(y) // _PROBE_CANDIDATES))
            columns = columns[measure.footprints(y)[columns].cumsum() <= 1 << 27]
            if len(columns):
                excluded = rows if halved else np.full(len(rows), -1)
                probe = x.take(rows), y.take(columns)
                share = measure.nearest(*probe, excluded, columns, self.k)[2]
        if share >= (0.5 if halved else 1):
            return False, self.matrix.tiling(measure, slots).tile

        # Pruning works best against many candidates, so they are split only to fit or to share.
        query_seconds = share * measure.workloads(x).mean() * measure.workloads(y).sum()
        row_blocks = max(1, len(x) // _FEWEST_QUERIES)
        tasks = max(len(x) * query_seconds / _TASK_SECONDS, 4 * slots if slots > 1 else 1)
        tasks = min(tasks, 1 + len(x) * query_seconds / 0.01)
        width = block_edge(measure.footprints(y), len(y) / math.ceil(tasks / row_blocks))
        blocks = min(row_blocks, max(1, tasks * width / len(y)))
        return True, (block_edge(measure.footprints(x), len(x) / blocks), width)
