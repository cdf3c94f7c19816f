"""Read anyone's comparisons from a DataFrame, a table or a label store."""

import dataclasses
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xxhash

from hpckit.errors import HpckitError, listing
from hpckit.kernels.comparisons import Graph
from hpckit.preferences.label_store import LabelStore
from hpckit.preferences.options import OUTCOMES, ColumnOptions
from hpckit.preferences.pairs import pair_keys
from hpckit.preferences.protocol import Label
from hpckit.store import capacity, names
from hpckit.store.database import mark_of
from hpckit.store.export import from_text
from hpckit.store.options import ReadOptions

MAX_COMPARISONS = 200_000_000
_LABELERS = f"labeler|labeller|worker|annotator|rater|judge|{names.PERSON_WORDS}|user"
_OPTIONAL = {
    "labeler": _LABELERS,
    "check": "check|is_check|consistency_check",
    "count": "count|weight",
}
_ONE_SIDED = 20
_YES, _NO = {"true", "1", "yes", "y"}, {"false", "0", "no", "n", ""}

Place = Callable[[int], str]


@dataclasses.dataclass(frozen=True)
class Comparisons:
    items: np.ndarray
    labelers: np.ndarray
    """Empty if the table does not name them."""
    graph: Graph
    checks: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(
            self, graph=Graph._make(own[rows] for own in self.graph), checks=self.checks[rows]
        )

    def counted(self) -> Self:
        return self.take(~self.checks) if self.checks.any() else self

    def pair_keys(self) -> np.ndarray:
        return pair_keys(self.graph.left, self.graph.right, len(self.items))

    def oriented(self) -> np.ndarray:
        """The outcomes as if the lower item were always on the left."""
        return np.where(
            self.graph.left < self.graph.right, self.graph.outcome, 2 - self.graph.outcome
        )

    def firsts(self) -> np.ndarray:
        """For each row, the row of its labeler's first answer to that pair, checks aside."""
        pairs = pd.factorize(self.pair_keys())[0]
        own = pd.factorize(pairs * max(1, len(self.labelers)) + self.graph.labeler)[0]
        first, rows = (
            np.empty(own.max() + 1, np.int64),
            np.argsort(self.checks, kind="stable")[::-1],
        )
        first[own[rows]] = rows
        return first[own]

    def digest(self) -> str:
        digest = xxhash.xxh3_128(repr((self.items.tolist(), self.labelers.tolist())).encode())
        for values in *self.graph, self.checks:
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()


def _frame(source: Any, options: ColumnOptions, reading: ReadOptions) -> tuple[pd.DataFrame, Place]:
    if not isinstance(source, str | os.PathLike):
        try:
            frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(source)
        except (ValueError, TypeError) as error:
            raise HpckitError(f"Expected a DataFrame or a file of comparisons: {error}") from None
        return frame, lambda row: f"Row {frame.index[row]} of the table"
    if mark_of(path := Path(source).expanduser()):
        frame = pd.DataFrame(LabelStore(path).labels(), columns=Label._fields)
        return frame, lambda row: f"{path}, label {row + 1:,}"

    from hpckit.store.readers.columns import blank_rows
    from hpckit.store.readers.files import SourceFile
    from hpckit.store.readers.tables import chunks_of

    parts, start = [], 0
    for chunk in chunks_of([SourceFile(path)], reading, lambda _: True):
        wanted = _columns(list(chunk.cells), options).values()
        part = pd.DataFrame({name: chunk.cells[name] for name in wanted}).infer_objects()
        parts.append(part.set_axis(range(start, start + len(part)))[~blank_rows(chunk.cells)])
        if (start := start + len(part)) > MAX_COMPARISONS:
            raise HpckitError(f"{path} is past the limit of {MAX_COMPARISONS:,} comparisons.")
    frame = pd.concat(parts)
    for name, cells in frame.select_dtypes(["str", "object"]).items():
        if (guarded := cells.astype("str").str.startswith("'", na=False)).any():
            frame.loc[guarded, name] = cells[guarded].map(from_text)
    return frame, lambda row: f"{path}, data row {frame.index[row] + 1:,}"


def _columns(header: list[str], options: ColumnOptions) -> dict[str, str]:
    found = {}
    if (
        not options.given().keys() & {"left", "right"}
        and not names.find("left", header)
        and names.find("loser", header)
    ):
        options = options.model_copy(update={"left": options.winner, "right": "loser"})
    # With the winner on the left, no other column need say who won.
    for role in ("left", "right", "winner")[: 3 - (options.left == options.winner)]:
        if (name := names.find(getattr(options, role), header)) is None:
            raise HpckitError(
                f"There is no column {getattr(options, role)!r}. The table has: {listing(header)}. "
                f"Name the right one with --{role} ({role}=)."
            )
        found[role] = name
    for role, usual in _OPTIONAL.items():
        asked = getattr(options, role)
        if asked != "none" and (
            name := names.require(asked, header, "column") if asked else names.usual(header, usual)
        ):
            found[role] = name
    if len(set(found.values())) < len(found) or any(
        header.count(name) > 1 for name in found.values()
    ):
        raise HpckitError(f"Each of {listing(found)} needs one column of its own.")
    return found


def _text(value: Any) -> str:
    return (
        str(int(value)) if isinstance(value, float) and value.is_integer() else names.cleaned(value)
    )


