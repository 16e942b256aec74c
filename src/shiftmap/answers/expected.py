"""What kind of thing an expected value is, and its canonical form."""

from collections.abc import Callable
from functools import partial

import polars as pl

from shiftmap.answers.choices import letters
from shiftmap.answers.documents import canonical_json, is_json
from shiftmap.answers.formal import CODE, LATEX_TEXT, canonical_formula, read_code
from shiftmap.answers.marks import (
    CLOSING,
    MARK,
    OPENING,
    marked,
    marked_statement,
    may_hold_mark,
)
from shiftmap.answers.normalize import normalize
from shiftmap.answers.numbers.notation import NUMBER_WORD, is_quantity
from shiftmap.answers.numbers.quantities import read_quantity
from shiftmap.answers.prose import respelt
from shiftmap.answers.rows import (
    Step,
    filled,
    holds,
    nulls,
    once_each,
    patched,
    sure,
    where,
)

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
    r"[\\√π∞^]|[0-9a-z)] ?[+*=<>≤≥] ?[-0-9a-z(]|[0-9][abcinxyz]|[a-z] ?[-/] ?[0-9]|[a-z] - [a-z]"
    r"|[0-9a-z], ?-?[0-9]"
)
_ONLY_ANSWER = r"""(?i)"(?:final[_ ]?)?answer"\s*:\s*[^\s{\[]"""
_CANONICAL_NUMBER = r"\A(?:0|-?[1-9][0-9]*|-?(?:0|[1-9][0-9]{0,8})\.[0-9]{0,3}[1-9])\z"
_WORD = r"[a-zA-Z\u00c0-\u024f\u0400-\u04ff]+"
_RESERVED = (
    rf"\A(?:(?i:yes|no|true|false|.)\z|{NUMBER_WORD}|Option |[A-J] and "
    r"|(?i:select|insert|update|delete|create|import|from) )"
)
_MORE_WORDS = rf"\A(?:{_WORD}(?: {_WORD})*|[\u3040-\ud7a3]+)\z"


def is_just_words(expected: pl.Series) -> pl.Series:
    """A cheap test for values that are surely text, and need only `normalize`."""
    # Two words are too few to hold a mark and its answer.
    short = sure(expected.str.contains(rf"\A{_WORD}(?: {_WORD})?\z"))
    return where(~short, expected, _are_words, short) & sure(~expected.str.contains(_RESERVED))


def _are_words(texts: pl.Series) -> pl.Series:
    words = texts.str.contains(_MORE_WORDS)
    return holds(words, texts, lambda it: ~(may_hold_mark(it) | it.str.contains("(?i) and ")))


def read_expected(expected: pl.Series) -> pl.DataFrame:
    """Each expected value's `kind`, and its canonical form as `key`.

    A number may have a `unit` and an `other` reading. The `other` of a choice is its wording.
    """
    number = sure(expected.str.contains(_CANONICAL_NUMBER))
    words = holds(~number, expected, is_just_words)
    keys = _keys("number", expected)
    keys = patched(keys, words, lambda: _keys("text", normalize(expected.filter(words))))
    rest = ~(number | words) & expected.is_not_null()
    return patched(keys, rest, lambda: once_each(expected.filter(rest), _classified))


def _classified(expected: pl.Series) -> pl.DataFrame:
    whole = expected.str.strip_chars()
    bare = marked_statement(marked(whole)).fill_null(whole)
    bare = bare.str.replace(rf"\A{LATEX_TEXT}\z", "$1")
    rules: tuple[tuple[pl.Series, Step, Callable[[pl.Series], pl.DataFrame]], ...] = (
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
        if not undecided.any():
            break
        fits = holds(undecided, texts, test)
        keys = patched(keys, fits, partial(make, texts.filter(fits)))
        undecided &= ~fits
    return keys


def _matches(pattern: str) -> Step:
    return lambda texts: texts.str.contains(pattern)


def _is_document(texts: pl.Series) -> pl.Series:
    return holds(is_json(texts), texts, lambda some: ~some.str.contains(_ONLY_ANSWER))


def _is_code(texts: pl.Series) -> pl.Series:
    # "Select Committee from Ohio" is no query.
    sentence = r"\A[A-Z][a-z]+ [^=*(]*\z"
    return holds(texts.str.contains(CODE), texts, lambda some: ~some.str.contains(sentence))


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
