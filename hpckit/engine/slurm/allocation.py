"""Workers as one step of the job that the driver runs in. This needs no sbatch and no squeue."""

import functools
import os
import re
import secrets
import shlex
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

from hpckit.engine.profile import Profile
from hpckit.engine.slurm import commands, entry, scripts
from hpckit.engine.slurm.jobs import Jobs, end_of
from hpckit.engine.slurm.workers import SlurmLauncher, serve
from hpckit.engine.threads import ONE_BLAS_THREAD
from hpckit.errors import HpckitError

if TYPE_CHECKING:
    from hpckit.engine.attendance import Attendance

_STOP_SECONDS = 10


def usable_here(profile: Profile) -> Profile:
    """Check that this process can start such workers. In one job, they fill it by default."""
    if not profile.one_job:
        commands.require_slurm()
        return profile
    commands.require_slurm("srun")
    if not (layout := os.environ.get("SLURM_JOB_CPUS_PER_NODE")):
        raise HpckitError(
            "With `one_job: true`, workers run inside a SLURM job. Use `hpckit submit`, or run "
            "this in a batch script or under salloc."
        )
    # Such as 72(x2),36.
    nodes = re.findall(r"(\d+)(?:\(x(\d+)\))?", layout)
    room = sum(int(cpus) // profile.cpus * int(repeats or 1) for cpus, repeats in nodes)
    workers = profile.given().get("workers", max(room, 1))
    if workers > room:
        raise HpckitError(
            f"This job has room for {room} workers of {profile.cpus} CPUs, not {workers}. Lower "
            "`workers` or `cpus` in the profile, or leave `workers` out to fill the job."
        )
    return profile.model_copy(update={"workers": workers})


class WorkerStep(SlurmLauncher):
    def __init__(self, profile: Profile, folder: Path) -> None:
        super().__init__(profile, folder)
        self._logs = Jobs(folder).logs
        self._log = self._logs / f"{commands.this_job()}_workers_log.out"
        self._steps: dict[subprocess.Popen, int] = {}

    def start(self, count: int, address: str) -> int:
        profile, task = self._profile, self._logs / f"worker-{secrets.token_hex(4)}.pkl"
        entry.write_task(task, functools.partial(serve, profile, address, self.folder))
        # A worker that is killed starts again in its place, which a new step could not ask for.
        attempts = 1 + self.replacements // self.workers
        worker = shlex.join(scripts.entry_command(task))
        lines = [*profile.setup, f"for _ in $(seq {attempts}); do {worker} && break; done"]
        command = [
            *("srun", f"--jobid={os.environ['SLURM_JOB_ID']}", "--job-name=hpckit-workers"),
            *(f"--ntasks={count}", f"--cpus-per-task={profile.cpus}"),
            *([f"--gpus-per-task={profile.gpus}"] if profile.gpus else []),
            # Share with the driver, and go on when one worker ends.
            *("--overlap", "--kill-on-bad-exit=0", "--wait=0"),
            *("--mpi=none", "--export=ALL", "--label", "bash", "-c", "\n".join(lines)),
        ]
        with self._log.open("ab") as log:
            step = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=commands.plain_environment() | ONE_BLAS_THREAD,
                # Ctrl-C is for the driver, which then stops its workers in good order.
                start_new_session=True,
            )
        self._steps[step] = count
        return count

    def alive(self, attendance: "Attendance") -> int:
        alive = sum(count for step, count in self._steps.items() if step.poll() is None)
        if not attendance.ever():
            # A step that a busy controller failed to start is tried again, as a replacement.
            complaints = re.findall("^srun: error: .*", self.last_words(), re.MULTILINE)
            was_busy = any(map(commands.is_busy, complaints))
            self._diagnose(have_ended=not alive and not was_busy, are_running=bool(alive))
        return alive

    def last_words(self) -> str:
        return end_of(self._log)

    def stop(self, count: int | None = None) -> None:
        if count:
            raise HpckitError("Workers inside one job cannot be scaled down.")
        for step in self._steps if count is None else ():
            step.terminate()
            try:
                step.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                step.kill()
                step.wait()
