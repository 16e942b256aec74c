"""The forms that OpenTelemetry's GenAI messages had before they became two attributes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shiftmap.core.chat.blocks import pick, read_blocks
from shiftmap.core.chat.conversations import read_messages
from shiftmap.core.chat.plain_data import as_plain_data

INPUT, OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
OLDER_TOOLS = "llm.request.functions"

_MESSAGE_EVENTS = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}
_RENAMED = {
    "gen_ai.usage.input_tokens": "gen_ai.usage.prompt_tokens",
    "gen_ai.usage.output_tokens": "gen_ai.usage.completion_tokens",
}
_SpanValues = Mapping[str, Any]


def update_older_span(
    values: _SpanValues, events: Sequence[tuple[str, _SpanValues]]
) -> _SpanValues:
    """Give a span today's attributes, from numbered ones or from events, where it lacks them."""
    found = {new: values[old] for new, old in _RENAMED.items() if old in values}
    for _, own in events:  # such as gen_ai.content.prompt, which only carries an attribute
        values = {**{key: own[key] for key in own if key.startswith("gen_ai.")}, **values}
    # A tool's span uses the same events for its arguments and its result.
    if values.get("gen_ai.operation.name") != "execute_tool":
        asked = _list_messages(values, "gen_ai.prompt", "user") or [
            _as_message(own, _MESSAGE_EVENTS[name])
            for name, own in events
            if name in _MESSAGE_EVENTS
        ]
        answered = _list_messages(values, "gen_ai.completion", "assistant") or [
            _read_choice(own) for name, own in events if name == "gen_ai.choice"
        ]
        tools = [
            tool | {"parameters": as_plain_data(tool.get("parameters"))}
            for tool in _list_numbered(values, OLDER_TOOLS)
        ]
        lists = {INPUT: asked, OUTPUT: answered, "gen_ai.tool.definitions": tools}
        found |= {key: own for key, own in lists.items() if own}
    return {**found, **values}


def _list_messages(values: _SpanValues, name: str, role: str) -> list[Any]:
    """Read `NAME.0.role` and the like, or else `NAME` as JSON messages or as plain text."""
    if (whole := values.get(name)) is None:
        return [_as_message(own, role) for own in _list_numbered(values, name)]
    if not read_messages(whole):
        return [_as_message({"content": whole}, role)]
    messages = as_plain_data(whole)
    return messages if isinstance(messages, list) else [messages]


def _list_numbered(values: _SpanValues, name: str) -> Iterator[dict[str, Any]]:
    """Gather `NAME.0.KEY`, `NAME.1.KEY` and so on into a record for each number, in order."""
    records: dict[str, dict[str, Any]] = {}
    for key in values:
        if key.startswith(f"{name}."):
            number, _, rest = key[len(name) + 1 :].partition(".")
            if number.isdecimal():
                records.setdefault(number, {})[rest] = values[key]
    return (records[number] for number in sorted(records, key=lambda own: (len(own), own)))


def _read_choice(event: _SpanValues) -> dict[str, Any]:
    fields = _unwrap_event(event)
    message = as_plain_data(fields.get("message"))
    if isinstance(message, dict) and message.keys() & {"content", "tool_calls"}:
        return _as_message(message, "assistant")
    fields = {key.removeprefix("message."): value for key, value in fields.items()}
    return _as_message({"content": fields.get("message"), **fields}, "assistant")


def _as_message(record: _SpanValues, role: str) -> dict[str, Any]:
    """Write a message's attributes as a chat message. Blocks and calls may be JSON text."""
    fields = _unwrap_event(record)
    content = fields.get("content")
    blocks = as_plain_data(content)
    if (
        isinstance(blocks, list)
        and all(type(own) is dict for own in blocks)
        and read_blocks(blocks)
    ):
        content = blocks
    return {
        "role": fields.get("role") or role,
        "content": content,
        "refusal": fields.get("refusal"),
        "tool_call_id": pick(fields, "tool_call_id", "id"),
        "tool_calls": as_plain_data(fields.get("tool_calls"))
        or list(_list_numbered(fields, "tool_calls")),
    }


def _unwrap_event(event: _SpanValues) -> _SpanValues:
    body = as_plain_data(event.get("gen_ai.event.content"))
    return body if isinstance(body, dict) else event
