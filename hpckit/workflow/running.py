"""Run a job's steps in order, skipping what is finished."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from hpckit.engine.engine import Engine
from hpckit.engine.options import ClientOptions, ComputeOptions
from hpckit.engine.profile import Profile
from hpckit.errors import explained_os_errors, printable
from hpckit.signatures import keywords_of
from hpckit.workflow.freshness import bring_up_to_date
from hpckit.workflow.job import Job, load_job
from hpckit.workflow.planning import in_step, require_fit
from hpckit.workflow.record import Record

if TYPE_CHECKING:
    from hpckit.keywords import ComputeKeywords


@keywords_of(ClientOptions)
@explained_os_errors()
def run(
    job: str | os.PathLike | Mapping[str, Any],
    *,
    overwrite: bool = False,
    **keywords: Unpack["ComputeKeywords"],
) -> dict[str, Path]:
    """Run a job. A second run skips finished steps, resumes the rest, and redoes edited ones.

    Args:
        job: A YAML job file, or its keys as a mapping.
        overwrite: Do every step again.

    Returns:
        The path of each step's output, by the step's name.

    Examples:
        >>> steps = {"trials": {"run": "simulate", "task": "reaching", "participants": 2}}
        >>> hk.run({"output": "results", "steps": steps})["trials"].name
        'trials.zarr'
    """
    checked, compute = load_job(job), ClientOptions.checked(**keywords)
    run_job(checked, compute, overwrite, compute.client)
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
    has_jobs = bool(submitted_with or (engine.profile and not engine.profile.one_job))
    # A driver records its refusal, since nobody is there to read it. Others leave no trace.
    with engine:
        unchecked = set(job.steps) if submitted_with else require_fit(job, engine)
        with record.claimed(as_driver=bool(submitted_with)):
            if not submitted_with:
                start_afresh(job, record, overwrite)
            # The engine again: its workers must be gone before the record says that the run is.
            with record.running(submitted=bool(submitted_with), slurm=has_jobs), engine:
                for name in job.steps:
                    record.stop_if_cancelled()
                    if name in unchecked:
                        unchecked = require_fit(job, engine, done=outcomes)
                    with in_step(name):
                        outcomes[name], notes = bring_up_to_date(job, name, engine, record)
                    if compute.progress:
                        remarks = "".join(f"\n  {printable(note)}" for note in notes)
                        print(f"{name}: {outcomes[name]}{remarks}", file=sys.stderr, flush=True)
    return outcomes


def start_afresh(job: Job, record: Record, overwrite: bool) -> None:
    """Note this run's steps. Each is struck off `redo` in turn, so a requeue does not repeat it."""
    steps = list(job.steps)
    record.data |= {"order": steps, "redo": steps * overwrite, "outcomes": {}, "step": None}
