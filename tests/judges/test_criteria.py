"""`--criterion` in `compare` and `run`: a score for each, paid for once, and never a false zero."""

import json

import pytest

import shiftmap


def rows(items=40):
    return [
        {
            "id": n,
            "question": f"Question {n}?",
            "context": f"Fact {n}.",
            "output_a": f"Fact {n}.",
            "output_b": f"Fact {n}." if n % 2 else f"Rumour {n}.",
        }
        for n in range(items)
    ]


def field(question, name):
    (line,) = (line for line in question.splitlines() if line.startswith(f"{name}: "))
    return json.loads(line.removeprefix(f"{name}: "))


ASKED = []


def judge(question):
    ASKED.append(question)
    is_supported = field(question, "Reply") == field(question, "{context}")
    reason = "It is in the context." if is_supported else "It is made up."
    return json.dumps({"reason": reason, "score": int(is_supported)})


@pytest.fixture
def compare(tmp_path):
    ASKED.clear()
    (tmp_path / "faithful.txt").write_text("is supported by {context}\n")
    defaults = {"judge": judge, "criterion": tmp_path / "faithful.txt", "store": tmp_path / "s.db"}
    return lambda *sources, **options: shiftmap.compare(*sources or [rows()], **defaults | options)


def test_a_criterion_is_a_score_and_a_second_report_makes_no_call(compare):
    first, second = compare(), compare()
    assert (first.metric, first.verdict, first.b.score) == ("faithful", "worse", 0.5)
    assert (len(ASKED), first.judge.calls, second.judge.calls) == (60, 60, 0)
    assert second.regressions == first.regressions


def test_unfinished_judging_passes_no_gate_and_a_dry_run_counts_the_rest(compare):
    assert (compare(dry_run=True).calls, ASKED) == (60, [])
    cut = compare(max_calls=59, gate=True, margin=99)
    assert (cut.exit_status, cut.unusable.code) == (3, "judging_unfinished")
    assert compare(dry_run=True).calls == 1
    assert (compare().verdict, len(ASKED)) == ("worse", 60)


@pytest.mark.parametrize("option", [{"criterion": "is kind"}, {"dry_run": True}, {"max_cost": 1}])
def test_a_judges_options_need_a_judge(option):
    with pytest.raises(shiftmap.Error, match="needs a judge"):
        shiftmap.compare(rows(), **option)
