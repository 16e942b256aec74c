"""What a map needs to know of its trials: the axes, the rounds, and the form of an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from shiftmap.core.schema import call_failed, tag_column
from shiftmap.scenarios.spec.perturb import as_first_lettered
from shiftmap.scenarios.spec.slots import Axis

CELL = ("item", "variant")
Role = Literal["causal", "invariant"]

# Answers to each variant: at first, and then where those disagree.
_ROUNDS = {"adaptive": (2, 3), "quick": (1, 4)}
MOST_GROUPS = 20


@dataclass(frozen=True)
class Design:
    name: str
    axes: Sequence[Axis]
    repeats: int | str
    choices: Sequence[str] = ()
    group: str | None = None  # the tag whose values get scorecards of their own

    @property
    def first(self) -> int:
        return self.repeats if isinstance(self.repeats, int) else _ROUNDS[self.repeats][0]

    @property
    def more(self) -> int:
        return 0 if isinstance(self.repeats, int) else _ROUNDS[self.repeats][1]


def lines(cells: pl.DataFrame, axes: Sequence[Axis], axis: Axis) -> pl.DataFrame:
    """The variants that have a neighbour on `axis`, in order of level, given one row a variant.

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


def role(line_table: pl.DataFrame) -> Role:
    moves = line_table["stratum"].n_unique() > line_table["line"].n_unique()
    return "causal" if moves else "invariant"


def steady(line_table: pl.DataFrame) -> pl.DataFrame:
    return line_table.filter(pl.len().over("stratum") > 1)


def compared_answers(trials: pl.DataFrame, scores: pl.DataFrame, unreadable: str) -> pl.Series:
    """Each trial's answer in the form that is compared between levels; null for a failed call.

    An answer that is right somewhere in its case is spelt as that correct answer is. `unreadable`
    is an answer of its own: a level that brings it on has moved the model.
    """
    both = trials.hstack(scores)
    both = both.with_columns(
        read=as_first_lettered("answer", both),
        right=pl.when("passed").then(as_first_lettered("expected", both).fill_null("right")),
    )
    elsewhere = pl.when(pl.col("read").is_not_null()).then(pl.min("right").over("item", "read"))
    scored = pl.when(pl.col("flag").is_null()).then(pl.format("score {}", "value"))
    failed = call_failed()
    answer = pl.coalesce("right", elsewhere, "read", scored, pl.lit(unreadable))
    return both.select(answer=pl.when(~failed).then(answer)).to_series()
