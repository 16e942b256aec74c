"""Where a chart's marks go. Places are percentages, so a plot fits any width at one text size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from shiftmap.report.blocks import Axis, Chart, Mark, Series

SHADES = 8  # as many as charts.css defines

# Paths around the origin. A series is told by its shape as well as its colour.
_SHAPES = (
    "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
    "M-4-4h8v8h-8z",
    "M0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
    "M0-5.5l5.3 9.5h-10.6z",
    "M0 5.5l5.3-9.5h-10.6z",
    "M-1.8-5h3.6v3.2h3.2v3.6h-3.2v3.2h-3.6v-3.2h-3.2v-3.6h3.2z",
)
_MOST_WRAPPED_LABELS = 8
_MOST_BOTTOM_LABELS = 8
_LONGEST_UPRIGHT_LABEL = 12
_LAST_PLACE_TO_LEAN_OUT = 88  # past it, a phone would cut off a rule's label
_GROUP_SHARE = 0.76  # of a label's width that its bars fill


@dataclass(frozen=True)
class Placed:
    """A mark with its position among the chart's series and labels."""

    mark: Mark
    series: Series
    number: int  # of its series
    slot: int  # of its label

    @property
    def reading(self) -> str:
        return f"{', '.join(filter(None, [self.series.label, self.mark.label]))}: {self.mark.text}"


@dataclass(frozen=True)
class Plot:
    """A chart's marks arrange by label and series, which charts.html draws."""

    labels: Sequence[str]
    series: int
    marks: Sequence[Placed]  # by label, then by series

    def of_series(self, number: int) -> list[Placed]:
        return [placed for placed in self.marks if placed.number == number]

    def row(self, number: int) -> list[Placed | None]:
        """A series' mark under each label."""
        by_slot = {placed.slot: placed for placed in self.of_series(number)}
        return [by_slot.get(slot) for slot in range(len(self.labels))]

    def columns(self) -> list[tuple[Placed | None, ...]]:
        """A label's mark in each series."""
        return list(zip(*map(self.row, range(self.series)), strict=True))

    def centre(self, slot: int) -> float:
        return round(100 * (slot + 0.5) / len(self.labels), 2)

    def point(self, placed: Placed) -> float:
        """A little off its label's centre, so that series with equal values all stay in sight."""
        step = min(1.1, 25 / len(self.labels) / self.series)
        return round(self.centre(placed.slot) + step * (placed.number - (self.series - 1) / 2), 2)

    def bar(self, placed: Placed) -> tuple[float, float]:
        """An upright bar's left edge and width."""
        group = _GROUP_SHARE * min(100 / len(self.labels), 10 * self.series)
        left = self.centre(placed.slot) - group / 2 + placed.number * group / self.series
        return round(left, 2), round(0.92 * group / self.series, 2)

    def lane(self, placed: Placed) -> tuple[float, float]:
        """The middle and the height of a series' part of a sideways row."""
        height = 100 / (self.series + 1)
        return round(height * (placed.number + 1), 1), round(height)


def arrange(chart: Chart) -> Plot:
    """Give each mark a slot. A label that a series repeats gets a new slot each time."""
    slots: dict[tuple[str, int], int] = {}
    marks = []
    for number, series in enumerate(chart.series):
        seen: dict[str, int] = {}
        for mark in series.marks:
            seen[mark.label] = seen.get(mark.label, 0) + 1
            slot = slots.setdefault((mark.label, seen[mark.label]), len(slots))
            marks.append(Placed(mark, series, number, slot))
    return Plot(
        [label for label, _ in slots],
        len(chart.series),
        sorted(marks, key=lambda placed: placed.slot),
    )


def is_sideways(chart: Chart) -> bool:
    """Bars lie down when their labels would not fit beneath them."""
    if chart.kind != "bars":
        return chart.kind == "intervals"
    labels = arrange(chart).labels
    return len(labels) > 4 and max(map(len, labels)) > _LONGEST_UPRIGHT_LABEL


def is_small(chart: Chart) -> bool:
    if is_sideways(chart) or chart.kind == "scatter":
        return False
    return len(arrange(chart).labels) <= (6 if chart.kind == "heatmap" else 12)


def along(axis: Axis, value: float) -> float:
    """Place a value on a horizontal axis, in percent from the left."""
    share = (value - axis.low) / (axis.high - axis.low or 1)
    return round(100 * min(max(share, 0), 1), 2) if math.isfinite(value) else 0


def down(axis: Axis, value: float) -> float:
    """Place a value on a vertical axis, in percent from the top."""
    return round(100 - along(axis, value), 2)


def stretch(start: float, end: float) -> tuple[float, float]:
    """Two places as a start and a length."""
    return min(start, end), round(abs(end - start), 2)


def shade(axis: Axis, value: float) -> int:
    return round(along(axis, value) / 100 * (SHADES - 1))


def shape(number: int) -> str:
    return _SHAPES[number % len(_SHAPES)]


def colour(number: int) -> int:
    """Shifted on each round of the shapes, so that no two of 36 series look alike."""
    return (number + number // len(_SHAPES)) % len(_SHAPES)


def rule_labels(axis: Axis) -> list[tuple[float, str, str, int]]:
    """Place, text, anchor and line. Neighbours lean apart, so close rules stay readable."""
    rules = sorted((along(axis, value), text) for value, text in axis.rules)
    labels = []
    for at, (place, text) in enumerate(rules):
        anchor, line = "middle" if len(rules) == 1 else ("end", "start")[at % 2], at // 2 % 2
        if anchor == "start" and place > _LAST_PLACE_TO_LEAN_OUT:
            anchor, line = "middle", 1 - line
        labels.append((place, text, anchor, line))
    return labels


def bottom_labels(plot: Plot) -> list[tuple[float, str]] | None:
    """Every few labels, with their places; None when there is room to write them all out."""
    if len(plot.labels) <= _MOST_WRAPPED_LABELS:
        return None
    step = math.ceil(len(plot.labels) / _MOST_BOTTOM_LABELS)
    return [(plot.centre(slot), plot.labels[slot]) for slot in range(0, len(plot.labels), step)]


def line(plot: Plot, axis: Axis, number: int) -> str:
    marks = plot.of_series(number)
    return " ".join(f"{plot.point(placed)},{down(axis, placed.mark.value)}" for placed in marks)


def bands(plot: Plot, axis: Axis, number: int) -> list[str]:
    """A polygon for each stretch of marks that have intervals."""
    polygons = []
    for _, marks in groupby(plot.of_series(number), lambda placed: placed.mark.interval is None):
        ends = [
            (plot.point(placed), placed.mark.interval) for placed in marks if placed.mark.interval
        ]
        outline = [(x, low) for x, (low, _) in ends] + [(x, high) for x, (_, high) in ends[::-1]]
        if outline:
            polygons.append(" ".join(f"{x},{down(axis, value)}" for x, value in outline))
    return polygons
