"""Workers as SLURM jobs, and the diagnosis when they never arrive."""

import contextlib
import functools
import os
import shutil
import socket
import tempfile
import time
from pathlib import Path

from hpckit.engine import slurm, worker
from hpckit.engine.profile import Profile
from hpckit.errors import HpckitError

_SQUEUE_PATIENCE_SECONDS = 600
_START_SECONDS = 300
# Reasons for which a pending job waits for ever.
_HOPELESS = ("PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "BadConstraints")
_HOPELESS_PARTS = ("Invalid", "PerJob")


def is_hopeless(job: slurm.QueuedJob) -> bool:
    return job.reason in _HOPELESS or any(part in job.reason for part in _HOPELESS_PARTS)


class SlurmWorkers:
    def __init__(self, profile: Profile, folder: Path) -> None:
        self._profile, self._jobs = profile, slurm.Jobs(folder)
        self.workers, self.poll_seconds = profile.workers, profile.poll_seconds
        default = 10 * profile.workers
        self.replacements = default if profile.replacements is None else profile.replacements
        self.host = worker.host_address(profile.interface) or _own_address()

        # A driver that was killed leaves its workers and its keys behind.
        self._jobs.cancel(slurm.WORKER)
        for stale in folder.glob("keys-*"):
            shutil.rmtree(stale, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix="keys-", dir=folder.resolve()))
        self._ids: list[str] = []
        self._alive, self._answered = 0, time.monotonic()
        self._running_since: float | None = None

    def start(self, count: int, address: str) -> None:
        job = functools.partial(_work, self._profile, address, self.folder)
        try:
            self._ids += self._jobs.submit(slurm.WORKER, self._profile, job, count)
        except HpckitError:
            # While others work, a refusal such as a full queue only uses up replacements.
            if not self._alive:
                raise

    def alive(self) -> int:
        try:
            jobs = [job for job in self._jobs.queued(slurm.WORKER) if not job.is_leaving]
        except HpckitError:
            if time.monotonic() - self._answered > _SQUEUE_PATIENCE_SECONDS:
                raise
            return self._alive
        self._alive, self._answered = len(jobs), time.monotonic()
        if jobs and all(map(is_hopeless, jobs)):
            raise HpckitError(
                f"SLURM will never start the workers: {jobs[0].reason}. Check the profile."
            )
        if not (self.folder / worker.ARRIVED).exists():
            self._diagnose(jobs)
        return self._alive

    def _diagnose(self, jobs: list[slurm.QueuedJob]) -> None:
        """No worker has ever connected. Raise if none will."""
        if (complaint := self.folder / worker.UNREACHABLE).exists() and complaint.stat().st_size:
            raise HpckitError(
                f"{complaint.read_text()} Set `interface` in the profile to a network that all "
                "the nodes share (`ip -br address` lists them), and check the firewall."
            )
        if not jobs:
            raise HpckitError(f"The workers ended before any connected:\n{self.last_words()}")
        if any(job.state == "RUNNING" for job in jobs):
            self._running_since = self._running_since or time.monotonic()
            waited = time.monotonic() - self._running_since
            if waited > self._profile.connect_seconds + _START_SECONDS:
                raise HpckitError(
                    f"Workers have run for {waited:.0f} s without connecting. Does a `setup` line "
                    f"hang?\n{self.last_words()}"
                )

    def last_words(self) -> str:
        return self._jobs.last_words(self._ids)

    def stop(self, count: int | None = None) -> None:
        if count is None:
            self._jobs.cancel(slurm.WORKER)
        else:
            jobs = [job for job in self._jobs.queued(slurm.WORKER) if not job.is_leaving]
            jobs.sort(key=lambda job: job.state != "PENDING")
            slurm.cancel_ids([job.id for job in jobs[:count]])


def _own_address() -> str:
    try:
        return socket.gethostbyname(socket.gethostname())
    except OSError:
        raise HpckitError(
            "This host's name has no address. Set `interface` in the profile."
        ) from None


def _work(profile: Profile, address: str, folder: Path) -> None:
    outcome = worker.serve(
        address,
        folder,
        threads=profile.cpus,
        interface=profile.interface,
        memory=profile.memory or 0,
        connect_seconds=profile.connect_seconds,
    )
    # With the scheduler gone, nobody else would take this array's waiting jobs off the queue.
    if outcome == worker.ABANDONED and (array := os.environ.get("SLURM_ARRAY_JOB_ID")):
        with contextlib.suppress(HpckitError):
            slurm.cancel_ids([array], "--state=PENDING")
    # A task's thread cannot be stopped, and would keep the job running.
    os._exit(0)
