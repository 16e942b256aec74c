"""OpenTelemetry's GenAI spans in OTLP JSON. Each trace is a trial, and its input names the item."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import field, structs

from shiftmap.core.chat.blocks import check_length, read_blocks, read_call, read_result
from shiftmap.core.chat.conversations import read_messages, read_output_call, write_context
from shiftmap.core.chat.plain_data import as_plain_data
from shiftmap.core.chat.tools import read_tools
from shiftmap.core.errors import Error
from shiftmap.core.messages import (
    Message,
    MessagePart,
    TextPart,
    ToolCallPart,
    ToolResultPart,
    UserPart,
    encode_parts,
    write_json,
)
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice
from shiftmap.readers.assemble import FROM_INPUT
from shiftmap.readers.cells import as_text, text_series
from shiftmap.readers.files.records import JsonStruct, parse_json, parse_lines
from shiftmap.readers.files.source import ByteSource, stem
from shiftmap.readers.formats import detect_container
from shiftmap.readers.items import hash_ids
from shiftmap.readers.logs.log import Entry, Log
from shiftmap.readers.traces.older_spans import INPUT, OLDER_TOOLS, OUTPUT, update_older_span

_TOOL = "execute_tool"
# These spans sum up the model calls inside them.
_WRAPPERS = ("invoke_agent", "invoke_workflow")
_OUTPUT_TOOL = re.compile(r"final_result(_\w+)?")  # pydantic-ai's, with a suffix in a union
_FAILED = (2, "2", "STATUS_CODE_ERROR")


class _Attribute(JsonStruct):
    key: str
    value: dict[str, Any] | None = None


class _Status(JsonStruct):
    code: int | str = 0
    message: str = ""


class _Event(JsonStruct):
    name: str = ""
    attributes: tuple[_Attribute, ...] = ()


class _Span(JsonStruct, rename="camel"):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    start_time_unix_nano: int | str = 0
    end_time_unix_nano: int | str = 0
    attributes: tuple[_Attribute, ...] = ()
    events: tuple[_Event, ...] = ()
    status: _Status = field(default_factory=_Status)


class _Scope(JsonStruct):
    spans: tuple[_Span, ...] = ()


class _Resource(JsonStruct, rename="camel"):
    scope_spans: tuple[_Scope, ...] = ()


class _Export(JsonStruct, rename="camel"):
    resource_spans: tuple[_Resource, ...] = ()


@dataclass(frozen=True)
class _Operation:
    """A span, with its `gen_ai` attributes as plain values."""

    id: str
    parent: str | None
    start: int
    end: int
    error: str | None
    values: Mapping[str, Any]

    @property
    def name(self) -> Any:
        return self.values.get("gen_ai.operation.name")


def read(source: ByteSource, policy: Policy) -> list[Log]:
    """Read one export, a list of them, or one on each line as the Collector writes them."""
    if detect_container(source) == "json":
        parsed = parse_json(source.read(), source.place, _Export | list[_Export])
        exports = iter(parsed if isinstance(parsed, list) else [parsed])
    else:
        exports = parse_lines(source, _Export)
    traces: dict[str, dict[str, _Operation]] = defaultdict(dict)
    for export in exports:
        for scope in (scope for part in export.resource_spans for scope in part.scope_spans):
            for span in scope.spans:  # an exporter that retries may send one twice
                traces[span.trace_id][span.span_id] = _read_span(span)
    entries, unread = [], 0
    for trace_id, spans in traces.items():
        try:
            entry = _read_trace(sorted(spans.values(), key=lambda span: (span.start, -span.end)))
        except Error as error:
            error.place = f"{source.place}, trace {trace_id[:64]}"
            raise
        entries += [entry] if entry else []
        unread += entry is None and any(span.values for span in spans.values())
    if not entries:
        raise Error(
            f"no span here has messages, as in the attribute {INPUT}",
            code="empty_file",
            place=source.place,
            fix="record messages in spans, as with"
            " OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only",
        )
    ids = hash_ids(text_series("item", (entry.item for entry in entries)))
    for entry, item in zip(entries, ids, strict=True):
        entry.item = item
    message = f"{source.place}: traces left out for want of a user's message: {unread:,}."
    notices = (Notice("unread_traces", message),) if unread else ()
    return [Log(stem(source.place), entries, None, ids=FROM_INPUT, notices=notices)]


def _read_span(span: _Span) -> _Operation:
    values = {
        attribute.key: _read_value(attribute.value)
        for attribute in span.attributes
        if attribute.key.startswith(("gen_ai.", OLDER_TOOLS))
    }
    events = [
        (event.name, {own.key: _read_value(own.value) for own in event.attributes})
        for event in span.events
        if event.name.startswith("gen_ai.")
    ]
    error = (span.status.message or "failed") if span.status.code in _FAILED else None
    times = int(span.start_time_unix_nano), int(span.end_time_unix_nano)
    return _Operation(
        span.span_id, span.parent_span_id, *times, error, update_older_span(values, events)
    )


def _read_value(value: Mapping[str, Any] | None) -> Any:
    match value:
        case {"arrayValue": array}:
            return [_read_value(member) for member in array.get("values", ())]
        case {"kvlistValue": pairs}:
            return {pair["key"]: _read_value(pair.get("value")) for pair in pairs.get("values", ())}
        case {"intValue": number}:
            return int(number)
    return next(iter(value.values())) if value else None


def _read_trace(spans: Sequence[_Operation]) -> Entry | None:
    own = list(_find_own_spans(spans))
    check_length(own)
    recorded = [span for span in own if INPUT in span.values or OUTPUT in span.values]
    calls = [span for span in recorded if span.name not in _WRAPPERS] or recorded[:1]
    asked = read_messages(calls[0].values.get(INPUT)) if calls else []
    questions = [message["content"] for message in asked if message["role"] == "user"]
    if not questions:
        return None
    first = calls[0].values
    instructions = first.get("gen_ai.system_instructions")
    if texts := read_blocks(as_plain_data(instructions) or instructions):
        system = "\n".join(part.text for part in texts if isinstance(part, TextPart))
        asked.insert(0, Message(role="system", content=system))
    parts = _join_steps(calls, [span for span in own if span.name == _TOOL])
    said = (message["content"] for span in reversed(calls) for message in reversed(_reply(span)))
    output = next(filter(None, said), "")
    match parts:
        case [*_, ToolCallPart() as last] if _OUTPUT_TOOL.fullmatch(last.name):
            parts[-1] = answer = read_output_call(last)
            output = answer.text
    context, tools = write_context(asked), read_tools(first.get("gen_ai.tool.definitions"))
    ids = {span.id for span in spans}
    roots = [span for span in spans if span.parent not in ids and span.name != _TOOL]
    return Entry(
        # The assistant's earlier turns differ between versions, so only the user's name the item.
        item="\n".join(questions),
        input=questions[-1],
        output=output,
        error=next(filter(None, (span.error for span in (*roots, calls[-1]))), None),
        served_model=as_text(first.get("gen_ai.response.model")) or None,
        latency=(max(span.end for span in spans) - spans[0].start) / 1e9,
        input_tokens=_add_up(spans, "gen_ai.usage.input_tokens"),
        output_tokens=_add_up(spans, "gen_ai.usage.output_tokens"),
        system=context["system"],
        history=context["history"],
        tools=write_json(tools) if tools else None,
        parts=encode_parts(parts),
    )


def _find_own_spans(spans: Sequence[_Operation]) -> Iterator[_Operation]:
    """Leave out what a tool did inside, and a model call that a second library recorded again."""
    inside: set[str] = set()
    for span in spans:  # a parent starts before its children
        if span.parent not in inside:
            yield span
            if span.name != _TOOL and (INPUT not in span.values or span.name in _WRAPPERS):
                continue
        inside.add(span.id)


def _reply(span: _Operation) -> list[Message]:
    """Read what a span answered. A model's further messages are other choices."""
    messages = as_plain_data(span.values.get(OUTPUT))
    is_choice = isinstance(messages, list) and span.name not in _WRAPPERS
    return read_messages(messages[:1] if is_choice else messages)


