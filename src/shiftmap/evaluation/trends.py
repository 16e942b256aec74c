"""How evaluations have fared over time, and forgetting old runs."""

from datetime import timedelta

from shiftmap.evaluation.findings import TrendPoint, TrendValue
from shiftmap.evaluation.sections.trend import Trend, Trends
from shiftmap.report.report import Report
from shiftmap.store.evaluations import Evaluations, list_evaluations
from shiftmap.store.store import StoreLike, find_old_runs, open_store


def report_trends(
    store: StoreLike = None, *, project: str | None = None, name: str | None = None, limit: int = 20
) -> Report:
    """Report the newest `limit` runs of each evaluation whose name holds `name`."""
    store = open_store(store)
    return Report(Trends(store=store.name, evaluations=load_trends(store, project, name, limit)))


def load_trends(
    store: StoreLike, project: str | None, text: str | None, limit: int, most: int | None = None
) -> list[Trend]:
    """Load the trends of the `most` evaluations that ran last and have `text` in their names."""
    listed = list_evaluations(open_store(store), project)
    matching = [(evaluations, name) for evaluations, name in listed if (text or "") in name]
    return [
        Trend(
            name=name,
            project=evaluations.project or None,
            points=load_trend_points(evaluations, name, limit),
        )
        for evaluations, name in matching[:most]
    ]


def load_trend_points(
    evaluations: Evaluations, name: str, limit: int, up_to: int | None = None
) -> list[TrendPoint]:
    """Load a point for each of an evaluation's newest runs, oldest first."""
    points = []
    last_rules: dict[str, tuple[str, float | None]] = {}
    with evaluations.store.database.decoding():
        for row in evaluations.load_history(name, limit, up_to):
            values = []
            for assertion in row.pop("assertions"):
                rule = assertion.definition, assertion.threshold
                redefined = last_rules.get(assertion.name, rule) != rule
                values.append(TrendValue(**vars(assertion), redefined=redefined))
                last_rules[assertion.name] = rule
            points.append(TrendPoint(**row, assertions=values))
    return points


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
    spared: set[int | None] = {pin.run_id for pin in store.pins()}
    for evaluations, name in list_evaluations(store, project):
        spared.update(evaluations.find_baseline(name, first=first) for first in (True, False))
        spared.update(level[0] for level in evaluations.load_levels(name).values())
    old = [
        run_id for run_id in find_old_runs(store, keep, older_than, project) if run_id not in spared
    ]
    return old if dry_run else store.delete(old)
