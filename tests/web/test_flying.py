import contextlib
import io
import itertools
import json
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import hpckit as hk
from hpckit.formats.importing import trajectories_of
from hpckit.quadrotor.options import Setup
from hpckit.quadrotor.piloting import Flight
from hpckit.quadrotor.task import STATE_CHANNELS, Task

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


def frames(socket, controls):
    """Reply to each frame as the page does, and yield those that follow the first."""
    with contextlib.suppress(ConnectionClosed):
        for count, frame in enumerate(map(json.loads, socket)):
            socket.send(json.dumps([*controls, frame["step"]]))
            if count:
                yield frame


def fly(server, visitor, leg, controls):
    with take_off(server, visitor, leg) as socket:
        return [frame["state"] for frame in frames(socket, controls)]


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

    assert "simulated exemplars" in server.owner("owner/overview")["tables"][1]["caption"]
    stages = [row["classified_stage"] for row in server.owner.table("trials")]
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
        heights = [frame["state"][1] for frame in itertools.islice(frames(first, [-1, 0]), 6)]
        with take_off(server, visitor, 0) as second:
            later = itertools.islice(frames(second, [-1, 0]), 40)
            heights += [frame["state"][1] for frame in later]
            server.close()
    assert np.all(np.diff(heights) <= 0) and heights[-1] < 25

    server = serve(*flags)
    visitor = server.visitor(visitor.token)
    state = visitor("state")
    assert state["resumed"] and state["frame"]["state"][1] in heights[-32:]
    fly(server, visitor, 0, [-1, 0])
    visitor("state")
    server.close()
    trials = hk.read("flights.db")
    assert (trials["interruptions"].item(), np.isnan(trials["confidence"].item())) == (2, True)


@pytest.mark.parametrize("tutorial_seconds", [0, 3], ids=["trial", "tutorial"])
def test_a_flight_pauses_when_replies_stop_and_goes_on_from_what_was_seen(serve, tutorial_seconds):
    Path("study.yaml").write_text(LOW)
    server = serve("fly", "--study", "study.yaml", "--tutorial-seconds", tutorial_seconds)
    (visitor := server.visitor()).join("P1")
    with take_off(server, visitor, 0) as socket:
        *_, seen = itertools.islice(frames(socket, [-1, 0]), 20)
        unseen = [json.loads(frame)["state"][1] for frame in socket]
    assert min(unseen) < 4.15, "the server got as far as the pad"
    state = visitor("state")
    assert (state["resumed"], state["frame"], state["history"]) == (True, seen, [])

    with take_off(server, visitor, 0) as socket:
        flown = list(frames(socket, [-1, 0.5]))
    assert flown[0]["step"] == 21
    if tutorial_seconds:
        assert (len(flown), visitor("state")["leg"]) == (40, 1)
        return
    assert visitor("state")["rate"] == 1
    trials = hk.read("flights.db")
    assert trials["signal"].values[:-1, 7].tolist() == [0] * 20 + [0.5] * len(flown)
    assert trials["interruptions"].item() == 1


def test_a_trial_has_its_delay_and_a_pilot_their_flag(serve):
    Path("study.yaml").write_text("plant: {start: [1, 6], time_limit: 0.5}")
    server = serve("fly", "--study", "study.yaml", "--tutorial-seconds", 0, "--trials", 1)
    (slow := server.visitor()).join("slow")
    with take_off(server, slow, 0) as socket, contextlib.suppress(ConnectionClosed):
        for frame in socket:
            reply = json.dumps([-1, 0, json.loads(frame)["step"]])
            threading.Timer(0.6, socket.send, [reply]).start()
    slow("confidence", {"trial": 1, "confidence": 5})
    (idle := server.visitor()).join("idle")
    fly(server, idle, 0, [0, 0])
    server.visitor().join("new")

    first, _ = server.owner.download("trials.csv").to_dict("records")
    assert 0.6 <= float(first["delay"]) <= float(first["longest_delay"])
    assert first["interruptions"] == "0", "a slow connection that is steady is no stall"
    assert hk.read("flights.db", where="delay<0.6")["participant"].values.tolist() == ["idle"]
    people = server.owner.download("people.csv")
    assert people[["finished", "seconds", "flag"]].values.tolist() == [
        ["True", "0.5", "steered"],
        ["False", "0.5", "no input"],
        ["False", "", "too few trials to tell"],
    ]


def test_only_the_groups_that_the_study_names_are_told_of_the_assistance(serve, cli_error):
    rules = "[{modes: [shared]}]"
    study = LOW.replace("last_manual: 0", f"last_manual: 0, groups: {{a: {rules}, b: {rules}}}")
    Path("study.yaml").write_text(study + "explain: [a]")
    flags = "fly", "--study", "study.yaml", "--tutorial-seconds", 0, "--trials", 3
    server, told = serve(*flags), {}
    for name in "P1", "P2":
        state = (visitor := server.visitor()).join(name)
        for trial in 1, 2:
            assert "added" not in state["frame"]
            fly(server, visitor, state["leg"], [-1, 0])
            state = visitor("confidence", {"trial": trial, "confidence": 50})
        with take_off(server, visitor, 2) as socket:
            frame = next(frames(socket, [-1, 0]))
        group = server.owner.table("people")[0]["group"]
        told[group] = " ".join(state.get("explanation", ())), frame.get("given")
    assert told["b"] == ("", None)
    assert "Automation is on" in told["a"][0] and "10%" in told["a"][0] and told["a"][1] == [-1, 0]

    server.close()
    Path("study.yaml").write_text(study + "explain: true")
    assert "'explain'" in cli_error(*flags, "--port", 0)
    Path("study.yaml").write_text(study + "explain: c")
    assert "no group 'c'" in cli_error(*flags, "--port", 0)


def test_the_socket_is_guarded(serve):
    server = serve("fly", "--tutorial-seconds", 0)
    (visitor := server.visitor()).join("P1")
    with pytest.raises(InvalidStatus), take_off(server, visitor, 0, origin="http://127.0.0.1:1"):
        pass
    with take_off(server, server.visitor(), 0) as stranger:
        assert not list(stranger)
    nonsense = "[2, 0, 0]", "[NaN, 0, 0]", "[0, 0]", "[0, 0, 9]", "[0, 0, -1]", b"[0]", " " * 2000
    for messages in *([message] for message in nonsense), ["[0, 0, 0]"] * 20_000:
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
