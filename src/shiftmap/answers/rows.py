"""Doing costly work on only the rows that need it.

Polars runs both branches of a `when` on every row, so these helpers filter first.
"""

import zlib
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import TypeVar

import polars as pl

_Rows = TypeVar("_Rows", pl.Series, pl.DataFrame)
TextStep = Callable[[pl.Series], pl.Series]
Rewrites = Iterable[tuple[str, str]]

# Polars' own \b knows Unicode, and falls back to a much slower engine at the first accent.
EDGE = r"(?-u:\b)"
NO_EDGE = r"(?-u:\B)"

MOST_ANSWER_BYTES = 120
_SAMPLE_ROWS = 1000
# A sample misses texts that recur only a few times, as a question does for each version.
_MOST_ROWS_COUNTED = 50_000


def repeat_value(value: object, length: int, dtype: pl.DataType | type[pl.DataType]) -> pl.Series:
    """Make a series that holds one value in every row."""
    return pl.Series([value], dtype=dtype).new_from_index(0, length)


def make_nulls(like: pl.Series) -> pl.Series:
    """Make a text series of nulls, as long as another."""
    return repeat_value(None, len(like), pl.String)


def null_as_false(mask: pl.Series) -> pl.Series:
    """Fill nulls with false only if there are any, since each Polars query has a fixed cost."""
    return mask.fill_null(False) if mask.has_nulls() else mask


def set_null(values: pl.Series, mask: pl.Series) -> pl.Series:
    """Set the masked values to null."""
    return values.set(mask, None) if mask.any() else values


def patch_rows(base: _Rows, mask: pl.Series, make: Callable[[], _Rows]) -> _Rows:
    """Replace the masked rows of `base` with those that `make` gives, calling it only if needed."""
    count, size = int(mask.sum()), len(base)
    if count == 0:
        return base
    if count == size:
        return make()
    if isinstance(base, pl.Series) and base.dtype in (pl.Boolean, pl.String):
        return base.clone().scatter(mask.arg_true(), make())
    source = pl.int_range(size, dtype=pl.UInt32, eager=True)
    source.scatter(mask.arg_true(), pl.int_range(size, size + count, dtype=pl.UInt32, eager=True))
    return pl.concat([base, make()], rechunk=True)[source]


def apply_where(
    mask: pl.Series, texts: pl.Series, step: TextStep, base: pl.Series | None = None
) -> pl.Series:
    """Apply `step` to the masked texts. The other rows come from `base`, or stay as they are."""
    return patch_rows(texts if base is None else base, mask, lambda: step(texts.filter(mask)))


def test_where(mask: pl.Series, texts: pl.Series, test: TextStep) -> pl.Series:
    """Give `mask & test(texts)`, without testing the rows that the mask rules out."""
    return null_as_false(apply_where(mask, texts, test, mask))


def search_where(mask: pl.Series, texts: pl.Series, pattern: str) -> pl.Series:
    """Whether each text matches the pattern, searching only the rows of the mask."""
    return test_where(mask, texts, lambda subset: subset.str.contains(pattern))


def find_first(texts: pl.Series, steps: Iterable[TextStep]) -> pl.Series:
    """Try the steps in order on each text, and keep the first result that is not null."""
    results, left = make_nulls(texts), texts.is_not_null()
    for step in steps:
        if not left.any():
            break
        results = apply_where(left, texts, step, results)
        left &= results.is_null()
    return results


