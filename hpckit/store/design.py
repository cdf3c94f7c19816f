"""The design of a study: who the people are, and which variables vary within or between them.

Trials by one person are not independent. Tests, folds and intervals all take their units from here.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.store import names
from hpckit.store.trajectories import FEATURES, FILLED, Trajectories

EACH_TRAJECTORY = "trajectory"
OCCASIONS = "period|session|visit|day|week|block"
_POPULATIONS = "group|cohort|arm|site|population|diagnosis|sex|gender"
"""A person is in only one of each."""
_QUANTITIES = "age|dose|trial|score|year|years|height|weight|speed|experience"
_LABELS = "condition|cluster|label|class|category|type|stage|mode|task|target|policy|seed|id"
_MOST_CODES = 12
_NO_GROUP = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan"]


@dataclasses.dataclass(frozen=True)
class Groups:
    labels: np.ndarray
    codes: np.ndarray
    """The position in `labels` of each trajectory's group."""

    @classmethod
    def of(cls, dataset: Trajectories, by: str) -> Self:
        """A set without the variable has each trajectory as its own group."""
        if (name := names.find(by, dataset.variables)) is None:
            return cls(dataset.ids, np.arange(len(dataset)))
        values = dataset.variables[name]
        if (absent := is_absent(values)).any():
            raise HpckitError(
                f"Trajectory {dataset.ids[absent.argmax()]!r} has no {name}. Fill it in, or leave "
                "such trajectories out with hk.select."
            )
        labels, codes = np.unique(values, return_inverse=True)
        if values.dtype != object:
            return cls(labels, codes)
        spelled: dict[str, str] = {}
        for label in labels:
            # "a" and "A", or "Aa" and "AA", may be two groups. "Manual" and "manual" are not.
            other = spelled.setdefault(names.folded(label).rstrip("."), label)
            if other != label and (len(label) > 2 or not label.isalpha()):
                raise HpckitError(
                    f"The {name} has both {other!r} and {label!r}. Spell them alike if they are "
                    "one group, and rename one if not."
                )
        order = sorted(range(len(labels)), key=lambda k: names.natural_key(labels[k]))
        return cls(labels[order], np.argsort(order)[codes])


def is_absent(values: np.ndarray) -> np.ndarray:
    return np.isin(values, _NO_GROUP) if values.dtype == object else values != values


def groups_of(datasets: Sequence[Trajectories], by: str) -> list[Groups]:
    names.require(
        by, {name: None for dataset in datasets for name in dataset.variables}, "variable"
    )
    return [Groups.of(dataset, by) for dataset in datasets]


def crossed(*columns: np.ndarray) -> np.ndarray:
    """Number the combinations of values that occur, in sorted order."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        levels, inner = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(levels) + inner, return_inverse=True)[1]
    return codes


def first_of_each(codes: np.ndarray) -> np.ndarray:
    """The first position at which each code occurs."""
    return np.unique(codes, return_index=True)[1]


@dataclasses.dataclass(frozen=True)
class Units:
    """What was sampled independently: most often people."""

    name: str
    codes: np.ndarray
    """The number of each trajectory's unit."""
    id_codes: np.ndarray
    """The number of its unit's id. Where groups each count from 1, units share an id."""
    numbered_within: tuple[str, ...] = ()
    """The variables whose groups use the same ids."""

    @classmethod
    def of(cls, dataset: Trajectories, unit: str | None = None, tested: str | None = None) -> Self:
        """`unit` names a variable whose values are the units. By default they are the people.

        Where there is only one person, or the `tested` variable names the people, the units are
        the sessions or else the trajectories.
        """
        name = unit or _default_unit(dataset, tested)
        if name == EACH_TRAJECTORY:
            return cls(name, np.arange(len(dataset)), np.arange(len(dataset)))
        ids = groups_of([dataset], name)[0].codes
        units = cls(name, ids, ids)
        for population in () if unit else _populations(dataset, name):
            values = dataset.variables[population]
            if not is_absent(values).any() and units._are_reused_across(values):
                within = *units.numbered_within, population
                units = cls(name, crossed(values, units.codes), ids, within)
        return units

    def __len__(self) -> int:
        return int(self.codes.max()) + 1

    def varies(self, values: np.ndarray) -> np.ndarray:
        """For each unit, whether its trajectories differ in these values."""
        return np.bincount(self.codes[first_of_each(crossed(self.codes, values))]) > 1

    def _are_reused_across(self, values: np.ndarray) -> bool:
        """Whether each group numbers its people anew. One or two shared ids are typing errors."""
        cells = first_of_each(crossed(self.codes, values))
        sizes = np.sort(np.unique(values[cells], return_counts=True)[1])
        return len(sizes) > 1 and 2 * self.varies(values).sum() > max(2, sizes[-2])

    def by_id(self) -> Self:
        """Take the same id for the same unit, in whatever group."""
        return type(self)(self.name, self.id_codes, self.id_codes)


