"""The default metric: find the final answer, then compare it as what the expected value is."""

from functools import partial

import polars as pl

from shiftmap.answers.choices import (
    find_named_letters,
    find_wordings,
    marks_no_letter,
    may_offer,
    read_choice,
    read_yes_no,
)
from shiftmap.answers.documents import normalize_json
from shiftmap.answers.expected import read_expected
from shiftmap.answers.formal import read_code, read_formula
from shiftmap.answers.marks import drop_asides, find_statement, has_mark, mark_answers
from shiftmap.answers.normalize import normalize_if_plain
from shiftmap.answers.numbers.canonical import normalize_number
from shiftmap.answers.numbers.notation import wrap_answers
from shiftmap.answers.numbers.quantities import cut_to_leading_fact, match_quantity, read_quantity
from shiftmap.answers.prose import match_text
from shiftmap.answers.rows import (
    apply_distinct,
    apply_where,
    find_first,
    make_nulls,
    null_as_false,
    patch_rows,
    search_where,
    set_null,
    test_where,
)

_BARE_NUMBER = r"\A-?[0-9]{1,15}(?:\.[0-9]{1,6})?\z"


def match_auto(rows: pl.DataFrame, tolerance: float | None) -> pl.DataFrame:
    """Match each `output` with what `read_expected` gave, as `passed`, `answer` and `near`."""
    kinds, keys = rows["kind"], rows["key"]
    present = rows["output"].is_not_null() & keys.is_not_null()
    # Most right answers to a text are that text in quotes or bold, and need no search.
    plain = apply_where(kinds == "text", rows["output"], normalize_if_plain, make_nulls(keys))
    same = null_as_false(plain == keys)
    matched = pl.DataFrame({"passed": same, "answer": set_null(keys, ~same), "near": same & False})

    def match_kind(kind: str, mask: pl.Series) -> pl.DataFrame:
        of_kind = rows.filter(mask)
        outputs = drop_asides(of_kind["output"])
        return _MATCHERS[kind](of_kind.with_columns(output=outputs), tolerance)

    # Nor does an output that is a number and nothing else.
    bare = search_where(kinds == "number", rows["output"], _BARE_NUMBER)
    matched = patch_rows(matched, bare, lambda: _match_bare_number(rows.filter(bare), tolerance))
    left = present & ~same & ~bare
    for kind in kinds.filter(left).unique():
        mask = (kinds == kind) & left
        matched = patch_rows(matched, mask, partial(match_kind, kind, mask))
    return _match_option_letters(rows, matched, tolerance) if rows["input"].count() else matched


def _match_option_letters(
    rows: pl.DataFrame, matched: pl.DataFrame, tolerance: float | None
) -> pl.DataFrame:
    """Where the expected value is an option's wording, that option's letter is right too."""
    bare = ~null_as_false(matched["answer"].str.len_bytes() > 1) & ~matched["passed"]
    bare = test_where(bare, rows["input"], may_offer)
    if not bare.any() or not (bare := bare & null_as_false(rows["kind"] != "choice")).any():
        return matched
    letters = apply_where(
        bare, rows["output"], lambda subset: read_choice(mark_answers(drop_asides(subset)))
    )
    said = apply_where(
        bare,
        letters,
        lambda subset: find_wordings(subset, rows["input"].filter(bare)),
        make_nulls(letters),
    )
    spelt = rows.with_columns(output=said, input=make_nulls(said)).filter(said.is_not_null())
    return patch_rows(matched, said.is_not_null(), lambda: match_auto(spelt, tolerance))


def _match_equal(answers: pl.Series, keys: pl.Series) -> pl.DataFrame:
    passed = null_as_false(answers == keys)
    return pl.DataFrame({"passed": passed, "answer": answers, "near": passed & False})


def _match_text(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    texts, keys = mark_answers(rows["output"]), rows["key"]
    matched = match_text(texts, keys)
    # 007 may be a name, but a marked 25 answers a key that was padded to 025.
    padded = test_where(keys.str.starts_with("0"), texts, has_mark)
    if not padded.any():
        return matched
    padded &= null_as_false(matched["answer"].str.zfill(keys.str.len_bytes()) == keys)
    return patch_rows(matched, padded, lambda: _match_equal(keys, keys).filter(padded))


def _match_number(rows: pl.DataFrame, tolerance: float | None) -> pl.DataFrame:
    questions = rows["input"]
    read = read_quantity(cut_to_leading_fact(mark_answers(rows["output"]), questions), questions)
    return match_quantity(read, rows, tolerance).with_columns(near=False)


def _match_bare_number(rows: pl.DataFrame, tolerance: float | None) -> pl.DataFrame:
    read = wrap_answers(normalize_number(rows["output"]))
    return match_quantity(read, rows, tolerance).with_columns(near=False)


def _match_choice(rows: pl.DataFrame, tolerance: float | None) -> pl.DataFrame:
    texts = mark_answers(rows["output"])
    chosen = apply_distinct(texts, read_choice)

    def match_with(outputs: pl.Series, expected: pl.Series) -> pl.DataFrame:
        asked = read_expected(expected).with_columns(output=outputs, input=make_nulls(outputs))
        return match_auto(asked, tolerance)

    def read_named_option(outputs: pl.Series) -> pl.Series:
        named = find_named_letters(outputs, rows["input"].filter(unsure), match_with)
        return named.fill_null(chosen.filter(unsure))

    # A marked answer in words outranks a letter that the working only mentions.
    unsure = test_where(
        ~null_as_false(chosen != "") | marks_no_letter(texts), rows["input"], may_offer
    )
    # An output that goes through the options has named them all.
    unsure = test_where(unsure, texts, lambda subset: has_mark(subset) | ~may_offer(subset))
    chosen = apply_where(unsure, rows["output"], read_named_option, chosen)
    worded = chosen.is_null() & rows["other"].is_not_null()

    def read_wording() -> pl.Series:
        said = match_text(texts.filter(worded), rows["other"].filter(worded))
        return rows["key"].filter(worded).zip_with(said["passed"], said["answer"])

    return _match_equal(patch_rows(chosen, worded, read_wording), rows["key"])


def _match_yes_no(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    answers = apply_distinct(mark_answers(rows["output"]), read_yes_no)
    as_truth = answers.replace({"yes": "true", "no": "false"})
    return _match_equal(
        as_truth.zip_with(rows["key"].is_in(["true", "false"]), answers), rows["key"]
    )


def _match_formula(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    answers = read_formula(mark_answers(rows["output"]))
    # "f(x) = 2x" answers "2x".
    result = answers.str.replace("^.*=", "")
    return _match_equal(answers.zip_with(rows["key"].str.contains("="), result), rows["key"])


def _match_json(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    def read_list(outputs: pl.Series) -> pl.Series:
        statement = (
            find_statement(mark_answers(outputs)).fill_null(outputs).str.strip_chars(" \n.$()")
        )
        return normalize_json("[" + statement + "]")

    answers = find_first(rows["output"], (normalize_json, read_list))
    # [["a", "b"]] is how to say that the one acceptable answer is a list of strings.
    wrapped = ("[" + answers + "]" == rows["key"]) & answers.str.starts_with('["')
    return _match_equal(rows["key"].zip_with(wrapped.fill_null(False), answers), rows["key"])


def _match_code(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    return _match_equal(read_code(rows["output"]), rows["key"])


_MATCHERS = {
    "text": _match_text,
    "number": _match_number,
    "choice": _match_choice,
    "yes_no": _match_yes_no,
    "formula": _match_formula,
    "json": _match_json,
    "code": _match_code,
}
