"""The exact nearest series under DTW, without most of the work of a matrix.

A query first meets the series with the least lower bounds, which sets a limit on the cost. The
others that the limit allows go through in batches, a strip of columns at a time. After each strip a
series is dropped if its cost so far and the bound on its rest exceed the limit, and those that are
left close ranks, so that the lanes stay full. Blocks that no lane can afford are skipped.

Cells are filled by the matrix's own code, so the distances have the same bits as a matrix's.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hpckit.kernels import bounds
from hpckit.kernels.compiler import inlined, kernel
from hpckit.kernels.dtw import band, block_rows, mark_band, sweep_block, widest_strip
from hpckit.kernels.packing import pack_blocks
from hpckit.kernels.vector import (
    any_less,
    empty_vectors,
    filled,
    lane,
    lane_count,
    minimum,
    registers,
    scalars,
    vectors,
)

NOBODY = np.iinfo(np.int64).max
"""The index in a place that no neighbour has taken yet."""

_BATCH_GROUPS = 8
_STRIPS = 10
# In the time of one row of a block: packing a column, and bounding a segment.
_PACKING_WORK, _BOUNDING_WORK = 6, 2


class _Set(NamedTuple):
    values: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    numbers: np.ndarray
    """What each series is called. A query never meets a series of its own number."""


class _Rule(NamedTuple):
    window: int
    normalize: bool
    segment: int
    strip: int
    rounding: float
    """The relative error that a sum of costs may have."""


class _Batch(NamedTuple):
    """The series in flight, and the edges of their cost tables."""

    members: np.ndarray
    lanes: np.ndarray
    """Two vectors: the lengths of the group at hand, and the costs that its lanes can afford."""
    steps: np.ndarray
    row: np.ndarray
    columns: np.ndarray
    penalties: np.ndarray


def no_neighbors(count: int, k: int, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    return np.full((count, k), np.inf, dtype), np.full((count, k), NOBODY)


@inlined
def _offer(distances: np.ndarray, indices: np.ndarray, distance: float, index: int) -> None:
    """Insert into a list that is sorted by distance and then by index, if it belongs there."""
    place = len(distances)
    while place and (distance, index) < (distances[place - 1], indices[place - 1]):
        place -= 1
        if place + 1 < len(distances):
            distances[place + 1], indices[place + 1] = distances[place], indices[place]
    if place < len(distances):
        distances[place], indices[place] = distance, index


@kernel
def keep_nearest(
    offered: np.ndarray,
    numbers: np.ndarray,
    own: np.ndarray,
    distances: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Offer each row its distances to the series `numbers` (row, column), except to its `own`."""
    for a in range(len(offered)):
        for b in range(offered.shape[1]):
            if offered[a, b] <= distances[a, -1] and numbers[a, b] != own[a]:
                _offer(distances[a], indices[a], offered[a, b], numbers[a, b])


