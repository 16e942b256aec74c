"""A map's charts, and the links from its numbers to their trials."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from shiftmap.core.schema import tag_column
from shiftmap.report.blocks import Chart, Link, Mark, Series
from shiftmap.report.evidence import tag_facet
from shiftmap.report.gate import WHOLE
from shiftmap.report.wording import axis, percent
from shiftmap.scenarios.sections import words as map_words

if TYPE_CHECKING:
    from shiftmap.scenarios.sections.scorecard import AxisCard, Grid, Level, Scorecard

FACETS = ("target", "group", "answer", "outcome")


def axis_facet(name: str) -> str:
    return tag_column(name) if name in FACETS else tag_facet(name)


def link(card: Scorecard, levels: Link | None = None) -> Link:
    group = {} if card.group == WHOLE else {"group": [card.group]}
    at = {axis_facet(name): list(dict.fromkeys(it)) for name, it in (levels or {}).items()}
    return {"target": [card.target], **group, **at}


def of_target(card: Scorecard) -> Iterator[Chart]:
    for it in card.axes:
        answers = dict.fromkeys(answer for level in it.levels for answer in level.answers)
        if answers:
            yield Chart(
                "lines" if it.kind == "ordinal" else "bars",
                f"Answers along {it.name} ({it.role})",
                axis("Share of answers", [0, 100], unit="%"),
                [Series(name, [_rate(card, it, at, name) for at in it.levels]) for name in answers],
                "The ranges show noise: how far asking again would move each rate."
                + " A ring marks a flaw." * any(flaw.axis == it.name for flaw in card.flaws),
            )
    if card.grid:
        yield _heatmap(card, card.grid)


def _rate(card: Scorecard, along: AxisCard, level: Level, answer: str) -> Mark:
    rate = level.answers[answer]
    noise, text = None, percent(rate.share, 0)
    if rate.noise is not None:
        noise = (100 * max(rate.share - rate.noise, 0), 100 * min(rate.share + rate.noise, 1))
        text += f" ± {100 * rate.noise:.0f}"
    flawed = any((it.axis, it.level) == (along.name, level.level) for it in card.flaws)
    where = link(card, {along.name: [level.level]})
    text += " (flaw)" if flawed else ""
    return Mark(level.level, 100 * rate.share, text, noise, "bad" if flawed else "plain", where)


def _heatmap(card: Scorecard, grid: Grid) -> Chart:
    rows: dict[str, list[Mark]] = {}
    for it in grid.cells:
        where = link(card, {grid.rows: [it.row], grid.columns: [it.column]})
        mark = Mark(it.column, 100 * it.share, percent(it.share, 0), link=where)
        rows.setdefault(f"{grid.rows}={it.row}", []).append(mark)
    return Chart(
        "heatmap",
        f"How often it {map_words.saying(grid.answer)}, by {grid.rows} and {grid.columns}",
        axis("Share of answers", [0, 100], unit="%"),
        [Series(row, marks) for row, marks in rows.items()],
    )


def side_by_side(cards: Sequence[Scorecard]) -> Iterator[Chart]:
    """Each target's accuracy at every level or, with no correct answers, one answer's rate."""
    if len(cards) < 2:
        return
    levels = [level for card in cards for it in card.axes for level in it.levels]
    graded = any(level.accuracy is not None for level in levels)
    answer = next((answer for level in levels for answer in level.answers), "")
    series = []
    for card in cards:
        marks = []
        for it in card.axes:
            for level in it.levels:
                rate = level.answers.get(answer)
                if (
                    share := level.accuracy if graded else rate.share if rate else None
                ) is not None:
                    where = link(card, {it.name: [level.level]})
                    name = f"{it.name}={level.level}"
                    marks.append(Mark(name, 100 * share, percent(share, 0), link=where))
        series.append(Series(card.target, marks))
    if levels:
        title = f"How often each target {map_words.saying(map_words.RIGHT if graded else answer)}"
        yield Chart("intervals", title, axis("Share of answers", [0, 100], unit="%"), series)
