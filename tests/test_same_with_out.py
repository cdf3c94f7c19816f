"""A result is the same in memory, when it is stored, and when it is found in its store."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hpckit as hk
from hpckit.clustering import views


def trials():
    random = np.random.default_rng(0)
    return hk.from_arrays(
        [random.normal(size=(20 + number % 3, 2)) for number in range(24)],
        group=["a", "b"] * 12,
        stage=[1, 2, 3] * 8,
        day=np.datetime64("2020-01-01") + np.arange(24),
    )


def labels():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "left": random.integers(0, 6, 200),
            "right": random.integers(6, 12, 200),
            "winner": random.choice(["left", "right", "tie"], 200),
            "labeler": random.integers(0, 8, 200),
        }
    )


def design(random, n=5, effect=1, shape=(1, 2)):
    return {"test": (random.normal(effect), random.random()), "outcome": random.normal()}


CALLS = {
    "dtw": lambda **out: hk.dtw_matrix(trials(), scale="zscore", weights=(1, 2), **out),
    "mmd": lambda **out: hk.mmd_matrix(trials(), **out),
    "mmd by group": lambda **out: hk.mmd_matrix(trials(), by="stage", **out),
    "neighbors": lambda **out: hk.neighbors(trials(), k=2, **out),
    "group test": lambda **out: hk.mmd_test(trials(), by="group", permutations=99, **out),
    "clusters": lambda **out: hk.cluster(trials(), resamples=2, **out),
    "sampled clusters": lambda **out: hk.cluster(trials(), 2, sample_size=12, **out),
    "clusters by mmd": lambda **out: hk.cluster(trials(), 2, metric="mmd", **out),
    "clusters of a matrix": lambda **out: hk.cluster(hk.dtw_matrix(trials()), 3, **out),
    "ranking": lambda **out: hk.fit_preferences(labels(), **out),
    "stages": lambda **out: hk.StageClassifier().fit(trials(), "stage").classify(trials(), **out),
    "study": lambda **out: hk.study(
        design,
        grid={"n": [5, 6]},
        fixed={"shape": (3, 4)},
        null_with={"effect": 0},
        replicates=5,
        **out,
    ),
}


def dtypes(result):
    variables = (result if isinstance(result, xr.Dataset) else result.to_dataset()).variables
    return {name: variable.dtype for name, variable in variables.items()}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_out_changes_nothing(call, tmp_path):
    in_memory = call()
    stored = call(out=tmp_path / "result.zarr")
    reused = call(out=tmp_path / "result.zarr")
    for result in stored, reused:
        xr.testing.assert_identical(result, in_memory)
        assert dtypes(result) == dtypes(in_memory)
        assert result.attrs == in_memory.attrs


def test_what_only_figures_need_is_computed_once_it_is_read(monkeypatch):
    calls, plane = [], views._plane
    monkeypatch.setattr(views, "_plane", lambda block: calls.append(1) or plane(block))
    result = hk.cluster(trials(), 3)
    assert result["shown_map"].shape == (24, 2)
    assert not calls
    np.testing.assert_array_equal(result["shown_map"][:2], result["shown_map"].values[:2])
    assert len(calls) == 1


@pytest.mark.parametrize("metric", ["dtw", "precomputed"])
def test_a_clustering_pickles_and_outlives_its_input(metric):
    data = np.random.default_rng(0).normal(size=(12, 20, 2))
    if metric == "precomputed":
        data = hk.dtw_matrix(data).values
    expected = hk.cluster(data, 3, metric=metric).load()
    result = hk.cluster(data, 3, metric=metric)
    data[:] = 0
    xr.testing.assert_identical(pickle.loads(pickle.dumps(result)), expected)


def test_a_large_clustering_shows_a_part_of_its_matrix_with_every_medoid():
    points = np.random.default_rng(0).normal(size=900)
    matrix = abs(points - points[:, None])
    result = hk.cluster(matrix, 4, metric="precomputed")
    shown = result["shown_position"].values
    assert 700 <= len(shown) <= 704
    assert set(result["medoid"].values) <= set(shown)
    np.testing.assert_array_equal(result["shown_distance"], matrix[shown][:, shown].astype("f4"))
