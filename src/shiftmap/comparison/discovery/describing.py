"""Turning the groups that a search chose into findings on all of the items."""

import os
from collections.abc import Sequence

import numpy as np
import polars as pl

from shiftmap.comparison.discovery.findings import DiscoveredGroup
from shiftmap.comparison.discovery.search import Candidate, GroupSearch
from shiftmap.comparison.discovery.shared import find_first_rows, read_shared
from shiftmap.comparison.inference import PairedTest
from shiftmap.comparison.paired_scores import RunScores
from shiftmap.core.direction import shorten_name
from shiftmap.core.parallel import in_threads
from shiftmap.core.run import BATCH_ROWS
from shiftmap.report.wording import excerpt
from shiftmap.stats.scan import has_fallen
from shiftmap.stats.tally import Booleans, Floats, Integers

_MOST_IDS, _EXAMPLES, _LONGEST_EXAMPLE = 1_000, 3, 200
_LONGEST_SHARED = 40


def mark_units(search: GroupSearch, chosen: Sequence[Candidate]) -> Booleans:
    """Give a row for each group, which marks its units among all that were compared."""
    marks = np.zeros((len(chosen), search.scores.scored.size), dtype=bool)
    is_unread = search.scores.scored.copy()
    is_unread[search.units] = False
    unread = np.flatnonzero(is_unread) if chosen else search.units[:0]
    batches = [unread[start : start + BATCH_ROWS] for start in range(0, unread.size, BATCH_ROWS)]

    def apply_rules(shared: pl.DataFrame) -> list[Booleans]:
        return [own.rule.mark(shared).fill_null(False).to_numpy() for own in chosen]

    frames = (read_shared(search.scores, units, search.tags) for units in batches)
    for units, rows in zip(batches, in_threads(apply_rules, frames), strict=True):
        marks[:, units] = rows
    for row, candidate in zip(marks, chosen, strict=True):
        row[search.units] = candidate.marks
    return marks


def describe_group(
    test: PairedTest, candidate: Candidate, marks: Booleans, first_test: PairedTest
) -> DiscoveredGroup:
    """Describe a group of one score. The first score's test has the user's own options."""
    scores, units = test.scores, np.flatnonzero(marks)
    a, b = (test.average(np.where(marks, means, np.nan)) or 0.0 for means in test.unit_means)
    most = first_test.policy.given("max_listed").get("max_listed", _MOST_IDS)
    order: list[str | pl.Expr] = ["change", pl.col("id").str.len_bytes(), "id"]
    members = pl.DataFrame({"id": scores.units["item"][units], "change": scores.changes[units]})
    first = members.with_columns(unit=units).bottom_k(max(most, _EXAMPLES), by=order).sort(order)
    regressions = int((scores.changes[units] < 0).sum())
    rest = scores.scored & ~marks
    return DiscoveredGroup(
        description=candidate.rule.description,
        kind=candidate.rule.kind,
        score=None if test is first_test else shorten_name(scores.b.scorer or ""),
        items=units.size,
        score_a=a,
        score_b=b,
        delta=round(b - a, 12),
        p_value=candidate.p_value,
        regressions=regressions,
        regression_share=regressions / max(int((scores.changes < 0).sum()), 1),
        had_more_to_lose=not scores.scale.is_preference
        and _had_more_to_lose(scores.a.unit_means, scores.changes, marks, rest),
        examples=_quote_inputs(scores.a, first["unit"][:_EXAMPLES].to_numpy()),
        ids=first["id"].head(most).to_list(),
    )


def _quote_inputs(side: RunScores, units: Integers) -> list[str]:
    """Quote these units' inputs, without the start of a prompt that they all have."""
    inputs = side.run.text_at(find_first_rows(side, units), "input")["input"].drop_nulls().to_list()
    shared = os.path.commonprefix(inputs) if len(set(inputs)) > 1 else ""  # noqa: RUF071
    start = max(shared.rfind(" "), shared.rfind("\n")) + 1 if len(shared) > _LONGEST_SHARED else 0
    return ["…" * bool(start) + excerpt(text[start:], _LONGEST_EXAMPLE) for text in inputs if text]


def _had_more_to_lose(before: Floats, changes: Floats, group: Booleans, rest: Booleans) -> bool:
    """Tell whether the other items, from scores as high, would have made up most of the gap."""
    if not before[rest].any():  # the others had nothing to lose
        return not changes[rest].any()
    if not has_fallen(changes[rest]):
        return False
    spread = before[rest] - before[rest].mean()
    slope = spread @ changes[rest] / (spread @ spread) if np.ptp(spread) else 0.0
    explained = slope * (before[group].mean() - before[rest].mean())
    return bool(slope < 0 and explained < (changes[group].mean() - changes[rest].mean()) / 2)
