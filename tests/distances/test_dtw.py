import numpy as np
import pytest
from dtaidistance import dtw_ndim

import hpckit as hk
from hpckit.distances import tiling
from tests import references
from tests.references import walks


def one(x, y, **options):
    return hk.dtw_matrix([x], [y], **options).item()


def test_known_values():
    x, y = [[0, 0], [1, 2], [3, 1], [4, 4]], [[1, 1], [3, 3], [6, 4]]
    assert one(x, y) == pytest.approx(3.3166247903554, rel=1e-13)
    assert one(x, y, cost="euclidean") == pytest.approx(6.414213562373095, rel=1e-15)
    assert one([0, 0, 0], [1, 1, 1]) == np.sqrt(3)


@pytest.mark.parametrize("order", [1, -1])
def test_the_window_widens_by_the_gap_in_length(order):
    pair = [[0, 0, 0, 0, 0, 0, 1, 5], [0, 1, 5, 5]][::order]
    assert one(*pair, window=0) == np.sqrt(17)
    assert one(*pair, window=1) == 0
    assert one(*pair, window=10**30) == 0


def test_window_zero_on_equal_lengths_is_euclidean():
    x, y = walks(2, 30, 30, 4)
    assert one(x, y, window=0) == pytest.approx(np.linalg.norm(x - y), rel=1e-14)


@pytest.mark.parametrize("window", [None, 0, 7])
def test_agrees_with_dtaidistance(window):
    x = walks(12, 40, 90, 5)
    theirs = None if window is None else window + 1
    expected = references.matrix(dtw_ndim.distance_fast, x, x, window=theirs, use_pruning=False)
    np.testing.assert_allclose(hk.dtw_matrix(x, window=window), expected, rtol=1e-13)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("options", [{}, {"window": 6, "scale": "zscore", "normalize": True}])
def test_bits_do_not_depend_on_tiles_threads_or_storage(monkeypatch, tmp_path, dtype, options):
    x, options = walks(70, 5, 90, 3), {"dtype": dtype, **options}
    whole = hk.dtw_matrix(x, threads=1, **options).values
    assert whole.dtype == dtype
    assert np.array_equal(whole, whole.T)
    assert not whole.diagonal().any()
    monkeypatch.setattr(tiling, "_TILE_SECONDS", 0)
    hk.write(x, tmp_path / "x.zarr")
    assert np.array_equal(hk.dtw_matrix(x, threads=3, **options), whole)
    assert np.array_equal(hk.dtw_matrix(tmp_path / "x.zarr", out=tmp_path / "d", **options), whole)


@pytest.mark.parametrize("shape", [(1, 90), (90, 1), (37, 53)])
def test_cross_matrices_are_blocks_of_the_whole(monkeypatch, shape):
    x = walks(sum(shape), 3, 20, 2)
    whole = hk.dtw_matrix(x).values
    monkeypatch.setattr(tiling, "_MAX_TILE_VALUES", 40)
    assert np.array_equal(
        hk.dtw_matrix(x[: shape[0]], x[shape[0] :]), whole[: shape[0], shape[0] :]
    )


@pytest.mark.parametrize(("factor", "offset"), [(1, 1e8), (1e25, 0), (1e-25, 0)])
def test_float32_survives_offsets_and_units(factor, offset):
    x = walks(6, 30, 60, 3)
    moved = hk.dtw_matrix([s * factor + offset for s in x], dtype=np.float32)
    np.testing.assert_allclose(moved, hk.dtw_matrix(x) * factor, rtol=1e-5)


def test_scaling_is_fitted_over_both_sets():
    x = [s * [1, 100] + 1e6 for s in walks(7, 5, 12, 2)]
    z = references.zscored(x)
    expected = references.matrix(references.dtw, z[:3], z[3:])
    np.testing.assert_allclose(hk.dtw_matrix(x[:3], x[3:], scale="zscore"), expected, rtol=1e-9)
    each = [references.zscored([s])[0] for s in x]
    expected = references.matrix(references.dtw, each, each)
    np.testing.assert_allclose(hk.dtw_matrix(x, scale="trajectory"), expected, rtol=1e-9)


@pytest.mark.parametrize("scale", ["zscore", "trajectory"])
def test_a_constant_channel_adds_nothing(scale):
    x = walks(4, 1, 700, 1)
    noisy_constant = [np.column_stack([s, np.resize([0.3, 0.1 + 0.2], len(s))]) for s in x]
    expected = hk.dtw_matrix(x, scale=scale)
    np.testing.assert_allclose(hk.dtw_matrix(noisy_constant, scale=scale), expected, rtol=1e-12)


def test_one_step_and_one_series():
    assert one([2.0], [5.0, 6.0]) == 5
    assert hk.dtw_matrix([[1.0, 2.0]]).values.tolist() == [[0]]
    assert hk.dtw_matrix([[1.0], [1.0]], scale="zscore").values.tolist() == [[0, 0], [0, 0]]


def test_channels_and_weights():
    x = walks(5, 5, 12, 3)
    dataset = hk.from_arrays(x, channels=["pos.0", "pos.1", "speed"])
    positions = hk.dtw_matrix([s[:, :2] for s in x]).values
    assert np.array_equal(hk.dtw_matrix(dataset, channels="pos"), positions)
    np.testing.assert_allclose(hk.dtw_matrix(dataset, weights={"speed": 0}), positions)
    expected = hk.dtw_matrix([s * [2, 2, 1] for s in x])
    for weights in {"pos": 4}, [4, 4, 1], "pos=4", "4,4,1":
        np.testing.assert_allclose(hk.dtw_matrix(dataset, weights=weights), expected)


