"""Inspect's logs: `.eval` archives and JSON."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msgspec import Raw

from shiftmap.core.policy import Policy
from shiftmap.readers.archive import open_archive, read_member
from shiftmap.readers.assemble import FROM_POSITION
from shiftmap.readers.cells import as_text
from shiftmap.readers.chat import as_messages, message_text
from shiftmap.readers.formats import container
from shiftmap.readers.jsontext import Record, parse
from shiftmap.readers.log import Entry, Log, as_expected, as_number
from shiftmap.readers.source import Source

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_ATTACHMENT = "attachment://"


class _Message(Record):
    content: Any = None


class _Choice(Record):
    message: _Message
    stop_reason: str | None = None


class _Usage(Record):
    input_tokens: float | None = None
    output_tokens: float | None = None
    total_cost: float | None = None


class _Output(Record):
    model: str | None = None
    choices: tuple[_Choice, ...] = ()
    completion: str | None = None
    usage: _Usage | None = None
    time: float | None = None


class _Score(Record):
    value: Any = None


class _Failure(Record):
    message: str = ""


class _Sample(Record):
    id: int | str
    epoch: int = 1
    input: Any = None
    target: Any = None
    output: _Output | None = None
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    model_usage: dict[str, _Usage] | None = None
    working_time: float | None = None
    total_time: float | None = None
    error: _Failure | None = None
    attachments: dict[str, Raw] | None = None


class _Eval(Record):
    model: str
    task: str


class _Headline(Record):
    scorer: str | None = None
    score: str | None = None


class _Results(Record):
    headline: _Headline | None = None


class _Header(Record):
    eval: _Eval
    status: str = "started"
    results: _Results | None = None
    samples: list[_Sample] | None = None


def read(source: Source, policy: Policy) -> list[Log]:
    place = source.place
    if container(source) != "zip":
        header: _Header = parse(source.read(), place, _Header)
        return [_log(header, header.samples or ())]
    with open_archive(source) as archive:
        # A sample that was retried is in the archive twice, and the name gives the later one.
        names = dict.fromkeys(archive.namelist())
        start = "header.json" if "header.json" in names else "_journal/start.json"
        header = parse(read_member(archive, start, place), place, _Header)
        members = (name for name in names if name.startswith("samples/") and name.endswith(".json"))
        samples = (parse(read_member(archive, n, place), f"{place}, {n}", _Sample) for n in members)
        return [_log(header, samples)]


def _log(header: _Header, samples: Iterable[_Sample]) -> Log:
    entries = [_entry(sample, header.eval.model) for sample in samples]
    # Inspect numbers the samples of a dataset that has no ids.
    numbered = all(entry.item.isdecimal() for entry in entries)
    entries.sort(key=lambda entry: (len(entry.item) if numbered else 0, entry.item, entry.repeat))
    names = list(dict.fromkeys(name for entry in entries for name in entry.scores))
    for entry in entries:  # every scorer is meant for every sample
        entry.scores = {name: entry.scores.get(name) for name in names}
    main = (header.results and header.results.headline) or _Headline()
    preferred = [f"{main.scorer}.{main.score}", main.scorer, *names]
    usable = {
        name for entry in entries for name, value in entry.scores.items() if value is not None
    }
    return Log(
        header.eval.model,
        entries,
        scorer=next((name for name in preferred if name in usable), None),
        task=header.eval.task,
        ids=FROM_POSITION if numbered else None,
        finished=header.status == "success",
    )


def _entry(sample: _Sample, model: str) -> Entry:
    def text(content: Any) -> str:
        """Inspect keeps long text apart, under a reference."""
        if isinstance(content, list):
            parts = (part.get("text") for part in content if isinstance(part, dict))
            return message_text([text(part) for part in parts if part])
        key = as_text(content).removeprefix(_ATTACHMENT)
        attached = (sample.attachments or {}).get(key) if key != content else None
        return as_text(content if attached is None else parse(bytes(attached), key))

    output = sample.output or _Output()
    choice = output.choices[0] if output.choices else _Choice(_Message())
    asked = [message for message in as_messages(sample.input) if message["role"] != "system"]
    # The usage of other models is that of graders.
    usage = (sample.model_usage or {}).get(model) or output.usage or _Usage()
    scores: dict[str, float | None] = {}
    for name, score in (sample.scores or {}).items():
        parts = score.value if isinstance(score.value, dict) else {"": score.value}
        scores |= {f"{name}.{key}" if key else name: _value(part) for key, part in parts.items()}
    return Entry(
        item=str(sample.id),
        input="\n\n".join(text(m.get("content")) for m in asked) if asked else text(sample.input),
        expected=as_expected(sample.target),
        output=text(output.completion or choice.message.content),
        error=(sample.error.message or "failed") if sample.error else None,
        repeat=sample.epoch,
        finish=choice.stop_reason,
        served_model=output.model or None,
        latency=sample.working_time or sample.total_time or output.time,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost=usage.total_cost,
        scores=scores,
        metadata=sample.metadata or {},
    )


def _value(value: Any) -> float | None:
    if not isinstance(value, str):
        return as_number(value)
    with suppress(ValueError):
        return as_number(float(value))
    return _GRADES.get(value, _WORDS.get(value.lower()))
