"""A graded scorer with a `threshold`, as a metric that passes or fails."""

import json
from collections.abc import Iterable, Sequence
from typing import Self

import polars as pl

from shiftmap.core.run import Run
from shiftmap.scorers.base import Scorer
from shiftmap.scorers.context import ScoringContext


class PassMark(Scorer):
    """Passes what `graded` scores at its threshold or above. Kept judgements serve any mark."""

    is_free = False

    graded: Scorer

    def score_sides(
        self, sides: Sequence[pl.DataFrame], context: ScoringContext
    ) -> list[pl.DataFrame]:
        passed = pl.col("value") >= self.graded.pass_mark
        return [
            scores.with_columns(value=passed.cast(scores["value"].dtype), passed=passed)
            for scores in self.graded.score_sides(sides, context)
        ]

    def fitted(self, runs: Sequence[Run]) -> Self:
        return self.model_copy(update={"graded": self.graded.fitted(runs)})

    def with_needs(self, run: Run) -> Run:
        return self.graded.with_needs(run)

    def parts(self) -> list[Scorer]:
        return list(map(with_pass_mark, self.graded.parts()))

    def allow_parts(self, stored_definitions: Iterable[str] = ()) -> None:
        self.graded.allow_parts(stored_definitions)

    @property
    def needs_event_loop(self) -> bool:
        return self.graded.needs_event_loop

    @property
    def uses_judge(self) -> bool:
        return self.graded.uses_judge

    @property
    def definition(self) -> str:
        keys = json.loads(self.graded.definition) | {"threshold": self.graded.threshold}
        return json.dumps(keys, sort_keys=True)


def with_pass_mark(scorer: Scorer) -> Scorer:
    """Make a prepared scorer pass or fail at its threshold, if it has one."""
    if scorer.threshold is None:
        return scorer
    return PassMark(type=scorer.type, name=scorer.name, graded=scorer)
