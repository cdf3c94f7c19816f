"""The declaration of `dtw`."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from hpckit.distances.declaration import Metric

if TYPE_CHECKING:
    from hpckit.distances.dtw import Dtw


class DtwMetric(Metric):
    """Dynamic time warping."""

    ignores_shifts = has_lower_bound = has_paths = has_gpu_kernel = True

    window: int | None = Field(default=None, ge=0)
    """How many time steps a match may stray from the diagonal, beyond the gap in length."""

    cost: Literal["sqeuclidean", "euclidean"] = "sqeuclidean"
    """The root of the summed squared distances, or the sum of the distances."""

    normalize: bool = False
    """Divide the summed cost by the longer length."""

    def measure(self, scaling: Any, dtype: str, device: str, sides: Any) -> "Dtw":
        from hpckit.distances.dtw import Dtw

        return Dtw(self, scaling, dtype, device)
