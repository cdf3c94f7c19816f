"""Make the verb of an analysis from its declaration."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from cyclopts import Parameter
from pydantic.fields import FieldInfo

from hpckit.analysis import Analysis
from hpckit.cli.app import COMPUTE, Compute, Json
from hpckit.cli.printing import print_summary
from hpckit.formats.options import ReadOptions
from hpckit.parameters import union_members

_KEYWORD, _REQUIRED = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.empty


def verb_for(declaration: type[Analysis]) -> Callable[..., None]:
    def verb(*arguments: Any, **flags: Any) -> None:
        from hpckit.workflow.performing import perform_alone

        output, overwrite = flags.pop("output", None), flags.pop("overwrite", False)
        compute, as_json = flags.pop("compute", COMPUTE), flags.pop("as_json", False)
        given = dict(zip(declaration.arguments, arguments, strict=False)) | flags
        analysis = declaration.checked(**given)
        output = output or analysis.default_output()
        assert output
        print_summary(perform_alone(analysis, output, compute, overwrite), as_json)

    # A model lists its bases' fields first, and the most particular ones matter most.
    bases = (getattr(base, "__annotations__", {}) for base in declaration.__mro__)
    options = dict.fromkeys(
        name
        for name in (*(name for base in bases for name in base), *declaration.model_fields)
        if name in declaration.model_fields and name not in declaration.arguments
    )
    parameters = [
        *(_flag(declaration, name) for name in declaration.arguments),
        *_common_flags(declaration),
        *(_flag(declaration, n) for n in options if declaration.flags.get(n, {}) is not None),
    ]
    verb.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    verb.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    verb.__doc__ = inspect.getdoc(declaration)
    if declaration.gives and declaration.gives.resumes:
        verb.__doc__ = f"{verb.__doc__} The same command resumes."
    return verb


def _common_flags(declaration: type[Analysis]) -> list[inspect.Parameter]:
    about, default = "What to write.", _REQUIRED
    if declaration.default_output is not Analysis.default_output:
        about, default = f"What to write. {declaration.default_output.__doc__}", None  # type: ignore[assignment]
    replace = "Replace an output of the same kind that is there, and start again."
    flags = {
        "output": (Annotated[Path | None, Parameter(name=["--output", "-o"], help=about)], default),
        "overwrite": (Annotated[bool, Parameter(help=replace)], False),
        "as_json": (Json, False),
    }
    if declaration.uses_workers:
        flags["compute"] = Compute, COMPUTE
    return [
        inspect.Parameter(name, _KEYWORD, annotation=annotation, default=default)
        for name, (annotation, default) in flags.items()
    ]


def _flag(declaration: type[Analysis], name: str) -> inspect.Parameter:
    field, is_argument = declaration.model_fields[name], name in declaration.arguments
    annotation, settings = _flag_type(field), dict[str, Any](help=field.description)
    default = _REQUIRED if field.is_required() else field.default
    if field.default_factory:
        default = None
    if is_argument and name != declaration.arguments[-1] and annotation == list[str]:
        annotation = str  # A list would swallow the arguments that follow it.
    if name in ReadOptions.model_fields:
        settings["group"] = "Reading"
    if len(name) == 1:
        settings["name"] = [f"--{name}", f"-{name}"]
    if annotation is bool and default is not False:
        settings["negative"] = f"--no-{name.replace('_', '-')}"
    settings |= declaration.flags.get(name) or {}
    return inspect.Parameter(
        name,
        inspect.Parameter.POSITIONAL_ONLY if is_argument else _KEYWORD,
        annotation=Annotated[
            annotation | None if default is None else annotation, Parameter(**settings)
        ],
        default=default,
    )


def _flag_type(field: FieldInfo) -> Any:
    """What is not plain comes as text, for the declaration's own validators to read."""
    members, metadata = union_members(field.annotation)
    if len(members) > 1:
        return str
    (member,) = members
    if member in (bool, int, float, Path) or get_origin(member) is Literal:
        return member
    limits = [*field.metadata, *metadata]
    is_single = any(getattr(limit, "max_length", None) == 1 for limit in limits)
    return list[str] if get_origin(member) in (list, dict) and not is_single else str
