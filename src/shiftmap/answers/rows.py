"""Doing dear work on only the rows that need it.

Polars runs both branches of a `when` on every row, so these helpers filter first.
"""

import zlib
from collections.abc import Callable, Iterable
from typing import TypeVar

import polars as pl

Rows = TypeVar("Rows", pl.Series, pl.DataFrame)
Step = Callable[[pl.Series], pl.Series]
Rewrites = Iterable[tuple[str, str]]

# Polars' own \b knows Unicode, and falls back to a much slower engine at the first accent.
EDGE = r"(?-u:\b)"
NO_EDGE = r"(?-u:\B)"

MOST_ANSWER_BYTES = 120
_SAMPLE_ROWS = 1000


def filled(value: object, length: int, dtype: pl.DataType | type[pl.DataType]) -> pl.Series:
    return pl.Series([value], dtype=dtype).new_from_index(0, length)


def nulls(like: pl.Series) -> pl.Series:
    """No text, for as many rows."""
    return filled(None, len(like), pl.String)


def sure(mask: pl.Series) -> pl.Series:
    """Null as false. Each Polars query has a fixed cost, which small jobs feel."""
    return mask.fill_null(False) if mask.has_nulls() else mask


def blanked(values: pl.Series, mask: pl.Series) -> pl.Series:
    return values.set(mask, None) if mask.any() else values


def patched(base: Rows, mask: pl.Series, make: Callable[[], Rows]) -> Rows:
    """`base`, with the rows of `mask` replaced by those that `make` gives, if there are any."""
    count, size = int(mask.sum()), len(base)
    if count == 0:
        return base
    if count == size:
        return make()
    source = pl.int_range(size, dtype=pl.UInt32, eager=True)
    source.scatter(mask.arg_true(), pl.int_range(size, size + count, dtype=pl.UInt32, eager=True))
    return pl.concat([base, make()])[source]


def where(
    mask: pl.Series, texts: pl.Series, step: Step, base: pl.Series | None = None
) -> pl.Series:
    """`step` of the masked texts. The other rows come from `base`, or stay as they are."""
    return patched(texts if base is None else base, mask, lambda: step(texts.filter(mask)))


def holds(mask: pl.Series, texts: pl.Series, test: Step) -> pl.Series:
    """`mask & test(texts)`, without testing the rows that the mask rules out."""
    return sure(where(mask, texts, test, mask))


def first_of(texts: pl.Series, steps: Iterable[Step]) -> pl.Series:
    """For each text, what the first step that finds anything finds."""
    found, left = nulls(texts), texts.is_not_null()
    for step in steps:
        if not left.any():
            break
        found = where(left, texts, step, found)
        left &= found.is_null()
    return found


def once_each(texts: pl.Series, step: Callable[[pl.Series], Rows]) -> Rows:
    """`step`, run once for each distinct text where a sample shows that texts repeat."""
    if len(texts) < _SAMPLE_ROWS:
        return step(texts)
    sample = texts.gather_every(len(texts) // _SAMPLE_ROWS)
    if sample.n_unique() > 0.8 * len(sample):
        return step(texts)
    distinct = texts.unique()
    places = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
    return step(distinct)[texts.replace_strict(distinct, places, return_dtype=pl.UInt32)]


def rewritten(texts: pl.Series, rewrites: Rewrites) -> pl.Series:
    chain = pl.first()
    for pattern, replacement in rewrites:
        chain = chain.str.replace_all(pattern, replacement)
    return texts.to_frame().select(chain).to_series()


def last_match(texts: pl.Series, pattern: str, group: int = 1) -> pl.Series:
    # Finding matches is far cheaper than capturing groups, so capture only within the last one.
    last = texts.str.extract_all(pattern).list.last()
    if not group or not last.count():
        return last
    return once_each(last, lambda some: some.str.extract(pattern, group))


def first_match(texts: pl.Series, pattern: str) -> pl.Series:
    """For a pattern that few texts hold: testing for it costs a fraction of extracting it."""
    found = texts.str.contains(pattern)
    return where(found, texts, lambda some: some.str.extract(pattern, 0), nulls(texts))


def contain(texts: pl.Series, parts: pl.Series) -> pl.Series:
    """Whether each text holds its row's part."""
    # Given a single row, str.contains compiles the part as a pattern: seconds for a long one.
    return sure(texts.cast(pl.Binary).bin.contains(parts.cast(pl.Binary)))


def each(texts: pl.Series, convert: Callable[[str], str | None]) -> pl.Series:
    """A Python function of each text, for the little that Polars cannot do."""
    converted = [None if text is None else convert(text) for text in texts.to_list()]
    return pl.Series(converted, dtype=pl.String)


def shortened(answers: pl.Series) -> pl.Series:
    """Long answers become their opening and a checksum, so that unequal ones stay unequal."""
    return where(
        answers.str.len_bytes() > MOST_ANSWER_BYTES,
        answers,
        lambda long: each(long, lambda text: f"{text[:60]}… #{zlib.crc32(text.encode()):08x}"),
    )
