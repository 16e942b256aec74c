"""What the tools' readers give, and how it becomes runs."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import polars as pl
from msgspec import field

from shiftmap.core.direction import DIRECTIONS, Way
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Provenance, Run
from shiftmap.core.schema import TRIALS
from shiftmap.readers.assemble import (
    FROM_POSITION,
    IDS,
    assemble,
    is_pass_fail,
    unknown_scorer,
)
from shiftmap.readers.files.jsontext import Record
from shiftmap.readers.items import repeats
from shiftmap.readers.logs.log_tags import find_slices, read_tags
from shiftmap.readers.tables.cells import as_text, text_series
from shiftmap.readers.tables.columns import find
from shiftmap.readers.tables.tags import as_tags
from shiftmap.readers.tables.unscored import DECLINED, flag_unscored

_LONGEST_REASON = 200


class Entry(Record):
    """One trial. A scorer that gave it no score has the value None; one not run on it is absent."""

    item: str
    input: str | None = None
    expected: str | None = None
    output: str | None = None
    error: str | None = None
    repeat: int = 0
    finish: str | None = None
    served_model: str | None = None
    latency: float | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    cost: float | None = None
    scores: dict[str, float | None] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    scorer_errors: dict[str, str] | None = None  # by the score's name
    excluded: bool = False  # from all scoring, on purpose

    def fail_scorer(self, name: str, reason: str) -> None:
        """Record that a scorer failed on this answer, which is no fault of the model's."""
        self.scores[name] = None
        self.scorer_errors = {**(self.scorer_errors or {}), name: reason[:_LONGEST_REASON]}


@dataclass(frozen=True)
class Log:
    """One version's trials of one task."""

    label: str
    entries: list[Entry]
    scorer: str | None
    task: str | None = None
    ids: str | None = None  # where they came from, if they are not the items' own names
    notices: tuple[Notice, ...] = ()
    finished: bool = True
    # The score that a name stands for in --scorer, where that is not the score of that name.
    aliases: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # Which way a score is good, where the tool settles that and the score's name could mislead.
    directions: Mapping[str, Way] = dataclasses.field(default_factory=dict)

    @property
    def scorers(self) -> list[str]:
        return list(dict.fromkeys(name for entry in self.entries for name in entry.scores))


def find_scorer(wanted: str, names: Sequence[str]) -> str | None:
    """By its name or, as for lm-eval's `exact_match,strict-match`, by either part of it."""
    by_part = (name for name in names if find(wanted, name.split(",")))
    return find(wanted, names) or next(by_part, None)


