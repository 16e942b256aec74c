"""A fact is given first and then talked about, where a sum's answer comes after its working."""

import polars as pl

from shiftmap.answers.marks import has_mark
from shiftmap.answers.numbers.notation import NUMBER_WORD
from shiftmap.answers.prose import opening_answers
from shiftmap.answers.rows import EDGE, contain, holds, sure, where

_ASKS_YEAR = r"\A(?:[Ww]hen [^.\n]*|[^.\n]*[Ww]h(?:at|ich) year[^.\n]*)\z"
_ASKS_COUNT = r"\A[Hh]ow many (\S+) [^0-9.\n]*\z"
_YEAR = rf"{EDGE}[12][0-9]{{3}}{EDGE}"
_SMALL_NUMBER = rf"{EDGE}[0-9]{{1,3}}(?:st|nd|rd|th)?{EDGE}"


def leading_facts(texts: pl.Series, questions: pl.Series) -> pl.Series:
    """The marked texts, cut to their opening where that gives the year or count asked for."""
    asks = questions.str.contains(f"{_ASKS_YEAR}|{_ASKS_COUNT}")
    plain = holds(asks, texts, lambda some: ~(has_mark(some) | some.str.contains("=")))
    return where(plain, texts, lambda some: _leading(some, questions.filter(plain)))


def _leading(texts: pl.Series, questions: pl.Series) -> pl.Series:
    opening = opening_answers(texts)
    dates = sure(questions.str.contains(_ASKS_YEAR) & opening.str.contains(_YEAR))
    # Where the things are named again later, the opening may be only a first step.
    things = questions.str.extract(_ASKS_COUNT)
    counts = contain(opening, things) & ~contain(texts.str.strip_prefix(opening), things)
    counts &= sure(opening.str.contains(f"[0-9]|{NUMBER_WORD}"))
    opening = where(dates, opening, lambda some: some.str.replace_all(_SMALL_NUMBER, ""))
    return opening.zip_with(dates | counts, texts)
