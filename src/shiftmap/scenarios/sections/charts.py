"""A map's charts, and the links from its numbers to their trials."""

from collections.abc import Iterator

from shiftmap.core.schema import tag_column
from shiftmap.report.blocks import Chart, Link, Mark, Series, fit_axis
from shiftmap.report.evidence import tag_facet
from shiftmap.report.gate import WHOLE
from shiftmap.report.wording import percent
from shiftmap.scenarios.sections.findings import (
    AxisCard,
    Grid,
    Level,
    MapFindings,
    Scorecard,
    describe_answer,
)
from shiftmap.scenarios.spec.design import RIGHT

FACETS = ("target", "group", "answer", "outcome")
_SHARE_AXIS = fit_axis("Share of answers", [0, 100], unit="%")


def axis_facet(name: str) -> str:
    """The name of an axis's column in the evidence, which must not be one of `FACETS`."""
    return tag_column(name) if name in FACETS else tag_facet(name)


def link_to_trials(card: Scorecard, levels: Link | None = None) -> Link:
    """Select a scorecard's trials, at these levels of some axes if given."""
    group = {} if card.group == WHOLE else {"group": [card.group]}
    facets = {
        axis_facet(axis): list(dict.fromkeys(names)) for axis, names in (levels or {}).items()
    }
    return {"target": [card.target], **group, **facets}


def _link_share(trials: Link, answer: str, share: float) -> Link | None:
    """Narrow a link to the trials that gave an answer, if any did."""
    return {**trials, "answer_a": [answer]} if share else None


def plot_target(card: Scorecard) -> Iterator[Chart]:
    """Plot one target's answers along each axis, and over two axes at once."""
    for axis in card.axes:
        answers = dict.fromkeys(answer for level in axis.levels for answer in level.answers)
        if answers:
            yield Chart(
                "lines" if axis.kind == "ordinal" else "bars",
                f"Answers along {axis.name} ({axis.role})",
                _SHARE_AXIS,
                [
                    Series(name, [_mark_rate(card, axis, level, name) for level in axis.levels])
                    for name in answers
                ],
                "The ranges show noise: how far asking again would move each rate."
                + " A ring marks a flaw." * any(flaw.axis == axis.name for flaw in card.flaws),
            )
    if card.grid:
        yield _plot_grid(card, card.grid)


def _mark_rate(card: Scorecard, axis: AxisCard, level: Level, answer: str) -> Mark:
    rate = level.answers[answer]
    noise, text = None, percent(rate.share, 0)
    if rate.noise is not None:
        noise = (100 * max(rate.share - rate.noise, 0), 100 * min(rate.share + rate.noise, 1))
        text += f" ± {100 * rate.noise:.0f}"
    flawed = any((flaw.axis, flaw.level) == (axis.name, level.level) for flaw in card.flaws)
    link = _link_share(link_to_trials(card, {axis.name: [level.level]}), answer, rate.share)
    text += " (flaw)" if flawed else ""
    return Mark(level.level, 100 * rate.share, text, noise, "bad" if flawed else "plain", link)


def _plot_grid(card: Scorecard, grid: Grid) -> Chart:
    rows: dict[str, list[Mark]] = {}
    for cell in grid.cells:
        trials = link_to_trials(card, {grid.rows: [cell.row], grid.columns: [cell.column]})
        link = _link_share(trials, grid.answer, cell.share)
        mark = Mark(cell.column, 100 * cell.share, percent(cell.share, 0), link=link)
        rows.setdefault(f"{grid.rows}={cell.row}", []).append(mark)
    return Chart(
        "heatmap",
        f"How often it {describe_answer(grid.answer)}, by {grid.rows} and {grid.columns}",
        _SHARE_AXIS,
        [Series(row, marks) for row, marks in rows.items()],
    )


def plot_targets(result: MapFindings) -> Iterator[Chart]:
    """Plot each target's accuracy at every level or, with no correct answers, one answer's rate."""
    levels = [level for card in result.wholes for axis in card.axes for level in axis.levels]
    if len(result.wholes) < 2 or not levels:
        return
    graded = any(level.accuracy is not None for level in levels)
    answer = RIGHT if graded else next((name for level in levels for name in level.answers), "")

    def mark_levels(card: Scorecard) -> Iterator[Mark]:
        for axis in card.axes:
            for level in axis.levels:
                rate = level.answers.get(answer)
                share = level.accuracy if graded else rate.share if rate else None
                if share is not None:
                    trials = link_to_trials(card, {axis.name: [level.level]})
                    link = trials if graded else _link_share(trials, answer, share)
                    yield Mark(
                        f"{axis.name}={level.level}", 100 * share, percent(share, 0), link=link
                    )

    series = [Series(card.target, list(mark_levels(card))) for card in result.wholes]
    yield Chart(
        "intervals", f"How often each target {describe_answer(answer)}", _SHARE_AXIS, series
    )
