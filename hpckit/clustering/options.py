"""How trajectories are clustered and sampled."""

from typing import Literal, Self

from pydantic import Field, model_validator

from hpckit.distances.options import DECLARED, DistanceOptions, MetricOptions, Weights
from hpckit.parameters import Names, Parameters

MAX_CLUSTERS = 1000


class ClusterOptions(MetricOptions):
    k: int | None = Field(default=None, ge=1, le=MAX_CLUSTERS)
    """The number of clusters. Default: the one with the best mean silhouette."""

    max_k: int = Field(default=10, ge=2, le=MAX_CLUSTERS)
    """The largest number that is tried."""

    metric: Literal[*DECLARED, "precomputed"] = "dtw"  # type: ignore[valid-type]
    """The distance. A matrix of hpckit's is known to be precomputed."""

    scale: Literal["none", "zscore", "trajectory"] | None = "zscore"
    """Z-score each channel over all the data, or within each trajectory."""

    criteria: Weights = None
    """Groups of channels that each get a matrix, with their weights: safety=2,efficiency=1.
    Default: the three of a store of features, equally, and else all channels as one."""

    method: Literal["kmedoids", "average", "complete"] = "kmedoids"
    """k-medoids by FasterPAM, or a linkage."""

    starts: int | None = Field(default=None, ge=1, le=1000)
    """k-medoids: random starts, of which the best is kept. Default: 1 to 8, by size."""

    resamples: int = Field(default=0, ge=0, le=10_000)
    """Cluster this many random 80% subsets again, for each cluster's stability."""

    sample_size: int | None = Field(default=None, ge=2)
    """Fit medoids on a sample of this size, and then refine them. Default: only when the matrix
    would not fit in memory, with 4,000."""

    seed: int = Field(default=0, ge=0)
    """Seeds the starts and all samples."""

    @model_validator(mode="after")
    def _fit_the_metric(self) -> Self:
        if isinstance(self.criteria, list):
            raise ValueError("Give each criterion by name, like safety=2,efficiency=1.")
        if self.metric != "precomputed":
            self.distance()
        elif given := sorted(
            self.model_fields_set & {*DistanceOptions.model_fields, "criteria"} - {"metric", "seed"}
        ):
            raise ValueError(f"The distances are already computed, so leave out {given[0]!r}.")
        return self

    def distance(self) -> DistanceOptions:
        given = self.given(DistanceOptions) | {"scale": self.scale}
        # The starts' seed must not cost new matrices.
        return DistanceOptions.checked(**{k: v for k, v in given.items() if k != "seed"})


class SampleOptions(Parameters):
    n: int = Field(ge=1, le=100_000)
    """How many trajectories to draw."""

    balance: Names | None = None
    """Numeric variables whose distributions the sample keeps. Default: the features, or else every
    numeric variable that is not part of the id."""

    seed: int = Field(default=0, ge=0)
    """The random seed."""
