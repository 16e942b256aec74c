"""Describing a flaw: where it shows, its rates, and a pair of trials that shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from shiftmap.core.options import ALPHA
from shiftmap.core.schema import tag_column
from shiftmap.scenarios.analysis.attribution import (
    NEGLIGIBLE,
    FlawExtent,
    choose_distinct,
    find_combination,
    measure_change,
)
from shiftmap.scenarios.analysis.cells import MapCells, average_by_case, compare_shares, mean
from shiftmap.scenarios.analysis.shifts import AxisFindings, LevelStep, split_by_step
from shiftmap.scenarios.sections.findings import Exchange, Flaw
from shiftmap.scenarios.spec.design import RIGHT, WRONG
from shiftmap.scenarios.spec.slots import MapAxis
from shiftmap.stats.shifts import direction_p
from shiftmap.stats.tally import Booleans, Floats

BACKWARDS = 1.5  # missed change nearer to exactly backwards (2) than to ignoring the axis (1)
# Well under the 0.5 of ignoring: a noisy model must not lose that flaw to a chance dip.
_FOLLOWING = 0.25
_MOVED = pl.col("q") - pl.col("p")


@dataclass(frozen=True, eq=False)
class _Suspect:
    """An unexpected shift, which may turn out to be another flaw seen along a second axis."""

    axis: MapAxis
    flaw: Flaw
    # The same with the neighbour as its level, where the neighbour is the one at fault.
    turned: Flaw | None
    extent: FlawExtent


def describe_flaws(
    cells: MapCells, findings: Sequence[AxisFindings], rng: np.random.Generator
) -> list[Flaw]:
    """Describe each flaw once, the largest first."""
    causal = [along.axis for along in findings if along.moving.height]
    family = sum(along.p_value is not None for along in findings)
    suspects = [
        suspect
        for along in findings
        for suspect in _find_suspects(cells, along, causal, rng, family)
    ]
    suspects.sort(key=lambda suspect: (suspect.turned is not None, suspect.axis in causal))
    chosen = choose_distinct(cells, [suspect.extent for suspect in suspects], rng)
    flaws = [
        (suspects[position].turned if stands_for_others else None) or suspects[position].flaw
        for position, stands_for_others in sorted(chosen.items())
    ]
    for along in findings:
        moving = split_by_step(along.moving) if along.ignored else {}
        blamed = [suspects[at].extent.blamed for at in chosen if suspects[at].axis != along.axis]
        flaws += [
            _describe_ignored(cells, along, step, moving[step])
            for step in along.ignored
            if not _is_followed_elsewhere(moving[step], blamed)
        ]
    return sorted(
        flaws, key=lambda flaw: -abs(flaw.rate - flaw.against_rate) if flaw.kind == "shift" else -1
    )


def _is_followed_elsewhere(pairs: pl.DataFrame, blamed: Sequence[Booleans]) -> bool:
    """Tell whether a causal step is missed only at variants that another flaw already blames."""
    if not blamed:
        return False
    is_blamed = np.any(blamed, axis=0)
    rest = pairs.filter(~is_blamed[pairs["a"].to_numpy()] & ~is_blamed[pairs["b"].to_numpy()])
    missed = mean(average_by_case(rest, "missed"))
    return missed is not None and missed <= _FOLLOWING


def _find_suspects(
    cells: MapCells,
    along: AxisFindings,
    causal: Sequence[MapAxis],
    rng: np.random.Generator,
    family: int,
) -> list[_Suspect]:
    unexpected = [step for step, expected in along.shifts if not expected]
    steady = split_by_step(along.steady) if unexpected else {}
    # With no correct answer, a baseline that differs from every other level is the odd one out.
    is_odd_baseline = along.axis.kind == "nominal" and len(unexpected) == len(steady) > 1
    accuracy = cells.summary["accuracy"].to_numpy()
    suspects = []
    for step in unexpected:
        pairs = steady[step]
        consistent = _is_consistent(cells, pairs, rng, len(steady))
        flaw, faults = _describe_shift(cells, along, step, pairs, causal, consistent)
        gain = np.nan_to_num(accuracy[pairs["b"].to_numpy()] - accuracy[pairs["a"].to_numpy()])
        turned = None
        if is_odd_baseline if np.isnan(accuracy).all() else gain @ measure_change(pairs) > 0:
            swapped = pairs.rename({"a": "b", "b": "a"})
            step = (step[1], step[0])
            turned, faults = _describe_shift(cells, along, step, swapped, causal, consistent)
        blamed = np.isin(cells.levels[along.axis], _reach_levels(along.axis, step, unexpected))
        for name, levels in (turned or flaw).context.items():
            blamed &= cells.table[tag_column(name)].is_in(levels).to_numpy()
        extent = FlawExtent(pairs, blamed, faults, family * len(steady))
        suspects.append(_Suspect(along.axis, flaw, turned, extent))
    return suspects


def _reach_levels(axis: MapAxis, step: LevelStep, shifts: Sequence[LevelStep]) -> range:
    """List the step's level and, on an ordinal axis, those beyond it up to the next shift."""
    level, against = step
    if axis.kind == "nominal":
        return range(level, level + 1)
    edges = [0, *(edge for edge, _ in shifts), len(axis.levels)]
    if level > against:
        return range(level, min(edge for edge in edges if edge > level))
    return range(max(edge for edge in edges if edge <= level), level + 1)


def _is_consistent(
    cells: MapCells, pairs: pl.DataFrame, rng: np.random.Generator, family: int
) -> bool:
    moves = compare_shares(pairs, cells.label_shares, "label").join(
        pairs.select("pair", "case"), "pair"
    )
    by_case = moves.group_by("case", "label").agg(moved=_MOVED.sum()).sort("case", "label")
    pushed = by_case.pivot("label", index="case").drop("case").fill_null(0).to_numpy()
    return direction_p(np.stack([-pushed, pushed], axis=2), rng, family) * family <= ALPHA


