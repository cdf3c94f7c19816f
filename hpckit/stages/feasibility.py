"""Which stages a trial may have, given how it ended (the paper's Algorithm 1)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.stages.labels import position_of, stage_numbers
from hpckit.store import names
from hpckit.store.trajectories import Trajectories

LANDING = "landing"
PAPER_RULES = {"unsuccessful": [1, 2], "unsafe": [1, 2, 3], "safe": [2, 3, 4]}

Table = Mapping[str, Mapping[str, Sequence[str]]]


def applicable(rules: Any, classes: np.ndarray, trials: Trajectories) -> Table:
    """The paper's rules need a landing, and stages that are its own. Others always apply."""
    if not isinstance(rules, str):
        return rules
    numbers = stage_numbers(classes)
    if rules == "none" or numbers is None or not set(numbers) <= {1, 2, 3, 4}:
        return {}
    allowed = {
        landing: [str(label) for label in classes[np.isin(numbers, stages)]]
        for landing, stages in PAPER_RULES.items()
    }
    return {LANDING: allowed} if names.find(LANDING, trials.variables) else {}


def feasible_stages(rules: Any, classes: np.ndarray, trials: Trajectories) -> np.ndarray:
    """Return a mask (trial, stage)."""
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
    if not (possible := feasible.any(axis=1)).all():
        raise HpckitError(
            f"The rules allow trajectory {trials.ids[possible.argmin()]!r} none of the exemplars' "
            f"stages ({listing(classes)}). Add exemplars, or give other --rules."
        )
    return feasible


def _mask(stages: Sequence[str], classes: np.ndarray) -> np.ndarray:
    mask = np.zeros(len(classes), bool)
    for stage in stages:
        if (position := position_of(stage, classes)) is None:
            raise HpckitError(
                f"The rules name the stage {stage!r}, and the exemplars have: {listing(classes)}."
            )
        mask[position] = True
    return mask
