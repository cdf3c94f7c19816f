"""Lower bounds on DTW costs, from one query to a group of series in the lanes.

Each step of a series is matched to some step of the query within the band, so it costs at least its
distance from the box around those steps (Keogh and Ratanamahatana 2005, for several channels). That
distance is convex, so a segment of steps costs at least as much as its mean does, times their
number. The last steps of the two series always meet, and count exactly.
"""

from typing import Any

import numpy as np

from hpckit.kernels.compiler import inlined, kernel
from hpckit.kernels.vector import (
    empty_vectors,
    filled,
    if_less,
    lane_count,
    maximum,
    multiply_add,
    scalars,
    square_root,
    vectors,
)


def segment_means(
    values: np.ndarray, starts: np.ndarray, lengths: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Summarise series that are sorted by length, a group of lanes at a time.

    Returns (segment * channel, lane) and the first segment of each group. A lane has the means of
    its whole segments before its last step, then NaN. The group's final segment is the last steps.
    """
    lanes = lane_count(values.dtype)
    longest = np.maximum.reduceat(lengths, np.arange(0, len(lengths), lanes))
    firsts = np.concatenate([[0], np.cumsum((longest - 1) // size + 1)])
    means = empty_vectors(int(firsts[-1]) * values.shape[1], values.dtype)
    means.fill(np.nan)
    _fill_means(values, starts, lengths, size, firsts, means)
    return means, firsts


@kernel
def _fill_means(
    values: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    size: int,
    firsts: np.ndarray,
    means: np.ndarray,
) -> None:
    channels, lanes, source = values.shape[1], means.shape[1], scalars(values)
    for series in range(len(lengths)):
        group, k, start = series // lanes, series % lanes, starts[series]
        for segment in range((lengths[series] - 1) // size):
            for c in range(channels):
                total = 0.0
                for step in range(start + segment * size, start + (segment + 1) * size):
                    total += source[step * channels + c]
                means[(firsts[group] + segment) * channels + c, k] = total / size
        for c in range(channels):
            last = values[start + lengths[series] - 1, c]
            means[(firsts[group + 1] - 1) * channels + c, k] = last


@kernel
def segment_boxes(steps: np.ndarray, size: int, rounding: float, boxes: np.ndarray) -> None:
    """Write the lows and then the negated highs of each segment, widened by a mean's rounding."""
    channels = steps.shape[1]
    for i in range(len(steps)):
        box = boxes[i // size]
        for c in range(channels):
            slack = abs(steps[i, c]) * rounding
            low, high = steps[i, c] - slack, -steps[i, c] - slack
            box[c] = min(box[c], low) if i % size else low
            box[channels + c] = min(box[channels + c], high) if i % size else high


@kernel
def band_boxes(boxes: np.ndarray, below: int, above: int, out: np.ndarray) -> None:
    """Join, for each segment s of another series, the boxes from `s - above` to `s + below`."""
    width, source, target = boxes.shape[1], scalars(boxes), scalars(out)
    previous = -1, -1
    for s in range(len(out)):
        first, last = min(max(0, s - above), len(boxes) - 1), min(s + below, len(boxes) - 1)
        grows = first == previous[0]
        for c in range(width):
            target[s * width + c] = target[(s - 1) * width + c] if grows else np.inf
        for k in range(previous[1] + 1 if grows else first, last + 1):
            for c in range(width):
                target[s * width + c] = min(target[s * width + c], source[k * width + c])
        previous = first, last


@inlined
def fill_tails(
    means: np.ndarray,
    first: int,
    stop: int,
    lengths: Any,
    size: int,
    last_step: np.ndarray,
    boxes: np.ndarray,
    squared: bool,
    tails: np.ndarray,
) -> None:
    """Bound the cost of a group's steps from each of its segments on. Its first bounds them all."""
    channels, y, box, zero = len(last_step), vectors(means), scalars(boxes), filled(means, 0)
    tail = zero
    for segment in range(stop - 1, first - 1, -1):
        total, s = zero, segment - first
        if segment == stop - 1:
            for c in range(channels):
                gap = y[segment * channels + c] - last_step[c]
                total = multiply_add(gap, gap, total)
        else:
            for c in range(channels):
                value, at = y[segment * channels + c], 2 * s * channels + c
                gap = maximum(maximum(box[at] - value, value + box[at + channels]), zero)
                total = multiply_add(gap, gap, total)
        total = total if squared else square_root(total)
        tail = multiply_add(total, 1 if segment == stop - 1 else size, tail)
        vectors(tails)[segment] = if_less(zero + s * size, lengths, tail, zero)
