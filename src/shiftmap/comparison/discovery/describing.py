"""Turning the groups that a search chose into findings on all of the items."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from shiftmap.comparison.discovery.findings import DiscoveredGroup
from shiftmap.comparison.discovery.search import Candidate, GroupSearch
from shiftmap.comparison.discovery.shared import read_shared
from shiftmap.comparison.inference import PairedTest
from shiftmap.core.parallel import in_threads
from shiftmap.core.run import BATCH_ROWS
from shiftmap.report.wording import excerpt
from shiftmap.stats.tally import Booleans, Floats

_MOST_IDS, _EXAMPLES, _LONGEST_EXAMPLE = 1_000, 3, 200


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
    test: PairedTest, candidate: Candidate, marks: Booleans, score: str | None
) -> DiscoveredGroup:
    scores, units = test.scores, np.flatnonzero(marks)
    a, b = (test.average(np.where(marks, means, np.nan)) or 0.0 for means in test.unit_means)
    most = test.policy.given("max_listed").get("max_listed", _MOST_IDS)
    order = ["change", pl.col("id").str.len_bytes(), "id"]
    members = pl.DataFrame({"id": scores.units["item"][units], "change": scores.changes[units]})
    first = members.with_columns(unit=units).bottom_k(most, by=order).sort(order)
    shown = first["unit"][:_EXAMPLES].to_numpy()
    inputs = read_shared(scores, shown, ())["input"] if shown.size else ()
    regressions = int((scores.changes[units] < 0).sum())
    rest = scores.scored & ~marks
    return DiscoveredGroup(
        description=candidate.rule.description,
        kind=candidate.rule.kind,
        score=score,
        items=units.size,
        score_a=a,
        score_b=b,
        delta=round(b - a, 12),
        p_value=candidate.p_value,
        regressions=regressions,
        regression_share=regressions / max(int((scores.changes < 0).sum()), 1),
        had_more_to_lose=not scores.scale.is_preference
        and _had_more_to_lose(scores.a.unit_means, scores.changes, marks, rest),
        examples=[excerpt(text, _LONGEST_EXAMPLE) for text in inputs if text],
        ids=first["id"].to_list(),
    )


def _had_more_to_lose(before: Floats, changes: Floats, group: Booleans, rest: Booleans) -> bool:
    """Tell whether the other items, from scores as high, would have made up most of the gap."""
    if not rest.any() or changes[rest].mean() > 0:
        return False
    spread = before[rest] - before[rest].mean()
    slope = spread @ changes[rest] / (spread @ spread) if np.ptp(spread) else 0.0
    if not before[rest].any():  # the others had nothing to lose
        slope = changes[group].mean() / before[group].mean()
    explained = slope * (before[group].mean() - before[rest].mean())
    return bool(slope < 0 and explained < (changes[group].mean() - changes[rest].mean()) / 2)
