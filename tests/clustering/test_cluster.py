from pathlib import Path

import kmedoids
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, silhouette_samples

import hpckit as hk
from benchmarks.robots import POOL
from hpckit.clustering import streaming
from hpckit.distances import stored
from hpckit.store import capacity
from tests.references import walks


def of_matrix(matrix, k=None, **options):
    return hk.cluster(matrix, k, metric="precomputed", **options)


def blobs(count, centres=4, spread=0.5, seed=0):
    random, truth = np.random.default_rng(seed), np.arange(count) % centres
    return 10 * np.eye(centres)[truth] + random.normal(0, spread, (count, centres)), truth


@given(
    count=st.integers(1, 150),
    k=st.integers(1, 7),
    seed=st.integers(0, 99),
    grain=st.sampled_from([1e-9, 1]),
    dtype=st.sampled_from(["f8", "f4"]),
)
def test_no_single_swap_lowers_the_loss(count, k, seed, grain, dtype):
    points = np.round(np.random.default_rng(seed).normal(size=(count, 2)) / grain) * grain
    matrix, k = cdist(points, points).astype(dtype), min(k, count)
    result = of_matrix(matrix, k, seed=seed, starts=1)
    medoids, labels, loss = result["medoid"].values, result["cluster"].values, result["loss"].item()
    assert labels[medoids].tolist() == list(range(k))
    np.testing.assert_array_equal(result["distance"], matrix[medoids].min(axis=0))
    assert (np.diff(result["members"]) <= 0).all()
    for left_out in range(k):
        others = np.delete(matrix[medoids], left_out, axis=0).min(axis=0, initial=np.inf)
        assert np.minimum(matrix, others).sum(axis=1, dtype="f8").min() >= loss * (1 - 1e-5)


@pytest.mark.parametrize(("count", "k"), [(100, 6), (700, 10), (1200, 30)])
def test_the_loss_is_within_half_a_percent_of_the_kmedoids_package(count, k):
    matrix = hk.dtw_matrix(walks(count, 10, 20, 2))
    theirs = [kmedoids.fasterpam(matrix.values, k, random_state=s, n_cpu=1).loss for s in range(5)]
    assert hk.cluster(matrix, k)["loss"] <= 1.005 * np.median(theirs)


@pytest.mark.parametrize("method", ["average", "complete"])
def test_linkages_and_silhouettes_agree_with_scikit_learn(method):
    matrix = hk.dtw_matrix(walks(80, 10, 20, 2)).values
    result = of_matrix(matrix, 12, method=method)
    peer = AgglomerativeClustering(12, metric="precomputed", linkage=method).fit_predict(matrix)
    assert adjusted_rand_score(peer, result["cluster"]) == 1
    np.testing.assert_allclose(
        result["silhouette"], silhouette_samples(matrix, peer, metric="precomputed")
    )
    members = np.flatnonzero(result["cluster"] == 0)
    assert result["medoid"][0] == members[matrix[np.ix_(members, members)].sum(axis=1).argmin()]


@pytest.mark.parametrize("options", [{}, {"method": "average"}, {"metric": "mmd"}])
def test_k_is_chosen_by_silhouette(options):
    series, truth = blobs(60)
    options |= {} if "metric" in options else {"window": 0}
    assert adjusted_rand_score(hk.cluster(series, **options)["cluster"], truth) == 1


def test_real_clusters_are_stable_and_a_cut_through_one_is_not():
    points, _ = blobs(160)
    matrix = cdist(points, points)
    assert (of_matrix(matrix, 4, resamples=20)["stability"] == 1).all()
    assert of_matrix(matrix, 9, resamples=20)["stability"].min() < 0.75


@pytest.mark.parametrize("method", ["kmedoids", "complete"])
@pytest.mark.parametrize(
    ("count", "k", "expected"), [(9, 3, 3), (9, 9, 9), (9, None, 1), (1, None, 1)]
)
def test_identical_trajectories_get_a_valid_answer(here, cli, method, count, k, expected):
    result = hk.cluster(np.ones((count, 5)), k, method=method, resamples=2, out="c.zarr")
    assert result["cluster"].values[result["medoid"]].tolist() == list(range(expected))
    assert (result["silhouette"] == 0).all()
    assert cli("info", "c.zarr")["loss"] == 0


def spoilt(row, column, value):
    matrix = 1 - np.eye(200)
    matrix[row, column] = matrix[column, row] = value
    return matrix


