"""What a release stored opens in every later one. Add an archive for a new format; edit none."""

import contextlib
import shutil
from pathlib import Path

import xarray as xr

import hpckit as hk
from benchmarks.web import Server
from tests.web.conftest import Visitor

ARCHIVES = Path(__file__).with_name("formats")


def test_stores_open_and_jobs_resume(here, cli):
    shutil.unpack_archive(ARCHIVES / "version-1.zip")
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


def test_analyses_open_and_studies_in_the_browser_go_on(here, cli):
    shutil.unpack_archive(ARCHIVES / "version-1-analyses.zip")
    assert set(cli("run", "job.yaml")["steps"].values()) == {"skipped"}
    assert xr.open_zarr("out/neighbors.zarr")["neighbor"].values.ravel().tolist() == [*"badc"]
    for name in "neighbors", "compare", "classify", "cluster", "rank", "study":
        assert cli("export", f"out/{name}.zarr", "-o", f"{name}.csv")["rows"]
    assert hk.StageClassifier.load("classifier.zarr").predict([[9, 8]]).tolist() == ["old"]

    assert [label.winner for label in hk.LabelStore("labels.db").labels()] == ["left", "tie"]
    assert hk.read("flights.db")["confidence"].values.tolist() == [40]
    for command, key, expected in (
        (["label", "trials.zarr", "--pairs", 4], "number", 2),
        (["fly", "--study", "fly.yaml"], "leg", 1),
    ):
        with contextlib.closing(Server(*command)) as server:
            assert Visitor(server, "0" * 32)("state")[key] == expected
