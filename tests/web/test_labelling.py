import asyncio
import collections
import concurrent.futures
import io
import resource
import signal
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from scipy.stats import gaussian_kde

import hpckit as hk
from hpckit.example_pool import EPISODES, VIDEOS
from hpckit.formats.importing import trajectories_of
from hpckit.web.exhibits import Exhibits
from hpckit.web.media import Animations
from hpckit.web.videos import Videos, clips_in
from hpckit.web.writer import Writer

STUDY = """
title: Cans
pairs: 5
first_check: 2
check_every: 2
completion_code: 007
questionnaire:
  effort: {text: "How hard?", scale: 7}
  remarks: {text: "Anything else?"}
"""


def by_position(state):
    left, right = (side["position"] for side in state["sides"])
    return "left" if left < right else "right"


def finish(visitor, state, choose=by_position):
    states = [state]
    while states[-1]["page"] == "task":
        states.append(visitor.answer(states[-1], choose(states[-1])))
    return states


def test_a_whole_study_and_its_exports(serve, pool):
    Path("study.yaml").write_text(STUDY)
    server = serve("label", pool, "--study", "study.yaml")
    steady, fickle = server.visitor(), server.visitor()
    states = finish(steady, steady.join("=1+1"))
    assert [own.get("step") for own in states] == [0, 0, 1, 1, 1, 2, 2, None]
    assert [own["rest"] for own in states if "message" in own] == [False, False]
    assert not {"check", "code"} & {key for own in states for key in own}
    rests = [own.get("rest") for own in finish(fickle, fickle.join("NA"), lambda _: "left")]
    assert rests.count(True) == 2

    assert steady.request("responses", {"answers": {"effort": "8"}}).status_code == 400
    for remarks in "@SUM(A1)\nand more", "too late":
        done = steady("responses", {"answers": {"effort": "6", "remarks": remarks}})
        assert done == {"page": "done", "code": "007"}

    overview = server.owner("owner/overview")
    assert overview["facts"] == {"Entered": 2, "Finished": 1, "Labels": 14}
    [coverage] = server.owner.table("coverage")
    assert [*coverage.values()][4:] == ["10 of 435", 0, "2 of 4", 0.5, 1.5]

    Path("labels.csv").write_bytes(server.owner.request("owner/files/labels.csv").content)
    people = server.owner.request("owner/files/people.csv").text
    job = {
        "output": "out",
        "steps": {"who": {"run": "export", "source": "labels.db", "table": "people"}},
    }
    assert hk.run(job)["who"].read_bytes().decode() == people
    table = pd.read_csv(io.StringIO(people), dtype=str, keep_default_na=False)
    assert table[
        ["labeler", "code", "consistency", "seconds", "answer_remarks"]
    ].values.tolist() == [
        ["'=1+1", "007", "1.0", "10.5", "'@SUM(A1)\nand more"],
        ["NA", "", "0.0", "10.5", ""],
    ]
    stored, exported = (
        hk.fit_preferences(name, intervals=False) for name in ("labels.db", "labels.csv")
    )
    xr.testing.assert_allclose(stored, exported)
    live = {row["trajectory"]: row["score"] for row in server.owner.table("ranking")}
    assert live == pytest.approx(stored["score"].to_series().to_dict())


def test_nothing_is_lost_or_doubled_by_repeats_and_kills(serve, pool):
    server = serve("label", pool, "--pairs", 20)
    visitor = server.visitor()
    first = visitor.join("w")
    assert visitor.join(" W ") == first == visitor("state")
    with concurrent.futures.ThreadPoolExecutor(8) as tabs:
        states = list(tabs.map(lambda _: visitor.answer(first, "tie"), range(8)))
    assert sum("repeated" not in own for own in states) == 1
    assert visitor.answer(first, "left")["number"] == 1
    assert (
        visitor.request("answer", {"number": 2, "winner": "left", "seconds": 1}).status_code == 409
    )

    state = states[0]
    while state["number"] < 15:
        state = visitor.answer(state, "tie")
    server.close()
    again = serve("label", pool, "--pairs", 20)
    assert (again.key, again.secret == server.secret) == (server.key, False)
    visitor = again.visitor(visitor.token)
    assert visitor("state") == state, "the check that was on the screen is still the one"
    assert finish(visitor, state, lambda _: "tie")[-1]["page"] == "done"
    labels = hk.LabelStore("labels.db").labels()
    assert [(own.number, own.winner) for own in labels] == [(k, "tie") for k in range(21)]


