from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hpckit as hk
from benchmarks.flights import REAL, manual_flights, measured, shares_in_range
from hpckit.quadrotor import simulation
from hpckit.quadrotor.options import Setup


@pytest.fixture(scope="module")
def flights():
    return manual_flights(100, seed=7)


@pytest.mark.parametrize("stage", REAL)
def test_each_stage_flies_within_the_real_ranges(flights, stage):
    values = measured(flights)[flights["stage"] == stage]
    assert shares_in_range(np.median(values, axis=0, keepdims=True), stage).all()
    # The range of 6 to 8 flights is expected to hold 71% to 78% of their kind.
    assert shares_in_range(values, stage).mean() > 0.75
    assert shares_in_range(values, stage).min() > 0.5


def test_gaze_follows_the_stages(flights):
    x, y, *_, gaze_x, gaze_y = flights["signal"].values.T
    stage, early = flights["stage"].values.repeat(flights["n_steps"]), flights["time"].values < 4
    on_craft, on_display = (
        np.hypot(gaze_x - x, gaze_y - y) < 2,
        np.hypot(gaze_x + 24, gaze_y - 3.4) < 2,
    )
    glances = [on_display[(stage == s) & (y < 10)].mean() for s in (1, 2, 3, 4)]
    assert glances[1] > 0.4 > glances[2] > 0.1 > max(glances[0], glances[3])
    assert (
        on_craft[(stage == 1) & early].mean() < 0.4 < 0.7 < on_craft[(stage == 1) & ~early].mean()
    )
    assert on_craft[stage == 4].mean() > 0.85


def trained(**learners):
    return simulation.Experiment(Setup(learners=learners), 400, 20, 0).train(np.arange(400))


def test_skill_grows_with_practice_and_responds_to_assistance():
    usual = trained()
    assert (np.diff(usual["stage"].mean(axis=0)[::3]) > 0).all()
    assert np.ptp(trained(learning_rate=0)["stage"].mean(axis=0)) < 0.15
    assert trained(help_to_novices=4)["stage"][:, -1].mean() > usual["stage"][:, -1].mean() + 0.1


def test_confidence_follows_scores_with_a_personal_bias():
    usual, unbiased = trained(), trained(confidence_bias=0)
    assert np.corrcoef(usual["confidence"].ravel(), usual["score"].ravel())[0, 1] > 0.6
    shift = (usual["confidence"] - unbiased["confidence"]).astype(float)
    assert np.corrcoef(shift[:, :4].mean(axis=1), shift[:, -4:].mean(axis=1))[0, 1] > 0.5


def test_a_participant_depends_on_the_seed_alone(monkeypatch):
    few = hk.simulate("quadrotor", participants=3, trials=9, seed=2**70)
    monkeypatch.setattr(simulation, "_FLIGHTS_PER_TASK", 18)
    more = hk.simulate("quadrotor", participants=7, trials=9, seed=2**70, threads=2)
    xr.testing.assert_identical(hk.select(more, slice(27)), few)
    assert not few["score"].equals(hk.simulate("quadrotor", participants=3, trials=9)["score"])


def test_the_command_takes_a_setup_file_and_a_job_notices_its_edit(here, cli):
    Path("setup.yaml").write_text("plant: {start: [-5, 20]}\nlearners: {pilots: {1: {delay: 0}}}")
    summary = cli("simulate", "quadrotor", "--trials", 3, "--setup", "setup.yaml", "-o", "x.zarr")
    assert summary["notes"] == ["simulated data"]
    flights = hk.read("x.zarr")
    assert (flights["signal"][flights["first_obs"], :2] == [-5, 20]).all()
    np.testing.assert_allclose(
        flights["time"][flights["first_obs"][1:] - 1], flights["duration"][:-1]
    )

    Path("job.yaml").write_text(
        "output: out\nsteps: {s: {run: simulate, task: quadrotor, setup: setup.yaml}}"
    )
    assert [cli("run", "job.yaml")["steps"]["s"] for _ in range(2)] == ["done", "skipped"]
    Path("setup.yaml").write_text("plant: {mass: 0.4}")
    assert cli("run", "job.yaml")["steps"]["s"] == "done"


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ({"plant": {"gravty": 1}}, "Did you mean 'gravity'"),
        ({"plant": {"start": [0, 2]}}, "inside the world"),
        ({"plant": {"step": 0.1}}, "unstable"),
        ({"plant": {"time_limit": 1e9}}, "time_limit"),
        ({"plant": {"mass": -1}}, "'mass'"),
        ({"assistance": {"input_costs": [[0, 0], [0, 0]]}}, "no regulator"),
        ({"protocol": {"groups": {"a": "performence"}}}, "Did you mean 'performance'"),
        ({"learners": {"pilots": {5: {}}}}, "stages are 1 to 4"),
    ],
)
def test_a_bad_setup_is_named(setup, message):
    with pytest.raises(hk.HpckitError, match=message):
        hk.simulate("quadrotor", setup=setup)
