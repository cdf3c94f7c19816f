"""Run an analysis from Python."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hpckit.analysis.declaration import Analysis
from hpckit.analysis.inputs import Inputs
from hpckit.engine.options import ClientOptions
from hpckit.errors import explained_os_errors
from hpckit.parameters import checked_together
from hpckit.signatures import keywords_of

_GIVEN = "given from Python"


class CallOptions(ClientOptions):
    out: Path | None = None
    """A store to write as well. Where the result resumes, the same call takes it up."""

    overwrite: bool = False
    """Replace what is at `out`, and start again."""


@explained_os_errors()
def evaluated(
    declaration: type[Analysis], data: Mapping[str, Any], keywords: Mapping[str, Any]
) -> Any:
    """Run an analysis on `data`, which holds objects or paths by the keys of its inputs."""
    from hpckit.engine.engine import Engine

    given = {key: value for key, value in data.items() if value is not None or key == "source"}
    values = {**keywords, **dict.fromkeys(given, _GIVEN)}
    analysis, call = checked_together(values, declaration, CallOptions)
    inputs = Inputs(analysis, call.out and call.out.expanduser(), given)
    with Engine(call, call.client) as engine:
        return analysis.evaluate(inputs, engine, call.overwrite)


def function_for(declaration: type[Analysis]) -> Callable[..., Any]:
    """The Python function of an analysis from another package."""
    input_keys = declaration.input_kinds().keys() - {"variables", "align"}

    def function(source: Any = None, **keywords: Any) -> Any:
        data = {"source": source} if "source" in input_keys else {}
        data |= {key: keywords.pop(key) for key in input_keys & keywords.keys()}
        return evaluated(declaration, data, keywords)

    function.__doc__ = declaration.__doc__
    return keywords_of(declaration, CallOptions)(function)
