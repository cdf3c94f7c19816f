"""k-medoids past what fits in memory: start from a sample's medoids, and improve them on all data.

The best medoid of a sample is clearly worse than the best of a large cluster. So after the
assignment, each cluster's members compete by successive halving (Baharav and Tse 2019): all meet
the same few references, and the most central quarter go on to meet four times as many.
"""

import dataclasses

import numpy as np

from hpckit.clustering.partition import by_size
from hpckit.clustering.sources import Against, Criteria, Given
from hpckit.engine.work import Work
from hpckit.errors import HpckitError
from hpckit.store.result_store import Arrays

_ROUNDS, _WORTH_ANOTHER = 3, 0.002
_FEWEST_RIVALS, _MOST_REFERENCES = 8, 10_000


@dataclasses.dataclass(frozen=True)
class _Meeting:
    """Blocks of rows meet their groups' references."""

    against: Against
    rows: np.ndarray
    groups: np.ndarray
    size: int

    def __call__(self, index: int) -> Arrays:
        batch = slice(index * self.size, (index + 1) * self.size)
        groups = self.groups[batch]
        mean, least = np.empty((2, len(groups)))
        nearest = np.empty(len(groups), np.int64)
        for group, block in enumerate(self.against(self.rows[batch], groups)):
            members = groups == group
            mean[members], least[members] = block.mean(axis=1), block.min(axis=1)
            nearest[members] = block.argmin(axis=1)
        if not (np.isfinite(mean).all() and least.min() >= 0):
            raise HpckitError("Distances must be finite, and not negative.")
        return {"mean": mean, "least": least, "nearest": nearest}


@dataclasses.dataclass(frozen=True)
class Streaming:
    work: Work
    source: Given | Criteria
    seed: int

    def _distances_to(
        self, rows: np.ndarray, groups: np.ndarray, references: list[np.ndarray], label: str
    ) -> Arrays:
        most = max(map(len, references))
        size = self.work.settled(f"rows against {most}", lambda: self.source.rows_per_task(most))
        task = _Meeting(self.source.against(references), rows, groups, size)
        return self.work.gathered(task, np.ones(-(-len(rows) // size)), label)

    def _assign(self, medoids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.arange(len(self.source.ids))
        found = self._distances_to(rows, np.zeros_like(rows), [medoids], "Assigning")
        labels = found["nearest"]
        labels[medoids] = np.arange(len(medoids))  # Twins may both be medoids.
        return labels, found["least"]

    def _most_central(self, labels: np.ndarray, medoids: np.ndarray, attempt: int) -> np.ndarray:
        random, k = np.random.default_rng([self.seed, 1, attempt]), len(medoids)
        members = [np.flatnonzero(labels == cluster) for cluster in range(k)]
        rivals = np.arange(len(labels))
        for count in self.source.halving:
            count = min(count, max(16, _MOST_REFERENCES // k))
            references = [np.sort(random.permutation(cluster)[:count]) for cluster in members]
            means = self._distances_to(rivals, labels[rivals], references, "Refining")["mean"]
            ranked = [
                rivals[in_cluster][means[in_cluster].argsort(kind="stable")]
                for in_cluster in (labels[rivals] == c for c in range(k))
            ]
            kept = (
                best_first[: max(_FEWEST_RIVALS, len(best_first) // 4)] for best_first in ranked
            )
            rivals = np.unique(np.concatenate([medoids, *kept]))
        return np.array([best_first[0] for best_first in ranked])

    def improved(self, medoids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return everyone's label, the medoids, and everyone's distance to theirs."""
        labels, gaps = self._assign(medoids)
        for attempt in range(_ROUNDS):
            rivals, loss = self._most_central(labels, medoids, attempt), gaps.sum()
            new_labels, new_gaps = self._assign(rivals)
            if new_gaps.sum() < loss:
                labels, medoids, gaps = new_labels, rivals, new_gaps
            if gaps.sum() >= (1 - _WORTH_ANOTHER) * loss:
                break
        return *by_size(labels, medoids), gaps
