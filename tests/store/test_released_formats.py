"""What a release stored opens in every later one. Add an archive for a new format; edit none."""

import shutil
from pathlib import Path

import pytest
import xarray as xr

import hpckit as hk


@pytest.mark.parametrize("archive", sorted(Path(__file__).with_name("formats").glob("*.zip")))
def test_stores_open_and_jobs_resume(here, cli, archive):
    shutil.unpack_archive(archive)
    expected = hk.from_arrays(
        [[0, 1, 2], [4, 2]],
        channels=["x"],
        ids=["a", "007"],
        time=[[0, 0.5, 1], [0, 0.25]],
        participant=["P1", "P2"],
        score=[1.5, 2],
    )
    xr.testing.assert_equal(hk.read("trials.zarr"), expected)
    assert cli("run", "job.yaml")["steps"] == {"dtw": "skipped"}
    stored = xr.open_zarr("out/dtw.zarr")["distance"]
    xr.testing.assert_allclose(stored, hk.dtw_matrix(expected, scale="zscore", window=1))
