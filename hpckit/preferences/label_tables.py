"""Load the cells of a table of comparisons, and find how many comparisons each row stands for."""

import dataclasses
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from hpckit.errors import HpckitError
from hpckit.formats.export import from_text
from hpckit.formats.options import ReadOptions
from hpckit.preferences import label_columns
from hpckit.preferences.label_store import LabelStore
from hpckit.preferences.options import ColumnOptions
from hpckit.preferences.protocol import Label
from hpckit.store import names
from hpckit.store.database import mark_of

MAX_COMPARISONS = 200_000_000
_SAMPLE_ROWS = 1000
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclasses.dataclass(frozen=True)
class LabelTable:
    cells: dict[str, pd.Series]
    """The column of each role."""
    others: list[pd.Series]
    """Columns with no role that might hold counts."""
    has_exact_names: bool
    """Whether hpckit wrote it, so that no name is mistyped."""
    describe: Callable[[Any], str]
    """Says where the row with this index is, for a message."""

    @classmethod
    def of(cls, source: Any, options: ColumnOptions, reading: ReadOptions) -> Self:
        frame, header, describe = _loaded(source, options, reading)
        roles, kept = label_columns.roles_in(header, options), list(map(names.cleaned, frame))
        if frame.empty:
            raise HpckitError("There are no comparisons.")
        cells = {role: frame.iloc[:, kept.index(name)] for role, name in roles.items()}
        others = [
            frame.iloc[:, position]
            for position, name in enumerate(kept)
            if name not in roles.values() and _may_hold_counts(name, frame.iloc[:, position])
        ]
        return cls(cells, others, tuple(header[:5]) == Label._fields[:5], describe)

    def place(self, row: int) -> str:
        return self.describe(self.cells["left"].index[row])

    def take(self, rows: np.ndarray) -> Self:
        cells = {role: column.iloc[rows] for role, column in self.cells.items()}
        return dataclasses.replace(self, cells=cells, others=[])


def _loaded(
    source: Any, options: ColumnOptions, reading: ReadOptions
) -> tuple[pd.DataFrame, list[str], Callable[[Any], str]]:
    """The columns that matter, the whole header, and a description for a row's index."""
    if not isinstance(source, str | os.PathLike):
        try:
            frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(source)
        except (ValueError, TypeError) as error:
            raise HpckitError(f"Expected a DataFrame or a file of comparisons: {error}") from None
        return frame, list(map(names.cleaned, frame)), lambda index: f"Row {index} of the table"
    if mark_of(path := Path(source).expanduser()):
        frame = pd.DataFrame(LabelStore(path).labels(), columns=Label._fields)
        return frame, list(frame), lambda index: f"{path}, label {index + 1:,}"
    return *_read_file(path, options, reading), lambda index: f"{path}, data row {index + 1:,}"


