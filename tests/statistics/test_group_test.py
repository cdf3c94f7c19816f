import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hpckit as hk
from tests import references
from tests.references import walks


def study(seed, people=10, trials=8, effect=0.0, name="participant"):
    """People differ far more than their trials do. `half` splits them, and `odd` their trials."""
    random, person = np.random.default_rng(seed), np.arange(people).repeat(trials)
    odd = np.arange(len(person)) % 2
    series = random.normal(size=(people, 6, 2))[person] + random.normal(0, 0.3, (len(odd), 6, 2))
    series += effect * odd[:, None, None]
    return hk.from_arrays(
        series,
        half=person % 2,
        odd=odd,
        mixed=np.where(person < 3, odd, person % 2),
        **{name: person},
    )


def rejections(**options):
    tests = (hk.mmd_test(study(seed), permutations=199, length=6, **options) for seed in range(200))
    return np.mean([test["pvalue"] <= 0.05 for test in tests])


def test_the_false_positive_rate_holds_with_correlated_trials():
    # The bounds are three standard errors.
    assert 0.004 < rejections(by="half") < 0.097
    assert 0.004 < rejections(by="odd") < 0.097
    assert 0.004 < rejections(by="mixed") < 0.097
    assert rejections(by="half", unit="trajectory") > 0.8


def test_permuting_within_people_finds_an_effect_smaller_than_their_differences():
    data = study(0, effect=0.15, name="Subject ID")
    within = hk.mmd_test(data, by="odd", length=6)
    assert within.attrs["permuted"] == "each odd as a whole, within each Subject ID"
    assert within["pvalue"] < 0.01 < 0.5 < hk.mmd_test(data, by="odd", unit="trajectory")["pvalue"]


@pytest.mark.parametrize("embedding", ["path", "states"])
@pytest.mark.parametrize("unit", [None, "trajectory", "block"])
def test_the_statistic_is_the_mmd_between_the_groups(embedding, unit):
    person = np.array([0, 1, 0, 2, 3, 3, 3, 4, 1])
    data = hk.from_arrays(
        walks(9, 5, 20, 2), participant=person, group=person > 1, block=np.arange(9) % 2
    )
    test = hk.mmd_test(data, by="group", unit=unit, embedding=embedding, permutations=9)
    matrix = hk.mmd_matrix(data, by="group", embedding=embedding)
    assert test["statistic"].item() == pytest.approx(matrix[0, 1].item(), rel=1e-9)


def test_the_null_and_the_pvalue_match_a_full_enumeration():
    series, groups = walks(6, 4, 4, 1, seed=3), np.array([0, 0, 0, 1, 1, 2])
    paths = np.array(series).reshape(6, 4)

    def statistic(labels):
        pairs = list(itertools.combinations((paths[labels == g] for g in range(3)), 2))
        squares = [references.mmd(a, b, 2) ** 2 for a, b in pairs]
        return np.sqrt(np.average(squares, weights=[len(a) * len(b) for a, b in pairs]))

    exact = np.array([statistic(np.array(p)) for p in set(itertools.permutations(groups))])
    data = hk.from_arrays(series, group=groups)
    test = hk.mmd_test(data, by="group", sigma=2, length=4, scale=None, permutations=40_000)
    np.testing.assert_allclose(np.unique(test["null"].round(9)), np.unique(exact.round(9)))
    assert test["pvalue"] == pytest.approx((exact >= statistic(groups) - 1e-12).mean(), abs=0.01)


def test_the_pvalue_is_never_zero_and_is_one_for_identical_data():
    groups = np.arange(40) // 20
    far = hk.from_arrays(np.array(walks(40, 5, 5, 1)) + 100 * groups[:, None, None], group=groups)
    assert hk.mmd_test(far, by="group", permutations=99)["pvalue"] == 1 / 100
    assert hk.mmd_test(hk.from_arrays(np.ones((40, 3)), group=groups), by="group")["pvalue"] == 1


def test_the_seed_alone_decides_the_permutations(here, cli):
    hk.write(data := study(1, trials=60), "x.zarr")
    first = hk.mmd_test(data, by="odd", threads=1)
    summary = cli("compare", "x.zarr", "--by", "odd", "-o", "t.zarr", "--workers", 2)
    xr.testing.assert_allclose(xr.open_zarr("t.zarr"), first)
    assert summary["groups"]["1"] == {"trajectories": 300, "units": 10, "duration": 5}
    assert not np.allclose(hk.mmd_test(data, by="odd", seed=1)["null"], first["null"])
    cli("export", "t.zarr", "-o", "t.csv")
    assert pd.read_csv("t.csv")["pvalue"].tolist() == [summary["pvalue"]] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "halff"}, "Did you mean 'half'"),
        ({"by": "half", "unit": "half"}, "nothing to permute"),
        ({"by": "half", "unit": "person"}, "no variable 'person'"),
        ({"by": "half", "permutations": 0}, "permutations"),
        ({"by": "same"}, "has 1 different"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(hk.HpckitError, match=message):
        hk.mmd_test(study(0).assign(same=1), **options)


def test_one_stray_trial_does_not_cost_a_test_between_people_its_power():
    data = study(0, people=20, name="person")
    data["signal"] += 3 * data["half"].values.repeat(6)[:, None]
    data["half"][0] = 1
    test = hk.mmd_test(data, by="half")
    assert test["pvalue"] < 0.001
    assert "(0), and the others as wholes" in test.attrs["permuted"]


def test_what_the_ids_number_trials_within_is_the_unit():
    table = pd.DataFrame(
        list(itertools.product("abcd", [1, 2], [0, 1])), columns=["rat", "trial", "t"]
    )
    data = hk.read(table.assign(x=np.arange(16.0), sick=table["rat"] > "b"), id=["rat", "trial"])
    assert hk.mmd_test(data, by="sick").attrs["permuted"] == "each rat as a whole"
