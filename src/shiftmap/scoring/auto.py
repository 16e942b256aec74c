"""The default metric: find the final answer, then compare it as what the expected value is."""

from collections.abc import Callable
from functools import partial

import polars as pl

from shiftmap.core.policy import Policy
from shiftmap.scoring.documents import canonical_json, is_json
from shiftmap.scoring.formal import CODE, LATEX_TEXT, canonical_formula, read_code, read_formula
from shiftmap.scoring.marks import (
    CLOSING,
    MARK,
    OPENING,
    marked,
    marked_statement,
    may_hold_mark,
    without_asides,
)
from shiftmap.scoring.normalize import normalize, normalize_if_plain
from shiftmap.scoring.numbers import is_whole_number
from shiftmap.scoring.options import letters, read_choice, read_yes_no
from shiftmap.scoring.prose import judge_text, respelt
from shiftmap.scoring.quantities import NUMBER_WORD, is_quantity, judge_quantity, read_quantity
from shiftmap.scoring.rows import blanked, filled, first_of, holds, nulls, patched, where

KIND = pl.Enum(["text", "number", "choice", "yes_no", "formula", "json", "code"])

_END = rf"{CLOSING}[.:]?\s*\z"
_CHOICE = rf"\A{OPENING}(?:(?:Option )?[A-Z]|[a-j]|[A-J](?:(?:, ?|,? and )[A-J])+){_END}"
# "B) Paris" is one, and "E. coli" and "C. S. Lewis" are not.
_LABELLED = r"\A\(?([A-J])(?:\) |: |\. )\s*([^a-z\s](?:[^.]|\z)(?s:.*))|\A\(?([A-J])\) \s*((?s:.+))"
_YES_NO = rf"\A{OPENING}(?i:yes|no|true|false){_END}"
_FORMULA = (
    r"\\[a-zA-Z]{2}|[√π∞]|[0-9a-z)]\^"
    r"|\A\$?(?:[-+*/=<>≤≥(\[\]),. 0-9]|(?-u:\b)[0-9]*[a-z](?-u:\b))+\$?\z"
)
_OPERATION = (
    r"[\\√π∞^]|[0-9a-z)] ?[+*=<>≤≥] ?[-0-9a-z(]|[0-9][a-z]|[a-z] ?[-/] ?[0-9]|[a-z] - [a-z]"
    r"|[0-9a-z], ?-?[0-9]"
)
_ONLY_ANSWER = r"""(?i)"(?:final[_ ]?)?answer"\s*:\s*[^\s{\[]"""
_WORDS = r"\A[a-zA-Z\u00c0-\u024f\u0400-\u04ff\u3040-\ud7a3]+(?: [a-zA-Z\u00c0-\u04ff]+)*\z"
_RESERVED = (
    rf"\A(?:(?i:yes|no|true|false|.)\z|{NUMBER_WORD}|Option |[A-J] and "
    r"|(?i:select|insert|update|delete|create|import|from) )| (?i:and) "
)


def is_just_words(expected: pl.Series) -> pl.Series:
    """A cheap test for values that are surely text, with nothing to take off but letter case."""
    words = expected.str.contains(_WORDS) & ~expected.str.contains(_RESERVED)
    return (words & ~may_hold_mark(expected)).fill_null(False)


def read_expected(expected: pl.Series) -> pl.DataFrame:
    """Each expected value's `kind`, and its canonical form as `key`.

    A number may have a `unit` and an `other` reading. The `other` of a choice is its wording.
    """
    whole = is_whole_number(expected).fill_null(False)
    words = holds(~whole, expected, is_just_words)
    keys = _keys("number", expected)
    keys = patched(keys, words, lambda: _keys("text", normalize(expected.filter(words))))
    rest = ~(whole | words)
    return patched(keys, rest, lambda: _classified(expected.filter(rest)))


def _classified(expected: pl.Series) -> pl.DataFrame:
    if not expected.count():
        return _keys("text", expected)
    whole = expected.str.strip_chars()
    bare = marked_statement(marked(whole)).fill_null(whole)
    bare = bare.str.replace(rf"\A{LATEX_TEXT}\z", "$1")
    rules: tuple[tuple[pl.Series, _Test, Callable[[pl.Series], pl.DataFrame]], ...] = (
        (whole, _is_document, lambda it: _keys("json", canonical_json(it))),
        (bare, _matches(_YES_NO), _yes_no_keys),
        (bare, _matches(_CHOICE), lambda it: _keys("choice", letters(it))),
        (bare, is_quantity, _number_keys),
        (bare, _matches(_LABELLED), _labelled_keys),
        (bare, _is_formula, lambda it: _keys("formula", canonical_formula(it))),
        (whole, _is_code, lambda it: _keys("code", read_code(it))),
        (bare, pl.Series.is_not_null, lambda it: _keys("text", respelt(it))),
    )
    keys = _keys("text", nulls(whole))
    undecided = whole.is_not_null()
    for texts, test, make in rules:
        fits = holds(undecided, texts, test)
        keys = patched(keys, fits, partial(make, texts.filter(fits)))
        undecided &= ~fits
    return keys


