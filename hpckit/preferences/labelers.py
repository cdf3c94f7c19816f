"""Who answers with care: each labeler's habits, and their consistency and agreement.

A labeler has a gain on the gap in score, a bias to one side and odds of a tie. Each gets a
posterior over a grid of these, under a prior that is learnt from the crowd. A label never
vouches for itself: its gap comes from the other labels, and its weight from its labeler's others.
"""

import dataclasses
import itertools

import numpy as np
import pandas as pd
from scipy.special import softmax

from hpckit.preferences.bradley_terry import CLOSE, ROUGH, Fit
from hpckit.preferences.comparisons import Comparisons

FLAGS = "", "random", "one side", "always ties", "reversed"
FEWEST_LABELERS, _FEWEST_SHARED = 3, 30
_ROUNDS, _SURE, _LEAST_WEIGHT = (ROUGH, ROUGH, CLOSE), 0.8, 1e-3
_BINS, _PRIOR_LABELERS, _PRIOR_STEPS, _BLOCK = 12, 20, 15, 4096


def _grid() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's (gain, bias, log odds of a tie beyond the crowd's), its flag, and its prior."""
    gains = {0.4: 0.08, 0.65: 0.22, 1: 0.4, 1.5: 0.22, 2.3: 0.08}
    biases = {-1.2: 0.02, -0.5: 0.1, 0: 0.76, 0.5: 0.1, 1.2: 0.02}
    ties = {-5: 0.04, -2: 0.08, -0.8: 0.2, 0: 0.4, 0.8: 0.2, 2: 0.08}
    points = [
        ((gain, bias, tie), 0, 0.9 * gains[gain] * biases[bias] * ties[tie])
        for gain, bias, tie in itertools.product(gains, biases, ties)
    ]
    careless = {
        "random": itertools.product([0], [-0.8, 0, 0.8], ties),
        "one side": itertools.product([0], [-10, -4, 4, 10], [-5, -2]),
        "always ties": itertools.product([0], [0], [4, 6, 12]),
        "reversed": itertools.product([-0.5, -1, -2], [0], ties),
    }
    for flag, combinations in careless.items():
        flagged = list(combinations)
        points += [(point, FLAGS.index(flag), 0.025 / len(flagged)) for point in flagged]
    habits, flags, prior = map(np.array, zip(*points, strict=True))
    return habits, flags, prior


_HABITS, _FLAG_OF, _PRIOR = _grid()


@dataclasses.dataclass(frozen=True)
class Judgement:
    habits: np.ndarray
    """For each label, as its labeler's other labels show them."""
    trust: np.ndarray
    reliability: np.ndarray
    bias: np.ndarray
    flags: np.ndarray


def _log_chances(gaps: np.ndarray, tie: np.ndarray | float) -> np.ndarray:
    """Along a new last axis: left, tie and right."""
    total = np.logaddexp(np.logaddexp(gaps / 2, -gaps / 2), tie)
    return np.stack([gaps / 2 - total, tie - total, -gaps / 2 - total], axis=-1)


def _gaps_without_own(fit: Fit) -> np.ndarray:
    """One Newton step back from the fit, for each label."""
    graph, terms = fit.likelihood.graph, fit.likelihood.terms
    curvature = terms.diagonal + max(fit.precision, 1e-3)
    give = sum(1 / (curvature[side] - terms.stiffness) for side in graph[:2])
    return fit.scores[graph.left] - fit.scores[graph.right] - terms.residuals * give


def _crowds_fit(counts: np.ndarray, middles: np.ndarray) -> tuple[float, float]:
    """The scale on the gaps and the log odds of a tie that fit these counts best.

    Where the answers do not follow the gaps, the scale is 0, and no gain can be told from another.
    """
    scales, ties = np.append(0, np.geomspace(0.05, 4, 40)), np.linspace(-6, 3, 28)
    chances = _log_chances(np.multiply.outer(scales, middles)[:, None], ties[:, None])
    scale, tie = divmod(int((chances.reshape(-1, len(counts)) @ counts).argmax()), len(ties))
    return scales[scale], ties[tie]


def _learnt_prior(log_likelihoods: np.ndarray) -> np.ndarray:
    likelihoods, prior = softmax(log_likelihoods, axis=1), _PRIOR
    for _ in range(_PRIOR_STEPS):
        members = prior * (1 / (likelihoods @ prior) @ likelihoods)
        prior = (members + _PRIOR_LABELERS * _PRIOR) / (len(likelihoods) + _PRIOR_LABELERS)
    return prior


