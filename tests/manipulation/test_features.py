import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.spatial.transform import Rotation

import hpckit as hk
from benchmarks.harness import series_of
from benchmarks.robots import POOL
from hpckit.manipulation import features as module
from hpckit.manipulation.definitions import SCALARS, SERIES

ROLES = {"hand_position": 3, "hand_orientation": 4, "object_position": 3, "object_orientation": 4}
ROLES |= {"gripper": 1, "joints": 2, "force": 3, "contacts": 1}
TABLE = {"x": [-1, 2], "y": [-3, 4], "height": 1}
T = np.arange(21) / 10


def episode(steps=21, **given):
    still = {role: np.zeros((steps, width)) for role, width in ROLES.items()}
    still["hand_orientation"][:, 3] = still["object_orientation"][:, 3] = 1
    still["hand_position"][:, 2] = still["object_position"][:, 2] = 1
    return np.column_stack(list((still | given).values()))


def measured(*episodes, roles=ROLES, time=None, **task):
    channels = [f"{role}.{k}" for role, width in ROLES.items() for k in range(width)]
    defaults = {
        "roles": {role: role for role in roles},
        "rate": 10,
        "table": TABLE,
        "grasp": {"closed_above": 0.5},
    }
    return hk.features(hk.from_arrays(episodes, channels=channels, time=time), defaults | task)


def assert_scalars(result, **expected):
    assert {name: result[name].item() for name in expected} == pytest.approx(
        expected, abs=1e-9, nan_ok=True
    )


def column(result, name):
    return result["signal"].sel(channel=name).values


def test_all_eleven_features_are_there():
    result = measured(episode())
    assert len({own["feature"] for own in result.attrs["features"].values()}) == 11
    assert result["channel"].values.tolist() == list(SERIES)
    assert_scalars(
        result, speed=0, power=0, speed_smoothness=0, trajectory_smoothness=0, collisions=0
    )


def test_a_straight_line_at_constant_acceleration():
    result = measured(episode(hand_position=np.outer(T**2, [0.6, 0, -0.8])))
    assert_scalars(result, speed=2, total_time=2, speed_smoothness=19 * 2, trajectory_smoothness=0)
    np.testing.assert_allclose(column(result, "efficiency.speed"), [0.1, *(T[1:] + T[:-1])])
    running = np.maximum(np.arange(21) - 1, 0) * 2 / np.arange(1, 22)
    np.testing.assert_allclose(column(result, "quality.speed_smoothness"), running, atol=1e-9)


def test_uneven_times_are_used_as_they_are():
    time = 100 + np.cumsum(np.random.default_rng(0).uniform(0.05, 0.2, 21))
    result = measured(episode(hand_position=np.outer((time - 100) ** 2, [1, 0, 0])), time=[time])
    assert_scalars(result, total_time=time[-1] - time[0])
    speeds = column(result, "efficiency.speed")
    np.testing.assert_allclose(speeds[3:], 2 * (time[3:] - 100), atol=0.45)


def carrying(time, noise=0.0):
    """A curved carry that ends at 3 s, with a joint that wraps and quaternions of either sign."""
    random = np.random.default_rng(len(time))
    hand = np.c_[np.sin(time), np.cos(1.5 * time), 1.5 + 0.2 * np.sin(time)]
    turn = Rotation.from_rotvec(np.outer(np.sin(time), [0, 0.6, 0.8])).as_quat()
    return episode(
        len(time),
        hand_position=hand + random.normal(0, noise, hand.shape),
        hand_orientation=turn * random.choice([-1, 1], (len(time), 1)),
        object_position=hand[np.minimum(np.arange(len(time)), time.searchsorted(3))]
        + random.normal(0, noise, hand.shape),
        gripper=(time >= 1) & (time < 3),
        joints=np.c_[(2 * time + np.pi) % (2 * np.pi) - np.pi, np.sin(time)],
        force=np.outer(np.sin(time), [3, 0, 4]),
        contacts=abs(time - 2) < 0.2,
    )


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 0.03), (1e-4, 0.08)])
def test_the_same_movement_has_the_same_features_at_any_rate(noise, tolerance):
    clocks = [np.arange(4 * rate + 1) / rate for rate in (30, 50, 120, 500)]
    clocks.append(np.delete(clocks[2], [*range(40, 55), *range(181, 200), *range(301, 330, 3)]))
    result = measured(*(carrying(time, noise) for time in clocks), time=clocks)
    for name in SCALARS:
        values = result[name].values
        np.testing.assert_allclose(values, values[0], rtol=tolerance, atol=5e-3, err_msg=name)
    ends = result["signal"].values[result["n_steps"].values.cumsum() - 1]
    np.testing.assert_allclose(ends, ends[[0] * 5], rtol=tolerance, atol=0.03)
    frames = hk.keyframes(result).to_dataframe().pivot(index="trajectory", columns="event")
    assert np.ptp(frames["time"].drop(columns="nearest_edge").to_numpy(), axis=0).max() < 0.15
    assert frames["step"]["pickup"].tolist() == [30, 50, 120, 500, 105]


