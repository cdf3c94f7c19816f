"""DeepLabCut's tables: header rows for the scorer, the individual, the body part and the axis."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hpckit.formats import SourceFile
from hpckit.formats.dialects import Dialect
from hpckit.formats.tables.columns import Chunk, blank_rows
from hpckit.formats.tables.headers import Header, Sample
from hpckit.store import names

_FRAME, _INDIVIDUAL = "frame", "individual"
_NO_ANIMAL = "single"
"""The individual under which DeepLabCut files points that belong to none, such as a corner."""

Animals = Mapping[str, Mapping[str, str]]
"""For each individual, the column that holds each of its channels."""


class DeepLabCut(Dialect):
    def header(self, sample: Sample) -> Header | None:
        titles = [names.plain(row.cells[0]) for row in sample.rows[:20]]
        if "coords" not in titles or "bodyparts" not in titles[: (last := titles.index("coords"))]:
            return None
        levels = {title: sample.rows[k].cells[1:] for k, title in enumerate(titles[: last + 1])}
        columns, animals = _columns(levels)
        reshape = functools.partial(_by_individual, animals) if animals else None
        return Header(
            [_FRAME, *columns], sample.rows[last], sample.rows[last + 1 :], reshape=reshape
        )

    def from_frame(self, file: SourceFile, frame: pd.DataFrame) -> Chunk | None:
        """The same table as pandas reads it, with the header rows as levels of its columns."""
        if not {"bodyparts", "coords"} <= set(frame.columns.names):
            return None
        levels = {
            str(title): list(map(str, frame.columns.get_level_values(title)))
            for title in frame.columns.names
        }
        columns, animals = _columns(levels)
        cells = {name: frame.iloc[:, position] for position, name in enumerate(columns)}
        chunk = Chunk.of(file, {_FRAME: frame.index.to_series(), **cells})
        return _by_individual(animals, chunk) if animals else chunk


def _columns(levels: Mapping[str, Sequence[str]]) -> tuple[list[str], Animals]:
    parts = zip(levels["bodyparts"], levels["coords"], strict=False)
    channels = [f"{part}.{axis}" for part, axis in parts if axis]
    if "individuals" not in levels:
        return channels, {}
    columns, animals = [], dict[str, dict[str, str]]()
    for individual, channel in zip(levels["individuals"], channels, strict=False):
        columns.append(f"{individual}.{channel}")
        animals.setdefault(individual, {})[channel] = columns[-1]
    return columns, animals


def _by_individual(animals: Animals, chunk: Chunk) -> Chunk:
    """Give each individual rows of its own, for the frames in which it was found."""
    if _NO_ANIMAL in animals and len(animals) > 1:
        animals = {name: columns for name, columns in animals.items() if name != _NO_ANIMAL}
        note = f"the points of {_NO_ANIMAL!r} left out: they belong to no individual"
        chunk = chunk._replace(notes=(*chunk.notes, note))
    tables = []
    for individual, columns in animals.items():
        cells = {channel: chunk.cells[column] for channel, column in columns.items()}
        table = pd.DataFrame({_INDIVIDUAL: individual, _FRAME: chunk.cells[_FRAME], **cells})
        tables.append(table.reset_index(drop=True)[~blank_rows(cells)])
    stacked = pd.concat(tables).sort_index(kind="stable")
    rows, stacked = np.asarray(stacked.index), stacked.reset_index(drop=True)
    stated = chunk.stated._replace(ids=(_INDIVIDUAL,))
    return chunk.from_rows(rows, dict(stacked.items()))._replace(stated=stated)
