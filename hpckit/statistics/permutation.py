"""Permutation tests on the inner products of cells, and their combination into one p-value.

Kernel means are averages, so the MMD between any groups follows from the MMD between their cells.
That matrix is computed once, and the permutations are then one matrix product.
"""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Self

import numpy as np

from hpckit.statistics.relabelling import GroupRelabelling, TrendRelabelling, centred_within
from hpckit.store.result_store import Arrays

Relabelling = GroupRelabelling | TrendRelabelling
_VALUES_PER_TASK = 1 << 21
_FEWEST_FOR_SPREADS = 6


def gram_of(distances: np.ndarray) -> np.ndarray:
    """The inner products about their mean of points that are these distances apart."""
    gram = np.square(distances, dtype=np.float64)
    means = gram.mean(axis=0)
    gram -= means
    gram -= (means - means.mean())[:, None]
    gram *= -0.5
    return gram


@dataclasses.dataclass(frozen=True)
class Aspect:
    """One thing about the cells that may differ, such as their shape."""

    matrix: np.ndarray
    """Their inner products (cell, cell), or one number for each cell."""
    noise: np.ndarray | None
    """Each cell's variance, where those are known to differ."""
    total: float
    """The sum of their squared lengths, which sets the size of a rounding error."""

    @classmethod
    def of(
        cls, matrix: np.ndarray, relabelling: Relabelling, periods: np.ndarray | None, uneven: bool
    ) -> Self:
        """`matrix` is centred. `uneven` says that some cells are means of more trials."""
        is_gram, count, strata = matrix.ndim == 2, len(matrix), relabelling.strata
        squares = matrix.diagonal() if is_gram else matrix**2
        total, is_alone, noise = float(squares.sum()), strata == 0, None
        if uneven and is_alone.all() and count >= _FEWEST_FOR_SPREADS:
            noise = (squares - total / (count * (count - 1))) * count / (count - 2)
            noise = np.maximum(noise, 1e-3 * total / count)

        def each_side(change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
            return change(change(matrix).T) if is_gram else change(matrix[:, None])[:, 0]

        if periods is not None:
            matrix = each_side(lambda rows: rows - periods @ (periods.T @ rows))
        if is_alone.any() and not is_alone.all() and total:
            # A unit with one cell carries its own level too, and so counts for less.
            within = each_side(lambda rows: centred_within(rows, strata))
            left = (within.diagonal() if is_gram else within**2)[~is_alone].sum()
            variance = left / (np.count_nonzero(~is_alone) - len(np.unique(strata[~is_alone])))
            weights = np.where(is_alone, np.clip(variance * (count - 1) / total, 1e-3, 1), 1)
            matrix = each_side(lambda rows: rows * weights[:, None])
        return cls(matrix, noise, total)

    def sums(self, contrast: np.ndarray) -> np.ndarray:
        """For each row of a contrast: its sum of squares, and the mean and variance of that."""
        product, sums = contrast @ self.matrix, np.zeros((3, len(contrast)))
        sums[0] = np.vecdot(contrast, product) if self.matrix.ndim == 2 else product**2
        if self.noise is not None:
            leverage = contrast**2
            sums[1] = leverage @ self.noise
            sums[2] = sums[1] ** 2 - leverage**2 @ self.noise**2
        return sums


@dataclasses.dataclass(frozen=True)
class Permutations:
    """Each task scores a block of random relabellings on every aspect."""

    relabelling: Relabelling
    aspects: Mapping[str, Aspect]
    periods: np.ndarray | None
    seed: int
    count: int

    @property
    def per_task(self) -> int:
        return max(64, _VALUES_PER_TASK // len(self.relabelling.strata))

    def __len__(self) -> int:
        return -(-self.count // self.per_task)

    def __call__(self, index: int) -> Arrays:
        random = np.random.default_rng([self.seed, index])
        count = min(self.per_task, self.count - index * self.per_task)
        return self._scores(self._sums(self.relabelling.drawn(random, count)))

    def observed(self) -> dict[str, float]:
        return {name: score.item() for name, score in self._scores(self._observed_sums()).items()}

    def _observed_sums(self) -> Arrays:
        return self._sums(self.relabelling.contrasts[:, None])

    def _sums(self, contrasts: Iterable[np.ndarray]) -> Arrays:
        sums: Arrays = dict.fromkeys(self.aspects, np.zeros(()))
        lost, whole = np.zeros(()), np.square(self.relabelling.contrasts).sum()
        for contrast in contrasts:
            sums = {name: sums[name] + self.aspects[name].sums(contrast) for name in sums}
            if self.periods is not None:
                lost = lost + np.square(contrast @ self.periods).sum(axis=1) / whole
        # What the periods explain of a relabelling is gone from the data too.
        return {name: value / np.maximum(1 - lost, 1e-9) for name, value in sums.items()}

    def _scores(self, sums: Arrays) -> Arrays:
        """Sums of squares. Where cells differ in noise, each is moved to the observed one's.

        Without that, a small group of noisy cells would pass for an effect, as in Student's test.
        """
        scores = {name: value[0] for name, value in sums.items()}
        if any(aspect.noise is not None for aspect in self.aspects.values()):
            for name, (_, mean, variance) in self._observed_sums().items():
                ratio = variance / np.maximum(sums[name][2], np.finfo(float).tiny)
                scores[name] = mean + (sums[name][0] - sums[name][1]) * np.sqrt(np.abs(ratio))
        return scores


def pvalues(
    observed: Mapping[str, float], nulls: Arrays, tolerances: Mapping[str, float]
) -> tuple[float, dict[str, float]]:
    """One p-value for all aspects, and one for each that allows for the others.

    The test is on the smallest of the aspects' p-values, against its own permutation distribution
    (Westfall and Young 1993). Scores that are within a tolerance tie.
    """
    scores = {name: np.append(observed[name], nulls[name]) for name in observed}
    if len(scores) == 1:
        ((name, values),) = scores.items()
        pvalue = float(np.mean(values >= values[0] - tolerances[name]))
        return pvalue, {name: pvalue}
    counts, sizes = {}, {}
    for name, values in scores.items():
        order, counts[name] = np.argsort(values), np.empty(len(values), np.int64)
        counts[name][order] = len(values) - np.searchsorted(
            values[order], values[order] - tolerances[name]
        )
        sizes[name] = (values - values.mean()) / max(values.std(), tolerances[name], 1e-300)
    fewest, largest = np.min(list(counts.values()), axis=0), np.max(list(sizes.values()), axis=0)
    # Each aspect has its own most extreme relabelling. The size of the scores decides among them.
    as_extreme = (fewest < fewest[0]) | ((fewest == fewest[0]) & (largest >= largest[0] - 1e-4))
    overall = float(as_extreme.mean())
    return overall, {name: max(overall, c[0] / len(c)) for name, c in counts.items()}
