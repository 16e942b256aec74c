"""The six metrics that match an output with its expected value: `auto`, `exact` and the rest."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Literal, Self

import polars as pl
from pydantic import model_validator

from shiftmap.answers.acceptable import lists_answers, match_any, require_whole_lists
from shiftmap.answers.documents import read_expected_field, read_field, requote_as_json
from shiftmap.answers.kinds.base import MatchSettings
from shiftmap.answers.kinds.column import WHOLE_LISTS, may_be_labels, read_in_column, survey_column
from shiftmap.answers.kinds.cut_off import stops_early
from shiftmap.answers.marks import drop_thinking
from shiftmap.answers.metrics import METRICS
from shiftmap.answers.reading import read_answers, select_part
from shiftmap.answers.rows import (
    apply_where,
    null_as_false,
    patch_rows,
    repeat_value,
    set_null,
    shorten_answers,
)
from shiftmap.core.errors import Error
from shiftmap.core.options import AnswerKindName
from shiftmap.core.run import AnswerColumn, Run
from shiftmap.core.schema import FLAG, TRIALS, Flag, tag_column
from shiftmap.core.text import is_blank
from shiftmap.scorers.base import NonNegative, split_like
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.reading import AnswerScorer, with_reasons

# Up to here the fixed cost of each step outweighs reading shared expected values twice.
FEW_ROWS = 20_000
# If more of the outputs changed, setting the others aside costs more than it saves.
_MOST_CHANGED = 0.75
_CATEGORY = tag_column("category")
_SURVEYED = ("item", "expected", _CATEGORY)

_FIXES = {
    Flag.NO_EXPECTED: "give it an `expected` value, or give one to every prompt",
    Flag.NO_NUMBER: "give a number as the expected value",
    Flag.BAD_PATTERN: "give a valid regular expression as the expected value",
}


class Match(AnswerScorer):
    type: Literal["auto", "exact", "normalized", "contains", "numeric", "regex"]
    tolerance: NonNegative | None = None
    answer_kind: AnswerKindName | None = None

    # The other metrics need it too, since what `auto` passes is their near miss.
    _column: AnswerColumn | None = None
    # The share of items that `auto` holds to expected tool calls. None until the trials can tell.
    _call_share: float | None = None

    @model_validator(mode="after")
    def _refuse_kind_without_auto(self) -> Self:
        if self.answer_kind and self.type != "auto":
            raise ValueError("leave out answer_kind, which only the metric auto has")
        return self

    def fitted(self, runs: Sequence[Run]) -> Self:
        scorer = self._fitted_to_runs(runs)
        kinds = scorer._column.kinds if scorer._column else {}
        if self.answer_kind and kinds and self.answer_kind not in kinds:
            message = f"no expected value can be read as the kind {self.answer_kind!r}"
            raise Error(message, code="invalid_option", fix="leave out --answer-kind")
        return scorer._fitted_to_calls([run.trials for run in runs], runs)

    def _fitted_to_calls(self, sides: Sequence[pl.DataFrame], runs: Sequence[Run] = ()) -> Self:
        if (
            self._call_share
            or self.type != "auto"
            or self.field
            or self.extract
            or self.answer_kind
        ):
            return self
        copy, kinds = self.model_copy(), self._column.kinds if self._column else {}
        copy._call_share = 0
        if "json" in kinds or any("calls" in side.columns for side in sides):
            from shiftmap.answers.calls.expected import find_call_share
            from shiftmap.core.chat.calls import with_tools

            if any(run.text for run in runs):
                sides = [batch for run in runs for batch in islice(run.batches(), 1)]
            elif runs and all(
                run.has("expected") and (run.trials["expected"] == "[]").all() for run in runs
            ):
                sides = [with_tools(run).trials for run in runs]  # only they can tell
            copy._call_share = find_call_share([self._with_texts(side) for side in sides])
        return copy

    def _with_texts(self, trials: pl.DataFrame) -> pl.DataFrame:
        return trials.with_columns(self.texts_of(trials))

    def _fitted_to_runs(self, runs: Sequence[Run]) -> Self:
        if self.type == "regex" or self._column is not None:
            return self
        if all(run.text is None for run in runs):
            return self._fitted_to([run.trials for run in runs])
        # Text on disk is read in full only if it may be labels, of which none must be missed.
        first = list(islice(chain.from_iterable(run.batches() for run in runs), 1))
        if not (first and may_be_labels(self._list_items(first), self.answer_kind)):
            return self._fitted_to(first)
        parts = (batch.drop("input", "output") for run in runs for batch in run.batches())
        return self._fitted_to([pl.concat(parts, how="diagonal_relaxed")])

    @property
    def answer_column(self) -> AnswerColumn | None:
        if self._column and (share := self._call_share):
            kinds = self._column.kinds.items() if share < 1 else ()
            others = {kind: own for kind, own in kinds if kind != "json"}
            return replace(self._column, kinds={"calls": share, **others}, labels={})
        return self._column if self.type == "auto" else None

    def _fitted_to(self, sides: Sequence[pl.DataFrame]) -> Self:
        if self.type == "regex" or self._column is not None:
            return self
        copy = self.model_copy()
        copy._column = survey_column(self._list_items(sides), self.answer_kind, self._as_compared)
        return copy

    def _list_items(self, sides: Sequence[pl.DataFrame]) -> pl.DataFrame:
        """List `item`, `expected` and `category` for all versions, since they are read alike."""
        frames = [
            side.with_columns(pl.lit(None).alias(name) for name in _SURVEYED if name not in side)
            .select(_SURVEYED)
            .cast(pl.String)
            for side in sides or [TRIALS.to_frame()]
        ]
        first, *others = frames
        differing = [side for side in others if not side["expected"].equals(first["expected"])]
        items = pl.concat([first, *differing])
        if self.expected is not None:
            items = items.head(1).with_columns(expected=pl.lit(self.expected))
        return items.rename({_CATEGORY: "category"})

    def _as_compared(self, expected: pl.Series) -> pl.Series:
        if self.field is not None:
            expected = read_expected_field(expected, self.field)
        return requote_as_json(expected)

    def score_sides(
        self, sides: Sequence[pl.DataFrame], context: ScoringContext
    ) -> list[pl.DataFrame]:
        scorer = self._fitted_to(sides)
        if scorer._call_share is None:
            scorer = scorer._fitted_to_calls(sides)
        if not scorer._call_share:
            return scorer._score_outputs(sides)
        from shiftmap.answers.calls.scoring import score_calls_or_text

        return score_calls_or_text(list(map(self._with_texts, sides)), scorer._score_outputs)

    def _score_outputs(self, sides: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
        frames = [self.texts_of(trials) for trials in sides]
        if len(frames) > 1 and sum(map(len, frames)) <= FEW_ROWS:
            scores = split_like(self._score_texts([pl.concat(frames)])[0], frames)
        else:
            scores = self._score_texts(frames)
        return [side.with_columns(shorten_answers(side["answer"])) for side in scores]

    def match(self, trials: pl.DataFrame) -> pl.DataFrame:
        """Give `SCORES` for the trials of one version, with long answers in full."""
        return self._fitted_to([trials])._score_texts([self.texts_of(trials)])[0]

    def quote_answers(self, trials: pl.DataFrame, column: AnswerColumn | None) -> pl.Series:
        """Give the piece of each output where `auto` read its answer, or null if not known."""
        rows = self.texts_of(trials)
        settings = MatchSettings(self.tolerance, column or AnswerColumn(), wants_quotes=True)
        keys = read_in_column(rows["expected"], settings.column)
        return METRICS["auto"].judge(rows.hstack(keys), settings)["quote"]

    def check_expected(self, expected: pl.Series) -> None:
        trials = expected.unique().to_frame("expected").with_columns(output=pl.lit("{}"))
        flags = self.match(trials)["flag"].to_list()
        for flag, fix in _FIXES.items():
            if flag in flags:
                raise Error(f"the assertion {self.name!r} cannot be scored", fix=fix)

    def default_name(self) -> str:
        return " ".join(filter(None, (self.field, self.type, self.expected)))

    def _score_texts(self, frames: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
        """Score each version's texts. What a version shares with the one before is read once."""
        scores: list[pl.DataFrame] = []
        for rows, before in zip(frames, [None, *frames], strict=False):
            if before is None or not rows["expected"].equals(before["expected"]):
                keys = self._read_expected(requote_as_json(rows["expected"]))
                scores.append(self._score_against(rows, keys))
            else:
                scores.append(self._score_changed(rows, keys, before, scores[-1]))
        return require_whole_lists([rows["expected"] for rows in frames], scores)

    def _score_changed(
        self, rows: pl.DataFrame, keys: pl.DataFrame, before: pl.DataFrame, known: pl.DataFrame
    ) -> pl.DataFrame:
        """Score the rows that differ from another version's, and take its scores for the rest."""
        changed = rows["output"].ne_missing(before["output"])
        if changed.sum() > _MOST_CHANGED * rows.height:
            return self._score_against(rows, keys)
        for name in ("input", "finish"):
            changed |= rows[name].ne_missing(before[name])
        return patch_rows(
            known, changed, lambda: self._score_against(rows.filter(changed), keys.filter(changed))
        )

    def _read_expected(self, expected: pl.Series, *, may_list: bool = True) -> pl.DataFrame:
        absent = expected.is_null() | is_blank(expected)
        column = self.answer_column
        may_list &= not (column and column.fixed_kind in WHOLE_LISTS)
        several = lists_answers(expected) if may_list else absent & False
        facts = {"expected": expected, "absent": absent, "several": several}
        if column:
            keys = read_in_column(set_null(expected, absent | several), column)
        else:
            keys = METRICS[self.type].prepare(set_null(expected, absent))
        return keys.hstack(pl.DataFrame(facts))

    def _score_against(self, rows: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
        outputs, found, timed_out = self._find_answers(rows["output"], keys["expected"])
        passed, answers, near, unsure, unscorable = match_any(
            rows.with_columns(*keys, output=found),
            keys["several"] & found.is_not_null(),
            lambda options: self._read_expected(options, may_list=False),
            self._match,
            as_lists=self.type != "regex",
        )
        absent = keys["absent"]
        if self.type == "auto":
            answers = apply_where(absent, found, read_answers, answers)
            is_wrong = ~(passed | unsure | absent) & rows["finish"].ne_missing("stop")
            if (is_cut := stops_early(outputs, is_wrong)).any():
                rows = rows.with_columns(finish=rows["finish"].set(is_cut, "length"))
                answers, near = set_null(answers, is_cut), near & ~is_cut
        # An answer that is right, but not where it was asked for, fails only on format.
        misplaced = found.is_null() & outputs.is_not_null() & ~absent
        if misplaced.any():
            whole = rows.with_columns(keys["expected"], output=outputs).filter(misplaced)
            anywhere = Match(type="auto").match(whole)["passed"]
            near = patch_rows(near, misplaced, lambda: anywhere)
        if timed_out.count() or absent.any():
            unscorable = unscorable.fill_null(timed_out).set(absent, Flag.NO_EXPECTED.value)
        return with_reasons(rows, passed, answers, null_as_false(near), unscorable, unsure)

    def _find_answers(
        self, outputs: pl.Series, expected: pl.Series
    ) -> tuple[pl.Series, pl.Series, pl.Series]:
        """The outputs without their reasoning, the part of each to match, and any time-out."""
        drops_its_own = self.type == "auto" and self.extract is None
        if not drops_its_own and "think>" not in (self.extract or ""):
            asks_for_tags = expected.str.contains("think>", literal=True)
            outputs = apply_where(~null_as_false(asks_for_tags), outputs, drop_thinking)
        found, timed_out = select_part(outputs, field=self.field, extract=self.extract)
        if (field := self.field) is not None:
            # Elsewhere a null is no answer, but it is the right one where null is expected.
            wants_null = null_as_false(expected == "null") & found.is_null()
            found = apply_where(
                wants_null, outputs, lambda some: read_field(some, field, "null"), found
            )
        return outputs, found, timed_out

    def _match(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give `passed`, `answer`, `near`, `unsure` and `flag` for rows with one expected value."""
        metric = METRICS[self.type]
        settings = MatchSettings(self.tolerance, self._column or AnswerColumn())
        matched = metric.judge(rows, settings)
        passed = null_as_false(matched["passed"])
        flags = matched.get_column("flag", default=None)
        flags = repeat_value(None, rows.height, FLAG) if flags is None else flags
        if (is_near := metric.near) is None:
            near = matched["near"] & ~passed
        else:
            wrong = ~passed & rows["output"].is_not_null() & ~rows["absent"] & flags.is_null()
            answered = rows.with_columns(matched["answer"])
            near = patch_rows(wrong, wrong, lambda: is_near(answered.filter(wrong), settings))
        unsure = matched.get_column("unsure", default=passed) & ~passed
        columns = {"passed": passed, "answer": matched["answer"], "near": near, "unsure": unsure}
        return pl.DataFrame({**columns, "flag": flags})
