"""The fields that we read of Inspect's logs, and where its JSON and `.eval` files keep them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import Raw, field

from shiftmap.readers.files.archive import ZipFile, open_archive, read_member
from shiftmap.readers.files.jsontext import Record, parse
from shiftmap.readers.files.source import Source
from shiftmap.readers.formats import container

# A sample is one member, or a folder in which `sample.json` has all but its long parts.
_SAMPLE = re.compile(r"(samples/.*_epoch_\d+)(\.json|/sample\.json)", re.DOTALL)
_CHUNK = re.compile(r"(samples/.*_epoch_\d+/(?:events|attachments))/(\d+)\.json", re.DOTALL)


class _Message(Record):
    content: Any = None


class InspectChoice(Record):
    message: _Message = field(default_factory=_Message)
    stop_reason: str | None = None


class InspectUsage(Record):
    input_tokens: float | None = None  # without the two kinds of cached tokens
    input_tokens_cache_read: float | None = None
    input_tokens_cache_write: float | None = None
    output_tokens: float | None = None
    total_cost: float | None = None


class InspectOutput(Record):
    model: str | None = None
    choices: tuple[InspectChoice, ...] = ()
    completion: str | None = None
    usage: InspectUsage | None = None
    time: float | None = None


class _Score(Record):
    value: Any = None
    reason: Any = None


class _Failure(Record):
    message: str = ""


class InspectEvent(Record):
    event: Any = None
    type: Any = None


class InspectSample(Record):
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
    attachments: dict[str, Raw] | None = None
    events: list[Raw] | None = None  # long, and wanted only where there is an error


class _Config(Record):
    epochs_reducer: list[str] | None = None


class _Scorer(Record):
    name: str


class _Shard(Record):
    log: str


class _Shards(Record):
    ledger: tuple[_Shard, ...] = ()


class _Eval(Record):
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


class InspectHeadline(Record):
    scorer: str | None = None
    score: str | None = None
    reducer: str | None = None


class _Reduced(Record):
    sample_id: int | str | None = None
    value: Any = None


class InspectReduction(Record):
    scorer: str
    reducer: str | None = None
    samples: tuple[_Reduced, ...] = ()


class _Results(Record):
    headline: InspectHeadline | None = None
    sample_reductions: list[InspectReduction] | None = None  # where older versions keep them


class InspectHeader(Record):
    eval: _Eval
    status: str = "started"
    results: _Results | None = None
    reductions: list[InspectReduction] | None = None
    samples: list[InspectSample] | None = None


@contextmanager
def open_log(source: Source) -> Iterator[tuple[InspectHeader, Iterator[InspectSample]]]:
    """Give a log's header and its samples, which an archive yields one at a time."""
    if container(source) != "zip":
        header: InspectHeader = parse(source.read(), source.place, InspectHeader)
        yield header, iter(header.samples or ())
        return
    with open_archive(source) as archive:
        # A sample that was retried is in the archive twice, and the name gives the later one.
        names = dict.fromkeys(archive.namelist())
        load = _make_loader(archive, source.place)
        start = "header.json" if "header.json" in names else "_journal/start.json"
        header = load(start, InspectHeader)
        if "reductions.json" in names and header.eval.config and header.eval.config.epochs_reducer:
            header.reductions = load("reductions.json", list[InspectReduction] | None)
        yield header, _load_samples(list(names), load)


def _make_loader(archive: ZipFile, place: str) -> Callable[[str, Any], Any]:
    return lambda name, kind: parse(read_member(archive, name, place), f"{place}, {name}", kind)


def _load_samples(names: Sequence[str], load: Callable[[str, Any], Any]) -> Iterator[InspectSample]:
    chunk_starts: dict[str, list[int]] = defaultdict(list)
    for chunk in filter(None, map(_CHUNK.fullmatch, names)):
        chunk_starts[chunk[1]].append(int(chunk[2]))

    def load_chunks(folder: str) -> list[Raw]:
        starts = sorted(chunk_starts[folder])
        return [part for start in starts for part in load(f"{folder}/{start}.json", list[Raw])]

    members = set(names)
    for member in filter(None, map(_SAMPLE.fullmatch, names)):
        sample: InspectSample = load(member[0], InspectSample)
        if member[2] != ".json":
            if (metadata := f"{member[1]}/metadata.json") in members:
                sample.metadata = load(metadata, dict[str, Any])
            attachments = load_chunks(f"{member[1]}/attachments")
            sample.attachments = {str(index): text for index, text in enumerate(attachments)}
            sample.events = load_chunks(f"{member[1]}/events") if sample.error else None
        yield sample