def apply_distinct(texts: pl.Series, step: Callable[[pl.Series], _Rows]) -> _Rows:
    """Apply `step` once to each distinct text, if there are many texts and they repeat."""
    if len(texts) < _SAMPLE_ROWS:
        return step(texts)
    is_sampled = len(texts) > _MOST_ROWS_COUNTED
    sample = texts.gather_every(len(texts) // _SAMPLE_ROWS) if is_sampled else texts
    is_varied = sample.n_unique() > 0.8 * len(sample)
    return step(texts) if is_varied else _apply_once_each(texts, step)


def apply_together(step: TextStep, *columns: pl.Series) -> list[pl.Series]:
    """Apply `step` in one call to the distinct texts of several columns of one length.

    Polars keeps only 32 compiled patterns, so each call of a step with many compiles them again.
    """
    size, results = len(columns[0]), _apply_once_each(pl.concat(columns), step)
    return [results.slice(place * size, size) for place in range(len(columns))]


def find_first_rows(texts: pl.Series) -> pl.Series:
    """Give each text the number of the first row that holds it."""
    numbered = texts.to_frame("text").with_row_index("row")
    return numbered.select(pl.col("row").first().over("text")).to_series()


def _apply_once_each(texts: pl.Series, step: Callable[[pl.Series], _Rows]) -> _Rows:
    first_rows = find_first_rows(texts)
    is_first = first_rows == pl.int_range(len(texts), dtype=pl.UInt32, eager=True)
    # From several chunks, Polars would copy a text for each row that shares it.
    return step(texts.filter(is_first)).rechunk()[(is_first.cum_sum() - 1)[first_rows]]


def rewrite(texts: pl.Series, rewrites: Rewrites) -> pl.Series:
    """Apply each pair of a pattern and its replacement, in order."""
    chain = pl.first()
    for pattern, replacement in rewrites:
        chain = chain.str.replace_all(pattern, replacement)
    return texts.to_frame().select(chain).to_series()


def find_last_match(texts: pl.Series, pattern: str, group: int = 1) -> pl.Series:
    """Extract a group of each text's last match; group 0 is the whole match."""
    # Finding matches is far cheaper than capturing groups, so capture only within the last one.
    last = texts.str.extract_all(pattern).list.last()
    if not group or not last.count():
        return last
    return apply_distinct(last, lambda subset: subset.str.extract(pattern, group))


def contains_each(texts: pl.Series, parts: pl.Series) -> pl.Series:
    """Whether each text holds its row's part."""
    # Given a single row, str.contains compiles the part as a pattern: seconds for a long one.
    return null_as_false(texts.cast(pl.Binary).bin.contains(parts.cast(pl.Binary)))


def map_texts(texts: pl.Series, convert: Callable[[str], str | None]) -> pl.Series:
    """Apply a Python function to each text, for the little that Polars cannot do."""
    converted = [None if text is None else convert(text) for text in texts.to_list()]
    return pl.Series(converted, dtype=pl.String)


def shorten_answers(answers: pl.Series) -> pl.Series:
    """Cut long answers to their opening and a checksum, so that unequal ones stay unequal."""

    def shorten(long: pl.Series) -> pl.Series:
        sums = map(int.to_bytes, map(zlib.crc32, long.cast(pl.Binary).to_list()), repeat(4))
        return long.str.head(60) + "… #" + pl.Series(list(sums), dtype=pl.Binary).bin.encode("hex")

    return apply_where(answers.str.len_bytes() > MOST_ANSWER_BYTES, answers, shorten)


def drop_checksums(answers: pl.Series) -> pl.Series:
    """Leave only the opening of each answer that `shorten_answers` cut, for people to read."""
    return answers.str.replace(r"… #[0-9a-f]{8}$", "…")


def replace_matches(texts: pl.Series, pattern: str, convert: TextStep) -> pl.Series:
    """Replace each distinct match by what `convert` makes of it, unless that is null."""

    def replace(subset: pl.Series) -> pl.Series:
        found = subset.str.extract_all(pattern).explode(empty_as_null=True).unique()
        fenced = subset.str.replace_all(pattern, "\x02$0\x03")
        new = convert(found).fill_null(found)
        return fenced.str.replace_many(("\x02" + found + "\x03").to_list(), new.to_list())

    return apply_where(texts.str.contains(pattern), texts, replace)
