"""Small views of a clustering that its figures draw, so that they need nothing but the result.

The map and the channels' shares can take longer than the clustering, so they wait to be read.
"""

import functools
from typing import Any

import numpy as np

from hpckit.clustering.partition import Partition
from hpckit.clustering.sources import Criteria, Fitted
from hpckit.kernels.medoids import submatrix
from hpckit.store.trajectories import Trajectories

_MOST_SHOWN, _MOST_MEDOIDS = 700, 20
_MOST_PAIRS, _MOST_CELLS = 200, 2e8

Variables = dict[str, Any]


def shown(matrix: np.ndarray, partition: Partition, positions: np.ndarray) -> Variables:
    """The matrix and map of evenly spaced points, by cluster and nearness to the medoid."""
    from hpckit.store.deferred import deferred

    rows = np.lexsort([partition.gaps, partition.labels])
    if len(rows) > _MOST_SHOWN:
        is_shown = np.zeros(len(rows), bool)
        is_shown[rows[np.linspace(0, len(rows) - 1, _MOST_SHOWN).astype(np.int64)]] = True
        is_shown[partition.medoids[:_MOST_MEDOIDS]] = True
        rows = rows[is_shown[rows]]
    # A copy, since the whole matrix may be huge, and may be the caller's.
    block = submatrix(matrix, rows)
    return {
        "shown_position": ("shown", positions[rows]),
        "shown_distance": (("shown", "shown_too"), block),
        "shown_map": deferred({"shown": len(rows), "axis": 2}, functools.partial(_plane, block)),
    }


def _plane(distances: np.ndarray) -> np.ndarray:
    """Classical scaling. DTW is not Euclidean, so the map is a sketch."""
    distances = np.nan_to_num(distances).astype(np.float64)  # float32 may have overflowed.
    gram = np.square(distances / (distances.max() or 1)) / -2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(gram)
    points = np.zeros((len(gram), 2))
    points[:, : len(gram)] = (vectors * np.sqrt(np.maximum(values, 0)))[:, :-3:-1]
    return points * distances.max() * np.where(points[0] > 0, -1, 1)


def trajectories(source: Criteria, medoids: np.ndarray, seed: int) -> Variables:
    """The first medoids' steps, and each channel's share of the distance if there are paths."""
    from hpckit.store.deferred import deferred

    channels = source.parameters["channels"]
    firsts = source.recorded.with_channels(channels).take(medoids[:_MOST_MEDOIDS])
    views: Variables = {
        "channel": ("channel", np.array(channels, object)),
        "medoid_signal": (("medoid_step", "channel"), firsts.values()),
        "medoid_steps": ("drawn_medoid", firsts.lengths),
    }
    if not source.fitted[0].measure.metric.has_paths or not any(f.mean for f in source.fitted):
        return views
    trials = source.trials.with_channels(channels)
    pairs = np.random.default_rng([seed, 2]).integers(len(trials), size=(_MOST_PAIRS, 2))
    pairs = pairs[trials.lengths[pairs].prod(axis=1).cumsum() <= _MOST_CELLS]
    if len(pairs):
        rows = np.flatnonzero(np.bincount(pairs.ravel()))
        trials = trials.take(rows)
        # The caller may change or delete the data before the shares are read.
        steps = trials.values().copy()
        shares = functools.partial(
            _shares, source.fitted, trials.with_steps(steps, None), rows.searchsorted(pairs)
        )
        views["channel_share"] = deferred({"channel": len(channels)}, shares)
    return views


def _shares(criteria: list[Fitted], trials: Trajectories, pairs: np.ndarray) -> np.ndarray:
    """A criterion's share of the mean distance is split like the costs on these pairs' paths."""
    shares = np.zeros(len(trials.channels))
    for fitted in criteria:
        criterion = fitted.criterion
        side = criterion.compared(trials)
        by_pair = [
            fitted.measure.by_channel(side.take([first]), side.take([second]))
            for first, second in pairs.tolist()
        ]
        parts = criterion.rotations.summed(np.sum(by_pair, axis=0), criterion.channels)
        columns = [trials.channels.index(name) for name in criterion.channels]
        shares[columns] += fitted.mean * parts / (parts.sum() or 1)
    return shares / (shares.sum() or 1)
