"""Intervals for scores that respect labelers as clusters, with no inverse of any size.

A score's error is H⁻¹ r, for the curvature H and a random slope r. Under the model r has covariance
H, and in the sandwich it is the labelers' own slopes with random signs. A few draws of r are solved
by conjugate gradients. The error that ignores other items, r / diag(H), has a known variance, so
the draws need only estimate the ratio between the two.
"""

import dataclasses

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtrit

from hpckit.engine.work import Work
from hpckit.preferences.bradley_terry import Fit, Likelihood, centred, solved
from hpckit.store.result_store import Arrays

_FEWEST_DRAWS, _MOST_DRAWS, _DRAWN_COMPARISONS, _TASKS = 16, 400, 8e6, 8
_TOLERANCE = 1e-3


def labeler_slopes(likelihood: Likelihood) -> csr_array:
    """Return (labeler, item)."""
    graph, residuals = likelihood.graph, likelihood.terms.residuals
    shape = likelihood.labelers, len(likelihood.terms.slopes) - 1
    left, right = (csr_array((residuals, (graph.labeler, side)), shape) for side in graph[:2])
    return left - right


def half_widths(
    by_model: np.ndarray, by_clusters: np.ndarray, clusters: np.ndarray, level: float
) -> np.ndarray:
    """The wider of the two. With few clusters a sandwich is too small and noisy to stand alone."""
    spare, upper = np.maximum(clusters - 1, 1), (1 + level) / 2
    counts, inverse = np.unique(spare, return_inverse=True)
    robust = (
        stdtrit(counts, upper)[inverse] * np.sqrt(by_clusters * clusters / spare) * (clusters > 1)
    )
    return np.maximum(ndtri(upper) * np.sqrt(by_model), robust)


@dataclasses.dataclass(frozen=True)
class _Draws:
    fit: Fit
    slopes: csr_array | None
    count: int
    seed: int

    @property
    def diagonal(self) -> np.ndarray:
        return self.fit.likelihood.terms.diagonal[:-1] + self.fit.precision

    def __call__(self, index: int) -> Arrays:
        """Return (kind, 2, item): the summed squares of the errors and of their local parts."""
        fit, random, diagonal = self.fit, np.random.default_rng([self.seed, index]), self.diagonal
        graph, roots = fit.likelihood.graph, np.sqrt(np.maximum(fit.likelihood.terms.stiffness, 0))
        size, sums = len(diagonal), np.zeros((2, 2, len(diagonal)), np.float32)

        def signs(count: int) -> np.ndarray:
            return 2 * random.integers(2, size=count, dtype=np.int8) - 1

        for _ in range(self.count):
            noise = roots * signs(len(roots))
            drawn = [np.bincount(graph.left, noise, size) - np.bincount(graph.right, noise, size)]
            drawn[0] += np.sqrt(fit.precision) * signs(size)
            if self.slopes is not None:
                drawn.append(signs(self.slopes.shape[0]) @ self.slopes)
            for kind, slope in enumerate(drawn):
                target = centred(slope, fit.components)
                error = solved(
                    lambda x: fit.likelihood.pulled(x, fit.precision), diagonal, target, _TOLERANCE
                )
                sums[kind] += centred(error, fit.components) ** 2, (slope / diagonal) ** 2
        return {"sums": sums}


def score_intervals(fit: Fit, work: Work, level: float, seed: int) -> np.ndarray:
    """Return each score's half width."""
    likelihood = fit.likelihood
    slopes = labeler_slopes(likelihood) if likelihood.labelers > 1 else None
    count = np.clip(_DRAWN_COMPARISONS / len(likelihood.graph.left), _FEWEST_DRAWS, _MOST_DRAWS)
    draws = _Draws(fit, slopes, int(count // _TASKS), seed)
    sums = work.gathered(draws, np.ones(_TASKS), "Drawing intervals")["sums"]
    errors, local = sums.reshape(_TASKS, 2, 2, -1).sum(axis=0, dtype=np.float64).swapaxes(0, 1)
    ratios = np.divide(errors, local, out=np.ones_like(local), where=local > 0)
    by_model, nothing = ratios[0] / draws.diagonal, np.zeros(len(fit.scores))
    if slopes is None:
        return half_widths(by_model, nothing, nothing, level)
    by_labelers = ratios[1] * slopes.power(2).sum(axis=0) / draws.diagonal**2
    return half_widths(
        by_model, by_labelers, np.bincount(slopes.indices, minlength=len(nothing)), level
    )
