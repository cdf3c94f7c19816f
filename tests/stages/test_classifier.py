import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

import hpckit as hk
from benchmarks.flights import exemplars
from hpckit import StageClassifier
from tests import references
from tests.references import walks

STAGES = np.repeat([1, 2, 3, 4], [8, 8, 6, 6])
BASELINES = {"preset": "paper"}, {"method": "centroid"}, {"preset": "paper", "method": "centroid"}


@pytest.fixture(scope="module")
def study():
    return hk.simulate("quadrotor", participants=12, seed=3)


def flattened(series):
    paths = np.vstack([references.path(steps, 1000) for steps in series])
    return (paths - paths.mean(axis=1, keepdims=True)) / paths.std(axis=1, keepdims=True)


def test_the_preset_is_the_papers_rule():
    known, new = walks(28, 20, 60, 3), walks(9, 20, 60, 3, seed=1)
    result = StageClassifier("paper").fit(known, STAGES).classify(new)
    sets = [flattened(known)[stage == STAGES] for stage in (1, 2, 3, 4)]
    expected = references.matrix(references.mmd, flattened(new)[:, None], sets, sigma=25)
    np.testing.assert_allclose(result["distance"], expected, rtol=1e-9)
    np.testing.assert_array_equal(result["stage"], expected.argmin(axis=1) + 1)
    np.testing.assert_allclose(result["margin"], np.diff(np.sort(expected))[:, 0], rtol=1e-6)


def test_states_are_compared_as_one_pool_for_each_stage():
    known, new = np.array(walks(28, 12, 12, 2)), walks(5, 12, 12, 2, seed=1)
    options = {"embedding": "states", "sigma": 3, "scale": None, "unbiased": False}
    result = StageClassifier(**options).fit(known, STAGES).classify(new)
    pools = [known[stage == STAGES].reshape(-1, 2) for stage in (1, 2, 3, 4)]
    expected = references.matrix(references.mmd, new, pools, sigma=3)
    np.testing.assert_allclose(result["distance"], expected, rtol=1e-9)


def test_the_nearest_few_stand_for_a_stage():
    known, new = np.array(walks(28, 12, 12, 1))[..., 0], walks(1, 12, 12, 1, seed=1)[0].T
    options = {"embedding": "path", "sigma": 9, "scale": None, "nearest": 3}
    result = StageClassifier(**options).fit(known, STAGES).classify(new)
    sets = (known[stage == STAGES] for stage in (1, 2, 3, 4))
    few = [own[np.linalg.norm(own - new, axis=1).argsort()[:3]] for own in sets]
    np.testing.assert_allclose(result["distance"][0], [references.mmd(new, own, 9) for own in few])


def test_a_wide_kernel_is_the_nearest_centroid():
    known, new = walks(28, 20, 60, 3), walks(200, 20, 60, 3, seed=1)
    expected = NearestCentroid().fit(flattened(known), STAGES).predict(flattened(new))
    for options in {"method": "centroid"}, {"sigma": 1e7}:
        found = StageClassifier("paper", **options).fit(known, STAGES).predict(new)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("k", [1, 5])
def test_dtw_votes_like_scikit_learn(k):
    known, new, labels = walks(30, 9, 20, 2), walks(40, 9, 20, 2, seed=1), np.arange(30) % 2
    peer = KNeighborsClassifier(k, metric="precomputed").fit(hk.dtw_matrix(known), labels)
    found = StageClassifier(method="dtw", k=k, window=3, scale=None).fit(known, labels).predict(new)
    np.testing.assert_array_equal(found, peer.predict(hk.dtw_matrix(new, known, window=3)))


def test_the_default_cannot_collapse_onto_the_largest_stages():
    random, truth = np.random.default_rng(0), np.repeat([1, 2, 3, 4], 10)
    means = random.normal(0, 0.5, (5, 1000, 8))
    known, new = (means[own] + random.normal(size=(len(own), 1000, 8)) for own in (STAGES, truth))
    default = StageClassifier().fit(known, STAGES)
    assert default.score(new, truth) == 1
    assert StageClassifier("paper", scale=None).fit(known, STAGES).score(new, truth) == 0.5
    assert not default.classify(new)["unlike"].any()
    assert default.classify(new + 1)["unlike"].all()


@pytest.mark.parametrize("embedding", ["path", "states"])
def test_a_stage_gains_nothing_from_having_more_exemplars(embedding):
    noise, labels = np.random.default_rng(0).normal(size=(444, 2, 300)), np.arange(44) < 40
    options = {"embedding": embedding, "nearest": "all"}
    shares = [
        StageClassifier(unbiased=own, **options).fit(noise[:44], labels).predict(noise[44:]).mean()
        for own in (None, False)
    ]
    assert 0.15 < shares[0] < 0.85 < 0.95 < shares[1]


