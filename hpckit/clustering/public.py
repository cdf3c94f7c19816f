"""The public functions for clusters and samples."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.clustering.options import ClusterOptions, SampleOptions
from hpckit.clustering.request import MATRICES, Clustering
from hpckit.clustering.sampling import sampled
from hpckit.distances.inputs import open_sides
from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.errors import HpckitError, explained_os_errors
from hpckit.formats.importing import paths_in, trajectories_of
from hpckit.formats.options import ReadOptions
from hpckit.parameters import checked_together
from hpckit.store import folders, names
from hpckit.store.design import Groups
from hpckit.store.in_memory import as_variable, in_order_of, loaded, to_dataset
from hpckit.store.matrix_store import open_matrix
from hpckit.store.result_store import open_result
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import steps_of

if TYPE_CHECKING:
    import xarray as xr

_TEXT_OPTIONS = {"separator", "encoding", "decimal"}


def _matrix_at(path: Path, reading: ReadOptions) -> Any:
    """A store, a .npy file, or a text table."""
    from hpckit.formats.files import SourceFile, unreadable

    if SourceFile(path).suffix in (".csv", ".tsv", ".txt"):
        from hpckit.formats.matrices import read_matrix

        return read_matrix(path, reading)
    if path.suffix.lower() == ".npy":
        with unreadable(path):
            return np.load(path, mmap_mode="r")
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
        own = trials.take(trials.ids == name).with_channels(channels)
        if len(own) and not np.array_equal(own.values(), expected):
            raise HpckitError(f"The clustering is of other data: its trajectory {name!r} differs.")


def clustering_of(
    x: Any, options: ClusterOptions, reading: ReadOptions, matrices: Path | None
) -> Clustering:
    """A matrix of ours is known for one, and is never taken for a set of series."""
    paths, is_given = paths_in(x), options.metric == "precomputed"
    if paths and (is_given or folders.kind_of(Path(paths[0])) == folders.MATRIX):
        x = _matrix_at(Path(paths[0]), reading)
    if not is_given and getattr(x, "dims", None) != ("row", "col"):
        trials = open_sides(x, None, reading)[0]
        if getattr(x, "ndim", 2) == 2 and not isinstance(x, list) and _looks_like_distances(trials):
            raise HpckitError(
                "This is a square, symmetric table with a zero diagonal. To cluster it as "
                'distances, use --metric precomputed (metric="precomputed").'
            )
        return Clustering(trials, options, matrices)
    if unused := reading.model_dump(exclude_defaults=True, exclude=_TEXT_OPTIONS):
        raise HpckitError(f"The distances are already computed, so leave out {min(unused)!r}.")
    return Clustering(
        x, ClusterOptions.checked(**options.given() | {"metric": "precomputed"}), None
    )


@explained_os_errors()
def cluster(
    x: Any,
    k: int | None = None,
    *,
    metric: str = "dtw",
    seed: int = 0,
    out: str | os.PathLike | None = None,
    matrices: str | os.PathLike | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> "xr.Dataset":
    """Cluster trajectories, or a matrix of their distances.

    Args:
        x: Trajectories as for `dtw_matrix`, features from `hk.features`, or a square matrix.
        k: The number of clusters. Default: the one up to `max_k` with the best mean silhouette.
        metric: "dtw", "mmd", or "precomputed" for a matrix that is not hpckit's own.
        seed: Seeds the starts and all samples.
        out: A result store to write, for `hpckit report`. The same call resumes it.
        matrices: A folder that keeps each criterion's matrix, so that new weights or a new `k`
            need no new distances. Default: `matrices` beside `out`, and none without it.
        overwrite: Replace clusters at `out`.
        client: A Dask client to run on.
        **options: `criteria`, `method`, `max_k`, `starts`, `resamples`, `sample_size`, and those of
            the metric. Channels are z-scored unless `scale` says otherwise.

    Returns:
        A Dataset with each trajectory's `cluster`, `distance` to its medoid and `silhouette`, each
        cluster's `medoid` (a position), `medoid_id` and `members`, and the summed `loss`.
    """
    own, reading, compute = checked_together(
        options | {"k": k, "metric": metric, "seed": seed},
        ClusterOptions,
        ReadOptions,
        ComputeOptions,
    )
    folder = Path(matrices) if matrices else Path(out).parent / MATRICES if out else None
    with Engine(compute, client) as engine:
        request = clustering_of(x, own, reading, folder and folder.expanduser())
        return request.computation().run(engine, out, overwrite)[0]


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


@explained_os_errors()
def sample(
    dataset: Any, n: int, *, clusters: Any = None, balance: Any = None, seed: int = 0
) -> "xr.Dataset":
    """Draw `n` trajectories that cover every cluster and keep the features' distributions.

    Args:
        dataset: Features from `hk.features`, or any trajectories.
        n: How many to draw.
        clusters: A result of `hk.cluster` or its path, a variable's name, or a label for each.
        balance: The numeric variables to match. Default: the features, or else all but the ids.
        seed: The random seed.

    Returns:
        Those trajectories, with their `cluster`. `attrs["sample"]` says how well they match.
    """
    options, trials = (
        SampleOptions.checked(n=n, balance=balance, seed=seed),
        trajectories_of(dataset),
    )
    chosen = sampled(trials, labels_for(trials, clusters), options)
    return to_dataset(loaded(chosen, steps_of(chosen)))
