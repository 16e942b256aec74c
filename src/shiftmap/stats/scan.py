"""Searching many overlapping groups of items for those that fell, with the search inside the test.

A group's statistic is its summed fall over the root of its clusters' summed squares. It is set
against the best that any group reaches when the clusters' signs are flipped at random (Westfall and
Young, 1993), so the error rate holds for the whole search. A group must also fall more than the
rest, so where an even fall could pass for that, the best against the rest counts too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shiftmap.stats.tally import Booleans, Floats, Integers

_Singles = NDArray[np.float32]

_FLIPS_AT_ONCE = 500
# Where the rest fell too, changes are skewed and flips only approximate the test. In simulation an
# even fall then shows a group up to 6.5% of the time, and with this allowance under 5%.
_SKEW_ALLOWANCE = 0.95
_TIE = 1e-4  # sums in single precision that are this close are equal


@dataclass(frozen=True, eq=False)
class Memberships:
    """Which items are in which of `size` groups, as pairs."""

    size: int
    groups: Integers
    items: Integers

    def total(self, values: Floats | Booleans) -> Floats:
        """Sum the items' values in each group."""
        return np.bincount(self.groups, values[self.items], self.size).astype(float)

    def mark(self, groups: Integers, items: int) -> Booleans:
        """Give a row for each of these groups, which marks its items."""
        places = np.full(self.size, groups.size)
        places[groups] = np.arange(groups.size)
        marks = np.zeros((groups.size + 1, items), dtype=bool)
        marks[places[self.groups], self.items] = True
        return marks[:-1]

    def keep(self, groups: Integers) -> "Memberships":
        """Keep only these groups, numbered in the order given."""
        places = np.full(self.size, -1)
        places[groups] = np.arange(groups.size)
        kept = places[self.groups] >= 0
        return Memberships(groups.size, places[self.groups[kept]], self.items[kept])


class FlipScan:
    """Tests whether groups fell. Each family of groups gets an equal share of the error rate."""

    def __init__(
        self, families: Sequence[Memberships], changes: Floats, clusters: Integers, seed: int
    ) -> None:
        self._falls = [_ClusterFalls(family, changes, clusters) for family in families]
        self._random = np.random.default_rng(seed)
        unflipped = np.ones((self._falls[0].totals.size, 1), dtype=np.float32)
        observed = [falls.standardise(unflipped) for falls in self._falls]
        self.statistics = [own[0, :, 0].astype(float) for own in observed]
        # A row for each family: its best statistic as observed, then under each flip.
        self._best = np.array([[own.max(initial=0)] for own in observed])

    def find_p(self, families: Integers, statistics: Floats, flips: int) -> Floats:
        """Find how often the search does as well as each statistic, in at least this many flips."""
        while (missing := flips + 1 - self._best.shape[1]) > 0:
            shape = self._falls[0].totals.size, min(missing, _FLIPS_AT_ONCE)
            signs = self._random.integers(2, size=shape, dtype=np.int8).astype(np.float32) * 2 - 1
            best = [falls.standardise(signs).max(axis=(0, 1), initial=0) for falls in self._falls]
            self._best = np.hstack([self._best, best])
        ordered = np.sort(self._best, axis=1)

        def count_as_good(family: int, values: Floats) -> Integers:
            counts: Integers = ordered.shape[1] - np.searchsorted(ordered[family], values - _TIE)
            return counts

        rarest = np.min([count_as_good(*row) for row in enumerate(self._best)], axis=0)
        own = np.array([count_as_good(family, statistics) for family in range(len(ordered))])
        own = own[families, np.arange(families.size)].clip(1)
        p_values: Floats = np.searchsorted(np.sort(rarest), own, side="right") / rarest.size
        return p_values


