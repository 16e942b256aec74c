"""The range of scores and their good direction, on which the margin and the bounded tests rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from shiftmap.comparison.findings import Scale
from shiftmap.comparison.paired_scores import scores_of
from shiftmap.core.direction import decide_direction, with_direction
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.readers.columns import is_score
from shiftmap.scorers.judging.pairs import is_preference
from shiftmap.scorers.several.named import SCALES

# In the order tried. One is taken only if the scores reach its upper half: a range that is too
# wide makes the margin too lenient.
_USUAL_RANGES = ((-1, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
# A rubric has few steps: up to tenths of a range of its own, or twentieths of a usual one.
_MOST_STEPS, _MOST_USUAL_STEPS = 10, 20
# Latencies and costs can fit a usual range by chance, but they crowd its low end, where a margin
# that is a share of the range would be a large part of the score. Bounded scores are typically
# at least this share of the range, or else this share of them lie in its upper half.
_LEAST_TYPICAL, _LEAST_IN_UPPER_HALF = 0.25, 0.1
# Larger scores count as this quantile does, so that outliers cannot widen the margin.
_CAPPED_AT = 0.95
_ENOUGH_TO_SEE_STEPS = 1_000
_PREFERENCE = Scale(
    low=0, high=1, graded=True, inferred=False, lower_is_better=False, is_preference=True
)


def find_directed_scale(runs: Sequence[Run], policy: Policy, scorer: str | None = None) -> Scale:
    """Find the range of the runs' scores, and which way is good. The baseline comes first."""
    if is_preference(scores_of(runs[-1], scorer)):
        return _PREFERENCE
    versions = [replace(run.info, scorer=scorer or run.info.scorer) for run in runs]
    values = [scores_of(run, scorer)["value"] for run in runs]
    if declared := versions[-1].settings.get(SCALES, {}).get(versions[-1].scorer):
        policy = policy.updated(scale=policy.scale or declared)
    scale = find_scale(values, with_direction(policy, versions))
    direction = decide_direction(versions, policy)
    return scale.model_copy(update={"direction_reason": direction.reason if direction else None})


def find_further_scale(runs: Sequence[Run], policy: Policy, name: str, *, named: bool) -> Scale:
    """Find the scale of a score after the first, to which `--lower-is-better` does not apply.

    It takes `--scale` only if it would be inferred to have it. For a score that was not named, a
    null `direction_reason` means that the direction is not known.
    """
    own = policy.updated(scale=None, lower_is_better=None)
    try:
        scale = find_directed_scale(runs, own, name)
    except Error as error:
        if named or error.code != "unknown_direction":
            raise
        return find_scale([scores_of(run, name)["value"] for run in runs], own)
    if policy.scale and scale.inferred and scale.graded:
        low, high = policy.scale
        values = pl.concat(scores_of(run, name)["value"] for run in runs)
        if values.is_between(low, high).all() and (values > (low + high) / 2).any():
            scale = find_directed_scale(runs, own.updated(scale=policy.scale), name)
    if scale.direction_reason is None and is_score(name):
        return scale.model_copy(update={"direction_reason": "it is called a score"})
    return scale


def find_scale(scores: Sequence[pl.Series], policy: Policy) -> Scale:
    """Find the range of the versions' scores, of which the baseline's come first."""
    value = pl.col("value")
    pooled = pl.concat([series.alias("value") for series in scores])
    lowest, highest, between = (
        pooled.to_frame()
        .select(low=value.min(), high=value.max(), between=((value != 0) & (value != 1)).any())
        .row(0)
    )
    if lowest is None:
        lowest, highest = policy.scale or (0, 1)
    low, high = policy.scale or _infer_range(lowest, highest)
    if lowest < low or highest > high:
        raise Error(
            f"some scores lie outside the scale {low:g}:{high:g}",
            code="invalid_option",
            found=f"scores from {lowest:g} to {highest:g}",
            fix="give the whole range with --scale LOW:HIGH",
        )
    graded = between or (low, high) != (0, 1)
    may_be_unbounded = graded and policy.scale is None
    return Scale(
        low=low,
        high=high,
        graded=graded,
        typical=_find_typical_score(scores[0], pooled, low, high) if may_be_unbounded else None,
        inferred=policy.scale is None,
        lower_is_better=bool(policy.lower_is_better),
    )


def _find_typical_score(
    baseline: pl.Series, pooled: pl.Series, low: float, high: float
) -> float | None:
    """Find the size of the baseline's typical score; None if the range has natural bounds."""
    is_usual = (low, high) in ((0, 1), *_USUAL_RANGES)
    scores = baseline.drop_nulls().to_numpy()
    if not scores.any() or _has_steps(
        pooled, (high - low) / (_MOST_USUAL_STEPS if is_usual else _MOST_STEPS)
    ):
        return None
    sizes = np.abs(scores)
    cap = np.quantile(sizes[sizes > 0], _CAPPED_AT, method="lower")
    typical = float(np.minimum(sizes, cap).mean())
    fills_range = (
        typical >= _LEAST_TYPICAL * (high - low)
        or np.mean(scores > (low + high) / 2) >= _LEAST_IN_UPPER_HALF
    )
    return None if is_usual and fills_range else float(f"{typical:.9g}")


def _has_steps(scores: pl.Series, least_step: float) -> bool:
    """Tell whether all different scores are at least this far apart."""
    # Continuous scores fail on the first few, which saves sorting them all.
    return all(
        (np.diff(part.drop_nulls().unique().sort().to_numpy()) >= least_step * (1 - 1e-9)).all()
        for part in (scores.head(_ENOUGH_TO_SEE_STEPS), scores)
    )


def _infer_range(lowest: float, highest: float) -> tuple[float, float]:
    if lowest >= 0 and highest <= 1:
        return 0, 1
    for low, high in _USUAL_RANGES:
        if low <= lowest and (low + high) / 2 < highest <= high:
            return low, high
    return (lowest, highest) if lowest < highest else (min(lowest, 0), max(highest, 0))
