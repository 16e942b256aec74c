"""Listing stored runs, and reporting on them again without a call."""

from collections.abc import Sequence

from shiftmap.api.history_result import History, StoredRun
from shiftmap.comparison.datasets.job import report_on
from shiftmap.comparison.run_refs import (
    baseline_run,
    refuse_choice_of_baseline,
    stored_runs,
    tested_against,
    versions_in_labels,
)
from shiftmap.core.data_quality import too_many_failed
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance, Run
from shiftmap.core.tasks import Task
from shiftmap.evaluation.trends import recent_trends
from shiftmap.report.report import Report
from shiftmap.store.store import Pin, StoreLike, Tally, open_store

# Beside the list of runs. `trends` gives more.
_TRENDS, _POINTS = 3, 10


def history(
    store: StoreLike = None,
    *,
    project: str | None = None,
    version: str | None = None,
    limit: int = 20,
) -> Report:
    store = open_store(store)
    found = store.find(project=project, version=version, limit=limit + 1)
    tallies = store.tallies([info.id for info in found if info.id])
    pins = store.pins(project=project)
    runs = [_entry(info, tallies[info.id], pins) for info in found[:limit] if info.id]
    tracked = [] if version else recent_trends(store, project, None, min(limit, _POINTS), _TRENDS)
    return Report(History(store=store.name, runs=runs, more=len(found) > limit, trends=tracked))


def show(
    *refs: str | int,
    store: StoreLike = None,
    policy: Policy | None = None,
    project: str | None = None,
    against: str | int | None = None,
) -> Report:
    """With no ref, the runs of the latest command. Options that concern scoring rescore them."""
    store, policy = open_store(store), policy or Policy()
    runs = [
        run
        for ref in refs or [None]
        for run in stored_runs(ref, store, project=project, even_empty=True)
    ]
    task = _task_of(runs, policy)
    policy.refuse_unused(task)
    if against is None:
        refuse_choice_of_baseline(policy)
    if task is Task.EVALUATION:
        from shiftmap.evaluation.stored import show_evaluation

        return show_evaluation(runs[0], store, policy, against)
    against = tested_against(runs, store) if against is None else against
    baseline = None if against is None else baseline_run(against, store, policy, runs[0].info)
    versions = [baseline, *runs] if baseline else runs
    if len(versions) > 1 and all(run.info.kind == "evaluation" for run in versions):
        from shiftmap.evaluation.stored_comparison import compare_evaluations

        if (report := compare_evaluations(versions_in_labels(versions), policy, store)) is not None:
            return report
    if task in Task.MAP:
        from shiftmap.scenarios.job import map_runs

        return map_runs(runs, policy, against=baseline)
    return report_on(runs, store, policy, baseline)


def _task_of(runs: Sequence[Run], policy: Policy) -> Task:
    if len(runs) == 1 and runs[0].info.kind == "evaluation" and policy.metric is None:
        return Task.EVALUATION
    if not all(run.info.kind == "scenario" for run in runs):
        return Task.COMPARE_STORED
    from shiftmap.scenarios.plans import stored_reading

    is_scenario = stored_reading(runs[0].info, Policy()).scenario is not None
    return Task.SCENARIO if is_scenario else Task.PERTURBED_DATASET


def _entry(info: Provenance, tally: Tally, pins: list[Pin]) -> StoredRun:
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
    )
