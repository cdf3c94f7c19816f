"""Write `keywords.py`, from which editors and type checkers learn each function's keywords.

Run it as a module after changing any option. The keywords come from the options' own models.
"""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

import hpckit
from hpckit.analysis.python import CallOptions
from hpckit.engine.options import ClientOptions
from hpckit.formats.options import ReadOptions
from hpckit.parameters import union_members

PATH = Path(__file__).with_name("keywords.py")
_HEADER = '''"""The keywords of hpckit's functions. `make schemas` writes this file."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal, Required, TypeAlias, TypedDict

from numpy.typing import ArrayLike, DTypeLike

Source: TypeAlias = str | PathLike[str] | ArrayLike | Iterable[Any] | Mapping[Any, Any]
"""Trajectories: a Dataset, a store, files, a DataFrame, or arrays."""
'''
_SHARED: dict[str, type[BaseModel]] = {
    "ComputeKeywords": ClientOptions,
    "CallKeywords": CallOptions,
    "ReadKeywords": ReadOptions,
}


def _spelled(member: Any) -> str:
    """The widest type that the validators turn into this one."""
    if get_origin(member) is Literal:
        if set(get_args(member)) == {"float64", "float32"}:
            return "DTypeLike"
        return f"Literal[{', '.join(f'{chr(34)}{value}{chr(34)}' for value in get_args(member))}]"
    if get_origin(member) is list:
        return "str | float | PathLike[str] | Iterable[Any]"
    if get_origin(member) is dict or (inspect.isclass(member) and issubclass(member, BaseModel)):
        return "Mapping[Any, Any]"
    return "str | PathLike[str]" if member is Path else member.__name__


def _line(name: str, field: FieldInfo) -> str:
    members = union_members(field.annotation)[0]
    types = [part for member in members for part in _spelled(member).split(" | ")]
    # A validator may give None a meaning, as for a prior.
    if (
        field.default is None
        or type(None) in get_args(field.annotation)
        or '"none"' in "".join(types)
    ):
        types.append("None")
    spelled = "Any" if Any in members else " | ".join(dict.fromkeys(types))
    if name == "metric":  # Other packages may add their own.
        spelled = "str"
    return f"    {name}: {f'Required[{spelled}]' if field.is_required() else spelled}\n"


def _class(name: str, fields: Mapping[str, FieldInfo]) -> str:
    bases, left = [], dict(fields)
    for base, model in reversed(_SHARED.items()):
        if base != name and model.model_fields.keys() <= left.keys():
            bases.append(base)
            left = {key: field for key, field in left.items() if key not in model.model_fields}
    head = f"\n\nclass {name}({', '.join(bases) or 'TypedDict'}, total=False):"
    return f"{head}\n{''.join(map(_line, left, left.values()))}" if left else f"{head} ...\n"


def keyword_types() -> str:
    classes = {name: model.model_fields for name, model in _SHARED.items()}
    for name in hpckit.__all__:
        if fields := getattr(getattr(hpckit, name), "keywords", None):
            classes.setdefault(f"{name.title().replace('_', '')}Keywords", fields)
    return _HEADER + "".join(map(_class, classes, classes.values()))


if __name__ == "__main__":
    PATH.write_text(keyword_types(), encoding="utf-8")
