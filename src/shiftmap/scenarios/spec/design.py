"""A map's design: its axes, which variants are compared, and how often each is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from shiftmap.core.run import repeat_prompts
from shiftmap.core.schema import call_failed, tag_column
from shiftmap.scenarios.spec.perturb import as_first_lettered
from shiftmap.scenarios.spec.slots import MapAxis

CELL = ("item", "variant")
Role = Literal["causal", "invariant"]

# Answers to each variant: at first, and then where those disagree.
_ROUNDS = {"adaptive": (2, 3), "quick": (1, 4)}
MOST_GROUPS = 20
# Where answers have no names that hold across cases, they are counted under these.
RIGHT, WRONG, OTHER, UNREADABLE = "right", "wrong", "other", "(unreadable)"


@dataclass(frozen=True)
class Design:
    """What analysis needs of a scenario. `first` and `more` are the repeats in its two rounds."""

    name: str
    axes: Sequence[MapAxis]
    repeats: int | str
    choices: Sequence[str] = ()
    group: str | None = None  # the tag whose values get scorecards of their own

    @property
    def first(self) -> int:
        return self.repeats if isinstance(self.repeats, int) else _ROUNDS[self.repeats][0]

    @property
    def more(self) -> int:
        return 0 if isinstance(self.repeats, int) else _ROUNDS[self.repeats][1]


def find_lines(cells: pl.DataFrame, axes: Sequence[MapAxis], axis: MapAxis) -> pl.DataFrame:
    """Find the variants that have a neighbour on `axis`, by level, given one row a variant.

    `cell` is the row number. A `line` is a case at fixed levels of the other axes, and a `stratum`
    the part of a line that has one correct answer, over which a sound model's answer stays put.
    """
    others = [tag_column(other.name) for other in axes if other != axis]
    return (
        cells.lazy()
        .select(
            "item",
            *others,
            cell=pl.int_range(pl.len(), dtype=pl.UInt32),
            level=pl.col(tag_column(axis.name)).cast(pl.Enum(axis.levels)).to_physical(),
            correct=as_first_lettered("expected", cells),
        )
        .with_columns(line=pl.col("cell").min().over("item", *others))
        .filter(pl.len().over("line") > 1)
        .select(
            "cell",
            "line",
            "correct",
            pl.col("level").cast(pl.UInt32),
            stratum=pl.col("cell").min().over("line", "correct"),
        )
        .sort("line", "level")
        .collect()
    )


def role_of(line_table: pl.DataFrame) -> Role:
    """Tell whether the correct answer moves along an axis, from its `find_lines` table."""
    moves = line_table["stratum"].n_unique() > line_table["line"].n_unique()
    return "causal" if moves else "invariant"


def keep_comparable(line_table: pl.DataFrame) -> pl.DataFrame:
    """Keep the strata that have two levels or more."""
    return line_table.filter(pl.len().over("stratum") > 1)


def normalize_answers(trials: pl.DataFrame, scores: pl.DataFrame) -> pl.Series:
    """Put each trial's answer in the form that is compared between levels; null if it failed.

    An answer that is right somewhere in its case is spelt as that correct answer is. UNREADABLE
    is an answer of its own: a level that brings it on has moved the model.
    """
    both = trials.hstack(scores)
    both = both.with_columns(
        read=as_first_lettered("answer", both),
        right=pl.when("passed").then(as_first_lettered("expected", both).fill_null("right")),
    )
    elsewhere = pl.when(pl.col("read").is_not_null()).then(pl.min("right").over("item", "read"))
    scored = pl.when(pl.col("flag").is_null()).then(pl.format("score {}", "value"))
    answer = pl.coalesce("right", elsewhere, "read", scored, pl.lit(UNREADABLE))
    return both.select(answer=pl.when(~call_failed()).then(answer)).to_series()


def plan_second_round(prompts: pl.DataFrame, design: Design, answers: pl.DataFrame) -> pl.DataFrame:
    """Plan more of every stratum whose first `answers` (item, variant, answer) disagree.

    Which level gave which answer plays no part, or the test of the levels would not be exact.
    """
    numbered = prompts.select(CELL).with_row_index("cell")
    seen = answers.join(numbered, on=CELL).select("cell", "answer")
    cells = [
        keep_disagreeing(keep_comparable(find_lines(prompts, design.axes, axis)), seen)["cell"]
        for axis in design.axes
    ]
    return repeat_prompts(prompts[pl.concat(cells).unique().sort()], design.more, design.first)


def count_most_follow_ups(prompts: pl.DataFrame, design: Design) -> int:
    """Count the second round's calls if every stratum's answers disagreed."""
    cells = [
        keep_comparable(find_lines(prompts, design.axes, axis))["cell"] for axis in design.axes
    ]
    return pl.concat(cells).n_unique() * design.more


def keep_disagreeing(strata: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """Keep the strata that have differing answers in `seen`, where a failed call is null."""
    kinds = strata.join(seen, on="cell").group_by("stratum").agg(pl.col("answer").n_unique())
    return strata.join(kinds.filter(pl.col("answer") > 1), on="stratum", how="semi")
