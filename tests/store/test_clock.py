"""The same movement is near itself, however it was sampled."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import hpckit as hk
from tests.references import walks


def reach(times, size=1.0):
    """Minimum jerk, from 0 to `size` in 2 s."""
    phase = np.asarray(times) / 2
    return size * (10 * phase**3 - 15 * phase**4 + 6 * phase**5)


def at(rate):
    return np.arange(round(2 * rate) + 1) / rate


def reaches(times, sizes=None, **variables):
    series = list(map(reach, times, sizes or [1.0] * len(times)))
    return hk.from_arrays(series, time=times, channels=["x"], **variables)


@pytest.mark.parametrize("rate", [120, 100, 59.94, 1000])
def test_two_rates(rate):
    data = reaches([at(30), at(rate), at(30)], [1, 1, 2])
    for matrix in hk.dtw_matrix(data), hk.mmd_matrix(data, embedding="states"), hk.mmd_matrix(data):
        assert matrix[0, 1] < 1e-3 * matrix[0, 2]
        assert (matrix.attrs["rate"], matrix.attrs["resampled"]) == (30, 1)
    assert hk.dtw_matrix(reaches([at(30)]), reaches([at(rate)])).item() < 1e-3


def test_the_clock_can_be_ignored(here):
    hk.write(reaches([at(30), at(120)]), "x.zarr")
    assert hk.dtw_matrix("x.zarr", time="none")[0, 1] == pytest.approx(0.094, abs=0.001)


@given(st.sets(st.integers(1, 199), min_size=1, max_size=60))
def test_dropped_rows(dropped):
    data = reaches([at(100), np.delete(at(100), list(dropped))])
    line = hk.from_arrays(
        [at(100), np.delete(at(100), list(dropped))],
        time=[at(100), np.delete(at(100), list(dropped))],
    )
    assert hk.dtw_matrix(line)[0, 1] < 1e-9
    assert hk.dtw_matrix(data)[0, 1] < 0.02


def test_absent_steps_of_a_counter():
    table = pd.DataFrame({"trial": np.repeat([1, 2], 40), "step": np.tile(np.arange(40), 2)})
    table = table.assign(x=2.0 * table["step"]).drop(range(50, 60))
    assert hk.dtw_matrix(table)[0, 1] == 0


@pytest.mark.parametrize(
    "clock",
    [
        lambda count, _: np.arange(count) / 60,
        lambda count, _: 1.7e9 + np.round(np.arange(count) / 60, 3),
        lambda count, _: (np.arange(count) / 30).astype("f4"),
        lambda count, random: (np.arange(count) + random.uniform(-0.1, 0.1, count)) / 100,
        lambda count, random: np.arange(count) / random.choice([59.94, 60]),
    ],
)
def test_one_regular_rate_keeps_every_bit(clock):
    series, random = [*walks(30, 5, 400, 2), np.ones((1, 2))], np.random.default_rng(0)
    data = hk.from_arrays(series, time=[clock(len(s), random) for s in series])
    assert np.array_equal(hk.dtw_matrix(data), hk.dtw_matrix(series))


def test_units_of_time_are_converted_or_refused():
    def table(name, factor):
        return pd.DataFrame({name: factor * at(50), "x": reach(at(50))})

    assert hk.dtw_matrix(table("time", 1), table("time_ms", 1000)).item() == 0
    with pytest.raises(hk.HpckitError, match="different units"):
        hk.dtw_matrix(table("time", 1), table("time", 1000))


def test_a_stray_trial_does_not_set_the_rate():
    matrix = hk.dtw_matrix(reaches([at(100)] * 20 + [at(10)]))
    assert (matrix.attrs["rate"], matrix.attrs["resampled"]) == (100, 1)


def test_a_long_hole_is_refused_until_it_is_allowed(here):
    data = reaches([at(100), np.delete(at(100), range(10, 190))], ids=["whole", "holed"])
    with pytest.raises(
        hk.HpckitError, match=r"'holed' lacks rows: a gap of 180 of its 201 .*1\.82"
    ):
        hk.dtw_matrix(data)
    hk.write(hk.read(data, max_gap=1.82), "x.zarr")
    assert hk.dtw_matrix("x.zarr").attrs["resampled"] == 1
    with pytest.raises(hk.HpckitError, match="too long"):
        hk.dtw_matrix(reaches([at(100), np.append(at(100), 1e9)]))


def mixed(count=12):
    rates = [(30, 120, 100)[k % 3] for k in range(count)]
    sizes = [1 + k % 2 + k / 1000 for k in range(count)]
    return reaches(list(map(at, rates)), sizes, stage=np.arange(count) % 2)


def test_stores_workers_and_memory_agree(here, cli):
    hk.write(data := mixed(40), "x.zarr")
    expected = hk.dtw_matrix(data)
    assert np.array_equal(hk.dtw_matrix("x.zarr", threads=2), expected)
    assert np.array_equal(hk.dtw_matrix("x.zarr", workers=1, out="d.zarr"), expected)
    assert np.array_equal(hk.mmd_matrix("x.zarr", by="stage"), hk.mmd_matrix(data, by="stage"))
    assert cli("info", "x.zarr")["clock"] == "30 Hz to 120 Hz; compared at 30 Hz"


def test_every_analysis_follows(here):
    data, stages = mixed(), np.arange(12) % 2
    nearest = hk.neighbors(data)["index"].values[:, 0]
    assert set(np.abs(nearest - np.arange(12))) == {2}
    for options in {}, {"sample_size": 6}:
        clusters = hk.cluster(data, 2, out="c.zarr", overwrite=True, **options)
        assert len(set(zip(clusters["cluster"].values, stages, strict=True))) == 2
        assert hk.sample(data, 4, clusters=clusters).sizes["trajectory"] == 4
    model = hk.StageClassifier(method="dtw").fit(hk.select(data, [0, 3, 6, 9]), "stage")
    model.save("m.zarr")
    fast = reaches([at(480)], [1.0])
    assert hk.StageClassifier.load("m.zarr").classify(fast)["distance"].min() < 1e-6


def test_a_path_names_recorded_steps():
    path = hk.dtw_path(0, 1, among=reaches([at(30), at(120)]))
    assert path["j"].values.tolist() == (4 * path["i"]).values.tolist()


def test_new_trajectories_join_a_matrix_at_its_rate(here):
    data = reaches([at(100), at(100), at(25), at(25)], [1, 2, 1, 2])
    before = hk.dtw_matrix(hk.select(data, [0, 1]), out="d.zarr")[0, 1].item()
    for _ in range(2):
        after = hk.dtw_matrix(data, out="d.zarr", extend=True)
        assert (after[0, 1], after.attrs["rate"]) == (before, 100)
        assert after[0, 2] < 0.01


def test_other_times_are_another_input(here):
    series = [reach(at(30))] * 2
    hk.dtw_matrix(hk.from_arrays(series, time=[at(30), at(30)]), out="d.zarr")
    with pytest.raises(hk.HpckitError, match="other data"):
        hk.dtw_matrix(hk.from_arrays(series, time=[at(30), at(30) / 2]), out="d.zarr")


def test_a_datasets_edited_times_count():
    data = reaches([at(30), at(30)])
    data["time"] = xr.where(np.arange(122) < 61, data["time"], data["time"] / 2)
    assert hk.dtw_matrix(data).attrs["resampled"] == 1
