import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel

import hpckit as hk
from hpckit.distances import tiling
from tests import references
from tests.references import walks

both_embeddings = pytest.mark.parametrize("embedding", ["path", "states"])


def samples(series, embedding, length=1000):
    return [references.path(s, length) if embedding == "path" else s for s in series]


@both_embeddings
@given(
    st.integers(1, 9), st.integers(0, 5), st.integers(1, 9), st.integers(1, 40), st.floats(0.3, 30)
)
def test_matches_the_reference(embedding, x_count, y_count, channels, length, sigma):
    x, y = walks(x_count, 1, 40, channels, length), walks(y_count, 1, 40, channels, 99) or None
    sides = samples(x, embedding, length), samples(y or x, embedding, length)
    actual = hk.mmd_matrix(x, y, embedding=embedding, length=length, sigma=sigma, scale=None)
    expected = references.matrix(references.mmd, *sides, sigma=sigma)
    np.testing.assert_allclose(actual**2, expected**2, atol=1e-13)


def test_path_agrees_with_scikit_learn():
    x = walks(20, 30, 60, 3)
    features = np.vstack(samples(references.zscored(x), "path"))
    actual = hk.mmd_matrix(x)
    assert actual.attrs["sigma"] == pytest.approx(np.median(pdist(features)))
    kernel = rbf_kernel(features, gamma=0.5 / actual.attrs["sigma"] ** 2)
    np.testing.assert_allclose(actual**2, 2 - 2 * kernel, atol=1e-12)


@pytest.mark.parametrize(("dtype", "rtol"), [("float64", 1e-14), ("float32", 2e-6)])
def test_the_vector_exponential_is_accurate_over_its_whole_range(dtype, rtol):
    gaps = np.geomspace(1e-6, 100, 400)
    options = {"embedding": "states", "sigma": 1, "scale": None, "dtype": dtype}
    # Mirrored, so that centring moves nothing.
    actual = hk.mmd_matrix([[0.0]], np.column_stack([gaps, -gaps]).reshape(-1, 1), **options)
    np.testing.assert_allclose(actual[0, ::2], np.sqrt(-2 * np.expm1(-(gaps**2) / 2)), rtol=rtol)


@both_embeddings
def test_float32_with_an_offset_and_long_series(embedding):
    x = walks(5, 900, 2000, 2)
    options = {"embedding": embedding, "scale": None}
    single = hk.mmd_matrix([s + 1e7 for s in x], dtype="float32", **options)
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, hk.mmd_matrix(x, **options), rtol=1e-4)


def test_near_equal_paths_do_not_cancel():
    x = walks(6, 50, 50, 4)
    x.append(x[0] + 1e-7)
    actual = hk.mmd_matrix(x, sigma=2, length=50, scale=None)
    assert actual[0, -1] == pytest.approx(np.sqrt(200) * 1e-7 / 2, rel=1e-6)


@both_embeddings
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("by", [None, "group"])
def test_a_set_against_itself_is_exactly_zero(embedding, dtype, by):
    dataset = hk.from_arrays(walks(30, 1, 40, 3), group=np.arange(30) % 4)
    options = {"embedding": embedding, "dtype": dtype, "by": by}
    own = hk.mmd_matrix(dataset, **options).values
    assert np.array_equal(own, own.T)
    for matrix in own, hk.mmd_matrix(dataset, dataset.copy(), **options).values:
        assert np.array_equal(matrix > 0, ~np.eye(len(matrix), dtype=bool))
        assert not np.signbit(matrix).any()


@both_embeddings
def test_one_sample_and_identical_samples(embedding):
    assert hk.mmd_matrix([[1.0]], embedding=embedding).values.tolist() == [[0]]
    assert not hk.mmd_matrix(np.ones((3, 5)), embedding=embedding).values.any()
    assert hk.mmd_matrix([[0.0]] * 9 + [[1.0]], embedding=embedding)[0, -1] > 0.5


@both_embeddings
@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("tile_values", [9, 10_000])
def test_groups_match_the_reference(monkeypatch, tmp_path, embedding, stored, tile_values):
    monkeypatch.setattr(tiling, "_MAX_TILE_VALUES", tile_values)
    x = walks(26, 2, 15, 2)
    group = np.array(["g10", "g2", "g10", "g1", "g10", "g3"] * 4 + ["alone", "g2"])
    dataset, own = hk.from_arrays(x, group=group), samples(x, embedding, 8)
    options = {"by": "group", "embedding": embedding, "length": 8, "sigma": 4, "scale": None}

    def pooled(labels, among):
        return [np.vstack([own[k] for k in among if group[k] == label]) for label in labels.values]

    for name, rows, columns in ("self", range(26), None), ("cross", range(10), range(10, 26)):
        sides = [side and hk.select(dataset, list(side)) for side in (rows, columns)]
        actual = hk.mmd_matrix(*sides, out=tmp_path / name if stored else None, **options)
        assert actual["col"].values.tolist() == ["alone", "g1", "g2", "g3", "g10"]
        sets = pooled(actual["row"], rows), pooled(actual["col"], columns or rows)
        np.testing.assert_allclose(
            actual, references.matrix(references.mmd, *sets, sigma=4), atol=1e-12
        )


def test_trajectories_against_groups():
    x = walks(6, 5, 9, 2)
    actual = hk.mmd_matrix(x[:2], hk.from_arrays(x[2:], stage=[1, 2, 1, 2]), by="stage", sigma=50)
    paths = samples(references.zscored(x), "path")
    expected = references.mmd(paths[1], np.vstack(paths[3::2]), 50)
    assert actual.sel(row="1", col=2) == pytest.approx(expected)


def test_the_bandwidth_is_a_seeded_median():
    x = walks(6, 5, 30, 2)
    sigma = hk.mmd_matrix(x[:2], x[2:], embedding="states", scale=None).attrs["sigma"]
    assert sigma == pytest.approx(np.median(pdist(np.concatenate(x))))
    x = walks(40, 50, 90, 2)
    a, b, c = (hk.mmd_matrix(x, embedding="states", seed=s).attrs["sigma"] for s in (0, 0, 1))
    assert a == b != c
    assert a == pytest.approx(np.median(pdist(np.concatenate(references.zscored(x)))), rel=0.1)


def test_states_bits_do_not_depend_on_tiles(monkeypatch):
    x = walks(40, 3, 30, 2)
    whole = hk.mmd_matrix(x, embedding="states", threads=1)
    monkeypatch.setattr(tiling, "_MAX_TILE_VALUES", 30)
    assert np.array_equal(hk.mmd_matrix(x, embedding="states", threads=2), whole)


def test_bad_groups():
    dataset = hk.from_arrays(walks(3, 3, 3, 1), group=["a", None, "b"])
    with pytest.raises(hk.HpckitError, match="Did you mean 'group'"):
        hk.mmd_matrix(dataset, by="grop")
    with pytest.raises(hk.HpckitError, match="both 'Slow' and 'slow'"):
        hk.mmd_matrix(dataset.assign(pace=("trajectory", ["slow", "Slow", "fast"])), by="pace")
    with pytest.raises(hk.HpckitError, match="'1' has no group"):
        hk.mmd_matrix(dataset, by="group")
