"""The default rule, on trials that were recorded differently from the exemplars."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.kernel_ridge import KernelRidge

import hpckit as hk
from benchmarks.flights import exemplars
from benchmarks.shifts import NO_GAZE, SHIFTS, fitted, outcome, shifted
from hpckit import StageClassifier
from hpckit.kernels.views import interval_means
from tests.references import walks


@pytest.fixture(scope="module")
def study():
    return hk.simulate("quadrotor", participants=12, seed=400)


@pytest.fixture(scope="module")
def rules():
    draws = [exemplars(seed) for seed in range(401, 404)]
    return fitted(draws), fitted(draws, preset="paper")


def slow_means(steps, intervals):
    """The midpoint rule, on a grid that meets every step and every interval's end."""
    last = len(steps) - 1
    points = intervals * max(last, 1)
    grid = (np.arange(points) + 0.5) * last / points
    return np.interp(grid, np.arange(len(steps)), steps).reshape(intervals, -1).mean(axis=1)


def slow_views(steps):
    path = slow_means(steps, 32)
    shape = (path - path.mean()) / path.std()
    return path, np.sort(path), shape, np.sort(shape), np.sort(np.diff(shape))


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=80), st.integers(1, 40))
def test_interval_means_are_those_of_the_straight_lines_between_steps(steps, intervals):
    found = np.empty((1, 1, intervals))
    interval_means(np.array(steps)[:, None], np.array([0, len(steps)]), found)
    np.testing.assert_allclose(found[0, 0], slow_means(steps, intervals), atol=1e-9)


def test_the_rule_is_a_ridge_regression_on_the_mean_of_the_views_kernels():
    known, new = walks(12, 40, 90, 2), walks(4, 40, 90, 2, seed=1)
    new[0], members, weights = 20 * new[0], np.eye(3).repeat(4, axis=0), [0.25, 0.75]
    among_known, evidence = 0, 0
    for channel, weight in enumerate(weights):
        views = zip(*(slow_views(steps[:, channel]) for steps in known + new), strict=True)
        for view in views:
            squares = cdist(view, view[:12], "sqeuclidean")
            squares /= np.median(pdist(view[:12], "sqeuclidean"))
            similar = 1 / (1 + squares)
            reach = max(1, np.sort(squares[:12])[:, 1].max())
            say = np.minimum(1, reach / squares[12:].min(axis=1, keepdims=True))
            votes = np.where(say < 1, similar[squares[12:].argmin(axis=1)], similar[12:])
            among_known += weight / 5 * similar[:12]
            others = np.where(np.eye(12), np.nan, similar[:12]).reshape(3, 4, 12)
            evidence += weight / 5 * say * (votes - np.nanmean(others, axis=1).mean(axis=0))
    regression = KernelRidge(alpha=0.1, kernel="precomputed").fit(among_known, members)
    shares = 1 / 3 + regression.predict(evidence) + evidence @ members / 4

    classifier = StageClassifier(embedding="views", unbiased=False, weights=weights)
    result = classifier.fit(known, members.argmax(axis=1)).classify(new)
    np.testing.assert_allclose(result["distance"], cdist(shares, np.eye(3)), rtol=1e-8)


@pytest.mark.parametrize("shift", SHIFTS)
def test_the_default_is_as_good_as_the_preset_under_a_shift(study, rules, shift):
    for channels in ["vx"], ["vy", "roll_rate"], ["y", "roll", "vx"]:
        flights = shifted(study, shift, channels)
        default, preset = (outcome(classifiers, flights)[0] for classifiers in rules)
        assert default >= preset, channels


def test_flights_with_other_inputs_are_flagged_and_ordinary_ones_are_not(study, rules):
    flagged = {
        shift: outcome(rules[0], shifted(study, shift, ["vy", "roll_rate"]))[1]
        for shift in ("Gain 2", "Gain 3", "Keys")
    }
    assert outcome(rules[0], study)[1] < 0.05
    assert min(flagged.values()) > 0.35
    assert flagged["Gain 3"] > 0.7


def test_a_trials_result_does_not_depend_on_the_others(study, rules):
    flights, classifier = shifted(study, "Gain 3", NO_GAZE[:2]), rules[0][0]
    together = classifier.classify(flights)
    for rows in [7], [200, 3, 90]:
        apart = classifier.classify(hk.select(flights, rows))
        xr.testing.assert_equal(apart, together.isel(trajectory=rows))


@pytest.mark.parametrize("embedding", ["views", "states"])
def test_far_from_every_exemplar_the_widest_stage_does_not_win(embedding):
    """The stages differ in shape, or so little in it that the exemplars choose a rival."""
    random, time = np.random.default_rng(0), np.linspace(0, 1, 60)[:, None]

    def trial(wide):
        if embedding == "views":
            return np.sin((3 + 6 * wide) * time) + random.normal(0, 0.05 + wide, (60, 2))
        wave = np.sin(12 * time + random.uniform(0, 7)) * [1, 1 - 2 * wide]
        return wave + random.normal(0, 0.2, (60, 2))

    labels = np.arange(24) % 2
    classifier = StageClassifier().fit([trial(wide) for wide in labels], labels)
    assert classifier.settings_["embedding"] == embedding
    assert classifier.score([trial(wide) for wide in labels], labels) == 1
    far = classifier.classify([trial(0) + 1000 for _ in range(40)])
    assert far["unlike"].all()
    assert far["stage"].mean() < (0.01 if embedding == "views" else 0.8)


def test_with_nothing_else_to_go_by_a_far_trial_gets_the_nearest_stage():
    known = [[level, level] for level in (0, 0.1, 0.2, 3, 6, 9)]
    classifier = StageClassifier().fit(known, ["tight"] * 3 + ["wide"] * 3)
    result = classifier.classify([[-1000, -1000], [1000, 1000]])
    assert result["stage"].values.tolist() == ["tight", "wide"]
    assert result["unlike"].all()


def test_a_stage_gains_nothing_from_having_more_exemplars():
    noise, labels = np.random.default_rng(0).normal(size=(444, 32, 8)), np.arange(44) < 40
    classifier = StageClassifier(embedding="views").fit(noise[:44], labels)
    assert 0.25 < classifier.predict(noise[44:]).mean() < 0.75


def test_channels_and_exemplars_that_never_vary_are_passed_over():
    known, new, labels = walks(8, 40, 40, 2), walks(5, 40, 40, 2, seed=1), np.arange(8) % 2
    plain = StageClassifier(embedding="views").fit(known, labels).classify(new)
    known, new = (np.insert(side, 2, 1e6, axis=2) for side in (known, new))
    padded = StageClassifier(embedding="views").fit(known, labels).classify(new)
    np.testing.assert_allclose(padded["distance"], plain["distance"])
    assert not StageClassifier().fit(np.ones((8, 40, 3)), labels).classify(new)["margin"].any()


@pytest.mark.parametrize("options", [{"sigma": 2}, {"nearest": 3}, {"scale": None}])
def test_options_of_the_joint_kernels_rule_views_out(options):
    known, labels = walks(8, 40, 40, 2), np.arange(8) % 2
    assert StageClassifier(**options).fit(known, labels).settings_["embedding"] != "views"
    if "sigma" not in options:
        with pytest.raises(hk.HpckitError, match="'views' scales each channel"):
            StageClassifier(embedding="views", **options).fit(known, labels)
