"""Reading the number that an output gives as its answer, however it is written."""

import polars as pl

from shiftmap.core.policy import Policy
from shiftmap.scoring.formal import LATEX_TEXT, canonical_formula
from shiftmap.scoring.marks import (
    CLOSING,
    IN_SENTENCE,
    MARK,
    OPENING,
    has_mark,
    is_pleasantry,
    marked_statement,
    without_pleasantries,
)
from shiftmap.scoring.normalize import compatible
from shiftmap.scoring.numbers import (
    DIGIT,
    SIGN,
    UNSIGNED,
    canonical_number,
    number_text,
    plain_digits,
    within,
)
from shiftmap.scoring.rows import (
    EDGE,
    first_match,
    first_of,
    holds,
    last_match,
    nulls,
    patched,
    rewritten,
    where,
)

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
    " sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {word: 20 + 10 * step for step, word in enumerate(_TENS.split())}
NUMBER_WORD = rf"{EDGE}(?i:{'|'.join(_WORDS)}){EDGE}"
_SPELT = {
    f"<{tens}>{gap}<{ones}>": str(_WORDS[tens] + _WORDS[ones])
    for tens in _TENS.split()
    for ones in _SMALL.split()[1:10]
    for gap in " -"
} | {f"<{word}>": str(value) for word, value in _WORDS.items()}

_SCALES = {"%": 0.01, "percent": 0.01, "hundred": 1e2, "thousand": 1e3, "million": 1e6}
_SCALES |= {"billion": 1e9, "trillion": 1e12, "万": 1e4, "億": 1e8, "亿": 1e8}
# Only units that could be taken for one another: 5 g is not 5 kg.
_UNIT_NAMES = (
    "mg milligram|g gram|kg kilogram|lb pound|oz ounce|mm millimeter millimetre"
    "|cm centimeter centimetre|m meter metre|km kilometer kilometre|inch inche|ft foot feet"
    "|yd yard|mi mile|ml milliliter millilitre|l liter litre|ms millisecond|s sec second"
    "|min minute|h hr hour|day|week|month|yr year|am a.m|pm p.m|°c celsius|°f fahrenheit"
    "|kb|mb|gb|tb|bc bce|ad ce"
)
_UNITS = {
    name + plural: names.split()[0]
    for names in _UNIT_NAMES.split("|")
    for name in names.split()
    for plural in ("", "s")[: 1 + (len(name) > 1)]
}

_VALUE = rf"{SIGN}(?:(?:[0-9]+ )?[0-9]+/[0-9]+|{UNSIGNED})"
_SUFFIX = r"(?: ?(?:%|[万億亿]|[ap]\.m|°?[a-zA-Z]+))?"
_PARTS = (
    rf"^(?P<sign>-?)[$€£¥₹]?(?:(?:(?P<whole>[0-9]+) )?(?P<top>[0-9]+)/(?P<bottom>[0-9]+)"
    rf"|(?P<plain>{UNSIGNED})) ?(?P<suffix>.*)"
)
_NOTATION_HINT = r"[^\n\x1e -\[\]_-z]|[0-9][ .][0-9]{3}|[0-9],[0-9]{1,2}(?:[^0-9]|$)|[0-9] / "
_NOTATION = (
    (LATEX_TEXT, " $1"),
    (r"\\[ ;!]|~|\u00a0| {2,}", " "),
    (r"\\%", "%"),
    (r"\^\{?\\circ\}? ?", "°"),
    (r"\\[dt]?frac ?(?:\{(-?[0-9]+)\}|([0-9])) ?(?:\{([0-9]+)\}|([0-9]))", " $1$2/$3$4"),
    (rf"(?:{EDGE}[cmk]?m|ft|in|/s|units?)\^\{{?[23]\}}?", "square"),
    (r"(^|[^0-9 ] ?)- +([0-9]+/)", "$1-$2"),
    (r"([0-9]) (?: |(/) )([0-9])", "$1 $2$3"),
    (r"([0-9]) /([0-9])", "$1/$2"),
    (r" ?(?:\\times|\\cdot|[×x*]) ?10\^[{(]?([-+]?[0-9]+)[})]?", "e$1"),
    # As much of the world writes them: 1 250 000, 1.250.000, 1.250,50 and 12,5.
    (rf"({EDGE}[0-9]{{1,3}}) ([0-9]{{3}})(?: ([0-9]{{3}}))?{EDGE}", "$1$2$3"),
    (r"([0-9])\.([0-9]{3})\.([0-9]{3})", "$1$2$3"),
    (r"([0-9])\.([0-9]{3},[0-9])", "$1$2"),
    (r"((?:^|[^0-9,(\[{])[0-9]+),([0-9]{1,2}(?:[^0-9,]|$))", "$1.$2"),
)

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
    (rf"{EDGE}(?:not|rather than|instead of) {OPENING}{_VALUE}|n['’]t {_VALUE}", ""),
    (rf"(?i)between {OPENING}{_VALUE}{CLOSING} and {OPENING}{_VALUE}", ""),
    (_REASON, "$1"),
    (r"([0-9][^(]*?) \([^()]*\)", "$1"),
    (r"^.*(?:[=≈]|\\approx)([^=≈]*[0-9])", f"{MARK}$1"),
)
_HEDGE = rf"(?:^|[^/0-9.])[0-9][0-9.]*{CLOSING},? or (?:maybe |possibly )?{OPENING}-?[0-9][0-9.]*(?:[^/%0-9.]|$)"
_WORD = r"(?:^|[^\\a-zA-Z])[a-zA-Z]{3}|[\u0400-\u1fff\u3040-\ud7ff]"
_FORMULA = (
    r"[√π∞±]|\\(?:sqrt|pi|infty|pm|frac|log|ln|sin|cos|tan|binom)|[0-9)}xyn]\^|[0-9][xyni](?-u:\b)"
    r"|[0-9a-z)] ?[-+*<>:] ?[0-9(]|[0-9] ?[-+] ?[a-z](?-u:\b)|[0-9], +-?[0-9]|[(\[]-?[0-9]+,-?[0-9]{1,2}[)\]]"
)
# Such a number most often repeats the question: "she sells 7 dozen in 4 weeks".
_SETTING = rf"(?:{EDGE}(?:in|after|over|for|within|during|per|every|out of|the|all|on) )?"

