"""Deciding, from a whole column of expected values, what kind of answer is asked for."""

import polars as pl

from shiftmap.answers.expected import KIND, read_expected
from shiftmap.answers.rows import patch_rows
from shiftmap.core.run import AnswerColumn

_MOST_LABELS = 200
_SAMPLE_VALUES = 2000


def survey_column(expected: pl.Series) -> AnswerColumn:
    """Find the kinds of these expected values, one for each item, and whether they are labels."""
    counted = expected.drop_nulls().alias("expected").value_counts(name="count")
    is_closed = 2 <= counted.height <= _MOST_LABELS and 3 * counted.height <= len(expected)
    if counted.height > _SAMPLE_VALUES:
        counted = counted.bottom_k(_SAMPLE_VALUES, by=pl.col("expected").hash())
    values = counted.sort("expected")
    values = values.hstack(read_expected(values["expected"])).drop_nulls("key")
    if is_closed and (values["kind"] == "text").all():
        spelling = pl.col("expected").str.strip_chars().first().over("key")
        values = values.with_columns(kind=pl.lit("label", KIND), key=spelling)
    shares = values.group_by("kind").agg(pl.col("count").sum() / values["count"].sum())
    is_closed &= values["kind"].is_in(["label", "choice", "yes_no"]).all()
    return AnswerColumn(
        kinds=dict(shares.sort("count", "kind", descending=[True, False]).iter_rows()),
        labels=dict(values.select("expected", "key").iter_rows()) if is_closed else {},
    )


def read_in_column(expected: pl.Series, column: AnswerColumn) -> pl.DataFrame:
    """Read expected values as `read_expected` does, but as the kind that their column has."""
    keys = read_expected(expected)
    if "label" not in column.kinds:
        return keys
    labels = expected.replace_strict(column.labels, default=None, return_dtype=pl.String)
    known = labels.is_not_null()
    as_labels = keys.with_columns(kind=pl.lit("label", KIND), key=labels)
    return patch_rows(keys, known, lambda: as_labels.filter(known))
