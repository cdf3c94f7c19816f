"""The public functions for distances."""

from typing import TYPE_CHECKING, Literal, Unpack

from hpckit.analysis.python import CallOptions, evaluated
from hpckit.distances.analysis import Distances, Neighbors
from hpckit.distances.inputs import open_sides
from hpckit.distances.options import DECLARED, WarpOptions
from hpckit.distances.paths import warping_path
from hpckit.errors import explained_os_errors
from hpckit.formats.options import ReadOptions
from hpckit.parameters import checked_together
from hpckit.signatures import keywords_of

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.keywords import (
        DistanceMatrixKeywords,
        DtwMatrixKeywords,
        DtwPathKeywords,
        MmdMatrixKeywords,
        NeighborsKeywords,
        Source,
    )


def _not_for(metric: str) -> list[str]:
    """The keywords that a function for one metric lacks."""
    others = {option for declared in DECLARED.values() for option in declared.model_fields}
    others -= DECLARED[metric].model_fields.keys()
    return ["against", "metric", *others, *([] if DECLARED[metric].compares_groups else ["by"])]


@keywords_of(Distances, CallOptions, leave_out=["against"])
def distance_matrix(
    x: "Source", y: "Source | None" = None, **keywords: Unpack["DistanceMatrixKeywords"]
) -> "xr.DataArray":
    """Distances under any metric, as a DataArray (row, col) labelled with ids.

    Args:
        x: A Dataset, a store or other source, a list of (time, channel) or 1-D arrays, a 3-D array
            (trajectory, time, channel), or a 2-D array (trajectory, time).
        y: A second set, for the columns. Without it the distances are within `x`, which takes half
            the time.

    Examples:
        >>> hk.distance_matrix([[0, 1], [0, 3]], [[0, 0, 1]], metric="dtw").values.tolist()
        [[0.0], [2.0]]
    """
    return evaluated(Distances, {"source": x, "against": None if y is x else y}, keywords)


@keywords_of(Distances, CallOptions, leave_out=_not_for("dtw"))
def dtw_matrix(
    x: "Source", y: "Source | None" = None, **keywords: Unpack["DtwMatrixKeywords"]
) -> "xr.DataArray":
    """Exact dynamic time warping distances, as a DataArray (row, col) labelled with ids.

    Args:
        x: Trajectories, as for `distance_matrix`.
        y: A second set, for the columns.

    Examples:
        >>> hk.dtw_matrix([[0, 0, 1], [0, 1], [0, 3]], window=1).sel(row="0").values.tolist()
        [0.0, 0.0, 2.0]
    """
    return distance_matrix(x, y, metric="dtw", **keywords)


@keywords_of(Distances, CallOptions, leave_out=_not_for("mmd"))
def mmd_matrix(
    x: "Source",
    y: "Source | None" = None,
    *,
    scale: Literal["none", "zscore", "trajectory"] | None = "zscore",
    **keywords: Unpack["MmdMatrixKeywords"],
) -> "xr.DataArray":
    """Maximum mean discrepancies, as a DataArray (row, col) labelled with ids or groups.

    It is the root of the biased estimate, with the kernel `exp(-d² / 2 sigma²)`. The bandwidth that
    was used is in `attrs["sigma"]`.

    Args:
        x: Trajectories, as for `distance_matrix`.
        y: A second set, for the columns.
        scale: Z-score each channel over all the data, or within each trajectory, or neither.

    Examples:
        >>> trials = hk.simulate("reaching", participants=3, trials=4)
        >>> hk.mmd_matrix(trials, by="participant").shape
        (3, 3)
    """
    return distance_matrix(x, y, metric="mmd", scale=scale, **keywords)


@keywords_of(WarpOptions, ReadOptions)
@explained_os_errors()
def dtw_path(
    x: "Source | int",
    y: "Source | int",
    *,
    among: "Source | None" = None,
    **keywords: Unpack["DtwPathKeywords"],
) -> "xr.Dataset":
    """The best warping path between two trajectories.

    Args:
        x: One trajectory, as a (time, channel) or 1-D array. With `among`, its id or position.
        y: The other one.
        among: A set that holds both. Scaling is then fitted over it, as in its matrix.

    Returns:
        A Dataset with the matched steps `i(step)` of `x` and `j(step)` of `y`, and `distance`.

    Examples:
        >>> hk.dtw_path([0, 1, 2], [0, 0, 1, 2])["i"].values.tolist()
        [0, 0, 1, 2]
    """
    options, reading = checked_together(keywords, WarpOptions, ReadOptions)
    if among is not None:
        return warping_path(open_sides(among, None, reading), [x, y], options)
    first, second = (side if hasattr(side, "data_vars") else [side] for side in (x, y))
    return warping_path(open_sides(first, second, reading), [slice(None)] * 2, options)


@keywords_of(Neighbors, CallOptions, leave_out=["against"])
def neighbors(
    x: "Source", y: "Source | None" = None, **keywords: Unpack["NeighborsKeywords"]
) -> "xr.Dataset":
    """The `k` nearest trajectories: exactly those of the matrix, which is never held.

    Among equals, the one that comes first in its set wins.

    Args:
        x: The queries, as for `distance_matrix`.
        y: The set to search. Without it `x` is searched, and no trajectory finds itself.

    Returns:
        A Dataset on (row, rank): each neighbour's position `index`, id `neighbor` and `distance`.

    Examples:
        >>> hk.neighbors([[0, 1], [0, 3], [0, 4]], k=1)["index"].values.tolist()
        [[1], [2], [1]]
    """
    return evaluated(Neighbors, {"source": x, "against": None if y is x else y}, keywords)
