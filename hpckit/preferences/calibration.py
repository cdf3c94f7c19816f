"""Combine the fit that weighs labelers with the plain fit, which counts all labels alike.

The weighed fit orders the items better, but describes only the careful labelers: their leads are
longer than those that the next label will follow. So the plain fit sets the scale.
"""

import numpy as np

from hpckit.preferences.bradley_terry import Fit


def stretch(values: np.ndarray, reference: np.ndarray, components: np.ndarray) -> np.ndarray:
    """For each component, the factor that gives centred `values` the spread of `reference`."""
    squares, wanted = np.bincount(components, values**2), np.bincount(components, reference**2)
    return np.sqrt(np.divide(wanted, squares, out=np.zeros(len(wanted)), where=squares > 1e-12))


def dissent(weighed: Fit, plain: Fit) -> float:
    """The share of the difference between the two fits that is more than noise.

    Careless answers add only noise to the plain fit, and the two fits' variances say how much. A
    larger difference means that those who were weighed down share a view, which should count.
    """
    factors = stretch(weighed.scores, plain.scores, plain.components)[plain.components]
    observed = plain.curvature @ (plain.scores - factors * weighed.scores) ** 2
    expected = max(0.0, (1 - factors**2 * plain.curvature / weighed.curvature).sum())
    return float(1 - expected / observed) if observed > expected else 0.0


def calibrated_scores(weighed: Fit, plain: Fit) -> np.ndarray:
    def on_plain_scale(scores: np.ndarray) -> np.ndarray:
        return scores * stretch(scores, plain.scores, plain.components)[plain.components]

    share = dissent(weighed, plain)
    return on_plain_scale((1 - share) * on_plain_scale(weighed.scores) + share * plain.scores)
