"""Counting flagged outputs as right, and what to tell a user when that decides a result."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from shiftmap.core.run import Run
from shiftmap.core.schema import Flag
from shiftmap.report.wording import count

HOW_TO_SETTLE = (
    "Read them in --items items.csv. Then set --answer-kind, say where the answer is with"
    " --extract or --field, or score with your own function: --metric python:FILE.py:FUNCTION."
)
ASK_A_JUDGE = "Or let a model decide them, with --judge openai:MODEL."
ASK_PEOPLE = "To let people, make a sheet with `shiftmap label`."


def count_flagged(runs: Sequence[Run], flag: Flag) -> int:
    """Count the scores that have this flag, under any scorer."""
    columns = (scores["flag"] for run in runs for scores in run.scores.values() if "flag" in scores)
    return sum(int((flags == flag.value).sum()) for flags in columns if flags.count())


def describe_unsure(runs: Sequence[Run], question: str) -> str:
    """Say that these runs' unsure outputs leave a question open, and what to do about it."""
    outputs = count(count_flagged(runs, Flag.UNSURE), "output")
    return f"{outputs} may be right or wrong, which leaves open whether {question}. {HOW_TO_SETTLE}"


def forgive(run: Run, flag: Flag) -> Run:
    """Copy a run, with the outputs that have this flag scored as right."""
    return replace(run, scores={name: _forgive(frame, flag) for name, frame in run.scores.items()})


def _forgive(scores: pl.DataFrame, flag: Flag) -> pl.DataFrame:
    if "flag" not in scores or not (flagged := scores["flag"].eq_missing(flag.value)).any():
        return scores
    return scores.with_columns(
        value=pl.when(flagged).then(1.0).otherwise("value"),
        passed=pl.col("passed") | flagged,
        flag=pl.when(~flagged).then("flag"),
    )