def test_a_full_disk_acknowledges_nothing_and_the_study_goes_on(serve, pool):
    server = serve("label", pool, preexec_fn=lambda: signal.signal(signal.SIGXFSZ, signal.SIG_IGN))
    visitor, process = server.visitor(), psutil.Process(server.process.pid)
    state = visitor.answer(visitor.join("w"))
    usual = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (1, usual[1]))
    answer = {"number": 1, "winner": "right", "seconds": 1}
    assert [visitor.request("answer", answer).status_code for _ in range(3)] == [503] * 3
    process.rlimit(resource.RLIMIT_FSIZE, usual)
    assert visitor("state") == state
    assert "repeated" not in visitor("answer", answer)
    assert [own.winner for own in hk.LabelStore("labels.db").labels()] == ["left", "right"]


def test_writes_that_follow_a_lost_one_are_not_made():
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.execute("CREATE TABLE t (n UNIQUE)")

    async def write(*batches):
        writer = Writer(connection)
        for batch in batches:
            for n in batch:
                writer.queue(lambda own, n=n: own.execute("INSERT INTO t VALUES (?)", [n]))
            await asyncio.sleep(0)
            await asyncio.sleep(0)
        return await writer.flushed()

    assert asyncio.run(write([1, 2], [3]))
    assert not asyncio.run(write([4, 1], [5]))
    assert connection.execute("SELECT n FROM t").fetchall() == [(1,), (2,), (3,)]


def test_conditions_are_balanced_and_the_baseline_gets_no_aids(serve, pool):
    flags = "--conditions", "farpls", "baseline", "--pairs", 2, "--first-check", 1
    server, kinds = serve("label", pool, *flags), collections.Counter()
    for name in range(10):
        visitor = server.visitor()
        states = finish(visitor, visitor.join(str(name)))
        aids = [
            bool(visitor("features")),
            "keyframes" in states[0]["sides"][0],
            "step" in states[0],
        ]
        kinds[*aids, any("message" in own for own in states)] += 1
    assert kinds == {(True,) * 4: 5, (False,) * 4: 5}


def test_guards(serve, pool):
    Path("study.yaml").write_text("places: 2")
    server = serve("label", pool, "--videos", VIDEOS, "--study", "study.yaml")
    listening = [
        own
        for own in psutil.Process(server.process.pid).net_connections()
        if own.status == "LISTEN"
    ]
    assert [own.laddr.ip for own in listening] == ["127.0.0.1"]
    assert Path("labels.db").stat().st_mode & 0o077 == 0

    worker, stranger = server.visitor(), server.visitor()
    state = worker.join("Ann")
    assert worker.token.encode() not in Path("labels.db").read_bytes()

    def joining(name, key=server.key):
        return stranger.request("join", {"worker": name, "token": stranger.token}, key).status_code

    assert [joining(name) for name in ("Ann", "ann", "", "a\nb", "{{%ID%}}", "x" * 101)] == [
        409,
        409,
        400,
        400,
        400,
        400,
    ]
    assert joining("other", "not-the-key") == 403
    for token in stranger.token, server.key, "Ann":
        for path in "state", "features", "media/0":
            assert stranger.request(path, token=token).status_code == 401
    for token in worker.token, server.key:
        for path, body in (
            ("overview", None),
            ("tables/people", None),
            ("files/labels.csv", None),
            ("token", {"worker": "Ann"}),
        ):
            assert stranger.request(f"owner/{path}", body, token).status_code == 403

    assert worker.request("media/3").content == (VIDEOS / "demo_3.mp4").read_bytes()
    assert {worker.request(f"media/{name}").status_code for name in (30, -1, "..%2Flabels.db")} == {
        404
    }
    assert worker.http.get("/static/%2e%2e/study.py").status_code == 404
    assert worker.request("state", Host="other.example").status_code == 421
    assert worker.request("state", Origin="http://127.0.0.1:1").status_code == 403
    assert worker.request("state", Origin=server.root).status_code == 200
    assert worker.request("responses", {"answers": {"a": "x" * 300_000}}).status_code == 413
    assert worker.http.post("/api/answer", content=iter([b"{}"])).status_code == 411
    for content in '{"number": 0, "winner": "left", "seconds": NaN}', "[" * 100_000, "":
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {worker.token}"}
        assert worker.http.post("/api/answer", content=content, headers=headers).status_code in (
            400,
            422,
        )
    assert "default-src 'self'" in worker.http.get("/").headers["Content-Security-Policy"]

    moved = server.visitor(server.owner("owner/token", {"worker": "Ann"})["token"])
    assert (moved("state"), worker.request("state").status_code) == (state, 401)
    server.visitor().join("second")
    assert joining("third") == 409


