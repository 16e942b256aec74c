"""Scoring several runs under one evaluation's assertions, paying for each output only once."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.functions import load_function
from shiftmap.core.options import RunOptions
from shiftmap.core.run import Notice, Run, ScorerKey
from shiftmap.core.schema import SCORES
from shiftmap.core.target import TargetLike
from shiftmap.evaluation.sections.words import quoted
from shiftmap.report.wording import excerpt
from shiftmap.scorers import judge as judging
from shiftmap.scorers import local
from shiftmap.scorers.assertions import SUBJECT, Assertion, call_function, score_rows, scores_of
from shiftmap.scorers.code_identity import code_digest
from shiftmap.scorers.judges import Judge, Keep, ready_judge, scored_once
from shiftmap.store.evaluations import Evaluations
from shiftmap.targets.redact import redact

# Given rows of `SUBJECT`, hands over each score by its row number, and returns why any is missing.
_Scoring = Callable[[pl.DataFrame, Keep], Awaitable[str | None]]


@dataclass(frozen=True)
class Measure:
    """An assertion, with whatever scores it. Without `scoring`, only existing scores are used."""

    assertion: Assertion
    definition: str
    scoring: _Scoring | None = None
    # Nothing shows that a function is unchanged, unless the user says so with a version.
    reusable: bool = True

    @property
    def scorer(self) -> ScorerKey:
        return ScorerKey(self.assertion.name, self.definition)


def plain_measure(assertion: Assertion) -> Measure:
    """For one that is built in, or whose scores are given."""
    given = f"given:{assertion.name}" if assertion.type == "score" else None
    return Measure(assertion, assertion.definition(given))


@asynccontextmanager
async def measuring(
    assertions: Sequence[Assertion], given: TargetLike | None, options: RunOptions
) -> AsyncIterator[tuple[list[Measure], Judge | None]]:
    """Whatever is missing, a function, a key or a model, is found here, before the first call."""
    async with AsyncExitStack() as stack:
        semantic, judge = None, None
        if any(it.type == "semantic" for it in assertions):
            if model := local.local_model(given or "local", local.CRITERION_MODEL):
                semantic = _local(model, asked_for=bool(given))
            elif given:
                judge = await stack.enter_async_context(ready_judge(given, options))
                semantic = partial(_judged, judge)
        measures = [
            semantic(it) if semantic and it.type == "semantic" else _unjudged(it)
            for it in assertions
        ]
        yield measures, judge


def _unjudged(assertion: Assertion) -> Measure:
    if assertion.is_built_in:
        return plain_measure(assertion)
    function = assertion.function
    function = load_function(function) if isinstance(function, str) else function
    if not callable(function):
        raise Error(
            f"the assertion {assertion.name!r} has nothing to score with",
            code="invalid_spec",
            fix="give it the type function, and `function`: a callable or python:FILE.py:FUNCTION",
        )
    bound = assertion.model_copy(update={"function": function})
    call_function(bound, pl.DataFrame(schema=dict.fromkeys(SUBJECT, pl.String)))  # its signature

    async def scoring(rows: pl.DataFrame, keep: Keep) -> str | None:
        scores, problem = await asyncio.to_thread(call_function, bound, rows)
        for row, value in scores.with_row_index().select("index", "value").drop_nulls().rows():
            keep(row, value)
        return problem

    versioned = assertion.version is not None
    identity = assertion.name if versioned else code_digest(function)
    return Measure(bound, assertion.definition(identity), scoring, reusable=versioned)


def _local(name: str, *, asked_for: bool) -> Callable[[Assertion], Measure]:
    try:
        model = local.entailment(name)
    except Error as error:
        if error.code != "missing_extra" or asked_for:
            raise
        message = "a semantic assertion needs a judge, or the 'local' extra"
        fix = f'give judge="openai:MODEL" or any other target; or, {error.fix}'
        raise Error(message, code="missing_judge", fix=fix) from None

    def measure(assertion: Assertion) -> Measure:
        async def scoring(rows: pl.DataFrame, keep: Keep) -> None:
            for row, output in enumerate(rows["output"]):
                keep(row, await asyncio.to_thread(model.score, assertion.criterion or "", output))

        identity = f"{model.identity} {local.statement(assertion.criterion or '')}"
        return Measure(assertion, assertion.definition(identity), scoring)

    return measure


def _judged(judge: Judge, assertion: Assertion) -> Measure:
    async def scoring(rows: pl.DataFrame, keep: Keep) -> str | None:
        shown = rows.select("input", "output").rows()
        return await judge.ask(
            [judging.question(assertion.criterion or "", *it) for it in shown],
            lambda row, verdict: judging.read_score(verdict, shown[row][1]),
            keep,
            "score from 0 to 1",
        )

    return Measure(assertion, assertion.definition(judge.identity(judging.QUESTION)), scoring)


async def measured(
    runs: Sequence[Run],
    known: Sequence[dict[str, pl.DataFrame]],
    measures: Sequence[Measure],
    evaluations: Evaluations | None,
) -> tuple[list[Run], list[Notice]]:
    """The runs, with scores under each assertion's name and no others.

    `known` has, for each run, the scores that it already has under a measure's definition.
    """
    trials = pl.concat(run.trials.select(*SUBJECT, "error") for run in runs)
    answered = (trials["error"].is_null() & trials["output"].is_not_null()).arg_true()
    rows = trials[answered].select(SUBJECT)
    places = pl.DataFrame({"row": pl.int_range(trials.height, dtype=pl.UInt32, eager=True)})
    scores: list[dict[str, pl.DataFrame]] = [{} for _ in runs]
    notices = []
    for measure in measures:
        name = measure.assertion.name
        if measure.assertion.is_built_in:
            found = score_rows(measure.assertion, rows)
            whole = places.join(
                found.with_columns(row=answered), on="row", how="left", maintain_order="left"
            )
        else:
            values = pl.concat(
                own[name]["value"]
                if name in own
                else pl.Series([None] * run.trials.height, dtype=pl.Float64)
                for run, own in zip(runs, known, strict=True)
            )
            if measure.scoring and evaluations:
                fresh, problem = await _completed(measure, rows, values[answered], evaluations)
                values = values.scatter(answered, fresh)
                if problem:
                    message = f"Scoring {quoted(name)} failed: {excerpt(redact(problem), 200)}"
                    notices.append(Notice("scorer_failed", message))
            whole = scores_of(values)
        start = 0
        for run, own in zip(runs, scores, strict=True):
            own[name] = whole.slice(start, run.trials.height).select(SCORES.names())
            start += run.trials.height
    return [replace(run, scores=own) for run, own in zip(runs, scores, strict=True)], notices


async def _completed(
    measure: Measure, rows: pl.DataFrame, known: pl.Series, evaluations: Evaluations
) -> tuple[pl.Series, str | None]:
    scoring = measure.scoring
    assert scoring is not None
    semantic = measure.assertion.type == "semantic"
    if semantic:  # a blank output is an answer, and wrong
        known = known.set(rows["output"].str.strip_chars() == "", 0.0)
    return await scored_once(
        measure.definition,
        rows.select("output", "input", *([] if semantic else ["expected"])).rows(),
        lambda wanted, keep: scoring(rows[wanted], keep),
        evaluations if measure.reusable else None,
        known.to_list() if measure.reusable else (),
    )
