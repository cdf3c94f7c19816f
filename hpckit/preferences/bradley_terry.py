"""Sparse Bradley-Terry scores, by Newton's method with conjugate gradients."""

import dataclasses
from collections.abc import Callable
from typing import Self

import numpy as np

from hpckit.errors import HpckitError
from hpckit.kernels import comparisons as kernels
from hpckit.kernels.comparisons import Graph, Terms

_MOST_STEPS, _MOST_HALVINGS, _MOST_PRODUCTS = 100, 30, 20_000
_LONGEST_STEP = 4
EXACT, CLOSE, ROUGH = 1e-8, 1e-3, 0.05
"""How far a score may be from its optimum: in a result, in a part of one, and on the way to one."""
TIE_PRECISION = 0.01
"""A very weak prior on the log odds of a tie, which keeps them finite."""


def components_of(graph: Graph, count: int) -> np.ndarray:
    """Number the sets of items that are linked by comparisons, from the largest."""
    roots = np.arange(count)
    kernels.find_components(graph, roots)
    sizes = np.bincount(roots)
    return np.argsort(np.argsort(-sizes, kind="stable"))[roots]


def centred(values: np.ndarray, components: np.ndarray) -> np.ndarray:
    return values - (np.bincount(components, values) / np.bincount(components))[components]


