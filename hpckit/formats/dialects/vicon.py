"""Vicon's text export. Each section has a title, a rate, and rows of objects, axes and units."""

import functools
import io
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from hpckit.errors import HpckitError, listing
from hpckit.formats.dialects import Dialect
from hpckit.formats.tables.columns import Chunk, Stated, number_in
from hpckit.formats.tables.headers import Header, Row, Sample, grouped_names, rows_in
from hpckit.store import names

_TITLES = "trajectories", "objects", "model_outputs", "segments", "joints", "devices"
"""A file is read for the first of these that it has."""
_FRAME, _SUB_FRAME = "Frame", "Sub Frame"
_HEADER_ROWS, _SAMPLE_LINES = 5, 200


class _Section(NamedTuple):
    title: str
    start: int
    """How many lines stand above its title."""
    lines: list[str]
    """Its first lines."""
    filled_lines: int


class Vicon(Dialect):
    def header(self, sample: Sample) -> Header | None:
        starts = [[names.plain(cell) for cell in row.cells[:2]] for row in sample.rows[:20]]
        if ["frame", "sub_frame"] not in starts:
            return None
        if not (sections := list(_sections(sample))):
            return None
        section = min(sections, key=lambda found: _TITLES.index(names.plain(found.title)))
        rows = list(rows_in(section.lines, sample.separator))
        rate = number_in(rows[1].cells[0].replace(",", ".")) if len(rows) > _HEADER_ROWS else None
        if not rate or not rate > 0:
            raise HpckitError(
                f"{sample.file.path}: Vicon's section {section.title!r} needs a rate in Hz, three "
                "rows of names and units, and then its frames."
            )
        objects, axes, units = (row.cells[2:] for row in rows[2:_HEADER_ROWS])
        columns = grouped_names(_without_subject(objects), axes)
        last, data = rows[_HEADER_ROWS - 1], rows[_HEADER_ROWS:]
        # Devices are sampled several times in each of the cameras' frames.
        per_frame = len({row.cells[1] for row in data if len(row.cells) > 1})
        others = [other.title for other in sections if other is not section]
        notes = [f"section(s) not read: {listing(others)}. Export one alone to read it"]
        header_lines = sum(bool(line.strip()) for line in section.lines[: last.lines])
        return Header(
            [_FRAME, _SUB_FRAME, *columns],
            Row(last.cells, section.start + last.records, section.start + last.lines),
            data,
            units={name: unit for name, unit in zip(columns, units, strict=False) if unit},
            notes=tuple(notes) if others else (),
            row_count=section.filled_lines - header_lines,
            reshape=functools.partial(_timed, rate, per_frame),
        )


def _sections(sample: Sample) -> Iterator[_Section]:
    def title_of(line: str) -> str:
        first = line.partition(sample.separator)[0].strip('\ufeff" \r\n')
        return first if first[:1].isalpha() and names.plain(first) in _TITLES else ""

    title, start, lines, filled_lines = "", 0, list[str](), 0
    with sample.file.open() as stream:
        text = io.TextIOWrapper(stream, sample.encoding, newline="")
        # One more title closes the last section.
        for number, line in enumerate(itertools.chain(text, _TITLES[:1])):
            if next_title := title_of(line):
                if title:
                    yield _Section(title, start, lines, filled_lines)
                title, start, lines, filled_lines = next_title, number, [], 0
            filled_lines += not line.isspace()
            if len(lines) < _SAMPLE_LINES:
                lines.append(line)


def _without_subject(objects: list[str]) -> list[str]:
    """`S1:WRIST` becomes `WRIST`, to match other people's files, unless it has several people."""
    subjects = {name.partition(":")[0] for name in objects if ":" in name}
    return [name.split(":", 1)[-1] for name in objects] if len(subjects) == 1 else objects


def _timed(rate: float, per_frame: int, chunk: Chunk) -> Chunk:
    # Markers that nobody labelled are named *1, *2 and so on.
    cells = {name: column for name, column in chunk.cells.items() if not name.startswith("*")}
    notes = ("unlabelled markers left out",) if len(cells) < len(chunk.cells) else ()
    frame, sub_frame = (pd.to_numeric(cells.pop(n), errors="coerce") for n in (_FRAME, _SUB_FRAME))
    time = ((frame - 1) * per_frame + sub_frame.fillna(0)) / rate
    stated = Stated(time="time", seconds_per_time_unit=1.0, channels=frozenset(cells))
    return chunk._replace(cells={"time": time, **cells}, notes=chunk.notes + notes, stated=stated)