@pytest.mark.parametrize("turn", [2 * np.pi, 360])
def test_a_wrap_is_no_move_in_an_unknown_unit_either(turn):
    angles = np.linspace(0, 1.5 * turn, 60)
    arms = [np.c_[(angles + start) % turn - turn / 2, angles / 100] for start in (0.0, turn - 0.01)]
    task = {"roles": {"joints": "q?"}, "angle_unit": "unknown"}
    result = hk.features(hk.from_arrays(arms, channels=["q1", "q2"]), task)
    np.testing.assert_allclose(result["power"], 1.515 * turn)
    assert hk.dtw_matrix(result).values[0, 1] <= 0.011 * np.sqrt(60)


def test_a_collision_between_two_ticks_of_the_common_clock_counts():
    clocks = [np.arange(21) / 10, np.arange(201) / 100]
    result = measured(episode(), episode(201, contacts=np.arange(201) == 55), time=clocks)
    assert result["collisions"].values.tolist() == [0, 1]


def test_turns_add_up_and_a_pause_adds_none():
    corners = [[0, 0], [-1, 0], [-1, -1], [-1, -1], [-2, -2], [-1, -1]]
    result = measured(episode(6, hand_position=np.c_[corners, np.ones(6)]))
    assert_scalars(result, trajectory_smoothness=np.pi / 2 + np.pi)
    assert column(result, "quality.trajectory_smoothness")[2] == pytest.approx(np.pi / 2 / 3)


@pytest.mark.parametrize("order", ["xyzw", "wxyz"])
def test_rotations_whatever_their_quaternions_signs(order):
    hand = Rotation.from_rotvec(np.outer(1.5 * T**2, [0, 0.6, 0.8])) * Rotation.random(rng=1)
    relative = Rotation.from_rotvec(np.outer(T, [0.6, 0.8, 0]))
    signs = np.random.default_rng(0).choice([-1, 1], (2, 21, 1))
    first, second = signs * [
        own.as_quat(scalar_first=order == "wxyz") for own in (hand, hand * relative)
    ]
    result = measured(episode(hand_orientation=first, object_orientation=second), quaternions=order)
    assert_scalars(result, speed_smoothness=19 * 3, orientation=2)
    np.testing.assert_allclose(
        result["signal"][:, 17:26], relative.as_matrix().reshape(-1, 9), atol=1e-12
    )


def test_contacts_force_and_power():
    contacts, force = np.zeros(21), np.zeros((21, 3))
    contacts[[0, 5, 6, 7, 20]], force[4] = [1, 1, 3, 1, 2], [3, 0, -4]
    own = episode(contacts=contacts, force=force, joints=np.c_[5 + abs(T - 1), np.full(21, 7)])
    result = measured(own, own)
    assert_scalars(hk.select(result, 1), collisions=3, force=5, power=2)
    frames = hk.keyframes(hk.select(result, 1)).to_dataframe().query("event == 'collision'")
    expected = [[0, 0, 0.25], [5, 0.25, 0.95], [20, 1.75, 2]]
    np.testing.assert_allclose(frames[["step", "start", "stop"]], expected)


def pick_and_place():
    """Reach 1 m, fumble, lift 0.5 m, carry 2 m, let go, and the object falls for two steps."""
    steps = np.arange(21)
    x, z = np.interp(steps, [0, 4, 12, 16], [-1, 0, 0, 2]), np.interp(steps, [7, 12], [1, 1.5])
    hand = np.c_[x, np.zeros(21), z]
    held = np.c_[
        np.maximum(x, 0) - 0.03, np.zeros(21), z - 0.04 + np.interp(steps, [17, 19], [0, -0.4])
    ]
    held[10, 1] = 0.02
    closed = (steps == 0) | (steps == 5) | ((steps >= 7) & (steps < 17))
    return episode(hand_position=hand, object_position=held, gripper=closed)


