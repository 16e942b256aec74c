"""How three or more versions stand against the best of them."""

from typing import Literal

from pydantic import Field

from shiftmap.report.result import ResultModel

Expense = Literal["cost", "latency"]


class RankedVersion(ResultModel):
    """One version against the best. The best is tied with itself."""

    label: str
    tied_with_best: bool | None = Field(
        description="Its first score cannot be told from the best's. Null if the data cannot say."
    )
    no_worse: bool = Field(description="It is shown to be no worse than the best, in every way.")
    obstacle: str | None = Field(description="What keeps it from being `noWorse`, in words.")


class Ranking(ResultModel):
    """The best version on the first score, and the cheapest that is shown to be no worse."""

    best: str
    passed_over: list[str] = Field(description="Those that score better, but on unusable data.")
    cheapest: str | None = Field(description="Of those that are `noWorse`; it may be the best.")
    cheapest_by: Expense | None = Field(description="Latency stands in where costs do not differ.")
    alpha: float = Field(description="The error rate of each test, shared out over all pairs.")
    versions: list[RankedVersion] = Field(description="The baseline, then each comparison's `b`.")