def _judge(fit: Fit) -> Judgement:
    graph, gaps = fit.likelihood.graph, _gaps_without_own(fit)
    width = max(3 * gaps.std(), 1e-9) / _BINS
    middles, kinds = width * np.arange(-_BINS, _BINS + 1), 3 * (2 * _BINS + 1)
    kind = (
        3 * (np.clip(np.rint(gaps / width), -_BINS, _BINS).astype(np.int64) + _BINS) + graph.outcome
    )
    cells = graph.labeler * np.int64(kinds) + kind
    counts = np.bincount(cells, minlength=fit.likelihood.labelers * kinds).reshape(-1, kinds)
    scale, tie = _crowds_fit(np.bincount(kind, fit.likelihood.weights, kinds), middles)

    gain, bias, more_ties = _HABITS.T[:, :, None]
    table = _log_chances(gain * scale * middles + bias, tie + more_ties).reshape(len(_HABITS), -1)
    prior = _learnt_prior(counts[:: -(-len(counts) // _BLOCK)] @ table.T)
    careful = (_FLAG_OF == 0)[:, None] * np.column_stack([np.ones(len(_HABITS)), _HABITS])
    # Dividing a posterior by a label's chance gives the posterior without that label.
    without = (
        np.exp(-table)[:, :, None] * np.column_stack([careful, np.ones(len(_HABITS))])[:, None]
    )
    measures = np.column_stack([np.eye(len(FLAGS))[_FLAG_OF], _HABITS[:, :2]])

    means, habits = [], np.empty((*counts.shape, 4), np.float32)
    for rows in (slice(start, start + _BLOCK) for start in range(0, len(counts), _BLOCK)):
        posterior = softmax(counts[rows] @ table.T + np.log(prior), axis=1)
        sums = (posterior @ without.reshape(len(_HABITS), -1)).reshape(-1, kinds, 5)
        # Someone who is surely careless has next to no weight, and the usual habits.
        sums[..., :2] += 1e-9 * sums[..., 4:]
        habits[rows, :, 0] = np.maximum(sums[..., 0] / sums[..., 4], _LEAST_WEIGHT)
        habits[rows, :, 1:] = sums[..., 1:4] / sums[..., :1]
        means.append(posterior @ measures)

    by_label = habits.reshape(-1, 4).take(cells, axis=0)
    weights, gains, _, tie_factors = by_label.T
    usual = np.vecdot(weights, gains, dtype=np.float64) / weights.sum(dtype=np.float64)
    gains /= usual
    np.exp(tie_factors, out=tie_factors)
    trust, *careless, reliability, side = np.concatenate(means).T
    flags = np.where(trust < 1 - _SURE, 1 + np.argmax(careless, axis=0), 0)
    return Judgement(by_label, trust, reliability / usual, side, np.array(FLAGS, object)[flags])


def weighed(fit: Fit) -> tuple[Fit, Judgement]:
    """Judge the labelers by the scores and fit the scores by the labelers, in turn.

    The scores are on the careful labelers' scale. The fit that is given stays as it is.
    """
    likelihood = fit.likelihood.take(slice(None))
    for tolerance in _ROUNDS:
        judgement = _judge(fit)
        likelihood = dataclasses.replace(likelihood, habits=judgement.habits)
        fit = Fit.of(likelihood, fit.precision, fit.components, fit, tolerance)
    return fit, judgement


def _share(hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return hits / np.where(totals > 0, totals, np.nan)


def labeler_statistics(read: Comparisons) -> tuple[dict[str, np.ndarray], float]:
    """What each labeler did, with no model, and Krippendorff's alpha among them all."""
    count = len(read.labelers)
    who, outcomes = read.graph.labeler, read.oriented()
    firsts = read.firsts()
    is_first = firsts == np.arange(len(who))
    repeats = read.checks if read.checks.any() else ~is_first
    answers = np.bincount(
        3 * who[~read.checks].astype(np.int64) + read.graph.outcome[~read.checks],
        minlength=3 * count,
    ).reshape(-1, 3)
    checks = np.bincount(who[repeats], minlength=count)
    consistent = np.bincount(who[repeats], (outcomes == outcomes[firsts])[repeats], count)

    pairs = pd.factorize(read.pair_keys()[is_first])[0]
    who, outcomes = who[is_first], outcomes[is_first]
    others = np.bincount(pairs)[pairs] - 1
    alike = np.bincount(3 * pairs + outcomes)[3 * pairs + outcomes] - 1
    shared = others > 0
    agreement, alpha = alike[shared] / others[shared], np.nan
    # Which item of a pair is the lower is arbitrary, so by chance its two wins are equally likely.
    if shared.sum() >= _FEWEST_SHARED and (tied := np.mean(outcomes[shared] == 1)) < 1:
        by_chance = tied**2 + (1 - tied) ** 2 / 2
        alpha = (agreement.mean() - by_chance) / (1 - by_chance)
    return {
        "labels": answers.sum(axis=1),
        "left_share": _share(answers[:, 0], answers[:, 0] + answers[:, 2]),
        "tie_share": _share(answers[:, 1], answers.sum(axis=1)),
        "repeats": checks,
        "consistency": _share(consistent, checks),
        "shared": np.bincount(who[shared], minlength=count),
        "agreement": _share(
            np.bincount(who[shared], agreement, count), np.bincount(who[shared], minlength=count)
        ),
    }, float(alpha)
