"""The six metrics. Each reads the expected values once, then matches any outputs with them."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from shiftmap.answers.auto import match_auto
from shiftmap.answers.expected import is_just_words, read_expected
from shiftmap.answers.free.words import may_say
from shiftmap.answers.kinds.base import MatchSettings
from shiftmap.answers.kinds.column import read_in_column
from shiftmap.answers.normalize import DRESSING, has_words, normalize
from shiftmap.answers.numbers.canonical import are_within, is_whole_number, read_last_number
from shiftmap.answers.patterns import search_each
from shiftmap.answers.reading import read_answers
from shiftmap.answers.rows import (
    apply_where,
    contains_each,
    null_as_false,
    patch_rows,
    repeat_value,
    set_null,
    test_where,
)
from shiftmap.core.options import DEFAULT_TOLERANCE
from shiftmap.core.schema import FLAG, Flag

# Letters whose lower case is all that a case-insensitive match makes of them.
_LITERAL = r"\A[a-zA-Z0-9 À-ÖØ-öø-ÿЀ-џ\u3041-\u30fa\u4e00-\u9fff\uac00-\ud7a3]+\z"


class Metric(NamedTuple):
    """One way to match outputs with expected values."""

    # Expected values to a frame with at least `key`, their canonical form.
    prepare: Callable[[pl.Series], pl.DataFrame]
    # Rows of that frame, `expected`, `output` and `input` to `passed` and `answer`, and perhaps
    # `near`, `unsure`, or a `flag` for rows that cannot be scored.
    judge: Callable[[pl.DataFrame, MatchSettings], pl.DataFrame]
    # Which of these wrong rows, with their `answer`, fail only on format.
    near: Callable[[pl.DataFrame, MatchSettings], pl.Series] | None


def _key_by(canonical: Callable[[pl.Series], pl.Series]) -> Callable[[pl.Series], pl.DataFrame]:
    return lambda expected: canonical(expected).to_frame("key")


def _trim(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars()


def _read_number(texts: pl.Series) -> pl.Series:
    return apply_where(~is_whole_number(texts), texts, read_last_number)


def _match_exact(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    answers = _trim(rows["output"])
    return pl.DataFrame({"passed": answers == rows["key"], "answer": answers})


def _match_normalized(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    answers = normalize(rows["output"])
    return pl.DataFrame({"passed": answers == rows["key"], "answer": answers})


def _match_contains(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    words = normalize(rows["output"])
    passed = has_words(words, rows["key"])
    return pl.DataFrame({"passed": passed, "answer": rows["key"].zip_with(passed, words)})


def _match_numeric(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    answers = read_last_number(rows["output"])
    flags = repeat_value(None, rows.height, FLAG).set(rows["key"].is_null(), Flag.NO_NUMBER.value)
    tolerance = DEFAULT_TOLERANCE if settings.tolerance is None else settings.tolerance
    passed = are_within(answers, rows["key"], tolerance)
    return pl.DataFrame({"passed": passed, "answer": answers, "flag": flags})


def _match_regex(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    outputs, patterns = rows["output"], rows["key"]
    # Compiling costs far more than matching, and plain words need neither.
    literal = null_as_false(patterns.str.contains(_LITERAL))
    matches, flags = search_each(outputs, set_null(patterns, literal))
    words = patterns.filter(literal).str.to_lowercase()
    passed = apply_where(
        literal,
        outputs,
        lambda subset: contains_each(subset.str.to_lowercase(), words),
        matches.is_not_null(),
    )
    return pl.DataFrame({"passed": passed, "answer": read_answers(outputs), "flag": flags})


def _passes_auto(rows: pl.DataFrame, settings: MatchSettings) -> pl.Series:
    keys = read_in_column(rows["expected"], settings.column)
    return match_auto(rows.select("output", "input", "expected").hstack(keys), settings)["passed"]


def _words_pass_auto(rows: pl.DataFrame, settings: MatchSettings) -> pl.Series:
    # Most wrong answers share nothing with the expected words, and need no second reading.
    may = may_say(rows["answer"], rows["key"]) | ~is_just_words(rows["expected"])
    may |= rows["output"].str.contains("\\", literal=True)  # JSON may spell letters as escapes
    return patch_rows(may, may, lambda: _passes_auto(rows.filter(may), settings))


def _matches_undressed(rows: pl.DataFrame, _: MatchSettings) -> pl.Series:
    bare = rows["output"].str.strip_chars(DRESSING)
    dressed = (bare != rows["output"]) & ~rows["key"].str.contains(_LITERAL)
    patterns = rows["key"].filter(dressed)
    return test_where(
        dressed, bare, lambda subset: search_each(subset, patterns)["found"].is_not_null()
    )


METRICS = {
    "auto": Metric(read_expected, match_auto, None),
    "exact": Metric(_key_by(_trim), _match_exact, _passes_auto),
    "normalized": Metric(_key_by(normalize), _match_normalized, _words_pass_auto),
    "contains": Metric(_key_by(normalize), _match_contains, _words_pass_auto),
    "numeric": Metric(_key_by(_read_number), _match_numeric, _passes_auto),
    "regex": Metric(_key_by(lambda patterns: patterns), _match_regex, _matches_undressed),
}
