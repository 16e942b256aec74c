"""A user's own function as the scorer."""

import inspect
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import polars as pl
from pydantic import Field, PrivateAttr

from shiftmap.answers.reading import read_answers, select_part
from shiftmap.answers.rows import repeat_value
from shiftmap.core.errors import Error
from shiftmap.core.options import DEFAULT_CONCURRENCY
from shiftmap.core.run import Run
from shiftmap.core.schema import SCORES, TAG_PREFIX, Flag
from shiftmap.scorers.base import CustomScorer, Scorer, as_scores
from shiftmap.scorers.code_identity import code_digest
from shiftmap.scorers.context import KeepScore, ScoringContext
from shiftmap.scorers.parameters import ARGUMENTS, TRACE_ARGUMENTS, bind_parameters
from shiftmap.scorers.reading import AnswerScorer, with_reasons
from shiftmap.targets.python.loading import load_function
from shiftmap.targets.redact import redact

_KEPT_BY = ("output", "input", "expected")
_ScoreRow = tuple[float | None, bool | None, str | None, str | None]  # as SCORES


@dataclass(eq=False)
class _Returned:
    """What a function that gives a dict has returned. Its parts share it, so it is called once."""

    may_have_parts: bool = False
    keys: dict[str, None] = field(default_factory=dict)
    by_arguments: dict[tuple[Any, ...], Any] = field(default_factory=dict)


class Function(CustomScorer, AnswerScorer):
    type: Literal["function"]
    function: Any = Field(default=None, exclude=True)  # or python:FILE.py:FUNCTION
    key: str | None = Field(default=None, description="Which score to take, if it returns a dict.")

    _returned: _Returned = PrivateAttr(default_factory=_Returned)

    def prepared(self, context: ScoringContext) -> Self:
        function = load_function(self.function) if isinstance(self.function, str) else self.function
        if not callable(function):
            raise Error(
                f"the assertion {self.name!r} has nothing to score with",
                code="invalid_spec",
                fix="give it `function`: a callable, or python:FILE.py:FUNCTION",
            )
        loaded = super().prepared(context).model_copy(update={"function": function})
        loaded._returned = _Returned()
        if self.version is not None:
            return loaded.identified_as(self.name)
        # Its code may be the same while a file or a model that it uses has changed.
        return loaded.identified_as(code_digest(function), is_reusable=False)

    def parts(self) -> list[Scorer]:
        keys = () if self.key else self._returned.keys
        return [self._take(key) for key in keys] or [self]

    def allow_parts(self, stored_definitions: Iterable[str] = ()) -> None:
        self._returned.may_have_parts = True
        for keys in map(json.loads, filter(None, stored_definitions)):
            keys.pop("threshold", None)
            if "key" in keys and keys == json.loads(self._take(keys["key"]).definition):
                self._returned.keys[keys["key"]] = None

    def _take(self, key: str) -> Self:
        return self.model_copy(update={"key": key, "name": key})

    def default_name(self) -> str:
        if self.key:
            return self.key
        if isinstance(self.function, str):
            return self.function.rpartition(":")[2]
        named = getattr(self.function, "func", self.function)
        return str(getattr(named, "__name__", type(named).__name__)).strip("<>")

    @property
    def needs_event_loop(self) -> bool:
        return any(map(inspect.iscoroutinefunction, (self.function, self.function.__call__)))

    def with_needs(self, run: Run) -> Run:
        try:
            wants_all = "conversation" in inspect.signature(self.function).parameters
        except (TypeError, ValueError):  # it is not loaded, or is a built-in with no signature
            wants_all = False
        if not (wants_all and run.transcripts):
            return run
        rows = pl.int_range(run.trials.height, dtype=pl.UInt32, eager=True)
        return replace(run, trials=run.trials.with_columns(run.transcript_at(rows)))

    def score_sides(
        self, sides: Sequence[pl.DataFrame], context: ScoringContext
    ) -> list[pl.DataFrame]:
        return [self._score_side(trials, context) for trials in sides]

    def _score_side(self, trials: pl.DataFrame, context: ScoringContext) -> pl.DataFrame:
        rows = self.texts_of(trials)
        found, timed_out = select_part(rows["output"], field=self.field, extract=self.extract)
        # Where the field or the pattern finds nothing, the function is given an empty answer.
        outputs = found.fill_null("").set(rows["output"].is_null() | timed_out.is_not_null(), None)
        others = [name for name in trials.columns if name == "item" or name.startswith(TAG_PREFIX)]
        arguments = rows.with_columns(output=outputs).hstack(trials.select(others).get_columns())
        value, passed, failure, flags = self._call_for_distinct(arguments, trials, context)
        if failure.count():
            context.problems.setdefault(self.name, failure.drop_nulls()[0])
        if context.values_only:
            return as_scores(value)
        answers = failure.str.head(100).fill_null(read_answers(found))
        near = repeat_value(False, rows.height, pl.Boolean)
        scores = with_reasons(
            rows, passed.fill_null(True), answers, near, flags.fill_null(timed_out)
        )
        return scores.with_columns(value=value, passed=passed)

    def _call_for_distinct(
        self, rows: pl.DataFrame, trials: pl.DataFrame, context: ScoringContext
    ) -> pl.DataFrame:
        """Give `SCORES` for each row, calling once for each distinct output of an item.

        The `answer` only says why a call failed.
        """
        by_position, by_name = bind_parameters(self.function, rows, context.columns or {})
        passed_columns = [*by_position, *by_name.values()]
        if traced := [name for name in TRACE_ARGUMENTS if name in passed_columns]:
            from shiftmap.answers.calls.arguments import decode_argument, encode_arguments

            rows = rows.with_columns(encode_arguments(trials, name) for name in traced)
        names = dict.fromkeys(["output", "input", "expected", *passed_columns])
        subject = [*names, *({"item"} & set(rows.columns) - names.keys())]
        distinct = rows.select(subject).drop_nulls("output").unique(maintain_order=True)
        arguments = distinct.rows(named=True)
        scores: dict[int, _ScoreRow] = {}

        def call(number: int) -> Any:
            row = arguments[number]
            if self.key and (known := tuple(row.values())) in self._returned.by_arguments:
                return self._returned.by_arguments[known]
            if traced:
                row = row | {name: decode_argument(row[name], name) for name in traced}
            named = {parameter: row[column] for parameter, column in by_name.items()}
            return self.function(*(row[column] for column in by_position), **named)

        def call_all(wanted: list[int], keep: KeepScore) -> None:
            def record(place: int, result: Any) -> None:
                number = wanted[place]
                result = self._take_own(result, arguments[number], context if is_kept else None)
                lacks_expected = "expected" in passed_columns and not arguments[number]["expected"]
                scores[number] = _read_result(result, lacks_expected)
                if (value := scores[number][0]) is not None:
                    keep(place, value)

            _call_each(call, wanted, record, context)

        values: list[float | None] = [None] * distinct.height
        if is_kept := self.version is not None and set(passed_columns) <= set(ARGUMENTS):
            subjects = distinct.select(_KEPT_BY).rows()
            # A dict's scores are kept under its keys, which only a call can tell.
            if self._returned.may_have_parts and not (self.key or self._returned.keys):
                context.score_once_each(self.definition, subjects[:1], call_all)
            if self.key or not self._returned.keys:
                values = context.score_once_each(self.definition, subjects, call_all)
        else:
            call_all(list(range(distinct.height)), lambda *_: None)
        found = [
            scores.get(number, (value, None, None, None)) for number, value in enumerate(values)
        ]
        scored = distinct.hstack(pl.DataFrame(found, SCORES, orient="row"))
        joined = rows.join(scored, subject, "left", nulls_equal=True, maintain_order="left")
        return joined.select(SCORES.names())

    def _take_own(self, result: Any, row: Mapping[str, Any], cache: ScoringContext | None) -> Any:
        """Take this scorer's score from a result, and keep the rest of a dict for the others."""
        returned, arguments = self._returned, tuple(row.values())
        is_new = arguments not in returned.by_arguments
        if self.key or isinstance(result, Mapping | Exception):
            returned.by_arguments[arguments] = result
        if not isinstance(result, Mapping):
            is_misshapen = self.key and not isinstance(result, Exception)
            return ValueError(f"expected a dict, got {result!r}") if is_misshapen else result
        if not is_new and hasattr(own := result.get(self.key), "__float__"):
            return own
        # Text beside the scores, such as a judge's reason, is no score.
        scores = {str(key): value for key, value in result.items() if hasattr(value, "__float__")}
        if not (self.key or returned.may_have_parts):
            raise Error(
                f"the function of {self.name!r} returns several scores, and only one is taken here",
                code="invalid_spec",
                found=", ".join(map(str, result)),
                fix="give it once for each score, with that score's `key`",
            )
        returned.keys |= dict.fromkeys(filter(None, scores))
        if cache and is_new:  # at once, so that Ctrl-C loses none that was paid for
            subject = tuple(row[name] for name in _KEPT_BY)
            cache.keep_judgements(
                subject,
                {self._take(key).definition: _read_result(scores[key], False)[0] for key in scores},
            )
        return scores.get(self.key or "", ValueError(f"no score {self.key or ''} in {result!r}"))


