"""A hint works on the data that it is given for, and in Python it names keywords."""

import asyncio
import json
import pickle
import re

import pytest

import shiftmap
from shiftmap.report.interfaces import PYTHON


def table(expected, output, **columns):
    makers = {"expected": expected, "output_a": output, "output_b": output, **columns}
    return [{"id": n, **{name: make(n) for name, make in makers.items()}} for n in range(60)]


def letter(n):
    return "ABCD"[n % 4]


def follow_hint(rows, **options):
    """Compare again as the report advises, and give the new options and report."""
    advice = re.search(r"Try (.*)\.$", shiftmap.compare(rows, **options).unusable.message)[1]
    for words in re.findall("`(.*?)`", advice):
        name, _, value = words.partition("=")
        options[name] = json.loads(value or "null")
    return options, shiftmap.compare(rows, **options)


def sentence(n):
    return f"The answer is {n}."


def ones(n):
    return 1


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (table(str, sentence), {"metric": "exact"}),
        (table(str, sentence), {"field": "answer"}),
        (table(lambda n: "x", sentence, key=str), {"metric": "exact", "by": "key"}),
        (table(str, sentence, f1_a=lambda n: 0, f1_b=lambda n: 0), {"scorer": "f1"}),
        (table(str, lambda n: "?", f1_a=ones, f1_b=ones), {"metric": "exact"}),
        (table(str, sentence, toxicity_a=ones, toxicity_b=ones), {"metric": "exact"}),
    ],
)
def test_following_a_hint_scores_the_answers(rows, options):
    options, report = follow_hint(rows, **options)
    assert (report.unusable, report.b.score) == (None, 1)
    assert options.get("scorer") != "toxicity"


@pytest.mark.parametrize(
    "rows",
    [
        table(letter, lambda n: "选项A、B、C、D都有道理。"),
        table(lambda n: json.dumps({"total": n}), lambda n: json.dumps({"sum": n})),
    ],
)
def test_a_metric_that_would_pass_answers_by_accident_is_not_suggested(rows):
    assert "Try" not in shiftmap.compare(rows, metric="exact").unusable.message


def test_a_run_is_not_told_to_choose_a_score_which_it_cannot():
    rows = [{"input": f"Question {n}", "expected": "Paris"} for n in range(9)]
    report = shiftmap.run(rows, lambda text: "Rome", metric=["exact", "length,max=80"])
    assert "Nearly every item fails" in str(report)
    assert "scorer" not in str(report)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Try --metric auto.", 'Try `metric="auto"`.'),
        ("Try --scorer f1.", 'Try `scorer="f1"`.'),
        ("certify --margin 7.5", "certify `margin=7.5`"),
        ("add --higher-is-better", "add `lower_is_better=False`"),
        ("leave out --stop-early", "leave out `stop_early=True`"),
        ("add --target openai:MODEL", 'add `target="openai:MODEL"`'),
        ("--column 'output_a=Old one'", '`columns={"output_a": "Old one"}`'),
        ("See -o report.html.", 'See `report.save("report.html")`.'),
        ("Odd. Use `shiftmap label`.", "Odd. Use `shiftmap label`."),
        ("Odd. Use `shiftmap run --against`.", "Odd. Use `shiftmap run --against`."),
        ("It holds '--judge'.", "It holds '--judge'."),
    ],
)
def test_a_flag_becomes_a_keyword(message, expected):
    assert PYTHON.reword(message) == expected


def test_errors_reports_and_progress_name_no_flag(capsys, tmp_path):
    rows = [{"input": "1", "expected": "1"}]
    report = shiftmap.compare(table(str, sentence), metric="exact")
    for fail in (
        lambda: shiftmap.read([{"id": 1, "old": "a", "text": "b", "more": "c"}]),
        lambda: shiftmap.run(rows),
        lambda: asyncio.run(shiftmap.arun(rows, str.strip, stop_early=True)),
        lambda: shiftmap.evaluate("Hello", str.strip, cluster="doc"),
        lambda: report.save(tmp_path / "report.pdf"),
        report.require,
    ):
        with pytest.raises(shiftmap.Error, match="`") as raised:
            fail()
        assert not re.search("--[a-z]", str(raised.value))
    assert 'metric="auto"' in report.warnings[0].message
    assert "--metric" not in report.render("json")
    shiftmap.run(rows, str.strip, gate=True)
    assert "`gate=True` cannot pass" in capsys.readouterr().err
    assert pickle.loads(pickle.dumps(shiftmap.compare)) is shiftmap.compare
