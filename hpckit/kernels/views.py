"""Kernels for the stage classifier's views of each channel. See `hpckit.stages.views`."""

import functools
import math

import numpy as np

from hpckit.kernels.compiler import inlined, kernel


@kernel
def interval_means(values: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (series, channel, interval) with each series' mean over equal parts of its length.

    Steps are joined by straight lines, so the result hardly depends on how many there are.
    """
    intervals = out.shape[2]
    for series in range(len(out)):
        steps = values[offsets[series] : offsets[series + 1]]
        last = len(steps) - 1
        width = last / intervals
        for channel in range(values.shape[1]):
            # Measured from its first value, a constant stays exactly constant.
            first = steps[0, channel]
            step, total, area_before = 0, 0.0, 0.0
            for interval in range(intervals):
                end = (interval + 1) * width
                end_step = min(int(end), last)
                for passed in range(step, end_step):
                    total += steps[passed, channel] - first
                step, share = end_step, end - end_step
                height = steps[step, channel] - first
                rise = steps[min(step + 1, last), channel] - steps[step, channel]
                area = total + height / 2 + share * (height + share * rise / 2)
                mean = (area - area_before) / width if last else 0.0
                out[series, channel, interval], area_before = first + mean, area


@inlined
def _fill_squares(point: np.ndarray, others: np.ndarray, out: np.ndarray) -> None:
    for other in range(len(others)):
        square = 0.0
        for step in range(len(point)):
            square += (point[step] - others[other, step]) ** 2
        out[other] = square


@functools.partial(kernel, fastmath={"reassoc", "contract"})
def compare(
    trials: np.ndarray,
    exemplars: np.ndarray,
    gain: float,
    weight: float,
    reach: float,
    typical: np.ndarray,
    strictness: np.ndarray,
    squares: np.ndarray,
    evidence: np.ndarray,
    misfit: np.ndarray,
) -> None:
    """Add one view's part to `evidence` and `misfit`, which are (trial, exemplar).

    `trials` and `exemplars` are (row, step), and `squares` is room for one value an exemplar.
    """
    for trial in range(len(trials)):
        _fill_squares(trials[trial], exemplars, squares)
        least, nearest = math.inf, 0
        for other in range(len(squares)):
            if squares[other] < least:
                least, nearest = squares[other], other
            misfit[trial, other] = max(misfit[trial, other], squares[other] * strictness[other])
        say = weight
        if least > reach:
            say *= reach / least
            _fill_squares(exemplars[nearest], exemplars, squares)
        for other in range(len(squares)):
            evidence[trial, other] += say * (1 / (1 + gain * squares[other]) - typical[other])
