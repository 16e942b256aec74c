"""One evaluation's part of /trends: its charts, and its runs, each of which can be opened."""

from collections.abc import Sequence
from dataclasses import dataclass

from shiftmap.evaluation.findings import TrendPoint
from shiftmap.evaluation.sections.trend import Trend, plot_trend, tabulate_trend, tone_of
from shiftmap.report.blocks import Chart, Link, Table

_ROWS = 8


@dataclass(frozen=True)
class TrendSection:
    trend: Trend
    charts: Sequence[Chart]
    listed: Sequence[TrendPoint]  # newest first
    table: Table  # a row for each of those
    falls: Sequence[TrendPoint]  # each run that failed or regressed after one that did not


def lay_out_trend(trend: Trend, *, in_full: bool) -> TrendSection:
    points = trend.points
    links: dict[int | None, Link] = {point.run_id: {"run": [str(point.run_id)]} for point in points}
    listed = points[::-1] if in_full else points[::-1][:_ROWS]
    tones = ["plain", *map(tone_of, points)]
    falls = [point for at, point in enumerate(points) if tones[at] != tones[at + 1] == "bad"]
    charts = plot_trend("", points, links)
    return TrendSection(trend, charts, listed, tabulate_trend("", listed), falls[::-1])


def address_of_run(link: Link) -> str:
    return f"/runs/{link['run'][0]}"
