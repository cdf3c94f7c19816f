"""The base of the parameter models, which give keywords, command flags and job keys alike."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Self, TypeVar, Union, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Tag,
    ValidationError,
    model_validator,
)

from hpckit.errors import HpckitError, suggestion

_VARIABLE = re.compile(r"\$(?:(\$)|([A-Za-z_]\w*)|\{([^{}]*)\}|\{)", re.ASCII)
IN_A_FILE = "in a file"
"""The context in which a model is validated when it is read from a file."""

Model = TypeVar("Model", bound="Parameters")


def _as_names(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        raise ValueError("Expected a name or a list. In YAML, quote text that starts with {.")
    if hasattr(value, "iloc") and value.ndim == 2:
        raise ValueError("Expected names or paths, not a DataFrame. Save it as CSV first.")
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return [str(name) for name in (value if several else [value])]


Names = Annotated[list[str], BeforeValidator(_as_names, json_schema_input_type=str | list[str])]
"""One name or several."""


def typed_value(value: Any) -> Any:
    """Job files and flags give text, and a function expects 20, 0.5 and true as what they spell."""
    if isinstance(value, Mapping):
        return {str(key): typed_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range) or hasattr(value, "tolist"):
        plain = value.tolist() if hasattr(value, "tolist") else list(value)
        return list(map(typed_value, plain)) if isinstance(plain, list) else plain
    if isinstance(value, str):
        text = {"True": "true", "False": "false"}.get(value, value)
        try:
            return json.loads(
                "0" + text if text[:1] == "." and text[1:].isdigit() else text, parse_constant=str
            )
        except (ValueError, RecursionError):
            return value
    if value is not None and not isinstance(value, int | float):
        raise ValueError(
            f"A parameter is a number, text, a list or a mapping, not {type(value).__name__}."
        )
    return value


def assignments(value: Any) -> Any:
    """Also take the command line's spelling: ["n=10,20", "effect=0.5"]."""
    if not isinstance(value, list):
        return value
    if not all("=" in str(word) for word in value):
        raise ValueError(f"Write each parameter as name=value, not as {value}.")
    return dict(word.split("=", 1) for word in value)


Values = Annotated[dict[str, Any], BeforeValidator(lambda value: typed_value(assignments(value)))]
"""The keywords of a user's function."""


def expanded(path: str) -> str:
    """Fill in `~`, `$NAME` and `${NAME}` in a path from a file. `$$` is a dollar sign."""

    def value_of(match: re.Match) -> str:
        if match[1]:
            return "$"
        name = match[2] or match[3] or ""
        if not name.isidentifier():
            raise HpckitError(f"In {path!r}, write a variable as $NAME or ${{NAME}}.")
        # An empty one would turn $SCRATCH/results into /results.
        if not os.environ.get(name):
            state = "empty" if name in os.environ else "not set"
            raise HpckitError(
                f"The variable {name} in {path!r} is {state}. Export it in the shell that runs or "
                "submits this, or write $$ for a dollar sign."
            )
        return os.environ[name]

    filled = os.path.expanduser(_VARIABLE.sub(value_of, path))
    if re.match(r"~[^/]*/", filled):
        raise HpckitError(f"The user in {path!r} has no home folder here.")
    return filled


def named_or_described(names: Any, inline: Any) -> Any:
    """The type of an option that is one of a Literal's `names`, a mapping, or its YAML file."""

    def form(value: Any) -> str:
        if isinstance(value, Mapping | BaseModel):
            return "a mapping"
        return "a name" if isinstance(value, str) and value in get_args(names) else "a file"

    forms = Annotated[inline, Tag("a mapping")] | Annotated[Path, Tag("a file")]
    return Annotated[
        forms | Annotated[names, Tag("a name")] if names else forms, Discriminator(form)
    ]


def union_members(annotation: Any) -> tuple[list[Any], list[Any]]:
    """The types that an annotation allows beside None, and all that they are annotated with."""
    if get_origin(annotation) is Annotated:
        members, metadata = union_members(get_args(annotation)[0])
        for item in get_args(annotation)[1:]:
            metadata += getattr(item, "metadata", [item])
        return members, metadata
    if get_origin(annotation) not in (Union, UnionType):
        return [] if annotation is NoneType else [annotation], []
    parts = list(map(union_members, get_args(annotation)))
    return [m for members, _ in parts for m in members], [m for _, items in parts for m in items]


class UnknownOptionError(HpckitError):
    def __init__(self, key: str, known: Iterable[str]) -> None:
        super().__init__(f"There is no option {key!r}. {suggestion(key, known)}")
        self.key = key


class Parameters(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise UnknownOptionError(key, cls.model_fields)
        return values

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build the model, or raise an `HpckitError` about the first bad value."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise HpckitError(first_problem(error)) from None

    def given(self, model: type["Parameters"] | None = None) -> dict[str, Any]:
        """The values that were set, as opposed to left at their defaults, that `model` has too."""
        known = self.model_fields_set & (model or type(self)).model_fields.keys()
        return {name: value for name, value in self if name in known}

    def part(self, model: type[Model]) -> Model:
        """The options of a model that this one includes."""
        return model.checked(**self.given(model))


def first_problem(error: ValidationError, key: str | None = None) -> str:
    problem = error.errors()[0]
    kind, place, context = problem["type"], problem["loc"], problem.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])
    if kind == "missing":
        return f"The option {place[-1]!r} is required."
    names = [part for part in place if isinstance(part, str) and part.isidentifier()]
    name = key or (names[-1 if "a mapping" in place else 0] if names else "")
    return f"Bad value {problem['input']!r:.80} for {name!r}. {problem['msg']}."


def checked_together(values: Mapping[str, Any], *models: type[Parameters]) -> list[Any]:
    """Share keywords out among models, and build each."""
    known = [name for model in models for name in model.model_fields]
    for key in values.keys() - known:
        raise UnknownOptionError(key, known)
    return [
        model.checked(**{key: values[key] for key in model.model_fields if key in values})
        for model in models
    ]
