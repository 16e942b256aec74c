"""Describing a flaw: where it shows, its rates, and a pair of trials that shows it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from shiftmap.analysis.cells import Cells, differences, mean, per_case
from shiftmap.analysis.shifts import Findings, Step, steps
from shiftmap.core.policy import ALPHA
from shiftmap.core.schema import tag_column
from shiftmap.report.map_words import RIGHT, WRONG
from shiftmap.report.scorecard import Exchange, Flaw
from shiftmap.scenario.slots import Axis
from shiftmap.stats.shifts import direction_p

BACKWARDS = 1.5  # missed change nearer to exactly backwards (2) than to ignoring the axis (1)
# A flaw is put down to some levels of another axis when it is this much weaker at the rest.
_NEGLIGIBLE = 0.25
_MOVED = pl.col("q") - pl.col("p")


def describe_flaws(cells: Cells, found: Sequence[Findings], rng: np.random.Generator) -> list[Flaw]:
    """Largest first."""
    causal = [it.axis for it in found if it.moving.height]
    flaws = []
    for it in found:
        if unexpected := [step for step, expected in it.shifts if not expected]:
            steady = steps(it.steady)
            others = [axis for axis in causal if axis != it.axis]
            flaws += [
                _shift(cells, it, at, steady[at], others, rng, len(steady)) for at in unexpected
            ]
        moving = steps(it.moving) if it.ignored else {}
        flaws += [_ignored(cells, it, step, moving[step]) for step in it.ignored]
    return sorted(
        flaws, key=lambda it: -abs(it.rate - it.against_rate) if it.kind == "shift" else -1
    )


def _shift(
    cells: Cells,
    it: Findings,
    step: Step,
    pairs: pl.DataFrame,
    causal: Sequence[Axis],
    rng: np.random.Generator,
    family: int,
) -> Flaw:
    moves = differences(pairs, cells.label_shares, "label").join(
        pairs.select("pair", "case"), "pair"
    )
    by_case = moves.group_by("case", "label").agg(moved=_MOVED.sum()).sort("case", "label")
    pushed = by_case.pivot("label", index="case").drop("case").fill_null(0).to_numpy()
    consistent = direction_p(np.stack([-pushed, pushed], axis=2), rng, family) * family <= ALPHA

    totals = moves.group_by("label").agg(moved=_MOVED.sum().round(9)).sort("moved", "label")
    label = WRONG if totals["label"][-1] == RIGHT else totals["label"][-1]
    moves = moves.filter(label=label).select("pair", "p", "q")
    pairs = pairs.join(moves, on="pair", how="left").with_columns(pl.col("p", "q").fill_null(0))
    context = {}
    for axis in causal:
        at = pairs.with_columns(at=cells.table[tag_column(axis.name)].gather(pairs["b"]))
        sizes = at.group_by("at").agg(size=_MOVED.mean().abs().round(9))
        strong = sizes.filter(pl.col("size") >= pl.max("size") / 2)["at"]
        weak = sizes.filter(pl.col("size") < pl.max("size") * _NEGLIGIBLE)
        if weak.height and len(strong) + weak.height == sizes.height:
            pairs = at.filter(pl.col("at").is_in(strong.implode()))
            context[axis.name] = [level for level in axis.levels if level in strong]
    shown = pairs.sort(_MOVED.round(9), pl.col("distance").round(9), -pl.col("pair").cast(int))
    return _flaw(cells, it, step, shown, "shift", label, context, consistent)


def _ignored(cells: Cells, it: Findings, step: Step, pairs: pl.DataFrame) -> Flaw:
    backwards = (mean(per_case(pairs, "missed")) or 0) > BACKWARDS
    if pairs["correct"].n_unique() == 1:
        answer = pairs["correct"][0]
        moves = differences(pairs, cells.answer_shares, "answer").filter(answer=answer)
    else:
        answer = RIGHT
        accuracy = cells.summary["accuracy"]
        moves = pairs.select("pair", p=accuracy.gather(pairs["a"]), q=accuracy.gather(pairs["b"]))
    pairs = pairs.join(moves.select("pair", "p", "q"), on="pair", how="left")
    shown = pairs.with_columns(pl.col("p", "q").fill_null(0)).sort("missed", "pair")
    return _flaw(cells, it, step, shown, "backwards" if backwards else "ignored", answer, {}, False)


def _flaw(
    cells: Cells,
    it: Findings,
    step: Step,
    pairs: pl.DataFrame,
    kind: Literal["shift", "ignored", "backwards"],
    answer: str,
    context: dict[str, list[str]],
    consistent: bool,
) -> Flaw:
    """`pairs` end with the one that shows it best."""
    example = _example(cells, pairs["a"][-1], pairs["b"][-1], differing=kind != "ignored")
    return Flaw(
        kind=kind,
        axis=it.axis.name,
        level=it.axis.levels[step[0]],
        against=it.axis.levels[step[1]],
        context=context,
        answer=answer,
        rate=mean(per_case(pairs, "q")) or 0,
        against_rate=mean(per_case(pairs, "p")) or 0,
        cases=pairs["case"].n_unique(),
        changed_cases=pairs.filter(pl.col("distance") >= 0.5 - 1e-9)["case"].n_unique(),
        consistent=consistent,
        example=example,
    )


def _example(cells: Cells, a: int, b: int, *, differing: bool) -> tuple[Exchange, Exchange]:
    """A call at each, with its cell's commonest answer, unless that would hide the difference."""
    one, other = (
        cells.answers.filter(cell=cell).select("row", "answer", n=pl.len().over("answer"))
        for cell in (a, b)
    )
    shows = (pl.col("answer") != pl.col("answer_right")) == differing
    both = one.join(other, how="cross").sort(shows, pl.col("n") + pl.col("n_right"), "^row.*$")
    first, second = (
        Exchange(**{name: trial.get(name) for name in Exchange.model_fields})
        for trial in (
            cells.run.trials.row(both[row][-1], named=True) for row in ("row", "row_right")
        )
    )
    return first, second
