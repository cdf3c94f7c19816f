import errno
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hpckit as hk
from hpckit.distances import tiling
from hpckit.distances.dtw import Dtw
from hpckit.store.matrix_store import StoredTiles
from tests import references
from tests.references import walks


@pytest.fixture
def dataset(here, monkeypatch):
    monkeypatch.setattr(tiling, "_MAX_TILE_VALUES", 256)
    return hk.from_arrays(walks(45, 4, 9, 2), channels=["x", "y"], trial=range(45))


@pytest.fixture
def pairs(monkeypatch):
    """The pairs of ids that reach the DTW kernel."""
    seen, measure = set(), Dtw.__call__

    def spy(self, x, y):
        seen.update((a, b) for a in x.ids for b in (y or x).ids)
        return measure(self, x, y)

    monkeypatch.setattr(Dtw, "__call__", spy)
    return seen


def first(dataset, count):
    return hk.select(dataset, slice(count))


def test_appending_adds_only_what_is_new(dataset):
    hk.write(first(dataset, 20), "x.zarr", append=True)
    hk.write(hk.select(dataset, slice(10, 45)).sel(channel=["y", "x"]), "x.zarr", append=True)
    xr.testing.assert_equal(hk.read("x.zarr"), dataset)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(signal=d["signal"] + 1), "'0' with other steps"),
        (lambda d: d.sel(channel=["x"]), "channels x, y"),
    ],
)
def test_appending_never_alters_stored_steps(dataset, change, message):
    hk.write(first(dataset, 20), "x.zarr")
    with pytest.raises(hk.HpckitError, match=message):
        hk.write(change(dataset), "x.zarr", append=True)
    xr.testing.assert_equal(hk.read("x.zarr"), first(dataset, 20))


def test_appending_updates_variables_and_says_so(here):
    day = np.array(["2026-01-01"] * 2, "M8[ns]")
    hk.write(
        hk.from_arrays(np.eye(2), ids=["a", "b"], score=[1, 2], day=day, ok=[True, False]), "x.zarr"
    )
    later = hk.from_arrays(
        np.eye(2)[::-1], ids=["b", "c"], score=[5, None], hand=["left"] * 2, ok=[False] * 2
    )
    hk.write(later, "x.zarr", append=True)
    stored = hk.read("x.zarr")
    np.testing.assert_array_equal(stored["score"], [1, 5, np.nan])
    assert stored["hand"].values.tolist() == ["", "left", "left"]
    assert stored["day"].isnull().values.tolist() == [False, False, True]
    assert stored["ok"].dtype == bool
    assert "the score of 1 stored trajectories was changed" in stored.attrs["notes"][0]


@pytest.mark.parametrize("header", ["time_ms,x\nms,m", "time,x\ns,mm"])
def test_appending_refuses_other_units(here, header):
    Path("a.csv").write_text("time,x\ns,m\n0,1\n1,2\n")
    Path("b.csv").write_text(f"{header}\n0,1\n1,2\n")
    hk.write("a.csv", "x.zarr")
    with pytest.raises(hk.HpckitError, match="units differ"):
        hk.write("b.csv", "x.zarr", append=True)


@pytest.mark.parametrize("before", [1, 16, 21, 44])
def test_only_new_rows_and_columns_are_computed(dataset, pairs, before):
    expected = hk.dtw_matrix(dataset)
    hk.dtw_matrix(first(dataset, before), out="d.zarr")
    with pytest.raises(hk.HpckitError, match="--extend"):
        hk.dtw_matrix(dataset, out="d.zarr")
    pairs.clear()
    xr.testing.assert_equal(hk.dtw_matrix(dataset, out="d.zarr", extend=True), expected)
    assert min(max(int(a), int(b)) for a, b in pairs) == before
    assert not Path("d.zarr/.scratch").exists()


def test_both_sides_of_a_cross_matrix_may_grow(dataset, pairs):
    columns = hk.select(dataset, slice(None, None, -1))
    expected = hk.dtw_matrix(first(dataset, 30), columns)
    hk.dtw_matrix(first(dataset, 19), first(columns, 23), out="d.zarr")
    pairs.clear()
    assert np.array_equal(
        hk.dtw_matrix(first(dataset, 30), columns, out="d.zarr", extend=True), expected
    )
    assert len(pairs) == 30 * 45 - 19 * 23


def test_scaling_and_bandwidth_stay_frozen(here):
    x = [*walks(6, 4, 9, 2), *(5 * s for s in walks(5, 4, 9, 2, seed=1))]
    sigma = hk.mmd_matrix(x[:6], embedding="states", out="d.zarr").attrs["sigma"]
    for count in 9, 11:
        grown = hk.mmd_matrix(x[:count], embedding="states", out="d.zarr", extend=True)
    scaled = [s / np.concatenate(x[:6]).std(axis=0) for s in x]
    expected = references.matrix(references.mmd, scaled, scaled, sigma=sigma)
    np.testing.assert_allclose(grown, expected, atol=1e-12)
    assert (grown.attrs["sigma"], grown.attrs["fitted_on"]) == (sigma, [6, 6])
    with pytest.raises(hk.HpckitError, match="a smaller set"):
        hk.mmd_matrix(x, embedding="states", out="d.zarr")


def test_an_extension_resumes_and_mends_the_earlier_matrix(dataset, monkeypatch):
    hk.dtw_matrix(first(dataset, 35), out="d.zarr")
    Path("d.zarr/distance/c/1/0").write_bytes(b"damaged")

    def full(self, tiles):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(hk.HpckitError, match="disk is full"):
        patch.setattr(StoredTiles, "write", full)
        hk.dtw_matrix(dataset, out="d.zarr", extend=True)
    assert np.array_equal(hk.dtw_matrix(dataset, out="d.zarr", extend=True), hk.dtw_matrix(dataset))


def test_what_cannot_be_extended_is_left_alone(dataset):
    before = hk.dtw_matrix(first(dataset, 20), out="d.zarr")
    for other in hk.select(dataset, slice(1, 45)), first(dataset, 10):
        with pytest.raises(hk.HpckitError, match="not the first ones"):
            hk.dtw_matrix(other, out="d.zarr", extend=True)
    with pytest.raises(hk.HpckitError, match="window None, not 1"):
        hk.dtw_matrix(dataset, out="d.zarr", extend=True, window=1)
    with pytest.raises(hk.HpckitError, match="groups cannot be extended"):
        hk.mmd_matrix(dataset, by="trial", out="d.zarr", extend=True)
    assert np.array_equal(xr.open_zarr("d.zarr")["distance"], before)
