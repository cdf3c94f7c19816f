"""Runs at sites with busy controllers, limits, preemption and no sbatch on their nodes."""

import json
import random
import shlex
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client

import hpckit as hk
from tests.processes import HPCKIT, wait_for
from tests.slurm.site import (
    LOOPBACK,
    OUTPUT,
    SUBMIT,
    assert_same_as_a_local_run,
    jobs,
    more_tiles,
    open_gate,
    prepare,
    slurm,
)

pytestmark = pytest.mark.slurm

TIME_OUT = 'echo "error: Socket timed out on send/recv operation" >&2; exit 1'
NOT_ON_NODES = '[[ $IN_A_JOB ]] && { echo "sbatch: error: Access/permission denied" >&2; exit 1; }'


def record():
    return json.loads((OUTPUT / ".hpckit/run.json").read_text())


def workers():
    """The worker processes of this test."""
    return [
        process
        for process in psutil.process_iter(["cmdline", "name"])
        if process.info["name"].startswith("python")
        and str(OUTPUT.resolve() / ".hpckit/logs/worker-")
        in " ".join(process.info["cmdline"] or [])
    ]


def preempt():
    """Take every CPU for a moment, with a job of the partition `urgent`."""
    slurm("sbatch", "-p", "urgent", "-N2", "--exclusive", "-o", "/dev/null", "--wrap", "true")


@pytest.mark.usefixtures("gate")
def test_faults_at_random_change_no_bit(cli, ending, wrap, partition):
    chance = random.Random(0)
    for command, faults in ("squeue", ["lost", "fine"]), ("sbatch", ["lost", "unanswered", "fine"]):
        # Each kind of fault comes among every few calls, in a seeded order.
        fates = [fate for _ in range(200) for fate in chance.sample(faults, len(faults))]
        Path(f"{command}.fates").write_text("\n".join(fates))
        submissions = wrap(
            command,
            f"""[[ $IN_A_JOB ]] && case $(sed -n "$(wc -l <$calls)p" {command}.fates) in
                lost) {TIME_OUT};;
                unanswered) $real "$@" >>queued; {TIME_OUT};;
            esac""",
        )
    partition("urgent", "PriorityTier=10")
    prepare(40)
    cli(*SUBMIT)
    for _ in range(2):
        more_tiles()
        chance.choice(wait_for(workers)).kill()
    wait_for(lambda: len(submissions()) >= 3)
    more_tiles()
    preempt()
    wait_for(lambda: record()["preempted"])
    assert cli("status", OUTPUT)["state"] == "queued"

    open_gate()
    report = ending()
    assert (report["state"], report["steps"]["dtw"]) == ("complete", "resumed")
    assert_same_as_a_local_run()
    assert Path("queued").read_text()
    logs = Path(report["logs"]).glob("*.out")
    assert not any("queued this job twice" in log.read_text() for log in logs)


def test_an_sbatch_whose_answer_is_lost_queues_one_job(cli, wrap):
    wrap("sbatch", f'[[ $1 == --parsable ]] && {{ $real "$@" >/dev/null; {TIME_OUT}; }}')
    prepare(2, sbatch={"begin": "now+1hour"})
    assert [cli(*SUBMIT)["driver"]] == jobs("driver")
    cli("cancel", OUTPUT)


def test_a_job_that_the_controller_queues_twice_runs_once(cli, ending, wrap):
    wrap("sbatch", '[[ $1 == --parsable && ! $IN_A_JOB ]] && $real "$@" >/dev/null')
    prepare(2, workers=1)
    cli(*SUBMIT)
    logs = Path(ending()["logs"])
    wait_for(lambda: not jobs("driver"))
    assert sum("queued this job twice" in log.read_text() for log in logs.glob("*.out")) == 1
    assert record()["outcomes"]["dtw"] == "done"


def test_squeue_is_filtered_and_rests_once_the_workers_are_there(wrap, monkeypatch):
    monkeypatch.setenv("IN_A_JOB", "1")
    calls = wrap("squeue")
    with hk.slurm_cluster(LOOPBACK, poll_seconds=0.2) as cluster, Client(cluster) as client:
        client.wait_for_workers(2)
        time.sleep(1)
        before = len(calls())
        time.sleep(2)
        assert len(calls()) == before > 0
        assert all("--user=" in call for call in calls())
        # Nor does it take squeue to notice a death.
        wrap("squeue", TIME_OUT)
        first = set(client.nthreads())
        psutil.Process(min(client.run(lambda: psutil.Process().pid).values())).kill()
        wait_for(lambda: set(client.nthreads()) - first)
    wrap("squeue")


