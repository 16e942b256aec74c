"""Cells as text, and the numbers and marks that text holds."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

# How pandas, R, SQL and people write "nothing" where a number or an error message would be.
_NOTHING = ("", "na", "n/a", "#n/a", "nan", "<na>", "none", "null", "nil", "-", "–", "—")
_MARKS = {
    **dict.fromkeys(("true", "pass", "passed", "yes", "y", "t", "correct", "right"), 1.0),
    **dict.fromkeys(("false", "fail", "failed", "no", "n", "f", "incorrect", "wrong"), 0.0),
    **dict.fromkeys(("success", "wahr", "vrai", "verdadero", "✓", "✔", "✅"), 1.0),
    **dict.fromkeys(("failure", "falsch", "faux", "falso", "✗", "✘", "❌"), 0.0),
}
# Unlike true and yes, these say that the answer was good, whatever the column is called.
_GRADES = ("pass", "passed", "fail", "failed", "correct", "incorrect", "right", "wrong")
_NO_ERROR = (*_NOTHING, "false", "no", "0", "0.0", "ok", "{}", "[]")
THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"


def as_text(value: Any) -> str:
    """A value of JSON or Python as a cell would show it. Nothing is ''."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    if isinstance(value, Mapping | list | tuple):
        return json.dumps(value, ensure_ascii=False, default=str)
    if hasattr(value, "tolist"):  # NumPy
        return as_text(value.tolist())
    return str(value)


def text_series(name: str, texts: Iterable[str | None]) -> pl.Series:
    """Make a column of these texts, even of those that are not valid Unicode."""
    texts = list(texts)
    try:
        return pl.Series(name, texts, dtype=pl.String)
    except UnicodeEncodeError:  # half of a surrogate pair, from text cut in mid-character
        whole = (text and text.encode(errors="replace").decode() for text in texts)
        return pl.Series(name, list(whole), dtype=pl.String)


def as_texts(values: pl.Series) -> pl.Series:
    """A typed column as `as_text` would write it, with null for nothing."""
    kind = values.dtype
    if kind.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if kind.is_nested() or kind in (pl.Object, pl.Duration):
        return text_series(values.name, (as_text(value) or None for value in values.to_list()))
    if kind == pl.Binary:
        texts = (value and value.decode(errors="replace") for value in values.to_list())
        return text_series(values.name, (text or None for text in texts))
    return values.cast(pl.String)


def trim(cells: pl.Series) -> pl.Series:
    """Strip surrounding space, and give null where nothing else is left."""
    return blank_as_null(cells.str.strip_chars())


def unify_spellings(cells: pl.Series) -> pl.Series:
    """Trim labels, and spell `Geo`, `geo.` and `geo` all in the way that most rows have it."""
    distinct = cells.drop_nulls().unique()
    spellings = pl.DataFrame({"typed": distinct, "key": _fold(distinct).str.strip_suffix(".")})
    if spellings["key"].is_unique().all() and trim(distinct).equals(distinct):
        return cells
    counts = cells.to_frame("typed").group_by("typed", maintain_order=True).len()
    ranked = counts.join(spellings, on="typed", maintain_order="left")
    ranked = ranked.sort("len", descending=True, maintain_order=True)
    usual = ranked.select(pl.col("typed").first().over("key")).to_series()
    return cells.replace_strict(ranked["typed"], trim(usual), default=None)


def blank_as_null(cells: pl.Series) -> pl.Series:
    return null_where(cells.str.len_bytes() == 0, cells)


def null_where(mask: pl.Series, values: pl.Series) -> pl.Series:
    return values.set(mask.fill_null(False), None) if mask.any() else values


def _fold(cells: pl.Series) -> pl.Series:
    return cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase()


def read_errors(cells: pl.Series) -> pl.Series:
    """Read an error column, with null wherever it says that there was none."""
    return null_where(_fold(cells).is_in(_NO_ERROR), cells)


def has_grades(cells: pl.Series) -> bool:
    """Tell whether a column of scores is written in words such as pass and fail."""
    return bool(_fold(cells.drop_nulls().head(100)).is_in(_GRADES).any())


def read_numbers(cells: pl.Series, *, decimal_comma: bool | None) -> tuple[pl.Series, pl.Series]:
    """Read the cells' finite numbers, and mark the cells that hold something else.

    Marks such as pass and fail are 1 and 0, and `[true]` is `true`. `1,234` is read as the other
    cells of its column suggest, or else as `decimal_comma` says; if that is None too, it is not a
    number.
    """
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        distinct = cells.drop_nulls().unique()
        values = cells.replace_strict(
            distinct, _read_spelled_numbers(_fold(distinct), decimal_comma)
        )
    values = null_where(~values.is_finite(), values)
    if values.null_count() == cells.null_count():
        return values, pl.repeat(False, len(cells), eager=True)
    return values, values.is_null() & ~_fold(cells).is_in(_NOTHING).fill_null(True)


def _read_spelled_numbers(words: pl.Series, decimal_comma: bool | None) -> pl.Series:
    lists = words.str.extract(r"\A\[(.+)\]\z").str.replace_all("[\"' ]", "").str.split(",")
    words = lists.list.first().zip_with((lists.list.len() == 1).fill_null(False), words)
    # Several marks in a list are those of an item's samples.
    samples = lists.list.eval(
        pl.element().replace_strict(_MARKS, default=math.nan, return_dtype=pl.Float64)
    )
    digits = words.str.replace_all(r"[\s'’$%]|usd", "").str.replace("−", "-")
    if (digits.str.contains(r"\d,\d") & ~digits.str.contains(THOUSANDS)).any():
        decimal_comma = True
    elif digits.str.contains(r"\d\.\d").any():
        decimal_comma = False
    if decimal_comma:
        digits = digits.str.replace(r"^([-+]?\d+)\.(\d{3}),", "${1}${2},").str.replace(",", ".")
    elif decimal_comma is not None:
        digits = digits.str.replace_all(",", "")
    marks = words.replace_strict(_MARKS, default=None, return_dtype=pl.Float64)
    return digits.cast(pl.Float64, strict=False).fill_null(marks).fill_null(samples.list.mean())
