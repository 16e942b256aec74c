"""Labelling the HTML sheet in a real browser."""

import polars as pl
import pytest

import shiftmap
from shiftmap.api.label import draw_sheet, save_sheet
from shiftmap.readers.labels.merge import read_labels
from tests.browser import chromium, opened, tab  # noqa: F401

pytestmark = pytest.mark.heavy

MARKUP = "</script><img src=x onerror=alert(1)>"
ROWS = [{"id": f"00{n}", "input": MARKUP, "old": f"good {n}", "new": "bad"} for n in range(4)]


def open_sheet(page, folder, rows, **options):
    save_sheet(draw_sheet([rows], len(rows), [], **options), folder / "sheet.html")
    page.goto((folder / "sheet.html").as_uri())


def shown_outputs(page):
    return page.locator("#outputs .text").all_inner_texts()


def save_labels(page, rows):
    with page.expect_download() as download:
        page.keyboard.press("s")
    assert download.value.suggested_filename == "sheet-labels.csv"
    frame = read_labels([download.value.path()], shiftmap.read(rows)).frame
    return dict(frame.group_by("version").agg(pl.col("label").sum()).rows())


def test_labels_are_typed_taken_back_kept_and_saved(tab, tmp_path):  # noqa: F811
    page, rows = tab.page, [row | {"expected": "good"} for row in ROWS]
    open_sheet(page, tmp_path, rows)

    def label_item():
        for output in shown_outputs(page):
            page.keyboard.press("p" if "good" in output else "f")

    assert MARKUP in page.inner_text("#asked")
    page.keyboard.type("pp")
    for _ in range(2):
        page.keyboard.press("Backspace")
    assert (page.inner_text("#position"), page.inner_text("#tally")) == ("1 of 4", "0 labelled")
    label_item()
    label_item()
    page.reload()
    assert (page.inner_text("#position"), page.inner_text("#tally")) == ("3 of 4", "2 labelled")
    assert save_labels(page, rows) == {"A": 2, "B": 0}
    label_item()
    label_item()
    assert page.is_visible("#finished")
    assert save_labels(page, rows) == {"A": 4, "B": 0}
    with pytest.raises(shiftmap.Error, match="press Save labels"):
        read_labels([tmp_path / "sheet.html"], shiftmap.read(rows))


def test_winners_are_chosen_by_key_or_by_click(tab, tmp_path):  # noqa: F811
    page = tab.page
    open_sheet(page, tmp_path, ROWS)
    for _ in range(2):
        page.keyboard.press(str(shown_outputs(page).index("bad") + 1))
    page.click(f"#winner [value='{shown_outputs(page).index('bad') + 1}']")
    page.keyboard.press("t")
    assert save_labels(page, ROWS) == {"B": 3, "A": 0.5}


def test_grades_fit_a_phone(chromium, tmp_path):  # noqa: F811
    rows = [row | {"old": "good" * 200} for row in ROWS]
    with opened(chromium, width=390) as phone:
        open_sheet(phone.page, tmp_path, rows, scale=(0, 10))
        for output in shown_outputs(phone.page):
            phone.page.keyboard.press("x" if "good" in output else "3")
        assert phone.page.evaluate("document.documentElement.scrollWidth") == 390
        assert save_labels(phone.page, rows) == {"A": 10, "B": 3}
        assert phone.errors == []
