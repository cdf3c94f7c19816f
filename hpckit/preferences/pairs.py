"""The pool of trajectories, and what is known of all its pairs, or of a few at a time."""

import dataclasses
import itertools
from collections.abc import Collection
from typing import Any, Self

import numpy as np

from hpckit.errors import HpckitError
from hpckit.kernels.prompting import Candidates
from hpckit.store.design import Groups
from hpckit.store.trajectories import Trajectories

MAX_CLUSTERS = 100
MOST_LISTED = 100
"""Up to this many trajectories, every pair is ranked."""
CANDIDATES = 256

Pair = tuple[int, int]
"""Positions in the pool, the lower first."""


def combination_of(a: Any, b: Any) -> Any:
    """The position of two clusters, or of arrays of them, in `np.tril_indices`."""
    high = (a + b + abs(a - b)) // 2
    return high * (high + 1) // 2 + a + b - high


def pair_keys(left: np.ndarray, right: np.ndarray, count: int) -> np.ndarray:
    """One number for each pair among `count` items, whichever is on the left."""
    return np.minimum(left, right).astype(np.int64) * count + np.maximum(left, right)


def labels_per_pair(left: np.ndarray, right: np.ndarray, count: int) -> np.ndarray:
    """For the pairs that have any."""
    return np.unique(pair_keys(left, right, count), return_counts=True)[1]


def fewest_labels(per_pair: np.ndarray, count: int) -> int:
    """On any pair at all, so 0 while one has none."""
    return int(per_pair.min()) if len(per_pair) == count * (count - 1) // 2 else 0


@dataclasses.dataclass(frozen=True)
class Pool:
    ids: np.ndarray
    clusters: np.ndarray
    features: np.ndarray
    """(trajectory, feature), each scaled to run from 0 to 1."""

    @classmethod
    def of(cls, trials: Trajectories) -> Self:
        """Without a variable `cluster`, there is one cluster. A missing feature is at its mean."""
        has_clusters = "cluster" in trials.variables
        clusters = (
            Groups.of(trials, "cluster").codes if has_clusters else np.zeros(len(trials), np.int64)
        )
        if len(trials) < 2 or clusters.max() >= MAX_CLUSTERS:
            raise HpckitError(
                f"A pool has at least 2 trajectories, in at most {MAX_CLUSTERS} clusters."
            )
        columns = [np.zeros(len(trials))]
        for values in trials.numbers().values():
            known = values[np.isfinite(values)]
            if len(known) and np.ptp(known):
                filled = np.where(np.isfinite(values), values, known.mean())
                columns.append((filled - known.min()) / np.ptp(known))
        return cls(trials.ids, clusters, np.column_stack(columns))

    def unlabelled(self, items: np.ndarray) -> Candidates:
        gaps = np.subtract(*self.features.take(items.T, axis=0))
        distances = np.sqrt(np.vecdot(gaps, gaps)) / 2 + np.abs(gaps).sum(axis=1) / 2
        ranks = np.searchsorted(np.sort(distances), distances, side="right")
        taken, given, blocked = np.zeros((3, len(items)), np.int64)
        return Candidates(
            items,
            combination_of(*self.clusters[items.T]),
            ranks,
            taken,
            given,
            np.zeros((len(items), 3)),
            blocked,
        )


class AllPairs:
    def __init__(self, pool: Pool) -> None:
        self._all = pool.unlabelled(np.column_stack(np.tril_indices(len(pool.ids), -1)[::-1]))
        self._had: dict[str, np.ndarray] = {}

    @staticmethod
    def _row(pair: Pair) -> int:
        return pair[1] * (pair[1] - 1) // 2 + pair[0]

    def candidates(
        self, labeler: str, had: Collection[Pair], shown: np.ndarray, avoided: list[int]
    ) -> tuple[Candidates, np.ndarray]:
        """Pairs to choose among, and which of them the labeler has had or must not get."""
        if avoided:
            return self._all, self._had_by(labeler) | np.isin(self._all.items, avoided).any(axis=1)
        return self._all, self._had_by(labeler)

    def _had_by(self, labeler: str) -> np.ndarray:
        if labeler not in self._had:
            self._had[labeler] = np.zeros(len(self._all.taken), bool)
        return self._had[labeler]

    def give(self, labeler: str, pair: Pair, change: int) -> None:
        self._had_by(labeler)[row := self._row(pair)] = change > 0
        self._all.blocked[row] += change
        self._all.given[row] += change

    def retire(self, labeler: str) -> None:
        self._all.blocked[self._had.pop(labeler)] -= 1

    def rejoin(self, labeler: str, had: Collection[Pair]) -> None:
        """Undo `retire`."""
        self._had_by(labeler)[rows := [self._row(pair) for pair in had]] = True
        self._all.blocked[rows] += 1

    def take(self, pair: Pair, change: int) -> None:
        self._all.taken[self._row(pair)] += change

    def tally(self, pair: Pair, score: float, change: int) -> None:
        add_to(self._all.tallies, self._row(pair), score, change)


