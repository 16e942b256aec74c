"""Trials to scores."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from itertools import accumulate
from typing import Any

import polars as pl

from shiftmap.answers.acceptable import held_to_whole_lists, judge_any, lists_answers
from shiftmap.answers.documents import expected_at_field, field_values, with_json_quotes
from shiftmap.answers.marks import drop_thinking, is_unfinished
from shiftmap.answers.metrics import METRICS, Metric
from shiftmap.answers.reading import read_answers, selected
from shiftmap.answers.rows import blanked, filled, holds, patched, shortened, sure, where
from shiftmap.answers.traits import answered_outputs, is_blank, is_refusal
from shiftmap.core.errors import Error
from shiftmap.core.functions import load_function
from shiftmap.core.options import Policy
from shiftmap.core.schema import (
    FLAG,
    SCORES,
    TAG_PREFIX,
    TEXT,
    TRIALS,
    Flag,
    tag_names,
    with_missing,
)
from shiftmap.scorers.function import call_each

# Up to here the fixed cost of each step outweighs reading shared expected values twice.
FEW_ROWS = 20_000


def metric_name(policy: Policy) -> str:
    """The name under which the policy's scores are kept and shown."""
    metric = policy.metric
    if metric is None:
        return "auto"
    if not isinstance(metric, str):
        return f"python:{getattr(metric, '__name__', type(metric).__name__)}"
    if metric in METRICS or metric.startswith("python:"):
        return metric
    likely = get_close_matches(
        metric.lower(), [*METRICS, *([f"python:{metric}"] * (".py" in metric))]
    )
    raise Error(
        f"there is no metric {metric!r}" + (f"; did you mean {likely[0]!r}?" if likely else ""),
        code="invalid_option",
        fix=f"use one of: {', '.join(METRICS)}, or python:FILE.py:FUNCTION",
    )


