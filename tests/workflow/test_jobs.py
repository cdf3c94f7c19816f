import json
import os
import shutil
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import xarray as xr
import yaml

import hpckit as hk
from hpckit.documents import read_document
from hpckit.store import capacity
from hpckit.web.options import FlyingFile, LabellingFile
from hpckit.workflow import planning
from hpckit.workflow.record import Record
from hpckit.workflow.schemas import schemas
from tests.processes import HPCKIT, wait_for

ROOT = Path(__file__).parents[2]
SMALL = {"reaching": {"participants": 3, "trials": 2}, "quadrotor": {"participants": 6}}
JOB = """\
seed: 3
output: out
steps:
  trials: {run: simulate, task: reaching, participants: 3, trials: 2}
  dtw:
    run: distances
    source: $trials
    window: 5
  mmd: {run: distances, source: $trials, metric: mmd, length: 10}
  table: {run: export, source: $dtw}
"""


@pytest.fixture
def run(here, cli):
    def run(text=JOB, *flags):
        Path("job.yaml").write_text(text)
        return cli("run", "job.yaml", *flags)["steps"]

    return run


def done(outcomes):
    return [name for name, outcome in outcomes.items() if outcome != "skipped"]


def test_a_job_gives_what_the_functions_give(run):
    run()
    expected = hk.dtw_matrix("out/trials.zarr", window=5)
    assert np.array_equal(xr.open_zarr("out/dtw.zarr")["distance"], expected)
    assert xr.open_zarr("out/mmd.zarr").attrs["seed"] == 3
    assert hk.run(yaml.safe_load(JOB))["table"] == Path("out/table.csv").absolute()


def test_only_edited_steps_and_their_dependants_run_again(run):
    assert done(run()) == ["trials", "dtw", "mmd", "table"]
    assert done(run()) == []
    assert done(run(JOB.replace("window: 5", "window: 6"))) == ["dtw", "table"]
    assert done(run(JOB.replace("seed: 3", "seed: 4"))) == ["trials", "dtw", "mmd", "table"]
    assert len(done(run(JOB.replace("seed: 3", "seed: 4"), "--overwrite"))) == 4


def test_lost_and_damaged_outputs_are_made_again(run):
    run()
    shutil.rmtree("out/trials.zarr")
    Path("out/mmd.zarr/distance/c/0/0").write_bytes(b"damaged")
    assert done(run()) == ["trials", "mmd"]


@pytest.mark.parametrize("output", ["table.csv", "dtw.zarr", "trials.zarr"])
def test_a_job_replaces_nothing_that_it_did_not_write(here, run, cli_error, output):
    Path("out").mkdir()
    Path("job.yaml").write_text(JOB)
    if output == "table.csv":
        Path("out/table.csv").write_text("mine")
    else:
        hk.write([[1.0]], "out/trials.zarr") if "trials" in output else hk.dtw_matrix(
            [[1]], out="out/dtw.zarr"
        )
    before = {p: p.read_bytes() for p in Path("out").rglob("*") if p.is_file()}
    for _ in range(2):
        assert "--overwrite" in cli_error("run", "job.yaml")
    assert all(path.read_bytes() == content for path, content in before.items())
    assert len(done(run(JOB, "--overwrite"))) == 4


def test_a_growing_study(here, cli):
    shutil.copytree(ROOT / "jobs", "study [1]", ignore=shutil.ignore_patterns("results"))
    job, logs = "study [1]/lab-folder.yaml", Path("study [1]/simulated-logs")
    matrix = Path("study [1]/results/lab-folder/dtw.zarr")
    cli("run", job)
    before = xr.open_zarr(matrix)["distance"].load()
    os.utime(logs / "P1/trial_1.csv")
    assert done(cli("run", job)["steps"]) == ["trials"]
    shutil.copy(logs / "P2/trial_1.csv", logs / "P1/trial_3.csv")
    assert done(cli("run", job)["steps"]) == ["trials", "dtw", "table"]
    after = xr.open_zarr(matrix)["distance"]
    assert np.array_equal(after[:4, :4], before)
    assert after.sel(row="1/3", col="2/1") == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "window:",
            "windw:",
            "line 8, steps.dtw.windw: There is no option 'windw'. Did you mean 'window'?",
        ),
        ("window: 5", "window: -5", "line 8, steps.dtw.window: Bad value '-5'"),
        (
            "window: 5",
            "window: 5\n    window: 6",
            "line 9, steps.dtw.window: This key is given twice",
        ),
        ("window: 5", "sigma: 5", "'sigma' is for mmd"),
        ("window: 5", "channels: [z]", "In the step 'dtw': There is no channel 'z'"),
        ("length: 10", "by: particpant", "Did you mean 'participant'?"),
        (
            "run: export",
            "run: exprot",
            "steps.table: There is no kind of step 'exprot'. Did you mean 'export'?",
        ),
        ("run: export, ", "", "steps.table: The option 'run' is required"),
        ("output:", "outptu:", "Did you mean 'output'?"),
        ("    source: $trials\n", "", "steps.dtw: The option 'source' is required"),
        ("$dtw", "$dwt", "no earlier step 'dwt'. Did you mean 'dtw'?"),
        ("$trials, metric", "$dtw, metric", "steps.mmd.source cannot take a distance matrix"),
        ("source: $trials\n", "source: $mmd\n", "'mmd' must come before"),
        ("source: $trials, m", "source: absent.csv, m", "absent.csv does not exist"),
        ("  mmd:", "  ../mmd:", "../mmd"),
        ("seed: 3", "seed: [3", "not valid YAML"),
        ("seed: 3", "version: 2", "version"),
        ("seed: 3", "seed: &a [*a]", "past the limit"),
    ],
)
def test_the_whole_job_is_checked_before_any_work(here, cli_error, old, new, message):
    Path("job.yaml").write_text(JOB.replace(old, new))
    assert message in cli_error("run", "job.yaml")
    assert not Path("out").exists()


