"""A dataset's inputs that are chat messages, as the columns that are sent."""

import json
from collections.abc import Sequence
from itertools import count, pairwise
from typing import Any

from msgspec import structs

from shiftmap.core.chat.blocks import pick, read_blocks
from shiftmap.core.chat.conversations import read_messages, write_context
from shiftmap.core.chat.plain_data import as_plain_data
from shiftmap.core.errors import Error
from shiftmap.core.messages import (
    INPUT_ROLE,
    Message,
    ToolCallPart,
    ToolResultPart,
    write_call_id,
    write_json,
)
from shiftmap.core.text import parse_printed
from shiftmap.readers.cells import as_text
from shiftmap.readers.columns import list_names

# Blocks with one of these as their type or key hold nothing that a model needs to be sent.
_DISPENSABLE = {"text", "thinking", "redacted_thinking", "reasoning", "reasoningContent"}
_DISPENSABLE |= {"cachePoint", "thought_signature", "thoughtSignature"}


def split_chat(cell: str) -> dict[str, str | None] | None:
    """Split a list of messages into `system`, `history`, `input` and any `expected`.

    Gives None for a cell that is not one, and raises if no provider could be sent it.
    """
    try:
        written = as_plain_data(parse_printed(cell)) if cell.lstrip().startswith("[") else None
    except RecursionError:
        return None
    if not (written and all(isinstance(message, dict) for message in written)):
        return None
    messages = read_messages(list(map(_with_text_content, written)))
    roles = [message.get("role") for message in written]
    if not (all(isinstance(role, str) for role in roles) or any(map(_is_from_user, messages))):
        return None
    expected = {}
    # As in a fine-tuning file, a closing assistant turn is the answer that is hoped for.
    if messages and messages[-1]["role"] == "assistant":
        expected = {"expected": _write_expected(messages.pop())}
    turns = _pair_calls([message for message in messages if message["role"] != "system"])
    users = [place for place, turn in enumerate(turns) if _is_from_user(turn)]
    if not users or turns[-1]["role"] == "assistant" or any(map(_has_media, written)):
        raise Error(
            "these messages cannot be sent",
            found=list_names(map(str, filter(None, roles))),
            fix="use text, tool calls and their results, with a user message to answer",
        )
    question = turns[users[-1]]
    if question is not turns[-1]:  # the model is to take the next step after a tool's result
        turns[users[-1]] = Message(role=INPUT_ROLE, content="")
        turns.append(question)
    system = [message for message in messages if message["role"] == "system"]
    return write_context([*system, *turns]) | expected


def _is_from_user(message: Message) -> bool:
    return message["role"] == "user"


def _with_text_content(message: dict[str, Any]) -> dict[str, Any]:
    """Write as text a content that is a number or an object, as a label often is."""
    content = message.get("content")
    is_value = not isinstance(content, str | list | None)
    return message | {"content": as_text(content)} if is_value else message


def _has_media(message: dict[str, Any]) -> bool:
    blocks = pick(message, "content", "parts")
    return isinstance(blocks, list) and any(
        not read_blocks(block) and _DISPENSABLE.isdisjoint([str(block.get("type")), *block])
        for block in blocks
        if isinstance(block, dict)
    )


def _list_calls(message: Message) -> list[ToolCallPart]:
    return [part for part in message.get("parts", ()) if isinstance(part, ToolCallPart)]


def _write_expected(reply: Message) -> str:
    try:
        calls = [
            {"name": call.name, "arguments": json.loads(call.arguments)}
            for call in _list_calls(reply)
        ]
    except ValueError:
        fix = "mend them: a closing assistant message is the expected answer"
        raise Error("the arguments of the last tool call are not JSON", fix=fix) from None
    return write_json(calls) if calls else reply["content"]


def _pair_calls(turns: Sequence[Message]) -> list[Message]:
    """Give each call and its result an id that every provider takes, and put results in order."""
    ids = map(write_call_id, count(1))
    blank = Message(role="user", content="")
    paired: list[Message] = []
    for turn, following in pairwise([blank, *turns, blank]):
        calls = _list_calls(turn)
        results = [part for part in following.get("parts", ()) if isinstance(part, ToolResultPart)]
        answers = [_take_result(call, results) for call in calls]
        if results and following["role"] == "tool":
            fix = "put the assistant message that made the call just before it"
            raise Error("a tool's result follows no call", found=results[0].text[:80], fix=fix)
        if calls:
            calls = [structs.replace(call, id=next(ids)) for call in calls]
            answers = [
                structs.replace(answer, call_id=call.id, name=call.name)
                for call, answer in zip(calls, answers, strict=True)
            ]
            paired.append(Message(role="assistant", content=turn["content"], parts=tuple(calls)))
            paired.append(Message(role="tool", content="", parts=tuple(answers)))
        elif turn["role"] != "tool" and turn is not blank:
            paired.append(Message(role=turn["role"], content=turn["content"]))
    return paired


def _take_result(call: ToolCallPart, results: list[ToolResultPart]) -> ToolResultPart:
    """Take a call's result out of the list: by its id or, where there is none, name and order."""
    for place, result in enumerate(results):
        has_ids = call.id and result.call_id
        if result.call_id == call.id if has_ids else result.name in (None, call.name):
            return results.pop(place)
    fix = "put its result, with the call's id, just after it"
    raise Error(f"the call of {call.name!r} has no result", found=call.id, fix=fix)
