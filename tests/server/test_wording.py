"""Each interface names options in its own words, and offers nothing that it lacks."""

import ast
import re
from pathlib import Path

import pytest

import shiftmap
from shiftmap.server.interfaces import COMPARE_PAGE, NO_OPTIONS, interface_of
from shiftmap.server.options import CompareRequest
from tests.server.serving import table

HTTP = interface_of(CompareRequest)


@pytest.mark.parametrize(
    ("interface", "message", "expected"),
    [
        (COMPARE_PAGE, "Try --metric auto.", "Try “Metric: auto”."),
        (HTTP, "They can certify --margin 7.5.", "They can certify `margin: 7.5`."),
        (HTTP, "set --answer-kind", "set `answerKind`"),
        (HTTP, "add --higher-is-better", "add `lowerIsBetter: false`"),
        (
            HTTP,
            "--column 'output_a=Old one' --column output_b=new, or stop",
            '`columns: {"output_a": "Old one", "output_b": "new"}`, or stop',
        ),
        (
            COMPARE_PAGE,
            "Odd. Give --judge openai:MODEL, or set --scale.",
            "Odd. Set “Score range”.",
        ),
        (COMPARE_PAGE, "Odd. Use --by, or --metric python:FILE.py:F.", "Odd. Use “Slice by”."),
        (NO_OPTIONS, "inferred; set it with --scale", "inferred"),
        (NO_OPTIONS, "Odd. Make one with `shiftmap label`. End.", "Odd. End."),
        (
            NO_OPTIONS,
            "Odd. It holds '--judge; or --a'. End.",
            "Odd. It holds '--judge; or --a'. End.",
        ),
        (NO_OPTIONS, "Odd. lm-eval needs --log_samples", "Odd. lm-eval needs --log_samples"),
    ],
)
def test_a_message_is_reworded(interface, message, expected):
    assert interface.reword(message) == expected


def test_no_fix_in_the_source_keeps_a_flag_of_ours_on_the_page():
    source = Path(shiftmap.__file__).parent
    files = [
        file
        for name in ("readers", "scorers", "comparison")
        for file in (source / name).rglob("*.py")
    ]
    texts = [text for file in files if re.search('fix=".*--', text := file.read_text())]
    fixes = [
        node.value.value
        for text in texts
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.keyword)
        and node.arg == "fix"
        and isinstance(node.value, ast.Constant)
    ]
    assert len(fixes) > 20
    worded = (COMPARE_PAGE.reword(fix, is_advice=True) for fix in fixes)
    assert [fix for fix in worded if re.search("--(?!log_samples)", fix)] == []


def test_errors_and_reports_over_http_name_fields(client):
    unnamed = table((1, 7, 7, 8), header="id,expected,output_a,other")
    problem = client.post("/api/v1/compare", json={"data": unnamed}).json()
    assert '`columns: {"output_b": "other"}`' in problem["detail"]
    open_ended = {"data": table((1, "Yes", "No"), header="id,output_a,output_b"), "gate": True}
    for format in ("json", "text", "markdown", "junit"):
        text = client.post("/api/v1/compare", json=open_ended, params={"format": format}).text
        assert "columns" in text
        assert not re.search("--[a-z]|judge", text)