_Test = Callable[[pl.Series], pl.Series]


def _matches(pattern: str) -> _Test:
    return lambda texts: texts.str.contains(pattern)


def _is_document(texts: pl.Series) -> pl.Series:
    return holds(is_json(texts), texts, lambda some: ~some.str.contains(_ONLY_ANSWER))


def _is_code(texts: pl.Series) -> pl.Series:
    # "Select Committee from Ohio" is no query.
    return texts.str.contains(CODE) & ~texts.str.contains(r"\A[A-Z][a-z]+ [^=*(]*\z")


def _is_formula(texts: pl.Series) -> pl.Series:
    fits = holds(texts.str.contains(_FORMULA), texts, _matches(_OPERATION))
    return holds(fits, texts, lambda some: ~some.str.contains(r"[a-z]{3} [a-z]{3}|```|\n|:\\"))


def _keys(kind: str, keys: pl.Series, other: pl.Series | None = None) -> pl.DataFrame:
    nothing = nulls(keys)
    columns = {"key": keys, "other": nothing if other is None else other, "unit": nothing}
    return pl.DataFrame({"kind": filled(kind, len(keys), KIND), **columns})


def _yes_no_keys(texts: pl.Series) -> pl.DataFrame:
    return _keys("yes_no", texts.str.to_lowercase().str.extract("yes|no|true|false", 0))


def _labelled_keys(texts: pl.Series) -> pl.DataFrame:
    wording = texts.str.replace(_LABELLED, "$2$4")
    return _keys("choice", texts.str.extract("[A-J]", 0), respelt(wording))


def _number_keys(texts: pl.Series) -> pl.DataFrame:
    read = read_quantity(MARK + texts)
    return _keys("number", read["answer"], read["other"]).with_columns(read["unit"])


def judge_auto(rows: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """`passed`, `answer` and `near`, for rows of `output`, `input` and what `read_expected` gave."""
    kinds, keys = rows["kind"], rows["key"]
    present = rows["output"].is_not_null() & keys.is_not_null()
    # Most right answers to a text are that text in quotes or bold, and need no search.
    plain = where(kinds == "text", rows["output"], normalize_if_plain, nulls(keys))
    same = (plain == keys).fill_null(False)
    judged = pl.DataFrame({"passed": same, "answer": blanked(keys, ~same), "near": same & False})

    def by_kind(kind: str, mask: pl.Series) -> pl.DataFrame:
        some = rows.filter(mask)
        return _JUDGES[kind](some.with_columns(output=without_asides(some["output"])), policy)

    for kind in kinds.unique().drop_nulls():
        mask = (kinds == kind) & present & ~same
        judged = patched(judged, mask, partial(by_kind, kind, mask))
    return judged


def _judged(answers: pl.Series, keys: pl.Series) -> pl.DataFrame:
    passed = (answers == keys).fill_null(False)
    return pl.DataFrame({"passed": passed, "answer": answers, "near": passed & False})


def _text(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
    return judge_text(marked(rows["output"]), rows["key"])


def _number(rows: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    read = read_quantity(marked(rows["output"]), rows["input"])
    return judge_quantity(read, rows, policy.tolerance).with_columns(near=False)


def _choice(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
    texts = marked(rows["output"])
    chosen = read_choice(texts)
    worded = chosen.is_null() & rows["other"].is_not_null()

    def by_wording() -> pl.Series:
        said = judge_text(texts.filter(worded), rows["other"].filter(worded))
        return rows["key"].filter(worded).zip_with(said["passed"], said["answer"])

    return _judged(patched(chosen, worded, by_wording), rows["key"])


def _yes_no(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
    answers = read_yes_no(marked(rows["output"]))
    as_truth = answers.replace({"yes": "true", "no": "false"})
    return _judged(as_truth.zip_with(rows["key"].is_in(["true", "false"]), answers), rows["key"])


def _formula(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
    answers = read_formula(marked(rows["output"]))
    # "f(x) = 2x" answers "2x".
    result = answers.str.replace("^.*=", "")
    return _judged(answers.zip_with(rows["key"].str.contains("="), result), rows["key"])


def _json(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
    def listed(outputs: pl.Series) -> pl.Series:
        statement = marked_statement(marked(outputs)).fill_null(outputs).str.strip_chars(" \n.$()")
        return canonical_json("[" + statement + "]")

    answers = first_of(rows["output"], (canonical_json, listed))
    # [["a", "b"]] is how to say that the one acceptable answer is a list of strings.
    wrapped = ("[" + answers + "]" == rows["key"]) & answers.str.starts_with('["')
    return _judged(rows["key"].zip_with(wrapped.fill_null(False), answers), rows["key"])


def _code(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
    return _judged(read_code(rows["output"]), rows["key"])


_JUDGES = {
    "text": _text,
    "number": _number,
    "choice": _choice,
    "yes_no": _yes_no,
    "formula": _formula,
    "json": _json,
    "code": _code,
}
