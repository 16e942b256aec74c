"""Users' patterns and functions."""

import numpy as np
import pytest

from shiftmap import Error, Policy
from shiftmap.answers import patterns
from tests.scoring.helpers import outcomes, score, scored, trials

SLOW = r"^(a|aa)+$"
BAIT = "a" * 80 + "b"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(patterns, "MATCH_SECONDS", 0.02)
    monkeypatch.setattr(patterns, "GIVE_UP_SECONDS", 0.3)


def test_a_slow_pattern_costs_a_few_timeouts_however_many_rows_it_has(impatient):
    outputs = [f"{BAIT}{row}" for row in range(500)]
    scores = scored([SLOW] * 500 + ["b"], [*outputs, BAIT], metric="regex")
    assert outcomes(scores) == ["timed_out"] * 500 + [True]
    assert set(outcomes(scored("a", outputs, extract=SLOW))) == {"timed_out"}


def test_many_slow_patterns_stop_the_job(impatient):
    with pytest.raises(Error, match="too long"):
        scored([f"{SLOW}|{row}" for row in range(5000)], [BAIT] * 5000, metric="regex")


def test_a_pattern_too_large_to_compile_is_bad():
    expected = ["((a{999}){999}){999}", "a{999999999}", "(" * 5000, r"\d{4}-\d{2}-\d{2}"]
    scores = scored(expected, ["2024-01-02"] * 4, metric="regex")
    assert outcomes(scores) == ["bad_pattern"] * 3 + [True]


async def _awaitable(output, expected):
    return output + expected == "oe"


@pytest.mark.parametrize(
    "function",
    [
        lambda output: output == "o",
        lambda expected, output: output + expected == "oe",
        lambda said, gold, asked: said + gold + asked == "oei",
        lambda said, *, input: said + input == "oi",
        lambda said, strict=False, expected=None: (said, strict, expected) == ("o", False, "e"),
        lambda **given: given == {"output": "o", "expected": "e", "input": "i"},
        lambda *given: np.bool_(given == ("o", "e")),
        _awaitable,
    ],
)
def test_a_function_takes_its_arguments_by_name_or_position(function):
    scores = score(trials("e", ["o", "x", None], input=["i"] * 3), Policy(metric=function))
    assert scores.select("value", "passed").rows() == [(1.0, True), (0.0, False), (None, None)]


def test_a_function_that_fails_gives_no_score_and_says_why():
    results = {"graded": 0.25, "nan": float("nan"), "none": None, "text": "1"}
    scores = scored("e", [*results, "absent"], metric=lambda output: results[output])
    assert scores["value"].to_list() == [0.25, None, None, None, None]
    assert outcomes(scores) == [None] + ["scorer_failed"] * 4
    assert scores["answer"][-1] == "KeyError: 'absent'"


def test_a_function_in_a_file_needs_no_expected_value(tmp_path):
    (tmp_path / "grade.py").write_text("def short(output):\n    return len(output) < 3\n")
    scores = scored(None, ["ab", "abc"], metric=f"python:{tmp_path}/grade.py:short")
    assert outcomes(scores) == [True, False]


def test_a_parameter_that_nothing_fills_is_refused():
    with pytest.raises(Error, match="'rubric'"):
        scored("e", ["o"], metric=lambda output, *, rubric: True)
