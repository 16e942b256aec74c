"""A change of retriever: the same output is faithful to one version's context only."""

import json

import polars as pl
import pytest

import shiftmap
from shiftmap.api.label import draw_sheet

ROWS = [
    {"id": n, "context_a": f"Fact {n}.", "context_b": "Noise.", "expected": f"Fact {n}."}
    | dict.fromkeys(("output_a", "output_b"), f"Fact {n}.")
    for n in range(40)
]


def judge(question):
    winner = "second" if 'First {context}: "Noise."' in question else "first"
    return json.dumps({"score": int("Noise." not in question), "winner": winner})


@pytest.mark.parametrize("pairwise", [False, True])
def test_the_judge_and_people_both_see_each_context(tmp_path, pairwise):
    options = {"judge": judge, "criterion": "keeps to {context}", "pairwise": pairwise}
    options["store"] = tmp_path / "s.db"
    assert shiftmap.compare(ROWS, **options).verdict == "worse"
    sheet = draw_sheet([ROWS], 30, [], **options).rows
    is_first = pl.col("context_1") != "Noise."
    assert 0 < sheet.filter(is_first).height < 30
    labels = {"winner": 2 - is_first} if pairwise else {"label_1": is_first, "label_2": ~is_first}
    corrected = shiftmap.compare(ROWS, labels=sheet.with_columns(**labels), **options)
    assert (corrected.verdict, corrected.delta, corrected.labels.agreement) == ("worse", -1, 1)


def test_a_match_with_the_expected_value_does_not_depend_on_the_context():
    with pytest.raises(shiftmap.Error, match="nothing to label"):
        draw_sheet([ROWS], 30, [], metric="auto")
