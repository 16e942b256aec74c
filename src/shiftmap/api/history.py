"""Listing stored runs, and reporting on them again without a call."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from shiftmap.comparison.datasets.job import report_on
from shiftmap.comparison.early_stop.result import EarlyStopRecord
from shiftmap.comparison.run_refs import (
    refuse_choice_of_baseline,
    resolve_baseline,
    resolve_ref,
    tell_runs_apart,
)
from shiftmap.core.data_quality import too_many_failed
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance, Run, RunKind, RunStatus
from shiftmap.core.tasks import Task
from shiftmap.evaluation.sections.trend import Trend, is_graded
from shiftmap.evaluation.trends import load_trend_points, load_trends
from shiftmap.report.blocks import Block, Cell, Headline, Note, Table
from shiftmap.report.report import Report
from shiftmap.report.result import Check, Result, ResultModel, Scope
from shiftmap.report.wording import (
    calls_made,
    count,
    dollars,
    excerpt,
    local_time,
    number,
    percent,
    shorten_names,
    shown_name,
)
from shiftmap.store.evaluations import Evaluations
from shiftmap.store.store import Pin, RunTotals, Store, StoreLike, open_store

_STATUS_WORDS = {"running": "unfinished", "stopped_early": "stopped early", "finished": ""}
# Beside the list of runs. `trends` gives more.
_TRENDS, _POINTS = 3, 10


class StoredRun(ResultModel):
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
    means: dict[str, float] = Field({}, description="Of an evaluation's graded assertions.")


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
        rows = tabulate_runs(self.runs)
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
            *(block for trend in self.trends for block in trend.blocks()),
        ]

    def checks(self) -> list[Check]:
        return []

    def scopes(self) -> list[Scope]:
        return []


def history(
    store: StoreLike = None,
    *,
    project: str | None = None,
    version: str | None = None,
    limit: int = 20,
) -> Report:
    """List stored runs, newest first, with the trends of the evaluations that ran last."""
    store = open_store(store)
    infos = store.find(project=project, version=version, limit=limit + 1)
    tallies = store.tallies([info.id for info in infos if info.id])
    pins = store.pins(project=project)
    means = _load_graded_means(store, infos)
    runs = [
        _summarise(info, tallies[info.id], pins, means.get(info.id, {}))
        for info in infos[:limit]
        if info.id
    ]
    tracked = [] if version else load_trends(store, project, None, min(limit, _POINTS), _TRENDS)
    return Report(History(store=store.name, runs=runs, more=len(infos) > limit, trends=tracked))


def show(
    *refs: str | int,
    store: StoreLike = None,
    policy: Policy | None = None,
    project: str | None = None,
    against: str | int | None = None,
) -> Report:
    """Report on stored runs, by default the latest command's. Scoring options rescore them."""
    store, policy = open_store(store), policy or Policy()
    runs = [
        run
        for ref in refs or [None]
        for run in resolve_ref(ref, store, project=project, even_empty=True)
    ]
    task = _task_of(runs, policy)
    policy.refuse_unused(task)
    if against is None:
        refuse_choice_of_baseline(policy)
    if task is Task.EVALUATION:
        from shiftmap.evaluation.stored import show_evaluation

        return show_evaluation(runs[0], store, policy, against)
    against = _find_tested_baseline(runs, store) if against is None else against
    baseline = None if against is None else resolve_baseline(against, store, policy, runs[0].info)
    versions = [baseline, *runs] if baseline else runs
    if len(versions) > 1 and all(run.info.kind == "evaluation" for run in versions):
        from shiftmap.evaluation.stored import compare_evaluations

        if (report := compare_evaluations(tell_runs_apart(versions), policy, store)) is not None:
            return report
    if task in Task.MAP:
        from shiftmap.scenarios.job import map_runs

        return map_runs(runs, policy, against=baseline)
    return report_on(runs, store, policy, baseline)


def tabulate_runs(runs: Sequence[StoredRun]) -> list[dict[str, str]]:
    """Give each run's row in the list, as text by column."""
    versions = shorten_names([run.version or "" for run in runs], 24)
    return [_write_cells(run, versions[run.version or ""]) for run in runs]


def _write_cells(run: StoredRun, version: str) -> dict[str, str]:
    score = "" if run.score is None else (number if run.graded else percent)(run.score)
    if score and run.means:
        means = (f"{excerpt(name, 16)} {number(mean)}" for name, mean in run.means.items())
        score = f"{', '.join(means)}; {score} pass"
    notes = [_STATUS_WORDS[run.status], *(f"pinned as {name}" for name in run.pins)]
    return {
        "Run": str(run.id),
        "When": local_time(run.created_at),
        "Project": excerpt(run.project or "", 24),
        "Version": version,
        "Source": excerpt(run.source or "", 30),
        "Target": shown_name(run.label, run.simulated),
        "Calls": calls_made(run.calls, run.planned_calls),
        "Failed": f"{run.errors:,}" if run.errors else "",
        "Score": score,
        "Cost": dollars(run.cost) if run.cost else "",
        "Note": ", ".join(filter(None, notes)),
    }


def _load_graded_means(store: Store, infos: Sequence[Provenance]) -> dict[int, dict[str, float]]:
    """Load the mean scores of evaluations' runs, which a pass rate of 100% would hide."""
    ids = defaultdict(list)
    for info in infos:
        if info.kind == "evaluation" and info.id:
            ids[info.project, info.source or ""].append(info.id)
    return {
        point.run_id: {one.name: one.mean or 0 for one in point.assertions if is_graded(one)}
        for (project, name), own in ids.items()
        for point in load_trend_points(
            Evaluations(store, project), name, max(own) - min(own) + 1, max(own)
        )
    }


def _find_tested_baseline(runs: Sequence[Run], store: Store) -> int | None:
    """Find the stored baseline that runs made with --stop-early were tested against."""
    named = {
        record and record.baseline_id for record in (EarlyStopRecord.of(run.info) for run in runs)
    }
    run_id = named.pop() if len(named) == 1 else None
    return run_id if run_id and store.find(run_id=run_id) else None


def _task_of(runs: Sequence[Run], policy: Policy) -> Task:
    if len(runs) == 1 and runs[0].info.kind == "evaluation" and not policy.metric:
        return Task.EVALUATION
    if not all(run.info.kind == "scenario" for run in runs):
        return Task.COMPARE_STORED
    from shiftmap.scenarios.plans import stored_reading

    is_scenario = stored_reading(runs[0].info, Policy()).scenario is not None
    return Task.SCENARIO if is_scenario else Task.PERTURBED_DATASET


def _summarise(
    info: Provenance, tally: RunTotals, pins: list[Pin], means: dict[str, float]
) -> StoredRun:
    misleading = too_many_failed(tally.errors, tally.calls) or info.status != "finished"
    return StoredRun(
        **{name: getattr(info, name) for name in StoredRun.model_fields if hasattr(info, name)},
        pins=[pin.name for pin in pins if pin.run_id == info.id],
        calls=tally.calls,
        errors=tally.errors,
        cost=tally.cost,
        metric=info.scorer,
        score=None if misleading else tally.score,
        graded=tally.graded,
        means=means,
    )
