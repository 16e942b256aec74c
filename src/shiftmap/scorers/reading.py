"""What the scorers that read an answer share: where it is, and why a wrong one is wrong."""

from typing import Self

import polars as pl

from shiftmap.answers.documents import read_expected_field
from shiftmap.answers.marks import is_unfinished
from shiftmap.answers.reading import select_part
from shiftmap.answers.rows import null_as_false, set_null, test_where
from shiftmap.answers.traits import is_refusal, outputs_of
from shiftmap.core.schema import SCORES, TEXT, TRIALS, Flag, with_missing
from shiftmap.core.text import is_blank
from shiftmap.scorers.base import ExpectedText, Scorer
from shiftmap.scorers.context import ScoringContext


class AnswerScorer(Scorer):
    """A scorer that holds an output, or a part of it, against an expected value."""

    expected: ExpectedText = None  # in place of each trial's own
    extract: str | None = None
    field: str | None = None

    def prepared(self, context: ScoringContext) -> Self:
        if self.field is not None or self.extract is not None:  # raises for a bad path or pattern
            select_part(pl.Series([None], dtype=pl.String), field=self.field, extract=self.extract)
        return self

    def texts_of(self, trials: pl.DataFrame) -> pl.DataFrame:
        """Take `input`, `expected`, `finish` and `output`, which is null for a failed call."""
        rows = with_missing(trials, TRIALS, *TEXT, "finish")
        if self.expected is not None:
            rows = rows.with_columns(expected=pl.lit(self.expected))
        columns = {name: rows[name].cast(pl.String) for name in ("input", "expected", "finish")}
        if self.field is not None:
            columns["expected"] = read_expected_field(columns["expected"], self.field)
        return pl.DataFrame({**columns, "output": outputs_of(rows)})


def with_reasons(
    rows: pl.DataFrame,
    passed: pl.Series,
    answers: pl.Series,
    near: pl.Series,
    flags: pl.Series,
    unsure: pl.Series | None = None,
) -> pl.DataFrame:
    """Make `SCORES` that flag why each wrong output is wrong, and are blank where unscored."""
    outputs, finish = rows["output"], rows["finish"]
    failed = outputs.is_null()
    wrong = ~passed & ~failed
    unread = wrong & ~null_as_false(answers != "")
    empty = test_where(wrong, outputs, is_blank)
    missed = wrong & ~near
    refused = test_where(missed, outputs, lambda some: is_refusal(some, finish.filter(missed)))
    cut_off = (wrong & finish.eq_missing("length")) | test_where(unread, outputs, is_unfinished)
    reasons = {
        Flag.NEAR_MISS: near,
        Flag.REFUSED: refused,
        Flag.CUT_OFF: cut_off,
        Flag.EMPTY: empty,
        Flag.UNSURE: unsure,
        Flag.UNREADABLE: unread,
    }
    passed = set_null(passed, failed | flags.is_not_null())
    for reason, mask in reasons.items():
        if mask is not None and mask.any():
            flags = flags.set(mask & flags.is_null(), reason.value)
    answers = set_null(answers, failed | unread | refused | empty)
    columns = (passed.cast(pl.Float64), passed, answers, set_null(flags, failed))
    return pl.DataFrame(dict(zip(SCORES, columns, strict=True)))
