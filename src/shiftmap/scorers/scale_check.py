"""Refusing scores that cannot be compared: too large to add up, or on two different scales."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from shiftmap.core.direction import is_quantity, with_direction
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run

# Beyond this a score stands for infinity, and its square is near overflowing.
LARGEST_SCORE = 1e100
# The tops of the scales that people score on.
_TOPS = (1, 5, 10, 100)
# How seldom two versions that score alike may be refused because one has all the high scores.
_FALSE_REFUSALS = 0.002
# Seconds against milliseconds, give or take a real change.
_UNIT_RATIO = 300

_Scores = NDArray[np.float64]


def check_size(run: Run) -> None:
    """Raise if one of the run's scores is too large to be a measurement."""
    values = _scores_of(run)
    huge = values.abs() > LARGEST_SCORE
    if huge.any():
        row = huge.arg_true()[0]
        raise Error(
            f"{run.label}'s {run.info.scorer} is too large to be a score",
            code="invalid_score",
            place=run.info.source,
            found=f"{values[row]:g} for the item {run.trials['item'][row][:80]!r}",
            fix="correct it, or leave it blank for a failed call",
        )


def check_same_scale(runs: Sequence[Run], policy: Policy) -> None:
    """Raise if some version's ready-made scores seem to be on another scale than the first's."""
    if policy.scale is not None or len(runs) < 2:
        return
    first, *others = runs
    for other in others:
        a, b = (_scores_of(run).drop_nulls().to_numpy() for run in (first, other))
        if "imported" not in (first.info.kind, other.info.kind) or not (len(a) and len(b)):
            continue
        rose = b.max() > a.max()
        narrow, wide = (a, b) if rose else (b, a)
        lower_is_better = bool(with_direction(policy, [first.info, other.info]).lower_is_better)
        if is_quantity(other.info.scorer or ""):
            differ = 0 < _UNIT_RATIO * narrow.mean() < np.median(wide)
        else:
            differ = _scales_differ(narrow, wide, looks_better=rose != lower_is_better)
        if differ:
            spans = [
                f"{run.label} from {values.min():g} to {values.max():g}"
                for run, values in ((first, a), (other, b))
            ]
            raise Error(
                "the versions' scores seem to be on different scales",
                code="scales_differ",
                found="; ".join(spans),
                fix="put both on one scale; if they are on one, give it with --scale LOW:HIGH",
            )


def _scales_differ(narrow: _Scores, wide: _Scores, *, looks_better: bool) -> bool:
    """Tell whether `narrow` keeps to a smaller scale than `wide` does.

    A collapse also stays at the foot of a scale. So a fall is doubted only if its scores look
    healthy on the smaller scale, while a rise, which would pass a gate, needs less to be doubted.
    """
    top, wide_top = _find_top(narrow), _find_top(wide)
    if top >= wide_top or top not in _TOPS[:-1] or narrow.max() <= 0:
        return False
    beyond = (wide > top).mean()
    by_chance = (len(wide) / (len(wide) + len(narrow))) ** (beyond * len(wide))
    if by_chance > _FALSE_REFUSALS and not (beyond >= 0.5 and wide.max() > 20 * top):
        return False
    reaches_top = narrow.max() == top
    if wide_top > 10 and wide.max() <= 20:  # past 10, but far from filling 0 to 100
        return bool(looks_better and top < 10 and beyond >= 0.5)
    if looks_better:
        if reaches_top and _is_whole(narrow):
            return bool(beyond >= 0.1)
        fills_scale = top == 1 or narrow.max() > top / 2
        return bool(fills_scale and beyond >= 0.25 and wide.max() >= 1.5 * top)
    if beyond < 0.25:
        return False
    if top == 1 and _is_whole(wide) and not _is_whole(narrow):
        return True
    if top == 1 and wide_top >= 100:
        return bool(narrow.mean() >= 0.1)
    if wide.max() <= wide_top / 2:
        return False
    if narrow.min() == narrow.max() or not (reaches_top or wide_top >= 10 * top):
        return False
    return bool(_height_on_scale(narrow, top) >= 0.75 * _height_on_scale(wide, wide_top))


def _height_on_scale(values: _Scores, top: float) -> float:
    """Measure how far up their scale the scores lie, from 0 to 1."""
    foot = 1 if top in (5, 10) and values.min() >= 1 else 0
    return float(values.mean() - foot) / (top - foot)


def _find_top(values: _Scores) -> float:
    largest = float(values.max())
    return next((top for top in _TOPS if largest <= top), largest)


def _is_whole(values: _Scores) -> bool:
    return bool((values == values.round()).all())


def _scores_of(run: Run) -> pl.Series:
    return run.scores[run.info.scorer or ""]["value"]
