"""The public functions for clusters and samples."""

from typing import TYPE_CHECKING, Unpack

from hpckit.analysis.python import CallOptions, evaluated
from hpckit.clustering.analysis import Cluster, Sample
from hpckit.signatures import keywords_of

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.keywords import ClusterKeywords, SampleKeywords, Source


@keywords_of(Cluster, CallOptions)
def cluster(
    x: "Source", k: int | None = None, **keywords: Unpack["ClusterKeywords"]
) -> "xr.Dataset":
    """Cluster trajectories, or a matrix of their distances.

    Args:
        x: Trajectories as for `distance_matrix`, features from `hk.features`, or a square matrix.
        k: The number of clusters. Default: the one up to `max_k` with the best mean silhouette.

    Returns:
        A Dataset with each trajectory's `cluster`, `distance` to its medoid and `silhouette`, each
        cluster's `medoid` (a position), `medoid_id` and `members`, and the summed `loss`.

    Examples:
        >>> hk.cluster([[0, 1], [0, 2], [0, 3], [9, 9], [9, 8]], 2)["cluster"].values.tolist()
        [0, 0, 0, 1, 1]
    """
    return evaluated(Cluster, {"source": x}, {"k": k, **keywords})


@keywords_of(Sample, CallOptions)
def sample(
    dataset: "Source",
    n: int,
    *,
    clusters: "Source | None" = None,
    **keywords: Unpack["SampleKeywords"],
) -> "xr.Dataset":
    """Draw `n` trajectories that cover every cluster and keep the features' distributions.

    Args:
        dataset: Features from `hk.features`, or any trajectories.
        n: How many to draw.
        clusters: A result of `hk.cluster` or its path, a variable's name, or a label for each.

    Returns:
        Those trajectories, with their `cluster`. `attrs["sample"]` says how well they match.

    Examples:
        >>> trials = hk.simulate("reaching", participants=3, trials=4)
        >>> sorted(hk.sample(trials, 3, clusters="participant")["participant"].values)
        ['P1', 'P2', 'P3']
    """
    return evaluated(Sample, {"source": dataset, "clusters": clusters}, {"n": n, **keywords})
