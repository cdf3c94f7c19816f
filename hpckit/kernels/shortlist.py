"""Each query's nearest neighbours so far, sorted by distance and then by index."""

from typing import Any

import numpy as np

from hpckit.kernels.compiler import kernel

NOBODY = np.iinfo(np.int64).max
"""The index in a place that no neighbour has taken yet."""


def no_neighbors(count: int, k: int, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    return np.full((count, k), np.inf, dtype), np.full((count, k), NOBODY)


@kernel
def offer(distances: np.ndarray, indices: np.ndarray, distance: float, index: int) -> None:
    """Insert into a list that is sorted by distance and then by index, if it belongs there."""
    place = len(distances)
    while place and (distance, index) < (distances[place - 1], indices[place - 1]):
        place -= 1
        if place + 1 < len(distances):
            distances[place + 1], indices[place + 1] = distances[place], indices[place]
    if place < len(distances):
        distances[place], indices[place] = distance, index


@kernel
def keep_nearest(
    offered: np.ndarray,
    numbers: np.ndarray,
    excluded: np.ndarray,
    distances: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Offer each row its distances to the series `numbers` (row, column), but its `excluded`."""
    for a in range(len(offered)):
        for b in range(offered.shape[1]):
            if offered[a, b] <= distances[a, -1] and numbers[a, b] != excluded[a]:
                offer(distances[a], indices[a], offered[a, b], numbers[a, b])
