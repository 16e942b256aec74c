"""Answers that are compared strictly: JSON and code."""

import polars as pl

from shiftmap.answers.documents import normalize_json
from shiftmap.answers.formal import read_code
from shiftmap.answers.kinds.base import MatchSettings, match_equal
from shiftmap.answers.kinds.json_fields import accept_alternatives
from shiftmap.answers.marks import find_statement, mark_answers
from shiftmap.answers.rows import find_first


def match_json(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    def read_list(outputs: pl.Series) -> pl.Series:
        statement = (
            find_statement(mark_answers(outputs)).fill_null(outputs).str.strip_chars(" \n.$()")
        )
        return normalize_json("[" + statement + "]")

    answers = find_first(rows["output"], (normalize_json, read_list))
    # [["a", "b"]] is how to say that the one acceptable answer is a list of strings.
    wrapped = ("[" + answers + "]" == rows["key"]) & answers.str.starts_with('["')
    matched = match_equal(rows["key"].zip_with(wrapped.fill_null(False), answers), rows["key"])
    return accept_alternatives(matched, rows["key"])


def match_code(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    return match_equal(read_code(rows["output"]), rows["key"])
