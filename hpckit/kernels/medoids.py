"""k-medoids by FasterPAM (Schubert and Rousseeuw 2021), and the sums that silhouettes need.

After a swap of the medoid m for a candidate, a point's loss is `min(d, second)` if m was its
medoid, and else `min(d, nearest)`. So one pass over the candidate's row prices all of its swaps.
Here each lane prices a candidate, and the best is taken at once. Points are visited cluster by
cluster, which keeps the sums in registers.
"""

from typing import NamedTuple

import numpy as np

from hpckit.kernels.compiler import kernel
from hpckit.kernels.packing import pack_lanes
from hpckit.kernels.vector import (
    VECTOR_BYTES,
    any_less,
    empty_vectors,
    filled,
    lane,
    lane_count,
    minimum,
    scalars,
    vectors,
)

_CHUNK = 1024
"""Columns that are in the lanes at once."""


class _Room(NamedTuple):
    spans: np.ndarray
    columns: np.ndarray
    totals: np.ndarray


class _Runs(NamedTuple):
    """The state of several searches, each in a row."""

    medoids: np.ndarray
    owners: np.ndarray
    gaps: np.ndarray
    """(run, 2, point): the distances to the nearest and second medoid, which are the `owners`."""
    places: np.ndarray
    """Each chunk's columns, counted from its start, in order of their medoids."""
    ends: np.ndarray
    """(run, chunk, medoid): where that medoid's places end."""
    losses: np.ndarray
    tried: np.ndarray
    """The candidates that were tried since the last swap."""


def _room(matrix: np.ndarray, totals: int) -> _Room:
    spans = np.empty((2, lane_count(matrix.dtype)), np.int64)
    return _Room(spans, empty_vectors(_CHUNK, matrix.dtype), empty_vectors(totals, matrix.dtype))


