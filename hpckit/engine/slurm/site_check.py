"""Try a profile at a site with a tiny job, which does what a driver and a worker would."""

import functools
import json
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

import hpckit.version
from hpckit.engine.profile import Profile, Resources, minutes_in
from hpckit.engine.slurm import commands, reasons
from hpckit.engine.slurm.jobs import Jobs, RefusedError
from hpckit.engine.slurm.scripts import DRIVER, WORKER
from hpckit.errors import HpckitError
from hpckit.store import folders, visibility

ACCEPTED, STARTS, SHARED, LOCK = "account and partition", "a job starts", "shared folder", "lock"
SAME, SUBMISSION, NETWORK = "same hpckit", "submission from a node", "network between nodes"
OK, FAILED, UNTRIED = "ok", "FAILED", "not tried"
_CHECKS = ACCEPTED, STARTS, SHARED, LOCK, SAME, SUBMISSION, NETWORK
_MINUTES = 10
_REPORT, _LOCKED = "report.json", "locked"
_SETUP_ADVICE = "Install hpckit where the nodes see it, or add the lines that it needs to `setup`."


class Finding(NamedTuple):
    check: str
    outcome: str
    detail: str


def check_site(profile: Profile, output: Path, wait_seconds: float) -> list[Finding]:
    """Run the checks in a new folder within `output`, which stays only if one of them fails."""
    commands.require_slurm()
    output.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="hpckit-check-", dir=output)).resolve()
    jobs = Jobs(folder)
    try:
        with folders.locked(folder / _LOCKED):
            found = {f.check: f for f in _from_the_login_node(profile, jobs, wait_seconds)}
    finally:
        jobs.cancel_and_wait()
    if not jobs.logs.exists() or all(finding.outcome == OK for finding in found.values()):
        shutil.rmtree(folder, ignore_errors=True)
    return [found.get(check) or Finding(check, UNTRIED, "") for check in _CHECKS]


def _from_the_login_node(profile: Profile, jobs: Jobs, wait_seconds: float) -> Iterator[Finding]:
    try:
        for role in [DRIVER] if profile.one_job else [DRIVER, WORKER]:
            jobs.require_accepted(role, profile)
        small = _small(profile, jobs)
        probe = functools.partial(_probe, small, jobs.folder, _installation())
        (job_id,) = jobs.submit(DRIVER, small, probe)
    except RefusedError as error:
        yield Finding(ACCEPTED, FAILED, str(error))
        return
    yield Finding(ACCEPTED, OK, "SLURM takes the profile's jobs.")

    trouble = _wait_for(job_id, jobs, profile.poll_seconds, wait_seconds)
    if reported := _reported(jobs.folder):
        yield from reported
        if reported[-1].check != NETWORK and reported[-1].outcome == OK:
            yield Finding(NETWORK, FAILED, trouble or jobs.last_words([job_id]))
    elif trouble:
        yield Finding(STARTS, FAILED, trouble)
    elif jobs.log_of([job_id]):
        yield Finding(STARTS, FAILED, f"{_SETUP_ADVICE} Its log ends:\n{jobs.last_words([job_id])}")
    else:
        yield Finding(
            SHARED,
            FAILED,
            f"The job left no log in {jobs.logs}. Choose an output that the nodes can write to, "
            "such as the site's scratch space.",
        )


def _small(profile: Profile, jobs: Jobs) -> Profile:
    """The smallest jobs that the site takes with the profile's other settings."""
    short = {"time": str(min(_MINUTES, minutes_in(profile.time)))}
    driver_time = str(min(_MINUTES, minutes_in(profile.driver_resources().time)))
    base: dict[str, Any] = profile.given() | short | {"workers": 1, "replacements": 0}
    base["connect_seconds"] = min(30, profile.connect_seconds)
    if not profile.one_job:
        base["driver"] = Resources.checked(**profile.driver.given() | {"time": driver_time})
    tiny = base | {"cpus": 1, "gpus": 0} | ({"mem": "1G"} if profile.mem else {})
    candidates = [tiny, base]
    if profile.one_job:
        two_nodes = {"workers": 2, "sbatch": profile.sbatch | {"nodes": "2"}}
        candidates = [tiny | two_nodes, base | two_nodes, *candidates]
    role = DRIVER if profile.one_job else WORKER
    return _first_accepted([Profile.checked(**values) for values in candidates], role, jobs)


def _first_accepted(profiles: list[Profile], role: str, jobs: Jobs) -> Profile:
    for profile in profiles[:-1]:
        try:
            jobs.require_accepted(role, profile)
        except RefusedError:
            continue
        return profile
    return profiles[-1]


