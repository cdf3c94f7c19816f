"""The verbs that do one step. Each imports its work when it runs, so that --help is quick."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hpckit.cli.app import (
    COMPUTE,
    DISTANCE,
    READING,
    WARP,
    Compute,
    Distance,
    Json,
    Output,
    Reading,
    Warp,
    app,
)
from hpckit.cli.printing import print_summary
from hpckit.engine.options import ComputeOptions
from hpckit.workflow import steps


def _perform(
    step: steps.Step,
    output: Path,
    overwrite: bool,
    as_json: bool,
    compute: ComputeOptions = COMPUTE,
) -> None:
    from hpckit.workflow.actions import perform_alone

    print_summary(perform_alone(step, output, compute, overwrite), as_json)


@app.command
def demo(*, output: Output = Path("hpckit-demo"), as_json: Json = False) -> None:
    """Run the main job on simulated data, and draw the result.

    Args:
        output: The folder for the data, the matrices and the picture.
    """
    from hpckit.workflow.demo import run_demo

    print_summary(run_demo(output), as_json)


@app.command
def simulate(
    options: Annotated[steps.SimulateOptions, Parameter(name="*")],
    *,
    output: Output,
    overwrite: bool = False,
    as_json: Json = False,
) -> None:
    """Make a trajectory store of simulated data.

    Args:
        output: The store to write.
        overwrite: Replace a trajectory store that is there.
    """
    _perform(steps.SimulateStep(run="simulate", **options.given()), output, overwrite, as_json)


@app.command(name="import")
def import_(
    source: list[str],
    /,
    *,
    output: Output,
    overwrite: bool = False,
    append: bool = False,
    reading: Reading = READING,
    as_json: Json = False,
) -> None:
    """Convert files to a trajectory store, and say how each column was read.

    Args:
        source: Files, a folder, or a quoted pattern such as `P{participant}/trial_{trial}.csv`.
        output: The store to write.
        overwrite: Replace a trajectory store that is there.
        append: Add new trajectories to the end of the store, and keep those that are there.
    """
    step = steps.ImportStep.checked(run="import", source=source, append=append, **reading.given())
    _perform(step, output, overwrite, as_json)


@app.command
def info(path: list[str], /, *, reading: Reading = READING, as_json: Json = False) -> None:
    """Describe a store, a matrix, or files as they would be imported.

    Args:
        path: A store, a matrix, or any source that import takes.
    """
    from hpckit.store.summary import describe

    print_summary(describe(path, reading), as_json)


@app.command
def distances(
    source: list[str],
    /,
    *,
    output: Output,
    against: list[str] | None = None,
    overwrite: bool = False,
    extend: bool = False,
    distance: Distance = DISTANCE,
    reading: Reading = READING,
    compute: Compute = COMPUTE,
    as_json: Json = False,
) -> None:
    """Compute a DTW or MMD matrix. The same command resumes it.

    Args:
        source: A store, or any source that import takes.
        output: The result store to write.
        against: A second set, for the columns.
        overwrite: Replace a matrix that is there, and start again.
        extend: When trajectories were appended, compute only the new rows and columns.
    """
    own = {"run": "distances", "source": source, "against": against, "extend": extend}
    step = steps.DistancesStep.checked(**own, **distance.given(), **reading.given())
    _perform(step, output, overwrite, as_json, compute)


@app.command
def warp(
    source: str,
    first: str,
    second: str,
    /,
    *,
    output: Output,
    overwrite: bool = False,
    distance: Warp = WARP,
    reading: Reading = READING,
    as_json: Json = False,
) -> None:
    """Write the DTW warping path of one pair as CSV.

    Args:
        source: A store, or any source that import takes.
        first: The id of one trajectory. Its steps are the column i.
        second: The id of the other. Its steps are the column j.
        output: The CSV file to write.
        overwrite: Replace a file that is there.
    """
    own = {"run": "warp", "source": source, "first": first, "second": second}
    step = steps.WarpStep.checked(**own, **distance.given(), **reading.given())
    _perform(step, output, overwrite, as_json)


@app.command
def export(
    matrix: Path, /, *, output: Output, overwrite: bool = False, as_json: Json = False
) -> None:
    """Save a finished matrix as a table or a picture.

    Args:
        matrix: A result store.
        output: A .csv, .png, .svg or .pdf file.
        overwrite: Replace a file that is there.
    """
    step = steps.ExportStep.checked(run="export", source=matrix, format=output.suffix.lower()[1:])
    _perform(step, output, overwrite, as_json)
