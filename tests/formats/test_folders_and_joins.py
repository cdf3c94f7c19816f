from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hpckit as hk

PATTERN = "lab [2]/P{participant}/trial_{trial}.csv"


def save(path, text=None, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text or pd.DataFrame(columns).to_csv(index=False))


@pytest.fixture
def lab(here):
    """State at 20 Hz and gaze at 60 Hz, for participants 01 and 02 and trials 2 and 10."""
    state, gaze = np.arange(21) / 20, np.arange(61) / 60
    for person in 1, 2:
        for trial in 2, 10:
            folder = f"lab [2]/P0{person}"
            save(f"{folder}/trial_{trial}.csv", time=state, x=state * trial, y=state + person)
            save(f"gaze/P0{person}_{trial}.csv", time_ms=gaze * 1000, x=gaze * person * trial)
    save("lab [2]/README.txt", "Notes on the study")
    save("lab [2]/P01/._trial_2.csv", "left by macOS")


def test_variables_come_from_the_path(lab):
    Path("lab [2]/P02/trial_10.csv").rename("lab [2]/P02/Trial_10.CSV")
    dataset = hk.read(PATTERN)
    assert dataset["trajectory"].values.tolist() == ["01/2", "01/10", "02/2", "02/10"]
    assert dataset["participant"].values.tolist() == ["01", "01", "02", "02"]
    assert dataset["trial"].values.tolist() == [2, 10, 2, 10]


@pytest.mark.parametrize("source", ["lab [2]", "lab [2]/*/trial_*.csv", "lab [2]/**/*.csv"])
def test_folders_and_globs_name_trajectories_by_file(lab, source):
    dataset = hk.read(source)
    assert dataset["trajectory"].values.tolist()[:2] == ["P01/trial_2", "P01/trial_10"]
    assert np.array_equal(dataset["signal"], hk.read(PATTERN)["signal"])


def test_files_that_share_their_fields_stay_apart(lab):
    assert hk.read("lab [2]/P{participant}/*.csv").sizes["trajectory"] == 4
    with pytest.raises(hk.HpckitError, match="would merge"):
        hk.read(PATTERN, id="trial", time="none")


def test_a_file_for_each_participant_and_a_table_in_parts(here):
    for person in "a", "b":
        save(f"each/{person}.csv", trial=[1, 1, 2, 2], x=[1, 2, 3, 4])
    assert hk.read("each")["trajectory"].values.tolist() == ["a/1", "a/2", "b/1", "b/2"]
    for part in 0, 1:
        save(
            f"parts/{part}.csv", participant="a", trial=1, time=[part, part + 2], x=[part, part + 2]
        )
    with pytest.raises(hk.HpckitError, match="--id file,participant,trial"):
        hk.read("parts")
    joined = hk.read("parts", id="participant,trial")
    assert joined["signal"].values.ravel().tolist() == [0, 1, 2, 3]
    assert hk.read("parts", id="file,participant,trial").sizes["trajectory"] == 2


def test_files_may_differ_in_layout_but_not_in_columns(lab):
    save("lab [2]/P02/trial_2.csv", "Y;Time;X\n1,5;0;7\n2,5;1;8\n")
    assert hk.select(hk.read(PATTERN), "02/2")["signal"].values.tolist() == [[7, 1.5], [8, 2.5]]
    save("lab [2]/P02/trial_2.csv", "time,x\n0,1\n1,2\n")
    with pytest.raises(hk.HpckitError, match=r"P02/trial_2\.csv lacks y"):
        hk.read(PATTERN)
    assert hk.read(PATTERN, channels="x").sizes["trajectory"] == 4


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.csv", "does not exist"),
        ("P*/x.csv", "No data files"),
        ("book.xlsx", "Save other data as CSV"),
    ],
)
def test_sources_that_cannot_be_read(here, source, message):
    save("book.xlsx", "not a table")
    with pytest.raises(hk.HpckitError, match=message):
        hk.read(source)


@pytest.mark.parametrize(
    ("row", "message"), [("1,oops,2", "'oops' is not a number"), ("1,2,3,4", "more fields")]
)
def test_a_fault_is_traced_to_its_own_file_and_row(lab, row, message):
    save("lab [2]/P02/trial_2.csv", f"time,x,y\n0,1,2\n{row}\n")
    with pytest.raises(hk.HpckitError, match=rf"P02/trial_2\.csv, data row 2.*{message}"):
        hk.read(PATTERN)


def test_empty_lines_do_not_move_rows_between_files(lab):
    expected = hk.read(PATTERN)
    file = Path("lab [2]/P01/trial_2.csv")
    file.write_text(file.read_text().replace("\n", "\n\n"))
    assert hk.read(PATTERN).equals(expected)


def test_side_tables_add_variables(lab):
    save(
        "lab [2]/people.csv",
        "Participants\n\nParticipant;Group\n2;control\n1;coached\nTotal;2\n;\n",
    )
    save("scores.csv", participant=[2, 2, 1, 1], trial=[10, 2, 10, 2], score=[4, 3, None, 1.5])
    dataset = hk.read(PATTERN, variables=["lab [2]/people.csv", "scores.csv"])
    assert dataset["group"].values.tolist() == ["coached", "coached", "control", "control"]
    np.testing.assert_array_equal(dataset["score"], [1.5, np.nan, 3, 4])


