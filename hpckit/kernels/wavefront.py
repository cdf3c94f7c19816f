"""Exact DTW of one long pair at a time, for sets too small to give each lane a pair.

Each lane takes one band of the table's rows, and runs one strip of columns behind the lane above,
whose last row it then has. The cells get the same operations as in `dtw`, and so the same bits.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from hpckit.kernels.compiler import kernel
from hpckit.kernels.dtw import sweep_block, sweep_work, widest_strip
from hpckit.kernels.packing import Series
from hpckit.kernels.vector import empty_vectors, filled, lane_count, registers, vectors

_ROWS, _WIDEST, _NARROWEST, _STRIPS_PER_LANE = 8, 128, 16, 16
_PAIR_STEPS = 20_000
"""The overhead of each pair, in vector steps."""


def _strip_width(m: Any, lanes: int, channels: int) -> Any:
    return np.clip(
        m // (lanes * _STRIPS_PER_LANE), _NARROWEST, min(_WIDEST, widest_strip(channels))
    )


def is_faster(x: Series, y: Series | None) -> bool:
    """Whether this takes fewer vector steps than giving each lane a pair."""
    x_lengths, y_lengths = np.diff(x[1]), np.diff((y or x)[1])
    lanes, channels = lane_count(x[0].dtype), x[0].shape[1]
    if max(len(x_lengths), len(y_lengths)) > 4 * lanes:
        return False
    columns = y_lengths + lanes * _strip_width(y_lengths, lanes, channels)
    pair_steps = np.outer(x_lengths / lanes + 2 * _ROWS, columns) + _PAIR_STEPS / channels
    if y:
        return pair_steps.sum() < min(
            sweep_work(x_lengths, y_lengths, lanes), sweep_work(y_lengths, x_lengths, lanes)
        )
    ordered = np.sort(x_lengths)
    in_lanes = sum(sweep_work(ordered[a : a + 1], ordered[:a], lanes) for a in range(len(ordered)))
    return np.tril(pair_steps, -1).sum() < in_lanes


def accumulated_costs(x: Series, y: Series | None, *, squared: bool) -> np.ndarray:
    """As `dtw.accumulated_costs`, with no window."""
    queries, others = (np.split(values, offsets[1:-1]) for values, offsets in (x, y or x))
    dtype, channels = x[0].dtype, x[0].shape[1]
    lanes, costs = lane_count(dtype), np.zeros((len(queries), len(others)), dtype)
    sweep = _sweep_kernel(lanes, channels == 1, squared)
    for a, query in enumerate(queries):
        padding = -len(query) % (lanes * _ROWS)
        steps = np.pad(query, [(padding, 0), (0, 0)], constant_values=np.inf)
        bands = empty_vectors(steps.size // lanes, dtype)
        bands.reshape(-1, channels, _ROWS, lanes)[:] = steps.reshape(
            lanes, -1, _ROWS, channels
        ).transpose(1, 3, 2, 0)
        for b, other in enumerate(others if y else others[:a]):
            width = int(_strip_width(len(other), lanes, channels))
            room = (
                empty_vectors(size, dtype)
                for size in (width * channels, width, len(steps) // lanes + 1)
            )
            costs[a, b] = sweep(bands, padding, other, *room)
    return costs if y else costs + costs.T


@functools.cache
def _sweep_kernel(lanes: int, univariate: bool, squared: bool) -> Callable[..., float]:
    rows = _ROWS

    @kernel
    def sweep(
        bands: np.ndarray,
        padding: int,
        other: np.ndarray,
        strips: np.ndarray,
        last_row: np.ndarray,
        last_column: np.ndarray,
    ) -> float:
        m, channels = len(other), 1 if univariate else other.shape[1]
        width, height = len(last_row), len(last_column) - 1
        x, y, row, column = vectors(bands), vectors(strips), vectors(last_row), vectors(last_column)
        zero, infinity = filled(strips, 0), filled(strips, np.inf)
        form = rows, univariate, squared, False, registers(zero, rows), registers(zero, rows), zero
        for j in range(width):
            row[j] = infinity
        for i in range(height + 1):
            column[i] = infinity
        above_left, first_lane = infinity, padding // height

        for step in range((m - 1) // width + lanes):
            for j in range(width):
                for k in range(lanes - 1, -1, -1):
                    last_row[j, k] = last_row[j, k - 1] if k else np.inf
                    # Off the series, the cost is infinite. The padding has the other sign.
                    at = (step - k) * width + j
                    for c in range(channels):
                        strips[j * channels + c, k] = other[at, c] if 0 <= at < m else -np.inf
            column[0], above_left = above_left, row[width - 1]
            if step == first_lane:
                last_column[padding % height, first_lane] = 0  # Where paths start.
            next_corner = column[0]
            for top in range(0, height, rows):
                corner, next_corner = next_corner, column[top + rows]
                edges = row, column, corner, row, 0
                sweep_block(x, top // rows, y, channels, top, 0, 0, width, edges, form)
        return last_row[(m - 1) % width, lanes - 1]

    return sweep
