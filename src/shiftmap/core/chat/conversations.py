"""Any provider's message, response or conversation, as our messages and as a trial's columns."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from shiftmap.core.chat.blocks import (
    check_length,
    make_malformed_call,
    pick,
    read_blocks,
    read_call,
    read_result,
)
from shiftmap.core.chat.plain_data import as_plain_data
from shiftmap.core.chat.usage import ResponseFacts, read_facts
from shiftmap.core.errors import Error
from shiftmap.core.messages import (
    Message,
    MessagePart,
    ReasoningPart,
    TextPart,
    ToolCallPart,
    ToolResultPart,
    UserPart,
    write_json,
)

_ROLES = {"assistant": "assistant", "model": "assistant", "user": "user", "system": "system"}
_ROLES |= {"developer": "system", "tool": "tool", "function": "tool"}
_ROLES |= {"human": "user", "ai": "assistant"}
_CONTENTS = ("content", "parts", "tool_calls", "function_call", "refusal")
# A lone message of plain text with any other key is taken for a JSON answer that has a `role`.
_MESSAGE_KEYS = {*_CONTENTS, "role", "id", "type", "status", "phase", "model", "usage", "source"}
_MESSAGE_KEYS |= {"annotations", "audio", "reasoning", "reasoning_content", "thinking"}
_MESSAGE_KEYS |= {"finish_reason", "provider_specific_fields", "reasoning_details"}
_SYSTEM_KEYS = ("system", "systemInstruction", "system_instruction")
_REQUEST_KEYS = {*_SYSTEM_KEYS, "messages", "contents", "tools", "model"}
_OUTPUT_ACCEPTED = "Final result processed."

_Turn = tuple[str, list[MessagePart]]


class DividedChat(NamedTuple):
    """A conversation, divided into what was asked and the reply."""

    asked: list[Message]  # up to and including the user message that the reply answers
    output: str  # the last text that the assistant wrote
    parts: list[MessagePart]  # the whole reply, in order
    facts: ResponseFacts


def read_messages(value: Any) -> list[Message]:
    """Read a message, a response or a conversation: an SDK's object, plain data or JSON text.

    Anything else, such as an ordinary JSON answer, has no messages.
    """
    return [_build_message(role, parts) for role, parts in _read_turns(value)[1]]


def read_exchange(value: Any, question: str | None = None) -> DividedChat | None:
    """Read what `read_messages` does, divided after the user message that is `question`.

    If none is, the reply starts with the assistant's first turn after the user has spoken, unless
    the assistant called a tool before that.
    """
    value, turns = _read_turns(value)
    if not turns:
        return None
    start = _find_reply(turns, question) if len(turns) > 1 or turns[0][0] != "assistant" else 0
    output, reply = "", list[MessagePart]()
    for role, parts in turns[start:]:
        if role in ("user", "system"):
            reply.append(UserPart(_join_text(parts)))
        else:
            reply += parts
            output = _join_text(parts) or output
    asked = [_build_message(*turn) for turn in turns[:start]]
    return DividedChat(asked, output, reply, read_facts(value))


def write_context(asked: Sequence[Message]) -> dict[str, str | None]:
    """Give the `system`, `history` and `input` columns of the messages that were sent."""
    system = "\n\n".join(message["content"] for message in asked if message["role"] == "system")
    turns = [message for message in asked if message["role"] != "system"]
    question = turns.pop()["content"] if turns and turns[-1]["role"] == "user" else None
    history = json.dumps(msgspec.to_builtins(turns), ensure_ascii=False) if turns else None
    return {"system": system or None, "history": history, "input": question}


def read_output_call(call: ToolCallPart) -> TextPart:
    """Read the answer in a call by which pydantic-ai has a model give its `output_type`."""
    match as_plain_data(call.arguments):
        case {"response": value, **others} if not others:  # how it wraps what is no object
            return TextPart(value if isinstance(value, str) else write_json(value))
    return TextPart(call.arguments)


def _read_turns(value: Any) -> tuple[Any, list[_Turn]]:
    """Give a value as plain data, and its turns."""
    try:
        value = as_plain_data(value)
        return value, _find_turns(value)
    except RecursionError:
        fix = "flatten it, or leave it out"
        raise Error("a conversation is nested too deeply", code="too_large", fix=fix) from None


def _find_turns(value: Any) -> list[_Turn]:
    if isinstance(value, list):
        return _read_list(value)
    if not isinstance(value, dict):
        return []
    if value.get("role"):
        turns = _read_message(value)
        if not turns or turns[0][0] != "assistant":
            return []
        is_sure = value.keys() <= _MESSAGE_KEYS or "stop_reason" in value or _has_calls(turns)
        return (
            turns if is_sure or all(not value[key] for key in value.keys() - _MESSAGE_KEYS) else []
        )
    match value:
        case {"candidates": [dict(candidate), *_]} if _stops_with_nothing(candidate):
            return [("assistant", _read_malformed_call(candidate))]
        case (
            {"choices": [{"message": dict(message)}, *_]}
            | {"output": {"message": dict(message)}}
            | {"candidates": [{"content": dict(message)}, *_]}
            | {"message": dict(message), "done": _}
        ):
            earlier = pick(value, "automatic_function_calling_history")
            return _read_list([*earlier, message] if isinstance(earlier, list) else [message])
        case {"object": "response", "output": list(items)}:
            return _read_list(items, is_sure=True) or [("assistant", [])]
        case {"messages": list(items)} | {"contents": list(items)}:
            turns = _read_list(items)
            if not (value.keys() <= _REQUEST_KEYS or _has_calls(turns)):
                return []
            system = pick(value, *_SYSTEM_KEYS)
            if turns and system:
                blocks = system.get("parts") if isinstance(system, dict) else system
                return [("system", read_blocks(blocks)), *turns]
            return turns
        case {"tool_calls": [_, *_]} if value.keys() <= _MESSAGE_KEYS:
            turns = _read_message({**value, "role": "assistant"})
            return turns if _has_calls(turns) else []
    return _read_list([value])


def _stops_with_nothing(candidate: Mapping[str, Any]) -> bool:
    """Tell whether a candidate of Google's has a reason for stopping, and no parts."""
    content = candidate.get("content")
    has_parts = pick(content, *_CONTENTS) if isinstance(content, dict) else content
    return bool(pick(candidate, "finishReason", "finish_reason")) and not has_parts


