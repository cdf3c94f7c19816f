import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import hpckit as hk
from hpckit.studies import running

EXAMPLE = Path(__file__).parents[2] / "jobs/two_groups.py"
CHECKS = 4
"""Before two conditions are reused, two replicates of each are computed again."""
COUNTED = """
def design(random, n=1, effect=0.0, fail=0.0):
    with open("calls", "a") as file:
        file.write(".")
    draw = random.normal()
    if random.random() < fail:
        raise ZeroDivisionError("scripted")
    return {"test": (draw + effect * n, random.random()), "draw": draw}
"""


@pytest.fixture
def counted(here, monkeypatch):
    """Run that design, and return the result and the number of replicates that it took."""
    Path("mine.py").write_text(COUNTED)
    monkeypatch.setattr(running, "_EDITING_SECONDS", np.inf)

    def run(**options):
        Path("calls").write_text("")
        result = hk.study(
            "mine.py:design", **{"null_with": {"effect": 0}, "replicates": 20} | options
        )
        return result, len(Path("calls").read_text())

    return run


def test_power_and_wrong_signs_match_the_t_tests_analytic_ones():
    grid = {"n": [8, 20, 35], "effect": [0.15, 0.8]}
    result = hk.study(f"{EXAMPLE}:design", grid=grid, null_with={"effect": 0}, replicates=1500)
    table = result.sel(test="score")
    n, effect = table["n"].values, table["grid_effect"].values
    t, critical = stats.nct(2 * n - 2, effect * np.sqrt(n / 2)), stats.t.ppf(0.975, 2 * n - 2)
    power = t.sf(critical) + t.cdf(-critical)
    assert (abs(table["power"] - power) < 3.3 * np.sqrt(power * (1 - power) / 1500)).all()
    np.testing.assert_allclose(table["wrong_sign"][:6], t.cdf(-critical)[:6], atol=0.009)
    np.testing.assert_allclose(table["effect"], effect, atol=0.04)
    np.testing.assert_allclose(
        table["effect_high"] - table["effect"], 1.96 * np.sqrt(2 / n / 1500), rtol=0.06
    )
    np.testing.assert_array_equal(table["smallest"][:2], [np.nan, 35])
    assert table["role"].values.tolist() == ["grid"] * 6 + ["null"] * 3

    hits = round(1500 * table["power"].values[1])
    interval = stats.binomtest(hits, 1500).proportion_ci(method="wilson")
    assert (table["power_low"][1], table["power_high"][1]) == pytest.approx(interval)


def test_conditions_share_their_random_numbers_whatever_the_workers(counted):
    result, _ = counted(grid={"n": [1, 2], "effect": [1, 3]})
    assert not result["value"].std("condition").round(12).any()
    assert len(set(result["value"].values[0, :, 0])) == 20
    xr.testing.assert_identical(counted(grid={"n": [1, 2], "effect": [1, 3]}, workers=2)[0], result)
    assert not counted(seed=1)[0]["value"][0].equals(result["value"][0])


def test_only_new_replicates_and_conditions_are_computed(counted):
    assert counted(fixed={"effect": 1}, out="s.zarr")[1] == 40
    assert counted(fixed={"effect": 1}, out="s.zarr", alpha=0.5)[1] == CHECKS
    assert counted(fixed={"effect": 1}, out="s.zarr", replicates=25)[1] == 10 + CHECKS
    options = {"grid": {"effect": [1, 2]}, "replicates": 25}
    result, calls = counted(out="s.zarr", **options)
    assert calls == 25 + CHECKS
    xr.testing.assert_identical(result, counted(**options)[0])
    with pytest.raises(hk.HpckitError, match="seed 0, not 1"):
        counted(out="s.zarr", seed=1)
    Path("mine.py").write_text(COUNTED.replace("normal()", "normal(5)"))
    with pytest.raises(hk.HpckitError, match="other design"):
        counted(out="s.zarr", **options)
    assert counted(out="s.zarr", overwrite=True)[0]["mean"][0] > 4


