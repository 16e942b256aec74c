"""Inspect's log files: the fields that we read, and how retries and shards make one version."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from msgspec import Raw, field

from shiftmap.core.run import Notice
from shiftmap.readers.files.records import JsonStruct, parse_json
from shiftmap.readers.files.source import ByteSource, open_archive, read_member
from shiftmap.readers.formats import detect_container
from shiftmap.readers.logs.log import Log

# A sample is one member, or a folder in which `sample.json` has all but its long parts.
_SAMPLE = re.compile(r"(samples/.*_epoch_\d+)(\.json|/sample\.json)", re.DOTALL)
_CHUNK = re.compile(
    r"(samples/.*_epoch_\d+/(?:events|attachments|messages))/(\d+)\.json", re.DOTALL
)


class _Message(JsonStruct):
    content: Any = None


class InspectChoice(JsonStruct):
    message: _Message = field(default_factory=_Message)
    stop_reason: str | None = None


class InspectUsage(JsonStruct):
    input_tokens: float | None = None  # without the two kinds of cached tokens
    input_tokens_cache_read: float | None = None
    input_tokens_cache_write: float | None = None
    output_tokens: float | None = None
    total_cost: float | None = None


class InspectOutput(JsonStruct):
    model: str | None = None
    choices: tuple[InspectChoice, ...] = ()
    completion: str | None = None
    usage: InspectUsage | None = None
    time: float | None = None


class _Score(JsonStruct):
    value: Any = None
    reason: Any = None


class _Failure(JsonStruct):
    message: str = ""


class InspectEvent(JsonStruct):
    event: Any = None
    type: Any = None
    tools: Raw = Raw(b"[]")  # that a call to a model offered


class InspectSample(JsonStruct):
    id: int | str
    epoch: int = 1
    input: Any = None
    target: Any = None
    output: InspectOutput | None = None
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    model_usage: dict[str, InspectUsage] | None = None
    working_time: float | None = None
    total_time: float | None = None
    error: _Failure | None = None
    messages: list[Raw] | None = None  # wanted only where there is a tool call
    message_refs: tuple[tuple[int, int], ...] = ()  # ranges of the messages in a sample's folder
    attachments: dict[str, Raw] | None = None
    events: list[InspectEvent] | None = None

    def __post_init__(self) -> None:
        # Events are most of a log, and few of them say anything that we read.
        self.events = [
            event
            for event in self.events or ()
            if event.event == "error" or event.type == "scorer" or len(event.tools) > 2
        ]


class _Config(JsonStruct):
    epochs_reducer: list[str] | None = None


class _Scorer(JsonStruct):
    name: str


class _Shard(JsonStruct):
    log: str


class _Shards(JsonStruct):
    ledger: tuple[_Shard, ...] = ()


class _Eval(JsonStruct):
    model: str
    task: str
    task_id: str | None = None
    created: str = ""
    task_args: Any = None
    solver: Any = None
    solver_args: Any = None
    model_args: Any = None
    model_generate_config: Any = None
    config: _Config | None = None
    scorers: list[_Scorer] | None = None
    shards: _Shards | None = None


class InspectHeadline(JsonStruct):
    scorer: str | None = None
    score: str | None = None
    reducer: str | None = None


class _Reduced(JsonStruct):
    sample_id: int | str | None = None
    value: Any = None


class InspectReduction(JsonStruct):
    scorer: str
    reducer: str | None = None
    samples: tuple[_Reduced, ...] = ()


class _Results(JsonStruct):
    headline: InspectHeadline | None = None
    sample_reductions: list[InspectReduction] | None = None  # where older versions keep them


class InspectHeader(JsonStruct):
    eval: _Eval
    status: str = "started"
    results: _Results | None = None
    reductions: list[InspectReduction] | None = None
    samples: list[InspectSample] | None = None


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


@contextmanager
def open_log(source: ByteSource) -> Iterator[tuple[InspectHeader, Iterator[InspectSample]]]:
    """Give a log's header and its samples, which an archive yields one at a time."""
    if detect_container(source) != "zip":
        header: InspectHeader = parse_json(source.read(), source.place, InspectHeader)
        yield header, iter(header.samples or ())
        return
    with open_archive(source) as archive:
        # A sample that was retried is in the archive twice, and the name gives the later one.
        names = dict.fromkeys(archive.namelist())

        def load(name: str, kind: Any) -> Any:
            return parse_json(
                read_member(archive, name, source.place), f"{source.place}, {name}", kind
            )

        start = "header.json" if "header.json" in names else "_journal/start.json"
        header = load(start, InspectHeader)
        if "reductions.json" in names and header.eval.config and header.eval.config.epochs_reducer:
            header.reductions = load("reductions.json", list[InspectReduction] | None)
        yield header, _load_samples(list(names), load)


def combine_attempts(logs: Sequence[Log]) -> list[Log]:
    """Keep each task's last attempt, and join its shards. Other tools' logs stay as they are."""
    attempts = [log for log in logs if isinstance(log, Attempt)]
    others = [log for log in logs if not isinstance(log, Attempt)]
    return [*_join_shards(_drop_merged(_keep_latest(attempts))), *others]


def _load_samples(names: Sequence[str], load: Callable[[str, Any], Any]) -> Iterator[InspectSample]:
    chunk_starts: dict[str, list[int]] = defaultdict(list)
    for chunk in filter(None, map(_CHUNK.fullmatch, names)):
        chunk_starts[chunk[1]].append(int(chunk[2]))

    def load_chunks(folder: str, kind: Any = list[Raw]) -> list[Any]:
        starts = sorted(chunk_starts[folder])
        return [part for start in starts for part in load(f"{folder}/{start}.json", kind)]

    members = set(names)
    for member in filter(None, map(_SAMPLE.fullmatch, names)):
        sample: InspectSample = load(member[0], InspectSample)
        if member[2] != ".json":
            if (metadata := f"{member[1]}/metadata.json") in members:
                sample.metadata = load(metadata, dict[str, Any])
            attachments = load_chunks(f"{member[1]}/attachments")
            sample.attachments = {str(index): text for index, text in enumerate(attachments)}
            pool = load_chunks(f"{member[1]}/messages")
            sample.messages = [raw for start, end in sample.message_refs for raw in pool[start:end]]
            sample.events = load_chunks(f"{member[1]}/events", list[InspectEvent])
        yield sample


def _keep_latest(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Keep each task's last attempt, whose log also holds what the earlier ones finished."""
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
    """Keep a merged log in place of its shards, unless one was run again after the merge."""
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
    """Join the logs of one model, task and settings that share no sample into one run."""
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
