"""Choose the pair whose answer is expected to mend the ranking most."""

import numpy as np

from hpckit.kernels.comparisons import Online, add_answer
from hpckit.preferences.options import AUTO_PRIOR
from hpckit.preferences.pairs import Pair

_RIVALS = 128


class ActiveModel:
    """Bradley-Terry scores and their variances, kept near their optimum by local steps."""

    def __init__(self, count: int, random: np.random.Generator) -> None:
        variances, links = np.full(count, AUTO_PRIOR**2), np.empty((1024, 3), np.int64)
        self._state = Online(np.zeros(count), variances, np.full(count, -1), links)
        self._links, self._random = 0, random

    def learn(self, pair: Pair, score: float) -> None:
        if self._links == len(self._state.links):
            self._state = self._state._replace(links=np.tile(self._state.links, (2, 1)))
        add_answer(self._state, self._links, *pair, round(2 * score), AUTO_PRIOR**-2)
        self._links += 2

    def forget(self, pair: Pair, score: float) -> None:
        """Unlink an answer from both items. Their scores follow when they are next compared."""
        links, newest, doubled = self._state.links, self._state.newest, round(2 * score)
        for item, answer in (pair[0], [pair[1], doubled]), (pair[1], [pair[0], 2 - doubled]):
            later, row = -1, newest[item]
            while links[row, 1:].tolist() != answer:
                later, row = row, links[row, 0]
            if later < 0:
                newest[item] = links[row, 0]
            else:
                links[later, 0] = links[row, 0]

    def best(self, items: np.ndarray, had: np.ndarray) -> int:
        """An item is misplaced among about as many others as lie within its standard deviation.

        So a pair is worth the fall in its two standard deviations, each times the density there.
        Only some pairs compete, or the graph would be a chain of neighbours whose ends drift.
        """
        rows = self._random.permutation(np.flatnonzero(~had))[:_RIVALS]
        scores, variances = self._state.scores[items[rows]], self._state.variances[items[rows]]
        both = variances.sum(axis=1)
        gap = (scores[:, 0] - scores[:, 1]) / np.sqrt(1 + np.pi * both / 8)
        information = 1 / (2 + 2 * np.cosh(gap))
        density = np.exp(-(scores**2) / (2 * np.mean(scores**2 + variances)))
        worth = (density * variances**1.5).sum(axis=1) * information / (1 + information * both)
        return int(rows[worth.argmax()])
