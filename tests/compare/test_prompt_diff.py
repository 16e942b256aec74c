"""A report shows how the versions' prompts differ."""

from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import shiftmap
from shiftmap.cli.app import app
from shiftmap.report.diff import diff_texts

ROWS = [{"id": n, "input": f"Say {n}", "expected": n} for n in range(4)]
PARAGRAPH = " ".join(f"w{n}" for n in range(60))


def echo(text, system=None):
    return text.split()[-1]


def test_a_small_change_in_a_long_line_is_shown_word_by_word():
    assert diff_texts(PARAGRAPH, PARAGRAPH.replace("w57", "never")).split("\n") == [
        "@@ line 1, word by word @@",
        " w0 w1 w2 w3 w4 w5 w6 w7 … w49 w50 w51 w52 w53 w54 w55 w56",
        "-w57",
        "+never",
        " w58 w59",
    ]


def test_short_or_rewritten_lines_are_shown_whole():
    assert diff_texts("Hi.\nBe brief.", "Hi.\nBe kind.") == " Hi.\n-Be brief.\n+Be kind."
    assert diff_texts(PARAGRAPH, "Go.") == f"-{PARAGRAPH}\n+Go."
    assert diff_texts("", "Go.") == "+Go."
    assert diff_texts("Go.", "Go. ") == "@@ line 1: only white space differs @@\n-Go.\n+Go. "


@settings(max_examples=60, derandomize=True)
@given(*[st.lists(st.sampled_from(["a ", "b ", "\n", "-", "@@", "x" * 50])).map("".join)] * 2)
def test_texts_differ_just_when_their_diff_has_a_change(old, new):
    lines = diff_texts(old, new).split("\n")
    assert any(line.startswith(("+", "-")) for line in lines) == (old != new)


def test_prompt_text_stays_text_in_every_format_against_an_exported_baseline(tmp_path):
    shiftmap.run(ROWS, echo, version="old")
    baseline = tmp_path / "baseline.json"
    CliRunner().invoke(app, ["baseline", "export", "old", "-o", str(baseline)])
    system = "```\n<script>x</script> @team\x1b[2J"
    report = shiftmap.run(ROWS, echo, prompt="Now {input}", system=system, against=baseline)
    changes = report.to_dict()["comparison"]["promptChanges"]
    assert [(change["a"], change["b"]) for change in changes] == [
        ("", system),
        ("{input}", "Now {input}"),
    ]
    fenced = "````diff\n+```\n+<script>x</script> @team\\x1b[2J\n````"
    assert fenced in report.render("markdown")
    assert "+&lt;script&gt;x&lt;/script&gt;" in report.render("html")
    assert "  -{input}\n  +Now {input}\n" in str(report)
    assert "+Now {input}" in "".join(ElementTree.fromstring(report.render("junit")).itertext())


def test_equal_or_unrecorded_prompts_give_no_diff(tmp_path):
    results = tmp_path / "old.csv"
    results.write_text("id,expected,output\n" + "".join(f"{n},{n},{n}\n" for n in range(4)))
    for options in ({"targets": [echo, echo]}, {"targets": echo, "against": results}):
        report = shiftmap.run(ROWS, prompt="Now {input}", **options)
        assert report.comparison.prompt_changes == []


def test_a_long_diff_leaves_room_for_the_rest_of_a_comment():
    prompts = ["{input}", "\n".join([PARAGRAPH] * 400) + " {input}"]
    comment = shiftmap.run(ROWS, echo, prompt=prompts).render("markdown")
    assert "cut short" in comment
    assert len(comment) < 10_000
