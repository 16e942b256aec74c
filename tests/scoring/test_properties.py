"""The short cuts give what the plain rules give, and no text breaks a rule."""

import re
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftmap.answers import expected as kinds
from shiftmap.answers.marks import marked
from shiftmap.answers.normalize import normalize, normalize_in_full
from shiftmap.answers.numbers.canonical import last_number
from shiftmap.answers.prose import judge_text
from shiftmap.answers.traits import traits
from shiftmap.core.options import METRICS, Policy
from shiftmap.core.schema import SCORES
from shiftmap.scorers.kinds import match as scoring
from tests.scoring.auto_cases import CASES
from tests.scoring.helpers import score, score_sides, scored, trials

WORDS = [
    "the", "The", "a", "an", "A", "B", "and", "not", "or", "is", "answer", "yes", "two", "Zürich",
    "zurich", "Paris", "東京", "Ωmega", "ß", "İ", "New", "5", "1,024", "0.5",
]  # fmt: skip
SIGNS = [
    *" .,-*\"'\n()[]{}$\\/:²½\x00\x1e",
    "  ",
    r"\boxed{",
    "<think>",
    "Answer: ",
    "1e999",
    "1/0",
]
phrases = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(" ".join)
dressed = st.tuples(
    st.sampled_from(["", " ", "**", '"', "The "]), phrases, st.sampled_from(["", ".", '"'])
)
jumbles = st.lists(st.sampled_from(WORDS + SIGNS), max_size=7).map("".join)
texts = st.one_of(phrases, dressed.map("".join), jumbles, st.text(max_size=8))
pairs = st.lists(st.tuples(texts, texts), min_size=20, max_size=40)
few = settings(max_examples=10)


def frame(rows):
    return trials([row[0] for row in rows], [row[1] for row in rows])


@given(st.lists(texts, min_size=40, max_size=60))
def test_plain_phrases_normalise_as_by_the_whole_rule(some):
    some = pl.Series(some)
    assert normalize(some).to_list() == normalize_in_full(some).to_list()


def test_every_plain_letter_normalises_as_by_the_whole_rule():
    letters = pl.Series([f"x{chr(code)}y" for code in range(0xD800)])
    assert normalize(letters).equals(normalize_in_full(letters))


def test_repeated_texts_are_read_as_single_ones():
    outputs = ["x-1", "So: [Yes]", None]
    for metric in ("normalized", "auto"):
        once = scored(None, outputs, metric=metric)
        assert scored(None, outputs * 1500, metric=metric).rows() == once.rows() * 1500


@given(st.lists(st.text("0123456789-. x", max_size=12), min_size=30, max_size=40))
def test_the_last_number_is_the_last_that_a_forward_search_finds(some):
    for text, found in zip(some, last_number(pl.Series(some)), strict=True):
        numbers = re.findall(r"(?:(?<!\w)-)?(?:\d+(?:\.\d+)?|(?<!\w)\.\d+)", text)
        assert (found and Decimal(found)) == (Decimal(numbers[-1]) if numbers else None)


@few
@given(pairs)
def test_short_cuts_in_auto_change_nothing(rows):
    rows = frame(rows + [(it, f"**{it}**") for it, _ in rows])
    keys = kinds.read_expected(rows["expected"])
    assert keys.rows() == kinds._classified(rows["expected"]).rows()
    plain = (keys["kind"] == "text") & (keys["key"] != "") & ~rows["output"].str.contains("<")
    searched = judge_text(marked(rows["output"].filter(plain)), keys["key"].filter(plain))
    assert score(rows, Policy())["passed"].filter(plain).to_list() == searched["passed"].to_list()


@settings(max_examples=4)
@given(pairs)
def test_a_near_miss_is_wrong_by_the_metric_and_right_by_auto(rows):
    rows = frame(rows + [case for case in CASES if not case[0].startswith("[")])
    auto, strict = score(rows, Policy()), score(rows, Policy(metric="normalized"))
    wanted = (auto["passed"] & ~strict["passed"]).fill_null(False)
    assert rows.filter(strict["flag"].eq_missing("near_miss") != wanted).rows() == []


@pytest.mark.parametrize("metric", METRICS)
@settings(max_examples=5)
@given(pairs)
def test_a_score_depends_on_its_own_row_alone(metric, rows):
    rows, policy = frame(rows), Policy(metric=metric)
    scores = score(rows, policy)
    assert scores.schema == SCORES
    assert not (scores["passed"] & scores["flag"].is_not_null()).any()
    assert score(rows.reverse(), policy).reverse().equals(scores)
    assert score(rows.tail(1), policy).equals(scores.tail(1))
    assert traits(rows).null_count().row(0) == (0, 0, 0, 0)


@pytest.mark.parametrize("few_rows", [0, 10_000])
def test_sides_score_as_they_would_apart(monkeypatch, few_rows):
    monkeypatch.setattr(scoring, "FEW_ROWS", few_rows)
    a = frame(CASES[::9])
    sides = [a, a.with_columns(pl.col("output").reverse()), a.tail(5)]
    for together, side in zip(score_sides(sides, Policy()), sides, strict=True):
        assert together.equals(score(side, Policy()))


@pytest.mark.heavy
@pytest.mark.parametrize("unit", [*SIGNS, "A) x\n", '["[]', '{"a":', "not ", "a, ", "1 (", "```"])
def test_long_repetitive_outputs_are_scored(unit):
    output = unit * (200_000 // len(unit))
    expected = ["Paris", "7", "B", "yes", "x^2", '{"a": 1}', "SELECT a FROM b", '["p", "q"]']
    assert scored(expected, [output] * len(expected))["passed"].to_list() == [False] * len(expected)
    assert scored(output, [output], metric="contains")["passed"].item() is not False
