"""Attributing shifts: which other axes' levels one needs, and which shifts are the same flaw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from shiftmap.core.options import ALPHA
from shiftmap.scenarios.analysis.cells import MapCells
from shiftmap.scenarios.analysis.shifts import collect_step_answers
from shiftmap.scenarios.spec.slots import MapAxis
from shiftmap.stats.shifts import shift_p
from shiftmap.stats.tally import Booleans, Floats, Integers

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
    cells: MapCells,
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


def _centre(values: Floats | Integers | Booleans, strata: Integers) -> Floats:
    """Subtract each stratum's mean."""
    means = np.bincount(strata, values) / np.bincount(strata).clip(1)
    return np.asarray(values - means[strata])


@dataclass(frozen=True, eq=False)
class FlawExtent:
    """Where one shift shows, and the variants that it blames."""

    pairs: pl.DataFrame
    blamed: Booleans  # for each variant
    faults: Floats  # for each variant, its share of faulty answers
    family: int  # the number of tests that the shift was corrected for


def choose_distinct(
    cells: MapCells, extents: Sequence[FlawExtent], rng: np.random.Generator
) -> dict[int, bool]:
    """Choose shifts that account for all the rest; earlier ones win ties.

    A shift is accounted for when most of its change is a step into or out of the variants that
    chosen ones blame, and what is left is within noise. The result maps each chosen position to
    whether it stands for others too.
    """
    if len(extents) < 2:
        return dict.fromkeys(range(len(extents)), False)
    pairs = pl.concat(extent.pairs for extent in extents)
    owner = np.repeat(np.arange(len(extents)), [extent.pairs.height for extent in extents])
    before, after = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    change = measure_change(pairs).clip(0)
    weight = change / np.bincount(owner, change).clip(1e-9)[owner]

    def find_explained(position: int) -> NDArray[np.intp]:
        blamed, faults = extents[position].blamed, extents[position].faults
        entering = blamed[after].astype(int) - blamed[before]
        # A further step the same way, out of the blamed variants, is a flaw of its own.
        is_alike = np.bincount(owner, weight * entering * (faults[after] - faults[before])) >= 0
        return np.flatnonzero(((entering != 0) & is_alike[owner]) | (owner == position))

    explained = {position: find_explained(position) for position in range(len(extents))}
    is_open = np.ones(len(owner), bool)
    chosen: dict[int, bool] = {}
    while explained:
        gain = weight * is_open
        best = max(explained, key=lambda position: round(gain[explained[position]].sum(), 1))
        touched = explained.pop(best)
        is_open[touched] = False
        chosen[best] = False
        left = np.bincount(owner, weight * is_open)
        for position in np.unique(owner[touched]).tolist():
            if position in explained and left[position] <= 0.5:
                rest = extents[position].pairs.filter(is_open[owner == position])
                if not _has_shift(cells, rest, extents[position].family, rng):
                    del explained[position]
                    is_open[owner == position] = False
                    chosen[best] = True
    return chosen


def _has_shift(cells: MapCells, pairs: pl.DataFrame, family: int, rng: np.random.Generator) -> bool:
    answers = collect_step_answers(cells, pairs, moving=False).values()
    return any(shift_p(step, rng, family) * family <= ALPHA for step in answers)
