"""The GPU's kernels, with one pair of series in each thread.

A warp's threads share a query, and take neighbours among the other series, which are sorted by
length and interleaved. A thread sweeps its table in strips of rows. A strip's costs stay in
registers, as do its steps where they fit, and only its last row goes to memory. Threads never
exchange anything, so Numba's simulator runs this code as it is.
"""

import functools
import math
from typing import Any, NamedTuple, Self

import numpy as np
from numba import cuda

from hpckit.kernels.dtw import band

WARP = 32
_HELD_BYTES, _MOST_ROWS, _FEWEST_ROWS, _STREAMED_ROWS = 256, 16, 4, 8
_LN2 = math.log(2)

_piece = cuda.jit(device=True, inline="always")
_band = _piece(band.py_func)  # type: ignore[attr-defined]


class Form(NamedTuple):
    """All that a kernel is compiled for."""

    measure: str
    """"sqeuclidean" or "euclidean" for DTW's costs, or "gaps" for the MMD's mean of 1 - k."""
    banded: bool
    dtype: str
    lanes: int
    """How many series are interleaved."""
    rows: int
    held_channels: int
    """The number of channels if a strip's steps fit in registers, and else 0."""

    @classmethod
    def of(cls, measure: str, banded: bool, dtype: np.dtype, channels: int, lanes: int) -> Self:
        rows = min(_MOST_ROWS, _HELD_BYTES // (channels * dtype.itemsize))
        shape = (rows, channels) if rows >= _FEWEST_ROWS else (_STREAMED_ROWS, 0)
        return cls(measure, banded, dtype.name, lanes, *shape)


@functools.cache
def sweep_function(form: Form) -> Any:
    """Return the kernel for this form, as a Python function that is not yet compiled.

    Indices are cast to unsigned, or each would be checked for its sign. Hot loops of unknown length
    are `while` loops, since a range's iterator keeps the compiler from stepping their addresses.
    """
    measure, banded, dtype, lanes, rows, held_channels = form
    real, is_gaps, is_rooted = np.dtype(dtype).type, measure == "gaps", measure == "euclidean"
    held_size, is_univariate = max(1, rows * held_channels), held_channels == 1
    is_single = dtype == "float32"

    @_piece
    def least(a: float, b: float) -> float:
        # In float64, min has no instruction of its own, and spends several on NaN.
        return min(a, b) if is_single else a if a < b else b

    @_piece
    def hold(held: Any, x: Any, strip: int) -> None:
        for k in range(rows * held_channels):
            held[k] = x[np.uint64(strip + k)]

    @_piece
    def measure_column(
        squares: Any, held: Any, x: Any, strip: int, y: Any, column: int, channels: int
    ) -> None:
        for r in range(rows):
            squares[r] = 0
        c = 0
        while c < (held_channels if held_channels else channels):
            value = y[np.uint64(column + c * lanes)]
            for r in range(rows):
                query = held[c * rows + r] if held_channels else x[np.uint64(strip + c * rows + r)]
                squares[r] = cuda.fma(value - query, value - query, squares[r])
            c += 1

    @_piece
    def mean_gap(
        x: Any, x_start: int, n: int, y: Any, y_start: int, m: int, channels: int
    ) -> float:
        held, squares = cuda.local.array(held_size, real), cuda.local.array(rows, real)
        total, padding = 0.0, -n % rows
        for i in range(-padding, n, rows):
            strip = x_start + (i + padding) * channels
            hold(held, x, strip)
            for j in range(m):
                measure_column(squares, held, x, strip, y, y_start + j * channels * lanes, channels)
                partial = real(0)
                for r in range(rows):
                    gap = -math.expm1(real(-_LN2) * squares[r])
                    partial += real(gap) if i + r >= 0 else real(0)
                total += float(partial)
        return total / (n * m)

    @_piece
    def best_cost(
        x: Any,
        x_start: int,
        n: int,
        y: Any,
        y_start: int,
        m: int,
        channels: int,
        window: int,
        shortest: int,
        last_row: Any,
        row_start: int,
    ) -> float:
        held, squares = cuda.local.array(held_size, real), cuda.local.array(rows, real)
        left, infinity, padding = cuda.local.array(rows, real), real(math.inf), -n % rows
        below, above = _band(n, m, window)
        # It is that of the warp's shortest series, so that threads load neighbouring values.
        reach = _band(n, shortest, window)[0]
        for j in range(m):
            last_row[np.uint64(row_start + j * WARP)] = infinity

        for i in range(-padding, n, rows):
            strip = x_start + (i + padding) * channels
            hold(held, x, strip)
            start, stop = (max(0, i - reach), min(m, i + rows + above)) if banded else (0, m)
            # Paths start from a zero before the first steps, which is below any padding.
            corner = real(0) if i == 0 else infinity
            if start > 0:
                corner = last_row[np.uint64(row_start + (start - 1) * WARP)]
            for r in range(rows):
                left[r] = real(0) if i + r == -1 else infinity

            j = start
            while j < stop:
                column, place = y_start + j * channels * lanes, np.uint64(row_start + j * WARP)
                if not is_univariate:
                    measure_column(squares, held, x, strip, y, column, channels)
                value, cell = y[np.uint64(column)], last_row[place]
                diagonal, corner = corner, cell
                # The rows of this column that lie in the band.
                first, last = np.int32(j - i - above), np.int32(j - i + below)
                for r in range(rows):
                    best = least(least(diagonal, left[r]), cell)
                    if is_univariate:
                        step = value - held[r]
                        cell = best + abs(step) if is_rooted else cuda.fma(step, step, best)
                    else:
                        cell = best + (real(math.sqrt(squares[r])) if is_rooted else squares[r])
                    if banded and ((r < first) | (r > last)):
                        cell = infinity
                    diagonal, left[r] = left[r], cell
                last_row[place] = cell
                j += 1
        return last_row[np.uint64(row_start + (m - 1) * WARP)]

    def sweep(
        x: Any,
        queries: Any,
        y: Any,
        others: Any,
        channels: int,
        window: int,
        pairing: int,
        last_rows: Any,
        longest: int,
        out: Any,
    ) -> None:
        """`queries` and `others` give each series' start, length and place in `out`.

        A `pairing` of 0 takes all pairs, 1 the lower triangle, and 2 each series with itself.
        """
        channels = held_channels if held_channels else channels
        thread, width = cuda.grid(1), (len(others) + WARP - 1) // WARP * WARP
        row_start = thread // WARP * WARP * longest + thread % WARP
        for pair in range(thread, width * (1 if pairing == 2 else len(queries)), cuda.gridsize(1)):
            # The longest queries go first, so that all threads end together.
            b = pair % width
            a = b if pairing == 2 else len(queries) - 1 - pair // width
            if b >= (a if pairing == 1 else len(others)):
                continue
            x_start, n, y_start, m = queries[a, 0], queries[a, 1], others[b, 0], others[b, 1]
            if is_gaps:
                result = mean_gap(x, x_start, n, y, y_start, m, channels)
            else:
                shortest = others[b - b % WARP, 1]
                result = best_cost(
                    x, x_start, n, y, y_start, m, channels, window, shortest, last_rows, row_start
                )
            out[queries[a, 2], 0 if pairing == 2 else others[b, 2]] = result
            if pairing == 1:
                out[others[b, 2], queries[a, 2]] = result
        if pairing == 1:
            for a in range(thread, len(queries), cuda.gridsize(1)):
                out[a, a] = 0

    return sweep


@functools.cache
def sweep_kernel(form: Form) -> Any:
    return cuda.jit(sweep_function(form))
