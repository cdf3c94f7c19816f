"""Arrays that are padded, or that have time as their last axis."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import hpckit as hk

PADDED = Path(__file__).parent / "inputs/nan-padded.npy"
NOISE = np.random.default_rng(0).normal(size=(10, 3, 200))
WALKS = NOISE.cumsum(axis=2)


def test_nan_padding_is_no_part_of_a_trajectory(here):
    array = np.load(PADDED)
    np.savez("padded.npz", X=array, label=[1, 2, 3])
    columns = {"trial": np.repeat([0, 1, 2], 6), "time": np.tile(range(6), 3), "x": array.ravel()}
    sources = PADDED, "padded.npz", array, array[..., 0], list(array), pd.DataFrame(columns)
    for source in *sources, np.ma.masked_invalid(array):
        assert hk.read(source)["n_steps"].values.tolist() == [6, 3, 6]
        for missing in "error", "interpolate":
            assert hk.dtw_matrix(source, missing=missing)[1, 2] == pytest.approx(np.sqrt(2))
    assert hk.dtw_matrix(array[1:2], array[2:]).item() == pytest.approx(np.sqrt(2))


@given(st.lists(st.integers(1, 8), min_size=1, max_size=6), st.booleans())
def test_padding_and_reading_gives_the_series_back(lengths, at_start):
    series = [WALKS[k, :, :length].T for k, length in enumerate(lengths)]
    widths = [(10 - length, 0) if at_start else (0, 10 - length) for length in lengths]
    padded = [
        np.pad(steps, [width, (0, 0)], constant_values=np.nan)
        for steps, width in zip(series, widths, strict=True)
    ]
    xr.testing.assert_equal(hk.from_arrays(np.stack(padded)), hk.from_arrays(series))


@pytest.mark.parametrize("where", [(1, 2), (1, 0), (1, -1, 0), (1,)])
def test_other_nan_are_still_gaps(where):
    array = np.ones((2, 5, 2))
    array[where] = np.nan
    with pytest.raises(hk.HpckitError, match="Trajectory '1', channel '0'"):
        hk.read(array)


@pytest.mark.parametrize("array", [NOISE, WALKS, WALKS[:, :1], WALKS[:, :2], WALKS[..., :24]])
def test_aeons_layout_is_refused_until_it_is_named(here, array):
    np.save("x.npy", array)
    np.savez("stacked.npz", X=array, y=range(10))
    np.savez("each.npz", *array)
    Path("trials").mkdir()
    for number, trial in enumerate(array):
        np.save(f"trials/{number}.npy", trial)
    for source in array, list(array), array.tolist(), "x.npy", "stacked.npz", "each.npz", "trials":
        with pytest.raises(hk.HpckitError, match="--time-axis last"):
            hk.dtw_matrix(source)
        expected = hk.dtw_matrix(array.swapaxes(1, 2)).values
        assert np.array_equal(hk.dtw_matrix(source, time_axis="last"), expected)
        assert hk.read(source, time_axis="first").sizes["channel"] == array.shape[2]


def test_aeons_series_of_unequal_length():
    series = [WALKS[0], WALKS[1, :, :50]]
    with pytest.raises(hk.HpckitError, match="--time-axis last"):
        hk.read(series)
    assert hk.from_arrays(series, time_axis="last")["n_steps"].values.tolist() == [200, 50]


def test_short_clips_of_many_channels_are_read_as_they_are():
    poses = 10 * NOISE[:, :1] + NOISE.cumsum(axis=1)
    assert hk.read(poses).sizes["channel"] == 200
    assert hk.read(NOISE[:, :2]).sizes["channel"] == 200
    assert hk.read(NOISE[..., :26]).sizes["channel"] == 26
    assert hk.from_arrays(NOISE, channels=range(200)).sizes["channel"] == 200


def test_a_dimension_named_time_is_the_time():
    cube = xr.DataArray(WALKS, dims=["case", "variable", "time"])
    assert np.array_equal(hk.read(cube)["signal"][:200], WALKS[0].T)
