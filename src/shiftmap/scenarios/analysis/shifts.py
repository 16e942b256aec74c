"""Finding the shifts along a run's axes, corrected for how many were looked for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from shiftmap.core.options import ALPHA
from shiftmap.core.schema import tag_column
from shiftmap.scenarios.analysis.cells import Cells, mean, measured, per_case
from shiftmap.scenarios.sections.scorecard import Shift
from shiftmap.scenarios.spec.slots import MapAxis
from shiftmap.stats.gaffke import mean_interval
from shiftmap.stats.holm import holm
from shiftmap.stats.shifts import Answers, shift_p, smallest_p

# A flaw can hide among the variants that have no answer, so few of a level's may lack one.
MOST_UNANSWERED = 0.1
# Missed change above this is nearer to ignoring the axis (1) than to following it (0).
IGNORING = 0.5
# An estimate this far above it needs a lower bound only this far below, which three cases can give.
_LEEWAY = 0.25
_FAILED = "(failed call)"

Step = tuple[int, int]  # a level, and the level that it is compared with


@dataclass
class Findings:
    """Of one axis. Steady pairs share their correct answer, and moving pairs do not."""

    axis: MapAxis
    steady: pl.DataFrame
    moving: pl.DataFrame
    p_value: float | None = None
    shifts: dict[tuple[Step, bool], Shift] = field(default_factory=dict)
    ignored: list[Step] = field(default_factory=list)
    # Why no unexpected shift, or no missed one, could have been found.
    steady_doubt: str | None = None
    moving_doubt: str | None = None

    def add(self, step: Step, p: float, *, expected: bool, confirmed: bool = True) -> None:
        level, against = (self.axis.levels[at] for at in step)
        self.shifts[step, expected] = Shift(
            level=level, against=against, expected=expected, p_value=p, confirmed=confirmed
        )


def find_shifts(cells: Cells, rng: np.random.Generator, groups: int = 1) -> list[Findings]:
    """`groups` is the number of scorecards that share the 5% between them."""
    found = [
        Findings(
            axis,
            steady=measured(cells, cells.pairs(axis, moving=False)),
            moving=measured(cells, cells.pairs(axis, moving=True)),
        )
        for axis in cells.design.axes
    ]
    _unexpected(cells, found, rng, groups)
    _expected(cells, found, rng)
    return found


def as_answers(rows: pl.DataFrame) -> Answers:
    columns = ("stratum", "later", "level", "code", "label_code")
    return Answers(*(rows[name].cast(pl.Int64).to_numpy() for name in columns))


def steps(pairs: pl.DataFrame) -> dict[Step, pl.DataFrame]:
    parts = pairs.sort("level", "against", "pair").partition_by("level", "against", as_dict=True)
    return {(level, against): part for (level, against), part in parts.items()}


def _joined(cells: Cells, strata: pl.DataFrame) -> pl.DataFrame:
    rows = strata.join(cells.answers, on="cell", maintain_order="left_right")
    return rows.filter(pl.col("again") | ~pl.col("later"))


def step_answers(cells: Cells, pairs: pl.DataFrame, *, moving: bool) -> dict[Step, Answers]:
    """Each step's answers, with a pair as the stratum and its two sides as the levels."""
    sides = pl.concat(
        pairs.with_columns(cell=side, side=pl.lit(number)) for number, side in enumerate("ab")
    )
    rows = _joined(cells, sides)
    if moving:
        # Whatever the answers are called, the change expected is from a's correct answer to b's.
        answer = pl.col("answer")
        code = pl.when(answer == pl.col("correct")).then(0).when(answer == pl.col("correct_a"))
        rows = rows.with_columns(label_code=code.then(1).otherwise(2))
    return {
        step: as_answers(part.with_columns(stratum="pair", level="side"))
        for step, part in steps(rows).items()
    }