def test_yaml_does_not_guess_at_values(here, run):
    Path("t.csv").write_text("id,x\n007,1\n007,2\nno,4\nno,9\n")
    run(
        "output: out\nsteps:\n  a: &a {run: warp, source: t.csv, first: 007, second: no}\n"
        "  b: {<<: *a, window: 0}"
    )
    assert Path("out/b.csv").read_text() == Path("out/a.csv").read_text()


@pytest.mark.parametrize("path", sorted((ROOT / "jobs").glob("*.yaml")), ids=lambda path: path.name)
def test_every_example_runs_at_a_small_size(here, path):
    shutil.copytree(path.parent / "simulated-logs", "simulated-logs")
    for name in "simulated-labels.csv", "two_groups.py":
        shutil.copy(path.with_name(name), ".")
    Path("example-pool").symlink_to(path.with_name("example-pool"))
    job = yaml.safe_load(path.read_text())
    jsonschema.validate(job, json.loads(schemas()["job.schema.json"]))
    for step in job["steps"].values():
        step |= SMALL[step["task"]] if step["run"] == "simulate" else {}
        step |= {"replicates": 3} if step["run"] == "study" else {}
        if "grid" in step:
            step["grid"] = {
                name: dict([*own.items()][:1]) if isinstance(own, dict) else own[:1]
                for name, own in step["grid"].items()
            }
        if step.get("design") == "crowd":
            step["fixed"], step["grid"]["labels"] = {"trajectories": 200, "n": 10}, [500]
    assert all(output.exists() for output in hk.run(job).values())


def test_the_schemas_have_not_drifted():
    stored = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "schemas").iterdir()}
    assert stored == schemas(), "run `make schemas`"


def test_the_plan_foresees_tasks_files_and_disk(here, cli):
    Path("job.yaml").write_text(JOB.replace("participants: 3", "participants: 200"))
    plan = cli("plan", "job.yaml", "--threads", 2)
    assert not Path("out").exists()
    cli("run", "job.yaml", "--threads", 2)
    tiles = list(Path("out/dtw.zarr/distance/c").glob("*/*"))
    assert plan["steps"]["dtw"]["files"] == len(tiles) > 1
    assert plan["steps"]["dtw"]["disk_bytes"] == sum(tile.stat().st_size - 4 for tile in tiles)
    assert plan["steps"]["dtw"]["tasks"] == sum(int(t.parent.name) >= int(t.name) for t in tiles)
    assert plan["total"]["core_hours"] > plan["steps"]["dtw"]["core_hours"] > 0
    assert plan["problems"] == []


@pytest.mark.parametrize(
    ("scarce", "message"),
    [("disk", "on disk"), ("files", "has room for 9"), ("memory", "of memory")],
)
def test_a_job_that_cannot_fit_is_refused(here, cli, cli_error, monkeypatch, scarce, message):
    monkeypatch.setattr(capacity, f"free_{scarce}", lambda *_: 9)
    Path("job.yaml").write_text(JOB)
    assert message in cli_error("run", "job.yaml")
    assert message in cli("plan", "job.yaml")["problems"][0]
    assert not Path("out").exists()