def faster_pam(matrix: np.ndarray, starts: np.ndarray, order: np.ndarray) -> np.ndarray:
    """From each row of medoids, swap until no swap helps. Return the medoids with the least loss.

    `matrix` is symmetric and C-contiguous. The searches try candidates in step, in this `order`, so
    they share each pass through memory.
    """
    (count, k), size = starts.shape, len(matrix)
    runs = _Runs(
        starts.copy(),
        np.empty((count, 2, size), np.uint32),
        np.empty((count, 2, size), matrix.dtype),
        np.empty((count, size), np.uint32),
        np.empty((count, -(-size // _CHUNK), k), np.int64),
        np.empty(count),
        np.zeros(count, np.int64),
    )
    _search(matrix, order, runs, _room(matrix, count * (k + 1)))
    return runs.medoids[runs.losses.argmin()]


@kernel
def _load(matrix: np.ndarray, rows: np.ndarray, start: int, room: _Room) -> int:
    """Put a chunk of each row in a lane. Return its width."""
    width = min(_CHUNK, len(matrix) - start)
    for k in range(room.spans.shape[1]):
        room.spans[0, k] = rows[min(k, len(rows) - 1)] * len(matrix) + start
        room.spans[1, k] = width
    pack_lanes(matrix, room.spans[0], room.spans[1], room.columns)
    return width


@kernel
def _reassign(matrix: np.ndarray, runs: _Runs, run: int, swapped: int) -> float:
    """Update each point's nearest and second medoid after a swap, or all if -1. Return the loss."""
    medoids, loss = runs.medoids[run], 0.0
    owner, runner_up = scalars(runs.owners[run, 0]), scalars(runs.owners[run, 1])
    nearest, second = scalars(runs.gaps[run, 0]), scalars(runs.gaps[run, 1])
    for point in range(len(matrix)):
        afresh = swapped < 0 or owner[point] == swapped or runner_up[point] == swapped
        a, b = (
            (np.inf, np.inf) if afresh else (np.float64(nearest[point]), np.float64(second[point]))
        )
        i, j = (0, 0) if afresh else (np.int64(owner[point]), np.int64(runner_up[point]))
        for m in range(0 if afresh else swapped, len(medoids) if afresh else swapped + 1):
            gap = np.float64(scalars(matrix)[medoids[m] * len(matrix) + point])
            j, b = i if gap < a else m if gap < b else j, min(b, max(a, gap))
            i, a = m if gap < a else i, min(a, gap)
        owner[point], runner_up[point], nearest[point], second[point] = i, j, a, b
        loss += a

    for chunk, ends in enumerate(runs.ends[run]):
        start, stop, total = chunk * _CHUNK, min(len(matrix), (chunk + 1) * _CHUNK), 0
        for m in range(len(ends)):
            ends[m] = 0
        for point in range(start, stop):
            ends[owner[point]] += 1
        for m in range(len(ends)):
            ends[m], total = total, total + ends[m]
        for point in range(start, stop):
            runs.places[run, start + ends[owner[point]]] = point - start
            ends[owner[point]] += 1
    return loss


@kernel
def _search(matrix: np.ndarray, order: np.ndarray, runs: _Runs, room: _Room) -> None:
    count, lanes, k = len(matrix), VECTOR_BYTES // matrix.itemsize, runs.medoids.shape[1]
    columns, zero, first, searching = vectors(room.columns), filled(matrix, 0), 0, True
    for run in range(len(runs.losses)):
        runs.losses[run] = _reassign(matrix, runs, run, np.int64(-1))
    while searching:
        rows, searching = order[first : first + lanes], False
        first = first + lanes if first + lanes < count else 0
        for m in range(len(room.totals)):
            vectors(room.totals)[m] = zero
        for start in range(0, count, _CHUNK):
            _load(matrix, rows, start, room)
            for run in range(len(runs.losses)):
                totals, places = (
                    vectors(room.totals[run * (k + 1) :]),
                    scalars(runs.places[run, start:]),
                )
                nearest, second = (
                    scalars(runs.gaps[run, 0, start:]),
                    scalars(runs.gaps[run, 1, start:]),
                )
                begin = 0
                for m in range(k if runs.tried[run] < count else 0):
                    kept, lost, end = zero, zero, runs.ends[run, start // _CHUNK, m]
                    for place in range(begin, end):
                        j = places[place]
                        kept = kept + minimum(columns[j], nearest[j])
                        lost = lost + minimum(columns[j], second[j])
                    totals[m], totals[k], begin = totals[m] + (lost - kept), totals[k] + kept, end
        for run in range(len(runs.losses)):
            if runs.tried[run] < count:
                runs.tried[run] += len(rows)
                _take_best(matrix, rows, room.totals[run * (k + 1) :], runs, run)
                searching = searching or runs.tried[run] < count


@kernel
def _take_best(
    matrix: np.ndarray, rows: np.ndarray, totals: np.ndarray, runs: _Runs, run: int
) -> None:
    medoids, least, swapped, candidate = runs.medoids[run], filled(matrix, runs.losses[run]), 0, -1
    for m in range(len(medoids)):
        losses = vectors(totals)[m] + vectors(totals)[len(medoids)]
        for k in range(len(rows) if any_less(losses, least) else 0):
            if lane(losses, k) < lane(least, 0) and rows[k] != medoids[m]:
                least, swapped, candidate = filled(matrix, lane(losses, k)), m, rows[k]
    if candidate >= 0:
        replaced = medoids[swapped]
        medoids[swapped] = candidate
        loss = _reassign(matrix, runs, run, np.int64(swapped))
        # The exact loss decides, so that rounding cannot send the search in circles.
        if loss < runs.losses[run]:
            runs.losses[run], runs.tried[run] = loss, 0
        else:
            medoids[swapped] = replaced
            runs.losses[run] = _reassign(matrix, runs, run, np.int64(swapped))


def cluster_sums(matrix: np.ndarray, labels: np.ndarray, k: int) -> tuple[np.ndarray, float]:
    """Return each row's sum over each cluster's columns, and the least entry of the matrix."""
    sums = np.empty((len(matrix), k))
    return sums, _sum(matrix, labels, np.arange(len(matrix)), sums, _room(matrix, k))


@kernel
def _sum(
    matrix: np.ndarray, labels: np.ndarray, order: np.ndarray, sums: np.ndarray, room: _Room
) -> float:
    lanes, least, smallest = room.spans.shape[1], filled(matrix, np.inf), np.inf
    columns, totals = vectors(room.columns), vectors(room.totals)
    for first in range(0, len(matrix), lanes):
        rows = order[first : first + lanes]
        for m in range(sums.shape[1]):
            totals[m] = filled(matrix, 0)
        for start in range(0, len(matrix), _CHUNK):
            for j in range(_load(matrix, rows, start, room)):
                label = scalars(labels)[start + j]
                totals[label], least = totals[label] + columns[j], minimum(columns[j], least)
        for k in range(len(rows)):
            for m in range(sums.shape[1]):
                sums[first + k, m] = room.totals[m, k]
    for k in range(lanes):
        smallest = min(smallest, lane(least, k))
    return smallest


def submatrix(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`matrix[np.ix_(rows, rows)]` as float32, several times faster."""
    block = np.empty((len(rows), len(rows)), np.float32)
    _gather(matrix, rows.astype(np.uint64), block)
    return block


@kernel
def _gather(matrix: np.ndarray, rows: np.ndarray, block: np.ndarray) -> None:
    for i in range(len(rows)):
        source, target = matrix[rows[i]], block[i]
        for j in range(len(rows)):
            target[j] = source[rows[j]]
