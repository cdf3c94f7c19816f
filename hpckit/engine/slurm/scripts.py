"""The batch script of a driver or of workers, and the defaults that sbatch adds to it."""

import math
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from hpckit.engine.profile import Profile, Resources, bytes_in
from hpckit.engine.threads import ONE_BLAS_THREAD
from hpckit.errors import HpckitError

DRIVER, WORKER = "driver", "worker"
_SIGNAL_SECONDS = 90
# sbatch's variables that would undo what hpckit relies on, or that describe the job we are in.
_NEVER_PASSED_ON = re.compile(
    "SBATCH_(JOB_NAME|OUTPUT|ERROR|OPEN_MODE|ARRAY_INX|SIGNAL|WAIT|(NO_)?REQUEUE|TIMELIMIT|CLUSTERS"
    "|(CPU|MEM)_BIND.*)"
)


def entry_command(task: Path) -> list[str]:
    return [sys.executable, "-u", "-m", "hpckit.engine.slurm.entry", str(task)]


def _user_defaults(profile: Profile) -> dict[str, str]:
    """SBATCH_ACCOUNT and the like. Workers that a job submits are charged to its account."""
    defaults = {
        name: value
        for name, value in os.environ.items()
        if re.fullmatch(r"SBATCH_\w+", name) and not _NEVER_PASSED_ON.fullmatch(name)
    }
    if (account := os.environ.get("SLURM_JOB_ACCOUNT")) and not profile.driver.account:
        defaults.setdefault("SBATCH_ACCOUNT", account)
    return defaults


def sbatch_variables(script: str, profile: Profile) -> dict[str, str]:
    """The user's defaults for what the script leaves open. sbatch would put them above it."""
    options = re.findall(r"^#SBATCH --([\w-]+)", script, re.MULTILINE)
    stated = {f"SBATCH_{option.upper().replace('-', '_')}" for option in options}
    if {"mem", "mem-per-cpu", "mem-per-gpu"} & set(options):
        stated |= {"SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU"}
    return {name: value for name, value in _user_defaults(profile).items() if name not in stated}


def batch_script(name: str, role: str, profile: Profile, task: Path, count: int = 1) -> str:
    """A script for `count` jobs that run a pickled `task`, and log beside it. It needs no SLURM."""
    import submitit

    class Executor(submitit.SlurmExecutor):
        @classmethod
        def affinity(cls) -> int:
            return 1

    if re.search(r"[%\\\x00-\x1f]", str(task)):
        raise HpckitError(
            f"SLURM cannot write logs in {task.parent}: the path has a %, a backslash or a "
            "control character. Choose another output."
        )
    resources = profile.driver_resources() if role == DRIVER else profile
    options, command = _options(resources), shlex.join(entry_command(task))
    further = {"requeue" if role == DRIVER else "no-requeue": True, **resources.sbatch}
    if profile.one_job:
        # The driver is the script itself, and starts the workers as a step.
        options |= {"nodes": None, "mem": None, "gpus_per_node": None, "use_srun": False}
        further = _one_job_options(profile, options["signal_delay_s"]) | further
        command = f"exec {command}"
    exported = dict(ONE_BLAS_THREAD)
    if role == DRIVER:
        # For its workers, even at a site whose jobs start with an empty environment.
        exported |= _user_defaults(profile)
    setup = [*profile.setup, *(f"export {k}={shlex.quote(v)}" for k, v in exported.items())]

    executor = Executor(task.parent)
    executor.update_parameters(
        job_name=name,
        setup=setup,
        array_parallelism=count,
        additional_parameters=further,
        **options,
    )
    if count > 1:
        executor.parameters["map_count"] = count
    # submitit shows a script only through this private method, so setup.cfg bounds its version.
    return executor._make_submission_file_text(command, "")


def _megabytes(size: float) -> str:
    return f"{math.ceil(size / 2**20)}M"


def _options(resources: Resources) -> dict[str, Any]:
    return {
        "partition": resources.partition,
        "account": resources.account,
        "qos": resources.qos,
        "cpus_per_task": resources.cpus,
        "mem": resources.mem and _megabytes(bytes_in(resources.mem)),
        "mem_per_cpu": resources.mem_per_cpu and _megabytes(bytes_in(resources.mem_per_cpu)),
        "gpus_per_node": resources.gpus or None,
        "time": resources.seconds // 60,
        "signal_delay_s": min(_SIGNAL_SECONDS, resources.seconds // 4),
        # From SLURM 22.05, srun no longer takes the CPUs from sbatch. It does take --export=NONE,
        # which would undo the setup lines.
        "srun_args": [f"--cpus-per-task={resources.cpus}", "--export=ALL"],
        "stderr_to_stdout": True,
        "wckey": None,
    }


def _one_job_options(profile: Profile, signal_seconds: int) -> dict[str, Any]:
    options = {"ntasks": profile.workers, "signal": f"B:USR2@{signal_seconds}"}
    if profile.memory:
        options["mem-per-cpu"] = _megabytes(profile.memory / profile.cpus)
    if profile.gpus:
        options["gpus-per-task"] = profile.gpus
    return options
