"""The default rule: every channel is seen in five ways, and no one view can decide alone.

A Gaussian kernel on all channels at once is the product of one for each channel, so a single
channel that was recorded differently makes a trial unlike everything. Here the views' kernels are
added instead. Each has a bounded say, and three of the five ignore a channel's gain and offset.
docs/stages.md gives the whole method.
"""

import dataclasses
from typing import Self

import numpy as np

from hpckit.distances.scaling import Scaling
from hpckit.kernels import mmd, views
from hpckit.stages.labels import Exemplars, drawn
from hpckit.store.trajectories import Trajectories

VIEWS_PER_CHANNEL = 5
_RIDGE = 0.1
# Channels are z-scored, so a smaller mean square is rounding noise.
_NEGLIGIBLE = 1e-12
_SAMPLED_EXEMPLARS = 400
# As a share of the median squared distance. Identical exemplars must still tolerate something.
_LEAST_SCATTER = 0.01
# A misfit of 4 is twice the usual distance within a stage. Nothing nearer is flagged.
_LEAST_FENCE = 4.0


def views_of(trials: Trajectories, scaling: Scaling, length: int) -> np.ndarray:
    """Return (view, trial, step): the first view of every channel, then the second, and so on."""
    out = np.empty((VIEWS_PER_CHANNEL, len(scaling.gain), len(trials), length))
    path, values, shape, shape_values, changes = out
    views.interval_means(*scaling.apply(trials, "float64"), path.transpose(1, 0, 2))
    np.subtract(path, path.mean(axis=2, keepdims=True), out=shape)
    variance = np.vecdot(shape, shape)[..., None] / length
    shape *= np.where(variance > _NEGLIGIBLE, variance, np.inf) ** -0.5
    values[:], shape_values[:], changes[..., 0] = path, shape, 0
    np.subtract(shape[..., 1:], shape[..., :-1], out=changes[..., 1:])
    for unordered in values, shape_values, changes[..., 1:]:
        unordered.sort(axis=2)
    return out.reshape(-1, len(trials), length)


class StageRegression:
    """Kernel ridge regression from a trial's similarity to each exemplar to its stage.

    Args:
        similarities: Among the exemplars, with 1 on the diagonal.
        codes: Their stages.
        count: The number of stages. One with no exemplar is infinitely far.
        unbiased: The mean of a stage's exemplars is off by their variance over their number. Raise
            each stage's ridge until all have the same error, so that no size or spread is favoured.
    """

    def __init__(
        self, similarities: np.ndarray, codes: np.ndarray, count: int, unbiased: bool
    ) -> None:
        members = np.eye(count)[codes]
        self._present = members.any(axis=0)
        ridge = np.full(len(codes), _RIDGE)
        if unbiased:
            # Every exemplar gets the size and the variance of its stage.
            sizes = members.sum(axis=0)[codes]
            likeness = (members * (similarities @ members)).sum(axis=0)[codes] / sizes**2
            variances = (1 - likeness) * sizes / np.maximum(sizes - 1, 1)
            if (several := sizes > 1).any():
                variances[~several] = variances[several].mean()
            ridge = ((variances + _RIDGE) / sizes).max() * sizes - variances
        coefficients = np.linalg.solve(similarities + np.diag(ridge), members)
        # The regression gives about 0 to all the stages that a trial is not. Their mean similarity
        # puts those in order, which matters when the rules forbid the first.
        coefficients += members / np.maximum(members.sum(axis=0), 1)
        self._coefficients = coefficients.T.copy()

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """From similarities less the typical ones, (trial, exemplar), to distances (trial, stage).

        With no evidence every stage gets an equal share, and so all are equally far.
        """
        # Unlike a matrix product, this rounds alike however many trials there are.
        shares = np.vecdot(evidence[:, None], self._coefficients) + 1 / self._present.sum()
        shares[:, ~self._present] = 0
        squares = np.vecdot(shares, shares)[:, None] - 2 * shares + 1
        return np.where(self._present, np.sqrt(np.maximum(squares, 0)), np.inf)


