"""The public functions for distances."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.distances.inputs import open_sides
from hpckit.distances.matrix import Matrix
from hpckit.distances.neighbors import Search
from hpckit.distances.options import DistanceOptions, NeighborOptions, WarpOptions
from hpckit.distances.scaling import Survey
from hpckit.distances.stored import into_store
from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.errors import HpckitError, explained_os_errors
from hpckit.formats.datasets import positions_of
from hpckit.formats.options import ReadOptions
from hpckit.parameters import checked_together
from hpckit.store.matrix_store import open_matrix

if TYPE_CHECKING:
    import xarray as xr

Weights = Mapping[str, float] | Sequence[float] | None


def dtw_matrix(
    x: Any,
    y: Any = None,
    *,
    window: int | None = None,
    cost: str = "sqeuclidean",
    normalize: bool = False,
    scale: str | None = None,
    channels: str | Sequence[str] | None = None,
    weights: Weights = None,
    dtype: Any = "float64",
    threads: int | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    extend: bool = False,
    client: Any = None,
    device: str = "cpu",
    **options: Any,
) -> "xr.DataArray":
    """Exact dynamic time warping distances, as a DataArray (row, col) labelled with ids.

    Args:
        x: A Dataset, a store or other source, a list of (time, channel) or 1-D arrays, a 3-D array
            (trajectory, time, channel), or a 2-D array (trajectory, time).
        y: A second set, for the columns. Without it `x` meets itself, in half the time.
        window: How many steps a match may stray from the diagonal, beyond the gap in length.
        cost: "sqeuclidean" is the root of the summed squared distances along the path, and
            "euclidean" is the sum of the distances.
        normalize: Divide the summed cost by the longer length, before any root.
        scale: "zscore" scales each channel over all the data, and "trajectory" within each one.
        channels: The channels to use: names, groups or patterns.
        weights: Factors on the channels' squared differences, by name or in order.
        dtype: "float64" or "float32".
        threads: Default: every CPU that this process may use.
        out: A result store to write. The same call resumes it.
        overwrite: Replace a matrix at `out` and start again.
        extend: Add to the matrix at `out` the trajectories that were appended since.
        client: A Dask client to run on.
        device: "cpu", or "cuda" for an NVIDIA GPU.
        **options: `workers`, `scheduler`, `cluster`, `progress`, and the options of `hk.read`.
    """
    own = {"window": window, "cost": cost, "normalize": normalize, "scale": scale}
    shared = {"channels": channels, "weights": weights, "dtype": dtype, "threads": threads}
    return _matrix(
        x,
        y,
        out,
        overwrite,
        extend,
        client,
        metric="dtw",
        device=device,
        **own,
        **shared,
        **options,
    )


def mmd_matrix(
    x: Any,
    y: Any = None,
    *,
    by: str | None = None,
    embedding: str = "path",
    length: int = 1000,
    sigma: float | None = None,
    scale: str | None = "zscore",
    seed: int = 0,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    extend: bool = False,
    client: Any = None,
    **options: Any,
) -> "xr.DataArray":
    """Maximum mean discrepancies, as a DataArray (row, col) labelled with ids or groups.

    It is the root of the biased estimate, with the kernel `exp(-d² / 2 sigma²)`.

    Args:
        x: Trajectories, as for `dtw_matrix`.
        y: A second set, for the columns.
        by: A per-trajectory variable whose groups are compared. In a set that lacks it, and
            without it, each trajectory stands alone.
        embedding: "path" makes each trajectory one sample, resampled to `length` steps and
            flattened. "states" makes each time step one sample.
        length: The steps of a resampled path.
        sigma: The bandwidth, in the units of the scaled data. Default: the median distance
            between samples. The value used is in the result's `attrs["sigma"]`.
        scale: None, "zscore" or "trajectory".
        seed: Seeds the choice of samples for the median.
        out: A result store to write. The same call resumes it.
        overwrite: Replace a matrix at `out` and start again.
        extend: Add to the matrix at `out` the trajectories that were appended since.
        client: A Dask client to run on.
        **options: `channels`, `weights`, `dtype`, `threads` and the rest, as for `dtw_matrix`.
    """
    own = {"by": by, "embedding": embedding, "length": length, "sigma": sigma, "seed": seed}
    return _matrix(
        x, y, out, overwrite, extend, client, metric="mmd", scale=scale, **own, **options
    )


@explained_os_errors()
def _matrix(
    x: Any, y: Any, out: Any, overwrite: bool, extend: bool, client: Any, **values: Any
) -> "xr.DataArray":
    import xarray as xr

    options, reading, compute = checked_together(
        values, DistanceOptions, ReadOptions, ComputeOptions
    )
    if extend and out is None:
        raise HpckitError("To extend a matrix, name its store with out=.")
    with Engine(compute, client) as engine:
        matrix = Matrix(open_sides(x, y, reading), options)
        if out is not None:
            into_store(matrix, engine, Path(out).expanduser(), overwrite, extend)
            return open_matrix(Path(out).expanduser())
        distances, provenance = matrix.in_memory(engine)
    coordinates = dict(zip(("row", "col"), matrix.labels, strict=True))
    return xr.DataArray(distances, coordinates, ("row", "col"), "distance", provenance)


@explained_os_errors()
def dtw_path(x: Any, y: Any, *, among: Any = None, **options: Any) -> "xr.Dataset":
    """The best warping path between two trajectories.

    Args:
        x: One trajectory, as a (time, channel) or 1-D array. With `among`, its id or position.
        y: The other one.
        among: A set that holds both. Scaling is then fitted over it, as in its matrix.
        **options: `window`, `cost`, `normalize`, `scale`, `channels` and `weights`, as for
            `dtw_matrix`, and the options of `hk.read`.

    Returns:
        A Dataset with the matched steps `i(step)` of `x` and `j(step)` of `y`, and `distance`.
    """
    import xarray as xr

    warp, reading = checked_together(options, WarpOptions, ReadOptions)
    if among is None:
        first, second = (side if hasattr(side, "data_vars") else [side] for side in (x, y))
        sides = open_sides(first, second, reading)
        rows = [np.arange(len(side)) for side in (sides[0], sides[-1])]
    else:
        sides = open_sides(among, None, reading)
        rows = [positions_of(sides[0], which) for which in (x, y)]
    if any(len(chosen) != 1 for chosen in rows):
        raise HpckitError("A warping path joins two single trajectories.")
    matrix, ends = Matrix(sides, warp.part(DistanceOptions)), (0, len(sides) - 1)
    measure = matrix.measure(matrix.fit(Survey.of(matrix.sides)))
    distance, steps = measure.path(
        *(matrix.sides[k].take(r) for k, r in zip(ends, rows, strict=True))
    )
    i, j = map(matrix.clock.recorded_steps, ends, np.concatenate(rows), steps.T)
    return xr.Dataset({"i": ("step", i), "j": ("step", j), "distance": distance})


@explained_os_errors()
def neighbors(
    x: Any,
    y: Any = None,
    *,
    k: int = 1,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> "xr.Dataset":
    """The `k` nearest trajectories under DTW: exactly those of the matrix, which is never held.

    Args:
        x: The queries, as for `dtw_matrix`.
        y: The set to search. Without it `x` is searched, and no trajectory finds itself.
        k: How many to find. Among equals, the one that comes first in its set wins.
        out: A result store to write. The same call resumes it.
        overwrite: Replace neighbors at `out` and start again.
        client: A Dask client to run on.
        **options: `window`, `scale`, `channels`, `threads` and the rest, as for `dtw_matrix`.

    Returns:
        A Dataset on (row, rank): each neighbour's position `index`, id `neighbor` and `distance`.
    """
    own, reading, compute = checked_together(
        options | {"k": k}, NeighborOptions, ReadOptions, ComputeOptions
    )
    with Engine(compute, client) as engine:
        return Search(open_sides(x, y, reading), own).computation().run(engine, out, overwrite)[0]
