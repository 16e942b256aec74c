"""Each assertion's pass rate over an evaluation's runs."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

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
)
from shiftmap.report.result import Check, Model, Result, Scope
from shiftmap.report.wording import axis, count, excerpt, local_time, number, percent

# failed: a pass rate was too low. imported: it came from a file, and was not judged here.
Outcome = Literal["passed", "failed", "regression", "unusable", "imported"]

_TONES: dict[Outcome, Tone] = {"failed": "bad", "regression": "bad", "unusable": "unknown"}


class Reading(Model):
    name: str
    pass_rate: float | None
    mean: float | None
    # Its scorer or threshold is not that of the run before, so the step is not the model's alone.
    redefined: bool = False


class Point(Model):
    run_id: int
    version: str | None
    created_at: datetime
    outcome: Outcome
    pinned: bool
    assertions: list[Reading]


class Trend(Model):
    name: str
    project: str | None
    points: list[Point]

    def blocks(self) -> list[Block]:
        title = f"{self.project}: {self.name}" if self.project else self.name
        return [trend_table(title, self.points), trend_chart(title, self.points, {})]


class Trends(Result):
    store: str
    evaluations: list[Trend]

    def blocks(self) -> list[Block]:
        if not self.evaluations:
            adding = Note("`shiftmap.evaluate`, or `shiftmap run` on an evaluation, adds one.")
            return [Headline(f"No such evaluations are in {self.store}."), adding]
        headline = Headline(f"{count(len(self.evaluations), 'evaluation')} in {self.store}.")
        return [headline, *(block for it in self.evaluations for block in it.blocks())]

    def checks(self) -> list[Check]:
        return []

    def scopes(self) -> list[Scope]:
        return []


def trend_table(title: str, points: Sequence[Point]) -> Table:
    names = _names(points)
    rows = [
        [
            Cell(str(point.run_id)),
            Cell(local_time(point.created_at)),
            Cell(excerpt(point.version or "", 24)),
            *(Cell(_text(readings[name]) if name in readings else "") for name in names),
            Cell(point.outcome + ", pinned" * point.pinned, _TONES.get(point.outcome, "plain")),
        ]
        for point in points
        for readings in [{it.name: it for it in point.assertions}]
    ]
    footer = "Pass rates, with the mean score where it differs."
    if any(it.redefined for point in points for it in point.assertions):
        footer += " * The scorer or threshold changed here."
    columns = ["Run", "When", "Version", *(excerpt(name, 24) for name in names), "Outcome"]
    return Table(title, columns, rows, frozenset({0, *range(3, 3 + len(names))}), footer)


def trend_chart(title: str, points: Sequence[Point], links: Mapping[int | None, Link]) -> Chart:
    """`links` has the evidence for those runs that the report holds the outputs of."""
    series = [
        Series(
            name,
            [
                Mark(
                    f"{point.version} ({point.run_id})" if point.version else f"run {point.run_id}",
                    100 * it.pass_rate,
                    f"{_text(it)}, {point.outcome}",
                    link=links.get(point.run_id),
                )
                for point in points
                for it in point.assertions
                if it.name == name and it.pass_rate is not None
            ],
        )
        for name in _names(points)
    ]
    return Chart("lines", title, axis("Pass rate", [0, 100], unit="%"), series)


def _names(points: Sequence[Point]) -> list[str]:
    return list(dict.fromkeys(it.name for point in points for it in point.assertions))


def _text(reading: Reading) -> str:
    mean = reading.mean
    graded = mean is not None and abs(mean - (reading.pass_rate or 0)) > 1e-9
    rate = "*" * reading.redefined + percent(reading.pass_rate, 0)
    return f"{rate} ({number(mean or 0)})" if graded else rate
