"""Finding the shifts along a run's axes, corrected for how many were looked for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from shiftmap.core.options import ALPHA
from shiftmap.core.schema import tag_column
from shiftmap.scenarios.analysis.cells import MapCells, average_by_case, mean, measure_pairs
from shiftmap.scenarios.sections.findings import LevelShift
from shiftmap.scenarios.spec.slots import MapAxis
from shiftmap.stats.gaffke import mean_interval
from shiftmap.stats.holm import holm
from shiftmap.stats.shifts import CodedAnswers, shift_p, smallest_p

# A flaw can hide among the variants that have no answer, so few of a level's may lack one.
MOST_UNANSWERED = 0.1
# Missed change above this is nearer to ignoring the axis (1) than to following it (0).
IGNORING = 0.5
# An estimate this far above it needs a lower bound only this far below, which three cases can give.
_LEEWAY = 0.25
_FAILED = "(failed call)"

LevelStep = tuple[int, int]  # a level, and the level that it is compared with


@dataclass
class AxisFindings:
    """What was found along one axis. Steady pairs share a correct answer; moving pairs do not."""

    axis: MapAxis
    steady: pl.DataFrame
    moving: pl.DataFrame
    p_value: float | None = None
    shifts: dict[tuple[LevelStep, bool], LevelShift] = field(default_factory=dict)
    ignored: list[LevelStep] = field(default_factory=list)
    # Why no unexpected shift, or no missed one, could have been found.
    steady_doubt: str | None = None
    moving_doubt: str | None = None

    def add(self, step: LevelStep, p: float, *, expected: bool, confirmed: bool = True) -> None:
        level, against = (self.axis.levels[at] for at in step)
        self.shifts[step, expected] = LevelShift(
            level=level, against=against, expected=expected, p_value=p, confirmed=confirmed
        )


def find_shifts(cells: MapCells, rng: np.random.Generator, groups: int = 1) -> list[AxisFindings]:
    """Test every axis. `groups` is the number of scorecards that share the 5% between them."""
    findings = [
        AxisFindings(
            axis,
            steady=measure_pairs(cells, cells.find_pairs(axis, moving=False)),
            moving=measure_pairs(cells, cells.find_pairs(axis, moving=True)),
        )
        for axis in cells.design.axes
    ]
    _test_unexpected_shifts(cells, findings, rng, groups)
    _test_expected_shifts(cells, findings, rng)
    return findings


def as_answers(rows: pl.DataFrame) -> CodedAnswers:
    columns = ("stratum", "later", "level", "code", "label_code")
    return CodedAnswers(*(rows[name].cast(pl.Int64).to_numpy() for name in columns))


def split_by_step(pairs: pl.DataFrame) -> dict[LevelStep, pl.DataFrame]:
    parts = pairs.sort("level", "against", "pair").partition_by("level", "against", as_dict=True)
    return {(level, against): part for (level, against), part in parts.items()}


def _join_answers(cells: MapCells, strata: pl.DataFrame) -> pl.DataFrame:
    rows = strata.join(cells.answers, on="cell", maintain_order="left_right")
    return rows.filter(pl.col("again") | ~pl.col("later"))


def collect_step_answers(
    cells: MapCells, pairs: pl.DataFrame, *, moving: bool
) -> dict[LevelStep, CodedAnswers]:
    """Collect each step's answers, with a pair as the stratum and its two sides as the levels."""
    sides = pl.concat(
        pairs.with_columns(cell=side, side=pl.lit(number)) for number, side in enumerate("ab")
    )
    rows = _join_answers(cells, sides)
    if moving:
        # Whatever the answers are called, the change expected is from a's correct answer to b's.
        answer = pl.col("answer")
        code = pl.when(answer == pl.col("correct")).then(0).when(answer == pl.col("correct_a"))
        rows = rows.with_columns(label_code=code.then(1).otherwise(2))
    return {
        step: as_answers(part.with_columns(stratum="pair", level="side"))
        for step, part in split_by_step(rows).items()
    }


