"""A reward that is linear in trajectories' features, fitted to the same comparisons."""

import dataclasses
import re
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from hpckit.errors import HpckitError, listing
from hpckit.formats.importing import trajectories_of
from hpckit.preferences.bradley_terry import CLOSE, EXACT, TIE_PRECISION, Fit, Likelihood, maximised
from hpckit.preferences.calibration import dissent
from hpckit.preferences.intervals import bounds, by_labeler_and_item, effective_count, half_widths
from hpckit.store import names
from hpckit.store.in_memory import is_table
from hpckit.store.trajectories import FEATURES, Trajectories

MAX_FEATURES = 200
_PRECISION, _FOLDS = 1.0, 5
_ITEMS_PER_FEATURE = 5
_MASK = re.compile(r"(.*_)?(train|valid|validation|val|test|mask)|mask_.*|\d+_percent")
_BOOKKEEPING = re.compile(
    rf"({names.PERSON_WORDS}|{names.TRIAL_WORDS}|operator|task|session){names.ID_SUFFIX}"
    r"|(.*_)?(id|index|idx)|seed|split|fold|unnamed_\d+|outlying_z"
)


def _is_bookkeeping(name: str, trials: Trajectories) -> bool:
    """Whether a variable says how an episode was filed, and not what happened in it."""
    values, spelled = trials.variables[name], names.plain(name)
    # robomimic's masks may have any name.
    if values.dtype == bool and "env_args" in trials.attrs:
        return "success" not in spelled
    is_mask = _MASK.fullmatch(spelled) and np.isin(values, (0, 1)).all()
    return bool(is_mask or _BOOKKEEPING.fullmatch(spelled))


def _trajectories(source: Any) -> Trajectories:
    """A DataFrame has items as its index or in a column, and its numbers become variables."""
    if not is_table(source):
        return trajectories_of(source)
    if key := names.usual(list(map(str, source.columns)), "item|trajectory|id"):
        source = source.set_index(key)
    variables = {
        str(name): column.to_numpy(float, na_value=np.nan)
        for name, column in source.select_dtypes(["number", "bool"]).items()
    }
    trials = Trajectories.end_to_end(source.index, np.ones(len(source)), ["none"], None)
    return trials.replace(variables=variables)


@dataclasses.dataclass(frozen=True)
class Features:
    ids: np.ndarray
    names: list[str]
    scores: np.ndarray
    """(trajectory, feature): z-scores, and 0 where a value is missing."""
    means: np.ndarray
    spreads: np.ndarray
    """These and the means are of the labelled trajectories, so that others cannot move the fit."""
    labelled: np.ndarray
    """The row of each item."""
    bookkeeping: list[str]
    """The numeric variables that were not taken for features."""
    is_simulated: bool

    @classmethod
    def of(cls, source: Any, use: list[str] | None, items: np.ndarray) -> Self:
        trials = _trajectories(source)
        labelled = pd.Index(trials.ids).get_indexer(items.astype(str))
        if labelled.min() < 0:
            raise HpckitError(
                f"The features have no trajectory {str(items[labelled.argmin()])!r}. Their first "
                f"is {trials.ids[0]!r}."
            )
        table = pd.DataFrame(trials.numbers(use), range(len(trials)))
        is_chosen = use or FEATURES in trials.attrs
        bookkeeping = [] if is_chosen else [n for n in table if _is_bookkeeping(n, trials)]
        table = table.drop(columns=bookkeeping).replace([np.inf, -np.inf], np.nan)
        seen = table.iloc[labelled]
        seen = seen.loc[:, seen.std(ddof=0) > 1e-6 * seen.abs().max()]
        if not 1 <= seen.shape[1] <= MAX_FEATURES:
            raise HpckitError(
                f"A reward model takes 1 to {MAX_FEATURES} numeric features that vary among the "
                f"labelled trajectories, and there are {seen.shape[1]:,}. Measure them with "
                "`hpckit features`, or choose with --use."
            )
        means, spreads = seen.mean(), seen.std(ddof=0)
        return cls(
            trials.ids,
            list(seen),
            ((table[seen.columns] - means) / spreads).fillna(0).to_numpy(),
            means.to_numpy(),
            spreads.to_numpy(),
            labelled,
            bookkeeping,
            trials.is_simulated,
        )


def _curvature(likelihood: Likelihood, table: np.ndarray) -> np.ndarray:
    """Among the weights, with their prior's, and last the log odds of a tie."""
    terms, out = likelihood.terms, _PRECISION * np.eye(table.shape[1] + 1)
    for column in range(table.shape[1]):
        out[:-1, column] += likelihood.pulled(np.ascontiguousarray(table[:, column]), 0) @ table
    out[-1, :-1] = out[:-1, -1] = terms.coupling[:-1] @ table
    out[-1, -1] = terms.diagonal[-1]
    return out


