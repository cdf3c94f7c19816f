"""The declaration of `mmd`."""

import math
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from hpckit.distances.declaration import Metric

if TYPE_CHECKING:
    from hpckit.distances.measure import Measure


class MmdMetric(Metric):
    """Maximum mean discrepancy."""

    default_scale = "zscore"
    ignores_shifts = has_gpu_kernel = compares_groups = True

    embedding: Literal["path", "states"] = "path"
    """A sample is a whole resampled trajectory, or a single time step."""

    length: int = Field(default=1000, ge=1, le=1_000_000)
    """The time steps that a path is resampled to."""

    sigma: float | None = Field(default=None, ge=1e-100, le=1e100)
    """The Gaussian kernel's bandwidth. Default: the median distance between samples."""

    seed: int = Field(default=0, ge=0)
    """Seeds the choice of samples for that median, and any permutations."""

    def fit(self, scaling: Any, sides: Any) -> dict[str, Any]:
        from hpckit.distances.mmd import median_bandwidth

        return {"sigma": self.sigma or median_bandwidth(self, scaling, sides)}

    def guess(self, scaling: Any, sides: Any) -> dict[str, Any]:
        return {"sigma": self.sigma or math.sqrt(len(scaling.gain) * self.length)}

    def measure(self, scaling: Any, dtype: str, device: str, sides: Any) -> "Measure":
        from hpckit.distances.mmd import PathMmd, StatesMmd, typical_path

        if self.embedding == "states":
            return StatesMmd(self, scaling, dtype, device)
        centre = typical_path(sides, scaling, self.length)
        return PathMmd(self, scaling, dtype, device, centre=centre.astype(dtype))

    def gpu_obstacle(self, name: str) -> str | None:
        if self.embedding == "states":
            return None
        return "The path MMD has no GPU kernel. Use the embedding states, or the CPU."

    def identity(self) -> dict[str, Any]:
        return self.model_dump(exclude={"length"} if self.embedding == "states" else None)
