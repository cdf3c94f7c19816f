import itertools
import re
import sqlite3
from pathlib import Path

import choix
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.sparse import coo_array, csgraph
from scipy.special import logsumexp
from scipy.stats import kendalltau
from sklearn.linear_model import LogisticRegression

import hpckit as hk
from benchmarks.crowds import CARELESS, comparisons, diverse, held_out_slope, in_order, judges, pool
from hpckit.preferences import bradley_terry


def table(*rows):
    return pd.DataFrame(
        [row.split() for row in rows],
        columns=["left", "right", "winner", "labeler", "check"][: len(rows[0].split())],
    )


def truth_of(count, seed=0):
    scores = np.random.default_rng(1000 + seed).normal(size=count)
    return scores - scores.mean()


def test_the_crowds_reference_scores(public_data):
    result = hk.fit_preferences(
        public_data / "crowd/crowd-comparisons.csv", ties="half", prior=None
    )
    expected = pd.read_csv(public_data / "crowd/reference-scores.csv", index_col="item")["score"]
    strengths = np.exp(result["score"].to_series())
    np.testing.assert_allclose((strengths / strengths.sum())[expected.index], expected, atol=1e-9)


@pytest.mark.parametrize("prior", [None, 0.5])
def test_it_agrees_with_choix(prior):
    labels = comparisons(truth_of(25), 900)
    wins = [(a, b) if winner == "left" else (b, a) for a, b, winner in labels.to_numpy()]
    expected = choix.opt_pairwise(25, wins, alpha=0.5 / prior**2 if prior else 1e-10, tol=1e-12)
    result = hk.fit_preferences(labels, prior=prior)
    np.testing.assert_allclose(result["score"], expected - expected.mean(), atol=1e-6)


@given(items=st.integers(2, 9), count=st.integers(1, 40), seed=st.integers(0, 99))
def test_davidsons_model_matches_a_general_optimiser(items, count, seed):
    labels = comparisons(truth_of(items, seed), count, tie_odds=0.7, seed=seed)
    result = hk.fit_preferences(labels, intervals=False)
    left, right = (result.indexes["item"].get_indexer(labels[side]) for side in ("left", "right"))
    codes = labels["winner"].map({"left": 0, "tie": 1, "right": 2}).to_numpy()

    def loss(point):
        gap, tie = point[left] - point[right], point[-1] if 1 in codes else -np.inf
        odds = np.column_stack([gap / 2, np.full(count, tie), -gap / 2])
        prior = (point[:-1] ** 2).sum() / 8 + point[-1] ** 2 / 200
        return (logsumexp(odds, axis=1) - odds[np.arange(count), codes]).sum() + prior

    size = result.sizes["item"]
    np.testing.assert_allclose(
        result["score"], minimize(loss, np.zeros(size + 1), tol=1e-9).x[:-1], atol=1e-4
    )
    _, linked = csgraph.connected_components(
        coo_array((np.ones(count), (left, right)), (size, size))
    )
    assert (
        len(set(zip(linked, result["component"].values, strict=True)))
        == result.attrs["components"]
        == linked.max() + 1
    )


def test_an_undefeated_item_stays_finite_unless_there_is_no_prior():
    labels = table("a b left", "c b right")
    result = hk.fit_preferences(labels)
    assert result["rank"].values.tolist() == [1, 2, 3]
    assert np.isfinite(result[["score", "low", "high"]].to_dataframe()).all(axis=None)
    with pytest.raises(hk.HpckitError, match="'a', or a group that it is in, never loses"):
        hk.fit_preferences(labels, prior=None)


def test_no_rank_is_claimed_across_components():
    result = hk.fit_preferences(table("a b left", "a b left", "x y tie", "y z tie"))
    assert result["component"].values.tolist() == [1, 1, 0, 0, 0]
    assert result["rank"].values.tolist() == [1, 2, 1, 1, 1]
    assert "2 components" in result.attrs["notes"][0]