def test_a_pick_and_place():
    result, wobble = measured(pick_and_place()), 2 * (np.hypot(0.1, 0.02) - 0.1)
    assert_scalars(result, reach_length=1, grasp_length=2.5, carry_length=2.5 + wobble)
    assert_scalars(result, reach_time=0.7, grasp_time=1, place_time=1.2, height=0.46)
    assert_scalars(
        result, distance_left=3.98, distance_right=3, distance_front=0.03, distance_back=0.97
    )
    assert_scalars(result, grasp_x=-0.03, grasp_y=0.02, grasp_z=-0.04, grasp_offset=np.sqrt(0.0029))
    frames = hk.keyframes(result)
    assert dict(zip(frames["event"].values, frames["step"].values, strict=True)) == {
        "pickup": 7,
        "highest": 12,
        "nearest_edge": 16,
        "release": 17,
    }


def test_what_never_happened_is_missing_not_zero():
    result = measured(pick_and_place()[:15], episode(), episode(1))
    assert_scalars(hk.select(result, 0), grasp_time=0.7, place_time=np.nan, release_step=np.nan)
    assert_scalars(hk.select(result, 1), reach_length=np.nan, grasp_offset=np.nan)
    assert "place_time (3)" in result.attrs["notes"][-1]
    assert hk.keyframes(result)["event"].values.tolist().count("pickup") == 1


def test_a_feature_without_its_inputs_is_left_out_and_reported():
    result = measured(pick_and_place(), roles=["hand_position"], rate=None)
    assert list(result.attrs["features"]) == ["trajectory_smoothness"]
    assert not any(name.startswith("safety") for name in result["channel"].values)
    assert "left out, for lack of force: force" in result.attrs["notes"]
    assert hk.keyframes(result).sizes["keyframe"] == 0


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"roles": {"hand_position": "hand_positon"}}, "no channel 'hand_positon'"),
        ({"roles": {"hand_position": "joints"}}, "takes 3 channel"),
        ({"roles": {"hand": "joints"}}, "no option 'hand'"),
        ({"roles": {"gripper": "gripper"}}, "No series"),
        ({"table": TABLE | {"height": 2}}, "always far below the table"),
        ({"table": TABLE | {"x": [1, 0]}}, "least, greatest"),
    ],
)
def test_a_wrong_description_is_refused(task, message):
    data = hk.from_arrays(
        [episode()], channels=[f"{r}.{k}" for r, w in ROLES.items() for k in range(w)]
    )
    with pytest.raises(hk.HpckitError, match=message):
        hk.features(data, {"roles": {role: role for role in ROLES}} | task)


@pytest.fixture(scope="module")
def pool():
    return hk.read(POOL)


def test_statistics_and_outliers_are_those_of_the_whole_dataset(pool):
    result = hk.features(pool)
    table = result[list(SCALARS)].to_dataframe()
    z = (table - table.mean()) / table.std(ddof=0)
    assert result["outlying_feature"].values.tolist() == z.abs().idxmax(axis=1).tolist()
    np.testing.assert_allclose(abs(result["outlying_z"]), z.abs().max(axis=1))
    assert hk.select(result, [0, 1]).attrs["features"]["force"]["mean"] == table["force"].mean()
    assert result.attrs["notes"] == ["simulated data"]
    assert result["collisions"][result["careful"]].sum() == 0 < result["collisions"].sum()


def test_both_column_orders_of_can_give_the_same(pool):
    names = [
        f"object.{(int(n[7:]) + 7) % 14}" if n.startswith("object") else n
        for n in pool["channel"].values
    ]
    older = pool.assign_coords(channel=names)
    with pytest.raises(hk.HpckitError, match="below the table"):
        hk.features(older)
    older.attrs = older.attrs | {"env_args": json.dumps({"env_name": "PickPlaceCan"})}
    xr.testing.assert_equal(hk.features(older), hk.features(pool))


def test_the_gripper_finds_the_grasps_that_the_simulator_reports(pool):
    guessed, known = hk.features(pool.drop_sel(channel="grasped.0")), hk.features(pool)
    for event in "pickup_step", "release_step":
        assert (abs(guessed[event] - known[event]) <= 3).mean() >= 0.9


