import io
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

import hpckit as hk
from hpckit.formats.tables import delimited

CLEAN = """\
participant,trial,time,x,y,score,mode
P1,1,0.0,1.5,1200.25,90,manual
P1,1,0.5,-1.25,2.5,90,manual
P1,1,1.0,0.75,3.5,90,manual
P2,1,0.0,3.5,2.25,75.5,shared
P2,1,0.5,4.5,2.5,75.5,shared
"""
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture(params=["one chunk", "many chunks"])
def read(here, request, monkeypatch):
    if request.param == "many chunks":
        monkeypatch.setattr(delimited, "_CHUNK_VALUES", 0)

    def read(text, **options):
        Path("table.csv").write_bytes(text.encode(options.get("encoding", "utf-8")))
        return hk.read("table.csv", **options)

    return read


def ids(dataset):
    return dataset["trajectory"].values.tolist()


def channel(dataset, name):
    return dataset["signal"].sel(channel=name).values.tolist()


def test_each_column_finds_its_role(read):
    dataset = read(CLEAN)
    assert ids(dataset) == ["P1/1", "P2/1"]
    assert dataset["channel"].values.tolist() == ["x", "y"]
    assert channel(dataset, "x") == [1.5, -1.25, 0.75, 3.5, 4.5]
    assert dataset["time"].values.tolist() == [0, 0.5, 1, 0, 0.5]
    assert dataset["score"].values.tolist() == [90, 75.5]
    assert dataset["trial"].values.tolist() == [1, 1]
    assert dataset["mode"].values.tolist() == ["manual", "shared"]


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before commas": CLEAN.replace(",", " ,"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "old Mac with a title": ("Reaching\n\nstudy\n\n" + CLEAN).replace("\n", "\r"),
    "title": "Reaching study\n\n" + CLEAN,
    "title from a spreadsheet": "Reaching study,,,,,,\n,,,,,,\n" + CLEAN,
    "export details": "Rate,20\nDevice,mouse\n# a comment\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "group names": "who,,clock,position,,result,\n" + CLEAN,
    "units": f"{HEADER}\n,,s,m,m,points,\n{BODY}",
    "empty rows": CLEAN.replace("manual\n", "manual\n\n,,,,,,\n   \n") + ",,,,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "capitals": HEADER.title().replace("X,Y", "x,y") + "\n" + BODY,
    "trial as 1.0": CLEAN.replace(",1,0.5", ",1.0,0.5"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "rows reversed": "\n".join([HEADER, *BODY.splitlines()[::-1]]),
    "rows interleaved": "\n".join([HEADER, *sorted(BODY.splitlines(), key=lambda row: row[5:8])]),
    "score on the last row only": CLEAN.replace(",90,", ",,", 2),
    "pandas index": pd.read_csv(io.StringIO(CLEAN)).to_csv(),
    "frame counter": pd.read_csv(io.StringIO(CLEAN)).to_csv(index_label="Frame"),
}


