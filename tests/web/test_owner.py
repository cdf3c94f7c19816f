"""The owner's figures, tables and links."""

import datetime

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import hpckit as hk
from hpckit.web import tables
from hpckit.web.paging import Listing, View
from hpckit.web.people import Person


def test_consistency_is_pooled_and_people_can_be_paid(serve, pool):
    server = serve("label", pool, "--pairs", 3, "--first-check", 1, "--check-every", 1)
    start = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    for name, winner, answers in ("steady", "tie", 6), ("fickle", "left", 2), ("new", "tie", 0):
        state = (visitor := server.visitor()).join(name)
        for _ in range(answers):
            state = visitor.answer(state, winner)
    [coverage] = server.owner.table("coverage")
    assert (coverage["checks_held"], coverage["consistency"]) == ("3 of 4", 0.75)

    people = server.owner.download("people.csv")
    assert people[["finished", "seconds", "checks_held", "checks", "flag"]].values.tolist() == [
        ["True", "9.0", "3", "3", "too few labelers to tell"],
        ["False", "3.0", "0", "1", "too few labelers to tell"],
        ["False", "", "0", "0", "too few labels to tell"],
    ]
    joined, finished = pd.to_datetime(people.loc[0, ["joined", "finished_at"]])
    assert start <= joined <= finished <= datetime.datetime.now(datetime.UTC)
    assert float(people["minutes"][0]) == pytest.approx((finished - joined).seconds / 60, abs=0.051)
    assert people.loc[1:, ["code", "finished_at", "minutes"]].eq("").all(axis=None)


def flags_of(counts, spread):
    """Simulated labelers, who follow the scores unless they are guessing."""
    random, scores, parts = np.random.default_rng(0), np.linspace(-spread, spread, 20), []
    for name, count in counts.items():
        left = random.integers(20, size=count)
        right = (left + random.integers(1, 20, count)) % 20
        gaps = 0 if name.startswith("guessing") else scores[left] - scores[right]
        winner = np.where(gaps + random.logistic(size=count) > 0, "left", "right")
        parts.append(
            pd.DataFrame({"labeler": name, "left": left, "right": right, "winner": winner})
        )
    labels = pd.concat(parts, ignore_index=True).assign(seconds=1.0, check=False)
    people = [Person(name, "", "all", "", "2026-01-01", {}, None, {}, None) for name in counts]
    return tables.labeler_table(labels, people, tables.ranking_of(labels))["flag"].tolist()


def test_flags_tell_the_careful_from_those_with_too_few_labels():
    counts = {f"careful{k}": 100 for k in range(8)} | {"brief": 3, "guessing": 100}
    assert flags_of(counts, 3) == ["careful"] * 8 + ["too few labels to tell", "random"]


@pytest.mark.parametrize("careful", [0, 400])
def test_guessers_are_seldom_called_careful(careful):
    guessers = {f"guessing{k}": 10 + k % 30 for k in range(200)}
    flags = flags_of(guessers | {f"careful{k}": 20 for k in range(careful)}, 1)
    assert flags[:200].count("careful") <= 6


def test_a_table_is_searched_sorted_and_paged():
    names = [f"w{k}" for k in range(260)]
    table = pd.DataFrame({"labeler": names, "seconds_a_label": [np.nan, *range(259, 0, -1)]})
    listing = Listing("people", "People", "", table.assign(flag=[None, "one (side)"] * 130))

    def shown(**view):
        return [row[0] for row in listing.page(View(**view))["rows"]]

    assert [name for page in range(11) for name in shown(page=page)] == names
    assert shown(page=99) == names[250:]
    assert shown(sort="labeler", descending=True)[:2] == ["w259", "w258"]
    assert shown(sort="seconds_a_label", page=10)[-2:] == ["w1", "w0"]
    assert shown(sort="flag")[:2] == ["w1", "w3"]
    assert shown(search="(SIDE w25") == ["w25", "w251", "w253", "w255", "w257", "w259"]
    assert shown(search="nan") == shown(search="None") == []
    assert listing.page(View())["headings"] == ["Labeler", "Seconds per label", "Flag"]


@pytest.mark.browser
def test_the_owner_pages_sorts_and_searches_a_crowd(serve, pool, new_page):
    visitor = (server := serve("label", pool)).visitor()
    for k in range(230):
        visitor.token = f"{k:032x}"
        visitor.join(f"w{k}")
    people = (page := new_page(server.owner_link)).locator("#people")
    first = people.locator("td").first
    expect(first).to_have_text("w229")
    people.get_by_role("button", name="Next").click()
    expect(people).to_contain_text("26 to 50 of 230")
    people.get_by_role("button", name="Labeler").click()
    expect(first).to_have_text("w0")
    people.get_by_label("Search").fill("w22")
    expect(people).to_contain_text("1 to 11 of 11")
    server.visitor().join("w22b")
    expect(people).to_contain_text("1 to 12 of 12")
    assert not any("_" in heading for heading in page.locator("th").all_inner_texts())


@pytest.mark.browser
@pytest.mark.parametrize("delay", [0, 150])
def test_a_double_click_makes_one_link_that_works(serve, pool, new_page, delay):
    (server := serve("label", pool)).visitor().join("w")
    page, requests = new_page(server.owner_link), []
    page.on("request", lambda request: "owner/token" in request.url and requests.append(request))
    page.get_by_label("Their id").fill("w")
    page.get_by_role("button", name="Make a link").dblclick(delay=delay)
    expect(page.locator("output")).to_contain_text("#")
    token = page.locator("output").inner_text().partition("#")[2]
    assert (server.visitor(token)("state")["page"], len(requests)) == ("task", 1)


def test_what_is_missing_is_an_empty_cell_in_every_export(serve, cli):
    hk.write(hk.from_arrays([[1, 2], [3, 4]], ids=["Ant", "ant"], age=[np.nan, 30]), "pool.zarr")
    (visitor := (server := serve("label", "pool.zarr")).visitor()).answer(visitor.join("w"))
    assert len(server.owner.table("ranking")) == 2, "ids may differ in letter case alone"
    cli("rank", "labels.db", "-o", "ranking.zarr")
    for source, column in (
        (["pool.zarr"], "age"),
        (["labels.db", "--table", "people"], "consistency"),
        (["ranking.zarr", "--table", "labelers"], "consistency"),
    ):
        cli("export", *source, "-o", "table.csv", "--overwrite")
        assert pd.read_csv("table.csv", dtype=str, keep_default_na=False)[column][0] == ""
