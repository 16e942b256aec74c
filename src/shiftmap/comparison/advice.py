"""Advice for when answers seem to be misread: what to change so that they are scored rightly."""

import json
import shlex
from collections.abc import Iterator, Sequence

import polars as pl

from shiftmap.comparison.paired_scores import RunScores
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import tag_column
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.kinds.match import Match

_TRIALS_RESCORED = 100
_MOST_COLUMNS = 20
# Below this an alternative is no evidence of being the right one.
_PROMISING = 0.15

_TRIALS_SEARCHED = 2000
# Each part has a word and no full stop within it, unlike those of 1/2, 03/04/2020, N/A, m/s and
# src/app.py.
_PART = r"(?:[^/|.\n\[{]|\. )*\p{L}{2}(?:[^/|.\n]|\. )*\.?"
_PARTED = rf"\A{_PART}(?:[/|]{_PART})+\z"
_FEWEST_TRIALS = 3
# So many right answers counted as wrong in both versions could hide a drop beyond the margin.
_LEAST_SHARE = 0.05

WITHOUT_EXPECTED = (
    "Name their column with --column expected=NAME, or score with your own function:"
    " --metric python:FILE.py:FUNCTION."
    " For open-ended text, give --judge openai:MODEL --criterion 'is helpful'."
)


def suggest_fix(sides: Sequence[RunScores], policy: Policy) -> str:
    """Name the column, metric or scorer under which the most answers would pass."""
    if any("reason" in side.scores.columns for side in sides):
        return "Read the judge's reasons. A criterion must say what a good output does."
    runs = [side.run for side in sides]
    tried = [attempt for side in sides for attempt in _try_alternatives(side, policy)]
    passing, option = max(tried, key=lambda attempt: attempt[0], default=(0.0, ""))
    if passing >= _PROMISING:
        return f"Try {option}."
    if not all(run.has("expected") for run in runs) and runs[0].has("output"):
        return WITHOUT_EXPECTED
    if _is_read_as_calls(runs[0]):
        return "Check that the expected calls name the tools and arguments that the model has."
    if not runs[0].has("output"):
        return "Check the score column, --scale and --lower-is-better."
    return "Check the expected column, or say where the answer is with --extract or --field."


def find_unlisted_aliases(sides: Sequence[RunScores]) -> Notice | None:
    """Say so if expected values seem to hold several answers, parted by a slash or a bar.

    The sign is that the baseline answers with one part, and no version with the whole. That may
    also be a model which gives half of `TCP/IP`, so the parts are never accepted unasked.
    """
    name = (sides[0].scorer or "").partition(" (")[0]
    if name not in ("auto", "normalized", "exact", "contains"):
        return None
    if not all(side.run.has("expected") and side.run.has("output") for side in sides):
        return None
    parted = [_find_parted_trials(side) for side in sides]
    fewest = max(_FEWEST_TRIALS, _LEAST_SHARE * min(sides[0].run.trials.height, _TRIALS_SEARCHED))
    if parted[0].height < fewest or any(side["passed"].sum() > side.height / 5 for side in parted):
        return None
    missed = parted[0].filter(~pl.col("passed"))
    lists = [_as_list(expected) for expected in missed["expected"]]
    listed = missed.with_columns(expected=pl.Series(lists, dtype=pl.String))
    matched = Match(type="auto").match(listed)["passed"].fill_null(False)
    if matched.sum() < fewest:
        return None
    example = missed.filter(matched)["expected"][0]
    return Notice(
        "unlisted_aliases",
        f"expected values such as {example[:80]!r} seem to hold several acceptable answers, parted"
        f" by {'/' if '/' in example else '|'!r}, and an output that gives one counts as wrong."
        f" Write each as a JSON list: {_as_list(example)[:120]}.",
    )


def _try_alternatives(side: RunScores, policy: Policy) -> Iterator[tuple[float, str]]:
    """Yield the share that passes under each other way of scoring, and the option for it."""
    run = side.run
    for name, scores in run.scores.items():
        if name != side.scorer:
            yield min(_mean_of(scores), 1.0), f"--scorer {shlex.quote(name)}"
    if not run.has("output") or run.trials.is_empty():
        return
    sample = next(run.batches()).head(_TRIALS_RESCORED)
    if run.has("expected") and (run.has("calls") or (sample["expected"] == "[]").all()):
        from shiftmap.scorers.kinds.tool_calls import ExpectedCalls

        for keys, is_lenient in (("", None), (",allow_extra=true", True)):
            scorer = ExpectedCalls(type="tool_calls", allow_extra=is_lenient)
            (scores,) = scorer.score_sides([sample], ScoringContext())
            yield _mean_of(scores), f"--metric tool_calls{keys}"
    if _is_read_as_calls(run):
        return
    if run.has("expected"):
        overridden = " without --extract or --field" if policy.extract or policy.field else ""
        for metric in ("auto", "contains", "numeric", "regex"):
            scores = Match(type=metric, tolerance=policy.tolerance).match(sample)
            yield _mean_of(scores), f"--metric {metric}{overridden}"
    for tag in run.tags[:_MOST_COLUMNS]:
        trials = sample.with_columns(expected=pl.col(tag_column(tag)).cast(pl.String))
        scores = Match(type="auto", tolerance=policy.tolerance).match(trials)
        yield _mean_of(scores), f"--column {shlex.quote(f'expected={tag}')}"


def _is_read_as_calls(run: Run) -> bool:
    return bool(run.info.answers and "calls" in run.info.answers.kinds)


def _mean_of(scores: pl.DataFrame) -> float:
    return float(scores.select(pl.col("value").fill_null(0).mean()).item() or 0)


def _find_parted_trials(side: RunScores) -> pl.DataFrame:
    run, height = side.run, side.run.trials.height
    # Of text that is on disk, only the start is read again.
    step = 1 if run.text is not None else max(height // _TRIALS_SEARCHED, 1)
    rows = pl.int_range(0, height, step, eager=True).head(_TRIALS_SEARCHED)
    passed = side.scores["value"][rows] == 1
    trials = run.text_at(rows).with_columns(passed=passed)
    return trials.filter(pl.col("expected").cast(pl.String).str.contains(_PARTED))


def _as_list(expected: str) -> str:
    parts = [part.strip() for part in expected.replace("|", "/").split("/")]
    return json.dumps(parts, ensure_ascii=False)
