"""One request for clusters, from its distances to its result."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.clustering import views
from hpckit.clustering.options import ClusterOptions
from hpckit.clustering.partition import Partition, best_partition, stability
from hpckit.clustering.sources import Criteria, Given
from hpckit.clustering.streaming import Streaming
from hpckit.distances.options import DistanceOptions
from hpckit.engine.cost import PROCESS_BYTES, Cost
from hpckit.engine.work import Computation, Work
from hpckit.errors import HpckitError, size_text
from hpckit.store import capacity, folders
from hpckit.store.result_store import result_of
from hpckit.store.trajectories import FEATURES, SIMULATED, Trajectories

if TYPE_CHECKING:
    import xarray as xr

MATRICES = "matrices"
"""The folder beside a stored result that keeps its criteria's matrices."""
_SAMPLE, _SAMPLE_PER_CLUSTER = 4000, 10
_MEMORY_SHARE, _ALWAYS_FITS = 0.6, 64 << 20
_STREAMED_PAIRS = 170
"""About how many distances are computed for each trajectory while medoids are refined."""


class Clustering:
    """A checked request. No trajectory is read until it is computed."""

    def __init__(self, data: Any, options: ClusterOptions, matrices: Path | None) -> None:
        """`data` is trajectories, or else a matrix."""
        is_given = not isinstance(data, Trajectories)
        self.source = Given(data) if is_given else Criteria(data, options, matrices)
        self.options, self._count = options, len(self.source.ids)
        self._features = {} if is_given else data.attrs.get(FEATURES, {})
        if (options.k or 1) > self._count:
            raise HpckitError(
                f"k is {options.k:,}, and there are only {self._count:,} trajectories."
            )
        if (options.k or 1) > (options.sample_size or self._count):
            raise HpckitError(f"k is {options.k:,}, which is more than the sample_size.")
        self._sample_size()

    def _bytes(self, count: int) -> int:
        # A linkage copies half of the matrix twice, in float64.
        extra = 0 if self.options.method == "kmedoids" else 8
        return count**2 * (self.source.copies * self.source.dtype.itemsize + extra)

    def _sample_size(self) -> int:
        """All of the trajectories, if their matrix fits."""
        options, need = self.options, self._bytes(self._count)
        fits = need <= _ALWAYS_FITS or need <= _MEMORY_SHARE * capacity.free_memory()
        usual = max(_SAMPLE, _SAMPLE_PER_CLUSTER * (options.k or options.max_k))
        size = min(self._count, options.sample_size or (self._count if fits else usual))
        if size < self._count and options.method != "kmedoids":
            raise HpckitError(
                f"A linkage needs the whole matrix in memory ({size_text(need)}), and cannot work "
                "from a sample. Use kmedoids."
            )
        capacity.require_memory(self._bytes(size), "The matrix", "Use a smaller sample_size.")
        return size

    def computation(self) -> Computation:
        def request() -> dict[str, Any]:
            settings = self.options.model_dump(
                exclude={*DistanceOptions.model_fields, "criteria"} - {"seed"}
            )
            return self.source.parameters | settings | {"data_digest": self.source.digest()}

        return Computation(folders.CLUSTERS, request, self._compute, device=self.options.device)

    def cost(self, slots: int, timed: bool) -> Cost:
        size, tries = self._sample_size(), 3 * (1 if self.options.k else self.options.max_k)
        resampling = self.options.resamples * 3 * min(size, 3000) ** 2
        cost = Cost(
            serial_seconds=1 + 1.2e-9 * (tries * size**2 + resampling),
            driver_bytes=PROCESS_BYTES + self._bytes(size) + 500 * self._count,
            disk_bytes=2_000_000 + 50 * self._count,
            files=80,
        )
        if isinstance(self.source, Criteria):
            streamed = _STREAMED_PAIRS * self._count / (size**2 / 2) if size < self._count else 0
            for criterion in self.source.criteria:
                part = criterion.matrix(self.source.trials.take(slice(size))).cost(slots, timed)
                cost += dataclasses.replace(
                    part, parallel_seconds=part.parallel_seconds * (1 + streamed)
                )
        return cost

    def _compute(self, work: Work) -> "xr.Dataset":
        source, options, count = self.source, self.options, self._count
        size = work.settled("sample size", self._sample_size)
        rows = np.arange(count)
        if size < count:
            rows = np.sort(np.random.default_rng([options.seed, 3]).permutation(count)[:size])
        matrix = source.among(rows if size < count else None, work)
        fit, tried = best_partition(matrix, options, work.engine)
        labels, medoids, gaps = fit.labels, fit.medoids, fit.gaps
        notes = [SIMULATED] if source.is_simulated else []
        if not matrix[0].any():
            notes.append("Every distance is zero, so any split is arbitrary.")
        if size < count:
            if isinstance(source, Criteria):
                source.trials = work.shared("trials", source.trials)
            labels, medoids, gaps = Streaming(work, source, options.seed).improved(
                rows[fit.medoids]
            )
            fit = Partition.of(matrix, np.unique(labels[rows], return_inverse=True)[1])
            notes.append(
                f"Medoids were fitted on a sample of {size:,} and refined on all {count:,} "
                "trajectories. Silhouettes and stability are the sample's."
            )

        silhouettes = np.full(count, np.nan)
        silhouettes[rows] = fit.silhouettes
        variables: dict[str, Any] = {
            "trajectory": ("trajectory", source.ids),
            "cluster": ("trajectory", labels),
            "distance": ("trajectory", gaps),
            "silhouette": ("trajectory", silhouettes),
            "medoid": ("clusters", medoids),
            "medoid_id": ("clusters", source.ids[medoids]),
            "members": ("clusters", np.bincount(labels)),
            "loss": gaps.sum(),
        }
        if len(tried) > 1:
            variables |= {
                "tried_k": list(tried),
                "mean_silhouette": ("tried_k", list(tried.values())),
            }
        if options.resamples:
            steady = np.full(len(medoids), np.nan)
            steady[labels[rows[fit.medoids]]] = stability(matrix, fit.labels, options, work.engine)
            variables["stability"] = "clusters", steady
        attrs = {name: value for name, value in source.parameters.items() if value is not None} | {
            "method": f"{options.method}, sampled" if size < count else options.method,
            "seed": options.seed,
            "notes": notes,
            "table": ["trajectory"],
            FEATURES: list(self._features),
        }
        in_order = dataclasses.replace(fit, labels=labels[rows], gaps=gaps[rows])
        variables |= views.shown(matrix, in_order, rows)
        if isinstance(source, Criteria):
            variables |= views.trajectories(source, medoids, options.seed)
        return result_of(variables, attrs, source.variables)