def solved(
    product: Callable[[np.ndarray], np.ndarray],
    diagonal: np.ndarray,
    target: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Conjugate gradients, preconditioned by the diagonal. SciPy's is slower on small problems."""
    inverse = np.divide(1, diagonal, out=np.zeros(len(diagonal)), where=diagonal > 0)
    solution, residual = np.zeros(len(target)), target.copy()
    direction = residual * inverse
    size = first = residual @ direction
    for _ in range(_MOST_PRODUCTS):
        if (
            size <= tolerance**2 * first
            or (curvature := direction @ (image := product(direction))) <= 0
        ):
            break
        solution += size / curvature * direction
        residual -= size / curvature * image
        scaled = residual * inverse
        size, before = residual @ scaled, size
        direction *= size / before
        direction += scaled
    return solution


def maximised(
    start: np.ndarray,
    height: Callable[[np.ndarray], float],
    step: Callable[[np.ndarray, float], np.ndarray],
    tolerance: float = EXACT,
) -> tuple[np.ndarray, int]:
    """Climb a concave function. `step` gets the point last given to `height`, and a size."""
    point, value, size = start, height(start), 1.0
    for count in range(1, _MOST_STEPS + 1):
        change = step(point, size)
        if (size := abs(change).max()) < tolerance:
            return point, count
        change *= min(1, _LONGEST_STEP / size)
        for _ in range(_MOST_HALVINGS):
            # Near the top, rounding is larger than any rise.
            if (higher := height(point + change)) >= value - 1e-12 * (1 + abs(value)):
                break
            change /= 2
        point, value = point + change, higher
    raise HpckitError(
        f"The fit did not converge in {_MOST_STEPS} steps: the scores may be infinite. Use a "
        "stronger prior."
    )


@dataclasses.dataclass(frozen=True)
class Likelihood:
    """Its parameters are the scores, and last the log odds of a tie."""

    graph: Graph
    habits: np.ndarray
    has_ties: bool
    terms: Terms
    """At the last point that was evaluated."""
    tie_precision: float = TIE_PRECISION

    @classmethod
    def of(cls, graph: Graph, count: int, ties: str) -> Self:
        terms = Terms._make([*np.empty((2, len(graph.left))), *np.empty((3, count + 1))])
        habits = np.array([[1, 1, 0, 1]], np.float32)
        return cls(graph, habits, ties == "davidson" and bool((graph.outcome == 1).any()), terms)

    @property
    def labelers(self) -> int:
        return int(self.graph.labeler.max()) + 1

    @property
    def weights(self) -> np.ndarray:
        return np.broadcast_to(self.habits[:, 0], len(self.graph.left))

    def take(self, rows: np.ndarray | slice) -> Self:
        """These comparisons, with terms that are not shared with this likelihood's."""
        graph = Graph._make(column[rows] for column in self.graph)
        habits = self.habits[rows] if len(self.habits) > 1 else self.habits
        terms = Terms._make([*np.empty((2, len(graph.left))), *map(np.empty_like, self.terms[2:])])
        return dataclasses.replace(self, graph=graph, habits=habits, terms=terms)

    def __call__(self, scores: np.ndarray, tie: float) -> float:
        value = kernels.evaluate(
            self.graph, scores, tie if self.has_ties else -np.inf, self.habits, self.terms
        )
        self.terms.slopes[-1] -= self.tie_precision * tie
        self.terms.diagonal[-1] += self.tie_precision
        return value - self.tie_precision * tie**2 / 2

    def pulled(self, shifts: np.ndarray, precision: float) -> np.ndarray:
        """The curvature among the scores, with a prior's, times `shifts`."""
        out = precision * shifts
        kernels.pull(self.graph, self.terms.stiffness, shifts, out)
        return out


@dataclasses.dataclass(frozen=True)
class Fit:
    likelihood: Likelihood
    precision: float
    components: np.ndarray
    scores: np.ndarray
    """Centred within each component."""
    tie: float
    steps: int

    @property
    def curvature(self) -> np.ndarray:
        """Along each score, with the prior's."""
        return self.likelihood.terms.diagonal[:-1] + self.precision

    @classmethod
    def of(
        cls,
        likelihood: Likelihood,
        precision: float,
        components: np.ndarray,
        start: "Fit | None" = None,
        tolerance: float = EXACT,
    ) -> Self:
        terms, count = likelihood.terms, len(components)

        def height(point: np.ndarray) -> float:
            return likelihood(point[:-1], point[-1]) - precision * (point[:-1] @ point[:-1]) / 2

        def product(shifts: np.ndarray) -> np.ndarray:
            out = likelihood.pulled(shifts, precision)
            if likelihood.has_ties:
                out += terms.coupling * shifts[-1]
            out[-1] = terms.coupling @ shifts + terms.diagonal[-1] * shifts[-1]
            return out

        def step(point: np.ndarray, last_size: float) -> np.ndarray:
            slopes, diagonal = terms.slopes.copy(), terms.diagonal.copy()
            # The optimum is centred, and rounding must not push along a direction that has no
            # curvature.
            slopes[:-1] = centred(slopes[:-1] - precision * point[:-1], components)
            diagonal[:-1] += precision
            change = solved(product, diagonal, slopes, min(0.05, max(last_size, 1e-4)))
            change[:-1] = centred(change[:-1], components)
            return change

        first = np.append(start.scores, start.tie) if start else np.zeros(count + 1)
        point, steps = maximised(first, height, step, tolerance)
        return cls(likelihood, precision, components, point[:-1], float(point[-1]), steps)


def require_finite_tie_odds(fit: Fit) -> None:
    """If the fit makes every answer the likeliest one, stretching it would fit better still."""
    graph = fit.likelihood.graph
    half_gaps = (fit.scores[graph.left] - fit.scores[graph.right]) / 2
    log_odds = np.choose(graph.outcome, [half_gaps, fit.tie, -half_gaps])
    if (log_odds >= np.maximum(abs(half_gaps), fit.tie)).all():
        raise HpckitError(
            "With no prior the scores are infinite: there are wins and ties, but never an upset. "
            "Use the default prior, or --ties half."
        )


def require_finite_optimum(graph: Graph, items: np.ndarray, components: np.ndarray) -> None:
    """With no prior, each group must both beat and lose to the rest of its component (Ford)."""
    from scipy.sparse import coo_array, csgraph

    forward, backward = graph.outcome < 2, graph.outcome > 0
    winners = np.concatenate([graph.left[forward], graph.right[backward]])
    losers = np.concatenate([graph.right[forward], graph.left[backward]])
    wins = coo_array((np.ones(len(winners), bool), (winners, losers)), (len(items),) * 2)
    count, cycles = csgraph.connected_components(wins, connection="strong")
    if count > components.max() + 1:
        across = cycles[winners] != cycles[losers]
        unbeaten = winners[across][~np.isin(cycles[winners[across]], cycles[losers[across]])][0]
        raise HpckitError(
            f"With no prior the scores are infinite: {str(items[unbeaten])!r}, or a group that it "
            "is in, never loses to the others. Use the default prior."
        )
