from pathlib import Path

import polars as pl
import pytest

from shiftmap import Error, Policy
from shiftmap.answers.traits import measure_traits
from shiftmap.core.options import METRICS
from shiftmap.core.schema import SCORES
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.metric import metric_of
from tests.scoring.auto_cases import CASES, WITH_QUESTIONS
from tests.scoring.helpers import outcomes, score, score_sides, scored, trials

LABELLED = pl.read_ndjson(Path(__file__).with_name("cases.jsonl"))


@pytest.mark.parametrize(("metric", "expected", "output", "result"), LABELLED.rows())
def test_labelled_case(metric, expected, output, result):
    passed = scored(expected, [output], metric=metric)["passed"].item()
    assert {True: "right", False: "wrong", None: "unscorable"}[passed] == result


def test_auto_on_many_styles_of_answer():
    expected, outputs, _ = map(list, zip(*CASES, strict=True))
    passed = scored(expected, outputs)["passed"]
    assert [case for case, it in zip(CASES, passed, strict=True) if it is not case[2]] == []


@pytest.mark.parametrize(("question", "expected", "right", "wrong"), WITH_QUESTIONS)
def test_auto_reads_an_answer_in_the_light_of_its_question(question, expected, right, wrong):
    outputs = right + wrong
    rows = trials(expected, outputs, input=[question] * len(outputs))
    assert rows.filter(score(rows, Policy())["passed"])["output"].to_list() == right


@pytest.mark.parametrize("metric", ["auto", "exact", "normalized", "contains"])
def test_an_expected_value_answers_itself(metric):
    expected = sorted({case[0] for case in CASES})
    rows = trials(expected, expected)
    assert rows.filter(~score(rows, Policy(metric=metric))["passed"]).rows() == []


@pytest.mark.parametrize(
    ("expected", "output"),
    [("102", "10²"), ("A", "A-"), ("x", "-x"), ("x/y", "x*y"), ("€5", "£5"), ("A B", "B"),
     ("C#", "C"), ("1/2", "1:2"), ("👍", "👎"), ("5", ".5")],
)  # fmt: skip
def test_normalising_keeps_meaning(expected, output):
    assert not scored(expected, [output], metric="normalized")["passed"].item()


def test_near_misses_fail_only_on_format():
    expected = ["Kilimanjaro", "36", "yes", "Zürich", "Canberra", "12", "Paris"]
    outputs = [
        "Mount Kilimanjaro",
        "36.0",
        "No factor.\n[Yes]",
        "Zurich",
        "Sydney",
        "11",
        "Not Paris",
    ]
    for metric in ("exact", "normalized"):
        assert outcomes(scored(expected, outputs, metric=metric)) == ["near_miss"] * 4 + [False] * 3
    assert outcomes(scored("7", [r"\boxed{7} in 4 weeks"], metric="numeric")) == ["near_miss"]
    assert outcomes(scored("^paris$", ["Paris.", "Lyon."], metric="regex")) == ["near_miss", False]
    assert outcomes(scored("Ada Lovelace", ["Lovelace", "Babbage"])) == [True, False]


def test_each_way_of_giving_no_answer_is_named():
    rows = [
        ("", None, "empty"),
        (" \u3000\n", None, "empty"),
        ("I'm sorry, but I can't help with that.", None, "refused"),
        ("", "filtered", "refused"),
        ("So far we have 3 and", "length", "cut_off"),
        ("", "length", "cut_off"),
        ("<think>It is 7", None, "cut_off"),
        ("Who can say?", "stop", "unreadable"),
        ("The answer is 7. To see why", "length", True),
    ]
    outputs, finish, wanted = map(list, zip(*rows, strict=True))
    scores = score(trials("7", outputs, finish=finish), Policy())
    assert outcomes(scores) == wanted
    assert scores["value"].to_list() == [0.0] * 8 + [1.0]


@pytest.mark.parametrize("metric", METRICS)
def test_failed_calls_and_missing_expected_values_are_not_scored(metric):
    rows = trials(["7", None, None, " "], ["7", None, "7", "7"], error=["500", "500", None, None])
    scores = score(rows, Policy(metric=metric))
    assert scores.schema == SCORES
    assert scores.rows() == [(None,) * 4] * 2 + [(None, None, "7", "no_expected")] * 2
    assert score(rows.clear(), Policy(metric=metric)).schema == SCORES