def test_the_default_is_the_most_accurate_on_simulated_flights(study):
    for known in map(exemplars, range(3)):
        accuracies = [
            StageClassifier(**own).fit(known, "stage").score(study, "stage")
            for own in ({}, *BASELINES)
        ]
        assert accuracies[0] >= max(0.85, *accuracies)


@pytest.mark.parametrize("name", ["GunPoint", "BasicMotions", "JapaneseVowels"])
def test_the_default_is_the_most_accurate_on_the_archive(public_data, name):
    train, test = (hk.read(public_data / f"uea/{name}_{part}.ts") for part in ("TRAIN", "TEST"))
    accuracies = [
        StageClassifier(**own).fit(train, "label").score(test, "label") for own in ({}, *BASELINES)
    ]
    assert accuracies[0] >= max(0.9, *accuracies)


def levels(values, **variables):
    return hk.from_arrays([[v, v] for v in values], **variables)


@pytest.mark.parametrize(
    "names",
    [
        [1, 2, 3, 4],
        ["Stage 1", "L2", "3.0", "learning_stage_4"],
        ["novice", "Advanced beginner", "competent", "proficient"],
    ],
)
@pytest.mark.parametrize("method", ["mmd", "centroid", "dtw"])
def test_the_papers_rules_narrow_the_stages(names, method):
    classifier = StageClassifier(method=method).fit(levels([1, 2, 3, 4]), names)
    new = levels([1, 1, 4, 4, 4], landing=["safe", "Unsafe", "unsafe ", "UNSUCCESSFUL", "safe"])
    assert classifier.predict(new).tolist() == [names[k] for k in (1, 0, 2, 1, 3)]
    assert classifier.predict(levels([1, 4])).tolist() == [names[0], names[3]]


def test_rules_of_ones_own_none_and_other_labels():
    known, new = levels([1, 2]), levels([1, 2], landing=["safe"] * 2, cup=[True, False])
    assert StageClassifier(rules=None).fit(known, [1, 2]).predict(new).tolist() == [1, 2]
    assert StageClassifier().fit(known, ["a", "b"]).classify(new).attrs["rules"] == "none applied"
    rules = {"cup": {True: ["b"], False: ["a", "b"]}}
    result = StageClassifier(rules=rules).fit(known, ["a", "b"]).classify(new)
    assert result["stage"].values.tolist() == ["b", "b"]
    assert result["margin"][0] == np.inf


@pytest.mark.parametrize(
    ("options", "stages", "new", "message"),
    [
        ({}, [1, 2], levels([1], landing="crashed"), "'0' has the landing 'crashed'"),
        ({}, [1, 2], levels([1], landing=[np.nan]), "'0' has the landing 'nan'"),
        ({}, [3, 4], levels([1], landing="unsuccessful"), "none of the exemplars' stages"),
        ({"rules": {"cup": {"a": [1]}}}, [1, 2], levels([1]), "no variable for the rules 'cup'"),
        ({"rules": {"cup": {"a": [7]}}}, [1, 2], levels([1], cup="a"), "name the stage '7'"),
        ({}, ["1", "Stage 1"], None, "are one"),
        ({}, ["1", "2?"], None, "is no stage"),
        ({}, ["1", "-"], None, "is no stage"),
        ({}, [1, 1], None, "2 to 200 stages"),
        ({}, [1, 2, 3], None, "there are 2 trajectories"),
        ({}, "stage", None, "no variable 'stage'"),
        ({"preset": "papper"}, [1, 2], None, "preset"),
        ({"method": "dtw", "sigma": 1}, [1, 2], None, "'sigma' is not for"),
        ({}, [1, 2], np.ones((1, 5, 2)), "channels 0, 1, and the exemplars have 0"),
        ({}, [1, 2], [[1, np.nan]], "step 1: the value is missing"),
        ({"method": "centroid"}, [1, 2], [[1, 1e300]], "too large"),
    ],
)
def test_mistakes(options, stages, new, message):
    with pytest.raises(hk.HpckitError, match=message):
        StageClassifier(**options).fit(levels([1, 2]), stages).predict(new)


def test_channels_are_matched_by_name_and_unlabelled_trials_passed_over(study):
    stages = study["stage"].where(study["trial"] % 4 == 0)
    classifier = StageClassifier(channels=["y", "vx"]).fit(study, stages)
    assert (classifier.classes_.dtype, len(classifier.model_.exemplars)) == (np.int64, 60)
    shuffled = study.isel(channel=[5, 3, 0, 1])
    np.testing.assert_array_equal(classifier.predict(shuffled), classifier.predict(study))


