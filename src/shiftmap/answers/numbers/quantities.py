"""Reading the number that an output gives as its answer, however it is written."""

import polars as pl

from shiftmap.answers.formal import normalize_formula
from shiftmap.answers.marks import (
    CLOSING,
    IN_SENTENCE,
    MARK,
    OPENING,
    drop_pleasantries,
    find_statement,
    has_mark,
    is_pleasantry,
)
from shiftmap.answers.numbers.canonical import DIGIT, UNSIGNED, are_within
from shiftmap.answers.numbers.notation import (
    SUFFIX,
    VALUE,
    normalize_notation,
    parse_quantity,
    wrap_answers,
)
from shiftmap.answers.numbers.words import NUMBER_WORD, spell_in_digits
from shiftmap.answers.prose import find_opening_answer
from shiftmap.answers.rows import (
    EDGE,
    apply_where,
    contains_each,
    find_first,
    find_last_match,
    find_rare_match,
    make_nulls,
    null_as_false,
    patch_rows,
    rewrite,
    search_where,
    test_where,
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

_ASKS_YEAR = r"\A(?:[Ww]hen [^.\n]*|[^.\n]*[Ww]h(?:at|ich) year[^.\n]*)\z"
_ASKS_COUNT = r"\A[Hh]ow many (\S+) [^0-9.\n]*\z"
_YEAR = rf"{EDGE}[12][0-9]{{3}}{EDGE}"
_SMALL_NUMBER = rf"{EDGE}[0-9]{{1,3}}(?:st|nd|rd|th)?{EDGE}"


def read_quantity(texts: pl.Series, questions: pl.Series | None = None) -> pl.DataFrame:
    """Read the number in each marked text, as `parse_quantity` gives it. A formula is none."""
    statement = apply_where(has_mark(texts), texts, _find_at_mark, make_nulls(texts))
    statement = normalize_notation(
        apply_where(statement.is_null(), texts, _find_conclusion, statement)
    )
    statement = apply_where(statement.str.contains(_ASIDE_HINT), statement, _drop_asides)
    read = parse_quantity(_choose_number(statement, questions))
    formula = search_where(~statement.str.contains(_WORD), statement, _FORMULA)
    formula |= test_where(statement.str.contains(r"[\\√π]| and "), statement, _is_only_part)
    return patch_rows(
        read,
        formula,
        lambda: wrap_answers(normalize_formula(statement.filter(formula).str.strip_chars(MARK))),
    )


def _is_only_part(statements: pl.Series) -> pl.Series:
    return statements.str.contains(_ONLY_PART)


def _find_at_mark(texts: pl.Series) -> pl.Series:
    """The last marked statement that opens with a number, else the last if it holds one."""

    def find_opening(subset: pl.Series) -> pl.Series:
        statement = find_last_match(subset, _AT_MARK, 0)
        return apply_where(
            ~statement.str.contains(f"^[^a-zA-Z]*[{DIGIT}]"), statement, spell_in_digits
        )

    def find_holding(subset: pl.Series) -> pl.Series:
        statement = find_statement(subset)
        return statement.set(~statement.str.contains(f"[{DIGIT}]"), None)

    return find_first(texts, (find_opening, find_holding))


def _find_conclusion(texts: pl.Series) -> pl.Series:
    steps = (
        lambda subset: find_rare_match(subset, _ANSWER_FIRST).str.replace_all(
            "\n", " ", literal=True
        ),
        _find_last_line,
        lambda subset: spell_in_digits(subset.str.strip_chars().str.extract(r"[^\n]*$", 0)),
    )
    return find_first(texts, steps)


def _find_last_line(texts: pl.Series) -> pl.Series:
    """The last line with a digit in it, passing over an offer of more help."""
    line = texts.str.extract(_LAST_LINE, 0)
    offer = is_pleasantry(line)
    return apply_where(
        offer, texts, lambda subset: drop_pleasantries(subset).str.extract(_LAST_LINE, 0), line
    )


def _drop_asides(statements: pl.Series) -> pl.Series:
    kept = rewrite(statements, _ASIDES)
    return kept.set(kept.str.contains(_HEDGE), None)


def _choose_number(statements: pl.Series, questions: pl.Series | None) -> pl.Series:
    """The number right after a mark. Otherwise the last, passing over those that set the scene."""
    numbers = statements.str.extract_all(VALUE + SUFFIX)
    chosen = numbers.list.last()
    several = null_as_false(numbers.list.len() > 1)

    def position() -> pl.Series:
        subset = statements.filter(several)
        asked = make_nulls(subset) if questions is None else questions.filter(several)
        return _locate_answer(subset, asked).set(has_mark(subset), 0)

    return patch_rows(
        chosen, several, lambda: numbers.filter(several).list.get(position(), null_on_oob=True)
    )


def _locate_answer(statements: pl.Series, questions: pl.Series) -> pl.Series:
    """The position of the last number that is not the question's own, nor part of the setting."""
    written = statements.str.extract_all(_SETTING + VALUE).to_frame("text").with_row_index("row")
    asked = questions.str.extract_all(UNSIGNED).to_frame("digits").with_row_index("row")
    asked = asked.explode("digits", empty_as_null=True).unique().with_columns(asked=2)
    text = pl.col("text")
    in_setting = text.str.contains("^[a-z]") & ~text.str.contains("^in [12][0-9]{3}$")
    return (
        written.explode("text", empty_as_null=True)
        .with_columns(digits=text.str.extract(UNSIGNED, 0))
        .join(asked, on=["row", "digits"], how="left", maintain_order="left")
        .with_columns(doubt=pl.col("asked").fill_null(0) + in_setting)
        .group_by("row", maintain_order=True)
        .agg(position=pl.len() - 1 - pl.col("doubt").reverse().arg_min())["position"]
    )


def match_quantity(
    read: pl.DataFrame, wanted: pl.DataFrame, tolerance: float | None
) -> pl.DataFrame:
    """Match what `read_quantity` gave with `key`, `other` and `unit`, as `passed` and `answer`."""
    answer, key = read["answer"], wanted["key"]
    passed = _are_close(answer, key, tolerance)
    if read["other"].count() or wanted["other"].count():
        as_other = _are_close(read["other"], key, tolerance)
        as_other |= read["other"].is_null() & _are_close(answer, wanted["other"], tolerance)
        answer, passed = key.zip_with(as_other & ~passed, answer), passed | as_other
    other_unit = null_as_false(read["unit"] != wanted["unit"])
    answer = patch_rows(
        answer, other_unit, lambda: (answer + " " + read["unit"]).filter(other_unit)
    )
    return pl.DataFrame({"passed": passed & ~other_unit, "answer": answer})


def _are_close(answers: pl.Series, keys: pl.Series, tolerance: float | None) -> pl.Series:
    if tolerance is not None:
        return are_within(answers, keys, tolerance)
    close = are_within(answers, keys, DEFAULT_TOLERANCE)
    # The default tolerance is there for rounding. It must not make 0.002 equal to 0.009.
    inexact = close & (answers != keys).fill_null(False)
    return apply_where(
        inexact, answers, lambda subset: _is_rounding(subset, keys.filter(inexact)), close
    )


def _is_rounding(answers: pl.Series, keys: pl.Series) -> pl.Series:
    stated, wanted = answers.cast(pl.Float64), keys.cast(pl.Float64)
    steps = pl.DataFrame({"a": _last_place_of(answers), "b": _last_place_of(keys)}).max_horizontal()
    gap = (stated - wanted).abs()
    truncated = keys.str.starts_with(pl.lit(answers)) | answers.str.starts_with(pl.lit(keys))
    rounded = (gap <= steps * 0.5001) | truncated
    # 2.005 is another number than 2, where 17.9999 is only arithmetic's dust.
    rounded &= (steps < 1) | (gap <= _DUST)
    return rounded & (gap <= wanted.abs() * 0.05) | (gap <= wanted.abs() * 1e-9)


def _last_place_of(numbers: pl.Series) -> pl.Series:
    decimals = numbers.str.extract(r"\.([0-9]+)").str.len_bytes().fill_null(0)
    exponent = numbers.str.extract(r"e\+?(-?[0-9]+)").cast(pl.Float64).fill_null(0)
    return 10.0 ** (exponent - decimals)


def cut_to_leading_fact(texts: pl.Series, questions: pl.Series) -> pl.Series:
    """Cut each marked text to its opening, where that gives the year or count asked for.

    A fact is given first and then talked about, where a sum's answer comes after its working.
    """
    asks = questions.str.contains(f"{_ASKS_YEAR}|{_ASKS_COUNT}")
    plain = test_where(asks, texts, lambda subset: ~(has_mark(subset) | subset.str.contains("=")))
    return apply_where(
        plain, texts, lambda subset: _cut_to_opening(subset, questions.filter(plain))
    )


def _cut_to_opening(texts: pl.Series, questions: pl.Series) -> pl.Series:
    opening = find_opening_answer(texts)
    dates = null_as_false(questions.str.contains(_ASKS_YEAR) & opening.str.contains(_YEAR))
    # Where the things are named again later, the opening may be only a first step.
    things = questions.str.extract(_ASKS_COUNT)
    counts = contains_each(opening, things) & ~contains_each(
        texts.str.strip_prefix(opening), things
    )
    counts &= null_as_false(opening.str.contains(f"[0-9]|{NUMBER_WORD}"))
    opening = apply_where(dates, opening, lambda subset: subset.str.replace_all(_SMALL_NUMBER, ""))
    return opening.zip_with(dates | counts, texts)
