"""Intervals for scores that respect labelers as clusters, with no inverse of any size.

A score's error is H⁻¹ r, for the curvature H and a random slope r. Under the model r has covariance
H, and in the sandwich it is the labelers' own slopes with random signs. A few draws of r are solved
by conjugate gradients. The error that ignores other items, r / diag(H), has a known variance, so
the draws need only estimate the ratio between the two.

All of this is done on the plain fit. The fit that weighs labelers favours those who agree with it,
so its slopes would understate how much the crowd differs.
"""

import dataclasses
import functools

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtrit

from hpckit.engine.work import Work
from hpckit.preferences.bradley_terry import Fit, Likelihood, centred, solved
from hpckit.store.result_store import Arrays

_FEWEST_DRAWS, _MOST_DRAWS, _DRAWN_COMPARISONS, _TASKS = 16, 400, 8e6, 8
_TOLERANCE = 1e-3


def by_labeler_and_item(likelihood: Likelihood) -> tuple[csr_array, csr_array]:
    """Each labeler's slope and curvature along each score. The two have the same entries."""
    graph, terms = likelihood.graph, likelihood.terms
    shape = likelihood.labelers, len(terms.slopes) - 1
    # Sorting the entries is the cost, and complex numbers let one sort serve both.
    both = terms.residuals + 1j * terms.stiffness
    left, right = (csr_array((both, (graph.labeler, side)), shape) for side in graph[:2])
    sums = left - right.conj()
    return sums.real.copy(), sums.imag.copy()


def effective_count(workloads: csr_array) -> np.ndarray:
    """Kish's number of labelers for each column. A few who did most of the work count as few."""
    sums, squares = (
        np.bincount(workloads.indices, values, workloads.shape[1])
        for values in (workloads.data, workloads.data**2)
    )
    return np.divide(sums**2, squares, out=np.zeros(len(sums)), where=squares > 0)


def _taste_variances(slopes: csr_array, curvatures: csr_array, totals: np.ndarray) -> np.ndarray:
    """What labelers' lasting tastes add to each score's variance.

    A sandwich misses the taste of someone who gave much of an item's labels, since the score has
    moved to meet it. So the variance of tastes is estimated from all items, by moments.
    """
    items = curvatures.indices
    shares = curvatures.data / totals[items]
    concentration = np.bincount(items, shares**2, len(totals))
    excess = slopes.data @ slopes.data - curvatures.data @ (1 - shares)
    exposure = curvatures.data**2 @ (1 - 2 * shares + concentration[items])
    return concentration * (max(0, excess) / exposure if exposure > 1e-9 else 0)


def _tie_variances(fit: Fit) -> np.ndarray | float:
    """What the uncertain odds of a tie add to each score's variance."""
    if not fit.likelihood.has_ties:
        return 0.0
    coupling, curvature = fit.likelihood.terms.coupling[:-1], fit.likelihood.terms.diagonal[-1]
    shifts = _errors(fit, fit.curvature, coupling)
    return shifts**2 / (curvature - coupling @ shifts)


def _errors(fit: Fit, diagonal: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """How far the centred scores move for this change of slope."""
    product = functools.partial(fit.likelihood.pulled, precision=fit.precision)
    target = centred(slope, fit.components)
    return centred(solved(product, diagonal, target, _TOLERANCE), fit.components)


def half_widths(
    by_model: np.ndarray, by_clusters: np.ndarray, clusters: np.ndarray, level: float
) -> np.ndarray:
    """The wider of the two. With few clusters a sandwich is too small and noisy to stand alone."""
    spare, upper = np.maximum(clusters - 1, 1), (1 + level) / 2
    counts, inverse = np.unique(spare.round(1), return_inverse=True)
    robust = (
        stdtrit(counts, upper)[inverse]
        * np.sqrt(by_clusters * clusters / spare)
        * (clusters > 1.001)
    )
    return np.maximum(ndtri(upper) * np.sqrt(by_model), robust)


@dataclasses.dataclass(frozen=True)
class _Draws:
    fit: Fit
    slopes: csr_array | None
    count: int
    seed: int

    def __call__(self, index: int) -> Arrays:
        """Return (kind, 2, item): the summed squares of the errors and of their local parts."""
        random = np.random.default_rng([self.seed, index])
        fit, diagonal = self.fit, self.fit.curvature
        graph, roots = fit.likelihood.graph, np.sqrt(np.maximum(fit.likelihood.terms.stiffness, 0))
        size, sums = len(diagonal), np.zeros((2, 2, len(diagonal)), np.float32)
        left, right = graph.left.astype(np.intp), graph.right.astype(np.intp)

        def signs(count: int) -> np.ndarray:
            return 2 * random.integers(2, size=count, dtype=np.int8) - 1

        for _ in range(self.count):
            noise = roots * signs(len(roots))
            drawn = [np.bincount(left, noise, size) - np.bincount(right, noise, size)]
            drawn[0] += np.sqrt(fit.precision) * signs(size)
            if self.slopes is not None:
                drawn.append(signs(self.slopes.shape[0]) @ self.slopes)
            for kind, slope in enumerate(drawn):
                sums[kind] += _errors(fit, diagonal, slope) ** 2, (slope / diagonal) ** 2
        return {"sums": sums}


def score_intervals(fit: Fit, work: Work, level: float, seed: int) -> np.ndarray:
    """Return each score's half width."""
    likelihood = fit.likelihood
    slopes, curvatures = (
        by_labeler_and_item(likelihood) if likelihood.labelers > 1 else (None, None)
    )
    count = np.clip(_DRAWN_COMPARISONS / len(likelihood.graph.left), _FEWEST_DRAWS, _MOST_DRAWS)
    draws = _Draws(fit, slopes, int(count // _TASKS), seed)
    sums = work.gathered(draws, np.ones(_TASKS), "Drawing intervals")["sums"]
    errors, local = sums.reshape(_TASKS, 2, 2, -1).sum(axis=0, dtype=np.float64).swapaxes(0, 1)
    ratios = np.divide(errors, local, out=np.ones_like(local), where=local > 0)
    diagonal, by_ties = fit.curvature, _tie_variances(fit)
    by_model = ratios[0] / diagonal + by_ties
    if slopes is None:
        return ndtri((1 + level) / 2) * np.sqrt(by_model)
    by_model += ratios[0] * _taste_variances(slopes, curvatures, diagonal)
    squares = np.bincount(slopes.indices, slopes.data**2, len(diagonal))
    labelers = effective_count(curvatures)
    return half_widths(by_model, ratios[1] * squares / diagonal**2, labelers, level)


def bounds(
    plain: np.ndarray, half_width: np.ndarray, estimate: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The plain fit's interval, extended where it does not hold the weighed estimate."""
    return np.minimum(plain - half_width, estimate), np.maximum(plain + half_width, estimate)
