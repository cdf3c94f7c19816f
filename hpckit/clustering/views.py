"""Small views of a clustering that a report draws, so that it needs nothing but the result."""

from typing import Any

import numpy as np

from hpckit.clustering.partition import Partition
from hpckit.clustering.sources import Criteria
from hpckit.distances.dtw import Dtw
from hpckit.store.trajectories import Trajectories

_MOST_SHOWN, _MOST_MEDOIDS = 700, 20
_MOST_PAIRS, _MOST_CELLS = 200, 2e8

Variables = dict[str, Any]


def shown(matrix: np.ndarray, partition: Partition, positions: np.ndarray) -> Variables:
    """The matrix and map of evenly spaced points, by cluster and nearness to the medoid."""
    order = np.lexsort([partition.gaps, partition.labels])
    spaced = np.linspace(0, len(order) - 1, min(len(order), _MOST_SHOWN)).astype(np.int64)
    rows = order[np.isin(order, [*order[spaced], *partition.medoids[:_MOST_MEDOIDS]])]
    block = matrix[np.ix_(rows, rows)]
    return {
        "shown_position": ("shown", positions[rows]),
        "shown_distance": (("shown", "shown_too"), block.astype(np.float32)),
        "shown_map": (("shown", "axis"), _plane(block)),
    }


def _plane(distances: np.ndarray) -> np.ndarray:
    """Classical scaling. DTW is not Euclidean, so the map is a sketch."""
    gram = np.square(distances / (distances.max() or 1), dtype=np.float64) / -2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(gram)
    points = np.zeros((len(gram), 2))
    points[:, : len(gram)] = (vectors * np.sqrt(np.maximum(values, 0)))[:, :-3:-1]
    return points * distances.max() * np.where(points[0] > 0, -1, 1)


def trajectories(source: Criteria, medoids: np.ndarray, seed: int, with_shares: bool) -> Variables:
    """The first medoids' steps, and under DTW each channel's share of the distance."""
    channels = source.parameters["channels"]
    trials = source.trials.with_channels(channels)
    firsts = source.recorded.with_channels(channels).take(medoids[:_MOST_MEDOIDS])
    views = {
        "channel": ("channel", np.array(channels, object)),
        "medoid_signal": (("medoid_step", "channel"), firsts.values()),
        "medoid_steps": ("drawn_medoid", firsts.lengths),
    }
    wanted = with_shares and isinstance(source.fitted[0].measure, Dtw)
    if wanted and (shares := _shares(source, trials, seed)).any():
        views["channel_share"] = "channel", shares / shares.sum()
    return views


def _shares(source: Criteria, trials: Trajectories, seed: int) -> np.ndarray:
    """A criterion's share of the mean distance is split like the costs on random pairs' paths."""
    pairs = np.random.default_rng([seed, 2]).integers(len(trials), size=(_MOST_PAIRS, 2))
    pairs = pairs[trials.lengths[pairs].prod(axis=1).cumsum() <= _MOST_CELLS]
    shares = np.zeros(len(trials.channels))
    if not len(pairs):
        return shares
    rows, pairs = np.unique(pairs, return_inverse=True)
    trials = trials.take(rows)
    trials = trials.with_steps(trials.values(), None)
    for fitted in source.fitted:
        criterion = fitted.criterion
        side = criterion.compared(trials)
        by_pair = [
            fitted.measure.by_channel(side.take([first]), side.take([second]))
            for first, second in pairs.reshape(-1, 2).tolist()
        ]
        parts = criterion.rotations.summed(np.sum(by_pair, axis=0), criterion.channels)
        columns = [trials.channels.index(name) for name in criterion.channels]
        shares[columns] += fitted.mean * parts / (parts.sum() or 1)
    return shares
