"""What the tools' readers give, and how it becomes runs."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import polars as pl
from msgspec import field

from shiftmap.core.direction import DIRECTIONS, Way
from shiftmap.core.errors import Error
from shiftmap.core.policy import Policy
from shiftmap.core.run import Notice, Provenance, Run
from shiftmap.core.schema import TRIALS
from shiftmap.readers.assemble import (
    FROM_POSITION,
    IDS,
    assemble,
    is_pass_fail,
    unknown_scorer,
)
from shiftmap.readers.cells import as_text, text_series
from shiftmap.readers.columns import find, listed, plain
from shiftmap.readers.items import repeats
from shiftmap.readers.jsontext import Record
from shiftmap.readers.tags import as_tags, groups_items

# Metadata with one of these words in its key names an item or gives its answer away.
_NOT_A_GROUP = {"id", "ids", "uid", "uuid", "idx", "index", "hash", "answer", "target", "gold"}
_NOT_A_GROUP |= {"label", "expected", "solution", "question", "prompt", "input", "score"}
_LONGEST_TAG = 200


class Entry(Record):
    """One trial. A scorer that failed on it has the value None; one not meant for it is absent."""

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
    chosen = [
        find_scorer(policy.scorer, log.scorers) if policy.scorer else log.scorer for log in logs
    ]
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
    if not rows:
        fix = "run the tool again with its samples logged"
        raise Error(f"the log of {label} has no samples", code="empty_file", place=place, fix=fix)
    entries = [entry for _, _, entry in rows]
    values = {name: [entry.scores.get(name) for entry in entries] for name in names}
    if scorer:
        values[scorer] = [entry.scores.get(own or "") for _, own, entry in rows]
    scores = {name: pl.Series(numbers, dtype=pl.Float64) for name, numbers in values.items()}

    trials = _trials(entries)
    origin = next((log.ids for log in logs if log.ids), None)
    metadata = [entry.metadata for entry in entries]
    if len(logs) > 1:
        origin = FROM_POSITION  # an id is its task's own, so its prefix depends on the company
        prefixes = [f"{log.task}/" for log, _, _ in rows]
        ids = [p + e.item.removeprefix(p) for p, e in zip(prefixes, entries, strict=True)]
        trials = trials.with_columns(text_series("item", ids))
        metadata = [{**entry.metadata, "task": log.task} for log, _, entry in rows]
    cells = _tags(metadata, policy, place)
    tags, slice_by = as_tags(cells, _slices(cells, trials["item"]), policy)
    trials = trials.with_columns(repeats(trials["item"], trials["repeat"]), **tags)
    settings: dict[str, Any] = {IDS: origin} if origin else {}
    ways = {log.directions.get(own or "") for log, own in zip(logs, chosen, strict=True) if own}
    if ways - {None}:
        settings[DIRECTIONS] = {scorer: ways.pop() if len(ways) == 1 else "unclear"}
    info = Provenance(
        label,
        source=place,
        status="finished" if all(log.finished for log in logs) else "running",
        settings=settings,
        scorer=scorer,
        slice_by=slice_by,
        notices=tuple(notices),
    )
    marked = [name for name, values in scores.items() if is_pass_fail([values], policy)]
    return assemble(info, trials, scores, marked, policy)


def _trials(entries: Sequence[Entry]) -> pl.DataFrame:
    columns = []
    for name in (name for name in TRIALS if name in Entry.__struct_fields__):
        cells, kind = list(map(attrgetter(name), entries)), TRIALS[name]
        if cells.count(None) < len(cells):
            is_text = kind == pl.String
            column = text_series(name, cells) if is_text else pl.Series(name, cells, pl.Float64)
            columns.append(column.cast(kind, strict=False))
    return pl.DataFrame(columns)


def _tags(
    metadata: Sequence[Mapping[str, Any]], policy: Policy, place: str
) -> dict[str, pl.Series]:
    keys = Counter(key for fields in metadata for key in fields if not key.startswith("_"))
    tags = {}
    for key, _ in keys.most_common(100):
        values = [fields.get(key) for fields in metadata]
        cells = text_series(
            key, (None if isinstance(v, dict) else as_text(v) or None for v in values)
        )
        if cells.count() and (
            find(key, policy.by) or (cells.str.len_chars() <= _LONGEST_TAG).all()
        ):
            tags[key] = cells
    if wanted := (policy.columns or {}).get("category"):
        if (name := find(wanted, tags)) is None:
            raise Error(f"there is no metadata {wanted!r}", place=place, found=listed(tags))
        tags["category"] = tags.pop(name)
    return tags


def _slices(tags: Mapping[str, pl.Series], items: pl.Series) -> tuple[str, ...]:
    """The tags that group items, each grouping once."""
    count = items.n_unique()
    groupings: dict[tuple[int, ...], str] = {}
    for name in sorted(tags, key=lambda name: (name != "category", name != "task")):
        cells = tags[name]
        is_measurement = cells.str.contains(r"^-?\d+\.\d{3}").any()
        is_group = groups_items(cells, count) and _NOT_A_GROUP.isdisjoint(plain(name).split("_"))
        if name == "category" or (is_group and not is_measurement):
            first_rows = cells.to_frame("tag").select(pl.row_index().first().over("tag"))
            groupings.setdefault(tuple(first_rows.to_series()), name)
    return tuple(groupings.values())
