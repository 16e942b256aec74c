"""A judge's reasons for a run's scores, as a report shows them beside each output."""

import polars as pl

from shiftmap.comparison.paired_scores import RunScores
from shiftmap.core.direction import shorten_name
from shiftmap.core.schema import Flag
from shiftmap.scorers.several.named import list_further_scores


def count_judged(side: RunScores) -> int:
    """Count the outputs that a judge decided under this side's own score."""
    return side.scores["reason"].count() if "reason" in side.scores else 0


def list_judged_scores(side: RunScores) -> list[str]:
    """List those of a side's named scores that have a judge's reasons."""
    names = dict.fromkeys([side.scorer or "", *list_further_scores([side.run])[0]])
    return [name for name in names if "reason" in side.run.scores.get(name, ())]


def write_reasons(side: RunScores, rows: pl.Series) -> pl.Series:
    """Give these trials' reasons, with a line and a name for each if there are several scores."""
    names, lines = list_judged_scores(side), [pl.repeat(None, len(rows), dtype=pl.String)]
    for name in names:
        scores = side.run.scores[name][rows]
        failure = pl.when(scores["flag"] == Flag.SCORER_FAILED.value).then(scores["answer"])
        prefix = "" if names == [side.scorer] else f"{shorten_name(name)}: "
        lines.append(pl.lit(prefix) + pl.coalesce(scores["reason"], failure))
    joined = pl.concat_str(lines, separator="\n", ignore_nulls=True).replace("", None)
    return pl.select(reason=joined).to_series()
