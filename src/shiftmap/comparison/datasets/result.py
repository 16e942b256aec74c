"""The result of running a dataset: each run by itself, and any comparison between them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from shiftmap.comparison.datasets import sections as runs_layout
from shiftmap.comparison.result import Comparison, Comparisons, Scale
from shiftmap.core.run import Notice, RunStatus
from shiftmap.report.blocks import Block
from shiftmap.report.gate import RATES, WHOLE, slice_groups
from shiftmap.report.result import Check, Model, Result, Scope, Verdict


class Part(Model):
    """The score of some items, each the mean of its repeats."""

    items: int
    score: float | None = Field(description="Null when nothing was scored, or most calls failed.")
    interval: tuple[float, float] | None
    bounds: tuple[float, float] | None = Field(
        description="The score if failed calls had all been worst, and all best; null with none."
    )


class RunSlice(Part):
    column: str
    value: str


class RunSummary(Part):
    id: int | None
    label: str
    target: str | None
    simulated: bool
    project: str | None
    version: str | None
    status: RunStatus
    created_at: datetime | None
    commit: str | None
    settings: dict[str, Any]
    served_models: list[str]
    metric: str | None
    scale: Scale
    scored: int = Field(description="Items with a score.")
    calls: int = Field(description="Answers asked for, retries apart.")
    planned_calls: int | None
    errors: int = Field(description="Failed calls.")
    scorer_errors: int = Field(default=0, description="Answers on which the scorer failed.")
    failures: dict[str, int] = Field(description="The commonest errors, and their counts.")
    flags: dict[str, int] = Field(description="Answers that were more than right or wrong.")
    flaky: int | None = Field(description="Items whose repeats disagree; null without repeats.")
    cost: float | None = Field(description="US dollars in all; null when unknown.")
    means: dict[str, float | None] = Field(description="Of a call: latency, cost, tokens, length.")
    slices: list[RunSlice]
    unusable: Notice | None = Field(description="Why no requirement can pass.")


class DatasetRuns(Result):
    runs: list[RunSummary]
    comparison: Comparison | Comparisons | None = None
    # With requirements, --gate has something to go by although there is nothing to compare.
    has_requirements: bool = Field(default=False, exclude=True, repr=False)

    @property
    def verdict(self) -> Verdict | None:
        return self.comparison.verdict if self.comparison else None

    def blocks(self) -> list[Block]:
        return runs_layout.blocks(self)

    def checks(self) -> list[Check]:
        found = self.comparison.checks() if self.comparison else []
        # A comparison knows better what unreadable answers mean: on one side alone, a finding.
        found += [
            Check(name=run.label, status="unusable", reason=run.unusable.message)
            for run in self.runs
            if run.unusable and (run.status == "running" or not self.comparison)
        ]
        if not found:
            status: Literal["passed", "undecided"] = "passed"
            reason = "the run is usable"
            if not self.has_requirements:
                status, reason = "undecided", runs_layout.NOTHING_TO_GATE
            found.append(Check(name="overall", status=status, reason=reason))
        return found

    def scopes(self) -> list[Scope]:
        if self.comparison:
            return self.comparison.scopes()
        return [scope for run in self.runs for scope in _scopes(run)]


def _scopes(run: RunSummary) -> list[Scope]:
    scored = () if run.scale.graded else ("accuracy", "score")
    shares = frozenset({"error_rate", *RATES, *scored})

    def scope(subject: str, groups: tuple[str, ...], part: Part, **more: Any) -> Scope:
        score = None if run.unusable else part.score
        quantities = {"accuracy": score, "score": score, "items": part.items, **more}
        # Known names, so that they read as unmeasured and not as misspelt.
        quantities |= dict.fromkeys(("verdict", "delta", "p_value", "regressions", "improvements"))
        bounds = dict.fromkeys(("accuracy", "score"), part.bounds) if part.bounds else {}
        return Scope(subject, groups, quantities, shares, bounds)

    whole = {"flaky": run.flaky, "items": run.scored, **run.means}
    whole["errors"] = run.errors + run.scorer_errors
    whole["error_rate"] = run.errors / run.calls if run.calls else None
    found = [scope(run.label, (WHOLE,), run, **whole)]
    for it in run.slices:
        groups = slice_groups(it.column, it.value)
        found.append(scope(f"{run.label}, {groups[0]}", groups, it))
    return found
