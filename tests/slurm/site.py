"""The loopback cluster that slurm/local-slurm starts, and a job for it: `make test-slurm`."""

import subprocess
from pathlib import Path

import numpy as np
import xarray as xr
import yaml

import hpckit as hk
from tests.processes import wait_for

LOOPBACK = Path(__file__).parents[2] / "slurm/loopback.yaml"
OUTPUT = Path("""it's a "study" $(x) `y`; z/out put""")
SUBMIT = "submit", "job.yaml", "--cluster", "site.yaml"


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


def jobs(role, state="all"):
    listed = slurm("squeue", "-hr", "-o", "%i:%j", *(["-t", state] if state != "all" else []))
    return [entry.split(":")[0] for entry in listed if entry.endswith(role)]


def prepare(participants, **profile):
    steps = {
        "trials": {"run": "simulate", "task": "reaching", "participants": participants},
        "dtw": {"run": "distances", "source": "$trials"},
        "mmd": {
            "run": "distances",
            "source": "$trials",
            "metric": "mmd",
            "by": "style",
            "length": 20,
        },
    }
    Path("job.yaml").write_text(yaml.dump({"output": str(OUTPUT), "steps": steps}, sort_keys=False))
    # The mark lets wrappers tell a job's calls from a test's.
    profile["setup"] = ["export IN_A_JOB=1", *profile.get("setup", [])]
    Path("site.yaml").write_text(yaml.dump(yaml.safe_load(LOOPBACK.read_text()) | profile))


def tiles():
    return len(list((OUTPUT / "dtw.zarr/distance/c").glob("*/[0-9]*")))


def more_tiles():
    before = tiles()
    Path("gate").write_text(str(before + 1))
    wait_for(lambda: tiles() > before, 180)


def open_gate():
    Path("gate").unlink()


def assert_same_as_a_local_run():
    trials = OUTPUT / "trials.zarr"
    for name, local in (
        ("dtw", hk.dtw_matrix(trials)),
        ("mmd", hk.mmd_matrix(trials, by="style", length=20)),
    ):
        assert np.array_equal(xr.open_zarr(OUTPUT / f"{name}.zarr")["distance"], local)
