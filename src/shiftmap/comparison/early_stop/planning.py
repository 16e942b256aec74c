"""From stored answers to a plan: how many items a verdict needs, and which to ask in what order."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations
from operator import add
from typing import Self

import numpy as np

from shiftmap.comparison.early_stop.result import Outlook
from shiftmap.comparison.findings import Scale
from shiftmap.comparison.groups import UnitClusters
from shiftmap.comparison.paired_scores import RunScores
from shiftmap.stats.paired import POWER_CONSTANT
from shiftmap.stats.sequential import STOPPING_CONSTANT, Bounds, SpendingRule, items_needed
from shiftmap.stats.tally import Booleans, Floats, Integers

# With fewer, a coin-flip item too often looks stable.
FEWEST_STABLE_ANSWERS = 5
# A quiet history must not have a small suite give up its final test: the next change may be loud.
_LEAST_VARIANCE = 0.05
_ASSUMED_FLIP_RATE = 0.1
_MOST_REPEATS = 10


@dataclass(frozen=True, eq=False)
class AnswerSums:
    """For each item, sums over one version's answers, scored from 0 to 1."""

    total: Floats
    squares: Floats
    scored: Floats
    failed: Floats

    @classmethod
    def of(cls, side: RunScores) -> Self:
        values = np.nan_to_num(side.values)
        parts = values, values**2, ~np.isnan(side.values), side.failed
        return cls(*(side.groups.total(part) for part in parts))

    def at(self, places: Integers, kept: Booleans | bool = True) -> Self:
        """Take the items at these places, with no answers to those that are not `kept`."""
        return type(self)(*(part[places] * kept for part in self._parts))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, self._parts, other._parts))

    @property
    def _parts(self) -> tuple[Floats, ...]:
        return self.total, self.squares, self.scored, self.failed

    @cached_property
    def mean(self) -> Floats:
        return _ratio(self.total, self.scored)

    @cached_property
    def spread(self) -> Floats:
        return _ratio(self.squares, self.scored) - self.mean**2

    @property
    def bounds(self) -> Bounds:
        """Each item's mean with its failed calls taken as the worst and as the best."""
        calls = self.scored + self.failed
        return Bounds(_ratio(self.total, calls), _ratio(self.total + self.failed, calls))

    def bound_changes(self, baseline: Self, scale: Scale) -> Bounds:
        """Bound each item's change from a baseline, whatever its failed calls would have given."""
        if not scale.is_preference:
            return self.bounds - baseline.bounds
        # Either side's failure leaves its pair open.
        own = replace(self, failed=np.maximum(self.failed, baseline.failed)).bounds
        return Bounds(2 * own.low - 1, 2 * own.high - 1)


@dataclass(frozen=True, eq=False)
class StoredAnswers:
    """What is stored of a dataset's items."""

    items: int
    baseline: AnswerSums | None = None  # None where the baseline is asked along with the candidate
    others: Sequence[AnswerSums] = ()  # a version each
    clusters: UnitClusters | None = None  # of the items

    @property
    def versions(self) -> list[AnswerSums]:
        return [self.baseline, *self.others] if self.baseline else list(self.others)

    @cached_property
    def testable(self) -> Booleans:
        return self.baseline.bounds.known if self.baseline else np.ones(self.items, dtype=bool)

    @property
    def independent(self) -> int:
        """How many of the testable items, or clusters of them, there are."""
        if self.clusters:
            return np.unique(self.clusters.codes[self.testable]).size
        return int(self.testable.sum())

    @cached_property
    def flip_rate(self) -> float | None:
        """The mean squared change between two versions' answers: for pass/fail, how many differ."""
        pairs = combinations(self.versions, 2)
        return _mean([(a.mean - b.mean) ** 2 + a.spread + b.spread for a, b in pairs]) or None

    @cached_property
    def noise(self) -> float | None:
        """The mean squared change between two answers of one version."""
        variances = (_ratio(sums.spread * sums.scored, sums.scored - 1) for sums in self.versions)
        return _mean([2 * variance for variance in variances])

    @property
    def stable(self) -> Booleans:
        """The items to which every stored answer, of enough, has the same score."""
        every = reduce(add, self.versions)
        stable: Booleans = (every.scored >= FEWEST_STABLE_ANSWERS) & (every.spread < 1e-12)
        return stable & self.testable

    def variance(self, repeats: int, *, pooled: bool) -> float:
        """Estimate the variance of an item's change, less the noise that repeats average away."""
        noise = self.noise or 0.0
        stored = self.baseline.scored.mean() if self.baseline and pooled else 0
        removed = noise * (1 - (1 / repeats + 1 / max(stored, 1 if stored else repeats)) / 2)
        return max(self.flip_rate or noise or _ASSUMED_FLIP_RATE, noise) - float(removed)