def test_a_long_chain_converges_and_a_fit_that_does_not_says_so(monkeypatch):
    chain = table(
        *(
            f"{k} {k + 1} {winner}"
            for k in range(1000, 1500)
            for winner in ("left", "left", "right")
        )
    )
    np.testing.assert_allclose(
        np.diff(hk.fit_preferences(chain, prior=None, intervals=False)["score"]),
        -np.log(2),
        atol=1e-6,
    )
    monkeypatch.setattr(bradley_terry, "_MOST_STEPS", 2)
    with pytest.raises(hk.HpckitError, match="did not converge"):
        hk.fit_preferences(chain)


def test_checks_measure_consistency_and_do_not_count():
    firsts = ["a b left u no", "b c left u no", "a b right v no", "c b right v no"]
    checked = table(*firsts, "b a right u yes", "c b left u yes", "b a left v yes")
    result, plain = hk.fit_preferences(checked), hk.fit_preferences(table(*firsts))
    xr.testing.assert_equal(result["score"], plain["score"])
    xr.testing.assert_equal(
        hk.fit_preferences(checked.drop(columns="check"), repeats="check"), result
    )
    assert result["consistency"].values.tolist() == [0.5, 1]
    assert result["agreement"].values.tolist() == [0.5, 0.5]
    assert "--repeats check" in hk.fit_preferences(checked, check="none").attrs["notes"][-1]


def test_without_labelers_the_intervals_are_the_inverse_curvatures():
    labels = comparisons(truth_of(12), 300)
    result = hk.fit_preferences(labels, prior=None)
    design = np.eye(12)[labels["left"]] - np.eye(12)[labels["right"]]
    curvature = design.T * (1 / (2 + 2 * np.cosh(design @ result["score"].values))) @ design
    expected = 1.96 * np.sqrt(np.linalg.pinv(curvature).diagonal())
    np.testing.assert_allclose(result["high"] - result["score"], expected, rtol=0.06)


@pytest.mark.parametrize(("labelers", "taste"), [(21, 0), (2000, 0), (10, 0.5)])
def test_intervals_cover_the_truth_when_labelers_are_clusters(labelers, taste):
    truth, covered = truth_of(20), []
    # With tastes of their own, the crowd's scores are those that an endless crowd would give.
    target = in_order(
        hk.fit_preferences(
            comparisons(truth, 10**6, 50_000, taste=taste).drop(columns="labeler"), intervals=False
        )
    )
    for seed in range(25):
        labels = comparisons(truth, 4000, labelers, taste=taste, seed=seed)
        fits = (hk.fit_preferences(labels, labeler=own) for own in (None, "none"))
        covered.append([((fit["low"] < target) & (target < fit["high"])).mean() for fit in fits])
    ours, ignoring_labelers = np.mean(covered, axis=0)
    assert 0.92 < ours < 0.99
    assert ignoring_labelers < 0.8 or not taste


@pytest.mark.parametrize(
    "crowd", [{"camp": 0.25}, {"careless": 0.3}, {"taste": 0.7, "workload": 1.5}]
)
def test_intervals_cover_the_crowds_scores_when_labelers_differ_systematically(crowd):
    truth, covered = truth_of(15), []
    endless = diverse(truth, 200_000, 20_000, **crowd | {"workload": 0}).drop(columns="labeler")
    target = hk.fit_preferences(endless, intervals=False)["score"]
    for seed in range(15):
        fit = hk.fit_preferences(diverse(truth, 3000, 40, seed=seed, **crowd))
        covered.append((fit["low"] < target) & (target < fit["high"]))
        assert ((fit["low"] <= fit["score"]) & (fit["score"] <= fit["high"])).all()
    assert 0.92 < np.mean(covered) < 0.999


def test_a_minority_with_a_view_of_its_own_still_counts():
    labels = diverse(truth_of(30), 6000, 100, camp=0.25)
    weighed, plain = (
        hk.fit_preferences(labels, intervals=False, weigh_labelers=weigh) for weigh in (None, False)
    )
    np.testing.assert_allclose(weighed["score"], plain["score"], atol=0.1)


