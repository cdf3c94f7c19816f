"""Kernels for the maximum mean discrepancy with a Gaussian kernel k.

They work with the gap `1 - k`, not with k: it keeps its precision when samples are close.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from hpckit.kernels.compiler import kernel
from hpckit.kernels.packing import Series, add_squared_distances, pack_blocks
from hpckit.kernels.vector import (
    filled,
    lane,
    lane_count,
    minimum,
    multiply_add,
    registers,
    scalars,
    shift_to_exponent,
    vectors,
)

_ROWS = 8
# Partial sums move to float64 after this many blocks, which also fit the CPU's cache.
_BLOCKS_PER_SUM = 256 // _ROWS
# Below this share of the squared norms, a dot product has lost six bits or more of a distance.
_CANCELLATION = 1 / 64

Gaps = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Mean gaps in float64: between series (x, y), and within each of x and of y (series, 1)."""


def states_gain(sigma: float) -> float:
    """The factor on values that makes the kernel `2 ** -d²`, as `mean_gaps` expects."""
    return math.sqrt(math.log2(math.e) / 2) / sigma


def mean_gaps(x: Series, y: Series | None) -> Gaps:
    """Each time step is one sample. With no `y`, the pairs are those within `x`."""
    dtype = x[0].dtype
    gap_means = _gap_kernel(dtype.name, lane_count(dtype))

    def layouts(series: Series) -> tuple[tuple, tuple, np.ndarray]:
        lengths = np.diff(series[1])
        as_rows = (*pack_blocks(*series, _ROWS), lengths)
        as_lanes = (*pack_blocks(*series, lane_count(dtype)), lengths)
        within, series_numbers = np.empty((len(lengths), 1)), np.arange(len(lengths))
        gap_means(*as_rows, *as_lanes, series_numbers, series_numbers + 1, within)
        return as_rows, as_lanes, within

    x_rows, x_lanes, x_within = layouts(x)
    _, y_lanes, y_within = layouts(y) if y else (x_rows, x_lanes, x_within)
    between, rows = np.zeros((len(x_within), len(y_within))), np.arange(len(x_within))
    gap_means(
        *x_rows, *y_lanes, rows * 0, np.full_like(rows, len(y_within)) if y else rows, between
    )
    return between if y else between + between.T, x_within, y_within


def squared_mmd(between: np.ndarray, x_within: np.ndarray, y_within: np.ndarray) -> np.ndarray:
    between *= 2
    between -= x_within + y_within.T
    return np.maximum(between, 0, out=between)


def _exp2_coefficients(degree: int) -> tuple[float, ...]:
    """Fit `(1 - 2 ** -f) / f` on [-1/2, 1/2] at Chebyshev nodes; highest power first."""
    series = [-((-math.log(2)) ** (k + 1)) / math.factorial(k + 1) for k in range(24)]
    # Only the Taylor series' tail is fitted, so the leading terms keep their last bits.
    tail = np.polynomial.Polynomial([0.0] * (degree + 1) + series[degree + 1 :])
    fit = np.polynomial.Chebyshev.interpolate(tail, degree, domain=[-0.5, 0.5])
    coefficients = np.add(fit.convert(kind=np.polynomial.Polynomial).coef, series[: degree + 1])
    return tuple(coefficients[::-1].tolist())


