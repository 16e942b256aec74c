"""The rows behind a result: one shape for `--items`, the item browser and MCP's paging."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from shiftmap.core.schema import tag_column

SIDES = ("a", "b")

_OWN_COLUMNS = {
    *("id", "variant", "version", "delta", "change", "kind", "outcome", "failed", "ambiguous"),
    *("input", "input_b", "expected", "note"),
    *(
        f"{name}_{side}"
        for name in ("score", "flag", "output", "answer", "error")
        for side in SIDES
    ),
}


def tag_facet(tag: str) -> str:
    """A tag's column in the evidence: its own name, unless one of ours has that."""
    return tag_column(tag) if tag in _OWN_COLUMNS else tag


@dataclass(frozen=True, eq=False)
class Evidence:
    """One row for each item, most telling first.

    `index` is light: `id`, `score_a` (and `score_b`, with two sides) as numbers that are null when
    unscored, and each of `facets` as text, which is what a block's `Link` selects on.

    `details` fetches the text of chosen row numbers, in their order: `input`, `expected`, `note`,
    and for each side the repeats as lists of equal length: `outputs_a`, `answers_a`, `values_a`
    and `errors_a`. With two sides it also has `input_b`, null unless B was asked differently.
    """

    labels: Sequence[str]  # of the one or two sides
    index: pl.DataFrame
    facets: Sequence[str]
    details: Callable[[pl.Series], pl.DataFrame]

    @property
    def sides(self) -> Sequence[str]:
        return SIDES[: len(self.labels)]


def stacked(parts: Sequence[Evidence]) -> Evidence:
    """Several comparisons with one baseline as one, told apart by the facet `version`."""
    indexes = [part.index.with_columns(version=pl.lit(part.labels[1])) for part in parts]
    origins = pl.concat(
        index.select(part=pl.lit(number), row=pl.int_range(pl.len()))
        for number, index in enumerate(indexes)
    )

    def details(rows: pl.Series) -> pl.DataFrame:
        wanted = origins[rows].with_row_index("position")
        found = [
            part.details(own["row"]).with_columns(own["position"])
            for number, part in enumerate(parts)
            for own in [wanted.filter(part=number)]
        ]
        return pl.concat(found).sort("position").drop("position")

    facets = dict.fromkeys(["version", *(facet for part in parts for facet in part.facets)])
    labels = [parts[0].labels[0], "candidate"]
    return Evidence(labels, pl.concat(indexes, how="diagonal"), list(facets), details)