def nearest(
    x: tuple[np.ndarray, np.ndarray],
    y: tuple[np.ndarray, np.ndarray],
    numbers: tuple[np.ndarray, np.ndarray],
    k: int,
    *,
    window: int | None,
    squared: bool,
    normalize: bool,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the distances and numbers (query, rank), and the work as a share of a matrix's.

    `x` and `y` are (values, offsets) of one dtype, and `numbers` names the series of each.
    """
    channels, dtype, lanes = y[0].shape[1], y[0].dtype, lane_count(y[0].dtype)
    x_lengths, y_lengths = np.diff(x[1]), np.diff(y[1])
    longest, typical = int(max(x_lengths.max(), y_lengths.max())), int(y_lengths.mean())
    radius = longest if window is None else min(window, longest)
    rows = block_rows(x_lengths, y_lengths, radius)
    segment = max(2, min(radius // 4, typical // 16, 64))
    strip = -(-min(max(16, typical // _STRIPS), widest_strip(channels)) // segment) * segment
    rounding = 4 * (longest + channels + segment) * float(np.finfo(dtype).eps)

    order = np.argsort(y_lengths, kind="stable")
    others = _Set(y[0], y[1][order], y_lengths[order], numbers[1][order])
    means, firsts = bounds.segment_means(y[0], others.starts, others.lengths, segment)
    height = int(x_lengths.max()) + rows
    batch = _Batch(
        np.empty(_BATCH_GROUPS * lanes, np.int64),
        empty_vectors(2, dtype),
        empty_vectors(strip * channels, dtype),
        empty_vectors(strip, dtype),
        empty_vectors(_BATCH_GROUPS * height, dtype).reshape(_BATCH_GROUPS, height, lanes),
        empty_vectors(0 if window is None else 2 * (longest + rows), dtype),
    )
    distances, indices = no_neighbors(len(x_lengths), k, dtype)
    work = _search_kernel(rows, lanes, channels == 1, squared, window is not None)(
        _Set(x[0], x[1][:-1], x_lengths, numbers[0]),
        *pack_blocks(*x, rows),
        others,
        _Rule(radius, normalize, segment, strip, rounding),
        batch,
        means,
        firsts,
        empty_vectors(int(firsts[-1]), dtype),
        np.empty((2, longest // segment + 1, 2 * channels), dtype),
        np.empty(len(order) + len(batch.members)),
        distances,
        indices,
    )
    return distances, indices, work


@inlined
def _limit(distance: float, length: int, rule: _Rule, squared: bool) -> float:
    """A cost above every one that rounds to this distance or less."""
    cost = np.float64(distance) ** 2 if squared else np.float64(distance)
    return (cost * (1 + rule.rounding) + 1e-36) * (length if rule.normalize else 1)


@functools.cache
def _search_kernel(
    rows: int, lanes: int, univariate: bool, squared: bool, banded: bool
) -> Callable[..., float]:
    @kernel
    def search(
        x: _Set,
        x_blocks: np.ndarray,
        block_starts: np.ndarray,
        y: _Set,
        rule: _Rule,
        batch: _Batch,
        means: np.ndarray,
        firsts: np.ndarray,
        tails: np.ndarray,
        boxes: np.ndarray,
        scratch: np.ndarray,
        distances: np.ndarray,
        indices: np.ndarray,
    ) -> float:
        zero, count, members = filled(tails, 0), len(y.lengths), batch.members
        form = rows, univariate, squared, banded, registers(zero, rows), registers(zero, rows), zero
        seeds = min(len(members), -(-distances.shape[1] // lanes) * lanes)
        least, seed_bounds = scratch[:count], scratch[count : count + seeds]
        work = matrix_work = 0.0
        for query in range(len(x.lengths)):
            n, best, found = x.lengths[query], distances[query], indices[query]
            steps = x.values[x.starts[query] : x.starts[query] + n]
            cells = _bound_all(steps, y, rule, means, firsts, boxes, batch, squared, tails, least)
            work, matrix_work = work + _BOUNDING_WORK * firsts[-1], matrix_work + cells

            for k in range(seeds):
                seed_bounds[k], members[k] = np.inf, NOBODY
            for b in range(count):
                if y.numbers[b] == x.numbers[query]:
                    least[b] = np.nan
                elif least[b] <= seed_bounds[-1]:
                    _offer(seed_bounds, members[:seeds], least[b], b)
            size = 0
            while size < seeds and members[size] != NOBODY:
                least[members[size]], size = np.nan, size + 1

            # The likelier half goes first, in the hope of lowering the limit for the other.
            scanned = 0
            while size:
                blocks = scalars(x_blocks[block_starts[query] :])
                work += _race(blocks, n, y, size, rule, batch, firsts, tails, best, found, form)
                size = 0
                while size < len(members) and scanned < 2 * count:
                    b, share = (scanned, 0.5) if scanned < count else (scanned - count, 1.0)
                    if least[b] <= share * _limit(best[-1], max(n, y.lengths[b]), rule, squared):
                        members[size], least[b], size = b, np.nan, size + 1
                    scanned += 1
        return work / matrix_work

    return search


@kernel
def _bound_all(
    query: np.ndarray,
    y: _Set,
    rule: _Rule,
    means: np.ndarray,
    firsts: np.ndarray,
    boxes: np.ndarray,
    batch: _Batch,
    squared: bool,
    tails: np.ndarray,
    least: np.ndarray,
) -> float:
    """Fill the `tails` and the `least` cost of every series. Return a matrix row's vector cells."""
    n, size, lanes = len(query), rule.segment, tails.shape[1]
    own, joined, reach, cells = boxes[0, : -(-n // size)], boxes[1], (-1, -1), 0.0
    bounds.segment_boxes(query, size, rule.rounding, own)
    for group in range(len(firsts) - 1):
        first, stop = group * lanes, min(len(least), (group + 1) * lanes)
        m = y.lengths[stop - 1]
        below = min(n, band(n, y.lengths[first], rule.window)[0])
        above = min(y.lengths[-1], band(n, m, rule.window)[1])
        if reach != (-(-below // size), -(-above // size)):
            reach = -(-below // size), -(-above // size)
            bounds.band_boxes(own, reach[0], reach[1], joined[: len(own) + reach[1] + 1])
        for b in range(first, stop):
            batch.lanes[0, b - first] = y.lengths[b]
        lengths, span = vectors(batch.lanes)[0], (firsts[group], firsts[group + 1])
        bounds.fill_tails(means, span[0], span[1], lengths, size, query[-1], joined, squared, tails)
        for b in range(first, stop):
            least[b] = tails[span[0], b - first]
        outside = max(0, n - below - 4) ** 2 + max(0, m - above - 4) ** 2
        cells += n * m - outside / 2
    return cells


@inlined
def _race(
    x: Any,
    n: int,
    y: _Set,
    size: int,
    rule: _Rule,
    batch: _Batch,
    firsts: np.ndarray,
    tails: np.ndarray,
    best: np.ndarray,
    found: np.ndarray,
    form: Any,
) -> float:
    """Take the batch's first `size` members to their ends or their limits. Return the work."""
    rows, univariate, squared, banded, _, _, zero = form
    channels, lanes = 1 if univariate else y.values.shape[1], tails.shape[1]
    members, padding, infinity = batch.members, -n % rows, zero + np.inf
    row, penalty = vectors(batch.row), vectors(batch.penalties)
    for group in range(-(-size // lanes)):
        for i in range(n + padding + 1):
            vectors(batch.columns[group])[i] = zero if i == padding else infinity

    work, strip = 0.0, 0
    while size:
        for first in range(0, size, lanes):
            own, end = members[first : min(size, first + lanes)], strip + rule.strip
            shortest, longest = _load(y, own, n, strip, rule, firsts, tails, best, squared, batch)
            width, budget = min(end, longest) - strip, vectors(batch.lanes)[1]
            below = min(n, band(n, shortest, rule.window)[0])
            above = min(longest, band(n, longest, rule.window)[1])
            if banded:
                gaps = vectors(batch.lanes)[0] - n
                mark_band(penalty, below + rows, above + rows, gaps, rule.window, zero, infinity)

            column = vectors(batch.columns[first // lanes])
            next_corner, column[0] = column[0], infinity
            from_above, rightmost, row_is_clear = infinity, infinity, False
            for top in range(0, n + padding, rows):
                i = top - padding - strip
                corner, next_corner = next_corner, column[top + rows]
                start, stop = 0, width
                if banded:
                    start, stop = max(0, i - below), min(width, i + rows + above)
                entry = minimum(corner, from_above)
                for r in range(rows):
                    entry = minimum(entry, column[top + r + 1])
                is_live = start < stop and any_less(entry, budget)
                if not row_is_clear and not (is_live and top):
                    for j in range(width):
                        row[j] = infinity
                from_above, row_is_clear = infinity, not is_live
                if not is_live:
                    for r in range(rows):
                        column[top + r + 1] = infinity
                    continue
                edges = row, column, corner, penalty, below + rows - i
                steps = vectors(batch.steps)
                sweep_block(x, top // rows, steps, channels, top, 0, start, stop, edges, form)
                work += rows * (stop - start)
                for j in range(start, stop):
                    from_above = minimum(from_above, row[j])
                for r in range(rows):
                    rightmost = minimum(rightmost, column[top + r + 1])

            work += _PACKING_WORK * width
            for k in range(len(own)):
                m = y.lengths[own[k]]
                if m <= end and not batch.row[m - 1 - strip, k] > lane(budget, k):
                    distance = _distance(batch.row[m - 1 - strip], k, max(n, m), rule, squared)
                    _offer(best, found, distance, y.numbers[own[k]])
                if m <= end or lane(rightmost, k) > lane(budget, k):
                    own[k] = NOBODY
        size, strip = (
            _close_ranks(members, size, batch.columns, n + padding + 1),
            strip + rule.strip,
        )
    return work


@inlined
def _distance(costs: np.ndarray, k: int, length: int, rule: _Rule, squared: bool) -> float:
    """In place, so that each operation rounds to the dtype as it does in a matrix."""
    if rule.normalize:
        costs[k] /= length
    if squared:
        costs[k] = np.sqrt(costs[k])
    return costs[k]


@kernel
def _load(
    y: _Set,
    members: np.ndarray,
    n: int,
    strip: int,
    rule: _Rule,
    firsts: np.ndarray,
    tails: np.ndarray,
    best: np.ndarray,
    squared: bool,
    batch: _Batch,
) -> tuple[int, int]:
    """Put a strip of each member in a lane, with its length and budget. Return their range."""
    channels, lanes, end = y.values.shape[1], batch.steps.shape[1], strip + rule.strip
    source, target = scalars(y.values), scalars(batch.steps)
    shortest, longest = NOBODY, 0
    for b in members:
        shortest, longest = min(shortest, y.lengths[b]), max(longest, y.lengths[b])
    if shortest < end or len(members) < lanes:
        for cell in range(len(batch.steps)):
            vectors(batch.steps)[cell] = filled(tails, 0)
    vectors(batch.lanes)[0], vectors(batch.lanes)[1] = filled(tails, n), filled(tails, -1)
    for k, b in enumerate(members):
        m, start = y.lengths[b], (y.starts[b] + strip) * channels
        for cell in range((min(m, end) - strip) * channels):
            target[cell * lanes + k] = source[start + cell]
        rest = tails[firsts[b // lanes] + end // rule.segment, b % lanes] if end < m else 0
        batch.lanes[0, k] = m
        batch.lanes[1, k] = _limit(best[-1], max(n, m), rule, squared) - rest
    return shortest, longest


@kernel
def _close_ranks(members: np.ndarray, size: int, columns: np.ndarray, height: int) -> int:
    """Move the last members, with their columns, into the places of those that left."""
    lanes, place = columns.shape[2], 0
    while place < size:
        if members[size - 1] == NOBODY:
            size -= 1
            continue
        if members[place] == NOBODY:
            size -= 1
            members[place] = members[size]
            source, target = scalars(columns[size // lanes]), scalars(columns[place // lanes])
            for cell in range(0, height * lanes, lanes):
                target[cell + place % lanes] = source[cell + size % lanes]
        place += 1
    return size
