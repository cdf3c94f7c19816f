"""Call SLURM's commands: in the right environment, and patiently when the controller is busy."""

import logging
import os
import random
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Mapping

from hpckit.errors import HpckitError

_COMMAND_SECONDS = 180
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1, 60
# From SLURM's table of error texts (slurm_errno.c).
_BUSY = re.compile(
    "timed out|unable to contact slurm controller|zero bytes were transmitted|try again"
    "|temporarily|standby mode|communication (connection|shutdown) failure|connection re(set|fused)"
    "|message (send|receive) failure|unexpected (message received|missing socket)"
    "|protocol authentication error|rate limit|backoff",
    re.IGNORECASE,
)
_PREFIXES = "SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_", "SBATCH_"
_CONNECTION = "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"


class CommandError(HpckitError):
    """A command of SLURM's failed. `reason` has its words."""

    def __init__(self, command: str, reason: str) -> None:
        super().__init__(f"{command} failed: {reason}")
        self.reason = reason


class BusyError(CommandError):
    """The controller did not answer. It may have done what was asked all the same."""


def is_busy(words: str) -> bool:
    return bool(_BUSY.search(words))


def require_slurm(*commands: str) -> None:
    for command in commands or ("sbatch", "srun", "squeue", "scancel"):
        if not shutil.which(command):
            raise HpckitError(
                f"SLURM's {command} is not on the PATH. Run this on the cluster's login node, or "
                "leave out --cluster to run on this machine."
            )


def this_job() -> str | None:
    """The id of the job that this process is in, as squeue writes it."""
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        return f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ.get("SLURM_JOB_ID")


def chosen_cluster() -> str | None:
    """Where the user's environment sends jobs, at a site with several clusters."""
    chosen = os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS")
    if chosen and this_job() and ("," in chosen or chosen == "all"):
        # The choice has been made, and workers must be where their driver is.
        return os.environ.get("SLURM_CLUSTER_NAME", chosen)
    return chosen


def plain_environment() -> dict[str, str]:
    """Ours, with no more of SLURM's variables than it takes to reach the controller.

    Those that describe the job we are in would break a new one, and a user's defaults for squeue,
    such as one partition, would hide our jobs.
    """
    return {
        name: value
        for name, value in os.environ.items()
        if name in _CONNECTION or not name.startswith(_PREFIXES)
    }


def call_once(*command: str, variables: Mapping[str, str], script: str = "") -> str:
    try:
        done = subprocess.run(
            command,
            input=script,
            capture_output=True,
            text=True,
            errors="replace",
            env=plain_environment() | dict(variables),
            timeout=_COMMAND_SECONDS,
        )
    except (FileNotFoundError, PermissionError):
        raise CommandError(command[0], f"{command[0]} is not on the PATH") from None
    except subprocess.TimeoutExpired:
        raise BusyError(command[0], f"no answer in {_COMMAND_SECONDS} s") from None
    reason = " ".join(done.stderr.replace(f"{command[0]}: error:", "").split())
    if done.returncode:
        raise (BusyError if is_busy(reason) else CommandError)(command[0], reason)
    return done.stdout


class Patience:
    """Pauses between attempts, each about twice as long as the last, for `seconds` in all."""

    def __init__(self, seconds: float, give_up: threading.Event | None = None) -> None:
        self._deadline, self._pause = time.monotonic() + seconds, _FIRST_PAUSE_SECONDS
        self._give_up = give_up or threading.Event()

    def wait_or_raise(self, error: BusyError) -> None:
        if time.monotonic() + self._pause > self._deadline:
            raise error
        logging.getLogger("hpckit").warning("%s. Trying again in %d s.", error, self._pause)
        # Unevenly, so that the runs of a whole site do not come back at once.
        if self._give_up.wait(self._pause * random.uniform(1, 1.25)):
            raise error
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)


def call(*command: str, variables: Mapping[str, str], patience: Patience, script: str = "") -> str:
    """For a command that does no harm if it takes effect twice."""
    while True:
        try:
            return call_once(*command, variables=variables, script=script)
        except BusyError as error:
            patience.wait_or_raise(error)
