"""The tables that particular tools write, one module for each tool."""

from collections.abc import Callable

import pandas as pd

from hpckit.formats import ReadOptions, SourceFile
from hpckit.formats.tables.columns import Chunk
from hpckit.formats.tables.headers import Header, Sample
from hpckit.registry import Registry

DIALECTS = Registry(
    "hpckit.dialects",
    "dialect of table",
    {
        "deeplabcut": "hpckit.formats.dialects.deeplabcut:DeepLabCut",
        "vicon": "hpckit.formats.dialects.vicon:Vicon",
        "opensim": "hpckit.formats.dialects.opensim:OpenSim",
        "qualtrics": "hpckit.formats.dialects.qualtrics:Qualtrics",
        "sleap": "hpckit.formats.dialects.sleap:Sleap",
        "mousetrap": "hpckit.formats.dialects.mousetrap:Mousetrap",
        "ucr": "hpckit.formats.dialects.ucr:Ucr",
    },
)


class Dialect:
    """A tool's kind of table. It overrides the steps of reading at which its tables differ.

    Every dialect is shown every table, and must leave alone those that are not its tool's.
    """

    def header(self, sample: Sample) -> Header | None:
        """The names, units and first row of data in a text file."""
        return None

    def from_frame(self, file: SourceFile, frame: pd.DataFrame) -> Chunk | None:
        """The rows of a DataFrame whose column labels need more than joining with dots."""
        return None

    def reshaping(self, first: Chunk, options: ReadOptions) -> Callable[[Chunk], Chunk] | None:
        """What gives this table a row for each time step, judged from its first rows."""
        return None

    def amended(self, chunk: Chunk) -> Chunk:
        """Add what the tool leaves unsaid, to a chunk with a row for each time step."""
        return chunk


def all_dialects() -> list[Dialect]:
    return [declared() for declared in DIALECTS.all().values()]
