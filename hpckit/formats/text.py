"""CSV, TSV and other tables of text, with the `dialects` of particular tools."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from hpckit.formats import ReadOptions, SourceFile, TableFormat

if TYPE_CHECKING:
    from hpckit.formats.tables.columns import Chunk


class Text(TableFormat):
    title = "text tables"
    suffixes = ".csv", ".tsv"
    # Beside other data, a .txt is a README, and OpenSim's files are derived from that data.
    fallback_suffixes = ".txt", ".dat", ".mot", ".sto", ".trc"

    def chunks(
        self, files: Sequence[SourceFile], options: ReadOptions, keep_as_text: Callable[[str], bool]
    ) -> Iterator["Chunk"]:
        from hpckit.formats.tables import delimited

        return delimited.chunks(files, options, keep_as_text)
