"""The classifier follows scikit-learn's conventions, and works inside its tools."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hpckit as hk

ANY_LENGTH = "the columns of a 2-D array are time steps, and a new trial may have any length"
NOT_FOR_SERIES = {
    "check_n_features_in_after_fitting": ANY_LENGTH,
    "check_classifiers_train": ANY_LENGTH,
    "check_classifier_data_not_an_array": "the rows of a DataFrame are time steps, not trials",
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks([hk.StageClassifier()], expected_failed_checks=lambda _: NOT_FOR_SERIES)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_parts_of_the_training_check_that_apply(dtype):
    X, y = make_blobs(90, random_state=0)
    X = X.astype(dtype)
    X.flags.writeable = False
    classifier = hk.StageClassifier().fit(X=X, y=y)
    assert classifier.score(X=X, y=y) > 0.83
    assert classifier.predict(X=X.repeat(2, axis=1)).shape == (90,)
    with pytest.raises(ValueError, match="there are 90 trajectories"):
        classifier.fit(X, y[:-1])


def waves(lengths):
    random = np.random.default_rng(0)
    labels = np.array(["slow", "fast"] * (len(lengths) // 2))
    series = [
        np.sin(np.linspace(0, 3 if label == "slow" else 12, length))
        + random.normal(0, 0.1, (2, length))
        for label, length in zip(labels, lengths, strict=True)
    ]
    return [steps.T for steps in series], labels


@pytest.mark.parametrize("form", ["list", "3-D", "2-D"])
def test_pipelines_cross_validation_and_grid_search(form):
    X, y = waves(range(20, 38) if form == "list" else [20] * 18)
    step = FunctionTransformer(lambda series: [2 * steps for steps in series])
    if form == "3-D":
        X = np.array(X)
    elif form == "2-D":
        X, step = np.array(X)[:, :, 0], StandardScaler()
    pipeline = make_pipeline(step, hk.StageClassifier())
    assert cross_val_score(pipeline, X, y, cv=3, error_score="raise").tolist() == [1, 1, 1]
    grid = {"stageclassifier__method": ["centroid", "dtw"]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, list(y))
    assert search.predict(X).tolist() == y.tolist()


def test_a_few_half_stages_are_no_continuous_target():
    X, _ = waves([20] * 4)
    assert hk.StageClassifier().fit(X, [1, 1.5, 2, 2.5]).classes_.tolist() == [1, 1.5, 2, 2.5]
