"""CSV, TSV and their kin: find the table in the text, then stream it through pandas."""

import codecs
import csv
import dataclasses
import io
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator

import pandas as pd

from hpckit.errors import HpckitError
from hpckit.store.names import cleaned
from hpckit.store.options import ReadOptions
from hpckit.store.readers.columns import CODE, MISSING_WORDS, looks_numeric
from hpckit.store.readers.files import SourceFile
from hpckit.store.trajectories import numbered

MAX_COLUMNS = 10_000
_HEAD_BYTES = 1 << 20
_SAMPLE_LINES = 200
_CHUNK_VALUES = 200_000
_SPACES = " "
_COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_POINT_NUMBER = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclasses.dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]
    preamble: bytes
    """All the text above the first row of data."""
    preamble_lines: int
    decimal: str | None
    """None while no number has shown it."""
    text_columns: frozenset[int]
    notes: tuple[str, ...]


class DelimitedReader:
    """Reads files in turn. A file that starts like the one before it takes the same layout."""

    def __init__(self, options: ReadOptions, keep_as_text: Callable[[str], bool]) -> None:
        try:
            utf8 = codecs.lookup(options.encoding).name == "utf-8"
        except LookupError:
            raise HpckitError(f"There is no text encoding {options.encoding!r}.") from None
        self._options, self._keep_as_text = options, keep_as_text
        self._encoding = options.encoding if not utf8 else "utf-8"
        self.layout: Layout | None = None

    def chunks(self, file: SourceFile) -> Iterator[dict[str, pd.Series]]:
        layout = self.layout = self._layout_of(file)
        width = len(layout.names)
        as_text = layout.text_columns | {
            position for position, name in enumerate(layout.names) if self._keep_as_text(name)
        }
        with file.open() as stream:
            for frame in pd.read_csv(
                stream,
                sep=r"\s+" if layout.separator == _SPACES else layout.separator,
                decimal=layout.decimal or ".",
                encoding=self._encoding,
                skiprows=layout.preamble_lines,
                # One column more than the header has, to catch the rows that overflow it.
                names=range(width + 1),
                skipinitialspace=True,
                dtype=dict.fromkeys(as_text, str),
                keep_default_na=False,
                na_values={k: [""] if k in as_text else MISSING_WORDS for k in range(width + 1)},
                chunksize=_chunk_rows(width),
                low_memory=False,
            ):
                *columns, overflow = (column for _, column in frame.items())
                if not isinstance(frame.index, pd.RangeIndex) or overflow.count():
                    raise HpckitError(
                        f"{file.path}, data row {_first_overflow(overflow):,}: there are more "
                        f"fields than the header's {width}. Quote values that hold the separator."
                    )
                yield dict(zip(layout.names, columns, strict=True))

    def _layout_of(self, file: SourceFile) -> Layout:
        known = self.layout
        if known and known.preamble and known.decimal:
            with file.open() as stream:
                if stream.read(len(known.preamble)) == known.preamble:
                    return known
        with file.open() as stream:
            head = stream.read(_HEAD_BYTES)
            text = codecs.getincrementaldecoder(self._encoding)().decode(head)
        lines = list(itertools.islice(io.StringIO(text, newline=""), _SAMPLE_LINES))
        if len(head) == _HEAD_BYTES and len(lines) < _SAMPLE_LINES:
            lines.pop()
            if len(lines) < 2:
                raise HpckitError(
                    f"{file.path} has lines too long for a table: the limit is 512 kB."
                )
        try:
            return _find_layout(file, lines, self._options)
        except csv.Error as error:
            raise HpckitError(f"{file.path} is not a table: {error}.") from None