_LONE = (
    rf"\A{OPENING}[€£¥₹]?{_VALUE}(?: ?(?:%|°[CF]?|[万億亿]|[ap]\.m\.|[mgsLh]|[a-z]{{2}})"
    rf"| (?:[a-z/]+|[A-Z]{{1,3}})(?:\^?[23²³])?(?: [a-z]+)?)?{CLOSING}\.?\s*\z"
)


def is_quantity(texts: pl.Series) -> pl.Series:
    """Whether each text is one number, with at most a unit. With a leading zero it is a code."""
    spelt = where(texts.str.contains(rf"^{NUMBER_WORD}(?:-{NUMBER_WORD})?$"), texts, _in_digits)
    lone = _plain_notation(spelt).str.contains(_LONE)
    return lone & ~texts.str.contains(rf"^0[0-9]|[0-9](?:st|nd|rd|th){EDGE}|^[0-9]{{3}}0s")


def read_quantity(texts: pl.Series, questions: pl.Series | None = None) -> pl.DataFrame:
    """From each marked text: `answer`, its `unit`, and its `other` reading, as 0.35 is of 35%."""
    statement = where(has_mark(texts), texts, _at_mark, nulls(texts))
    statement = _plain_notation(where(statement.is_null(), texts, _concluding, statement))
    statement = where(statement.str.contains(_ASIDE_HINT), statement, _without_asides)
    read = _parsed(_chosen(statement, questions))
    formula = holds(~statement.str.contains(_WORD), statement, lambda it: it.str.contains(_FORMULA))
    return patched(
        read,
        formula,
        lambda: _only(canonical_formula(statement.filter(formula).str.strip_chars(MARK))),
    )


def _at_mark(texts: pl.Series) -> pl.Series:
    """The last marked statement that opens with a number, else the last if it holds one."""

    def opening(some: pl.Series) -> pl.Series:
        found = last_match(some, _AT_MARK, 0)
        return where(~found.str.contains(f"^[^a-zA-Z]*[{DIGIT}]"), found, _in_digits)

    def holding(some: pl.Series) -> pl.Series:
        found = marked_statement(some)
        return found.set(~found.str.contains(f"[{DIGIT}]"), None)

    return first_of(texts, (opening, holding))


def _concluding(texts: pl.Series) -> pl.Series:
    def last_line(some: pl.Series) -> pl.Series:
        line = some.str.extract(_LAST_LINE, 0)
        again = lambda it: without_pleasantries(it).str.extract(_LAST_LINE, 0)  # noqa: E731
        return where(is_pleasantry(line), some, again, line)

    steps = (
        lambda some: first_match(some, _ANSWER_FIRST).str.replace_all("\n", " ", literal=True),
        last_line,
        lambda some: _in_digits(some.str.strip_chars().str.extract(r"[^\n]*$", 0)),
    )
    return first_of(texts, steps)


def _in_digits(texts: pl.Series) -> pl.Series:
    lower = texts.str.to_lowercase().str.replace_all(rf"{EDGE}(?:no|the|this|which) one{EDGE}", "")
    return lower.str.replace_all(NUMBER_WORD, "<$0>").str.replace_many(_SPELT, leftmost=True)


def _plain_notation(texts: pl.Series) -> pl.Series:
    odd = texts.str.contains(_NOTATION_HINT)
    return where(odd, texts, lambda some: rewritten(compatible(plain_digits(some)), _NOTATION))


def _without_asides(statements: pl.Series) -> pl.Series:
    kept = rewritten(statements, _ASIDES)
    return kept.set(kept.str.contains(_HEDGE), None)


