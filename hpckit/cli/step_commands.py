"""The verbs that do one step. Each imports its work when it runs, so that --help is quick."""

from pathlib import Path
from typing import Annotated, get_args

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
    Simulate,
    Warp,
    app,
    perform_step,
)
from hpckit.cli.printing import print_summary
from hpckit.errors import HpckitError, listing
from hpckit.store import folders
from hpckit.workflow import steps


@app.command
def demo(*, output: Output = Path("hpckit-demo"), as_json: Json = False) -> None:
    """Simulate a training study, compute its matrices, classify it, and write a report.

    Args:
        output: The folder for the job, its results and the report.
    """
    from hpckit.workflow.demo import run_demo

    print_summary(run_demo(output), as_json)


@app.command
def simulate(
    options: Simulate,
    *,
    output: Output,
    overwrite: bool = False,
    compute: Compute = COMPUTE,
    as_json: Json = False,
) -> None:
    """Make a trajectory store of simulated data.

    Args:
        output: The store to write.
        overwrite: Replace a trajectory store that is there.
    """
    step = steps.SimulateStep.checked(run="simulate", **options.given())
    perform_step(step, output, overwrite, as_json, compute)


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
    perform_step(step, output, overwrite, as_json)


@app.command
def info(path: list[str], /, *, reading: Reading = READING, as_json: Json = False) -> None:
    """Describe a store, a result, or files as they would be imported.

    Args:
        path: A store, a result, or any source that import takes.
    """
    from hpckit.report.summaries import describe
    from hpckit.store.integrity import require_intact

    require_intact(Path(path[0]).expanduser(), glance=True)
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
    perform_step(step, output, overwrite, as_json, compute)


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
    perform_step(step, output, overwrite, as_json)


@app.command
def export(
    result: Path,
    /,
    *,
    output: Output,
    table: steps.Table | None = None,
    overwrite: bool = False,
    as_json: Json = False,
) -> None:
    """Save a result or trajectories' variables as a table, or a matrix as a picture.

    Args:
        result: A result, or a store of trajectories, labels or trials.
        output: A .csv, .png, .svg or .pdf file.
        table: Another table of features, of a ranking, of a study or of a label or trial store.
        overwrite: Replace a file that is there.
    """
    formats = get_args(steps.ExportStep.model_fields["format"].annotation)
    if (suffix := output.suffix.lower()[1:]) not in formats:
        choices = listing(f".{name}" for name in formats)
        raise HpckitError(f"export cannot write {output}. End its name in one of {choices}.")
    step = steps.ExportStep.checked(run="export", source=result, table=table, format=suffix)
    perform_step(step, output, overwrite, as_json)


@app.command
def report(
    result: list[Path],
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    overwrite: bool = False,
    as_json: Json = False,
) -> None:
    """Write one self-contained HTML page on any results, and its figures as files beside it.

    Args:
        result: Stores, results, or a job's output folder.
        output: The page. Default: the first result's name with .html, or report.html in a folder.
        overwrite: Replace a file that is not an earlier report.
    """
    first = result[0]
    if output is None and folders.kind_of(first):
        # Only .zarr goes, or sigma0.5 and sigma0.7 would replace each other's page.
        store = first if first.name else first.absolute()
        output = store.with_name(f"{store.name.removesuffix('.zarr')}.html")
    output = output or first / "report.html"
    perform_step(steps.ReportStep.checked(run="report", source=result), output, overwrite, as_json)