def choose_rule(past: StoredAnswers, margin: float, alpha: float, repeats: int) -> SpendingRule:
    """Choose how to spend the error rate, by whether there are enough items to stop early."""
    variance = max(past.variance(repeats, pooled=True), _LEAST_VARIANCE)
    needed = items_needed(variance, margin, STOPPING_CONSTANT)
    # Bets are scaled to the largest cluster, so all of them together are worth this many items.
    largest = np.bincount(past.clusters.codes).max() if past.clusters else 1
    if past.flip_rate is None or needed is None or past.testable.sum() / largest < needed:
        return SpendingRule(alpha, small_suite=True)
    return SpendingRule(
        alpha, small_suite=False, skips=not past.clusters and bool(past.stable.any())
    )


def draw_items(
    items: Sequence[str], past: StoredAnswers, rule: SpendingRule, seed: str
) -> tuple[Integers, Floats]:
    """Draw the places of the items to test, in random order, and how many items each stands for.

    An item's lot depends on nothing but the seed and its id, so a resumed run draws the same.
    A cluster's items follow each other, under the lot of its first.
    """
    start = hashlib.sha256(seed.encode(errors="replace")).digest()
    digests = (hashlib.blake2b(item.encode(), key=start, digest_size=8) for item in items)
    lots = np.frombuffer(b"".join(digest.digest() for digest in digests), dtype="<u8")
    if past.clusters:
        _, firsts = np.unique(past.clusters.codes, return_index=True)
        lots = lots[firsts][past.clusters.codes]
    halved = past.stable if rule.skips else np.zeros(past.items, dtype=bool)
    asked = past.testable & ~(halved & (lots % 2 == 1))
    order = np.argsort(lots, kind="stable")
    order = order[asked[order]]
    return order, 1.0 + halved[order]


def make_outlook(
    past: StoredAnswers, margin: float, rule: SpendingRule, repeats: int, baseline_runs: int
) -> Outlook:
    """Work out what the items can decide, for a dry run."""
    items = past.independent

    def needed(repeats: int) -> int | None:
        return items_needed(past.variance(repeats, pooled=False), margin, POWER_CONSTANT)

    enough = (n for n in range(repeats, _MOST_REPEATS + 1) if (needed(n) or np.inf) <= items)
    variance = max(past.variance(repeats, pooled=True), _LEAST_VARIANCE)
    return Outlook(
        items=items,
        cluster=past.clusters.column if past.clusters else None,
        margin=margin,
        flip_rate=past.flip_rate,
        repeat_flip_rate=past.noise,
        assumed_flip_rate=None if past.flip_rate or past.noise else _ASSUMED_FLIP_RATE,
        items_needed=needed(repeats),
        repeats_needed=next(enough, None),
        items_to_stop_early=items_needed(variance, margin, STOPPING_CONSTANT),
        small_suite=rule.small_suite,
        stable_items=int(past.stable.sum()) if rule.skips else 0,
        baseline_runs=baseline_runs,
    )


def _ratio(top: Floats, bottom: Floats) -> Floats:
    ratio: Floats = np.divide(top, bottom, out=np.full(top.size, np.nan), where=bottom > 0)
    return ratio


def _mean(parts: Sequence[Floats]) -> float | None:
    values = np.concatenate([*parts, []])
    values = values[~np.isnan(values)]
    return round(float(values.mean()), 9) + 0.0 if values.size else None
