"""Reading what an output answers when no expected value says what to look for."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from shiftmap.answers.choices import read_choice, read_yes_no
from shiftmap.answers.documents import read_field
from shiftmap.answers.expected import read_expected, read_unless_text
from shiftmap.answers.kinds.label import read_labels
from shiftmap.answers.marks import drop_asides, find_statement, mark_answers
from shiftmap.answers.numbers.quantities import read_quantity
from shiftmap.answers.patterns import extract_last
from shiftmap.answers.prose import read_text
from shiftmap.answers.rows import (
    apply_distinct,
    apply_where,
    find_first,
    repeat_value,
    shorten_answers,
)
from shiftmap.answers.traits import is_refusal
from shiftmap.core.schema import FLAG

AnswerKind = Literal["auto", "choice", "yes_no", "number", "text"]

_SIGNALS_YES_NO = (
    r"(?i)\A[\s*\"]*(?:yes|no|true|false)[*]*[.,!\n]|\[(?:yes|no)\]|\n[*]*(?:yes|no)[*.]*\s*\z"
)
_SIGNALS_CHOICE = r"\A[\s*(]*[A-J]\)"


def read_answers(
    outputs: pl.Series,
    *,
    kind: AnswerKind = "auto",
    choices: Sequence[str] | None = None,
    field: str | None = None,
    extract: str | None = None,
    in_full: bool = False,
) -> pl.Series:
    """Read each output's answer in canonical form, or null where none can be read.

    With `choices`, the answer is one of them as spelt there, and `kind` is not used. A long
    answer is shortened, unless it is wanted `in_full`.
    """
    texts = select_part(outputs.cast(pl.String), field=field, extract=extract)["found"]

    def read(subset: pl.Series) -> pl.Series:
        visible = drop_asides(subset)
        if choices:
            return _read_among(mark_answers(visible), choices)
        answers = _READERS[kind](mark_answers(visible))
        answers = answers if in_full else shorten_answers(answers)
        return answers.set((answers == "") | is_refusal(visible), None)

    return apply_distinct(texts, read).alias("answer")


def select_part(outputs: pl.Series, *, field: str | None, extract: str | None) -> pl.DataFrame:
    """Select the part that the field and then the pattern point to, as `found`, with a `flag`."""
    if field is not None:
        outputs = read_field(drop_asides(outputs), field)
    if extract is not None:
        return extract_last(outputs, extract)
    return pl.DataFrame({"found": outputs, "flag": repeat_value(None, len(outputs), FLAG)})


def _read_any(texts: pl.Series) -> pl.Series:
    """A marked or short answer is read as an expected value would be."""
    statement = find_statement(texts)
    stated = statement.fill_null(texts.set(texts.str.len_bytes() > 200, None))
    answers = read_unless_text(stated)
    for signal, reader in ((_SIGNALS_YES_NO, read_yes_no), (_SIGNALS_CHOICE, read_choice)):
        fits = answers.is_null() & statement.fill_null(texts).str.contains(signal)
        answers = apply_where(fits, texts, reader, answers)
    # A long text with no mark is its own answer, and folding it would cost more than all the rest.
    unread = answers.is_null()
    answers = apply_where(
        unread & stated.is_null(), texts, lambda subset: subset.str.strip_chars(), answers
    )
    return apply_where(unread & stated.is_not_null(), texts, read_text, answers)


def _read_among(texts: pl.Series, choices: Sequence[str]) -> pl.Series:
    names = pl.Series(list(choices), dtype=pl.String)
    keys = read_expected(names)
    exactly = dict(zip(names, names, strict=True))

    def read_exact(subset: pl.Series) -> pl.Series:
        statement = find_statement(subset).fill_null(subset).str.strip_chars()
        return statement.replace_strict(exactly, default=None, return_dtype=pl.String)

    def read_by_kind(subset: pl.Series) -> pl.Series:
        kind = keys["kind"][0]
        read = _READERS[kind](subset)
        meanings = dict(zip(_READERS[kind](names), names, strict=True))
        return read.replace_strict(meanings, default=None, return_dtype=pl.String)

    def read_label(subset: pl.Series) -> pl.Series:
        answers = read_labels(subset, choices)["answer"]
        return answers.set(~answers.is_in(choices).fill_null(False), None)

    one_kind = keys["kind"].n_unique() == 1 and keys["kind"][0] in ("choice", "yes_no", "number")
    if one_kind and _READERS[keys["kind"][0]](names).drop_nulls().n_unique() == len(names):
        return find_first(texts, (read_exact, read_by_kind))
    return find_first(texts, (read_exact, read_label))


def _read_number(texts: pl.Series) -> pl.Series:
    answers = read_quantity(texts)["answer"]
    return answers.set(~answers.cast(pl.Float64, strict=False).is_finite().fill_null(False), None)


_READERS = {
    "auto": _read_any,
    "choice": read_choice,
    "yes_no": read_yes_no,
    "number": _read_number,
    "text": read_text,
}