def _join_steps(calls: Sequence[_Operation], tools: Sequence[_Operation]) -> list[MessagePart]:
    """List what each model call answered, with the results and user turns that came between."""
    parts: list[MessagePart] = []
    answered: list[MessagePart] = []
    waiting = list(reversed(tools))
    for position, span in enumerate(calls):
        if span.error and position + 1 < len(calls):
            continue  # it was tried again
        ran = []
        while waiting and waiting[-1].start < span.start:
            ran.append(waiting.pop())
        sent = read_messages(span.values.get(INPUT)) if parts else []
        new = max(
            (at + 1 for at, turn in enumerate(sent) if turn["role"] == "assistant"), default=0
        )
        parts += _list_results(answered, _list_parts(sent[new:]), ran)
        answered = _list_parts(_reply(span))
        parts += answered
        check_length(parts)
    return parts + _list_results(answered, [], waiting[::-1])


def _list_results(
    answered: Sequence[MessagePart], sent: list[MessagePart], ran: Sequence[_Operation]
) -> list[MessagePart]:
    """List what followed a step. Tools' own spans give errors, and what the model was not sent."""
    parts: list[MessagePart] = []
    called = [part for part in answered if isinstance(part, ToolCallPart)]
    ids, names = {call.id for call in called}, {call.name for call in called}
    places = {part.call_id: at for at, part in enumerate(sent) if isinstance(part, ToolResultPart)}
    for span in ran:
        keys = {"id": "call.id", "name": "name", "arguments": "call.arguments"}
        call = {key: span.values.get(f"gen_ai.tool.{name}") for key, name in keys.items()}
        result = read_result(
            {**call, "result": span.values.get("gen_ai.tool.call.result"), "error": span.error}
        )
        if (result.call_id is None or result.call_id not in ids) and call["name"] not in names:
            parts += [*read_call(call), result]  # the program called it unasked
        elif result.call_id in places and span.error:
            place = places[result.call_id]
            sent[place] = structs.replace(sent[place], is_error=True)
        elif not places:
            parts.append(result)
    return parts + sent


def _list_parts(messages: Sequence[Message]) -> list[MessagePart]:
    parts: list[MessagePart] = []
    for message in messages:
        if message["role"] == "user":
            parts.append(UserPart(message["content"]))
        elif message["role"] != "system":
            parts += message.get("parts") or read_blocks(message["content"])
    return parts


def _add_up(spans: Sequence[_Operation], key: str) -> float | None:
    """Add the counts of model calls, but not those of the spans that repeat or sum them."""
    counted = [span for span in spans if isinstance(span.values.get(key), int | float)]
    parents = {span.parent for span in counted}
    inner = [span for span in counted if span.id not in parents and span.name not in _WRAPPERS]
    return sum(span.values[key] for span in inner or counted[:1]) if counted else None
