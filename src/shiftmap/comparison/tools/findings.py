"""What a comparison finds in tools and their arguments."""

from typing import Literal

from pydantic import Field

from shiftmap.comparison.structure.findings import PartChange
from shiftmap.report.result import Verdict

ToolMeasure = Literal["called", "given", "chosen", "right"]
# Only these say which way is good, since only expected calls can.
DIRECTED = ("chosen", "right")


class ToolChange(PartChange):
    """A share of items in each version: for `refund`, `refund()` or `refund.amount`."""

    tool: str
    argument: str | None
    measure: ToolMeasure = Field(
        description="The tool is called, or chosen as often as expected; the argument is given, or"
        " is right. An argument counts on the items where both versions call its tool."
    )
    verdict: Verdict | Literal["changed"] = Field(  # type: ignore[assignment]
        description="A shift in use is `changed`, and fails no gate."
    )

    @property
    def title(self) -> str:
        return f"{'tool' if self.argument is None else 'argument'} {self.name}"

    @property
    def has_shifted(self) -> bool:
        return self.verdict in ("worse", "better", "changed")
