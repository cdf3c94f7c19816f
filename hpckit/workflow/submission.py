"""Hand a job to SLURM: a detached driver that holds the scheduler and submits the workers."""

import functools
import os
import signal
from typing import Any

from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.engine.profile import Profile
from hpckit.engine.slurm import commands
from hpckit.engine.slurm.jobs import Jobs
from hpckit.engine.slurm.scripts import DRIVER, WORKER
from hpckit.errors import HpckitError
from hpckit.workflow.job import Job
from hpckit.workflow.planning import require_fit
from hpckit.workflow.record import FAILED, QUEUED, Preempted, Record, Requeued
from hpckit.workflow.running import run_job, start_afresh


def scripts(job: Job, profile: Profile) -> dict[str, str]:
    require_fit(job, Engine(ComputeOptions(), profile=profile))
    jobs = Jobs(Record.of_job(job.output).folder)
    texts = {DRIVER: jobs.script(DRIVER, profile)}
    if not profile.one_job:
        texts[WORKER] = jobs.script(WORKER, profile, min(profile.workers, profile.array_limit))
    return texts


def submit(job: Job, profile: Profile, overwrite: bool) -> dict[str, Any]:
    """The driver takes the job and the profile as they are now. Later edits do not reach it."""
    commands.require_slurm()
    record = Record.of_job(job.output)
    jobs = Jobs(record.folder)
    with record.claimed():
        require_fit(job, Engine(ComputeOptions(), profile=profile))
        # Better now than from a driver that nobody is watching.
        for role in [DRIVER] if profile.one_job else [WORKER, DRIVER]:
            jobs.require_accepted(role, profile)
        (driver,) = jobs.submit(DRIVER, profile, functools.partial(_drive, job, profile))
        start_afresh(job, record, overwrite)
        facts = {"submitted": True, "slurm": True, "driver": driver, "requeues": 0}
        facts |= {"submitted_from": str(jobs.folder), "cluster": jobs.cluster, "preempted": False}
        record.save(state=QUEUED, error=None, progress=None, process=None, **facts)
    return {"driver": driver, "output": str(job.output), "logs": str(jobs.logs)}


def _drive(job: Job, profile: Profile) -> None:
    def stop(number: int, _: object) -> None:
        # One reason to stop is enough, and a second would cut the clean-up short.
        for each in signal.SIGUSR2, signal.SIGTERM:
            signal.signal(each, signal.SIG_IGN)
        raise Requeued if number == signal.SIGUSR2 else Preempted

    signal.signal(signal.SIGUSR2, stop)
    signal.signal(signal.SIGTERM, stop)
    try:
        run_job(job, ComputeOptions(progress=True), submitted_with=profile)
    except Preempted:
        _make_way(Record.of_job(job.output))
    except Requeued:
        _requeue(Record.of_job(job.output), profile)
    except KeyboardInterrupt:
        print("Cancelled.")


def _make_way(record: Record) -> None:
    """SIGTERM comes when the job is cancelled, is requeued, or has a grace time before preemption.

    In a grace time it still counts as running, and to end now would count as having finished.
    """
    print("SLURM has stopped the driver. It resumes if it is requeued.")
    jobs = record.jobs()
    for driver in jobs.queued(DRIVER):
        if driver.id == commands.this_job() and driver.state == "RUNNING":
            jobs.requeue(driver.id)


def _requeue(record: Record, profile: Profile) -> None:
    count = record.data["requeues"] + 1
    try:
        if count > profile.requeues:
            raise HpckitError(f"it has used its {profile.requeues} requeues")
        record.save(state=QUEUED, requeues=count)
        print("The time limit is near: requeueing.")
        record.jobs().requeue(os.environ["SLURM_JOB_ID"])
    except HpckitError as error:
        message = f"The driver reached its time limit, and {error}. Submit again to resume."
        record.save(state=FAILED, error=message)
        raise HpckitError(message) from None
