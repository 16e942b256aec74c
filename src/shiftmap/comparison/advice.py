"""Advice for when answers seem to be misread: what to change so that they are scored rightly."""

import json
import shlex
from collections.abc import Iterator, Sequence

import polars as pl

from shiftmap.comparison.paired_scores import RunScores
from shiftmap.core.direction import direction_of
from shiftmap.core.options import Policy, flag_of
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import tag_column
from shiftmap.readers.columns import is_score
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.kinds.match import Match

_TRIALS_RESCORED = 100
_MOST_COLUMNS = 20
_READING = ("extract", "field", "answer_kind")
# Below this an alternative is no evidence of being the right one.
_PROMISING = 0.15
# One number with any words around it; and the signs of a pattern, in what is not a JSON object.
_FORMS = {"numeric": r"\A[^\d{\[]*\d[\d.,]*[^\d]*\z", "regex": r"\A(?:[^{].*)?[\\|^$*+?\[]"}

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
    tried = [*_list_other_scores(sides, policy)]
    tried += (attempt for run in runs for attempt in _try_alternatives(run, policy))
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


def _list_other_scores(sides: Sequence[RunScores], policy: Policy) -> Iterator[tuple[float, str]]:
    """Yield the best mean of each other score that the sources hold, and the option for it."""
    runs, without = [side.run for side in sides], _without(policy, "metric", *_READING)
    # A run that was made here takes no --scorer.
    for name in runs[0].scores if runs[0].info.kind == "imported" else ():
        if name == sides[0].scorer or not all(name in run.scores for run in runs):
            continue
        mean, named = max(_mean_of(run.scores[name]) for run in runs), direction_of(name)
        # A harm or a question's level may well be high.
        if named.way == "higher" if named else mean <= 1 or is_score(name):
            yield min(mean, 1.0), f"--scorer {shlex.quote(name)}{without}"


def _try_alternatives(run: Run, policy: Policy) -> Iterator[tuple[float, str]]:
    """Yield the share that passes under each other way of scoring, and the option for it."""
    if not run.has("output") or run.trials.is_empty():
        return
    batch, without = next(run.batches()), _without(policy, "scorer", *_READING)
    sample = batch.gather_every(max(batch.height // _TRIALS_RESCORED, 1))
    if run.has("expected") and (run.has("calls") or (sample["expected"] == "[]").all()):
        from shiftmap.scorers.kinds.tool_calls import ExpectedCalls

        for keys, is_lenient in (("", None), (",allow_extra=true", True)):
            scorer = ExpectedCalls(type="tool_calls", allow_extra=is_lenient)
            (scores,) = scorer.score_sides([sample], ScoringContext())
            yield _mean_of(scores), f"--metric tool_calls{keys}{without}"
    if _is_read_as_calls(run):
        return
    for metric in _list_fitting_metrics(sample["expected"]) if run.has("expected") else ():
        yield _try_metric(metric, sample, policy), f"--metric {metric}{without}"
    for tag in run.tags[:_MOST_COLUMNS]:
        trials = sample.with_columns(expected=pl.col(tag_column(tag)).cast(pl.String))
        option = f"--column {shlex.quote(f'expected={tag}')}"
        option += " with --metric auto" * bool(policy.metric and policy.metric != ("auto",))
        yield _try_metric("auto", trials, policy), option + without


def _list_fitting_metrics(expected: pl.Series) -> list[str]:
    """List the metrics that read these expected values whole, as `numeric` does not read JSON."""
    texts = expected.cast(pl.String).drop_nulls()
    fitting = (
        name for name, form in _FORMS.items() if texts.str.contains(form).sum() > len(texts) / 2
    )
    return ["auto", "contains", *fitting]


def _try_metric(metric: str, trials: pl.DataFrame, policy: Policy) -> float:
    """Find the share that passes, less the share that would with another item's expected value.

    The pattern `A` is found in any output that lists the choices, whichever it picks.
    """
    scorer = Match(type=metric, tolerance=policy.tolerance)
    if not (passing := _mean_of(scorer.match(trials))):
        return 0
    other = trials["expected"].shuffle(seed=0)
    mismatched = trials.with_columns(other).filter(other != trials["expected"])
    return passing - (_mean_of(scorer.match(mismatched)) if mismatched.height else 0)


def _without(policy: Policy, *names: str) -> str:
    """Name those of these options that were given, which a hint was tried without."""
    given = (name for name, value in policy.given(*names).items() if value)
    flags = [flag_of(name, Policy.model_fields[name]) for name in given]
    return f" without {' or '.join(flags)}" if flags else ""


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
