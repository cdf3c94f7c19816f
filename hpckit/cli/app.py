"""The command's root, and the groups of flags that its verbs share."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from hpckit.engine.options import ComputeOptions
from hpckit.formats.options import ReadOptions
from hpckit.version import VERSION

app = App(
    name="hpckit",
    help="Fast, resumable distances between the trajectories of people and robots.",
    version=VERSION,
    default_parameter=Parameter(
        negative_iterable=(), negative_none=(), negative_bool=(), consume_multiple=True
    ),
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)


class _ComputeFlags(ComputeOptions):
    progress: Annotated[bool, Parameter(negative="--no-progress")] = True
    """Show progress and the time left."""


Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Json = Annotated[bool, Parameter(name="--json", help="Print the summary as JSON.")]
Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading")]
Compute = Annotated[_ComputeFlags, Parameter(name="*", group="Computing")]
READING, COMPUTE = ReadOptions.model_construct(), _ComputeFlags.model_construct()
