"""Each assertion's pass rate over an evaluation's runs."""

from collections.abc import Mapping, Sequence

from shiftmap.evaluation.findings import TrendPoint, TrendValue
from shiftmap.report.blocks import (
    Block,
    Cell,
    Chart,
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
from shiftmap.report.wording import count, excerpt, local_time, number, percent

_TONES: dict[str, Tone] = {"failed": "bad", "regression": "bad", "unusable": "unknown"}


class Trend(ResultModel):
    name: str
    project: str | None
    points: list[TrendPoint]

    def blocks(self) -> list[Block]:
        title = f"{self.project}: {self.name}" if self.project else self.name
        return [tabulate_trend(title, self.points), plot_trend(title, self.points, {})]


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
    rows = [
        [
            Cell(str(point.run_id)),
            Cell(local_time(point.created_at)),
            Cell(excerpt(point.version or "", 24)),
            *(Cell(texts.get(name, "")) for name in names),
            Cell(point.outcome + ", pinned" * point.pinned, _TONES.get(point.outcome, "plain")),
        ]
        for point in points
        for texts in [{value.name: _format_value(value) for value in point.assertions}]
    ]
    footer = "Pass rates, with the mean score where it differs."
    if any(value.redefined for value in values):
        footer += " * The scorer or threshold changed here."
    columns = ["Run", "When", "Version", *(excerpt(name, 24) for name in names), "Outcome"]
    return Table(title, columns, rows, frozenset({0, *range(3, 3 + len(names))}), footer)


def plot_trend(title: str, points: Sequence[TrendPoint], links: Mapping[int | None, Link]) -> Chart:
    """Plot the pass rates. `links` lead to the outputs of those runs that the report holds."""
    lines: dict[str, list[Mark]] = {}
    for point in points:
        label = f"{point.version} ({point.run_id})" if point.version else f"run {point.run_id}"
        for value in point.assertions:
            marks = lines.setdefault(value.name, [])
            if value.pass_rate is not None:
                text = f"{_format_value(value)}, {point.outcome}"
                marks.append(Mark(label, 100 * value.pass_rate, text, link=links.get(point.run_id)))
    series = [Series(name, marks) for name, marks in lines.items()]
    return Chart("lines", title, fit_axis("Pass rate", [0, 100], unit="%"), series)


def _format_value(value: TrendValue) -> str:
    graded = value.mean is not None and abs(value.mean - (value.pass_rate or 0)) > 1e-9
    rate = "*" * value.redefined + percent(value.pass_rate, 0)
    return f"{rate} ({number(value.mean or 0)})" if graded else rate
