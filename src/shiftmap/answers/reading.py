"""Reading what an output answers when no expected value says what to look for."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from shiftmap.answers.choices import read_choice, read_yes_no
from shiftmap.answers.documents import field_values
from shiftmap.answers.expected import read_expected
from shiftmap.answers.marks import marked, marked_statement, without_asides
from shiftmap.answers.numbers.quantities import read_quantity
from shiftmap.answers.patterns import extract_last
from shiftmap.answers.prose import folded, judge_text, read_text
from shiftmap.answers.rows import filled, first_of, once_each, shortened, where
from shiftmap.answers.traits import is_refusal
from shiftmap.core.schema import FLAG

Kind = Literal["auto", "choice", "yes_no", "number", "text"]

_SIGNALS_YES_NO = (
    r"(?i)\A[\s*\"]*(?:yes|no|true|false)[*]*[.,!\n]|\[(?:yes|no)\]|\n[*]*(?:yes|no)[*.]*\s*\z"
)
_SIGNALS_CHOICE = r"\A[\s*(]*[A-J]\)"


def read_answers(
    outputs: pl.Series,
    *,
    kind: Kind = "auto",
    choices: Sequence[str] | None = None,
    field: str | None = None,
    extract: str | None = None,
) -> pl.Series:
    """Each output's answer in canonical form, or null where none can be read.

    With `choices`, the answer is one of them as spelt there, and `kind` is not used.
    """
    texts = selected(outputs.cast(pl.String), field=field, extract=extract)["found"]

    def read(some: pl.Series) -> pl.Series:
        visible = without_asides(some)
        if choices:
            return _among(marked(visible), choices)
        answers = shortened(_READERS[kind](marked(visible)))
        return answers.set((answers == "") | is_refusal(visible), None)

    return once_each(texts, read).alias("answer")


def selected(outputs: pl.Series, *, field: str | None, extract: str | None) -> pl.DataFrame:
    """`found`, the part that the field and then the pattern point to, and a `flag`."""
    if field is not None:
        outputs = field_values(without_asides(outputs), field)
    if extract is not None:
        return extract_last(outputs, extract)
    return pl.DataFrame({"found": outputs, "flag": filled(None, len(outputs), FLAG)})


def _guessed(texts: pl.Series) -> pl.Series:
    """A marked or short answer is read as an expected value would be."""
    statement = marked_statement(texts)
    stated = statement.fill_null(texts.set(texts.str.len_bytes() > 200, None))
    keys = read_expected(stated)
    answers = keys["key"].set(keys["kind"] == "text", None)
    for signal, reader in ((_SIGNALS_YES_NO, read_yes_no), (_SIGNALS_CHOICE, read_choice)):
        fits = answers.is_null() & statement.fill_null(texts).str.contains(signal)
        answers = where(fits, texts, reader, answers)
    # A long text with no mark is its own answer, and folding it would cost more than all the rest.
    unread = answers.is_null()
    answers = where(unread & stated.is_null(), texts, lambda it: it.str.strip_chars(), answers)
    return where(unread & stated.is_not_null(), texts, read_text, answers)


def _among(texts: pl.Series, choices: Sequence[str]) -> pl.Series:
    names = pl.Series(list(choices), dtype=pl.String)
    keys = read_expected(names)
    exactly = dict(zip(names, names, strict=True))

    def spelt_so(some: pl.Series) -> pl.Series:
        statement = marked_statement(some).fill_null(some).str.strip_chars()
        return statement.replace_strict(exactly, default=None, return_dtype=pl.String)

    def by_kind(some: pl.Series) -> pl.Series:
        kind = keys["kind"][0]
        read = _READERS[kind](some)
        meanings = dict(zip(_READERS[kind](names), names, strict=True))
        return read.replace_strict(meanings, default=None, return_dtype=pl.String)

    one_kind = keys["kind"].n_unique() == 1 and keys["kind"][0] in ("choice", "yes_no", "number")
    if one_kind and _READERS[keys["kind"][0]](names).drop_nulls().n_unique() == len(names):
        return first_of(texts, (spelt_so, by_kind))
    return first_of(texts, (spelt_so, lambda some: _only_one_said(some, names)))


def _only_one_said(texts: pl.Series, names: pl.Series) -> pl.Series:
    """The one choice that the text asserts. "Not eligible" is not also "eligible"."""
    present = texts.fill_null("")
    keys = dict(zip(names, folded(names), strict=True))
    said = {
        name: judge_text(present, filled(key, len(texts), pl.String))["passed"]
        for name, key in keys.items()
    }
    found = filled(None, len(texts), pl.String)
    count = filled(0, len(texts), pl.UInt32)
    for name, key in keys.items():
        own = said[name]
        for longer in (it for it in keys if key != keys[it] and f" {key} " in f" {keys[it]} "):
            own = own & ~said[longer]
        found, count = found.set(own, name), count + own
    return found.set(count != 1, None)


def _number(texts: pl.Series) -> pl.Series:
    answers = read_quantity(texts)["answer"]
    return answers.set(~answers.cast(pl.Float64, strict=False).is_finite().fill_null(False), None)


_READERS = {
    "auto": _guessed,
    "choice": read_choice,
    "yes_no": read_yes_no,
    "number": _number,
    "text": read_text,
}
