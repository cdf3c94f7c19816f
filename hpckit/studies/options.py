"""A study: a grid of conditions, and how often each is simulated."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from hpckit.parameters import Parameters, Values, assignments, typed_value

BUILT_IN = "training", "labelling", "crowd"


def _axes(value: Any) -> Any:
    if not isinstance(value := assignments(value), Mapping):
        return value
    split = {
        name: axis.split(",") if isinstance(axis, str) else axis for name, axis in value.items()
    }
    return {
        name: axis if isinstance(axis, list | dict) else [axis]
        for name, axis in typed_value(split).items()
    }


Axis = Annotated[list[Any], Field(min_length=1)] | Annotated[dict[str, Any], Field(min_length=1)]


class StudyOptions(Parameters):
    grid: Annotated[dict[str, Axis], BeforeValidator(_axes)] = Field(default_factory=dict)
    """The values of each parameter that varies: n=10,20,40. Every combination is a condition. In a
    job, a mapping gives the values names."""

    fixed: Values = Field(default_factory=dict)
    """Parameters that all conditions share, like trials=30."""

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
