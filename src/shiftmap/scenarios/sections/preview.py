"""What a scenario would ask: a dry run."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from shiftmap.report.blocks import Block, Cell, Headline, Note, Table, Verbatim
from shiftmap.report.dry_run import Estimate, Preview, estimate_table
from shiftmap.report.result import Model
from shiftmap.report.wording import count, listing
from shiftmap.scenarios.sections.layout import transcript
from shiftmap.scenarios.sections.scorecard import Variant


class PlannedAxis(Model):
    name: str
    kind: Literal["nominal", "ordinal"]
    role: Literal["causal", "invariant"]
    levels: Sequence[str]


class MapPreview(Preview):
    scenario: str
    cases: int
    prompts: int
    fewest_calls: int = Field(description="To each target, if its answers never disagree.")
    most_calls: int
    axes: list[PlannedAxis]
    groups: list[str]
    samples: list[Variant] = Field(description="A baseline, and a variant for each axis.")
    runs: list[Estimate]

    def blocks(self) -> list[Block]:
        calls = count(self.most_calls, "call")
        if self.fewest_calls < self.most_calls:
            calls = f"{self.fewest_calls:,} to at most {calls}"
        size = f"{count(self.cases, 'case')} and {count(self.prompts, 'prompt')}"
        rows = [
            [Cell(text) for text in (it.name, it.kind, it.role, listing(it.levels, 8))]
            for it in self.axes
        ]
        footer = f"Groups: {listing(self.groups, 8)}" if self.groups else ""
        found: list[Block] = [
            Headline(f"Dry run: {self.scenario} has {size}, and would make {calls} a target."),
            *(Note(it.message, "unknown") for it in self.warnings),
            Table("", ("Axis", "Kind", "Role", "Levels"), rows, footer=footer),
            *([estimate_table(self.runs)] if self.runs else []),
        ]
        for number, it in enumerate(self.samples):
            repeated = number > 0 and it.system == self.samples[0].system
            shown = it.model_copy(update={"system": None}) if repeated else it
            found.append(Verbatim(it.variant or "original", transcript(shown)))
        return found
