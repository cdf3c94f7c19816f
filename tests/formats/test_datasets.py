import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import hpckit as hk
from hpckit.formats import spool
from hpckit.store import trajectory_store
from tests.references import walks


@pytest.fixture
def dataset():
    series = walks(4, 2, 9, 2)
    dataset = hk.from_arrays(
        series,
        channels=["x/y", "größe"],
        ids=["b", "a", "007", "7"],
        time=[np.arange(len(s)) / 20 for s in series],
        participant=pd.Categorical(["P1", "P1", "", "P2"]),
        trial=[0, 0, 0, 0],
        score=[1.5, None, 3, 4],
        safe=[False] * 4,
        day=np.array(["2026-01-01", "NaT", "2026-01-03", "2026-01-04"], "M8[ns]"),
        site="lab",
    )
    dataset["score"].attrs["units"] = "points"
    return dataset.assign_attrs(study="pilot")


def test_a_store_gives_back_all_that_was_written(here, dataset):
    hk.write(dataset, "x.zarr")
    xr.testing.assert_identical(hk.read("x.zarr"), dataset)
    plain = xr.open_zarr("x.zarr")
    xr.testing.assert_equal(plain.drop_vars("day"), dataset.drop_vars("day"))
    np.testing.assert_array_equal(plain["day"], dataset["day"])
    assert plain["n_steps"].attrs["sample_dimension"] == "obs"
    assert plain.attrs["hpckit_format_version"] == 1
    assert np.array_equal(hk.dtw_matrix(plain), hk.dtw_matrix(dataset))


@given(
    st.lists(st.integers(1, 30), min_size=1, max_size=12), st.integers(1, 40), st.integers(1, 40)
)
def test_chunks_and_batches_change_neither_data_nor_digest(tmp_path_factory, lengths, chunk, batch):
    folder, series = tmp_path_factory.mktemp("chunks"), [np.arange(n) + n for n in lengths]
    hk.write(series, folder / "whole")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trajectory_store, "_CHUNK_VALUES", chunk * 4)
        patch.setattr("hpckit.store.trajectories.BATCH_VALUES", batch)
        hk.write(series, folder / "cut")
    assert np.array_equal(hk.read(folder / "cut")["signal"][:, 0], np.concatenate(series))
    assert (
        len(
            {
                (folder / n / "zarr.json").read_text().split("xxh3-")[1][:32]
                for n in ("whole", "cut")
            }
        )
        == 1
    )


def test_the_digest_follows_the_content(here, dataset, cli):
    changes = (
        dataset,
        dataset.assign(trial=dataset["trial"] + 1),
        dataset.assign(time=dataset["time"] * 2),
    )
    for number, changed in enumerate([*changes, dataset.assign(signal=-dataset["signal"])]):
        hk.write(changed, f"{number}.zarr")
    assert len({cli("info", f"{number}.zarr")["digest"] for number in range(4)}) == 4


def test_select_keeps_steps_with_their_trajectories(here, dataset):
    hk.write(dataset, "x.zarr")
    series = np.split(dataset["signal"].values, dataset["first_obs"].values[1:])
    for source in dataset, "x.zarr":
        for which in [3, 1], ["7", "a"], [-1, 1], slice(3, None, -2):
            chosen = hk.select(source, which)
            assert chosen["trajectory"].values.tolist() == ["7", "a"]
            assert chosen["participant"].values.tolist() == ["P2", "P1"]
            assert np.array_equal(chosen["signal"], np.concatenate([series[3], series[1]]))
    assert hk.select(dataset, dataset["participant"] == "P1").sizes["trajectory"] == 2


@pytest.mark.parametrize(
    ("which", "message"),
    [
        ([4], "no position 4"),
        (["c"], "no trajectory 'c'"),
        ([True], "1 values for 4"),
        ([1, 1], "used twice"),
        ([], "at least one"),
        ([False] * 4, "no trajectories"),
    ],
)
def test_bad_selections(dataset, which, message):
    with pytest.raises(hk.HpckitError, match=message):
        hk.select(dataset, which)


@pytest.mark.parametrize("which", [[0, 1], [3, 2, 1, 0], 0])
def test_isel_is_caught_before_it_misaligns_the_data(dataset, which):
    with pytest.raises(hk.HpckitError, match=r"hk\.select"):
        hk.dtw_matrix(dataset.isel(trajectory=which))


def test_a_variable_on_obs_is_one_more_channel(dataset):
    wider = hk.read(dataset.assign(speed=dataset["time"] * 3))
    assert np.array_equal(wider["signal"].sel(channel="speed"), dataset["time"] * 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ids": ["a", "a"]}, "'a' is used twice"),
        ({"ids": ["a"]}, "1 ids for 2"),
        ({"channels": ["x", "y"]}, "2 channel names for 1"),
        ({"score": [1, 2, 3]}, "one value for each of the 2"),
        ({"../escape": [1, 2]}, "cannot be named"),
        ({"time": [[0, 1], [1, 1]]}, "increase"),
        ({"time": [0, 1]}, "one array for each"),
    ],
)
def test_bad_labels(options, message):
    with pytest.raises(hk.HpckitError, match=message):
        hk.from_arrays([[1, 2], [3, 4]], **options)


