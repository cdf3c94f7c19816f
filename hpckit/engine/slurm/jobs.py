"""Submit, list and cancel SLURM jobs.

Jobs are found by a name that comes from their folder, through squeue alone. So any shell can find
them, and a site needs no accounting.
"""

import hashlib
import os
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from hpckit.engine.profile import Profile
from hpckit.engine.slurm import commands, entry, reasons, scripts
from hpckit.engine.slurm.commands import BusyError, CommandError, Patience
from hpckit.engine.slurm.scripts import DRIVER, WORKER
from hpckit.errors import HpckitError
from hpckit.store import visibility

_PATIENCE_SECONDS = 600
_LEAVE_SECONDS = 60


class QueuedJob(NamedTuple):
    id: str
    role: str | None
    """None for a job of the user's that belongs to something else."""
    state: str
    reason: str
    script: str

    @property
    def is_leaving(self) -> bool:
        return self.state == "COMPLETING"


class RefusedError(HpckitError):
    """sbatch would not take a job."""


class QueueFullError(RefusedError):
    """The site takes no more jobs of this user or account for now. `limit` names its rule."""

    limit: str


class Jobs:
    """The SLURM jobs that belong to one folder, where their scripts and logs go.

    Args:
        folder: The run's folder.
        cluster: Where the jobs are, at a site with several clusters. Default: as sbatch chooses.
        patience_seconds: How long to go on trying while the controller is busy.
        give_up: Ends that waiting when it is set.
    """

    def __init__(
        self,
        folder: Path,
        cluster: str | None = None,
        patience_seconds: float = _PATIENCE_SECONDS,
        give_up: threading.Event | None = None,
    ) -> None:
        self.folder, self.cluster = folder.resolve(), cluster or commands.chosen_cluster()
        self.logs = self.folder / "logs"
        self._prefix = f"hpckit-{hashlib.sha256(bytes(self.folder)).hexdigest()[:8]}-"
        self._patience_seconds, self._give_up = patience_seconds, give_up

    @property
    def _variables(self) -> dict[str, str]:
        return {"SLURM_CLUSTERS": self.cluster} if self.cluster else {}

    def _patience(self) -> Patience:
        return Patience(self._patience_seconds, self._give_up)

    def _call(self, *command: str) -> str:
        return commands.call(*command, variables=self._variables, patience=self._patience())

    def of_this_user(self, *flags: str) -> list[QueuedJob]:
        """The controller filters by one user cheaply. Any other filter fetches the whole queue."""
        user, roles = f"--user={os.getuid()}", {self._prefix + r: r for r in (DRIVER, WORKER)}
        listed = self._call("squeue", "-hra", user, "--format=%i\t%j\t%T\t%r\t%o", *flags)
        rows = (line.split("\t") for line in listed.splitlines() if line.count("\t") == 4)
        return [QueuedJob(row[0], roles.get(row[1]), *row[2:]) for row in rows]

    def queued(self, *roles: str) -> list[QueuedJob]:
        return [job for job in self.of_this_user() if job.role in (roles or (DRIVER, WORKER))]

    def cancel(self, role: str, *ids_or_flags: str) -> None:
        name, user = f"--name={self._prefix}{role}", f"--user={os.getuid()}"
        self._call("scancel", "--quiet", name, user, *ids_or_flags)

    def cancel_and_wait(self) -> int:
        """Cancel all, and wait for the jobs to leave the queue. Returns how many there were."""
        cancelled: set[str] = set()
        deadline, pause = time.monotonic() + _LEAVE_SECONDS, 1
        while (jobs := self.queued()) and time.monotonic() < deadline:
            # Again and again: a driver may be submitting workers, or requeueing, at this moment.
            for role in sorted({job.role for job in jobs if job.role and not job.is_leaving}):
                self.cancel(role)
            cancelled |= {job.id for job in jobs}
            time.sleep(pause)
            pause += 1
        return len(cancelled)

    def requeue(self, job_id: str) -> None:
        self._call("scontrol", "requeue", job_id)

    def script(self, role: str, profile: Profile, count: int = 1, task: Path | None = None) -> str:
        """The batch script that `submit` hands to sbatch."""
        task = task or self.logs / f"{role}.pkl"
        return scripts.batch_script(self._prefix + role, role, profile, task, count)

    def submit(
        self, role: str, profile: Profile, function: Callable[[], None], count: int = 1
    ) -> list[str]:
        """Queue one job, or one array, exactly once. Return the ids."""
        task = self.logs / f"{role}-{secrets.token_hex(4)}.pkl"
        text, script = self.script(role, profile, count, task), task.with_suffix(".sh")
        entry.write_task(task, function)
        script.write_text(text, encoding="utf-8", errors="surrogateescape")
        try:
            job = self._sbatch(script, scripts.sbatch_variables(text, profile))
        except BusyError:
            raise
        except CommandError as error:
            task.unlink()
            script.unlink()
            raise _refusal(role, error) from None
        return [f"{job}_{number}" for number in range(count)] if count > 1 else [job]

    def _sbatch(self, script: Path, defaults: dict[str, str]) -> str:
        patience, variables = self._patience(), defaults | self._variables
        while True:
            try:
                answer = commands.call_once(
                    "sbatch", "--parsable", str(script), variables=variables
                )
            except BusyError as error:
                patience.wait_or_raise(error)
                # The request may have arrived, and only the answer been lost.
                for job in self.of_this_user("--states=all"):
                    if job.role and job.script.endswith(script.name):
                        return job.id.partition("_")[0]
            else:
                # A site's wrapper may print a notice first.
                job_id, _, cluster = answer.split()[-1].partition(";")
                if self.cluster and cluster:
                    self.cluster = cluster
                return job_id

    def require_accepted(self, role: str, profile: Profile) -> None:
        """Ask sbatch whether it would take such a job, once the queue has room."""
        count = min(profile.workers, profile.array_limit) if role == WORKER else 1
        script = self.script(role, profile, count)
        variables = scripts.sbatch_variables(script, profile) | self._variables
        try:
            command = "sbatch", "--test-only"
            commands.call(*command, variables=variables, patience=self._patience(), script=script)
        except BusyError:
            raise
        except CommandError as error:
            if not reasons.submit_limit_in(error.reason):
                raise _refusal(role, error) from None

    def log_of(self, job_ids: Sequence[str]) -> Path | None:
        """The newest of these jobs' logs."""
        visibility.refresh(self.logs)
        logs = [log for name in job_ids if (log := self.logs / f"{name}_0_log.out").exists()]
        return max(logs, key=lambda log: log.stat().st_mtime, default=None)

    def last_words(self, job_ids: Sequence[str]) -> str:
        if log := self.log_of(job_ids):
            return end_of(log)
        return f"There is no log in {self.logs}. Do the nodes share that folder?"


def end_of(log: Path) -> str:
    return "\n".join([*log.read_text(errors="replace").splitlines()[-5:], f"(from {log})"])


def _refusal(role: str, error: CommandError) -> RefusedError:
    message = f"SLURM refuses the {role} job: {error.reason.rstrip('.')}."
    if limit := reasons.submit_limit_in(error.reason):
        full = QueueFullError(f"{message} Wait for some of your jobs to end.")
        full.limit = limit
        return full
    return RefusedError(f"{message} {reasons.remedy_for_refusal(error.reason)}")
