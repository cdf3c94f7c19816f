"""Sums over a list of comparisons, for Bradley-Terry models of any size.

With d the gap in favour of the left item, the odds of left, tie and right are exp(d/2), exp(tie)
and exp(-d/2) (Davidson 1970). With ties as half wins, there are only the first and the last.
"""

import math
from typing import NamedTuple

import numpy as np

from hpckit.kernels.compiler import inlined, kernel


class Graph(NamedTuple):
    """Items and labelers are unsigned positions. An outcome is 0, 1 or 2 for left, tie or right."""

    left: np.ndarray
    right: np.ndarray
    outcome: np.ndarray
    labeler: np.ndarray


class Terms(NamedTuple):
    """What `evaluate` fills. Slopes are of the log-likelihood, and curvatures of its negative."""

    residuals: np.ndarray
    """Each comparison's slope along its left score."""
    stiffness: np.ndarray
    """Each comparison's curvature."""
    slopes: np.ndarray
    """For each item, and last for the tie parameter."""
    diagonal: np.ndarray
    coupling: np.ndarray
    """The curvature across each item and the tie parameter."""


@inlined
def _chances(gap: float, tie_odds: float) -> tuple[float, float, float]:
    """The chances of left and of a tie, and the sum of the odds over the favourite's."""
    root = math.exp(-abs(gap) / 2)
    total = 1 + root * (root + tie_odds)
    share = 1 / total
    return share if gap > 0 else root * root * share, root * tie_odds * share, total


@kernel
def evaluate(graph: Graph, scores: np.ndarray, tie: float, habits: np.ndarray, out: Terms) -> float:
    """Return the log-likelihood. A `tie` of -inf makes ties half wins.

    `habits` is a weight, a gain on the gap, a bias to the left and a factor on the odds of a tie.
    It has a row for each comparison, or one for all.
    """
    last, total, tie_odds = len(scores), 0.0, math.exp(tie)
    for item in range(last + 1):
        out.slopes[item] = out.diagonal[item] = out.coupling[item] = 0
    tie_slope = tie_curvature = 0.0
    for row in range(len(graph.left)):
        a, b, outcome = graph.left[row], graph.right[row], graph.outcome[row]
        habit = min(row, len(habits) - 1)
        weight, gain = np.float64(habits[habit, 0]), np.float64(habits[habit, 1])
        odds = tie_odds * habits[habit, 3]
        gap, lead = gain * (scores[a] - scores[b]) + habits[habit, 2], 0.5 - outcome / 2
        left, tied, odds_sum = _chances(gap, odds)
        expected, is_tie = left + tied / 2 - 0.5, (outcome == 1) & (tie_odds > 0)
        total += weight * (
            lead * gap - abs(gap) / 2 - math.log(odds_sum / (odds if is_tie else 1.0))
        )

        residual = weight * gain * (lead - expected)
        stiffness = weight * gain * gain * ((1 - tied) / 4 - expected * expected)
        coupling = weight * gain * expected * tied
        out.residuals[row], out.stiffness[row] = residual, stiffness
        out.slopes[a] += residual
        out.slopes[b] -= residual
        out.diagonal[a] += stiffness
        out.diagonal[b] += stiffness
        out.coupling[a] -= coupling
        out.coupling[b] += coupling
        tie_slope += weight * (is_tie - tied)
        tie_curvature += weight * tied * (1 - tied)
    out.slopes[last], out.diagonal[last] = tie_slope, tie_curvature
    return total


@kernel
def pull(graph: Graph, stiffness: np.ndarray, shifts: np.ndarray, out: np.ndarray) -> None:
    """Add the graph's weighted Laplacian times `shifts` to `out`."""
    for row in range(len(stiffness)):
        a, b = graph.left[row], graph.right[row]
        force = stiffness[row] * (shifts[a] - shifts[b])
        out[a] += force
        out[b] -= force


@kernel
def find_components(graph: Graph, roots: np.ndarray) -> None:
    """Given `roots` as 0, 1, 2, ..., set each to the first item that it is connected to."""
    for row in range(len(graph.left)):
        a, b = np.int64(graph.left[row]), np.int64(graph.right[row])
        while roots[a] != roots[b]:
            if roots[a] < roots[b]:
                a, b = b, a
            parent = roots[a]
            roots[a], a = roots[b], parent
    for item in range(len(roots)):
        roots[item] = roots[roots[item]]


class Online(NamedTuple):
    """Scores that follow the answers as they come. Each answer is two links, one for each item."""

    scores: np.ndarray
    variances: np.ndarray
    newest: np.ndarray
    """Each item's latest link, or -1."""
    links: np.ndarray
    """(link, 3): the item's link before, its opponent, and its score times two."""


@kernel
def add_answer(state: Online, link: int, a: int, b: int, doubled: int, precision: float) -> None:
    """Take a Newton step for each of the two items, over all of its answers."""
    for row, item, other, score in (link, a, b, doubled), (link + 1, b, a, 2 - doubled):
        state.links[row, 0], state.links[row, 1], state.links[row, 2] = (
            state.newest[item],
            other,
            score,
        )
        state.newest[item] = row
    for item in a, b, a, b:
        slope, curvature, row = -precision * state.scores[item], precision, state.newest[item]
        while row >= 0:
            chance = _chances(state.scores[item] - state.scores[state.links[row, 1]], 0.0)[0]
            slope += state.links[row, 2] / 2 - chance
            curvature += chance * (1 - chance)
            row = state.links[row, 0]
        state.scores[item] += min(1.0, max(-1.0, slope / curvature))
        state.variances[item] = 1 / curvature
