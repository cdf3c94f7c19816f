"""Keep the trajectories whose variables meet conditions such as `trial>1`."""

import operator
import re

import numpy as np

from hpckit.errors import HpckitError, suggestion
from hpckit.store import names
from hpckit.store.trajectories import Trajectories

_CONDITION = re.compile(r"([^<>!=]+)(<=|>=|!=|==?|<|>)(.+)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _number(text: str, name: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise HpckitError(f"The variable {name!r} holds numbers, and {text!r} is none.") from None


def _meets(trajectories: Trajectories, condition: str) -> np.ndarray:
    if not (match := _CONDITION.fullmatch(condition)):
        raise HpckitError(
            f"Write a condition like group=a,b or trial!=1 or score>=500, not {condition!r}."
        )
    columns = {"trajectory": trajectories.ids, **trajectories.variables}
    name, sign, wanted = (
        names.require(match[1].strip(), columns, "variable"),
        match[2],
        match[3].strip(),
    )
    values = columns[name]
    is_numeric = values.dtype.kind in "iuf"
    if sign in _ORDERS:
        if not is_numeric:
            raise HpckitError(f"The variable {name!r} holds text, so it takes only = and !=.")
        return _ORDERS[sign](values, _number(wanted, name))

    # A value that nothing has is a slip, and with != nothing else would show it.
    values = values if is_numeric else values.astype(str)
    known, met = list(map(str, np.unique(values))), np.zeros(len(values), bool)
    for text in names.split_lists([wanted], known):
        if not (
            equal := values == (_number(text, name) if is_numeric else names.find(text, known))
        ).any():
            raise HpckitError(f"No trajectory has the {name} {text!r}. {suggestion(text, known)}")
        met |= equal
    return ~met if sign == "!=" else met


def filtered(trajectories: Trajectories, conditions: list[str] | None) -> Trajectories:
    if not conditions:
        return trajectories
    kept, spelled = (
        np.all([_meets(trajectories, own) for own in conditions], axis=0),
        " and ".join(conditions),
    )
    if not kept.any():
        raise HpckitError(f"No trajectory has {spelled}.")
    return trajectories.take(kept).with_notes(
        f"{kept.sum():,} of {len(kept):,} kept, where {spelled}"
    )
