"""Workers as SLURM jobs, and the diagnosis when they never arrive."""

import contextlib
import functools
import math
import os
import shutil
import socket
import tempfile
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from hpckit.engine import worker
from hpckit.engine.profile import Profile
from hpckit.engine.slurm import commands, reasons
from hpckit.engine.slurm.jobs import Jobs, QueuedJob, QueueFullError, RefusedError
from hpckit.engine.slurm.scripts import WORKER
from hpckit.errors import HpckitError
from hpckit.store import visibility

if TYPE_CHECKING:
    from hpckit.engine.attendance import Attendance

_SUBMIT_PATIENCE_SECONDS = 3600
_CANCEL_PATIENCE_SECONDS = 20
_START_SECONDS = 300
_FIRST_POLL_SECONDS = 5
_DOUBTFUL_POLLS = 10
"""For how many times `poll_seconds` an obstacle must last, if SLURM also shows it in passing."""
ONE_JOB_ADVICE = "If this site forbids sbatch on its nodes, set `one_job: true` in the profile."


class SlurmLauncher:
    """What workers on SLURM need, whether they are jobs or a step of one."""

    def __init__(self, profile: Profile, folder: Path) -> None:
        self._profile, self.workers = profile, profile.workers
        default = 10 * profile.workers
        self.replacements = default if profile.replacements is None else profile.replacements
        self.tick_seconds = min(profile.poll_seconds, _FIRST_POLL_SECONDS)
        self.closing = threading.Event()
        self.host = worker.host_address(profile.interface) or _address_of_this_host()
        self._running_since: float | None = None

        # A driver that was killed leaves its keys behind.
        for stale in folder.glob("keys-*"):
            shutil.rmtree(stale, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix="keys-", dir=folder.resolve()))

    def last_words(self) -> str:
        raise NotImplementedError

    def _diagnose(self, have_ended: bool, are_running: bool) -> None:
        """No worker has ever connected. Raise if none will."""
        visibility.refresh(self.folder)
        if (complaint := self.folder / worker.UNREACHABLE).exists() and complaint.stat().st_size:
            raise HpckitError(
                f"{complaint.read_text()} Set `interface` in the profile to a network that all "
                "the nodes share (`ip -br address` lists them), and check the firewall."
            )
        if have_ended:
            raise HpckitError(f"The workers ended before any connected:\n{self.last_words()}")
        if are_running:
            self._running_since = self._running_since or time.monotonic()
            waited = time.monotonic() - self._running_since
            if waited > self._profile.connect_seconds + _START_SECONDS:
                raise HpckitError(
                    f"Workers have run for {waited:.0f} s without connecting. Does a `setup` line "
                    f"hang?\n{self.last_words()}"
                )