@pytest.mark.parametrize("method", ["kmedoids", "average"])
@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (spoilt(1, 2, np.nan), {}, "nan in row 1, column 2"),
        (spoilt(0, 2, np.inf), {}, "inf in row 0"),
        (spoilt(1, 2, -1), {}, "-1.0 in row 1"),
        (spoilt(1, 1, 1), {}, "not similarities"),
        (np.triu(spoilt(1, 2, 1)), {}, "not symmetric"),
        (np.ones((2, 3)), {}, "shape"),
        (np.zeros((1, 1)), {}, "only 1 trajectories"),
        (pd.DataFrame(1 - np.eye(2), ["a", "b"], ["b", "a"]), {}, "not the same trajectories"),
        (1 - np.eye(3), {"window": 2}, "leave out 'window'"),
    ],
)
def test_a_bad_matrix_is_refused(matrix, options, message, method):
    with pytest.raises(hk.HpckitError, match=message):
        of_matrix(matrix, 2, method=method, **options)


@pytest.fixture(scope="module")
def features():
    return hk.features(POOL)


def test_criteria_are_scaled_by_their_means_and_weighted(features):
    weights, total = {"safety": 3, "efficiency": 1, "quality": 0.5}, 0
    for name, weight in weights.items():
        own = hk.dtw_matrix(features, channels=name, scale="zscore").values
        total = total + weight / 4.5 * own / own[np.triu_indices(30, 1)].mean()
    result, expected = hk.cluster(features, 4, criteria=weights), of_matrix(total, 4)
    np.testing.assert_array_equal(result["cluster"], expected["cluster"])
    np.testing.assert_allclose(result["distance"], expected["distance"])
    assert hk.cluster(features, 4).attrs["criteria"] == dict.fromkeys(weights, 1 / 3)


def test_new_weights_need_no_new_dtw(here, cli, features, monkeypatch):
    hk.write(features, "f.zarr")
    cli("cluster", "f.zarr", "-o", "a.zarr", "--workers", 2)
    kept = sorted(Path("matrices").iterdir())
    with monkeypatch.context() as patch:
        patch.setattr(stored, "compute_tiles", None)
        flags = "-k", 3, "--criteria", "safety=5,quality=1", "--seed", 4
        second = cli("cluster", "f.zarr", "-o", "b.zarr", *flags)
    assert sorted(Path("matrices").iterdir()) == kept
    assert (
        second["loss"]
        == hk.cluster(features, 3, criteria={"safety": 5, "quality": 1}, seed=4)["loss"]
    )
    cli("cluster", "f.zarr", "-o", "c.zarr", "--window", 3)
    assert len(list(Path("matrices").iterdir())) == 6
    assert cli("cluster", kept[0], "-o", "d.zarr")["metric"] == "precomputed"


def test_a_channels_share_is_its_part_of_the_cost(here):
    levels = np.random.default_rng(0).normal(size=(20, 1, 1)) * np.ones((20, 6, 1)) * [1, 2, 0]
    result = hk.cluster(levels, 2, scale=None, out="c.zarr")
    np.testing.assert_allclose(result["channel_share"], [0.2, 0.8, 0])
    along = result["shown_map"].values
    np.testing.assert_allclose(cdist(along, along), result["shown_distance"], atol=1e-5)


@pytest.mark.parametrize("form", ["trajectories", "stored matrix"])
def test_past_memory_it_samples_says_so_and_loses_little(here, monkeypatch, form):
    hk.write(walks(3000, 12, 20, 4), "x.zarr")
    source = "x.zarr" if form == "trajectories" else "d.zarr"
    hk.dtw_matrix("x.zarr", scale="zscore", out="d.zarr")
    whole = hk.cluster("d.zarr", 5)
    monkeypatch.setattr("hpckit.store.matrix_store._LAZY_BYTES", 0)
    monkeypatch.setattr("hpckit.clustering.request._SAMPLE", 150)
    monkeypatch.setattr(capacity, "free_memory", lambda: 100e6)
    result = hk.cluster(source, 5, resamples=3, out="c.zarr")
    assert "a sample of 150" in result.attrs["notes"][0]
    matrix = xr.open_zarr("d.zarr")["distance"].values[result["medoid"]]
    assert matrix.min(axis=0).sum() < 1.02 * whole["loss"]
    np.testing.assert_array_equal(result["cluster"], matrix.argmin(axis=0))
    np.testing.assert_allclose(result["distance"], matrix.min(axis=0))
    with pytest.raises(hk.HpckitError, match="linkage needs the whole matrix"):
        hk.cluster(source, 5, method="average")


