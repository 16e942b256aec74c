"""One state of a spec that is being edited, and what it would ask."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from shiftmap.builder.editing.comments import rewritten
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions
from shiftmap.pipeline import preview
from shiftmap.report.report import Report
from shiftmap.scenarios.job import MapJob
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.store.store import Store


@dataclass(frozen=True, eq=False)
class Draft:
    scenario: Scenario  # has the shape of a spec, though its parts may not agree yet
    opened: Scenario | None = None  # the text that it started from

    @classmethod
    def of_text(cls, text: str, place: str) -> "Draft":
        opened = Scenario.from_yaml(text, place)
        # Without the text's lines, which edits would make wrong, an error names its key.
        return cls(Scenario(**opened.to_dict()), opened)

    @cached_property
    def text(self) -> str:
        return rewritten(self.opened, self.scenario) if self.opened else self.scenario.to_yaml()

    @cached_property
    def checked(self) -> Report | Error:
        """The dry run, or the first thing that stands in its way."""
        try:
            return preview(
                MapJob(self.scenario, [], None, Store(), RunOptions(dry_run=True), Policy())
            )
        except Error as problem:
            return problem.with_traceback(None)

    @cached_property
    def prompts(self) -> pl.DataFrame:
        return self.scenario.prompts()

    def unworked(self) -> "Draft":
        """Without what was worked out, which is large and of no use to an undo history."""
        return Draft(self.scenario, self.opened)
