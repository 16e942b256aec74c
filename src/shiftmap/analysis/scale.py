"""The range of graded scores, on which the margin and the bounded tests rest."""

from collections.abc import Sequence

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.policy import Policy
from shiftmap.report.comparison import Scale

# In the order tried. One is taken only if the scores reach its upper half: a range that is too
# wide makes the margin too lenient.
_USUAL_RANGES = ((-1, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))


def find_scale(scores: Sequence[pl.Series], policy: Policy) -> Scale:
    value = pl.col("value")
    lowest, highest, between = (
        pl.concat([series.alias("value") for series in scores])
        .to_frame()
        .select(low=value.min(), high=value.max(), between=((value != 0) & (value != 1)).any())
        .row(0)
    )
    if lowest is None:
        lowest, highest = policy.scale or (0, 1)
    low, high = policy.scale or _inferred(lowest, highest)
    if lowest < low or highest > high:
        raise Error(
            f"some scores lie outside the scale {low:g}:{high:g}",
            code="invalid_option",
            found=f"scores from {lowest:g} to {highest:g}",
            fix="give the whole range with --scale LOW:HIGH",
        )
    return Scale(
        low=low,
        high=high,
        graded=between or (low, high) != (0, 1),
        inferred=policy.scale is None,
        lower_is_better=bool(policy.lower_is_better),
    )


def _inferred(lowest: float, highest: float) -> tuple[float, float]:
    if lowest >= 0 and highest <= 1:
        return 0, 1
    for low, high in _USUAL_RANGES:
        if low <= lowest and (low + high) / 2 < highest <= high:
            return low, high
    return (lowest, highest) if lowest < highest else (min(lowest, 0), max(highest, 0))
