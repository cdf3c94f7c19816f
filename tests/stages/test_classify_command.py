from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hpckit as hk
from hpckit.stages import classification

CLASSIFY = "classify", "x.zarr", "-o", "s.zarr"


@pytest.fixture
def study(here):
    flights = hk.simulate("quadrotor", participants=8, seed=3)
    hk.write(flights, "known.zarr")
    hk.write(flights.drop_vars("stage"), "x.zarr")
    return flights


def listed(study, name="labels.csv", **options):
    table = study[["participant", "trial", "stage"]].to_dataframe()[::5]
    table.to_csv(name, index=False, **options)
    return study["stage"].where(np.arange(160) % 5 == 0)


def test_a_table_lists_the_exemplars(study, cli):
    expected = hk.StageClassifier().fit(study, listed(study, sep=";")).classify(study)
    summary = cli(*CLASSIFY, "--labels", "labels.csv", "--workers", 2)
    assert list(summary["checks"]) == ["cross-validation, mmd", "cross-validation, centroid"]
    decided = ["stage", "distance", "feasible", "margin", "unlike"]
    xr.testing.assert_allclose(xr.open_zarr("s.zarr")[decided], expected[decided])
    assert cli("info", "s.zarr").items() <= summary.items()
    assert cli("status", "s.zarr")["state"] == "complete"

    cli("export", "s.zarr", "-o", "s.csv")
    table = pd.read_csv("s.csv")
    np.testing.assert_allclose(table["distance_3"], expected["distance"].sel(candidate=3))
    assert table["score"].tolist() == study["score"].values.tolist()
    assert table["true_stage"].count() == 32


def test_exemplars_are_never_counted_as_held_out(study, cli):
    summary = cli("classify", "known.zarr", "-o", "s.zarr", "--per-stage", 5)
    trials = xr.open_zarr("s.zarr")["confusion"].sel(classifier="mmd").sum(["true", "predicted"])
    assert trials.values.tolist() == [20, 140]
    assert any("exemplars' people" in note for note in summary["notes"])


def test_an_earlier_classification_is_a_model(study, cli, cli_error):
    first = cli(*CLASSIFY, "--exemplars", "known.zarr", "--per-stage", 6, "--folds", 0)
    again = cli("classify", "known.zarr", "-o", "t.zarr", "--model", "s.zarr")
    assert (again["stages"], again["sigma"]) == (first["stages"], first["sigma"])
    assert "held out, mmd" in again["checks"]
    assert "already fitted" in cli_error(*CLASSIFY, "--model", "t.zarr", "--sigma", 2)
    assert "computed with" in cli_error(*CLASSIFY, "--exemplars", "known.zarr", "--per-stage", 7)


def test_rules_from_a_file(study, cli):
    Path("rules.yaml").write_text("mode: {manual: [1, 2], shared: 4}")
    cli(*CLASSIFY, "--exemplars", "known.zarr", "--per-stage", 4, "--rules", "rules.yaml")
    result = xr.open_zarr("s.zarr").load()
    assert ((result["stage"] == 4) == (result["mode"] == "shared")).all()
    assert (result["stage"] != 3).all()


def test_a_stopped_run_resumes(study, cli, monkeypatch):
    monkeypatch.setattr(classification, "_SHORTEST_SECONDS", 0)
    command = *CLASSIFY, "--exemplars", "known.zarr", "--per-stage", 6, "--folds", 0, "--threads", 1
    decide, calls = classification._Deciding.__call__, iter(range(5))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            classification._Deciding, "__call__", lambda *a: 1 / (4 - next(calls)) and decide(*a)
        )
        cli(*command)
    assert cli("info", "s.zarr")["complete"] is False
    assert cli(*command)["tasks"]["reused"] == 4
    resumed = xr.open_zarr("s.zarr").load()
    cli(*command, "--overwrite")
    xr.testing.assert_equal(xr.open_zarr("s.zarr"), resumed)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            "participant,trial,stage\nP1,1,1\nP9,1,2\n",
            "participant P9, trial 1, and the data has no",
        ),
        ("participant,trial,stage\nP1,1,1\nP1,1,2\n", "more than one entry"),
        ("participant,attempt,stage\nP1,1,1\nP2,2,2\n", "a column for the trial"),
        ("participant,trial,rating\nP1,1,1\nP1,2,2\n", "--label"),
    ],
)
def test_a_bad_list_of_exemplars(study, cli_error, table, message):
    Path("labels.csv").write_text(table)
    assert message in cli_error(*CLASSIFY, "--labels", "labels.csv")
    assert not Path("s.zarr").exists()
