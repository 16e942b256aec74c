"""`--stop-early`: scores answers as they arrive, and stops the calls at a verdict."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import polars as pl

from shiftmap.comparison.early_stop.lineup import Lineup
from shiftmap.comparison.result import Scale
from shiftmap.core.schema import KEY, SCORES, TAG_PREFIX, TEXT, TRIALS, call_failed
from shiftmap.runner.calls import Call, Outcome
from shiftmap.runner.loop import Admission, Stop, Watcher

# Seconds for which new calls wait for scores, which might make them needless. A scorer that takes
# longer, such as a judge, works beside the calls.
PATIENCE = 0.1

_ANSWER = pl.Schema(
    {"side": pl.UInt32(), **{name: TRIALS[name] for name in (*KEY, *TEXT, "error", "finish")}}
)


class Referee(Watcher):
    """`order` has the lineup's items, then any that are asked only if it runs out."""

    def __init__(
        self,
        order: pl.Series,
        lineup: Lineup,
        score: Callable[[pl.DataFrame], pl.DataFrame],
        scale_of: Callable[[pl.Series], Scale],
    ) -> None:
        self.order = order
        self.lineup = lineup
        self._places = {item: place for place, item in enumerate(order[: lineup.weights.size])}
        self._score, self._scale_of = score, scale_of
        self._unscored: list[dict[str, Any]] = []
        self._scoring: Future[pl.DataFrame] | None = None
        self._thread = ThreadPoolExecutor(1, "shiftmap-scoring")
        self._scored: list[pl.DataFrame] = []
        self._failure: Exception | None = None

    def admit(self, call: Call) -> Admission:
        self._catch_up()
        lineup, place = self.lineup, self._places.get(call.trial["item"])
        if self._failure or lineup.settled:
            return "verdict"
        if not lineup.wants(call.side):
            return "skip"
        return "go" if (lineup.over if place is None else lineup.within_reach(place)) else "wait"

    def ended(self, call: Call, outcome: Outcome) -> None:
        if call.trial["item"] in self._places:
            self._unscored.append({**call.trial, **outcome.columns(), "side": call.side})

    def know(self, answers: pl.DataFrame) -> None:
        """Take scored answers: `side`, `item`, `error` and `SCORES`."""
        shares = self._scale_of(answers["value"]).to_unit(answers["value"].to_numpy())
        failed = call_failed()
        rows = answers.select("side", "item", pl.Series(shares, nan_to_null=True), failed)
        for side, item, share, is_failed in rows.iter_rows():
            if item in self._places:
                self.lineup.add(side, self._places[item], share, failed=is_failed)
        self.lineup.advance()

    async def conclude(self, stop: Stop | None) -> Stop | None:
        """Why the run ends, once the last answers have been heard."""
        while not self._failure and (self._scoring or (self._unscored and not self.lineup.over)):
            if self._scoring:
                await asyncio.wait([asyncio.wrap_future(self._scoring)])
            self._catch_up()
        if self._failure:
            raise self._failure
        return "verdict" if self.lineup.settled or stop is None else stop

    def scores(self, sides: int) -> Sequence[pl.DataFrame]:
        """For each side, what was scored here: a judge must not be paid, or asked, twice."""
        scored = pl.concat(
            [pl.DataFrame(schema={**_ANSWER, **SCORES}), *self._scored], how="diagonal"
        )
        return [scored.filter(side=side) for side in range(sides)]

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _catch_up(self) -> None:
        if not self._scoring and self._unscored and not (self.lineup.over or self._failure):
            tags = {name: pl.String for name in self._unscored[0] if name.startswith(TAG_PREFIX)}
            answers, self._unscored = pl.DataFrame(self._unscored, {**_ANSWER, **tags}), []
            self._scoring = self._thread.submit(lambda: answers.hstack(self._score(answers)))
            wait([self._scoring], PATIENCE)
        if self._scoring and self._scoring.done():
            done, self._scoring = self._scoring, None
            try:
                self._scored.append(done.result())
                self.know(done.result())
            except Exception as failure:  # raised once the calls in flight are saved
                self._failure = failure
