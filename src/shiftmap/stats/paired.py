"""From each item's change to an estimate, an interval and a p-value that agree with each other."""

import math
from dataclasses import dataclass

import numpy as np

from shiftmap.stats import gaffke
from shiftmap.stats.holm import holm
from shiftmap.stats.signflip import sign_flip
from shiftmap.stats.tally import Floats, Tally

# (1.96 + 0.84)^2, and a little more for the exact test's caution: items x change^2 / variance
# must reach this for 80% power.
POWER_CONSTANT = 8.3


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float
    p: float
    adjusted_p: float  # for the other samples tested with it
    differing: int
    sign: int  # of a significant change; else 0


def estimate(changes: Tally, exchangeable: Tally | None, alpha: float) -> list[Estimate]:
    """Test several samples as one family.

    `exchangeable` has the same items' changes over equally many runs a side, for the sign-flip
    test. Without it the sides differ by design, signs are not symmetric, and Gaffke's test decides.
    """
    low, high = gaffke.intervals(changes, alpha)
    means = changes.means.round(12) + 0.0
    if exchangeable is None:
        p = gaffke.p_values(changes)
        adjusted = holm(p)
    else:
        flips = [sign_flip(*sample) for sample in exchangeable.samples()]
        # A test on fewer runs says nothing for an estimate that points the other way.
        agrees = np.sign(exchangeable.means.round(12)) == np.sign(means)
        p = np.where(agrees, [flip.p for flip in flips], 1.0)
        adjusted = holm(p, [flip.attainable for flip in flips])
    low = np.where((p < alpha) & (means > 0), np.maximum(low, 0), low)
    high = np.where((p < alpha) & (means < 0), np.minimum(high, 0), high)
    differing = changes.total((changes.values != 0).astype(float)).astype(int)
    signs = (np.sign(means) * (adjusted < alpha)).astype(int)
    columns = (means, low.round(9), high.round(9), p, adjusted, differing, signs)
    return [Estimate(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def smallest_visible_change(changes: Tally) -> float | None:
    """The drop that these items show four times in five, on top of their present churn."""
    items = float(changes.members[0])
    churn = float(changes.total(changes.values**2)[0]) / items
    change = float(np.abs(changes.values).max()) or 1.0  # what one item's drop typically costs
    linear = POWER_CONSTANT * change
    drop = (linear + math.sqrt(linear**2 + 4 * items * POWER_CONSTANT * churn)) / (2 * items)
    return drop if drop <= 1 else None


def items_to_settle(changes: Tally, margin: float, alpha: float) -> int | None:
    """How many items in all would give a verdict, if the new ones behaved as these did."""
    values, positions = np.unique(changes.values.round(3), return_inverse=True)
    shares = np.bincount(positions, changes.counts) / changes.members[0]

    def settled(sizes: Floats) -> Floats:
        counts = np.outer(sizes, shares).ravel()
        grown = Tally(np.tile(values, sizes.size), counts, np.full(sizes.size, values.size))
        low, high = gaffke.intervals(grown, alpha)
        return sizes[(low > -margin) | (high < 0)]

    coarse = settled(changes.members[0] * 2.0 ** np.arange(1, 21))
    if coarse.size == 0:
        return None
    return int(settled(np.ceil(np.linspace(coarse[0] / 2, coarse[0], 65)[1:]))[0])
