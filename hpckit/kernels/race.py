"""DTW from one query to a batch of series, each abandoned once it cannot be among the nearest.

The batch goes a strip of columns at a time. After each strip a series is dropped if its cost so far
and the bound on its rest exceed the limit, and the remaining candidates are repacked into full
vectors. A block is skipped if it would take every lane past its limit.

Cells are filled by the matrix's own code, so the distances have the same bits as a matrix's.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hpckit.kernels.compiler import kernel
from hpckit.kernels.dtw import band, mark_band, sweep_block
from hpckit.kernels.packing import pack_lanes
from hpckit.kernels.shortlist import NOBODY, offer
from hpckit.kernels.vector import (
    VECTOR_BYTES,
    any_less,
    filled,
    lane,
    minimum,
    registers,
    scalars,
    vectors,
)

# The work, counted in cells, of loading a column, of deciding on a block, and of starting a strip.
_LOADING_WORK, _BLOCK_WORK, _STRIP_WORK = 8, 8, 60


class Set(NamedTuple):
    values: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    numbers: np.ndarray
    """Each series' position in its set. A query skips the series that has the same number."""


class Rule(NamedTuple):
    window: int
    normalize: bool
    segment: int
    strip: int
    rounding: float
    """The relative error that a sum of costs may have."""


class Batch(NamedTuple):
    """The series that are being compared, and the edges of their cost tables."""

    members: np.ndarray
    spans: np.ndarray
    """Where each lane's strip starts among the flat values, and its size."""
    lanes: np.ndarray
    """Two vectors: the lengths of the current group's series, and their limits on the cost."""
    steps: np.ndarray
    row: np.ndarray
    columns: np.ndarray
    penalties: np.ndarray


@kernel
def limit(distance: float, length: int, rule: Rule, squared: bool) -> float:
    """A cost above every one that rounds to this distance or less."""
    cost = np.float64(distance) ** 2 if squared else np.float64(distance)
    return (cost * (1 + rule.rounding) + 1e-36) * (length if rule.normalize else 1)


