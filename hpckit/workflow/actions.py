"""Carry out one step, for a verb or for a job."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hpckit.distances.inputs import open_sides
from hpckit.distances.options import DistanceOptions, WarpOptions
from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.errors import HpckitError
from hpckit.formats import summary
from hpckit.formats.export import new_file, write_csv
from hpckit.formats.importing import import_store, save_store, trajectories_of
from hpckit.formats.options import ReadOptions
from hpckit.report.summaries import describe, describe_result
from hpckit.store import folders, names
from hpckit.store.suffixes import require_honest_suffix
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import Steps, steps_of
from hpckit.workflow.exporting import export
from hpckit.workflow.record import Record
from hpckit.workflow.steps import (
    ClassifyStep,
    ClusterStep,
    CompareStep,
    DistancesStep,
    ExportStep,
    FeaturesStep,
    ImportStep,
    NeighborsStep,
    RankStep,
    ReportStep,
    SampleStep,
    SimulateStep,
    Step,
    StudyStep,
    WarpStep,
)


def perform_alone(step: Step, output: Path, compute: ComputeOptions, overwrite: bool) -> dict:
    """For a verb. On SLURM it keeps a record, so that `status` and `cancel` can find its jobs."""
    output = output.expanduser()
    if not compute.cluster:
        with Engine(compute) as engine:
            return perform(step, output, engine, overwrite)
    record = Record.of_verb(output)
    engine = Engine(compute, folder=record.folder, watch=record.watch)
    with record.claimed(), record.running(slurm=True), engine:
        return perform(step, output, engine, overwrite)


def perform(step: Step, output: Path, engine: Engine, overwrite: bool) -> dict[str, Any]:
    """Write the step's output, and return a summary of it."""
    if (
        step.run in ("features", "sample")
        and output.resolve() == Path(step.inputs()["source"][0]).resolve()
    ):
        raise HpckitError(f"{output} is the source, and would be lost. Choose another output.")
    match step:
        case SimulateStep():
            from hpckit.workflow.simulating import simulated

            return _saved(lambda _: simulated(step, engine), output, overwrite)
        case ImportStep():
            import_store(step.source, output, step.part(ReadOptions), overwrite, step.append)
            return summary.describe([str(output)], ReadOptions())
        case DistancesStep():
            return _distances(step, output, engine, overwrite)
        case (
            NeighborsStep()
            | CompareStep()
            | ClassifyStep()
            | ClusterStep()
            | RankStep()
            | StudyStep()
        ):
            from hpckit.workflow.requests import request_of

            start = time.monotonic()
            result, tasks = request_of(step, output).computation().run(engine, output, overwrite)
            seconds = round(time.monotonic() - start, 2)
            return describe_result(output, step.gives, result) | {
                "tasks": tasks,
                "seconds": seconds,
            }
        case FeaturesStep():
            from hpckit.manipulation.features import Extraction

            def measured(_: Path) -> tuple[Trajectories, Steps]:
                episodes = trajectories_of(step.source, step.part(ReadOptions))
                return Extraction(episodes, step.task).run(engine)

            return _saved(measured, output, overwrite)
        case SampleStep():
            return _saved(lambda _: _sample(step), output, overwrite)
        case ReportStep():
            from hpckit.report.page import write_report

            return write_report(list(map(Path, step.source)), output, overwrite)
        case WarpStep():
            return _warp(step, output, overwrite)
        case ExportStep():
            return export(step, output, overwrite)


def _saved(
    produce: Callable[[Path], tuple[Trajectories, Steps]], output: Path, overwrite: bool
) -> dict:
    save_store(produce, output, overwrite)
    return describe([str(output)], ReadOptions())


def _sample(step: SampleStep) -> tuple[Trajectories, Steps]:
    from hpckit.clustering.public import labels_for
    from hpckit.clustering.sampling import sampled

    if folders.kind_of(Path(step.source[0])) == folders.CLUSTERS:
        raise HpckitError(f"Name the trajectories first, and then --clusters {step.source[0]}.")
    trials = open_sides(step.source, None, step.part(ReadOptions))[0]
    by = step.by and names.require(step.by, trials.variables, "variable")
    chosen = sampled(
        trials, labels_for(trials, Path(step.clusters[0]) if step.clusters else by), step
    )
    return chosen, steps_of(chosen)


def _distances(step: DistancesStep, output: Path, engine: Engine, overwrite: bool) -> dict:
    from hpckit.distances.matrix import Matrix
    from hpckit.distances.stored import into_store

    start = time.monotonic()
    sides = open_sides(step.source, step.against, step.part(ReadOptions))
    matrix = Matrix(sides, step.part(DistanceOptions))
    tasks = into_store(matrix, engine, output, overwrite, step.extend)
    read = summary.describe_trajectories(sides[0])
    left_out = "complete", "tiles", "row_digest", "col_digest", "hpckit_version"
    return {
        **{k: v for k, v in summary.describe_matrix(output).items() if k not in left_out},
        **{key: read[key] for key in ("ids", "variables", "notes")},
        "tasks": tasks,
        "seconds": round(time.monotonic() - start, 2),
    }


def _warp(step: WarpStep, output: Path, overwrite: bool) -> dict:
    from hpckit.distances.public import dtw_path

    require_honest_suffix(output, "a CSV table", [".csv", ".txt"])
    options = step.part(WarpOptions).given() | step.part(ReadOptions).given()
    with new_file(output, overwrite) as draft:
        path = dtw_path(step.first, step.second, among=step.source, **options)
        write_csv(draft, [("i", "j"), *zip(path["i"].values, path["j"].values, strict=True)])
    return {"path": str(output), "steps": path.sizes["step"], "distance": path["distance"].item()}
