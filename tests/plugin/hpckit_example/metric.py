"""A metric from outside hpckit: its options, and a function of two arrays."""

from pydantic import Field

from hpckit.distances.declaration import Metric


class Hausdorff(Metric):
    """The Hausdorff distance, which ignores the order of the time steps."""

    quantile: float = Field(default=1.0, gt=0, le=1)
    """Below 1, the time steps that are furthest from the other trajectory are ignored."""

    def distance(self, x, y):
        import numpy as np

        gaps = np.linalg.norm(x[:, None] - y, axis=2)
        return max(np.quantile(gaps.min(axis=axis), self.quantile) for axis in (0, 1))
