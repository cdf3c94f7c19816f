"""The pages, in Chromium."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import hpckit as hk
from hpckit.store.trial_store import TrialStore
from tests.web.pages import PAUSED, TIMES, begin, ready

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"
STUDY = f"""
title: "{MARKUP}"
pairs: 3
first_check: 2
questionnaire:
  effort: {{text: "How hard?", scale: 7}}
  hand: {{text: "Which hand?", choices: [Left one, Right one]}}
  remarks: {{text: "Anything else?"}}
"""


def test_a_labelling_study_from_link_to_code(serve, new_page):
    Path("study.yaml").write_text(STUDY)
    server = serve("label", "--study", "study.yaml")
    ready(page := begin(new_page(server.link), MARKUP), 0)
    page.wait_for_function(f"() => ({TIMES})().every((time) => time > 0.1)")
    page.keyboard.press("Space")
    assert page.evaluate(PAUSED) == [True, True]
    page.locator("#left").get_by_role("button", name="Play").click()
    assert page.evaluate(PAUSED) == [False, True]

    (button := page.get_by_role("button", name="Pick-up")).hover()
    expect(page.locator("#preview video")).to_have_count(2)
    windows = [
        [*map(float, re.findall(r"[\d.]+", own))]
        for own in page.locator("#preview figcaption").all_inner_texts()
    ]
    button.click()
    page.wait_for_timeout(1500)
    for time, (start, stop) in zip(page.evaluate(TIMES), windows, strict=True):
        assert start - 0.1 <= time <= stop + 0.4
    expect(button).to_have_attribute("aria-pressed", "true")

    expect(page.locator(".outlier")).to_have_count(2)
    charts = page.locator("#charts figure").count()
    page.get_by_label("Another feature").select_option("reach_time")
    expect(page.locator("#charts figure")).to_have_count(charts + 1)
    assert not re.search(r"\d", page.locator("footer ol").inner_text())

    page.get_by_role("button", name="Left is better").dblclick(delay=120)
    ready(page, 1)
    page.reload()
    ready(page, 1)
    ready(other := new_page(f"{page.url}#_=_"), 1)
    page.keyboard.press("ArrowDown")
    ready(page, 2)
    other.keyboard.press("ArrowRight")
    expect(other.get_by_role("alert")).to_contain_text("first answer counts")
    other.close()

    server.close()
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("alert")).to_contain_text("Waiting for the server")
    server = serve("label", "--study", "study.yaml", port=server.port)
    page.get_by_role("button", name="Go on").click()
    ready(page, 3)
    page.keyboard.press("ArrowRight")

    page.get_by_label("6").check()
    page.get_by_label("Right one").check()
    page.get_by_label("Anything else?").fill(MARKUP)
    page.reload()
    page.get_by_role("button", name="Finish").click()
    code = page.locator("#code").inner_text()
    timed = hk.LabelStore("labels.db").timed_labels()
    assert [label.winner for label, _ in timed] == ["left", "tie", "left", "right"]
    assert timed[0][1] > 2

    owner = new_page(server.owner_link)
    expect(owner.get_by_role("row", name=MARKUP)).to_contain_text(code)
    assert (owner.locator("img").count(), "#" in owner.url) == (0, False)
    with owner.expect_download() as download:
        owner.get_by_role("button", name="people.csv").click()
    assert f"6,Right one,{MARKUP}" in download.value.path().read_text()
    owner.get_by_label("Their id").fill(MARKUP)
    owner.get_by_role("button", name="Make a link").click()
    expect(owner.locator("output")).to_contain_text("worker=")
    expect(new_page(owner.locator("output").inner_text()).locator("#code")).to_have_text(code)


@pytest.mark.parametrize("channels", [[], ["--channels", "safety"]], ids=["tracks", "traces"])
def test_the_baseline_animates_with_no_aids_and_leaves_out_loading(serve, new_page, pool, channels):
    server = serve("label", pool, "--conditions", "baseline", *channels)
    page, held = new_page(f"{server.link}&PROLIFIC_PID=abc"), []
    page.route("**/media/*", lambda route: held.append(route), times=1)
    begin(page).wait_for_timeout(3000)
    loaded = page.evaluate("performance.now()")
    held[0].continue_()
    ready(page, 0)
    picture = "() => document.querySelector('canvas').toDataURL()"
    page.wait_for_function(f"(before) => ({picture})() !== before", arg=page.evaluate(picture))
    assert not page.locator(
        "#shared *, .collisions *, #charts *, #stepper *, #feature:visible"
    ).count()
    page.keyboard.press("ArrowLeft")
    ready(page, 1)
    [(label, seconds)] = hk.LabelStore("labels.db").timed_labels()
    assert label.labeler == "abc"
    assert 0.5 <= seconds < (page.evaluate("performance.now()") - loaded) / 1000


def test_flying_by_keyboard_and_by_gamepad(serve, new_page):
    Path("study.yaml").write_text("plant: {start: [1, 7]}\nscoring: {shortest: 0}")
    server = serve("fly", "--study", "study.yaml", "--trials", 2, "--tutorial-seconds", 0.2)
    page = begin(new_page(f"{server.link}&worker=P1"))
    for heading in "Tutorial 1 of 2", "Tutorial 2 of 2", "Trial 1 of 2":
        expect(page.locator("#leg")).to_have_text(heading)
        page.get_by_role("button", name="Start").click()
    page.keyboard.down("ArrowDown")
    expect(page.locator("#panel")).to_contain_text("A safe landing")
    page.keyboard.up("ArrowDown")
    page.reload()
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    page.get_by_role("slider").fill("70")
    page.get_by_role("button", name="Save").click()

    expect(page.locator("#leg")).to_have_text("Trial 2 of 2")
    expect(page.locator("#history tbody tr")).to_have_count(1)
    pad = "{mapping: 'standard', axes: [0, 0, 0, 0], buttons: [{pressed: false}]}"
    page.evaluate(f"() => {{ window.pad = {pad}; navigator.getGamepads = () => [pad]; }}")
    page.wait_for_timeout(200)
    page.evaluate("() => { pad.buttons[0].pressed = true; pad.axes = [0, 1, 0.54, 0]; }")
    expect(page.locator("#panel")).to_contain_text("An unsafe landing")
    page.evaluate("() => { pad.buttons[0].pressed = false; pad.axes = [0, 0, 0, 0]; }")
    page.wait_for_timeout(1200)
    page.evaluate("() => { pad.axes[2] = -1; }")
    expect(page.locator("output")).to_have_text("0")
    page.evaluate("() => { pad.buttons[0].pressed = true; }")
    expect(page.locator("#code")).to_be_visible()

    first, second = (trial.variables for trial in TrialStore("flights.db").trials())
    assert (first["confidence"], second["confidence"]) == (70, 0)
    assert hk.read("flights.db")["signal"].values[-2, 6:].tolist() == [-1, 0.5]
    owner = new_page(server.owner_link)
    expect(owner.get_by_role("row").filter(has_text="unsafe")).to_contain_text(str(second["score"]))


@pytest.mark.parametrize("is_animated", [False, True], ids=["videos", "animations"])
def test_a_key_that_is_aimed_at_a_player_never_answers(serve, new_page, pool, is_animated):
    server = serve("label", pool) if is_animated else serve("label")
    ready(page := begin(new_page(server.link), "w"), 0)
    page.locator("#left").get_by_role("slider").click()
    before = page.evaluate(TIMES)[0]
    page.keyboard.press("ArrowRight")
    assert page.evaluate(TIMES)[0] == pytest.approx(before + 0.1, abs=0.01)
    expect(page.locator("#aimed")).to_be_visible()
    for target in "#left input", "#right .screen", "#left .controls button", "#both", "#shared *":
        page.locator(target).first.click()
        for key in "ArrowLeft", "ArrowDown", "ArrowRight":
            page.keyboard.press(key)
    page.get_by_label("Another feature").focus()
    for _ in range(3):
        page.keyboard.press("ArrowDown")
    expect(page.get_by_role("button", name="Tie")).to_be_enabled()
    assert not hk.LabelStore("labels.db").labels()

    page.keyboard.press("Escape")
    page.keyboard.press("ArrowRight")
    ready(page, 1)
    assert [label.winner for label in hk.LabelStore("labels.db").labels()] == ["right"]


@pytest.mark.parametrize("questions", ["{}", "{remarks: {text: Anything}}"])
def test_a_labeler_takes_back_an_answer_and_the_last_one_too(serve, new_page, pool, questions):
    Path("study.yaml").write_text(f"pairs: 2\nquestionnaire: {questions}")
    page = begin(new_page(serve("label", pool, "--study", "study.yaml").link), "w")
    back = page.get_by_role("button", name="Take back")
    ready(page, 0)
    expect(back).to_be_disabled()
    page.keyboard.press("ArrowLeft")
    ready(page, 1)
    page.keyboard.press("Backspace")
    ready(page, 0)
    expect(page.get_by_role("alert")).to_contain_text("taken back")
    page.keyboard.press("ArrowDown")
    ready(page, 1)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#sheet")).to_be_visible()
    back.dblclick()
    ready(page, 1)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#sheet")).to_be_visible()
    assert [label.winner for label in hk.LabelStore("labels.db").labels()] == ["tie", "right"]


def test_a_stalled_network_pauses_the_flight_and_the_card_explains_its_end(serve, new_page):
    Path("study.yaml").write_text("plant: {start: [1, 20]}\nexplain: true")
    server = serve("fly", "--study", "study.yaml", "--tutorial-seconds", 0)
    page, passed = new_page("about:blank"), []

    def stall_once(socket):
        upstream = socket.connect_to_server()
        if not passed:
            upstream.on_message(
                lambda frame: len(passed) < 10 and (passed.append(frame), socket.send(frame))
            )

    page.route_web_socket("**/api/flight", stall_once)
    page.goto(f"{server.link}&worker=P1")
    expect(begin(page).locator("#panel")).to_contain_text("Automation is off")
    page.get_by_role("button", name="Start").click()
    page.keyboard.down("ArrowDown")
    expect(page.locator("#panel")).to_contain_text("The connection stalled")
    assert not TrialStore("flights.db").trials()

    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#limits .missed").first).to_contain_text("over the limit of 5 m/s")
    [trial] = TrialStore("flights.db").trials()
    *parts, score = (int(cell.split()[0]) for cell in page.locator("#points td").all_inner_texts())
    assert (sum(parts), trial.variables["interruptions"]) == (score, 1)
    assert score == trial.variables["score"]
