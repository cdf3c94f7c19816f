"""Columns that look like channels and are not, and the other way round."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hpckit as hk

ANGLE = np.linspace(0, 2 * np.pi, 40)
CIRCLE = pd.DataFrame({"x": np.cos(ANGLE), "y": np.sin(ANGLE)})
STEPS = np.arange(40)


def channels(source, **options):
    return hk.read(source, **options)["channel"].values.tolist()


def test_a_height_that_is_constant_in_each_file_is_a_channel(here):
    for height in 0.3, 1.0:
        CIRCLE.assign(z=height).to_csv(f"at {height}.csv", index=False)
    expected = pytest.approx(0.7 * np.sqrt(40))
    assert hk.dtw_matrix("*.csv").values[0, 1] == expected
    assert hk.dtw_matrix("at 0.3.csv", "at 1.0.csv").item() == expected


@pytest.mark.parametrize(
    "names",
    [
        "pos_x pos_y pos_z",
        "handX handY handZ",
        "xpos ypos zpos",
        "Fx Fy Fz",
        "X_(mm) Y_(mm) Z_(mm)",
        "pos.0 pos.1 pos.2",
        "roll pitch yaw",
        "lat lon alt",
    ],
)
def test_a_constant_coordinate_stays_beside_its_siblings(names):
    table = CIRCLE.assign(z=1).set_axis(names.split(), axis=1)
    dataset = hk.read(table.assign(target_x=4.5, target_y=2, age=30, day=2))
    assert dataset["channel"].values.tolist() == names.split()
    assert dataset["target_x"] == 4.5


def test_without_a_header_a_constant_third_axis_is_a_channel_and_a_class_is_not(here):
    CIRCLE.assign(z=1, label=3).to_csv("bare.csv", index=False, header=False)
    assert channels("bare.csv") == ["0", "1", "2"]


@pytest.mark.parametrize("name", ["n", "#", "Sample Count", "PacketCounter", "seq", "Messung"])
def test_a_counter_is_no_channel(name):
    table = CIRCLE.assign(time=STEPS / 10, **{name: (STEPS + 240) % 256})
    assert channels(table) == ["x", "y"]
    assert channels(table, channels=[name]) == [name]


def test_a_coordinate_that_counts_up_is_a_channel():
    assert channels(CIRCLE.assign(x=STEPS)) == ["x", "y"]
    assert channels(pd.DataFrame({"time": STEPS, "pupil": STEPS})) == ["pupil"]


@pytest.mark.parametrize(("name", "unit"), [("Zeit", 1), ("timeMs", 0.001), ("tau", 0), ("0", 0)])
def test_a_clock_with_an_unusual_name_is_the_time(name, unit):
    times = np.round(STEPS * 1000 / 120) + 0.5
    dataset = hk.read(pd.concat([pd.DataFrame({name: times}), CIRCLE], axis=1))
    assert dataset["channel"].values.tolist() == ["x", "y"]
    assert np.array_equal(dataset["time"], times)
    assert dataset.attrs["seconds_per_time_unit"] == unit


def test_further_clocks_are_no_channels_even_if_they_are_slow_or_long(here):
    stamps = 1_700_000_000 * 10**9 + STEPS * 10**7
    clocks = {
        "%time": stamps,
        "header.stamp": stamps,
        "gps_time": STEPS // 5,
        "video_frame": STEPS // 3,
    }
    CIRCLE.assign(**clocks).to_csv("bag.csv", index=False)
    dataset = hk.read("bag.csv")
    assert dataset["channel"].values.tolist() == ["x", "y"]
    assert dataset.attrs["seconds_per_time_unit"] == 1e-9


def test_a_first_column_that_rises_unevenly_is_a_channel():
    assert channels(pd.DataFrame({"reach": 1 - np.cos(ANGLE / 2), "grip": ANGLE**2})) == [
        "reach",
        "grip",
    ]


@pytest.mark.parametrize("name", ["confidence", "Score", "wrist_conf", "visibility_3", "wrist_c"])
def test_a_confidence_is_no_channel(name):
    table = CIRCLE.add_prefix("wrist_").assign(**{name: np.cos(ANGLE) ** 2})
    dataset = hk.read(table)
    assert dataset["channel"].values.tolist() == ["wrist_x", "wrist_y"]
    assert name in dataset.attrs["notes"][0]
    assert channels(table[[name]]) == [name]


@pytest.mark.parametrize("name", ["z_score", "wrist_c", "joint_conf"])
def test_a_signal_that_is_only_named_like_a_confidence_is_a_channel(name):
    assert name in channels(CIRCLE.add_prefix("wrist_").assign(**{name: 3 * np.sin(2 * ANGLE)}))


@pytest.mark.parametrize("labels", [["a", "b"], [1, 2]])
@pytest.mark.parametrize("name", ["task", "Condition", "track_id", "animal", "trial_n"])
def test_tasks_and_tracks_on_one_clock_are_separate_trajectories(name, labels):
    table = CIRCLE.assign(participant="P1", time=STEPS / 10, **{name: np.repeat(labels, 20)})
    dataset = hk.read(table)
    assert dataset["trajectory"].values.tolist() == [f"P1/{label}" for label in labels]
    assert dataset["channel"].values.tolist() == ["x", "y"]
    whole = hk.read(table, id="participant")
    assert whole["signal"].shape == (40, 2)
    assert whole.sizes["trajectory"] == 1


def test_tracks_may_share_their_frames_and_a_heading_is_no_track():
    table = CIRCLE.assign(frame=STEPS // 2, particle=STEPS % 2)
    assert np.array_equal(hk.read(table)["signal"][:20], CIRCLE[::2])
    assert channels(CIRCLE.assign(time=STEPS, track=STEPS * 7 % 360)) == ["x", "y", "track"]


@pytest.mark.parametrize("conditions", [["slow", "fast"], [1, 2], [0.5, 1.5]])
def test_a_condition_that_changes_within_a_trial_or_comes_back_is_refused(conditions):
    table = CIRCLE.assign(trial=1, condition=np.repeat(conditions, 20))
    with pytest.raises(hk.HpckitError, match=r"--id condition,trial\. If it is one.* --id trial"):
        hk.read(table)
    assert hk.read(table, id="trial").sizes["trajectory"] == 1
    with pytest.raises(hk.HpckitError, match="a task comes back"):
        hk.read(CIRCLE.assign(task=np.repeat(list("abab"), 10)))


def test_a_word_in_the_first_row_does_not_make_it_a_row_of_units(here):
    Path("trials.csv").write_text("participant,x\nann,1\nann,2\n")
    Path("side.csv").write_text("participant,age\nann,unknown\nbob,30\ncat,31\n")
    assert hk.read("trials.csv", variables="side.csv")["age"] == "unknown"
