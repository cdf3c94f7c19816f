"""Find the table in a text file: its separator, header, decimal mark and columns of text."""

import codecs
import csv
import dataclasses
import io
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Callable, Mapping

from hpckit.errors import HpckitError
from hpckit.formats.dialects import all_dialects
from hpckit.formats.files import SourceFile
from hpckit.formats.options import ReadOptions
from hpckit.formats.tables.columns import (
    CODE,
    MISSING_WORDS,
    Chunk,
    looks_numeric,
    may_be_choices,
    number_in,
)
from hpckit.formats.tables.headers import SPACES, Header, Row, Sample, grouped_names, rows_in
from hpckit.store.trajectories import numbered

HEAD_BYTES = 1 << 20
MAX_COLUMNS = 10_000
_SAMPLE_LINES = 200
_NOT_A_UNIT = re.compile(r"^#.|(?<![a-z^*-])[0-9]|[04-9]")
_USUAL_UNIT = re.compile(
    r"[(\[]?(([mckµμu]?[msgnv]|n[.* ]?m+|sec|deg|degrees|°|rad|px|pixels|hz|%)(/\S+)?|-)?[)\]]?",
    re.IGNORECASE,
)
_COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_POINT_NUMBER = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclasses.dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]
    preamble: bytes | None
    """All the text above the first row of data. None if the data is only a part of the rest."""
    preamble_lines: int
    decimal: str | None
    """None while no number has shown it."""
    text_columns: frozenset[int]
    notes: tuple[str, ...]
    units: Mapping[str, str]
    row_count: int | None
    line_end: str | None
    """Given if it is a bare CR, after which pandas miscounts the empty lines that it skips."""
    reshape: Callable[[Chunk], Chunk] | None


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


def _find_separator(lines: list[str]) -> str:
    def regularity(separator: str) -> float:
        """The share of rows with the usual width, which the header must have too."""
        if not any(separator in line for line in lines):
            return 0
        rows = [row.cells for row in rows_in(lines, separator)]
        if not rows:
            return 0
        width = statistics.mode(len(row) for row in reversed(rows))
        return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0

    # Commas go last among equals: beside another separator they are decimal marks.
    best = max("\t;|,", key=regularity)
    return best if regularity(best) else SPACES if regularity(SPACES) > 0.5 else ","


def _find_layout(file: SourceFile, lines: list[str], options: ReadOptions) -> Layout:
    separator = options.separator or _find_separator(lines)
    sample = Sample(file, options.encoding, separator, list(rows_in(lines, separator)))
    if not sample.rows:
        raise HpckitError(f"{file.path} is empty.")
    known = (dialect.header(sample) for dialect in all_dialects())
    header = next(filter(None, known), None) or _plain_header(sample)
    if not header.data:
        raise HpckitError(f"{file.path} has a header and no rows of data.")
    if (width := len(header.names)) > MAX_COLUMNS:
        raise HpckitError(f"{file.path} has {width:,} columns: the limit is {MAX_COLUMNS:,}.")
    names = [name or f"unnamed {position + 1}" for position, name in enumerate(header.names)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise HpckitError(
            f"{file.path} has {count} columns named {name!r}. It needs one row of distinct names."
        )

    columns = list(itertools.zip_longest(*(row.cells for row in header.data), fillvalue=""))
    last = header.last or Row([], 0, 0)
    preamble = "".join(lines[: last.lines]).encode(options.encoding)
    return Layout(
        separator,
        tuple(names),
        preamble if header.row_count is None else None,
        last.records,
        options.decimal or header.decimal or _find_decimal(file, columns, separator),
        frozenset(k for k, cells in enumerate(columns[:width]) if _is_text(cells, options)),
        header.notes,
        header.units,
        header.row_count,
        "\r" if all(line.endswith("\r") for line in lines[:-1] or lines) else None,
        header.reshape,
    )


def _plain_header(sample: Sample) -> Header:
    rows = [row.cells for row in sample.rows]
    position, has_names = _find_header(rows)
    if not has_names:
        top = sample.rows[position]
        last = Row([], top.records - 1, top.lines - 1) if position else None
        notes = [f"{position} row(s) above the data skipped"] if position else []
        numbers = list(numbered(len(rows[position])))
        return Header(numbers, last, sample.rows[position:], notes=tuple(notes))
    names, first = rows[position], position + 1
    names[0] = names[0].removeprefix("# ").strip()
    # Names that repeat, as x and y do for each body part, take those of their groups above.
    while position and len(set(_filled(names))) < len(_filled(names)):
        groups = rows[position - 1]
        if len(_filled(groups)) < 2 or any(map(looks_numeric, groups)):
            break
        is_repeated = [names.count(name) > 1 for name in names]
        joined = zip(grouped_names(groups, names), names, is_repeated, strict=True)
        names = [full if repeats else name for full, name, repeats in joined]
        position -= 1
    notes, units = [], {}
    if position:
        notes.append(f"{position} row(s) above the header skipped")
    if _is_units_row(rows[first : first + 20]):
        notes.append(f"a row of units skipped: {sample.separator.join(rows[first])}")
        given = zip(names, rows[first], strict=False)
        units = {name: re.sub(r"^[(\[](.*)[)\]]$", r"\1", unit) for name, unit in given if unit}
        first += 1
    return Header(names, sample.rows[first - 1], sample.rows[first:], units, tuple(notes))


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell]


