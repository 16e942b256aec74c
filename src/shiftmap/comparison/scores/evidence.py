"""Each item's further scores, as columns of the evidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from shiftmap.comparison.paired_scores import PairedScores, UnitScores
from shiftmap.core.direction import shorten_name
from shiftmap.report.evidence import SIDES, Evidence, score_facet, tag_facet


def with_further_scores(evidence: Evidence, further: Sequence[UnitScores]) -> Evidence:
    """Add `NAME_a` and, with two sides, `NAME_b` and a facet of which way each item moved."""
    index, facets = evidence.index, list(evidence.facets)
    for scores in further:
        name = shorten_name(scores.sides[0].scorer or "")
        columns = scores.units.rename({"item": "id"})
        keys = columns.columns
        for side, own in zip(SIDES, scores.sides, strict=False):
            values = scores.scale.from_unit(own.unit_means).round(12)
            column = pl.Series(tag_facet(f"{name}_{side}"), values, nan_to_null=True)
            columns = columns.with_columns(column)
        if isinstance(scores, PairedScores):
            moves = pl.Series(score_facet(name), ["fell", "level", "rose", None])
            signs = np.sign(scores.changes) * (-1 if scores.scale.lower_is_better else 1)
            columns = columns.with_columns(
                moves.gather(np.nan_to_num(signs + 1, nan=3).astype(int))
            )
            facets.append(moves.name)
        # A table's column is also a tag, which holds the first version's values as text.
        stale = {*columns.columns, *([] if name in facets else [tag_facet(name)])} - set(keys)
        index = index[[column for column in index.columns if column not in stale]]
        index = index.join(columns, on=keys, how="left", maintain_order="left")
    return replace(evidence, index=index, facets=list(dict.fromkeys(facets)))