@functools.cache
def _gap_kernel(dtype: str, lanes: int) -> Callable[..., None]:
    info = np.finfo(dtype)
    coefficients = _exp2_coefficients(9 if dtype == "float64" else 4)
    terms = len(coefficients)
    # Subtracting t from this rounds t to a whole number, and leaves the exponent field of
    # 2 ** -round(t) in the lowest bits.
    rounder = 1.5 * 2.0**info.nmant + info.maxexp - 1
    saturated = info.nmant + 8.0

    @kernel
    def gap_means(
        x_blocks: np.ndarray,
        x_offsets: np.ndarray,
        x_lengths: np.ndarray,
        y_blocks: np.ndarray,
        y_offsets: np.ndarray,
        y_lengths: np.ndarray,
        y_starts: np.ndarray,
        y_stops: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """Average `1 - 2 ** -d²` over the steps of each x series and of its range of y series."""
        x, y, channels = scalars(x_blocks), vectors(y_blocks), x_blocks.shape[1]
        zero = filled(x_blocks, 0)
        t, power, fit = registers(zero, _ROWS), registers(zero, _ROWS), registers(zero, _ROWS)

        for a in range(len(x_lengths)):
            for b in range(y_starts[a], y_stops[a]):
                total = 0.0
                for start in range(x_offsets[a], x_offsets[a + 1], _BLOCKS_PER_SUM):
                    for column in range(y_offsets[b], y_offsets[b + 1]):
                        partial = zero
                        for block in range(start, min(x_offsets[a + 1], start + _BLOCKS_PER_SUM)):
                            for r in range(_ROWS):
                                t[r] = zero
                            add_squared_distances(t, x, block, y, column, channels, _ROWS)
                            for r in range(_ROWS):
                                exponent = minimum(t[r], saturated)
                                rounded = rounder - exponent
                                power[r] = shift_to_exponent(rounded)
                                t[r] = exponent - (rounder - rounded)
                                fit[r] = zero + coefficients[0]
                            for k in range(1, terms):
                                for r in range(_ROWS):
                                    fit[r] = multiply_add(fit[r], t[r], coefficients[k])
                            for r in range(_ROWS):
                                fit[r] = multiply_add(power[r] * t[r], fit[r], 1 - power[r])
                            if block == x_offsets[a]:
                                for r in range(_ROWS):
                                    fit[r] = zero if r < -x_lengths[a] % _ROWS else fit[r]
                            for r in range(_ROWS):
                                partial = partial + fit[r]
                        padding = -y_lengths[b] % lanes if column == y_offsets[b] else 0
                        column_total = 0.0
                        for k in range(lanes):
                            column_total += lane(partial, k) if k >= padding else 0.0
                        total += column_total
                out[a, b - y_starts[a]] = total / (x_lengths[a] * y_lengths[b])

    return gap_means


def resample_paths(
    values: np.ndarray, offsets: np.ndarray, length: int, centre: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Resample each series linearly to `length` steps, flatten it and subtract `centre`.

    Fills and returns `out` (series, length * channel), which has the dtype of `centre`.
    """
    _resample_kernel(values.shape[1])(values, offsets, length, centre, out)
    return out


@functools.cache
def _resample_kernel(channels: int) -> Callable[..., None]:
    @kernel
    def resample(
        values: np.ndarray, offsets: np.ndarray, length: int, centre: np.ndarray, out: np.ndarray
    ) -> None:
        source, origin, target = scalars(values), scalars(centre), scalars(out)
        step = registers(0.0, channels)
        for series in range(len(out)):
            last = offsets[series + 1] - offsets[series] - 1
            stride = last / max(1, length - 1)
            for k in range(length):
                before = min(int(k * stride), last)
                share = k * stride - before
                low = (offsets[series] + before) * channels
                high = low + channels if before < last else low
                # Loading a whole step before storing it lets the compiler use vectors.
                for c in range(channels):
                    rise = share * (source[high + c] - source[low + c])
                    step[c] = source[low + c] - origin[k * channels + c] + rise
                for c in range(channels):
                    target[(series * length + k) * channels + c] = step[c]

    return resample


def squared_distances(x: np.ndarray, y: np.ndarray | None) -> np.ndarray:
    """Return squared Euclidean distances between rows, through BLAS. Centre the rows first."""
    if y is None:
        products = x @ x.T
        x_norms = y_norms = products.diagonal().copy()
    else:
        products, x_norms, y_norms = x @ y.T, np.vecdot(x, x), np.vecdot(y, y)
    _products_to_distances(products, x, x if y is None else y, x_norms, y_norms, y is None)
    return products


@functools.partial(kernel, fastmath={"reassoc", "contract"})
def _products_to_distances(
    products: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    x_norms: np.ndarray,
    y_norms: np.ndarray,
    same: bool,
) -> None:
    """Expand |x - y|² in place, and measure directly the pairs where that would cancel."""
    for a in range(len(x)):
        for b in range(len(y)):
            norms = np.float64(x_norms[a]) + np.float64(y_norms[b])
            distance = norms - 2 * products[a, b]
            if distance < _CANCELLATION * norms and not (same and a == b):
                distance = 0.0
                for k in range(x.shape[1]):
                    distance += np.float64(x[a, k] - y[b, k]) ** 2
            products[a, b] = distance
