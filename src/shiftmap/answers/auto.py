"""The default metric: find the final answer, then compare it as what the expected value is."""

from functools import partial

import polars as pl

from shiftmap.answers.choices import marks_no_letter, read_choice, read_yes_no
from shiftmap.answers.documents import canonical_json
from shiftmap.answers.expected import read_expected
from shiftmap.answers.formal import read_code, read_formula
from shiftmap.answers.marks import (
    has_mark,
    marked,
    marked_statement,
    without_asides,
)
from shiftmap.answers.normalize import normalize_if_plain
from shiftmap.answers.numbers.canonical import canonical_number
from shiftmap.answers.numbers.quantities import judge_quantity, read_quantity
from shiftmap.answers.numbers.years_and_counts import leading_facts
from shiftmap.answers.offered import may_offer, named_letters, wordings
from shiftmap.answers.prose import judge_text
from shiftmap.answers.rows import blanked, first_of, holds, nulls, once_each, patched, sure, where

_BARE_NUMBER = r"\A-?[0-9]{1,15}(?:\.[0-9]{1,6})?\z"


def judge_auto(rows: pl.DataFrame, tolerance: float | None) -> pl.DataFrame:
    """`passed`, `answer` and `near`, for `output`, `input` and what `read_expected` gave."""
    kinds, keys = rows["kind"], rows["key"]
    present = rows["output"].is_not_null() & keys.is_not_null()
    # Most right answers to a text are that text in quotes or bold, and need no search.
    plain = where(kinds == "text", rows["output"], normalize_if_plain, nulls(keys))
    same = sure(plain == keys)
    judged = pl.DataFrame({"passed": same, "answer": blanked(keys, ~same), "near": same & False})

    def by_kind(kind: str, mask: pl.Series) -> pl.DataFrame:
        some = rows.filter(mask)
        return _JUDGES[kind](some.with_columns(output=without_asides(some["output"])), tolerance)

    # Nor does an output that is a number and nothing else.
    bare = holds(kinds == "number", rows["output"], lambda some: some.str.contains(_BARE_NUMBER))
    judged = patched(judged, bare, lambda: _bare_number(rows.filter(bare), tolerance))
    left = present & ~same & ~bare
    for kind in kinds.filter(left).unique():
        mask = (kinds == kind) & left
        judged = patched(judged, mask, partial(by_kind, kind, mask))
    return _with_letters_spelt_out(rows, judged, tolerance) if rows["input"].count() else judged


def _with_letters_spelt_out(
    rows: pl.DataFrame, judged: pl.DataFrame, tolerance: float | None
) -> pl.DataFrame:
    """Where the expected value is an option's wording, that option's letter is right too."""
    bare = ~sure(judged["answer"].str.len_bytes() > 1) & ~judged["passed"]
    bare = holds(bare, rows["input"], may_offer)
    if not bare.any() or not (bare := bare & sure(rows["kind"] != "choice")).any():
        return judged
    letters = where(bare, rows["output"], lambda it: read_choice(marked(without_asides(it))))
    said = where(bare, letters, lambda it: wordings(it, rows["input"].filter(bare)), nulls(letters))
    spelt = rows.with_columns(output=said, input=nulls(said)).filter(said.is_not_null())
    return patched(judged, said.is_not_null(), lambda: judge_auto(spelt, tolerance))


def _judged(answers: pl.Series, keys: pl.Series) -> pl.DataFrame:
    passed = sure(answers == keys)
    return pl.DataFrame({"passed": passed, "answer": answers, "near": passed & False})


def _text(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    texts, keys = marked(rows["output"]), rows["key"]
    judged = judge_text(texts, keys)
    # 007 may be a name, but a marked 25 answers a key that was padded to 025.
    padded = holds(keys.str.starts_with("0"), texts, has_mark)
    if not padded.any():
        return judged
    padded &= sure(judged["answer"].str.zfill(keys.str.len_bytes()) == keys)
    return patched(judged, padded, lambda: _judged(keys, keys).filter(padded))


def _number(rows: pl.DataFrame, tolerance: float | None) -> pl.DataFrame:
    questions = rows["input"]
    read = read_quantity(leading_facts(marked(rows["output"]), questions), questions)
    return judge_quantity(read, rows, tolerance).with_columns(near=False)


def _bare_number(rows: pl.DataFrame, tolerance: float | None) -> pl.DataFrame:
    answers = canonical_number(rows["output"])
    read = pl.DataFrame({"answer": answers, "other": nulls(answers), "unit": nulls(answers)})
    return judge_quantity(read, rows, tolerance).with_columns(near=False)


def _choice(rows: pl.DataFrame, tolerance: float | None) -> pl.DataFrame:
    texts = marked(rows["output"])
    chosen = once_each(texts, read_choice)

    def against(outputs: pl.Series, expected: pl.Series) -> pl.DataFrame:
        asked = read_expected(expected).with_columns(output=outputs, input=nulls(outputs))
        return judge_auto(asked, tolerance)

    def by_options(outputs: pl.Series) -> pl.Series:
        named = named_letters(outputs, rows["input"].filter(unsure), against)
        return named.fill_null(chosen.filter(unsure))

    # A marked answer in words outranks a letter that the working only mentions.
    unsure = holds(~sure(chosen != "") | marks_no_letter(texts), rows["input"], may_offer)
    # An output that goes through the options has named them all.
    unsure = holds(unsure, texts, lambda some: has_mark(some) | ~may_offer(some))
    chosen = where(unsure, rows["output"], by_options, chosen)
    worded = chosen.is_null() & rows["other"].is_not_null()

    def by_wording() -> pl.Series:
        said = judge_text(texts.filter(worded), rows["other"].filter(worded))
        return rows["key"].filter(worded).zip_with(said["passed"], said["answer"])

    return _judged(patched(chosen, worded, by_wording), rows["key"])


def _yes_no(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    answers = once_each(marked(rows["output"]), read_yes_no)
    as_truth = answers.replace({"yes": "true", "no": "false"})
    return _judged(as_truth.zip_with(rows["key"].is_in(["true", "false"]), answers), rows["key"])


def _formula(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    answers = read_formula(marked(rows["output"]))
    # "f(x) = 2x" answers "2x".
    result = answers.str.replace("^.*=", "")
    return _judged(answers.zip_with(rows["key"].str.contains("="), result), rows["key"])


def _json(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    def listed(outputs: pl.Series) -> pl.Series:
        statement = marked_statement(marked(outputs)).fill_null(outputs).str.strip_chars(" \n.$()")
        return canonical_json("[" + statement + "]")

    answers = first_of(rows["output"], (canonical_json, listed))
    # [["a", "b"]] is how to say that the one acceptable answer is a list of strings.
    wrapped = ("[" + answers + "]" == rows["key"]) & answers.str.starts_with('["')
    return _judged(rows["key"].zip_with(wrapped.fill_null(False), answers), rows["key"])


def _code(rows: pl.DataFrame, _: float | None) -> pl.DataFrame:
    return _judged(read_code(rows["output"]), rows["key"])


_JUDGES = {
    "text": _text,
    "number": _number,
    "choice": _choice,
    "yes_no": _yes_no,
    "formula": _formula,
    "json": _json,
    "code": _code,
}
