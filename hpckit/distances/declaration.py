"""A metric is declared once. Matrices, neighbours, clusters, the classifier and plans all use that.

A declaration is a model whose fields are its options. Every command imports it, so its methods
import NumPy and the kernels only when they are called.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from hpckit.parameters import Parameters

if TYPE_CHECKING:
    import numpy as np

    from hpckit.distances.measure import Measure
    from hpckit.distances.scaling import Scaling
    from hpckit.kernels.packing import Series
    from hpckit.store.trajectories import Trajectories


class Metric(Parameters):
    """A distance that is symmetric, and zero from a series to itself.

    Define `distance`, or `distances` for speed. Both get series that are on one clock, scaled and
    weighted, and may be called from several threads at once.
    """

    default_scale: ClassVar[str] = "none"
    ignores_shifts: ClassVar[bool] = False
    """Adding a constant to both series changes nothing, so they may be centred to keep digits."""
    has_lower_bound: ClassVar[bool] = False
    """Its measure defines `nearest`, a search that skips candidates."""
    has_paths: ClassVar[bool] = False
    """Its measure defines `path` and `by_channel`."""
    has_gpu_kernel: ClassVar[bool] = False
    """Its measure heeds the device "cuda"."""
    compares_groups: ClassVar[bool] = False
    """It is Euclidean in some space, so `by` can give the distances between groups' means there."""
    revision: ClassVar[int] = 0
    """Raise it when the values change, so that stored results of the old code are not reused."""

    def distance(self, x: "np.ndarray", y: "np.ndarray") -> float:
        """The distance between two (time, channel) arrays."""
        raise NotImplementedError(f"{type(self).__name__} must define distance or distances.")

    def distances(self, x: "Series", y: "Series | None") -> "np.ndarray":
        """The matrix between two sets, or within `x`.

        A set is `(values, offsets)`, and its series `i` is `values[offsets[i]:offsets[i + 1]]`.
        """
        from hpckit.distances.measure import pair_by_pair

        return pair_by_pair(self, x, y)

    def workloads(self, lengths: "np.ndarray", channels: int) -> "np.ndarray":
        """A number for each series, such that a pair takes roughly their product in seconds."""
        return (lengths + 30) * math.sqrt(1e-8 + 2e-9 * channels)

    def fit(self, scaling: "Scaling", sides: Sequence["Trajectories"]) -> dict[str, Any]:
        """The options that are chosen from the data. They are stored with the result."""
        return {}

    def guess(self, scaling: "Scaling", sides: Sequence["Trajectories"]) -> dict[str, Any]:
        """A quick stand-in for `fit`, which need only be good enough to time a tile."""
        return self.fit(scaling, sides)

    def measure(
        self, scaling: "Scaling", dtype: str, device: str, sides: Sequence["Trajectories"]
    ) -> "Measure":
        """What fills tiles. A metric with a lower bound, paths or a GPU kernel subclasses it."""
        from hpckit.distances.measure import Measure

        return Measure(self, scaling, dtype, device)

    def gpu_obstacle(self, name: str) -> str | None:
        """Why it cannot run on a GPU with these options, if it cannot."""
        return None if self.has_gpu_kernel else f"The metric {name} has no GPU kernel. Use the CPU."

    def identity(self) -> dict[str, Any]:
        """The options that shape the values."""
        revision = {"revision": self.revision} if self.revision else {}
        return self.model_dump(mode="json") | revision
