"""Find the table in a text file: its separator, header, decimal mark and columns of text."""

import codecs
import csv
import dataclasses
import io
import itertools
import re
import statistics
from collections import Counter

from hpckit.errors import HpckitError
from hpckit.store.names import cleaned
from hpckit.store.options import ReadOptions
from hpckit.store.readers.columns import CODE, MISSING_WORDS, looks_numeric
from hpckit.store.readers.files import SourceFile
from hpckit.store.trajectories import numbered

HEAD_BYTES = 1 << 20
MAX_COLUMNS = 10_000
SPACES = " "
_SAMPLE_LINES = 200
_NOT_A_UNIT = re.compile(r"^#.|(?<![a-z^*-])[0-9]|[04-9]")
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
    units: dict[str, str]


def layout_of(file: SourceFile, head: bytes, options: ReadOptions) -> Layout:
    """`head` is the file's first `HEAD_BYTES`."""
    try:
        text = codecs.getincrementaldecoder(options.encoding)().decode(head)
    except LookupError:
        raise HpckitError(f"There is no text encoding {options.encoding!r}.") from None
    lines = list(itertools.islice(io.StringIO(text, newline=""), _SAMPLE_LINES))
    if len(head) == HEAD_BYTES and len(lines) < _SAMPLE_LINES:
        lines.pop()
        if len(lines) < 2:
            raise HpckitError(f"{file.path} has lines too long for a table: the limit is 512 kB.")
    try:
        return _find_layout(file, lines, options)
    except csv.Error as error:
        raise HpckitError(f"{file.path} is not a table: {error}.") from None


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with the number of lines above its end."""
    lines = [line.lstrip("\ufeff") for line in lines]
    if separator == SPACES:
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
    return best if regularity(best) else SPACES if regularity(SPACES) > 0.5 else ","


def _find_layout(file: SourceFile, lines: list[str], options: ReadOptions) -> Layout:
    separator = options.separator or _find_separator(lines)
    rows = _rows(lines, separator)
    if not rows:
        raise HpckitError(f"{file.path} is empty.")
    header = _find_header([row for _, row in rows])
    notes, units = [], {}
    if header is None:
        names, first = list(numbered(len(rows[0][1]))), 0
    else:
        names, first = rows[header][1], header + 1
        names[0] = names[0].removeprefix("# ").strip()
        notes += [f"{header} row(s) above the header skipped"] * bool(header)
        if _is_units_row(rows[first : first + 20]):
            notes.append(f"a row of units skipped: {separator.join(rows[first][1])}")
            units = {n: unit for n, unit in zip(names, rows[first][1], strict=False) if unit}
            first += 1
    if first == len(rows):
        raise HpckitError(f"{file.path} has a header and no rows of data.")
    if len(names) > MAX_COLUMNS:
        raise HpckitError(f"{file.path} has {len(names):,} columns: the limit is {MAX_COLUMNS:,}.")
    names = [name or f"unnamed {position + 1}" for position, name in enumerate(names)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise HpckitError(
            f"{file.path} has {count} columns named {name!r}. It needs one row of distinct names."
        )

    columns = list(itertools.zip_longest(*(row for _, row in rows[first:]), fillvalue=""))
    skipped = rows[first - 1][0] if first else 0
    return Layout(
        separator,
        tuple(names),
        "".join(lines[:skipped]).encode(options.encoding),
        skipped,
        options.decimal or _find_decimal(file, columns, separator),
        frozenset(k for k, cells in enumerate(columns[: len(names)]) if _is_text(cells, options)),
        tuple(notes),
        units,
    )


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell]


def _find_header(rows: list[list[str]]) -> int | None:
    """The row of names above the data. Titles and notes may stand above it, and units below."""
    tail = rows[len(rows) // 2 :]
    span = statistics.median_low(len(_filled(row)) for row in tail)
    wide = [k for k, row in enumerate(rows) if len(_filled(row)) + (not row[0]) >= span]
    columns = enumerate(itertools.zip_longest(*tail, fillvalue=""))
    numeric = [k for k, cells in columns if 2 * sum(map(looks_numeric, cells)) >= len(cells)]

    def is_wordy(position: int) -> bool:
        return not any(map(looks_numeric, rows[position]))

    def is_data(position: int) -> bool:
        cells = [rows[position][k] for k in numeric if k < len(rows[position])]
        return not is_wordy(position) and all(looks_numeric(c) or c in MISSING_WORDS for c in cells)

    for order, position in enumerate(wide):
        names = _filled(rows[position])
        if tuple(names) == numbered(len(names)) and len(names) > 1:
            return position
        if all(map(looks_numeric, names)) or (numeric and is_data(position)):
            return position - 1 if position and is_wordy(position - 1) else None
        # Notes such as "Rate, 60" and rows of group names give way to a full row of words.
        partial = not is_wordy(position) or len(set(names)) < len(names) or len(names) < span
        if not (partial and numeric and any(map(is_wordy, wide[order + 1 : order + 2]))):
            return position
    return None


def _is_units_row(rows: list[tuple[int, list[str]]]) -> bool:
    """Whether the first of these rows has only words where those below it have numbers."""
    if len(rows) < 2 or any(map(_NOT_A_UNIT.search, rows[0][1])):
        return False
    columns = itertools.zip_longest(*(row for _, row in rows), fillvalue="")
    units = [top for top, *cells in columns if all(map(looks_numeric, cells))]
    return sum(unit not in MISSING_WORDS for unit in units) >= min(2, len(units)) > 0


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


def _is_text(cells: tuple[str, ...], options: ReadOptions) -> bool:
    """Whether parsing would spoil these cells: they are words, or codes such as 007."""
    given = [cell for cell in cells if cell not in MISSING_WORDS and cell not in (options.na or ())]
    return bool(given) and (not any(map(looks_numeric, given)) or any(map(CODE.fullmatch, given)))