def _default_unit(dataset: Trajectories, tested: str | None) -> str:
    others = [name for name in dataset.variables if name != tested]
    person = names.person_variable(others, dataset.attrs.get("id_columns", ()))
    if person and len(set(dataset.variables[person].tolist())) > 1:
        return person
    if (
        tested
        and (occasion := names.usual(others, OCCASIONS))
        and occasions_of(dataset, tested).any()
    ):
        sessions, values = Units.of(dataset, occasion), dataset.variables[tested]
        if not sessions.varies(values).any() and len(sessions) > len(np.unique(values)):
            return occasion
    return EACH_TRAJECTORY


def _populations(dataset: Trajectories, unit: str) -> list[str]:
    """The variables inside which the units may have been numbered."""
    found = [
        name for name in dataset.variables if name != unit and names.usual([name], _POPULATIONS)
    ]
    id_columns = [name for name in dataset.attrs.get("id_columns", ()) if name in dataset.variables]
    if unit in id_columns and not names.person_variable([unit]):
        # In runs/{policy}/{seed}, each policy has seeds of its own.
        found += id_columns[: id_columns.index(unit)]
    return found


def occasions_of(dataset: Trajectories, tested: str | None = None) -> np.ndarray:
    """The code of each trajectory's session, day or period, in order. All zero if none is known."""
    name = names.usual([name for name in dataset.variables if name != tested], OCCASIONS)
    if name is None or is_absent(dataset.variables[name]).any():
        return np.zeros(len(dataset), np.int64)
    return Groups.of(dataset, name).codes


def is_quantity(name: str, levels: np.ndarray) -> bool:
    """Whether a variable with these sorted values measures something, or only names groups."""
    if levels.dtype.kind not in "iuf" or not np.isfinite(levels).all():
        return False
    if names.usual([name], _QUANTITIES):
        return True
    is_whole = bool((levels % 1 == 0).all())
    is_label = names.usual([name], f"{_POPULATIONS}|{_LABELS}") or names.person_variable([name])
    are_codes = levels[0] in (0, 1) and levels[-1] - levels[0] < min(_MOST_CODES, len(levels) + 2)
    return not (is_label or (is_whole and (are_codes or names.plain(name).endswith("_id"))))


def describe_design(dataset: Trajectories) -> list[str]:
    """A few lines for a summary, or none if the data does not say who the people are."""
    try:
        units = Units.of(dataset)
    except HpckitError as error:
        return [str(error)]
    if units.name == EACH_TRAJECTORY:
        return []
    lines = [f"{len(units):,} units, by {units.name}"]
    if units.numbered_within:
        lines[0] += f", numbered anew in each {' and '.join(units.numbered_within)}"
    left_out = {units.name, FILLED, *dataset.attrs.get(FEATURES, ())}
    firsts = first_of_each(units.codes)
    places: dict[str, list[str]] = {"between them": [], "within them": []}
    for name, values in dataset.variables.items():
        known = values == values
        if name not in left_out and (values[known] != values[known][:1]).any():
            is_within = (values != values[firsts][units.codes])[known].any()
            places["within them" if is_within else "between them"].append(name)
    return lines + [f"{place}: {listing(found)}" for place, found in places.items() if found]
