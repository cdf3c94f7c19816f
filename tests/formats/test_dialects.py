"""Files as other tools write them. Those in inputs/ are made up."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hpckit as hk
from hpckit.formats.tables import delimited

INPUTS = Path(__file__).parent / "inputs"


@pytest.fixture(autouse=True, params=["one chunk", "many chunks"])
def chunking(here, request, monkeypatch):
    if request.param == "many chunks":
        monkeypatch.setattr(delimited, "_CHUNK_VALUES", 0)


def read_text(text, name="table.csv", **options):
    Path(name).write_text(text)
    return hk.read(name, **options)


def values(dataset, name):
    return dataset[name].values.tolist()


def test_deeplabcut_has_neither_counter_nor_likelihood_among_its_channels():
    assert hk.dtw_matrix(INPUTS / "deeplabcut-short.csv", INPUTS / "deeplabcut-long.csv") == 0
    dataset = hk.read(INPUTS / "deeplabcut-two-parts.csv")
    assert values(dataset, "channel") == ["nose.x", "nose.y", "tail.x", "tail.y"]
    assert values(dataset, "time") == list(range(12))
    assert values(dataset, "signal")[0] == [28.41, 49.09, 61.41, 72.43]
    assert "nose.likelihood" not in hk.read(INPUTS / "deeplabcut-short.csv")


def test_a_likelihood_is_a_channel_only_by_its_own_name():
    path = INPUTS / "deeplabcut-two-parts.csv"
    assert values(hk.read(path, channels="nose"), "channel") == ["nose.x", "nose.y"]
    assert hk.read(path, channels=["nose", "nose.likelihood"]).sizes["channel"] == 3


ANIMALS = """\
scorer,net,net,net,net,net,net,net,net,net
individuals,ann,ann,ann,bob,bob,bob,single,single,single
bodyparts,nose,nose,nose,nose,nose,nose,corner,corner,corner
coords,x,y,likelihood,x,y,likelihood,x,y,likelihood
0,1.5,2,0.9,,,,9,9,1
1,2.5,3,0.8,10,20,0.7,9,9,1
2,3.5,4,0.9,,,,9,9,1
3,4.5,5,0.9,14,20,0.8,9,9,1
"""


def test_each_of_deeplabcuts_animals_is_a_trajectory():
    dataset = read_text(ANIMALS, missing="interpolate")
    assert values(dataset, "individual") == ["ann", "bob"]
    assert values(dataset, "channel") == ["nose.x", "nose.y"]
    assert values(dataset, "signal")[4:] == [[10, 20], [12, 20], [14, 20]]
    assert values(dataset, "time") == [0, 1, 2, 3, 1, 2, 3]
    frame = pd.read_csv("table.csv", header=[0, 1, 2, 3], index_col=0)
    xr.testing.assert_equal(hk.read(frame, missing="interpolate"), dataset)
    shutil.copy("table.csv", "other.csv")
    ids = values(hk.read("*.csv", missing="interpolate"), "trajectory")
    assert ids == ["other/ann", "other/bob", "table/ann", "table/bob"]
    with pytest.raises(hk.HpckitError, match=r"data row 4, column 'nose\.x'"):
        read_text(ANIMALS.replace("14,", "oops,"))


def test_absent_frames_are_a_gap_as_empty_cells_are():
    whole, absent = INPUTS / "sleap-whole.csv", INPUTS / "sleap-frames-absent.csv"
    with pytest.raises(hk.HpckitError, match=r"channel 'nose\.x', step 5"):
        hk.read(absent)
    rows = pd.read_csv(whole)
    rows.drop(index=[3, 4, 20]).to_csv("few.csv", index=False)
    assert hk.dtw_matrix(whole, "few.csv", missing="interpolate") == 0
    assert hk.dtw_matrix(whole, absent, missing="interpolate") == 0
    assert hk.read(rows[::2]).sizes["obs"] == 20
    assert hk.read(absent, time="none").sizes["obs"] == 10
    with pytest.raises(hk.HpckitError, match="only 3 of the frames"):
        read_text("frame,x\n0,1\n1,5\n9000000000,2\n")


def test_each_of_sleaps_tracks_is_a_trajectory():
    dataset = hk.read(INPUTS / "sleap-two-tracks.csv")
    assert values(dataset, "track") == ["track_0", "track_1"]
    assert values(dataset, "n_steps") == [12, 12]
    assert values(dataset, "channel") == ["nose.x", "nose.y"]
    stray = (INPUTS / "sleap-whole.csv").read_text() + ",40,0.2,7,7,0.2\n"
    assert values(read_text(stray), "track") == ["track_0", "untracked"]


def test_mousetraps_lists_are_trajectories():
    dataset = hk.read(INPUTS / "mousetrap-lists.csv")
    assert values(dataset, "trajectory") == [f"{p}/{t}" for p in (1, 2) for t in range(4)]
    assert values(dataset, "channel") == ["xpos_get_response", "ypos_get_response"]
    assert values(dataset, "signal")[12] == [29.09, 41.41]
    assert values(dataset, "time") == list(range(0, 120, 10)) * 8
    assert dataset.attrs["seconds_per_time_unit"] == 0.001
    assert values(dataset, "response_time")[:2] == [901, 938]

    frame = pd.read_csv(INPUTS / "mousetrap-lists.csv")
    for name in frame.columns[-3:]:
        frame[name] = frame[name].map(json.loads)
    xr.testing.assert_equal(hk.read(frame), dataset)
    frame.to_parquet("lists.parquet")
    xr.testing.assert_equal(hk.read("lists.parquet"), dataset)


def test_rows_of_lists_never_merge_and_must_agree():
    text = 'subject,t,x\n1,"[0, 1, 2]","[5, 6, 8]"\n1,"[3, 4]","[1.5, nan]"\n2,"[0, 1]","[7, 9]"\n'
    assert values(read_text(text, missing="interpolate"), "n_steps") == [3, 2, 2]
    with pytest.raises(hk.HpckitError, match="data row 3: the list in column 'x' has 1 "):
        read_text(text.replace("7, 9", "7"))


def test_a_list_in_each_time_step_is_a_vector():
    dataset = read_text('time,pos,goal\n0,"[1, 2]","[9, 9]"\n1,[3. 4.],"[9, 9]"\n')
    assert values(dataset, "channel") == ["pos.0", "pos.1"]
    assert values(dataset, "signal") == [[1, 2], [3, 4]]
    assert values(dataset, "goal") == ["[9, 9]"]


def test_long_lists_without_a_clock_are_ambiguous():
    frame = pd.DataFrame({"x": np.arange(36).reshape(3, 12).tolist()})
    with pytest.raises(hk.HpckitError, match="--time-axis last"):
        hk.read(frame)
    assert values(hk.read(frame, time_axis="last"), "n_steps") == [12] * 3
    assert values(hk.read(frame, time_axis="first"), "n_steps") == [3]


def test_a_ucr_file_has_a_labelled_series_in_each_row():
    dataset = hk.read(INPUTS / "Toy_TRAIN.tsv")
    expected = np.loadtxt(INPUTS / "Toy_TRAIN.tsv")
    assert values(dataset, "label") == expected[:, 0].tolist()
    assert values(dataset, "n_steps") == [12] * 6
    assert np.array_equal(dataset["signal"].values.ravel(), expected[:, 1:].ravel())
    padded = read_text("1\t5\t6\t7\n2\t8\t9\tNaN\n", "Short_TEST.tsv")
    assert values(padded, "n_steps") == [3, 2]


def test_a_ucr_file_under_another_name_is_not_one_trajectory():
    shutil.copy(INPUTS / "Toy_TRAIN.tsv", "toy.tsv")
    with pytest.raises(hk.HpckitError, match="--time-axis last"):
        hk.read("toy.tsv")
    xr.testing.assert_equal(hk.read("toy.tsv", time_axis="last"), hk.read(INPUTS / "Toy_TRAIN.tsv"))


def test_a_wide_table_has_its_time_steps_in_numbered_columns():
    curves = np.sin(np.arange(20) / 4 + np.arange(6)[:, None])
    frame = pd.DataFrame(np.hstack([curves, -curves]))
    frame.columns = [f"{joint}_{step}" for joint in ("hip", "knee") for step in range(20)]
    frame.insert(0, "subject", [1, 1, 1, 2, 2, 2])
    with pytest.raises(hk.HpckitError, match="--time-axis last"):
        hk.read(frame)
    dataset = hk.read(frame, time_axis="last")
    assert values(dataset, "channel") == ["hip", "knee"]
    assert values(dataset, "subject") == [1, 1, 1, 2, 2, 2]
    assert np.array_equal(dataset["signal"][:, 1], -curves.ravel())


@pytest.mark.parametrize("steps", ["t1 t2 t10", "-0.5 0.0 0.25", "x-1 x-2 x-3", "0% 50% 100%"])
def test_a_wide_tables_columns_are_ordered_by_their_numbers(steps):
    frame = pd.DataFrame([[1, 2, 3], [4, 5, 6]], columns=steps.split()).iloc[:, ::-1]
    assert hk.read(frame, time_axis="last")["signal"].values.ravel().tolist() == [1, 2, 3, 4, 5, 6]


def test_vicon():
    dataset = hk.read(INPUTS / "vicon.csv")
    channels = [f"{marker}.{axis}" for marker in ("WRIST", "ELBOW") for axis in "XYZ"]
    assert values(dataset, "channel") == channels
    assert dataset.attrs["units"] == dict.fromkeys(channels, "mm")
    assert dataset.attrs["seconds_per_time_unit"] == 1
    np.testing.assert_allclose(dataset["time"], np.arange(12) / 100)
    assert values(dataset, "signal")[-1] == [12.27, 41.17, 68.99, 88.55, 100.25, 111.72]


def test_vicons_sections_and_subjects():
    markers = (INPUTS / "vicon.csv").read_text()
    samples = "".join(f"{k // 10 + 1},{k % 10},{k % 7},5\n" for k in range(300))
    devices = f"Devices\n1000\n,,Plate - Force,\nFrame,Sub Frame,Fx,Fz\n,,N,N\n{samples}\n"
    forces = read_text(devices)
    np.testing.assert_allclose(forces["time"], np.arange(300) / 1000)
    assert values(forces, "channel") == ["Plate - Force.Fx", "Plate - Force.Fz"]
    Path("other.csv").write_text(markers.replace("S1:", "S2:") + "\n" + devices)
    both = read_text(devices + markers)
    assert "Devices" in both.attrs["notes"][0]
    assert np.array_equal(both["signal"], hk.read(INPUTS / "vicon.csv")["signal"])
    assert not hk.dtw_matrix("*.csv").values.any()


def test_opensim():
    motion, markers = hk.read(INPUTS / "opensim.mot"), hk.read(INPUTS / "opensim.trc")
    assert motion.attrs["units"] == {"hip": "deg", "knee": "deg"}
    assert values(motion, "signal")[0] == [28.41, 49.09]
    assert list(markers.attrs["units"].items())[3] == ("ELBOW.X", "mm")
    assert markers["signal"].shape == (12, 6)
    for dataset in motion, markers:
        np.testing.assert_allclose(dataset["time"], np.arange(12) / 100)


def test_names_that_repeat_take_those_of_their_groups():
    dataset = read_text(",hand,,foot,\ntime,x,y,x,y\nms,m,m,m,m\n0,1,2,3,4\n1,5,6,7,8\n")
    assert values(dataset, "channel") == ["hand.x", "hand.y", "foot.x", "foot.y"]
    assert dataset.attrs["seconds_per_time_unit"] == 0.001


@pytest.mark.parametrize(
    "text",
    [
        (INPUTS / "survey.csv").read_text(),
        'participant,age,Q3\n1,21,"1,3"\n2,24,2\n3,27,"1,2"\n',
        "participant\tage\theight\tQ3\n1\t21\t1.8\t1,3\n2\t24\t1.7\t2\n3\t27\t1.6\t1,2\n",
    ],
)
def test_ticked_choices_stay_text(text):
    Path("survey.csv").write_text(text)
    dataset = hk.read(INPUTS / "survey-trials.csv", variables="survey.csv")
    assert values(dataset, "Q3") == ["1,3", "2", "1,2"]
    assert values(dataset, "age") == [21, 24, 27]


def test_commas_that_may_be_decimals_or_choices():
    trials = INPUTS / "survey-trials.csv"
    Path("side.csv").write_text("participant;grade;Q\n1;1,3;1,2,4\n2;2;2\n3;1,7;1,2\n")
    dataset = hk.read(trials, variables="side.csv")
    assert values(dataset, "grade") == [1.3, 2, 1.7]
    assert values(dataset, "Q") == ["1,2,4", "2", "1,2"]
    Path("side.tsv").write_text("participant\tQ\n1\t1,3\n2\t2\n3\t1,7\n")
    with pytest.raises(hk.HpckitError, match="--decimal"):
        hk.read(trials, variables="side.tsv")


def test_episodes_that_lerobots_metadata_removed_stay_out():
    dataset = hk.read(INPUTS / "lerobot-episodes-removed")
    assert values(dataset, "trajectory") == ["0", "2"]
    assert values(dataset, "task") == ["task 0", "task 2"]
    assert dataset.attrs["notes"] == ["episode(s) left out, as the metadata lacks them: 1, 3"]


def test_lerobots_outcomes_become_variables(monkeypatch):
    monkeypatch.setattr("hpckit.formats.parquet._BATCH_ROWS", 2)
    frames = {
        "observation.state": [[k, -k] for k in range(6)],
        "action": [[k, k] for k in range(6)],
        "next.reward": [0, 0.5, 1, 0.25, 0, 0],
        "next.success": [False, True, False, False, False, False],
        "episode_index": [10, 10, 10, 2, 2, 2],
        "frame_index": [0, 1, 2] * 2,
    }
    features = {n: {"dtype": "float32", "shape": [np.size(v[0])]} for n, v in frames.items()}
    for folder in "data", "meta":
        Path(folder).mkdir()
    pd.DataFrame(frames).to_parquet("data/file-000.parquet")
    info = {"codebase_version": "v3.0", "fps": 4, "features": features}
    Path("meta/info.json").write_text(json.dumps(info))
    dataset = hk.read(".")
    assert values(dataset, "success") == [False, True]
    assert values(dataset, "total_reward") == [0.25, 1.5]
    assert values(dataset, "time") == [0, 0.25, 0.5] * 2
    assert dataset.attrs["notes"][0].startswith("not among the channels: action.")
