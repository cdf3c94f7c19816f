"""Write results as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from hpckit.errors import HpckitError
from hpckit.store import folders

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_FORMULA = re.compile(r"'*\s*(?:[=+@\t\r]|-(?![\d.]+$))")
_VALUES_PER_READ = 1 << 22


@contextmanager
def new_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a draft that becomes `path` when the block succeeds."""
    if path.is_dir() or (path.exists() and not overwrite):
        raise HpckitError(f"{path} exists. Choose another output, or use --overwrite for a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with folders.replaced(path) as draft:
        yield draft


def as_text(label: object) -> str:
    """A spreadsheet would run a cell such as =A1. A leading apostrophe keeps it text."""
    return f"'{label}" if _FORMULA.match(str(label)) else str(label)


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def table_of(result: "xr.Dataset") -> "pd.DataFrame":
    """A row for each place on the dimensions in `attrs["table"]`.

    A variable with one further dimension becomes a column for each of that dimension's labels.
    """
    import pandas as pd

    main, columns = result.attrs["table"], {}
    for name in [*(name for name in main if name in result.coords), *result.data_vars]:
        array = result[name]
        further = [dimension for dimension in array.dims if dimension not in main]
        if not further:
            columns[name] = array
        elif len(further) == 1 and array.ndim > 1 and set(main) <= set(array.dims):
            columns |= {
                f"{name}_{key}": array.sel({further[0]: key}) for key in array[further[0]].values
            }
    shape = {dimension: result.sizes[dimension] for dimension in main}
    return pd.DataFrame(
        {name: array.variable.set_dims(shape).values.ravel() for name, array in columns.items()}
    )


@contextmanager
def _csv_file(path: Path, header: Iterable) -> Iterator[TextIO]:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerow(map(as_text, header))
        yield file


def write_table(path: Path, table: "pd.DataFrame") -> int:
    """Write the columns, but not the index. Return the number of rows below the header."""
    with _csv_file(path, table.columns) as file:
        csv.writer(file).writerows(
            zip(*(_cells(column) for _, column in table.items()), strict=True)
        )
    return len(table)


def _cells(column: "pd.Series") -> Iterable:
    """A missing value is an empty cell, since a spreadsheet would take nan or NaT for text."""
    cells: Iterable = column.values
    if column.dtype.kind == "O":
        cells = (as_text(cell) if isinstance(cell, str) else cell for cell in column.tolist())
    if not column.hasnans:
        return cells
    return (None if missing else cell for cell, missing in zip(cells, column.isna(), strict=True))


def write_matrix(path: Path, matrix: "xr.DataArray") -> None:
    """Write a table of ids and distances, a few rows at a time, however large the matrix is."""
    # Arrow spells numbers as exactly as Python does, and several times as fast.
    import pyarrow as pa
    import pyarrow.compute as pc

    height = max(1, _VALUES_PER_READ // matrix.shape[1])
    with _csv_file(path, ["id", *matrix["col"].values]) as file:
        for start in range(0, len(matrix), height):
            part = matrix[start : start + height]
            for label, values in zip(part["row"].values, part.values, strict=True):
                cells = pa.ListArray.from_arrays([0, len(values)], pc.cast(values, pa.string()))
                file.write(f"{_quoted(as_text(label))},{pc.binary_join(cells, ',')[0]}\r\n")


def _quoted(cell: str) -> str:
    csv.writer(line := io.StringIO()).writerow([cell])
    return line.getvalue().removesuffix("\r\n")
