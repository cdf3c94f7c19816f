"""Every registered format and dialect keeps the same rules."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hpckit as hk
from hpckit.formats import Episode, Format
from hpckit.formats.dialects import DIALECTS
from hpckit.formats.sources import files_of, find_source
from hpckit.registry import FORMATS
from hpckit.store.trial_store import Trial, TrialStore

INPUTS = Path(__file__).parent / "inputs"
STEPS = np.random.default_rng(0).normal(size=(3, 5, 2)).round(3)
"""What every sample of a format holds, as (trajectory, time, channel)."""
TIME = np.arange(5) / 4
TABLE = pd.DataFrame(STEPS.reshape(-1, 2), columns=["x", "y"]).assign(
    trial=np.repeat([0, 1, 2], 5), time=np.tile(TIME, 3)
)
EVERY_FORMAT = list(dict.fromkeys([*FORMATS.names(), "jsonl"]))


@pytest.fixture(autouse=True)
def outside_format(here, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "plugin")
    monkeypatch.setitem(FORMATS._targets, "jsonl", "hpckit_example.format:JsonLines")


def save_uea(path):
    cases = (":".join(",".join(map(str, channel)) for channel in steps.T) for steps in STEPS)
    Path(path).write_text("\n".join(["@data", *cases]))


def save_robomimic(path):
    with h5py.File(path, "w") as file:
        for number, steps in enumerate(STEPS):
            file[f"data/demo_{number}/obs/position"] = steps


def save_lerobot(path):
    for part in "data", "meta":
        Path(path, part).mkdir(parents=True)
    frames = TABLE.rename(columns={"trial": "episode_index", "time": "timestamp"})
    frames["observation.state"] = list(STEPS.reshape(-1, 2))
    frames.to_parquet(f"{path}/data/file-000.parquet")
    features = {"observation.state": {"dtype": "float64", "shape": [2]}}
    info = {"codebase_version": "v3.0", "features": features}
    Path(path, "meta/info.json").write_text(json.dumps(info))


def save_flown_trials(path):
    store = TrialStore(path)
    with store.opened() as connection:
        for number, (x, y) in enumerate(STEPS.swapaxes(1, 2)):
            store.insert(Trial("P1", number, {}), {"time": TIME, "x": x, "y": y}, connection)


def save_json_lines(path, steps=STEPS, **changes):
    shared = {"channels": ["x", "y"], "time": TIME.tolist(), **changes}
    rows = ({"id": k, "values": values.tolist(), **shared} for k, values in enumerate(steps))
    Path(path).write_text("\n".join(map(json.dumps, rows)))


SAMPLES = {
    "text": ("sample.csv", lambda path: TABLE.to_csv(path, index=False)),
    "parquet": ("sample.parquet", TABLE.to_parquet),
    "numpy": ("sample.npy", lambda path: np.save(path, STEPS)),
    "uea": ("sample.ts", save_uea),
    "robomimic": ("sample.hdf5", save_robomimic),
    "lerobot": ("sample", save_lerobot),
    "flown_trials": ("sample.db", save_flown_trials),
    "jsonl": ("sample.jsonl", save_json_lines),
}
DIALECT_SAMPLES = {
    "deeplabcut": ("deeplabcut-two-parts.csv", {}),
    "vicon": ("vicon.csv", {"missing": "interpolate"}),
    "opensim": ("opensim.mot", {}),
    "qualtrics": ("survey-trials.csv", {"variables": str(INPUTS / "survey.csv")}),
    "sleap": ("sleap-two-tracks.csv", {}),
    "mousetrap": ("mousetrap-lists.csv", {}),
    "ucr": ("Toy_TRAIN.tsv", {}),
}


def sample_of(name):
    assert name in SAMPLES, f"Add a sample of the format {name!r} to SAMPLES."
    path, save = SAMPLES[name]
    save(path)
    return path


def read_three_ways(cli, source, **options):
    in_python = hk.read(source, **options)
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    cli("import", source, *flags, "-o", "verb.zarr")
    step = {"run": "import", "source": str(source), **options}
    hk.run({"output": "job", "steps": {"data": step}})
    for store in "verb.zarr", "job/data.zarr":
        xr.testing.assert_equal(hk.read(store), in_python)
    return in_python


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_python_the_verb_and_a_job_read_the_same(cli, name):
    path = sample_of(name)
    assert type(find_source([path]).format) is FORMATS[name]
    dataset = read_three_ways(cli, path)
    assert dataset["n_steps"].values.tolist() == [5, 5, 5]
    assert np.array_equal(dataset["signal"], STEPS.reshape(-1, 2))
    contents = [Path(path)] if Path(path).is_file() else Path(path).rglob("*.*")
    assert set(files_of(path)) == set(contents)


@pytest.mark.parametrize("name", DIALECTS.names())
def test_each_dialect_reads_the_same_three_ways(cli, name):
    assert name in DIALECT_SAMPLES, f"Add a sample of the dialect {name!r} to DIALECT_SAMPLES."
    file, options = DIALECT_SAMPLES[name]
    read_three_ways(cli, INPUTS / file, **options)


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_a_format_is_listed_found_in_folders_and_refuses_damage(name):
    path, declared = Path(sample_of(name)), FORMATS[name]
    Path("unknown.xyz").touch()
    with pytest.raises(hk.HpckitError, match="not in a known format") as refusal:
        hk.read("unknown.xyz")
    assert all(word in str(refusal.value) for word in (declared.title, *declared.suffixes))
    if not declared.is_whole_dataset:
        assert find_source(["."]).files[0].path == path
    for file in files_of(str(path)):
        file.write_bytes(b"\xff" + file.read_bytes()[:20])
    with pytest.raises(hk.HpckitError, match="sample"):
        hk.read(path)


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_what_can_be_written_reads_back_and_the_rest_is_refused(cli, name):
    format = FORMATS[name]()
    ragged = [STEPS[0], STEPS[1, :2], STEPS[2]]
    times = [TIME[: len(steps)] for steps in ragged]
    dataset = hk.from_arrays(ragged, channels=["x", "y"], time=times, group=["a", "b", "a"])
    for path in (Path(f"written{suffix}") for suffix in format.suffixes):
        if not format.can_write:
            with pytest.raises(hk.HpckitError, match="not a"):
                hk.write(dataset, path)
            continue
        hk.write(dataset, path)
        xr.testing.assert_equal(hk.read(path), dataset)
        with pytest.raises(hk.HpckitError, match="exists"):
            hk.write(dataset, path)
        with pytest.raises(hk.HpckitError, match="appended"):
            hk.write(dataset, path, append=True)
        cli("import", path, "--where", "group=a", "-o", f"part{path.suffix}")
        xr.testing.assert_equal(hk.read(f"part{path.suffix}"), hk.select(dataset, [0, 2]))


def test_a_write_that_fails_leaves_nothing(here):
    with pytest.raises(hk.HpckitError, match="missing"):
        hk.write([[0.0, np.nan, 1.0]], "out.jsonl")
    assert not list(here.iterdir())


def test_times_are_written_in_seconds():
    hk.write(TABLE.rename(columns={"time": "time_ms"}), "out.jsonl")
    assert np.allclose(hk.read("out.jsonl")["time"][:5], TIME / 1000)


def test_an_outside_format_gets_patterns_side_tables_gaps_and_compression():
    with_gap = STEPS.copy()
    with_gap[0, 2, 0] = np.nan
    for person in "P1", "P2":
        save_json_lines("plain", with_gap)
        with open("plain", "rb") as plain, gzip.open(f"{person}.jsonl.gz", "wb") as packed:
            shutil.copyfileobj(plain, packed)
    Path("people.csv").write_text("participant,age\nP2,40\nP1,30\n")
    dataset = hk.read("{participant}.jsonl.gz", variables="people.csv", missing="interpolate")
    assert dataset["trajectory"].values.tolist()[2:4] == ["P1/2", "P2/0"]
    assert dataset["age"].values.tolist() == [30] * 3 + [40] * 3
    assert dataset["signal"][2, 0] == pytest.approx(STEPS[0, [1, 3], 0].mean())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"channels": ["x"]}, "2 channels, and 1 names"),
        ({"time": [0, 1]}, "5 steps, and 2 times"),
        ({"time": None}, "only one of 'b/0' and 'a/0' has times"),
    ],
)
def test_episodes_that_do_not_fit_are_refused(changes, message):
    save_json_lines("a.jsonl")
    save_json_lines("b.jsonl", **changes)
    with pytest.raises(hk.HpckitError, match=message):
        hk.read("*.jsonl")


class MarkedText(Format):
    title = "marked text"
    suffixes = (".csv",)

    def recognises(self, file):
        with file.open() as stream:
            return super().recognises(file) and stream.read(6) == b"marked"

    def episodes(self, file, options):
        yield Episode("", [1.0, 2.0], ["level"])


def test_a_later_format_may_claim_some_files_of_an_earlier_ones_suffix(monkeypatch):
    monkeypatch.setitem(FORMATS._targets, "marked", f"{__name__}:MarkedText")
    Path("marked.csv").write_text("marked")
    assert hk.read("marked.csv")["channel"].values.tolist() == ["level"]
    assert hk.read(sample_of("text"))["channel"].values.tolist() == ["x", "y"]


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import hpckit.cli.app", "numpy pandas h5py pyarrow"),
        ("from hpckit.registry import FORMATS; FORMATS.all()", "pandas h5py pyarrow xarray"),
        ("import hpckit; hpckit.read('sample.csv')", "h5py pyarrow.parquet"),
    ],
)
def test_a_library_is_imported_only_to_read_its_format(code, unwanted):
    sample_of("text")
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert not set(imported.split()) & set(unwanted.split())
