"""Reporting one flaw once, though it shifts the answers along every axis that leads to it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from shiftmap.core.options import ALPHA
from shiftmap.scenarios.analysis.cells import Cells
from shiftmap.scenarios.analysis.flaw_combination import measure_change
from shiftmap.scenarios.analysis.shifts import step_answers
from shiftmap.stats.shifts import shift_p
from shiftmap.stats.tally import Floats

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class FlawExtent:
    """Where one shift shows, and the variants that it blames."""

    pairs: pl.DataFrame
    blamed: Mask  # for each variant
    faults: Floats  # for each variant, its share of faulty answers
    family: int  # the number of tests that the shift was corrected for


def choose_distinct(
    cells: Cells, extents: Sequence[FlawExtent], rng: np.random.Generator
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
                if not _shifts(cells, rest, extents[position].family, rng):
                    del explained[position]
                    is_open[owner == position] = False
                    chosen[best] = True
    return chosen


def _shifts(cells: Cells, pairs: pl.DataFrame, family: int, rng: np.random.Generator) -> bool:
    answers = step_answers(cells, pairs, moving=False).values()
    return any(shift_p(step, rng, family) * family <= ALPHA for step in answers)
