from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import hpckit as hk
from hpckit.distances import neighbors as module
from hpckit.kernels.dtw import accumulated_costs
from hpckit.kernels.search import nearest
from tests import references
from tests.references import walks


def assert_brute_force(found, x, y=None, **options):
    matrix = hk.dtw_matrix(x, y, **options).values.copy()
    if y is None:
        np.fill_diagonal(matrix, np.inf)
    order = np.argsort(matrix, kind="stable")[:, : found.sizes["rank"]]
    np.testing.assert_array_equal(found["index"], order)
    np.testing.assert_array_equal(found["distance"], np.take_along_axis(matrix, order, axis=1))


def ragged(series, dtype):
    return np.concatenate(series).astype(dtype), np.cumsum([0, *map(len, series)])


@pytest.mark.parametrize(
    ("channels", "banded", "squared", "dtype"),
    [(1, True, True, "f8"), (3, True, True, "f4"), (2, False, False, "f8")],
)
@given(
    seed=st.integers(0, 10**6),
    lengths=st.sampled_from([(1, 3), (1, 70), (20, 24), (50, 50), (30, 200)]),
    count=st.integers(1, 150),
    k=st.sampled_from([1, 2, 9, 70]),
    window=st.sampled_from([0, 1, 7, 30]),
    normalize=st.booleans(),
    grain=st.sampled_from([1e-9, 3]),
    offset=st.sampled_from([0, 1e5]),
)
def test_pruning_changes_no_bit(
    channels, banded, squared, dtype, seed, lengths, count, k, window, normalize, grain, offset
):
    # A coarse grain makes many ties.
    series = [
        np.round(s / grain) * grain + offset for s in walks(count + 3, *lengths, channels, seed)
    ]
    x, y, k = ragged(series[:4], dtype), ragged(series[3:], dtype), min(k, count)
    options = {"window": window if banded else None, "squared": squared}
    numbers = np.full(4, -1), np.arange(count)
    distances, indices, _ = nearest(x, y, numbers, k, normalize=normalize, **options)

    matrix = accumulated_costs(x, y, **options)
    matrix /= np.maximum.outer(np.diff(x[1]), np.diff(y[1])).astype(dtype) if normalize else 1
    matrix = np.sqrt(matrix) if squared else matrix
    np.testing.assert_array_equal(indices, np.argsort(matrix, kind="stable")[:, :k])
    np.testing.assert_array_equal(distances, np.sort(matrix)[:, :k])


def test_against_the_slow_definition():
    x, y = walks(3, 20, 30, 1, seed=1), walks(40, 10, 30, 1)
    expected = references.matrix(references.dtw, x, y, window=2)
    found = hk.neighbors(x, y, k=3, window=2)
    np.testing.assert_allclose(found["distance"], np.sort(expected)[:, :3], rtol=1e-12)
    assert found["neighbor"].values.tolist() == np.argsort(expected)[:, :3].astype(str).tolist()


def test_a_bound_that_equals_the_distance_prunes_nothing():
    assert hk.neighbors([[0, 0, 0]], [[1, 1, 1]], window=0)["distance"].item() == np.sqrt(3)


def test_ties_go_to_the_lower_index_and_nobody_finds_itself():
    found = hk.neighbors(np.ones((200, 9)), k=2, window=1)
    assert found["index"].values.tolist() == [[1, 2], [0, 2], *[[0, 1]] * 198]


@pytest.mark.parametrize("within", [True, False])
@pytest.mark.parametrize("smooth", [True, False])
def test_smooth_data_is_pruned_and_noise_is_not(monkeypatch, within, smooth):
    plans, plan = [], module._SearchPlan
    monkeypatch.setattr(module, "_SearchPlan", lambda *a: plans.append(plan(*a)) or plans[-1])
    x = np.random.default_rng(0).normal(size=(900, 80, 3))
    x = x.cumsum(axis=1) if smooth else x
    sets, options = (x,) if within else (x[:300], x[300:]), {"window": 8, "dtype": "float32"}
    assert_brute_force(hk.neighbors(*sets, k=2, threads=4, **options), *sets, **options)
    assert plans[0].pruned == smooth
    assert len(plans[0].tiling) > 1 or not within


def test_few_queries_share_the_candidates_out():
    x, y = walks(2, 300, 400, 1, seed=1), walks(3000, 300, 400, 1)
    options = {"window": 30, "scale": "zscore", "normalize": True}
    assert_brute_force(hk.neighbors(x, y, k=5, threads=4, **options), x, y, **options)


@pytest.mark.parametrize(("name", "right"), [("GunPoint", 136), ("JapaneseVowels", 351)])
def test_the_archive_figures(public_data, name, right):
    test, train = (hk.read(public_data / f"uea/{name}_{part}.ts") for part in ("TEST", "TRAIN"))
    index = hk.neighbors(test, train)["index"].values[:, 0]
    assert (train["label"].values[index] == test["label"].values).sum() == right


def test_k_must_leave_someone_to_find():
    with pytest.raises(hk.HpckitError, match="only 2 others"):
        hk.neighbors(walks(3, 5, 5, 1), k=3)


def test_the_command_stores_exports_and_refuses_other_options(here, cli, cli_error):
    series = walks(70, 20, 30, 1)
    hk.write(hk.from_arrays(series, ids=[f"={k}" for k in range(70)]), "x.zarr")
    command = "neighbors", "x.zarr", "-o", "n.zarr", "--window", 3
    assert cli(*command, "-k", 2, "--workers", 2)["trajectories"] == 70
    assert_brute_force(xr.open_zarr("n.zarr").load(), series, window=3)
    assert cli(*command, "-k", 2)["tasks"]["computed"] == 0
    assert "k 2, not 3" in cli_error(*command, "-k", 3)
    assert cli("export", "n.zarr", "-o", "n.csv")["rows"] == 140
    table = pd.read_csv("n.csv")
    assert list(table) == ["row", "rank", "index", "distance", "neighbor"]
    assert (table["neighbor"] == "'=" + table["index"].astype(str)).all()

    Path("n.zarr/distance/c/0/0").unlink()
    assert "damaged" in cli_error("export", "n.zarr", "-o", "again.csv")
    assert cli(*command, "-k", 2)["tasks"]["computed"] > 0
