"""Tests of whether two sets of scores come from one distribution."""

import math
from collections.abc import Sequence

import numpy as np

from shiftmap.stats.paired import Tested, sign_flip
from shiftmap.stats.tally import Floats, Integers

SHUFFLES = 9_999
# Most tests end after a few shuffles, with a p-value so large that more could not matter.
_FIRST_SHUFFLES, _PLAINLY_CHANCE = 999, 0.15
# Past this many distinct scores, neighbours are merged, which bounds the work.
_MOST_VALUES = 256
# Statistics that differ by less than this share of the largest are equal but for rounding.
_ROUNDING = 1e-9

Pair = tuple[Floats, Floats]  # one prompt's scores before and after, at least one of each
UNTESTED = Tested(1.0, np.ones(1))

# Paths less likely than this are dropped, which keeps large samples from costing their square.
_NEGLIGIBLE = 1e-305
_TRIM_EVERY = 64


def energy_test(pairs: Sequence[Pair], *, shuffles: int = SHUFFLES, seed: int = 0) -> Tested:
    """Test by permutation, shuffling scores between the sides of each pair but never across pairs.

    The distance is the area under the squared difference of the two distribution functions, which
    is half the energy distance of Székely and Rizzo. Ties need no special handling.

    Several pairs can differ by drifting one way together, which the sum of their mean differences
    shows, or by a few moving far, which the sum of their distances shows. The rarer of the two is
    the statistic. With one score a side this is the sign-flip test, which is then computed exactly.
    """
    varying = [pair for pair in pairs if np.ptp(np.concatenate(pair)) > 0]
    if not varying:
        return UNTESTED
    if all(before.size == after.size == 1 for before, after in varying):
        return sign_flip(np.concatenate([after - before for before, after in varying]))
    if len(varying) == 1 and np.unique(np.concatenate(varying[0])).size == 2:
        return _test_two_valued(*varying[0])
    generator = np.random.default_rng(seed)
    if (rough := float(_p_values(varying, _FIRST_SHUFFLES, generator)[0])) > _PLAINLY_CHANCE:
        return Tested(rough)
    tails = _p_values(varying, shuffles, generator)
    return Tested(float(tails[0]), np.unique(tails))


def smallest_p(pairs: Sequence[Pair]) -> float:
    """Find the p-value that the clearest possible shift would give with this many scores."""
    ways = sum(_log_choose(before.size + after.size, after.size) for before, after in pairs)
    mirrored = all(before.size == after.size for before, after in pairs)
    return min(1.0, (1 + mirrored) * math.exp(-ways))


def ks_test(before: Floats, after: Floats) -> tuple[float, float]:
    """Find the Kolmogorov-Smirnov statistic and its two-sided p-value, exact even with ties.

    Every order of the pooled scores is a path on a lattice. The p-value is the chance that a random
    one strays as far, looking only where a run of tied scores ends.
    """
    total = before.size + after.size
    values, counts = np.unique(np.concatenate([before, after]), return_counts=True)
    ends = np.cumsum(counts)
    seen = np.searchsorted(np.sort(after), values, side="right")
    # In whole numbers: the gap times both sizes.
    widest = int(np.abs(seen * total - ends * after.size).max())
    if widest == 0:
        return 0.0, 1.0

    looked_at = set(ends.tolist())
    p, first = 0.0, 0
    chances = np.ones(1)  # of having dealt `first`, `first + 1`, ... scores to `after`
    for step in range(1, int(ends[-2]) + 1):
        dealt = np.arange(first, first + chances.size + 1)
        left = total - step + 1
        to_after = after.size - dealt[:-1]
        wider = np.zeros(chances.size + 1)
        wider[:-1] = chances * (left - to_after) / left
        wider[1:] += chances * to_after / left
        chances = wider
        if step in looked_at:
            strayed = np.abs(dealt * total - step * after.size) >= widest
            p += float(chances[strayed].sum())
            chances[strayed] = 0
        if step % _TRIM_EVERY == 0:
            kept = np.flatnonzero(chances > _NEGLIGIBLE)
            if kept.size == 0:
                break
            first, chances = first + int(kept[0]), chances[kept[0] : kept[-1] + 1]
    return widest / (before.size * after.size), min(1.0, p)


def _p_values(pairs: Sequence[Pair], shuffles: int, generator: np.random.Generator) -> Floats:
    """Find the p-value of the scores as observed, and then that of each shuffle."""
    totals = np.zeros((2, shuffles + 1))
    for pair in pairs:
        totals += _shuffle(*pair, shuffles, generator)
    tails = _tails(totals[0])
    return tails if len(pairs) == 1 else _tails(-np.minimum(tails, _tails(np.abs(totals[1]))))


def _shuffle(
    before: Floats, after: Floats, shuffles: int, generator: np.random.Generator
) -> Floats:
    """Find the distance and the difference in means: as observed, then for each shuffle."""
    values, counts, observed = _pool(before, after)
    statistics = np.zeros((2, shuffles + 1))
    total, passed = before.size + after.size, 0
    # Going up the values, deal the "after" labels out of an urn.
    left = np.full(shuffles + 1, float(after.size))
    shuffled, (distance, difference) = left[1:], statistics
    weight = 1 / before.size + 1 / after.size
    for gap, count, seen in zip(np.diff(values).tolist(), counts.tolist(), observed, strict=False):
        if count == 1:
            shuffled -= generator.random(shuffles) * (total - passed) < shuffled
        else:
            labels = shuffled.astype(np.int64)
            shuffled -= generator.hypergeometric(labels, total - passed - labels, count)
        left[0] -= seen
        passed += count
        apart = passed / before.size - (after.size - left) * weight
        area = gap * apart
        difference += area
        area *= apart
        distance += area
    return statistics


def _pool(before: Floats, after: Floats) -> tuple[Floats, Integers, Integers]:
    """Find the distinct values, how often each occurs, and how often among `after`."""
    pooled = np.concatenate([before, after])
    values, codes = np.unique(pooled, return_inverse=True)
    if values.size > _MOST_VALUES:
        codes = codes * _MOST_VALUES // values.size
        values = np.bincount(codes, pooled) / np.bincount(codes)
    return values, np.bincount(codes), np.bincount(codes[before.size :], minlength=values.size)


def _test_two_valued(before: Floats, after: Floats) -> Tested:
    """Test exactly, as only the number of low scores on each side can vary."""
    _, (low, _), (seen, _) = _pool(before, after)
    possible = np.arange(max(0, low - before.size), min(low, after.size) + 1)
    ways = np.array(
        [_log_choose(after.size, lows) + _log_choose(before.size, low - lows) for lows in possible]
    )
    apart = np.abs(possible / after.size - (low - possible) / before.size)
    tails = _tails(apart, np.exp(ways - ways.max()))
    return Tested(float(tails[seen - possible[0]]), np.unique(tails))


def _tails(statistics: Floats, weights: Floats | None = None) -> Floats:
    """Find, for each statistic, the share that are at least as large."""
    order = np.argsort(-statistics)
    descending = statistics[order]
    running = np.arange(1.0, order.size + 1) if weights is None else np.cumsum(weights[order])
    slack = _ROUNDING * np.abs(statistics).max()
    tails = np.empty(order.size)
    tails[order] = running[np.searchsorted(-descending, slack - descending, side="right") - 1]
    return tails / float(running[-1])


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
