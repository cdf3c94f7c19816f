import numpy as np
import pytest

from hpckit.kernels import flight
from hpckit.kernels import plant as physics
from hpckit.kernels.draws import child_keys, normals
from hpckit.quadrotor.learners import Cohort
from hpckit.quadrotor.options import LANDINGS, Setup
from hpckit.quadrotor.simulation import fly
from hpckit.quadrotor.task import Task, regulator_gain
from tests import references

SETUP = Setup()
TASK = Task.of(SETUP)


def test_the_gain_is_the_authors():
    expected = [
        [0.0018, 0.0403, 0.0355, 0.0042, 0.1257, -0.0077],
        [0.0184, 0, 0.5078, 0.0470, 0, -0.0719],
    ]
    np.testing.assert_allclose(regulator_gain(SETUP.plant, SETUP.assistance), expected, atol=5e-5)


@pytest.mark.parametrize("assistance", [0, 0.1, 1])
def test_flights_match_a_plain_loop(assistance):
    model = Setup(learners={"initial_skill": 2}).learners
    pilots, stages = Cohort(model, np.arange(12, dtype=np.uint64)).pilots(np.full(12, assistance))
    for name in "wander", "thrust_noise", "roll_noise":
        pilots[name] = 0
    outcomes = fly(TASK, pilots)
    states = np.empty(((outcomes["steps"] + 1).sum(), 8))
    np.testing.assert_array_equal(fly(TASK, pilots, states), outcomes)

    gain = regulator_gain(SETUP.plant, SETUP.assistance)
    regulated = [np.array([15.0, 28, 0, 0, 0, 0])]
    while len(regulated) <= 2400:
        regulated.append(references.quadrotor_step(regulated[-1], -gain @ regulated[-1]))
    flown = np.split(states[:, :6], (outcomes["steps"] + 1).cumsum())
    for pilot, outcome, own in zip(pilots, outcomes, flown, strict=False):
        expected = references.quadrotor_flight(pilot, gain)
        np.testing.assert_allclose(own, expected, atol=1e-7)
        errors = np.linalg.norm(expected - regulated[: len(expected)], axis=1)
        assert outcome["rms"] == pytest.approx(np.sqrt(errors.mean()))
    assert len(set(stages)) > 2


@pytest.mark.parametrize(
    ("before", "after", "steps", "expected"),
    [
        (4.2, (6.4, 4.1), 9, physics.ON_PAD),
        (4.2, (6.6, 4.1), 9, physics.FLYING),
        (3.0, (6.4, 3.0), 9, physics.OFF_PAD),
        (0.5, (9, 0.3), 9, physics.OFF_PAD),
        (9, (-30.1, 9), 9, physics.OFF_PAD),
        (33, (0, 33.8), 9, physics.OFF_PAD),
        (9, (0, 9), 2400, physics.TIMED_OUT),
    ],
)
def test_what_ends_a_flight(before, after, steps, expected):
    assert physics.ending.py_func(TASK.world, (0, before), after, steps) == expected


def falling(peak, value, midpoint, width):
    return peak * (1 - 1 / (1 + np.exp(-(value - midpoint) / width)))


@pytest.mark.parametrize(
    ("ending", "seconds", "speed", "roll", "rms", "landing", "counts"),
    [
        (physics.ON_PAD, 10, 4.9, -9.9, 2, "safe", True),
        (physics.ON_PAD, 60, 5.1, 0, 2, "unsafe", True),
        (physics.ON_PAD, 10, 1, -10.1, 2, "unsafe", True),
        (physics.OFF_PAD, 10, 1, 0, 3, "unsuccessful", True),
        (physics.OFF_PAD, 10, 30, 170, 30, "unsuccessful", False),
        (physics.ON_PAD, 3.95, 1, 0, 2, "safe", False),
        (physics.TIMED_OUT, 120, 1, 0, 2, "unsuccessful", False),
    ],
)
def test_landings_and_scores_follow_the_paper(ending, seconds, speed, roll, rms, landing, counts):
    last = 3, 4, np.radians(roll), 0.6 * speed, -0.8 * speed, 0
    landings, scores = TASK.judge(
        np.array([(round(seconds * 20), ending, rms, last)], flight.OUTCOME)
    )
    total = falling(100, speed, 8.5, 2) + falling(126.4, abs(roll), 20, 15)
    if landing == "unsuccessful":
        total += 100 * (1 - 5 / 45.2) + 50 * (1 - (rms - 1.25) / 5)
    else:
        total += 100 + falling(104.6, seconds, 50, 15)
    assert (LANDINGS[landings[0]], scores[0]) == (landing, round(2.5 * total) * counts)


def test_keyed_draws_are_normal_and_independent():
    from scipy.stats import kstest

    draws = normals(child_keys(np.zeros(1, np.uint64), np.arange(20_000)), 3)
    assert kstest(draws.ravel(), "norm").pvalue > 0.01
    lagged = np.corrcoef(np.hstack([draws[1:], draws[:-1]]).T)
    np.testing.assert_allclose(lagged, np.eye(6), atol=0.03)
