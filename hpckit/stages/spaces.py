"""Where trials are compared with exemplars, and how that gives a distance to each stage."""

import dataclasses
import itertools
from collections.abc import Callable

import numpy as np

from hpckit.distances.scaling import Scaling
from hpckit.kernels import mmd
from hpckit.store.trajectories import Trajectories


@dataclasses.dataclass(frozen=True)
class Space:
    """Trials resampled to one length. With no bandwidth, distances are Euclidean."""

    scaling: Scaling
    length: int
    flat: bool = False
    embedding: str = "path"
    sigma: float | None = None

    @property
    def width(self) -> int:
        return self.length * len(self.scaling.gain)

    def samples(self, trials: Trajectories) -> np.ndarray:
        """Return (trial, step * channel)."""
        paths, series = np.empty((len(trials), self.width)), self.scaling.apply(trials, "float64")
        mmd.resample_paths(*series, self.length, np.zeros(self.width), paths)
        if self.flat:
            paths -= paths.mean(axis=1, keepdims=True)
            spread = np.sqrt(np.vecdot(paths, paths) / self.width)
            paths *= 1 / np.where(spread > 0, spread, np.inf)[:, None]
        return paths

    def squared(self, x: np.ndarray, y: np.ndarray | None) -> np.ndarray:
        """Squared distances between the samples of two sets of trials, or within `x`."""
        if self.embedding == "states":
            sides = self._states(x), None if y is None else self._states(y)
            return mmd.squared_mmd(*mmd.mean_gaps(*sides))
        squares = mmd.squared_distances(x, y)
        return squares if self.sigma is None else -2 * np.expm1(squares / (-2 * self.sigma**2))

    def _states(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self.sigma
        steps = samples.reshape(len(samples) * self.length, -1) * mmd.states_gain(self.sigma)
        return steps, np.arange(len(samples) + 1) * self.length


def stage_slices(codes: np.ndarray, count: int) -> list[slice]:
    """Where each stage lies among exemplars that are sorted by stage."""
    return [slice(*ends) for ends in itertools.pairwise(np.searchsorted(codes, range(count + 1)))]


class StageMeans:
    """Turns squared distances to exemplars into squared distances to each stage's mean.

    In any inner-product space, |x - mean|² is the mean of |x - e|² over the exemplars e, less half
    the mean of |e - e'|². With MMD between trials that is the paper's Algorithm 2, and with
    Euclidean distances its Algorithm 3.

    Args:
        stages: Where each stage lies among the exemplars.
        within: Gives the squared distances among the exemplars in a slice.
        nearest: Use only this many of each stage's exemplars, those nearest to the trial.
        unbiased: The mean of n exemplars is itself off by their variance over n, which favours
            large stages. Give every stage the largest such error, so that none is favoured.
    """

    def __init__(
        self,
        stages: list[slice],
        within: Callable[[slice], np.ndarray],
        nearest: int | None = None,
        unbiased: bool = False,
    ) -> None:
        self._count = len(stages)
        self._stages = {k: rows for k, rows in enumerate(stages) if rows.stop > rows.start}
        self._nearest, blocks = nearest, [within(rows) for rows in self._stages.values()]
        self._within = blocks if nearest else []
        sizes = np.array([len(block) for block in blocks])
        self._halves = np.array([block.mean() / 2 for block in blocks])
        self._evening = np.zeros(len(sizes))
        if unbiased and (several := sizes > 1).any():
            variances = self._halves * sizes / np.maximum(sizes - 1, 1)
            variances[~several] = variances[several].mean()
            errors = variances / np.minimum(sizes, nearest or sizes)
            # Among a trial's nearest few there is nothing to even out, unless a stage has too few.
            errors -= variances / nearest if nearest else 0
            self._evening = errors.max() - errors

    def __call__(self, squares: np.ndarray) -> np.ndarray:
        """From (trial, exemplar) to (trial, stage). A stage with no exemplar is infinitely far."""
        out = np.full((len(squares), self._count), np.inf)
        for position, (stage, rows) in enumerate(self._stages.items()):
            near, half = squares[:, rows], self._halves[position]
            if self._nearest and self._nearest < near.shape[1]:
                chosen = np.argpartition(near, self._nearest - 1, axis=1)[:, : self._nearest]
                near = np.take_along_axis(near, chosen, axis=1)
                half = self._within[position][chosen[:, :, None], chosen[:, None]].mean((1, 2)) / 2
            out[:, stage] = near.mean(axis=1) - half + self._evening[position]
        return np.maximum(out, 0, out=out)
