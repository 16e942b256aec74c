"""Telling whether two texts are the same, however each was saved."""

import polars as pl


def canonical(texts: pl.Series) -> pl.Series:
    """Text without the differences that saving a file makes."""
    lines = texts.fill_null("").str.replace_all("\r\n", "\n", literal=True)
    return composed(lines.str.strip_chars())


def composed(texts: pl.Series) -> pl.Series:
    """macOS stores an accent apart from its letter."""
    # Normalising is slow, and nothing below U+0300 is changed by it.
    rows = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    rows = rows.filter(texts[rows].str.contains(r"[^\x00-\u02ff]"))
    if rows.is_empty():
        return texts
    return texts.clone().scatter(rows, texts[rows].str.normalize("NFC"))


def without_trailing_zeros(texts: pl.Series) -> pl.Series:
    """Write each text that is just a decimal as a spreadsheet saves it: 1.0 as 1, 2.50 as 2.5."""
    return texts.str.replace(r"\A\s*(-?\d+)(?:\.0+|(\.\d*[1-9])0+)\s*\z", "${1}${2}")


def digest(texts: pl.Series) -> pl.Series:
    """A number for each text, within this process, and null for a blank."""
    texts = canonical(texts)
    blank = texts == ""
    return texts.hash().set(blank, None) if blank.any() else texts.hash()