@pytest.mark.usefixtures("gate")
def test_a_driver_in_its_grace_time_requeues_and_a_cancelled_one_does_not(cli, ending, partition):
    partition("urgent", "PriorityTier=10")
    partition("graceful", "GraceTime=60")
    prepare(40, partition="graceful", workers=1, cpus=2)
    driver = cli(*SUBMIT)["driver"]
    more_tiles()
    first = record()["process"]
    preempt()
    wait_for(lambda: record()["process"] != first, 180)
    slurm("scancel", driver)
    assert ending()["state"] == "cancelled"


@pytest.mark.usefixtures("gate")
def test_workers_follow_the_environment_unless_the_profile_differs(cli, monkeypatch, partition):
    subprocess.run(["sacctmgr", "-i", "add", "account", "lab"], capture_output=True)
    subprocess.run(["sacctmgr", "-i", "add", "user", "root", "account=lab"], capture_output=True)
    partition("other")
    variables = {"SBATCH_ACCOUNT": "lab", "SBATCH_PARTITION": "other", "SBATCH_JOB_NAME": "mine"}
    prepare(40, workers=1, cpus=2)
    with monkeypatch.context() as patch:
        for name, value in (variables | {"SLURM_CLUSTERS": "local"}).items():
            patch.setenv(name, value)
        cli(*SUBMIT)
    wait_for(lambda: jobs("worker"))
    assert slurm("squeue", "-ho", "%a:%P") == ["lab:main"] * 2
    assert record()["cluster"] == "local"
    assert cli("cancel", OUTPUT)["cancelled_jobs"] == 2


def test_past_the_submit_limit_workers_are_added_as_places_free_up(qos):
    qos("MaxSubmitJobsPerUser", 3)
    (other,) = slurm("sbatch", "--parsable", "--hold", "-o", "/dev/null", "--wrap", "true")
    with hk.slurm_cluster(LOOPBACK, workers=50, replacements=0) as cluster:
        assert len(jobs("worker")) == 2
        cluster.wait_for_workers(2, 120)
        slurm("scancel", other)
        cluster.wait_for_workers(3, 120)


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ("MaxSubmitJobsPerUser", "QOSMaxSubmitJobPerUserLimit"),
        ("MaxJobsPerUser", "QOSMaxJobsPerUserLimit"),
    ],
)
def test_a_limit_that_the_driver_uses_up(cli, ending, qos, limit, reason):
    qos(limit, 1)
    prepare(2, poll_seconds=0.2)
    cli(*SUBMIT)
    error = ending()["error"]
    assert reason in error
    assert "one_job: true" in error


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MaxWall", 5, "QOSMaxWallDurationPerJobLimit. Lower `time`"),
        ("MaxTRESPerNode", "cpu=1", "QOSMaxCpuPerNode. Change `cpus`"),
        ("MinTRESPerJob", "cpu=3", "QOSMinCpuNotSatisfied. Change `cpus`"),
        ("MaxTRESPerUser", "cpu=1", "QOSMaxCpuPerUserLimit. The limit for one user"),
        ("GrpTRESMins", "cpu=0", "QOSGrpCPUMinutesLimit. The budget"),
    ],
)
def test_workers_that_would_wait_for_ever(qos, limit, value, message):
    qos(limit, value)
    with (
        pytest.raises(hk.HpckitError, match=message),
        hk.slurm_cluster(LOOPBACK, cpus=2, poll_seconds=0.2) as cluster,
    ):
        cluster.wait_for_workers(1, 60)


@pytest.mark.usefixtures("gate")
def test_one_job_needs_no_sbatch_on_a_node_and_survives(cli, ending, wrap, qos):
    qos("MaxSubmitJobsPerUser", 1)
    calls = wrap("sbatch", NOT_ON_NODES)
    prepare(40, one_job=True, cpus=3)
    driver = cli(*SUBMIT)["driver"]
    more_tiles()
    assert slurm("squeue", "-ho", "%i:%D") == [f"{driver}:2"]
    first = wait_for(lambda: len(found := workers()) == 2 and found)
    first[0].kill()
    wait_for(lambda: set(workers()) - set(first))
    slurm("scancel", "--batch", "--signal=USR2", driver)
    wait_for(lambda: record()["requeues"])
    open_gate()
    report = ending()
    assert (report["state"], report["requeues"], calls()) == ("complete", 1, [])
    assert_same_as_a_local_run()


def test_one_job_in_a_batch_script_of_the_users(cli, cli_error):
    prepare(10)
    Path("site.yaml").write_text("{one_job: true, cpus: 2, interface: lo}")
    command = "run", "job.yaml", "--cluster", "site.yaml"
    assert "hpckit submit" in cli_error(*command)
    script = shlex.join([*HPCKIT, *command])
    slurm("sbatch", "--wait", "-N2", "--ntasks-per-node=4", "--mem=2G", "--wrap", script)
    assert cli("status", OUTPUT)["state"] == "complete"
    assert_same_as_a_local_run()
