"""Look at a run, or stop it, from any shell."""

import shutil
import time
from collections import Counter
from pathlib import Path
from typing import Any

from hpckit.engine.progress import clock_text
from hpckit.engine.slurm import reasons
from hpckit.engine.slurm.scripts import DRIVER
from hpckit.errors import HpckitError
from hpckit.formats.summary import describe_matrix
from hpckit.store import folders, locking
from hpckit.workflow.record import CANCELLED, COMPLETE, QUEUED, RUNNING, Record

_STOP_SECONDS = 60


def _record_of(output: Path) -> Record | None:
    if output.suffix.lower() in (".yaml", ".yml") and output.is_file():
        from hpckit.workflow.job import load_job

        output = load_job(output).output
    return next((r for r in (Record.of_job(output), Record.of_verb(output)) if r.exists()), None)


def status(output: Path) -> dict[str, Any]:
    record, is_matrix = _record_of(output), folders.kind_of(output) == folders.MATRIX
    if record and not (is_matrix and not record.is_claimed() and locking.is_locked(output)):
        report = _recorded_status(record)
    elif (kind := folders.kind_of(output)) and kind != folders.TRAJECTORIES:
        ended = (
            COMPLETE
            if not is_matrix and folders.read_attrs(output, kind)["complete"]
            else "stopped"
        )
        report = {"state": RUNNING if locking.is_locked(output) else ended}
    else:
        raise HpckitError(f"No run has been started at {output}.")
    if is_matrix:
        matrix = describe_matrix(output)
        report["tiles"] = matrix["tiles"]
        if matrix["complete"] and report["state"] != RUNNING:
            report |= {"state": COMPLETE}
            report.pop("error", None)
    return report


def _recorded_status(record: Record) -> dict[str, Any]:
    jobs = record.jobs()
    queued = jobs.queued() if record.data.get("slurm") else []
    driver = next((job for job in queued if job.role == DRIVER), None)
    alive = record.is_claimed() or driver
    # Only now: a run that ended while we asked has recorded how.
    record.reload()
    data = record.data
    state, error, progress = data["state"], data.get("error"), data.get("progress")
    if state in (QUEUED, RUNNING) and driver and driver.state == "PENDING":
        state, obstacle = QUEUED, reasons.obstacle(driver.reason, has_other_jobs=True)
        if obstacle:
            error = (
                f"SLURM does not start the driver: {driver.reason}. {obstacle.remedy} The driver's "
                "own settings are under `driver`. Then cancel this run, and submit it again."
            )
    elif state == QUEUED and data.get("preempted") and not alive:
        state, error = CANCELLED, "SLURM ended the driver for good. Submit it again to resume."
    elif state in (QUEUED, RUNNING) and not alive:
        state, error = (
            "died",
            "It was killed, or could not start. Run or submit it again to resume.",
        )
        if data.get("submitted"):
            error += "\n" + jobs.last_words([data["driver"]])

    def step_state(name: str) -> str:
        return data["outcomes"].get(name) or (state if name == data.get("step") else "waiting")

    states = Counter(
        f"{job.role} {job.state.lower()}" + (f" ({job.reason})" if job.reason != "None" else "")
        for job in queued
    )
    report = {
        "state": state,
        "steps": {name: step_state(name) for name in data.get("order", ())},
        "progress": progress if state == RUNNING else None,
        "process": data.get("process") if state == RUNNING else None,
        "slurm_jobs": dict(states),
        "requeues": data.get("requeues") if data.get("submitted") else None,
        "updated": f"{clock_text(max(0, time.time() - data['updated']))} ago",
        "logs": str(jobs.logs) if jobs.logs.exists() else None,
        "error": error,
    }
    return {key: value for key, value in report.items() if value}


def cancel(output: Path) -> dict[str, Any]:
    """Stop the run and take its jobs off the queue. What it has computed stays."""
    if (record := _record_of(output)) is None:
        raise HpckitError(
            f"No job or SLURM run has been started at {output}. Stop a local command with Ctrl-C."
        )
    if record.data["state"] in (QUEUED, RUNNING):
        record.request_cancel()
    count = record.jobs().cancel_and_wait() if record.data.get("slurm") else 0
    deadline = time.monotonic() + _STOP_SECONDS
    while record.is_claimed():
        if time.monotonic() > deadline:
            return {"state": "stopping at the end of its step or task", "cancelled_jobs": count}
        time.sleep(0.2)
    record.reload()
    if record.data["state"] in (QUEUED, RUNNING):
        record.save(state=CANCELLED)
    for keys in record.folder.glob("keys-*"):
        shutil.rmtree(keys, ignore_errors=True)
    return {"state": record.data["state"], "cancelled_jobs": count}
