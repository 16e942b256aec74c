"""Noticing expected values that hold several acceptable answers, parted by a slash or a bar."""

import json
from collections.abc import Sequence

import polars as pl

from shiftmap.core.run import Notice, Run
from shiftmap.scorers.kinds.match import Match

_SAMPLE_TRIALS = 2000
# Each part has a word and no full stop within it, unlike those of 1/2, 03/04/2020, N/A, m/s and
# src/app.py.
_PART = r"(?:[^/|.\n\[{]|\. )*\p{L}{2}(?:[^/|.\n]|\. )*\.?"
_PARTED = rf"\A{_PART}(?:[/|]{_PART})+\z"
_FEWEST_TRIALS = 3
# So many right answers counted as wrong in both versions could hide a drop beyond the margin.
_LEAST_SHARE = 0.05


def find_unlisted_aliases(runs: Sequence[Run]) -> Notice | None:
    """Say so if the baseline answers such values with one part, and no version with the whole.

    That may also be a model which gives half of `TCP/IP`, so the parts are never accepted unasked.
    """
    baseline = runs[0]
    name = (baseline.info.scorer or "").partition(" (")[0]
    if name not in ("auto", "normalized", "exact", "contains"):
        return None
    if not all(run.has("expected") and run.has("output") for run in runs):
        return None
    parted = [_parted_trials(run) for run in runs]
    fewest = max(_FEWEST_TRIALS, _LEAST_SHARE * min(baseline.trials.height, _SAMPLE_TRIALS))
    if parted[0].height < fewest or any(side["passed"].sum() > side.height / 5 for side in parted):
        return None
    missed = parted[0].filter(~pl.col("passed"))
    lists = [_as_list(expected) for expected in missed["expected"]]
    retried = Match(type="auto").match(
        missed.with_columns(expected=pl.Series(lists, dtype=pl.String))
    )
    matched = retried["passed"].fill_null(False)
    if matched.sum() < fewest:
        return None
    example = missed.filter(matched)["expected"][0]
    return Notice(
        "unlisted_aliases",
        f"expected values such as {example[:80]!r} seem to hold several acceptable answers, parted"
        f" by {'/' if '/' in example else '|'!r}, and an output that gives one counts as wrong."
        f" Write each as a JSON list: {_as_list(example)[:120]}.",
    )


def _parted_trials(run: Run) -> pl.DataFrame:
    height = run.trials.height
    # Of text that is on disk, only the start is read again.
    step = 1 if run.text is not None else max(height // _SAMPLE_TRIALS, 1)
    rows = pl.int_range(0, height, step, eager=True).head(_SAMPLE_TRIALS)
    passed = run.scores[run.info.scorer or ""]["value"][rows] == 1
    trials = run.text_at(rows).with_columns(passed=passed)
    return trials.filter(pl.col("expected").cast(pl.String).str.contains(_PARTED))


def _as_list(expected: str) -> str:
    parts = [part.strip() for part in expected.replace("|", "/").split("/")]
    return json.dumps(parts, ensure_ascii=False)
