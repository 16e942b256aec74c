"""Each assertion's pass rate, and its mean score if it is graded, over an evaluation's runs."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from shiftmap.evaluation.findings import TrendPoint, TrendValue
from shiftmap.report.blocks import (
    PAGE,
    Block,
    Cell,
    Chart,
    Heading,
    Headline,
    Link,
    Mark,
    Note,
    Series,
    Table,
    Tone,
    fit_axis,
)
from shiftmap.report.result import Check, Result, ResultModel, Scope
from shiftmap.report.wording import count, excerpt, local_time, number, percent, shorten_names

_TONES: dict[str, Tone] = {"failed": "bad", "regression": "bad", "unusable": "unknown"}
_MOST_PLOTTED = 120
_LABEL_WIDTH = 12  # of a version's name under a chart


class Trend(ResultModel):
    name: str
    project: str | None
    points: list[TrendPoint]

    def blocks(self) -> list[Block]:
        title = f"{self.project}: {self.name}" if self.project else self.name
        charts = plot_trend("", self.points, {})
        table = tabulate_trend(title, self.points)
        # On a page, the heading keeps each evaluation's charts beside its own table.
        return [Heading(title, media=PAGE), table, *charts]


class Trends(Result):
    store: str
    evaluations: list[Trend]

    def blocks(self) -> list[Block]:
        if not self.evaluations:
            adding = Note("`shiftmap.evaluate`, or `shiftmap run` on an evaluation, adds one.")
            return [Headline(f"No such evaluations are in {self.store}."), adding]
        headline = Headline(f"{count(len(self.evaluations), 'evaluation')} in {self.store}.")
        return [headline, *(block for trend in self.evaluations for block in trend.blocks())]

    def checks(self) -> list[Check]:
        return []

    def scopes(self) -> list[Scope]:
        return []


def tabulate_trend(title: str, points: Sequence[TrendPoint]) -> Table:
    values = [value for point in points for value in point.assertions]
    names = list(dict.fromkeys(value.name for value in values))
    versions = shorten_names([point.version or "" for point in points], 24)
    rows = [
        [
            Cell(str(point.run_id)),
            Cell(local_time(point.created_at)),
            Cell(versions[point.version or ""]),
            *(Cell(texts.get(name, "")) for name in names),
            Cell(point.outcome + ", pinned" * point.pinned, tone_of(point)),
        ]
        for point in points
        for texts in [{value.name: _format_value(value) for value in point.assertions}]
    ]
    footer = "Pass rates. A graded score shows its mean, with the pass rate in brackets."
    if any(value.redefined for value in values):
        footer += " * The scorer or threshold changed here."
    columns = ["Run", "When", "Version", *(excerpt(name, 24) for name in names), "Outcome"]
    return Table(title, columns, rows, frozenset({0, *range(3, 3 + len(names))}), footer)


def plot_trend(
    title: str, points: Sequence[TrendPoint], links: Mapping[int | None, Link]
) -> list[Chart]:
    """Plot the pass rates together, and each graded score in its own units.

    `links` lead from the points of those runs that have somewhere to lead.
    """
    points = _thin_out(points)
    versions = shorten_names([point.version or "" for point in points], _LABEL_WIDTH)
    graded = {value.name for point in points for value in point.assertions if is_graded(value)}
    rates: dict[str, list[Mark]] = {}
    means: dict[str, list[Mark]] = {}
    for point in points:
        run, version = point.run_id, versions[point.version or ""]
        label = f"{version} ({run})" if version else f"run {run}"
        in_full = f", {point.version}" if point.version and version != point.version else ""
        for value in point.assertions:
            text = f"{_format_value(value)}, {point.outcome}{in_full}"
            if value.pass_rate is not None:
                mark = Mark(label, 100 * value.pass_rate, text, link=links.get(run))
                rates.setdefault(value.name, []).append(mark)
            if value.name in graded and value.mean is not None:
                mark = Mark(label, value.mean, text, link=links.get(run))
                means.setdefault(value.name, []).append(mark)
    charts = []
    for name, marks in means.items():
        axis = fit_axis("Mean score", [0, *(mark.value for mark in marks)])
        charts.append(Chart("lines", title, axis, [Series(name, marks)]))
    # A graded score that always passes would be a flat line, which hides its fall.
    series = [
        Series(name, marks)
        for name, marks in rates.items()
        if name not in graded or any(mark.value < 100 for mark in marks)
    ]
    axis = fit_axis("Pass rate", [0, 100], unit="%")
    return [Chart("lines", title, axis, series), *charts] if series else charts


def tone_of(point: TrendPoint) -> Tone:
    return _TONES.get(point.outcome, "plain")


def is_graded(value: TrendValue) -> bool:
    return value.mean is not None and abs(value.mean - (value.pass_rate or 0)) > 1e-9


def _format_value(value: TrendValue) -> str:
    rate = percent(value.pass_rate, 0)
    text = f"{number(value.mean or 0)} ({rate})" if is_graded(value) else rate
    return "*" * value.redefined + text


def _thin_out(points: Sequence[TrendPoint]) -> Sequence[TrendPoint]:
    """Of too many runs to draw, keep each stretch's extremes, so that no fall is lost."""
    if len(points) <= _MOST_PLOTTED:
        return points
    kept, step = {0, len(points) - 1}, math.ceil(2 * len(points) / _MOST_PLOTTED)
    for start in range(0, len(points), step):
        readings = defaultdict(list)
        for place, point in enumerate(points[start : start + step], start):
            for value in point.assertions:
                for measure, reading in (("rate", value.pass_rate), ("mean", value.mean)):
                    if reading is not None:
                        readings[value.name, measure].append((reading, place))
        kept |= {extreme(line)[1] for line in readings.values() for extreme in (min, max)}
    return [points[place] for place in sorted(kept)]