def test_intervals_allow_for_the_uncertain_odds_of_a_tie():
    labels = table(*["a b left"] * 60, *["a b tie"] * 30, *["a b right"] * 5)
    result = hk.fit_preferences(labels, prior=None)
    # The gap is log(60 / 5), and a score is half of it.
    expected = 1.96 * np.sqrt(1 / 60 + 1 / 5) / 2
    np.testing.assert_allclose(result["high"] - result["score"], expected, rtol=0.01)


def assert_calibrated(labels, slope_within):
    weighed, likeliest = (
        hk.fit_preferences(labels, intervals=False, prior=prior) for prior in ("auto", None)
    )
    assert weighed["score"].std() / likeliest["score"].std() == pytest.approx(1, abs=0.05)
    assert weighed["tie_odds"] == pytest.approx(likeliest["tie_odds"].item(), rel=0.02)
    assert held_out_slope(labels) == pytest.approx(1, abs=slope_within)


def test_weighing_labelers_keeps_the_scale():
    assert_calibrated(judges(), 0.05)
    assert_calibrated(comparisons(truth_of(20), 6000, 40, tie_odds=0.3, careless=0.3), 0.1)


def test_weighing_a_real_crowd_keeps_the_scale(public_data):
    assert_calibrated(pd.read_csv(public_data / "crowd/crowd-comparisons.csv"), 0.15)


def test_careless_labelers_are_named_and_weighed_down():
    gains = []
    for seed in range(5):
        truth = truth_of(60, seed)
        labels = comparisons(truth, 4000, 40, tie_odds=0.3, careless=0.3, seed=seed)
        result, plain = (
            hk.fit_preferences(labels, intervals=False, weigh_labelers=own) for own in (None, False)
        )
        assert (result["flag"].values == [*CARELESS * 3, *[""] * 28]).mean() > 0.92
        assert not result["flag"][12:].any()
        assert result["trust"][:12].mean() < 0.1
        assert (result["reliability"][3:12:4] < -0.5).all()
        assert np.sign(result["side_bias"][1:12:4]).values.tolist() == [1, -1, 1]
        gains.append(kendalltau(result["score"], truth)[0] - kendalltau(plain["score"], truth)[0])
    assert np.mean(gains) > 0.03


def test_nobody_is_flagged_for_lack_of_any_signal():
    assert not hk.fit_preferences(comparisons(np.zeros(400), 2000, 40), intervals=False)[
        "flag"
    ].any()


def valued(count, labels, seed=0, **options):
    features = pd.DataFrame(
        np.random.default_rng(seed).normal(size=(count + 50, 3)), columns=[*"abc"]
    )
    features = (features - features[:count].mean()) / features[:count].std(ddof=0)
    rewards = features.to_numpy() @ [1, -0.5, 0]
    return comparisons(rewards[:count], labels, seed=seed, **options), 10 * features + 3, rewards


def test_the_reward_model_is_a_logistic_regression_and_scores_unlabelled_trajectories():
    labels, features, rewards = valued(300, 3000)
    result = hk.fit_preferences(labels, features=features)
    by_column = features.rename_axis("item").sample(frac=1, random_state=0).reset_index()
    xr.testing.assert_allclose(
        hk.fit_preferences(labels, features=by_column)["weight"], result["weight"]
    )
    gaps = (features.to_numpy()[labels["left"]] - features.to_numpy()[labels["right"]]) / 10
    peer = LogisticRegression(fit_intercept=False, tol=1e-10).fit(gaps, labels["winner"] == "left")
    np.testing.assert_allclose(result["weight"], peer.coef_[0], atol=1e-6)
    np.testing.assert_allclose(result["reward"][300:], rewards[300:], atol=0.2)
    assert result["held_out_accuracy"] == pytest.approx(
        peer.score(gaps, labels["winner"] == "left"), abs=0.01
    )


