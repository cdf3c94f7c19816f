"""The warping path of one pair of series."""

import numpy as np

from hpckit.kernels.compiler import kernel
from hpckit.kernels.dtw import band

_DIAGONAL, _UP, _LEFT = 0, 1, 2


def table_shape(n: int, m: int, window: int | None) -> tuple[int, int]:
    """The shape of the table of moves, at one byte a cell. It holds only the band."""
    return n, m if window is None else min(m, 2 * window + abs(n - m) + 1)


def warping_path(
    x: np.ndarray, y: np.ndarray, *, window: int | None, squared: bool
) -> tuple[float, np.ndarray]:
    """Return the path's cost and its (i, j) pairs, for x and y of shape (step, channel).

    Among equally good moves the diagonal comes first, then the one that advances x.
    """
    n, m = len(x), len(y)
    moves, path = np.empty(table_shape(n, m, window), np.uint8), np.empty((n + m, 2), np.int64)
    radius = n + m if window is None else min(window, n + m)
    cost, count = _trace(x, y, radius, squared, np.full(m, np.inf), moves, path)
    return cost, path[:count][::-1].copy()


@kernel
def _trace(
    x: np.ndarray,
    y: np.ndarray,
    window: int,
    squared: bool,
    row: np.ndarray,
    moves: np.ndarray,
    path: np.ndarray,
) -> tuple[float, int]:
    n, m = len(x), len(y)
    below, above = band(n, m, window)
    for i in range(n):
        start = max(0, i - below)
        left = np.inf
        diagonal = row[start - 1] if start else (np.inf if i else 0.0)
        for j in range(start, min(m, i + above + 1)):
            cost = 0.0
            for c in range(x.shape[1]):
                cost += (x[i, c] - y[j, c]) ** 2
            best, move = diagonal, _DIAGONAL
            if row[j] < best:
                best, move = row[j], _UP
            if left < best:
                best, move = left, _LEFT
            moves[i, j - start] = move
            diagonal = row[j]
            left = row[j] = best + (cost if squared else np.sqrt(cost))

    i, j, count = n - 1, m - 1, 0
    while i >= 0:
        path[count, 0], path[count, 1] = i, j
        count += 1
        move = moves[i, j - max(0, i - below)]
        i, j = i - (move != _LEFT), j - (move != _UP)
    return row[m - 1], count
