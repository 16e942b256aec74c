"""What the scorers that read an answer share: where it is, and why a wrong one is wrong."""

from typing import Self

import polars as pl

from shiftmap.answers.documents import expected_at_field
from shiftmap.answers.marks import is_unfinished
from shiftmap.answers.reading import selected
from shiftmap.answers.rows import blanked, holds, shortened, sure
from shiftmap.answers.traits import answered_outputs, is_blank, is_refusal
from shiftmap.core.schema import SCORES, TEXT, TRIALS, Flag, with_missing
from shiftmap.scorers.base import ExpectedText, Scorer
from shiftmap.scorers.context import ScoringContext


class AnswerScorer(Scorer):
    """A scorer that holds an output, or a part of it, against an expected value."""

    expected: ExpectedText = None  # in place of each trial's own
    extract: str | None = None
    field: str | None = None

    def prepared(self, context: ScoringContext) -> Self:
        if self.field is not None or self.extract is not None:  # raises for a bad path or pattern
            selected(pl.Series([None], dtype=pl.String), field=self.field, extract=self.extract)
        return self

    def texts_of(self, trials: pl.DataFrame) -> pl.DataFrame:
        """Take `input`, `expected`, `finish` and `output`, which is null for a failed call."""
        rows = with_missing(trials, TRIALS, *TEXT, "finish")
        if self.expected is not None:
            rows = rows.with_columns(expected=pl.lit(self.expected))
        columns = {name: rows[name].cast(pl.String) for name in ("input", "expected", "finish")}
        if self.field is not None:
            columns["expected"] = expected_at_field(columns["expected"], self.field)
        return pl.DataFrame({**columns, "output": answered_outputs(rows)})


def with_reasons(
    rows: pl.DataFrame, passed: pl.Series, answers: pl.Series, near: pl.Series, flags: pl.Series
) -> pl.DataFrame:
    """Make `SCORES` that flag why each wrong output is wrong, and are blank where unscored."""
    outputs, finish = rows["output"], rows["finish"]
    failed = outputs.is_null()
    wrong = ~passed & ~failed
    unread = wrong & ~sure(answers != "")
    empty = wrong & is_blank(outputs)
    missed = wrong & ~near
    refused = holds(missed, outputs, lambda some: is_refusal(some, finish.filter(missed)))
    cut_off = (wrong & finish.eq_missing("length")) | holds(unread, outputs, is_unfinished)
    reasons = {
        Flag.NEAR_MISS: near,
        Flag.REFUSED: refused,
        Flag.CUT_OFF: cut_off,
        Flag.EMPTY: empty,
        Flag.UNREADABLE: unread,
    }
    passed = blanked(passed, failed | flags.is_not_null())
    for reason, mask in reasons.items():
        if mask.any():
            flags = flags.set(mask & flags.is_null(), reason.value)
    answers = shortened(blanked(answers, failed | unread | refused | empty))
    columns = (passed.cast(pl.Float64), passed, answers, blanked(flags, failed))
    return pl.DataFrame(dict(zip(SCORES, columns, strict=True)))
