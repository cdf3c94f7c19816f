import numpy as np
import pytest

import hpckit as hk


def with_gap(length, start, stop, rate=None, **options):
    series = np.arange(float(length))
    series[start:stop] = np.nan
    # Beside a series of the same length, NaN at either end would be padding.
    longer = np.arange(length + 1)
    time = rate and [longer[:-1] / rate, longer / rate]
    return hk.from_arrays(
        [series, longer.clip(max=length - 1)], time=time, missing="interpolate", **options
    )


@pytest.mark.parametrize(
    ("length", "start", "stop", "rate"),
    [
        (200, 10, 190, None),
        (200, 10, 190, 500),
        (200, 20, 200, 30),
        (20, 1, 19, None),
        (9000, 0, 300, 100),
    ],
)
def test_a_long_gap_is_refused(length, start, stop, rate):
    with pytest.raises(hk.HpckitError, match=f"step {start}: a gap of {stop - start} of its"):
        with_gap(length, start, stop, rate)
    allowed = with_gap(length, start, stop, rate, max_gap=(stop - start) / (rate or 1))
    assert allowed["filled_steps"].values.tolist() == [stop - start, 0]


@pytest.mark.parametrize(
    ("length", "start", "stop", "rate"), [(40, 5, 35, None), (2000, 100, 500, 1000), (3, 1, 2, 1)]
)
def test_a_short_gap_is_filled_and_recorded(here, cli, length, start, stop, rate):
    hk.write(with_gap(length, start, stop, rate), "x.zarr")
    assert hk.dtw_matrix("x.zarr")[0, 1] < 1e-9
    assert f"filled in {stop - start} steps of 1 trajectories" in cli("info", "x.zarr")["notes"][0]
    assert hk.read("x.zarr", where="filled_steps=0")["trajectory"].values.tolist() == ["1"]


def test_nothing_is_recorded_where_nothing_is_filled():
    assert "filled_steps" not in with_gap(10, 0, 0)
