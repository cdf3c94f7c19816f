"""What hpckit makes of SLURM's words. None of this needs a cluster."""

from pathlib import Path

import pytest

import hpckit as hk
from hpckit.engine.profile import Profile
from hpckit.engine.slurm import commands, reasons, scripts
from hpckit.engine.slurm.allocation import usable_here

CLEAR = """None Priority Resources BeginTime Dependency JobHeldUser PartitionDown ReqNodeNotAvail
    Reservation Licenses Cleaning JobArrayTaskLimit AssocGrpCpuLimit AssocGrpCPURunMinutesLimit
    AssocGrpGRES QOSGrpJobsLimit QOSGrpMemoryRunMinutes MaxCpuPerAccount MaxJobsPerAccount
    QOSMaxJobsPerUserLimit QOSMaxGRESPerUser AssocMaxJobsLimit"""
NEVER_CLEAR = """PartitionTimeLimit BadConstraints AccountNotAllowed QOSNotAllowed MaxMemPerLimit
    DependencyNeverSatisfied AssocMaxWallDurationPerJobLimit AssocMaxCpuMinutesPerJobLimit
    AssocMaxMemPerNode AssocMaxGRESPerJob QOSMaxBillingPerJob QOSMaxCpuPerNode QOSMinGRES
    QOSMaxNodePerJobLimit QOSMinCpuNotSatisfied"""
MAY_CLEAR = """InvalidAccount InvalidQOS PartitionConfig PartitionNodeLimit AssocGrpBillingMinutes
    AssocGrpCPUMinutesLimit QOSGrpWallLimit JobHeldAdmin JobHoldMaxRequeue"""


@pytest.mark.parametrize(
    ("names", "is_certain"), [(CLEAR, None), (NEVER_CLEAR, True), (MAY_CLEAR, False)]
)
def test_pending_reasons(names, is_certain):
    for name in names.split():
        obstacle = reasons.obstacle(name, has_other_jobs=True)
        assert (obstacle and obstacle.is_certain) == is_certain, name


@pytest.fixture
def fake(here, monkeypatch):
    monkeypatch.setenv("PATH", str(here), prepend=":")
    monkeypatch.setattr(commands, "_FIRST_PAUSE_SECONDS", 0.001)

    def write(name, lines):
        Path(name).write_text(f"#!/bin/bash\necho >>calls\n{lines}")
        Path(name).chmod(0o755)

    return write


@pytest.mark.parametrize(
    ("words", "calls"),
    [
        ("Socket timed out on send/recv operation", 3),
        ("Unable to contact slurm controller (connect failure)", 3),
        ("Zero Bytes were transmitted or received", 3),
        ("Slurm backup controller in standby mode", 3),
        ("Invalid user id", 1),
    ],
)
def test_only_a_busy_controller_is_asked_again(fake, words, calls):
    fake("squeue", f'(($(wc -l <calls) == 3)) && exit; echo "{words}" >&2; exit 1')
    try:
        commands.call("squeue", variables={}, patience=commands.Patience(600))
    except hk.HpckitError as error:
        assert words in str(error)
    assert len(Path("calls").read_text()) == calls


def test_a_command_that_hangs_counts_as_busy(fake, monkeypatch):
    monkeypatch.setattr(commands, "_COMMAND_SECONDS", 0.05)
    fake("squeue", "exec sleep 60")
    with pytest.raises(commands.BusyError, match="no answer"):
        commands.call("squeue", variables={}, patience=commands.Patience(0))


def test_the_users_defaults_fill_in_what_the_profile_leaves_open(here, monkeypatch):
    for name in "ACCOUNT", "PARTITION", "MEM_PER_CPU", "JOB_NAME", "WAIT":
        monkeypatch.setenv(f"SBATCH_{name}", "a $(b)")
    profile = Profile(partition="short", mem="1G")
    script = scripts.batch_script("name", scripts.DRIVER, profile, here / "task.pkl")
    assert scripts.sbatch_variables(script, profile) == {"SBATCH_ACCOUNT": "a $(b)"}
    assert "export SBATCH_ACCOUNT='a $(b)'" in script


@pytest.mark.parametrize(("layout", "workers"), [("72(x2),36", 10), ("16", 1), ("8(x4)", None)])
def test_workers_fill_an_allocation(fake, monkeypatch, layout, workers):
    fake("srun", "")
    monkeypatch.setenv("SLURM_JOB_CPUS_PER_NODE", layout)
    if workers:
        assert usable_here(Profile(one_job=True, cpus=16)).workers == workers
    else:
        with pytest.raises(hk.HpckitError, match="room for 0 workers of 16 CPUs"):
            usable_here(Profile(one_job=True, cpus=16))