@pytest.mark.parametrize("name", SAME)
def test_files_as_people_save_them(read, name):
    xr.testing.assert_equal(read(SAME[name]), read(CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (CLEAN.replace("4.5", "#DIV/0!"), r"data row 5, column 'x': '#DIV/0!' is not a number"),
        (CLEAN.replace("1200.25", '"1,200.25"'), "'1,200.25' is not a number"),
        (re.sub(r"(\d),(\d+\.\d+),(90|75)", r"\1,\2 mm,\3", CLEAN), "mm' is not a number"),
        (CLEAN.replace("4.5", "NA"), "Trajectory 'P2/1', channel 'x', step 1"),
        (CLEAN.replace("4.5", "inf"), "step 1: the value is infinite"),
        (CLEAN.replace("P2,1,0.5", "P2,1,"), "data row 5: the time in column 'time' is missing"),
        (CLEAN.replace("P2,1,0.5", "P2,,0.5"), "data row 5: the id column 'trial' is empty"),
        (CLEAN.replace("P2,1,0.5", "p2,1,0.5"), "both 'P2/1' and 'p2/1'"),
        (CLEAN.replace("manual", "Manual", 1), "Spell them alike"),
        (CLEAN + "Total,5,2,9,1211,421,\n", "summary row"),
        (CLEAN.replace("x,y", "x,x"), "2 columns named 'x'"),
        (CLEAN.replace("1200.25", "1,200.25"), "row 1.*more fields"),
        (CLEAN.replace("4.5,2.5", "4,5,2,5"), "row 5: there are more fields|line 6, saw 9"),
        (CLEAN.replace("0.75,3.5", "0,75,3,5"), "row 3: there are more fields|line 4, saw 9"),
        (CLEAN.replace("75.5,shared", '75.5,"shared', 1), "EOF inside string"),
        (CLEAN[:-18], "channel 'y', step 1"),
        ("time;x\n0;1,250\n1;2,500\n", "decimals or thousands"),
        ("id,x\n1,5\n2,6\n", "each row has its own id"),
        ("time,x\n0,5\n1,5\n", "no column of numbers changes"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(hk.HpckitError, match=message):
        read(text)


@pytest.mark.parametrize(
    "suffix", ["csv.gz", "csv.bz2", "csv.xz", "csv.zip", "csv.zst", "TSV", "parquet"]
)
def test_formats_and_compression(read, suffix):
    frame, path = pd.read_csv(io.StringIO(CLEAN)), f"other.{suffix}"
    if suffix == "parquet":
        frame.to_parquet(path, compression="zstd")
    elif suffix == "csv.zst":
        with pa.output_stream(path) as stream:
            stream.write(CLEAN.encode())
    else:
        frame.to_csv(path, index=False, sep="\t" if suffix == "TSV" else ",")
    xr.testing.assert_equal(hk.read(path), read(CLEAN))
    if suffix != "TSV":
        Path(path).write_bytes(Path(path).read_bytes()[:-30])
        with pytest.raises(hk.HpckitError, match=f"{path} cannot be read"):
            hk.read(path)


def test_a_dataframe_reads_like_its_file(read):
    frame = pd.read_csv(io.StringIO(CLEAN))
    for form in frame, frame.set_index(["participant", "trial"]), frame.convert_dtypes():
        xr.testing.assert_equal(hk.read(form), read(CLEAN))


def test_another_encoding_is_named_and_not_guessed(read):
    text = CLEAN.replace("manual", "händisch")
    assert read(text, encoding="utf-16")["mode"][0] == "händisch"
    with pytest.raises(hk.HpckitError, match="--encoding"):
        hk.read("table.csv")


def test_ids_are_text_in_natural_order(read):
    names = ["trial_10", "7", "trial_2", "NA", "007"]
    dataset = read("id,x\n" + "".join(f"{name},{x}\n" for name in names for x in (1, 2)))
    assert ids(dataset) == ["007", "7", "NA", "trial_2", "trial_10"]


def test_variables_keep_their_spelling(read):
    rows = [("a", "007", "None", "True", 1), ("b", "12", "Low", "False", "A")]
    lines = [f"{name},{x},{','.join(map(str, rest))}\n" for name, *rest in rows for x in (1, 2)]
    dataset = read("trajectory,x,code,help,safe,level\n" + "".join(lines))
    assert dataset["code"].values.tolist() == ["007", "12"]
    assert dataset["help"].values.tolist() == ["None", "Low"]
    assert dataset["safe"].dtype == bool
    assert dataset["level"].values.tolist() == ["1", "A"]


def test_trials_of_different_participants_never_merge(read):
    with pytest.raises(hk.HpckitError, match="--id participant,trial"):
        read(CLEAN, id="trial")
    with pytest.raises(hk.HpckitError, match="time 0 more than once"):
        read(CLEAN.replace("participant", "who"))
    with pytest.raises(hk.HpckitError, match=r"participant P. and of participant P."):
        read(CLEAN, id="trial", time="none")
    assert ids(read(CLEAN.replace("participant", "who"), id="WHO,trial")) == ["P1/1", "P2/1"]


def test_chosen_channels_may_be_constant_and_spare_a_damaged_column(read):
    dataset = read(CLEAN.replace("4.5", "oops"), channels=["score", "Y"])
    assert dataset["channel"].values.tolist() == ["score", "y"]
    with pytest.raises(hk.HpckitError, match="Did you mean 'score'"):
        read(CLEAN, channels="scor")


def test_changing_text_is_left_out_and_reported(read):
    dataset = read(CLEAN.replace("manual", "hover", 1))
    assert "mode" not in dataset
    assert "'mode' left out" in dataset.attrs["notes"][0]


def test_a_quoted_value_may_span_lines(read):
    note = "first line\n" * 9 + "last, line"
    assert read(CLEAN.replace("manual", f'"{note}"'))["mode"].values.tolist() == [note, "shared"]


def test_gaps_are_filled_in_time(read):
    dataset = read("time,x,y\n0,0,\n1,,5\n4,8,inf\n5,9,9\n", missing="interpolate")
    assert (channel(dataset, "x"), channel(dataset, "y")) == ([0, 2, 8, 9], [5, 5, 8, 9])


def test_without_time_an_empty_row_is_a_missing_step(read):
    text = "x,y\n0,0\n,\n,\n,\n4,8\n,\n,\n,\n"
    with pytest.raises(hk.HpckitError, match="step 1"):
        read(text)
    assert channel(read(text, missing="interpolate"), "y") == [0, 2, 4, 6, 8]


@pytest.mark.parametrize("text", ["1.5,2\n3,4\n", "0,1\n1.5,2\n3,4\n", "# 0 1\n1.5 2\n3 4\n"])
def test_tables_without_names(read, text):
    assert read(text)["signal"].values.tolist() == [[1.5, 2], [3, 4]]


def test_without_names_neither_a_title_nor_a_spoiled_row_is_the_header(read):
    rows = "1.5,9,2,7\n3,4,1,1\n5,6,2,2\n"
    assert read("Reaching,,,\n,,,\n" + rows)["signal"].shape == (3, 4)
    assert ids(read("# Exported on Monday\n" + rows)) == ["table"]
    with pytest.raises(hk.HpckitError, match="data row 1, column '3'"):
        read(rows.replace("7", "#REF!"))


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-01-31 10:00:{}",
        "2024-01-31T10:00:{}+01:00",
        "31/01/2024 10:00:{}",
        "1/31/2024 10:00:{}",
        "01.02.2024 10:00:{}",
        "2024/01/31 10:00:{}",
        "31 Jan 2024 10:00:{}",
        "10:00:{}",
        "00:{}",
    ],
)
def test_dates_and_times_of_day_become_seconds(read, spelling):
    rows = [
        f"{spelling.format(second)},{x}\n" for x, second in enumerate(["01", "00.250", "02.500"])
    ]
    dataset = read("Timestamp,x\n" + "".join(rows))
    assert channel(dataset, "x") == [1, 0, 2]
    np.testing.assert_allclose(np.diff(dataset["time"]), [0.75, 1.5])


def test_an_ambiguous_date_needs_its_format(read):
    text = "time,x\n01/02/2024,1\n02/02/2024,2\n"
    with pytest.raises(hk.HpckitError, match="--time-format"):
        read(text)
    assert np.diff(read(text, time_format="%d/%m/%Y")["time"]) == 86400


@pytest.mark.parametrize("shuffled", [False, True])
def test_import_memory_follows_the_chunk(here, monkeypatch, shuffled):
    for module in "store.trajectories", "formats.spool":
        monkeypatch.setattr(f"hpckit.{module}.BATCH_VALUES", 20_000)
    monkeypatch.setattr("hpckit.store.trajectory_store._CHUNK_VALUES", 20_000)
    monkeypatch.setattr(delimited, "_CHUNK_VALUES", 10_000)
    peaks = []
    for rows in 100_000, 100_000, 400_000:
        step = np.random.default_rng(0).permutation(rows) if shuffled else np.arange(rows)
        columns = {"trial": step // 1000, "time": step % 1000, "x": step, "y": -step, "z": step % 7}
        pd.DataFrame(columns).to_csv("big.csv", index=False)
        tracemalloc.start()
        hk.write("big.csv", "big.zarr", overwrite=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert np.array_equal(hk.read("big.zarr")["signal"][:, 0], np.arange(rows))
    assert peaks[2] < 1.3 * peaks[1]


def test_a_clock_that_starts_again_is_refused_even_if_no_time_repeats(read):
    time = np.tile(np.arange(10.0), 2) + np.random.default_rng(0).uniform(0, 0.1, 20)
    with pytest.raises(hk.HpckitError, match="clock starts again after step 9"):
        read(pd.DataFrame({"time": time, "x": range(20)}).to_csv(index=False))


@pytest.mark.parametrize(
    "times",
    [
        "23:59:58.5 23:59:59.5 00:00:00.5 00:00:01.5",
        "59:58.5 59:59.5 00:00.5 00:01.5",
        "65534 65535 0 1",
    ],
)
def test_a_clock_that_wraps_is_refused(read, times):
    text = "time,x\n" + "".join(f"{time},{x}\n" for x, time in enumerate(times.split()))
    with pytest.raises(hk.HpckitError, match="clock starts again"):
        read(text)
    assert channel(read(text, time="none"), "x") == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "order",
    [np.roll(range(40), 15), np.arange(40).reshape(-1, 2)[:, ::-1].ravel(), np.r_[1:20, 0, 20:40]],
)
def test_rows_that_are_merely_out_of_order_are_sorted(read, order):
    text = pd.DataFrame({"time": order / 10, "x": order}).to_csv(index=False)
    assert channel(read(text), "x") == list(range(40))


@pytest.mark.parametrize("conditions", [["slow", "fast"], [1, 2]])
def test_trial_numbers_that_restart_in_each_condition_never_merge(read, conditions):
    columns = {"condition": np.repeat(conditions, 8), "trial": np.tile(np.repeat([1, 2], 4), 2)}
    text = pd.DataFrame({**columns, "time": range(16), "x": np.arange(16) % 5}).to_csv(index=False)
    with pytest.raises(hk.HpckitError, match="--id condition,trial"):
        read(text)
    assert read(text, id="condition,trial").sizes["trajectory"] == 4


@pytest.mark.parametrize(
    "name", ["Recording timestamp", "trial_time", "Time (µs)", "ms", "Timestamp (UTC)"]
)
def test_clocks_by_other_names_are_not_channels(read, name):
    dataset = read(f"{name},x,time_to_contact,reaction_time\n0,5,9,3\n1,2,8,3\n2,7,7,3\n")
    assert dataset["channel"].values.tolist() == ["x", "time_to_contact"]
    assert dataset.attrs["time_column"] == name
    assert dataset["reaction_time"] == 3


@pytest.mark.parametrize("first", ["0.0,NaN,1.5", "0.0,,1.5"])
def test_a_gap_does_not_turn_the_first_row_into_a_header(read, first):
    assert read(f"{first}\n0.1,2,3\n0.2,4,5\n0.3,4,6\n", missing="interpolate").sizes["obs"] == 4


def test_gaps_that_leave_no_mark(read):
    with pytest.raises(hk.HpckitError, match="step 2"):
        read("x\n1\n2\n\n4\n\n")
    with pytest.raises(hk.HpckitError, match="row 2: a field is missing"):
        read("x y z\n1 2 3\n4   6\n7 8 9\n1 1 1\n", missing="interpolate")


def test_markers_of_missing_values(read):
    dataset = read("time,x\n0,0\n1,.\n2,-9999\n3,6\n", na=[".", -9999], missing="interpolate")
    assert channel(dataset, "x") == [0, 2, 4, 6]
    assert hk.read([[0, -9999, 4]], na=-9999, missing="interpolate")["signal"][1] == 2


def test_a_dataframe_for_each_trial_has_its_columns_sorted_out():
    frame = pd.DataFrame({"trial": [7, 7, 9, 9], "time": [0, 1, 50, 51], "x": [1, 2, 1, 2]})
    trials = [rows for _, rows in frame.groupby("trial")]
    assert not hk.dtw_matrix(trials).values.any()
    assert hk.read(trials)["trial"].values.tolist() == [7, 9]
    assert hk.read(frame.set_index("time", drop=False).assign(note=pd.NA)).sizes["obs"] == 4
