"""A study's labels and people as tables, for the owner's page and for export."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hpckit.errors import HpckitError
from hpckit.preferences.label_store import LabelStore
from hpckit.preferences.protocol import Label
from hpckit.preferences.public import fit_preferences
from hpckit.store.database import mark_of
from hpckit.store.trial_store import Trial, TrialStore
from hpckit.web.people import Person, people_in
from hpckit.web.platforms import ID_COLUMNS

if TYPE_CHECKING:
    import xarray as xr

CAREFUL, TOO_FEW_LABELS, TOO_FEW_LABELERS = (
    "careful",
    "too few labels to tell",
    "too few labelers to tell",
)
_LEAST_TRUST, _BEYOND_CHANCE = 0.8, 2.33
"""A guesser's agreement is this many standard errors above chance once in a hundred times."""


def label_table(
    labels: Sequence[tuple[Label, float | None]], people: Sequence[Person]
) -> pd.DataFrame:
    rows = [(*label[:6], seconds) for label, seconds in labels]
    table = pd.DataFrame(rows, columns=[*Label._fields[:6], "seconds"])
    conditions = table["labeler"].map({person.id: person.group for person in people})
    return table.assign(condition=conditions) if people else table


def _people_table(
    people: Sequence[Person], who: str, group: str, results: pd.DataFrame
) -> pd.DataFrame:
    rows = [
        (
            person.id,
            person.group,
            person.joined,
            person.answers is not None,
            # A code is proof of finishing, so those who have not finished have none.
            None if person.answers is None else person.code,
            person.finished_at,
        )
        for person in people
    ]
    table = pd.DataFrame(rows, columns=[who, group, "joined", "finished", "code", "finished_at"])
    start, end = (pd.to_datetime(table[name], utc=True) for name in ("joined", "finished_at"))
    table["minutes"] = ((end - start).dt.total_seconds() / 60).round(1)
    referrals = pd.DataFrame([person.referral for person in people])
    ids = referrals.filter(list(ID_COLUMNS)).rename(columns=ID_COLUMNS)
    answers = pd.DataFrame([person.answers or {} for person in people]).add_prefix("answer_")
    return table.join(results, on=who).join(ids).join(answers)


def _with_zeros(table: pd.DataFrame, *counts: str) -> pd.DataFrame:
    return table.assign(
        **{name: table[name].astype(float).fillna(0).astype(int) for name in counts}
    )


def ranking_of(labels: pd.DataFrame) -> "xr.Dataset | None":
    if not len(labels):
        return None
    return fit_preferences(labels, intervals=False, similar_names="different", threads=1)


def _agreement(labels: pd.DataFrame) -> pd.Series:
    """For each labeler, a z-score of how their answers follow the others' wins and losses."""
    labels = labels[~labels["check"].astype(bool)]
    signs = labels["winner"].map({"left": 1, "tie": 0, "right": -1}).to_numpy(float)
    who, names = pd.factorize(labels["labeler"])
    items = pd.factorize(np.concatenate([labels["left"], labels["right"]]))[0]
    cells = pd.factorize(items * len(names) + np.tile(who, 2))[0]

    def by_others(values: np.ndarray) -> np.ndarray:
        return np.bincount(items, values)[items] - np.bincount(cells, values)[cells]

    records = by_others(np.append(signs, -signs)) / (by_others(np.ones(len(items))) + 2)
    terms = signs * np.subtract(*records.reshape(2, -1))
    spread = np.sqrt(np.bincount(who, terms**2))
    return pd.Series(np.bincount(who, terms) / np.where(spread > 0, spread, np.inf), names)


def _flags(ranking: "xr.Dataset", labels: pd.DataFrame) -> np.ndarray | str:
    """Everybody starts with the crowd's trust, so being called careful takes evidence as well."""
    if "flag" not in ranking:
        return TOO_FEW_LABELERS
    flag, agreement = ranking["flag"].values, _agreement(labels).reindex(ranking["labeler"].values)
    is_careful = (ranking["trust"].values >= _LEAST_TRUST) & (agreement >= _BEYOND_CHANCE)
    return np.where(flag != "", flag, np.where(is_careful, CAREFUL, TOO_FEW_LABELS))


def labeler_table(
    labels: pd.DataFrame, people: Sequence[Person], ranking: "xr.Dataset | None"
) -> pd.DataFrame:
    judged = pd.DataFrame(columns=["flag", "checks", "checks_held", "consistency"])
    if ranking is not None:
        checks, consistency = ranking["repeats"].values, ranking["consistency"].values
        columns = _flags(ranking, labels), checks, np.rint(checks * consistency), consistency
        judged = pd.DataFrame(dict(zip(judged, columns, strict=True)), ranking["labeler"].values)
    groups = labels.groupby("labeler")
    work = pd.DataFrame({"labels": groups.size(), "seconds": groups["seconds"].sum().round(3)})
    table = _people_table(people, "labeler", "condition", work.join(judged))
    table["flag"] = table["flag"].fillna(TOO_FEW_LABELS)
    return _with_zeros(table, "labels", "checks", "checks_held")


def trial_table(trials: Sequence[Trial]) -> pd.DataFrame:
    rows = [
        {"participant": trial.participant, "trial": trial.number, **trial.variables}
        for trial in trials
    ]
    return pd.DataFrame(rows, columns=None if rows else ["participant", "trial", "mode", "score"])


def participant_table(trials: pd.DataFrame, people: Sequence[Person]) -> pd.DataFrame:
    """The flag says whether they touched the controls in most of their trials."""
    needed = ["participant", "score", "duration", "interruptions", "delay", "input_share"]
    groups = trials.reindex(columns=needed).groupby("participant")
    steering = groups["input_share"].median()
    results = pd.DataFrame(
        {
            "trials": groups.size(),
            "seconds": groups["duration"].sum().round(3),
            "flag": steering.dropna().gt(0).map({True: "steered", False: "no input"}),
            "last_score": groups["score"].last(),
            "interruptions": groups["interruptions"].sum(),
            "delay": groups["delay"].median().round(3),
        }
    )
    table = _people_table(people, "participant", "group", results)
    table["flag"] = table["flag"].astype(object).fillna("too few trials to tell")
    return _with_zeros(table, "trials", "interruptions")


def stored_table(store: LabelStore | TrialStore, of_people: bool) -> pd.DataFrame:
    if isinstance(store, TrialStore):
        trials = trial_table(store.trials())
        return participant_table(trials, people_in(store)) if of_people else trials
    labels = label_table(store.timed_labels(), people := people_in(store))
    if of_people and len(labels) and not people:
        raise HpckitError(
            f"{store.path} was not filled in a browser, so it has no table of people."
        )
    return labeler_table(labels, people, ranking_of(labels)) if of_people else labels


def table_at(path: Path, name: str | None = None) -> pd.DataFrame:
    """The labels of a label store or the trials of a trial store, or the "people" of either."""
    if name not in (None, "people"):
        raise HpckitError(f"{path} has no table {name!r}. Its only other table is people.")
    store = TrialStore(path) if mark_of(path) == TrialStore.MARK else LabelStore(path)
    return stored_table(store, of_people=name == "people")


def cells(table: pd.DataFrame) -> list[list]:
    """Plain values, with None for those that are missing."""
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()
