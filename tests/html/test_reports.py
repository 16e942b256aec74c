"""Drilling down in the reports of all three questions."""

import re

import pytest

import shiftmap
from shiftmap.demo.results import example_results
from shiftmap.demo.tour import DEMOS
from shiftmap.report.blocks import Cell, Headline, Table
from shiftmap.report.render.html import to_html
from tests.browser import settled
from tests.html.samples import evidence

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.heavy


def test_a_comparison_opens_on_its_interval_and_a_slice_leads_to_both_outputs(show):
    page = show(shiftmap.compare(example_results()).render("html"))
    expect(page.locator("figure").first).to_contain_text("margin")
    expect(page.locator("figure .interval").first).to_be_in_viewport()
    page.locator('.mark[data-reading^="units"]').click()
    expect(page.get_by_role("status")).to_have_text("60 of 240 items")
    expect(page.locator(".detail")).to_be_in_viewport(ratio=1)
    expect(page.locator(".output mark")).to_have_text(["4950", "4925"])
    expect(page.locator(".output h4 .score")).to_have_text(["✓ right", "✕ wrong"])


def test_a_maps_heat_map_leads_to_the_flawed_answers(show):
    page = show(DEMOS[1].report().render("html"))
    expect(page.locator(".quoted .differs", has_text="chief executive")).to_be_visible()
    page.locator('.heatmap a[href*="flawed"][href*=executive][href*=RESTRICTED]').click()
    expect(page.locator(".list li")).to_have_count(11)  # of 12 cases, those that it counts
    page.locator(".list li", has_text="wrong").first.click()
    expect(page.locator(".detail .brief .text")).to_have_text("refuse")
    expect(page.locator(".output mark")).to_have_text("release")


def test_an_evaluations_mode_leads_to_its_outputs(show):
    page = show(DEMOS[2].report().render("html"))
    bar = page.locator('.mark[data-reading^="Current, Choose refund"]')
    outputs = int(re.search(r": (\d+) of", bar.get_attribute("data-reading"))[1])
    bar.press("Enter")
    expect(page.locator(".list li")).to_have_count(outputs)
    expect(page.locator(".output .text")).to_have_text("Choose refund or replacement.")


def test_100000_long_items_stay_under_25_mb_and_say_what_text_is_left_out(show):
    import numpy as np
    import polars as pl

    random = np.random.default_rng(1)
    working = pl.Series([random.bytes(150).hex() for _ in range(100_000)])
    answers = (pl.Series(random.choice(["1", "2"], 100_000, p=[0.9, 0.1])) for _ in "ab")
    a, b = (working.shuffle(seed) + "\nAnswer: " + said for seed, said in enumerate(answers))
    report = shiftmap.compare(pl.DataFrame({"expected": "1", "output_a": a, "output_b": b}))
    source = report.render("html")
    assert len(source.encode()) < 25_000_000

    page = show(source)
    expect(page.get_by_role("status")).to_have_text("100,000 items")
    said = page.locator(".omissions").inner_text()
    assert re.search(r"lists ([\d,]+) items \(change: \1 unchanged\) without their inputs", said)
    expect(page.locator(".output mark")).to_have_text(["1", "2"])
    page.locator(".list").press("End")
    expect(settled(page).locator(".detail")).to_contain_text("text is left out")


def test_a_long_table_folds_its_quiet_rows_and_a_wide_one_needs_no_scrolling_on_a_phone(show):
    rows = [
        [
            Cell(f"row {at}"),
            *[Cell("0.25 → 0.75")] * 5,
            Cell("worse", "bad") if at == 9 else Cell("no"),
        ]
        for at in range(12)
    ]
    table = Table("Classes", ["Class", *"ABCDE", "Verdict"], rows, open_rows=2)
    page = show(to_html([Headline("A finding"), table], evidence(["a"], ["b"])))
    page.set_viewport_size({"width": 390, "height": 740})
    expect(page.locator("tbody th:visible")).to_have_text(["row 0", "row 1", "row 9"])
    page.get_by_text("9 more rows").click()
    expect(page.locator("tbody th:visible")).to_have_count(12)
    assert page.locator(".scroller").evaluate("box => box.scrollWidth <= box.clientWidth")
