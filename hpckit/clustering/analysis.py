"""The analyses `cluster` and `sample`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

from hpckit.analysis import Inputs, Kind, Reading, ResultAnalysis, TrajectoryAnalysis
from hpckit.analysis.declaration import SETS, OneSource
from hpckit.analysis.kinds import Facts, TrajectorySet
from hpckit.clustering.options import ClusterOptions, SampleOptions
from hpckit.errors import HpckitError
from hpckit.formats.options import ReadOptions
from hpckit.store import folders, names

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.clustering.request import Clustering
    from hpckit.engine.engine import Engine
    from hpckit.report.parts import Parts
    from hpckit.store.trajectories import Trajectories
    from hpckit.store.trajectory_store import Steps

_MOST_ROWS = 30


class Clusters(Kind):
    name, description, unlisted = folders.CLUSTERS, "a clustering", ("features",)

    def findings(self, result: "xr.Dataset") -> Facts:
        labels, silhouettes = result["cluster"].values, result["silhouette"].to_series()
        columns = [name for name in ("members", "medoid_id", "stability") if name in result]
        table = result[columns].to_dataframe().rename(columns={"medoid_id": "medoid"})
        table["silhouette"] = silhouettes.groupby(labels).mean()
        rows = table.round(3).head(_MOST_ROWS).to_dict("index")
        return {
            "trajectories": len(labels),
            "k": len(table),
            "loss": result["loss"].item(),
            "silhouette": float(silhouettes.mean()),
            # NaN is not JSON.
            "clusters": {
                str(k): {n: v for n, v in row.items() if v == v} for k, row in rows.items()
            },
        }

    def figures(self, result: "xr.Dataset") -> "Parts":
        from hpckit.clustering import figures

        return figures.clustering(result)


class Cluster(ClusterOptions, Reading, ResultAnalysis):
    """Cluster trajectories, features or a matrix."""

    gives, takes = Clusters(), {"source": SETS | {folders.MATRIX}}

    matrices: Path | None = None
    """A folder that keeps each criterion's matrix, so that new weights or a new k need no new
    distances. Default: the folder `matrices` beside the output, if there is an output."""

    def request(self, inputs: Inputs) -> "Clustering":
        from hpckit.clustering.inputs import clustering_of, is_matrix
        from hpckit.clustering.request import MATRICES, Clustering

        options, (kind, stand_in) = self.part(ClusterOptions), inputs.pending("source")
        if kind and kind.name == folders.MATRIX and stand_in is not None:
            return Clustering(stand_in, options, None)
        source, reading = inputs["source"], self.part(ReadOptions)
        if not is_matrix(source, options):
            source, reading = inputs.readable()
        folder = self.matrices or (inputs.output and inputs.output.parent / MATRICES)
        return clustering_of(source, options, reading, folder and folder.expanduser())


class SampleSet(TrajectorySet):
    def recognises(self, result: Any) -> bool:
        """A selection from a sample is none."""
        from hpckit.store.trajectories import SAMPLE

        return super().recognises(result) and result.attrs.get(SAMPLE, {}).get("n") == len(result)

    def findings(self, result: "Trajectories") -> Facts:
        from hpckit.store.trajectories import SAMPLE

        if not (matches := list(result.attrs[SAMPLE]["match"].values())):
            return {}
        means = {key: sum(m[key] for m in matches) / len(matches) for key in ("sample", "uniform")}
        return {"mean_ks_distance": means}

    def figures(self, result: "Trajectories") -> "Parts":
        from hpckit.clustering import sample_figures

        return sample_figures.sample(result)


class Sample(SampleOptions, Reading, TrajectoryAnalysis):
    """Draw a sample that covers every cluster and keeps the features' distributions."""

    gives, takes, uses_workers = SampleSet(), {"clusters": frozenset([folders.CLUSTERS])}, False

    clusters: OneSource | None = None
    """A result of cluster on the same trajectories."""

    by: str | None = None
    """A variable whose groups are covered, in place of clusters."""

    @model_validator(mode="after")
    def _one_grouping(self) -> Self:
        if self.clusters and self.by:
            raise ValueError("Give clusters or by, not both.")
        return self

    def _population(self, inputs: Inputs) -> tuple["Trajectories", str | None]:
        from hpckit.distances.analysis import sides_of

        if folders.kind_of(Path(self.source[0])) == folders.CLUSTERS:
            raise HpckitError(f"Name the trajectories first, and then --clusters {self.source[0]}.")
        trials = sides_of(inputs)[0]
        return trials, self.by and names.require(self.by, trials.variables, "variable")

    def produce(
        self, inputs: Inputs, engine: "Engine", scratch: Path | None
    ) -> tuple["Trajectories", "Steps"]:
        from hpckit.clustering.inputs import labels_for
        from hpckit.clustering.sampling import sampled
        from hpckit.store.trajectory_store import steps_of

        self.require_other_output(inputs)
        trials, by = self._population(inputs)
        chosen = sampled(trials, labels_for(trials, by or inputs.one("clusters")), self)
        return chosen, steps_of(chosen)

    def labels(self, inputs: Inputs) -> "Trajectories":
        import numpy as np

        from hpckit.clustering.sampling import sampled

        made = sampled(self._population(inputs)[0], None, self)
        return made.replace(variables={"cluster": np.arange(self.n) % 2, **made.variables})
