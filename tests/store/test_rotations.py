"""Angles that wrap and quaternions that flip are no moves."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import hpckit as hk
from hpckit.store.channel_kinds import kinds_of
from hpckit.store.in_memory import from_series

TIME = np.linspace(0, 1, 50)
QUATERNION = ["quat_x", "quat_y", "quat_z", "quat_w"]


def wrapped(degrees):
    return (degrees + 180) % 360 - 180


def turning(speed, start=0.0):
    return Rotation.from_rotvec(np.outer(start + speed * TIME, [0.6, 0, 0.8])).as_quat()


def kinds(series, channels):
    return kinds_of([from_series(series, channels)]).by_channel()


@pytest.mark.parametrize("name", ["heading (deg)", "yaw", "Knee angle [°]", "phi_deg", "Winkel"])
def test_degrees_on_either_side_of_the_wrap(name):
    angles = 160 + 25 * np.sin(3 * TIME)
    data = hk.from_arrays([wrapped(angles), wrapped(angles + 2)], channels=[name])
    matrix = hk.dtw_matrix(data, window=0)
    assert matrix[0, 1] == pytest.approx(2 * 50**0.5)
    assert matrix.attrs["rotations"] == {name: "degrees"}


@pytest.mark.parametrize(
    ("name", "first", "second", "apart"),
    [
        ("heading", 179, -179, 2),
        ("angle (deg)", 359, 1, 2),
        ("angle (deg)", 350, -10, 0),
        ("theta", 6.27, 0.01, 2 * np.pi - 6.26),
        ("joint (rad)", 3.1, -3.1, 2 * np.pi - 6.2),
        ("x", 179, -179, 358),
        ("yaw rate (deg/s)", 179, -179, 358),
        ("wheel (deg)", 725, 5, 720),
    ],
)
def test_steady_angles_in_two_sets(name, first, second, apart):
    sets = (hk.from_arrays([[value] * 4], channels=[name]) for value in (first, second))
    assert hk.dtw_matrix(*sets).item() == pytest.approx(2 * apart, abs=1e-9)


@given(st.floats(-360, 360), st.sampled_from([None, "zscore", "trajectory"]), st.booleans())
def test_turning_everyone_alike_changes_nothing(offset, scale, go_round):
    random = np.random.default_rng(0)
    angles = random.normal(0, 40 if go_round else 4, (5, 50)).cumsum(axis=1)
    matrices = [
        hk.dtw_matrix(hk.from_arrays(wrapped(a), channels=["heading (deg)"]), scale=scale)
        for a in (angles, angles + offset)
    ]
    np.testing.assert_allclose(*matrices, rtol=1e-9)


def test_angles_all_round_are_apart_by_their_chords():
    angles = np.array([-179.0, -90, 0, 90, 179])
    data = hk.from_arrays(np.column_stack([angles, angles * 0])[:, None], channels=["yaw", "x"])
    chords = 360 / np.pi * np.abs(np.sin(np.radians(angles - angles[:, None]) / 2))
    np.testing.assert_allclose(hk.dtw_matrix(data, weights={"yaw": 4}), 2 * chords, atol=1e-9)


@given(st.integers(0, 2**32), st.sampled_from([None, "zscore", "trajectory"]), st.booleans())
def test_a_quaternions_sign_changes_nothing(seed, scale, go_round):
    series = np.array([turning(9 if go_round else 0.5, k / 9) for k in range(4)])
    signs = np.random.default_rng(seed).choice([-1, 1], (4, 5, 1)).repeat(10, axis=1)
    matrices = [
        hk.dtw_matrix(hk.from_arrays(q, channels=QUATERNION), scale=scale)
        for q in (series, series * signs)
    ]
    np.testing.assert_allclose(*matrices, atol=1e-9)


def test_quaternions_all_round_are_apart_by_the_sine_of_half_their_angle():
    rotations = Rotation.random(20, rng=0)
    data = hk.from_arrays(rotations.as_quat()[:, None], channels=["qx", "qy", "qz", "qw"])
    angles = (rotations * rotations[0].inv()).magnitude()
    np.testing.assert_allclose(hk.dtw_matrix(data)[0], np.sin(angles / 2), atol=1e-9)


def test_what_never_wraps_or_flips_keeps_every_bit():
    series = [
        np.column_stack(
            [turning(0.5, k / 9), 40 + 30 * np.sin(k + 5 * TIME), 110 * np.sin(7 * TIME + k)]
        )
        for k in range(4)
    ]
    named = hk.from_arrays(series, channels=[*QUATERNION, "knee (deg)", "shoulder (deg)"])
    assert np.array_equal(
        hk.dtw_matrix(named, scale="zscore"), hk.dtw_matrix(series, scale="zscore")
    )
    assert hk.dtw_matrix([turning(1), -turning(1)])[0, 1] == pytest.approx(2 * 50**0.5, rel=0.05)


@pytest.mark.parametrize(
    "names",
    [
        ["eef_quat.0", "eef_quat.1", "eef_quat.2", "eef_quat.3"],
        ["pose.orientation.w", "pose.orientation.x", "pose.orientation.y", "pose.orientation.z"],
        ["q0", "q1", "q2", "q3"],
        ["HeadRotX", "HeadRotY", "HeadRotZ", "HeadRotW"],
    ],
)
def test_quaternions_by_name(names):
    assert kinds([turning(1)], names) == dict.fromkeys(names, "quaternion")
    assert not kinds([turning(1) / 3], names)


def test_a_quaternion_inside_a_state_shows_by_its_flip():
    flipping = turning(1) * np.where(TIME < 0.5, 1, -1)[:, None]
    state = np.column_stack([np.sin(TIME), flipping, TIME])
    assert list(kinds([state], [f"state.{k}" for k in range(6)])) == [
        f"state.{k}" for k in (1, 2, 3, 4)
    ]


def test_plain_channels_are_not_taken_for_rotations():
    random = np.random.default_rng(0)
    for count in [10, 30, 100, 1000] * 25:
        plain = {
            "noise": random.normal(0, 1.2, count),
            "uniform": random.uniform(-np.pi, np.pi, count),
            "pixels": random.uniform(0, 360, count),
            "state": np.arange(count) % 7,
            "power": 350 * (np.arange(count) // 4 % 2),
            "x (mm)": np.arange(count) * 17 % 360,
            "pitch": 4 * np.sin(np.arange(count)),
            **dict(zip("abcd", np.eye(4)[random.integers(4, size=count)].T, strict=True)),
        }
        assert not kinds([np.column_stack([*plain.values()])], list(plain))


def test_users_have_the_last_word(here, cli):
    pd.DataFrame(
        {"trial": [1, 1, 2, 2], "a": [179, 178, -179, -178], "yaw": [179, 178, -179, -178]}
    ).to_csv("x.csv", index=False)
    assert cli("info", "x.csv")["rotations"] == {"yaw": "degrees"}
    cli("import", "x.csv", "-o", "x.zarr", "--channel-kinds", "a=deg", "yaw=number")
    assert cli("info", "x.zarr")["rotations"] == {"a": "degrees"}
    assert hk.dtw_matrix("x.zarr", channels="a")[0, 1] == pytest.approx(20**0.5)
    assert hk.dtw_matrix("x.zarr", channels="yaw")[0, 1] > 500
    assert hk.dtw_matrix([turning(1), -turning(1)], channel_kinds={"*": "quaternion"})[0, 1] == 0
    for request, message in ("a", "like heading="), ("a=grad", "no kind"), ("a=quaternion", "four"):
        with pytest.raises(hk.HpckitError, match=message):
            hk.read("x.csv", channel_kinds=request)


def test_a_row_of_units_counts(here):
    with open("x.csv", "w") as file:
        file.write("time,a\ns,deg\n0,179\n1,-179\n")
    assert hk.dtw_matrix("x.csv").attrs["rotations"] == {"a": "degrees"}


def test_interpolation_goes_the_short_way():
    whole = np.column_stack([wrapped(170 + 20 * TIME), turning(0.2) * np.sign(0.5 - TIME)[:, None]])
    holed, names = whole.copy(), ["heading", *QUATERNION]
    holed[20:30] = np.nan
    filled = hk.from_arrays([whole, holed], channels=names, missing="interpolate")
    kept = np.isfinite(holed[:, 0])
    dropped = hk.from_arrays([whole, whole[kept]], channels=names, time=[TIME, TIME[kept]])
    assert hk.dtw_matrix(filled)[0, 1] < 1e-4 > hk.dtw_matrix(dropped)[0, 1]
    np.testing.assert_allclose(filled["signal"][50:, 0], whole[:, 0])


def test_an_aligned_angle_goes_the_short_way(here):
    pd.DataFrame({"time": [0, 0.5, 1], "x": [1, 2, 3]}).to_csv("main.csv", index=False)
    pd.DataFrame({"time": [0, 1], "yaw (deg)": [178, -176]}).to_csv("more.csv", index=False)
    assert hk.read("main.csv", align="more.csv")["signal"][:, 1].values.tolist() == [
        178,
        -179,
        -176,
    ]


@pytest.mark.parametrize("centres", [(180, 120), (180, 60, -60)])
def test_every_analysis_follows(here, centres):
    random, count = np.random.default_rng(0), 8 * len(centres)
    stages = np.arange(count) % len(centres)
    offsets = np.where(np.arange(count) < count / 2, -4, 4) + np.take(centres, stages)
    angles = wrapped(offsets[:, None] + random.normal(0, 0.5, (count, 30)))
    hk.write(data := hk.from_arrays(angles, channels=["heading"], stage=stages), "x.zarr")

    assert np.array_equal(hk.dtw_matrix("x.zarr", workers=1, out="d.zarr"), hk.dtw_matrix(data))
    assert (stages[hk.neighbors("x.zarr", k=7)["index"]] == stages[:, None]).all()
    for options in {}, {"sample_size": count - 2}:
        clusters = hk.cluster("x.zarr", len(centres), out="c.zarr", overwrite=True, **options)
        assert len(set(zip(clusters["cluster"].values, stages, strict=True))) == len(centres)
    for options in {}, {"method": "dtw"}, {"preset": "paper"}, {"method": "centroid"}:
        if "preset" in options:
            options |= {"scale": "zscore"}
        model = hk.StageClassifier(**options).fit(hk.select(data, slice(count // 2)), "stage")
        model.save("m.zarr", overwrite=True)
        assert hk.StageClassifier.load("m.zarr").predict(data).tolist() == stages.tolist()


def test_a_convention_is_no_group_difference():
    angles = np.random.default_rng(0).normal(-20, 3, (20, 30))
    angles[::2] %= 360
    data = hk.from_arrays(angles, channels=["heading (deg)"], group=[0, 1] * 10)
    assert hk.mmd_test(data, by="group")["pvalue"] > 0.05