def _find_header(rows: list[list[str]]) -> tuple[int, bool]:
    """The table's first row, and whether it holds names. Titles and notes may stand above it."""
    tail = rows[len(rows) // 2 :]
    span = statistics.median_low(len(_filled(row)) for row in tail)
    wide = [k for k, row in enumerate(rows) if len(_filled(row)) + (not row[0]) >= span]
    columns = enumerate(itertools.zip_longest(*tail, fillvalue=""))
    numeric = [k for k, cells in columns if 2 * sum(map(looks_numeric, cells)) >= len(cells)]

    def has_no_numbers(position: int) -> bool:
        return not any(map(looks_numeric, rows[position]))

    def is_title(position: int) -> bool:
        return has_no_numbers(position) and len(_filled(rows[position])) == 1

    def may_be_names(position: int) -> bool:
        return has_no_numbers(position) and not all(map(_USUAL_UNIT.fullmatch, rows[position]))

    def is_data(position: int) -> bool:
        cells = [rows[position][k] for k in numeric if k < len(rows[position])]
        return not has_no_numbers(position) and all(
            looks_numeric(c) or c in MISSING_WORDS for c in cells
        )

    for order, position in enumerate(wide):
        names = _filled(rows[position])
        if tuple(names) == numbered(len(names)) and len(names) > 1:
            return position, True
        if _has_measurements(names) or (numeric and is_data(position)):
            if not position or (span > 2 and all(map(is_title, range(position)))):
                return position, False
            return (position - 1, True) if has_no_numbers(position - 1) else (0, False)
        # Notes such as "Rate, 60" and rows of group names give way to a full row of words.
        partial = not has_no_numbers(position) or len(set(names)) < len(names) or len(names) < span
        if not (partial and numeric and any(map(may_be_names, wide[order + 1 : order + 2]))):
            return position, True
    return 0, False


def _has_measurements(cells: list[str]) -> bool:
    """Whether all but at most one are numbers, and not in order as column headings would be."""
    numbers = [number for number in map(number_in, cells) if number is not None]
    is_unordered = sorted(numbers) not in (numbers, numbers[::-1])
    has_fractions = any(number % 1 > 0 for number in numbers)
    is_one_malformed = is_unordered and has_fractions and len(numbers) >= len(cells) - 1
    return is_one_malformed or all(map(looks_numeric, cells))


def _is_units_row(rows: list[list[str]]) -> bool:
    """Whether the first of these rows has only words where those below it have numbers."""
    if len(rows) < 2 or any(map(_NOT_A_UNIT.search, rows[0])):
        return False
    units, labels, labels_below = [], set(), set()
    for top, *cells in itertools.zip_longest(*rows, fillvalue=""):
        if all(map(looks_numeric, cells)):
            units.append(top)
        else:
            labels.update(_filled([top]))
            labels_below.update(cells)
    # A row of data may have a word for a number, but it has labels like those of the others.
    if labels & labels_below or (labels and len(units) == 1):
        return False
    return sum(unit not in MISSING_WORDS for unit in units) >= min(2, len(units)) > 0


def _find_decimal(file: SourceFile, columns: list[tuple[str, ...]], separator: str) -> str | None:
    cells = [cell for column in columns for cell in column]
    has_points = any(map(_POINT_NUMBER.fullmatch, cells))
    if has_points and separator == ",":
        return "."
    commas = list(filter(_COMMA_NUMBER.fullmatch, cells))
    if commas and all(map(may_be_choices, commas)):
        if has_points or separator == ",":
            return "."
        # Spreadsheets separate with semicolons just where the comma marks decimals.
        if separator != ";":
            raise HpckitError(
                f"{file.path}: {commas[0]} may be a decimal number or a list of choices. Use "
                "--decimal , for numbers, or --decimal . to keep it as text."
            )
    if not all(map(_MAYBE_THOUSANDS.fullmatch, commas)):
        return ","
    if has_points:
        return "."
    if commas:
        raise HpckitError(
            f"{file.path}: the comma in {commas[0]} may mark decimals or thousands. Use "
            "--decimal , for decimals, or save the numbers without thousands marks."
        )
    return "." if separator == "," else None


def _is_text(cells: tuple[str, ...], options: ReadOptions) -> bool:
    """Whether these cells must stay text: they are words, or codes such as 007."""
    given = [cell for cell in cells if cell not in MISSING_WORDS and cell not in (options.na or ())]
    return bool(given) and (not any(map(looks_numeric, given)) or any(map(CODE.fullmatch, given)))
