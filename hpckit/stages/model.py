"""A fitted classifier: its decisions, and its stored form."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hpckit.distances.measure import Measure
from hpckit.distances.scaling import Scaling
from hpckit.errors import HpckitError, listing
from hpckit.stages.feasibility import denied, feasible_stages
from hpckit.stages.labels import Exemplars
from hpckit.stages.novelty import Novelty
from hpckit.stages.options import ClassifierOptions
from hpckit.stages.selection import Settings, means_of, settle, space_of, view_rule_of
from hpckit.stages.spaces import stage_slices
from hpckit.stages.views import VIEWS_PER_CHANNEL, ViewRule
from hpckit.store import folders, names
from hpckit.store.channel_kinds import DECLARED, NUMBER, kinds_of
from hpckit.store.result_store import Arrays, open_result
from hpckit.store.rotations import Rotations
from hpckit.store.trajectories import BATCH_VALUES, Trajectories

if TYPE_CHECKING:
    import xarray as xr

_PAIR_SECONDS = {"views": 1e-9, "path": 2e-11, "states": 3e-10}


class Model:
    def __init__(
        self, exemplars: Exemplars, options: ClassifierOptions, settings: Settings | None = None
    ) -> None:
        """Without `settings`, they are chosen from the exemplars."""
        self.exemplars, self.options = exemplars, options
        self.settings = settings or settle(exemplars, options)
        self._stages = stage_slices(exemplars.codes, len(exemplars.classes))
        self._rotations = Rotations.from_json(self.settings.get("rotations", {}).get("parts", []))
        self._compared = exemplars.compared(self._rotations)

    def on_channels(self, available: Sequence[str]) -> Self:
        """This model, or if it uses other channels too, one that is fitted without them."""
        trials = self.exemplars.trials
        kept = [name for name in trials.channels if names.find(name, available)]
        if not kept:
            raise HpckitError(
                f"The classifier uses {listing(trials.channels)}, and needs some of "
                f"{listing(available)}."
            )
        if len(kept) == len(trials.channels):
            return self
        exemplars = dataclasses.replace(self.exemplars, trials=trials.with_channels(kept))
        weights = self.options.weights
        if isinstance(weights, list):
            weights = dict(zip(trials.channels, weights, strict=True))
        weights = weights and {
            name: value for name, value in weights.items() if names.find(name, kept)
        }
        return type(self)(exemplars, self.options.model_copy(update={"weights": weights or None}))

    def feasible(self, trials: Trajectories) -> np.ndarray:
        return feasible_stages(self.options.rules, self.exemplars.classes, trials)

    @functools.cached_property
    def denied(self) -> int:
        """How many exemplars the rules would deny their stage."""
        return denied(self.options.rules, self.exemplars)

    def decide(self, trials: Trajectories, feasible: np.ndarray) -> Arrays:
        """For matched trials: each one's stage `code`, `distance`, `margin` and `unlike` flag."""
        width = self.settings.get("length", 1) * len(trials.channels)
        width *= VIEWS_PER_CHANNEL if self.settings.get("embedding") == "views" else 1
        most = max(1, BATCH_VALUES // max(len(self.exemplars), width))
        parts, done = [], 0
        for batch in trials.bare().batches():
            batch = batch.with_steps(values := batch.values(), None)
            batch.require_finite(values)
            batch = self._rotations.apply(batch)
            for start in range(0, len(batch), most):
                few = batch.take(slice(start, start + most))
                parts.append(self._decide(few, feasible[done : done + len(few)]))
                done += len(few)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _decide(self, trials: Trajectories, feasible: np.ndarray) -> Arrays:
        with np.errstate(over="ignore", invalid="ignore"):
            if "views" in self.settings:
                (distances, unlike), votes = self._by_views(trials), None
            else:
                distances, votes = self._measure(trials, feasible)
                unlike = self._novelty(trials)
        if not (usable := np.isfinite(distances[:, self.exemplars.codes[0]])).all():
            raise HpckitError(
                f"Trajectory {trials.ids[usable.argmin()]!r} holds values too large to square. If "
                "they mark missing data, name them with --na."
            )
        rivals, rows = np.where(feasible, distances, np.inf), np.arange(len(trials))
        leaders = feasible if votes is None else feasible & (votes == votes.max(axis=1)[:, None])
        codes = np.where(leaders, np.nan_to_num(distances), np.inf).argmin(axis=1)
        rivals[rows, codes] = np.inf
        margins = rivals.min(axis=1) - np.nan_to_num(distances[rows, codes])
        return {"code": codes, "distance": distances, "margin": margins, "unlike": unlike}

    def _by_views(self, trials: Trajectories) -> tuple[np.ndarray, np.ndarray]:
        """The distances and `unlike` flags under views, or under a rival that beat them."""
        distances, unlike = self._view_rule(trials)
        if self.settings["embedding"] != "views":
            # Far from the exemplars the rival's kernel saturates, and the widest stage would win.
            distances[~unlike] = self._to_means(trials)[~unlike]
        return distances, unlike

    @functools.cached_property
    def _view_rule(self) -> ViewRule:
        return view_rule_of(self.settings, self._compared)

    @functools.cached_property
    def _novelty(self) -> Novelty:
        return Novelty(self._compared.trials, self._stages, Scaling(**self.settings["novelty"]))

    @functools.cached_property
    def _voting_measure(self) -> Measure | None:
        if not (metric := self.options.voting_metric()):
            return None
        metric = metric.model_copy(update=self.settings.get("fitted"))
        scaling = Scaling(**self.settings["scaling"])
        return metric.measure(scaling, "float64", "cpu", [self._compared.trials])

    @functools.cached_property
    def _to_means(self) -> Callable[[Trajectories], np.ndarray]:
        space = space_of(self.settings)
        samples = space.samples(self._compared.trials)
        # About their centre, products of paths cancel far less. States must all move alike.
        centre = np.median(samples, axis=0) * (space.embedding == "path")
        samples -= centre
        means = means_of(
            self.settings, self._stages, lambda rows: space.squared(samples[rows], None)
        )

        def distances(trials: Trajectories) -> np.ndarray:
            queries = space.samples(trials)
            queries -= centre
            return np.sqrt(means(space.squared(queries, samples)))

        return distances

    def _measure(self, trials: Trajectories, feasible: np.ndarray) -> tuple[np.ndarray, Any]:
        """The distance to each stage and, under a metric, its votes."""
        if not (measure := self._voting_measure):
            return self._to_means(trials), None
        matrix, codes = measure(trials, self._compared.trials), self.exemplars.codes
        least = [matrix[:, rows].min(axis=1, initial=np.inf) for rows in self._stages]
        order = np.where(feasible[:, codes], matrix, np.inf).argsort(axis=1, kind="stable")
        voters = codes[order[:, : self.options.k], None] == np.arange(len(self._stages))
        return np.column_stack(least), voters.sum(axis=1) * feasible

    def seconds(self, trials: Trajectories) -> np.ndarray:
        """Roughly what each trial takes on one core."""
        reading = 5e-6 + 3e-9 * len(trials.channels) * trials.lengths
        if measure := self._voting_measure:
            others = measure.workloads(self.exemplars.trials).sum()
            return reading + measure.workloads(trials) * others
        space = space_of(self.settings)
        pairs = space.length**2 if space.embedding == "states" else space.width
        return (
            reading
            + 1e-9 * space.width
            + _PAIR_SECONDS[space.embedding] * pairs * len(self.exemplars)
        )

    def __getstate__(self) -> dict[str, Any]:
        rebuilt = "_to_means", "_view_rule", "stored"
        return {name: value for name, value in vars(self).items() if name not in rebuilt}

    def described(self) -> dict[str, Any]:
        """The rule in a few plain values."""
        plain = {
            name: value for name, value in self.settings.items() if not isinstance(value, dict)
        }
        known = {
            "preset": self.options.preset,
            **plain,
            "channels": [*self.exemplars.trials.channels],
            "rotations": self._rotations.described() or None,
        }
        return {name: value for name, value in known.items() if value is not None}

    @functools.cached_property
    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The variables and attributes from which `from_dataset` makes this model again."""
        trials, classes = self.exemplars.trials, self.exemplars.classes
        # Every result shares the steps with this model, so none may write to them.
        steps = trials.values().view()
        steps.flags.writeable = False
        variables = {
            "exemplar_signal": (("exemplar_step", "channel"), steps),
            "exemplar_steps": ("exemplar", trials.lengths),
            "exemplar_stage": ("exemplar", classes[self.exemplars.codes]),
            "exemplar": ("exemplar", trials.ids),
            "channel": ("channel", np.array(trials.channels, object)),
            "candidate": ("candidate", classes),
        }
        classifier = {
            "options": self.options.model_dump(mode="json", exclude_defaults=True),
            "settings": self.settings,
            "recorded": list(self.exemplars.recorded),
            "rate": self.exemplars.rate,
            "channel_kinds": kinds_of([trials]).by_channel(),
            "denied": self.denied,
        }
        return variables, self.described() | {"classifier": classifier}

    @classmethod
    def from_dataset(cls, stored: "xr.Dataset") -> Self:
        saved, channels = stored.attrs["classifier"], stored["channel"].values.tolist()
        # A classifier of format version 1 knows neither its rate nor its channels' kinds.
        kinds = dict.fromkeys(channels, NUMBER) | saved.get("channel_kinds", {})
        trials = Trajectories.end_to_end(
            stored["exemplar"].values,
            stored["exemplar_steps"].values,
            channels,
            stored["exemplar_signal"].values,
            attrs={DECLARED: kinds},
        )
        codes = stored.indexes["candidate"].get_indexer(stored["exemplar_stage"].values)
        classes, recorded = stored["candidate"].values, tuple(saved["recorded"])
        exemplars = Exemplars(trials, classes, codes, recorded, saved.get("rate"))
        model = cls(exemplars, ClassifierOptions.checked(**saved["options"]), saved["settings"])
        model.denied = saved.get("denied", 0)  # The exemplars' variables are not saved.
        return model

    @classmethod
    def load(cls, path: Path) -> Self:
        """From a saved classifier, or from a classification, which holds the one that made it."""
        kind = folders.STAGES if folders.kind_of(path) == folders.STAGES else folders.CLASSIFIER
        return cls.from_dataset(open_result(path, kind))