def score(trials: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """A row of `schema.SCORES` for each trial."""
    return score_sides([trials], policy)[0]


def score_sides(sides: Sequence[pl.DataFrame], policy: Policy) -> list[pl.DataFrame]:
    """`score` of each frame. Shared expected values are read once, and expected lists alike."""
    name = metric_name(policy)
    if name not in METRICS:
        function = policy.metric if callable(policy.metric) else load_function(name)
        return [_by_function(trials, function, policy) for trials in sides]
    frames = [_rows(trials) for trials in sides]
    heights = [rows.height for rows in frames]
    if len(frames) > 1 and sum(heights) <= FEW_ROWS:
        together = score(pl.concat(frames), policy)
        return list(map(together.slice, accumulate(heights, initial=0), heights))
    frames = [_at_field(rows, policy.field) for rows in frames]
    scores = []
    for index, rows in enumerate(frames):
        if index == 0 or not rows["expected"].equals(frames[index - 1]["expected"]):
            keys = _keys(with_json_quotes(rows["expected"]), METRICS[name])
        scores.append(_by_metric(rows.drop("expected"), keys, name, policy))
    return held_to_whole_lists([rows["expected"] for rows in frames], scores)


def _rows(trials: pl.DataFrame) -> pl.DataFrame:
    rows = with_missing(trials, TRIALS, *TEXT, "finish")
    columns = {name: rows[name].cast(pl.String) for name in ("input", "expected", "finish")}
    return pl.DataFrame({**columns, "output": answered_outputs(rows)})


def _at_field(rows: pl.DataFrame, field: str | None) -> pl.DataFrame:
    """The rows, expecting only that field of each expected value that is JSON and has it."""
    if field is None:
        return rows
    return rows.with_columns(expected=expected_at_field(rows["expected"], field))


def _keys(expected: pl.Series, metric: Metric) -> pl.DataFrame:
    absent = expected.is_null() | is_blank(expected)
    facts = {"expected": expected, "absent": absent, "several": lists_answers(expected)}
    return metric.prepare(blanked(expected, absent)).hstack(pl.DataFrame(facts))


def _by_metric(rows: pl.DataFrame, keys: pl.DataFrame, name: str, policy: Policy) -> pl.DataFrame:
    metric = METRICS[name]
    outputs = rows["output"]
    drops_its_own = name == "auto" and policy.extract is None
    if not drops_its_own and "think>" not in (policy.extract or ""):
        asks_for_tags = keys["expected"].str.contains("think>", literal=True)
        outputs = where(~sure(asks_for_tags), outputs, drop_thinking)
    found, timed_out = selected(outputs, field=policy.field, extract=policy.extract)
    if (field := policy.field) is not None:
        # Elsewhere a null is no answer, but it is the right one where null is expected.
        expects_null = sure(keys["expected"] == "null") & found.is_null()
        found = where(expects_null, outputs, lambda some: field_values(some, field, "null"), found)
    chosen = rows.with_columns(output=found)
    asked = chosen.hstack([keys["expected"]])

    def judge(some: pl.DataFrame) -> pl.DataFrame:
        return _judged(
            some.drop("expected").hstack(_keys(some["expected"], metric)), metric, policy
        )

    judged = _judged(chosen.hstack(keys), metric, policy)
    several = keys["several"] & found.is_not_null()
    as_lists = name != "regex"
    judged = patched(
        judged, several, lambda: judge_any(asked.filter(several), judge, as_lists=as_lists)
    )
    passed, answers, near, unscorable = judged
    absent = keys["absent"]
    if name == "auto":
        answers = where(absent, found, read_answers, answers)
    # An answer that is right, but not where it was asked for, fails only on format.
    misplaced = found.is_null() & outputs.is_not_null() & ~absent
    near = patched(
        near,
        misplaced,
        lambda: score(asked.with_columns(output=outputs).filter(misplaced), Policy())["passed"],
    )
    if timed_out.count() or absent.any():
        unscorable = unscorable.fill_null(timed_out).set(absent, Flag.NO_EXPECTED.value)
    return _scores(rows, passed, answers, sure(near), unscorable)


def _judged(rows: pl.DataFrame, metric: Metric, policy: Policy) -> pl.DataFrame:
    """`passed`, `answer`, `near` and `flag`, each row against one expected value."""
    judged = metric.judge(rows, policy.tolerance)
    passed = sure(judged["passed"])
    flags = judged.get_column("flag", default=None)
    flags = filled(None, rows.height, FLAG) if flags is None else flags
    if (is_near := metric.near) is None:
        near = judged["near"] & ~passed
    else:
        wrong = ~passed & rows["output"].is_not_null() & ~rows["absent"] & flags.is_null()
        answered = rows.with_columns(judged["answer"])
        near = patched(wrong, wrong, lambda: is_near(answered.filter(wrong), policy.tolerance))
    return pl.DataFrame({"passed": passed, "answer": judged["answer"], "near": near, "flag": flags})


def _by_function(
    trials: pl.DataFrame, function: Callable[..., Any], policy: Policy
) -> pl.DataFrame:
    if trials.is_empty() and not tag_names(trials):  # a stand-in for a side that has run out
        return pl.DataFrame(schema=SCORES)
    rows = _at_field(_rows(trials), policy.field)
    rows = rows.hstack(
        trials.select(n for n in trials.columns if n == "item" or n.startswith(TAG_PREFIX))
    )
    outputs = rows["output"]
    found, timed_out = selected(outputs, field=policy.field, extract=policy.extract)
    # Where the field or the pattern finds nothing, the function is given an empty answer.
    given = found.fill_null("").set(outputs.is_null() | timed_out.is_not_null(), None)
    value, passed, failure, flags = call_each(
        function, rows.with_columns(output=given), policy.columns
    )
    near, answers = filled(False, rows.height, pl.Boolean), failure.fill_null(read_answers(found))
    scores = _scores(rows, passed.fill_null(True), answers, near, flags.fill_null(timed_out))
    return scores.with_columns(value=value, passed=passed)


def _scores(
    rows: pl.DataFrame, passed: pl.Series, answers: pl.Series, near: pl.Series, flags: pl.Series
) -> pl.DataFrame:
    """Add the reason why a wrong output is wrong, and blank what was not scored."""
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
