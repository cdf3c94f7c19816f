import platform

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpckit.kernels import dtw, warping, wavefront
from hpckit.kernels.cuda import tiles
from tests import references
from tests.processes import python


def ragged(series, dtype=np.float64):
    return np.concatenate(series).astype(dtype), np.cumsum([0, *map(len, series)])


def distances(x, y, window, cost, dtype=np.float64, kernels=dtw):
    squared = cost == "sqeuclidean"
    costs = kernels.accumulated_costs(
        ragged(x, dtype), y and ragged(y, dtype), window=window, squared=squared
    )
    return np.sqrt(costs) if squared else costs


windows = st.none() | st.integers(0, 12)
costs = st.sampled_from(["sqeuclidean", "euclidean"])
seeds = st.integers(0, 10_000)
ON_GPU = pytest.mark.cuda


@pytest.mark.parametrize("kernels", [dtw, pytest.param(tiles, marks=ON_GPU)], ids=["cpu", "cuda"])
@given(st.integers(1, 19), st.integers(0, 11), st.integers(1, 3), windows, costs, seeds)
def test_matches_the_reference(kernels, x_count, y_count, channels, window, cost, seed):
    x = references.walks(x_count, 1, 14, channels, seed)
    y = references.walks(y_count, 1, 14, channels, seed + 1) or None
    expected = references.matrix(references.dtw, x, y or x, window=window, cost=cost)
    np.testing.assert_allclose(distances(x, y, window, cost, kernels=kernels), expected, rtol=1e-13)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("window", [None, 0, 5, 45])
@pytest.mark.parametrize(
    ("kernels", "count", "channels"),
    [(dtw, 6, 1), (dtw, 6, 100), *(pytest.param(tiles, 3, own, marks=ON_GPU) for own in (1, 3))],
)
def test_long_series_cross_strips(monkeypatch, kernels, count, channels, window, dtype):
    monkeypatch.setattr(dtw, "_STRIP_BYTES", 0)
    x = references.walks(count, 50, 110, channels)
    expected = references.matrix(references.dtw, x, x, window=window)
    actual = distances(x, None, window, "sqeuclidean", dtype, kernels)
    np.testing.assert_allclose(actual, expected, rtol=100 * np.finfo(dtype).eps)


@given(st.integers(1, 2), windows, costs, seeds)
def test_a_pair_has_the_same_bits_in_any_company(channels, window, cost, seed):
    x = references.walks(20, 1, 120, channels, seed)
    whole = distances(x, None, window, cost)
    assert np.array_equal(distances(x[:1], x, window, cost), whole[:1])
    assert np.array_equal(distances(x[5:], x[:7], window, cost), whole[5:, :7])
    assert np.array_equal(distances(x[3:5], None, window, cost), whole[3:5, 3:5])


@given(
    st.sampled_from([1, 3]),
    st.booleans(),
    st.sampled_from([np.float64, np.float32]),
    st.sampled_from([3, 70, 700]),
    seeds,
)
def test_the_wavefront_has_the_same_bits(channels, squared, dtype, longest, seed):
    x, y = (ragged(references.walks(3, 1, longest, channels, seed + k), dtype) for k in (0, 1))
    for other in y, None:
        expected = dtw.accumulated_costs(x, other, window=None, squared=squared)
        assert np.array_equal(wavefront.accumulated_costs(x, other, squared=squared), expected)


def test_the_wavefront_is_for_a_few_long_series():
    few, short, many = (
        ragged(references.walks(*own, 1))
        for own in [(3, 4000, 5000), (3, 40, 50), (24, 1000, 1100)]
    )
    assert wavefront.is_faster(few, None) and wavefront.is_faster(few, few)
    assert not (wavefront.is_faster(short, None) or wavefront.is_faster(many, many))


@given(st.integers(1, 3), windows, costs, seeds)
def test_the_path_is_legal_and_has_the_best_cost(channels, window, cost, seed):
    x, y = references.walks(2, 1, 25, channels, seed)
    total, path = warping.warping_path(x, y, window=window, squared=cost == "sqeuclidean")
    assert path[0].tolist() == [0, 0]
    assert path[-1].tolist() == [len(x) - 1, len(y) - 1]
    assert set(map(tuple, np.diff(path, axis=0).tolist())) <= {(0, 1), (1, 0), (1, 1)}
    if window is not None:
        offsets = path[:, 1] - path[:, 0]
        assert offsets.min() >= -window - max(0, len(x) - len(y))
        assert offsets.max() <= window + max(0, len(y) - len(x))
    power = 2 if cost == "sqeuclidean" else 1
    along = (np.linalg.norm(x[path[:, 0]] - y[path[:, 1]], axis=1) ** power).sum()
    assert total == pytest.approx(along)
    assert total == pytest.approx(references.dtw(x, y, window, cost) ** power)


NARROW = """
import numpy as np, hpckit as hk
from hpckit.kernels.vector import VECTOR_BYTES
from hpckit.kernels.cuda import tiles
from tests import references as r
x = r.walks(13, 1, 60, 3)
for dtype, rtol in ("float64", 1e-12), ("float32", 1e-4):
    actual = hk.dtw_matrix(x, window=4, dtype=dtype)
    np.testing.assert_allclose(actual, r.matrix(r.dtw, x, x, window=4), rtol=rtol)
    actual = hk.mmd_matrix(x, embedding="states", sigma=3, scale=None, dtype=dtype)
    np.testing.assert_allclose(actual, r.matrix(r.mmd, x, x, sigma=3), rtol=rtol)
print(VECTOR_BYTES)
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")
@pytest.mark.parametrize("cpu", ["haswell", "generic"])
def test_narrower_cpus(cpu):
    assert python(NARROW, NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES="") == "32"
