import contextlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import hpckit as hk
from hpckit.quadrotor.options import Setup
from hpckit.quadrotor.piloting import Flight
from hpckit.quadrotor.task import STATE_CHANNELS, Task
from hpckit.store.importing import trajectories_of

# A start just over the pad keeps flights short.
LOW = """
plant: {start: [1, 6]}
scoring: {shortest: 0}
protocol: {last_manual: 0}
"""


@contextlib.contextmanager
def take_off(server, visitor, leg, **options):
    with connect(f"ws://127.0.0.1:{server.port}/api/flight", proxy=None, **options) as socket:
        socket.send(json.dumps({"token": visitor.token, "leg": leg}))
        yield socket


def fly(server, visitor, leg, controls):
    with take_off(server, visitor, leg) as socket:
        socket.send(json.dumps(controls))
        return [json.loads(frame)["state"] for frame in socket]


def test_a_persons_flight_has_the_simulators_physics_and_score():
    """The inputs that a simulated flight implies give that flight again."""
    setup = {"protocol": {"groups": {"all": "manual"}}}
    trials, task = (
        trajectories_of(hk.simulate("quadrotor", participants=3, setup=setup)),
        Task.of(Setup()),
    )
    world = task.world
    for trial in (trials.take([k]) for k in range(len(trials))):
        states = trial.with_channels(STATE_CHANNELS).values()
        (_, _, roll, _, vy, rate), change = states[:-1].T, np.diff(states, axis=0).T / world.step
        thrust = (change[4] + world.drag * vy) * world.mass
        turn = (change[5] + world.roll_stiffness * roll + world.roll_damping * rate) * world.inertia
        flight = Flight.of(task, 0, np.vstack([np.column_stack([thrust, turn]), [1, 1]]))
        np.testing.assert_allclose(flight.states, states, atol=1e-9)
        assert flight.result() == {
            name: trial.variables[name][0] for name in ("landing", "score", "duration")
        }
    assert len(set(trials.variables["landing"])) > 1


def test_tutorials_trials_policy_stages_and_exports(serve, cli):
    Path("study.yaml").write_text(LOW)
    flags = "--policy", "performance", "--trials", 3, "--tutorial-seconds", 0.3
    server = serve("fly", "--study", "study.yaml", *flags)
    (visitor := server.visitor()).join("P1")
    first, second = (np.array(fly(server, visitor, leg, [1, 1])) for leg in (0, 1))
    assert (len(first), first[-1, 2], first[-1, 1] > 6, second[-1, 2] > 0) == (6, 0, True, True)

    flown, shared = [], []
    for trial in 1, 2, 3:
        shared.append((state := visitor("state"))["shared"])
        flown.append(fly(server, visitor, state["leg"], [-1, 1]))
        assert visitor("state")["rate"] == trial
        with take_off(server, visitor, state["leg"] + 1) as early:
            assert not list(early), "not before the rating"
        for confidence in 10 * trial, 99:
            state = visitor("confidence", {"trial": trial, "confidence": confidence})
    assert (shared, state["page"]) == ([False, False, True], "done")

    trials = hk.read("flights.db")
    assert trials["mode"].values.tolist() == ["manual", "manual", "shared"]
    assert trials["confidence"].values.tolist() == [10, 20, 30]
    for k, states in enumerate(flown):
        steps = hk.select(trials, [k])["signal"].values
        np.testing.assert_array_equal(steps[1:, :6], states)
        task = Task.of(Setup(plant={"start": (1, 6)}))
        np.testing.assert_array_equal(
            Flight.of(task, 0.1 * shared[k], steps[:-1, 6:]).states, steps[:, :6]
        )

    table = server.owner("owner/overview")["tables"][1]
    assert "simulated exemplars" in table["caption"]
    stages = [row[table["columns"].index("classified_stage")] for row in table["rows"]]
    assert len(stages) == 3 and set(stages) <= {*"1234"}
    zipfile.ZipFile(
        io.BytesIO(server.owner.request("owner/files/trials.zarr.zip").content)
    ).extractall()
    assert (
        cli("info", "trials.zarr")["digest"]
        == cli("import", "flights.db", "-o", "own.zarr")["digest"]
    )
    assert cli("export", "flights.db", "-o", "trials.csv")["rows"] == 3


def test_a_flight_survives_a_second_tab_and_a_kill(serve):
    flags = "fly", "--tutorial-seconds", 0, "--trials", 1
    server = serve(*flags)
    (visitor := server.visitor()).join("P1")
    with take_off(server, visitor, 0) as first:
        first.send("[-1, 0]")
        heights = [json.loads(first.recv())["state"][1] for _ in range(6)]
        with take_off(server, visitor, 0) as second:
            heights += [json.loads(frame)["state"][1] for frame in first]
            second.send("[-1, 0]")
            heights += [json.loads(second.recv())["state"][1] for _ in range(40)]
            server.close()
    assert np.all(np.diff(heights) <= 0) and heights[-1] < 25

    server = serve(*flags)
    visitor = server.visitor(visitor.token)
    state = visitor("state")
    assert state["resumed"] and state["frame"]["state"][1] in heights[-22:]
    fly(server, visitor, 0, [-1, 0])
    visitor("state")
    server.close()
    trials = hk.read("flights.db")
    assert (trials["interruptions"].item(), np.isnan(trials["confidence"].item())) == (2, True)


def test_the_socket_is_guarded(serve):
    server = serve("fly", "--tutorial-seconds", 0)
    (visitor := server.visitor()).join("P1")
    with pytest.raises(InvalidStatus), take_off(server, visitor, 0, origin="http://127.0.0.1:1"):
        pass
    with take_off(server, server.visitor(), 0) as stranger:
        assert not list(stranger)
    for messages in ["[2, 0]"], ["[NaN, 0]"], [b"[0, 0]"], [" " * 2000], ["[0, 0]"] * 20_000:
        with take_off(server, visitor, 0) as socket, pytest.raises(ConnectionClosed):
            for message in messages:
                socket.send(message)
            for _ in range(100):
                socket.recv()
    assert visitor("state")["frame"]["state"] == [15, 28, 0, 0, 0, 0]
    assert visitor.request("confidence", {"trial": 1, "confidence": 101}).status_code == 422


def test_a_classifier_is_fitted_anew_without_the_gaze():
    flights = hk.simulate("quadrotor", participants=6)
    model = hk.StageClassifier(weights=[1, 2, 1, 1, 1, 1, 3, 3]).fit(flights, "stage").model_
    direct = hk.StageClassifier(channels=STATE_CHANNELS, weights={"y": 2}).fit(flights, "stage")
    assert model.on_channels(STATE_CHANNELS).settings == direct.model_.settings
    with pytest.raises(hk.HpckitError, match="needs some of"):
        model.on_channels(["pulse"])
