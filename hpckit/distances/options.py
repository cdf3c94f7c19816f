"""What a distance matrix measures. All of this is part of a result's identity."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from hpckit.parameters import Parameters

_OWN_OPTIONS = {
    "dtw": ("window", "cost", "normalize"),
    "mmd": ("by", "embedding", "length", "sigma", "seed"),
}


def _dtype_name(value: Any) -> Any:
    return getattr(value, "__name__", None) or str(value)


def _weights(value: Any) -> Any:
    """Also take the command line's spellings: "x=2,y=0.5" and "2,0.5"."""
    if isinstance(value, str):
        items = [item.rpartition("=") for item in value.split(",")]
        if "=" in value:
            return {name: weight for name, _, weight in items}
        if re.search(r"[^\d\s.,eE+-]", value):
            raise ValueError(f"Write weights like x=2,y=0.5 or like 2,0.5, not like {value!r}.")
        return [weight for _, _, weight in items]
    is_labelled_series = hasattr(value, "iloc") and value.index.dtype.kind == "O"
    if isinstance(value, Mapping) or is_labelled_series:
        return {str(name): weight for name, weight in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


Weights = Annotated[
    dict[str, NonNegativeFloat] | list[NonNegativeFloat] | None, BeforeValidator(_weights)
]


class ScaleOptions(Parameters):
    scale: Literal["none", "zscore", "trajectory"] | None = None
    """Z-score each channel over all the data, or within each trajectory. Default: none for DTW
    and zscore for MMD."""

    weights: Weights = None
    """Factors on channels' squared differences, after scaling: by name (x=2,y=0.5), or one for
    each channel in order."""


class WarpOptions(ScaleOptions):
    window: int | None = Field(default=None, ge=0)
    """DTW: how many steps a match may stray from the diagonal, beyond the gap in length."""

    cost: Literal["sqeuclidean", "euclidean"] = "sqeuclidean"
    """DTW: the root of the summed squared distances, or the sum of the distances."""

    normalize: bool = False
    """DTW: divide the summed cost by the longer length."""


class Precision(Parameters):
    dtype: Annotated[Literal["float64", "float32"], BeforeValidator(_dtype_name)] = "float64"
    """float32 is about twice as fast, and good to about six digits."""

    device: Literal["cpu", "cuda"] = "cpu"
    """cuda is an NVIDIA GPU, for DTW and the states MMD."""


class MmdOptions(ScaleOptions):
    embedding: Literal["path", "states"] = "path"
    """MMD: a sample is a whole resampled trajectory, or a single time step."""

    length: int = Field(default=1000, ge=1, le=1_000_000)
    """MMD: the steps that a path is resampled to."""

    sigma: float | None = Field(default=None, ge=1e-100, le=1e100)
    """MMD: the Gaussian kernel's bandwidth. Default: the median distance between samples."""

    seed: int = Field(default=0, ge=0)
    """MMD: seeds the choice of samples for that median, and any permutations."""


class NeighborOptions(Precision, WarpOptions):
    k: int = Field(default=1, ge=1, le=10_000)
    """How many neighbors to find for each trajectory."""


class MetricOptions(Precision, MmdOptions, WarpOptions):
    """Those of both metrics."""


class DistanceOptions(MetricOptions):
    metric: Literal["dtw", "mmd"] = "dtw"
    """Dynamic time warping, or maximum mean discrepancy."""

    by: str | None = None
    """MMD: compare the groups of this per-trajectory variable."""

    @model_validator(mode="after")
    def _fit_the_metric(self) -> Self:
        for metric, names in _OWN_OPTIONS.items():
            for name in names:
                if metric != self.metric and name in self.model_fields_set:
                    raise ValueError(f"The option {name!r} is for {metric}, not {self.metric}.")
        if (self.device, self.metric, self.embedding) == ("cuda", "mmd", "path"):
            raise ValueError(
                "The path MMD has no GPU kernel. Use the embedding states, or the CPU."
            )
        return self

    def identity(self) -> dict[str, Any]:
        """The options that shape the values, with defaults spelled out."""
        unset = "scale" not in self.model_fields_set
        scale = "zscore" if unset and self.metric == "mmd" else self.scale or "none"
        own = {name: getattr(self, name) for name in _OWN_OPTIONS[self.metric]}
        if self.metric == "mmd" and self.embedding == "states":
            del own["length"]
        return {"metric": self.metric, **own, "scale": scale, "dtype": self.dtype}
