"""Numbers and formulas, which are compared by their value."""

import polars as pl

from shiftmap.answers.kinds.base import MatchSettings
from shiftmap.answers.marks import BOX, find_statement, has_mark, mark_answers
from shiftmap.answers.numbers.algebra import compare_formulas
from shiftmap.answers.numbers.canonical import are_close, format_numbers, normalize_number
from shiftmap.answers.numbers.formulas import (
    find_formula,
    normalize_formula,
    sort_members,
    write_latex,
)
from shiftmap.answers.numbers.notation import wrap_answers
from shiftmap.answers.numbers.quantities import cut_to_leading_fact, match_quantity, read_quantity
from shiftmap.answers.rows import (
    EDGE,
    apply_where,
    contains_each,
    null_as_false,
    patch_rows,
    search_where,
    test_where,
)

_ASKS_FOR_SET = (
    rf"(?i){EDGE}(?:all|both|solutions|roots|zeros|values|solve|set|factors|divisors){EDGE}"
)
_ASKS_FOR_ORDER = rf"(?i){EDGE}(?:sort|order|respectively|ascending|descending|sequence)"
_TIGHT_LIST = r"\A\$?-?[0-9]+(?:,[0-9]+)*,[0-9]{1,2}(?:,[0-9]+)*\$?\z"
_DECIMAL = r"\A-?[0-9]*\.[0-9]+(?:e-?[0-9]+)?\z"
_VARIABLE = r"(?:^|[^\\a-zA-Z])(?:[a-df-hj-zA-Z]|[ei][a-zA-Z])|matrix"
_WORDS = r"(?:^|[^\\a-zA-Z])[a-zA-Z]{2,} [a-zA-Z']{3}|\A[a-zA-Z\s]*\z|[\u0400-\u1fff\u3040-\ud7ff]"
# Algebra would take these for products, and so "dog" for "god", and 1080x1920 for 1920x1080.
_NOT_ALGEBRA = r"[0-9]x[0-9]|\A(?:\\?\{)?[^-+*/^=√(\\]*[a-zA-Z]{3}[^-+*/^=√(\\]*(?:\\\})?\z"


