"""Answers that are compared strictly: JSON and code."""

import polars as pl

from shiftmap.answers.documents import find_json, normalize_json, starts_with, unescape
from shiftmap.answers.formal import read_code
from shiftmap.answers.kinds.base import MatchSettings, match_equal
from shiftmap.answers.kinds.json_fields import accept_alternatives
from shiftmap.answers.marks import find_answer_field, find_statement, mark_answers
from shiftmap.answers.rows import apply_where, find_first, test_where

_KEYWORD = r"\w+ = (?:'[^']*'|\[[^\[\]]*\]|[^,()\[\]{}']*[^ ,()\[\]{}'])"
_CALL_BY_KEYWORD = rf"\A([\w .]+ \( ){_KEYWORD}(?: , {_KEYWORD})+ \)\z"
_ANSWER_KEY = r'[aA]nswer"\s*:'


def match_json(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    def read_list(outputs: pl.Series) -> pl.Series:
        statement = (
            find_statement(mark_answers(outputs)).fill_null(outputs).str.strip_chars(" \n.$()")
        )
        return normalize_json("[" + statement + "]")

    outputs = rows["output"]
    # The document may be quoted as a string, or be the answer field of another.
    is_quoted = starts_with(outputs, '"{') | starts_with(outputs, '"[')
    outputs = apply_where(is_quoted, outputs, unescape)
    has_field = outputs.str.contains(_ANSWER_KEY) & ~rows["key"].str.contains(_ANSWER_KEY)
    outputs = apply_where(
        has_field,
        outputs,
        lambda some: find_json(unescape(find_answer_field(some))).fill_null(some),
    )
    answers = find_first(outputs, (normalize_json, read_list))
    # [["a", "b"]] is how to say that the one acceptable answer is a list of strings.
    wrapped = ("[" + answers + "]" == rows["key"]) & answers.str.starts_with('["')
    matched = match_equal(rows["key"].zip_with(wrapped.fill_null(False), answers), rows["key"])
    matched = accept_alternatives(matched, rows["key"])
    return matched.with_columns(quote=find_json(outputs)) if settings.wants_quotes else matched


def match_code(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    answers, keys = read_code(rows["output"]), rows["key"]
    is_call = (answers != keys) & keys.str.contains(_CALL_BY_KEYWORD)
    is_reordered = test_where(
        is_call, answers, lambda some: _sort_keywords(some) == _sort_keywords(keys.filter(is_call))
    )
    return match_equal(keys.zip_with(is_reordered, answers), keys)


def _sort_keywords(calls: pl.Series) -> pl.Series:
    """Sort the arguments of calls that name each one, and give null for any other code."""
    arguments = calls.str.extract_all(_KEYWORD).list.sort().list.join(" , ")
    return calls.str.extract(_CALL_BY_KEYWORD) + arguments