def _call_each(
    call: Callable[[int], Any],
    numbers: Sequence[int],
    record: Callable[[int, Any], None],
    context: ScoringContext,
) -> None:
    """Record each call's result, or what it raised. Async results are awaited side by side."""
    awaitables = []
    for place, number in enumerate(numbers):
        if context.is_cancelled:
            break
        try:
            result = call(number)
        except Exception as cause:
            result = cause
        if inspect.isawaitable(result):
            awaitables.append((place, result))
        else:
            record(place, result)
    if awaitables:
        context.wait_for(_await_each(awaitables, record, context.calling.concurrency))


async def _await_each(
    awaitables: Sequence[tuple[int, Any]], record: Callable[[int, Any], None], at_once: int | None
) -> None:
    import asyncio

    waiting = iter(awaitables)

    async def work() -> None:
        for place, awaitable in waiting:
            try:
                result = await awaitable
            except Exception as cause:
                result = cause
            record(place, result)

    await asyncio.gather(*(work() for _ in range(at_once or DEFAULT_CONCURRENCY)))


def _read_result(result: Any, lacks_expected: bool) -> _ScoreRow:
    try:
        if isinstance(result, Exception):
            raise result
        result = result.item() if hasattr(result, "item") else result  # NumPy's scalars
        if not hasattr(result, "__float__") or not math.isfinite(result):
            raise ValueError(f"expected a bool or a finite number, got {result!r}")
        return float(result), result if isinstance(result, bool) else None, None, None
    except Exception as cause:
        if lacks_expected:
            return None, None, None, Flag.NO_EXPECTED.value
        return None, None, redact(f"{type(cause).__name__}: {cause}"), Flag.SCORER_FAILED.value
