"""What the tests in a browser share."""

from playwright.sync_api import expect

expect.set_options(timeout=20_000)

TIMES = "() => [...document.querySelectorAll('.screen > *')].map((screen) => screen.currentTime)"
PAUSED = "() => [...document.querySelectorAll('.screen > *')].map((screen) => screen.paused)"


def begin(page, worker=None):
    if worker:
        page.get_by_label("Your id").fill(worker)
    page.get_by_role("button", name="Begin").click()
    return page


def ready(page, number):
    expect(page.locator("#task")).to_have_attribute("data-number", str(number))
    expect(page.get_by_role("button", name="Tie")).to_be_enabled()
