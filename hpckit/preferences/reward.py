"""A reward that is linear in trajectories' features, fitted to the same comparisons."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd

from hpckit.errors import HpckitError
from hpckit.preferences.bradley_terry import Likelihood, maximised
from hpckit.preferences.intervals import half_widths, labeler_slopes
from hpckit.store import names
from hpckit.store.importing import trajectories_of
from hpckit.store.in_memory import is_table
from hpckit.store.trajectories import Trajectories

MAX_FEATURES = 200
_PRECISION, _FOLDS = 1.0, 5
_ITEMS_PER_FEATURE = 5


@dataclasses.dataclass(frozen=True)
class Features:
    ids: np.ndarray
    names: list[str]
    scores: np.ndarray
    """(trajectory, feature): z-scores, and 0 where a value is missing."""
    means: np.ndarray
    spreads: np.ndarray
    is_simulated: bool

    @classmethod
    def of(cls, source: Any, use: list[str] | None) -> Self:
        """From trajectories' variables, or from a DataFrame with items as its index or a column."""
        if is_table(source):
            if key := names.usual(list(map(str, source.columns)), "item|trajectory|id"):
                source = source.set_index(key)
            columns = {
                str(name): own.to_numpy(float, na_value=np.nan)
                for name, own in source.select_dtypes(["number", "bool"]).items()
            }
            source = Trajectories.end_to_end(
                source.index, np.ones(len(source)), ["none"], None
            ).replace(variables=columns)
        trials = trajectories_of(source)
        table = pd.DataFrame(trials.numbers(use)).replace([np.inf, -np.inf], np.nan)
        table = table.loc[:, table.std(ddof=0) > 1e-6 * table.abs().max()]
        if not 1 <= table.shape[1] <= MAX_FEATURES:
            raise HpckitError(
                f"A reward model takes 1 to {MAX_FEATURES} numeric features that vary, and there "
                f"are {table.shape[1]:,}. Measure them with `hpckit features`, or choose with "
                "--use."
            )
        means, spreads = table.mean(), table.std(ddof=0)
        scores = ((table - means) / spreads).fillna(0).to_numpy()
        return cls(
            trials.ids,
            list(table),
            scores,
            means.to_numpy(),
            spreads.to_numpy(),
            trials.is_simulated,
        )

    def of_items(self, items: np.ndarray) -> np.ndarray:
        rows = pd.Index(self.ids).get_indexer(items.astype(str))
        if rows.min() < 0:
            raise HpckitError(
                f"The features have no trajectory {str(items[rows.argmin()])!r}. Their first is "
                f"{self.ids[0]!r}."
            )
        return np.ascontiguousarray(self.scores[rows])


def _curvature(likelihood: Likelihood, table: np.ndarray) -> np.ndarray:
    """Among the weights, with their prior's, and last the log odds of a tie."""
    terms, out = likelihood.terms, _PRECISION * np.eye(table.shape[1] + 1)
    for column in range(table.shape[1]):
        out[:-1, column] += likelihood.pulled(np.ascontiguousarray(table[:, column]), 0) @ table
    out[-1, :-1] = out[:-1, -1] = terms.coupling[:-1] @ table
    out[-1, -1] = terms.diagonal[-1]
    return out


def fitted_weights(likelihood: Likelihood, table: np.ndarray) -> np.ndarray:
    def height(point: np.ndarray) -> float:
        return (
            likelihood(table @ point[:-1], point[-1]) - _PRECISION * (point[:-1] @ point[:-1]) / 2
        )

    def step(point: np.ndarray, _: float) -> np.ndarray:
        slopes = likelihood.terms.slopes
        slope = np.append(slopes[:-1] @ table - _PRECISION * point[:-1], slopes[-1])
        return np.linalg.solve(_curvature(likelihood, table), slope)

    return maximised(np.zeros(table.shape[1] + 1), height, step)[0][:-1]


def _half_widths(likelihood: Likelihood, table: np.ndarray, level: float) -> np.ndarray:
    """The widest of three: by the model, and with labelers or trajectories as clusters."""
    graph, inverse = likelihood.graph, np.linalg.inv(_curvature(likelihood, table))[:-1, :-1]
    effects, count = table @ inverse, len(table)
    by_labelers = ((labeler_slopes(likelihood) @ effects) ** 2).sum(axis=0)
    by_items = np.empty(table.shape[1])
    for column, effect in enumerate(effects.T):
        own = likelihood.terms.residuals * (effect[graph.left] - effect[graph.right])
        shares = np.bincount(graph.left, own, count) + np.bincount(graph.right, own, count)
        by_items[column] = max(0, shares @ shares - own @ own)
    clusters = (by_labelers, likelihood.labelers), (by_items, count - table.shape[1])
    return np.maximum(
        *(
            half_widths(inverse.diagonal(), own, np.full(len(own), max(size, 0)), level)
            for own, size in clusters
        )
    )


def _held_out_accuracy(likelihood: Likelihood, table: np.ndarray, seed: int) -> float:
    """On decided comparisons with a trajectory that the fit has not seen, weighted by trust."""
    graph, fold_of = likelihood.graph, np.random.default_rng(seed).permutation(len(table)) % _FOLDS
    right = total = 0.0
    for fold in range(_FOLDS):
        unseen = (fold_of[graph.left] == fold) | (fold_of[graph.right] == fold)
        rewards = table @ fitted_weights(likelihood.take(~unseen), table)
        leads = np.sign(rewards[graph.left] - rewards[graph.right]) * (1 - graph.outcome)
        weights = likelihood.weights * (unseen & (graph.outcome != 1)).astype(np.float64)
        right, total = right + weights @ (1 + leads) / 2, total + weights.sum()
    return right / total if total else np.nan


def reward_model(
    likelihood: Likelihood, items: np.ndarray, features: Features, level: float, seed: int
) -> tuple[dict[str, Any], list[str]]:
    """Return the result's variables, and notes. It overwrites the likelihood's terms."""
    table = features.of_items(items)
    weights = fitted_weights(likelihood, table)
    reach = _half_widths(likelihood, table, level)
    by_feature = {
        "feature": np.array(features.names, object),
        "weight": weights,
        "weight_low": weights - reach,
        "weight_high": weights + reach,
        "feature_mean": features.means,
        "feature_sd": features.spreads,
    }
    note = (
        f"{len(items):,} trajectories are few for {len(weights)} features, so other weights may "
        "fit as well. Go by the held-out accuracy, or choose fewer features with --use."
    )
    return {
        **{name: ("feature", values) for name, values in by_feature.items()},
        "trajectory": features.ids,
        "reward": ("trajectory", features.scores @ weights),
        "held_out_accuracy": _held_out_accuracy(likelihood, table, seed),
    }, [note] * (len(items) < _ITEMS_PER_FEATURE * len(weights))
