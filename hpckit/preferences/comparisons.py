"""Read anyone's comparisons from a DataFrame, a table or a label store."""

import dataclasses
import re
from typing import Any, Self

import numpy as np
import pandas as pd
import xxhash

from hpckit.errors import HpckitError, listing
from hpckit.formats.options import ReadOptions
from hpckit.kernels.comparisons import Graph
from hpckit.preferences.label_columns import TALLIES
from hpckit.preferences.label_tables import MAX_COMPARISONS, LabelTable, count_column, counts_in
from hpckit.preferences.options import ColumnOptions
from hpckit.preferences.pairs import pair_keys
from hpckit.store import capacity, names

_LEFT, _TIE, _RIGHT, _UNKNOWN = 0, 1, 2, -1
_OTHER_TIES = "draw", "equal", "same", "tie (bothbad)"
_ONE_SIDED = 20
_TRUTHS = {"true": 1, "1": 1, "yes": 1, "y": 1, "false": 0, "0": 0, "no": 0, "n": 0, "": 0}
_RESPELLED_NUMBER = re.compile(r"-?\d{1,15}([.,]0+|(\.\d+)?e\+\d\d)")


@dataclasses.dataclass(frozen=True)
class Comparisons:
    items: np.ndarray
    labelers: np.ndarray
    """Empty if the table does not name them."""
    graph: Graph
    checks: np.ndarray
    notes: tuple[str, ...] = ()
    """On how the table was read."""

    def take(self, rows: np.ndarray) -> Self:
        graph = Graph._make(column[rows] for column in self.graph)
        return dataclasses.replace(self, graph=graph, checks=self.checks[rows])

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
        keys = pd.factorize(pairs * max(1, len(self.labelers)) + self.graph.labeler)[0]
        rows = np.argsort(self.checks, kind="stable")[::-1]
        first = np.empty(keys.max() + 1, np.int64)
        first[keys[rows]] = rows
        return first[keys]

    def digest(self) -> str:
        digest = xxhash.xxh3_128(repr((self.items.tolist(), self.labelers.tolist())).encode())
        for values in *self.graph, self.checks:
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()


def _text(value: Any) -> str:
    return (
        str(int(value)) if isinstance(value, float) and value.is_integer() else names.cleaned(value)
    )


