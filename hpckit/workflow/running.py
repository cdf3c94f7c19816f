"""Run a job's steps in order, skipping what is finished."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.engine.profile import Profile
from hpckit.errors import HpckitError, explained_os_errors
from hpckit.store import folders
from hpckit.store.importing import files_of
from hpckit.store.matrix_store import OtherRequestError
from hpckit.workflow.actions import perform
from hpckit.workflow.job import Job, load_job
from hpckit.workflow.planning import in_step, require_fit
from hpckit.workflow.record import Record
from hpckit.workflow.steps import DistancesStep, ImportStep, Step


@explained_os_errors()
def run(
    job: str | os.PathLike | Mapping[str, Any],
    *,
    overwrite: bool = False,
    client: Any = None,
    **compute: Any,
) -> dict[str, Path]:
    """Run a job. A second run skips finished steps, resumes the rest, and redoes edited ones.

    Args:
        job: A YAML job file, or its keys as a mapping.
        overwrite: Do every step again.
        client: A Dask client to run on.
        **compute: `threads`, `workers`, `scheduler`, `cluster` and `progress`.

    Returns:
        The path of each step's output, by the step's name.
    """
    checked = load_job(job)
    run_job(checked, ComputeOptions.checked(**compute), overwrite, client)
    return {name: checked.output_of(name) for name in checked.steps}


def run_job(
    job: Job,
    compute: ComputeOptions,
    overwrite: bool = False,
    client: Any = None,
    submitted_with: Profile | None = None,
) -> dict[str, str]:
    """Return what happened to each step. `submitted_with` is given by a driver job alone."""
    record, outcomes = Record.of_job(job.output), dict[str, str]()
    engine = Engine(
        compute, client, profile=submitted_with, folder=record.folder, watch=record.watch
    )
    # A driver records its refusal, since nobody is there to read it. Others leave no trace.
    with engine:
        unchecked = set(job.steps) if submitted_with else require_fit(job, engine)
        with record.claimed(as_driver=bool(submitted_with)):
            if not submitted_with:
                start_afresh(job, record, overwrite)
            with record.running(submitted=bool(submitted_with), slurm=bool(engine.profile)), engine:
                for name in job.steps:
                    record.stop_if_cancelled()
                    if name in unchecked:
                        unchecked = require_fit(job, engine, done=outcomes)
                    with in_step(name):
                        outcomes[name] = _run_step(job, name, engine, record)
                    if compute.progress:
                        print(f"{name}: {outcomes[name]}", file=sys.stderr, flush=True)
    return outcomes


def start_afresh(job: Job, record: Record, overwrite: bool) -> None:
    """Note this run's steps. `overwrite` is noted on each, so that a requeue cannot repeat it."""
    steps = record.data["steps"]
    for name in job.steps:
        if overwrite:
            steps[name] = {"redo": True}
        if name in steps:
            steps[name]["outcome"] = None
    record.data |= {"order": list(job.steps), "step": None}


def _run_step(job: Job, name: str, engine: Engine, record: Record) -> str:
    step, output = job.steps[name], job.output_of(name)
    before, now = record.data["steps"].get(name), _origins(step)
    # Only what this job wrote is its to replace.
    ours = bool(before and (before.get("redo") or before.get("output") == output.name))
    if not ours and not folders.is_vacant(output) and not isinstance(step, DistancesStep):
        raise HpckitError(f"{output} exists, and this job did not write it. Use --overwrite.")
    if before and before.get("redo") and isinstance(step, DistancesStep):
        folders.remove(output, folders.MATRIX)
    made_from = (before or {}).get("made_from") or {}
    entry = record.data["steps"].setdefault(name, {})
    if ours or folders.is_vacant(output):
        entry["output"] = output.name
    redo = entry.pop("redo", False) if isinstance(step, DistancesStep) else entry.get("redo")
    record.save(step=name, progress=None)

    if isinstance(step, DistancesStep):
        # A matrix knows what it was computed from, down to each tile.
        try:
            tasks = perform(step, output, engine, overwrite=False)["tasks"]
        except OtherRequestError:
            if not ours:
                raise
            tasks = perform(step, output, engine, overwrite=True)["tasks"]
        outcome = "resumed" if tasks["reused"] else "done"
        outcome = outcome if tasks["computed"] else "skipped"
    elif made_from == now and not folders.is_vacant(output):
        outcome = "skipped"
    else:
        grows = isinstance(step, ImportStep) and step.append
        edited = made_from.get("options", now["options"]) != now["options"]
        perform(step, output, engine, overwrite=bool(redo or edited or not grows))
        outcome = "done"
    record.data["steps"][name] = {"output": output.name, "made_from": now, "outcome": outcome}
    record.save(progress=None)
    return outcome


def _origins(step: Step) -> dict[str, str]:
    """Digests of a step's options, and of the present state of its inputs."""
    inputs = {key: list(map(_state_of, sources)) for key, sources in step.inputs().items()}
    options = step.model_dump(mode="json", exclude={*inputs, "append"}, exclude_defaults=True)
    return {
        name: hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
        for name, value in {"options": options, "inputs": inputs}.items()
    }


def _state_of(source: str) -> Any:
    if kind := folders.kind_of(Path(source)):
        attrs = folders.read_attrs(Path(source), kind)
        return attrs.get("digest") or attrs["store_id"]
    files = {str(file): file.stat() for file in files_of(source)}
    return source, [(name, file.st_size, file.st_mtime_ns) for name, file in files.items()]
