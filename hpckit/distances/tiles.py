"""Compute a grid of tiles on the engine, into memory or into a store that resumes."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hpckit.distances.tiling import Measure, Tiling
from hpckit.engine.engine import Engine
from hpckit.store import folders
from hpckit.store.arrays import StoredArray
from hpckit.store.matrix_store import Block, StoredTiles
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import open_store, steps_of, write_store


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
class _Writing:
    plan: TilePlan
    tiles: StoredTiles

    def __call__(self, index: int) -> None:
        self.tiles.write(self.plan(index))


def missing_tasks(engine: Engine, tiling: Tiling, tiles: StoredTiles) -> np.ndarray:
    """Check the stored tiles, and return a mask of the tasks whose tiles are absent or damaged."""
    engine.run(tiles.discard_damaged, np.flatnonzero(tiles.present().any(axis=1)), "Checking tiles")
    present = tiles.present()
    return ~tiling.by_task(present & present.T if tiling.symmetric else present)


def compute_tiles(
    engine: Engine,
    plan: TilePlan,
    tasks: np.ndarray,
    into: StoredTiles | Callable[[dict[Block, np.ndarray]], None],
) -> None:
    """Run the tasks in a mask. Workers write stored tiles themselves, and send back others."""
    indices, label = np.flatnonzero(tasks), "Computing tiles"
    if isinstance(into, StoredTiles):
        engine.run(_Writing(plan, into), indices, label, costs=plan.costs())
    else:
        engine.run(plan, indices, label, costs=plan.costs(), receive=lambda _, tiles: into(tiles))


def on_disk(side: Trajectories, path: Path) -> Trajectories:
    """Park trajectories that are in memory at `path`, so that each worker reads only its rows."""
    if isinstance(side.signal, StoredArray):
        return side
    path.parent.mkdir(exist_ok=True)
    with folders.staged(path) as draft:
        write_store(draft, side, steps_of(side))
    return open_store(path).replace(time=None, attrs={})
