"""`--stop-early`: scores answers as they arrive, and stops the calls at a verdict."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from shiftmap.comparison.early_stop.prior_runs import Archive, bounded_scale
from shiftmap.core.schema import (
    KEY,
    SCORES,
    TAG_PREFIX,
    TEXT,
    TRANSCRIPT,
    TRIALS,
    Flag,
    call_failed,
)
from shiftmap.runner.calls import Call, CallOutcome
from shiftmap.runner.loop import Admission, Stop, Watcher
from shiftmap.stats.sequential import Bounds, Goal, SpendingRule, Wager
from shiftmap.stats.tally import Floats, Integers

# Seconds for which new calls wait for scores, which might make them needless. A scorer that takes
# longer, such as a judge, works beside the calls.
PATIENCE = 0.1

_ANSWER = pl.Schema(
    {"side": pl.UInt32(), **{name: TRIALS[name] for name in (*KEY, *TEXT, "error", "finish")}}
    | dict(TRANSCRIPT)
)

# What is asked ahead of the test is paid for in vain when it stops.
LEAST_AHEAD = 16
AHEAD_SHARE = 0.25
# Once the evidence is within this of a stop, in logs, the reach shrinks with the square of the gap,
# as does the number of items that a random walk takes to cross it.
NEAR = 1.5
AHEAD_AT_THE_BRINK = 4


class Referee(Watcher):
    """Watches a run's calls, has their answers scored, and admits calls until there is a verdict.

    `order` has the lineup's items, then any that are asked only if it runs out. `archives` has
    one for each of the lineup's scores.
    """

    def __init__(
        self,
        order: pl.Series,
        lineup: "Lineup",
        archives: Sequence[Archive],
    ) -> None:
        self.order = order
        self.lineup = lineup
        self._places = {item: place for place, item in enumerate(order[: lineup.weights.size])}
        self._archives = archives
        self._unscored: list[dict[str, Any]] = []
        self._scoring: Future[list[pl.DataFrame]] | None = None
        self._thread = ThreadPoolExecutor(1, "shiftmap-scoring")
        self._scored: list[list[pl.DataFrame]] = []
        self._failure: Exception | None = None

    def admit(self, call: Call) -> Admission:
        self._catch_up()
        lineup, place = self.lineup, self._places.get(call.trial["item"])
        if self._failure or lineup.settled:
            return "verdict"
        if not lineup.wants(call.side):
            return "skip"
        return "go" if (lineup.over if place is None else lineup.within_reach(place)) else "wait"

    def ended(self, call: Call, outcome: CallOutcome) -> None:
        if call.trial["item"] in self._places:
            self._unscored.append({**call.trial, **outcome.columns(), "side": call.side})

    def know(self, by_score: Sequence[pl.DataFrame]) -> None:
        """Take the same answers under each score: `side`, `item`, `error` and `SCORES`."""
        marks = call_failed(), pl.col("flag").eq_missing(Flag.UNSURE.value)
        for number, (archive, answers) in enumerate(zip(self._archives, by_score, strict=True)):
            values = answers["value"]
            shares = bounded_scale(values, archive.policy).to_unit(values.to_numpy())
            rows = answers.select("side", "item", pl.Series(shares, nan_to_null=True), *marks)
            for side, item, share, failed, unsure in rows.iter_rows():
                if (place := self._places.get(item)) is not None:
                    self.lineup.add(side, place, share, number, failed=failed, unsure=unsure)
        self.lineup.advance()

    async def conclude(self, stop: Stop | None) -> Stop | None:
        """Say why the run ends, once the last answers have been heard."""
        while not self._failure and (self._scoring or (self._unscored and not self.lineup.over)):
            if self._scoring:
                await asyncio.wait([asyncio.wrap_future(self._scoring)])
            self._catch_up()
        if self._failure:
            raise self._failure
        return "verdict" if self.lineup.settled or stop is None else stop

    def scores(self, side: int, number: int) -> pl.DataFrame:
        """Give one side's answers under one score, as a judge must not be paid twice."""
        batches = (by_score[number] for by_score in self._scored)
        none = pl.DataFrame(schema={**_ANSWER, **SCORES})
        return pl.concat([none, *batches], how="diagonal").filter(side=side)

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _score(self, answers: pl.DataFrame) -> list[pl.DataFrame]:
        return [
            answers.hstack(archive.metric.score_sides([answers], archive.context)[0])
            for archive in self._archives
        ]

    def _catch_up(self) -> None:
        if not self._scoring and self._unscored and not (self.lineup.over or self._failure):
            tags = {name: pl.String for name in self._unscored[0] if name.startswith(TAG_PREFIX)}
            answers, self._unscored = pl.DataFrame(self._unscored, {**_ANSWER, **tags}), []
            self._scoring = self._thread.submit(self._score, answers)
            wait([self._scoring], PATIENCE)
        if self._scoring and self._scoring.done():
            done, self._scoring = self._scoring, None
            try:
                self._scored.append(done.result())
                self.know(done.result())
            except Exception as failure:  # raised once the calls in flight are saved
                self._failure = failure


