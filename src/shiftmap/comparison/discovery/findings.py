"""What the search for worse groups finds."""

from typing import Literal

from pydantic import Field

from shiftmap.report.result import PValue, ResultModel

# From the plainest to the least plain.
GroupKind = Literal[
    "column", "expected", "language", "script", "form", "word", "size", "phrase", "topic"
]


class DiscoveredGroup(ResultModel):
    """Items that have something in common and got worse, more than the rest did."""

    description: str
    kind: GroupKind
    score: str | None = Field(description="The name of a further score; null for the first.")
    items: int
    score_a: float
    score_b: float
    delta: float
    p_value: PValue = Field(description="Corrected for the whole search.")
    regressions: int
    regression_share: float = Field(description="Its share of all regressions.")
    had_more_to_lose: bool = Field(
        description="A's higher scores here explain most of why it fell more than the rest."
    )
    why: str | None = Field(default=None, description="What its regressed outputs have in common.")
    examples: list[str] = Field(description="The inputs of the first `ids`.")
    ids: list[str] = Field(description="The largest falls first; at most 1,000 or --max-listed.")


def name_group_facet(place: int) -> str:
    """Name the column of the evidence that marks the items of the group in this place."""
    return f"discovered_{place + 1}"
