"""Flag a trial that is unlike every exemplar.

A kernel saturates, so it cannot tell far from very far. The flag uses plain distances between
coarse paths, whatever the classifier's method.
"""

import numpy as np

from hpckit.distances.scaling import Scaling
from hpckit.stages.spaces import Space
from hpckit.store.trajectories import Trajectories

_STEPS = 32
_TAIL, _LEAST_ROOM = 2, 0.1


class Novelty:
    """Each stage has a fence: somewhat past its exemplars' widest gap to a neighbour."""

    def __init__(self, exemplars: Trajectories, stages: list[slice], scaling: Scaling) -> None:
        self._space = Space(scaling, _STEPS)
        self._samples = self._space.samples(exemplars)
        self._fences = np.zeros(len(exemplars))
        for stage in stages:
            if stage.stop > stage.start:
                # A lone exemplar has only those of other stages to go by.
                peers = stage if stage.stop - stage.start > 1 else slice(0, None)
                squares = self._space.squared(self._samples[stage], self._samples[peers])
                np.fill_diagonal(squares[:, stage.start - peers.start :], np.inf)
                gaps = np.sqrt(squares.min(axis=1))
                room = max(_TAIL * (gaps.max() - np.median(gaps)), _LEAST_ROOM * gaps.max())
                self._fences[stage] = (gaps.max() + room) ** 2

    def __call__(self, trials: Trajectories) -> np.ndarray:
        squares = self._space.squared(self._space.samples(trials), self._samples)
        return np.asarray((squares > self._fences).all(axis=1))
