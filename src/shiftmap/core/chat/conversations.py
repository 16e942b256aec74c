"""Any provider's message, response or conversation, as our messages and as a trial's columns."""

import ast
import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from shiftmap.core.chat.blocks import check_length, pick, read_blocks, read_call, read_result
from shiftmap.core.chat.usage import ResponseFacts, read_response_facts
from shiftmap.core.errors import Error
from shiftmap.core.messages import (
    Message,
    MessagePart,
    ReasoningPart,
    TextPart,
    ToolCallPart,
    ToolResultPart,
    UserPart,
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
# Python's parser takes hundreds of bytes for each one that it reads.
_LONGEST_PRINTED = 1_000_000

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

    If none is, the reply starts with the assistant's first turn after the user has spoken.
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
    facts = read_response_facts(value) if isinstance(value, dict) else ResponseFacts()
    return DividedChat([_build_message(*turn) for turn in turns[:start]], output, reply, facts)


def write_context(asked: Sequence[Message]) -> dict[str, str | None]:
    """Give the `system`, `history` and `input` columns of the messages that were sent."""
    system = "\n\n".join(message["content"] for message in asked if message["role"] == "system")
    turns = [message for message in asked if message["role"] != "system"]
    question = turns.pop()["content"] if turns and turns[-1]["role"] == "user" else None
    history = json.dumps(msgspec.to_builtins(turns), ensure_ascii=False) if turns else None
    return {"system": system or None, "history": history, "input": question}


def as_plain_data(value: Any) -> Any:
    """Parse JSON text, or turn an SDK's objects into dicts and lists. Other text gives None."""
    if isinstance(value, str):
        try:
            return msgspec.json.decode(value)
        except (msgspec.DecodeError, UnicodeError):
            try:
                return json.loads(value)  # which allows NaN, and half of a surrogate pair
            except ValueError:
                return None
    if hasattr(value, "all_messages"):  # the result of a pydantic-ai agent
        value = value.all_messages()
    return _unpack(value)


def parse_printed(cell: str) -> Any:
    """Parse a list or a dict as Python prints it, which is how pandas saves one to CSV."""
    if cell.startswith(("{'", "[{'", "['")) and len(cell) <= _LONGEST_PRINTED:
        faults = suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError)
        with faults, warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(cell)
    return cell


def _unpack(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    elif is_dataclass(value):
        value = getattr(value, "__dict__", value)
    if isinstance(value, Mapping):
        return {str(key): _unpack(member) for key, member in value.items()}
    return [_unpack(member) for member in value] if isinstance(value, list | tuple) else value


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


def _read_list(items: Sequence[Any], *, is_sure: bool = False) -> list[_Turn]:
    """Read messages, among which OpenAI Responses puts bare calls, results and reasoning."""
    if not all(isinstance(item, dict) for item in items):
        return []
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
    return _merge_steps(turns)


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
    later = range((asked or users or [0])[0], len(turns))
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
