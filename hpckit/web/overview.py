"""What the owner's page shows of each study, and the files that it offers."""

import abc
import functools
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpckit.errors import listing
from hpckit.preferences.pairs import fewest_labels, labels_per_pair
from hpckit.preferences.protocol import Label
from hpckit.preferences.ranking import fit_preferences
from hpckit.stages.model import Model
from hpckit.store.importing import import_store
from hpckit.store.options import ReadOptions
from hpckit.store.trial_store import Trial
from hpckit.web import tables
from hpckit.web.flying import FlyingStudy
from hpckit.web.labelling import LabellingStudy
from hpckit.web.people import Person

_MOST_ROWS = 200


def _shown(title: str, caption: str, table: pd.DataFrame) -> dict[str, Any]:
    if len(table) > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS} of {len(table):,}."
    table = table.loc[:, ~table.columns.str.startswith("answer_")].head(_MOST_ROWS)
    return {"title": title, "caption": caption, "columns": [*table], "rows": tables.cells(table)}


def _csv(store: Any, of_people: bool, path: Path) -> None:
    tables.write_table(tables.stored_table(store, of_people), path)


def _progress(people: list[Person]) -> dict[str, Any]:
    return {"Entered": len(people), "Finished": sum(own.answers is not None for own in people)}


class Overview(abc.ABC):
    files: dict[str, Callable[[Path], None]]
    """Each writes itself to a path."""

    @abc.abstractmethod
    def snapshot(self) -> Callable[[], dict[str, Any]]:
        """Copy what is needed, and return the slow part, which gives `facts` and `tables`."""


class LabellingOverview(Overview):
    def __init__(self, study: LabellingStudy) -> None:
        self._study = study
        self.files = {
            "labels.csv": functools.partial(_csv, study.store, False),
            "people.csv": functools.partial(_csv, study.store, True),
        }

    def snapshot(self) -> Callable[[], dict[str, Any]]:
        study = self._study
        return functools.partial(self._described, study.labels.copy(), [*study.people.values()])

    def _coverage(self, name: str, labels: pd.DataFrame, labelers: pd.DataFrame) -> dict[str, Any]:
        own, members = (
            labels[~labels["check"].astype(bool)],
            labelers[labelers["condition"] == name],
        )
        own, count = own[own["labeler"].isin(members["labeler"])], len(self._study.pool.ids)
        sides = np.array(
            [own[side].map(self._study.exhibits.position_of) for side in ("left", "right")],
            np.int64,
        )
        times = labels_per_pair(sides[0], sides[1], count)
        pairs = count * (count - 1) // 2
        return {
            "condition": name,
            "entered": len(members),
            "finished": int(members["finished"].sum()),
            "trajectories_seen": f"{len(np.unique(sides)):,} of {count:,}",
            "pairs_labelled": f"{len(times):,} of {pairs:,}",
            "fewest_labels_of_a_pair": fewest_labels(times, count),
            "consistency": members["consistency"].mean(),
            "seconds_a_label": members["seconds"].sum() / (members["labels"].sum() or np.nan),
        }

    def _described(
        self, timed: list[tuple[Label, float | None]], people: list[Person]
    ) -> dict[str, Any]:
        labels = tables.label_table(timed, people)
        labelers, ranking = tables.labeler_table(labels, people), pd.DataFrame(columns=["rank"])
        caption = "Bradley-Terry scores from all conditions. For intervals, use hpckit rank."
        if len(labels):
            fit = fit_preferences(labels, intervals=False, threads=1)
            ranking = (
                fit[["rank", "score", "comparisons", "component"]].to_dataframe().reset_index()
            )
            ranking = ranking.sort_values(["component", "rank"]).rename(
                columns={"item": "trajectory"}
            )
            if fit.attrs["components"] == 1:
                del ranking["component"]
            else:
                caption += " Ranks hold only within a component."
            if "flag" in fit:
                labelers = labelers.join(fit["flag"].to_series(), on="labeler")
        conditions = [
            self._coverage(name, labels, labelers) for name in self._study.options.conditions
        ]
        unplayed = listing(
            self._study.exhibits.videos[k].name for k in sorted(self._study.unplayed)
        )
        trouble = {"Videos that did not play": unplayed} if unplayed else {}
        return {
            "facts": _progress(people) | {"Labels": len(labels)} | trouble,
            "tables": [
                _shown(
                    "Coverage",
                    "Consistency is the share of checks that got the first answer again.",
                    pd.DataFrame(conditions),
                ),
                _shown("Labelers", "The latest come first.", labelers[::-1]),
                _shown("Ranking", caption, ranking),
            ],
        }


class FlyingOverview(Overview):
    def __init__(self, study: FlyingStudy, model: Model, exemplars: str) -> None:
        """`exemplars` says in words what the model was fitted on."""
        self._study, self._model, self._exemplars = study, model, exemplars
        self._stages: dict[str, tuple[int, str, bool]] = {}
        self._classifying = threading.Lock()
        self.files = {
            "trials.zarr.zip": self._zipped,
            "trials.csv": self._trials_csv,
            "people.csv": functools.partial(_csv, study.store, True),
        }

    def _zipped(self, path: Path) -> None:
        store = path.with_suffix("")
        import_store(self._study.store.trajectories(), store, ReadOptions(), False)
        shutil.make_archive(str(store), "zip", store.parent, store.name)

    def snapshot(self) -> Callable[[], dict[str, Any]]:
        trials = [trial for own in self._study.trials.values() for trial in own]
        return functools.partial(self._described, trials, [*self._study.people.values()])

    def _classified(self, flown: list[Trial]) -> pd.DataFrame:
        """The table of trials with their stages, in the order in which they were flown."""
        with self._classifying:
            if len(flown) > len(self._stages):
                model, new = self._model, self._study.store.trajectories(len(self._stages))
                found = model.decide(model.exemplars.matched(new), model.feasible(new))
                stages = map(str, model.exemplars.classes[found["code"]])
                for name, stage, unlike in zip(
                    new.ids, stages, found["unlike"].tolist(), strict=True
                ):
                    self._stages[name] = len(self._stages), stage, unlike
        rows = [self._stages[f"{trial.participant}/{trial.number}"] for trial in flown]
        judged = pd.DataFrame(rows, columns=["order", "classified_stage", "unlike_any"])
        return tables.trial_table(flown).join(judged).sort_values("order").drop(columns="order")

    def _trials_csv(self, path: Path) -> None:
        tables.write_table(self._classified(self._study.store.trials()), path)

    def _described(self, flown: list[Trial], people: list[Person]) -> dict[str, Any]:
        trials = self._classified(flown)[::-1]
        participants = tables.participant_table(trials[::-1], people)
        latest = trials.groupby("participant")["classified_stage"].first().rename("last_stage")
        caption = f"The latest come first. Stages are judged against {self._exemplars}."
        return {
            "facts": _progress(people) | {"Trials": len(flown)},
            "tables": [
                _shown(
                    "Participants",
                    "The latest come first.",
                    participants.join(latest, on="participant")[::-1],
                ),
                _shown("Trials", caption, trials),
            ],
        }
