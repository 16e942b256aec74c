"""A comparison's interval plots, and the links from its numbers to its items."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from shiftmap.comparison.sections import words
from shiftmap.report.blocks import RIGHT_OR_WRONG, Cell, Chart, Key, Link, Mark, Series, Tone
from shiftmap.report.evidence import tag_facet
from shiftmap.report.wording import axis, excerpt

if TYPE_CHECKING:
    from shiftmap.comparison.result import Comparison, Measure, Slice

MOVED: Link = {"change": ["regression", "improvement"]}

_LONGEST_COLUMN_NAME = 16
_LONGEST_SLICE_NAME = 120


def key(result: Comparison) -> Key:
    changes: dict[str, Tone] = {"regression": "bad", "improvement": "good", "error": "unknown"}
    scores = {} if result.scale.graded else RIGHT_OR_WRONG
    return Key({"delta": "Change in score"}, {"version": {}, "change": changes}, scores)


def column_names(result: Comparison) -> tuple[str, str]:
    """The versions' own names where both are short enough to head a column."""
    a, b = words.name(result.a), words.name(result.b)
    return (a, b) if max(len(a), len(b)) <= _LONGEST_COLUMN_NAME else ("A", "B")


def compared_link(result: Comparison) -> Link:
    """The items that the scores are over."""
    counts = result.counts
    every = result.compared == result.items and not counts.only_in_a + counts.only_in_b
    return {} if every else {"change": [*MOVED["change"], "unchanged"]}


def slice_link(part: Slice) -> Link:
    return {tag_facet(part.column): [part.value]}


def measure_link(measure: Measure, side: str) -> Link | None:
    if measure.answer is not None:
        return {f"answer_{side}": [measure.answer]}
    return {f"flag_{side}": [measure.name]} if measure.name in ("empty", "refused") else None


def overall(results: Sequence[Comparison]) -> Iterator[Chart]:
    marks = [
        _mark(it, it, words.name(it.b), words.VERDICTS[it.verdict][1], link)
        for it in results
        for link in [{**MOVED, "version": [it.b.label]} if len(results) > 1 else MOVED]
        if it.interval and not it.unusable
    ]
    if marks:
        caption = (
            f"The change from {words.name(results[0].a)}, with its {words.confidence(results[0])}."
            " The shaded side is worse by more than the margin."
        )
        yield _chart(results[0], "", marks, caption)


def slices(result: Comparison, shown: Sequence[Slice], title: str) -> Chart:
    scale = result.scale
    one_column = len({it.column for it in result.slices}) == 1

    def mark(part: Slice) -> Mark:
        link = {**slice_link(part), **compared_link(result)}
        verdict, tone = words.slice_verdict(part)
        cells = [
            Cell(f"{part.items:,}", link=link),
            Cell(words.score(scale, part.score_a), link=link),
            Cell(words.score(scale, part.score_b), link=link),
            Cell(words.amount(scale, part.delta), tone, {**link, **MOVED}),
            Cell(verdict, tone),
        ]
        label = excerpt(part.value if one_column else part.name, _LONGEST_SLICE_NAME)
        return replace(_mark(result, part, label, tone, link), cells=cells)

    caption = (
        f"Each slice's own {words.confidence(result)}. Verdicts are corrected for testing"
        f" {len(result.slices):,} slices, so an interval can miss zero without one."
    )
    if one_column:
        title = title.replace(
            "Slices", f"Slices by {excerpt(shown[0].column, _LONGEST_SLICE_NAME)}"
        )
    chart = _chart(result, title, list(map(mark, shown)), caption)
    return replace(chart, columns=["Items", *column_names(result), "Change", "Verdict"])


def _mark(result: Comparison, part: Comparison | Slice, label: str, tone: Tone, link: Link) -> Mark:
    assert part.delta is not None
    assert part.interval is not None
    low, high = (end * _factor(result) for end in part.interval)
    return Mark(
        label, part.delta * _factor(result), words.change(result, part), (low, high), tone, link
    )


def _chart(result: Comparison, title: str, marks: Sequence[Mark], caption: str) -> Chart:
    margin = result.margin * _factor(result) * (1 if result.scale.lower_is_better else -1)
    ends = [end for mark in marks for end in mark.interval or ()]
    name = "Change in score" if result.scale.graded else "Change, points"
    rules = [(0.0, "no change"), (margin, "margin")]
    # Room past the margin and past zero, so that neither rule lies on the plot's edge.
    room = 0.04 * (max(0, margin, *ends) - min(0, margin, *ends))
    scale = axis(name, [*ends, min(0, margin) - room, max(0, margin) + room], rules=rules)
    shaded = (margin, scale.high if result.scale.lower_is_better else scale.low)
    return Chart("intervals", title, replace(scale, shaded=shaded), [Series("", marks)], caption)


def _factor(result: Comparison) -> float:
    return 1 if result.scale.graded else 100
