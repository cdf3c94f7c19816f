"""What profiles and submission do without a SLURM cluster."""

import json
import shlex
from pathlib import Path

import jsonschema
import pytest
import yaml

import hpckit as hk
from hpckit.engine.profile import minutes_in
from hpckit.workflow.schemas import schemas

ROOT = Path(__file__).parents[2]
JOB = """\
output: "it's \\"out\\" $(here)"
steps:
  trials: {run: simulate, task: reaching, participants: 2}
  dtw: {run: distances, source: $trials}
"""
SUBMIT = "submit", "job.yaml", "--cluster", "site.yaml"


@pytest.fixture
def site(here):
    Path("job.yaml").write_text(JOB)
    return Path("site.yaml")


def options(script):
    lines = [shlex.split(line)[1] for line in script.splitlines() if line.startswith("#SBATCH")]
    return dict(line[2:].partition("=")[::2] for line in lines)


@pytest.mark.parametrize(
    ("time", "minutes"),
    [("90", 90), ("1:30", 2), ("2:00:00", 120), ("1-2", 1560), ("1-0:30", 1470), ("1-0:0:1", 1441)],
)
def test_times_are_read_as_sbatch_reads_them(time, minutes):
    assert minutes_in(time) == minutes


def test_a_dry_run_prints_the_scripts_and_writes_nothing(site, cli, here):
    site.write_text(
        "partition: short\naccount: my lab\nqos: high\nworkers: 30\narray_limit: 20\ncpus: 4\n"
        "mem_per_cpu: 1.5G\ngpus: 1\ntime: 2:00:00\nsetup: [module load python]\n"
        "sbatch: {--constraint: a&b, exclusive: , contiguous: false}\n"
        "driver: {partition: long, time: 1-0}\n"
    )
    scripts = cli(*SUBMIT, "--dry-run")
    worker, driver = options(scripts["worker"]), options(scripts["driver"])
    expected = {"partition": "short", "account": "my lab", "qos": "high", "array": "0-19%20"}
    expected |= {"cpus-per-task": "4", "mem-per-cpu": "1536M", "gpus-per-node": "1", "time": "120"}
    assert worker.items() >= (expected | {"constraint": "a&b", "exclusive": ""}).items()
    assert driver.items() >= {"partition": "long", "account": "my lab", "time": "1440"}.items()
    assert not {"mem", "contiguous"} & worker.keys()
    assert not {"mem", "gpus-per-node", "array"} & driver.keys()
    assert "module load python" in scripts["worker"]
    assert (
        shlex.split(scripts["driver"].splitlines()[-1])[-1]
        == f"""{here}/it's "out" $(here)/.hpckit/logs/driver.pkl"""
    )
    assert sorted(path.name for path in here.iterdir()) == ["job.yaml", "site.yaml"]


@pytest.mark.parametrize(
    "path", sorted((ROOT / "slurm").glob("*.yaml")), ids=lambda path: path.name
)
def test_the_shipped_profiles(site, cli, path):
    profile = yaml.safe_load(path.read_text())
    jsonschema.validate(profile, json.loads(schemas()["profile.schema.json"]))
    scripts = cli("submit", "job.yaml", "--cluster", path, "--dry-run")
    script = scripts["driver" if profile.get("one_job") else "worker"]
    assert options(script)["cpus-per-task"] == str(profile["cpus"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("partion: a", "Did you mean 'partition'?"),
        ("driver: {tme: 5}", "line 1, driver.tme"),
        ("mem: 8", "like 8G"),
        ("mem: 8G\nmem_per_cpu: 1G", "not both"),
        ("time: 2 hours", "is not a time"),
        ('account: "a\\n#SBATCH --uid=0"', "account"),
        ("sbatch: {job-name: mine}", "hpckit controls"),
        ("sbatch: {mem: 4G}", "Use the key 'mem'"),
        ("one_job: true\ndriver: {cpus: 2}", "Remove `driver`"),
        ("mem: 100M", "of memory on each worker"),
        ("driver: {mem: 100M}", "of memory on the driver"),
    ],
)
def test_bad_profiles(site, cli_error, text, message):
    site.write_text(text)
    assert message in cli_error(*SUBMIT, "--dry-run")


def test_without_slurm_nothing_runs_here_instead(site, cli_error, monkeypatch, here):
    site.write_text("workers: 1")
    monkeypatch.setenv("PATH", str(here))
    hk.write([[1.0]], "x.zarr")
    for command in SUBMIT, ("run", *SUBMIT[1:]), ("distances", "x.zarr", "-o", "d", *SUBMIT[2:]):
        assert "sbatch is not on the PATH" in cli_error(*command)
    with pytest.raises(hk.HpckitError, match="sbatch"):
        hk.slurm_cluster()
    assert sorted(path.name for path in here.iterdir()) == ["job.yaml", "site.yaml", "x.zarr"]
