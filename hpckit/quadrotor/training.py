"""The training protocol, as a state machine that does no I/O."""

import itertools

import numpy as np

from hpckit.quadrotor.options import CHANGES, LEVELS, SHARED, Protocol, Rule

_END = -1


class Training:
    """Says whether each participant's next trial is under shared control, given the earlier ones.

    Its participants, who may be one or many, go through the trials in step.

    Args:
        protocol: The policies, and the trials that are always manual.
        trials: How many there are in all.
        groups: For each participant, the position of their group in `protocol.groups`.
    """

    def __init__(self, protocol: Protocol, trials: int, groups: np.ndarray) -> None:
        policies = list(protocol.groups.values())
        cases = list(itertools.product(CHANGES, LEVELS, LEVELS))
        self._rules = [policy.rule(*case) for policy in policies for case in cases]
        sequences = [rule.modes for rule in self._rules]
        self._table = np.full((len(sequences), max(map(len, sequences)) + 1), _END)
        for row, modes in zip(self._table, sequences, strict=True):
            row[: len(modes)] = [mode == SHARED for mode in modes]
        self._thresholds = np.array([(p.change, p.score, p.confidence) for p in policies])[groups].T
        self._first_rows = groups * len(cases)
        self._chosen = range(protocol.first_manual, trials - protocol.last_manual)

        self.flown = 0
        self._last_scores = np.zeros(len(groups))
        self._row, self._place = self._first_rows, np.full(len(groups), -1)

    @property
    def shared(self) -> np.ndarray:
        return (self._table[self._row, self._place] == 1) & (self.flown in self._chosen)

    def cause(self, participant: int) -> tuple[int, Rule] | None:
        """The trial, from 1, after which the next mode was chosen, and the rule that chose it.

        None if the next trial is one of those that are always manual.
        """
        if self.flown not in self._chosen:
            return None
        return self.flown - int(self._place[participant]), self._rules[self._row[participant]]

    def record(self, scores: np.ndarray, confidence: np.ndarray) -> None:
        """Take the scores of the trial just flown, and the self-confidence reported after it."""
        change, self._last_scores = scores - self._last_scores, np.array(scores, np.float64)
        self.flown += 1
        if self.flown not in self._chosen:
            return
        swing, high_score, high_confidence = self._thresholds
        trend = 1 + (change > swing) - (change < -swing)
        case = 4 * trend + 2 * (scores > high_score) + (confidence > high_confidence)
        # A sequence runs to its end before the policy is asked again.
        asked = (self._place < 0) | (self._table[self._row, self._place + 1] == _END)
        self._row = np.where(asked, self._first_rows + case, self._row)
        self._place = np.where(asked, 0, self._place + 1)
