"""Hand a job to SLURM: a detached driver that holds the scheduler and submits the workers."""

import functools
import signal
import sys
from typing import Any

from hpckit.engine import slurm
from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.engine.profile import Profile
from hpckit.errors import HpckitError
from hpckit.workflow.job import Job
from hpckit.workflow.planning import require_fit
from hpckit.workflow.record import FAILED, QUEUED, Record, Requeued
from hpckit.workflow.running import run_job, start_afresh


def scripts(job: Job, profile: Profile) -> dict[str, str]:
    require_fit(job, Engine(ComputeOptions(), profile=profile))
    jobs = slurm.Jobs(Record.of_job(job.output).folder)
    return {
        slurm.DRIVER: jobs.script(slurm.DRIVER, profile),
        slurm.WORKER: jobs.script(slurm.WORKER, profile, profile.workers),
    }


def submit(job: Job, profile: Profile, overwrite: bool) -> dict[str, Any]:
    """The driver takes the job and the profile as they are now. Later edits do not reach it."""
    slurm.require_slurm()
    record = Record.of_job(job.output)
    jobs = slurm.Jobs(record.folder)
    with record.claimed():
        require_fit(job, Engine(ComputeOptions(), profile=profile))
        # Better now than from a driver that nobody is watching.
        jobs.require_accepted(slurm.WORKER, profile)
        (driver,) = jobs.submit(slurm.DRIVER, profile, functools.partial(_drive, job, profile))
        start_afresh(job, record, overwrite)
        facts = {"submitted": True, "slurm": True, "driver": driver, "requeues": 0}
        facts["submitted_from"] = str(jobs.folder)
        record.save(state=QUEUED, error=None, progress=None, process=None, **facts)
    return {"driver": driver, "output": str(job.output), "logs": str(jobs.logs)}


def _drive(job: Job, profile: Profile) -> None:
    def stop(number: int, _: object) -> None:
        # One reason to stop is enough, and a second would cut the clean-up short.
        for each in signal.SIGUSR2, signal.SIGTERM:
            signal.signal(each, signal.SIG_IGN)
        raise Requeued if number == signal.SIGUSR2 else KeyboardInterrupt

    signal.signal(signal.SIGUSR2, stop)
    signal.signal(signal.SIGTERM, stop)
    try:
        run_job(job, ComputeOptions(progress=True), submitted_with=profile)
    except Requeued:
        _requeue(Record.of_job(job.output), profile)
    except KeyboardInterrupt:
        sys.exit("Cancelled.")
    except HpckitError as error:
        sys.exit(f"hpckit: {error}")


def _requeue(record: Record, profile: Profile) -> None:
    count = record.data["requeues"] + 1
    try:
        if count > profile.requeues:
            raise HpckitError(f"it has used its {profile.requeues} requeues")
        slurm.Jobs(record.folder).cancel(slurm.WORKER)
        record.save(state=QUEUED, requeues=count)
        print("The time limit is near: requeueing.", flush=True)
        slurm.requeue_this_job()
    except HpckitError as error:
        message = f"The driver reached its time limit, and {error}. Submit again to resume."
        record.save(state=FAILED, error=message)
        sys.exit(f"hpckit: {message}")
