"""Slow, obvious definitions to test the kernels against."""

import numpy as np
from scipy.spatial.distance import cdist


def dtw(x, y, window=None, cost="sqeuclidean"):
    n, m = len(x), len(y)
    local = cdist(np.reshape(x, (n, -1)), np.reshape(y, (m, -1)), cost).tolist()
    table = [[np.inf] * (m + 1) for _ in range(n + 1)]
    table[0][0] = 0
    for i in range(n):
        for j in range(m):
            if window is None or i - max(0, n - m) - window <= j <= i + max(0, m - n) + window:
                before = min(table[i][j], table[i][j + 1], table[i + 1][j])
                table[i + 1][j + 1] = local[i][j] + before
    return np.sqrt(table[n][m]) if cost == "sqeuclidean" else table[n][m]


def mmd(x, y, sigma):
    def mean_kernel(a, b):
        return np.exp(-cdist(a, b, "sqeuclidean") / (2 * sigma**2)).mean()

    return np.sqrt(max(0, mean_kernel(x, x) + mean_kernel(y, y) - 2 * mean_kernel(x, y)))


def path(series, length):
    positions, steps = np.linspace(0, len(series) - 1, length), np.arange(len(series))
    return np.column_stack([np.interp(positions, steps, c) for c in series.T]).reshape(1, -1)


def zscored(series):
    steps = np.concatenate(series)
    return [(s - steps.mean(axis=0)) / steps.std(axis=0) for s in series]


def matrix(distance, x, y, **options):
    return np.array([[distance(a, b, **options) for b in y] for a in x])


def walks(count, shortest, longest, channels, seed=0):
    random = np.random.default_rng(seed)
    lengths = random.integers(shortest, longest + 1, count)
    return [random.normal(size=(length, channels)).cumsum(axis=0) for length in lengths]