def match_number(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    questions, texts = rows["input"], mark_answers(rows["output"])
    facts = cut_to_leading_fact(texts, questions)
    read = read_quantity(facts, questions, with_currency=rows["unit"].count() > 0)
    matched = match_quantity(read, rows, settings.tolerance).with_columns(unsure=False)
    # 2^{10} is a number too. Plain 6-4 is not worked out, since it may be a range or a score.
    unread = ~matched["passed"] & matched["answer"].cast(pl.Float64, strict=False).is_null()
    worked = test_where(
        search_where(unread, matched["answer"], "[√π^/]|log|sin|cos|tan|binom"), texts, _is_constant
    )
    with_key = rows.with_columns(other="key")
    matched = patch_rows(matched, worked, lambda: match_formula(with_key.filter(worked), settings))
    return _match_tight_lists(rows, matched, settings)


def _is_constant(texts: pl.Series) -> pl.Series:
    latex = write_latex(find_formula(texts)).str.replace("^.*=", "")
    return latex.str.contains(r"[\\^]") & ~latex.str.contains(_VARIABLE)


def match_bare_number(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    """Match outputs that are a number and nothing else, which need no search."""
    read = wrap_answers(normalize_number(rows["output"]))
    matched = match_quantity(read, rows, settings.tolerance).with_columns(unsure=False)
    return _match_tight_lists(rows, matched, settings)


def _match_tight_lists(
    rows: pl.DataFrame, matched: pl.DataFrame, settings: MatchSettings
) -> pl.DataFrame:
    """Match an expected 3,8 as a list and not as 3.8, where question or output shows it is one."""
    expected = rows["expected"]
    tight = search_where(expected != rows["key"], expected, _TIGHT_LIST)
    if not tight.any():
        return matched
    is_list = search_where(tight, rows["input"], _ASKS_FOR_SET)
    is_list = is_list & ~rows["output"].str.contains("[0-9],[0-9]") | test_where(
        tight & ~matched["passed"],
        rows["output"],
        lambda outputs: find_statement(mark_answers(outputs)).str.contains("[0-9], ?-?[0-9]"),
    )

    def match_as_list() -> pl.DataFrame:
        written = expected.filter(is_list).str.replace_all(",", ", ")
        lists = rows.filter(is_list).with_columns(key=normalize_formula(written), other=written)
        return match_formula(lists, settings)

    return patch_rows(matched, is_list, match_as_list)


def match_formula(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    """Match by spelling, and what that leaves by algebra. `other` is the expected formula."""
    keys, questions = rows["key"], rows["input"].fill_null("")
    texts = mark_answers(rows["output"])
    written = find_formula(texts)
    is_list = keys.str.contains(",") & ~keys.str.contains(r"^[(\[]")
    in_parts = is_list & ~written.str.contains(",") & rows["output"].str.contains("boxed")
    written = apply_where(null_as_false(in_parts), rows["output"], _join_boxes, written)
    answers = normalize_formula(written)
    # "f(x) = 2x" answers "2x".
    answers = answers.zip_with(keys.str.contains("=") | is_list, answers.str.replace("^.*=", ""))
    is_letter = keys.str.contains("^[a-z]$")
    answers = answers.str.strip_chars("\"'").str.to_lowercase().zip_with(is_letter, answers)

    is_sequence = is_list & questions.str.contains(_ASKS_FOR_ORDER)
    is_set = rows["other"].str.contains(r"^\$?\\?\{|±|\\pm")
    is_set |= ~is_sequence & questions.str.contains(_ASKS_FOR_SET)
    same = null_as_false((answers == keys) | is_set & (sort_members(answers) == sort_members(keys)))
    matched = pl.DataFrame({"passed": same, "answer": answers}).with_columns(unsure=False)

    def match_rest() -> pl.DataFrame:
        pairs = rows.with_columns(
            written=written, answer=answers, ordered=is_list & ~is_set, sequence=is_sequence
        )
        return _match_by_algebra(pairs.filter(left), has_mark(texts.filter(left)), settings)

    is_algebra = ~rows["other"].str.contains(_NOT_ALGEBRA)
    left = test_where(~same & is_algebra, written, _may_be_formula)
    return patch_rows(matched, left, match_rest)


def _join_boxes(outputs: pl.Series) -> pl.Series:
    boxes = outputs.str.extract_all(BOX).list.eval(pl.element().str.extract(BOX))
    return boxes.list.unique(maintain_order=True).list.join(", ")


def _may_be_formula(written: pl.Series) -> pl.Series:
    return ~write_latex(written).str.contains(_WORDS)


def _match_by_algebra(
    rows: pl.DataFrame, is_marked: pl.Series, settings: MatchSettings
) -> pl.DataFrame:
    expected, given = write_latex(rows["other"]), write_latex(rows["written"])
    found = _compare_each(expected, given)
    equal = found["equal"]
    # A decimal is held to a formula's value as it would be to a number.
    rounded = rows["key"].str.contains(_DECIMAL) | rows["answer"].str.contains(_DECIMAL)
    value, wanted = (
        format_numbers(side.round_sig_figs(15)) for side in found.select("answer", "expected")
    )
    rounded |= settings.tolerance is not None
    close = rounded & are_close(value, wanted, settings.tolerance)
    passed = null_as_false(equal) | close

    # The library takes any list for a set. In brackets, it is compared in order.
    ordered = passed & rows["ordered"] & ~(expected + given).str.contains("=")
    reordered = patch_rows(
        ordered,
        ordered,
        lambda: _compare_each(*("(" + side.filter(ordered) + ")" for side in (expected, given)))[
            "equal"
        ].ne_missing(True),
    )
    # To "factor x^2-1", the question's own formula is equal, and may be no answer.
    echoed = passed & (rows["answer"].str.len_chars() > 4)
    echoed = test_where(
        echoed,
        rows["input"],
        lambda questions: contains_each(
            normalize_formula(questions), rows["answer"].filter(echoed)
        ),
    )
    # Unmarked text that cannot be parsed is most often working that never reached an answer.
    unknown = equal.is_null() & (is_marked | (rows["output"].str.len_bytes() <= 200))
    passed &= ~reordered & ~echoed
    return pl.DataFrame(
        {
            "passed": passed,
            "answer": rows["key"].zip_with(passed, rows["answer"]),
            "unsure": unknown | echoed | reordered & ~rows["sequence"],
        }
    )


def _compare_each(expected: pl.Series, given: pl.Series) -> pl.DataFrame:
    schema = {"equal": pl.Boolean, "expected": pl.Float64, "answer": pl.Float64}
    return pl.DataFrame(list(map(compare_formulas, expected, given)), schema, orient="row")
