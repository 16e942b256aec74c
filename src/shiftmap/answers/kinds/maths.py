"""Numbers and formulas, which are compared by their value."""

import polars as pl

from shiftmap.answers.formal import read_formula
from shiftmap.answers.kinds.base import MatchSettings, match_equal
from shiftmap.answers.marks import mark_answers
from shiftmap.answers.numbers.canonical import normalize_number
from shiftmap.answers.numbers.notation import wrap_answers
from shiftmap.answers.numbers.quantities import cut_to_leading_fact, match_quantity, read_quantity


def match_number(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    questions = rows["input"]
    read = read_quantity(cut_to_leading_fact(mark_answers(rows["output"]), questions), questions)
    return match_quantity(read, rows, settings.tolerance)


def match_bare_number(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    """Match outputs that are a number and nothing else, which need no search."""
    return match_quantity(wrap_answers(normalize_number(rows["output"])), rows, settings.tolerance)


def match_formula(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    answers = read_formula(mark_answers(rows["output"]))
    # "f(x) = 2x" answers "2x".
    result = answers.str.replace("^.*=", "")
    return match_equal(answers.zip_with(rows["key"].str.contains("="), result), rows["key"])
