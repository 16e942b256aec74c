"""What kind of thing an expected value is, and its canonical form."""

from collections.abc import Callable
from functools import partial
from typing import get_args

import polars as pl

from shiftmap.answers.choices import list_letters
from shiftmap.answers.documents import is_json, normalize_json
from shiftmap.answers.formal import CODE, LATEX_TEXT, read_code
from shiftmap.answers.kinds.literal import IDENTIFIER, PYTHON_ONLY, normalize_literal
from shiftmap.answers.marks import (
    CLOSING,
    MARK,
    OPENING,
    find_statement,
    mark_answers,
    may_hold_mark,
)
from shiftmap.answers.normalize import normalize
from shiftmap.answers.numbers.dates import is_date, parse_moments
from shiftmap.answers.numbers.formulas import is_formula, normalize_formula
from shiftmap.answers.numbers.notation import is_quantity
from shiftmap.answers.numbers.quantities import read_quantity
from shiftmap.answers.numbers.words import NUMBER_WORD
from shiftmap.answers.prose import respell
from shiftmap.answers.rows import (
    TextStep,
    apply_distinct,
    apply_where,
    make_nulls,
    null_as_false,
    patch_rows,
    repeat_value,
    search_where,
    set_null,
    test_where,
)
from shiftmap.core.options import AnswerKindName

KIND = pl.Enum(get_args(AnswerKindName))

_END = rf"{CLOSING}[.:]?\s*\z"
_CHOICE = rf"\A{OPENING}(?:(?:Option )?[A-Z]|[a-j]|[A-J](?:(?:, ?|,? and |[、，])[A-J])+){_END}"
_RUN_OF_CHOICES = r"\A(?:AB?C?D?E?F?|BC?D?E?F?|CD?E?F?|DE?F?|EF)\z"
# "B) Paris" is one, and "E. coli" and "C. S. Lewis" are not.
_LABELLED = r"\A\(?([A-J])(?:\) |: |\. )\s*([^a-z\s](?:[^.]|\z)(?s:.*))|\A\(?([A-J])\) \s*((?s:.+))"
_YES_NO = rf"\A{OPENING}(?i:yes|no|true|false){_END}"
_ONLY_ANSWER = r"""(?i)"(?:final[_ ]?)?answer"\s*:\s*[^\s{\[]"""
_CANONICAL_NUMBER = r"\A(?:0|-?[1-9][0-9]*|-?(?:0|[1-9][0-9]{0,8})\.[0-9]{0,3}[1-9])\z"
_WORD = r"[a-zA-Z\u00c0-\u024f\u0400-\u04ff]+"
_RESERVED = (
    rf"\A(?:(?i:yes|no|true|false|.)\z|{NUMBER_WORD}|Option |[A-J] and |[A-F]+\z"
    r"|(?i:select|insert|update|delete|create|import|from) )"
)
# One or two words with no article, which `normalize` would only put in lower case.
_LETTER = "[a-zA-ZÀ-ÖØ-öø-ÿЀ-џ]"
_BARE_WORDS = rf"\A(?:(?:{_LETTER}{{4}}|[{_LETTER}--aAtT]){_LETTER}* )?{_LETTER}+\z"
_MORE_WORDS = rf"\A(?:{_WORD}(?: {_WORD})*|[\u3040-\ud7a3]+)\z"


def is_just_words(expected: pl.Series) -> pl.Series:
    """Whether a cheap test shows each value to be text that needs only `normalize`."""
    # Two words are too few to hold a mark and its answer.
    short = null_as_false(expected.str.contains(rf"\A{_WORD}(?: {_WORD})?\z"))
    return apply_where(~short, expected, _are_words, short) & null_as_false(
        ~expected.str.contains(_RESERVED)
    )


def _are_words(texts: pl.Series) -> pl.Series:
    words = texts.str.contains(_MORE_WORDS)
    return test_where(
        words, texts, lambda subset: ~(may_hold_mark(subset) | subset.str.contains("(?i) and "))
    )


def read_expected(expected: pl.Series, known: pl.DataFrame | None = None) -> pl.DataFrame:
    """Find each expected value's `kind`, and its canonical form as `key`.

    A number may have a `unit`, and it or a date an `other` reading. The `other` of a choice is its
    wording, and that of a formula is the formula as written. `known` holds earlier results.
    """

    def classify(values: pl.Series) -> pl.DataFrame:
        if known is None:
            return _classify(values)
        found = values.to_frame("expected").join(known, "expected", "left", maintain_order="left")
        is_new = found["kind"].is_null()
        return patch_rows(found.drop("expected"), is_new, lambda: _classify(values.filter(is_new)))

    # A digit or a minus sign sorts before ":".
    number = search_where(expected < ":", expected, _CANONICAL_NUMBER)
    bare = search_where(~number, expected, _BARE_WORDS)
    bare &= ~search_where(bare, expected, _RESERVED)
    words = test_where(~(number | bare), expected, is_just_words)
    folded = apply_where(bare, expected, lambda some: some.str.to_lowercase())
    keys = _make_keys("number", apply_where(words, expected, normalize, folded))
    keys = keys.with_columns(keys["kind"].set(bare | words, "text"))
    rest = ~(number | bare | words) & expected.is_not_null()
    return patch_rows(keys, rest, lambda: apply_distinct(expected.filter(rest), classify))


