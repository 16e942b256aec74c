"""An expected value that lists several acceptable answers, as a JSON array of strings."""

from collections.abc import Callable, Sequence

import polars as pl

from shiftmap.answers.documents import STRING, canonical_json, is_json, starts
from shiftmap.answers.prose import folded
from shiftmap.answers.rows import holds, sure

_STRINGS = rf"\A\s*\[\s*{STRING}(?:\s*,\s*{STRING})*\s*\]\s*\z"
_HOLDS_ARRAY = r"""\[\s*["']"""
_BULLET = r"(?m)^\s*(?:[-*•]|[0-9]+[.)]) "


def lists_answers(expected: pl.Series) -> pl.Series:
    return holds(is_json(expected), expected, lambda some: some.str.contains(_STRINGS))


def judge_any(
    rows: pl.DataFrame, judge: Callable[[pl.DataFrame], pl.DataFrame], *, as_lists: bool
) -> pl.DataFrame:
    """The best of `judge` over each row's acceptable answers.

    With `as_lists`, an output that is itself a list shows that the list is the one right answer.
    """
    options = rows["expected"].str.json_decode(pl.List(pl.String))
    tried = rows.with_columns(expected=options).with_row_index("row")
    tried = tried.explode("expected", empty_as_null=True)
    judged = judge(tried.drop("row")).with_columns(tried["row"])
    best = judged.sort(
        "row", ~pl.col("passed"), ~pl.col("near"), nulls_last=True, maintain_order=True
    )
    best = best.unique("row", keep="first", maintain_order=True).drop("row")
    if not as_lists:
        return best
    return _whole_lists(rows, options, best)


def held_to_whole_lists(
    expected: Sequence[pl.Series], scores: list[pl.DataFrame]
) -> list[pl.DataFrame]:
    """Once any output has given an expected list whole, one element of it is not enough."""
    whole = [sure(starts(side["answer"], '["') & side["passed"]) for side in scores]
    if not any(mask.any() for mask in whole):
        return scores
    lists = pl.concat(map(pl.Series.filter, expected, whole)).implode()
    parts = (
        sure(it.is_in(lists) & side["passed"]) & ~mask
        for it, side, mask in zip(expected, scores, whole, strict=True)
    )
    return [
        side.with_columns(value=side["value"].set(part, 0), passed=side["passed"].set(part, False))
        for side, part in zip(scores, parts, strict=True)
    ]


def _whole_lists(rows: pl.DataFrame, options: pl.Series, best: pl.DataFrame) -> pl.DataFrame:
    outputs = rows["output"]
    array = canonical_json(outputs.set(~outputs.str.contains(_HOLDS_ARRAY).fill_null(False), None))
    array = array.set(~array.str.starts_with("[").fill_null(False), None)
    wanted = options.list.eval(pl.element().map_batches(folded, pl.String, is_elementwise=True))
    parts = (
        outputs.str.replace_all(_BULLET, "")
        .str.replace(r"(,[^,]*) and ", "$1,")
        .str.extract_all(r"[^,;\n]+")
    )
    parts = parts.list.eval(pl.element().map_batches(folded, pl.String, is_elementwise=True))
    enumerated = (parts.list.set_intersection(wanted).list.len() > 1).fill_null(False)
    enumerated &= ~wanted.list.contains(folded(outputs)).fill_null(False)
    whole = canonical_json(rows["expected"])
    listed = array.is_not_null() | enumerated
    passed = sure((array == whole).fill_null(parts == wanted))
    answer = whole.zip_with(passed, array.fill_null(parts.list.join(", ")))
    return best.with_columns(
        passed=passed.zip_with(listed, best["passed"]),
        answer=answer.zip_with(listed, best["answer"]),
        near=best["near"] & ~listed,
    )
