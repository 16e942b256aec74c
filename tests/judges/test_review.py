"""`--judge` with no criterion decides only the outputs that `auto` cannot confirm."""

import json

import pytest

import shiftmap
from tests.judges.test_criteria import field

ROWS = [
    {"id": n, "input": f"Capital {n}?", "expected": "Paris", "output_a": "Paris", "output_b": text}
    for n, text in enumerate(["Paris", "The City of Light", "Lyon", ""] * 10)
]


def judge(question):
    is_right = (field(question, "Expected"), field(question, "Reply")[:3]) == ("Paris", "The")
    return json.dumps({"reason": "A nickname." if is_right else "No.", "score": int(is_right)})


def test_the_judge_decides_only_unconfirmed_answers(tmp_path):
    report = shiftmap.compare(ROWS, judge=judge, store=tmp_path / "s.db")
    assert (report.a.score, report.b.score, report.b.unsure) == (1, 0.5, 0)
    assert (report.judge.calls, report.a.judged, report.b.judged) == (20, 0, 20)
    assert "The judge decided 0 of" in str(report)
    assert {item.reason_b for item in report.regressions} == {"No.", None}


def test_a_run_does_the_same_and_its_dry_run_prices_the_judge(tmp_path):
    dataset = [{name: row[name] for name in ("id", "input", "expected")} for row in ROWS]

    def answer(text):
        return ROWS[int(text.split()[1][:-1])]["output_b"]

    report = shiftmap.run(dataset, answer, judge=judge, store=tmp_path / "s.db")
    assert (report.runs[0].score, report.judge.calls) == (0.5, 20)
    assert "The judge decided 20 of the 40 outputs" in str(report)
    priced = "openai:grader,input_price=1,output_price=1"
    estimate = shiftmap.run(dataset, answer, judge=priced, dry_run=True).runs[-1]
    assert estimate.calls == 40
    assert estimate.cost == pytest.approx((estimate.input_tokens + estimate.output_tokens) / 1e6)


def test_a_failure_of_the_judge_is_not_left_as_autos_zero(tmp_path):
    report = shiftmap.compare(ROWS, judge=lambda question: "?", store=tmp_path / "s.db")
    assert (report.b.scorer_errors, report.counts.regressions) == (20, 10)


@pytest.mark.parametrize(
    "command", [shiftmap.compare, lambda *args, **keys: shiftmap.run(*args, str, **keys)]
)
def test_with_no_expected_values_it_says_what_to_give(command):
    rows = [{name: row[name] for name in row if name != "expected"} for row in ROWS]
    with pytest.raises(shiftmap.Error, match="give `criterion"):
        command(rows, judge=judge)


def test_classes_are_still_tested_beside_a_judge(tmp_path):
    kinds = ["billing", "refund", "shipping"] * 30
    table = [
        {"id": n, "expected": kind, "output_a": kind, "output_b": kind.replace("refund", "billing")}
        for n, kind in enumerate(kinds)
    ]
    refusal = '{"reason": "No.", "score": 0}'
    report = shiftmap.compare(table, judge=lambda question: refusal, store=tmp_path / "s.db")
    assert [each.name for each in report.classes.labels if each.verdict == "worse"] == ["refund"]
