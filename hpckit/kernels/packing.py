"""Lay ragged series out for the vector kernels, and measure steps against each other.

A set of series is `values` (step, channel) and `offsets` (series + 1): series `s` is
`values[offsets[s]:offsets[s + 1]]`.
"""

from typing import Any

import numpy as np

from hpckit.kernels.compiler import inlined, kernel
from hpckit.kernels.vector import (
    empty_vectors,
    filled,
    interleave,
    lane_count,
    multiply_add,
    scalars,
    vectors,
)

Series = tuple[np.ndarray, np.ndarray]


def pack_blocks(
    values: np.ndarray, offsets: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Cut each series into blocks of `size` steps, padding its start with infinity.

    Returns the blocks (block, channel, step), aligned for vectors, and their offsets.
    """
    block_offsets = np.zeros_like(offsets)
    np.cumsum(-(-np.diff(offsets) // size), out=block_offsets[1:])
    count = int(block_offsets[-1]) * values.shape[1] * size
    flat = empty_vectors(count // lane_count(values.dtype) + 1, values.dtype).ravel()
    blocks = flat[:count].reshape(-1, values.shape[1], size)
    _fill_blocks(values, offsets, blocks, block_offsets)
    return blocks, block_offsets


@kernel
def _fill_blocks(
    values: np.ndarray, offsets: np.ndarray, blocks: np.ndarray, block_offsets: np.ndarray
) -> None:
    _, channels, size = blocks.shape
    for series in range(len(offsets) - 1):
        for block in range(block_offsets[series], block_offsets[series + 1]):
            first = offsets[series + 1] - (block_offsets[series + 1] - block) * size
            for k in range(size):
                real = first + k >= offsets[series]
                for c in range(channels):
                    blocks[block, c, k] = values[first + k, c] if real else np.inf


@inlined
def add_squared_distances(
    totals: Any, x: Any, block: int, y: Any, column: int, channels: int, rows: int
) -> None:
    """Add to `totals[r]` the squared distance from step r of a block of x to a column of y.

    The rows share each load of y, and their sums overlap in the CPU's pipelines.
    """
    for c in range(channels):
        y_value = y[column * channels + c]
        for r in range(rows):
            difference = y_value - x[(block * channels + c) * rows + r]
            totals[r] = multiply_add(difference, difference, totals[r])


@kernel
def pack_lanes(values: np.ndarray, starts: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """Put `sizes[k]` numbers from `starts[k]` of the flat values in lane k, and then zeros."""
    source, target, lanes = scalars(values), scalars(out), out.shape[1]
    fewest = most = sizes[0]
    for size in sizes:
        fewest, most = min(fewest, size), max(most, size)
    whole = fewest // lanes * lanes
    for offset in range(0, whole, lanes):
        interleave(source, scalars(starts), offset, vectors(out))
    for cell in range(whole, most):
        vectors(out)[cell] = filled(out, 0)
    for k in range(lanes):
        for cell in range(whole, sizes[k]):
            target[cell * lanes + k] = source[starts[k] + cell]
