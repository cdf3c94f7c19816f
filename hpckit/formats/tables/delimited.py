"""Stream CSV, TSV and their kin through pandas.

Small files with the same header are parsed as one text, since calling pandas takes longer than
parsing one of them.
"""

import contextlib
import io
from collections.abc import Callable, Iterator, Sequence
from typing import IO

import pandas as pd

from hpckit.errors import HpckitError
from hpckit.formats.files import SourceFile
from hpckit.formats.options import ReadOptions
from hpckit.formats.tables.columns import MISSING_WORDS, Chunk, blank_rows
from hpckit.formats.tables.headers import SPACES
from hpckit.formats.tables.layout import HEAD_BYTES, Layout, layout_of

_CHUNK_VALUES = 300_000
_BUNDLE_BYTES = 2 << 20


def chunks(
    files: Sequence[SourceFile], options: ReadOptions, keep_as_text: Callable[[str], bool]
) -> Iterator[Chunk]:
    parser: _Parser | None = None
    for file in files:
        with file.open() as stream:
            head = stream.read(HEAD_BYTES)
            layout = None if parser and parser.fits(head) else layout_of(file, head, options)
        if layout:
            yield from parser.flush() if parser else ()
            parser = _Parser(layout, options, keep_as_text)
        assert parser
        yield from parser.read(file, head)
    yield from parser.flush() if parser else ()


class _Parser:
    """Parses the files that share a layout."""

    def __init__(
        self, layout: Layout, options: ReadOptions, keep_as_text: Callable[[str], bool]
    ) -> None:
        self._layout, self._encoding = layout, options.encoding
        self._missing = MISSING_WORDS | set(options.na or ())
        self._as_text = layout.text_columns | {
            position for position, name in enumerate(layout.names) if keep_as_text(name)
        }
        self._held: list[tuple[SourceFile, bytes]] = []
        self._held_bytes = 0

    def fits(self, head: bytes) -> bool:
        preamble = self._layout.preamble
        is_settled = self._layout.decimal and not self._layout.line_end
        return bool(preamble and is_settled and head.startswith(preamble))

    def read(self, file: SourceFile, head: bytes) -> Iterator[Chunk]:
        small = len(head) < HEAD_BYTES and self._encoding == "utf-8"
        preamble = self._layout.preamble
        body = head[len(preamble) :].rstrip(b"\r\n") if small and preamble is not None else b""
        # Its rows will be counted by their line feeds.
        if body and (b"\r" not in body or body.count(b"\r") == body.count(b"\r\n")):
            self._held.append((file, body))
            self._held_bytes += len(body)
            yield from self.flush() if self._held_bytes > _BUNDLE_BYTES else ()
        else:
            yield from self.flush()
            yield from self._read_alone(file)

    def flush(self) -> Iterator[Chunk]:
        files, bodies = [file for file, _ in self._held], [body for _, body in self._held]
        self._held, self._held_bytes = [], 0
        if len(files) > 1:
            counts, cells = [body.count(b"\n") + 1 for body in bodies], None
            with contextlib.suppress(ValueError):
                cells = next(self._parse(files[0], io.BytesIO(b"\n".join(bodies)), 0, sum(counts)))
            if cells and len(blank := blank_rows(cells)) == sum(counts) and not blank.any():
                yield self._chunk(files, counts, cells)
                return
        # Lines do not match rows, or one is at fault: find out in which file.
        for file in files:
            yield from self._read_alone(file)

    def _read_alone(self, file: SourceFile) -> Iterator[Chunk]:
        rows, size = 0, max(2, _CHUNK_VALUES // len(self._layout.names))
        with file.open() as stream:
            for cells in self._parse(file, stream, self._layout.preamble_lines, size):
                count = len(next(iter(cells.values())))
                yield self._chunk([file], [count], cells)._replace(rows_above=rows)
                rows += count
        if not rows:
            raise HpckitError(f"{file.path} has a header and no rows of data.")

    def _chunk(self, files: Sequence[SourceFile], counts: list[int], cells: dict) -> Chunk:
        layout = self._layout
        decimal = layout.decimal or "."
        return Chunk(files, counts, cells, decimal, layout.notes, layout.units, layout.reshape)

    def _parse(
        self, file: SourceFile, stream: IO[bytes], skipped: int, rows: int
    ) -> Iterator[dict[str, pd.Series]]:
        layout, width = self._layout, len(self._layout.names)
        missing = {k: {""} if k in self._as_text else self._missing for k in range(width + 1)}
        if layout.separator == SPACES:
            # A short row is then the only way to an empty last cell.
            missing[width - 1] = missing[width - 1] - {""}
        for frame in pd.read_csv(
            stream,
            sep=r"\s+" if layout.separator == SPACES else layout.separator,
            decimal=layout.decimal or ".",
            encoding=self._encoding,
            skiprows=skipped,
            nrows=layout.row_count,
            lineterminator=layout.line_end,
            # One more than the header has: a row may end with a separator.
            names=range(width + 1),
            skipinitialspace=True,
            dtype=dict.fromkeys(self._as_text, object),
            keep_default_na=False,
            na_values=missing,
            # In a single column, an empty line is a missing value.
            skip_blank_lines=width > 1,
            chunksize=rows,
            low_memory=False,
        ):
            *columns, overflow = (column for _, column in frame.items())
            # If the first row is longer still, pandas takes its extra fields for an index.
            shifted = not isinstance(frame.index, pd.RangeIndex)
            if shifted or overflow.count():
                row = 0 if shifted else overflow.first_valid_index()
                raise HpckitError(
                    f"{file.path}, data row {row + 1:,}: there are more fields than the header's "
                    f"{width}. Quote values that hold the separator."
                )
            if layout.separator == SPACES and (short := columns[-1] == "").any():
                raise HpckitError(
                    f"{file.path}, data row {short.idxmax() + 1:,}: a field is missing, and spaces "
                    "do not show which. Write NaN in its place."
                )
            yield dict(zip(layout.names, columns, strict=True))