def _read_malformed_call(candidate: Mapping[str, Any]) -> list[MessagePart]:
    if pick(candidate, "finishReason", "finish_reason") != "MALFORMED_FUNCTION_CALL":
        return []
    return [make_malformed_call(pick(candidate, "finishMessage", "finish_message"))]


def _read_list(items: Sequence[Any], *, is_sure: bool = False) -> list[_Turn]:
    """Read messages, among which OpenAI Responses puts bare calls, results and reasoning."""
    if not all(isinstance(item, dict) for item in items):
        return []
    if any(item.get("type") == "ai" for item in items):  # LangChain's, whose type is their role
        items = [{**item, "role": item.get("type")} for item in items]
    turns: list[_Turn] = []
    for item in items:
        if item.get("role") or item.get("kind") in ("request", "response"):
            if not (read := _read_message(item)):
                return []
            turns += read
            is_sure = True
        else:
            turns += _group_by_role("assistant", read_blocks(item))
        if is_sure:
            check_length(items)
    if not (is_sure or _has_calls(turns)):
        return []
    check_length([part for _, parts in turns for part in parts])
    return _merge_steps(_with_output_as_text(turns) if items and "kind" in items[0] else turns)


def _read_message(message: Mapping[str, Any]) -> list[_Turn]:
    if not message.get("role"):
        return _read_pydantic_ai_message(message)
    role = _ROLES.get(str(message["role"]).strip().lower())
    content = message.get("content")
    if content is None:
        content = message.get("parts")
        if message.keys().isdisjoint(_CONTENTS):
            return []
    if role is None or (role != "tool" and not isinstance(content, str | list | None)):
        return []
    parts = read_blocks(content) if content else []
    if role == "tool" and not any(isinstance(part, ToolResultPart) for part in parts):
        return [(role, [read_result({**message, "id": None})])]
    if role != "assistant":
        return _group_by_role(role, parts) or [(role, [])]
    parts = _join_neighbours(parts) if len(parts) > 1 else parts
    if isinstance(thought := pick(message, "reasoning_content", "reasoning", "thinking"), str):
        parts.insert(0, ReasoningPart(thought))
    if isinstance(refusal := message.get("refusal"), str) and refusal:
        parts.append(TextPart(refusal))
    calls = message.get("tool_calls") or [message.get("function_call")]
    if isinstance(calls, list):
        check_length(calls)
        for call in calls:
            if isinstance(call, dict):
                parts += read_call(call)
    return [(role, parts)]


