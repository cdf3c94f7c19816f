"""What the owner's page shows of each study, and the files that it offers."""

import abc
import collections
import functools
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hpckit.formats.datasets import write
from hpckit.formats.export import write_table
from hpckit.preferences.pairs import fewest_labels, labels_per_pair
from hpckit.preferences.protocol import Label
from hpckit.stages.model import Model
from hpckit.store.trial_store import Trial
from hpckit.web import tables
from hpckit.web.flying import FlyingStudy
from hpckit.web.labelling import LabellingStudy
from hpckit.web.paging import Listing
from hpckit.web.people import Person

if TYPE_CHECKING:
    import xarray as xr

Description = tuple[dict[str, Any], list[Listing]]
"""The headline figures, and the tables."""


def _csv(store: Any, of_people: bool, path: Path) -> None:
    write_table(path, tables.stored_table(store, of_people))


def _progress(people: list[Person]) -> dict[str, Any]:
    return {
        "Entered": len(people),
        "Finished": sum(person.answers is not None for person in people),
    }


class Overview(abc.ABC):
    files: dict[str, Callable[[Path], None]]
    """Each writes itself to a path."""

    @abc.abstractmethod
    def snapshot(self) -> Callable[[], Description]:
        """Copy what is needed, and return the slow part."""


class LabellingOverview(Overview):
    def __init__(self, study: LabellingStudy) -> None:
        self._study = study
        self.files = {
            "labels.csv": functools.partial(_csv, study.store, False),
            "people.csv": functools.partial(_csv, study.store, True),
        }

    def snapshot(self) -> Callable[[], Description]:
        study = self._study
        return functools.partial(self._described, study.labels.copy(), [*study.people.values()])

    def _coverage(self, name: str, labels: pd.DataFrame, labelers: pd.DataFrame) -> dict[str, Any]:
        members, count = labelers[labelers["condition"] == name], len(self._study.pool.ids)
        counted = labels[~labels["check"].astype(bool) & labels["labeler"].isin(members["labeler"])]
        sides = np.array(
            [counted[side].map(self._study.exhibits.position_of) for side in ("left", "right")],
            np.int64,
        )
        times = labels_per_pair(sides[0], sides[1], count)
        pairs = count * (count - 1) // 2
        held, checks = members["checks_held"].sum(), members["checks"].sum()
        return {
            "condition": name,
            "entered": len(members),
            "finished": int(members["finished"].sum()),
            "trajectories_seen": f"{len(np.unique(sides)):,} of {count:,}",
            "pairs_labelled": f"{len(times):,} of {pairs:,}",
            "fewest_labels_of_a_pair": fewest_labels(times, count),
            "checks_held": f"{held:,} of {checks:,}",
            "consistency": held / (checks or np.nan),
            "seconds_a_label": members["seconds"].sum() / (members["labels"].sum() or np.nan),
        }

    def _unplayed(self, people: list[Person]) -> pd.DataFrame:
        exhibits = self._study.exhibits
        clips = exhibits.videos.clips if exhibits.videos else []
        reports = collections.Counter(
            name for person in people for name in person.progress.get("unplayed", ())
        )
        rows = [
            (str(clips[exhibits.position_of[name]].path), name, count)
            for name, count in reports.most_common()
        ]
        return pd.DataFrame(rows, columns=["file", "trajectory", "labelers_affected"])

    def _described(
        self, timed: list[tuple[Label, float | None]], people: list[Person]
    ) -> Description:
        labels = tables.label_table(timed, people)
        labelers = tables.labeler_table(labels, people, ranking := tables.ranking_of(labels))
        coverage = pd.DataFrame(
            [self._coverage(name, labels, labelers) for name in self._study.options.conditions]
        )
        return _progress(people) | {"Labels": len(labels)}, [
            Listing(
                "unplayed",
                "Videos that did not play",
                "Their pairs were passed over. If everybody is affected, the file is damaged.",
                self._unplayed(people),
            ),
            Listing(
                "coverage",
                "Coverage",
                "A check holds if it gets the first answer again. Consistency is the share of all "
                "the condition's checks that held.",
                coverage,
            ),
            Listing("people", "Labelers", "The latest come first.", labelers[::-1]),
            _ranking_listing(ranking),
        ]


def _ranking_listing(ranking: "xr.Dataset | None") -> Listing:
    caption = "Bradley-Terry scores from all conditions. For intervals, use hpckit rank."
    if ranking is None:
        return Listing("ranking", "Ranking", caption, pd.DataFrame(columns=["rank"]))
    table = ranking[["rank", "score", "comparisons", "component"]].to_dataframe().reset_index()
    table = table.sort_values(["component", "rank"]).rename(columns={"item": "trajectory"})
    if ranking.attrs["components"] == 1:
        del table["component"]
    else:
        caption += " Ranks hold only within a group that comparisons connect."
    return Listing("ranking", "Ranking", caption, table)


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
        write(self._study.store.trajectories(), store)
        shutil.make_archive(str(store), "zip", store.parent, store.name)

    def snapshot(self) -> Callable[[], Description]:
        trials = [trial for flown in self._study.trials.values() for trial in flown]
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
        write_table(path, self._classified(self._study.store.trials()))

    def _described(self, flown: list[Trial], people: list[Person]) -> Description:
        trials = self._classified(flown)[::-1]
        participants = tables.participant_table(trials[::-1], people)
        latest = trials.groupby("participant")["classified_stage"].first().rename("last_stage")
        caption = f"The latest come first. Stages are judged against {self._exemplars}."
        participants = participants.join(latest, on="participant")[::-1]
        return _progress(people) | {"Trials": len(flown)}, [
            Listing("people", "Participants", "The latest come first.", participants),
            Listing("trials", "Trials", caption, trials),
        ]