def _chosen(statements: pl.Series, questions: pl.Series | None) -> pl.Series:
    """The number right after a mark. Otherwise the last, passing over those that set the scene."""
    numbers = statements.str.extract_all(_VALUE + _SUFFIX)
    first = has_mark(statements).fill_null(False)
    chosen = numbers.list.last()
    several = (numbers.list.len() > 1).fill_null(False)
    chosen = patched(chosen, several & first, lambda: numbers.filter(several & first).list.first())
    open_ = several & ~first

    asked = nulls(statements) if questions is None else questions
    return patched(
        chosen,
        open_,
        lambda: numbers.filter(open_).list.get(
            _least_given(statements.filter(open_), asked.filter(open_)), null_on_oob=True
        ),
    )


def _least_given(statements: pl.Series, questions: pl.Series) -> pl.Series:
    """The position of the last number that is not the question's own, nor part of the setting."""
    written = statements.str.extract_all(_SETTING + _VALUE).to_frame("text").with_row_index("row")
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


def _only(answers: pl.Series) -> pl.DataFrame:
    nothing = nulls(answers)
    return pl.DataFrame({"answer": answers, "other": nothing, "unit": nothing})


def _parsed(written: pl.Series) -> pl.DataFrame:
    simple = _only(canonical_number(written))
    rest = simple["answer"].is_null() & written.is_not_null()
    rest |= written.str.contains(r"\.[0-9]{2}0$").fill_null(False)
    return patched(simple, rest, lambda: _parsed_in_full(written.filter(rest)))


def _parsed_in_full(written: pl.Series) -> pl.DataFrame:
    parts = written.str.extract_groups(_PARTS).struct.unnest()
    whole, top, bottom = (parts[name].cast(pl.Float64) for name in ("whole", "top", "bottom"))
    size = parts["plain"].fill_null(number_text(whole.fill_null(0) + top / bottom))
    number = canonical_number(parts["sign"] + size)
    suffix = parts["suffix"].str.to_lowercase()
    scale = suffix.replace_strict(_SCALES, default=None, return_dtype=pl.Float64)
    # Nobody writes 70.000 for seventy, so the full stop may be setting off thousands.
    grouped = parts["plain"].str.contains(r"^[1-9][0-9]{0,2}\.[0-9]{2}0$").fill_null(False)
    scale = scale.set(grouped & scale.is_null(), 1e3)
    scaled = number_text((number.cast(pl.Float64, strict=False) * scale).round_sig_figs(14))
    multiplied = ((scale > 1) & ~grouped).fill_null(False)
    return pl.DataFrame(
        {
            "answer": scaled.zip_with(multiplied, number),
            "other": number.zip_with(multiplied, scaled),
            "unit": suffix.replace_strict(_UNITS, default=None, return_dtype=pl.String),
        }
    )


def judge_quantity(read: pl.DataFrame, wanted: pl.DataFrame, tolerance: float) -> pl.DataFrame:
    """`passed` and `answer`, for what `read_quantity` gave against `key`, `other` and `unit`."""
    answer, key = read["answer"], wanted["key"]
    passed = _close(answer, key, tolerance)
    if read["other"].count() or wanted["other"].count():
        as_other = _close(read["other"], key, tolerance)
        as_other |= read["other"].is_null() & _close(answer, wanted["other"], tolerance)
        answer, passed = key.zip_with(as_other & ~passed, answer), passed | as_other
    other_unit = (read["unit"] != wanted["unit"]).fill_null(False)
    answer = patched(answer, other_unit, lambda: (answer + " " + read["unit"]).filter(other_unit))
    return pl.DataFrame({"passed": passed & ~other_unit, "answer": answer})


def _close(answers: pl.Series, keys: pl.Series, tolerance: float) -> pl.Series:
    close = within(answers, keys, tolerance)
    if tolerance != Policy.tolerance:
        return close
    # The default tolerance is there for rounding. It must not make 0.002 equal to 0.009.
    inexact = close & (answers != keys).fill_null(False)
    return where(inexact, answers, lambda some: _is_rounding(some, keys.filter(inexact)), close)


def _is_rounding(answers: pl.Series, keys: pl.Series) -> pl.Series:
    given, wanted = answers.cast(pl.Float64), keys.cast(pl.Float64)
    steps = pl.DataFrame({"a": _last_place(answers), "b": _last_place(keys)}).max_horizontal()
    gap = (given - wanted).abs()
    rounded = (
        (gap <= steps * 0.5001) | keys.str.starts_with(answers) | answers.str.starts_with(keys)
    )
    return rounded & (gap <= wanted.abs() * 0.05) | (gap <= wanted.abs() * 1e-9)


def _last_place(numbers: pl.Series) -> pl.Series:
    decimals = numbers.str.extract(r"\.([0-9]+)").str.len_bytes().fill_null(0)
    exponent = numbers.str.extract(r"e\+?(-?[0-9]+)").cast(pl.Float64).fill_null(0)
    return 10.0 ** (exponent - decimals)
