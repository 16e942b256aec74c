"""The default metric: find the final answer, then compare it as what the expected value is."""

from functools import partial

import polars as pl

from shiftmap.core.policy import Policy
from shiftmap.scoring.documents import canonical_json
from shiftmap.scoring.formal import read_code, read_formula
from shiftmap.scoring.marks import (
    marked,
    marked_statement,
    without_asides,
)
from shiftmap.scoring.normalize import normalize_if_plain
from shiftmap.scoring.options import read_choice, read_yes_no
from shiftmap.scoring.prose import judge_text
from shiftmap.scoring.quantities import judge_quantity, read_quantity
from shiftmap.scoring.rows import blanked, first_of, nulls, once_each, patched, sure, where


def judge_auto(rows: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """`passed`, `answer` and `near`, for `output`, `input` and what `read_expected` gave."""
    kinds, keys = rows["kind"], rows["key"]
    present = rows["output"].is_not_null() & keys.is_not_null()
    # Most right answers to a text are that text in quotes or bold, and need no search.
    plain = where(kinds == "text", rows["output"], normalize_if_plain, nulls(keys))
    same = sure(plain == keys)
    judged = pl.DataFrame({"passed": same, "answer": blanked(keys, ~same), "near": same & False})

    def by_kind(kind: str, mask: pl.Series) -> pl.DataFrame:
        some = rows.filter(mask)
        return _JUDGES[kind](some.with_columns(output=without_asides(some["output"])), policy)

    for kind in kinds.unique().drop_nulls():
        mask = (kinds == kind) & present & ~same
        judged = patched(judged, mask, partial(by_kind, kind, mask))
    return judged


def _judged(answers: pl.Series, keys: pl.Series) -> pl.DataFrame:
    passed = sure(answers == keys)
    return pl.DataFrame({"passed": passed, "answer": answers, "near": passed & False})


def _text(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
    return judge_text(marked(rows["output"]), rows["key"])


def _number(rows: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    read = read_quantity(marked(rows["output"]), rows["input"])
    return judge_quantity(read, rows, policy.tolerance).with_columns(near=False)


def _choice(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
    texts = marked(rows["output"])
    chosen = once_each(texts, read_choice)
    worded = chosen.is_null() & rows["other"].is_not_null()

    def by_wording() -> pl.Series:
        said = judge_text(texts.filter(worded), rows["other"].filter(worded))
        return rows["key"].filter(worded).zip_with(said["passed"], said["answer"])

    return _judged(patched(chosen, worded, by_wording), rows["key"])


def _yes_no(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
    answers = once_each(marked(rows["output"]), read_yes_no)
    as_truth = answers.replace({"yes": "true", "no": "false"})
    return _judged(as_truth.zip_with(rows["key"].is_in(["true", "false"]), answers), rows["key"])


def _formula(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
    answers = read_formula(marked(rows["output"]))
    # "f(x) = 2x" answers "2x".
    result = answers.str.replace("^.*=", "")
    return _judged(answers.zip_with(rows["key"].str.contains("="), result), rows["key"])


def _json(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
    def listed(outputs: pl.Series) -> pl.Series:
        statement = marked_statement(marked(outputs)).fill_null(outputs).str.strip_chars(" \n.$()")
        return canonical_json("[" + statement + "]")

    answers = first_of(rows["output"], (canonical_json, listed))
    # [["a", "b"]] is how to say that the one acceptable answer is a list of strings.
    wrapped = ("[" + answers + "]" == rows["key"]) & answers.str.starts_with('["')
    return _judged(rows["key"].zip_with(wrapped.fill_null(False), answers), rows["key"])


def _code(rows: pl.DataFrame, _: Policy) -> pl.DataFrame:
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
