"""Reducing free text to a scenario's choices by asking another model."""

from collections.abc import Sequence
from functools import cache

import polars as pl

from shiftmap.answers.reading import read_answers
from shiftmap.core.errors import Error
from shiftmap.core.run import Run
from shiftmap.core.schema import FLAG, Flag
from shiftmap.scenarios.analysis.shifts import MOST_UNANSWERED
from shiftmap.scenarios.plans import scores_of_labels
from shiftmap.scenarios.spec.parts import Answer
from shiftmap.scorers.judge import label_question
from shiftmap.scorers.judges import Judge, Keep, scored_once
from shiftmap.store.evaluations import Evaluations
from shiftmap.store.store import Store
from shiftmap.targets.redact import redact


async def judged_scores(
    runs: Sequence[Run], answer: Answer, judge: Judge, store: Store
) -> list[pl.DataFrame]:
    """An output is judged once for each judge and question, whichever runs hold it."""
    outputs = pl.concat(run.trials["output"] for run in runs).drop_nulls().unique().sort()
    outputs = outputs.filter(outputs.str.strip_chars() != "")
    labels = pl.repeat(None, len(outputs), dtype=pl.String, eager=True)
    if all(run.info.status != "running" for run in runs):
        labels = await _labels(outputs, answer, judge, store)
    found = pl.DataFrame({"output": outputs, "answer": labels}).with_columns(judged=True)
    return [_scores(run.trials, found) for run in runs]


def definition(answer: Answer, judge: Judge) -> str:
    return judge.identity(label_question(answer.judge or "", answer.choices, ""))


async def _labels(outputs: pl.Series, answer: Answer, judge: Judge, store: Store) -> pl.Series:
    """The store keeps a verdict as a number, here the place of its label among the choices."""
    choices = answer.choices

    @cache
    def place(verdict: str) -> int | None:
        label = read_answers(pl.Series([verdict]), choices=choices)[0]
        return None if label is None else choices.index(label)

    async def scoring(wanted: list[int], keep: Keep) -> str | None:
        questions = [label_question(answer.judge or "", choices, it) for it in outputs[wanted]]
        return await judge.ask(questions, lambda _, it: place(it), keep, "answer among the choices")

    places, problem = await scored_once(
        definition(answer, judge), outputs.to_list(), scoring, Evaluations(store, None)
    )
    if places.null_count() > MOST_UNANSWERED * len(places):
        raise Error(
            f"the judge labelled {places.count():,} of {len(outputs):,} outputs",
            code="judge_failed",
            found=redact(problem or ""),
            fix="run it again, with this or another --judge: every answer is kept",
        )
    return pl.Series(choices).gather(places.cast(pl.UInt32))


def _scores(trials: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """An output that the judge gave no label counts as a failed call, not as a wrong answer."""
    found = trials.select("output").join(labels, on="output", how="left", maintain_order="left")
    lost = found["judged"].is_not_null() & found["answer"].is_null()
    return scores_of_labels(trials, found["answer"]).with_columns(
        *(pl.when(~lost).then(name).alias(name) for name in ("value", "passed")),
        flag=pl.when(lost).then(pl.lit(Flag.SCORER_FAILED.value, FLAG)).otherwise("flag"),
    )
