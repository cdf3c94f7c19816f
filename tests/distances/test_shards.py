"""Large matrices keep many tiles in each file."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st

import hpckit as hk
from hpckit.distances import tiling
from hpckit.distances.dtw import Dtw
from hpckit.distances.metrics.dtw import DtwMetric
from hpckit.distances.tiles import TilePlan
from hpckit.engine import work
from hpckit.store import integrity, shards
from hpckit.store.result_store import ResultStore
from tests.distances.test_scale import unread
from tests.references import walks

COMMAND = "distances", "x.zarr", "-o", "d.zarr"


@pytest.fixture
def dataset(here, monkeypatch):
    """75 trajectories in x.zarr: 5 x 5 tiles, 15 of them computed, in 2 x 2 files."""
    monkeypatch.setattr(tiling, "_MAX_TILE_VALUES", 256)
    monkeypatch.setattr(shards, "_MAX_FILES", 6)
    dataset = hk.from_arrays(walks(75, 5, 20, 2), group=np.arange(75) % 7)
    hk.write(dataset, "x.zarr")
    return dataset


@pytest.fixture
def computed(monkeypatch):
    """The tiles that are computed. A None that a test puts first stops the run after 4."""
    blocks, tile = [], TilePlan.tile

    def counting(plan, block):
        if blocks[:1] == [None] and len(blocks) == 5:
            raise hk.HpckitError("stopped")
        blocks.append(block)
        return tile(plan, block)

    monkeypatch.setattr(TilePlan, "tile", counting)
    return blocks


def stored():
    return xr.open_zarr("d.zarr")["distance"].values


def files():
    return sorted(path.name for path in Path("d.zarr/distance").glob("c/*/*"))


@given(st.integers(1, 500_000), st.integers(1, 5_000))
def test_no_grid_needs_20000_files_and_folders(rows, columns):
    down, across = shards.span_for((rows, columns))
    assert -(-rows // down) * (-(-columns // across) + 1) < 20_000
    assert (down, across) == (1, 1) or rows * (columns + 1) > 17_000


def test_a_million_trajectories():
    side, measure = unread(np.full(1_000_000, 160)), Dtw(DtwMetric(), None)
    assert 10_000 < shards.file_count(tiling.Tiling.plan(measure, side, None, 1000).grid) < 17_000


@pytest.mark.parametrize(
    "options", [{}, {"dtype": "float32"}, {"other": walks(40, 5, 20, 2)}, {"workers": 2}]
)
def test_hpckit_and_plain_xarray_read_the_same_bits(dataset, options):
    options = dict(options)
    sides = [dataset.drop_vars("group"), *filter(None, [options.pop("other", None)])]
    expected = hk.dtw_matrix(*sides, dtype=options.get("dtype", "float64"))
    assert np.array_equal(hk.dtw_matrix(*sides, out="d.zarr", **options), expected)
    assert np.array_equal(stored(), expected)
    assert zarr.open_array("d.zarr/distance").shards
    assert len(files()) <= 4


def test_a_run_resumes_within_a_file(dataset, cli, cli_error, computed):
    computed.append(None)
    assert "stopped" in cli_error(*COMMAND, "--threads", 1)
    assert all(name.endswith(".partial") for name in files())
    before = computed[1:]
    computed.clear()
    cli(*COMMAND)
    assert len({*before, *computed}) == len(before) + len(computed) == 15
    assert files() == ["0", "0", "1", "1"]
    assert np.array_equal(stored(), hk.dtw_matrix(dataset))


def test_a_torn_tile_of_a_draft_is_computed_again(dataset, cli, cli_error, computed):
    computed.append(None)
    cli_error(*COMMAND, "--threads", 1)
    draft = next(Path("d.zarr/distance").glob("c/*/*.partial"))
    draft.write_bytes(bytes(100) + draft.read_bytes()[100:])
    computed.clear()
    cli(*COMMAND)
    assert len(computed) == 15 - 4 + 1
    assert np.array_equal(stored(), hk.dtw_matrix(dataset))


def test_two_attempts_at_a_shard_share_no_file(tmp_path):
    first, second = (shards.Draft(tmp_path / "0", (1, 2), (2, 2), np.dtype("f8")) for _ in "12")
    first.add((0, 0), np.ones((2, 2)))
    second.take_over()
    assert (0, 0) in second
    for draft in second, first:
        draft.add((0, 1), np.ones((2, 2)))
        draft.finish()
    assert [path.name for path in tmp_path.iterdir()] == ["0"]
    assert shards.is_intact_shard(tmp_path / "0", 2)


@pytest.mark.parametrize("damage", ["delete", "flip", "truncate", "index"])
def test_damage_is_named_and_mended(dataset, cli, cli_error, damage):
    cli(*COMMAND)
    expected, shard = stored(), Path("d.zarr/distance/c/0/1")
    data = shard.read_bytes()
    shard.unlink()
    if damage != "delete":
        ways = {"flip": b"?" + data[1:], "truncate": data[:99], "index": data[:-9] + bytes(9)}
        shard.write_bytes(ways[damage])
    assert "distance/c/0/1" in cli_error("export", "d.zarr", "-o", "d.csv")
    assert cli(*COMMAND)["tasks"] == {"computed": 6, "reused": 9}
    assert np.array_equal(stored(), expected)


def test_an_edit_in_place_changes_the_fingerprint(dataset, cli):
    cli(*COMMAND)
    fingerprints = set()
    for value in 1, 2:
        zarr.open_array("d.zarr/distance", mode="r+")[0, 1] = value
        fingerprints.add(integrity.fingerprint(Path("d.zarr")))
    assert len(fingerprints) == 2


def test_a_matrix_of_single_tiles_extends_into_shards(dataset):
    hk.dtw_matrix(hk.select(dataset, np.arange(30)), out="d.zarr", scale="none")
    assert zarr.open_array("d.zarr/distance").shards is None
    for count in 60, 75:
        part = hk.select(dataset, np.arange(count))
        extended = hk.dtw_matrix(part, out="d.zarr", scale="none", extend=True)
        assert np.array_equal(extended, hk.dtw_matrix(part, scale="none"))


def test_a_matrix_of_single_tiles_resumes_as_such(dataset, cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shards, "_MAX_FILES", 1000)
        cli(*COMMAND)
    shutil.rmtree("d.zarr/distance/c/4")
    assert cli(*COMMAND)["tasks"] == {"computed": 5, "reused": 10}
    assert np.array_equal(stored(), hk.dtw_matrix(dataset))


@pytest.mark.parametrize("sides", [1, 2])
def test_the_partial_sums_of_groups(dataset, sides):
    expected = hk.mmd_matrix(*[dataset] * sides, by="group")
    assert np.array_equal(hk.mmd_matrix(*[dataset] * sides, by="group", out="d.zarr"), expected)


def test_the_parts_of_other_results_are_bundled_and_resume(dataset, cli, cli_error, monkeypatch):
    monkeypatch.setattr(work, "_MAX_LOOSE_PARTS", 5)
    monkeypatch.setattr(work, "_PARTS_IN_BUNDLE", 4)
    command = "neighbors", "x.zarr", "-o", "n.zarr", "-k", 3
    tasks = cli(*command)["tasks"]["computed"] - 1
    expected = xr.open_zarr("n.zarr").load()

    def stop(*_):
        raise hk.HpckitError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(ResultStore, "finish", stop)
        cli_error(*command, "--overwrite")
    assert len(list(Path("n.zarr/.scratch").iterdir())) == tasks // 4 + tasks % 4 < tasks
    next(Path("n.zarr/.scratch").glob("*.bundle")).write_bytes(b"damaged")
    assert cli(*command)["tasks"] == {"computed": 4 + 1, "reused": tasks - 4}
    xr.testing.assert_equal(xr.open_zarr("n.zarr"), expected)
