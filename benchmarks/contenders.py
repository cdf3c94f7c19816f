"""Time one contender on one input, in a process of its own that is pinned to one CPU.

Usage: python contenders.py NAME INPUT RESULT OPTIONS. The peers' environment runs this too, so each
contender imports what it needs. A contender prepares its input and returns the call to time.
"""

import json
import os
import sys
import time

import numpy as np


def hpckit_dtw(x, y=None, **options):
    import hpckit as hk

    return lambda: hk.dtw_matrix(x, y, threads=1, **options).values


def dtaidistance(x, y=None, window=None, use_pruning=False):
    from dtaidistance import dtw, dtw_ndim

    options = {"window": None if window is None else window + 1, "use_pruning": use_pruning}
    series, module = [*x, *(y or [])], dtw_ndim
    if x[0].shape[1] == 1:
        series, module = [steps.ravel() for steps in series], dtw
    if y:
        options |= {"block": ((0, len(x)), (len(x), len(series))), "compact": True}
    return lambda: np.reshape(module.distance_matrix(series, use_c=True, **options), (len(x), -1))


def dtaidistance_pruned(x, y=None, window=None):
    return dtaidistance(x, y, window, use_pruning=True)


def aeon(x, y=None, window=None):
    from aeon.distances import dtw_pairwise_distance

    share = None if window is None else window / np.mean([len(steps) for steps in x])
    x, y = ([np.ascontiguousarray(steps.T) for steps in side] if side else None for side in (x, y))
    return lambda: np.sqrt(dtw_pairwise_distance(x, y, window=share))


def tsdistances(x, y=None):
    # Its public wrapper takes only equal lengths.
    from tsdistances import tsdistances as rust

    x, y = ([steps.ravel().tolist() for steps in side] if side else None for side in (x, y))
    return lambda: np.sqrt(rust.dtw(x, y, 1.0, False, "cpu"))


def hpckit_mmd(x, **options):
    import hpckit as hk

    return lambda: hk.mmd_matrix(x, scale=None, threads=1, **options).values


def numpy_states(x, sigma, embedding):
    """One GEMM gives the exponent, on blocks that stay in cache. It does the upper half."""

    def run():
        steps, starts = np.concatenate(x) / sigma, np.cumsum([0, *map(len, x)])
        half, ones = (steps**2).sum(axis=1, keepdims=True) / 2, np.ones((len(steps), 1))
        left, right = np.hstack([steps, -half, -ones]), np.hstack([steps, ones, half]).T.copy()
        sums, scratch = np.zeros((len(x), len(x))), np.empty(3 * np.diff(starts).max() ** 2)
        for a in range(len(x)):
            for b in range(a, len(x), 3):
                bounds = starts[b : b + 4]
                block = scratch[: len(x[a]) * (bounds[-1] - bounds[0])].reshape(len(x[a]), -1)
                np.matmul(
                    left[starts[a] : starts[a + 1]], right[:, bounds[0] : bounds[-1]], out=block
                )
                columns = np.exp(block, out=block).sum(axis=0)
                sums[a, b : b + 3] = np.add.reduceat(columns, bounds[:-1] - bounds[0])
        means = (sums + np.triu(sums, 1).T) / np.outer(np.diff(starts), np.diff(starts))
        return np.sqrt(np.maximum(np.add.outer(means.diagonal(), means.diagonal()) - 2 * means, 0))

    return run


def rbf_kernel(x, sigma, length):
    """It is handed the paths ready resampled, and only its kernel is timed."""
    from sklearn.metrics.pairwise import rbf_kernel

    paths = np.empty((len(x), length, x[0].shape[1]))
    for path, steps in zip(paths, x, strict=True):
        at = np.linspace(0, len(steps) - 1, length)
        path.T[:] = [np.interp(at, np.arange(len(steps)), channel) for channel in steps.T]
    return lambda: rbf_kernel(paths.reshape(len(x), -1), gamma=0.5 / sigma**2)


def hpckit_import(paths):
    import hpckit as hk

    return lambda: hk.write(paths, f"{paths[0]}.zarr", overwrite=True)


def read_csv(paths):
    import pandas as pd

    return lambda: [pd.read_csv(path) for path in paths] and None


def peak_memory(pid="self"):
    """Not getrusage, whose figure includes the parent's memory at the fork. Linux only."""
    try:
        with open(f"/proc/{pid}/status") as status:
            return int(status.read().split("VmHWM:")[1].split()[0]) * 1024
    except (OSError, IndexError):
        return 0


def main(name, source, result, options):
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with np.load(source) as stored:
        if "paths" in stored:
            inputs = warm_up = [stored["paths"].tolist()]
        else:
            sides = [side for side in "xy" if side in stored]
            inputs = [np.split(stored[side], stored[f"{side}_ends"][:-1]) for side in sides]
            warm_up = [[steps[:200] for steps in side[:3]] for side in inputs]
    contender, options = globals()[name], json.loads(options)
    contender(*warm_up, **options)()
    call, seconds = contender(*inputs, **options), []
    while sum(seconds) < 3 and len(seconds) < 7:
        start = time.perf_counter()
        values = call()
        seconds.append(time.perf_counter() - start)
    peak = peak_memory()
    np.savez(result, seconds=min(seconds), peak=peak, values=np.nan if values is None else values)


if __name__ == "__main__":
    main(*sys.argv[1:])
