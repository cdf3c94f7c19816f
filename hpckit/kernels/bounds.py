"""Lower bounds on DTW costs, from one query to a group of series in the lanes.

Each step of a series is matched to some step of the query within the band, so it costs at least its
distance from the box around those steps (Keogh and Ratanamahatana 2005, for several channels). That
distance is convex, so a segment of steps costs at least as much as its mean does, times their
number. The last steps of the two series are always matched, so their exact cost is used.
"""

from typing import Any

import numpy as np

from hpckit.kernels.compiler import inlined, kernel
from hpckit.kernels.packing import pack_lanes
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

_RUN = 8
"""Segments that are packed at once."""


def segment_means(
    values: np.ndarray, starts: np.ndarray, lengths: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Summarise series that are sorted by length, a group of lanes at a time.

    Returns (segment * channel, lane) and the first segment of each group. A lane has the means of
    its whole segments before its last step, then NaN. The group's final segment is the last steps.
    """
    channels, dtype, lanes = values.shape[1], values.dtype, lane_count(values.dtype)
    longest = np.maximum.reduceat(lengths, np.arange(0, len(lengths), lanes))
    firsts = np.concatenate([[0], np.cumsum((longest - 1) // size + 1)])
    means = empty_vectors(int(firsts[-1]) * channels, dtype)
    spans, steps = np.empty((2, lanes), np.int64), empty_vectors(_RUN * size * channels + 1, dtype)
    _fill_means(values, starts, lengths, size, firsts, spans, steps, means)
    return means, firsts


@kernel
def _fill_means(
    values: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    size: int,
    firsts: np.ndarray,
    spans: np.ndarray,
    steps: np.ndarray,
    means: np.ndarray,
) -> None:
    channels, lanes, y, out = values.shape[1], means.shape[1], vectors(steps), vectors(means)
    for group in range(len(firsts) - 1):
        segments = firsts[group + 1] - firsts[group] - 1
        for run in range(0, segments, _RUN):
            for k in range(lanes):
                series = min(group * lanes + k, len(lengths) - 1)
                steps[-1, k] = whole = min(_RUN, (lengths[series] - 1) // size - run)
                spans[0, k] = (starts[series] + run * size) * channels
                spans[1, k] = max(0, whole) * size * channels
            pack_lanes(values, spans[0], spans[1], steps)
            for s in range(min(_RUN, segments - run)):
                share = if_less(filled(steps, s), y[len(steps) - 1], 1 / size, np.nan)
                for c in range(channels):
                    total = filled(steps, 0)
                    for step in range(s * size, (s + 1) * size):
                        total = total + y[step * channels + c]
                    out[(firsts[group] + run + s) * channels + c] = total * share
        for k in range(lanes):
            series = min(group * lanes + k, len(lengths) - 1)
            for c in range(channels):
                last = values[starts[series] + lengths[series] - 1, c]
                means[(firsts[group + 1] - 1) * channels + c, k] = last


@kernel
def segment_boxes(steps: np.ndarray, size: int, rounding: float, boxes: np.ndarray) -> None:
    """Write the lows and then the negated highs of each segment, widened by a mean's rounding."""
    channels, source = steps.shape[1], scalars(steps)
    for s in range(len(boxes)):
        for c in range(channels):
            low, high = np.inf, -np.inf
            for i in range(s * size, min(len(steps), (s + 1) * size)):
                low, high = min(low, source[i * channels + c]), max(high, source[i * channels + c])
            slack = max(-low, high) * rounding
            boxes[s, c], boxes[s, channels + c] = low - slack, -high - slack


@kernel
def band_boxes(boxes: np.ndarray, below: int, above: int, out: np.ndarray) -> None:
    """Join, for each segment s of another series, the boxes from `s - above` to `s + below`."""
    count, width, source, target = len(boxes), boxes.shape[1], scalars(boxes), scalars(out)
    for cell in range(out.size):
        target[cell] = np.inf
    for shift in range(-min(above, len(out) - 1), min(below, count - 1) + 1):
        first, stop = max(0, -shift) * width, min(len(out), count - shift) * width
        for cell in range(first, stop):
            target[cell] = min(target[cell], source[cell + shift * width])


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
    """Bound a group's cost from each segment to the end. The first bound is the whole cost's."""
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
