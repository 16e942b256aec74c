"""The item browser in Chromium. The `tab` fixture fails on any error or outside request."""

import csv
import io
import random
import re
from pathlib import Path

import pytest

import shiftmap
from shiftmap.report.blocks import Axis, Chart, Headline, Mark, Note, Series
from shiftmap.report.render.html import static_text, to_html, to_inline_html
from shiftmap.report.render.items import write_items
from shiftmap.report.render.packing import PageRoom
from tests.browser import settled
from tests.html.samples import HOSTILE, every_block, evidence, hard_charts

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.heavy


def numbered(size=120):
    return evidence(
        [f"old text {at}" for at in range(size)],
        [f"new text {at} {'Needle (1)' if at % 40 == 7 else ''}" for at in range(size)],
        parity=["odd" if at % 2 else "even" for at in range(size)],
        third=[str(at % 3) for at in range(size)],
    )


def page_of(found, *blocks, **options):
    return to_html([Headline("A finding"), *blocks], found, **options)


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    return list(csv.DictReader(io.StringIO(Path(download.value.path()).read_text("utf-8-sig"))))


@pytest.fixture
def marking(tab):
    tab.page.add_script_tag(content=static_text("marking.js"))
    return tab.page


def test_filters_search_and_sort_combine_and_make_a_link(show):
    page = show(page_of(numbered()))
    page.locator("summary", has_text="Parity").click()
    page.get_by_label("odd").check()
    expect(page.get_by_role("status")).to_have_text("60 of 120 items")
    page.locator("summary", has_text="Third").click()
    expect(page.locator("details[open] .count")).to_have_text(["20"] * 3)
    page.keyboard.press("Escape")
    page.get_by_label("Search the items").fill("needle (1")
    expect(page.locator(".list .id")).to_have_text(["q7", "q47", "q87"])
    page.get_by_label("Sort").select_option("third")
    expect(page.locator(".list .id")).to_have_text(["q87", "q7", "q47"])
    page.locator(".list li").nth(2).click()
    page.wait_for_url(re.compile("item=q47"))

    page.reload()
    expect(page.locator(".list .id")).to_have_text(["q87", "q7", "q47"])
    expect(page.locator(".detail h3")).to_have_text("q47")
    expect(page.locator(".detail .found")).to_have_text("Needle (1")
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("status")).to_have_text("120 items")


def test_the_keyboard_alone_drills_down_steps_across_pages_and_returns(show):
    page = show(page_of(numbered(), Note("Odd ones.", link={"parity": ["odd"]})))
    link = page.get_by_role("link", name="See the items")
    link.focus()
    page.keyboard.press("Enter")
    for key, item in [
        ("", 1),
        ("ArrowDown", 3),
        ("j", 5),
        ("End", 119),
        ("k", 117),
        ("PageUp", 17),
    ]:
        if key:
            page.keyboard.press(key)
        expect(page.locator(".detail h3")).to_have_text(f"q{item}")
        expect(page.locator("[aria-selected=true]")).to_be_in_viewport()
    page.keyboard.press("/")
    page.keyboard.type("jk")
    expect(page.get_by_role("status")).to_have_text("0 of 120 items")
    page.get_by_role("button", name="Back to the findings").press("Enter")
    expect(link).to_be_focused()


def test_going_back_shows_the_view_before(show):
    notes = [Note(parity, link={"parity": [parity]}) for parity in ("odd", "even")]
    page = show(page_of(numbered(), *notes))
    for link in page.get_by_role("link", name="See the items").all():
        link.click()
    expect(page.locator(".detail h3")).to_have_text("q0")
    page.go_back()
    expect(page.locator(".detail h3")).to_have_text("q1")


def test_a_mistyped_address_shows_what_it_asked_for(show):
    page = show(page_of(numbered()), "#items?f.__proto__=x&sort=nothing&item=1e9&q=%")
    said = "0 of 120 items; the linked item is not among them"
    expect(page.get_by_role("status")).to_have_text(said)
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("status")).to_have_text("120 items")


