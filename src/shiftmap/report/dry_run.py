"""What a run would ask, and about what it would cost."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, computed_field

from shiftmap.report.blocks import Block, Cell, Headline, Note, Table, Verbatim
from shiftmap.report.result import Check, Result, ResultModel, Scope
from shiftmap.report.wording import count, dollars, shown_name


class Estimate(ResultModel):
    target: str
    label: str
    simulated: bool
    items: int
    calls: int = Field(description="The most that can be asked, retries apart.")
    input_tokens: int
    output_tokens: int
    cost: float | None = Field(description="US dollars; null when the price is unknown.")


class Sample(ResultModel):
    """The first request, as the model would get estimate."""

    label: str
    system: str | None
    input: str


class Preview(Result):
    dry_run: Literal[True] = True

    def checks(self) -> list[Check]:
        return [Check(name="dry run", status="unusable", reason="a dry run measures nothing")]

    def scopes(self) -> list[Scope]:
        return []


class DryRun(Preview):
    runs: list[Estimate]
    samples: list[Sample]
    outlook: Any = None  # how many items a verdict would take, where there is a comparison to plan

    @computed_field  # type: ignore[prop-decorator]
    @property
    def calls(self) -> int:
        return sum(run.calls for run in self.runs)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cost(self) -> float | None:
        return total_cost(self.runs)

    def notes(self) -> list[Block]:
        return [Note(notice.message, "unknown") for notice in self.warnings]

    def blocks(self) -> list[Block]:
        cost = "at an unknown price" if self.cost is None else f"for about {dollars(self.cost)}"
        found: list[Block] = [
            Headline(f"Dry run: this would make {count(self.calls, 'call')}, {cost}."),
            *([estimate_table(self.runs)] if self.runs else []),  # a local judge makes no call
            *self.notes(),
        ]
        for sample in self.samples:
            whose = f" ({sample.label})" if len(self.samples) > 1 else ""
            if sample.system:
                found.append(Verbatim(f"System prompt{whose}", sample.system))
            found.append(Verbatim(f"First request{whose}", sample.input))
        return found


def total_cost(estimates: Sequence[Estimate]) -> float | None:
    costs = [estimate.cost for estimate in estimates if estimate.cost is not None]
    return sum(costs) if len(costs) == len(estimates) else None


def estimate_table(estimates: Sequence[Estimate]) -> Table:
    rows = [
        [
            Cell(shown_name(estimate.label, estimate.simulated)),
            *(
                Cell(f"{n:,}")
                for n in (
                    estimate.items,
                    estimate.calls,
                    estimate.input_tokens,
                    estimate.output_tokens,
                )
            ),
            Cell(dollars(estimate.cost)),
        ]
        for estimate in estimates
    ]
    lengths = sorted({estimate.output_tokens // max(estimate.calls, 1) for estimate in estimates})
    footer = (
        f"Reckoned at four characters a token and {' or '.join(map(str, lengths))} tokens an answer"
        " (max_tokens, where it is set)."
    )
    if total_cost(estimates) is None:
        footer += " To give a price, add ,input_price=X,output_price=Y in dollars a million tokens."
    columns = ["Target", "Items", "Calls", "Tokens in", "Tokens out", "Cost"]
    return Table("", columns, rows, frozenset(range(1, 6)), footer)
