"""The UCR archive's text files: no header, and on each line a class and then a whole series."""

import re

from hpckit.formats.columns import Chunk
from hpckit.store.trajectories import numbered

_NAME = re.compile(r"_(TRAIN|TEST)\.")


def _lacks_header(chunk: Chunk) -> bool:
    return tuple(chunk.cells) == numbered(len(chunk.cells))


def is_archive_file(chunk: Chunk) -> bool:
    return _lacks_header(chunk) and all(_NAME.search(file.path.name) for file in chunk.files)


def starts_with_class(chunk: Chunk) -> bool:
    """Under another name, a first column of words or whole numbers before fractions shows it."""
    kinds = [column.dtype.kind for column in chunk.cells.values()]
    is_unlike_the_rest = kinds[0] == "O" or (kinds[0] == "i" and kinds[1:2] == ["f"])
    return is_archive_file(chunk) or (_lacks_header(chunk) and is_unlike_the_rest)


def labelled(chunk: Chunk) -> Chunk:
    cells = {"label" if name == "0" else name: column for name, column in chunk.cells.items()}
    return chunk._replace(cells=cells)
