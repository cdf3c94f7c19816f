"""A study's labels and people as tables, for the owner's page and for export."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hpckit.errors import HpckitError
from hpckit.preferences.comparisons import read_comparisons
from hpckit.preferences.label_store import LabelStore
from hpckit.preferences.labelers import conduct
from hpckit.preferences.options import ColumnOptions
from hpckit.preferences.protocol import Label
from hpckit.store.export import as_text, write_csv
from hpckit.store.options import ReadOptions
from hpckit.store.trial_store import Trial, TrialStore
from hpckit.web.people import Person, people_in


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
    rows = [(own.id, own.group, own.joined, own.answers is not None, own.code) for own in people]
    table = pd.DataFrame(rows, columns=[who, group, "joined", "finished", "code"]).join(
        results, on=who
    )
    answers = pd.DataFrame([own.answers or {} for own in people]).add_prefix("answer_")
    # A code is proof of finishing, so those who have not finished have none.
    return table.assign(code=table["code"].where(table["finished"])).join(answers)


def labeler_table(labels: pd.DataFrame, people: Sequence[Person]) -> pd.DataFrame:
    own = labels.groupby("labeler")
    results = pd.DataFrame(
        {"labels": own.size(), "seconds": own["seconds"].sum(), "consistency": float("nan")}
    )
    if len(labels):
        read = read_comparisons(labels, ColumnOptions(), ReadOptions())
        results["consistency"] = pd.Series(conduct(read)[0]["consistency"], read.labelers)
    table = _people_table(people, "labeler", "condition", results)
    return table.assign(labels=table["labels"].fillna(0).astype(int))


def trial_table(trials: Sequence[Trial]) -> pd.DataFrame:
    rows = [
        {"participant": own.participant, "trial": own.number, **own.variables} for own in trials
    ]
    return pd.DataFrame(rows, columns=None if rows else ["participant", "trial", "mode", "score"])


def participant_table(trials: pd.DataFrame, people: Sequence[Person]) -> pd.DataFrame:
    own = trials.groupby("participant")
    results = pd.DataFrame({"trials": own.size(), "last_score": own["score"].last()})
    table = _people_table(people, "participant", "group", results)
    return table.assign(trials=table["trials"].fillna(0).astype(int))


def stored_table(store: LabelStore | TrialStore, of_people: bool) -> pd.DataFrame:
    if isinstance(store, TrialStore):
        trials = trial_table(store.trials())
        return participant_table(trials, people_in(store)) if of_people else trials
    labels = label_table(store.timed_labels(), people := people_in(store))
    if of_people and len(labels) and not people:
        raise HpckitError(
            f"{store.path} was not filled in a browser, so it has no table of people."
        )
    return labeler_table(labels, people) if of_people else labels


def cells(table: pd.DataFrame) -> list[list]:
    """Plain values, with None for those that are missing."""
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


def write_table(table: pd.DataFrame, path: Path) -> int:
    rows = [list(table.columns), *cells(table)]
    return write_csv(
        path, ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    )
