"""Choosing the items that are most worth labelling."""

from collections.abc import Sequence

import polars as pl

from shiftmap.comparison.labels.strata import assign_strata
from shiftmap.comparison.paired_scores import PairedScores
from shiftmap.core.errors import Error

# With one label, nothing is known of how a stratum's items vary.
_FEWEST_IN_A_STRATUM = 2


def draw_items(
    pairs: Sequence[PairedScores], done: pl.DataFrame, count: int, seed: int
) -> pl.Series:
    """Draw up to `count` items at random within each pair's strata, but for those `done`.

    Every stratum is served first. Each further item then comes from the stratum that is furthest
    behind its share, so that a second draw evens out the first. Several pairs share their items,
    which therefore come at one rate.
    """
    lot = pl.col("item").hash(seed)
    turn = pl.int_range(1, pl.len() + 1).over("stratum")
    share = pl.len().over("stratum") * pl.col("density")
    queues = pl.concat(
        _list_items(scores)
        .with_columns(is_done=pl.col("item").is_in(_list_labelled(scores, done).implode()))
        .sort(~pl.col("is_done"), lot)
        .with_columns(turn=turn, lag=(turn - 0.5) / share if len(pairs) == 1 else 0)
        .filter(~pl.col("is_done"))
        for scores in pairs
    )
    needed = queues.filter(turn=1)["item"].n_unique()
    if count < needed:
        raise Error(
            f"these items fall into {needed} groups that each need a label",
            code="invalid_option",
            fix=f"give --count {needed} at the least; 50 or more tell much more",
        )
    ordered = queues.sort(pl.col("turn").clip(upper_bound=_FEWEST_IN_A_STRATUM + 1), "lag", lot)
    drawn = ordered["item"].unique(maintain_order=True).head(count)
    # In an order that says nothing of the strata, so that any part of a sheet is a fair sample.
    return drawn.gather(drawn.hash(seed + 1).arg_sort())


def _list_labelled(scores: PairedScores, labels: pl.DataFrame) -> pl.Series:
    """List the items that a frame of `LABELS` has settled for both of these versions."""
    of_pair = labels.filter(pl.col("version").is_in([side.run.label for side in scores.sides]))
    return of_pair.filter(pl.col("against").is_not_null() | pl.col("item").is_duplicated())["item"]


def _list_items(scores: PairedScores) -> pl.DataFrame:
    """List the items that need a label, each with its `stratum` and that one's `density`."""
    strata = assign_strata(scores)
    items = scores.units.select("item", stratum=strata.codes).filter(pl.col("stratum") >= 0)
    densities = pl.Series([kind.density for kind in strata.kinds], dtype=pl.Float64)
    return items.with_columns(density=densities.gather(items["stratum"]))
