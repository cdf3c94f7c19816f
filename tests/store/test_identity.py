"""No result mixes two inputs, or outlives its input."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import hpckit as hk
from hpckit.distances import tiling
from hpckit.store import matrix_store, result_store
from hpckit.store.arrays import StoredArray
from hpckit.store.trajectory_store import open_store

CHANGED = r"x\.zarr was .*after it was opened"


def trials(seed, count=48):
    values = np.random.default_rng(seed).normal(size=(48, 6, 2))[:count]
    ids = [f"{'new' if count < 48 else ''}{number}" for number in range(count)]
    return hk.from_arrays(values, ids=ids, group=np.arange(count) % 2)


def edit_in_place():
    zarr.open_array("x.zarr/signal", mode="r+")[:] = trials(1)["signal"].values


CHANGES = {
    "replace": lambda: hk.write(trials(1), "x.zarr", overwrite=True),
    "append": lambda: hk.write(trials(1, 3), "x.zarr", append=True),
    "delete": lambda: shutil.rmtree("x.zarr"),
    "edit": edit_in_place,
}


@pytest.fixture(autouse=True)
def store(here, monkeypatch):
    monkeypatch.setattr(tiling, "_MAX_TILE_VALUES", 256)
    hk.write(trials(0), "x.zarr")


def after(monkeypatch, owner, method, action):
    """Do `action` once, when the method first returns."""
    original = getattr(owner, method)

    def wrapped(*arguments):
        monkeypatch.setattr(owner, method, original)
        result = original(*arguments)
        action()
        return result

    monkeypatch.setattr(owner, method, wrapped)


@pytest.mark.parametrize("change", CHANGES)
def test_a_matrix_stops_and_keeps_only_tiles_of_its_own_input(monkeypatch, change):
    after(monkeypatch, matrix_store.StoredTiles, "write", CHANGES[change])
    with pytest.raises(hk.HpckitError, match=CHANGED):
        hk.dtw_matrix("x.zarr", out="d.zarr", threads=1)
    assert not xr.open_zarr("d.zarr").attrs["complete"]
    with pytest.raises(hk.HpckitError, match="other data"):
        hk.dtw_matrix(trials(1), out="d.zarr")
    xr.testing.assert_equal(hk.dtw_matrix(trials(0), out="d.zarr"), hk.dtw_matrix(trials(0)))


@pytest.mark.parametrize(
    "analyse",
    [
        lambda: hk.neighbors("x.zarr", out="r.zarr", threads=1),
        lambda: hk.mmd_test("x.zarr", by="group", length=5, out="r.zarr", threads=1),
        lambda: hk.cluster("x.zarr", 2, out="r.zarr", threads=1),
        lambda: hk.dtw_matrix("x.zarr", threads=1),
    ],
)
def test_every_analysis_stops(monkeypatch, analyse):
    after(monkeypatch, StoredArray, "_from_files", CHANGES["replace"])
    with pytest.raises(hk.HpckitError, match=CHANGED):
        analyse()


@pytest.mark.parametrize("change", CHANGES)
def test_a_worker_knows_the_store_that_the_driver_read(change):
    opened = open_store(Path("x.zarr"))
    opened.values()
    sent = pickle.dumps(opened)
    CHANGES[change]()
    with pytest.raises(hk.HpckitError, match=CHANGED):
        pickle.loads(sent).values()


def test_the_same_content_under_other_inodes_is_the_same_store():
    opened = open_store(Path("x.zarr"))
    hk.write(trials(0), "x.zarr", overwrite=True)
    assert np.array_equal(opened.values(), trials(0)["signal"])


def test_a_lazy_matrix_indexes_as_one_in_memory_until_it_is_replaced(monkeypatch):
    monkeypatch.setattr(matrix_store, "_LAZY_BYTES", 0)
    lazy, whole = hk.dtw_matrix("x.zarr", out="d.zarr"), hk.dtw_matrix("x.zarr")
    for key in np.s_[3, -1], np.s_[::-5, 20:40], np.s_[[40, 2, 2], [-1, 17]], np.s_[:0], np.s_[7]:
        xr.testing.assert_equal(pickle.loads(pickle.dumps(lazy))[key], whole[key])
    hk.dtw_matrix(trials(1), out="d.zarr", overwrite=True)
    for use in lazy[:2].load, lambda: hk.cluster(lazy, 2):
        with pytest.raises(hk.HpckitError, match=r"^\S*d\.zarr was replaced"):
            use()


def test_a_result_that_is_replaced_while_it_is_opened(monkeypatch):
    hk.neighbors("x.zarr", out="n.zarr")

    def replace():
        hk.neighbors(trials(1), out="n.zarr", overwrite=True)

    after(monkeypatch, result_store, "read_labels", replace)
    with pytest.raises(hk.HpckitError, match="was replaced"):
        result_store.open_result(Path("n.zarr"), "neighbors")


def test_a_job_sees_an_edit_by_another_program():
    job = {"output": "out", "steps": {"table": {"run": "export", "source": "x.zarr"}}}
    hk.run(job)
    zarr.open_array("x.zarr/group", mode="r+")[0] = 777
    assert "777" in hk.run(job)["table"].read_text()


def test_a_job_sees_new_content_under_an_old_size_and_time():
    source = Path("x.csv")
    source.write_text("t,x\n0,1\n1,2\n")
    job = {"output": "out", "steps": {"trials": {"run": "import", "source": "x.csv"}}}
    hk.run(job)
    before = source.stat()
    source.write_text("t,x\n0,1\n1,7\n")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert hk.read(hk.run(job)["trials"])["signal"][1] == 7


def test_dask_workers_stop_too(monkeypatch):
    after(monkeypatch, matrix_store.StoredTiles, "files_present", CHANGES["replace"])
    with pytest.raises(hk.HpckitError, match=CHANGED):
        hk.dtw_matrix("x.zarr", out="d.zarr", workers=1)
    assert not matrix_store.tiles_present(Path("d.zarr")).any()