@dataclass(frozen=True)
class ScoreToSettle:
    """One score's goal, and a stored baseline's items with unsure outputs as wrong and as right."""

    goal: Goal
    baseline: Bounds | None
    lenient_baseline: Bounds | None = None


class Lineup:
    """Feeds items to the sequential test in their planned order, however their answers arrive.

    In order of arrival they would not be a random sample: slow answers may be the wrong ones.
    Sides are the targets. Without a stored baseline, the first is the baseline of the rest.
    `clusters` labels items that follow each other and are tested as one, once all have answers.
    A test must be settled with unsure outputs as wrong and as right, in every score at once.
    """

    def __init__(
        self,
        weights: Floats,
        rule: SpendingRule,
        *scores: ScoreToSettle,
        sides: int = 1,
        repeats: int = 1,
        clusters: Integers | None = None,
    ) -> None:
        self.weights = weights
        labels = np.arange(weights.size) if clusters is None else clusters
        is_first = np.append(np.diff(labels, prepend=-1) != 0, True)
        # Each place's cluster and each cluster's first place, with one more of both for the end.
        self._clusters, self._starts = is_first.cumsum() - 1, np.flatnonzero(is_first)
        self.largest_cluster = int(np.diff(self._starts).max(initial=1))
        candidates = range(0 if scores[0].baseline else 1, sides)
        self.wagers = {side: Wager(rule, *(score.goal for score in scores)) for side in candidates}
        self.taken = 0
        self.settled = False  # for every candidate
        self._baselines = [
            reading
            for score in scores
            if score.baseline
            for reading in (score.baseline, score.lenient_baseline or score.baseline)
        ]
        self._awaited = [[repeats] * weights.size for _ in range(sides)]
        # At worst, at best, of how many calls, and how many of those were unsure.
        self._sums = np.zeros((sides, len(scores), 4, weights.size))
        self._open = list(range(sides))

    @property
    def over(self) -> bool:
        return self.settled or self.taken == self.weights.size

    def count_taken(self, side: int) -> int:
        """Count the items that a candidate's test has taken."""
        return int(self._starts[self.wagers[side].items])

    def wants(self, side: int) -> bool:
        return side in self._open

    def within_reach(self, place: int) -> bool:
        """Tell whether an item is near enough to the test's place to be asked yet."""
        gap = min((test.shortfall for test in self.wagers.values() if not test.settled), default=0)
        ahead = max(LEAST_AHEAD, self.taken * AHEAD_SHARE) * min(1, gap / NEAR) ** 2
        return self._start_of(place) < self.taken + max(AHEAD_AT_THE_BRINK, int(ahead))

    def add(
        self,
        side: int,
        place: int,
        score: float | None,
        number: int = 0,
        *,
        failed: bool = False,
        unsure: bool = False,
    ) -> None:
        """Take the score with this number, from 0 to 1; None if it failed or cannot be scored.

        All of a call's scores must be added before the next `advance`.
        """
        self._awaited[side][place] -= number == 0
        if failed:
            self._sums[side, number, :, place] += (0, 1, 1, 0)
        elif score is not None:
            self._sums[side, number, :, place] += (score, score, 1, unsure)

    def advance(self) -> None:
        """Test the items that are next in line and have all their answers."""
        while not self.over:
            end = self._start_of(min(self._first_awaited(side) for side in self._open))
            if end == self.taken:
                return
            part = slice(self.taken, end)
            stored = self._baselines
            before = [reading[part] for reading in stored] if stored else self._means(0, part)
            weights = self.weights[part] / self.largest_cluster
            clusters = self._clusters[part] - self._clusters[self.taken]
            for side, wager in self.wagers.items():
                if not wager.settled:
                    first, *others = (
                        (new - old).pool(weights, clusters)
                        for new, old in zip(self._means(side, part), before, strict=True)
                    )
                    wager.take(*first, *(changes for changes, _ in others))
                    if wager.settled:
                        self._open.remove(side)
            self.taken = end
            self.settled = all(wager.settled for wager in self.wagers.values())

    def _start_of(self, place: int) -> int:
        return int(self._starts[self._clusters[place]])

    def _first_awaited(self, side: int) -> int:
        place, awaited = self.taken, self._awaited[side]
        while place < len(awaited) and not awaited[place]:
            place += 1
        return place

    def _means(self, side: int, part: slice) -> list[Bounds]:
        """Give each score's means of the items, with unsure outputs as wrong and as right."""
        means = []
        for worst, best, calls, unsure in self._sums[side, :, :, part]:
            known = np.where(calls > 0, calls, np.nan)
            means += [Bounds((worst + more) / known, (best + more) / known) for more in (0, unsure)]
        return means