def add_to(tallies: np.ndarray, row: int, score: float, change: int) -> None:
    tallies[row, 0] += change
    tallies[row, 1] += change * score
    tallies[row, 2] += change * score * score


def _key(pair: Any) -> Any:
    return pair[0] << 32 | pair[1]


def _without(items: np.ndarray, avoided: list[int]) -> np.ndarray:
    return items[~np.isin(items, avoided)] if avoided else items


class SomePairs:
    """Remembers only the pairs that were prompted, and draws a few new candidates each time.

    One side of a candidate is among the least compared trajectories. The other already has a
    label, so the graph of labels is connected at every moment, whatever is abandoned.
    """

    def __init__(self, pool: Pool, random: np.random.Generator, evenly: bool) -> None:
        """Unless `evenly`, a trajectory that has been compared once waits for no other."""
        self._pool, self._random, self._evenly = pool, random, evenly
        count = len(pool.ids)
        self._members = [np.flatnonzero(pool.clusters == c) for c in range(pool.clusters.max() + 1)]
        self._rows: dict[int, int] = {}
        # Each one's taken and given counts, and its tally.
        self._known = np.zeros((1024, 5))
        self._compared, self._is_reached = np.zeros(count, np.int32), np.zeros(count, bool)
        self._reached, self._reach = np.empty(count, np.int64), 0

    def _arrive(self, item: int) -> None:
        if not self._is_reached[item]:
            self._is_reached[item], self._reached[self._reach] = True, item
            self._reach += 1

    def candidates(
        self, labeler: str, had: Collection[Pair], shown: np.ndarray, avoided: list[int]
    ) -> tuple[Candidates, np.ndarray]:
        random, compared = self._random, self._compared
        while not len(reached := _without(self._reached[: self._reach], avoided)):
            self._arrive(int(random.integers(len(compared))))
        unreached = len(reached) < len(compared) - len(avoided)
        # While some have no label, those that only have a lease come next, and not the others.
        waiting = (
            np.where(self._is_reached, np.iinfo(np.int32).max, compared) if unreached else compared
        )
        if avoided:
            waiting = waiting.copy()
            waiting[avoided] = np.iinfo(np.int32).max
        rarest = np.flatnonzero(waiting == waiting.min())
        firsts = rarest[random.integers(len(rarest), size=CANDIDATES)]
        others = reached[random.integers(len(reached), size=(CANDIDATES, 1 + self._evenly))]
        others = others[np.arange(CANDIDATES), compared[others].argmin(axis=1)]
        if len(rarest) < 8 or not (self._evenly or unreached):
            # The labeler may have had all the pairs of so few.
            firsts[CANDIDATES // 2 :] = random.integers(len(compared), size=CANDIDATES // 2)
        for place, cluster in enumerate(np.flatnonzero(shown == 0) if self._evenly else ()):
            if cluster not in self._pool.clusters[firsts]:
                firsts[place] = random.choice(self._members[cluster])

        items = np.column_stack([np.minimum(firsts, others), np.maximum(firsts, others)])
        found = self._pool.unlabelled(items := items[firsts != others])
        keys, is_had = _key(items.T).tolist(), np.zeros(len(items), bool)
        rows = np.fromiter(map(self._rows.get, keys, itertools.repeat(-1)), np.int64, len(keys))
        if len(old := np.flatnonzero(rows >= 0)):
            known = self._known[rows[old]]
            found.taken[old], found.given[old] = known[:, :2].T
            found.tallies[old] = known[:, 2:]
            is_had[old] = [(a, b) in had for a, b in items[old].tolist()]
        if avoided:
            is_had |= np.isin(items, avoided).any(axis=1)
        return found, is_had

    def give(self, labeler: str, pair: Pair, change: int) -> None:
        if self._rows.setdefault(_key(pair), len(self._rows)) == len(self._known):
            self._known = np.concatenate([self._known, np.zeros_like(self._known)])
        self._known[self._rows[_key(pair)], 1] += change

    def retire(self, labeler: str) -> None:
        """Nothing here is kept by labeler."""

    def rejoin(self, labeler: str, had: Collection[Pair]) -> None:
        """Nothing here is kept by labeler."""

    def take(self, pair: Pair, change: int) -> None:
        self._known[self._rows[_key(pair)], 0] += change
        for item in pair:
            self._compared[item] += change

    def tally(self, pair: Pair, score: float, change: int) -> None:
        add_to(self._known[:, 2:], self._rows[_key(pair)], score, change)
        for item in pair:
            self._arrive(item)
