"""What the tools' readers give, and how it becomes runs."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import polars as pl
from msgspec import field, structs

from shiftmap.core.direction import Way
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Provenance, Run
from shiftmap.core.schema import TRANSCRIPT, TRIALS
from shiftmap.core.text import tell_apart
from shiftmap.readers.assemble import DECLINED, FROM_POSITION, RawRun, build_runs, unknown_scorer
from shiftmap.readers.cells import as_text, text_series
from shiftmap.readers.columns import find_name
from shiftmap.readers.files.records import JsonStruct
from shiftmap.readers.items import all_distinct, number_repeats
from shiftmap.readers.tags import find_log_slices, read_log_tags

_LONGEST_REASON = 200


class Entry(JsonStruct):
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
    system: str | None = None
    history: str | None = None
    tools: str | None = None
    parts: str | None = None
    scores: dict[str, float | None] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    scorer_errors: dict[str, str] | None = None  # by the score's name
    excluded: bool = False  # from all scoring, on purpose

    def fail_scorer(self, name: str, reason: str) -> None:
        """Record that a scorer failed on this answer, which is no fault of the model's."""
        self.scores[name] = None
        self.scorer_errors = {**(self.scorer_errors or {}), name: reason[:_LONGEST_REASON]}

    def fail_scorers(self, reason: str, spare: Collection[str] = ()) -> None:
        """Take back every score but those to `spare`, since the scorer failed."""
        for name in [name for name in self.scores if name not in spare]:
            self.fail_scorer(name, reason)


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

    @cached_property
    def scorers(self) -> list[str]:
        return list_scores(self.entries)


def list_scores(entries: Iterable[Entry]) -> list[str]:
    """Name the scores that these trials have, in the order in which they are met."""
    return list(dict.fromkeys(chain.from_iterable(map(attrgetter("scores"), entries))))


def build_log_runs(logs: Sequence[Log], place: str, policy: Policy) -> list[Run]:
    """Make one run of each label's tasks. A task that it did twice starts another run."""
    versions: dict[tuple[str, int], list[Log]] = defaultdict(list)
    seen: Counter[tuple[str, str | None]] = Counter()
    for log in logs:
        seen[log.label, log.task] += 1
        versions[log.label, seen[log.label, log.task]].append(log)
    turns = [str(turn) if turn > 1 else "" for _, turn in versions]
    names = tell_apart([label for label, _ in versions], turns)
    # Each is built alone: one version's scores may be pass or fail where another's are graded.
    return [
        build_runs([_join_tasks(name, tasks, place, policy)], policy)[0]
        for name, tasks in zip(names, versions.values(), strict=True)
    ]


def find_scorer(wanted: str, names: Sequence[str]) -> str | None:
    """Find a scorer by its name or, as for lm-eval's `exact_match,strict-match`, by a part."""
    by_part = (name for name in names if find_name(wanted, name.split(",")))
    return find_name(wanted, names) or next(by_part, None)


def as_number(value: Any) -> float | None:
    """A logged value as a finite number, or None if it is anything else."""
    return float(value) if isinstance(value, (int, float)) and abs(value) < 1e300 else None


def as_expected(value: Any) -> str | None:
    """A target as `schema.TRIALS` wants it, where a list is of acceptable answers."""
    if isinstance(value, list) and len(value) < 2:
        value = value[0] if value else None
    return as_text(value) or None


