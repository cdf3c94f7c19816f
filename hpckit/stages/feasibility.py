"""Which stages a trial may have, given how it ended (the paper's Algorithm 1)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.stages.labels import Exemplars, position_of, stage_number
from hpckit.store import names
from hpckit.store.trajectories import Trajectories

LANDING = "landing"
PAPER_RULES = {"unsuccessful": [1, 2], "unsafe": [1, 2, 3], "safe": [2, 3, 4]}

_STAGES = {1, 2, 3, 4}
_MOST_DENIED = 0.1

Table = Mapping[str, Mapping[str, Sequence[str]]]


def applicable(rules: Any, classes: np.ndarray, trials: Trajectories) -> Table:
    """The paper's rules need a landing and the paper's stages. Other rules always apply."""
    if not isinstance(rules, str):
        return rules
    numbers = list(map(stage_number, classes))
    if rules == "none" or not names.find(LANDING, trials.variables):
        return {}
    if None in numbers and len(_STAGES.intersection(numbers)) > 1:
        raise HpckitError(
            f"The paper's rules do not know the stage {str(classes[numbers.index(None)])!r}. "
            "Correct it, or use --rules none (rules=None)."
        )
    if not set(numbers) <= _STAGES:
        return {}
    allowed = {
        landing: [str(label) for label in classes[[number in stages for number in numbers]]]
        for landing, stages in PAPER_RULES.items()
    }
    return {LANDING: allowed}


def _allowed(rules: Any, classes: np.ndarray, trials: Trajectories) -> np.ndarray:
    feasible = np.ones((len(trials), len(classes)), bool)
    for variable, allowed in applicable(rules, classes, trials).items():
        values = trials.variables[
            names.require(variable, trials.variables, "variable for the rules")
        ]
        masks = np.array([_mask(stages, classes) for stages in allowed.values()])
        cases, rows = np.array(list(allowed)), dict[Any, Any]()
        for value in dict.fromkeys(values.tolist()):
            rows[value] = position_of(names.cleaned(value), cases)
            if rows[value] is None:
                trial = trials.ids[np.argmax((values == value) | (values != values))]
                raise HpckitError(
                    f"Trajectory {trial!r} has the {variable} {str(value)!r}, and the rules know "
                    f"only {listing(allowed)}. Correct it, or give other --rules."
                )
        feasible &= masks[[rows[value] for value in values.tolist()]]
    return feasible


def feasible_stages(rules: Any, classes: np.ndarray, trials: Trajectories) -> np.ndarray:
    """Return a mask (trial, stage)."""
    feasible = _allowed(rules, classes, trials)
    if not (possible := feasible.any(axis=1)).all():
        raise HpckitError(
            f"The rules allow trajectory {trials.ids[possible.argmin()]!r} none of the exemplars' "
            f"stages ({listing(classes)}). Add exemplars, or give other --rules."
        )
    return feasible


def denied(rules: Any, exemplars: Exemplars) -> int:
    """How many exemplars the rules would deny their own stage."""
    classes, trials = exemplars.classes, exemplars.trials
    if not all(names.find(name, trials.variables) for name in applicable(rules, classes, trials)):
        return 0
    allowed = _allowed(rules, classes, trials)[np.arange(len(trials)), exemplars.codes]
    # Two or three classes that happen to be numbered need not be the paper's stages.
    if rules == "paper" and len(classes) < len(_STAGES) and 1 - allowed.mean() > _MOST_DENIED:
        raise HpckitError(
            f"The paper's rules deny {(~allowed).sum():,} of {len(trials):,} exemplars their own "
            f"stage. If {listing(classes)} are not its stages, use --rules none (rules=None)."
        )
    return int((~allowed).sum())


def _mask(stages: Sequence[str], classes: np.ndarray) -> np.ndarray:
    mask = np.zeros(len(classes), bool)
    for stage in stages:
        if (position := position_of(stage, classes)) is None:
            raise HpckitError(
                f"The rules name the stage {stage!r}, and the exemplars have: {listing(classes)}."
            )
        mask[position] = True
    return mask
