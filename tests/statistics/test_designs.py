"""The group test on the designs that labs use. docs/accuracy.md has the same with more runs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hpckit as hk
from benchmarks.designs import DESIGNS, between, numbered_anew, rejections, study, within
from hpckit.formats.importing import trajectories_of
from hpckit.store.design import Units


@pytest.mark.parametrize("design", DESIGNS)
def test_the_level_holds_and_a_large_effect_is_found(design):
    # At a true 5%, 9 or more of 50 has a chance under 1 in 1,000.
    assert rejections(design, 50) < 9 / 50
    assert rejections(design, 3, shape=8) == rejections(design, 3, duration=8) == 1


def test_permuting_trials_would_not_hold_the_level():
    sessions = within((12, [0, 1]), trials=(10, 10))
    tests = [
        hk.mmd_test(study(sessions, seed), by="session", unit="trajectory", length=20)["pvalue"]
        for seed in range(20)
    ]
    assert np.mean(np.array(tests) <= 0.05) > 0.3


@pytest.mark.parametrize(
    ("effect", "found"),
    [
        ({"duration": 6}, "duration"),
        ({"shape": 6}, "shape"),
        ({"shape": 6, "duration": 6}, "shape and duration"),
        ({}, "nothing"),
    ],
)
def test_it_says_what_differs(effect, found):
    data = study(between((10, 3), (10, 3)), 1, **effect)
    test = hk.mmd_test(data, by="condition", length=20)
    assert test.attrs["differs"] == found
    assert test["pvalue"] == min(test["shape_pvalue"], test["duration_pvalue"])
    assert (test["duration"][1] > 1.4 * test["duration"][0]) == ("duration" in found)
    alone = hk.mmd_test(data, by="condition", length=20, duration=False)
    assert (alone["pvalue"] <= 0.05) == ("shape" in found)


def test_a_rate_is_not_a_duration():
    times = [np.arange(2 * rate) / rate for rate in [30, 120] * 10]
    data = hk.from_arrays([np.sin(t) for t in times], time=times, group=[0, 1] * 10)
    assert hk.mmd_test(data, by="group")["duration_pvalue"] == 1


def test_a_paired_test_is_scipys_where_the_kernel_is_linear():
    random = np.random.default_rng(0)
    scores = random.normal(size=(9, 1)) + random.normal(0, 0.3, (9, 2)) + np.array([0, 0.2])
    data = hk.from_arrays(scores.reshape(-1, 1), participant=np.arange(18) // 2, phase=[0, 1] * 9)
    test = hk.mmd_test(data, by="phase", sigma=1e3, length=1, permutations=50_000)
    exact = stats.permutation_test(
        scores.T, lambda a, b: np.mean(a - b), permutation_type="samples"
    )
    assert test["pvalue"] == pytest.approx(exact.pvalue, abs=0.01)


def test_a_trend_is_scipys_correlation_where_the_kernel_is_linear():
    age = np.array([21, 25, 30, 34, 41, 55, 63.0])
    score = 0.02 * age + np.random.default_rng(2).normal(0, 0.4, 7)
    data = hk.from_arrays(score[:, None], age=age)
    test = hk.mmd_test(data, by="age", sigma=1e3, scale=None, length=1, permutations=50_000)
    exact = stats.permutation_test(
        [score], lambda y: abs(stats.pearsonr(age, y)[0]), permutation_type="pairings",
        alternative="greater",
    )  # fmt: skip
    assert test.attrs["tested"] == "trend"
    assert test["pvalue"] == pytest.approx(exact.pvalue, abs=0.01)
    slope = stats.linregress(age, score).slope
    assert test["statistic"] == pytest.approx(abs(slope) * age.std() / 1e3, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "values", "asked", "tested"),
    [
        ("target", [1, 2, 3, 4], None, "groups"),
        ("condition", [10, 20, 30, 45], None, "groups"),
        ("load", [10, 20, 30, 45], None, "trend"),
        ("age", [1, 2, 3, 4], None, "trend"),
        ("load", [10, 20, 30, 45], False, "groups"),
        ("session", [1, 2, 3, 4], True, "trend"),
        ("load", np.arange(200) / 7, None, "trend"),
    ],
)
def test_numbers_are_codes_or_quantities(name, values, asked, tested):
    data = hk.from_arrays(np.eye(2 * len(values), 3), **{name: np.tile(values, 2)})
    assert hk.mmd_test(data, by=name, trend=asked, permutations=9).attrs["tested"] == tested


def test_groups_that_number_their_people_from_one_are_different_people(cli, here):
    data = study(numbered_anew(between((5, 3), (5, 3))), 0, shape=9, by="group")
    test = hk.mmd_test(data, by="group", length=20)
    # As pairs, five people could not give less than 1 / 16.
    assert test["pvalue"] < 0.03
    assert test.attrs["permuted"] == "each participant as a whole, as numbered anew in each group"
    hk.write(data, "x.zarr")
    assert cli("info", "x.zarr")["design"] == [
        "10 units, by participant, numbered anew in each group",
        "between them: group",
    ]


def test_the_same_people_in_two_groups_are_still_paired():
    random = np.random.default_rng(0)
    series = random.normal(size=(10, 1, 8)) + random.normal(0, 0.1, (10, 2, 8)) + [[0], [0.2]]
    data = hk.from_arrays(series.reshape(20, 8), participant=np.arange(20) // 2, group=[0, 1] * 10)
    test = hk.mmd_test(data, by="group")
    assert test.attrs["permuted"] == "each group as a whole, within each participant"
    assert test["pvalue"] < 0.01


def test_episodes_of_policies(cli, here):
    for policy, episode in np.ndindex(2, 8):
        Path(f"runs/{'ab'[policy]}").mkdir(parents=True, exist_ok=True)
        steps = np.random.default_rng([policy, episode]).normal(3 * policy, 1, 9)
        pd.DataFrame({"x": steps}).to_csv(f"runs/{'ab'[policy]}/ep_{episode}.csv", index=False)
    summary = cli("compare", "runs/{policy}/ep_{episode}.csv", "--by", "policy", "-o", "t.zarr")
    assert summary["unit"] == "trajectory"
    assert summary["pvalue"] < 0.001


def test_each_policy_has_seeds_of_its_own():
    table = pd.DataFrame(np.ndindex(2, 3, 2, 2), columns=["policy", "seed", "episode", "t"])
    data = hk.read(table.assign(x=np.arange(24.0)), id=["policy", "seed", "episode"])
    units = Units.of(trajectories_of(data), tested="policy")
    assert (units.name, len(units)) == ("seed", 6)


def test_one_person_is_tested_by_sessions_or_else_by_trials():
    alternating = study([("P1", session, session % 2, 3) for session in range(8)], 0)
    assert hk.mmd_test(alternating, by="condition").attrs["unit"] == "session"
    assert hk.mmd_test(alternating, by="session").attrs["unit"] == "trajectory"


def test_too_few_people_for_any_finding_is_said():
    test = hk.mmd_test(study(within((4, [0, 1])), 0, shape=20), by="condition", length=20)
    assert test.attrs["notes"] == ["With only 4 units, p cannot be much below 0.13."]


@pytest.mark.parametrize("by", ["condition", "age"])
def test_summary_table_and_report(cli, here, by):
    hk.write(
        study([(k, 0, k % 2 if by == "condition" else 20 + k, 2) for k in range(8)], 0, by=by),
        "x.zarr",
    )
    summary = cli("compare", "x.zarr", "--by", by, "-o", "t.zarr")
    cli("export", "t.zarr", "-o", "t.csv")
    assert set(pd.read_csv("t.csv")["duration_pvalue"]) == {summary["duration_pvalue"]}
    cli("report", "t.zarr", "-o", "t.html")
    assert "for the duration" in Path("t.html").read_text()
