"""Time the GPU's kernels through the whole public call, and check them against the CPU's."""

import functools
import time

import numpy as np

import hpckit as hk
from benchmarks.harness import heading, row, walks
from hpckit.kernels.cuda.tiles import TOLERANCES

CASES = (
    ("dtw", 4000, 1000, 1, {}),
    ("dtw", 16_000, 160, 1, {}),
    ("dtw", 2000, 1000, 8, {}),
    ("dtw", 8000, 160, 8, {}),
    ("dtw", 1000, 1000, 26, {}),
    ("dtw", 4000, 1000, 8, {"window": 100}),
    ("mmd", 1000, 1000, 8, {"embedding": "states", "sigma": 40, "scale": None}),
)


def peak_instructions():
    """Each second, in float32, at the card's highest clock rate."""
    from numba import cuda

    card = cuda.get_current_device()
    print(f"{card.name}, {card.MULTIPROCESSOR_COUNT} multiprocessors")
    lanes = 64 if card.compute_capability <= (8, 0) else 128
    return card.MULTIPROCESSOR_COUNT * lanes * card.CLOCK_RATE * 1e3


def timed(call):
    start = time.perf_counter()
    return call().values, time.perf_counter() - start


def main(cases, peak, checked=64):
    columns = "Work", "dtype", "Time", "Billion cells a second", "Share of peak", "Against one core"
    heading("GPU", *columns, "Largest error")
    for metric, count, steps, channels, options in cases:
        series = walks(count, steps, channels)
        lengths = np.array([*map(len, series)], float)
        cells, few = (lengths.sum() ** 2 - (lengths**2).sum()) / 2, series[:checked]
        for dtype in "float32", "float64":
            matrix = functools.partial(getattr(hk, f"{metric}_matrix"), dtype=dtype, **options)
            for device in "cpu", "cuda":
                matrix(series[:2], device=device)
            found, seconds = timed(functools.partial(matrix, series, device="cuda"))
            expected, on_cpu = timed(functools.partial(matrix, few, threads=1))
            error = np.abs(found[: len(few), : len(few)] - expected) / np.maximum(expected, 1e-30)
            assert error.max() <= TOLERANCES[dtype], error.max()
            # A cell is a subtraction and a multiply-add for each channel, two minima and, with
            # several channels, an addition. Cells outside a band are counted, so it has no share.
            is_plain = not options and dtype == "float32"
            work = cells * (2 * channels + 2 + (channels > 1))
            row(
                f"{metric}, {count:,} x {steps:,} x {channels}{', band' * ('window' in options)}",
                dtype,
                f"{seconds:.3g} s",
                f"{cells / seconds / 1e9:,.0f}",
                f"{work / seconds / peak:.0%}" if is_plain else "",
                f"{on_cpu * count * (count - 1) / (len(few) * (len(few) - 1)) / seconds:,.0f}x",
                f"{error.max():.0e}",
            )


if __name__ == "__main__":
    main(CASES, peak_instructions())
