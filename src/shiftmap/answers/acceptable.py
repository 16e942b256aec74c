"""An expected value that lists several acceptable answers, as a JSON array of strings."""

from collections.abc import Callable, Sequence

import polars as pl

from shiftmap.answers.documents import STRING, is_json, normalize_json, starts_with
from shiftmap.answers.prose import fold_text
from shiftmap.answers.rows import null_as_false, patch_rows, search_where, set_null

_STRINGS = rf"\A\s*\[\s*{STRING}(?:\s*,\s*{STRING})*\s*\]\s*\z"
_HOLDS_ARRAY = r"""\[\s*["']"""
_BULLET = r"(?m)^\s*(?:[-*•]|[0-9]+[.)]) "


def lists_answers(expected: pl.Series) -> pl.Series:
    """Whether each expected value is a JSON array of strings."""
    return search_where(is_json(expected), expected, _STRINGS)


def match_any(
    rows: pl.DataFrame,
    several: pl.Series,
    read: Callable[[pl.Series], pl.DataFrame],
    match: Callable[[pl.DataFrame], pl.DataFrame],
    *,
    as_lists: bool,
) -> pl.DataFrame:
    """Match rows. One that has `several` acceptable answers keeps the best result among them.

    `read` gives the columns that `match` needs for an expected value, which the rows have already.
    With `as_lists`, an output that is itself a list shows that the list is the one right answer.
    """
    if not several.any():
        return match(rows)
    rows = rows.with_row_index("row")
    listing = rows.filter(several)
    options = listing["expected"].str.json_decode(pl.List(pl.String))
    tried = listing.with_columns(expected=options, accepted="expected")
    tried = tried.explode("expected", empty_as_null=True)
    # All in one call, since on real answers each call has a large fixed cost.
    tried = pl.concat(
        [rows.filter(~several), tried.with_columns(read(tried["expected"]))], how="diagonal"
    )
    matched = match(tried.drop("row")).with_columns(tried["row"])
    order = ("row", ~pl.col("passed"), ~pl.col("near"), ~pl.col("unsure"))
    best = matched.sort(order, nulls_last=True, maintain_order=True)
    best = best.unique("row", keep="first", maintain_order=True).drop("row")
    may_list = search_where(several & as_lists, rows["output"], rf"[,;\n]|{_HOLDS_ARRAY}")
    return patch_rows(
        best, may_list, lambda: _match_whole_lists(rows.filter(may_list), best.filter(may_list))
    )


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


def _match_whole_lists(rows: pl.DataFrame, best: pl.DataFrame) -> pl.DataFrame:
    outputs = rows["output"]
    array = normalize_json(outputs.set(~outputs.str.contains(_HOLDS_ARRAY).fill_null(False), None))
    array = array.set(~array.str.starts_with("[").fill_null(False), None)
    parts = (
        outputs.str.replace_all(_BULLET, "")
        .str.replace(r"(,[^,]*) and ", "$1,")
        .str.extract_all(r"[^,;\n]+")
    )
    lists = pl.concat([rows["expected"].str.json_decode(pl.List(pl.String)), parts], rechunk=True)
    lists = lists.list.eval(pl.element().map_batches(fold_text, pl.String, is_elementwise=True))
    wanted, parts = lists[: rows.height], lists[rows.height :]
    enumerated = (parts.list.set_intersection(wanted).list.len() > 1).fill_null(False)
    # A sentence that names several acceptable answers is no list.
    enumerated &= parts.list.head(1).list.set_difference(wanted).list.len().eq_missing(0)
    enumerated &= ~wanted.list.contains(fold_text(set_null(outputs, ~enumerated))).fill_null(False)
    listed = array.is_not_null() | enumerated
    whole = normalize_json(set_null(rows["expected"], ~listed))
    passed = null_as_false((array == whole).fill_null(parts == wanted))
    answer = whole.zip_with(passed, array.fill_null(parts.list.join(", ")))
    return best.with_columns(
        passed=passed.zip_with(listed, best["passed"]),
        answer=answer.zip_with(listed, best["answer"]),
        near=best["near"] & ~listed,
        unsure=best["unsure"] & ~listed,
    )