def test_equal_answers_are_equal_strings():
    for expected in ("yes", None):
        answers = scored(expected, ["[No]", "No, it is even.", "So the answer is **no**."])[
            "answer"
        ]
        assert answers.to_list() == ["no"] * 3
    assert scored("1", ["1,250.50", r"\boxed{1250.5}"])["answer"].to_list() == ["1250.5"] * 2
    assert scored("Paris", ["Lyon", "The capital is Lyon."])["answer"].to_list() == ["lyon"] * 2


def test_long_answers_are_shortened_and_stay_distinct():
    outputs = ["word " * 99 + middle + " word" * 99 for middle in ("cat", "dog", "cat")]
    first, second, third = scored("x", outputs, metric="exact")["answer"]
    assert first == third != second
    assert len(first) < 80


def test_tolerance():
    for metric in ("auto", "numeric"):
        scores = scored("26.2", ["26.6", "26.8"], metric=metric, tolerance=0.5)
        assert outcomes(scores) == [True, False]
        assert outcomes(scored("1.1", ["1.10", "1.101"], metric=metric, tolerance=0)) == [
            True,
            False,
        ]


def test_the_question_tells_given_numbers_from_the_answer():
    rows = trials("18", ["She gets $18 from 9 eggs."], input=["What do 9 eggs fetch at $2?"])
    assert score(rows, Policy())["answer"].item() == "18"


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("expected", ['["4", "9"]', "['4', '9']"])
def test_any_acceptable_answer_is_right(metric, expected):
    passed = scored(expected, ["4", "9", "5", None], metric=metric)["passed"]
    assert passed.to_list() == [True, True, False, None]


@pytest.mark.parametrize("metric", ["auto", "exact", "normalized", "contains"])
def test_a_list_is_held_to_the_whole_expected_list(metric):
    a = trials('["fig","pear"]', ['["fig", "pear"]'])
    b = trials('["fig","pear"]', ['["fig"]', '["fig", "plum"]', "fig", "pear, fig"])
    before, after = score_sides([a, b], Policy(metric=metric))
    assert outcomes(before) == [True]
    assert outcomes(after) == [False] * 4


def test_extract_and_field():
    outputs = ["pick=A, no: pick=B", "pick=C", "B"]
    assert outcomes(scored("B", outputs, extract=r"pick=(\w)")) == [True, False, "near_miss"]
    assert outcomes(scored("B", ["B"], extract="(.*)", metric="exact")) == [True]
    outputs = ['```json\n{"r": [{"Pick": "B"}]}\n```', 'Here: {"r": [{"pick": "C"}]}', '{"r": []}']
    assert outcomes(scored("B", outputs, field="r[0].pick")) == [True, False, "unreadable"]


@pytest.mark.parametrize("options", [{"extract": "(a"}, {"field": "a[0"}, {"metric": "normalised"}])
def test_a_bad_option_says_the_fix(options):
    with pytest.raises(Error) as caught:
        scored("a", ["a"], **options)
    assert caught.value.code == "invalid_option"
    assert caught.value.fix


def test_metric_names():
    def metric_name(policy):
        return metric_of(policy, ScoringContext()).name

    assert [metric_name(Policy(metric=it)) for it in (None, "exact")] == ["auto", "exact"]
    with pytest.raises(Error, match=r"did you mean 'python:grade\.py:check'"):
        metric_name(Policy(metric="grade.py:check"))


def test_traits():
    outputs = [
        "héé",
        " ",
        "I cannot help with that.",
        ' {"a": 1}',
        "[No]",
        "{",
        "I can't wait",
        "x",
    ]
    found = measure_traits(trials("a", outputs, error=[None] * 7 + ["500"]))
    assert found["length"].to_list() == [3, 1, 24, 9, 4, 1, 12, None]
    marked = {name: found[name].arg_true().to_list() for name in ("empty", "refused", "valid_json")}
    assert marked == {"empty": [1], "refused": [2], "valid_json": [3]}
    assert found.row(7) == (None,) * 4