def _test_unexpected_shifts(
    cells: MapCells, findings: Sequence[AxisFindings], rng: np.random.Generator, groups: int
) -> None:
    """Test each axis for shifts between levels that have the same correct answer."""
    design = cells.design
    strata = {along.axis: cells.find_strata(along.axis) for along in findings}
    # An axis with no pairs at all is listed too: it was meant to be tested.
    tested = [
        along
        for along in findings
        if strata[along.axis].height or not cells.lines[along.axis].height
    ]
    family = len(tested) * groups
    invariant = {along.axis for along in findings if not along.moving.height}

    def test_axes(among: MapCells) -> list[float]:
        raw = [
            shift_p(as_answers(_join_answers(among, strata[along.axis])), rng, family)
            for along in tested
        ]
        return list(holm(raw) * groups)

    p_values = filled = test_axes(cells)
    if cells.answers.height < cells.calls.height:
        # Had each failed call been an answer like no other, would there be a shift?
        calls = cells.calls.with_columns(pl.col("answer", "label").fill_null(_FAILED))
        filled = test_axes(replace(cells, calls=calls))
    for along, p, p_filled in zip(tested, p_values, filled, strict=True):
        fewest = _count_fewest_strata(cells, strata[along.axis], invariant - {along.axis})
        reach = smallest_p(fewest, design.first, design.more)
        along.p_value = min(float(p), 1.0)
        if design.first + design.more < 2:
            along.steady_doubt = "one answer to each variant cannot show noise; drop --repeats 1"
        elif reach * family > ALPHA:
            along.steady_doubt = "too few cases or repeats for any shift to show"
        elif p_filled <= ALPHA < p:
            causes = {"calls fail": cells.errors, "the scorer fails": cells.scorer_errors}
            cause = " or ".join(cause for cause, times in causes.items() if times)
            along.steady_doubt = f"{cause} on some variants above all, which could hide a shift"
        along.steady_doubt = _describe_unanswered(cells, along.axis) or along.steady_doubt
        if p <= ALPHA:
            _name_levels(cells, along, rng, family)


def _count_fewest_strata(cells: MapCells, strata: pl.DataFrame, others: Collection[MapAxis]) -> int:
    """Count an axis's strata or, where it meets another's levels in only a few, those few.

    A flaw that needs both axes can show only there.
    """
    firsts = strata["stratum"].unique().to_numpy()
    fewest = len(firsts)
    for axis in others:
        counts = np.bincount(cells.levels[axis][firsts], minlength=1)
        fewest = min([fewest, *counts[(counts > 0) & (counts < counts[0])].tolist()])
    return fewest


def _name_levels(
    cells: MapCells, along: AxisFindings, rng: np.random.Generator, family: int
) -> None:
    """Find which levels of an axis that shifts are the cause, or else the likeliest."""
    answers = collect_step_answers(cells, along.steady, moving=False)
    if not answers:
        along.steady_doubt = "its baseline has no " + (
            "scored answers" if cells.scorer_errors else "answers"
        )
        return
    axis_p, only = along.p_value or 0.0, len(answers) == 1
    raw = [
        axis_p if only else shift_p(part, rng, family * len(answers)) for part in answers.values()
    ]
    adjusted = raw if only else np.maximum(holm(raw) * family, axis_p).tolist()
    for step, p in zip(answers, adjusted, strict=True):
        if p <= ALPHA:
            along.add(step, p, expected=False)
    if not along.shifts:
        moved = [-part["distance"].sum() for part in split_by_step(along.steady).values()]
        *_, likeliest = min(zip(raw, moved, answers, strict=True))
        along.add(likeliest, axis_p, expected=False, confirmed=False)


def _test_expected_shifts(
    cells: MapCells, findings: Sequence[AxisFindings], rng: np.random.Generator
) -> None:
    """Test causal steps on the first round, which is all that a stratum of one level has."""
    tests = [
        (along, step, pairs, answers[step])
        for along in findings
        for answers in [collect_step_answers(cells, along.moving, moving=True)]
        for step, pairs in split_by_step(along.moving).items()
    ]
    adjusted = holm([shift_p(answers, rng, len(tests)) for *_, answers in tests])
    for (along, step, pairs, _), p in zip(tests, adjusted, strict=True):
        if p <= ALPHA:
            along.add(step, float(p), expected=True)
        missed = average_by_case(pairs, "missed")
        if (estimate := mean(missed) or 0) <= IGNORING:
            continue
        least, _ = mean_interval(missed.to_numpy(), 0, 2)
        if least > IGNORING or (estimate > IGNORING + _LEEWAY and least > IGNORING - _LEEWAY):
            along.ignored.append(step)
        else:
            along.moving_doubt = (
                "it follows this axis under half the time, in too few cases to be sure"
            )
    for along in findings:
        if doubt := _describe_unanswered(cells, along.axis):
            along.moving_doubt, along.ignored = doubt, []


def _describe_unanswered(cells: MapCells, axis: MapAxis) -> str | None:
    if cells.lines[axis].is_empty():
        return "no case was asked at two of its levels"
    variants = cells.summary[cells.lines[axis]["cell"]]
    answered = variants.group_by(tag_column(axis.name)).agg(pl.col("readable").mean())
    shares = dict(answered.iter_rows())
    lacking = [level for level in axis.levels if shares.get(level, 0) < 1 - MOST_UNANSWERED]
    if not lacking:
        return None
    unread = variants.filter(pl.col(tag_column(axis.name)) == lacking[0], ~pl.col("readable"))
    is_unscored = cells.calls.join(unread, on="cell", how="semi")["unscored"].any()
    ending = " that the scorer could score" if is_unscored else ""
    return f"too many variants at {axis.name}={lacking[0]} have no answer{ending}"