def test_the_command_streams_and_exports(here, cli, pool, monkeypatch):
    expected = hk.features(pool)
    monkeypatch.setattr(module, "_STEPS_PER_TASK", 500)
    monkeypatch.setattr(module, "_STEPS_PER_BATCH", 200)
    hk.write(pool, "x.zarr")
    cli("features", "x.zarr", "-o", "f.zarr", "--workers", 2)
    xr.testing.assert_identical(hk.read("f.zarr"), expected)
    for table in "keyframes", "statistics":
        cli("export", "f.zarr", "--table", table, "-o", f"{table}.csv")
    cli("export", "f.zarr", "-o", "f.csv")
    assert pd.read_csv("statistics.csv", index_col="name")["max"]["power"] == pytest.approx(
        pd.read_csv("f.csv")["power"].max()
    )
    assert (
        pd.read_csv("keyframes.csv")["event"].value_counts()["collision"]
        == expected["collisions"].sum()
    )


def test_a_task_of_ones_own_from_a_table_in_milliseconds(here, cli, cli_error):
    Path("log.csv").write_text("trial,time_ms,px,py,pz\n1,0,0,0,0\n1,500,3,4,0\n1,1000,3,4,5\n")
    assert "--task" in cli_error("features", "log.csv", "-o", "f.zarr")
    Path("arm.yaml").write_text("roles: {hand_position: [px, py, pz]}")
    cli("features", "log.csv", "--task", "arm.yaml", "-o", "f.zarr")
    assert_scalars(hk.read("f.zarr"), speed=10, total_time=1)


def test_public_lift_demonstrations_get_through_to_clusters(public_data):
    episodes = hk.read(public_data / "robomimic")
    result = hk.features(episodes)
    assert "collisions" not in result
    assert (result["reach_time"] > 0.5 * result["total_time"]).all()
    assert (result["height"] > 0.03).all()
    speeds = [
        np.linalg.norm(own, axis=1).mean()
        for own in series_of(hk.read(episodes, channels="robot0_eef_vel_lin"))
    ]
    np.testing.assert_allclose(result["speed"], speeds, rtol=0.1)
    assert sorted(hk.cluster(result, 2)["members"]) == [1, 2]


def test_public_lerobot_episodes_get_through_to_clusters(public_data):
    result = hk.features(public_data / "lerobot")
    assert list(result.attrs["features"]) == ["total_time", "power"]
    clusters = hk.cluster(hk.select(result, slice(30)), 3)
    assert len(clusters.attrs["channels"]) == 1 + 26


def test_without_positions_clusters_follow_the_episodes_channels():
    # All use the same power, in one direction or the other.
    arms = [np.outer(T, [direction, 1]) + 0.01 * k for k, direction in enumerate([1, -1] * 4)]
    result = hk.features(hk.from_arrays(arms, channels=["q1", "q2"]), {"roles": {"joints": "q?"}})
    labels = hk.cluster(result, 2)["cluster"].values
    assert (labels == [labels[0], 1 - labels[0]] * 4).all()


def logged(**columns):
    usual = {
        "trial": 1,
        "time": [0, 0.5, 1],
        "p_z": [0, 0, 4],
        "p_y": 1,
        "p_x": [0, 3, 3],
        "q1": [3, -3, 3],
    }
    return pd.DataFrame(usual | columns)


ARM = {"roles": {"hand_position": "p_*", "joints": "q?"}}


def test_columns_that_never_change_still_play_their_roles_and_axes_go_by_name():
    result = hk.features(
        logged(fx=[0, 3, 0], fy=4, hits=0),
        {"roles": ARM["roles"] | {"force": "f?", "contacts": "hits"}},
    )
    assert_scalars(result, force=5, collisions=0, speed=7, power=2 * (2 * np.pi - 6))
    assert column(result, "efficiency.hand_z").tolist() == [0, 0, 4]


@pytest.mark.parametrize(
    ("key", "unit", "columns"),
    [
        ("time_unit", "ms", {"time": [0, 500, 1000]}),
        ("length_unit", "mm", {"p_z": [0, 0, 4000], "p_x": [0, 3000, 3000]}),
        ("angle_unit", "deg", {"q1": np.degrees([3, -3, 3])}),
    ],
)
def test_other_units_must_be_named(key, unit, columns):
    with pytest.raises(hk.HpckitError, match=key):
        hk.features(logged(**columns), ARM)
    assert_scalars(
        hk.features(logged(**columns), ARM | {key: unit}), speed=7, power=2 * (2 * np.pi - 6)
    )
