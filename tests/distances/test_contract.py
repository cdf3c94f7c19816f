"""Every registered metric obeys the same rules, including one from another package."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from pydantic import Field

import hpckit as hk
from hpckit.distances import tiling
from hpckit.distances.declaration import Metric
from hpckit.distances.matrix import Matrix
from hpckit.distances.measure import Measure
from hpckit.distances.options import DECLARED, DistanceOptions, NeighborOptions, options_of
from hpckit.distances.scaling import Scaling, Survey
from hpckit.formats.importing import trajectories_of
from hpckit.formats.options import ReadOptions
from tests import references

SERIES = [walk + 100 for walk in references.walks(20, 5, 12, 2)]
GROUPS = np.arange(20) % 2
OTHER_VALUES = {"normalize": True, "quantile": 0.5}
"""For options of some metrics, a value other than the default."""
each_metric = pytest.mark.parametrize("metric", list(DECLARED))


@pytest.fixture(autouse=True)
def several_tiles(here, monkeypatch):
    monkeypatch.setattr(tiling, "_MAX_TILE_VALUES", 64)
    hk.write(hk.from_arrays(SERIES, group=GROUPS), "x.zarr")


def side(source):
    return trajectories_of(source, ReadOptions())


def settled(metric):
    """Options under which a pair's distance does not depend on the other trajectories."""
    attrs = hk.distance_matrix(SERIES, metric=metric, scale="none").attrs
    names = {"metric", "scale", *DECLARED[metric].model_fields}
    return {name: attrs[name] for name in names if name in attrs}


@each_metric
def test_a_matrix_is_symmetric_and_equals_its_blocks(metric):
    options = settled(metric)
    whole = hk.distance_matrix(SERIES, **options).values
    assert np.array_equal(whole, whole.T)
    assert not whole.diagonal().any()
    assert (whole + np.eye(20) > 0).all()
    np.testing.assert_allclose(
        hk.distance_matrix(SERIES[:7], SERIES[7:], **options), whole[:7, 7:], 1e-9
    )
    single = hk.distance_matrix(SERIES, dtype="float32", **options)
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, whole, 1e-3)


@each_metric
def test_scaling_and_weights_are_those_of_the_data(metric):
    by_hand = [series * [2, 1] for series in references.zscored(SERIES)]
    scaled = hk.distance_matrix(SERIES, metric=metric, scale="zscore", weights=[4, 1])
    np.testing.assert_allclose(
        scaled, hk.distance_matrix(by_hand, metric=metric, scale="none"), 1e-7
    )


@each_metric
def test_a_stored_matrix_resumes_and_refuses_another_request(metric, cli, cli_error):
    command = "distances", "x.zarr", "-o", "d.zarr", "--metric", metric, "--threads", 1
    count = cli(*command)["tasks"]["computed"]
    Path("d.zarr/distance/c/1/0").unlink()
    assert cli(*command)["tasks"] == {"computed": 1, "reused": count - 1}
    xr.testing.assert_equal(
        xr.open_zarr("d.zarr")["distance"], hk.distance_matrix(SERIES, metric=metric)
    )
    assert "was computed with" in cli_error(*command, "--weights", "1,2")


@each_metric
def test_a_stored_matrix_extends(metric):
    options = settled(metric)
    hk.distance_matrix(SERIES[:11], out="d.zarr", **options)
    extended = hk.distance_matrix(SERIES, out="d.zarr", extend=True, **options)
    np.testing.assert_allclose(extended, hk.distance_matrix(SERIES, **options), 1e-9)


@each_metric
def test_neighbors_are_those_of_the_matrix(metric):
    matrix = hk.distance_matrix(SERIES, metric=metric).values + np.diag(np.full(20, np.inf))
    found = hk.neighbors(SERIES, k=3, metric=metric)
    assert np.array_equal(found["index"], matrix.argsort(axis=1, kind="stable")[:, :3])
    assert np.array_equal(found["distance"], np.sort(matrix, axis=1)[:, :3])


@each_metric
def test_clusters_are_those_of_the_matrix(metric):
    expected = hk.cluster(hk.distance_matrix(SERIES, metric=metric, scale="zscore"), k=3)
    found = hk.cluster(SERIES, k=3, metric=metric, out="c.zarr")
    assert np.array_equal(found["cluster"], expected["cluster"])
    assert np.array_equal(found["distance"], expected["distance"])
    sampled = hk.cluster(SERIES, k=3, metric=metric, sample_size=12)
    assert np.array_equal(sampled["cluster"][sampled["medoid"]], range(3))


@pytest.mark.parametrize("metric", [name for name in DECLARED if name != "mmd"])
def test_the_classifier_takes_the_stage_of_the_nearest_exemplar(metric):
    """The method "mmd" is a rule of its own, and no vote."""
    options = {
        name: OTHER_VALUES[name] for name in DECLARED[metric].model_fields.keys() & OTHER_VALUES
    }
    classifier = hk.StageClassifier(method=metric, scale=None, metric_params=options)
    classifier.fit(SERIES[:12], GROUPS[:12]).save("model.zarr")
    matrix = hk.distance_matrix(
        SERIES[12:], SERIES[:12], metric=metric, scale="none", **options
    ).values
    found = hk.StageClassifier.load("model.zarr").classify(SERIES[12:], out="s.zarr")
    assert np.array_equal(found["stage"], GROUPS[matrix.argmin(axis=1)])
    np.testing.assert_allclose(found["distance"][:, 1], matrix[:, 1::2].min(axis=1), 1e-12)
    assert hk.StageClassifier.load("model.zarr").metric_params == (options or None)
    if options:
        classifier.set_params(metric_params=None).fit(SERIES[:12], GROUPS[:12])
        with pytest.raises(hk.HpckitError, match="was computed with"):
            classifier.classify(SERIES[12:], out="s.zarr")


