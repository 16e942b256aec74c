"""The list of stored runs."""

from datetime import datetime

from pydantic import Field

from shiftmap.core.run import RunKind, RunStatus
from shiftmap.evaluation.sections.trend import Trend
from shiftmap.report.blocks import Block, Cell, Headline, Note, Table
from shiftmap.report.result import Check, Model, Result, Scope
from shiftmap.report.wording import (
    calls_made,
    count,
    dollars,
    excerpt,
    local_time,
    number,
    percent,
    shown_name,
)

_STATUS_WORDS = {"running": "unfinished", "stopped_early": "stopped early", "finished": ""}


class StoredRun(Model):
    id: int
    kind: RunKind
    label: str
    target: str | None
    simulated: bool
    source: str | None
    project: str | None
    version: str | None
    pins: list[str]
    status: RunStatus = Field(description="A run that was killed or cut short stays 'running'.")
    created_at: datetime
    commit: str | None
    calls: int
    planned_calls: int | None
    errors: int
    cost: float | None
    metric: str | None
    score: float | None = Field(description="Null when unfinished, or when most calls failed.")
    graded: bool


class History(Result):
    store: str
    runs: list[StoredRun]
    more: bool = Field(description="Whether older runs were left out.")
    trends: list[Trend] = Field([], description="Of the evaluations that ran last.")

    def blocks(self) -> list[Block]:
        if not self.runs:
            return [
                Headline(f"No runs were found in {self.store}."),
                Note("`shiftmap run` adds one."),
            ]
        rows = [cells(run) for run in self.runs]
        columns = [name for name in rows[0] if any(row[name] for row in rows)]
        numbers = ("Run", "Calls", "Failed", "Score", "Cost")
        table = Table(
            "",
            columns,
            [[Cell(row[name]) for name in columns] for row in rows],
            frozenset(at for at, name in enumerate(columns) if name in numbers),
            "--limit shows older runs." if self.more else "",
        )
        amount = count(len(self.runs), "run")
        return [
            Headline(f"{f'The newest {amount}' if self.more else amount} in {self.store}."),
            table,
            *(block for it in self.trends for block in it.blocks()),
        ]

    def checks(self) -> list[Check]:
        return []

    def scopes(self) -> list[Scope]:
        return []


def cells(run: StoredRun) -> dict[str, str]:
    notes = [_STATUS_WORDS[run.status], *(f"pinned as {name}" for name in run.pins)]
    return {
        "Run": str(run.id),
        "When": local_time(run.created_at),
        "Project": excerpt(run.project or "", 24),
        "Version": excerpt(run.version or "", 24),
        "Source": excerpt(run.source or "", 30),
        "Target": shown_name(run.label, run.simulated),
        "Calls": calls_made(run.calls, run.planned_calls),
        "Failed": f"{run.errors:,}" if run.errors else "",
        "Score": "" if run.score is None else (number if run.graded else percent)(run.score),
        "Cost": dollars(run.cost) if run.cost else "",
        "Note": ", ".join(filter(None, notes)),
    }