def read_unless_text(values: pl.Series) -> pl.Series:
    """Give the `key` of each value that `read_expected` takes for more than text; else null."""
    number = search_where(values < ":", values, _CANONICAL_NUMBER)
    rest = test_where(~number & values.is_not_null(), values, lambda some: ~is_just_words(some))
    classify = partial(_classify, folds_text=False)
    numbers = set_null(values, ~number)
    return apply_where(rest, values, lambda some: apply_distinct(some, classify)["key"], numbers)


def _classify(expected: pl.Series, *, folds_text: bool = True) -> pl.DataFrame:
    whole = expected.str.strip_chars()
    bare = apply_where(~_is_document(whole), whole, _drop_marks)
    keys = _make_keys("text", make_nulls(whole))
    undecided = whole.is_not_null()
    for kind, test in _TESTS:
        if not undecided.any() or (kind == "text" and not folds_text):
            break
        texts = whole if kind in _READ_WHOLE else bare
        fits = test_where(undecided, texts, test)
        keys = patch_rows(keys, fits, partial(_READERS[kind], texts.filter(fits)))
        undecided &= ~fits
    return keys


def read_as_kind(expected: pl.Series, kind: str) -> pl.DataFrame:
    """Read expected values as this kind. One that cannot be of that kind keeps its own."""

    def read(values: pl.Series) -> pl.DataFrame:
        whole = values.str.strip_chars()
        keys = _READERS[kind](whole if kind in _READ_WHOLE else _drop_marks(whole))
        unread = ~null_as_false(keys["key"] != "") & whole.is_not_null()
        return patch_rows(keys, unread, lambda: read_expected(values.filter(unread)))

    return apply_distinct(expected, read)


def _drop_marks(expected: pl.Series) -> pl.Series:
    bare = find_statement(mark_answers(expected)).fill_null(expected)
    return bare.str.replace(rf"\A{LATEX_TEXT}\z", "$1")


def _matches(pattern: str) -> TextStep:
    return lambda texts: texts.str.contains(pattern)


def _is_document(texts: pl.Series) -> pl.Series:
    return test_where(is_json(texts), texts, lambda subset: ~subset.str.contains(_ONLY_ANSWER))


def _is_code(texts: pl.Series) -> pl.Series:
    # "Select Committee from Ohio" is no query.
    sentence = r"\A[A-Z][a-z]+ [^=*(]*\z"
    return test_where(
        texts.str.contains(CODE), texts, lambda subset: ~subset.str.contains(sentence)
    )


def _make_keys(kind: str, keys: pl.Series, other: pl.Series | None = None) -> pl.DataFrame:
    nothing = make_nulls(keys)
    columns = {"key": keys, "other": nothing if other is None else other, "unit": nothing}
    return pl.DataFrame({"kind": repeat_value(kind, len(keys), KIND), **columns})


def _read_yes_no(texts: pl.Series) -> pl.DataFrame:
    return _make_keys("yes_no", texts.str.to_lowercase().str.extract("yes|no|true|false", 0))


def _read_choice(texts: pl.Series) -> pl.DataFrame:
    is_labelled = texts.str.contains(_LABELLED) & ~texts.str.contains(_CHOICE)
    letters = texts.str.extract("[A-J]", 0).zip_with(is_labelled, list_letters(texts))
    # "CD" may be a word as well as two choices.
    is_run = texts.str.contains(_RUN_OF_CHOICES) & (texts.str.len_bytes() > 1)
    is_worded = null_as_false(is_labelled | is_run)
    wordings = texts.str.replace(_LABELLED, "$2$4")
    return _make_keys(
        "choice", letters, apply_where(is_worded, wordings, respell, make_nulls(texts))
    )


def _read_number(texts: pl.Series) -> pl.DataFrame:
    read = read_quantity(MARK + texts)
    return _make_keys("number", read["answer"], read["other"]).with_columns(read["unit"])


# The first test that an expected value passes gives its kind, unless its column says otherwise.
_TESTS: tuple[tuple[str, TextStep], ...] = (
    ("json", _is_document),
    ("literal", _matches(PYTHON_ONLY)),
    ("yes_no", _matches(_YES_NO)),
    ("choice", _matches(f"{_CHOICE}|{_RUN_OF_CHOICES}")),
    ("date", is_date),
    ("number", is_quantity),
    ("choice", _matches(_LABELLED)),
    ("identifier", _matches(IDENTIFIER)),
    ("formula", is_formula),
    ("code", _is_code),
    ("text", pl.Series.is_not_null),
)
_READERS: dict[str, Callable[[pl.Series], pl.DataFrame]] = {
    "json": lambda texts: _make_keys("json", normalize_json(texts)),
    "literal": lambda texts: _make_keys("literal", normalize_literal(texts)),
    "yes_no": _read_yes_no,
    "choice": _read_choice,
    "date": lambda texts: _make_keys("date", *parse_moments(texts)),
    "number": _read_number,
    "identifier": lambda texts: _make_keys("identifier", texts),
    "formula": lambda texts: _make_keys("formula", normalize_formula(texts), texts),
    "code": lambda texts: _make_keys("code", read_code(texts)),
    "text": lambda texts: _make_keys("text", respell(texts)),
}
# What looks like a mark in these is part of the answer.
_READ_WHOLE = ("json", "literal", "code")
