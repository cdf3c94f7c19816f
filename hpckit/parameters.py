"""The base of the parameter models, which give Python keywords and command flags alike."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from hpckit.errors import HpckitError, suggestion


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _as_names(value: Any) -> Any:
    return [str(name) for name in _as_list(value)]


Names = Annotated[list[str], BeforeValidator(_as_names)]
"""One name or several."""


class Parameters(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build the model, or raise an `HpckitError` about the first bad value."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise HpckitError(first_problem(error, cls.model_fields)) from None


def first_problem(error: ValidationError, known: Iterable[str] = ()) -> str:
    problem = error.errors()[0]
    key = str(problem["loc"][0]) if problem["loc"] else ""
    if problem["type"] == "extra_forbidden":
        return f"There is no option {key!r}. {suggestion(key, known)}"
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"] == "missing":
        return f"The option {key!r} is required."
    return f"Bad value {problem['input']!r} for {key!r}. {problem['msg']}."


def checked_together(values: Mapping[str, Any], *models: type[Parameters]) -> list[Any]:
    """Share keywords out among models, and build each."""
    known = [name for model in models for name in model.model_fields]
    for key in values.keys() - known:
        raise HpckitError(f"There is no option {key!r}. {suggestion(key, known)}")
    return [
        model.checked(**{key: values[key] for key in model.model_fields if key in values})
        for model in models
    ]
