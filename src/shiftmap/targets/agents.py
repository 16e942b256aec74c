"""Reading the message or conversation that the user's own function or web app returns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import structs

from shiftmap.core.chat.conversations import DividedChat, read_exchange, write_context
from shiftmap.core.chat.plain_data import as_plain_data
from shiftmap.core.errors import Error
from shiftmap.core.messages import MessagePart, TextPart, ToolCallPart, ToolResultPart, write_json
from shiftmap.core.schema import NO_KNOWN_TOOLS
from shiftmap.core.target import CallError, Reply, Request
from shiftmap.targets.base import list_messages, parse_if_json
from shiftmap.targets.hosted.replies import write_calls_as_text
from shiftmap.targets.redact import find_named_secrets, hide_in_answer, list_ambient_secrets

_NAMES_ANSWER = re.compile("answer|output|response|result|reply", re.IGNORECASE)


def read_agent_reply(returned: Any, request: Request) -> Reply | None:
    """Make a reply of a message or a conversation, or give None for anything else."""
    is_text = isinstance(returned, str | bytes)
    if is_text and not re.match(r"\s*[\[{]", returned := _decode(returned)):
        return None
    try:
        exchange = (
            read_exchange(returned, request.question)
            or _read_state(returned, request)
            or _read_bare_calls(returned, request)
        )
    except Error as error:
        if is_text:
            return None
        raise CallError(error.message, "rejected") from None
    if exchange is None:
        return None
    parts = _drop_echo(exchange, request)
    calls = [part for part in parts if isinstance(part, ToolCallPart)]
    # As in {"answer": ..., "messages": [...]}, whose other fields --field may be reading.
    is_record = isinstance(returned, dict) and returned.keys() - {"system"} > {"messages"}
    if is_record and exchange.output:
        is_record = any(_NAMES_ANSWER.search(str(key)) for key in returned)
    if (is_text or is_record) and not calls:
        return None  # a model may have been asked to write a dialogue as JSON
    if not parts and exchange.asked:
        raise CallError("the conversation that was returned has no reply in it", "rejected")
    text = exchange.output if any(isinstance(part, TextPart) for part in parts) else ""
    if is_record:
        fields = {key: value for key, value in returned.items() if key != "messages"}
        text = write_json(as_plain_data(fields))
    context = _find_own_context(exchange, request)
    if not (calls or request.tools):
        context["tools"] = NO_KNOWN_TOOLS
    facts = {name: fact for name, fact in exchange.facts._asdict().items() if fact is not None}
    reply = Reply(text or write_calls_as_text(calls), parts=parts, context=context, **facts)
    return _hide_secrets(reply, request)


def _decode(text: str | bytes) -> str:
    return text if isinstance(text, str) else text.decode(errors="replace")


def _read_state(returned: Any, request: Request) -> DividedChat | None:
    """Read an agent's `messages` from among its other fields, if they hold the question."""
    if not (isinstance(returned, dict) and isinstance(returned.get("messages"), list)):
        return None
    exchange = read_exchange(returned["messages"], request.question)
    return exchange if exchange and _has_question(exchange, request) else None


def _has_question(exchange: DividedChat, request: Request) -> bool:
    return any(turn["content"] == request.question for turn in exchange.asked)


def _read_bare_calls(returned: Any, request: Request) -> DividedChat | None:
    """Read calls that are written as expected ones are, if there were tools to call."""
    returned = parse_if_json(returned) if request.tools and isinstance(returned, str) else returned
    calls = returned if isinstance(returned, list) else [returned]
    if request.tools and all(
        isinstance(call, dict) and call.keys() - {"id"} == {"name", "arguments"} for call in calls
    ):
        return read_exchange({"tool_calls": calls})
    return None


def _drop_echo(exchange: DividedChat, request: Request) -> tuple[MessagePart, ...]:
    """Give the reply's parts without the earlier turns that an agent was given and handed back."""

    def outline(parts: Sequence[MessagePart]) -> list[object]:
        return [part.name if isinstance(part, ToolCallPart) else type(part) for part in parts]

    if exchange.asked and len(request.messages) > 1:
        # An agent that rewords the question leaves only its first turn to divide at.
        is_found = _has_question(exchange, request)
        sent = read_exchange(list_messages(request), request.question if is_found else None)
        if sent and outline(exchange.parts[: len(sent.parts)]) == outline(sent.parts):
            return tuple(exchange.parts[len(sent.parts) :])
    return tuple(exchange.parts)


def _find_own_context(exchange: DividedChat, request: Request) -> dict[str, str]:
    """Find what the agent itself put before the reply, such as its system prompt."""
    asked = [turn for turn in exchange.asked if turn["role"] == "system"]
    if len(request.messages) == 1:
        asked = exchange.asked
    own = write_context(asked)
    if own["input"] not in (None, request.question):  # a rewording, which is kept as a turn
        own = write_context([*asked, request.messages[-1]])
    return {name: text for name in ("system", "history") if (text := own[name])}


def _hide_secrets(reply: Reply, request: Request) -> Reply:
    """Hide the keys that an agent's tools handle, which no setting of ours has named."""
    texts = [*reply.context.values()]
    texts += (text for part in reply.parts for text in structs.astuple(part) if type(text) is str)
    # Split at JSON's quotation marks, so that hiding the end of an address cannot break it.
    found = find_named_secrets([word for text in texts for word in re.split(r'["\\]', text)])
    # What the prompt gave is stored anyway, and may be the very argument that is expected.
    asked = write_json([request.system, request.messages])
    secrets = [secret for secret in (*found, *list_ambient_secrets()) if secret not in asked]
    reply = reply.rewrite(lambda text: hide_in_answer(text, (), secrets))
    parts = tuple(map(_hide_in_result, reply.parts))
    return replace(reply, parts=parts)


def _hide_in_result(part: MessagePart) -> MessagePart:
    """Hide a result's fields that are named as secrets. An argument's would change its score."""
    if isinstance(part, ToolResultPart):
        with suppress(RecursionError):
            secrets = find_named_secrets([parse_if_json(part.text)])
            return structs.replace(part, text=hide_in_answer(part.text, secrets))
    return part