def test_it_is_a_scikit_learn_estimator():
    labels = np.arange(24) % 2
    series = [steps + 30 * label for steps, label in zip(walks(24, 5, 9, 2), labels, strict=True)]
    classifier = StageClassifier(weights=[1, 2], scale=None)
    assert is_classifier(classifier)
    assert clone(classifier).get_params() == classifier.get_params()
    with pytest.raises(NotFittedError):
        classifier.predict(series)
    assert cross_val_score(classifier, series, labels, cv=3).tolist() == [1, 1, 1]
    search = GridSearchCV(classifier, {"method": ["mmd", "dtw"]}, cv=2).fit(series, labels)
    assert pickle.loads(pickle.dumps(search)).score(series, labels) == 1


@pytest.mark.parametrize(
    "options", [{}, {"preset": "paper"}, {"method": "dtw", "k": 3, "window": 9, "rules": None}]
)
def test_saving_and_loading_changes_nothing(here, study, options):
    known, new = exemplars(0), hk.select(study, slice(20))
    classifier = StageClassifier(channels=["x", "y"], **options).fit(known, "stage")
    classifier.save("model.zarr")
    loaded = StageClassifier.load("model.zarr")
    xr.testing.assert_identical(loaded.classify(new), classifier.classify(new))
    assert clone(loaded).fit(known, "stage").settings_ == classifier.settings_
    assert xr.open_zarr("model.zarr")["exemplar_stage"].values.tolist() == STAGES.tolist()
    with pytest.raises(hk.HpckitError, match="exists"):
        classifier.save("model.zarr")


def test_the_evaluation_counts_what_the_two_rules_did(study):
    known, truth = exemplars(1), study["stage"].values
    classifier = StageClassifier().fit(known, "stage")
    ours = classifier.predict(study)
    theirs = StageClassifier(method="centroid").fit(known, "stage").predict(study)
    result = classifier.evaluate(study, "stage")
    np.testing.assert_array_equal(
        result["confusion"], [confusion_matrix(truth, p) for p in (ours, theirs)]
    )
    assert result["within_one"].sel(classifier="centroid") == (abs(theirs - truth) <= 1).mean()
    assert result["stage_accuracy"].sel(classifier="mmd", true=2) == (ours[truth == 2] == 2).mean()
    only_ours = ((ours == truth) & (theirs != truth) & (truth == 1)).sum()
    assert result["agreement"].sel(true=1, right="only mmd") == only_ours > 0


def test_cross_validation_keeps_each_participant_in_one_fold():
    # The label is a fact about the person, which says nothing about anyone else.
    random, person = np.random.default_rng(0), np.arange(40).repeat(4)
    series = random.normal(size=(40, 20))[person] + random.normal(0, 0.05, (160, 20))
    data, classifier = hk.from_arrays(series, participant=person), StageClassifier(nearest=1)
    assert classifier.cross_validate(data, person % 2)["accuracy"][0] < 0.75
    assert classifier.cross_validate(data, person % 2, unit="trajectory")["accuracy"][0] == 1


def test_labels_that_only_look_like_the_papers_are_refused(study):
    with pytest.raises(hk.HpckitError, match=r"deny .* their own stage"):
        StageClassifier().fit(study, 1 + (study["stage"] > 2))
    with pytest.raises(hk.HpckitError, match="do not know the stage '2/3'"):
        StageClassifier().fit(levels([1, 2, 3], landing="unsafe"), ["1", "2", "2/3"])


def test_labels_with_gaps_or_by_id_keep_their_type_and_stages_their_order():
    known = levels([1, 2, 3], ids=["P1/1", "P1/2", "P2/1"])
    by_parts = pd.Series([7, 5], pd.MultiIndex.from_tuples([("P2", 1), ("P1", 1)]))
    for stages in [np.int64(5), None, np.int64(7)], by_parts:
        assert StageClassifier().fit(known, stages).predict(levels([1, 3])).tolist() == [5, 7]
    words = ["novice", "competent", "advanced beginner"]
    assert StageClassifier().fit(known, words).classes_.tolist() == [words[k] for k in (0, 2, 1)]


def test_bare_arrays_are_in_the_recorded_order(study):
    classifier, new = StageClassifier(channels=["y", "x"]).fit(study, "stage"), hk.select(study, 30)
    steps = new["signal"].values
    expected = classifier.classify(new)["distance"]
    np.testing.assert_array_equal(classifier.classify([steps])["distance"], expected)
    with pytest.raises(hk.HpckitError, match="Name the channels"):
        classifier.predict([steps[:, :2]])
    assert len(classifier.predict([pd.DataFrame({"x": 0.0, "y": steps[:, 1]})])) == 1


def test_no_trial_is_scored_that_could_only_be_right_or_only_wrong():
    data, stages = levels([1, 1.1, 5, 5.1, 9]), ["a", "a", "b", "b", "c"]
    with pytest.raises(hk.HpckitError, match="all exemplars"):
        StageClassifier().fit(data, stages).evaluate(data, stages)
    result = StageClassifier().cross_validate(data, stages)
    assert (result["accuracy"][0], result["confusion"][0].sum()) == (1, 4)
