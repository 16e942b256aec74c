"""Reading answers beside a table's own passes and fails, so that classes and fields are tested."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from shiftmap.core.run import Run
from shiftmap.core.schema import NO_ANSWER, SCORES, with_missing
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.kinds.match import Match
from shiftmap.scorers.score_runs import score_runs

# With less, the table's score is about something else, or `auto` misreads these outputs.
_LEAST_AGREEMENT = 0.9


def with_answers_read(runs: Sequence[Run], name: str) -> Sequence[Run]:
    """Give a score `auto`'s answers, if they are labels or JSON and it passes what `auto` does."""
    values = [run.scores[name]["value"] for run in runs]
    has_text = all(run.has("output") and run.has("expected") for run in runs)
    if not (has_text and all(own.is_in([0.0, 1.0]).all() for own in values)):
        return runs
    auto = Match(type="auto", name="auto").fitted(runs)
    column = auto.answer_column
    if not (column and (column.has_classes or column.has_fields)):
        return runs
    read = [run.scores["auto"] for run in score_runs(runs, [auto], ScoringContext())]
    agree = ((own == found["value"]).drop_nulls() for own, found in zip(values, read, strict=True))
    if any(marks.sum() < _LEAST_AGREEMENT * marks.len() for marks in agree):
        return runs

    def add_answers(run: Run, found: pl.DataFrame) -> Run:
        is_blank = found["flag"].is_in([flag.value for flag in NO_ANSWER])
        answer = pl.when(pl.col("value").is_not_null()).then(found["answer"])
        flag = pl.when(is_blank & (pl.col("value") == 0)).then(found["flag"])
        scores = with_missing(run.scores[name], SCORES).with_columns(
            answer=pl.coalesce("answer", answer), flag=pl.coalesce("flag", flag)
        )
        info = replace(run.info, answers=column)
        return replace(run, info=info, scores={**run.scores, name: scores})

    return list(map(add_answers, runs, read))
