"""A matrix as a text table, with ids in its first row, its first column, both or neither."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd

from hpckit.errors import HpckitError
from hpckit.formats.export import from_text
from hpckit.formats.files import SourceFile
from hpckit.formats.options import ReadOptions
from hpckit.formats.tables.columns import number_in
from hpckit.formats.tables.layout import HEAD_BYTES, SPACES, layout_of
from hpckit.store import names

_SAMPLE_LINES = 50


def read_matrix(path: Path, options: ReadOptions) -> pd.DataFrame | np.ndarray:
    with (file := SourceFile(path)).open() as stream:
        layout = layout_of(file, head := stream.read(HEAD_BYTES), options)
    decimal = layout.decimal or "."
    lines = io.StringIO(head.decode(options.encoding, "ignore"), newline="").readlines()
    skipped, top, width = _top_row(lines[:_SAMPLE_LINES], layout.separator)
    with file.open() as stream:
        body = pd.read_csv(
            stream,
            sep=r"\s+" if layout.separator == SPACES else layout.separator,
            decimal=decimal,
            encoding=options.encoding,
            skiprows=skipped + 1,
            names=range(width),
            skipinitialspace=True,
            converters={0: names.cleaned},
        )
    is_filled = body.notna() & (body != "")
    # Spreadsheets leave empty rows and columns, and R leaves out the corner.
    body, filled = body[is_filled.any(axis=1)], body.columns[is_filled.any()]
    if len(filled) == len(top) + 1 == len(body) + 1:
        top = ["", *top]
    top += [""] * (width - len(top))
    kept = [column for column in body if column in filled or top[column]]
    if not kept or body.empty:
        raise HpckitError(f"{path} has only one row.")
    top, body = [top[column] for column in kept], body[kept]

    # The shape tells which sides hold ids, even where the ids are numbers.
    rows, columns = len(body) + 1, len(top)
    has_both = not top[0] or (number_in(top[0], decimal) is None and abs(rows - columns) != 1)
    has_header, has_index = has_both or rows == columns + 1, has_both or columns == rows + 1
    row_ids = [_id(cell) for cell in body.iloc[:, 0]] if has_index else None
    column_ids = [_id(cell) for cell in top[has_index:]] if has_header else None
    values = _numbers(path, body.iloc[:, int(has_index) :], decimal)
    if not has_header:
        first = _numbers(path, pd.DataFrame([top[has_index:]]), decimal)
        values, row_ids = np.vstack([first, values]), row_ids and [_id(top[0]), *row_ids]
    if row_ids and column_ids and row_ids != column_ids:
        values = values[:, _matched(path, row_ids, column_ids)]
    if len(values) == values.shape[1] and np.isnan(values).any():
        values = np.where(np.isnan(values), values.T, values)  # Only one triangle was written.
    ids = row_ids or column_ids
    return pd.DataFrame(values, ids, ids) if ids and values.shape == (len(ids),) * 2 else values


def _top_row(lines: list[str], separator: str) -> tuple[int, list[str], int]:
    """Find the first row that is no title or note. Also give its line and the table's width."""
    if separator == SPACES:
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [[names.cleaned(cell) for cell in row] for row in reader]
    sizes = [sum(map(bool, row[1:])) + 1 if any(row) else 0 for row in rows]
    needed = max(max(sizes) - 1, min(max(sizes), 3))
    line = next(line for line, size in enumerate(sizes) if size >= needed)
    return line, rows[line], max(map(len, rows))


def _numbers(path: Path, cells: pd.DataFrame, decimal: str) -> np.ndarray:
    def number(cell: object) -> float:
        if pd.isna(cell) or not (text := names.cleaned(cell)):
            return np.nan
        if (value := number_in(text, decimal)) is None:
            raise HpckitError(
                f"{path} has {text!r} among its distances. It must be a square table of numbers "
                "without thousands marks, with ids in its first row and column or with none."
            )
        return value

    columns = (c if c.dtype.kind in "iuf" else c.map(number) for _, c in cells.items())
    return np.column_stack([np.empty((len(cells), 0)), *columns])


def _id(cell: object) -> str:
    return from_text(names.cleaned(cell))


def _matched(path: Path, row_ids: list[str], column_ids: list[str]) -> list[int]:
    """The column of each row. A spreadsheet may have sorted one side, or written 1 as 1.0."""

    def key(name: str) -> str | float:
        return names.folded(name) if (number := number_in(name)) is None else number

    is_reordered = sorted(row_ids) == sorted(column_ids)
    rows, columns = (ids if is_reordered else list(map(key, ids)) for ids in (row_ids, column_ids))
    sides = ("row", row_ids, rows, set(columns)), ("column", column_ids, columns, set(rows))
    for side, ids, keys, others in sides:
        is_unmatched = pd.Index(keys).duplicated() | [name not in others for name in keys]
        if is_unmatched.any():
            raise HpckitError(
                f"{path}: the {side} {ids[is_unmatched.argmax()]!r} is repeated, or is missing on "
                "the other side. Rows and columns must be the same trajectories."
            )
    return pd.Index(columns).get_indexer(rows).tolist()
