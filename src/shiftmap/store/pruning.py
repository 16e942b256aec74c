"""Finding the runs that are old enough to delete."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select

from shiftmap.store import tables
from shiftmap.store.store import Store

# An unfinished run this young may still be running, or hold answers that a rerun will use.
_UNFINISHED_STAYS = timedelta(days=7)


def old_runs(
    store: Store, keep: int, older_than: timedelta | None, project: str | None
) -> list[int]:
    """Past the newest `keep` of their project, source and target."""
    runs, now = tables.runs.c, datetime.now(UTC)
    alike = runs.project, runs.kind, runs.source, runs.target
    rank = func.row_number().over(partition_by=alike, order_by=runs.id.desc()).label("rank")
    ranked = select(runs.id, runs.status, runs.created_at, rank)
    found = (ranked if project is None else ranked.filter_by(project=project)).subquery().c
    ended = (found.status != "running") | (found.created_at < now - _UNFINISHED_STAYS)
    query = select(found.id).where(found.rank > keep, ended).order_by(found.id)
    if older_than is not None:
        query = query.where(found.created_at < now - older_than)
    return [row["id"] for row in store.query(query)]