def _find_rising_label(moves: pl.DataFrame) -> str:
    totals = moves.group_by("label").agg(moved=_MOVED.sum().round(9)).sort("moved", "label")
    return WRONG if totals["label"][-1] == RIGHT else str(totals["label"][-1])


def _measure_faults(cells: MapCells, label: str) -> Floats:
    """Measure each variant's share of wrong answers or, with no correct answers, of `label`."""
    if cells.summary["accuracy"].count():
        return (1 - cells.summary["accuracy"].fill_null(1)).to_numpy()
    shares = cells.label_shares.filter(label=label)
    faults = np.zeros(cells.table.height)
    faults[shares["cell"].to_numpy()] = shares["share"].to_numpy()
    return faults


def _describe_shift(
    cells: MapCells,
    along: AxisFindings,
    step: LevelStep,
    pairs: pl.DataFrame,
    causal: Sequence[MapAxis],
    consistent: bool,
) -> tuple[Flaw, Floats]:
    """Describe a shift, and give each variant's share of the answers that are its fault."""
    invariant = [axis for axis in cells.design.axes if axis != along.axis and axis not in causal]
    causal = [axis for axis in causal if axis != along.axis]
    moves = compare_shares(pairs, cells.label_shares, "label")
    faults = _measure_faults(cells, _find_rising_label(moves))
    context = {}
    for axis, levels in find_combination(cells, pairs, faults, invariant, causal).items():
        pairs = pairs.filter(np.isin(cells.levels[axis][pairs["b"].to_numpy()], levels))
        context[axis.name] = [axis.levels[level] for level in levels]
    combined_with = list(context)

    label = _find_rising_label(moves.join(pairs, on="pair", how="semi"))
    moves = moves.filter(label=label).select("pair", "p", "q")
    pairs = pairs.join(moves, on="pair", how="left").with_columns(pl.col("p", "q").fill_null(0))
    for axis in causal:
        at = pairs.with_columns(at=cells.table[tag_column(axis.name)].gather(pairs["b"]))
        sizes = at.group_by("at").agg(size=_MOVED.mean().abs().round(9))
        strong = sizes.filter(pl.col("size") >= pl.max("size") / 2)["at"]
        weak = sizes.filter(pl.col("size") < pl.max("size") * NEGLIGIBLE)
        if weak.height and len(strong) + weak.height == sizes.height:
            pairs = at.filter(pl.col("at").is_in(strong.implode()))
            context[axis.name] = [level for level in axis.levels if level in strong]
    shown = pairs.sort(_MOVED.round(9), pl.col("distance").round(9), -pl.col("pair").cast(int))
    flaw = _make_flaw(cells, along, step, shown, "shift", label, context, consistent)
    return flaw.model_copy(update={"combined_with": combined_with}), _measure_faults(cells, label)


def _describe_ignored(
    cells: MapCells, along: AxisFindings, step: LevelStep, pairs: pl.DataFrame
) -> Flaw:
    backwards = (mean(average_by_case(pairs, "missed")) or 0) > BACKWARDS
    if pairs["correct"].n_unique() == 1:
        answer = pairs["correct"][0]
        moves = compare_shares(pairs, cells.answer_shares, "answer").filter(answer=answer)
    else:
        answer = RIGHT
        accuracy = cells.summary["accuracy"]
        moves = pairs.select("pair", p=accuracy.gather(pairs["a"]), q=accuracy.gather(pairs["b"]))
    pairs = pairs.join(moves.select("pair", "p", "q"), on="pair", how="left")
    shown = pairs.with_columns(pl.col("p", "q").fill_null(0)).sort("missed", "pair")
    return _make_flaw(
        cells, along, step, shown, "backwards" if backwards else "ignored", answer, {}, False
    )


def _make_flaw(
    cells: MapCells,
    along: AxisFindings,
    step: LevelStep,
    pairs: pl.DataFrame,
    kind: Literal["shift", "ignored", "backwards"],
    answer: str,
    context: dict[str, list[str]],
    consistent: bool,
) -> Flaw:
    """Make a flaw from its pairs, which end with the one that shows it best."""
    example = _choose_example(cells, pairs["a"][-1], pairs["b"][-1], differing=kind != "ignored")
    return Flaw(
        kind=kind,
        axis=along.axis.name,
        level=along.axis.levels[step[0]],
        against=along.axis.levels[step[1]],
        context=context,
        answer=answer,
        rate=mean(average_by_case(pairs, "q")) or 0,
        against_rate=mean(average_by_case(pairs, "p")) or 0,
        cases=pairs["case"].n_unique(),
        changed_cases=pairs.filter(pl.col("distance") >= 0.5 - 1e-9)["case"].n_unique(),
        consistent=consistent,
        example=example,
    )


def _choose_example(
    cells: MapCells, a: int, b: int, *, differing: bool
) -> tuple[Exchange, Exchange]:
    """Choose a call in each cell with its commonest answer, unless that hides the difference."""
    at_a, at_b = (
        cells.answers.filter(cell=cell).select("row", "answer", n=pl.len().over("answer"))
        for cell in (a, b)
    )
    shows = (pl.col("answer") != pl.col("answer_right")) == differing
    both = at_a.join(at_b, how="cross").sort(shows, pl.col("n") + pl.col("n_right"), "^row.*$")
    first, second = (
        Exchange(**{name: trial.get(name) for name in Exchange.model_fields})
        for trial in (
            cells.run.trials.row(both[row][-1], named=True) for row in ("row", "row_right")
        )
    )
    return first, second
