import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import hpckit as hk
from hpckit.formats import numpy_files

CUBE = np.arange(60.0).reshape(4, 5, 3)


@pytest.mark.parametrize("array", [CUBE, np.asfortranarray(CUBE), CUBE.astype(">i2"), CUBE[..., 0]])
def test_npy(here, monkeypatch, array):
    monkeypatch.setattr(numpy_files, "BATCH_VALUES", 45)
    np.save("x.npy", array)
    assert np.array_equal(hk.read("x.npy")["signal"], array.reshape(20, -1))


def test_a_folder_of_npy_has_one_trajectory_in_each(here):
    for trial in 10, 2:
        np.save(f"trial_{trial}.npy", CUBE[0] + trial)
    dataset = hk.read("trial_{trial}.npy")
    assert dataset["trial"].values.tolist() == [2, 10]
    assert np.array_equal(dataset["signal"][5:], CUBE[0] + 10)


def test_npz(here):
    np.savez("ragged.npz", t10=CUBE[0], t2=CUBE[1, :2])
    dataset = hk.read("ragged.npz")
    assert dataset["trajectory"].values.tolist() == ["t2", "t10"]
    assert dataset["n_steps"].values.tolist() == [2, 5]
    np.savez_compressed("stacked.npz", X=CUBE, label=list("abab"))
    assert hk.read("stacked.npz")["label"].values.tolist() == list("abab")
    np.savez("trial_1.npz", pos=CUBE[0], grip=CUBE[0, :, 0], time=np.arange(5) / 2)
    dataset = hk.read("trial_*.npz")
    assert dataset["channel"].values.tolist() == ["pos.0", "pos.1", "pos.2", "grip"]
    assert dataset["time"][-1] == 2


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(("save", "name"), [(np.save, "x.npy"), (np.savez, "x.npz")])
def test_nothing_is_unpickled(here, save, name):
    save(name, np.array([Trap()]))
    with pytest.raises(hk.HpckitError, match="pickled"):
        hk.read(name)
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.hdf5", "x.parquet", "x.ts"])
def test_a_file_of_rubbish_is_one_error(here, name):
    Path(name).write_text("rubbish")
    with pytest.raises(hk.HpckitError, match=name):
        hk.read(name)


def test_uea(here):
    header = "# A comment\n@problemName Toy\n@classLabel true up down\n@data\n"
    Path("x.ts").write_text(header + "1,2,3:4,?,6:up\n\n7:8:down\n")
    dataset = hk.read("x.ts", missing="interpolate")
    assert dataset["signal"].values.tolist() == [[1, 4], [2, 5], [3, 6], [7, 8]]
    assert dataset["label"].values.tolist() == ["up", "down"]
    Path("x.ts").write_text(header + "1,2:3:up\n")
    with pytest.raises(hk.HpckitError, match="line 5"):
        hk.read("x.ts")


