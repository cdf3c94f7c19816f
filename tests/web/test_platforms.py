"""Prolific and MTurk, against a stand-in on loopback."""

import html
import http.server
import threading
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

import hpckit as hk
from hpckit.web.options import LabellingFile
from tests.web.pages import begin, ready

PREVIEW = "ASSIGNMENT_ID_NOT_AVAILABLE"


class StandIn(http.server.BaseHTTPRequestHandler):
    """It frames the address that it is given, and keeps what is sent to it."""

    def do_GET(self):
        self.reply(urlsplit(self.path).query)

    def do_POST(self):
        self.reply(self.rfile.read(int(self.headers["Content-Length"])).decode())

    def reply(self, form):
        path, fields, page = urlsplit(self.path).path, dict(parse_qsl(form)), "Submitted"
        if path == "/hit":
            page = f'<iframe src="{html.escape(fields["src"])}" width="1200" height="700"></iframe>'
        elif path != "/favicon.ico":
            self.server.received.append((self.command, path, fields))
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(page.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def platform():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.received, server.root = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def study(serve, pool, text):
    Path("study.yaml").write_text(text)
    return serve("label", pool, "--pairs", 1, "--study", "study.yaml")


def hit(platform, server, assignment):
    """MTurk adds these to the ExternalURL. A preview has no worker."""
    query = {"assignmentId": assignment, "hitId": "H1"}
    if assignment != PREVIEW:
        query |= {"turkSubmitTo": platform.root, "workerId": "W1"}
    return f"{platform.root}/hit?" + urlencode({"src": f"{server.link}&{urlencode(query)}"})


def policy(server, path):
    return server.visitor().http.get(path).headers["Content-Security-Policy"]


def test_framing_is_off_unless_the_study_asks_and_never_for_the_owner(serve, pool, platform):
    server = study(serve, pool, "title: Plain")
    assert "form-action 'none'; frame-ancestors 'none'" in policy(server, "/")
    state = (visitor := server.visitor()).join("w", assignmentId="A", turkSubmitTo=platform.root)
    assert "submit" not in visitor.answer(state)
    server.close()

    server = study(serve, pool, "mturk: true")
    assert "https://worker.mturk.com" in policy(server, "/").partition("frame-ancestors")[2]
    for path in "/owner", "/static/owner.html", "/api/state":
        assert policy(server, path).endswith("frame-ancestors 'none'")


def test_only_a_trusted_site_is_submitted_to(serve, pool, platform):
    server = study(serve, pool, f"mturk: [{platform.root}]")
    visitor, root = server.visitor(), platform.root
    sites = "", "javascript:alert(1)", f"{root}1", f"{root}/other", f"{root}@127.0.0.1:1"
    queries = [{"assignmentId": "A", "turkSubmitTo": site} for site in sites]
    for query in *queries, {"assignmentId": PREVIEW, "turkSubmitTo": root}:
        joining = {"worker": "w", "token": visitor.token, "query": query}
        assert visitor.request("join", joining, server.key).status_code == 400
    assert server.owner("owner/overview")["facts"]["Entered"] == 0

    visitor.join("w", assignmentId="returned", turkSubmitTo=root)
    done = visitor.answer(visitor.join("w", assignmentId="A", turkSubmitTo=root))
    assert done["submit"] == {
        "action": f"{root}/mturk/externalSubmit",
        "fields": {"assignmentId": "A", "code": done["code"]},
    }


def test_the_way_back_is_kept_until_the_end_and_holds_ids_as_text(serve, pool, platform):
    server = study(serve, pool, f"completion_url: {platform.root}/done?who={{id}}&cc={{code}}")
    state = (visitor := server.visitor()).join("a&b=#c")
    assert "/done" not in f"{state}{visitor('about', token=server.key)}"
    done = visitor.answer(state)
    assert dict(parse_qsl(urlsplit(done["back"]).query)) == {"who": "a&b=#c", "cc": done["code"]}


@pytest.mark.parametrize(
    "options",
    [
        {"completion_url": "javascript:alert(1)"},
        {"completion_url": "http://{id}/"},
        {"completion_url": "http://127.0.0.1/?cc=A", "completion_code": "B"},
        {"mturk": ["*"]},
        {"mturk": ["http://127.0.0.1; script-src *"]},
    ],
)
def test_bad_addresses_are_refused(options):
    with pytest.raises(hk.HpckitError, match=next(iter(options))):
        LabellingFile.checked(**options)


@pytest.mark.browser
def test_prolific_gets_its_participant_back(serve, pool, platform, new_page):
    server = study(serve, pool, f"completion_url: {platform.root}/submissions/complete?cc=C1AB")
    page = new_page(f"{server.link}&PROLIFIC_PID=p1&STUDY_ID=s1&SESSION_ID=e1")
    expect(page.get_by_label("Your id")).not_to_be_editable()
    ready(begin(page), 0)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#code")).to_have_text("C1AB")
    expect(page.locator("body")).to_have_text("Submitted")
    assert platform.received == [("GET", "/submissions/complete", {"cc": "C1AB"})]
    [row] = server.owner.download("people.csv").to_dict("records")
    assert [row[name] for name in ("labeler", "code", "prolific_session")] == ["p1", "C1AB", "e1"]


@pytest.mark.browser
def test_a_hit_from_its_preview_to_its_submission(serve, pool, platform, new_page):
    server = study(serve, pool, f"mturk: [{platform.root}]")
    frame = (page := new_page(hit(platform, server, PREVIEW))).frame_locator("iframe")
    expect(frame.locator("#sheet")).to_contain_text("Accept the HIT")
    expect(frame.get_by_role("button")).to_have_count(0)

    page.goto(hit(platform, server, "A1"))
    ready(begin(frame), 0)
    page.reload()
    ready(frame, 0)
    frame.get_by_role("button", name="Tie").click()
    code = frame.locator("#code").inner_text()
    expect(frame.locator("body")).to_have_text("Submitted")

    page.goto(hit(platform, server, "A2"))
    expect(frame.locator("#sheet")).to_contain_text("return this HIT")
    sent = "POST", "/mturk/externalSubmit", {"assignmentId": "A1", "code": code}
    assert platform.received == [sent]
    assert server.owner.download("people.csv")["mturk_assignment"].tolist() == ["A1"]


@pytest.mark.browser
def test_a_frame_that_may_store_nothing_offers_a_tab(serve, pool, platform, new_page):
    server = study(serve, pool, f"mturk: [{platform.root}]")
    (page := new_page("about:blank")).add_init_script(
        "if (top !== self) Object.defineProperty(self, 'localStorage', {get() { throw Error(); }})"
    )
    page.goto(hit(platform, server, "A1"))
    with page.expect_popup() as opened:
        page.frame_locator("iframe").get_by_role("link", name="new tab").click()
    ready(tab := begin(opened.value), 0)
    tab.get_by_role("button", name="Tie").click()
    expect(tab.locator("body")).to_have_text("Submitted")
    assert platform.received[0][2]["assignmentId"] == "A1"
