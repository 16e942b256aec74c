"""Trials to scores."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.functions import load_function
from shiftmap.core.policy import Policy
from shiftmap.core.schema import FLAG, SCORES, TEXT, TRIALS, Flag, with_missing
from shiftmap.scoring.acceptable import judge_any, lists_answers
from shiftmap.scoring.answers import read_answers, selected
from shiftmap.scoring.documents import with_json_quotes
from shiftmap.scoring.function import call_each
from shiftmap.scoring.marks import is_unfinished
from shiftmap.scoring.metrics import METRICS, Metric
from shiftmap.scoring.rows import filled, holds, patched, shortened, where
from shiftmap.scoring.traits import answered_outputs, is_blank, is_refusal


def metric_name(policy: Policy) -> str:
    """The name under which the policy's scores are kept and shown."""
    metric = policy.metric
    if metric is None:
        return "auto"
    if not isinstance(metric, str):
        return f"python:{getattr(metric, '__name__', type(metric).__name__)}"
    if metric in METRICS or ".py:" in metric or metric.startswith("python:"):
        return metric
    likely = get_close_matches(metric.lower(), METRICS, n=1)
    raise Error(
        f"there is no metric {metric!r}" + (f"; did you mean {likely[0]!r}?" if likely else ""),
        code="invalid_option",
        fix=f"use one of: {', '.join(METRICS)}, or python:FILE.py:FUNCTION",
    )


def score(trials: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """A row of `schema.SCORES` for each trial."""
    return score_sides([trials], policy)[0]


def score_sides(sides: Sequence[pl.DataFrame], policy: Policy) -> list[pl.DataFrame]:
    """`score` of each frame, reading the expected values once where the frames share them."""
    name = metric_name(policy)
    frames = [_rows(trials) for trials in sides]
    if name not in METRICS:
        function = policy.metric if callable(policy.metric) else load_function(name)
        return [_by_function(rows, function, policy) for rows in frames]
    scores = []
    for index, rows in enumerate(frames):
        if index == 0 or not rows["expected"].equals(frames[index - 1]["expected"]):
            keys = _keys(rows["expected"], METRICS[name])
        scores.append(_by_metric(rows, keys, name, policy))
    return scores


def _rows(trials: pl.DataFrame) -> pl.DataFrame:
    rows = with_missing(trials, TRIALS, *TEXT, "finish")
    rows = rows.select(pl.col("input", "expected", "finish").cast(pl.String)).with_columns(
        output=answered_outputs(with_missing(trials, TRIALS, "output"))
    )
    return rows.with_columns(with_json_quotes(rows["expected"]).alias("expected"))


def _keys(expected: pl.Series, metric: Metric) -> pl.DataFrame:
    absent = expected.is_null() | is_blank(expected)
    present = expected.set(absent, None) if absent.any() else expected
    return metric.prepare(present).with_columns(absent=absent, several=lists_answers(expected))


def _by_metric(rows: pl.DataFrame, keys: pl.DataFrame, name: str, policy: Policy) -> pl.DataFrame:
    metric = METRICS[name]
    outputs = rows["output"]
    found, timed_out = selected(outputs, field=policy.field, extract=policy.extract)
    chosen = rows.with_columns(output=found)

    def judge(some: pl.DataFrame) -> pl.DataFrame:
        return _judged(some.hstack(_keys(some["expected"], metric)), metric, policy)

    judged = _judged(chosen.hstack(keys), metric, policy)
    several = keys["several"] & found.is_not_null()
    as_lists = name != "regex"
    judged = patched(
        judged, several, lambda: judge_any(chosen.filter(several), judge, as_lists=as_lists)
    )
    passed, answers, near, unscorable = judged
    absent = keys["absent"]
    if name == "auto":
        answers = where(absent, found, read_answers, answers)
    # An answer that is right, but not where it was asked for, fails only on format.
    misplaced = found.is_null() & outputs.is_not_null() & ~absent
    near = patched(near, misplaced, lambda: score(rows.filter(misplaced), Policy())["passed"])

    unscorable = unscorable.fill_null(timed_out) if timed_out.count() else unscorable
    unscorable = unscorable.set(absent, Flag.NO_EXPECTED.value) if absent.any() else unscorable
    return _scores(rows, passed, answers, near.fill_null(False), unscorable)


def _judged(rows: pl.DataFrame, metric: Metric, policy: Policy) -> pl.DataFrame:
    """`passed`, `answer`, `near` and `flag`, each row against one expected value."""
    judged = metric.judge(rows, policy)
    passed = judged["passed"].fill_null(False)
    flags = judged.get_column("flag", default=None)
    flags = filled(None, rows.height, FLAG) if flags is None else flags
    if (is_near := metric.near) is None:
        near = judged["near"] & ~passed
    else:
        wrong = ~passed & rows["output"].is_not_null() & ~rows["absent"] & flags.is_null()
        answered = rows.with_columns(judged["answer"])
        near = patched(wrong, wrong, lambda: is_near(answered.filter(wrong), policy))
    return pl.DataFrame({"passed": passed, "answer": judged["answer"], "near": near, "flag": flags})


def _by_function(rows: pl.DataFrame, function: Callable[..., Any], policy: Policy) -> pl.DataFrame:
    outputs = rows["output"]
    found, timed_out = selected(outputs, field=policy.field, extract=policy.extract)
    # Where the field or the pattern finds nothing, the function is given an empty answer.
    given = found.fill_null("").set(outputs.is_null() | timed_out.is_not_null(), None)
    value, passed, flags = call_each(function, rows.with_columns(output=given))
    near = filled(False, rows.height, pl.Boolean)
    scores = _scores(
        rows, passed.fill_null(True), read_answers(found), near, flags.fill_null(timed_out)
    )
    return scores.with_columns(value=value, passed=passed)


def _scores(
    rows: pl.DataFrame, passed: pl.Series, answers: pl.Series, near: pl.Series, flags: pl.Series
) -> pl.DataFrame:
    """Add the reason why a wrong output is wrong, and blank what was not scored."""
    outputs, finish = rows["output"], rows["finish"]
    failed = outputs.is_null()
    wrong = ~passed & ~failed
    unread = wrong & (answers.is_null() | (answers == ""))
    empty = holds(wrong, outputs, is_blank)
    refused = where(
        wrong & ~near,
        outputs,
        lambda it: is_refusal(it, finish.filter(wrong & ~near)),
        wrong & False,
    )
    cut_off = (wrong & (finish == "length")).fill_null(False) | holds(
        unread, outputs, is_unfinished
    )
    reasons = {
        Flag.REFUSED: refused,
        Flag.NEAR_MISS: near,
        Flag.CUT_OFF: cut_off,
        Flag.EMPTY: empty,
        Flag.UNREADABLE: unread,
    }
    flag: pl.Expr = pl.lit(None, FLAG)
    for reason, mask in reversed(reasons.items()):
        if mask.any():
            flag = pl.when(mask).then(pl.lit(reason.value, FLAG)).otherwise(flag)
    unscored = failed | flags.is_not_null()
    passed = passed.set(unscored, None) if unscored.any() else passed
    silent = failed | unread | refused | empty
    answers = answers.set(silent, None) if silent.any() else answers
    scores = pl.DataFrame(
        {
            "value": passed.cast(pl.Float64),
            "passed": passed,
            "answer": shortened(answers),
            "flag": flags,
        }
    )
    return scores.with_columns(flag=pl.when(~failed).then(pl.col("flag").fill_null(flag))).cast(
        SCORES
    )
