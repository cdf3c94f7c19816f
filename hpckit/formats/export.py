"""Write results as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hpckit.errors import HpckitError
from hpckit.store import folders

if TYPE_CHECKING:
    import numpy as np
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


def write_csv(path: Path, rows: Iterable[Sequence]) -> int:
    """Return the number of rows."""
    count = 0
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        for row in rows:
            writer.writerow(row)
            count += 1
    return count


def result_rows(result: "xr.Dataset") -> Iterator[Sequence]:
    """A row for each place on the result's main dimensions. A further one spreads into columns."""
    main, columns = result.attrs["table"], {}
    for name in dict.fromkeys(
        [*(name for name in main if name in result.coords), *result.data_vars]
    ):
        array = result[name]
        further = [dimension for dimension in array.dims if dimension not in main]
        if not further:
            columns[name] = array
        elif len(further) == 1 and array.ndim > 1 and set(main) <= set(array.dims):
            columns |= {
                f"{name}_{key}": array.sel({further[0]: key}) for key in array[further[0]].values
            }
    shape = {dimension: result.sizes[dimension] for dimension in main}
    yield list(map(as_text, columns))
    cells = (array.variable.set_dims(shape).values.ravel() for array in columns.values())
    yield from zip(*map(_spelled, cells), strict=True)


def _spelled(column: "np.ndarray") -> Iterable:
    """A missing value is an empty cell. A spreadsheet would take nan or NaT for text."""
    cells = map(as_text, column) if column.dtype.kind in "OU" else column
    if (missing := column != column).any():
        return (
            None if is_missing else cell for cell, is_missing in zip(cells, missing, strict=True)
        )
    return cells


def write_matrix(path: Path, matrix: "xr.DataArray") -> None:
    """Arrow spells the numbers, as exactly as Python does and several times as fast."""
    import pyarrow as pa
    import pyarrow.compute as pc

    height = max(1, _VALUES_PER_READ // matrix.shape[1])
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerow(["id", *map(as_text, matrix["col"].values)])
        for start in range(0, len(matrix), height):
            part = matrix[start : start + height]
            for label, values in zip(part["row"].values, part.values, strict=True):
                cells = pa.ListArray.from_arrays([0, len(values)], pc.cast(values, pa.string()))
                file.write(f"{_quoted(as_text(label))},{pc.binary_join(cells, ',')[0]}\r\n")


def _quoted(cell: str) -> str:
    csv.writer(line := io.StringIO()).writerow([cell])
    return line.getvalue().removesuffix("\r\n")