class _ClusterFalls:
    """Each group's fall in each cluster that has a change."""

    def __init__(self, family: Memberships, changes: Floats, clusters: Integers) -> None:
        changed = changes != 0
        moved = np.unique(clusters[changed])
        columns = np.searchsorted(moved, clusters)
        falls = (-changes / np.abs(changes).max()).astype(np.float32)
        self.totals = np.bincount(columns[changed], falls[changed]).astype(np.float32)
        self._falls = np.zeros((family.size, moved.size), dtype=np.float32)
        pairs = changed[family.items]
        groups, items = family.groups[pairs], family.items[pairs]
        np.add.at(self._falls.reshape(-1), groups * moved.size + columns[items], falls[items])
        # In an even fall, groups fall together but differ from the rest one by one, so the best
        # against the rest is far above the best alone. Clusters do the same within one slice.
        shares = [np.zeros(family.size)]
        if has_fallen(changes) or moved.size < changed.sum():
            shares.append(family.total(changed) / changed.sum())
        self._shares = np.array(shares, dtype=np.float32)[:, :, None]
        alone = np.einsum("ij,ij->i", self._falls, self._falls)[:, None]
        overlap, whole = (self._falls @ self.totals)[:, None], self.totals @ self.totals
        squares = alone - 2 * self._shares * overlap + self._shares**2 * whole
        # What is left of a group that has all the changes is rounding.
        self._lengths = np.sqrt(squares.clip(alone / 1000)).clip(1e-6)

    def standardise(self, signs: _Singles) -> _Singles:
        """Give each group's statistic under each column of signs: alone, then against the rest."""
        sums: _Singles = self._falls @ signs - self._shares * (self.totals @ signs)
        sums /= self._lengths
        return sums


def has_fallen(changes: Floats) -> bool:
    """Tell roughly whether changes sum to a fall beyond noise."""
    return bool(changes.sum() < -2 * np.linalg.norm(changes))


def find_share_p(marks: Booleans, fell: Booleans, weights: Floats) -> float:
    """Find how often a random group of this size has as many of the falls (Fisher's exact test)."""
    inside, outside = (round(float(weights @ side)) for side in (marks, ~marks))
    falls, held = int(fell.sum()), int((fell & marks).sum())
    ways = (math.comb(inside, k) * math.comb(outside, falls - k) for k in range(held, falls + 1))
    return sum(ways) / math.comb(inside + outside, falls)


def subtract_means(values: Floats, weights: Floats, strata: Integers) -> Floats:
    """Take from each value the weighted mean of its stratum. Strata are numbered without gaps."""
    means: Floats = np.bincount(strata, weights * values) / np.bincount(strata, weights)
    return values - means[strata]


def contrast_with_rest(
    marks: Booleans, changes: Floats, weights: Floats, clusters: Integers, strata: Integers
) -> tuple[float, float]:
    """Measure how much more a group fell than the other items of its strata.

    The first figure is in standard errors. The second is how well the group fits the changes, so
    unlike the first it is lower for a group that takes in items which did not move.
    """
    residuals = weights * subtract_means(changes, weights, strata)
    contrast = subtract_means(marks.astype(float), weights, strata)
    excess = -float(contrast @ residuals)
    if excess < 1e-9:
        return 0.0, 0.0

    def sum_squares(values: Floats, owners: Integers) -> float:
        return float(np.square(np.bincount(owners, values)).sum())

    def pool(owners: Integers) -> float:
        roots = np.sqrt(weights)
        share = sum_squares(roots * contrast, owners) / sum_squares(roots, owners)
        return share * sum_squares(residuals, owners)

    # Where nearly everything fell, a group's own variance is often near zero by chance. Pooling by
    # cluster suits a group of whole clusters, and pooling by item one that cuts across them.
    own = sum_squares(contrast * residuals, clusters)
    variance = max(own, pool(clusters), pool(np.arange(marks.size)), 1e-18)
    allowance = _SKEW_ALLOWANCE if has_fallen(changes[~marks]) else 1
    return allowance * excess / variance**0.5, excess / float(weights @ contrast**2) ** 0.5
