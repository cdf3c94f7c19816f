"""What the rows above a table's data say, and the sample of text in which they are looked for."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hpckit.formats.files import SourceFile
from hpckit.formats.tables.columns import Chunk
from hpckit.store.names import cleaned

SPACES = " "


class Row(NamedTuple):
    cells: list[str]
    records: int
    """How many of the file's rows, empty ones included, end with this one."""
    lines: int
    """The same in lines of text, of which a quoted cell may span several."""


class Sample(NamedTuple):
    """The first rows of a file that hold anything."""

    file: SourceFile
    encoding: str
    separator: str
    rows: list[Row]


class Header(NamedTuple):
    names: list[str]
    last: Row | None
    """The last row above the data, if there is one."""
    data: list[Row]
    """The first rows of data."""
    units: Mapping[str, str] = {}
    notes: tuple[str, ...] = ()
    decimal: str | None = None
    """The decimal mark, if the tool always writes the same one."""
    row_count: int | None = None
    """How many rows of data there are, if something else may follow them."""
    reshape: Callable[[Chunk], Chunk] | None = None
    """Turns the table as it is written into one with a row for each time step."""


def rows_in(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that hold anything."""
    lines = (line.lstrip("\ufeff") for line in lines)
    if separator == SPACES:
        lines = (line.strip().removeprefix("# ") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for count, record in enumerate(reader, 1):
        if any(cells := [cleaned(cell) for cell in record]):
            yield Row(cells, count, reader.line_num)


def grouped_names(groups: Sequence[str], names: Sequence[str]) -> list[str]:
    """Join two rows of names as `hand.x`. A group's name holds until the next one is given."""
    joined, group = [], ""
    for position, name in enumerate(names):
        if position < len(groups) and groups[position]:
            group = groups[position]
        joined.append(f"{group}.{name}" if group and name else name)
    return joined
