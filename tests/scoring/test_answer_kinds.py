"""`auto` decides the kind of answer from the whole column, and reads each output for that kind."""

from typing import get_args

import polars as pl
import pytest

import shiftmap
from shiftmap import Policy
from shiftmap.answers.auto import KINDS
from shiftmap.answers.kinds.column import survey_column
from shiftmap.core.options import AnswerKindName
from shiftmap.readers.files.source import Limits
from shiftmap.readers.runs import read_all
from shiftmap.scorers.selection import with_shared_scores
from tests.scoring.helpers import outcomes, score, scored, trials

LABELS = ["Refund", "Refund Status", "Account", "Account Locked"]
WORKING = "First we list the words. Then we compare their first letters, one by one. " * 4


def survey(expected, **columns):
    rows = {"item": None, "category": None, "expected": expected, **columns}
    return survey_column(pl.DataFrame(rows).cast(pl.String))


def read_as_labels(labels, expected, outputs):
    """Score outputs in a column that holds each label several times."""
    padding = labels * 4
    rows = trials([expected] * len(outputs) + padding, [*outputs, *padding])
    return score(rows, Policy()).head(len(outputs))


def test_every_kind_can_be_asked_for_and_passes_its_example():
    assert set(KINDS) == set(get_args(AnswerKindName))
    for name, kind in KINDS.items():
        expected, output = kind.example
        assert outcomes(scored(expected, [output], answer_kind=name)) == [True], name


@pytest.mark.parametrize(
    ("expected", "kinds"),
    [
        (LABELS * 3, ["label"]),
        (["yes", "no", "maybe"] * 3, ["label"]),
        (LABELS, ["text"]),
        (["(A)", "(B)", "AC"] * 3, ["choice"]),
        (["1", "2", "3", "4", "unknown"] * 3, ["number", "text"]),
        (["'a'", "'b '", "2", "True", "['a']", "{1: None}"], ["literal"]),
        (["['NYC', 'New York']", '["Lima"]'], ["text"]),
        ([f"Name{'x' * n}" for n in range(20)] + ["'Til Dawn'"], ["text"]),
        ([f"INV-{n:03}" for n in range(9)], ["identifier"]),
    ],
)
def test_the_kind_comes_from_the_whole_column(expected, kinds):
    assert list(survey(expected).kinds) == kinds


def test_repeats_of_an_item_make_no_labels():
    assert survey(LABELS * 5, item=[0, 1, 2, 3] * 5).kinds == {"text": 1}


def test_a_mixed_column_has_labels_by_category():
    expected = LABELS * 2 + ["valid", "invalid"] * 4 + list(map(str, range(16)))
    column = survey(expected, category=["intent"] * 8 + ["logic"] * 8 + ["sums"] * 16)
    assert column.kinds == {"label": 0.5, "number": 0.5}
    assert column.label_sets == [sorted(LABELS), ["invalid", "valid"]]
    assert not column.labels


@pytest.mark.parametrize(
    ("labels", "answers"),
    [
        (
            LABELS,
            {
                "refund_status": "Refund Status",
                "This is about the refund status.": "Refund Status",
                '{"intent": "Account Locked", "reason": "not a refund"}': "Account Locked",
                "They mention an account.\nCategory: **Refund**": "Refund",
                "Refund. The account is beside the point.": "Refund",
                "Not Account, but Refund": "Refund",
                "Refund or Account": "Account or Refund",
                "1. Account\n2. Refund": "Account or Refund",
                "Of Account and Refund, I choose Refund.": "Refund",
                "A **Refund** request for an account": "Refund",
                "Shipping": "shipping",
            },
        ),
        (
            ["spam", "not spam"],
            {"This isn't spam.": "not spam", "Not a spam message": "not spam", "SPAM!": "spam"},
        ),
        (
            ["positive", "negative", "neutral"],
            {
                "Despite some negative remarks, it is positive overall.": "positive",
                "It has negative words and neutral ones. Overall it reads positive.": "positive",
                "The sentiment is negative. Its positive words are ironic.": "negative",
                "It is neither positive nor negative, so neutral.": "neutral",
                "positive and negative": "negative or positive",
            },
        ),
        (
            ["yes", "no", "maybe"],
            {"Yes, there is no doubt.": "yes", "No effect was seen, so maybe.": "maybe"},
        ),
        (["C", "C++", "Go", "Rust"], {"It is written in C++.": "C++", "Plain C, I think.": "C"}),
        (["A", "B", "tie"], {"It is a tie.": "tie", "[[B]]": "B", "A is better.": "A"}),
        (["正面", "负面"], {"这条评论是负面的。": "负面", "不是正面，是负面。": "负面"}),
        (["Зима", "Café"], {"Это зима.": "Зима", "It is a cafe.": "Café"}),
    ],
)
def test_a_label_is_read_whichever_is_expected(labels, answers):
    for expected in labels[:2]:
        scores = read_as_labels(labels, expected, list(answers))
        assert dict(zip(answers, scores["answer"], strict=True)) == answers
        assert scores["passed"].to_list() == [label == expected for label in answers.values()]


def test_labels_that_no_rule_tells_apart_are_unsure_only_if_one_is_expected():
    labels, output = ["red", "green", "blue"], "I see red there and some green too"
    found = [outcomes(read_as_labels(labels, label, [output])) for label in labels]
    assert found == [["unsure"], ["unsure"], [False]]