def _read_pydantic_ai_message(message: Mapping[str, Any]) -> list[_Turn]:
    blocks = message.get("parts")
    if not isinstance(blocks, list) or not all(
        isinstance(block, dict) and "part_kind" in block for block in blocks
    ):
        return []
    if message.get("kind") == "response":
        return [("assistant", _join_neighbours(read_blocks(blocks)))]
    turns = (
        [("system", read_blocks(message["instructions"]))] if message.get("instructions") else []
    )
    for block in blocks:
        role = "system" if block["part_kind"] == "system-prompt" else "user"
        turns += _group_by_role(role, read_blocks(block))
    return turns or [("user", [])]


def _with_output_as_text(turns: Sequence[_Turn]) -> list[_Turn]:
    """Turn into text the calls that pydantic-ai accepted as an agent's output."""
    results = (part for _, parts in turns for part in parts if isinstance(part, ToolResultPart))
    names = {result.name for result in results if result.text == _OUTPUT_ACCEPTED}

    def convert(part: MessagePart) -> list[MessagePart]:
        if not (isinstance(part, ToolCallPart | ToolResultPart) and part.name in names):
            return [part]
        return [read_output_call(part)] if isinstance(part, ToolCallPart) else []

    converted = [(role, [new for part in parts for new in convert(part)]) for role, parts in turns]
    return [(role, parts) for role, parts in converted if parts or role != "tool"]


def _group_by_role(role: str, parts: Iterable[MessagePart]) -> list[_Turn]:
    """Give tools' results turns of their own, which most providers put in the user's."""
    groups = groupby(parts, lambda part: isinstance(part, ToolResultPart))
    return [("tool" if is_result else role, list(group)) for is_result, group in groups]


def _join_neighbours(parts: Iterable[MessagePart]) -> list[MessagePart]:
    """Join adjacent texts of a model's, which a citation or streaming cuts in mid-sentence."""
    joined: list[MessagePart] = []
    for is_text, group in groupby(parts, lambda part: isinstance(part, TextPart)):
        neighbours = list(group)
        joined += [TextPart(_join_text(neighbours, ""))] if is_text else neighbours
    return joined


def _merge_steps(turns: Iterable[_Turn]) -> list[_Turn]:
    """Join the turns that make one step, and drop a system prompt that every request repeats."""
    merged: list[_Turn] = []
    systems = set()
    for role, parts in turns:
        if role == "system":
            if (text := _join_text(parts)) in systems:
                continue
            systems.add(text)
        if merged and role == merged[-1][0] and role in ("assistant", "tool"):
            merged[-1][1].extend(parts)
        else:
            merged.append((role, parts))
    return merged


def _find_reply(turns: Sequence[_Turn], question: str | None) -> int:
    users = [index for index, (role, _) in enumerate(turns) if role == "user"]
    asked = [index for index in users if question and _join_text(turns[index][1]) == question]
    first = (asked or users or [0])[0]
    # An agent may give only its new messages, among which the user answers back.
    is_reworded = question and any(question in _join_text(turns[index][1]) for index in users)
    later = range(0 if _has_calls(turns[:first]) and not is_reworded else first, len(turns))
    return next((index for index in later if turns[index][0] == "assistant"), len(turns))


def _has_calls(turns: Iterable[_Turn]) -> bool:
    return any(isinstance(part, ToolCallPart) for _, parts in turns for part in parts)


def _join_text(parts: Iterable[MessagePart], separator: str = "\n") -> str:
    return separator.join([part.text for part in parts if isinstance(part, TextPart)])


def _build_message(role: str, parts: Sequence[MessagePart]) -> Message:
    message = Message(role=role, content=_join_text(parts))
    if not all(isinstance(part, TextPart) for part in parts):
        message["parts"] = tuple(parts)
    return message