@functools.cache
def race_kernel(
    rows: int, lanes: int, univariate: bool, squared: bool, banded: bool
) -> Callable[..., float]:
    @kernel
    def race(
        x_blocks: np.ndarray,
        n: int,
        y: Set,
        size: int,
        rule: Rule,
        batch: Batch,
        firsts: np.ndarray,
        tails: np.ndarray,
        best: np.ndarray,
        found: np.ndarray,
    ) -> float:
        """Compute the first `size` members until each ends or passes its limit. Return the work."""
        zero, infinity = filled(tails, 0), filled(tails, np.inf)
        form = rows, univariate, squared, banded, registers(zero, rows), registers(zero, rows), zero
        channels, padding = 1 if univariate else y.values.shape[1], -n % rows
        x, steps = scalars(x_blocks), vectors(batch.steps)
        row, penalty = vectors(batch.row), vectors(batch.penalties)
        for group in range(-(-size // lanes)):
            for i in range(n + padding + 1):
                vectors(batch.columns[group])[i] = zero if i == padding else infinity

        # Every column is infinite outside the blocks from `highest` to `lowest`.
        work, strip, highest, lowest = 0.0, 0, 0, 0
        while size:
            end, next_highest, next_lowest = strip + rule.strip, n, 0
            for first in range(0, size, lanes):
                group_members = batch.members[first : min(size, first + lanes)]
                shortest, longest = _load(
                    y, group_members, n, strip, rule, firsts, tails, best[-1], squared, batch
                )
                width, budget = min(end, longest) - strip, vectors(batch.lanes)[1]
                below = min(n, band(n, shortest, rule.window)[0])
                above = min(longest, band(n, longest, rule.window)[1])
                if banded:
                    gaps = vectors(batch.lanes)[0] - n
                    mark_band(
                        penalty, below + rows, above + rows, gaps, rule.window, zero, infinity
                    )

                column, least = vectors(batch.columns[first // lanes]), infinity
                next_corner, column[highest] = column[highest], infinity
                for j in range(width):
                    row[j] = infinity
                above_start = above_stop = 0
                for top in range(highest, n + padding, rows):
                    i, start, stop = top - padding - strip, 0, width
                    corner, next_corner = next_corner, column[top + rows]
                    if banded:
                        start, stop = max(0, i - below), min(width, i + rows + above)
                    entry = corner
                    for r in range(rows):
                        entry = minimum(entry, column[top + r + 1])
                    is_live, j = any_less(entry, budget), above_stop
                    while j > above_start and not is_live:
                        j -= 1
                        is_live = any_less(row[j], budget)

                    work += _BLOCK_WORK
                    if is_live and start < stop:
                        edges = row, column, corner, penalty, below + rows - i
                        sweep_block(
                            x, top // rows, steps, channels, top, 0, start, stop, edges, form
                        )
                        for r in range(rows):
                            least = minimum(least, column[top + r + 1])
                        above_start, above_stop, work = start, stop, work + rows * (stop - start)
                        next_highest, next_lowest = min(next_highest, top), max(next_lowest, top)
                        continue
                    for r in range(rows):
                        column[top + r + 1] = infinity
                    for j in range(above_stop):
                        row[j] = infinity
                    above_start = above_stop = 0
                    if top > lowest:
                        break

                work += _STRIP_WORK + _LOADING_WORK * width
                for k in range(len(group_members)):
                    m = y.lengths[group_members[k]]
                    if m <= end and batch.row[m - 1 - strip, k] <= lane(budget, k):
                        # In place, so that each operation rounds to the dtype as in a matrix.
                        costs = batch.row[m - 1 - strip]
                        costs[k] /= max(n, m) if rule.normalize else 1
                        offer(
                            best,
                            found,
                            np.sqrt(costs[k]) if squared else costs[k],
                            y.numbers[group_members[k]],
                        )
                    if m <= end or lane(least, k) >= lane(budget, k):
                        group_members[k] = NOBODY
            strip, highest, lowest = end, next_highest, next_lowest
            size = _close_ranks(batch.members, size, batch.columns, highest, lowest + rows + 1)
        return work

    return race


@kernel
def _load(
    y: Set,
    members: np.ndarray,
    n: int,
    strip: int,
    rule: Rule,
    firsts: np.ndarray,
    tails: np.ndarray,
    farthest: float,
    squared: bool,
    batch: Batch,
) -> tuple[int, int]:
    """Put a strip of each member in a lane, with its length and budget. Return their range."""
    channels, lanes, end = y.values.shape[1], VECTOR_BYTES // y.values.itemsize, strip + rule.strip
    shortest, longest, segment = NOBODY, 0, end // rule.segment
    for k in range(lanes):
        b = np.uint64(members[min(k, len(members) - 1)])  # Spare lanes repeat the last member.
        m, group, place = y.lengths[b], b // np.uint64(lanes), b % np.uint64(lanes)
        shortest, longest = min(shortest, m), max(longest, m)
        batch.spans[0, k] = (y.starts[b] + strip) * channels
        batch.spans[1, k] = (min(m, end) - strip) * channels
        rest = tails[firsts[group] + segment, place] if end < m else 0
        batch.lanes[0, k], batch.lanes[1, k] = (
            m,
            limit(farthest, max(n, m), rule, squared) - rest if k < len(members) else -1,
        )
    pack_lanes(y.values, batch.spans[0], batch.spans[1], batch.steps)
    return shortest, longest


@kernel
def _close_ranks(members: np.ndarray, size: int, columns: np.ndarray, start: int, stop: int) -> int:
    """Move the last members, with their columns, into the places of the dropped ones."""
    lanes, place = VECTOR_BYTES // columns.itemsize, 0
    while place < size:
        if members[size - 1] == NOBODY:
            size -= 1
            continue
        if members[place] == NOBODY:
            size -= 1
            members[place] = members[size]
            source, target = scalars(columns[size // lanes]), scalars(columns[place // lanes])
            for cell in range(start * lanes, stop * lanes, lanes):
                target[cell + place % lanes] = source[cell + size % lanes]
        place += 1
    return size