def _read_file(
    path: Path, options: ColumnOptions, reading: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    from hpckit.formats.files import SourceFile
    from hpckit.formats.tables.columns import blank_rows
    from hpckit.formats.tables.gathering import chunks_of

    parts: list[pd.DataFrame] = []
    start = 0
    # Every cell is kept as text, so a comma that is unclear elsewhere in the table does no harm.
    reading = reading.model_copy(update={"decimal": "."})
    for chunk in chunks_of([SourceFile(path)], reading, lambda _: True):
        if not parts:
            header = list(chunk.cells)
            roles = label_columns.roles_in(header, options)
            wanted = [
                n for n in header if n in roles.values() or _may_hold_counts(n, chunk.cells[n])
            ]
            # A first row with only words passes for units. One that names two items is a label.
            if len({"", *(chunk.units.get(roles[side], "") for side in ("left", "right"))}) == 3:
                parts.append(pd.DataFrame([dict(chunk.units)], columns=wanted))
                start = 1
        part = pd.DataFrame({name: chunk.cells[name] for name in wanted}).infer_objects()
        parts.append(part.set_axis(range(start, start + len(part)))[~blank_rows(chunk.cells)])
        if (start := start + len(part)) > MAX_COMPARISONS:
            raise HpckitError(f"{path} is past the limit of {MAX_COMPARISONS:,} comparisons.")
    frame = pd.concat(parts)
    # Files that were joined end to end repeat their header.
    repeats = frame[frame[roles["left"]] == roles["left"]]
    frame = frame.drop(repeats.index[repeats[roles["right"]] == roles["right"]])
    for name, cells in frame.select_dtypes(["str", "object"]).items():
        if (guarded := cells.astype("str").str.startswith("'", na=False)).any():
            frame.loc[guarded, name] = cells[guarded].map(from_text)
    return frame, header


def _whole_numbers(column: pd.Series) -> np.ndarray:
    """NaN where a cell is anything else."""
    if column.dtype.kind in "iufb":
        numbers = column.to_numpy(float, na_value=np.nan)
    else:
        codes, values = pd.factorize(column.astype("str"))
        texts = pd.Series([names.cleaned(value) for value in values], dtype="str")
        # 2,000 may well be two thousand, and so may 2.000 beside plain digits.
        is_unclear = texts.str.fullmatch(_MAYBE_THOUSANDS) & (
            texts.str.contains(",") | texts.str.isdigit().any()
        )
        texts = texts.mask(is_unclear).str.normalize("NFKC").str.replace(",", ".")
        numbers = np.append(pd.to_numeric(texts, errors="coerce"), np.nan)[codes]
    return np.where((numbers >= 0) & (numbers == np.floor(numbers)), numbers, np.nan)


def _may_hold_counts(name: str, column: pd.Series) -> bool:
    sample = _whole_numbers(column.iloc[:_SAMPLE_ROWS].dropna())
    numbers_the_rows = len(sample) > 2 and sample[0] <= 1 and (np.diff(sample) == 1).all()
    if label_columns.is_named_like_a_count(name):
        return not (numbers_the_rows and names.plain(name) == "n")
    is_whole = bool(np.isfinite(sample).all() and (sample > 1).any())
    return is_whole and not numbers_the_rows and label_columns.may_be_a_count(name)


def counts_in(table: LabelTable, column: pd.Series, remedy: str = "") -> np.ndarray:
    counts = _whole_numbers(column)
    if (unusable := ~(counts <= MAX_COMPARISONS)).any():
        row = int(unusable.argmax())
        cell = "empty" if pd.isna(column.iloc[row]) else repr(str(column.iloc[row]))
        raise HpckitError(
            f"{table.place(row)}: the {column.name} is {cell}. It must be a whole number of "
            f"comparisons, in plain digits, up to {MAX_COMPARISONS:,}. {remedy}".strip()
        )
    return counts.astype(np.int64)


def _lists_both_results(answers: pd.DataFrame) -> bool:
    """Whether most pairs have rows for two results, as in a summary. People seldom do that."""
    if "winner" in answers:
        return bool(answers.drop(columns="winner").duplicated(keep=False).mean() > 2 / 3)
    turned = answers.rename(columns={"left": "right", "right": "left"})
    return bool(pd.concat([answers, turned]).duplicated().sum() > 2 / 3 * len(answers))


def count_column(table: LabelTable, options: ColumnOptions) -> pd.Series | None:
    """The column that says how often each row happened. One that only might is refused."""
    if "count" in table.cells or options.count == "none" or not table.others:
        return table.cells.get("count")
    answers = pd.DataFrame({role: column.array for role, column in table.cells.items()})
    is_summary = not (answers[:_SAMPLE_ROWS].duplicated().any() or answers.duplicated().any())
    named = [c for c in table.others if label_columns.is_named_like_a_count(str(c.name))]
    if is_summary and len(named) == 1:
        return named[0]
    if named or (is_summary and _lists_both_results(answers)):
        name = (named or table.others)[0].name
        raise HpckitError(
            f"The column {name!r} may say how often each row happened. If so, use --count "
            f"{name} (count=). If each row is one comparison, use --count none."
        )
    return None
