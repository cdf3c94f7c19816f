"""Give a function the keywords of option models, in its signature and in its docstring."""

import inspect
import textwrap
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from pydantic.fields import FieldInfo

from hpckit.parameters import Parameters

Function = TypeVar("Function", bound=Callable[..., Any])


def keywords_of(
    *models: type[Parameters], leave_out: Collection[str] = ()
) -> Callable[[Function], Function]:
    """Spell out a function's `**keywords` in its signature and its docstring.

    `python -m hpckit.keyword_types` writes the same names for editors and type checkers.
    """

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        written = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        skipped = {"source", *leave_out, *(parameter.name for parameter in written)}
        fields = {name: field for model in models for name, field in model.model_fields.items()}
        function.keywords = {name: field for name, field in fields.items() if name not in skipped}
        keywords = [_parameter(name, field) for name, field in function.keywords.items()]
        function.__signature__ = signature.replace(parameters=[*written, *keywords])
        function.__doc__ = _documented(inspect.getdoc(function) or "", function.keywords)
        return function

    return decorate


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    default = field.get_default(call_default_factory=True)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if field.is_required() else default,
        annotation=field.annotation,
    )


def _documented(docstring: str, fields: Mapping[str, FieldInfo]) -> str:
    """Add the keywords to the end of the section `Args:`."""
    lines = [
        textwrap.fill(
            f"{name}: {field.description}", 96, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for name, field in fields.items()
    ]
    head, title, rest = docstring.partition("Args:\n")
    arguments, gap, tail = rest.partition("\n\n")
    opening = f"{head}{title}{arguments}" if title else f"{head}\n\nArgs:"
    return "\n".join([opening, *lines]) + gap + tail