def test_robomimic(here):
    with h5py.File("x.hdf5", "w") as file:
        for number in 10, 2:
            file[f"data/demo_{number}/obs/eef_pos"] = CUBE[0] + number
            file[f"data/demo_{number}/obs/camera"] = np.zeros((5, 4, 4, 3), np.uint8)
            file[f"data/demo_{number}/actions"] = CUBE[1, :, :2]
        file["data"].attrs["env_args"] = json.dumps({"env_kwargs": {"control_freq": 20}})
        file["mask/better"] = np.array([b"demo_10"])
    dataset = hk.read("x.hdf5")
    assert dataset["trajectory"].values.tolist() == ["demo_2", "demo_10"]
    assert dataset["channel"].values.tolist() == ["eef_pos.0", "eef_pos.1", "eef_pos.2"]
    assert dataset["better"].values.tolist() == [False, True]
    assert dataset["time"][1] == 0.05
    assert dataset.attrs["notes"][0].startswith("not among the channels: actions.")
    chosen = hk.read("x.hdf5", channels=["actions", "eef_pos.2"])
    assert np.array_equal(
        chosen["signal"][:5], np.column_stack([CUBE[1, :, :2], CUBE[0, :, 2] + 2])
    )


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_lerobot(here, version):
    Path("data/chunk-000").mkdir(parents=True)
    Path("meta/episodes/chunk-000").mkdir(parents=True)
    frames = pd.DataFrame(
        {
            "observation.state": list(CUBE.reshape(20, 3)),
            "observation.images.top": [{"bytes": b"png", "path": "a.png"}] * 20,
            "action": list(-CUBE.reshape(20, 3)[:, :2]),
            "timestamp": np.tile(np.arange(5) / 10, 4),
            "episode_index": np.repeat(range(4), 5),
        }
    )
    episodes = pd.DataFrame(
        {"episode_index": range(4), "tasks": [["lift"], ["push"]] * 2, "length": 5}
    )
    if version == "v2.1":
        for number, rows in frames.groupby("episode_index"):
            rows.to_parquet(f"data/chunk-000/episode_{number:06d}.parquet")
        episodes.to_json("meta/episodes.jsonl", orient="records", lines=True)
    else:
        frames[:15].to_parquet("data/chunk-000/file-000.parquet")
        frames[15:].to_parquet("data/chunk-000/file-001.parquet")
        episodes.to_parquet("meta/episodes/chunk-000/file-000.parquet")
    features = {
        "observation.state": {"dtype": "float32", "shape": [3], "names": {"motors": list("abc")}},
        "observation.images.top": {"dtype": "image", "shape": [4, 4, 3], "names": None},
        "action": {"dtype": "float32", "shape": [2], "names": None},
    }
    Path("meta/info.json").write_text(
        json.dumps({"codebase_version": version, "features": features})
    )

    dataset = hk.read(here)
    assert dataset["channel"].values.tolist() == [f"observation.state.{name}" for name in "abc"]
    assert np.array_equal(dataset["signal"], CUBE.reshape(20, 3))
    assert dataset["task"].values.tolist() == ["lift", "push"] * 2
    assert hk.read(here, channels=["action.1", "c"])["signal"][0].values.tolist() == [-1, 2]
    frames[15:19].to_parquet(max(Path("data/chunk-000").iterdir()))
    with pytest.raises(hk.HpckitError, match="episode 3 has 4 frames"):
        hk.read(here)


def test_real_robomimic(public_data):
    dataset = hk.read(public_data / "robomimic/lift_low_dim.hdf5")
    assert dataset["trajectory"].values.tolist() == ["demo_1", "demo_2", "demo_3"]
    assert dataset["train"].all()
    assert not dataset["valid"].any()
    with h5py.File(public_data / "robomimic/lift_low_dim.hdf5") as file:
        expected = file["data/demo_2/obs/robot0_eef_pos"][:, 2]
    assert np.array_equal(hk.select(dataset, 1)["signal"].sel(channel="robot0_eef_pos.2"), expected)


def test_real_lerobot(public_data):
    dataset = hk.read(public_data / "lerobot")
    assert dict(dataset.sizes) == {"trajectory": 100, "obs": 35_965, "channel": 26}
    last = pd.read_parquet(public_data / "lerobot/data/chunk-000/episode_000099.parquet")
    assert np.array_equal(hk.select(dataset, "99")["signal"], np.stack(last["observation.state"]))


def test_an_npz_with_a_clock_is_one_trial(here):
    np.savez("trial.npz", t=np.arange(5) / 2, pos=CUBE[0], target=np.ones((3, 2)), rate=100)
    dataset = hk.read("trial.npz")
    assert dict(dataset.sizes) == {"trajectory": 1, "obs": 5, "channel": 3}
    assert dataset["rate"] == 100
    assert "'target' left out" in dataset.attrs["notes"][0]


def test_cubes_in_a_folder_are_ambiguous(here):
    np.save("trial_1.npy", CUBE)
    with pytest.raises(hk.HpckitError, match="one trial or many"):
        hk.read("*.npy")
