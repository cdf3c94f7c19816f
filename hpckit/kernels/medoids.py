"""k-medoids by FasterPAM (Schubert and Rousseeuw 2021), and the sums that silhouettes need.

Swapping the medoid m for a candidate changes a point's loss by `min(d - nearest, 0)`, and if m was
its medoid, also by `clip(d, nearest, second) - nearest`. So one pass over the candidate's row
prices its swap with every medoid. Here each lane prices a candidate, and the best is taken at once.
"""

from typing import NamedTuple

import numpy as np

from hpckit.kernels.compiler import kernel
from hpckit.kernels.packing import pack_lanes
from hpckit.kernels.vector import (
    VECTOR_BYTES,
    empty_vectors,
    filled,
    lane,
    lane_count,
    maximum,
    minimum,
    scalars,
    vectors,
)

_COLUMNS = 128


class _Room(NamedTuple):
    spans: np.ndarray
    columns: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, k: int) -> "_Room":
        spans = np.empty((2, lane_count(matrix.dtype)), np.int64)
        return cls(spans, empty_vectors(_COLUMNS, matrix.dtype), empty_vectors(k, matrix.dtype))


def faster_pam(
    matrix: np.ndarray, medoids: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, float]:
    """Swap until no swap helps, trying candidates in this order. Return the medoids and the loss.

    `matrix` is symmetric and C-contiguous.
    """
    medoids, count = medoids.copy(), len(matrix)
    owners, gaps = np.empty((2, count), np.int64), np.empty((2, count), matrix.dtype)
    return medoids, _swap(matrix, medoids, order, owners, gaps, _Room.of(matrix, len(medoids)))


@kernel
def _load(matrix: np.ndarray, rows: np.ndarray, start: int, room: _Room) -> int:
    """Put a run of columns of each row in a lane. Return its width."""
    width = min(_COLUMNS, len(matrix) - start)
    for k in range(room.spans.shape[1]):
        room.spans[0, k], room.spans[1, k] = (
            rows[min(k, len(rows) - 1)] * len(matrix) + start,
            width,
        )
    pack_lanes(matrix, room.spans[0], room.spans[1], room.columns)
    return width


@kernel
def _reassign(
    matrix: np.ndarray, medoids: np.ndarray, swapped: int, owners: np.ndarray, gaps: np.ndarray
) -> float:
    """Update each point's nearest and second medoid after a swap, or all if -1. Return the loss."""
    loss = 0.0
    for point in range(len(matrix)):
        afresh = swapped < 0 or owners[0, point] == swapped or owners[1, point] == swapped
        if afresh:
            gaps[0, point] = gaps[1, point] = np.inf
            owners[0, point] = owners[1, point] = 0
        for m in range(0 if afresh else swapped, len(medoids) if afresh else swapped + 1):
            gap = matrix[medoids[m], point]
            if gap < gaps[0, point]:
                owners[1, point], gaps[1, point] = owners[0, point], gaps[0, point]
                owners[0, point], gaps[0, point] = m, gap
            elif gap < gaps[1, point]:
                owners[1, point], gaps[1, point] = m, gap
        loss += gaps[0, point]
    return loss


@kernel
def _swap(
    matrix: np.ndarray,
    medoids: np.ndarray,
    order: np.ndarray,
    owners: np.ndarray,
    gaps: np.ndarray,
    room: _Room,
) -> float:
    count, lanes, zero = len(matrix), VECTOR_BYTES // matrix.itemsize, filled(matrix, 0)
    columns, totals, nearest, second, owner = (
        vectors(room.columns),
        vectors(room.totals),
        gaps[0],
        gaps[1],
        owners[0],
    )
    loss, first, tried = _reassign(matrix, medoids, -1, owners, gaps), 0, 0
    while tried < count:
        rows, shared = order[first : first + lanes], zero
        for m in range(len(medoids)):
            totals[m] = zero
        for start in range(0, count, _COLUMNS):
            for j in range(_load(matrix, rows, start, room)):
                point = np.uint64(start + j)
                change = minimum(columns[j], second[point]) - nearest[point]
                shared = shared + minimum(change, zero)
                totals[owner[point]] = totals[owner[point]] + maximum(change, zero)

        first, tried = first + lanes if first + lanes < count else 0, tried + len(rows)
        least, best = 0.0, 0
        for place in range(len(medoids) * lanes):
            gain = scalars(room.totals)[place] + lane(shared, place % lanes)
            if gain < least:
                least, best = gain, place
        if least < 0:
            # The exact loss decides, so that rounding cannot send the search in circles.
            swapped, before = best // lanes, loss
            replaced, medoids[swapped] = medoids[swapped], rows[min(best % lanes, len(rows) - 1)]
            loss = _reassign(matrix, medoids, swapped, owners, gaps)
            if loss < before:
                tried = 0
            else:
                medoids[swapped] = replaced
                loss = _reassign(matrix, medoids, swapped, owners, gaps)
    return loss


def cluster_sums(matrix: np.ndarray, labels: np.ndarray, k: int) -> tuple[np.ndarray, float]:
    """Return each row's sum over each cluster's columns, and the least entry of the matrix."""
    sums = np.empty((len(matrix), k))
    return sums, _sum(matrix, labels, np.arange(len(matrix)), sums, _Room.of(matrix, k))


@kernel
def _sum(
    matrix: np.ndarray, labels: np.ndarray, order: np.ndarray, sums: np.ndarray, room: _Room
) -> float:
    lanes, least = room.spans.shape[1], filled(matrix, np.inf)
    columns, totals = vectors(room.columns), vectors(room.totals)
    for first in range(0, len(matrix), lanes):
        rows = order[first : first + lanes]
        for m in range(sums.shape[1]):
            totals[m] = filled(matrix, 0)
        for start in range(0, len(matrix), _COLUMNS):
            for j in range(_load(matrix, rows, start, room)):
                label = labels[np.uint64(start + j)]
                totals[label], least = totals[label] + columns[j], minimum(columns[j], least)
        for k in range(len(rows)):
            for m in range(sums.shape[1]):
                sums[first + k, m] = room.totals[m, k]
    smallest = np.inf
    for k in range(lanes):
        smallest = min(smallest, lane(least, k))
    return smallest
