"""The UCR archive's text files: no header, and on each line a class and then a whole series."""

import re
from collections.abc import Callable

from hpckit.formats import ReadOptions
from hpckit.formats.dialects import Dialect
from hpckit.formats.tables.columns import Chunk
from hpckit.formats.tables.reshaping import from_columns
from hpckit.store.trajectories import numbered

_NAME = re.compile(r"_(TRAIN|TEST)\.")


class Ucr(Dialect):
    def reshaping(self, first: Chunk, options: ReadOptions) -> Callable[[Chunk], Chunk] | None:
        if options.time_axis == "first" or tuple(first.cells) != numbered(len(first.cells)):
            return None
        if all(_NAME.search(file.path.name) for file in first.files):
            return _labelled_series
        # Under another name, a first column of words, or of whole numbers before fractions, is
        # the class.
        kinds = [column.dtype.kind for column in first.cells.values()]
        has_class = kinds[0] == "O" or kinds[:2] == ["i", "f"]
        return _labelled_series if has_class and options.time_axis == "last" else None


def _labelled_series(chunk: Chunk) -> Chunk:
    cells = {"label" if name == "0" else name: column for name, column in chunk.cells.items()}
    return from_columns(chunk._replace(cells=cells))
