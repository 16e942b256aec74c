"""What can be told from a page's source, without a browser."""

import base64
import gzip
import hashlib
import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftmap.report.blocks import NOT_PAGE, Axis, Headline, Key, Note
from shiftmap.report.render import plots
from shiftmap.report.render.html import file_policy, report_body, to_html, to_inline_html
from shiftmap.report.render.packing import NOTEBOOK_ROOM, PageRoom, pack
from tests.html.samples import HOSTILE, chart, every_block, evidence


class Parsed(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    @property
    def outline(self):
        return [(tag, list(attributes)) for tag, attributes in self.tags]


def unpacked(text):
    return json.loads(gzip.decompress(base64.b64decode(text)))


def contents(packed):
    """The index's head, its columns as lists, and the text of each listed row that has any."""
    (head, *columns), places = map(unpacked, packed.index.split())
    cells = {
        column["name"]: column.get("cells") or [column["values"][code] for code in column["codes"]]
        for column in columns
    }
    texts = [row for chunk in packed.chunks for row in unpacked(chunk)]
    return head, cells, dict(zip(places["rows"], texts, strict=True))


def noise(rows, length):
    random = np.random.default_rng(1)
    return [random.bytes(length // 2).hex() for _ in range(rows)]


@given(st.text(max_size=20))
def test_no_text_changes_a_pages_elements(extra):
    def outline(text):
        text = text.replace("\n", " ").replace(": ", " ").ljust(300, "x")
        return Parsed(
            report_body(every_block(text, {text: [text]}), evidence(["a"], ["b"]))
        ).outline

    assert outline(HOSTILE + extra) == outline("harmless")


def test_the_policy_allows_the_files_own_style_and_script_and_nothing_else():
    page = to_html(every_block(HOSTILE, {}), evidence([HOSTILE], [HOSTILE]))
    for tag in ("style", "script"):
        (source,) = re.findall(f"<{tag}>(.*?)</{tag}>", page, re.DOTALL)
        digest = base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
        assert f"{tag}-src 'sha256-{digest}';" in file_policy()
        assert "<!--" not in source
    assert file_policy().startswith("default-src 'none'")
    tags = Parsed(page).tags
    assert ("meta", {"http-equiv": "Content-Security-Policy", "content": file_policy()}) in tags
    for _, attributes in tags:
        assert not [name for name in attributes if name.startswith(("on", "style", "src"))]
        assert attributes.get("href", "#").startswith(("#", "data:"))


def test_only_blocks_for_a_page_are_drawn_and_links_need_items():
    blocks = [Note("shown", link={}), Note("elsewhere", media=NOT_PAGE)]
    alone = Parsed(report_body(blocks, None))
    assert alone.text.split() == ["shown"]
    assert ("a", {"href": "#items"}) in Parsed(report_body(blocks, evidence(["a"], ["b"]))).tags


def test_the_same_report_is_the_same_file():
    def page():
        return to_html([Headline("x")], evidence(noise(3000, 20), noise(3000, 20), part="one"))

    assert page() == page()


def test_a_notebook_gets_a_small_sandboxed_frame_and_plain_text():
    inline = to_inline_html([Headline(HOSTILE)], evidence(noise(600, 4000), noise(600, 4000)))
    parsed = Parsed(inline)
    assert [tag for tag, _ in parsed.tags] == ["iframe", "details", "summary", "pre"]
    assert "allow-same-origin" not in parsed.tags[0][1]["sandbox"]
    assert "<script>alert(1)" in parsed.text
    assert len(inline) < NOTEBOOK_ROOM.size + 300_000


@given(st.lists(st.text(max_size=30), min_size=1, max_size=8))
def test_packed_text_is_exactly_the_evidence(outputs):
    packed = pack(evidence(outputs, outputs[::-1], part=outputs), Key(), NOTEBOOK_ROOM)
    _, cells, texts = contents(packed)
    assert cells["part"] == outputs
    assert [texts[row]["outputs_a"] for row in range(len(outputs))] == [[text] for text in outputs]
    assert packed.omissions == []


def test_what_does_not_fit_is_named_and_a_rare_group_keeps_its_examples():
    change = ["regression"] * 3000 + ["unchanged"] * 2990 + ["rare"] * 10
    outputs = noise(6000, 200)
    packed = pack(evidence(outputs, outputs, change=change), Key(), PageRoom(2500, 200_000))
    head, cells, texts = contents(packed)

    assert len(packed.index) + sum(map(len, packed.chunks)) <= 200_000
    assert 0 < len(texts) < head["listed"] == 2500
    assert [cells["change"][row] for row in texts].count("rare") == 10
    for row, text in texts.items():
        assert text["outputs_a"] == [outputs[int(cells["id"][row][1:])]]
    assert dict(zip(cells["change"][2500:], head["standIns"], strict=True)) == {
        "regression": 535,
        "unchanged": 2965,
    }
    assert "leaves out 3,500 items (change: 2,965 unchanged, 535 regression)" in packed.omissions[0]
    assert f"the text of {len(texts):,} items" in packed.omissions[1]


def test_an_index_too_heavy_for_the_room_is_shortened():
    found = evidence(["a"] * 500, ["b"] * 500, part=noise(500, 1000))
    packed = pack(found, Key(), PageRoom(500, 100_000))
    assert len(packed.index) + sum(map(len, packed.chunks)) <= 100_000
    assert "of the 500 items" in packed.omissions[0]


def test_a_huge_output_keeps_both_ends_and_says_what_is_gone():
    huge = f"start{'é' * 1_000_000}end"
    _, _, texts = contents(pack(evidence([huge], ["b"], inputs=[huge]), Key(), NOTEBOOK_ROOM))
    for text in (texts[0]["outputs_a"][0], texts[0]["input"]):
        assert re.fullmatch(r"starté+\n\[… 800008 characters left out.*\]\né+end", text)


def test_column_names_are_never_patterns():
    found = evidence(["a"] * 2100, ["b"] * 2100, **{"*": "x", "^i.*$": "y"})
    head, cells, _ = contents(pack(found, Key(), PageRoom(50, 100_000)))
    assert (cells["*"][-1], cells["^i.*$"][-1], head["standIns"]) == ("x", "y", [2050])


def test_evidence_without_rows_has_no_browser():
    found = evidence(["a"], ["b"])
    assert "browser" not in report_body([], replace(found, index=pl.DataFrame({"id": []})))


@pytest.mark.parametrize(
    ("value", "place"), [(-10, 0), (0, 25), (30, 100), (99, 100), (float("nan"), 0)]
)
def test_a_value_is_placed_along_its_axis_and_never_beyond(value, place):
    assert plots.along(Axis("", -10, 30, []), value) == place


def test_series_share_a_place_by_label_and_a_repeated_label_gets_another():
    one, other = chart("lines", ["v1", "v1", "v2"]), chart("lines", ["v2", "v3"])
    plot = plots.arrange(replace(one, series=[*one.series, *other.series]))
    assert plot.labels == ["v1", "v1", "v2", "v3"]
    assert [mark and mark.slot for mark in plot.row(1)] == [None, None, 2, 3]


@pytest.mark.parametrize(
    ("headline", "lead"),
    [
        ("Worse: B scores 1.5.", ["Worse:"]),
        ("Worse in field a.b. The overall score is no worse: B scores 2.", ["Worse in field a.b."]),
        ("Against large: small worse.", []),
    ],
)
def test_only_a_verdicts_own_words_take_its_colour(headline, lead):
    page = to_html([Headline(headline, "bad")], None)
    assert re.findall(r'<strong class="bad">(.*?)</strong>', page) == lead
