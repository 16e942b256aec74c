"""Which variants are asked how often."""

import polars as pl

from shiftmap.core.plan import repeated
from shiftmap.scenarios.spec.design import CELL, Design, lines, steady


def first_round(prompts: pl.DataFrame, design: Design) -> pl.DataFrame:
    return repeated(prompts, design.first)


def second_round(prompts: pl.DataFrame, design: Design, answers: pl.DataFrame) -> pl.DataFrame:
    """More of every stratum whose first `answers` (item, variant, answer) are not all the same.

    Which level gave which answer plays no part, or the test of the levels would not be exact.
    """
    numbered = prompts.select(CELL).with_row_index("cell")
    seen = answers.join(numbered, on=CELL).select("cell", "answer")
    cells = [
        unsettled(steady(lines(prompts, design.axes, axis)), seen)["cell"] for axis in design.axes
    ]
    return repeated(prompts[pl.concat(cells).unique().sort()], design.more, design.first)


def most_in_second_round(prompts: pl.DataFrame, design: Design) -> int:
    cells = [steady(lines(prompts, design.axes, axis))["cell"] for axis in design.axes]
    return pl.concat(cells).n_unique() * design.more


def unsettled(strata: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """The rows of those strata that have two answers in `seen`, where a failed call is null."""
    kinds = strata.join(seen, on="cell").group_by("stratum").agg(pl.col("answer").n_unique())
    return strata.join(kinds.filter(pl.col("answer") > 1), on="stratum", how="semi")
