"""A SLURM site profile: all that differs from one cluster to the next."""

import math
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from hpckit.parameters import IN_A_FILE, Names, Parameters, expanded

# Options that hpckit relies on to find, signal and read its jobs.
_OWN_OPTIONS = {"job-name", "output", "error", "array", "signal", "wait", "no-requeue", "clusters"}
# Options that hold paths. No shell reads an #SBATCH line, so hpckit fills in their variables.
_PATH_OPTIONS = {
    *("chdir", "input", "export-file", "nodefile", "bbf"),
    *("container", "container-image", "container-mounts", "container-workdir"),
}
_KEY_FOR = {"time": "time", "cpus-per-task": "cpus", "mem": "mem", "mem-per-cpu": "mem_per_cpu"}


def minutes_in(time: str) -> int:
    """Read any of sbatch's spellings of a time limit."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", time)
    if not match:
        raise ValueError(f"{time!r} is not a time. Write minutes, HH:MM:SS or D-HH:MM:SS.")
    days, first, second, third = (int(part or 0) for part in match.groups())
    if match[1] or match[4]:
        minutes = days * 1440 + first * 60 + second + math.ceil(third / 60)
    else:
        minutes = first + math.ceil(second / 60)
    if not minutes:
        raise ValueError("A time limit must be at least a minute.")
    return minutes


def bytes_in(memory: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])(i?B)?", memory, re.IGNORECASE)
    if not match:
        raise ValueError(f"{memory!r} is not an amount of memory. Write it like 8G or 500M.")
    return int(float(match[1]) * 1024 ** (1 + "KMGT".index(match[2].upper())))


def _read_by(reader: Any) -> AfterValidator:
    def check(text: str) -> str:
        reader(text)
        return text

    return AfterValidator(check)


Line = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", coerce_numbers_to_str=True)]
Time = Annotated[str, Field(coerce_numbers_to_str=True), _read_by(minutes_in)]
Memory = Annotated[str, _read_by(bytes_in)]


class Resources(Parameters):
    partition: Line | None = None
    account: Line | None = None
    qos: Line | None = None

    cpus: int = Field(default=1, ge=1, le=1024)
    """CPUs for each job. A worker runs one task on each."""

    mem: Memory | None = None
    """Memory for each job, such as 8G."""

    mem_per_cpu: Memory | None = None
    """Memory for each CPU, for sites that reject mem."""

    gpus: int = Field(default=0, ge=0)
    """GPUs for each job."""

    time: Time = "1:00:00"
    """The time limit of each job: minutes, HH:MM:SS or D-HH:MM:SS."""

    sbatch: dict[str, Line | bool | None] = Field(default_factory=dict)
    """Further sbatch options by their long names. An empty value makes a flag."""

    @field_validator("sbatch")
    @classmethod
    def _plain_options(cls, options: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        plain = {}
        for key, value in options.items():
            name = key.lstrip("-").replace("_", "-")
            if not re.fullmatch(r"[a-z][a-z0-9-]+", name):
                raise ValueError(f"{key!r} is not the long name of an sbatch option.")
            if name in _OWN_OPTIONS or name in _KEY_FOR:
                remedy = f"Use the key {_KEY_FOR[name]!r}." if name in _KEY_FOR else "Remove it."
                raise ValueError(f"hpckit controls the sbatch option {name!r}. {remedy}")
            if name in _PATH_OPTIONS and isinstance(value, str) and info.context == IN_A_FILE:
                value = expanded(value)
                if not value.isprintable():
                    raise ValueError(f"The path {value!r} must be one line.")
            if value not in (False, "false"):
                plain[name] = True if value in (None, "true") else value
        return plain

    @model_validator(mode="after")
    def _one_memory(self) -> Self:
        if self.mem and self.mem_per_cpu:
            raise ValueError("Give mem or mem_per_cpu, not both.")
        return self

    @property
    def memory(self) -> int | None:
        """Bytes for the whole job, if stated."""
        if self.mem_per_cpu:
            return bytes_in(self.mem_per_cpu) * self.cpus
        return bytes_in(self.mem) if self.mem else None

    @property
    def seconds(self) -> int:
        return minutes_in(self.time) * 60


class Profile(Resources):
    """How to get workers on one SLURM cluster."""

    version: int = Field(default=1, ge=1, le=1)
    """The version of this file's format."""

    workers: int = Field(default=4, ge=1, le=10_000)
    """Worker jobs to keep in the queue."""

    one_job: bool = False
    """Run the driver and all workers in one job, through srun. No node then calls sbatch."""

    array_limit: int = Field(default=1000, ge=1)
    """The most jobs that the site takes in one array. More workers go in several arrays."""

    interface: Line | None = None
    """The network interface between nodes, such as ib0. Default: that of the host's name."""

    setup: Names = Field(default_factory=list)
    """Shell lines that each job runs first, such as module loads."""

    driver: Resources = Field(default_factory=Resources)
    """The driver job. It takes the workers' partition, account, qos, time and sbatch unless set."""

    replacements: int | None = Field(default=None, ge=0)
    """How many dead or timed-out workers one driver replaces. Default: ten for each worker."""

    requeues: int = Field(default=20, ge=0)
    """How often the driver may requeue itself at its time limit."""

    connect_seconds: float = Field(default=120, gt=0)
    """How long a worker tries to reach the scheduler."""

    poll_seconds: float = Field(default=30, ge=0.2)
    """How often the driver asks squeue about workers that have yet to connect."""

    @model_validator(mode="after")
    def _no_driver_job_in_one_job(self) -> Self:
        if self.one_job and self.driver.given():
            raise ValueError("With one_job, the driver has no job of its own. Remove `driver`.")
        return self

    def driver_resources(self) -> Resources:
        if self.one_job:
            return self
        shared = {"partition", "account", "qos", "time", "sbatch"}
        values = {name: value for name, value in self if name in shared}
        if self.memory and not self.driver.memory:
            values["mem_per_cpu" if self.mem_per_cpu else "mem"] = "2G"
        return Resources(**values | self.driver.given())
