"""Finding the levels of other invariant axes that a shift needs in order to show."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from shiftmap.scenarios.analysis.cells import Cells
from shiftmap.scenarios.spec.slots import MapAxis
from shiftmap.stats.tally import Floats, Integers

# A flaw is put down to some levels of another axis when it is this much weaker at the rest.
NEGLIGIBLE = 0.25
_CHANGED = 0.25  # spurious change when half of the answers move
_CLEAN_FLIP = 0.9
# Standard errors between those levels and the rest. High, because the levels are picked to differ.
_LEAST_CONTRAST = 4.0


def measure_change(pairs: pl.DataFrame) -> Floats:
    """Measure each pair's change beyond noise, or its whole change where noise is unknown."""
    return pairs["spurious"].fill_null(pairs["distance"]).to_numpy()


def find_combination(
    cells: Cells,
    pairs: pl.DataFrame,
    faults: Floats,
    invariant: Sequence[MapAxis],
    causal: Sequence[MapAxis],
) -> dict[MapAxis, list[int]]:
    """Find the levels of `invariant` axes outside which these pairs hardly change.

    `faults` is each variant's share of faulty answers. Pairs are compared within one case at fixed
    causal levels, so that a case which changes everywhere is not taken for a combination.
    """
    before, after, change = pairs["a"].to_numpy(), pairs["b"].to_numpy(), measure_change(pairs)
    keys = [pairs["case"].to_numpy(), *(cells.levels[axis][after] for axis in causal)]
    strata = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
    changed = change >= _CHANGED
    # Where another flaw has spoilt both sides already, this one has no room to show.
    spoilt = np.minimum(faults[before], faults[after]) > 0.5
    kept = np.isin(strata, strata[changed]) & (changed | ~spoilt)
    combination: dict[MapAxis, list[int]] = {}
    while splits := {
        axis: split
        for axis in invariant
        if axis not in combination
        and (split := _split_levels(cells.levels[axis][after][kept], strata[kept], change[kept]))
    }:
        axis = max(splits, key=lambda axis: splits[axis][0])
        combination[axis] = splits[axis][1]
        kept &= np.isin(cells.levels[axis][after], combination[axis])
    return combination


def _split_levels(
    levels: Integers, strata: Integers, change: Floats
) -> tuple[float, list[int]] | None:
    """Find the levels that hold the change, and the share of its variance that they explain."""
    is_compared = np.isin(strata, strata[_centre(levels, strata) != 0])
    levels, strata, change = levels[is_compared], strata[is_compared], change[is_compared]
    if not len(levels):
        return None
    means = np.bincount(levels, change) / np.bincount(levels).clip(1)
    strong = np.flatnonzero(means >= means.max() / 2)
    inside = np.isin(levels, strong)
    if means.max() <= 0 or inside.all():
        return None
    if change[~inside].mean() >= NEGLIGIBLE * change[inside].mean():
        return None
    predictor, outcome = _centre(inside, strata), _centre(change, strata)
    if (covariance := predictor @ outcome) <= 0:
        return None
    explained = float(covariance**2 / (predictor @ predictor) / (outcome @ outcome))
    freedom = len(levels) - len(np.unique(strata)) - 1
    is_clean = change[inside].min() >= _CLEAN_FLIP and not change[~inside].any()
    if is_clean or explained * freedom > _LEAST_CONTRAST**2 * max(1 - explained, 1e-9):
        return explained, strong.tolist()
    return None


def _centre(values: Floats | Integers | NDArray[np.bool_], strata: Integers) -> Floats:
    """Subtract each stratum's mean."""
    means = np.bincount(strata, values) / np.bincount(strata).clip(1)
    return np.asarray(values - means[strata])