def _wait_for(job_id: str, jobs: Jobs, poll_seconds: float, wait_seconds: float) -> str | None:
    """Wait for the job to end. If it will not in time, say why."""
    deadline, pause = time.monotonic() + wait_seconds, min(5, poll_seconds)
    while True:
        time.sleep(pause)
        pause = min(2 * pause, poll_seconds)
        queued = [job for job in jobs.queued() if not job.is_leaving]
        if all(job.id != job_id for job in queued):
            return None
        pending = next((job for job in queued if job.state == "PENDING"), None)
        obstacle = pending and reasons.obstacle(pending.reason, has_other_jobs=False)
        if pending and obstacle and (obstacle.is_certain or time.monotonic() > deadline):
            return f"SLURM does not start the {pending.role}: {pending.reason}. {obstacle.remedy}"
        if time.monotonic() > deadline:
            if not pending:
                return f"The job has not finished.\n{jobs.last_words([job_id])}"
            return (
                f"The {pending.role} still waits in the queue ({pending.reason}). Give it longer "
                "with --wait, or try another `partition`."
            )


def _reported(folder: Path) -> list[Finding]:
    visibility.refresh(folder)
    if _REPORT not in os.listdir(folder):
        return []
    return [Finding(*row) for row in json.loads((folder / _REPORT).read_bytes())]


def _installation() -> str:
    """The version, and a digest of the source, which also tells two checkouts apart."""
    digest = xxhash.xxh3_64()
    for file in sorted(Path(hpckit.version.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    python = ".".join(map(str, sys.version_info[:2]))
    return f"hpckit {hpckit.version.VERSION} ({digest.hexdigest()[:8]}) on Python {python}"


def _node() -> tuple[str, str]:
    return os.environ.get("SLURMD_NODENAME") or socket.gethostname(), _installation()


def _probe(profile: Profile, folder: Path, expected: str) -> None:
    """The job. It saves each finding at once, in case the next one never comes."""
    findings = []
    for finding in _from_a_node(profile, folder, expected):
        findings.append(finding)
        with folders.replaced(folder / _REPORT) as draft:
            draft.write_text(json.dumps(findings), encoding="utf-8")


def _from_a_node(profile: Profile, folder: Path, expected: str) -> Iterator[Finding]:
    from hpckit.engine import cluster

    here, installed = _node()
    yield Finding(STARTS, OK, f"It ran on {here}.")
    yield Finding(SHARED, OK, f"{here} reads and writes in {folder.parent}.")
    yield _lock_finding(folder, here)
    yield _same_finding({here: installed}, expected)

    jobs = Jobs(folder)
    if not profile.one_job and shutil.which("sbatch"):
        excluded = ",".join(filter(None, [str(profile.sbatch.get("exclude", "")), here]))
        elsewhere = profile.model_copy(update={"sbatch": profile.sbatch | {"exclude": excluded}})
        profile = _first_accepted([elsewhere, profile], WORKER, jobs)
    way = "srun starts workers inside the job." if profile.one_job else "sbatch works there."
    try:
        with cluster.on_slurm(profile, folder) as running:
            yield Finding(SUBMISSION, OK, way)
            running.wait_for_workers(profile.workers)
            with cluster.connect(running) as client:
                nodes = dict(client.run(_node).values())
            address = running.scheduler_address
    except HpckitError as error:
        is_refusal = isinstance(error, RefusedError | commands.CommandError)
        yield Finding(SUBMISSION if is_refusal else NETWORK, FAILED, str(error))
        return
    yield _same_finding({here: installed} | nodes, expected)
    if others := sorted(nodes.keys() - {here}):
        yield Finding(NETWORK, OK, f"A worker on {others[0]} reached {here} at {address}.")
    else:
        yield Finding(NETWORK, OK, f"A worker connected, but SLURM offered no node except {here}.")


def _lock_finding(folder: Path, here: str) -> Finding:
    """The login node holds one lock, which must keep this node out. Another must be free."""
    advice = "Two runs could write one output there. Choose an output on another file system."
    try:
        with folders.locked(folder / "free"):
            pass
    except (HpckitError, OSError) as error:
        return Finding(LOCK, FAILED, f"{here} cannot take a lock: {error} {advice}")
    try:
        with folders.locked(folder / _LOCKED):
            return Finding(LOCK, FAILED, f"{here} took a lock that the login node holds. {advice}")
    except HpckitError:
        return Finding(LOCK, OK, f"A lock of the login node's keeps {here} out.")


def _same_finding(installed: dict[str, str], expected: str) -> Finding:
    for node, found in installed.items():
        if found != expected:
            return Finding(SAME, FAILED, f"{node} has {found}, not {expected}. {_SETUP_ADVICE}")
    return Finding(SAME, OK, f"{expected}.")
