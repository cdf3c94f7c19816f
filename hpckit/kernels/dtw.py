"""Exact DTW with one pair of series in each SIMD lane.

One query is compared with a group of series, one in each lane. The group is drawn from series
sorted by length, so its lanes end at nearly the same column. The cost table is swept a block of
rows at a time, within strips of columns that fit the CPU's cache.

Every pair sees the same operations in the same order, whichever side is the query and whatever
shares its group. That is why values do not depend on tiles or threads.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from hpckit.kernels.compiler import inlined, kernel
from hpckit.kernels.packing import Series, add_squared_distances, pack_blocks, pack_lanes
from hpckit.kernels.vector import (
    VECTOR_BYTES,
    absolute,
    empty_vectors,
    filled,
    if_less,
    lane_count,
    minimum,
    multiply_add,
    registers,
    scalars,
    square_root,
    vectors,
)

_STRIP_BYTES = 256 * 1024


@inlined
def band(n: int, m: int, window: int) -> tuple[int, int]:
    """Return (below, above): steps i of n and j of m may be matched if -below <= j - i <= above."""
    return window + max(0, n - m), window + max(0, m - n)


def accumulated_costs(
    x: Series,
    y: Series | None,
    *,
    window: int | None,
    squared: bool,
) -> np.ndarray:
    """Return the cost of the best warping path for each pair, as (x series, y series).

    `x` and `y` are (values, offsets) of one dtype. With no `y`, the pairs are those within `x`.
    """
    values, offsets = y or x
    x_lengths, y_lengths = np.diff(x[1]), np.diff(offsets)
    channels, dtype, lanes = values.shape[1], values.dtype, lane_count(values.dtype)
    if y and sweep_work(y_lengths, x_lengths, lanes) < sweep_work(x_lengths, y_lengths, lanes):
        return accumulated_costs(y, x, window=window, squared=squared).T

    longest = int(max(x_lengths.max(), y_lengths.max()))
    radius = longest if window is None else min(window, longest)
    rows = block_rows(x_lengths, y_lengths, radius)
    y_order = np.argsort(y_lengths, kind="stable")
    x_order = np.arange(len(x_lengths)) if y else y_order
    blocks, block_offsets = pack_blocks(*x, rows)
    groups = -(-len(y_order) // lanes)
    by_length = empty_vectors(len(x_order) * groups, dtype).reshape(len(x_order), -1)

    _sweep_kernel(rows, lanes, channels == 1, squared, window is not None)(
        blocks,
        block_offsets[x_order],
        x_lengths[x_order],
        values,
        offsets[y_order],
        y_lengths[y_order],
        radius,
        y is None,
        widest_strip(channels),
        empty_vectors(int(y_lengths.max()) * channels, dtype),
        empty_vectors(1, dtype),
        np.empty((2, lanes), np.int64),
        empty_vectors(longest, dtype),
        empty_vectors(longest + rows, dtype),
        empty_vectors(0 if window is None else 2 * (longest + rows), dtype),
        by_length,
    )
    costs = np.empty((len(x_order), len(y_order)), dtype)
    _unsort(by_length, x_order, y_order, y is None, costs)
    return costs


def widest_strip(channels: int) -> int:
    """How many columns of a group fit the CPU's cache."""
    return max(16, _STRIP_BYTES // ((channels + 1) * VECTOR_BYTES))


def sweep_work(query_lengths: np.ndarray, lane_lengths: np.ndarray, lanes: int) -> float:
    """Count the vector steps of a sweep, idle lanes and padding rows included."""
    return float((query_lengths + 2).sum()) * float(np.sort(lane_lengths)[::-lanes].sum())


def block_rows(x_lengths: np.ndarray, y_lengths: np.ndarray, radius: int) -> int:
    """Taller blocks run faster, but pad more rows and overhang a band by more columns."""
    gap = abs(x_lengths.mean() - y_lengths.mean()) + x_lengths.std()
    return 8 if min(x_lengths.mean(), (2 * radius + gap) / 2) >= 40 else 4


@functools.cache
def _sweep_kernel(
    rows: int, lanes: int, univariate: bool, squared: bool, banded: bool
) -> Callable[..., None]:
    @kernel
    def sweep(
        x_blocks: np.ndarray,
        x_starts: np.ndarray,
        x_lengths: np.ndarray,
        y_values: np.ndarray,
        y_starts: np.ndarray,
        y_lengths: np.ndarray,
        window: int,
        triangle: bool,
        strip_width: int,
        group: np.ndarray,
        group_lengths: np.ndarray,
        spans: np.ndarray,
        last_row: np.ndarray,
        last_column: np.ndarray,
        penalties: np.ndarray,
        out: np.ndarray,
    ) -> None:
        channels = 1 if univariate else y_values.shape[1]
        x, y = scalars(x_blocks), vectors(group)
        row, column, penalty = vectors(last_row), vectors(last_column), vectors(penalties)
        zero, infinity = filled(group, 0), filled(group, np.inf)
        form = rows, univariate, squared, banded, registers(zero, rows), registers(zero, rows), zero

        for first in range(0, len(y_lengths), lanes):
            count = min(lanes, len(y_lengths) - first)
            for k in range(lanes):
                series = first + min(k, count - 1)  # Spare lanes repeat the last series.
                spans[0, k], spans[1, k] = y_starts[series] * channels, y_lengths[series] * channels
                group_lengths[0, k] = y_lengths[series]
            pack_lanes(y_values, spans[0], spans[1], group)

            # Within one set a query takes only shorter series, so one long outlier stays cheap.
            for query in range(first + 1 if triangle else 0, len(x_lengths)):
                used = min(count, query - first) if triangle else count
                n, m = x_lengths[query], y_lengths[first + used - 1]
                padding = -n % rows
                below = min(n, band(n, y_lengths[first], window)[0])
                above = min(m, band(n, m, window)[1])
                centre = below + rows
                if banded:
                    gaps = vectors(group_lengths)[0] - n
                    mark_band(penalty, centre, above + rows, gaps, window, zero, infinity)

                for j in range(m):
                    row[j] = infinity
                for i in range(n + padding + 1):
                    column[i] = infinity
                column[padding] = zero  # The corner before the first steps, where paths start.

                for strip in range(0, m, strip_width):
                    next_corner = column[0]
                    column[0] = infinity
                    for top in range(0, n + padding, rows):
                        i, block = top - padding, x_starts[query] + top // rows
                        corner, next_corner = next_corner, column[top + rows]
                        start, stop = strip, min(m, strip + strip_width)
                        if banded:
                            start, stop = max(start, i - below), min(stop, i + rows + above)
                            if start >= stop:
                                continue
                        edges = row, column, corner, penalty, centre - i
                        sweep_block(x, block, y, channels, top, strip, start, stop, edges, form)

                for k in range(used):
                    out[query, first + k] = last_row[y_lengths[first + k] - 1, k]

    return sweep


@inlined
def sweep_block(
    x: Any,
    block: int,
    y: Any,
    channels: int,
    top: int,
    strip: int,
    start: int,
    stop: int,
    edges: Any,
    form: Any,
) -> None:
    """Fill one block of rows from column `start` to `stop`, and move the table's edges past it.

    `row` and `column` hold the costs above the block and left of its strip, and `corner` the cost
    where they meet. `penalty[shift + j]` is the band's mark for the block's first row.
    """
    row, column, corner, penalty, shift = edges
    rows, univariate, squared, banded, cost, left, zero = form
    if start > strip:
        corner = row[start - 1]
    for r in range(rows):
        left[r] = zero + np.inf if start > strip else column[top + r + 1]

    for j in range(start, stop):
        for r in range(rows):
            cost[r] = penalty[shift + j - r] if banded else zero
        if not univariate:
            add_squared_distances(cost, x, block, y, j, channels, rows)
        cell = row[j]
        diagonal, corner = corner, cell
        for r in range(rows):
            best = minimum(minimum(diagonal, left[r]), cell)
            if univariate:
                best = best + cost[r] if banded else best
                cell = _add_step(best, y[j] - x[block * rows + r], squared)
            else:
                cell = best + (cost[r] if squared else square_root(cost[r]))
            diagonal, left[r] = left[r], cell
        row[j] = cell

    for r in range(rows):
        column[top + r + 1] = left[r]


@inlined
def _add_step(best: Any, difference: Any, squared: bool) -> Any:
    return multiply_add(difference, difference, best) if squared else best + absolute(difference)


@inlined
def mark_band(
    penalty: Any, centre: int, reach: int, gaps: Any, window: int, zero: Any, infinity: Any
) -> None:
    """Apply `band` to each lane: `penalty[centre + j - i]` is zero inside it, else infinite."""
    lowest, highest = minimum(gaps, zero) - window, if_less(gaps, zero, zero, gaps) + window
    for offset in range(-centre, reach):
        outside_above = if_less(highest, offset, infinity, zero)
        penalty[centre + offset] = if_less(zero + offset, lowest, infinity, outside_above)


@kernel
def _unsort(
    costs: np.ndarray, x_order: np.ndarray, y_order: np.ndarray, triangle: bool, out: np.ndarray
) -> None:
    for a in range(len(x_order)):
        out_row = out[x_order[a]]
        for b in range(a if triangle else len(y_order)):
            out_row[y_order[b]] = costs[a, b]
        if triangle:
            out_row[y_order[a]] = 0
            for b in range(a + 1, len(y_order)):
                out_row[y_order[b]] = costs[b, a]
