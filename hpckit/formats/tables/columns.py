"""Follow one column of a table through its chunks, and learn what it is."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpckit.errors import HpckitError
from hpckit.formats.files import SourceFile
from hpckit.store.names import cleaned, folded

MISSING_WORDS = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "-nan", "null", "NULL", "None", "<NA>"]
)
CODE = re.compile(r"0\d+|\d{16,}")
"""Digits that must stay text: they have leading zeros, or are more than a float holds."""
_NUMERIC = re.compile(r"[-+\u2212($€£]*\s*[.,]?\d[\d\s.,']*([eE][-+]?\d+)?\s*[-)%°]?")
_MALFORMED_NUMBER = re.compile(_NUMERIC.pattern + r"(\s[a-zA-Z/°]{1,5})?|#[A-Z/0]+[!?]")
_CHOICES = re.compile(r"[1-9]\d?(,[1-9]\d?)+")
_MOST_CHOICES = 20
_BOOLEANS = {"true": 1.0, "false": 0.0}

Place = Callable[[int], str]
"""Describes where a row of the current chunk is, for a message."""


class Stated(NamedTuple):
    """What the form of a table says about its columns, beyond their names and values."""

    ids: tuple[str, ...] = ()
    time: str | None = None
    """Empty if no column is the time."""
    seconds_per_time_unit: float | None = None
    channels: frozenset[str] = frozenset()
    """Columns that are channels even if they never change."""


class Chunk(NamedTuple):
    """Rows of a table: `counts[k]` of them from `files[k]`. Several files come only whole."""

    files: Sequence[SourceFile]
    counts: Sequence[int]
    cells: dict[str, pd.Series]
    decimal: str = "."
    notes: tuple[str, ...] = ()
    units: Mapping[str, str] = {}
    reshape: "Callable[[Chunk], Chunk] | None" = None
    """What its header asks for, if it is read as trajectories."""
    stated: Stated = Stated()
    rows_above: int = 0
    """How many rows of its file came in earlier chunks."""
    origins: np.ndarray | None = None
    """Once it is reshaped, the number in its file of the row that each row came from."""

    @classmethod
    def of(cls, file: SourceFile, cells: dict[str, pd.Series], rows_above: int = 0) -> "Chunk":
        return cls([file], [len(next(iter(cells.values()), ()))], cells, rows_above=rows_above)

    def sources(self) -> np.ndarray:
        """The position in `files` of each row's file."""
        return np.arange(len(self.counts)).repeat(self.counts)

    def row_numbers(self) -> np.ndarray:
        """The number of each row in its file, from 0."""
        if self.origins is not None:
            return self.origins
        firsts = np.cumsum(self.counts) - self.counts
        return self.rows_above + np.arange(sum(self.counts)) - firsts.repeat(self.counts)

    def place(self, row: int) -> str:
        path = self.files[self.sources()[row]].path
        return f"{path}, data row {self.row_numbers()[row] + 1:,}"

    def from_rows(self, rows: np.ndarray, cells: dict[str, pd.Series]) -> "Chunk":
        """A chunk of these cells, whose row `k` came from this one's `rows[k]`, in rising order."""
        counts = np.bincount(self.sources()[rows], minlength=len(self.files)).tolist()
        return self._replace(counts=counts, cells=cells, origins=self.row_numbers()[rows])


def looks_numeric(text: str) -> bool:
    """Whether a person would read this as a number, however it is spelled."""
    return _NUMERIC.fullmatch(text) is not None


def may_be_choices(text: str) -> bool:
    """Whether text such as `1,3` may be the boxes that someone ticked, and no decimal number."""
    if not _CHOICES.fullmatch(text):
        return False
    choices = list(map(int, text.split(",")))
    return len(choices) > 2 or (choices[0] != choices[1] and max(choices) <= _MOST_CHOICES)


def number_in(text: str, decimal: str = ".") -> float | None:
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if "_" in text or (decimal == "," and "." in text):
        return None
    try:
        return float(text.replace("\u2212", "-").replace("\uff0e", ".").replace(decimal, "."))
    except ValueError:
        return None


