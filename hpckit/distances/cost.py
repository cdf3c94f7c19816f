"""Estimate what a matrix takes, from a short timing of its kernel on this CPU."""

import math
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.distances.measure import Measure
from hpckit.distances.scaling import Survey
from hpckit.distances.tiling import Tiling, as_pair, block_sums
from hpckit.engine.cost import PROCESS_BYTES, Cost
from hpckit.engine.threads import blas_threads
from hpckit.store import shards
from hpckit.store.matrix_store import MatrixStore
from hpckit.store.trajectories import Trajectories

if TYPE_CHECKING:
    from hpckit.distances.matrix import Matrix

_TIMING_SECONDS = 0.6
_BYTES_PER_TRAJECTORY = 400


def cost_of(matrix: "Matrix", slots: int, timed: bool) -> Cost:
    """Without `timed`, the seconds are the kernels' nominal ones."""
    sides, itemsize = matrix.sides, np.dtype(matrix.options.dtype).itemsize
    width = len(sides[0].channels)
    stand_in = Survey(np.zeros(width), np.ones(width), np.zeros(width), np.ones((1, width)), [])
    measure = matrix.measure(matrix.fit(stand_in, roughly=True))
    tiling = matrix.tiling(measure, slots)
    costs = tiling.costs(measure, *as_pair(sides))
    seconds, tile_values = costs.sum(), math.prod(tiling.tile)
    if matrix.groups and len(sides) > 1:
        for side, groups in zip(sides, matrix.groups, strict=True):
            seconds += (np.bincount(groups.codes, measure.workloads(side)) ** 2).sum() / 2

    pace, writing, reading = 1.0, 0.0, 0.0
    if timed:
        # A plan is made on a login node, where there is no GPU to time.
        with blas_threads(1):
            pace = _pace(measure, sides, tiling) if matrix.options.device == "cpu" else pace
        if not matrix.groups:
            writing = _writing_seconds(tiling, matrix.options.dtype)
        batch = next(sides[0].batches())
        share = sum(side.lengths.sum() for side in sides) / batch.lengths.sum()
        reading = _seconds_of(lambda: Survey.of([batch], with_digests=True)) * share

    tiles = math.prod(tiling.grid)
    footprints = [
        block_sums(measure.footprints(side), edge).max()
        for side, edge in zip((sides[0], sides[-1]), tiling.tile, strict=True)
    ]
    labels = _BYTES_PER_TRAJECTORY * sum(map(len, sides))
    return Cost(
        tasks=len(tiling),
        parallel_seconds=seconds * pace + tiles * writing,
        serial_seconds=reading,
        longest_task_seconds=costs.max() * pace,
        process_bytes=PROCESS_BYTES + labels,
        task_bytes=int(sum(footprints)) + 5 * tile_values * itemsize,
        driver_bytes=PROCESS_BYTES + labels + (4 * matrix.size if matrix.groups else 0),
        disk_bytes=matrix.size if matrix.groups else tiles * tile_values * itemsize,
        files=shards.file_count(tiling.grid),
    )


def _seconds_of(call: Callable[[], Any]) -> float:
    """The first call also compiles, so it never counts."""
    call()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _pace(measure: Measure, sides: list[Trajectories], tiling: Tiling) -> float:
    """Real seconds for each nominal one."""
    # A metric may be far slower than it says, so the sample grows only while it stays quick.
    for share in 1 / 1000, 1 / 30, 1:
        real, nominal = _timed_sample(measure, sides, tiling, share * _TIMING_SECONDS)
        if real > _TIMING_SECONDS / 3:
            break
    return real / nominal


def _timed_sample(
    measure: Measure, sides: list[Trajectories], tiling: Tiling, seconds: float
) -> tuple[float, float]:
    """The real and nominal seconds of part of a tile, from the middle of the data."""
    x, y = sides[0], sides[-1]
    nominal = math.prod(
        measure.workloads(s).mean() * e for s, e in zip((x, y), tiling.tile, strict=True)
    )
    shrink = min(1.0, math.sqrt(seconds / nominal))

    def middle(side: Trajectories, edge: int) -> Trajectories:
        # Whole vectors of series, or idle lanes would make the sample slower than a real tile.
        count = min(edge, math.ceil(edge * shrink / 16) * 16)
        part = side.take(slice((len(side) - count) // 2, (len(side) + count) // 2))
        longest = max(1, int(part.lengths.max() * min(1.0, 2 * edge * shrink / count)))
        return part.replace(lengths=np.minimum(part.lengths, longest))

    rows, columns = middle(x, tiling.tile[0]), middle(y, tiling.tile[1])
    alone = tiling.symmetric and len(tiling) == 1
    work = measure.workloads(rows).sum() * measure.workloads(columns).sum() / (2 if alone else 1)
    return _seconds_of(lambda: measure(rows, None if alone else columns)), work


def _writing_seconds(tiling: Tiling, dtype: str) -> float:
    labels = np.arange(tiling.tile[0]), np.arange(tiling.tile[1])
    tile = np.ones(tiling.tile, dtype)
    with tempfile.TemporaryDirectory() as folder:
        store = MatrixStore.create(Path(folder, "timing"), labels, tiling.tile, dtype, {}, False)
        # Half the tiles of a symmetric matrix are mirror images, which are slower to write.
        views = tile, tile.T if tiling.symmetric else tile
        return sum(_seconds_of(partial(store.distance.write, {(0, 0): view})) for view in views) / 2
