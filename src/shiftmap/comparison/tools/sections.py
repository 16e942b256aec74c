"""The section on tools."""

import math
from collections.abc import Iterator, Sequence

from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.sections import words
from shiftmap.comparison.tools.findings import ToolChange
from shiftmap.report.blocks import DOCUMENT, PAGE, TERMINAL, Block, Cell, Note, Table, TableColumn
from shiftmap.report.wording import excerpt, p_value, percent

# Each is a column of the evidence, and a filter on a page.
_MOST_LINKED = 5


def list_linked_tools(tools: Sequence[ToolChange]) -> list[ToolChange]:
    """List the rows whose changes the evidence records: the first of those that moved."""
    return list({part.title: part for part in tools if part.has_shifted}.values())[:_MOST_LINKED]


def show_tools(result: ComparisonFindings) -> Iterator[Block]:
    if not result.tools:
        return
    linked = list_linked_tools(result.tools)

    def describe(part: ToolChange) -> Cell:
        link = {part.title: ["fell", "rose"]} if part in linked else None
        return Cell(part.describe(), link=link)

    def explain(part: ToolChange) -> str:
        return (
            p_value(part.adjusted_p_value or 1).removeprefix("p ").removeprefix("= ")
            if part.has_shifted
            else ""
        )

    columns: list[TableColumn[ToolChange]] = [
        TableColumn("Tool or argument", lambda part: excerpt(part.name, words.LONGEST_TEXT)),
        TableColumn(" to ".join(words.name_columns(result)), describe),
        TableColumn("Verdict", _judge),
        TableColumn("Items", lambda part: f"{part.items:,}", numeric=True),
        TableColumn("Corrected p", explain, optional=True),
    ]
    # A tool's use stays beside its choice, which it explains.
    places: dict[tuple[str, str | None], int] = {}
    shifted = sorted(
        (part for part in result.tools if part.has_shifted),
        key=lambda part: places.setdefault((part.tool, part.argument), len(places)),
    )
    title = f"Tools ({len(shifted):,} of {len(result.tools):,} tools and arguments shifted)"
    yield from Table.of(shifted, columns[:-1], {TERMINAL: 6}, title=title)
    if not (shifted or (result.stopping and result.stopping.stopped)):
        yield Note(_explain_no_shift(result), media=TERMINAL)
    steady = [part for part in result.tools if not part.has_shifted]
    limits = {DOCUMENT: max(10, min(len(shifted), 30)), PAGE: max(20, len(shifted))}
    yield from Table.of([*shifted, *steady], columns, limits, title=title, open_rows=len(shifted))
    yield from _show_single_calls(result)


def _explain_no_shift(result: ComparisonFindings) -> str:
    """Say that nothing shifted, unless most tools are called too seldom for that to mean much."""
    # Even a clean sweep of fewer items does not outlast the correction.
    fewest = math.log2(2 * len(result.tools) / result.alpha)
    uses = [max(part.a, part.b) * part.items for part in result.tools if part.measure == "called"]
    if 2 * sum(items < fewest for items in uses) > len(uses):
        return "Tools: most are called in too few items to tell which of them shifted."
    return "Tools: no tool or argument shifted beyond noise."


def _judge(part: ToolChange) -> Cell:
    if part.verdict == "changed":
        return Cell("changed", "unknown")
    word, tone = words.VERDICTS[part.verdict]
    return Cell(word, tone if part.has_shifted else "plain")


def _show_single_calls(result: ComparisonFindings) -> Iterator[Block]:
    """Say so if a version never makes several calls, as some models and settings cannot."""
    for measure in result.behaviour.measures:
        if measure.name == "several_calls" and measure.shifted and not min(measure.a, measure.b):
            never, other = (result.b, result.a) if measure.a else (result.a, result.b)
            yield Note(
                f"{words.name_of(never)} never makes more than one call; {words.name_of(other)}"
                f" does in {percent(max(measure.a, measure.b))} of items.",
                "unknown",
            )