def test_a_streamed_run_resumes_to_the_same_clusters(here, monkeypatch):
    series, options = walks(400, 8, 12, 2), {"k": 3, "sample_size": 30}
    expected, meet, calls = (
        hk.cluster(series, **options),
        streaming._Meeting.__call__,
        iter(range(4)),
    )
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(streaming._Meeting, "__call__", lambda *a: 1 / (3 - next(calls)) and meet(*a))
        hk.cluster(series, out="c.zarr", **options)
    xr.testing.assert_equal(
        hk.cluster(series, out="c.zarr", workers=2, **options)[list(expected)], expected
    )


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("id;a;b;c\na;0;1,5;2\nb;1,5;0;3\nc;2;3;0\n;;;\n", ["a", "b", "c"]),
        ("My distances\n\nid\ta\tb\tc\na\t0\t1.5\t2\nb\t1.5\t0\t3\nc\t2\t3\t0\n", ["a", "b", "c"]),
        ("0,1.5,2\n1.5,0,3\n2,3,0\n", ["0", "1", "2"]),
        ("Distances\nDate,today\n\n0,1.5,2\n1.5,0,3\n2,3,0\n", ["0", "1", "2"]),
        ("sep=;\n0;1.5;2\n1.5;0;3\n2;3;0\n", ["0", "1", "2"]),
        ("0,1,2\n0,1.5,2\n1.5,0,3\n2,3,0\n", ["0", "1", "2"]),
        ("a,b,c\n0,1.5,2\n1.5,0,3\n2,3,0\n", ["a", "b", "c"]),
        ("a,0,1.5,2\nb,1.5,0,3\nc,2,3,0\n", ["a", "b", "c"]),
        ('"a" "b" "c"\n"a" 0 1.5 2\n"b" 1.5 0 3\n"c" 2 3 0\n', ["a", "b", "c"]),
        (",C,A,B\na,2,0,1.5\nb,3,1.5,0\nc,0,2,3\n", ["a", "b", "c"]),
        (",a,b,c\na,0,,\nb,1.5,0,\nc,2,3,0\n", ["a", "b", "c"]),
        (",1,2,3\n1.0,0,1.5,2\n2.0,1.5,0,3\n3.0,2,3,0\n", ["1.0", "2.0", "3.0"]),
        (",0,1,2\n0,0,1.5,2\n1,1.5,0,3\n2,2,3,0\n", ["0", "1", "2"]),
        ("id,'=a,01,2\n'=a,0,1.5,2\n01,1.5,0,3\n2,2,3,0\n", ["=a", "01", "2"]),
    ],
)
def test_a_matrix_as_people_save_it(here, text, ids):
    (here / "d.csv").write_text(text)
    result = hk.cluster("d.csv", 1, metric="precomputed")
    assert result["distance"].to_series().to_dict() == dict(zip(ids, [0, 1.5, 2], strict=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b\na,0,1\nc,1,0\n", "the row 'c' is repeated, or is missing"),
        (";a;b;c\na;0;1,5;1.200,5\nb;1,5;0;3\nc;1.200,5;3;0\n", "has '1.200,5' among"),
        ("0,1,2\n1,0,3\n", "square|symmetric|diagonal"),
    ],
)
def test_the_fault_in_a_matrix_is_named(here, text, message):
    (here / "d.tsv").write_text(text, "utf-16")
    with pytest.raises(hk.HpckitError, match=message):
        hk.cluster("d.tsv", 1, metric="precomputed", encoding="utf-16")


def test_a_matrix_in_a_file_is_never_taken_for_series(here, cli, cli_error):
    matrix = hk.dtw_matrix(
        hk.from_arrays(walks(12, 5, 9, 1), ids=[f"0{k}" for k in range(12)]), out="d.zarr"
    )
    np.save("d.npy", matrix)
    cli("export", "d.zarr", "-o", "d.csv")
    assert "--metric precomputed" in cli_error("cluster", "d.npy", "-o", "c.zarr")
    for file in "d.npy", "d.csv":
        summary = cli("cluster", file, "-k", 3, "--metric", "precomputed", "-o", f"{file}.zarr")
        assert summary["loss"] == pytest.approx(hk.cluster(matrix, 3)["loss"].item())
