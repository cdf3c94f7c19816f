"""One request for a ranking."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from hpckit.engine.cost import PROCESS_BYTES, Cost
from hpckit.engine.work import Computation, Work
from hpckit.errors import HpckitError
from hpckit.formats.options import ReadOptions, TextOptions
from hpckit.preferences import bradley_terry
from hpckit.preferences.bradley_terry import Fit, Likelihood
from hpckit.preferences.calibration import calibrated_scores
from hpckit.preferences.comparisons import Comparisons, read_comparisons
from hpckit.preferences.intervals import bounds, score_intervals
from hpckit.preferences.labelers import FEWEST_LABELERS, labeler_statistics, weighed
from hpckit.preferences.options import AUTO_PRIOR, ColumnOptions, RankOptions
from hpckit.preferences.pairs import labels_per_pair
from hpckit.preferences.reward import Features, reward_model
from hpckit.store import capacity, folders
from hpckit.store.result_store import result_of
from hpckit.store.trajectories import SIMULATED

if TYPE_CHECKING:
    import xarray as xr

_FEW_LABELERS = 6
_BYTES_PER_COMPARISON, _BYTES_PER_LABELER, _SECONDS_PER_COMPARISON = 190, 5000, 2e-6


class Ranking:
    def __init__(self, table: Any, features: Any, options: RankOptions, text: TextOptions) -> None:
        self.options, self.read = options, read_comparisons(table, options, text.part(ReadOptions))
        if options.use and features is None:
            raise HpckitError("To choose features with --use, give the --features.")
        self.features = (
            None if features is None else Features.of(features, options.use, self.read.items)
        )
        labelers, asked = len(self.read.labelers), options.weigh_labelers
        if asked and labelers < FEWEST_LABELERS:
            raise HpckitError(f"To weigh labelers, the table must name at least {FEWEST_LABELERS}.")
        self._weighs = labelers >= FEWEST_LABELERS and (
            options.prior != "none" if asked is None else asked
        )
        self._bytes = _BYTES_PER_COMPARISON * len(self.read.checks) + _BYTES_PER_LABELER * labelers
        capacity.require_memory(self._bytes, "This ranking", "Rank a part of the comparisons.")

    def _parameters(self) -> dict[str, Any]:
        return self.options.model_dump(exclude=set(ColumnOptions.model_fields))

    def computation(self) -> Computation:
        def request() -> dict[str, Any]:
            features = self.features
            described = features and [
                xxhash.xxh3_128_hexdigest(
                    features.scores.tobytes() + repr([*features.ids, *features.names]).encode()
                ),
                features.means,
                features.spreads,
            ]
            return self._parameters() | {
                "labels_digest": self.read.digest(),
                "features_digest": described,
            }

        return Computation(folders.RANKING, request, self._compute)

    def cost(self, slots: int, timed: bool) -> Cost:
        """From nominal rates."""
        fitting, drawn = _SECONDS_PER_COMPARISON * len(self.read.checks), self.options.intervals
        return Cost(
            tasks=8 * drawn,
            parallel_seconds=drawn * max(2, 3 * fitting),
            serial_seconds=fitting * (2 if self.features else 1),
            process_bytes=PROCESS_BYTES + self._bytes // 2,
            driver_bytes=PROCESS_BYTES + self._bytes,
            disk_bytes=self._bytes // 5,
            files=80,
        )

    def _compute(self, work: Work) -> "xr.Dataset":
        options, counted = self.options, self.read.counted()
        spread = {"auto": AUTO_PRIOR, "none": np.inf}.get(str(options.prior), options.prior)
        fit = plain = self._plain_fit(counted, float(spread) ** -2)
        scores, components = plain.scores, plain.components

        variables: dict[str, Any] = {}
        if len(counted.labelers):
            fit, variables = self._with_labelers(plain)
        if self._weighs:
            scores = calibrated_scores(fit, plain)
        variables = _scores(scores, components, counted) | variables
        if plain.likelihood.has_ties:
            variables["tie_odds"] = np.exp(plain.tie)
        if options.intervals:
            half_width = score_intervals(plain, work, options.level, options.seed)
            low, high = bounds(plain.scores, half_width, scores)
            variables |= {"low": ("item", low), "high": ("item", high)}
        notes = self._notes(components, variables)
        if self.features:
            more, remarks = reward_model(fit, plain, self.features, options.level, options.seed)
            variables, notes = variables | more, notes + remarks
        attrs = {
            "ties": options.ties,
            "prior": spread if spread != np.inf else "none",
            **({"level": options.level} if options.intervals or self.features else {}),
            "converged": True,
            "iterations": fit.steps,
            "components": int(components.max()) + 1,
            "notes": notes,
            "table": ["item"],
        }
        return result_of(variables | _labels(counted), attrs)

    def _plain_fit(self, counted: Comparisons, precision: float) -> Fit:
        """The fit in which all labels count alike."""
        graph, items = counted.graph, counted.items
        components = bradley_terry.components_of(graph, len(items))
        likelihood = Likelihood.of(graph, len(items), self.options.ties)
        if not precision:
            bradley_terry.require_finite_optimum(graph, items, components)
        # Where all answers are ties, the scores are 0 whatever the prior on ties.
        has_free_ties = not precision and likelihood.has_ties and (graph.outcome != 1).any()
        if has_free_ties:
            likelihood = dataclasses.replace(likelihood, tie_precision=0)
        tolerance = bradley_terry.CLOSE if self._weighs else bradley_terry.EXACT
        fit = Fit.of(likelihood, precision, components, None, tolerance)
        if has_free_ties:
            bradley_terry.require_finite_tie_odds(fit)
        return fit

    def _with_labelers(self, fit: Fit) -> tuple[Fit, dict[str, Any]]:
        measures, alpha = labeler_statistics(self.read)
        if self._weighs:
            fit, found = weighed(fit)
            model = {
                "reliability": found.reliability,
                "side_bias": found.bias,
                "trust": found.trust,
            }
            measures = {"flag": found.flags, **model, **measures}
        columns = {"labeler": self.read.labelers, **measures}
        variables = {name: ("labeler", values) for name, values in columns.items()}
        return fit, {**variables, "alpha": alpha}

    def _notes(self, components: np.ndarray, variables: dict[str, Any]) -> list[str]:
        notes = [SIMULATED] if self.features and self.features.is_simulated else []
        notes += self.read.notes
        if components.any():
            notes.append(
                f"The items fall into {components.max() + 1:,} components that were never compared "
                "with each other. Scores and ranks hold only within one."
            )
        if self.options.intervals and 1 < len(self.read.labelers) < _FEW_LABELERS:
            notes.append(
                "So few labelers say little about a crowd, so the intervals are wide. For these "
                "people alone, use --labeler none."
            )
        if checks := self.read.checks.sum():
            notes.append(f"{checks:,} consistency check(s) are not counted in the scores.")
        elif "repeats" in variables and (repeats := variables["repeats"][1].sum()):
            notes.append(
                f"{repeats:,} answer(s) repeat a labeler's pair, and count. If they are "
                "consistency checks, use --repeats check."
            )
        return notes


def _scores(scores: np.ndarray, components: np.ndarray, counted: Comparisons) -> dict[str, Any]:
    count = len(scores)
    # Scores that differ only by rounding share a rank.
    keys = components, -scores.round(7)
    order = np.lexsort(keys[::-1])
    is_new = [np.diff(key[order], prepend=np.inf) != 0 for key in keys]
    component_starts, rank_starts = (
        np.maximum.accumulate(np.arange(count) * starts)
        for starts in (is_new[0], is_new[0] | is_new[1])
    )
    ranks = np.empty(count, np.int64)
    ranks[order] = rank_starts - component_starts + 1
    columns = {
        "item": counted.items,
        "score": scores,
        "rank": ranks,
        "component": components,
        "comparisons": sum(np.bincount(side, minlength=count) for side in counted.graph[:2]),
    }
    return {name: ("item", values) for name, values in columns.items()}


def _labels(counted: Comparisons) -> dict[str, Any]:
    """The labels that counted, by position, and how many pairs have each number of them."""
    per_pair = labels_per_pair(counted.graph.left, counted.graph.right, len(counted.items))
    pairs = np.bincount(per_pair)
    times = np.flatnonzero(pairs)
    columns = {
        f"label_{name}": ("label", values) for name, values in counted.graph._asdict().items()
    }
    return columns | {"times_labelled": times, "pairs": ("times_labelled", pairs[times])}
