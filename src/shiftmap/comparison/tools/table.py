"""Comparing two versions in each tool and each argument."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
import polars as pl

from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.inference import SideChecks
from shiftmap.comparison.paired_scores import RunScores
from shiftmap.comparison.structure.base import AnswerParts
from shiftmap.comparison.structure.findings import describe_test
from shiftmap.comparison.tools.findings import DIRECTED, OF_VALUES, ToolChange, ToolMeasure, ToolRow
from shiftmap.comparison.tools.marks import ToolMarks
from shiftmap.comparison.tools.sections import list_linked_tools
from shiftmap.comparison.tools.values import ArgumentValues
from shiftmap.core.parallel import in_threads
from shiftmap.core.run import Notice
from shiftmap.stats.paired import MIN_DIFFERING_ITEMS, ChangeEstimate
from shiftmap.stats.tally import Booleans, Floats

MOST_TOOL_ROWS = 200


@dataclass(frozen=True, eq=False)
class ToolComparison(AnswerParts):
    """The tools of a comparison in which either version calls any."""

    marks: Sequence[ToolMarks]

    @cached_property
    def values(self) -> ArgumentValues:
        return ArgumentValues.of(self.test.scores)

    @cached_property
    def differing(self) -> dict[ToolRow, int]:
        """Count roughly the units that differ in each row of the table, the most first.

        The count ignores which way they differ, so choosing rows by it leaves their tests valid.
        """
        is_judged = any(marks.expects_calls.any() for marks in self.marks)
        of_tool: list[ToolMeasure] = ["called", "chosen"] if is_judged else ["called"]
        of_argument: list[ToolMeasure] = ["right" if is_judged else "given"]
        subjects = {key[1:] for marks in self.marks for key in marks.rows}
        rows = [
            ToolRow(*own, how)
            for own in subjects
            for how in (of_argument if own[1] is not None else of_tool)
        ]
        units = [side.groups.of_members() for side in self.test.scores.sides]

        def count(row: ToolRow) -> int:
            a, b = (
                own[marks.find("wrong" if row.measure in DIRECTED else "used", *row[:2])]
                for own, marks in zip(units, self.marks, strict=True)
            )
            if not (a.size or b.size):
                return 0
            _, codes = np.unique(np.concatenate([a, b]), return_inverse=True)
            return int(np.count_nonzero(np.bincount(codes, np.repeat([1, -1], [a.size, b.size]))))

        counts = {row: count(row) for row in rows}
        if not is_judged:
            counts.update(self.values.count_differing())
        return dict(sorted(counts.items(), key=lambda own: (-own[1], own[0].name, str(own[0]))))

    def list_warnings(self) -> list[Notice]:
        left_out = list(self.differing.values())[MOST_TOOL_ROWS:]
        if max(left_out, default=0) < MIN_DIFFERING_ITEMS:
            return []
        message = (
            f"Only the {MOST_TOOL_ROWS} of {len(self.differing):,} tools and arguments in which"
            " most items differ are tested."
        )
        return [Notice("too_many_tools", message)]

    def check(self) -> SideChecks:
        rows = list(self.differing)[:MOST_TOOL_ROWS]
        outcomes = zip(rows, in_threads(self._test_row, rows), strict=True)
        tested = [(row, *found) for row, found in outcomes if found]

        def describe(changes: Sequence[ChangeEstimate]) -> dict[str, Any]:
            tools = []
            for (row, _, a, b, items), change in zip(tested, changes, strict=True):
                figures = describe_test(a, b, change, self.test.judge_slice(change))
                if row.measure not in DIRECTED:
                    figures["verdict"] = "changed" if change.sign else "inconclusive"
                tools.append(ToolChange(name=row.name, items=items, **row._asdict(), **figures))
            return {"tools": sorted(_drop_rival_rows(tools), key=_rank_shifts_first)}

        return SideChecks([change for _, change, *_ in tested], describe)

    def list_facets(self, result: ComparisonFindings) -> Iterator[pl.Series]:
        """Say for each unit which way it moved in each of the rows that a report links to."""
        for part in list_linked_tools(result.tools):
            row = ToolRow(part.tool, part.argument, part.measure, part.value)
            *_, changes = self._compare_units(row)
            signs = np.sign(np.nan_to_num(changes)).astype(int)
            yield pl.Series(part.title, ["fell", None, "rose"])[signs + 1]

    def _test_row(self, row: ToolRow) -> tuple[ChangeEstimate, float, float, int] | None:
        scores = self.test.scores
        trials, means, changes = self._compare_units(row)
        among, even = ~np.isnan(changes), None
        if scores.surplus is not None and row.measure != "larger":
            even = np.where(among, np.nan_to_num(scores.subtract_evenly(*trials)), np.nan)
        if (change := self.test.estimate(changes, even)) is None:
            return None
        weights = self.weights * among
        a, b = (float(np.nansum(own * weights) / weights.sum()) for own in means)
        return change, a, b, scores.count_items(among)

    def _compare_units(self, row: ToolRow) -> tuple[list[Floats], list[Floats], Floats]:
        """Give each side's values for trials and for units, and each unit's change."""
        scores = self.test.scores
        if row.measure in OF_VALUES:
            trials = self.values.measure_trials(row)
            if row.measure == "larger":  # a sign test, so that no outlier decides
                signs = np.sign(scores.subtract_evenly(*trials))
                return trials, [np.maximum(-signs, 0), np.maximum(signs, 0)], signs
            means = [side.groups.mean(own) for side, own in zip(scores.sides, trials, strict=True)]
            return trials, means, scores.subtract(*means)
        trials, means, bears = [], [], np.zeros(scores.shared.size, dtype=bool)
        for side, marks in zip(scores.sides, self.marks, strict=True):
            counted, holds, is_relevant = _mark_trials(row, side, marks)
            trials.append(np.where(counted, holds, np.nan))
            means.append(side.groups.mean(trials[-1]))
            bears |= side.groups.count(counted & is_relevant) > 0
        return trials, means, np.where(bears, scores.subtract(*means), np.nan)


def _mark_trials(row: ToolRow, side: RunScores, marks: ToolMarks) -> tuple[Booleans, ...]:
    """Mark the trials that count in a row, those of which it holds, and those that it is about."""
    answered, called = ~side.failed, marks.mark("used", row.tool)
    if row.measure == "called":
        return answered, called, answered
    used = marks.mark("used", row.tool, row.argument)
    if row.measure == "given":
        return answered & called, used, answered
    # A lenient reading counts some trials as right that were marked.
    wrong = marks.mark("wrong", row.tool, row.argument) & (side.values == 0)
    counted = marks.expects_calls
    if row.measure == "right":
        counted = counted & called & ~marks.mark("needless", row.tool)
    return counted, ~wrong, used | wrong


def _drop_rival_rows(tools: Sequence[ToolChange]) -> list[ToolChange]:
    """Keep one row of each argument: that of its largest shift, or else whether it is given."""

    def rank(part: ToolChange) -> tuple[Any, ...]:
        plainness = get_args(ToolMeasure).index(part.measure)
        return abs(part.delta), part.measure != "larger", part.delta, -plainness

    shown = (part for part in tools if part.has_shifted or part.measure not in OF_VALUES)
    ranked = sorted(shown, key=lambda part: (part.has_shifted, *rank(part)))
    return list({(part.tool, part.name): part for part in ranked}.values())


def _rank_shifts_first(part: ToolChange) -> tuple[Any, ...]:
    certainty = 0 if part.has_shifted else part.p_value
    return part.verdict != "worse", not part.has_shifted, certainty, -abs(part.delta), part.name