def test_a_side_table_in_the_folder_matches_by_file(here):
    for name in "a", "b":
        save(f"data/{name}.csv", x=[1, 2])
    save("data/labels.csv", file=["b.csv", "a.csv"], label=["slow", "fast"])
    assert hk.read("data", variables="data/labels.csv")["label"].values.tolist() == ["fast", "slow"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("participant,group\n1,a\n", "no entry for participant 02"),
        ("participant,group\n1,a\n2,b\n2,c\n", "more than one entry for participant 02"),
        ("who,group\n1,a\n2,b\n", "no column to match"),
        ("participant,score\n1,5.5\n2,#DIV/0!\n", "data row 2, column 'score'"),
    ],
)
def test_side_tables_that_do_not_fit(lab, text, message):
    save("side.csv", text)
    with pytest.raises(hk.HpckitError, match=message):
        hk.read(PATTERN, variables="side.csv")


def test_a_second_stream_is_aligned_across_rates_and_units(lab):
    dataset = hk.read(PATTERN, align="gaze/P{participant}_{trial}.csv")
    assert dataset["channel"].values.tolist() == ["x", "y", "aligned.x"]
    expected = np.outer([2, 10, 4, 20], np.arange(21) / 20).ravel()
    np.testing.assert_allclose(dataset["signal"].sel(channel="aligned.x"), expected)
    for channels in ["aligned.x"], ["aligned.x", "y"]:
        chosen = hk.read(PATTERN, align="gaze/P{participant}_{trial}.csv", channels=channels)
        assert np.array_equal(chosen["signal"], dataset["signal"].sel(channel=channels))


def test_one_recording_may_serve_all_of_a_participants_trials(here):
    save("state.csv", participant="a", trial=[1, 1, 2, 2], time=[1, 2, 7, 8], x=[1, 2, 3, 4])
    save("gaze.csv", participant="a", time=[0, 4, 10], pupil=[0, 8, 20])
    assert hk.read("state.csv", align="gaze.csv")["signal"][:, 1].values.tolist() == [2, 4, 14, 16]


def test_blinks_are_refused_or_filled(here):
    save("state.csv", time=[0, 1, 2], x=[1, 2, 3])
    save("gaze.csv", time=[0, 0.5, 1, 1.5, 2], pupil=[0, 1, None, 3, 4])
    with pytest.raises(hk.HpckitError, match="channel 'pupil', step 1"):
        hk.read("state.csv", align="gaze.csv")
    assert hk.read("state.csv", align="gaze.csv", missing="interpolate")["signal"][1, 1] == 2


@pytest.mark.parametrize(
    "time", [np.arange(60) + 1e9, np.arange(60) * 1000 / 60, np.arange(5) / 60]
)
def test_streams_on_other_clocks_are_refused(here, time):
    save("state.csv", time=np.arange(20) / 20, x=range(20))
    save("gaze.csv", time=time, pupil=range(len(time)))
    with pytest.raises(hk.HpckitError, match="same clock and unit"):
        hk.read("state.csv", align="gaze.csv", missing="interpolate")


def test_a_side_table_may_say_subject_and_spell_out_the_prefix(lab):
    save("side.csv", subject=["P2", "P1"], group=["b", "a"])
    assert hk.read(PATTERN, variables="side.csv")["group"].values.tolist() == list("aabb")
    save("side.csv", subject="P1", trial=[2, 10], score=[5, 6])
    with pytest.raises(hk.HpckitError, match="no entry for subject 02"):
        hk.read(PATTERN, variables="side.csv")


def test_files_that_were_passed_over_are_reported(lab):
    save("lab [2]/P02/trial3.csv", time=[0, 1], x=[1, 2], y=[3, 4])
    assert hk.read(PATTERN).attrs["notes"] == ["1 other file(s) not read: trial3.csv"]
    assert hk.read("lab [2]").attrs["notes"] == ["1 other file(s) not read: README.txt"]


def test_a_path_field_cannot_hide_several_trials(here):
    save("trial_1.csv", trial=[1, 1, 2, 2], x=range(4))
    with pytest.raises(hk.HpckitError, match="would merge"):
        hk.read("trial_{trial}.csv")


def test_files_in_other_units_are_refused(here):
    for unit in "m", "mm":
        save(f"{unit}.csv", f"time,x\ns,{unit}\n0,1\n1,2\n")
    with pytest.raises(hk.HpckitError, match=r"gives x in mm, and .* in m\."):
        hk.read("*.csv")


def test_milliseconds_are_not_taken_for_seconds(here):
    save("state.csv", time=np.arange(200) / 100, x=range(200))
    save("gaze.csv", time=np.arange(2000), pupil=range(2000))
    with pytest.raises(hk.HpckitError, match="same clock and unit"):
        hk.read("state.csv", align="gaze.csv")


def test_rows_that_a_stream_dropped_are_a_gap(here):
    save("state.csv", clock=np.arange(50) / 10, x=range(50))
    save("gaze.csv", gaze_time=np.r_[0:50, 450:500] / 100, pupil=range(100))
    with pytest.raises(hk.HpckitError, match="channel 'pupil', step 6"):
        hk.read("state.csv", align="gaze.csv", time="clock")
    filling = {"align": "gaze.csv", "time": "clock", "missing": "interpolate"}
    with pytest.raises(hk.HpckitError, match="a gap of 38 of its 50 steps"):
        hk.read("state.csv", **filling)
    assert hk.read("state.csv", max_gap=4, **filling)["filled_steps"].item() == 38


def test_a_side_table_that_was_typed_by_hand(here):
    save("data.csv", participant=np.repeat([1, 2, 3], 2), x=[1, 2] * 3)
    typed = {"group": ["Control.", "control", "control"], "arm": list("aAa"), "age": [30, -99, 41]}
    save("side.csv", participant=[1, 2, 3], **typed)
    dataset = hk.read("data.csv", variables="side.csv", na=-99)
    assert dataset["group"].values.tolist() == ["control"] * 3
    assert dataset["arm"].values.tolist() == list("aAa")
    np.testing.assert_array_equal(dataset["age"], [30, np.nan, 41])
