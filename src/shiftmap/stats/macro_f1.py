"""Precision, recall and F1 from counts, and the test and interval for a change in macro-F1.

Macro-F1 is no mean of items, so it is resampled. Counts come summed over independent blocks of
items, so the cost does not grow with the items.
"""

import math

import numpy as np

from shiftmap.stats.paired import ChangeEstimate
from shiftmap.stats.tally import Floats

# Resampling this many random blocks of items loses next to nothing against resampling the items.
MOST_BLOCKS = 500

_SWAPS, _RESAMPLES = 1999, 1000


def measure_f1(counts: Floats) -> Floats:
    """Find each class's F1, or 0 if it has none.

    The last two axes of `counts` are the right, predicted and expected items, and the classes.
    """
    right, predicted, expected = np.moveaxis(counts, -2, 0)
    scores: Floats = 2 * right / np.maximum(predicted + expected, 1e-9)
    return scores


def estimate_macro_f1(
    counts: Floats, exchangeable: Floats, least: tuple[float, float], alpha: float, seed: int
) -> ChangeEstimate:
    """Estimate B's macro-F1 less A's, from `counts[version, block]` as `measure_f1` takes them.

    The test swaps the versions within blocks of `exchangeable`, which has the same counts over
    equally many runs a side. The interval is a paired Bayesian bootstrap's (Rubin 1981), which
    never loses a rare class. That understates the noise of classes of a few items, so it reaches at
    least as far as the swaps do, and as far as `least` says below and above the estimate.
    """
    rng, blocks = np.random.default_rng(seed), counts.shape[1]
    change = round(float(_subtract(*counts.sum(axis=1))), 12) + 0.0

    a, b = exchangeable.sum(axis=1)
    tested = float(_subtract(a, b))
    swaps = rng.integers(2, size=(_SWAPS, blocks), dtype=np.int8)
    moved = np.tensordot(swaps.astype(float), exchangeable[1] - exchangeable[0], 1)
    noise = np.abs(_subtract(a + moved, b - moved))
    as_large = int(np.count_nonzero(noise >= abs(tested) - 1e-12))
    p = (1 + as_large) / (1 + _SWAPS)
    if as_large == 0:
        # Hoeffding's bound on the tail, or no change could be significant in a large family.
        p = min(p, 2 * math.exp(-(tested**2) / (2 * max(float(np.mean(noise**2)), 1e-300))))
    p = p if tested * change > 0 else 1.0

    weights = rng.standard_exponential((_RESAMPLES, blocks))
    resampled = _subtract(*(np.tensordot(weights, version, 1) for version in counts))
    low, high = np.quantile(resampled, [alpha / 2, 1 - alpha / 2])
    reach = float(np.quantile(noise, 1 - alpha))
    low = max(min(low, change - max(reach, least[0])), -1.0)
    high = min(max(high, change + max(reach, least[1])), 1.0)
    sign = int(np.sign(change)) * (p < alpha)
    low, high = (max(low, 0.0) if sign > 0 else low), (min(high, 0.0) if sign < 0 else high)
    return ChangeEstimate(change, round(float(low), 9), round(float(high), 9), p, p, sign)


def _subtract(a: Floats, b: Floats) -> Floats:
    change: Floats = (measure_f1(b) - measure_f1(a)).mean(axis=-1)
    return change
