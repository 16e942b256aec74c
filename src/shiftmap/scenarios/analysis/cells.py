"""A scenario run by variant: each one's answers, and its neighbours along every axis."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from shiftmap.core.run import Run
from shiftmap.core.schema import tag_column
from shiftmap.scenarios.spec.design import (
    CELL,
    OTHER,
    RIGHT,
    UNREADABLE,
    WRONG,
    Design,
    find_lines,
    keep_comparable,
    keep_disagreeing,
    normalize_answers,
)
from shiftmap.scenarios.spec.perturb import as_first_lettered
from shiftmap.scenarios.spec.slots import MapAxis
from shiftmap.stats.tally import Integers

_MOST_LABELS = 8


@dataclass(frozen=True, eq=False)
class MapCells:
    """One run's calls, arranged by cell: one variant of one case."""

    run: Run
    design: Design
    # A row for each call: row, cell, later (in the second round), answer, label, value, unscored.
    # `label` is the answer in terms that hold across cases. Both are null for a failed call, and
    # for an `unscored` one, which was answered but on which the scorer failed.
    calls: pl.DataFrame
    # A row for each variant, at the row number `cell`: its key, case (a number), tags and answer.
    table: pl.DataFrame

    @staticmethod
    def of(run: Run, design: Design) -> "MapCells":
        trials, scores = run.trials, run.scores[run.info.scorer or ""]
        firsts = trials.with_row_index("row").select(pl.min("row").over(CELL)).to_series()
        answers = normalize_answers(trials, scores)
        calls = pl.DataFrame(
            {
                "cell": firsts.rank("dense") - 1,
                "later": trials["repeat"] >= design.first,
                "answer": answers,
                "value": scores["passed"].cast(pl.Float64),
                "unscored": answers.is_null() & trials["error"].is_null(),
            }
        ).with_row_index("row")
        table = trials[firsts.unique().sort()].select(*CELL, "expected", "^tag:.*$")
        table = table.with_columns(
            case=pl.col("item").rank("dense") - 1, correct=as_first_lettered("expected", table)
        )
        calls = calls.with_columns(label=_label_answers(calls, design))
        return MapCells(run, design, calls, table.with_row_index("cell"))

    @property
    def scorer_errors(self) -> int:
        return int(self.calls["unscored"].sum())

    @property
    def errors(self) -> int:
        """The number of failed calls."""
        return self.calls["answer"].null_count() - self.scorer_errors

    @cached_property
    def answers(self) -> pl.DataFrame:
        """The calls that did not fail, each answer and label also as a number."""
        return with_codes(self.calls.drop_nulls("answer"))

    @cached_property
    def first(self) -> pl.DataFrame:
        """Rates are of the first round: the second is asked only where something went wrong."""
        return self.answers.filter(~pl.col("later"))

    @cached_property
    def summary(self) -> pl.DataFrame:
        """`table` with accuracy, answered, readable (any answer was) and `asked`, of round one."""
        readable = (pl.col("answer") != UNREADABLE).fill_null(False)
        first = ~pl.col("later")
        totals = self.calls.group_by("cell").agg(
            accuracy=pl.col("value").filter(first).mean(),
            answered=readable.filter(first).mean(),
            readable=readable.any(),
            asked=pl.col("answer").filter(first).count(),
        )
        return self.table.join(totals, on="cell", maintain_order="left")

    def _compute_shares(self, column: str) -> pl.DataFrame:
        """Compute each answer's or label's `share` of a cell's first round, and `later` share."""
        counts = self.answers.group_by("cell", column).agg(
            share=(~pl.col("later")).sum(), later=pl.col("later").sum()
        )
        both = pl.col("share", "later")
        return counts.with_columns((both / both.sum().over("cell")).fill_nan(0))

    @cached_property
    def answer_shares(self) -> pl.DataFrame:
        return self._compute_shares("answer")

    @cached_property
    def label_shares(self) -> pl.DataFrame:
        return self._compute_shares("label")

    @cached_property
    def lines(self) -> dict[MapAxis, pl.DataFrame]:
        return {axis: find_lines(self.table, self.design.axes, axis) for axis in self.design.axes}

    @cached_property
    def levels(self) -> dict[MapAxis, Integers]:
        """For each axis, the number of every variant's level."""
        return {
            axis: self.table[tag_column(axis.name)]
            .cast(pl.Enum(axis.levels))
            .to_physical()
            .cast(pl.Int64)
            .to_numpy()
            for axis in self.design.axes
        }

    def find_strata(self, axis: MapAxis) -> pl.DataFrame:
        """Find the strata of two levels or more. `again` marks those whose second round counts.

        One that was asked again only for another axis's sake has it for some levels alone.
        """
        strata = keep_comparable(self.lines[axis])
        disagreeing = keep_disagreeing(strata, self.calls.filter(~pl.col("later")))["stratum"]
        return strata.with_columns(again=pl.col("stratum").is_in(disagreeing.implode()))

    def find_pairs(self, axis: MapAxis, *, moving: bool) -> pl.DataFrame:
        """Pair each variant `b` with the neighbour `a` that it is compared with, if both answer.

        `moving` pairs have different correct answers; the others share one.
        """
        table, within = (
            (self.lines[axis], "line") if moving else (self.find_strata(axis), "stratum")
        )
        columns = pl.col("cell", "level", "correct")
        neighbour = columns.shift() if axis.kind == "ordinal" else columns.first()
        pairs = table.with_columns(neighbour.over(within).name.suffix("_a")).filter(
            pl.col("correct") != pl.col("correct_a")
            if moving
            else pl.col("cell") != pl.col("cell_a")
        )
        pairs = pairs.select(
            "level",
            "correct",
            "correct_a",
            against="level_a",
            a="cell_a",
            b="cell",
            again=pl.lit(False) if moving else "again",
        )
        asked = self.summary["asked"]
        pairs = pairs.with_columns(
            asked_a=asked.gather(pairs["a"]),
            asked_b=asked.gather(pairs["b"]),
            case=self.table["case"].gather(pairs["b"]),
        )
        return pairs.filter(pl.col("asked_a") > 0, pl.col("asked_b") > 0).with_row_index("pair")


