"""Answers that have no score in another tool's log: by a scorer's fault, or on purpose."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from shiftmap.core.run import Run
from shiftmap.core.schema import FLAG, Flag

# The reason given for a scorer that returned nothing and reported no fault.
DECLINED = "it gave no score"


def flag_unscored(scores: pl.DataFrame, reasons: pl.Series, excluded: pl.Series) -> pl.DataFrame:
    """Flag the trials that were excluded, and those with a reason for their scorer's failure."""
    failed = reasons.is_not_null() & ~excluded
    flag = pl.when(excluded).then(pl.lit(Flag.EXCLUDED.value, FLAG))
    return scores.with_columns(
        flag=flag.when(failed).then(pl.lit(Flag.SCORER_FAILED.value, FLAG)),
        answer=pl.when(failed).then(reasons),
    )


def exclude_declined(runs: Sequence[Run]) -> list[Run]:
    """Exclude the items that the scorer declined in every version, since it is not meant for them.

    What it declined in only some may be just their worst answers, and so stays its failure.
    """
    frames = [run.scores[run.info.scorer or ""] for run in runs]
    if not all("flag" in frame.columns and frame["flag"].count() for frame in frames):
        return list(runs)
    is_declined = pl.col("flag").eq_missing(Flag.SCORER_FAILED.value) & (
        pl.col("answer").eq_missing(DECLINED)
    )
    trials = [
        frame.with_columns(run.trials["item"]) for run, frame in zip(runs, frames, strict=True)
    ]
    by_item = pl.concat(rows.select("item", declined=is_declined) for rows in trials)
    items = by_item.group_by("item").agg(pl.col("declined").all()).filter("declined")["item"]
    left_out = pl.col("item").is_in(items.implode())
    changes = {
        "flag": pl.when(left_out).then(pl.lit(Flag.EXCLUDED.value, FLAG)).otherwise("flag"),
        "answer": pl.when(~left_out).then("answer"),
    }
    return [
        replace(
            run,
            scores={**run.scores, run.info.scorer or "": rows.with_columns(**changes).drop("item")},
        )
        for run, rows in zip(runs, trials, strict=True)
    ]
