"""A study: a grid of conditions, and how often each is simulated."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from hpckit.parameters import Parameters

BUILT_IN = "training", "labelling", "crowd"


def _typed(value: Any) -> Any:
    """Job files and flags give text, and a design expects 20, 0.5 and true as what they spell."""
    if isinstance(value, Mapping):
        return {str(key): _typed(own) for key, own in value.items()}
    if isinstance(value, list | tuple | range) or hasattr(value, "tolist"):
        plain = value.tolist() if hasattr(value, "tolist") else list(value)
        return list(map(_typed, plain)) if isinstance(plain, list) else plain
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


def _words(value: Any) -> Any:
    """Also take the command line's spelling: ["n=10,20", "effect=0.5"]."""
    if not isinstance(value, list):
        return value
    if not all("=" in str(word) for word in value):
        raise ValueError(f"Write each parameter as name=value, not as {value}.")
    return dict(word.split("=", 1) for word in value)


def _axes(value: Any) -> Any:
    if not isinstance(value := _words(value), Mapping):
        return value
    split = {name: own.split(",") if isinstance(own, str) else own for name, own in value.items()}
    return {
        name: own if isinstance(own, list | dict) else [own] for name, own in _typed(split).items()
    }


Values = Annotated[dict[str, Any], BeforeValidator(lambda value: _typed(_words(value)))]
Axis = Annotated[list[Any], Field(min_length=1)] | Annotated[dict[str, Any], Field(min_length=1)]


class StudyOptions(Parameters):
    grid: Annotated[dict[str, Axis], BeforeValidator(_axes)] = Field(default_factory=dict)
    """The values of each parameter that varies: n=10,20,40. Every combination is a condition. In a
    job, a mapping gives the values names."""

    fixed: Values = Field(default_factory=dict)
    """Parameters that all conditions share."""

    null_with: Values | None = None
    """The parameters under which there is no effect: effect=0. Default: the design's own."""

    replicates: int = Field(default=1000, ge=1, le=10_000_000)
    """Simulated studies in each condition. Raising it computes only the new ones."""

    alpha: float = Field(default=0.05, gt=0, lt=1)
    """The significance level."""

    power: float = Field(default=0.8, gt=0, lt=1)
    """The power for which the smallest group size is sought."""

    size: str = "n"
    """The parameter that is the group size."""

    maximize: str | None = None
    """An outcome, or a test's effect. Its best condition is run again on fresh seeds."""

    seed: int = Field(default=0, ge=0)
    """The random seed."""

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        if both := {*(self.grid or ())} & {*(self.fixed or ())}:
            raise ValueError(f"The parameter {min(both)!r} is both fixed and in the grid.")
        return self
