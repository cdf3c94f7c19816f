from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hpckit as hk
from hpckit.example_pool import EPISODES

TRIALS = hk.from_arrays(
    [[1, 2], [3, 4], [5, 6], [7, 8]],
    ids=[*"abcd"],
    group=["Slow", "fast", "a,b", ""],
    score=[1, 2.5, np.nan, 4],
    safe=[True, False, True, True],
)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("group=slow, fast", "ab"),
        ("group == a,b", "c"),
        ("Score>=2.5", "bd"),
        ("score!=1.0,4", "bc"),
        (["safe=true", "trajectory!=a"], "cd"),
    ],
)
def test_conditions(where, kept):
    assert hk.read(TRIALS, where=where)["trajectory"].values.tolist() == [*kept]
    assert hk.dtw_matrix(TRIALS, where=where).equals(hk.dtw_matrix(hk.select(TRIALS, [*kept])))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("group!=fsat", "Did you mean 'fast'"),
        ("grop=fast", "Did you mean 'group'"),
        ("group>1", "only = and !="),
        ("score=high", "holds numbers"),
        ("score>9", "No trajectory has score>9"),
        ("score", "Write a condition"),
    ],
)
def test_slips_are_named(where, message):
    with pytest.raises(hk.HpckitError, match=message):
        hk.read(TRIALS, where=where)


def test_a_damaged_trial_can_be_left_out(here):
    Path("log.csv").write_text("trial,x\n0,1\n0,\n1,3\n1,4\n")
    assert hk.read("log.csv", where="trial>0")["signal"].values.ravel().tolist() == [3, 4]


def test_a_job_filters_what_an_earlier_step_will_make(here):
    steps = {
        "study": {"run": "simulate", "task": "quadrotor", "participants": 2},
        "safe": {"run": "import", "source": "$study", "where": ["landing=safe", "score>100"]},
        "features": {"run": "features", "source": str(EPISODES)},
        "slow": {"run": "distances", "source": "$features", "where": "total_time>5"},
    }
    outputs = hk.run({"output": "out", "steps": steps})
    assert set(hk.read(outputs["safe"])["landing"].values) == {"safe"}
    assert (
        xr.open_zarr(outputs["slow"]).sizes["row"]
        == (hk.features(EPISODES)["total_time"] > 5).sum()
    )


def test_a_labs_own_names(here):
    rows = [
        f"{who},{trial},{ms},{ms * trial % 7}"
        for who in "AB"
        for trial in (1, 2)
        for ms in (0, 10, 20)
    ]
    Path("log.csv").write_text("\n".join(["VP,Durchgang,Zeit [ms],x", *rows]))
    Path("people.csv").write_text("VP,Gruppe\nA,alt\nB,jung")
    options = {"id": ["VP", "Durchgang"], "variables": "people.csv"}
    trials = hk.read(
        "log.csv", rename=["vp=participant", "Gruppe=group"], where="group=alt", **options
    )
    assert trials["participant"].values.tolist() == ["A", "A"]
    assert trials.attrs["id_columns"] == ["participant", "Durchgang"]
    assert (trials["channel"].values.tolist(), trials.attrs["seconds_per_time_unit"]) == (
        ["x"],
        1e-3,
    )
    assert hk.mmd_test(hk.read("log.csv", **options), by="Durchgang").attrs["unit"] == "VP"
    for rename, message in ("Grupe=group", "Did you mean 'Gruppe'"), ("VP=Durchgang", "one name"):
        with pytest.raises(hk.HpckitError, match=message):
            hk.read("log.csv", rename=rename, **options)
