"""Means and spreads of channels, and the scaling that follows from them."""

import numpy as np

from hpckit.kernels.compiler import inlined, kernel

ROUNDING_NOISE = 1e-15
"""A channel whose spread is below this share of its mean is constant."""

_BLOCK_STEPS = 256


@inlined
def _add_moments(values: np.ndarray, count: int, mean: np.ndarray, squares: np.ndarray) -> None:
    # Sums about each block's first value, merged as in Chan, Golub and LeVeque (1979): a large
    # offset cancels nothing, and a constant channel has a spread of exactly zero.
    for start in range(0, len(values), _BLOCK_STEPS):
        size = min(_BLOCK_STEPS, len(values) - start)
        share = size / (count + start + size)
        for c in range(values.shape[1]):
            total = total_squares = 0.0
            for i in range(start, start + size):
                deviation = values[i, c] - values[start, c]
                total += deviation
                total_squares += deviation * deviation
            shift = values[start, c] - mean[c] + total / size
            mean[c] += shift * share
            squares[c] += total_squares - total * total / size
            squares[c] += shift * shift * (count + start) * share


@kernel
def add_moments(values: np.ndarray, count: int, mean: np.ndarray, squares: np.ndarray) -> None:
    """Fold `values` (step, channel) into the mean and squared deviations of `count` steps."""
    _add_moments(values, count, mean, squares)


@kernel
def shift_and_scale(
    values: np.ndarray, centre: np.ndarray, gain: np.ndarray, out: np.ndarray
) -> None:
    """Write `(values - centre) * gain`, computed in float64 whatever the dtype of `out`."""
    for i in range(len(values)):
        for c in range(values.shape[1]):
            out[i, c] = (values[i, c] - centre[c]) * gain[c]


@kernel
def standardise_each(
    values: np.ndarray, offsets: np.ndarray, mean: np.ndarray, gain: np.ndarray, out: np.ndarray
) -> None:
    """Z-score each series' channels on their own. `mean` and `gain` are scratch space."""
    for series in range(len(offsets) - 1):
        start, stop = offsets[series], offsets[series + 1]
        for c in range(len(mean)):
            mean[c] = gain[c] = 0.0
        _add_moments(values[start:stop], 0, mean, gain)
        for c in range(len(mean)):
            spread = np.sqrt(gain[c] / (stop - start))
            gain[c] = 1 / spread if spread > ROUNDING_NOISE * abs(mean[c]) else 0.0
        for i in range(start, stop):
            for c in range(len(mean)):
                out[i, c] = (values[i, c] - mean[c]) * gain[c]
