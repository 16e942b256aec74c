"""A test of the mean change that may be read after every item.

It bets on each item's change, and its wealth is the evidence: where the claim bet on is false,
wealth ever reaches K with a chance of at most 1/K, however often it is looked at
(Waudby-Smith and Ramdas, arXiv:2010.09686).
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from shiftmap.stats.paired import ChangeEstimate
from shiftmap.stats.tally import Booleans, Floats, Integers

# Shares of the wealth to stake. Their average is never far behind the best of them.
_STAKES = np.array([0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8])
# An item that stands for a skipped one counts twice, and could lose more than all at a larger one.
_STAKES_WITH_SKIPS = _STAKES[_STAKES < 0.5]
# As `paired.POWER_CONSTANT`, for a test that pays for its freedom to stop.
STOPPING_CONSTANT = 14.0
# Of alpha, what a small suite spends on stopping. The rest is for the usual test at its end.
_STOPPING_SHARE = 0.4
# With more evidence of a drop than this, a pass would hide what a few more items may show.
_LEANS_WORSE = 2.0
_HALVINGS = 40
_MOST_LOG = 700.0  # a float holds little more


@dataclass(frozen=True, eq=False)
class Bounds:
    """For each item, a value with its failed calls filled in at worst and at best.

    Both are NaN for an item that cannot be scored.
    """

    low: Floats
    high: Floats

    def __getitem__(self, chosen: slice | Integers | Booleans) -> Self:
        return type(self)(self.low[chosen], self.high[chosen])

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.low - other.high, self.high - other.low)

    @property
    def known(self) -> Booleans:
        return ~np.isnan(self.low)

    def pool(self, weights: Floats, clusters: Integers) -> tuple[Self, Floats]:
        """Average the items of each cluster, numbered from 0, and add up their weights."""
        weights = weights * self.known
        totals = np.bincount(clusters, weights).astype(float)
        sums = (
            np.bincount(clusters, weights * np.nan_to_num(end)) for end in (self.low, self.high)
        )
        with np.errstate(invalid="ignore"):
            return type(self)(*(part / totals for part in sums)), totals


@dataclass(frozen=True)
class SpendingRule:
    """How the error rate is spent. It is fixed before the first answer is seen."""

    alpha: float  # two-sided
    small_suite: bool
    skips: bool = False

    @property
    def stakes(self) -> Floats:
        return _STAKES_WITH_SKIPS if self.skips else _STAKES

    @property
    def threshold(self) -> float:
        return 2 / (self.alpha * (_STOPPING_SHARE if self.small_suite else 1))

    @property
    def final_alpha(self) -> float:
        """What is left for the fixed-size test of a small suite that ran out."""
        return round(self.alpha * (1 - _STOPPING_SHARE), 12)


@dataclass(frozen=True)
class Goal:
    """The mean changes that settle the question."""

    passes_above: float
    fails_below: float


class Wager:
    """The running test of one comparison, while its items come in. Each score has a goal."""

    def __init__(self, rule: SpendingRule, *goals: Goal) -> None:
        self._rule, self._goal, self._scores = rule, goals[0], len(goals)
        # On passing, on failing, and on there being any drop.
        self._bars = np.array([[[goal.passes_above], [-goal.fails_below], [0.0]] for goal in goals])
        self._log_wealth = np.zeros((1, 3, 1, rule.stakes.size))
        self.items = 0
        self.settled = False
        self.shortfall = math.log(rule.threshold)  # of the evidence for the nearest stop, in logs

    def take(self, changes: Bounds, weights: Floats, *others: Bounds) -> None:
        """Take the next items, up to the one that settles it.

        `others` are other readings of the same items' changes, and then as many for each further
        score. All must be settled at once.
        """
        # Failed calls are given the answers that speak most against stopping.
        gains = np.array([[part.low, -part.high, -part.low] for part in (changes, *others)])
        bars = self._bars.repeat(len(gains) // self._scores, axis=0)
        steps = np.nan_to_num(_log_returns(gains, weights, bars, self._rule.stakes))
        path = self._log_wealth + steps.cumsum(axis=2)
        wealth = np.exp(path.clip(-_MOST_LOG, _MOST_LOG)).mean(axis=3)
        passing, failing, leaning = wealth.swapaxes(0, 1)
        # As shares of what a stop needs.
        to_pass, to_fail = passing / self._rule.threshold, failing / self._rule.threshold
        # A claim that some score moved must survive the correction for all of them.
        to_fail /= self._scores
        if self._goal.passes_above == 0:
            to_pass /= self._scores
        if self._goal.fails_below == 0:
            to_pass = np.minimum(to_pass, _LEANS_WORSE / leaning)
        nearest = np.maximum(to_pass, to_fail).min(axis=0)
        ends = np.flatnonzero(nearest > 1)
        self.shortfall = -math.log(nearest[-1])
        self.settled = bool(ends.size)
        self.items += int(ends[0]) + 1 if self.settled else weights.size
        self._log_wealth = path[:, :, -1:]


def estimate_sequentially(
    changes: Bounds, weights: Floats, rule: SpendingRule, samples: Integers | None = None
) -> list[ChangeEstimate]:
    """Estimate the mean change, validly wherever the items stopped.

    `samples` numbers each item's sample, from 0 with no gaps, if there are several.
    """
    codes = np.zeros(weights.size, dtype=np.intp) if samples is None else samples
    order = np.argsort(codes, kind="stable")
    changes, weights, codes = changes[order], weights[order], codes[order]
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    gains = np.array([changes.low, -changes.high])

    def evidence(bars: Floats) -> Floats:
        """Weigh the evidence that each sample's mean, and its negation, is above its bar."""
        steps = _log_returns(gains, weights, bars[:, codes], rule.stakes)
        logs = np.add.reduceat(steps, starts, axis=1)
        wealth: Floats = np.exp(logs.clip(max=_MOST_LOG)).mean(axis=2)
        return wealth

    refuted = np.full((2, starts.size), -1.0)
    for halving in range(_HALVINGS):
        guess = refuted + 0.5**halving
        refuted = np.where(evidence(guess) > rule.threshold, guess, refuted)
    rise, drop = evidence(np.zeros_like(refuted))
    with np.errstate(divide="ignore", over="ignore"):
        p = np.minimum(1, rule.alpha * rule.threshold / np.maximum(rise, drop))
    middle = (changes.low + changes.high) / 2
    means = np.add.reduceat(weights * middle, starts) / np.add.reduceat(weights, starts)
    signs = np.where(rise > drop, 1, -1) * (p < rule.alpha)
    low, high = refuted[0].round(9) + 0.0, 0.0 - refuted[1].round(9)
    columns = (means, low, high, p, p, signs)
    return [
        ChangeEstimate(*row) for row in zip(*(column.tolist() for column in columns), strict=True)
    ]


def items_needed(variance: float, margin: float, constant: float) -> int | None:
    """Count the items that give a verdict four times in five, from the variance of a change."""
    return math.ceil(constant * (variance + margin) / margin**2) if margin else None


def _log_returns(gains: Floats, weights: Floats, bars: Floats, stakes: Floats) -> Floats:
    """Find the log return of betting on a mean above the bar, with a last axis of stakes."""
    return np.log1p((weights * (gains - bars) / (1 + bars))[..., None] * stakes)