def spellings(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return (codes, texts), where `texts[codes[row]]` is a cell's text, empty if missing."""
    if cells.dtype == object:
        # Ids and labels come in long runs, and comparing is cheaper than hashing.
        values = cells.values
        heads = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
        codes, distinct = pd.factorize(values[heads])
        codes = codes.repeat(np.diff(heads, append=len(values)))
    else:
        codes, distinct = cells.array.factorize()
    return codes, [*map(cleaned, distinct.tolist()), ""]


def is_blank(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind != "O":
        return cells.isna().to_numpy()
    codes, texts = spellings(cells)
    return np.array([not text for text in texts])[codes]


def blank_rows(cells: Mapping[str, pd.Series]) -> np.ndarray:
    blank: np.ndarray = np.array(True)
    for column in sorted(cells.values(), key=lambda column: column.dtype.kind == "O"):
        if not (blank := blank & is_blank(column)).any():
            break
    return blank


def number_text(number: float) -> str:
    return "" if np.isnan(number) else str(int(number)) if number.is_integer() else str(number)


def typed(texts: Sequence[str], counts: bool = False) -> np.ndarray:
    """Make whole numbers of texts that are all plainly that. `counts` allows leading zeros."""
    distinct = set(texts)
    pattern = r"[0-9]{1,15}" if counts else r"0|-?[1-9][0-9]{0,14}"
    plain = all(re.fullmatch(pattern, text) for text in distinct)
    if plain and len(set(map(int, distinct))) == len(distinct):
        return np.array(list(map(int, texts)), np.int64)
    return np.array(texts, object)


class _FirstValues:
    """The first value that each trajectory showed, until one of them shows a second."""

    def __init__(self) -> None:
        self._first = np.empty(0)
        self._last: tuple[float, int] = np.nan, -1
        self.clash: tuple[int, float, float] | None = None
        self.changes_in_a_run = False

    def add(self, values: np.ndarray, owners: np.ndarray) -> None:
        if self.changes_in_a_run:
            return
        if (unknown := np.isnan(values)).any():
            values, owners = values[~unknown], owners[~unknown]
        if not len(values):
            return
        new_value = values != np.append(self._last[0], values[:-1])
        new_owner = owners != np.append(self._last[1], owners[:-1])
        self._last = values[-1], owners[-1]
        self.changes_in_a_run = bool((new_value & ~new_owner).any())
        if self.clash:
            return
        values, owners = values[new_value | new_owner], owners[new_value | new_owner]
        first = self.up_to(int(owners.max(initial=0)) + 1)
        unseen = np.isnan(first[owners])
        first[owners[unseen]] = values[unseen]
        if len(rows := np.flatnonzero(first[owners] != values)):
            self.clash = owners[rows[0]], values[rows[0]], first[owners[rows[0]]]

    def up_to(self, count: int) -> np.ndarray:
        if count > len(self._first):
            self._first = np.concatenate([self._first, np.full(count, np.nan)])
        return self._first[:count]


class Column:
    """A column that is neither id nor time: a channel, a per-trajectory variable, or neither."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._numbers, self._texts = _FirstValues(), _FirstValues()
        self._text_codes: dict[str, int] = {}
        self._has_numbers = self._has_codes = self._meant_as_numbers = False
        self._boolean = True
        self._has_fractions, self._may_be_choices = False, True
        self._parse_error = ""

    @property
    def is_numeric(self) -> bool:
        return not self._parse_error

    @property
    def is_empty(self) -> bool:
        return self.is_numeric and not self._has_numbers

    @property
    def holds_labels(self) -> bool:
        """Whether it has only text or whole numbers, as an id does."""
        return not self._has_fractions

    @property
    def varies(self) -> bool:
        return bool(self._numbers.clash or (self._parse_error and self._texts.clash))

    @property
    def changes_in_a_run(self) -> bool:
        """Whether it changes from one row of a trajectory to the very next."""
        return self._numbers.changes_in_a_run or bool(
            self._parse_error and self._texts.changes_in_a_run
        )

    def add(self, cells: pd.Series, owners: np.ndarray, decimal: str, place: Place) -> np.ndarray:
        """Take a chunk's cells and each one's trajectory. Return their numbers, or NaN."""
        if self._parse_error and self.changes_in_a_run:
            return np.full(len(cells), np.nan)
        kind = cells.dtype.kind
        if kind in "bf" or (kind in "iu" and not np.abs(cells.array).max() > 2**53):
            numbers = cells.to_numpy(np.float64)
            self._may_be_choices = self._may_be_choices and kind != "f"
            self._boolean = self._boolean and (kind == "b" or bool(np.isnan(numbers).all()))
        else:
            numbers = self._add_texts(cells, owners, decimal, place)
        self._has_numbers = self._has_numbers or not np.isnan(numbers).all()
        if not self._has_fractions and kind not in "biu":
            self._has_fractions = bool((numbers > np.floor(numbers)).any())
        self._numbers.add(numbers, owners)
        return numbers

    def _add_texts(
        self, cells: pd.Series, owners: np.ndarray, decimal: str, place: Place
    ) -> np.ndarray:
        codes, texts = spellings(cells)
        parsed = [np.nan if text in MISSING_WORDS else number_in(text, decimal) for text in texts]
        words = np.array([number is None for number in parsed])[codes]
        if words.any() and not self._parse_error:
            row = int(words.argmax())
            word = texts[codes[row]]
            self._parse_error = f"{place(row)}, column {self.name!r}: {word!r} is not a number."
            self._meant_as_numbers = bool(_MALFORMED_NUMBER.fullmatch(word))
        self._may_be_choices = self._may_be_choices and all(
            text in MISSING_WORDS or text.isdigit() or may_be_choices(text) for text in texts
        )
        self._has_codes = self._has_codes or any(map(CODE.fullmatch, texts))
        self._boolean = self._boolean and all(t.lower() in _BOOLEANS or not t for t in texts)
        if not self._texts.changes_in_a_run:
            known = self._text_codes
            tokens = [known.setdefault(text, len(known)) if text else np.nan for text in texts]
            self._texts.add(np.array(tokens, np.float64)[codes], owners)
        return np.array(parsed, np.float64)[codes]

    def require_numeric(self) -> None:
        if self._parse_error and self._may_be_choices:
            raise HpckitError(f"{self._parse_error} If its comma marks decimals, use --decimal ,")
        if self._parse_error:
            raise HpckitError(
                f"{self._parse_error} Correct it, mark it as missing with --na, or leave the "
                "column out by naming the others with --channels."
            )

    def require_plain_text(self, ids: np.ndarray) -> None:
        """Before varying text is left out, make sure that it is no damaged channel or variable."""
        if self._has_numbers or self._meant_as_numbers:
            self.require_numeric()
        owner, *texts = self.clash(ids)
        if len({folded(text).strip(".,;!") for text in texts}) == 1:
            raise HpckitError(
                f"Trajectory {owner!r} has both {texts[0]!r} and {texts[1]!r} in column "
                f"{self.name!r}. Spell them alike."
            )

    def clash(self, ids: np.ndarray) -> tuple[str, str, str]:
        """For a column that varies: a trajectory, and two of its values."""
        if self._texts.clash:
            owner, *codes = self._texts.clash
            first, second = (list(self._text_codes)[int(code)] for code in codes)
        else:
            assert self._numbers.clash
            owner, *numbers = self._numbers.clash
            first, second = (number_text(float(number)) for number in numbers)
        return ids[int(owner)], first, second

    def per_trajectory(self, count: int) -> np.ndarray:
        numbers = self._numbers.up_to(count)
        if self._has_numbers and self._meant_as_numbers and not self._may_be_choices:
            raise HpckitError(
                f"{self._parse_error} The column's other values are numbers, so correct this one."
            )
        if self._parse_error or self._has_codes:
            texts = list(self._text_codes)
            pairs = zip(self._texts.up_to(count).tolist(), numbers.tolist(), strict=True)
            return np.array([texts[int(t)] if t == t else number_text(n) for t, n in pairs], object)
        if (np.abs(numbers) <= 2**53).all() and (numbers % 1 == 0).all():
            return numbers.astype(bool if self._boolean else np.int64)
        return numbers.copy()
