import io
import secrets
import shutil
from urllib.parse import urlencode

import httpx
import pandas as pd
import pytest

import hpckit as hk
from benchmarks.web import Server
from hpckit.example_pool import example_pool
from hpckit.store.in_memory import to_dataset


class Visitor:
    """Calls the server as a page does."""

    def __init__(self, server, token=None):
        self.token, self.key = token or secrets.token_hex(16), server.key
        self.http = httpx.Client(base_url=server.root, trust_env=False, timeout=60)

    def request(self, path, body=None, token=None, **headers):
        headers |= {"Authorization": f"Bearer {token or self.token}"}
        method = "GET" if body is None else "POST"
        return self.http.request(method, f"/api/{path}", json=body, headers=headers)

    def __call__(self, path, body=None, token=None):
        return self.request(path, body, token).raise_for_status().json()

    def join(self, worker, **query):
        return self("join", {"worker": worker, "token": self.token, "query": query}, self.key)

    def table(self, name, **view):
        """The owner's table as it is now, as a list of rows."""
        self("owner/overview")
        page = self(f"owner/tables/{name}?{urlencode(view)}")
        return [dict(zip(page["columns"], row, strict=True)) for row in page["rows"]]

    def download(self, name):
        text = self.request(f"owner/files/{name}").text
        return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)

    def answer(self, state, winner="left", seconds=1.5):
        return self("answer", {"number": state["number"], "winner": winner, "seconds": seconds})


@pytest.fixture(scope="session")
def pool(tmp_path_factory):
    hk.write(to_dataset(example_pool()), path := tmp_path_factory.mktemp("pool") / "pool.zarr")
    return path


@pytest.fixture
def serve(here):
    """Start servers, which are killed after the test. `server.visitor()` gives a new browser."""
    servers = []

    def start(*arguments, **options):
        servers.append(server := Server(*arguments, **options))
        server.visitor = lambda token=None: Visitor(server, token)
        server.owner = server.visitor(server.secret)
        return server

    yield start
    for server in servers:
        server.close()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.fail("These tests need `chromium` on the PATH.")
    with sync_playwright() as playwright:
        # Whatever else the browser would call, it finds no such host.
        rule = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[rule])


@pytest.fixture
def new_page(browser):
    """Pages of one browser profile. A script error, or a breach of the page's policy, fails."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 768}), []
    context.on("weberror", lambda error: faults.append(error.error.stack))
    context.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))

    def open_page(address):
        (page := context.new_page()).goto(address)
        return page

    yield open_page
    context.close()
    assert not faults