def test_repeats_share_a_row_and_each_can_be_read_with_its_diff_and_answer(show):
    a = ["It costs $1,250.50 in all."] * 2
    b = ["It costs $1,250.50 in all.", "It may cost $1,250.50 in total."]
    page = show(page_of(evidence([a], [b], answers=["1250.5"])))
    expect(page.locator(".list li")).to_have_count(1)
    expect(page.locator(".detail footer")).to_contain_text("identical")
    page.get_by_role("group", name="Repeats of new").get_by_role("button").nth(1).click()
    expect(page.locator(".output .differs")).to_have_text(["costs", "all", "may cost", "total"])
    expect(page.locator(".output mark")).to_have_text(["1,250.50"] * 2)
    page.get_by_label("words that differ").uncheck()
    expect(page.locator(".output .differs")).to_have_count(0)


def test_the_mark_is_where_the_answer_was_read_and_on_no_look_alike(show):
    before, after = "🤔👩‍🔬 No doubt about it. [", "] It has no twin, and no, I would not guess."
    rows = [{"id": 1, "expected": "yes", "output_a": "Yes", "output_b": f"{before}No{after}"}]
    mark = show(shiftmap.compare(rows).render("html")).locator(".output mark")
    expect(mark).to_have_text(["Yes", "No"])
    assert mark.last.evaluate("mark => mark.previousSibling.textContent") == before


def test_a_diff_keeps_a_longest_common_subsequence(marking):
    def longest(a, b):
        row = [0] * (len(b) + 1)
        for x in a:
            last = row[:]
            for at, y in enumerate(b):
                row[at + 1] = last[at] + 1 if x == y else max(last[at + 1], row[at])
        return row[-1]

    seeded = random.Random(1)
    pairs = [[seeded.choices("abc", k=seeded.randrange(12)) for _ in "ab"] for _ in range(500)]
    edits = marking.evaluate("pairs => pairs.map(pair => shortestEdit(...pair))", pairs)
    for pair, edit in zip(pairs, edits, strict=True):
        a, b = (
            [code for at, code in enumerate(side) if at not in gone]
            for side, gone in zip(pair, edit, strict=True)
        )
        assert a == b
        assert len(a) == longest(*pair)


def test_long_outputs_are_diffed_or_said_to_differ_too_much(show):
    seeded = random.Random(1)
    words, others = ([f"w{seeded.randrange(999)}" for _ in range(20_000)] for _ in "ab")
    edited = ["changed" if at % 100 == 50 else word for at, word in enumerate(words)]
    page = show(page_of(evidence([" ".join(words)] * 2, [" ".join(edited), " ".join(others)])))
    expect(page.locator(".output").nth(1).locator(".differs")).to_have_text(["changed"] * 200)
    page.keyboard.press("j")
    expect(page.locator(".detail footer")).to_contain_text("Too many words differ")


def test_text_stays_text_in_every_field(show):
    texts = [HOSTILE, f"{HOSTILE}2"]
    found = evidence(texts, texts[::-1], ids=texts, answers=texts, inputs=texts, **{HOSTILE: texts})
    page = show(to_html(every_block(HOSTILE, {HOSTILE: [HOSTILE]}), found))
    page.locator(".upright .mark").first.click()
    expect(page.get_by_role("status")).to_have_text("1 of 2 items")
    page.locator(".filter summary").click()
    page.get_by_label("Search the items").fill("<script>")
    expect(page.locator(".detail .found").first).to_be_visible()
    for place in ("h1", ".detail h3", ".input .text", ".output .text", ".menu"):
        expect(page.locator(place).first).to_contain_text("<!--<script>alert(1)</script><img")
    assert page.locator("body img, body script:not([type]), body style").count() == 0
    assert not re.search("[\0\u2028\u202e]", page.locator("body").inner_text() + page.title())


def test_the_download_holds_what_the_items_option_writes(show):
    outputs = ["=1+1", " @cmd", "-5", "+1+1", 'a "b",\nc', "\0é😀", ["same", "same", "other"]]
    found = evidence(outputs, outputs, ids=[f"-q{at}" for at in range(7)], **{"=tag": "\t=x"})
    written = io.BytesIO()
    write_items(found, written, ".csv")
    wanted = list(csv.DictReader(io.StringIO(written.getvalue().decode())))
    rows = downloaded(show(page_of(found)))
    assert rows == [{**row, "score_a": "1", "score_b": "0"} for row in wanted]
    assert rows[0]["output_a"] == "'=1+1"