def test_writing_replaces_only_a_store_and_only_when_asked(here, dataset):
    hk.write(dataset, "x.zarr")
    with pytest.raises(hk.HpckitError, match="--overwrite"):
        hk.write(dataset, "x.zarr")
    with pytest.raises(hk.HpckitError, match="NaN"):
        hk.write([[np.nan]], "x.zarr", overwrite=True)
    hk.write("x.zarr", "x.zarr", overwrite=True)
    xr.testing.assert_identical(hk.read("x.zarr"), dataset)
    assert [path.name for path in here.iterdir()] == ["x.zarr"]
    with pytest.raises(hk.HpckitError, match="will not replace"):
        hk.write(dataset, here, overwrite=True)


@pytest.mark.parametrize("chunk", ["signal/c/0/0", "trial/c/0", "time/c/0"])
@pytest.mark.parametrize("lost", [False, True])
def test_damage_to_a_store_is_reported(here, dataset, chunk, lost):
    hk.write(dataset, "x.zarr")
    file = Path("x.zarr", chunk)
    file.unlink() if lost else file.write_bytes(b"\1" + file.read_bytes()[1:])
    with pytest.raises(hk.HpckitError, match="damaged"):
        hk.read("x.zarr", missing="interpolate")


def test_a_newer_format_is_refused(here, dataset):
    hk.write(dataset, "x.zarr")
    group = json.loads(Path("x.zarr/zarr.json").read_text())
    group["attributes"]["hpckit_format_version"] += 1
    Path("x.zarr/zarr.json").write_text(json.dumps(group))
    with pytest.raises(hk.HpckitError, match="Upgrade hpckit"):
        hk.read("x.zarr")


@given(st.lists(st.integers(0, 9), min_size=1, max_size=80), st.integers(1, 20))
def test_the_spool_sorts_stably_on_disk(owners, batch):
    owners = np.unique(owners, return_inverse=True)[1]
    rows, owner_spool = spool.Spool(None, 2), spool.Spool(None, dtype=np.int32)
    values = np.arange(2 * len(owners)).reshape(-1, 2)
    rows.append(values)
    owner_spool.append(owners)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spool, "BATCH_VALUES", batch)
        grouped = rows.grouped(owner_spool, np.bincount(owners))
    assert np.array_equal(grouped[:], values[np.argsort(owners, kind="stable")])


def test_labelled_inputs_are_matched_by_label():
    score = pd.Series({"c": 3, "a": 1, "b": 2})
    dataset = hk.from_arrays(np.eye(3), ids=list("abc"), score=score, hand=["left", np.nan, pd.NA])
    assert dataset["score"].values.tolist() == [1, 2, 3]
    assert dataset["hand"].values.tolist() == ["left", "", ""]
    assert hk.select(hk.select(dataset, [2, 1, 0]), dataset["score"] > 2)["trajectory"] == "c"

    coordinates = {"trajectory": ["a", "b"], "channel": ["x", "y"]}
    cube = xr.DataArray(
        np.arange(12).reshape(2, 3, 2) ** 2, coordinates, ["trajectory", "time", "channel"]
    )
    matrix = hk.dtw_matrix(cube, cube.sel(channel=["y", "x"]).transpose())
    assert matrix.sel(row="b", col="b") == 0
    weighted = hk.dtw_matrix(cube, weights=pd.Series({"y": 0, "x": 1}))
    np.testing.assert_allclose(weighted, hk.dtw_matrix(cube, channels="x"))


def test_parts_and_shuffles_of_a_dataset_are_refused(dataset):
    with pytest.raises(hk.HpckitError, match="whole Dataset"):
        hk.dtw_matrix(dataset["signal"])
    with pytest.raises(hk.HpckitError, match="does not rise"):
        hk.dtw_matrix(dataset.sortby("time"))


@pytest.mark.parametrize(
    ("out", "message"), [("x.zarr/d.zarr", "inside the store"), ("d.csv", "export")]
)
def test_outputs_that_would_mislead(here, dataset, out, message):
    hk.write(dataset, "x.zarr")
    with pytest.raises(hk.HpckitError, match=message):
        hk.dtw_matrix("x.zarr", out=out)


def test_a_write_that_was_killed_between_its_renames_loses_nothing(here, dataset):
    hk.write(dataset, "x.zarr")
    Path("x.zarr").rename(".x.zarr.old")
    with pytest.raises(hk.HpckitError, match="exists"):
        hk.write(dataset, "x.zarr")
    xr.testing.assert_identical(hk.read("x.zarr"), dataset)
