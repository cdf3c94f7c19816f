import os
import shutil
import time
from pathlib import Path

import pytest

from tests.processes import wait_for
from tests.slurm.site import OUTPUT, slurm


@pytest.fixture(autouse=True)
def loopback_cluster(here):
    nodes = slurm("scontrol", "show", "nodes")
    assert all(word[9:].startswith("127.") for word in nodes if word.startswith("NodeAddr="))
    yield
    try:
        wait_for(lambda: not slurm("squeue", "-h"), 60)
    finally:
        if left := slurm("squeue", "-ho", "%A"):
            slurm("scancel", *left)
    assert not list(here.rglob("key.pem"))


@pytest.fixture
def gate(monkeypatch):
    """Holds a run after its first tile, until `more_tiles` or `open_gate`."""
    preload = [str(Path(__file__).with_name("gate.py"))]
    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__PRELOAD", repr(preload))
    Path("gate").write_text("1")


@pytest.fixture
def ending(cli):
    def ended():
        time.sleep(0.3)
        report = cli("status", OUTPUT)
        return report["state"] not in ("queued", "running") and report

    return lambda: wait_for(ended, 240)


@pytest.fixture
def wrap(here, monkeypatch):
    """Put shell lines before one of SLURM's commands, which is $real. Jobs inherit the wrapper.

    Returns a function that lists the calls that jobs have made.
    """
    folder = here / "wrappers"
    folder.mkdir()
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", f"{folder}:{path}")

    def wrap(command, lines=""):
        calls = folder / f"{command}.calls"
        calls.touch()
        (folder / command).write_text(
            f"#!/bin/bash\nreal={shutil.which(command, path=path)} calls={calls}\n"
            f'[[ $IN_A_JOB ]] && echo "$*" >>$calls\n{lines}\nexec $real "$@"\n'
        )
        (folder / command).chmod(0o755)
        return lambda: Path(calls).read_text().splitlines()

    return wrap


@pytest.fixture
def qos():
    """Set limits on the QOS that every job has, such as MaxSubmitJobsPerUser=3."""
    limits = []

    def limit(name, value):
        limits.append(name)
        slurm("sacctmgr", "-i", "modify", "qos", "normal", "set", f"{name}={value}")

    yield limit
    for name in limits:
        none = "cpu=-1" if "TRES" in name else "-1"
        slurm("sacctmgr", "-i", "modify", "qos", "normal", "set", f"{name}={none}")


@pytest.fixture
def partition():
    names = []

    def create(name, *settings):
        slurm("scontrol", "create", f"PartitionName={name}", "Nodes=ALL", *settings)
        names.append(name)

    yield create
    for name in names:
        slurm("scancel", f"--partition={name}")
        wait_for(lambda name=name: not slurm("squeue", "-h", f"--partition={name}"))
        slurm("scontrol", "delete", f"PartitionName={name}")