def _chunk_rows(width: int) -> int:
    """Few enough that a chunk stays in the CPU's cache."""
    return max(256, _CHUNK_VALUES // width)


def _first_overflow(overflow: pd.Series) -> int:
    return (
        int(overflow.first_valid_index()) + 1
        if overflow.index.inferred_type == "integer" and overflow.count()
        else 1
    )


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with the number of lines above its end."""
    lines = [line.lstrip("\ufeff") for line in lines]
    if separator == _SPACES:
        lines = [line.strip().removeprefix("# ") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [(count, [cleaned(cell) for cell in row]) for count, row in enumerate(reader, 1)]
    return [(count, row) for count, row in rows if any(row)]


def _find_separator(lines: list[str]) -> str:
    def regularity(separator: str) -> float:
        """The share of rows with the usual width, which the header must have too."""
        rows = [row for _, row in _rows(lines, separator)]
        if not rows:
            return 0
        width = statistics.mode(len(row) for row in reversed(rows))
        return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0

    # Commas go last among equals: beside another separator they are decimal marks.
    best = max("\t;|,", key=regularity)
    return best if regularity(best) else _SPACES if regularity(_SPACES) > 0.5 else ","


def _find_layout(file: SourceFile, lines: list[str], options: ReadOptions) -> Layout:
    separator = options.separator or _find_separator(lines)
    rows = _rows(lines, separator)
    if not rows:
        raise HpckitError(f"{file.path} is empty.")
    header = _find_header([row for _, row in rows])
    notes = []
    if header is None:
        names, first = list(numbered(len(rows[0][1]))), 0
    else:
        names, first = rows[header][1], header + 1
        names[0] = names[0].removeprefix("# ").strip()
        notes += [f"{header} row(s) above the header skipped"] * bool(header)
        if _is_units_row(rows[first : first + 20]):
            notes.append(f"a row of units skipped: {separator.join(rows[first][1])}")
            first += 1
    if first == len(rows):
        raise HpckitError(f"{file.path} has a header and no rows of data.")
    if len(names) > MAX_COLUMNS:
        raise HpckitError(f"{file.path} has {len(names):,} columns: the limit is {MAX_COLUMNS:,}.")
    names = [name or f"unnamed {position + 1}" for position, name in enumerate(names)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise HpckitError(f"{file.path} has {count} columns named {name!r}. Rename them.")

    columns = list(itertools.zip_longest(*(row for _, row in rows[first:]), fillvalue=""))
    skipped = rows[first - 1][0] if first else 0
    return Layout(
        separator,
        tuple(names),
        "".join(lines[:skipped]).encode(options.encoding),
        skipped,
        options.decimal or _find_decimal(file, columns, separator),
        frozenset(k for k, cells in enumerate(columns[: len(names)]) if _is_text(cells)),
        tuple(notes),
    )


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell]


def _find_header(rows: list[list[str]]) -> int | None:
    """The first row of distinct names that spans the data. Titles and notes are narrower."""
    tail = rows[len(rows) // 2 :]
    span = statistics.median_low(len(_filled(row)) for row in tail)
    wide = [k for k, row in enumerate(rows) if len(_filled(row)) + (not row[0]) >= span]
    for position, following in zip(wide, [*wide[1:], None], strict=True):
        names = _filled(rows[position])
        numbers = sum(map(looks_numeric, names))
        if tuple(names) == numbered(len(names)) and len(names) > 1:
            return position
        if numbers == len(names):
            return None if position == 0 else position - 1
        # Above the header may stand notes such as "Rate, 60", and a row of group names.
        wordy_next = following is not None and not any(map(looks_numeric, rows[following]))
        partial = numbers or len(set(names)) < len(names) or len(names) < span
        if not (partial and wordy_next and any(any(map(looks_numeric, row)) for row in tail)):
            return position
    return None


def _is_units_row(rows: list[tuple[int, list[str]]]) -> bool:
    """Whether the first of these rows has only words where those below it have numbers."""
    if len(rows) < 2 or any(map(looks_numeric, rows[0][1])):
        return False
    columns = itertools.zip_longest(*(row for _, row in rows), fillvalue="")
    units = [top for top, *cells in columns if all(map(looks_numeric, cells))]
    return sum(unit not in MISSING_WORDS for unit in units) > min(1, len(units) - 1) >= 0


def _find_decimal(file: SourceFile, columns: list[tuple[str, ...]], separator: str) -> str | None:
    cells = [cell for column in columns for cell in column]
    if any(map(_POINT_NUMBER.fullmatch, cells)) and separator == ",":
        return "."
    commas = list(filter(_COMMA_NUMBER.fullmatch, cells))
    if not all(map(_MAYBE_THOUSANDS.fullmatch, commas)):
        return ","
    if any(map(_POINT_NUMBER.fullmatch, cells)):
        return "."
    if commas:
        raise HpckitError(
            f"{file.path}: the comma in {commas[0]} may mark decimals or thousands. Use "
            "--decimal , for decimals, or save the numbers without thousands marks."
        )
    return "." if separator == "," else None


def _is_text(cells: tuple[str, ...]) -> bool:
    """Whether parsing would spoil these cells: they are words, or codes such as 007."""
    given = [cell for cell in cells if cell not in MISSING_WORDS]
    return bool(given) and (not any(map(looks_numeric, given)) or any(map(CODE.fullmatch, given)))