def _unexpected(
    cells: Cells, found: Sequence[Findings], rng: np.random.Generator, groups: int
) -> None:
    design = cells.design
    strata = {it.axis: cells.strata(it.axis) for it in found}
    # An axis with no pairs at all is listed too: it was meant to be tested.
    tested = [it for it in found if strata[it.axis].height or not cells.lines[it.axis].height]
    family = len(tested) * groups
    invariant = {along.axis for along in found if not along.moving.height}

    def corrected(among: Cells) -> list[float]:
        raw = [shift_p(as_answers(_joined(among, strata[it.axis])), rng, family) for it in tested]
        return list(holm(raw) * groups)

    p_values = filled = corrected(cells)
    if cells.answers.height < cells.calls.height:
        # Had each failed call been an answer like no other, would there be a shift?
        calls = cells.calls.with_columns(pl.col("answer", "label").fill_null(_FAILED))
        filled = corrected(replace(cells, calls=calls))
    for it, p, p_filled in zip(tested, p_values, filled, strict=True):
        fewest = _count_fewest_strata(cells, strata[it.axis], invariant - {it.axis})
        reach = smallest_p(fewest, design.first, design.more)
        it.p_value = min(float(p), 1.0)
        if design.first + design.more < 2:
            it.steady_doubt = "one answer to each variant cannot show noise; drop --repeats 1"
        elif reach * family > ALPHA:
            it.steady_doubt = "too few cases or repeats for any shift to show"
        elif p_filled <= ALPHA < p:
            it.steady_doubt = "calls fail on some variants above all, which could hide a shift"
        it.steady_doubt = _unanswered(cells, it.axis) or it.steady_doubt
        if p <= ALPHA:
            _name_levels(cells, it, rng, family)


def _count_fewest_strata(cells: Cells, strata: pl.DataFrame, others: Collection[MapAxis]) -> int:
    """Count an axis's strata or, where it meets another's levels in only a few, those few.

    A flaw that needs both axes can show only there.
    """
    firsts = strata["stratum"].unique().to_numpy()
    fewest = len(firsts)
    for axis in others:
        counts = np.bincount(cells.levels[axis][firsts], minlength=1)
        fewest = min([fewest, *counts[(counts > 0) & (counts < counts[0])].tolist()])
    return fewest


def _name_levels(cells: Cells, it: Findings, rng: np.random.Generator, family: int) -> None:
    answers = step_answers(cells, it.steady, moving=False)
    if not answers:
        it.steady_doubt = "its baseline has no answers"
        return
    axis_p, only = it.p_value or 0.0, len(answers) == 1
    raw = [axis_p if only else shift_p(one, rng, family * len(answers)) for one in answers.values()]
    adjusted = raw if only else np.maximum(holm(raw) * family, axis_p).tolist()
    for step, p in zip(answers, adjusted, strict=True):
        if p <= ALPHA:
            it.add(step, p, expected=False)
    if not it.shifts:
        moved = [-part["distance"].sum() for part in steps(it.steady).values()]
        *_, likeliest = min(zip(raw, moved, answers, strict=True))
        it.add(likeliest, axis_p, expected=False, confirmed=False)


def _expected(cells: Cells, found: Sequence[Findings], rng: np.random.Generator) -> None:
    """Tested on the first round, which is all that a stratum of one level has."""
    tests = [
        (it, step, pairs, answers[step])
        for it in found
        for answers in [step_answers(cells, it.moving, moving=True)]
        for step, pairs in steps(it.moving).items()
    ]
    adjusted = holm([shift_p(answers, rng, len(tests)) for *_, answers in tests])
    for (it, step, pairs, _), p in zip(tests, adjusted, strict=True):
        if p <= ALPHA:
            it.add(step, float(p), expected=True)
        missed = per_case(pairs, "missed")
        if (estimate := mean(missed) or 0) <= IGNORING:
            continue
        least, _ = mean_interval(missed.to_numpy(), 0, 2)
        if least > IGNORING or (estimate > IGNORING + _LEEWAY and least > IGNORING - _LEEWAY):
            it.ignored.append(step)
        else:
            it.moving_doubt = (
                "it follows this axis under half the time, in too few cases to be sure"
            )
    for it in found:
        if doubt := _unanswered(cells, it.axis):
            it.moving_doubt, it.ignored = doubt, []


def _unanswered(cells: Cells, axis: MapAxis) -> str | None:
    if cells.lines[axis].is_empty():
        return "no case was asked at two of its levels"
    variants = cells.summary[cells.lines[axis]["cell"]]
    answered = variants.group_by(tag_column(axis.name)).agg(pl.col("readable").mean())
    shares = dict(answered.iter_rows())
    lacking = [level for level in axis.levels if shares.get(level, 0) < 1 - MOST_UNANSWERED]
    return f"too many variants at {axis.name}={lacking[0]} have no answer" if lacking else None
