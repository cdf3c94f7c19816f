import errno
import json
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr

import hpckit as hk
from hpckit.distances import tiling
from hpckit.store import folders
from hpckit.store.matrix_store import StoredTiles
from tests.processes import HPCKIT, wait_for
from tests.references import walks

COMMAND = "distances", "x.zarr", "-o", "d.zarr"


@pytest.fixture
def dataset(here, monkeypatch):
    """48 trajectories in x.zarr, which make a grid of 3 x 3 tiles and so 6 tasks."""
    monkeypatch.setattr(tiling, "_MAX_TILE_VALUES", 256)
    dataset = hk.from_arrays(walks(48, 5, 20, 2), group=np.arange(48) % 2)
    hk.write(dataset, "x.zarr")
    return dataset


def stored():
    return xr.open_zarr("d.zarr")["distance"].values


def test_plain_xarray_reads_the_result(dataset, cli):
    assert cli(*COMMAND, "--window", 3)["tasks"] == {"computed": 6, "reused": 0}
    result = xr.open_zarr("d.zarr")
    xr.testing.assert_equal(result["distance"], hk.dtw_matrix(dataset, window=3))
    assert result.attrs["complete"]
    assert result.attrs["window"] == 3
    assert result.attrs["hpckit_version"] == hk.__version__
    assert result.attrs["hpckit_format_version"] == 2
    assert sorted(path.name for path in Path().iterdir()) == ["d.zarr", "x.zarr"]
    assert cli(*COMMAND, "--window", 3, "--threads", 1)["tasks"] == {"computed": 0, "reused": 6}


@pytest.mark.parametrize("damage", ["delete", "flip", "truncate", "empty", "zeros"])
def test_only_damaged_tiles_are_computed_again(dataset, cli, damage):
    cli(*COMMAND)
    expected, tile = stored(), Path("d.zarr/distance/c/0/2")
    data = tile.read_bytes()
    flipped = bytes([data[0] ^ 1]) + data[1:]
    tile.unlink()
    if damage != "delete":
        ways = {"flip": flipped, "truncate": data[:99], "empty": b"", "zeros": bytes(len(data))}
        tile.write_bytes(ways[damage])
    tile.with_name("2.abc.partial").write_bytes(data)
    shutil.rmtree("d.zarr/row/c")
    assert cli(*COMMAND)["tasks"] == {"computed": 1, "reused": 5}
    assert np.array_equal(stored(), expected)
    assert xr.open_zarr("d.zarr")["row"].values[-1] == "47"
    assert not list(Path("d.zarr").rglob("*.partial"))


def test_tiles_of_zeros_count_as_done(here, cli):
    hk.write(np.ones((3, 4)), "x.zarr")
    cli(*COMMAND)
    assert cli(*COMMAND)["tasks"]["computed"] == 0


@pytest.mark.parametrize("options", [[], ["--metric", "mmd", "--by", "group"]])
def test_a_full_disk_loses_nothing(dataset, cli, cli_error, monkeypatch, options):
    write, written = StoredTiles.write, []

    def write_until_full(self, tiles):
        if len(written) == 4:
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(write(self, tiles))

    with monkeypatch.context() as patch:
        patch.setattr(StoredTiles, "write", write_until_full)
        assert "disk is full" in cli_error(*COMMAND, *options, "--threads", 1)
    assert np.isnan(stored()).any()
    assert not cli("info", "d.zarr")["complete"]
    assert "unfinished" in cli_error("export", "d.zarr", "-o", "d.csv")
    assert cli(*COMMAND, *options)["tasks"] == {"computed": 2, "reused": 4}
    assert np.array_equal(
        stored(), hk.mmd_matrix(dataset, by="group") if options else hk.dtw_matrix(dataset)
    )
    assert not Path("d.zarr/.scratch").exists()


def test_other_parameters_or_data_are_refused(dataset):
    expected = hk.dtw_matrix("x.zarr", out="d.zarr")
    assert np.array_equal(hk.dtw_matrix(dataset.drop_vars("group"), out="d.zarr"), expected)
    with pytest.raises(hk.HpckitError, match="window None, not 2"):
        hk.dtw_matrix(dataset, out="d.zarr", window=2)
    with pytest.raises(hk.HpckitError, match="metric dtw, not mmd"):
        hk.mmd_matrix(dataset, out="d.zarr")
    dataset["signal"][5, 0] += 1e-9
    with pytest.raises(hk.HpckitError, match="other data"):
        hk.dtw_matrix(dataset, out="d.zarr")
    assert np.array_equal(stored(), expected)
    assert hk.dtw_matrix(dataset, out="d.zarr", window=2, overwrite=True).attrs["window"] == 2


def test_regrouping_is_other_data(dataset):
    hk.mmd_matrix(dataset, by="group", out="d.zarr")
    with pytest.raises(hk.HpckitError, match="other data"):
        hk.mmd_matrix(dataset.assign(group=1 - dataset["group"]), by="group", out="d.zarr")


@pytest.mark.parametrize("target", ["x.zarr", "notes", "notes/thesis.txt", "."])
def test_overwrite_replaces_only_a_matrix(dataset, target):
    Path("notes").mkdir()
    Path("notes/thesis.txt").write_text("years of work")
    with pytest.raises(hk.HpckitError, match="will not replace"):
        hk.dtw_matrix(dataset, out=target, overwrite=True)
    assert Path("notes/thesis.txt").read_text() == "years of work"
    xr.testing.assert_equal(hk.read("x.zarr"), dataset)


def test_two_runs_cannot_write_one_output(dataset):
    with folders.locked(Path("d.zarr")), pytest.raises(hk.HpckitError, match="Another run"):
        hk.dtw_matrix(dataset, out="d.zarr", overwrite=True)


def test_a_stray_worker_cannot_write_into_a_replaced_store(dataset):
    hk.dtw_matrix(dataset, out="d.zarr")
    store_id = folders.read_attrs(Path("d.zarr"), folders.MATRIX)["store_id"]
    hk.dtw_matrix(dataset, out="d.zarr", window=0, overwrite=True)
    with pytest.raises(hk.HpckitError, match="was replaced"):
        StoredTiles(Path("d.zarr"), "distance", store_id).write({(0, 0): np.zeros((16, 16))})


@pytest.fixture(scope="module")
def slow_job(tmp_path_factory):
    store = tmp_path_factory.mktemp("slow") / "x.zarr"
    hk.write(walks(160, 700, 1000, 8), store)
    return store, hk.dtw_matrix(store).values


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("where", ["--threads", "--workers"])
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes(here, slow_job, where, stop):
    store, expected = slow_job
    command = [*HPCKIT, "distances", store, "-o", "d.zarr", where, "2", "--json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        wait_for(lambda: len(list(Path().glob("d.zarr/distance/c/*/[0-9]"))) >= 4)
        workers = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(stop)
        assert "Traceback" not in run.communicate()[1]
    assert run.returncode == (130 if stop == signal.SIGINT else -stop)
    wait_for(lambda: all(map(is_gone, workers)))
    tasks = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["tasks"]
    assert tasks["reused"] > 0 < tasks["computed"]
    assert np.array_equal(stored(), expected)
