"""The recorder's simulator cannot be installed beside hpckit. These check what needs none."""

import subprocess
import sys
from pathlib import Path

import hpckit as hk
from benchmarks.robots import POOL

SCRIPT = Path(__file__).parents[2] / "jobs/pickplace_cans.py"


def test_the_example_pool_is_small_and_passes_the_papers_filters():
    pool = hk.read(POOL)
    assert sum(file.stat().st_size for file in POOL.parent.rglob("*.*")) < 4_000_000
    assert {file.stem for file in POOL.parent.glob("videos/*.mp4")} == set(
        pool["trajectory"].values
    )
    assert (pool.sizes["trajectory"], pool["n_steps"].max() <= 160) == (30, True)
    features = hk.features(pool)
    assert features["release_step"].notnull().all()
    assert (
        features["signal"].sel(channel="efficiency.object_y")[
            features["first_obs"] + features["n_steps"] - 1
        ]
        > 0.28
    ).all()


def test_the_recorder_replaces_nothing(here):
    Path("mine.hdf5").write_text("mine")
    run = subprocess.run(
        [sys.executable, SCRIPT, "record", "--output", "mine.hdf5"], capture_output=True, text=True
    )
    assert (run.returncode, Path("mine.hdf5").read_text()) == (1, "mine")
    assert "exists from another run" in run.stderr