@pytest.mark.parametrize("cost", ["sqeuclidean", "euclidean"])
def test_normalised_distance_is_per_step(cost):
    assert one(np.zeros(50), np.full(20, 3.0), normalize=True, cost=cost) == pytest.approx(3)


def test_channels_are_matched_by_name():
    x = walks(4, 5, 9, 2)
    first = hk.from_arrays(x, channels=["a", "b"])
    second = hk.from_arrays([s[:, ::-1] for s in x], channels=["B", "a"])
    assert np.array_equal(hk.dtw_matrix(first, second), hk.dtw_matrix(x))
    assert np.array_equal(hk.dtw_matrix(first, x, channels="b"), hk.dtw_matrix(first, channels="b"))
    with pytest.raises(hk.HpckitError, match="different channels"):
        hk.dtw_matrix(first, hk.from_arrays(x, channels=["a", "c"]))
    with pytest.raises(hk.HpckitError, match=r"2 \(0, 1\) against 3"):
        hk.dtw_matrix(x, walks(2, 5, 9, 3))


def test_every_form_of_array_is_read_alike():
    array = np.random.default_rng(0).integers(0, 9, size=(4, 6))
    expected = references.matrix(references.dtw, array, array)
    for form in array, array[..., None], list(array), array.tolist(), np.asfortranarray(array):
        np.testing.assert_allclose(hk.dtw_matrix(form), expected)


def test_the_result_is_labelled():
    matrix = hk.dtw_matrix(hk.from_arrays([[0], [3]], ids=["a", "b"]), window=2)
    assert matrix.dims == ("row", "col")
    assert matrix.sel(row="a", col="b") == 3
    assert matrix.attrs["window"] == 2


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_gap_is_refused_with_its_place(bad):
    x = walks(3, 6, 9, 2)
    x[2][4, 1] = bad
    with pytest.raises(hk.HpckitError, match="Trajectory '2', channel '1', step 4"):
        hk.dtw_matrix(x)
    assert np.isfinite(hk.dtw_matrix(x, missing="interpolate")).all()


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "no trajectories"),
        ([[1.0], []], {}, "'1' has no steps"),
        (np.zeros(5), {}, r"shape \(5,\)"),
        ([1.0, 2.0], {}, "goes in a list"),
        ([np.zeros((3, 2)), np.zeros((3, 3))], {}, "Trajectory 1 has 3 channels"),
        ([np.array([1j])], {}, "not real numbers"),
        ([[1e300, -1e300]], {}, "too large"),
        ([np.ma.array([1, 2], mask=[0, 1])], {}, "step 1"),
        (None, {}, "not NoneType"),
        ([[1.0]], {"window": -1}, "window"),
        ([[1.0]], {"window": 0.1}, "window"),
        ([[1.0]], {"cost": "manhattan"}, "sqeuclidean"),
        ([[1.0]], {"dtype": "int32"}, "float32"),
        ([[1.0]], {"windw": 3}, "Did you mean 'window'"),
        ([[1.0]], {"sigma": 3}, "is for mmd"),
        ([[1.0]], {"weights": [1, 2]}, "2 weights for 1 channels"),
        ([[1.0]], {"weights": [-1]}, "weights"),
        ([[1.0]], {"channels": "x"}, "no channel 'x'"),
        ([[1.0]], {"threads": 0}, "threads"),
        ([[1.0]], {"device": "gpu"}, "'cpu' or 'cuda'"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(hk.HpckitError, match=message):
        hk.dtw_matrix(x, **options)


def test_the_path_has_the_matrix_distance():
    dataset = hk.from_arrays(walks(4, 10, 30, 2), ids=list("abcd"))
    options = {"window": 3, "scale": "zscore", "normalize": True}
    expected = hk.dtw_matrix(dataset, **options).sel(row="b", col="d").item()
    assert hk.dtw_path("b", "d", among=dataset, **options)["distance"] == pytest.approx(expected)
    path = hk.dtw_path([0, 1, 2], [0, 0, 1, 2])
    assert (path["i"].values.tolist(), path["j"].values.tolist()) == ([0, 0, 1, 2], [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("name", "right"), [("GunPoint", 136), ("BasicMotions", 39), ("JapaneseVowels", 351)]
)
def test_published_nearest_neighbour_accuracy(public_data, name, right):
    test, train = (hk.read(public_data / f"uea/{name}_{part}.ts") for part in ("TEST", "TRAIN"))
    nearest = hk.dtw_matrix(test, train).values.argmin(axis=1)
    assert (train["label"].values[nearest] == test["label"].values).sum() == right


@pytest.mark.parametrize(
    ("stray", "options"),
    [
        (3.4e38, {}),
        (1e16, {"weights": [1]}),
        (1e16, {"weights": [4]}),
        (-99999, {"dtype": "float32"}),
    ],
)
def test_a_stray_huge_value_leaves_other_pairs_alone(stray, options):
    x = [[0, 0.001, 0.002], [0, 0.001, 0.003], [stray] * 3]
    factor = np.sqrt(options.get("weights", [1])[0])
    assert hk.dtw_matrix(x, **options)[0, 1] == pytest.approx(0.001 * factor, rel=1e-6)
    paths = {"sigma": 1, "scale": None, **options}
    assert hk.mmd_matrix(x, **paths)[0, 1] == pytest.approx(
        hk.mmd_matrix(x[:2], **paths)[0, 1].item(), rel=1e-5
    )


def test_float32_refuses_a_range_that_it_cannot_hold():
    with pytest.raises(hk.HpckitError, match="Use float64"):
        hk.dtw_matrix([[0, 0.1, 0.2], [0, 0.1, 0.3], [0, 1e30, 0.1]], dtype="float32")
