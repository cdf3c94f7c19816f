"""The public functions that open any result, and give its tables, figures and report."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from hpckit.analysis.presenting import write_page
from hpckit.analysis.results import Opened
from hpckit.errors import HpckitError, explained_os_errors, suggestion
from hpckit.store.trajectories import Trajectories

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

Result: TypeAlias = "xr.Dataset | xr.DataArray | str | os.PathLike"
"""What a function of hpckit returned, or the path of a store."""


@explained_os_errors()
def open_result(path: str | os.PathLike) -> "xr.Dataset | xr.DataArray":
    """Open what a verb, a job or `out=` stored, as its Python function would have returned it.

    Args:
        path: A finished result or a trajectory store. A large matrix is read as it is indexed.

    Examples:
        >>> _ = hk.dtw_matrix([[0, 1], [0, 3]], out="dtw.zarr")
        >>> hk.open_result("dtw.zarr").values.tolist()
        [[0.0, 2.0], [2.0, 0.0]]
    """
    from hpckit.formats.datasets import read

    opened = Opened.of(Path(path))
    if isinstance(opened.data, Trajectories):
        return read(path)
    if not hasattr(opened.data, "dims"):
        raise HpckitError(f"{path} is {opened.description}. For its rows, use hk.table.")
    return opened.data


@explained_os_errors()
def table(result: Result, name: str | None = None) -> "pd.DataFrame":
    """A result as a DataFrame, with the rows and columns that `hpckit export` writes.

    Args:
        result: A result or a set of trajectories, or the path of any store.
        name: Another table than the main one, such as a ranking's "labelers".

    Examples:
        >>> hk.table(hk.neighbors([[0, 1], [0, 3], [0, 4]]))["neighbor"].tolist()
        ['1', '2', '1']
    """
    opened = Opened.of(result)
    return opened.kind_with_table(name).table(opened.data, name)


@explained_os_errors()
def plot(result: Result, name: str | None = None) -> "Figure":
    """One of the figures of a result's report, as a Matplotlib figure.

    Args:
        result: A result or a set of trajectories, or the path of any store.
        name: The figure, as in the names of a report's files. Default: the first. A wrong name
            gets the list.

    Examples:
        >>> figure = hk.plot(hk.dtw_matrix([[0, 1], [0, 3]]))
        >>> figure.savefig("dtw.png")
    """
    from hpckit.report.parts import pictures, styled

    opened, names = Opened.of(result), []
    with styled():
        for picture in pictures(opened.parts()):
            if name in (None, picture.name):
                return picture.marked(getattr(opened.data, "attrs", {}).get("notes", ()))
            names.append(picture.name)
    wanted = f"figure {name!r}. {suggestion(name, names)}" if name else "figure."
    raise HpckitError(f"This is {opened.description} with no {wanted}")


@explained_os_errors()
def write_report(
    results: "Result | Sequence[Result] | Mapping[str, Result]",
    path: str | os.PathLike,
    *,
    overwrite: bool = False,
) -> Path:
    """Write one self-contained HTML page on results, and its figures as files beside it.

    Args:
        results: Results, stores or a job's output folder. A mapping names the sections.
        path: The page.
        overwrite: Replace a file that is not an earlier report.

    Examples:
        >>> trials = hk.simulate("reaching", participants=3, trials=2)
        >>> hk.write_report({"trials": trials, "dtw": hk.dtw_matrix(trials)}, "reaches.html").name
        'reaches.html'
    """
    is_several = isinstance(results, list | tuple | dict)
    write_page(results if is_several else [results], page := Path(path).expanduser(), overwrite)
    return page
