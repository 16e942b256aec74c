"""A comparison's interval plots, and the links from its numbers to its items."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from shiftmap.report import comparison_words as words
from shiftmap.report.blocks import Chart, Link, Mark, Series, Tone
from shiftmap.report.evidence import tag_facet
from shiftmap.report.wording import axis

if TYPE_CHECKING:
    from shiftmap.report.comparison import Comparison, Measure, Slice

MOVED: Link = {"change": ["regression", "improvement"]}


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
        )
        yield _chart(results[0], "", marks, caption)


def slices(result: Comparison, shown: Sequence[Slice]) -> Chart:
    marks = [_mark(result, it, it.name, words.slice_verdict(it)[1], slice_link(it)) for it in shown]
    caption = (
        f"Each slice's own {words.confidence(result)}. Verdicts are corrected for testing"
        f" {len(result.slices):,} slices, so an interval can miss zero without one."
    )
    return _chart(result, "Change by slice", marks, caption)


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
    return Chart("intervals", title, axis(name, ends, rules=rules), [Series("", marks)], caption)


def _factor(result: Comparison) -> float:
    return 1 if result.scale.graded else 100