def with_codes(calls: pl.DataFrame) -> pl.DataFrame:
    """Number the distinct answers and labels, as the shift test needs them."""
    return calls.with_columns(
        code=pl.col("answer").rank("dense") - 1, label_code=pl.col("label").rank("dense") - 1
    )


def _label_answers(calls: pl.DataFrame, design: Design) -> pl.Expr:
    """Name each answer in terms that hold across cases: a choice, or right and wrong."""
    answer = pl.col("answer")
    if 0 < len(design.choices) <= _MOST_LABELS:
        return answer
    if calls["value"].count():
        named = pl.when(pl.col("value") == 1).then(pl.lit(RIGHT)).otherwise(pl.lit(WRONG))
    else:
        counts = calls["answer"].drop_nulls().value_counts(name="n")
        common = counts.sort("n", "answer", descending=True)["answer"].head(_MOST_LABELS)
        named = pl.when(answer.is_in(common.implode())).then(answer).otherwise(pl.lit(OTHER))
    return pl.when(answer != UNREADABLE).then(named).otherwise(answer)


def compare_shares(pairs: pl.DataFrame, shares: pl.DataFrame, column: str) -> pl.DataFrame:
    """Set each pair's shares of an answer, or of a label, side by side.

    `p` is the first round's share at a, `q` that at b, and `later` the second round's difference.
    """
    sides = [
        pairs.select("pair", cell=side)
        .join(shares, on="cell")
        .select(
            "pair",
            column,
            p=pl.col("share") * (side == "a"),
            q=pl.col("share") * (side == "b"),
            later=pl.col("later") * (1 if side == "b" else -1),
        )
        for side in "ab"
    ]
    return pl.concat(sides).group_by("pair", column).sum()


def measure_pairs(cells: MapCells, pairs: pl.DataFrame) -> pl.DataFrame:
    """Add `spurious` and `missed` change, and `distance`: the share of answers that moved."""
    p, q, answer = pl.col("p"), pl.col("q"), pl.col("answer")
    sums = (
        compare_shares(pairs, cells.answer_shares, "answer")
        .join(pairs.select("pair", "correct", "correct_a"), on="pair")
        .group_by("pair")
        .agg(
            distance=(q - p).abs().sum() / 2,
            square=((q - p) ** 2).sum(),
            across_rounds=((q - p) * pl.col("later")).sum(),
            spread_a=1 - (p**2).sum(),
            spread_b=1 - (q**2).sum(),
            gained=((q - p) * (answer == pl.col("correct"))).sum(),
            dropped=((p - q) * (answer == pl.col("correct_a"))).sum(),
        )
    )
    # Half the squared distance between the two answer distributions, less what noise adds to it.
    # With a second round, the product of the two rounds' differences has no such part.
    noise = [pl.col(f"spread_{side}") / (pl.col(f"asked_{side}") - 1) for side in "ab"]
    fixed = pl.when(pl.min_horizontal("asked_a", "asked_b") > 1).then(
        pl.col("square") - noise[0] - noise[1]
    )
    return pairs.join(sums, on="pair", maintain_order="left").select(
        *pairs.columns,
        "distance",
        spurious=(pl.col("across_rounds") if cells.design.more else fixed) / 2,
        missed=1 - (pl.col("gained") + pl.col("dropped")) / 2,
    )


def average_by_case(frame: pl.DataFrame, column: str) -> pl.Series:
    """Average a column within each case that has any. Variants and repeats do not add cases."""
    means = frame.group_by("case").agg(pl.col(column).mean()).sort("case")
    return means[column].drop_nulls()


def mean(values: pl.Series) -> float | None:
    return round(float(values.to_numpy().mean()), 12) if len(values) else None