def test_unlabelled_trajectories_masks_and_ids_do_not_move_the_reward_model():
    labels, features, _ = valued(40, 800, labelers=10)
    expected = hk.fit_preferences(labels, features=features[:40], intervals=False)
    features.iloc[40:] *= 30
    rows = np.arange(len(features))
    features = features.assign(train=rows % 5 > 0, valid=rows % 5 == 0, episode_index=rows)
    result = hk.fit_preferences(labels, features=features.assign(new=rows >= 40), intervals=False)
    xr.testing.assert_allclose(result["weight"], expected["weight"])
    np.testing.assert_allclose(result["reward"][:40], expected["reward"])
    asked = hk.fit_preferences(labels, features=features, use=["a", "train"], intervals=False)
    assert asked["feature"].values.tolist() == ["a", "train"]


def test_robomimics_masks_are_not_features(public_data):
    episodes = hk.read(next((public_data / "robomimic").glob("*.hdf5")))
    episodes = episodes.assign(better=("trajectory", [True, False, True]))
    labels = table("demo_1 demo_2 left", "demo_2 demo_3 left")
    with pytest.raises(hk.HpckitError, match="Measure them with `hpckit features`"):
        hk.fit_preferences(labels, features=episodes)


def test_rewards_are_on_the_scale_of_all_labels():
    labels, features, _ = valued(60, 4000, labelers=40, tie_odds=0.3, careless=0.3)
    weighed, plain = (
        hk.fit_preferences(labels, features=features, intervals=False, weigh_labelers=weigh)
        for weigh in (None, False)
    )
    np.testing.assert_allclose(weighed["weight"], plain["weight"], atol=0.06)


def test_weights_intervals_cover_and_noise_features_predict_nothing():
    covered = []
    for seed in range(60):
        labels, features, _ = valued(60, 600, seed, labelers=15, tie_odds=0.3)
        result = hk.fit_preferences(labels, features=features, intervals=False)
        covered += [
            *(result["weight_low"].values < [1, -0.5, 0])
            & (result["weight_high"].values > [1, -0.5, 0])
        ]
    assert 0.91 < np.mean(covered) < 0.995
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 40)))
    result = hk.fit_preferences(labels, features=noise, intervals=False)
    assert result["held_out_accuracy"] < 0.62
    assert "few for 40 features" in result.attrs["notes"][-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("left,right,winner\na,b,left\nb, b ,tie\n", "data row 2: 'b' is compared with itself"),
        ("left,right,winner\na,b,left\na,b,both\n", "data row 2: the winner is 'both'"),
        ("left,right,winner\na,b,left\na,,left\n", "data row 2: the right is empty"),
        ("left,right,winner\na,b,left\na,b,\n", "data row 2: the winner is empty"),
        ("left,right,winner,worker\na,b,left,1\na,b,tie,\n", "data row 2: the worker is empty"),
        ("left,right,winner,check\na,b,left,maybe\n", "data row 1: the check is 'maybe'"),
        ("a,b,winner\nx,y,left\n", "no column 'left'. The table has: a, b, winner"),
    ],
)
def test_a_bad_row_is_named(here, cli_error, text, message):
    Path("t.csv").write_text(text)
    assert message in cli_error("rank", "t.csv", "-o", "r.zarr")
    with pytest.raises(
        hk.HpckitError,
        match=message.replace("data row 2", "Row 1 of the table").replace(
            "data row 1", "Row 0 of the table"
        ),
    ):
        hk.fit_preferences(pd.read_csv("t.csv"))


def test_other_columns_spellings_and_formats_give_the_same(here):
    labels = table("007 7 left u", "7 NA tie v", "NA 007 right w", "7 007 left u")
    expected = hk.fit_preferences(labels)
    other = labels.set_axis(["A", "B", "Choice", "Rater ID"], axis=1).replace(
        {"left": "a", "right": "B ", "tie": "Same"}
    )
    other.to_parquet("t.parquet")
    Path("t.csv").write_text("Pilot study\n\n" + other.to_csv(sep=";", index=False) + ";;;\n")
    options = {"left": "a", "right": "b", "winner": "choice", "outcomes": ["A", "b", "same"]}
    for source in other, "t.parquet", "t.csv":
        xr.testing.assert_equal(hk.fit_preferences(source, **options), expected)


