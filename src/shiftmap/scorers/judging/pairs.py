"""Pairing two versions' trials, for scores that say which output of a pair is better."""

from dataclasses import replace

import polars as pl

from shiftmap.core.run import Run
from shiftmap.core.schema import FLAG, Flag

PREFERENCE = "preference"  # the type of the scorer, and its score's name without a criterion
# Beside `JUDGED_SCORES`: the output's score in each order, and whether it is the longer one.
PAIR_FACTS = {"as_first": pl.Float64(), "as_second": pl.Float64(), "is_longer": pl.Boolean()}


def is_preference(scores: pl.DataFrame) -> bool:
    """Tell whether scores are 1 for a win, 0.5 for a tie and 0 for a loss."""
    return "as_first" in scores.columns


def find_rivals(own: pl.DataFrame, other: pl.DataFrame) -> pl.Series:
    """Find the row in `other` that each trial faces, if any. An item's repeats pair in order."""
    unit = ["item", "variant"]
    place = pl.col("repeat").rank("ordinal").over(unit)
    own, other = (trials.select(*unit, place) for trials in (own, other))
    pairs = own.join(other.with_row_index(), [*unit, "repeat"], "left", maintain_order="left")
    return pairs["index"]


def mirror_scores(own: pl.DataFrame, rivals: pl.DataFrame) -> pl.DataFrame:
    """Give trials the opposite of their rivals' scores. Of their own, only "empty" is kept."""
    failed, empty = (
        pl.when(frame["flag"] == flag.value).then(pl.lit(flag.value, FLAG))
        for frame, flag in ((rivals, Flag.SCORER_FAILED), (own, Flag.EMPTY))
    )
    return rivals.select(
        value=1 - pl.col("value"),
        passed="passed",
        answer="answer",
        flag=pl.coalesce(failed, empty),
        as_first=1 - pl.col("as_second"),
        as_second=1 - pl.col("as_first"),
        is_longer=~pl.col("is_longer"),
    )


def face_baseline(baseline: Run, candidate: Run) -> Run:
    """Give the baseline its preferences against this candidate, as they differ with each."""
    names = [name for name, scores in candidate.scores.items() if is_preference(scores)]
    if not names:
        return baseline
    rows = find_rivals(baseline.trials, candidate.trials)
    faced = {
        name: mirror_scores(baseline.scores[name], take_rows(candidate.scores[name], rows))
        for name in names
    }
    return replace(baseline, scores={**baseline.scores, **faced})


def take_rows(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """Take rows by number, with a row of nulls for each null."""
    return frame.select(pl.all().gather(rows))
