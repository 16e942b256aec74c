"""The rows behind a result: one shape for `--items`, the item browser and MCP's paging."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

SIDES = ("a", "b")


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
