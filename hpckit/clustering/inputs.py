"""Tell trajectories from a matrix of their distances, and match clusters to trajectories."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.clustering.options import ClusterOptions
from hpckit.clustering.request import Clustering
from hpckit.distances.inputs import open_sides
from hpckit.errors import HpckitError
from hpckit.formats.importing import paths_in
from hpckit.formats.options import ReadOptions
from hpckit.store import folders, names
from hpckit.store.design import Groups
from hpckit.store.in_memory import as_variable, in_order_of
from hpckit.store.matrix_store import open_matrix
from hpckit.store.result_store import open_result
from hpckit.store.trajectories import Trajectories

if TYPE_CHECKING:
    import xarray as xr

_MAPPED_BYTES = 1 << 30
"""A smaller array is read at once, so that a rewrite of its file cannot reach the result."""
_TEXT_OPTIONS = {"separator", "encoding", "decimal"}


def _matrix_at(path: Path, reading: ReadOptions) -> Any:
    """A store, a .npy file, or a text table."""
    from hpckit.formats.files import SourceFile, unreadable

    if SourceFile(path).suffix in (".csv", ".tsv", ".txt"):
        from hpckit.formats.matrices import read_matrix

        return read_matrix(path, reading)
    if path.suffix.lower() == ".npy":
        with unreadable(path):
            return np.load(path, mmap_mode="r" if path.stat().st_size > _MAPPED_BYTES else None)
    return open_matrix(path)


def _looks_like_distances(trials: Trajectories) -> bool:
    count = len(trials)
    if len(trials.channels) > 1 or count < 3 or (trials.lengths != count).any():
        return False
    corner = trials.take(slice(50)).values().reshape(-1, count)[:, :50]
    return bool(corner.any() and not corner.diagonal().any() and np.allclose(corner, corner.T))


def _require_same_data(trials: Trajectories, result: "xr.Dataset") -> None:
    """Two datasets may well use the same ids. The medoids' steps tell them apart."""
    if "medoid_signal" not in result:
        return
    channels = [name for name in result["channel"].values if name in trials.channels]
    steps = np.split(
        result["medoid_signal"].sel(channel=channels).values,
        result["medoid_steps"].values.cumsum()[:-1],
    )
    for name, expected in zip(result["medoid_id"].values, steps, strict=False):
        medoid = trials.take(trials.ids == name).with_channels(channels)
        if len(medoid) and not np.array_equal(medoid.values(), expected):
            raise HpckitError(f"The clustering is of other data: its trajectory {name!r} differs.")


def is_matrix(x: Any, options: ClusterOptions) -> bool:
    """A matrix of ours is known for one, and is never taken for a set of series."""
    if paths := paths_in(x):
        return options.metric == "precomputed" or folders.kind_of(Path(paths[0])) == folders.MATRIX
    return options.metric == "precomputed" or getattr(x, "dims", None) == ("row", "col")


def clustering_of(
    x: Any, options: ClusterOptions, reading: ReadOptions, matrices: Path | None
) -> Clustering:
    paths = paths_in(x)
    if not is_matrix(x, options):
        trials = open_sides(x, None, reading)[0]
        is_table = paths or (getattr(x, "ndim", 2) == 2 and not isinstance(x, list))
        if is_table and _looks_like_distances(trials):
            raise HpckitError(
                "This is a square, symmetric table with a zero diagonal. To cluster it as "
                'distances, use --metric precomputed (metric="precomputed").'
            )
        return Clustering(trials, options, matrices)
    if unused := reading.model_dump(exclude_defaults=True, exclude=_TEXT_OPTIONS):
        raise HpckitError(f"The distances are already computed, so leave out {min(unused)!r}.")
    x = _matrix_at(Path(paths[0]), reading) if paths else x
    return Clustering(
        x, ClusterOptions.checked(**options.given() | {"metric": "precomputed"}), None
    )


def labels_for(trials: Trajectories, clusters: Any) -> np.ndarray | None:
    """From a result or its path, a variable's name, or the labels themselves."""
    if clusters is None:
        return None
    if isinstance(clusters, str) and (name := names.find(clusters, trials.variables)):
        clusters = trials.variables[name]
    elif isinstance(clusters, str | os.PathLike):
        clusters = open_result(Path(clusters).expanduser(), folders.CLUSTERS)
    if hasattr(clusters, "data_vars"):
        _require_same_data(trials, clusters)
        clusters = clusters["cluster"]
    labels = as_variable(in_order_of(trials.ids, clusters, "The clustering"))
    groups = Groups.of(trials.replace(variables={"cluster": labels}).checked(), "cluster")
    return groups.labels[groups.codes]
