"""Cluster a matrix that is in memory: k-medoids or a linkage, silhouettes, and stability."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from hpckit.clustering.options import ClusterOptions
from hpckit.engine.engine import Engine
from hpckit.errors import HpckitError
from hpckit.kernels.medoids import cluster_sums, faster_pam

_CHECKED_ROWS, _SYMMETRY = 48, 1e-5
_RESAMPLED_SHARE, _MOST_RESAMPLED = 0.8, 3000
_WORTH_THREADS = 500


@dataclasses.dataclass(frozen=True)
class Partition:
    """Clusters are numbered from the largest down, and among equals by their medoids."""

    labels: np.ndarray
    medoids: np.ndarray
    gaps: np.ndarray
    """Each point's distance to its medoid."""
    silhouettes: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, labels: np.ndarray, medoids: np.ndarray | None = None) -> Self:
        k, points = labels.max() + 1, np.arange(len(matrix))
        sums, least = cluster_sums(matrix, labels, k)
        if not (least >= 0 and np.isfinite(sums).all()):
            _refuse_values(matrix)
        sizes, to_peers = np.bincount(labels), sums[points, labels]
        if medoids is None:
            ranked = np.lexsort([to_peers, labels])
            medoids = ranked[sizes.cumsum() - sizes]

        inside, means = to_peers / np.maximum(sizes[labels] - 1, 1), sums / sizes
        means[points, labels] = np.inf
        outside = means.min(axis=1) if k > 1 else inside
        widest = np.maximum(inside, outside)
        defined = (widest > 0) & (sizes[labels] > 1)
        silhouettes = np.divide(outside - inside, widest, out=np.zeros(len(points)), where=defined)
        labels, medoids = by_size(labels, medoids)
        return cls(labels, medoids, matrix[medoids[labels], points].astype(np.float64), silhouettes)


def by_size(labels: np.ndarray, medoids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.lexsort([medoids, -np.bincount(labels)])
    return np.argsort(order)[labels], medoids[order]


def _refuse_values(matrix: np.ndarray) -> None:
    for row, values in enumerate(matrix):
        if not (usable := (values >= 0) & (values < np.inf)).all():
            raise HpckitError(
                f"The matrix has {values[usable.argmin()]} in row {row}, column {usable.argmin()}. "
                "Distances must be finite, and not negative."
            )
    raise HpckitError("The distances are too large to add up.")


def require_distances(matrix: np.ndarray) -> None:
    """Checks the diagonal and a few rows. Every value is checked when it is summed."""
    rows = np.arange(0, len(matrix), -(-len(matrix) // _CHECKED_ROWS))
    across, down = matrix[rows], matrix[:, rows].T
    if not (np.isfinite(across).all() and np.isfinite(down).all() and across.min() >= 0):
        _refuse_values(matrix)
    slack = _SYMMETRY * across.max()
    if (abs(across - down) > slack).any():
        raise HpckitError("The matrix is not symmetric. Cluster a set's distances to itself.")
    # Distances by a dot product leave the root of a rounding error there.
    if (abs(matrix.diagonal()) > 100 * slack).any():
        raise HpckitError(
            "The matrix's diagonal is not zero. It must hold distances, not similarities."
        )


def _each(engine: Engine | None, task: Callable[[int], Any], count: int, label: str) -> list[Any]:
    """On this machine's threads, which share the matrix."""
    if engine is None or count == 1:
        return list(map(task, range(count)))
    results: dict[int, Any] = {}
    engine.run(task, np.arange(count), label, receive=results.__setitem__, light=True)
    return [results[index] for index in range(count)]


def _kmedoids(matrix: np.ndarray, k: int, options: ClusterOptions) -> Partition:
    # Local optima differ most when there are few points and few clusters.
    count = options.starts or (8 if len(matrix) <= 300 else min(3, max(1, 40 // k)))
    random = np.random.default_rng([options.seed, k])
    starts = np.array([random.choice(len(matrix), k, replace=False) for _ in range(count)])
    medoids = np.sort(faster_pam(matrix, starts, random.permutation(len(matrix))))
    labels = matrix[medoids].argmin(axis=0)
    labels[medoids] = np.arange(k)  # Twins may both be medoids.
    return Partition.of(matrix, labels, medoids)


def partitions(
    matrix: np.ndarray, counts: Sequence[int], options: ClusterOptions, engine: Engine | None = None
) -> list[Partition]:
    """One for each number of clusters."""
    engine = engine if len(matrix) > _WORTH_THREADS else None
    if options.method == "kmedoids" or len(matrix) == 1:
        return _each(
            engine, lambda at: _kmedoids(matrix, counts[at], options), len(counts), "Clustering"
        )
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    Partition.of(matrix, np.zeros(len(matrix), np.int64))  # For its check of the values.
    tree = linkage(squareform(matrix, checks=False), options.method)
    # By rank, so that merges at one height can still be cut apart.
    tree[:, 2] = np.arange(1, len(tree) + 1)
    cuts = (fcluster(tree, len(matrix) - k + 0.5, "distance").astype(np.int64) - 1 for k in counts)
    return [Partition.of(matrix, labels) for labels in cuts]


def best_partition(
    matrix: np.ndarray, options: ClusterOptions, engine: Engine
) -> tuple[Partition, dict[int, float]]:
    """Also returns the mean silhouette of each number that was tried."""
    # One cluster has silhouette 0, so it wins only where no split is better than none.
    counts = [options.k] if options.k else range(1, max(1, min(options.max_k, len(matrix) - 1)) + 1)
    found = partitions(matrix, counts, options, engine)
    means = [float(partition.silhouettes.mean()) for partition in found]
    return found[int(np.argmax(means))], dict(zip(counts, means, strict=True))


def stability(
    matrix: np.ndarray, labels: np.ndarray, options: ClusterOptions, engine: Engine
) -> np.ndarray:
    """Each cluster's mean Jaccard overlap with its best match in a resample (Hennig 2007)."""
    k = labels.max() + 1
    size = max(k, min(round(_RESAMPLED_SHARE * len(matrix)), _MOST_RESAMPLED))

    def overlaps(index: int) -> np.ndarray:
        rows = np.sort(
            np.random.default_rng([options.seed, 0, index]).permutation(len(matrix))[:size]
        )
        again = partitions(matrix[np.ix_(rows, rows)], [k], options)[0].labels
        shared = np.bincount(labels[rows] * k + again, minlength=k * k).reshape(k, k)
        either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        return np.where(shared.any(axis=1), (shared / either).max(axis=1), np.nan)

    found = np.array(_each(engine, overlaps, options.resamples, "Resampling"))
    present = (~np.isnan(found)).sum(axis=0)
    return np.nansum(found, axis=0) / np.where(present, present, np.nan)
