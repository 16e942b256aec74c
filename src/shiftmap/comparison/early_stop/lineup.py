"""Items go to the sequential test in their planned order, however their answers arrive.

In order of arrival they would not be a random sample: slow answers may be the wrong ones.
"""

import numpy as np

from shiftmap.stats.sequential import Bounds, Goal, Rule, Wager
from shiftmap.stats.tally import Floats

# What is asked ahead of the test is paid for in vain when it stops.
LEAST_AHEAD = 16
AHEAD_SHARE = 0.25
# Once the evidence is within this of a stop, in logs, the reach shrinks with the square of the gap,
# as does the number of items that a random walk takes to cross it.
NEAR = 1.5
AHEAD_AT_THE_BRINK = 4


class Lineup:
    """Sides are the targets. Without a stored baseline, the first is the baseline of the rest."""

    def __init__(
        self,
        weights: Floats,
        baseline: Bounds | None,
        rule: Rule,
        goal: Goal,
        *,
        sides: int = 1,
        repeats: int = 1,
    ) -> None:
        self.weights = weights
        self.wagers = {side: Wager(rule, goal) for side in range(0 if baseline else 1, sides)}
        self.taken = 0
        self.settled = False  # for every candidate
        self._baseline = baseline
        self._awaited = [[repeats] * weights.size for _ in range(sides)]
        self._sums = np.zeros((sides, 3, weights.size))  # at worst, at best, and of how many calls
        self._open = list(range(sides))

    @property
    def over(self) -> bool:
        return self.settled or self.taken == self.weights.size

    def wants(self, side: int) -> bool:
        return side in self._open

    def within_reach(self, place: int) -> bool:
        gap = min((it.shortfall for it in self.wagers.values() if not it.settled), default=0)
        ahead = max(LEAST_AHEAD, self.taken * AHEAD_SHARE) * min(1, gap / NEAR) ** 2
        return place < self.taken + max(AHEAD_AT_THE_BRINK, int(ahead))

    def add(self, side: int, place: int, score: float | None, *, failed: bool = False) -> None:
        """One call's score from 0 to 1; None if it failed or cannot be scored."""
        self._awaited[side][place] -= 1
        if failed:
            self._sums[side, :, place] += (0, 1, 1)
        elif score is not None:
            self._sums[side, :, place] += (score, score, 1)

    def advance(self) -> None:
        """Test the items that are next in line and have all their answers."""
        while not self.over:
            end = min(self._first_awaited(side) for side in self._open)
            if end == self.taken:
                return
            part = slice(self.taken, end)
            before = self._baseline[part] if self._baseline else self._means(0, part)
            for side, wager in self.wagers.items():
                if not wager.settled:
                    wager.take(self._means(side, part) - before, self.weights[part])
                    if wager.settled:
                        self._open.remove(side)
            self.taken = end
            self.settled = all(wager.settled for wager in self.wagers.values())

    def _first_awaited(self, side: int) -> int:
        place, awaited = self.taken, self._awaited[side]
        while place < len(awaited) and not awaited[place]:
            place += 1
        return place

    def _means(self, side: int, part: slice) -> Bounds:
        worst, best, calls = self._sums[side, :, part]
        calls = np.where(calls > 0, calls, np.nan)
        return Bounds(worst / calls, best / calls)