def test_labels_are_read_alike_by_every_route(monkeypatch):
    # Sorted, and in batches so small that none holds two labels.
    monkeypatch.setattr("shiftmap.core.run.BATCH_ROWS", 30)
    dataset = [{"id": n, "input": str(n), "expected": LABELS[n // 30]} for n in range(120)]
    old, new = (lambda text: LABELS[int(text) // 30]), (lambda text: LABELS[int(text) // 30 | 1])
    rows = [row | {"output_a": old(row["id"]), "output_b": new(row["id"])} for row in dataset]
    shiftmap.run(dataset, old, version="old")
    against = shiftmap.run(dataset, new, version="new", against="old").comparison
    for each in (shiftmap.compare(rows), shiftmap.compare("old", "new"), against):
        assert (each.verdict, each.a.score, each.b.score) == ("worse", 1, 0.5)
    assert shiftmap.run(dataset, [old, new], stop_early=True).comparison.verdict == "worse"
    assert shiftmap.evaluate(dataset, new, [{"type": "auto"}], runs=1).pass_rate == 0.5


@pytest.mark.parametrize("in_memory_bytes", [0, 10**9])
def test_a_rare_label_is_found_in_a_large_file(tmp_path, in_memory_bytes):
    rows = ["Refund,Refund,Refund Status", "Account,Account,Account"] * 10_000
    rows.append("Refund Status,Refund Status,Refund Status")
    (tmp_path / "a.csv").write_text("\n".join(["expected,output_a,output_b", *rows]))
    runs = read_all([tmp_path / "a.csv"], Policy(), limits=Limits(in_memory_bytes=in_memory_bytes))
    scored_runs = with_shared_scores(runs, Policy())
    assert [run.scores["auto"]["passed"].sum() for run in scored_runs] == [20_001, 10_001]


def test_another_label_is_no_near_miss():
    scores = scored(LABELS * 2, ["Refund Status", "It is Refund Status."] * 4, metric="exact")
    assert outcomes(scores)[:2] == [False, "near_miss"]


def test_the_user_can_set_the_kind():
    rows = [{"id": n, "expected": "Ab", "output_a": "Ab", "output_b": "ab"} for n in range(9)]
    assert shiftmap.compare(rows).b.score == 1
    assert shiftmap.compare(rows, answer_kind="literal").b.score == 0
    assert shiftmap.compare(rows, metric="auto,answer_kind=literal").b.score == 0
    with pytest.raises(shiftmap.Error, match="only the metric auto"):
        shiftmap.compare(rows, metric="exact", answer_kind="literal")
    with pytest.raises(shiftmap.Error, match="no expected value can be read"):
        shiftmap.compare(rows, answer_kind="number")
    with pytest.raises(shiftmap.Error, match="label"):
        shiftmap.compare(rows, answer_kind="lable")


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        ("' a'", ["' a'", '" a"', '{"answer": " a"}', "It returns `' a'`."], ["'a'", "' A'"]),
        ("'12'", ['{"answer": "12"}', "assert f(1) == '12'"], ["'12.0'", "[12]"]),
        (
            "{1: None, 2: (3,)}",
            ["Answer: {1: None, 2: (3,)}"],
            ["{1: None, 2: [3]}", "{2:(3,),1:None}"],
        ),
        ("['a', 'b']", ['{"answer": ["a", "b"]}', "```python\n['a', 'b']\n```"], ["'a'", "a"]),
        ("True", ['{"answer": true}'], ["1", "yes", "__import__('os').abort()", "[" * 5000]),
    ],
)
def test_a_literal_is_compared_strictly(expected, right, wrong):
    passed = scored(expected, right + wrong, answer_kind="literal")["passed"]
    assert passed.to_list() == [True] * len(right) + [False] * len(wrong)


def test_a_clause_about_another_option_is_no_second_choice():
    assert outcomes(scored("B", ["答案是B，A项错误。", "答案是B，A。"])) == [True, False]


def test_an_identifier_is_compared_strictly():
    found = {
        "Order ORD-7731 is on invoice **INV-001**.": True,
        "INV-001, for 80GB": True,
        "Not INV-002, but INV-001": True,
        "INV-001-B": False,
        "INV-0012": False,
        "INV-001 or INV-002": False,
        "inv-001": "unsure",
        "INV-001 replaces INV-000.": "unsure",
    }
    assert outcomes(scored("INV-001", list(found))) == list(found.values())


def test_an_output_that_stops_before_its_answer_is_cut_off():
    found = {
        WORKING + 'We now have "ant" <': "cut_off",
        WORKING + "The second lett": "cut_off",
        WORKING + "So the answer is": "cut_off",
        WORKING + "The order is bee ant": False,
        WORKING + "That gives bee ant.": False,
        WORKING + "So the answer is bee ant. To check it, we": False,
    }
    scores = scored("ant bee", list(found))
    assert [flag == "cut_off" for flag in scores["flag"]] == list(map(bool, found.values()))
    assert scores["answer"].head(3).null_count() == 3
    ended = trials("ant bee", list(found), finish=["stop"] * len(found))
    assert "cut_off" not in outcomes(score(ended, Policy()))
