"""Reading the number that an output gives as its answer, however it is written."""

import polars as pl

from shiftmap.answers.formal import canonical_formula
from shiftmap.answers.marks import (
    CLOSING,
    IN_SENTENCE,
    MARK,
    OPENING,
    has_mark,
    is_pleasantry,
    marked_statement,
    without_pleasantries,
)
from shiftmap.answers.numbers.canonical import (
    DIGIT,
    UNSIGNED,
    within,
)
from shiftmap.answers.numbers.notation import (
    NUMBER_WORD,
    SUFFIX,
    VALUE,
    in_digits,
    parsed,
    plain_notation,
    unparsed,
)
from shiftmap.answers.rows import (
    EDGE,
    first_match,
    first_of,
    holds,
    last_match,
    nulls,
    patched,
    rewritten,
    sure,
    where,
)
from shiftmap.core.options import DEFAULT_TOLERANCE

_ABOUT = r"(?:(?i:about|approximately|approx\.|around|roughly|exactly|[a-z] ?=)|[≈~€£¥₹]|\\\$)?"
_STARTS_NUMBER = rf"(?:[-−–]?\\?[$€£¥₹]?\.?[{DIGIT}]|-?\\[a-z]|{NUMBER_WORD})"
_AT_MARK = rf"{MARK}{OPENING}{_ABOUT}{OPENING}{_STARTS_NUMBER}(?:{IN_SENTENCE})*"
# An output may give its number first, alone or as the only thing in bold, and then explain.
_ANSWER_FIRST = (
    r"\A(?:[\s*$]*-?[0-9][0-9,.]*[%*$ ]*(?:[a-z]+[*.]*)?\r?\n\s*\n"
    r"|[^\n*.]*\*\*[-$]*[0-9][^*\n:]*\*\*[^*=]*\z)"
)
_LAST_LINE = rf"[^\n]*[{DIGIT}][^{DIGIT}]*$"
_ASIDE_HINT = r"[(=≈*]|[.!?。] ?[^0-9]|n['’]t|not|because|since|which|, as | or |etween"
_REASON = rf"([0-9].*?)(?:,? (?:because|since|which)|, as){EDGE}.*"
_ASIDES = (
    (r"^.*\*\*([^*a-zA-Z]*[0-9][^*:]*)\*\*[^*=]*$", "$1"),
    (r"(?s)^.*[.!?。](?:\s|\*\* )(.*[0-9])", "$1"),  # earlier sentences
    (rf"{EDGE}(?:not|rather than|instead of) {OPENING}{VALUE}|n['’]t {VALUE}", ""),
    (rf"(?i)between {OPENING}{VALUE}{CLOSING} and {OPENING}{VALUE}", ""),
    (_REASON, "$1"),
    (r"([0-9][^(]*?) \([^()]*\)", "$1"),
    (r"^.*(?:[=≈]|\\approx)([^=≈]*[0-9])", f"{MARK}$1"),
)
# Two plain numbers. "1/4 or 25%" says one thing twice.
_HEDGE = (
    rf"(?:^|[^/0-9.])[0-9][0-9.]*{CLOSING},? or (?:maybe |possibly )?"
    rf"{OPENING}-?[0-9][0-9.]*(?:[^/%0-9.]|\.?$)"
)
_WORD = r"(?:^|[^\\a-zA-Z])[a-zA-Z]{3}|[\u0400-\u1fff\u3040-\ud7ff]"
_FORMULA = (
    r"[√π∞±]|\\(?:sqrt|pi|infty|pm|frac|log|ln|sin|cos|tan|binom|arc|[gl]e)|[≤≥]"
    r"|[0-9)}xyn]\^|(?-u:\b)[a-e](?:\^|/[0-9])|[0-9][abexyzni](?-u:\b)"
    r"|[0-9a-z)] ?[-+*<>:] ?[0-9(]|[0-9] ?[-+] ?[a-z](?-u:\b)"
    r"|[0-9], +-?[0-9]|[(\[]-?[0-9]+,-?[0-9]{1,2}[)\]]"
)
# Among words too, the number that would be read may be only part of the answer: "3√2 metres".
_PART = r"(?:[0-9]* ?(?:\\sqrt|√) ?[{(]?[0-9]+|[0-9][0-9.]* ?(?:\\pi|π|\\overline)|matrix\})"
_ONLY_PART = (
    rf"^{MARK}[^0-9]*{_PART}|^[^{MARK}]*{_PART}[^0-9]*$|^{MARK}[ $]*-?[0-9.]+ and -?[0-9.]+[ $]*$"
)
# Such a number most often repeats the question: "she sells 7 dozen in 4 weeks".
_SETTING = rf"(?:{EDGE}(?:in|after|over|for|within|during|per|every|out of|the|all|on) )?"
_DUST = 5e-4


def read_quantity(texts: pl.Series, questions: pl.Series | None = None) -> pl.DataFrame:
    """The answer in each marked text, as `parsed` gives it. A formula is no number."""
    statement = where(has_mark(texts), texts, _at_mark, nulls(texts))
    statement = plain_notation(where(statement.is_null(), texts, _concluding, statement))
    statement = where(statement.str.contains(_ASIDE_HINT), statement, _without_asides)
    read = parsed(_chosen(statement, questions))
    formula = holds(~statement.str.contains(_WORD), statement, lambda it: it.str.contains(_FORMULA))
    formula |= holds(statement.str.contains(r"[\\√π]| and "), statement, _is_only_part)
    return patched(
        read,
        formula,
        lambda: unparsed(canonical_formula(statement.filter(formula).str.strip_chars(MARK))),
    )