def _join_tasks(label: str, logs: Sequence[Log], place: str, policy: Policy) -> RawRun:
    """Put one version's tasks together, with each task's own score as the score of the run."""
    chosen = _choose_scorers(logs, policy)
    names = list(dict.fromkeys(name for log in logs for name in log.scorers))
    scorer = " / ".join(dict.fromkeys(filter(None, chosen))) or None
    if policy.first_scorer and scorer is None:
        raise unknown_scorer(policy.first_scorer, names, place)
    kept = [log.entries for log in logs]
    notices = [notice for log in logs for notice in log.notices]
    if scorer and policy.first_scorer and scorer.casefold() != policy.first_scorer.casefold():
        notices.append(Notice("scorer_resolved", f"--scorer {policy.first_scorer} is {scorer}."))
        scorer = policy.first_scorer
    if scorer and (policy.scorer or not policy.metric):
        total = sum(map(len, kept))
        kept = [
            [entry for entry in entries if key and (key in entry.scores or entry.error)]
            for key, entries in zip(chosen, kept, strict=True)
        ]
        if left_out := total - sum(map(len, kept)):
            message = (
                f"{label}: {left_out:,} of {total:,} trials have no {scorer} and are left out."
            )
            notices.append(Notice("scorer_not_applied", message))
    if policy.rescores:  # a task of likelihoods has no outputs to score
        answered = [[entry for entry in entries if entry.output is not None] for entries in kept]
        kept = answered if any(answered) else kept
    if not any(kept):
        fix = "run the tool again with its samples logged"
        raise Error(f"the log of {label} has no samples", code="empty_file", place=place, fix=fix)

    def spread(values: Iterable[Any]) -> list[Any]:
        """Repeat each task's value for each of its entries."""
        return list(chain.from_iterable(map(repeat, values, map(len, kept))))

    entries = list(chain.from_iterable(kept))
    # For each of the run's scores, the name that it has in each entry.
    keys = {name: [name] * len(entries) for name in names}
    if scorer:
        keys[scorer] = spread(key or "" for key in chosen)
    columns = _transpose(entries)
    scores, scorer_errors = _collect_scores(entries, keys)
    trials = _tabulate_trials(columns)
    origin = next((log.ids for log in logs if log.ids), None)
    metadata = columns["metadata"]
    if len(logs) > 1:
        origin = FROM_POSITION  # an id is its task's own, so its prefix depends on the company
        tasks = spread(log.task for log in logs)
        prefixes = text_series("item", spread(f"{log.task}/" for log in logs))
        trials = trials.with_columns(prefixes + trials["item"].str.strip_prefix(pl.lit(prefixes)))
        metadata = [{**fields, "task": task} for fields, task in zip(metadata, tasks, strict=True)]
    tags = read_log_tags(metadata, policy, place)
    info = Provenance(
        label,
        source=place,
        status="finished" if all(log.finished for log in logs) else "running",
        scorer=scorer,
        slice_by=find_log_slices(tags, trials["item"]),
        notices=tuple(notices),
    )
    return RawRun(
        info,
        trials.with_columns(_number_repeats(trials)),
        tags,
        scores,
        origin,
        _collect_directions(logs, chosen, scorer),
        scorer_errors=scorer_errors,
        excluded=pl.Series(columns["excluded"]),
    )


def _number_repeats(trials: pl.DataFrame) -> pl.Series:
    if all_distinct(trials["item"]):
        return pl.zeros(trials.height, pl.UInt32, eager=True).alias("repeat")
    return number_repeats(trials["item"], trials["repeat"])


def _choose_scorers(logs: Sequence[Log], policy: Policy) -> list[str | None]:
    """Name the score to take from each task, or None to leave the task out."""
    if wanted := policy.first_scorer:
        return [
            find_scorer(log.aliases.get(find_name(wanted, log.aliases) or "", wanted), log.scorers)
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
    stated = (log.directions.get(name or "") for log, name in zip(logs, chosen, strict=True))
    if scorer and (ways := set(filter(None, stated))):
        directions[scorer] = ways.pop() if len(ways) == 1 else "unclear"
    return directions


def _collect_scores(
    entries: Sequence[Entry], keys: Mapping[str, Sequence[str]]
) -> tuple[dict[str, pl.Series], dict[str, pl.Series]]:
    """Gather each score's values and, for a score that has gaps, the reason for each."""
    scores, errors = {}, {}
    for name, entry_keys in keys.items():
        values = [entry.scores.get(key) for entry, key in zip(entries, entry_keys, strict=True)]
        scores[name] = pl.Series(values, dtype=pl.Float64)
        if scores[name].has_nulls():
            errors[name] = text_series(name, map(_explain_gap, entries, entry_keys))
    return scores, errors


def _explain_gap(entry: Entry, key: str) -> str | None:
    is_unscored = key in entry.scores and entry.scores[key] is None
    return (entry.scorer_errors or {}).get(key, DECLINED) if is_unscored else None


def _transpose(entries: Sequence[Entry]) -> dict[str, list[Any]]:
    """List each field's values, taking few enough entries at a time for the processor's cache."""
    columns: dict[str, list[Any]] = {name: [] for name in Entry.__struct_fields__}
    for start in range(0, len(entries), 256):
        fields = zip(*map(structs.astuple, entries[start : start + 256]), strict=True)
        for column, cells in zip(columns.values(), fields, strict=True):
            column += cells
    return columns


def _tabulate_trials(fields: Mapping[str, list[Any]]) -> pl.DataFrame:
    columns = []
    for name, kind in {**TRIALS, **TRANSCRIPT}.items():
        cells = fields.get(name, [])
        if cells and (cells[0] is not None or cells.count(None) < len(cells)):
            is_text = kind == pl.String
            column = text_series(name, cells) if is_text else pl.Series(name, cells, pl.Float64)
            columns.append(column.cast(kind, strict=False))
    return pl.DataFrame(columns)