def test_a_large_import_is_checked_once_it_is_read(here, cli, cli_error, monkeypatch):
    monkeypatch.setattr(planning, "_SCAN_BYTES", 0)
    Path("t.csv").write_text("x\n1\n2\n")
    steps = "a: {run: import, source: t.csv}, b: {run: distances, source: $a}"
    Path("job.yaml").write_text(
        f"output: out\nsteps: {{{steps}, c: {{run: distances, source: $a, channels: z}}}}"
    )
    assert "no channel 'z'" in cli_error("run", "job.yaml")
    status = cli("status", "out")
    assert (status["state"], status["steps"]["a"], status["steps"]["b"]) == (
        "failed",
        "done",
        "waiting",
    )
    assert "no channel 'z'" in status["error"]


def test_one_run_at_a_time(here, run, cli_error):
    run()
    with Record.of_job(Path("out")).claimed():
        assert "Another run is writing" in cli_error("run", "job.yaml")


def test_status_and_cancel_from_another_shell(here, cli, cli_error):
    Path("job.yaml").write_text(
        JOB.replace("participants: 3", "participants: 5000").replace("window: 5", "dtype: float32")
    )
    assert "No run has been started" in cli_error("status", "out")

    def progress():
        report = cli("status", "out") if Record.of_job(Path("out")).exists() else {}
        return report if report.get("progress", {}).get("done") else None

    with subprocess.Popen([*HPCKIT, "run", "job.yaml"]) as process:
        report = wait_for(progress)
        assert report["steps"] == {
            "trials": "done",
            "dtw": "running",
            "mmd": "waiting",
            "table": "waiting",
        }
        assert report["progress"]["seconds_left"] > 0 < report["progress"]["tasks_per_second"]
        assert cli("status", "out/dtw.zarr")["state"] == "running"
        assert cli("cancel", "out")["state"] == "cancelled"
    assert process.returncode == 130

    with subprocess.Popen([*HPCKIT, "run", "job.yaml"]) as process:
        wait_for(progress)
        process.kill()
    assert cli("status", "job.yaml")["state"] == "died"


def test_an_appended_store_is_rebuilt_only_if_nothing_is_lost(here, run, cli_error):
    shutil.copytree(ROOT / "jobs/simulated-logs", "simulated-logs")
    job = (ROOT / "jobs/lab-folder.yaml").read_text()
    run(job)
    Path("simulated-logs/participants.csv").write_text("participant,style,age\n1,a,30\n2,b,40\n")
    assert done(run(job)) == ["trials"]
    job = job.replace("append:", "channels: x\n    append:")
    assert len(done(run(job))) == 3

    shutil.rmtree("simulated-logs/P1")
    run(job + "  path: {run: warp, source: $trials, first: 1/1, second: 2/1}\n")
    Path("job.yaml").write_text(job.replace("channels: x", "channels: y"))
    assert "would drop 1/1, 1/2" in cli_error("run", "job.yaml")
    assert hk.read("results/lab-folder/trials.zarr").sizes["trajectory"] == 4


def test_outputs_that_others_changed_are_not_replaced(run, cli_error):
    run()
    Path("other.yaml").write_text(JOB.replace("seed: 3", "seed: 4"))
    assert "is not this job's" in cli_error("run", "other.yaml")
    run(JOB.replace("run: export", "run: export, format: svg"))
    assert done(run()) == []
    Path("out/table.csv").write_text("my own notes")
    assert "table.csv is not as this job left it" in cli_error("run", "job.yaml")
    hk.dtw_matrix("out/trials.zarr", out="out/dtw.zarr", overwrite=True)
    assert "dtw.zarr is not as this job left it" in cli_error("run", "job.yaml")


def test_a_job_does_not_read_its_own_results(here, run):
    for name in "ab":
        Path(f"{name}.csv").write_text("x\n1\n2\n")
    job = "output: out\nsteps: {d: {run: distances, source: .}, t: {run: export, source: $d}}"
    run(job)
    assert done(run(job)) == []


def test_a_starter_folder_has_every_example_and_replaces_nothing(here, cli):
    cli("init", "start")
    for folder in "jobs", "slurm", "schemas":
        for path in (path for path in (ROOT / folder).rglob("*.*") if path.is_file()):
            if not {"results", "__pycache__"} & {*path.relative_to(ROOT).parts}:
                assert ("start" / path.relative_to(ROOT)).read_bytes() == path.read_bytes()
    read_document(Path("start/jobs/browser/label.yaml"), LabellingFile)
    read_document(Path("start/jobs/browser/fly.yaml"), FlyingFile)
    Path("start/jobs/power.yaml").write_text("mine")
    assert cli("init", "start")["files"]["written"] == 0
    assert Path("start/jobs/power.yaml").read_text() == "mine"
    assert cli("run", "start/jobs/ranking.yaml")["steps"]["ranking"]
