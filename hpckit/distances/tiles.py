"""Compute a grid of tiles on the engine, into memory or into a store that resumes."""

import dataclasses
from collections.abc import Callable

import numpy as np

from hpckit.distances.measure import Measure
from hpckit.distances.tiling import Tiling
from hpckit.engine.engine import Engine
from hpckit.engine.threads import stop_if_abandoned
from hpckit.store.matrix_store import Block, StoredTiles
from hpckit.store.trajectories import Trajectories
from hpckit.store.visibility import wait_for_arrival

_LIGHT_BYTES = 8 << 30
_COPYING_SHARE = 0.01


@dataclasses.dataclass(frozen=True)
class TilePlan:
    """All that a worker needs to compute any tile. It reads only that tile's trajectories."""

    measure: Measure
    x: Trajectories
    y: Trajectories | None
    tiling: Tiling

    def sides(self, block: Block) -> tuple[Trajectories, Trajectories | None]:
        rows, columns = self.tiling.slices(block)
        on_diagonal = self.tiling.symmetric and rows == columns
        return self.x.take(rows), None if on_diagonal else (self.y or self.x).take(columns)

    def __call__(self, index: int) -> dict[Block, np.ndarray]:
        """Return a task's tile, and its mirror image if it has one."""
        row, column = block = self.tiling.block(index)
        tile = self.tile(block)
        return {(column, row): tile.T, block: tile} if self.tiling.symmetric else {block: tile}

    def tile(self, block: Block) -> np.ndarray:
        return self.measure(*self.sides(block))

    def costs(self) -> np.ndarray:
        return self.tiling.costs(self.measure, self.x, self.y)


@dataclasses.dataclass(frozen=True)
class ExtendingPlan(TilePlan):
    """Copies the top left of the matrix from an earlier one, and computes only the rest."""

    earlier: StoredTiles

    def tile(self, block: Block) -> np.ndarray:
        kept = self.earlier.read_region(*self.tiling.slices(block))
        if kept is None or not kept.size:
            return super().tile(block)
        (x, y), (height, width) = self.sides(block), kept.shape
        tile = np.empty((len(x), len(y or x)), kept.dtype)
        tile[:height, :width] = kept
        old_rows, new_rows = x.take(slice(height)), x.take(slice(height, None))
        if y and new_rows:
            tile[height:] = self.measure(new_rows, y)
        if y and width < len(y):
            tile[:height, width:] = self.measure(old_rows, y.take(slice(width, None)))
        if not y and new_rows:
            tile[height:, :width] = self.measure(new_rows, old_rows)
            tile[:height, width:] = tile[height:, :width].T
            tile[height:, width:] = self.measure(new_rows, None)
        return tile

    def costs(self) -> np.ndarray:
        shares = [
            np.clip((size - edge * np.arange(count)) / edge, 0, 1)
            for size, edge, count in zip(
                self.earlier.shape, self.tiling.tile, self.tiling.grid, strict=True
            )
        ]
        return super().costs() * (1 + _COPYING_SHARE - self.tiling.by_task(np.outer(*shares)))


@dataclasses.dataclass(frozen=True)
class _Writing:
    plan: TilePlan
    tiles: StoredTiles

    def __call__(self, index: int) -> None:
        self.tiles.write(self.plan(index))


@dataclasses.dataclass(frozen=True)
class _WritingShards:
    """One task computes all the tiles of a shard, and of its mirror image."""

    plan: TilePlan
    tiles: StoredTiles
    shard_of_tile: np.ndarray
    """The task that each tile belongs to, or -1 if it is not wanted."""

    def __call__(self, shard: int) -> None:
        indices = np.flatnonzero(self.shard_of_tile == shard).tolist()
        index_of = {self.plan.tiling.block(index): index for index in indices}

        def compute(block: Block) -> dict[Block, np.ndarray]:
            stop_if_abandoned()
            return self.plan(index_of[block])

        self.tiles.fill(index_of, compute, mirrored=self.plan.tiling.symmetric)


def missing_tasks(engine: Engine, tiling: Tiling, tiles: StoredTiles) -> np.ndarray:
    """Check the stored tiles, and return a mask of the tasks whose tiles are absent or damaged."""
    files = tiles.files_present()

    def forget(row: int, damaged_columns: list[int]) -> None:
        files[row, damaged_columns] = False

    rows, is_light = np.flatnonzero(files.any(axis=1)), tiles.nbytes < _LIGHT_BYTES
    engine.run(tiles.discard_damaged, rows, "Checking tiles", receive=forget, light=is_light)
    return ~_done(tiling, tiles.tiles_in(files))


def _done(tiling: Tiling, present: np.ndarray) -> np.ndarray:
    return tiling.by_task(present & present.T if tiling.symmetric else present)


def compute_tiles(
    engine: Engine,
    plan: TilePlan,
    tasks: np.ndarray,
    into: StoredTiles | Callable[[dict[Block, np.ndarray]], None],
) -> None:
    """Run the tasks in a mask. Workers write stored tiles themselves, and send back others."""
    indices, label = np.flatnonzero(tasks), "Computing tiles"
    if not isinstance(into, StoredTiles):
        engine.run(plan, indices, label, costs=plan.costs(), receive=lambda _, tiles: into(tiles))
        return
    if into.span == (1, 1):
        engine.run(_Writing(plan, into), indices, label, costs=plan.costs())
    else:
        files = into.files_present()
        numbers = np.arange(files.size, dtype=np.int32).reshape(files.shape)
        shard_of_tile = plan.tiling.by_task(into.tiles_in(numbers))
        writing = _WritingShards(plan, into, np.where(tasks, shard_of_tile, -1))
        costs = np.bincount(shard_of_tile, plan.costs() * tasks)
        engine.run(writing, np.unique(shard_of_tile[tasks]), label, costs=costs)
    wait_for_arrival(lambda: bool(_done(plan.tiling, into.present())[tasks].all()), into.root)
