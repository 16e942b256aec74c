"""Refusing scores that cannot be compared: too large to add up, or on two different scales."""

from collections.abc import Sequence

import polars as pl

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


def check_size(run: Run) -> None:
    """Raise if one of the run's scores is too large to be a measurement."""
    values = _values(run)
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
        a, b = _values(first).drop_nulls(), _values(other).drop_nulls()
        if "imported" not in (first.info.kind, other.info.kind) or not (len(a) and len(b)):
            continue
        rose = _largest(b) > _largest(a)
        narrow, wide = (a, b) if rose else (b, a)
        lower_is_better = bool(with_direction(policy, [first.info, other.info]).lower_is_better)
        if is_quantity(other.info.scorer or ""):
            differ = 0 < _UNIT_RATIO * _mean(narrow) < wide.to_frame().median().item()
        else:
            differ = _scales_differ(narrow, wide, looks_better=rose != lower_is_better)
        if differ:
            spans = [
                f"{run.label} from {_smallest(values):g} to {_largest(values):g}"
                for run, values in ((first, a), (other, b))
            ]
            raise Error(
                "the versions' scores seem to be on different scales",
                code="scales_differ",
                found="; ".join(spans),
                fix="put both on one scale; if they are on one, give it with --scale LOW:HIGH",
            )


def _scales_differ(narrow: pl.Series, wide: pl.Series, *, looks_better: bool) -> bool:
    """Tell whether `narrow` keeps to a smaller scale than `wide` does.

    A collapse also stays at the foot of a scale. So a fall is doubted only if its scores look
    healthy on the smaller scale, while a rise, which would pass a gate, needs less to be doubted.
    """
    top, wide_top = _top(narrow), _top(wide)
    if top >= wide_top or top not in _TOPS[:-1] or _largest(narrow) <= 0:
        return False
    beyond = _mean(wide > top)
    by_chance = (len(wide) / (len(wide) + len(narrow))) ** (beyond * len(wide))
    if by_chance > _FALSE_REFUSALS and not (beyond >= 0.5 and _largest(wide) > 20 * top):
        return False
    reaches_top = _largest(narrow) == top
    if wide_top > 10 and _largest(wide) <= 20:  # past 10, but far from filling 0 to 100
        return looks_better and top < 10 and beyond >= 0.5
    if looks_better:
        if reaches_top and _is_whole(narrow):
            return beyond >= 0.1
        fills_scale = top == 1 or _largest(narrow) > top / 2
        return fills_scale and beyond >= 0.25 and _largest(wide) >= 1.5 * top
    if beyond < 0.25:
        return False
    if top == 1 and _is_whole(wide) and not _is_whole(narrow):
        return True
    if top == 1 and wide_top >= 100:
        return _mean(narrow) >= 0.1
    if _largest(wide) <= wide_top / 2:
        return False
    if narrow.n_unique() == 1 or not (reaches_top or wide_top >= 10 * top):
        return False
    return _height(narrow, top) >= 0.75 * _height(wide, wide_top)


def _height(values: pl.Series, top: float) -> float:
    """Measure how far up their scale the scores lie, from 0 to 1."""
    foot = 1 if top in (5, 10) and _smallest(values) >= 1 else 0
    return (_mean(values) - foot) / (top - foot)


def _top(values: pl.Series) -> float:
    largest = _largest(values)
    return next((top for top in _TOPS if largest <= top), largest)


def _is_whole(values: pl.Series) -> bool:
    return bool((values == values.round()).all())


def _values(run: Run) -> pl.Series:
    return run.scores[run.info.scorer or ""]["value"]


def _mean(values: pl.Series) -> float:
    return float(values.to_frame().mean().item())


def _largest(values: pl.Series) -> float:
    return float(values.to_frame().max().item())


def _smallest(values: pl.Series) -> float:
    return float(values.to_frame().min().item())
