"""A matrix as a text table, with ids in its first row and column or with none."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

from hpckit.store.export import from_text
from hpckit.store.names import cleaned
from hpckit.store.options import ReadOptions
from hpckit.store.readers.columns import looks_numeric
from hpckit.store.readers.files import SourceFile
from hpckit.store.readers.layout import HEAD_BYTES, SPACES, layout_of


def read_matrix(path: Path) -> pd.DataFrame | np.ndarray:
    with (file := SourceFile(path)).open() as stream:
        layout = layout_of(file, stream.read(HEAD_BYTES), ReadOptions())
    read = functools.partial(
        pd.read_csv,
        path,
        sep=r"\s+" if layout.separator == SPACES else layout.separator,
        decimal=layout.decimal or ".",
        # Ids that are numbers are not known for a header, and nothing is above them.
        skiprows=max(0, layout.preamble_lines - 1),
        skipinitialspace=True,
    )
    corner = read(nrows=0).columns[0]
    if looks_numeric(corner):
        return read(header=None).dropna(how="all").dropna(axis=1, how="all").to_numpy()
    table = read(converters={0: str}).set_index(corner)
    is_filled = table.notna()
    rows = (table.index.fillna("") != "") | is_filled.any(axis=1)
    columns = ~table.columns.str.startswith("Unnamed: ") | is_filled.any(axis=0)
    return table.loc[rows, columns].rename(index=_id, columns=_id)


def _id(cell: object) -> str:
    return from_text(cleaned(cell))