def as_number(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e300 else None


def as_expected(value: Any) -> str | None:
    """A target as `schema.TRIALS` wants it, where a list is of acceptable answers."""
    if isinstance(value, list) and len(value) < 2:
        value = value[0] if value else None
    return as_text(value) or None


def log_runs(logs: Sequence[Log], place: str, policy: Policy) -> list[Run]:
    """One run of each label's tasks. A task that it did twice starts another run."""
    versions: dict[tuple[str, int], list[Log]] = defaultdict(list)
    seen: Counter[tuple[str, str | None]] = Counter()
    for log in logs:
        seen[log.label, log.task] += 1
        versions[log.label, seen[log.label, log.task]].append(log)
    return [
        _run(label if turn == 1 else f"{label} ({turn})", tasks, place, policy)
        for (label, turn), tasks in versions.items()
    ]


def _run(label: str, logs: Sequence[Log], place: str, policy: Policy) -> Run:
    # Tasks have scorers of their own, so the run's score is each task's, under all their names.
    chosen = _choose_scorers(logs, policy)
    names = list(dict.fromkeys(name for log in logs for name in log.scorers))
    scorer = " / ".join(dict.fromkeys(filter(None, chosen))) or None
    if policy.scorer and scorer is None:
        raise unknown_scorer(policy.scorer, names, place)
    rows = [
        (log, own, entry) for log, own in zip(logs, chosen, strict=True) for entry in log.entries
    ]
    notices = [notice for log in logs for notice in log.notices]
    if scorer and policy.scorer and scorer.casefold() != policy.scorer.casefold():
        notices.append(Notice("scorer_resolved", f"--scorer {policy.scorer} is {scorer}."))
        scorer = policy.scorer
    if scorer and policy.metric is None:
        total = len(rows)
        rows = [row for row in rows if row[1] in row[2].scores or (row[1] and row[2].error)]
        if left_out := total - len(rows):
            message = (
                f"{label}: {left_out:,} of {total:,} trials have no {scorer} and are left out."
            )
            notices.append(Notice("scorer_not_applied", message))
    if policy.rescores:  # a task of likelihoods has no outputs to score
        rows = [row for row in rows if row[2].output is not None] or rows
    if not rows:
        fix = "run the tool again with its samples logged"
        raise Error(f"the log of {label} has no samples", code="empty_file", place=place, fix=fix)
    entries = [entry for _, _, entry in rows]
    # For each of the run's scores, the name that it has in each entry.
    keys = {name: [name] * len(rows) for name in names}
    if scorer:
        keys[scorer] = [own or "" for _, own, _ in rows]
    scores = {name: _collect_scores(entries, own) for name, own in keys.items()}
    directions = _collect_directions(logs, chosen, scorer)

    trials = _trials(entries)
    origin = next((log.ids for log in logs if log.ids), None)
    metadata = [entry.metadata for entry in entries]
    if len(logs) > 1:
        origin = FROM_POSITION  # an id is its task's own, so its prefix depends on the company
        prefixes = [f"{log.task}/" for log, _, _ in rows]
        ids = [p + e.item.removeprefix(p) for p, e in zip(prefixes, entries, strict=True)]
        trials = trials.with_columns(text_series("item", ids))
        metadata = [{**entry.metadata, "task": log.task} for log, _, entry in rows]
    cells = read_tags(metadata, policy, place)
    tags, slice_by = as_tags(cells, find_slices(cells, trials["item"]), policy)
    trials = trials.with_columns(repeats(trials["item"], trials["repeat"]), **tags)
    info = Provenance(
        label,
        source=place,
        status="finished" if all(log.finished for log in logs) else "running",
        settings={key: value for key, value in ((IDS, origin), (DIRECTIONS, directions)) if value},
        scorer=scorer,
        slice_by=slice_by,
        notices=tuple(notices),
    )
    marked = [name for name, values in scores.items() if is_pass_fail([values], policy)]
    # A log says which calls failed, so a missing score must not be taken for one, as in a table.
    run = assemble(replace(info, scorer=None), trials, scores, marked, policy)
    flagged = {name: _flag_scores(run.scores[name], entries, own) for name, own in keys.items()}
    return replace(run, info=info, scores=flagged)


def _choose_scorers(logs: Sequence[Log], policy: Policy) -> list[str | None]:
    """Name the score to take from each task, or None to leave the task out."""
    if wanted := policy.scorer:
        return [
            find_scorer(log.aliases.get(find(wanted, log.aliases) or "", wanted), log.scorers)
            for log in logs
        ]
    # A loss cannot be averaged with an accuracy.
    rising = [
        log.scorer if log.directions.get(log.scorer or "") != "lower" else None for log in logs
    ]
    return rising if any(rising) else [log.scorer for log in logs]


def _collect_directions(
    logs: Sequence[Log], chosen: Sequence[str | None], scorer: str | None
) -> dict[str, Way]:
    """Gather which way the tools say that each score is good, the run's own score among them."""
    directions = {name: way for log in logs for name, way in log.directions.items()}
    stated = (log.directions.get(own or "") for log, own in zip(logs, chosen, strict=True))
    if scorer and (ways := set(filter(None, stated))):
        directions[scorer] = ways.pop() if len(ways) == 1 else "unclear"
    return directions


def _collect_scores(entries: Sequence[Entry], keys: Sequence[str]) -> pl.Series:
    values = [entry.scores.get(key) for entry, key in zip(entries, keys, strict=True)]
    return pl.Series(values, dtype=pl.Float64)


def _flag_scores(
    scores: pl.DataFrame, entries: Sequence[Entry], keys: Sequence[str]
) -> pl.DataFrame:
    if not scores["value"].has_nulls():
        return scores
    reasons = [
        (entry.scorer_errors or {}).get(key, DECLINED)
        if entry.scores.get(key, 0) is None and not entry.error
        else None
        for entry, key in zip(entries, keys, strict=True)
    ]
    excluded = pl.Series([entry.excluded and not entry.error for entry in entries])
    return flag_unscored(scores, text_series("", reasons), excluded & scores["value"].is_null())


def _trials(entries: Sequence[Entry]) -> pl.DataFrame:
    columns = []
    for name in (name for name in TRIALS if name in Entry.__struct_fields__):
        cells, kind = list(map(attrgetter(name), entries)), TRIALS[name]
        if cells.count(None) < len(cells):
            is_text = kind == pl.String
            column = text_series(name, cells) if is_text else pl.Series(name, cells, pl.Float64)
            columns.append(column.cast(kind, strict=False))
    return pl.DataFrame(columns)
