"""Rename trajectories' variables, and keep those that meet conditions such as `trial>1`."""

import operator
import re
from collections.abc import Iterable

import numpy as np

from hpckit.errors import HpckitError, listing, suggestion
from hpckit.store import names
from hpckit.store.trajectories import Trajectories

_CONDITION = re.compile(r"([^<>!=]+)(<=|>=|!=|==?|<|>)(.+)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def new_names(requests: list[str] | None, known: Iterable[str]) -> dict[str, str]:
    """Map each of `known` to its name after requests such as "VP=participant"."""
    known, found = list(known), {}
    for request in names.split_lists(requests or (), ()):
        old, _, new = (part.strip() for part in request.partition("="))
        if not new:
            raise HpckitError(f"Write a new name like VP=participant, not like {request!r}.")
        found[names.find(old, known)] = new
    renamed = {name: found.get(name, name) for name in known}
    if len(set(renamed.values())) < len(known):
        raise HpckitError(f"Two of {listing(known)} would have one name.")
    return renamed


def renamed(trajectories: Trajectories, requests: list[str] | None) -> Trajectories:
    if not requests:
        return trajectories
    new, attrs = new_names(requests, trajectories.variables), trajectories.attrs
    return trajectories.replace(
        variables={new[name]: values for name, values in trajectories.variables.items()},
        variable_attrs={
            new.get(name, name): kept for name, kept in trajectories.variable_attrs.items()
        },
        attrs={
            **attrs,
            "id_columns": [new.get(name, name) for name in attrs.get("id_columns", ())],
        },
    ).checked()


def require_renamed(trajectories: Trajectories, requests: list[str] | None) -> None:
    """Once the side tables are in, every new name must be there."""
    for request in names.split_lists(requests or (), ()):
        old, _, new = request.partition("=")
        if new.strip() not in trajectories.variables:
            names.require(old.strip(), trajectories.variables, "variable")


def _number(text: str, name: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise HpckitError(
            f"The variable {name!r} holds numbers, and {text!r} is not a number."
        ) from None


def _meets(trajectories: Trajectories, condition: str) -> np.ndarray:
    if not (match := _CONDITION.fullmatch(condition)):
        raise HpckitError(
            f"Write a condition like group=a,b or trial!=1 or score>=500, not {condition!r}."
        )
    columns = {"trajectory": trajectories.ids, **trajectories.variables}
    name = names.require(match[1].strip(), columns, "variable")
    sign, wanted = match[2], match[3].strip()
    values = columns[name]
    is_numeric = values.dtype.kind in "iuf"
    if sign in _ORDERS:
        if not is_numeric:
            raise HpckitError(f"The variable {name!r} holds text, so it takes only = and !=.")
        return _ORDERS[sign](values, _number(wanted, name))

    # A value that no trajectory has is a typing error, which != would otherwise hide.
    values = values if is_numeric else values.astype(str)
    known, met = list(map(str, np.unique(values))), np.zeros(len(values), bool)
    for text in names.split_lists([wanted], known):
        equal = values == (_number(text, name) if is_numeric else names.find(text, known))
        if not equal.any():
            raise HpckitError(f"No trajectory has the {name} {text!r}. {suggestion(text, known)}")
        met |= equal
    return ~met if sign == "!=" else met


def filtered(trajectories: Trajectories, conditions: list[str] | None) -> Trajectories:
    if not conditions:
        return trajectories
    kept = np.all([_meets(trajectories, condition) for condition in conditions], axis=0)
    spelled = " and ".join(conditions)
    if not kept.any():
        raise HpckitError(f"No trajectory has {spelled}.")
    return trajectories.take(kept).with_notes(
        f"{kept.sum():,} of {len(kept):,} kept, where {spelled}"
    )