def test_another_study_is_refused_and_the_labels_stay(serve, pool, cli_error):
    server = serve("label", pool, "--pairs", 20)
    (visitor := server.visitor()).answer(visitor.join("w"))
    assert "Another run is writing" in cli_error("label", pool, "--port", 0)
    assert "Choose another --port" in cli_error("label", pool, "--port", server.port)
    server.process.terminate()
    assert server.process.wait() == 0

    def refusal(*arguments):
        return cli_error("label", *arguments, "--port", 0)

    assert "'pairs', which was 20" in refusal(pool)
    hk.write(hk.select(pool, list(range(29))), "fewer.zarr")
    assert "'pool'" in refusal("fewer.zarr", "--pairs", 20)
    assert "'display', which was animations" in refusal(pool, "--pairs", 20, "--videos", VIDEOS)
    assert "not a trial store" in cli_error("fly", "-o", "labels.db", "--port", 0)
    assert "--url" in refusal(pool, "--host", "0.0.0.0")
    assert "no video of demo_0" in refusal(pool, "--videos", ".", "-o", "new.db")
    Path("notes.txt").write_text("These are not labels, and must stay.")
    assert "not a database" in refusal(pool, "-o", "notes.txt")
    assert Path("notes.txt").read_text().endswith("stay.")
    assert len(hk.LabelStore("labels.db").labels()) == 1


def test_exhibits_are_the_stored_features(pool):
    features, stored = trajectories_of(pool), hk.read(pool)
    exhibits = Exhibits(trajectories_of(EPISODES), features, None, None)
    own, keyframes = exhibits.aids("demo_4"), hk.keyframes(stored).to_dataframe()
    assert own["outlying"] == stored["outlying_feature"].values[4]
    assert own["values"]["force"] == stored["force"].values[4]
    expected = keyframes[keyframes["trajectory"] == "demo_4"].drop(columns=["trajectory", "step"])
    assert own["keyframes"] == expected.to_dict("records")

    force = exhibits.features["force"]
    assert (force["mean"], force["sd"]) == pytest.approx(
        (stored["force"].values.mean(), stored["force"].values.std())
    )
    points = np.linspace(*force["range"], len(force["density"]))
    smooth = gaussian_kde(stored["force"].values, 0.9 * 30**-0.2)(points)
    np.testing.assert_allclose(force["density"], smooth / smooth.max(), atol=0.06)
    steps = exhibits.media.steps(4)
    assert [track["name"] for track in steps["tracks"]] == ["hand", "object"]
    assert steps["times"][-1] == pytest.approx(stored["total_time"].values[4])


def test_videos_are_matched_to_ids_and_never_built_from_them(here):
    for name in "videos/front/episode_000007.mp4", "videos/P1/2.MP4", "outside.mp4":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes((VIDEOS / "demo_0.mp4").read_bytes())
    found = clips_in(Path("videos"), np.array(["P1/2", "7"], object))
    assert [clip.path.name for clip in found] == ["2.MP4", "episode_000007.mp4"]
    with pytest.raises(hk.HpckitError, match="no video of"):
        clips_in(Path("videos"), np.array(["../outside"], object))
    Path("videos/P1/2.MP4").write_bytes(b"")
    with pytest.raises(hk.HpckitError, match=r"2\.MP4 is damaged"):
        Videos(clips_in(Path("videos"), np.array(["P1/2"], object)))
    Path("videos/episode_7.webm").touch()
    with pytest.raises(hk.HpckitError, match="several videos"):
        clips_in(Path("videos"), np.array(["7"], object))


