"""Finding an item again: by its address, by a search, and by going back."""

import csv
import io
import re
from pathlib import Path

import pytest

import shiftmap
from tests.snapshots import cases

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIFTMAP_STORE", str(tmp_path / "store.db"))


def three_versions(order):
    rows = [
        row | {"model": model, "output": cases.answer(row, cases.chance(row["id"], model) < 0.6)}
        for model in ("v1", "v2", "v3")
        for row in cases.sums(12)[::order]
    ]
    return shiftmap.compare(rows)


def two_maps(order):
    return cases.run("refunds", ["sim:refunds-sound", "sim:refunds-flawed"][::order], cases=2)


def evaluation(order):
    prompts = ["One?", "Two?", "Three?"][::order]
    checks = [{"type": "contains", "expected": "o"}]
    return shiftmap.evaluate(prompts, lambda text: text, checks, runs=3, name=f"order {order}")


@pytest.mark.parametrize("make", [three_versions, two_maps, evaluation])
def test_an_items_address_holds_when_the_rows_are_reordered(show, make):
    page = show(make(1).render("html"))
    page.locator(".list").press("End")
    page.wait_for_url(re.compile("item="))
    address, item = page.url.partition("#")[2], page.locator(".detail").text_content()
    page = show(make(-1).render("html"), f"#{address}")
    expect(page.locator(".detail")).to_have_text(item)


def test_a_maps_list_names_each_rows_target(show):
    page = show(two_maps(1).render("html"), "#items?f.target=sim:refunds-flawed")
    expect(page.locator(".list li").first).to_contain_text("sim:refunds-flawed")
    expect(page.locator(".output h4")).to_contain_text("sim:refunds-flawed")


def test_a_search_finds_no_label_and_shows_each_thing_that_it_finds(show):
    rows = [
        row | {"version": version, "output": cases.answer(row, True) + aside}
        for row in cases.sums(6)
        for version in ("old", "new")
        for aside in ("", " Quite so." * (row["id"] == "q4" and version == "new"), "")
    ]
    page = show(shiftmap.compare(rows).render("html"))
    for query, items in [("right", 0), ("quite", 1), ("unchanged", 0), ("medium", 2), ("q3", 1)]:
        page.get_by_label("Search the items").fill(query)
        expect(page.get_by_role("status")).to_have_text(f"{items} of 6 items")
        expect(page.locator(".detail .found")).to_have_count(min(items, 1))


def test_a_download_during_a_search_holds_what_the_search_finds(show):
    page = show(shiftmap.compare(cases.paired(30, 1, 1)).render("html"))
    with page.expect_download() as download:
        page.get_by_label("Search the items").evaluate("""search => {
            search.value = "What is 12 +";
            search.dispatchEvent(new Event("input"));
            document.querySelector("[data-do=download]").click();
        }""")
    text = Path(download.value.path()).read_text("utf-8-sig")
    assert [row["id"] for row in csv.DictReader(io.StringIO(text))] == ["q12"]


@pytest.mark.parametrize("address", ["", "#items?f.category=small"])
def test_on_a_phone_back_leads_from_an_item_to_its_place_in_the_list(show, tab, address):
    tab.page.set_viewport_size({"width": 390, "height": 700})
    page = show(shiftmap.compare(cases.paired(90, 1, 1)).render("html"), address)
    for leave in (page.go_back, page.get_by_role("button", name="List").click, page.go_back):
        page.locator(".list li").nth(25).click()
        page.get_by_role("button", name="Next", exact=True).click()
        expect(page.locator(".list")).to_be_hidden()
        leave()
        expect(page.locator(".list li").nth(26)).to_have_attribute("aria-selected", "true")
        expect(page.locator("[aria-selected=true]")).to_be_in_viewport()
        assert page.url.endswith(f".html{address}")
    page.go_forward()
    expect(page.locator(".list")).to_be_hidden()
    page.go_back()
    expect(page.locator(".list")).to_be_visible()


def test_a_long_answer_is_read_and_marked_in_full(show):
    words = " ".join(f"word{number}" for number in range(40))
    rows = [{"expected": words, "output_a": words, "output_b": f"The answer is {words} more."}]
    page = show(shiftmap.compare(rows).render("html"))
    expect(page.locator(".read bdi").first).to_contain_text("word25")
    expect(page.locator(".output mark").first).to_have_text(words)
