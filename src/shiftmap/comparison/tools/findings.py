"""What a comparison finds in tools and their arguments."""

from typing import Literal, NamedTuple

from pydantic import Field

from shiftmap.comparison.structure.findings import PartChange
from shiftmap.report.result import Verdict
from shiftmap.report.wording import excerpt, percent

ToolMeasure = Literal["called", "given", "chosen", "right", "type", "value", "larger"]
# Only these say which way is good, since only expected calls can.
DIRECTED = ("chosen", "right")
OF_VALUES = ("type", "value", "larger")

_PHRASES = {"chosen": "called as expected", "type": "of type", "value": "equal to"}
_PHRASES["larger"] = "the larger of the two"
_LONGEST_VALUE = 30


class ToolRow(NamedTuple):
    """What one row of the table of tools measures."""

    tool: str
    argument: str | None
    measure: ToolMeasure
    value: str | None = None

    @property
    def name(self) -> str:
        if self.argument is None:
            return self.tool + "()" * (self.measure == "chosen")
        return f"{self.tool}.{self.argument}"


class ToolChange(PartChange):
    """A share of items in each version: for `refund`, `refund()` or `refund.amount`."""

    tool: str
    argument: str | None
    measure: ToolMeasure = Field(
        description="The tool is called, or chosen as often as expected. The argument is right, is"
        " given, has a type or a value, or is larger than in the other version. An argument counts"
        " on the items where both versions call its tool."
    )
    value: str | None = Field(default=None, description="That type's name, or that value as JSON.")
    verdict: Verdict | Literal["changed"] = Field(  # type: ignore[assignment]
        description="A shift in use is `changed`, and fails no gate."
    )

    @property
    def title(self) -> str:
        return f"{'tool' if self.argument is None else 'argument'} {self.name}"

    @property
    def has_shifted(self) -> bool:
        return self.verdict in ("worse", "better", "changed")

    def describe(self) -> str:
        """Word the two shares, as in "called in 0% to 31% of items"."""
        shares = " to ".join(percent(share).replace(".0%", "%") for share in (self.a, self.b))
        value = f" {excerpt(self.value, _LONGEST_VALUE)}" if self.value else ""
        return f"{_PHRASES.get(self.measure, self.measure)}{value} in {shares} of items"
