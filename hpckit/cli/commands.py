"""The verbs. Each imports its work when it runs, so that --help answers at once."""

import time
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter
from pydantic import Field

from hpckit.cli.printing import print_summary
from hpckit.distances.options import DistanceOptions
from hpckit.engine.options import ComputeOptions
from hpckit.errors import HpckitError
from hpckit.store.options import ReadOptions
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


class _DistanceFlags(DistanceOptions):
    weights: Annotated[str | None, Parameter(accepts_keys=False)] = Field(  # type: ignore[assignment]
        None, description=DistanceOptions.model_fields["weights"].description
    )


class _ComputeFlags(ComputeOptions):
    progress: Annotated[bool, Parameter(negative="--no-progress")] = True
    """Show progress and the time left."""


Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Json = Annotated[bool, Parameter(name="--json", help="Print the summary as JSON.")]
Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading")]
Distance = Annotated[_DistanceFlags, Parameter(name="*", group="Distance")]
Compute = Annotated[_ComputeFlags, Parameter(name="*", group="Computing")]
_READING, _DISTANCE, _COMPUTE = (
    ReadOptions.model_construct(),
    _DistanceFlags.model_construct(),
    _ComputeFlags.model_construct(),
)


@app.command
def demo(*, output: Output = Path("hpckit-demo"), as_json: Json = False) -> None:
    """Run the main job on simulated data, and draw the result.

    Args:
        output: The folder for the data, the matrices and the picture.
    """
    from hpckit.workflow.demo import run_demo

    print_summary(run_demo(output), as_json)


@app.command(name="import")
def import_(
    source: list[str],
    /,
    *,
    output: Output,
    overwrite: bool = False,
    reading: Reading = _READING,
    as_json: Json = False,
) -> None:
    """Convert files to a trajectory store, and say how each column was read.

    Args:
        source: Files, a folder, or a quoted pattern such as 'P{participant}/trial_{trial}.csv'.
        output: The store to write.
        overwrite: Replace a trajectory store that is there.
    """
    from hpckit.store.importing import import_store

    import_store(source, output, reading, overwrite)
    info([str(output)], as_json=as_json)


@app.command
def info(path: list[str], /, *, reading: Reading = _READING, as_json: Json = False) -> None:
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
    distance: Distance = _DISTANCE,
    reading: Reading = _READING,
    compute: Compute = _COMPUTE,
    as_json: Json = False,
) -> None:
    """Compute a DTW or MMD matrix. The same command resumes it.

    Args:
        source: A store, or any source that import takes.
        output: The result store to write.
        against: A second set, for the columns.
        overwrite: Replace a matrix that is there, and start again.
    """
    from hpckit.distances.inputs import open_sides
    from hpckit.distances.matrix import Matrix
    from hpckit.engine.engine import Engine
    from hpckit.store.summary import describe_matrix, describe_trajectories

    start = time.monotonic()
    options = DistanceOptions.checked(**distance.model_dump(exclude_unset=True))
    sides = open_sides(source, against, reading)
    with Engine(compute) as engine:
        tasks = Matrix(sides, options).into_store(engine, output, overwrite)
    read = describe_trajectories(sides[0])
    hidden = "complete", "tiles", "row_digest", "col_digest", "hpckit_version"
    summary = {k: v for k, v in describe_matrix(output).items() if as_json or k not in hidden}
    summary |= {key: read[key] for key in ("ids", "variables", "notes")}
    summary |= {"tasks": tasks, "seconds": round(time.monotonic() - start, 2)}
    print_summary(summary, as_json)


@app.command
def warp(
    source: str,
    first: str,
    second: str,
    /,
    *,
    output: Output,
    overwrite: bool = False,
    window: int | None = None,
    cost: Literal["sqeuclidean", "euclidean"] = "sqeuclidean",
    normalize: bool = False,
    scale: Literal["none", "zscore", "trajectory"] = "none",
    weights: str | None = None,
    reading: Reading = _READING,
    as_json: Json = False,
) -> None:
    """Write the DTW warping path of one pair as CSV. The options are those of distances.

    Args:
        source: A store, or any source that import takes.
        first: The id of one trajectory. Its steps are the column i.
        second: The id of the other. Its steps are the column j.
        output: The CSV file to write.
        overwrite: Replace a file that is there.
    """
    from hpckit.distances.public import dtw_path
    from hpckit.store.export import new_file, write_csv

    own = {"window": window, "cost": cost, "normalize": normalize, "scale": scale}
    path = dtw_path(first, second, among=source, weights=weights, **own, **dict(reading))
    with new_file(output, overwrite) as draft:
        write_csv(draft, [("i", "j"), *zip(path["i"].values, path["j"].values, strict=True)])
    summary = {
        "path": str(output),
        "steps": path.sizes["step"],
        "distance": path["distance"].item(),
    }
    print_summary(summary, as_json)


@app.command
def export(matrix: Path, /, *, output: Output, overwrite: bool = False) -> None:
    """Save a finished matrix as a table or a picture.

    Args:
        matrix: A result store.
        output: A .csv, .png, .svg or .pdf file.
        overwrite: Replace a file that is there.
    """
    from hpckit.store.export import matrix_rows, new_file, write_csv
    from hpckit.store.matrix_store import open_matrix

    kind = output.suffix.lower().lstrip(".")
    if kind not in ("csv", "png", "svg", "pdf"):
        raise HpckitError(f"{output} must end in .csv, .png, .svg or .pdf.")
    values = open_matrix(matrix)
    with new_file(output, overwrite) as draft:
        if kind == "csv":
            write_csv(draft, matrix_rows(values))
        else:
            from hpckit.report.heatmap import save_matrix

            save_matrix(values, draft, kind)
