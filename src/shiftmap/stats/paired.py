"""From each item's change to an estimate, an interval and a p-value that agree with each other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from shiftmap.stats import gaffke
from shiftmap.stats.clustered import ClusterTally, bound_means
from shiftmap.stats.holm import holm
from shiftmap.stats.tally import Floats, ValueTally

# (1.96 + 0.84)^2, and a little more for the exact test's caution: items x change^2 / variance
# must reach this for 80% power.
POWER_CONSTANT = 8.3

# With five or fewer differing items, even a clean sweep gives p >= 2/32.
MIN_DIFFERING_ITEMS = 6

# Past this many steps, the normal curve agrees with the exact p-value to about three digits.
_MOST_STEPS = 5000
# The normal curve misleads when a few large differences carry nearly all of the variance...
_FEWEST_EFFECTIVE_ITEMS = 100
# ...unless the sum is this many standard deviations out, where no such error can matter.
_CERTAIN_Z = 6


@dataclass(frozen=True)
class ChangeEstimate:
    """The mean change of some items, as a share of the scale, with its interval and p-value."""

    mean: float
    low: float
    high: float
    p: float
    adjusted_p: float  # for the other samples tested with it
    sign: int  # of a significant change; else 0
    attainable: Floats | None = field(default=None, compare=False, repr=False)  # as in `Tested`


def estimate(
    changes: ValueTally, exchangeable: ValueTally | None, alpha: float
) -> list[ChangeEstimate]:
    """Test each of several samples, with no correction for the others.

    `exchangeable` has the same items' changes over equally many runs a side, for the sign-flip
    test. Without it the sides differ by design, signs are not symmetric, and Gaffke's test decides.
    """
    means, low, high = bound_means(changes, alpha)
    means = means.round(12) + 0.0
    if exchangeable is None:
        p = gaffke.p_values(changes)
        attainable: list[Floats | None] = [None] * p.size
    else:
        flips = [sign_flip(*sample) for sample in exchangeable.samples()]
        # A test on fewer runs says nothing for an estimate that points the other way.
        agrees = np.sign(exchangeable.means.round(12)) == np.sign(means)
        p = np.where(agrees, [flip.p for flip in flips], 1.0)
        attainable = [flip.attainable for flip in flips]
    low = np.where((p < alpha) & (means > 0), np.maximum(low, 0), low)
    high = np.where((p < alpha) & (means < 0), np.minimum(high, 0), high)
    signs = (np.sign(means) * (p < alpha)).astype(int)
    columns = [column.tolist() for column in (means, low.round(9), high.round(9), p, p, signs)]
    return [ChangeEstimate(*row) for row in zip(*columns, attainable, strict=True)]


def correct_together(changes: Sequence[ChangeEstimate], alpha: float) -> list[ChangeEstimate]:
    """Correct tests for being one family. Only their adjusted p-values and signs change."""
    adjusted = holm([change.p for change in changes], [change.attainable for change in changes])
    return [
        replace(change, adjusted_p=p, sign=change.sign * (p < alpha))
        for change, p in zip(changes, adjusted.tolist(), strict=True)
    ]


def smallest_visible_change(changes: ValueTally) -> float | None:
    """Find the drop that these items show four times in five, on top of their present churn."""
    items = float(changes.members[0])
    churn = float(changes.total(changes.values**2)[0]) / items
    change = float(np.abs(changes.values).max()) or 1.0  # what one item's drop typically costs
    linear = POWER_CONSTANT * change
    drop = (linear + math.sqrt(linear**2 + 4 * items * POWER_CONSTANT * churn)) / (2 * items)
    if isinstance(changes, ClusterTally):
        drop *= float(changes.stretch[0])
    return drop if drop <= 1 else None


def items_to_settle(changes: ValueTally, margin: float, alpha: float) -> int | None:
    """Find how many items, or clusters, would give a verdict if new ones behaved as these did."""
    passes_above, fails_below = -margin, 0.0
    if isinstance(changes, ClusterTally):
        mean, stretch = float(changes.item_means[0]), float(changes.stretch[0])
        passes_above, fails_below = (mean + (bar - mean) / stretch for bar in (-margin, 0))
        changes = changes.centred
    values, positions = np.unique(changes.values.round(3), return_inverse=True)
    shares = np.bincount(positions, changes.counts) / changes.members[0]

    def settled(sizes: Floats) -> Floats:
        counts = np.outer(sizes, shares).ravel()
        grown = ValueTally(np.tile(values, sizes.size), counts, np.full(sizes.size, values.size))
        low, high = gaffke.intervals(grown, alpha)
        return sizes[(low > passes_above) | (high < fails_below)]

    coarse = settled(changes.members[0] * 2.0 ** np.arange(1, 21))
    if coarse.size == 0:
        return None
    return int(settled(np.ceil(np.linspace(coarse[0] / 2, coarse[0], 65)[1:]))[0])


@dataclass(frozen=True, eq=False)
class Tested:
    """A test's p-value and, if the test is discrete, all those that it could have given."""

    p: float
    attainable: Floats | None = None  # ascending; every p-value that data of this shape can give


