"""Covering every pair of invariant axes' levels: which two axes are crossed in which cases.

A covering array would change many axes at once, and so leave a variant no neighbour to be tested
against. Here two axes are crossed in full while the rest stay at their baselines, which shows a
flaw that needs both and tells which two they are.
"""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from shiftmap.core.run import Notice
from shiftmap.core.schema import tag_column
from shiftmap.scenarios.spec.slots import Axis

# Pairs grow with the square of the axes. Past this many for each variant that changes one axis
# alone, they are shared out among the cases.
_PAIRS_PER_SINGLE = 2
# With fewer, noise or a case whose answer cannot move would hide a flaw too often.
_FEWEST_CASES = 4

AxisPair = tuple[Axis, Axis]


@dataclass(frozen=True)
class PairPlan:
    """The cases in which each pair of invariant axes is crossed."""

    axes: Sequence[Axis]
    cases: Mapping[AxisPair, Sequence[str]]

    def select_rows_to_vary(self, axis: Axis) -> pl.Expr:
        """Select the prompts that are also asked at the other levels of `axis`."""
        moved = {other: pl.col(tag_column(other.name)) != other.levels[0] for other in self.axes}
        moves = pl.sum_horizontal(moved.values())
        partners = [
            moved[first] & pl.col("item").is_in(cases)
            for (first, second), cases in self.cases.items()
            if second == axis and cases
        ]
        return (moves == 0) | ((moves == 1) & pl.any_horizontal(False, *partners))


def plan_pairs(
    axes: Sequence[Axis], cases: Sequence[str], room: int, crossed: Collection[AxisPair] = ()
) -> PairPlan:
    """Give each pair of axes that is not `crossed` already cases from all along `cases`.

    `room` is the most variants that this may add, over all cases.
    """
    pairs = [pair for pair in itertools.combinations(axes, 2) if pair not in crossed]
    added = sum((len(first.levels) - 1) * (len(second.levels) - 1) for first, second in pairs)
    singles = 1 + sum(len(axis.levels) - 1 for axis in axes)
    affordable = len(cases) * singles * _PAIRS_PER_SINGLE // max(added, 1)
    each = min(len(cases), max(affordable, _FEWEST_CASES), room // max(added, 1))
    places = [turn * len(cases) // each for turn in range(each)]
    return PairPlan(
        axes,
        {
            pair: [cases[(start + place) % len(cases)] for place in places]
            for start, pair in enumerate(pairs)
        },
    )


def describe_uncombined(prompts: pl.DataFrame, axes: Sequence[Axis], fix: str) -> list[Notice]:
    """Say which combinations of these invariant axes' levels the prompts leave out."""
    asked = prompts.select("item", *(tag_column(axis.name) for axis in axes))
    apart, cases = [], []
    for first, second in itertools.combinations(axes, 2):
        columns = [tag_column(first.name), tag_column(second.name)]
        counts = asked.group_by(columns).agg(pl.col("item").n_unique())["item"]
        cases.append(int(counts.to_numpy().min()))
        if len(counts) < len(first.levels) * len(second.levels):
            apart.append(f"{first.name} with {second.name}")
    if apart:
        message = f"Not combined: {name_some(apart)}. A flaw that needs both would be missed."
    elif len(axes) > 2 and asked.drop("item").n_unique() < count_combinations(axes):
        total = asked["item"].n_unique()
        share = "every case" if min(cases) == total else f"at least {min(cases):,} cases"
        message = (
            f"Not combined: three or more of {name_some([axis.name for axis in axes])} at once. "
            f"Every pair of their levels is asked, in {share}."
        )
    else:
        return []
    return [Notice("not_combined", f"{message} {fix}".strip())]


def count_combinations(axes: Collection[Axis]) -> int:
    """Count the combinations of these axes' levels."""
    return math.prod(len(axis.levels) for axis in axes)


def name_some(names: Sequence[str], most: int = 6) -> str:
    """List the first few names, and count the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:60] for name in names[:most]) + rest
