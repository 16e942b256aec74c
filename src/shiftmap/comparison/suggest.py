"""When nothing could be read: find the column, metric or scorer that would work."""

import shlex
from collections.abc import Iterator, Sequence

import polars as pl

from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.core.schema import tag_column
from shiftmap.scorers.kinds.match import Match

NAME_EXPECTED = "Name their column with --column expected=NAME, or score with your own --metric."

_SAMPLE_TRIALS = 100
_MOST_COLUMNS = 20
# Below this an alternative is no evidence of being the right one.
_PROMISING = 0.15


def suggestion(runs: Sequence[Run], policy: Policy) -> str:
    tried = [attempt for run in runs for attempt in _alternatives(run, policy)]
    passing, option = max(tried, key=lambda attempt: attempt[0], default=(0.0, ""))
    if passing >= _PROMISING:
        return f"Try {option}."
    if not all(run.has("expected") for run in runs) and runs[0].has("output"):
        return NAME_EXPECTED
    if not runs[0].has("output"):
        return "Check the score column, --scale and --lower-is-better."
    return "Check the expected column, or say where the answer is with --extract or --field."


def _alternatives(run: Run, policy: Policy) -> Iterator[tuple[float, str]]:
    for name, scores in run.scores.items():
        if name != run.info.scorer:
            yield min(_mean(scores), 1.0), f"--scorer {shlex.quote(name)}"
    if not run.has("output") or run.trials.is_empty():
        return
    sample = next(run.batches()).head(_SAMPLE_TRIALS)
    if run.has("expected"):
        overridden = " without --extract or --field" if policy.extract or policy.field else ""
        for metric in ("auto", "contains", "numeric", "regex"):
            scores = Match(type=metric, tolerance=policy.tolerance).match(sample)
            yield _mean(scores), f"--metric {metric}{overridden}"
    for tag in run.tags[:_MOST_COLUMNS]:
        trials = sample.with_columns(expected=pl.col(tag_column(tag)).cast(pl.String))
        scores = Match(type="auto", tolerance=policy.tolerance).match(trials)
        yield _mean(scores), f"--column {shlex.quote(f'expected={tag}')}"


def _mean(scores: pl.DataFrame) -> float:
    return float(scores.select(pl.col("value").fill_null(0).mean()).item() or 0)
