import numpy as np
import pytest
from scipy import stats

import hpckit as hk
from hpckit.studies import crowd, labelling, training

INDIFFERENT = {"help_to_novices": 1, "help_to_experts": 1, "miscalibration_cost": 0}


def mean_of(design, name, count, **parameters):
    values = [design(np.random.default_rng(seed), **parameters)[name] for seed in range(count)]
    return np.mean(values, axis=0)


def test_a_training_replicate_is_the_analysis_of_a_simulated_study():
    seed = int(np.random.default_rng(5).integers(1 << 62))
    table = hk.simulate("quadrotor", participants=23, seed=seed)[
        ["participant", "group", "trial", "mode", "score"]
    ].to_dataframe()
    kept = table.groupby("participant").filter(lambda own: (own["mode"] == "shared").any())
    late = kept[kept["trial"] > 15].groupby(["group", "participant"])["score"].mean()
    first, second = late["self-confidence"], late["performance"]
    found = training.design(np.random.default_rng(5))
    expected = first.mean() - second.mean(), stats.ttest_ind(first, second, equal_var=False).pvalue
    assert found["late_score"] == pytest.approx(expected)
    assert found["excluded"] == 23 - len(late) > 0
    assert found["classifier_accuracy"] > 0.85


def test_a_policy_matters_only_through_the_learner_model():
    def gain(**learners):
        options = {"n": 40, "policy": [{"modes": ["shared"]}], "learners": learners}
        return mean_of(training.design, "score_gain", 2, **options)

    assert gain(**INDIFFERENT) == 0
    assert gain(help_to_novices=0, help_to_experts=0) < -50


@pytest.fixture(scope="module")
def labelled():
    return hk.study("labelling", replicates=20, threads=1)


@pytest.mark.parametrize(
    ("outcome", "published", "tolerance"),
    [
        ("baseline_consistency", 0.79, 0.025),
        ("first_consistency", 0.89, 0.025),
        ("baseline_consistency_sd", 0.15, 0.03),
        ("first_consistency_sd", 0.16, 0.045),
        ("baseline_seconds", 1350, 60),
        ("first_seconds", 1877, 80),
        ("baseline_seconds_sd", 448, 50),
        ("first_seconds_sd", 628, 70),
        ("first_fewest_labels", 5, 0),
        ("baseline_fewest_labels", 5, 0),
    ],
)
def test_labelers_are_calibrated_to_the_published_figures(labelled, outcome, published, tolerance):
    assert labelled["mean"].sel(outcome=outcome)[0] == pytest.approx(published, abs=tolerance)


def test_the_null_has_no_aids_and_the_aids_reveal_the_weights(labelled):
    means = labelled["mean"].to_pandas()
    assert abs(labelled["effect"].sel(condition="null", test="consistency")) < 0.03
    assert (
        means["first_weights_correlation"]["as set"]
        > means["baseline_weights_correlation"]["as set"]
    )
    assert (
        means["first_pairs_to_see_all_clusters"]["as set"]
        < 4
        < means["first_pairs_to_see_all_clusters"]["null"]
    )


def test_careless_labelers_lower_consistency_and_a_pool_of_ones_own_serves(here):
    assert mean_of(labelling.design, "first_consistency", 1, labelers={"careless": 1}) < 0.55
    hk.write(
        hk.select(hk.features(hk.__path__[0] + "/example_pool/pool.hdf5"), slice(8)), "pool.zarr"
    )
    assert mean_of(labelling.design, "first_fewest_labels", 1, pool="pool.zarr", n=3) == 3


def test_more_labels_buy_a_better_ranking_and_random_answers_none():
    small = {"trajectories": 300, "n": 20}
    few, many, none = (
        mean_of(crowd.design, "ranking_tau", 1, **small, **own)
        for own in ({"labels": 500}, {"labels": 4000}, {"labels": 4000, "null": True})
    )
    assert abs(none) < 0.15 < few < many - 0.1