def _is_only_part(statements: pl.Series) -> pl.Series:
    return statements.str.contains(_ONLY_PART)


def _at_mark(texts: pl.Series) -> pl.Series:
    """The last marked statement that opens with a number, else the last if it holds one."""

    def opening(some: pl.Series) -> pl.Series:
        found = last_match(some, _AT_MARK, 0)
        return where(~found.str.contains(f"^[^a-zA-Z]*[{DIGIT}]"), found, in_digits)

    def holding(some: pl.Series) -> pl.Series:
        found = marked_statement(some)
        return found.set(~found.str.contains(f"[{DIGIT}]"), None)

    return first_of(texts, (opening, holding))


def _concluding(texts: pl.Series) -> pl.Series:
    steps = (
        lambda some: first_match(some, _ANSWER_FIRST).str.replace_all("\n", " ", literal=True),
        _last_line,
        lambda some: in_digits(some.str.strip_chars().str.extract(r"[^\n]*$", 0)),
    )
    return first_of(texts, steps)


def _last_line(texts: pl.Series) -> pl.Series:
    """The last line with a digit in it, passing over an offer of more help."""
    line = texts.str.extract(_LAST_LINE, 0)
    offer = is_pleasantry(line)
    return where(offer, texts, lambda it: without_pleasantries(it).str.extract(_LAST_LINE, 0), line)


def _without_asides(statements: pl.Series) -> pl.Series:
    kept = rewritten(statements, _ASIDES)
    return kept.set(kept.str.contains(_HEDGE), None)


def _chosen(statements: pl.Series, questions: pl.Series | None) -> pl.Series:
    """The number right after a mark. Otherwise the last, passing over those that set the scene."""
    numbers = statements.str.extract_all(VALUE + SUFFIX)
    chosen = numbers.list.last()
    several = sure(numbers.list.len() > 1)

    def position() -> pl.Series:
        some = statements.filter(several)
        asked = nulls(some) if questions is None else questions.filter(several)
        return _least_given(some, asked).set(has_mark(some), 0)

    return patched(
        chosen, several, lambda: numbers.filter(several).list.get(position(), null_on_oob=True)
    )


def _least_given(statements: pl.Series, questions: pl.Series) -> pl.Series:
    """The position of the last number that is not the question's own, nor part of the setting."""
    written = statements.str.extract_all(_SETTING + VALUE).to_frame("text").with_row_index("row")
    given = questions.str.extract_all(UNSIGNED).to_frame("digits").with_row_index("row")
    given = given.explode("digits", empty_as_null=True).unique().with_columns(given=2)
    text = pl.col("text")
    in_setting = text.str.contains("^[a-z]") & ~text.str.contains("^in [12][0-9]{3}$")
    return (
        written.explode("text", empty_as_null=True)
        .with_columns(digits=text.str.extract(UNSIGNED, 0))
        .join(given, on=["row", "digits"], how="left", maintain_order="left")
        .with_columns(doubt=pl.col("given").fill_null(0) + in_setting)
        .group_by("row", maintain_order=True)
        .agg(position=pl.len() - 1 - pl.col("doubt").reverse().arg_min())["position"]
    )


def judge_quantity(
    read: pl.DataFrame, wanted: pl.DataFrame, tolerance: float | None
) -> pl.DataFrame:
    """`passed` and `answer`, for what `read_quantity` gave against `key`, `other` and `unit`."""
    answer, key = read["answer"], wanted["key"]
    passed = _close(answer, key, tolerance)
    if read["other"].count() or wanted["other"].count():
        as_other = _close(read["other"], key, tolerance)
        as_other |= read["other"].is_null() & _close(answer, wanted["other"], tolerance)
        answer, passed = key.zip_with(as_other & ~passed, answer), passed | as_other
    other_unit = sure(read["unit"] != wanted["unit"])
    answer = patched(answer, other_unit, lambda: (answer + " " + read["unit"]).filter(other_unit))
    return pl.DataFrame({"passed": passed & ~other_unit, "answer": answer})


def _close(answers: pl.Series, keys: pl.Series, tolerance: float | None) -> pl.Series:
    if tolerance is not None:
        return within(answers, keys, tolerance)
    close = within(answers, keys, DEFAULT_TOLERANCE)
    # The default tolerance is there for rounding. It must not make 0.002 equal to 0.009.
    inexact = close & (answers != keys).fill_null(False)
    return where(inexact, answers, lambda some: _is_rounding(some, keys.filter(inexact)), close)


def _is_rounding(answers: pl.Series, keys: pl.Series) -> pl.Series:
    given, wanted = answers.cast(pl.Float64), keys.cast(pl.Float64)
    steps = pl.DataFrame({"a": _last_place(answers), "b": _last_place(keys)}).max_horizontal()
    gap = (given - wanted).abs()
    truncated = keys.str.starts_with(pl.lit(answers)) | answers.str.starts_with(pl.lit(keys))
    rounded = (gap <= steps * 0.5001) | truncated
    # 2.005 is another number than 2, where 17.9999 is only arithmetic's dust.
    rounded &= (steps < 1) | (gap <= _DUST)
    return rounded & (gap <= wanted.abs() * 0.05) | (gap <= wanted.abs() * 1e-9)


def _last_place(numbers: pl.Series) -> pl.Series:
    decimals = numbers.str.extract(r"\.([0-9]+)").str.len_bytes().fill_null(0)
    exponent = numbers.str.extract(r"e\+?(-?[0-9]+)").cast(pl.Float64).fill_null(0)
    return 10.0 ** (exponent - decimals)
