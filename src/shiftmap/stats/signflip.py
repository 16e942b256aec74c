"""The sign-flip test of paired differences. On one pass/fail run a side it is exact McNemar."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from shiftmap.stats.tally import Floats

# With five or fewer differing items, even a clean sweep gives p >= 2/32.
MIN_DIFFERING_ITEMS = 6

# Past this many steps, the normal curve agrees with the exact p-value to about three digits.
_MOST_STEPS = 5000
# The normal curve misleads when a few large differences carry nearly all of the variance...
_FEWEST_EFFECTIVE_ITEMS = 100
# ...unless the sum is this many standard deviations out, where no such error can matter.
_CERTAIN_Z = 6


@dataclass(frozen=True, eq=False)
class Tested:
    p: float
    attainable: Floats | None = None  # ascending; every p-value that data of this shape can give


def sign_flip(values: Floats, counts: Floats | None = None) -> Tested:
    """Two-sided. `counts` says how often each difference occurs: once, if not given."""
    differing = np.flatnonzero(np.abs(values) > 1e-12)
    values = values[differing]
    counts = np.ones(values.size) if counts is None else counts[differing]
    if values.size == 0:
        return _exact(values, counts)
    sizes = np.abs(values)
    if sizes.max() - sizes.min() < 1e-9 * sizes.max():
        return _exact(np.sign(values), counts)

    finest = float(sizes @ counts) / _MOST_STEPS
    step = _common_step(sizes) if values.size <= _MOST_STEPS else 0.0
    if step >= finest:
        return _exact(np.rint(values / step), counts)
    squares = values * values
    variance = float(squares @ counts)
    z = max(abs(float(values @ counts)) - step, 0) / math.sqrt(variance)
    if z > _CERTAIN_Z or variance**2 / float(squares**2 @ counts) >= _FEWEST_EFFECTIVE_ITEMS:
        return Tested(math.erfc(z / math.sqrt(2)))
    # Rounding treats both signs alike, so the test of the rounded differences is still exact.
    return _exact(np.rint(values / finest), counts)


def mcnemar(only_a: int, only_b: int) -> float:
    return sign_flip(np.array([-1.0, 1.0]), np.array([only_a, only_b], dtype=float)).p


def _common_step(sizes: Floats) -> float:
    """The greatest common divisor, such as 1/5 for pass rates over five runs; else about 0."""
    distinct = np.unique(sizes).tolist()
    noise = 1e-7 * distinct[-1]
    step: float = distinct[0]
    for size in distinct[1:]:
        while (rest := abs(math.remainder(size, step))) > noise:
            size, step = step, rest
        if step * _MOST_STEPS < distinct[-1]:
            return 0.0
    return step


def _exact(steps: Floats, counts: Floats) -> Tested:
    by_size = np.bincount(np.abs(steps).astype(int), counts)
    sizes = tuple((int(size), round(by_size[size])) for size in np.flatnonzero(by_size) if size)
    attainable = _null(sizes)
    smaller_side = min(float(np.maximum(side, 0) @ counts) for side in (steps, -steps))
    return Tested(float(attainable[round(smaller_side)]), attainable)


@lru_cache(maxsize=512)
def _null(sizes: tuple[tuple[int, int], ...]) -> Floats:
    """The p-value for each total that the smaller side can have."""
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
