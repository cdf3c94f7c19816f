"""What a release stored opens in every later one. Add an archive for a new format; edit none."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import xarray as xr

import hpckit as hk
from benchmarks.web import Server
from tests.web.conftest import Visitor
from tests.web.test_flying import fly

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


def test_studies_of_version_1_are_read_unchanged_and_migrate_when_they_resume(here, cli, cli_error):
    shutil.unpack_archive(ARCHIVES / "version-1-analyses.zip")

    def exported(store):
        cli("export", store, "--table", "people", "-o", "people.csv", "--overwrite")
        return Path("people.csv").read_text()

    for store, command in (
        ("labels.db", ["label", "trials.zarr", "--pairs", 4]),
        ("flights.db", ["fly", "--study", "fly.yaml"]),
    ):
        content, people = Path(store).read_bytes(), exported(store)
        assert Path(store).read_bytes() == content
        Server(*command).close()
        with contextlib.closing(sqlite3.connect(store)) as connection:
            assert connection.execute("PRAGMA user_version").fetchone() == (2,)
        assert exported(store) == people

    with contextlib.closing(Server("fly", "--study", "fly.yaml")) as server:
        fly(server, Visitor(server, "0" * 32), 1, [-1, 0])
        assert [row["delay"] is None for row in Visitor(server, server.secret).table("trials")] == [
            False,
            True,
        ]
    assert hk.read("flights.db")["delay"].isnull().values.tolist() == [True, False]
    pool = hk.read("trials.zarr")
    hk.write(pool.assign(signal=pool["signal"] + 1), "changed.zarr")
    assert "other values" in cli_error("label", "changed.zarr", "--pairs", 4, "--port", 0)


def test_studies_of_version_2_go_on(here):
    shutil.unpack_archive(ARCHIVES / "version-2-browser-studies.zip")
    with contextlib.closing(Server("label", "pool.zarr")) as server:
        assert Visitor(server, "0" * 32)("take-back", {"number": 0})["again"]
        people = Visitor(server, server.secret).download("people.csv")
    assert people[["finished", "prolific_session"]].values.tolist() == [
        ["False", "s"],
        ["True", ""],
    ]
    with contextlib.closing(Server("fly", "--study", "fly.yaml")) as server:
        assert Visitor(server, "0" * 32)("state")["frame"]["step"] == 5
    assert hk.read("flights.db")["input_share"].values.tolist() == [1]


def test_an_unfinished_matrix_in_shards_resumes(here, cli):
    shutil.unpack_archive(ARCHIVES / "matrix-version-2.zip")
    assert list(Path("d.zarr/distance").glob("c/0/0.*.partial"))
    assert cli("distances", "x.zarr", "-o", "d.zarr")["tasks"]["reused"] == 6
    xr.testing.assert_allclose(xr.open_zarr("d.zarr")["distance"], hk.dtw_matrix("x.zarr"))