def test_a_shortened_page_counts_what_it_does_not_list(show):
    page = show(page_of(numbered(3000), room=PageRoom(400, 100_000)), "#items?f.parity=odd")
    status = page.get_by_role("status").inner_text()
    listed = re.fullmatch(r"1,500 of 3,000 items; (\d+) of them are listed here", status)[1]
    assert len(downloaded(page)) == int(listed)
    expect(page.locator(".omissions")).to_contain_text("leaves out 2,600 items")


def test_a_file_cut_short_says_so(tab, tmp_path):
    source = page_of(numbered())
    (tmp_path / "cut.html").write_bytes(source[: source.rindex("</script>") - 20].encode())
    tab.page.goto((tmp_path / "cut.html").as_uri())
    expect(tab.page.get_by_role("status")).to_contain_text("cut short")


def test_every_kind_of_chart_drills_down_and_fits_a_phone(show):
    page = show(page_of(numbered(), *hard_charts({"parity": ["odd"]})))
    for figure in page.locator("figure").all():
        figure.locator("[data-reading]").last.click()
        expect(page.get_by_role("status")).to_have_text("60 of 120 items")
        page.get_by_role("button", name="Clear").click()

    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator(".detail")).to_be_hidden()
    page.locator(".list li").nth(3).click()
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.get_by_role("heading", name="q4")).to_be_in_viewport()
    page.get_by_role("button", name="List").click()
    expect(page.locator("[aria-selected=true]")).to_be_in_viewport()


def test_every_control_has_a_name_and_text_can_be_read_in_both_themes(show):
    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
        linear = [
            part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts
        ]
        return sum(
            part * weight for part, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True)
        )

    page = show(page_of(numbered(), *hard_charts({})))
    nameless = r"- (?:button|link|searchbox|combobox|checkbox|listbox)(?: \[|:|$)"
    assert not re.findall(nameless, page.locator("body").aria_snapshot(), re.MULTILINE)

    resolve = """name => {
        document.body.style.outlineColor = `var(--${name})`;
        return getComputedStyle(document.body).outlineColor;
    }"""
    pairs = [(ink, "page") for ink in ("ink", "muted", "accent", "good", "bad", "unknown")]
    pairs += [(tone, f"{tone}-wash") for tone in ("good", "bad", "unknown")]
    pairs += [("ink", "answer"), ("ink", "differs"), ("muted", "accent-wash")]
    for dark in (False, True):
        assert (luminance(page.evaluate(resolve, "page")) < 0.5) == dark
        for pair in pairs:
            low, high = sorted(luminance(page.evaluate(resolve, token)) for token in pair)
            assert (high + 0.05) / (low + 0.05) >= 4.5, pair  # WCAG 2, level AA
        page.get_by_role("button", name="Switch theme").click()


def test_a_phone_shows_the_whole_label_of_a_rule_at_the_edge(tab):
    axis = Axis("Change", -100, 0, ticks=[], rules=[(-3, "margin"), (0, "no change")])
    chart = Chart("intervals", "", axis, [Series("", [Mark("B", -60, "-60")])])
    tab.page.set_viewport_size({"width": 360, "height": 640})
    tab.page.set_content(to_html([chart], None))
    label, room = (
        tab.page.locator(css).last.bounding_box() for css in (".rules text", ".scroller")
    )
    assert label["x"] + label["width"] <= room["x"] + room["width"]


def test_in_a_notebook_it_works_and_neither_side_styles_the_other(tab):
    inline = to_inline_html(
        [Headline("A finding"), Note("x", link={"parity": ["odd"]})], numbered()
    )
    tab.page.set_content(f"<style>h1 {{ display: none }}</style><p class=hint>host</p>{inline}")
    frame = tab.page.frame_locator("iframe")
    settled(frame)
    expect(frame.locator("h1")).to_be_visible()
    frame.get_by_role("button", name="Switch theme").click()
    frame.get_by_role("link", name="See the items").click()
    expect(frame.get_by_role("status")).to_have_text("60 of 120 items")
    expect(tab.page.locator("p.hint")).to_have_css("font-size", "16px")
