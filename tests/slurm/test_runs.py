"""Runs on a cluster that behaves."""

import os
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client, Security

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
    tiles,
)

pytestmark = pytest.mark.slurm


def test_a_submitted_job_is_bit_identical_and_has_its_output_to_itself(cli, cli_error, ending):
    prepare(20, workers=3, array_limit=2)
    cli(*SUBMIT)
    for second in SUBMIT, ("run", "job.yaml"):
        message = cli_error(*second)
        assert "already working on" in message or "Another run is writing" in message
    report = ending()
    assert (report["state"], set(report["steps"].values())) == ("complete", {"done"})
    assert len(list(Path(report["logs"]).glob("*_log.out"))) >= 2
    assert_same_as_a_local_run()
    wait_for(lambda: not jobs("driver"))
    cli(*SUBMIT)
    assert set(ending()["steps"].values()) == {"skipped"}


@pytest.mark.usefixtures("gate")
def test_it_survives_lost_workers_and_its_own_time_limit(cli, ending):
    prepare(40)
    driver = cli(*SUBMIT)["driver"]
    wait_for(lambda: tiles() and len(jobs("worker", "R")) == 2)
    cancelled, timed_out = jobs("worker", "R")
    slurm("scancel", cancelled)
    slurm("scancel", "--signal=USR2", timed_out)
    wait_for(lambda: len(set(jobs("worker", "R")) - {cancelled, timed_out}) == 2)
    more_tiles()
    report = wait_for(
        lambda: (found := cli("status", OUTPUT))["progress"]["seconds_left"] and found
    )
    assert report["slurm_jobs"]["driver running"] == 1

    slurm("scancel", "--signal=USR2", driver)
    wait_for(lambda: cli("status", OUTPUT).get("requeues"))
    open_gate()
    report = ending()
    assert (report["state"], report["requeues"], report["steps"]["dtw"]) == (
        "complete",
        1,
        "resumed",
    )
    assert_same_as_a_local_run()


@pytest.mark.usefixtures("gate")
def test_cancel_empties_the_queue_and_keeps_the_work(cli):
    # More workers than the cluster has room for: work starts without the ones that wait.
    prepare(40, cpus=3, workers=4)
    cli(*SUBMIT)
    wait_for(tiles)
    assert jobs("worker", "PD")
    assert cli("cancel", OUTPUT) == {"state": "cancelled", "cancelled_jobs": 5}
    assert not slurm("squeue", "-h")
    assert tiles()


@pytest.mark.usefixtures("gate")
def test_a_killed_driver_leaves_no_workers(cli, ending):
    prepare(40, cpus=3, workers=4, connect_seconds=3)
    cli(*SUBMIT)
    wait_for(lambda: cli("status", OUTPUT).get("progress", {}).get("done"))
    psutil.Process(int(cli("status", OUTPUT)["process"].split()[0])).kill()
    assert ending()["state"] == "died"
    wait_for(lambda: not slurm("squeue", "-h"))
    cli("cancel", OUTPUT)


@pytest.mark.usefixtures("gate")
def test_a_task_that_always_fails_ends_the_run_with_its_error(cli, ending):
    prepare(40)
    cli(*SUBMIT)
    wait_for(tiles)
    for chunk in (OUTPUT / "trials.zarr/signal/c").glob("*/0"):
        chunk.write_bytes(b"damaged")
    open_gate()
    report = ending()
    assert report["state"] == "failed"
    assert "trials.zarr is damaged: signal/c/" in report["error"]


@pytest.mark.parametrize(
    ("sabotage", "message"),
    [
        ("echo no such module; exit 1", "no such module"),
        # With a stranger's certificate, the scheduler is as good as out of reach.
        ("""cp stranger.pem */*/.hpckit/keys-*/certificate.pem""", "cannot reach tls://127.0.0.1"),
    ],
)
def test_workers_that_never_arrive_are_diagnosed(cli, ending, sabotage, message):
    Path("stranger.pem").write_text(Security.temporary().tls_client_cert)
    prepare(
        2, connect_seconds=2, setup=[f"if [[ $SLURM_JOB_NAME == *worker ]]; then {sabotage}; fi"]
    )
    cli(*SUBMIT)
    report = ending()
    assert report["state"] == "failed"
    assert message in report["error"]


@pytest.mark.usefixtures("gate")
def test_the_caps_on_replacements_and_requeues(cli, ending):
    prepare(40, workers=1, cpus=2, replacements=0, requeues=0)
    for role, message in ("worker", "cap of 0 replacements"), ("driver", "used its 0 requeues"):
        cli(*SUBMIT)
        more_tiles()
        slurm("scancel", "--signal=USR2", *jobs(role))
        wait_for(lambda: not slurm("squeue", "-h"))
        assert message in ending()["error"]


@pytest.mark.parametrize(
    ("setting", "message"), [({"partition": "absent"}, "partition"), ({"cpus": 999}, "refuse")]
)
def test_a_profile_that_slurm_rejects_fails_at_once(cli_error, setting, message):
    prepare(2, mem="200G" if "cpus" in setting else "1G", **setting)
    assert message in cli_error(*SUBMIT)


@pytest.mark.usefixtures("gate")
def test_a_verb_on_the_cluster(cli):
    cli("simulate", "reaching", "--participants", 40, "-o", "x.zarr")
    command = [*HPCKIT, "distances", "x.zarr", "-o", "d.zarr", "--cluster", LOOPBACK]
    with subprocess.Popen(command) as process:
        wait_for(lambda: list(Path().glob("d.zarr/distance/c/*/0")))
        wait_for(lambda: cli("status", "d.zarr")["slurm_jobs"] == {"worker running": 2})
        assert cli("cancel", "d.zarr")["state"] == "cancelled"
    assert process.returncode == 130
    open_gate()
    few = hk.select("x.zarr", slice(50))
    assert np.array_equal(hk.dtw_matrix(few, cluster=LOOPBACK, workers=1), hk.dtw_matrix(few))


def test_the_cluster_is_ordinary_dask_and_closed_to_strangers():
    with hk.slurm_cluster(LOOPBACK, workers=1) as cluster, Client(cluster) as client:
        assert client.submit(lambda: os.environ["SLURM_JOB_NAME"]).result().endswith("worker")
        cluster.scale(2)
        client.wait_for_workers(2)
        assert hk.dtw_matrix([[0], [3]], client=client)[0, 1] == 3

        address = cluster.scheduler_address
        for target, keys in (
            (address.replace("tls:", "tcp:"), None),
            (address, Security.temporary()),
        ):
            with pytest.raises((OSError, RuntimeError)):
                Client(target, security=keys, timeout=1, set_as_default=False)
        key = Path(cluster.security.tls_client_key)
        assert (key.stat().st_mode & 0o777, key.parent.stat().st_mode & 0o777) == (0o600, 0o700)
        processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
        listening = {
            c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"
        }
        assert listening == {"127.0.0.1"}

        cluster.scale(1)
        wait_for(lambda: len(jobs("worker")) == 1)


def test_a_waiting_overwrite_can_be_called_off_even_after_a_move(cli):
    prepare(2, sbatch={"begin": "now+1hour"})
    cli("run", "job.yaml")
    cli(*SUBMIT, "--overwrite")
    OUTPUT.rename("moved")
    assert cli("status", "moved")["slurm_jobs"] == {"driver pending (BeginTime)": 1}
    assert cli("cancel", "moved")["cancelled_jobs"] == 1
    Path("moved").rename(OUTPUT)
    assert set(cli("run", "job.yaml")["steps"].values()) == {"skipped"}
