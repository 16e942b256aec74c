"""Gaffke's bounds on the mean of values in [-1, 1], by saddlepoint approximation.

One pseudo-item is added at the far end, and the p-value of "mean <= m" is the chance that a mean
under uniform Dirichlet weights is <= m (Gaffke 2005; Learned-Miller and Thomas, arXiv:1905.06208).

The saddlepoint weights a value v by 1 / (v + 1 + c) for some c > 0. Both m and the p-value follow
from c in closed form and rise with it, so one search, run on all samples at once, finds either.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from shiftmap.core.options import ALPHA
from shiftmap.stats.tally import Floats, ValueTally

_LOG_TILT_RANGE = (-40.0, 14.0)
# Halving leaves a bracket so short that the curve is nearly straight in it.
_HALVINGS, _INTERPOLATIONS = 9, 4

_erfc = np.frompyfunc(math.erfc, 1, 1)


def intervals(tally: ValueTally, alpha: float = ALPHA) -> tuple[Floats, Floats]:
    """Find the lower and upper bound of the mean for each sample."""
    bounds, _ = _search(_both_directions(tally), lambda _, p: p - alpha / 2)
    lower, negated_upper = np.split(bounds, 2)
    return lower, -negated_upper


def p_values(tally: ValueTally) -> Floats:
    """Find each sample's two-sided p-value for a mean of zero."""
    _, tails = _search(_both_directions(tally), lambda mean, _: mean)
    smaller: Floats = tails.reshape(2, -1).min(axis=0)
    return np.minimum(1.0, 2 * smaller)


def bound_from_below(tally: ValueTally, alpha: float) -> tuple[Floats, Floats]:
    """Find each sample's lower bound, and its one-sided p-value for a mean of zero or less.

    The samples hold their own pseudo-items. Their lowest value is -1, and they have no upper limit.
    """
    heights = ValueTally(1 + tally.values, tally.counts, tally.sizes)
    bounds, _ = _search(heights, lambda _, p: p - alpha / 2)
    return bounds, _search(heights, lambda mean, _: mean)[1]


def mean_interval(
    sample: ArrayLike, low: float = 0.0, high: float = 1.0, alpha: float = ALPHA
) -> tuple[float, float]:
    """Find the interval for the mean of one non-empty sample of values from `low` to `high`."""
    half = (high - low) / 2
    # Rounding bounds the work on continuous scores, and moves a bound by under 1e-5 of the range.
    scaled = np.round((np.asarray(sample, dtype=float) - low) / half - 1, 5).clip(-1, 1)
    lower, upper = intervals(ValueTally.of(scaled), alpha)
    return low + half * (float(lower[0]) + 1), low + half * (float(upper[0]) + 1)


def _both_directions(tally: ValueTally) -> ValueTally:
    """List each sample, then each negated, as heights above -1 and with the pseudo-item at 0."""
    sizes = np.tile(tally.sizes, 2)
    ends = np.cumsum(sizes)
    heights = np.concatenate([1 + tally.values, 1 - tally.values])
    counts = np.tile(tally.counts, 2)
    return ValueTally(np.insert(heights, ends, 0.0), np.insert(counts, ends, 1.0), sizes + 1)


def _search(
    heights: ValueTally, excess: Callable[[Floats, Floats], Floats]
) -> tuple[Floats, Floats]:
    """Find the mean and p-value at which their `excess`, which rises with the tilt, is zero."""
    low, high = (np.full(heights.sizes.size, end) for end in _LOG_TILT_RANGE)
    at_low, at_high = np.full_like(low, -1), np.full_like(low, 1)
    for step in range(_HALVINGS + _INTERPOLATIONS):
        share = 0.5 if step < _HALVINGS else at_low / (at_low - at_high)
        guess = low + (high - low) * share
        mean_and_p = _tilted(heights, np.exp(guess))
        at_guess = excess(*mean_and_p)
        rise = at_guess < 0
        low, at_low = np.where(rise, guess, low), np.where(rise, at_guess, at_low)
        high, at_high = np.where(rise, high, guess), np.where(rise, at_high, at_guess)
    return mean_and_p


def _tilted(heights: ValueTally, tilt: Floats) -> tuple[Floats, Floats]:
    """Find the mean that this tilt tests, and its one-sided p-value (Lugannani and Rice)."""
    shifted = heights.values + tilt.repeat(heights.sizes)
    mean = heights.total(heights.values / shifted) / heights.total(1 / shifted)
    ratio = (mean + tilt).repeat(heights.sizes) / shifted
    excess = ratio - 1
    # The excesses sum to zero. With them each term is positive, and nothing cancels.
    r = -np.sqrt(np.maximum(2 * heights.total(excess - np.log(ratio)), 0))
    u = -np.sqrt(heights.total(excess * excess))
    central = r > -1e-4
    r, u = np.where(central, -1.0, r), np.where(central, -1.0, u)
    density = np.exp(-r * r / 2) / math.sqrt(2 * math.pi)
    p = np.asarray(_erfc(-r / math.sqrt(2)), dtype=float) / 2 + density * (1 / r - 1 / u)
    return mean - 1, np.where(central, 0.5, np.maximum(p, 0))
