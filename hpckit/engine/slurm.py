"""Submit, list and cancel SLURM jobs.

Jobs are found by a name that comes from their folder, through squeue alone. So any shell can find
them, and a site needs no accounting.
"""

import hashlib
import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hpckit.engine.profile import Profile, Resources, bytes_in
from hpckit.engine.threads import ONE_BLAS_THREAD
from hpckit.errors import HpckitError

DRIVER, WORKER = "driver", "worker"
_SIGNAL_SECONDS = 90
_LEAVE_SECONDS = 30


class QueuedJob(NamedTuple):
    id: str
    role: str
    state: str
    reason: str

    @property
    def is_leaving(self) -> bool:
        return self.state == "COMPLETING"


def require_slurm() -> None:
    for command in "sbatch", "srun", "squeue", "scancel":
        if not shutil.which(command):
            raise HpckitError(
                f"SLURM's {command} is not on the PATH. Run this on the cluster's login node, or "
                "leave out --cluster to run on this machine."
            )


def _call(*command: str, script: str = "") -> str:
    require_slurm()
    # A user's defaults for these tools, such as one partition, would hide our jobs.
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    done = subprocess.run(command, input=script, capture_output=True, text=True, env=plain)
    if done.returncode:
        raise HpckitError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def cancel_ids(ids: Sequence[str], *flags: str) -> None:
    if ids:
        _call("scancel", "--quiet", *flags, *ids)


def requeue_this_job() -> None:
    _call("scontrol", "requeue", os.environ["SLURM_JOB_ID"])


class Jobs:
    """The SLURM jobs that belong to one folder, where their scripts and logs go."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.logs = self.folder / "logs"
        self._prefix = f"hpckit-{hashlib.sha256(bytes(self.folder)).hexdigest()[:8]}-"

    def queued(self, *roles: str) -> list[QueuedJob]:
        names = ",".join(self._prefix + role for role in roles or (DRIVER, WORKER))
        listed = _call("squeue", "-hra", f"--name={names}", "--format=%i %j %T %r")
        rows = (line.replace(self._prefix, "").split(maxsplit=3) for line in listed.splitlines())
        return [QueuedJob(*row) for row in rows]

    def cancel(self, *roles: str) -> int:
        """Cancel, and wait for the jobs to leave the queue. Returns how many there were."""
        cancelled: set[str] = set()
        deadline = time.monotonic() + _LEAVE_SECONDS
        while (jobs := self.queued(*roles)) and time.monotonic() < deadline:
            # Again and again: a driver may be submitting workers, or requeueing, at this moment.
            cancel_ids([job.id for job in jobs if not job.is_leaving])
            cancelled |= {job.id for job in jobs}
            time.sleep(0.3)
        return len(cancelled)

    def submit(
        self, role: str, profile: Profile, function: Callable[[], None], count: int = 1
    ) -> list[str]:
        import submitit

        require_slurm()
        # The jobs unpickle what is in here, so it is no one else's to write.
        self.logs.mkdir(mode=0o700, parents=True, exist_ok=True)
        executor, ids = self._executor(role, profile), []
        # Inside a job, its own SLURM variables would break the new ones. But this one must stay.
        config = {name: value for name, value in os.environ.items() if name == "SLURM_CONF"}
        try:
            with submitit.helpers.clean_env():
                os.environ.update(config)
                for first in range(0, count, profile.array_limit):
                    size = min(profile.array_limit, count - first)
                    ids += [job.job_id for job in executor.submit_array([function] * size)]
        except (
            submitit.core.utils.FailedJobError,
            submitit.core.utils.FailedSubmissionError,
        ) as error:
            reason = " ".join(str(error).replace("sbatch: error:", "").split())
            raise HpckitError(
                f"SLURM refused the {role} job: {reason}. Check the profile."
            ) from None
        return ids

    def require_accepted(self, role: str, profile: Profile) -> None:
        """Ask sbatch whether it would take such a job."""
        try:
            _call("sbatch", "--test-only", script=self.script(role, profile))
        except HpckitError as error:
            raise HpckitError(
                f"SLURM would refuse the {role} job. {error}. Check the profile."
            ) from None

    def script(self, role: str, profile: Profile, count: int = 1) -> str:
        """The batch script that `submit` would hand to sbatch. It needs no SLURM."""
        executor = self._executor(role, profile)
        if count > 1:
            executor.parameters["map_count"] = min(count, profile.array_limit)
        return executor._make_submission_file_text(executor._submitit_command_str, "")

    def _executor(self, role: str, profile: Profile) -> Any:
        import submitit

        class Executor(submitit.SlurmExecutor):
            @classmethod
            def affinity(cls) -> int:
                return 1  # `submit` checks for SLURM, and `script` does without.

        if re.search(r"[%\\\x00-\x1f]", str(self.logs)):
            raise HpckitError(
                f"SLURM cannot write logs in {self.logs}: the path has a %, a backslash or a "
                "control character. Choose another output."
            )
        own = profile.driver_resources() if role == DRIVER else profile
        executor = Executor(self.logs)
        executor.update_parameters(
            job_name=self._prefix + role,
            setup=[*profile.setup, *(f"export {k}={v}" for k, v in ONE_BLAS_THREAD.items())],
            array_parallelism=profile.array_limit,
            additional_parameters={
                "requeue" if role == DRIVER else "no-requeue": True,
                **own.sbatch,
            },
            **_resource_options(own),
        )
        return executor

    def last_words(self, job_ids: Sequence[str]) -> str:
        """The end of the newest of these jobs' logs."""
        logs = [log for name in job_ids if (log := self.logs / f"{name}_0_log.out").exists()]
        if not logs:
            return f"There is no log in {self.logs}. Do the nodes share that folder?"
        newest = max(logs, key=lambda log: log.stat().st_mtime)
        return "\n".join(
            [*newest.read_text(errors="replace").splitlines()[-5:], f"(from {newest})"]
        )


def _resource_options(own: Resources) -> dict[str, Any]:
    megabytes = f"{math.ceil(bytes_in(own.mem or own.mem_per_cpu or '0M') / 2**20)}M"
    return {
        "partition": own.partition,
        "account": own.account,
        "qos": own.qos,
        "cpus_per_task": own.cpus,
        "mem": own.mem and megabytes,
        "mem_per_cpu": own.mem_per_cpu and megabytes,
        "gpus_per_node": own.gpus or None,
        "time": own.seconds // 60,
        "signal_delay_s": min(_SIGNAL_SECONDS, own.seconds // 4),
        # From SLURM 22.05, srun no longer takes this from sbatch.
        "srun_args": [f"--cpus-per-task={own.cpus}"],
        "stderr_to_stdout": True,
        "wckey": None,
    }