def test_only_a_label_store_of_a_known_version_is_read(here):
    sqlite3.connect("other.db").execute("CREATE TABLE mine (a)").connection.close()
    with pytest.raises(hk.HpckitError, match="not a label store"):
        hk.fit_preferences("other.db")


def test_the_command_its_tables_and_its_report(here, cli, cli_error):
    hk.write(trials := pool(40), "pool.zarr")
    labels = comparisons(trials["f0"].values[:30], 900, 12, tie_odds=0.3, careless=0.3)
    labels.to_csv("t.csv", index=False)
    summary = cli(
        "rank",
        "t.csv",
        "--features",
        "pool.zarr",
        "--use",
        "f0",
        "f3",
        "-o",
        "r.zarr",
        "--workers",
        2,
    )
    expected = hk.fit_preferences("t.csv", features=trials, use=["f0", "f3"])
    xr.testing.assert_allclose(
        xr.open_zarr("r.zarr")[["score", "low", "reward"]], expected[["score", "low", "reward"]]
    )
    assert summary["flagged"] == dict.fromkeys(CARELESS, 1)

    tables = {}
    for name in "", "labels", "labelers", "weights", "rewards":
        cli("export", "r.zarr", "-o", f"r{name}.csv", *["--table", name] * bool(name))
        tables[name] = pd.read_csv(f"r{name}.csv")
    assert [len(own) for own in tables.values()] == [30, 900, 12, 2, 40]
    assert tables[""]["rank"].tolist() == list(range(1, 31))
    assert tables["labels"]["preference"].equals(
        labels["winner"].map({"left": 1, "tie": 0.5, "right": 0})
    )
    assert tables["labels"]["left"].equals(labels["left"])
    cli("report", "r.zarr")
    assert re.findall(r'data-file="r-(.*?)"', Path("r.html").read_text()) == [
        "ranking",
        "weights",
        "labelers",
        "coverage",
    ]
    assert "other labels" in cli_error(
        "rank",
        "rlabels.csv",
        "--winner",
        "preference",
        "--outcomes",
        "1.0",
        "0.0",
        "0.5",
        "--features",
        "pool.zarr",
        "--use",
        "f0",
        "f3",
        "--labeler",
        "none",
        "-o",
        "r.zarr",
    )


def test_alpha_is_one_for_agreement_and_zero_for_chance():
    pairs = pd.DataFrame(list(itertools.combinations(range(12), 2)) * 30, columns=["left", "right"])
    pairs["labeler"] = np.arange(len(pairs)) // 66
    for winners, alpha in (
        ("left", 1),
        (np.random.default_rng(0).choice(["left", "right", "tie"], len(pairs)), 0),
    ):
        assert hk.fit_preferences(pairs.assign(winner=winners), intervals=False)[
            "alpha"
        ] == pytest.approx(alpha, abs=0.02)


def test_winners_and_losers_and_counts_are_the_same_comparisons():
    labels = comparisons(truth_of(10), 900, 9)
    won = labels["winner"] == "left"
    ordered = pd.DataFrame(
        {
            "winner": labels["left"].where(won, labels["right"]),
            "loser": labels["right"].where(won, labels["left"]),
        }
    )
    expected = hk.fit_preferences(labels, weigh_labelers=False)["score"]
    np.testing.assert_allclose(
        hk.fit_preferences(ordered.value_counts().reset_index())["score"], expected, atol=1e-7
    )
    weighed = hk.fit_preferences(ordered.assign(worker=labels["labeler"]))
    assert not weighed["flag"].any()
    np.testing.assert_allclose(weighed["score"], expected, atol=0.15)
    with pytest.raises(hk.HpckitError, match="Row 0 of the table: the weight is '0"):
        hk.fit_preferences(labels.assign(weight=0.5))
