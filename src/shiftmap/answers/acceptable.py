"""An expected value that lists several acceptable answers, as a JSON array of strings."""

from collections.abc import Callable, Sequence

import polars as pl

from shiftmap.answers.documents import STRING, is_json, normalize_json, starts_with
from shiftmap.answers.prose import fold_text
from shiftmap.answers.rows import null_as_false, search_where, set_null

_STRINGS = rf"\A\s*\[\s*{STRING}(?:\s*,\s*{STRING})*\s*\]\s*\z"
_HOLDS_ARRAY = r"""\[\s*["']"""
_BULLET = r"(?m)^\s*(?:[-*•]|[0-9]+[.)]) "


def lists_answers(expected: pl.Series) -> pl.Series:
    """Whether each expected value is a JSON array of strings."""
    return search_where(is_json(expected), expected, _STRINGS)


def match_any(
    rows: pl.DataFrame, match: Callable[[pl.DataFrame], pl.DataFrame], *, as_lists: bool
) -> pl.DataFrame:
    """Match each row with each of its acceptable answers, and keep the best result.

    With `as_lists`, an output that is itself a list shows that the list is the one right answer.
    """
    options = rows["expected"].str.json_decode(pl.List(pl.String))
    tried = rows.with_columns(expected=options, accepted="expected").with_row_index("row")
    tried = tried.explode("expected", empty_as_null=True)
    matched = match(tried.drop("row")).with_columns(tried["row"])
    best = matched.sort(
        "row",
        ~pl.col("passed"),
        ~pl.col("near"),
        ~pl.col("unsure"),
        nulls_last=True,
        maintain_order=True,
    )
    best = best.unique("row", keep="first", maintain_order=True).drop("row")
    if not as_lists:
        return best
    return _match_whole_lists(rows, options, best)


def require_whole_lists(
    expected: Sequence[pl.Series], scores: list[pl.DataFrame]
) -> list[pl.DataFrame]:
    """Fail an output that gives one element of a list which another output has given whole."""
    whole = [null_as_false(starts_with(side["answer"], '["') & side["passed"]) for side in scores]
    if not any(mask.any() for mask in whole):
        return scores
    lists = pl.concat(map(pl.Series.filter, expected, whole)).implode()
    parts = (
        null_as_false(values.is_in(lists) & side["passed"]) & ~mask
        for values, side, mask in zip(expected, scores, whole, strict=True)
    )
    return [
        side.with_columns(value=side["value"].set(part, 0), passed=side["passed"].set(part, False))
        for side, part in zip(scores, parts, strict=True)
    ]


def _match_whole_lists(rows: pl.DataFrame, options: pl.Series, best: pl.DataFrame) -> pl.DataFrame:
    outputs = rows["output"]
    array = normalize_json(outputs.set(~outputs.str.contains(_HOLDS_ARRAY).fill_null(False), None))
    array = array.set(~array.str.starts_with("[").fill_null(False), None)
    wanted = options.list.eval(pl.element().map_batches(fold_text, pl.String, is_elementwise=True))
    parts = (
        outputs.str.replace_all(_BULLET, "")
        .str.replace(r"(,[^,]*) and ", "$1,")
        .str.extract_all(r"[^,;\n]+")
    )
    parts = parts.list.eval(pl.element().map_batches(fold_text, pl.String, is_elementwise=True))
    enumerated = (parts.list.set_intersection(wanted).list.len() > 1).fill_null(False)
    # A sentence that names several acceptable answers is no list.
    enumerated &= parts.list.head(1).list.set_difference(wanted).list.len().eq_missing(0)
    enumerated &= ~wanted.list.contains(fold_text(set_null(outputs, ~enumerated))).fill_null(False)
    whole = normalize_json(rows["expected"])
    listed = array.is_not_null() | enumerated
    passed = null_as_false((array == whole).fill_null(parts == wanted))
    answer = whole.zip_with(passed, array.fill_null(parts.list.join(", ")))
    return best.with_columns(
        passed=passed.zip_with(listed, best["passed"]),
        answer=answer.zip_with(listed, best["answer"]),
        near=best["near"] & ~listed,
        unsure=best["unsure"] & ~listed,
    )