@each_metric
def test_a_job_is_planned_and_runs_on_workers(metric, cli):
    Path("job.yaml").write_text(
        f"""
        output: out
        seed: 3
        steps:
          matrix: {{run: distances, source: x.zarr, metric: {metric}}}
          nearest: {{run: neighbors, source: x.zarr, metric: {metric}}}
        """
    )
    plan = cli("plan", "job.yaml", "--workers", 1)
    assert plan["problems"] == []
    cli("run", "job.yaml", "--workers", 1)
    assert plan["steps"]["matrix"]["files"] == len(list(Path("out").glob("matrix*/distance/c/*/*")))
    matrix = xr.open_zarr("out/matrix.zarr")["distance"].values
    nearest = xr.open_zarr("out/nearest.zarr")["distance"].values
    np.testing.assert_allclose(nearest[:, 0], np.sort(matrix, axis=1)[:, 1], 1e-9)


@each_metric
def test_what_it_declares_is_what_it_supports(metric):
    declared, trials = DECLARED[metric], side(SERIES)
    matrix, values = (
        Matrix([trials], DistanceOptions(metric=metric)),
        hk.distance_matrix(SERIES, metric=metric),
    )
    measure = matrix.measure(matrix.fitted)
    if declared.has_lower_bound:
        found = measure.nearest(trials, trials, np.arange(20), np.arange(20), 1)[0]
        np.testing.assert_allclose(found[:, 0], np.sort(values, axis=1)[:, 1])
    if declared.has_paths:
        assert measure.path(trials.take([0]), trials.take([1]))[0] == pytest.approx(
            values[0, 1].item()
        )
    if declared.compares_groups:
        assert hk.distance_matrix("x.zarr", metric=metric, by="group").shape == (2, 2)
    else:
        with pytest.raises(hk.HpckitError, match=f"'by' is for .*, not {metric}"):
            DistanceOptions.checked(metric=metric, by="group")
    if not declared.has_gpu_kernel:
        with pytest.raises(hk.HpckitError, match="no GPU kernel"):
            DistanceOptions.checked(metric=metric, device="cuda")


@each_metric
@pytest.mark.parametrize("model", [DistanceOptions, NeighborOptions])
def test_the_options_of_other_metrics_are_refused(metric, model):
    names = {name for declared in DECLARED.values() for name in declared.model_fields}
    for name in names - DECLARED[metric].model_fields.keys():
        with pytest.raises(hk.HpckitError, match=f"'{name}' is for .*, not {metric}"):
            model.checked(metric=metric, **{name: model.model_fields[name].default})


def test_a_metric_from_another_package_passes_too(plugin):
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "hausdorff"]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


class Ends(Metric):
    """It depends on where the origin is, and on the units."""

    window: float = Field(default=0.5, gt=0)

    def distance(self, x, y):
        return abs(np.sqrt(abs(x[-1, 0]) + self.window) - np.sqrt(abs(y[-1, 0]) + self.window))


def tile_of(metric, series, scale="none", dtype="float64"):
    trials = side(series)
    scaling = Scaling.fit(Survey.of([trials]), scale, np.ones(1), dtype, metric.ignores_shifts)
    return Measure(metric, scaling, dtype)(trials, None)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_metric_sees_the_true_values(dtype):
    huge = [np.array([[0.0], [1e8]]), np.array([[0.0], [4e8]])]
    assert tile_of(Ends(), huge, dtype=dtype)[0, 1] == pytest.approx(1e4, 1e-5)
    # The standard deviation is exactly 1, so only the mean is left to remove.
    offset = [np.array([[6.0], [4.0]]), np.array([[4.0], [6.0]])]
    assert tile_of(Ends(), offset, "zscore", dtype)[0, 1] == 0


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, y: np.nan, "nan for the trajectories '0' and '1'"),
        (lambda x, y: abs(x[0, 0]), "must be symmetric"),
        (lambda x, y: x.sort(axis=0), "read-only"),
    ],
)
def test_a_faulty_metric_is_named(function, message):
    class Faulty(Metric):
        def distance(self, x, y):
            return function(x, y)

    with pytest.raises(ValueError, match=message):
        tile_of(Faulty(), [np.ones((3, 1)), np.zeros((3, 1))])


def test_two_metrics_share_a_name_and_keep_their_own_defaults_and_limits(monkeypatch):
    monkeypatch.setitem(DECLARED, "ends", Ends)
    both = options_of(["dtw", "ends"])
    assert both().part(Ends).window == 0.5
    assert both().part(DECLARED["dtw"]).window is None
    assert both(window="1.5").part(Ends).window == 1.5
    assert both(window="0").part(DECLARED["dtw"]).window == 0
    for metric, window in (Ends, 0), (DECLARED["dtw"], 1.5):
        with pytest.raises(hk.HpckitError, match="for 'window'"):
            both(window=window).part(metric)


def test_an_option_may_not_take_a_name_that_hpckit_uses(monkeypatch):
    class Clashing(Ends):
        k: int = 2

    monkeypatch.setitem(DECLARED, "clashing", Clashing)

    class Searching(options_of(["clashing"])):
        k: int = 1

    with pytest.raises(hk.HpckitError, match="clashing has an option 'k'"):
        Searching.checked()
