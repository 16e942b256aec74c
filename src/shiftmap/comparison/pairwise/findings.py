"""What a judge preferred, and how far it can be trusted."""

from typing import Self

import polars as pl
from pydantic import Field

from shiftmap.core.run import Notice
from shiftmap.report.result import ResultModel
from shiftmap.report.wording import count


class PairwiseTally(ResultModel):
    """Pairs of outputs, counted by what became of B's. With repeats, an item has several."""

    wins: int
    ties: int = Field(description="With the identical and the inconsistent pairs.")
    losses: int
    win_rate: float | None = Field(description="A tie counts as half a win.")
    identical: int = Field(description="Ties that the judge was not asked about.")
    judged: int = Field(description="Pairs with the judge's verdict in both orders.")
    inconsistent: int = Field(description="Those whose verdict changed with the order.")
    first_both_times: int = Field(description="Those in which it chose whichever came first.")
    second_both_times: int
    first_win_rate: float | None = Field(
        description="Of verdicts that name a winner, those for the first; 0.5 is no position bias."
    )
    longer_win_rate: float | None = Field(
        description="Of wins and losses between outputs of unequal length, those for the longer."
    )

    @classmethod
    def of(cls, scores: pl.DataFrame) -> Self:
        """Count B's scores, as the `Preference` scorer gives them."""
        value, first, second = pl.col("value"), pl.col("as_first"), pl.col("as_second")
        firsts_scores = pl.concat([first, 1 - second])
        is_decided = first.is_not_null() & (value != 0.5)
        counts = scores.drop_nulls("value").select(
            wins=(value == 1).sum(),
            ties=(value == 0.5).sum(),
            losses=(value == 0).sum(),
            win_rate=value.mean(),
            identical=(first.is_null() & (value == 0.5)).sum(),
            judged=first.count(),
            inconsistent=(first != second).sum(),
            first_both_times=(first - second == 1).sum(),
            second_both_times=(second - first == 1).sum(),
            first_win_rate=firsts_scores.filter(firsts_scores != 0.5).mean(),
            longer_win_rate=(pl.col("is_longer") == (value == 1)).filter(is_decided).mean(),
        )
        return cls(**counts.row(0, named=True))

    def describe(self) -> str:
        losses = f"{self.losses:,} {'loss' if self.losses == 1 else 'losses'}"
        return f"{count(self.wins, 'win')}, {count(self.ties, 'tie')} and {losses}"

    def find_doubt(self) -> Notice | None:
        """Say so if the judge mostly contradicts itself, as its ties would pass for "no worse"."""
        if 2 * self.inconsistent <= self.judged:
            return None
        return Notice(
            "inconsistent_judge",
            f"the judge contradicted itself on {self.inconsistent:,} of"
            f" {count(self.judged, 'differing pair')} when their order was swapped. Use a stronger"
            " --judge, or say in --criterion what makes an output better.",
        )
