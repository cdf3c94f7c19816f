"""Narrow and rank the pairs that a labeler might be shown next (Section 4.2 of Lyu et al.).

A combination is an unordered pair of clusters. A tally is (labels, sum, sum of squares) of scores.
"""

from typing import NamedTuple

import numpy as np

from hpckit.kernels.compiler import inlined, kernel

_SCARCE = 6


class Clusters(NamedTuple):
    sizes: np.ndarray
    ends: np.ndarray
    """(combination, 2): its clusters."""
    pairs: np.ndarray
    """How many pairs each combination has."""
    tallies: np.ndarray


class Candidates(NamedTuple):
    items: np.ndarray
    """(pair, 2)."""
    combination: np.ndarray
    distance_rank: np.ndarray
    """How many of these pairs are no farther apart."""
    taken: np.ndarray
    """Labels, and leases that are running."""
    given: np.ndarray
    """The same, and leases that ran out. Their answers may still come."""
    tallies: np.ndarray
    blocked: np.ndarray
    """The labelers who have had the pair, and are not finished."""


@inlined
def _keep_least(rows: np.ndarray, keys: np.ndarray, count: int, slack: int) -> int:
    least, kept = keys[0], 0
    for k in range(count):
        least = min(least, keys[k])
    for k in range(count):
        rows[kept] = rows[k]
        kept += keys[k] <= least + slack
    return kept


@kernel
def narrow(
    pairs: Candidates,
    clusters: Clusters,
    had: np.ndarray,
    shown: np.ndarray,
    staged: bool,
    working: int,
    room: np.ndarray,
) -> int:
    """List the eligible pairs in `room[0]`, and return their number.

    `had` marks the labeler's earlier pairs, and `shown` counts their trajectories in each cluster.
    `working` is the number of labelers who are not finished.
    """
    rows, keys, count, introducing = room[0], room[1], 0, False
    for pair in range(len(had)):
        rows[count] = pair
        count += not had[pair]
    for cluster in range(len(shown) if staged else 0):
        introducing = introducing or not shown[cluster]
    if introducing:
        for k in range(count):
            first, second = clusters.ends[pairs.combination[rows[k]]]
            keys[k] = (shown[first] > 0) + (shown[second] > 0)
        count = _keep_least(rows, keys, count, 0)
    for k in range(count):
        keys[k] = pairs.taken[rows[k]]
    count = _keep_least(rows, keys, count, 1 if introducing else 0)
    # Prefer a pair that few others can still take, or it would end with too few labels.
    for k in range(count):
        keys[k] = _SCARCE if introducing else min(_SCARCE, working - 1 - pairs.blocked[rows[k]])
    count = _keep_least(rows, keys, count, 0)
    for k in range(count):
        keys[k] = pairs.given[rows[k]] - pairs.taken[rows[k]]
    return _keep_least(rows, keys, count, 0)


@inlined
def _variance(tallies: np.ndarray, row: int) -> float:
    """Computed in one division, so that equal variances tie. Unlabelled ones rank first."""
    count, total, squares = tallies[row, 0], tallies[row, 1], tallies[row, 2]
    return (count * squares - total * total) / (count * count) if count else np.inf


@inlined
def _place(ordered: np.ndarray, size: int, value: float) -> int:
    low, high = 0, size
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@kernel
def _to_ranks(values: np.ndarray, weights: np.ndarray, room: np.ndarray) -> None:
    """Replace each value by the weight of those that are no greater. Few of them are distinct."""
    distinct, totals, size = room[0], room[1], 0
    for k in range(len(values)):
        place = _place(distinct, size, values[k])
        if place == size or distinct[place] != values[k]:
            for later in range(size, place, -1):
                distinct[later], totals[later] = distinct[later - 1], totals[later - 1]
            distinct[place], totals[place], size = values[k], 0, size + 1
        totals[place] += weights[k]
    for place in range(1, size):
        totals[place] += totals[place - 1]
    for k in range(len(values)):
        values[k] = totals[_place(distinct, size, values[k])]


@kernel
def keep_best(
    pairs: Candidates,
    clusters: Clusters,
    shown: np.ndarray,
    done: np.ndarray,
    used: np.ndarray,
    rows: np.ndarray,
    room: np.ndarray,
) -> int:
    """Move the `rows` with the highest summed rank among all `pairs` to the front. Count them.

    `done` is the labeler's pairs in each combination, and `used` is 1 for each of the six metrics.
    """
    count, kinds, work = len(pairs.taken), len(done), room[7:]
    coverage, familiarity, discord, sizes = (
        room[0, :kinds],
        room[1, :kinds],
        room[2, :kinds],
        room[3, :kinds],
    )
    variance, scarcity, ones = room[4, :count], room[5, :count], room[6, :count]
    for kind in range(kinds):
        a, b = clusters.ends[kind]
        size_a, size_b = clusters.sizes[a], clusters.sizes[b]
        coverage[kind] = -(shown[a] * size_b + shown[b] * size_a) / (size_a * size_b)
        familiarity[kind] = -done[kind] / max(1, clusters.pairs[kind])
        discord[kind], sizes[kind] = _variance(clusters.tallies, kind), 0
    for pair in range(count):
        sizes[pairs.combination[pair]] += 1
        variance[pair], scarcity[pair], ones[pair] = (
            _variance(pairs.tallies, pair),
            -pairs.taken[pair],
            1,
        )
    for values in coverage, familiarity, discord:
        _to_ranks(values, sizes, work)
    for values in variance, scarcity:
        _to_ranks(values, ones, work)

    best, kept = -1.0, 0
    for pair in rows:
        kind = pairs.combination[pair]
        total = used[0] * coverage[kind] + used[1] * familiarity[kind] + used[4] * discord[kind]
        total += (
            used[2] * pairs.distance_rank[pair]
            + used[3] * variance[pair]
            + used[5] * scarcity[pair]
        )
        if total >= best:
            kept, best = kept if total == best else 0, total
            rows[kept] = pair
            kept += 1
    return kept
