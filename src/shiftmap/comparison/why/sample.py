"""A bounded sample of units, with the one output of each version that shows a change best."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from shiftmap.comparison.paired_scores import PairedScores, RunScores
from shiftmap.stats.tally import Booleans, Integers

# Enough for a share to be known within a few points.
_MOST_OTHERS = 200


@dataclass(frozen=True)
class UnitSample:
    """Some of a group's units, by what happened to them."""

    regressed: Integers
    improved: Integers
    others: Integers  # they did not fall, and B does not have the worst score
    regressions: int  # in the whole group
    improvements: int
    held_up: int

    @classmethod
    def draw(cls, scores: PairedScores, among: Booleans, lots: Integers, most: int) -> "UnitSample":
        """Take the units with the lowest `lots`, which must not depend on the order of the rows."""

        def take(mask: Booleans, most: int) -> Integers:
            units = np.flatnonzero(mask)
            if units.size > most:
                units = units[np.argpartition(lots[units], most)[:most]]
            return units[np.argsort(lots[units])]

        down, up = among & (scores.changes < 0), among & (scores.changes > 0)
        others = among & (scores.changes >= 0) & (scores.b.unit_means > 0)
        drawn = take(down, most), take(up, _MOST_OTHERS), take(others, _MOST_OTHERS)
        return cls(*drawn, int(down.sum()), int(up.sum()), int(others.sum()))


def read_outputs(scores: PairedScores, units: Integers) -> list[pl.DataFrame]:
    """Read a trial of each of these ascending units, for A and for B.

    Of repeats, the side that scored lower gives its worst, and the other its best.
    """
    changes = scores.changes
    return [_read_side(scores.a, units, changes > 0), _read_side(scores.b, units, changes < 0)]


def _read_side(side: RunScores, units: Integers, is_lower: Booleans) -> pl.DataFrame:
    rows = owners = units
    if (codes := side.groups.codes) is not None:
        rows = np.flatnonzero(np.isin(codes, units, kind="table") & ~np.isnan(side.values))
        owners = codes[rows]
    chosen = pl.Series(rows, dtype=pl.UInt32)
    trials = side.run.text_at(chosen).cast(pl.String)
    trials = trials.with_columns(
        pl.col("output").fill_null(""),
        unit=owners,
        order=np.where(is_lower[owners], 1, -1) * side.values[rows],
        flag=side.scores["flag"][chosen].cast(pl.String),
        answer=pl.lit(None, pl.String) if side.answers is None else side.answers[chosen],
        finish=side.run.trials["finish"][chosen] if side.run.has("finish") else None,
    )
    if codes is None:
        return trials
    # A hash breaks ties, as the order of the text would favour blank outputs.
    trials = trials.sort("unit", "order", pl.col("output").hash(), "flag", "finish")
    return trials.unique("unit", keep="first", maintain_order=True)