def fitted_weights(
    likelihood: Likelihood, table: np.ndarray, tolerance: float = EXACT
) -> np.ndarray:
    def height(point: np.ndarray) -> float:
        return (
            likelihood(table @ point[:-1], point[-1]) - _PRECISION * (point[:-1] @ point[:-1]) / 2
        )

    def step(point: np.ndarray, _: float) -> np.ndarray:
        slopes = likelihood.terms.slopes
        slope = np.append(slopes[:-1] @ table - _PRECISION * point[:-1], slopes[-1])
        return np.linalg.solve(_curvature(likelihood, table), slope)

    return maximised(np.zeros(table.shape[1] + 1), height, step, tolerance)[0][:-1]


def _half_widths(likelihood: Likelihood, table: np.ndarray, level: float) -> np.ndarray:
    """The widest of three: by the model, and with labelers or trajectories as clusters."""
    graph, inverse = likelihood.graph, np.linalg.inv(_curvature(likelihood, table))[:-1, :-1]
    effects, count = table @ inverse, len(table)
    slopes, curvatures = by_labeler_and_item(likelihood)
    by_labelers = ((slopes @ effects) ** 2).sum(axis=0)
    (labelers,) = effective_count(csr_array(curvatures.sum(axis=1)[:, None]))
    by_items = np.empty(table.shape[1])
    for column, effect in enumerate(effects.T):
        pulls = likelihood.terms.residuals * (effect[graph.left] - effect[graph.right])
        shares = np.bincount(graph.left, pulls, count) + np.bincount(graph.right, pulls, count)
        by_items[column] = max(0, shares @ shares - pulls @ pulls)
    clusters = (by_labelers, labelers), (by_items, count - table.shape[1])
    return np.maximum(
        *(
            half_widths(inverse.diagonal(), variances, np.full(len(variances), max(size, 0)), level)
            for variances, size in clusters
        )
    )


def _held_out_accuracy(likelihood: Likelihood, table: np.ndarray, seed: int) -> float:
    """On decided comparisons with a trajectory that the fit has not seen, weighted by trust."""
    graph, fold_of = likelihood.graph, np.random.default_rng(seed).permutation(len(table)) % _FOLDS
    right = total = 0.0
    for fold in range(_FOLDS):
        unseen = (fold_of[graph.left] == fold) | (fold_of[graph.right] == fold)
        rewards = table @ fitted_weights(likelihood.take(~unseen), table, CLOSE)
        leads = np.sign(rewards[graph.left] - rewards[graph.right]) * (1 - graph.outcome)
        weights = likelihood.weights * (unseen & (graph.outcome != 1)).astype(np.float64)
        right, total = right + weights @ (1 + leads) / 2, total + weights.sum()
    return right / total if total else np.nan


def _with_spread_of(reference: np.ndarray, weights: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Stretch `weights` until the rewards spread as those of the `reference` weights do."""
    spread = (table @ weights).std()
    return weights * (table @ reference).std() / spread if spread else weights


def reward_model(
    weighed: Fit, plain: Fit, features: Features, level: float, seed: int
) -> tuple[dict[str, Any], list[str]]:
    """Return the result's variables, and notes. It overwrites the fits' terms.

    Where labelers are not weighed, the two fits are one. Otherwise their weights are combined as
    their scores are.
    """
    table, share = np.ascontiguousarray(features.scores[features.labelled]), dissent(weighed, plain)
    plain_likelihood, likelihood = (
        dataclasses.replace(fit.likelihood, tie_precision=TIE_PRECISION) for fit in (plain, weighed)
    )
    weights = plain_weights = fitted_weights(plain_likelihood, table)
    half_width = _half_widths(plain_likelihood, table, level)
    if weighed is not plain:
        careful = _with_spread_of(plain_weights, fitted_weights(likelihood, table, CLOSE), table)
        blend = (1 - share) * careful + share * plain_weights
        weights = _with_spread_of(plain_weights, blend, table)
    low, high = bounds(plain_weights, half_width, weights)
    by_feature = {
        "feature": np.array(features.names, object),
        "weight": weights,
        "weight_low": low,
        "weight_high": high,
        "feature_mean": features.means,
        "feature_sd": features.spreads,
    }
    notes = []
    if features.bookkeeping:
        notes.append(
            f"Masks and ids are not features: {listing(features.bookkeeping)}. To include one, "
            "name it with --use."
        )
    if len(table) < _ITEMS_PER_FEATURE * len(weights):
        notes.append(
            f"{len(table):,} trajectories are few for {len(weights)} features, so other weights "
            "may fit as well. Go by the held-out accuracy, or choose fewer features with --use."
        )
    return {
        **{name: ("feature", values) for name, values in by_feature.items()},
        "trajectory": features.ids,
        "reward": ("trajectory", features.scores @ weights),
        "held_out_accuracy": _held_out_accuracy(likelihood, table, seed),
    }, notes
