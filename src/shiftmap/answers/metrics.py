"""The six metrics. Each reads the expected values once, then judges any outputs against them."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from shiftmap.answers.auto import judge_auto
from shiftmap.answers.expected import is_just_words, read_expected
from shiftmap.answers.normalize import DRESSING, has_words, normalize
from shiftmap.answers.numbers.canonical import is_whole_number, last_number, within
from shiftmap.answers.patterns import search_each
from shiftmap.answers.prose import may_say
from shiftmap.answers.reading import read_answers
from shiftmap.answers.rows import blanked, contain, filled, holds, patched, sure, where
from shiftmap.core.options import DEFAULT_TOLERANCE
from shiftmap.core.schema import FLAG, Flag

# Letters whose lower case is all that a case-insensitive match makes of them.
_LITERAL = r"\A[a-zA-Z0-9 À-ÖØ-öø-ÿЀ-џ\u3041-\u30fa\u4e00-\u9fff\uac00-\ud7a3]+\z"


@dataclass(frozen=True)
class Metric:
    # Expected values to a frame with at least `key`, their canonical form.
    prepare: Callable[[pl.Series], pl.DataFrame]
    # Rows of that frame, `expected`, `output` and `input` to `passed` and `answer`, and perhaps
    # `near`, or a `flag` for rows that cannot be scored.
    judge: Callable[[pl.DataFrame, float | None], pl.DataFrame]
    # Which of these wrong rows, with their `answer`, fail only on format.
    near: Callable[[pl.DataFrame, float | None], pl.Series] | None


def _keyed(canonical: Callable[[pl.Series], pl.Series]) -> Callable[[pl.Series], pl.DataFrame]:
    return lambda expected: canonical(expected).to_frame("key")


def _trimmed(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars()


def _number(texts: pl.Series) -> pl.Series:
    return where(~is_whole_number(texts), texts, last_number)


def _exact(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    answers = _trimmed(rows["output"])
    return pl.DataFrame({"passed": answers == rows["key"], "answer": answers})


def _normalized(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    answers = normalize(rows["output"])
    return pl.DataFrame({"passed": answers == rows["key"], "answer": answers})


def _contains(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    words = normalize(rows["output"])
    passed = has_words(words, rows["key"])
    return pl.DataFrame({"passed": passed, "answer": rows["key"].zip_with(passed, words)})


def _numeric(rows: pl.DataFrame, tolerance: float | None) -> pl.DataFrame:
    answers = last_number(rows["output"])
    flags = filled(None, rows.height, FLAG).set(rows["key"].is_null(), Flag.NO_NUMBER.value)
    passed = within(answers, rows["key"], DEFAULT_TOLERANCE if tolerance is None else tolerance)
    return pl.DataFrame({"passed": passed, "answer": answers, "flag": flags})


def _regex(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    outputs, patterns = rows["output"], rows["key"]
    # Compiling costs far more than matching, and plain words need neither.
    literal = sure(patterns.str.contains(_LITERAL))
    found, flags = search_each(outputs, blanked(patterns, literal))
    words = patterns.filter(literal).str.to_lowercase()
    passed = where(
        literal, outputs, lambda it: contain(it.str.to_lowercase(), words), found.is_not_null()
    )
    return pl.DataFrame({"passed": passed, "answer": read_answers(outputs), "flag": flags})


def _right_under_auto(rows: pl.DataFrame, tolerance: float | None) -> pl.Series:
    keys = read_expected(rows["expected"])
    return judge_auto(rows.select("output", "input").hstack(keys), tolerance)["passed"]


def _words_right_under_auto(rows: pl.DataFrame, tolerance: float | None) -> pl.Series:
    # Most wrong answers share nothing with the expected words, and need no second reading.
    may = may_say(rows["answer"], rows["key"]) | ~is_just_words(rows["expected"])
    may |= rows["output"].str.contains("\\", literal=True)  # JSON may spell letters as escapes
    return patched(may, may, lambda: _right_under_auto(rows.filter(may), tolerance))


def _matches_undressed(rows: pl.DataFrame, _: float | None) -> pl.Series:
    bare = rows["output"].str.strip_chars(DRESSING)
    dressed = (bare != rows["output"]) & ~rows["key"].str.contains(_LITERAL)
    patterns = rows["key"].filter(dressed)
    return holds(dressed, bare, lambda some: search_each(some, patterns)["found"].is_not_null())


METRICS = {
    "auto": Metric(read_expected, judge_auto, None),
    "exact": Metric(_keyed(_trimmed), _exact, _right_under_auto),
    "normalized": Metric(_keyed(normalize), _normalized, _words_right_under_auto),
    "contains": Metric(_keyed(normalize), _contains, _words_right_under_auto),
    "numeric": Metric(_keyed(_number), _numeric, _right_under_auto),
    "regex": Metric(_keyed(lambda patterns: patterns), _regex, _matches_undressed),
}