def test_failures_are_counted_apart_and_all_failing_is_an_error(counted):
    result, _ = counted(fixed={"fail": 0.5}, replicates=200, alpha=0.5)
    failed = result["error"][0] != ""
    assert 70 < result["failed"][0] == failed.sum() < 130
    assert result["power"][0] == (result["pvalue"][0][~failed] <= 0.5).mean()
    assert "ZeroDivisionError: scripted (mine.py, line 7)" in result.attrs["notes"][-1]
    with pytest.raises(
        hk.HpckitError, match=r"Every replicate failed \(fail=1\). ZeroDivisionError"
    ):
        counted(grid={"fail": [0, 1]}, out="s.zarr")
    # What was computed before the error is kept.
    assert counted(grid={"fail": [0]}, out="s.zarr")[1] == CHECKS


def test_the_best_condition_is_confirmed_on_fresh_seeds(counted):
    result, _ = counted(grid={"effect": [1, 9, 3]}, maximize="test")
    assert result["condition"].values[-1] == "confirmation, effect=9"
    assert not set(result["value"].values[-1, :, 0]) & set(result["value"].values[1, :, 0])


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        ("mine.py:design", {"null_with": None}, "needs a null condition"),
        ("mine.py:design", {"grid": {"m": [1]}}, "unexpected keyword argument 'm'"),
        ("mine.py:design", {"grid": {"n": [1]}, "fixed": {"n": 2}}, "both fixed and in the grid"),
        ("mine.py:design", {"maximize": "tset"}, "Did you mean 'test'"),
        ("mine.py:desing", {}, "Did you mean 'design'"),
        ("absent.py:design", {}, "absent.py"),
        ("trainig", {}, "one of training"),
        ("training", {"null_with": None, "fixed": {"learners.frm": 1}}, "Did you mean 'form'"),
        (lambda random, effect=0: 0.03, {}, "returns a dict"),
        (lambda random, effect=0: {"t": (0.5, 2.1)}, {}, "and of .effect, p-value. pairs"),
    ],
)
def test_mistakes(counted, design, options, message):
    with pytest.raises(hk.HpckitError, match=message):
        hk.study(design, **{"null_with": {"effect": 0}, "replicates": 3} | options)


def test_the_command_its_tables_and_its_report(here, cli):
    shutil.copy(EXAMPLE, ".")
    flags = (
        "--grid",
        "n=5,40",
        "--fixed",
        "effect=.9",
        "--null-with",
        "effect=0",
        "--replicates",
        60,
    )
    assert cli("study", "two_groups.py:design", "-o", "s.zarr", *flags)["smallest"] == {
        "as set": {"score": 40}
    }
    cli("export", "s.zarr", "-o", "power.csv")
    cli("export", "s.zarr", "-o", "all.csv", "--table", "replicates")
    cli("export", "s.zarr", "-o", "means.csv", "--table", "outcomes")
    power, every = pd.read_csv("power.csv"), pd.read_csv("all.csv")
    shares = (every["pvalue_score"] <= 0.05).groupby(every["condition"], sort=False).mean()
    np.testing.assert_allclose(power["power"], shares)
    assert pd.read_csv("means.csv")["mean"][0] == pytest.approx(
        every["value_treated_mean"][:60].mean()
    )

    cli("report", "s.zarr")
    page = Path("s.html").read_text()
    assert page.index("Two groups of n people") < page.index("<img") < page.index("The null check")
    assert re.findall(r'data-file="s-(.*?)"', page) == [
        "power",
        "effects",
        "outcomes",
        "distributions",
    ]


def test_what_a_design_leaves_undefined_is_counted_and_noted():
    def design(random, effect):
        late = random.random() < 0.5
        return {"test": (1.0, np.nan if late else 0.01), "time": np.inf if late else 1.0}

    result = hk.study(design, fixed={"effect": 1}, null_with={"effect": 0}, replicates=40)
    lacking = int(result["undefined"].sum())
    assert 20 < lacking == 80 - result["count"].sum()
    assert [f"{lacking} of 80" in note for note in result.attrs["notes"][1:]] == [True, True]


@pytest.mark.parametrize(
    "returned", [{"test": (0.01, 2.5)}, {"test": "yes"}, {"test": (1, 0.5, 3)}, 0.5]
)
def test_a_malformed_return_stops_the_run(returned):
    def design(random, effect):
        return returned if random.random() < 0.3 else {"test": (1.0, 0.5)}

    with pytest.raises(hk.HpckitError, match="effect, p-value"):
        hk.study(design, fixed={"effect": 1}, null_with={"effect": 0}, replicates=40)