class WorkerJobs(SlurmLauncher):
    """The scheduler tells who comes and goes. squeue is asked only while some have yet to come."""

    def __init__(self, profile: Profile, folder: Path) -> None:
        super().__init__(profile, folder)
        self._jobs = Jobs(folder, None, _SUBMIT_PATIENCE_SECONDS, self.closing)
        self._submitted: list[str] = []
        self._awaited: set[str] = set()
        self._present = 0
        self._pause = self.tick_seconds
        self._next_poll = time.monotonic() + self._pause
        self._next_submission = 0.0
        self._full: QueueFullError | None = None
        self._blocked_since = math.inf
        # A driver that was killed leaves its workers behind.
        self.stop()

    def start(self, count: int, address: str) -> int:
        """Submit as many as the site takes. At its limit, try for more every `poll_seconds`."""
        if time.monotonic() < self._next_submission:
            return 0
        task = functools.partial(_work, self._profile, address, self.folder)
        # Double while the site accepts, and halve from its first refusal on.
        size, started, self._full = 1 if self._full else count, 0, None
        while size := min(size, count - started, self._profile.array_limit):
            try:
                ids = self._jobs.submit(WORKER, self._profile, task, size)
            except QueueFullError as error:
                self._full, size = error, size // 2
            except HpckitError as error:
                if self._present or self._awaited:
                    break  # The run goes on with the workers that it has.
                if isinstance(error, RefusedError) and commands.this_job():
                    raise RefusedError(f"{error} {ONE_JOB_ADVICE}") from None
                raise
            else:
                self._submitted += ids
                self._awaited.update(ids)
                started, size = started + size, max(1, size // 2) if self._full else size * 2
        if started < count:
            self._next_submission = time.monotonic() + self._profile.poll_seconds
        return started

    def alive(self, attendance: "Attendance") -> int:
        self._awaited -= attendance.ever()
        self._present = attendance.present()
        is_shut_out = self._full and not self._present
        if (self._awaited or is_shut_out) and time.monotonic() >= self._next_poll:
            # A controller that stays silent ends no run. It is asked again next time.
            with contextlib.suppress(commands.CommandError):
                self._poll(attendance)
            self._pause = min(2 * self._pause, self._profile.poll_seconds)
            self._next_poll = time.monotonic() + self._pause
        return self._present + len(self._awaited)

    def _poll(self, attendance: "Attendance") -> None:
        listed = Jobs(self._jobs.folder, self._jobs.cluster, patience_seconds=0).of_this_user()
        ours = [job for job in listed if job.id in self._awaited and not job.is_leaving]
        others = [job for job in listed if not job.role and job.id != commands.this_job()]
        self._awaited = {job.id for job in ours}
        if self._present:
            self._blocked_since = math.inf
        else:
            self._require_hope(ours, others)
        if self._submitted and not attendance.ever():
            self._diagnose(not ours, any(job.state == "RUNNING" for job in ours))

    def _require_hope(self, ours: list[QueuedJob], others: list[QueuedJob]) -> None:
        if ours:
            waits_for = [job.reason for job in ours]
            others = [job for job in others if job.state != "PENDING"]
        else:
            waits_for = [self._full.limit] if self._full else []
        obstacles = [reasons.obstacle(reason, bool(others)) for reason in waits_for]
        if not obstacles or not all(obstacles):
            self._blocked_since = math.inf
            return
        self._blocked_since = min(self._blocked_since, time.monotonic())
        waited = time.monotonic() - self._blocked_since
        assert obstacles[0]
        if obstacles[0].is_certain or waited > _DOUBTFUL_POLLS * self._profile.poll_seconds:
            raise RefusedError(
                f"SLURM will not start the workers: {waits_for[0]}. {obstacles[0].remedy}"
            )

    def last_words(self) -> str:
        return self._jobs.last_words(self._submitted)

    def stop(self, count: int | None = None) -> None:
        if count is None:
            # Workers that this misses leave when they find no scheduler.
            with contextlib.suppress(commands.CommandError):
                Jobs(self._jobs.folder, self._jobs.cluster, _CANCEL_PATIENCE_SECONDS).cancel(WORKER)
        elif count:
            jobs = [job for job in self._jobs.queued(WORKER) if not job.is_leaving]
            jobs.sort(key=lambda job: job.state != "PENDING")
            if ids := [job.id for job in jobs[:count]]:
                self._jobs.cancel(WORKER, *ids)
                self._awaited -= set(ids)


def _address_of_this_host() -> str:
    try:
        return socket.gethostbyname(socket.gethostname())
    except OSError:
        raise HpckitError(
            "This host's name has no address. Set `interface` in the profile."
        ) from None


def serve(profile: Profile, address: str, folder: Path, name: str | None = None) -> str:
    return worker.serve(
        address,
        folder,
        threads=profile.cpus,
        name=name,
        interface=profile.interface,
        memory=profile.memory or 0,
        connect_seconds=profile.connect_seconds,
    )


def _work(profile: Profile, address: str, folder: Path) -> None:
    outcome = serve(profile, address, folder, commands.this_job())
    # With the scheduler gone, nobody else would take this array's waiting jobs off the queue.
    if outcome == worker.ABANDONED and (array := os.environ.get("SLURM_ARRAY_JOB_ID")):
        with contextlib.suppress(HpckitError):
            commands.call_once("scancel", "--quiet", "--state=PENDING", array, variables={})
