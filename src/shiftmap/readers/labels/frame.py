"""People's labels, in the form that the analysis takes them."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from shiftmap.core.run import Notice

# "pass_fail" is written in words, so 1 is good. A "number" is as it was written.
LabelKind = Literal["pass_fail", "number", "winner"]

LABELS = pl.Schema(
    {
        "item": pl.String(),  # it may be one that the runs lack
        "version": pl.String(),  # a run's label
        "repeat": pl.UInt32(),  # the one that a sheet showed; otherwise null
        "against": pl.String(),  # for a winner, the version that lost or tied; otherwise null
        "label": pl.Float64(),  # for a winner, 1 or else 0.5 for a tie
    }
)


@dataclass(frozen=True, eq=False)
class Labels:
    """One label for each labelled item and version, or one winner for each item and pair."""

    frame: pl.DataFrame
    kind: LabelKind
    notices: tuple[Notice, ...] = ()
    follows_scores: bool = False  # some were drawn more densely where a scorer saw a change