def sign_flip(values: Floats, counts: Floats | None = None) -> Tested:
    """Test paired differences by flipping their signs, two-sided.

    On one pass/fail run a side this is exact McNemar. `counts` says how often each difference
    occurs: once, if not given.
    """
    differing = np.flatnonzero(np.abs(values) > 1e-12)
    values = values[differing]
    counts = np.ones(values.size) if counts is None else counts[differing]
    if values.size == 0:
        return _test_exactly(values, counts)
    sizes = np.abs(values)
    if sizes.max() - sizes.min() < 1e-9 * sizes.max():
        return _test_exactly(np.sign(values), counts)

    finest = float(sizes @ counts) / _MOST_STEPS
    step = _common_step(sizes) if values.size <= _MOST_STEPS else 0.0
    if step >= finest:
        return _test_exactly(np.rint(values / step), counts)
    squares = values * values
    variance = float(squares @ counts)
    z = max(abs(float(values @ counts)) - step, 0) / math.sqrt(variance)
    if z > _CERTAIN_Z or variance**2 / float(squares**2 @ counts) >= _FEWEST_EFFECTIVE_ITEMS:
        return Tested(math.erfc(z / math.sqrt(2)))
    # Rounding treats both signs alike, so the test of the rounded differences is still exact.
    return _test_exactly(np.rint(values / finest), counts)


def mcnemar(only_a: int, only_b: int) -> float:
    """Find the exact two-sided p-value from the items that only one version got right."""
    return sign_flip(np.array([-1.0, 1.0]), np.array([only_a, only_b], dtype=float)).p


def _common_step(sizes: Floats) -> float:
    """Find the greatest common divisor, such as 1/5 for pass rates over five runs; else about 0."""
    distinct = np.unique(sizes).tolist()
    noise = 1e-7 * distinct[-1]
    step: float = distinct[0]
    for size in distinct[1:]:
        while (rest := abs(math.remainder(size, step))) > noise:
            size, step = step, rest
        if step * _MOST_STEPS < distinct[-1]:
            return 0.0
    return step


def _test_exactly(steps: Floats, counts: Floats) -> Tested:
    by_size = np.bincount(np.abs(steps).astype(int), counts)
    sizes = tuple((int(size), round(by_size[size])) for size in np.flatnonzero(by_size) if size)
    attainable = _null_p_values(sizes)
    smaller_side = min(float(np.maximum(side, 0) @ counts) for side in (steps, -steps))
    return Tested(float(attainable[round(smaller_side)]), attainable)


@lru_cache(maxsize=512)
def _null_p_values(sizes: tuple[tuple[int, int], ...]) -> Floats:
    """Find the p-value for each total that the smaller side can have."""
    chances = np.ones(1)
    for size, count in sizes:
        heads = _fair_binomial(count)
        wider = np.zeros(chances.size + size * count)
        if chances.size == 1:
            wider[::size] = heads
        else:
            for flipped, chance in enumerate(heads):
                wider[flipped * size : flipped * size + chances.size] += chance * chances
        chances = wider
    p = np.minimum(1.0, 2 * np.cumsum(chances[: (chances.size + 1) // 2]))
    p[-1] = 1.0
    return p


@lru_cache(maxsize=64)
def _fair_binomial(count: int) -> Floats:
    # Outwards from the middle, so that the tails underflow instead of the middle overflowing.
    middle = np.arange(count // 2, 0, -1)
    lower = np.concatenate([np.cumprod(middle / (count - middle + 1))[::-1], [1.0]])
    weights: Floats = np.concatenate([lower, lower[::-1][1 - count % 2 :]])
    return weights / float(weights.sum())
