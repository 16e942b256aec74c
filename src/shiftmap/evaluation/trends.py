"""How evaluations have fared over time, and forgetting old runs."""

from datetime import timedelta

from shiftmap.evaluation.sections.trend import Trend, Trends
from shiftmap.report.report import Report
from shiftmap.store.evaluations import Evaluations, evaluation_names
from shiftmap.store.pruning import old_runs
from shiftmap.store.store import StoreLike, open_store


def trends(
    store: StoreLike = None, *, project: str | None = None, name: str | None = None, limit: int = 20
) -> Report:
    """The newest `limit` runs of each evaluation whose name holds `name`."""
    store = open_store(store)
    return Report(Trends(store=store.name, evaluations=recent_trends(store, project, name, limit)))


def recent_trends(
    store: StoreLike, project: str | None, name: str | None, limit: int, most: int | None = None
) -> list[Trend]:
    store = open_store(store)
    names = [it for it in evaluation_names(store, project) if (name or "") in it[1]]
    return [
        Trend(
            name=own, project=own_project, points=Evaluations(store, own_project).points(own, limit)
        )
        for own_project, own in names[:most]
    ]


def prune(
    store: StoreLike = None,
    *,
    keep: int = 0,
    older_than: timedelta | None = None,
    project: str | None = None,
    dry_run: bool = False,
) -> list[int]:
    """Delete all but the newest `keep` runs of each evaluation, dataset and scenario.

    What a later verdict rests on stays: pinned runs, and each evaluation's baseline and the first
    run of each level that its creep is measured from.
    """
    store = open_store(store)
    spared = {it.run_id for it in store.pins()}
    for own_project, name in evaluation_names(store, project):
        evaluations = Evaluations(store, own_project)
        spared.update(
            filter(None, (evaluations.baseline_end(name, first=it) for it in (True, False)))
        )
        spared.update(level[0] for level in evaluations.find_levels(name).values())
    doomed = [it for it in old_runs(store, keep, older_than, project) if it not in spared]
    return doomed if dry_run else store.delete(doomed)