def test_animations_of_milliseconds_and_of_unlike_units():
    steps = np.arange(41.0)
    columns = {"timestamp": 1.7e12 + 50 * steps, "hand_x": steps / 99, "hand_y": -steps / 99}
    trials = trajectories_of(pd.DataFrame(columns | {"gaze_x": 9 * steps, "gaze_y": steps}))
    both, hand = (Animations(trials, trials, own).steps(0) for own in (None, ["hand*"]))
    assert (both["times"][-1], both["tracks"], len(hand["tracks"])) == (pytest.approx(2), [], 1)


def test_the_last_answer_can_be_taken_back_once_and_across_a_restart(serve, pool):
    command = "label", pool, "--pairs", 3, "--first-check", 2
    first = (visitor := (server := serve(*command)).visitor()).join("w")
    second = visitor.answer(first, "tie")
    check = visitor.answer(second, "left", seconds=2)
    assert ("retractable" in first, check["retractable"]) == (False, 1)
    server.close()

    visitor = (server := serve(*command)).visitor(visitor.token)
    for number in 1, 1, 0:
        again = visitor("take-back", {"number": number})
        assert (again["number"], again["sides"], again["again"]) == (1, second["sides"], True)
    assert [label.winner for label in hk.LabelStore("labels.db").labels()] == ["tie"]
    last = visitor.answer(visitor.answer(again, "right", seconds=3), "tie")
    assert "message" in last and "retractable" not in last, "it has been told how the check went"

    done = visitor.answer(last, "left")
    assert visitor("take-back", {"number": done["retractable"]})["sides"] == last["sides"]
    server.close()
    visitor = serve(*command).visitor(visitor.token)
    assert visitor.answer(visitor("state"), "right")["code"] == done["code"]
    stored = [(label.winner, time) for label, time in hk.LabelStore("labels.db").timed_labels()]
    assert stored == [("tie", 1.5), ("right", 5), ("tie", 1.5), ("right", 3)]


def test_a_pool_with_other_values_is_another_pool(serve, cli_error):
    def save(name, x=(0, 1, 2), time=(0, 0.1, 0.2), order=("time", "x", "y")):
        table = pd.DataFrame({"time": time, "x": x, "y": [3, 5, 4]})
        table[list(order)].to_csv(f"pool/{name}.csv", index=False)

    Path("pool").mkdir()
    for name in "abc":
        save(name)
    (visitor := (server := serve("label", "pool")).visitor()).answer(visitor.join("w"))
    server.close()
    for change in {"x": (0, 1, 2.001)}, {"time": (0, 0.2, 0.4)}:
        save("b", **change)
        assert "other values in the pool, for b." in cli_error("label", "pool", "--port", 0)
    for name in "abc":
        save(name, order=("y", "time", "x"))
    hk.write(hk.select(hk.read("pool"), [2, 0, 1]), "same.zarr")
    assert serve("label", "same.zarr").summary["labels"] == "1 in labels.db"


def test_a_coordinate_that_is_constant_in_each_file_is_drawn(here):
    Path("pool").mkdir()
    for k in range(3):
        steps = {"time": [0, 0.1, 0.2], "hand_x": [0, 0.4, 1.1], "hand_y": [0.3, 0.1, 0.5]}
        pd.DataFrame(steps | {"hand_z": k / 2}).to_csv(f"pool/{k}.csv", index=False)
    pool = trajectories_of("pool")
    drawn = Animations(pool, pool, None).steps(2)
    [track] = drawn["tracks"]
    assert [drawn["names"][axis] for axis in track["axes"]] == ["hand_x", "hand_y", "hand_z"]
    assert drawn["channels"][track["axes"][2]] == [1, 1, 1]
