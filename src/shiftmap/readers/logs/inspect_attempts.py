"""Making one version of the several logs that Inspect leaves of a retried or sharded task."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from shiftmap.core.run import Notice
from shiftmap.readers.logs.log import Log


@dataclass(frozen=True, kw_only=True)
class Attempt(Log):
    """One of Inspect's log files."""

    path: PurePath
    task_id: str | None  # a retry keeps it
    created: str
    settings: str  # all that the shards of one run have in common
    merged_from: frozenset[str]  # the shards' file names, if Inspect merged this log of them

    @property
    def merged_path(self) -> PurePath | None:
        """Where the shards in `NAME.shards/K/` are merged to: `NAME.eval`."""
        folder = self.path.parent.parent
        return folder.with_suffix(".eval") if folder.suffix == ".shards" else None


def combine_attempts(logs: Sequence[Log]) -> list[Log]:
    """Keep each task's last attempt, and join its shards. Other tools' logs stay as they are."""
    attempts = [log for log in logs if isinstance(log, Attempt)]
    others = [log for log in logs if not isinstance(log, Attempt)]
    return [*_join_shards(_drop_merged(_keep_latest(attempts))), *others]


def _keep_latest(attempts: Sequence[Attempt]) -> list[Attempt]:
    """A retry's log also holds the samples that earlier attempts finished."""
    tasks: dict[Hashable, list[Attempt]] = defaultdict(list)
    for log in attempts:
        identity = log.path.parent if log.merged_path else log.task_id or log.path
        tasks[log.label, log.task, identity].append(log)
    kept = []
    for tries in tasks.values():
        # A recovered or rescored copy has its original's time, and a longer name.
        latest = max(tries, key=lambda log: (log.created, log.finished, len(log.path.name)))
        if len(tries) > 1:
            message = f"{len(tries)} logs are attempts at one task; {latest.path.name} is the last."
            latest = replace(latest, notices=(*latest.notices, Notice("retried_task", message)))
        kept.append(latest)
    return kept


def _drop_merged(attempts: Sequence[Attempt]) -> list[Attempt]:
    """A merged log stands for its shards, unless one was run again after the merge."""
    shards: dict[PurePath | None, set[str]] = defaultdict(set)
    for log in attempts:
        shards[log.merged_path].add(log.path.name)
    current = {log.path: shards[log.path] <= log.merged_from for log in attempts}
    return [
        log
        for log in attempts
        if current[log.path] and not (log.merged_path and current.get(log.merged_path))
    ]


def _join_shards(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Logs of one model, task and settings that share no sample are parts of one run."""
    runs: dict[Hashable, list[list[Attempt]]] = defaultdict(list)
    ordered: list[list[Attempt]] = []
    for log in attempts:
        items = {entry.item for entry in log.entries}
        candidates = runs[log.label, log.task, log.settings, log.merged_path or log.path.parent]
        # Only the latest run: a shard that overlaps it starts the next.
        if not candidates or any(
            entry.item in items for shard in candidates[-1] for entry in shard.entries
        ):
            candidates.append([])
            ordered.append(candidates[-1])
        candidates[-1].append(log)
    return [
        replace(
            shards[0],
            entries=[entry for shard in shards for entry in shard.entries],
            scorer=next((shard.scorer for shard in shards if shard.scorer), None),
            notices=tuple(notice for shard in shards for notice in shard.notices),
            finished=all(shard.finished for shard in shards),
        )
        for shards in ordered
    ]