def _coded(
    columns: list[pd.Series], place: Place, required: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Codes (column, row) into sorted values, which are text unless all cells are integers."""
    joined = pd.concat(columns, ignore_index=True) if len(columns) > 1 else columns[0]
    try:
        codes, values = pd.factorize(joined)
    except TypeError as error:
        raise HpckitError(
            f"The column {columns[0].name!r} must hold names or numbers: {error}."
        ) from None
    values = np.asarray(values)
    if values.dtype.kind not in "iu" or (codes < 0).any():
        values = np.array(
            [*map(_text, values.tolist()), ""][: len(values) + (codes < 0).any()], object
        )
        if required and (empty := values == "").any():
            column, row = divmod(int(empty[codes].argmax()), len(columns[0]))
            raise HpckitError(f"{place(row)}: the {columns[column].name} is empty.")
    merged, values = pd.factorize(pd.Series(values), sort=True)
    return merged.astype(np.uint32)[codes].reshape(len(columns), -1), np.asarray(values)


def _meanings(column: pd.Series, known: dict[str, int], place: Place, remedy: str) -> np.ndarray:
    (codes,), values = _coded([column], place, required="" not in known)
    meanings = np.array([known.get(names.folded(str(value)), -1) for value in values], np.int8)[
        codes
    ]
    if meanings.min() < 0:
        row = int(meanings.argmin())
        raise HpckitError(
            f"{place(row)}: the {column.name} is {str(values[codes[row]])!r}. {remedy}"
        )
    return meanings


def _counts(column: pd.Series, place: Place) -> np.ndarray:
    counts = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if not (usable := (counts >= 0) & (counts == np.floor(counts))).all():
        row = int(usable.argmin())
        raise HpckitError(
            f"{place(row)}: the {column.name} is {str(column.iloc[row])!r}. It must be a whole "
            "number of comparisons. To pass it over, use --count none."
        )
    if not 1 <= counts.sum() <= MAX_COMPARISONS:
        raise HpckitError(f"The counts must add up to between 1 and {MAX_COMPARISONS:,}.")
    capacity.require_memory(int(30 * counts.sum()), "This table", "Rank a part of it.")
    return counts.astype(np.int64)


def _with_both_sides(read: Comparisons) -> Comparisons:
    """A table that always puts the winner first says nothing of sides. Turn half its rows."""
    left, right, outcome, labeler = read.graph
    wins = np.bincount(outcome, minlength=3)[::2]
    if wins.min() or wins.max() < _ONE_SIDED:
        return read
    turned = np.zeros(len(left), bool)
    turned[np.argsort(labeler, kind="stable")[::2]] = True
    sides = np.where(turned, [right, left], [left, right])
    return dataclasses.replace(
        read, graph=Graph(sides[0], sides[1], np.where(turned, 2 - outcome, outcome), labeler)
    )


def read_comparisons(source: Any, options: ColumnOptions, reading: ReadOptions) -> Comparisons:
    frame, place = _frame(source, options, reading)
    header = list(map(names.cleaned, frame.columns))
    cells = {
        role: frame.iloc[:, header.index(name)] for role, name in _columns(header, options).items()
    }
    if frame.empty:
        raise HpckitError("There are no comparisons.")
    (left, right), items = _coded([cells["left"], cells["right"]], place)
    if (same := left == right).any():
        row = int(same.argmax())
        raise HpckitError(f"{place(row)}: {str(items[left[row]])!r} is compared with itself.")

    first, second, *ties = spelled = [
        re.sub(r"^(-?\d+)\.0$", r"\1", names.folded(own)) for own in options.outcomes
    ]
    if len(set(spelled)) < len(spelled):
        raise HpckitError(f"The outcomes must differ, and are: {listing(spelled)}.")
    known = {first: 0, second: len(OUTCOMES) - 1} | dict.fromkeys(ties, 1)
    remedy = (
        f"It must be one of: {listing(spelled)}. Give other spellings with --outcomes (outcomes=)."
    )
    known |= {f"{name}.0": code for name, code in known.items() if name.lstrip("-").isdigit()}
    outcome = (
        _meanings(cells["winner"], known, place, remedy)
        if "winner" in cells
        else np.zeros(len(left), np.int8)
    )
    who, labelers, checks = (
        np.zeros((1, len(left)), np.uint32),
        np.empty(0, object),
        np.zeros(len(left), bool),
    )
    if "labeler" in cells:
        who, labelers = _coded([cells["labeler"]], place)
    if "check" in cells:
        truths = dict.fromkeys(_NO, 0) | dict.fromkeys(_YES, 1)
        checks = (
            _meanings(
                cells["check"], truths, place, "It must be true or false, or use --check none."
            )
            > 0
        )

    read = Comparisons(items, labelers, Graph(left, right, outcome, who[0]), checks)
    if "count" in cells:
        read = read.take(np.arange(len(left)).repeat(_counts(cells["count"], place)))
    read, checks = _with_both_sides(read), read.checks
    if options.repeats == "check" and not len(labelers):
        raise HpckitError("To tell repeats from other people's answers, name the --labeler column.")
    if checks.any() or options.repeats == "check":
        # A check whose first answer is not in the table is the only answer, and counts.
        repeated = read.firsts() != np.arange(len(checks))
        checks = repeated if options.repeats == "check" else checks & repeated
    return dataclasses.replace(read, checks=checks)