def _coded(
    table: LabelTable, columns: list[pd.Series], required: bool = True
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
        # Most columns hold only text, which need not be asked one cell at a time what it is.
        as_text = names.cleaned if isinstance(joined.dtype, pd.StringDtype) else _text
        empty_cell = [""] if (codes < 0).any() else []
        values = np.array([*map(as_text, values.tolist()), *empty_cell], object)
        if required and (empty := values == "").any():
            column, row = divmod(int(empty[codes].argmax()), len(columns[0]))
            raise HpckitError(f"{table.place(row)}: the {columns[column].name} is empty.")
    merged, values = pd.factorize(pd.Series(values), sort=True)
    return merged.astype(np.uint32)[codes].reshape(len(columns), -1), np.asarray(values)


def _spelling(value: Any) -> str:
    """A cell without its letter case, doubled spaces and full stop, and 1.0 or 1E+00 as 1."""
    text = " ".join(names.folded(str(value)).split())
    if text[:1] <= "9" and _RESPELLED_NUMBER.fullmatch(text):
        return _text(float(text.replace(",", ".")))
    return text.removesuffix(".")


def _named(
    table: LabelTable, roles: list[str], options: ColumnOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Like `_coded`, for items or labelers, whose names people may have typed in several ways."""
    codes, values = _coded(table, [table.cells[role] for role in roles])
    if values.dtype.kind in "iu" or table.has_exact_names or options.similar_names == "different":
        return codes, values
    groups = pd.factorize(np.array([_spelling(value) for value in values], object))[0]
    if groups.max() + 1 == len(values):
        return codes, values
    if options.similar_names is None:
        first, second, *_ = values[groups == np.bincount(groups).argmax()]
        raise HpckitError(
            f"The table has both {first!r} and {second!r}. Say whether such names are the same "
            "with --similar-names same or --similar-names different (similar_names=)."
        )
    return groups.astype(np.uint32)[codes], values[np.unique(groups, return_index=True)[1]]


def _meanings(codes: np.ndarray, values: np.ndarray, known: dict[str, int]) -> np.ndarray:
    return np.array([known.get(_spelling(value), _UNKNOWN) for value in values], np.int8)[codes]


def _require_known(table: LabelTable, role: str, meanings: np.ndarray, remedy: str) -> None:
    if meanings.min() == _UNKNOWN:
        row, column = int(meanings.argmin()), table.cells[role]
        raise HpckitError(
            f"{table.place(row)}: the {column.name} is {_text(column.iloc[row])!r}. {remedy}"
        )


def _winners(
    table: LabelTable, sides: np.ndarray, items: np.ndarray, options: ColumnOptions
) -> np.ndarray:
    """The whole column names either the side that won or the item. Both may say that it tied."""
    left, right, *ties = spelled = [_spelling(word) for word in options.outcomes]
    if len(set(spelled)) < len(spelled):
        raise HpckitError(f"The outcomes must differ, and are: {listing(spelled)}.")
    known = {left: _LEFT, right: _RIGHT} | dict.fromkeys(ties, _TIE)
    if "outcomes" not in options.given():
        headings = (_spelling(table.cells[side].name) for side in ("left", "right"))
        known = dict(zip(headings, (_LEFT, _RIGHT), strict=True)) | known
        known |= dict.fromkeys(_OTHER_TIES, _TIE)
    (codes,), values = _coded(table, [table.cells["winner"]])
    by_side = _meanings(codes, values, known)
    if by_side.min() != _UNKNOWN:
        return by_side

    exact = {str(item): code for code, item in enumerate(items)}
    loose = {_spelling(item): code for item, code in exact.items()}
    winners = np.array([exact.get(str(v), loose.get(_spelling(v), _UNKNOWN)) for v in values])[
        codes
    ]
    by_name = np.select(
        [winners == sides[0], winners == sides[1], by_side == _TIE], [_LEFT, _RIGHT, _TIE], _UNKNOWN
    )
    outcomes = min(by_side, by_name, key=lambda reading: (reading == _UNKNOWN).sum())
    remedy = (
        f"The column must say {listing(spelled)} throughout, or name one of each row's two items. "
        "Give other spellings with --outcomes (outcomes=)."
    )
    _require_known(table, "winner", outcomes, remedy)
    return outcomes.astype(np.int8)


def _checks(table: LabelTable) -> np.ndarray:
    if "check" not in table.cells:
        return np.zeros(len(table.cells["left"]), bool)
    (codes,), values = _coded(table, [table.cells["check"]], required=False)
    truths = _meanings(codes, values, _TRUTHS)
    _require_known(table, "check", truths, "It must be true or false, or use --check none.")
    return truths > 0


def _tallies(table: LabelTable, options: ColumnOptions) -> tuple[np.ndarray | None, list[str]]:
    """How often each row happened, as (row, 1) or (row, outcome), and the columns that say so."""
    if TALLIES[0] in table.cells:
        columns = [table.cells.get(role) for role in TALLIES]
        none = np.zeros(len(table.cells["left"]), np.int64)
        counts = np.column_stack([none if c is None else counts_in(table, c) for c in columns])
    elif (column := count_column(table, options)) is not None:
        columns = [column]
        counts = counts_in(table, column, "To pass it over, use --count none.")[:, None]
    else:
        return None, []
    if not 1 <= counts.sum() <= MAX_COMPARISONS:
        raise HpckitError(f"The counts must add up to between 1 and {MAX_COMPARISONS:,}.")
    capacity.require_memory(int(30 * counts.sum()), "This table", "Rank a part of it.")
    return counts, [str(column.name) for column in columns if column is not None]


def _with_both_sides(read: Comparisons) -> Comparisons:
    """A table that always puts the winner first says nothing of sides. Turn half its rows."""
    left, right, outcome, labeler = read.graph
    wins = [np.count_nonzero(outcome == side) for side in (_LEFT, _RIGHT)]
    if min(wins) or max(wins) < _ONE_SIDED:
        return read
    turned = np.zeros(len(left), bool)
    turned[np.argsort(labeler, kind="stable")[::2]] = True
    sides = np.where(turned, [right, left], [left, right])
    return dataclasses.replace(
        read, graph=Graph(sides[0], sides[1], np.where(turned, 2 - outcome, outcome), labeler)
    )


def read_comparisons(source: Any, options: ColumnOptions, reading: ReadOptions) -> Comparisons:
    table = LabelTable.of(source, options, reading)
    counts, count_names = _tallies(table, options)
    if counts is not None:
        # A full cross-table also lists what never happened, such as an item against itself.
        rows, columns = np.nonzero(counts)
        table = table.take(rows)
    sides, items = _named(table, ["left", "right"], options)
    left, right = sides
    if (same := left == right).any():
        row = int(same.argmax())
        raise HpckitError(f"{table.place(row)}: {str(items[left[row]])!r} is compared with itself.")

    if "winner" in table.cells:
        outcome = _winners(table, sides, items, options)
    elif TALLIES[0] in table.cells:
        outcome = columns.astype(np.int8)
    else:
        outcome = np.full(len(left), _LEFT, np.int8)
    who, labelers = np.zeros(len(left), np.uint32), np.empty(0, object)
    if "labeler" in table.cells:
        (who,), labelers = _named(table, ["labeler"], options)

    read = Comparisons(items, labelers, Graph(left, right, outcome, who), _checks(table))
    if counts is not None:
        read = dataclasses.replace(
            read.take(np.arange(len(left)).repeat(counts[rows, columns])),
            notes=(f"The numbers of comparisons were read from: {listing(count_names)}.",),
        )
    read, checks = _with_both_sides(read), read.checks
    if options.repeats == "check" and not len(labelers):
        raise HpckitError("To tell repeats from other people's answers, name the --labeler column.")
    if checks.any() or options.repeats == "check":
        # A check whose first answer is not in the table is the only answer, and counts.
        repeated = read.firsts() != np.arange(len(checks))
        checks = repeated if options.repeats == "check" else checks & repeated
    return dataclasses.replace(read, checks=checks)
