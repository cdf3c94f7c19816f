import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpckit.quadrotor.options import Protocol, TaskOptions
from hpckit.quadrotor.piloting import Flight
from hpckit.quadrotor.task import Task
from hpckit.quadrotor.training import Training
from hpckit.web.feedback import reason_for_mode, review

TASK = Task.of(TaskOptions(plant={"time_limit": 20}))
AXIS = st.floats(-1, 1)


def held(start, thrust, roll, steps=400):
    task = Task.of(TaskOptions(plant={"start": start, "time_limit": 20}))
    return Flight.of(task, 0, [[thrust, roll]] * steps)


@pytest.mark.parametrize(
    ("start", "controls", "missed"),
    [
        ((1, 10), (-0.2, 0), {}),
        ((1, 28), (-1, 0), {"Speed": "over the limit of 5 m/s"}),
        ((1, 5), (-1, 1), {"Tilt": "over the limit of 10°", "Time": "short of the 4 s"}),
        ((15, 10), (-0.2, 0), {"Pad": "Hit the ground, 8.5 m to the right of the pad"}),
        ((-2, 28), (0.2, 0), {"Pad": "Flew out at the top, 29."}),
        ((-9, 28), (0, 0), {"Pad": "Still in the air, 2.5 m to the left", "Time": "All 20 s"}),
        ((-28, 28), (0, -0.01), {"Pad": "Flew out at the left"}),
        ((9, 8), (-0.2, -0.025), {"Pad": "Hit its side"}),
    ],
)
def test_the_review_names_each_limit_that_was_missed(start, controls, missed):
    limits = review(held(start, *controls))["limits"]
    found = {limit["name"]: limit["text"] for limit in limits if not limit["met"]}
    assert found.keys() == missed.keys()
    assert all(missed[name] in text for name, text in found.items()), found


def test_the_review_says_by_how_much():
    flight = held((1, 28), -1, 0)
    speed = -flight.states[-1, 4]
    assert review(flight)["limits"][1]["text"].startswith(f"{speed:.1f} m/s: {speed - 5:.1f} m/s")


@given(st.floats(-8, 8), st.floats(5, 30), st.floats(-1, 0.1), st.floats(-0.05, 0.05))
def test_the_review_agrees_with_the_landing_and_the_score(x, y, thrust, roll):
    found, result = review(flight := held((x, y), thrust, roll)), flight.result()
    assert sum(points for _, points, _ in found["points"]) == result["score"]
    pad, speed, tilt, _ = (limit["met"] for limit in found["limits"])
    assert result["landing"] == (
        ("safe" if speed and tilt else "unsafe") if pad else "unsuccessful"
    )


@given(st.lists(st.tuples(AXIS, AXIS), min_size=1, max_size=20))
def test_what_is_shown_as_added_is_what_moves_the_quadrotor(inputs):
    added = [Flight.of(TASK, 0.3, inputs[: k + 1]).added_input(0.3) for k in range(len(inputs))]
    by_hand = Flight.of(TASK, 0, np.add(inputs, added))
    np.testing.assert_allclose(by_hand.states, Flight.of(TASK, 0.3, inputs).states, atol=1e-9)


@pytest.mark.parametrize(
    ("policy", "trials", "expected"),
    [
        ("performance", [(500, 50)], "off: everybody flies the first 2"),
        ("performance", [(500, 50)] * 15, "off: everybody flies the end"),
        ("performance", [(500, 50), (200, 50)], "on, because in trial 2 your score fell by 300"),
        (
            "performance",
            [(500, 50), (200, 50), (900, 50)],
            "on, because in trial 2 your score fell",
        ),
        ("performance", [(200, 50), (500, 50)], "off, because in trial 2 your score rose by 300"),
        ("performance", [(900, 9), (890, 9)], "steady, and your score of 890 was above 810."),
        (
            "self-confidence",
            [(500, 50), (510, 70)],
            "confidence of 70 was above 56. For the trials after such a one, the plan is: off,",
        ),
        ("manual", [(500, 50), (200, 50)], "off, as planned for your group"),
    ],
)
def test_the_reason_for_a_mode_is_the_rule_that_chose_it(policy, trials, expected):
    protocol = Protocol(groups={"all": policy})
    training = Training(protocol, 20, np.array([0]))
    for score, confidence in trials:
        training.record(np.array([score]), np.array([confidence]))
    history = [{"score": score, "confidence": confidence} for score, confidence in trials]
    assert expected in reason_for_mode(training, protocol, protocol.groups["all"], history)
