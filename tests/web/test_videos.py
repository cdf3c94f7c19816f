"""Videos that are damaged, changed, or in a LeRobot dataset.

The files in `videos` are drawn by a program: 1.5 s each of red, green and blue, in AV1 and in VP9.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import hpckit as hk
from hpckit.example_pool import VIDEOS
from hpckit.web.lerobot_videos import dataset_videos
from hpckit.web.videos import Clip
from tests.web.pages import PAUSED, begin, ready

JOINED = Path(__file__).with_name("videos") / "three-episodes.mp4"
FRONT, WRIST = CAMERAS = "observation.images.front", "observation.images.wrist"
IDS = np.array(["0", "1", "2"], object)
COLOURS = """() => [...document.querySelectorAll('.screen video')].map((video) => {
    const context = new OffscreenCanvas(64, 64).getContext('2d');
    context.drawImage(video, 0, 0);
    const pixel = [...context.getImageData(32, 32, 1, 1).data].slice(0, 3);
    return pixel.indexOf(Math.max(...pixel));
})"""


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def lerobot(version, **changes):
    """Three episodes from two cameras, laid out as LeRobot does."""
    features = {"observation.state": {"dtype": "float32", "shape": [2]}}
    features |= {camera: {"dtype": "video", "shape": [64, 64, 3]} for camera in CAMERAS}
    episodes = pd.DataFrame({"episode_index": [0, 1, 2], "tasks": [["reach"]] * 3, "length": 15})
    if version == "v2.1":
        template = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
        write("set/meta/episodes.jsonl", episodes.to_json(orient="records", lines=True).encode())
        for camera, k in ((camera, k) for camera in CAMERAS for k in range(3)):
            video = VIDEOS / f"demo_{k + 3 * CAMERAS.index(camera)}.mp4"
            write(f"set/videos/chunk-00{k // 2}/{camera}/episode_00000{k}.mp4", video.read_bytes())
    else:
        template = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
        for file, camera in enumerate(CAMERAS):
            write(f"set/videos/{camera}/chunk-000/file-00{file}.mp4", JOINED.read_bytes())
            place = {"chunk_index": 0, "file_index": file}
            times = {"from_timestamp": [0, 1.5, 3], "to_timestamp": [1.5, 3, 4.5]}
            for name, column in (place | times).items():
                episodes[f"videos/{camera}/{name}"] = column
        write("set/meta/episodes/chunk-000/file-000.parquet", episodes.to_parquet())
    steps = {
        "episode_index": np.repeat([0, 1, 2], 15),
        "timestamp": np.tile(np.arange(15) / 10, 3),
        "observation.state": list(np.arange(90.0).reshape(45, 2)),
    }
    write("set/data/chunk-000/file-000.parquet", pd.DataFrame(steps).to_parquet())
    info = {"codebase_version": version, "chunks_size": 2, "video_path": template}
    write("set/meta/info.json", json.dumps(info | {"features": features} | changes).encode())
    return Path("set")


def pool_with_videos(count):
    hk.write(hk.from_arrays([[k, k + 1] for k in range(count)]), "pool.zarr")
    for k in range(count):
        write(f"videos/{k}.mp4", (VIDEOS / f"demo_{k}.mp4").read_bytes())
    return "label", "pool.zarr", "--videos", "videos"


def test_a_datasets_videos_are_found_by_its_metadata(here):
    clips = dataset_videos(lerobot("v2.1"), IDS, "Wrist").clips
    assert clips[2] == Clip(Path(f"set/videos/chunk-001/{WRIST}/episode_000002.mp4"))
    shutil.rmtree("set")
    folder = lerobot("v3.0")
    assert dataset_videos(folder, IDS[::-1], None).clips[0] == Clip(
        Path(f"set/videos/{FRONT}/chunk-000/file-000.mp4"), (3, 4.5)
    )
    shutil.rmtree(f"set/videos/{FRONT}")
    assert dataset_videos(folder, IDS, None).clips[0].path.name == "file-001.mp4"
    for ids, camera, message in (
        (IDS, "front", "lacks set/videos"),
        (IDS, "top", "no camera 'top'"),
        (["7"], None, "no video of episode 7"),
        (["demo_1"], None, "none named 'demo_1'"),
    ):
        with pytest.raises(hk.HpckitError, match=message):
            dataset_videos(folder, ids, camera)
    shutil.rmtree("set/videos")
    assert dataset_videos(folder, IDS, None) is None


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("../{file_index}.mp4", "outside the dataset"),
        ("{video_key.upper}.mp4", "no usable video_path"),
        ("{file_index:0999999999d}.mp4", "no usable video_path"),
        ("{camera}.mp4", "lacks 'camera'"),
        ("meta/info.json", "no .mp4 or .webm"),
    ],
)
def test_a_datasets_template_leads_only_to_its_videos(here, template, message):
    with pytest.raises(hk.HpckitError, match=message):
        dataset_videos(lerobot("v3.0", video_path=template), IDS, None)


def test_a_dataset_is_played_from_the_chosen_camera(serve, cli_error):
    server = serve("label", lerobot("v2.1"), "--camera", "wrist")
    (visitor := server.visitor()).join("w")
    assert visitor.request("media/1").content == (VIDEOS / "demo_4.mp4").read_bytes()
    server.close()
    assert "'camera', which was wrist" in cli_error("label", "set", "--port", 0)
    assert "LeRobot" in cli_error("label", "--camera", "wrist", "-o", "new.db", "--port", 0)


def test_a_study_that_showed_animations_goes_on_with_them(serve):
    lerobot("v3.0")
    Path("set/videos").rename("later")
    (server := serve("label", "set")).visitor().join("w")
    server.close()
    Path("later").rename("set/videos")
    assert serve("label", "set").summary["shown_as"].startswith("animations")


def test_a_stream_needs_its_own_ticket(serve):
    hk.write(hk.select(hk.read(lerobot("v3.0")), [2, 1]), "sample.zarr")
    (visitor := serve("label", "sample.zarr", "--videos", "set").visitor()).join("w")
    clip = visitor("media/0")
    assert (clip["start"], clip["stop"]) == (3, 4.5)
    part = visitor.http.get(clip["address"], headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, JOINED.read_bytes()[10:20])
    for address in "/api/stream/0", clip["address"].replace("/0?", "/1?"):
        assert visitor.http.get(address).status_code == 403


def test_a_study_resumes_only_with_the_videos_that_were_labelled(serve, cli_error):
    server = serve(*(command := pool_with_videos(5)))
    state = (visitor := server.visitor()).join("w")
    labelled = [side["position"] for side in state["sides"]]
    state = visitor.answer(state)
    damaged = next(side["position"] for side in state["sides"] if side["position"] not in labelled)
    assert visitor("unplayed", {"positions": [damaged]})["passed_over"]
    stale = {"number": 1, "positions": [side["position"] for side in state["sides"]]}
    assert visitor("answer", stale | {"winner": "tie", "seconds": 1})["outdated"]

    original = (path := Path(f"videos/{labelled[0]}.mp4")).read_bytes()
    path.write_bytes(JOINED.read_bytes())
    assert visitor.request(f"media/{labelled[0]}").status_code == 410
    server.close()
    assert f"other videos in the pool, for {labelled[0]}." in cli_error(*command, "--port", 0)
    path.write_bytes(original)
    write(f"videos/{damaged}.mp4", JOINED.read_bytes())
    assert serve(*command).summary["labels"] == "1 in labels.db", "a repair is no other pool"


def test_a_browser_that_plays_nothing_gets_no_code(serve):
    state = (visitor := serve(*pool_with_videos(6)).visitor()).join("w")
    statuses = []
    for _ in range(2):
        reply = visitor.request("unplayed", {"positions": [s["position"] for s in state["sides"]]})
        statuses.append(reply.status_code)
        state = visitor("state")
    assert (statuses, state["page"]) == ([200, 415], "task")


def scribbled(content):
    middle = len(content) * 3 // 4
    return content[:middle] + np.random.default_rng(0).bytes(2000) + content[middle + 2000 :]


@pytest.mark.browser
@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("1.mp4", lambda content: content[:100]),
        ("1.mp4", lambda content: content[: len(content) * 9 // 10]),
        ("1.mp4", scribbled),
        ("1.webm", lambda _: JOINED.with_suffix(".webm").read_bytes()[:-400]),
    ],
    ids=["a stub", "cut short", "scribbled on", "a WebM cut short"],
)
def test_a_damaged_video_is_passed_over_and_named_to_the_owner(serve, new_page, name, damage):
    command = pool_with_videos(3)
    for k in 1, 2:
        Path(f"videos/{k}.mp4").unlink()
    write(f"videos/{name}", damage((VIDEOS / "demo_1.mp4").read_bytes()))
    shutil.copy(JOINED.with_suffix(".webm"), "videos/2.webm")
    server = serve(*command)
    page = begin(new_page(server.link), "w")
    page.evaluate("setInterval(() => (window.said += trouble.textContent), 20)")
    page.evaluate("setInterval(() => document.querySelector('[data-winner=tie]').click(), 20)")
    expect(page.locator("#code")).to_be_visible()
    page.wait_for_function("() => said.includes('passed over')")
    [label] = hk.LabelStore("labels.db").labels()
    assert {label.left, label.right} == {"0", "2"}
    expect(new_page(server.owner_link).locator("#unplayed")).to_contain_text(f"videos/{name}")


@pytest.mark.browser
def test_each_episode_of_a_joined_file_shows_only_its_own_frames(serve, new_page):
    server = serve("label", lerobot("v3.0"))
    page, seen = begin(new_page(server.link), "w"), []
    for number in range(3):
        ready(page, number)
        page.wait_for_function(f"() => ({PAUSED})().every(Boolean)")
        expect(page.locator("#left .controls span")).to_have_text("1.5 s")
        page.wait_for_function(
            "() => [...document.querySelectorAll('video')].every(v => !v.seeking)"
        )
        seen.append(at_the_end := page.evaluate(COLOURS))
        for slider in page.get_by_role("slider").all():
            slider.press("Home")
        expect(page.locator("#right .controls span")).to_have_text("0.0 s")
        page.wait_for_timeout(300)
        assert page.evaluate(COLOURS) == at_the_end
        if not number:
            server.close()  # The addresses of its streams end with it.
            server = serve("label", "set", port=server.port)
        page.get_by_role("button", name="Tie").click()
    expect(page.locator("#code")).to_be_visible()
    labels = hk.LabelStore("labels.db").labels()
    assert seen == [[int(label.left), int(label.right)] for label in labels]
    assert not server.owner.table("unplayed")


@pytest.mark.browser
def test_an_episode_that_its_joined_file_lacks_is_passed_over(serve, new_page):
    table = pd.read_parquet(path := lerobot("v3.0") / "meta/episodes/chunk-000/file-000.parquet")
    table.loc[2, f"videos/{FRONT}/to_timestamp"] = 6
    table.to_parquet(path)
    server = serve("label", "set")
    ready(page := begin(new_page(server.link), "w"), 0)
    page.get_by_role("button", name="Tie").click()
    expect(page.locator("#code")).to_be_visible()
    [label] = hk.LabelStore("labels.db").labels()
    assert {label.left, label.right} == {"0", "1"}
    assert [row["trajectory"] for row in server.owner.table("unplayed")] == ["2"]


def test_a_real_dataset_without_its_videos_is_animated(serve, public_data):
    [info] = (public_data / "lerobot").rglob("meta/info.json")
    assert serve("label", info.parents[1]).summary["shown_as"].startswith("animations")