def typical_similarity(similarities: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A new trial's mean similarity to each exemplar, if all stages are equally likely.

    `similarities` is from the exemplars in `rows` to all. An exemplar's likeness to itself is left
    out, or it would count against the small stages.
    """
    members = np.unique(codes)[:, None] == codes[rows]
    sums, counts = members @ similarities, np.tile(members.sum(axis=1)[:, None], len(codes))
    sums[:, rows] -= members * similarities[range(len(rows)), rows]
    counts[:, rows] -= members
    means = sums / np.maximum(counts, 1)
    # A lone exemplar's stage is taken to be as close-knit as the others.
    within = means[:, rows][members & (counts[:, rows] > 0)]
    means[counts == 0] = within.mean() if len(within) else 1
    return means.mean(axis=0)


@dataclasses.dataclass(frozen=True)
class _View:
    """What the exemplars say about one view of one channel. Distances are squared."""

    exemplars: np.ndarray
    gain: float
    """The similarity at a distance d is 1 / (1 + gain * d)."""
    reach: float
    """A trial that is farther than this from every exemplar is beyond what the view can judge."""
    typical: np.ndarray
    """The mean similarity to each exemplar, which is evidence for no stage."""
    strictness: np.ndarray
    """For each exemplar, one over the usual distance between two trials of its stage."""

    @classmethod
    def fit(
        cls, exemplars: np.ndarray, codes: np.ndarray, sample: np.ndarray, sigma: float
    ) -> Self | None:
        """Judged from the rows in `sample`. None if they are all the same in this view."""
        centred = exemplars - exemplars.mean(axis=0)
        squares = mmd.squared_distances(centred[sample], centred)
        among_sample = squares[:, sample]
        differing = among_sample[among_sample > _NEGLIGIBLE * exemplars.shape[1]]
        if not len(differing):
            return None
        median = float(np.median(differing))
        gain = 1 / (median * sigma**2)
        typical = typical_similarity(1 / (1 + gain * squares), codes, sample)
        squares[range(len(sample)), sample] = np.inf
        reach = max(squares.min(axis=1).max(), median)
        return cls(exemplars, gain, reach, typical, 1 / _scatter(centred, codes, median))


class ViewRule:
    """Gives trials' distances to each stage, and whether they are unlike every exemplar.

    Args:
        scaling: Z-scores the channels.
        unbiased: As for `StageRegression`.
        length: The steps of a view.
        weights: The say of each channel.
        sigma: The bandwidth, as a multiple of each view's median distance.

    Attributes:
        similarities: Among the exemplars.
    """

    def __init__(
        self,
        exemplars: Exemplars,
        scaling: Scaling,
        unbiased: bool,
        length: int,
        weights: list[float],
        sigma: float,
    ) -> None:
        self._scaling, self._length, self._count = scaling, length, len(exemplars)
        codes, stages = exemplars.codes, len(exemplars.classes)
        known = views_of(exemplars.trials, scaling, length)
        sample = drawn(codes, _SAMPLED_EXEMPLARS // stages, seed=0)
        fitted = (_View.fit(view, codes, sample, sigma) for view in known)
        self._views = {row: view for row, view in enumerate(fitted) if view}
        self._says = np.tile(weights, VIEWS_PER_CHANNEL)
        self._says /= self._says[list(self._views)].sum() or 1

        self.similarities, misfits = self._compare(known)
        self.similarities += sum(self._says[row] * v.typical for row, v in self._views.items())
        np.fill_diagonal(misfits, np.inf)
        self._fence = _fence(misfits.min(axis=1))
        del misfits
        self._regression = StageRegression(self.similarities, codes, stages, unbiased)

    def __call__(self, trials: Trajectories) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances (trial, stage), and the `unlike` flags."""
        evidence, misfits = self._compare(views_of(trials, self._scaling, self._length))
        misfit = misfits.min(axis=1)
        evidence[np.isinf(misfit)] = np.nan  # A value was too large to square.
        return self._regression(evidence), misfit > self._fence

    def _compare(self, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """On (trial, exemplar): the similarity less the typical one, and the worst misfit."""
        evidence, misfits = (np.zeros((trials.shape[1], self._count)) for _ in range(2))
        scratch = np.empty(self._count)
        for row, view in self._views.items():
            constants = view.gain, self._says[row], view.reach, view.typical, view.strictness
            views.compare(trials[row], view.exemplars, *constants, scratch, evidence, misfits)
        return evidence, misfits


def _scatter(exemplars: np.ndarray, codes: np.ndarray, median: float) -> np.ndarray:
    """For each exemplar, the mean squared distance within its stage, halfway to the average one."""
    within = np.full(codes.max() + 1, np.nan)
    for stage in np.flatnonzero(np.bincount(codes) > 1):
        within[stage] = 2 * exemplars[codes == stage].var(axis=0, ddof=1).sum()
    average = median if np.isnan(within).all() else np.nanmean(within)
    within[np.isnan(within)] = average
    return np.maximum((within[codes] + average) / 2, _LEAST_SCATTER * median)


def _fence(misfits: np.ndarray) -> float:
    """One interquartile range past the upper quartile of the exemplars' log misfits."""
    low, high = np.percentile(np.log(np.maximum(misfits, _NEGLIGIBLE)), [25, 75])
    return max(float(np.exp(high + (high - low))), _LEAST_FENCE)
