"""What providers share in sending tools and earlier calls: their limits on names and turns."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count
from typing import Any

from msgspec import structs

from shiftmap.core.messages import Message, MessagePart, TextPart, ToolCallPart, ToolResultPart
from shiftmap.core.target import Request
from shiftmap.targets.base import parse_if_json

SentPart = TextPart | ToolCallPart | ToolResultPart

# Room is left for a number, below the 64 characters that every provider takes.
_LONGEST_NEW_NAME = 58


def rename_refused_tools(request: Request, allowed: str) -> tuple[Request, dict[str, str]]:
    """Rename each tool whose name does not match `allowed`, and give the old name of each new."""
    names = dict.fromkeys([*(tool["name"] for tool in request.tools), *list_called(request)])
    old_names: dict[str, str] = {}
    for name in names:
        if not re.fullmatch(allowed, name, re.ASCII):
            stem = re.sub(r"[^\w-]|^(?![A-Za-z_])", "_", name, flags=re.ASCII)[:_LONGEST_NEW_NAME]
            tried = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
            old_names[next(new for new in tried if new not in names and new not in old_names)] = (
                name
            )
    if not old_names:
        return request, old_names
    new_names = {old: new for new, old in old_names.items()}
    tools = [{**tool, "name": new_names.get(tool["name"], tool["name"])} for tool in request.tools]
    messages = tuple(
        Message(**{**turn, "parts": rename_parts(turn["parts"], new_names)})
        if "parts" in turn
        else turn
        for turn in request.messages
    )
    return replace(request, tools=tools, messages=messages), old_names


def rename_parts(parts: Iterable[MessagePart], names: dict[str, str]) -> tuple[MessagePart, ...]:
    """Replace these names of tools in calls and results."""
    return tuple(
        structs.replace(part, name=names[part.name])
        if isinstance(part, ToolCallPart | ToolResultPart) and part.name in names
        else part
        for part in parts
    )


def list_called(request: Request) -> list[str]:
    """List the tools that a request's earlier turns call, each once."""
    parts = (part for turn in request.messages for part in turn.get("parts", ()))
    return list(dict.fromkeys(part.name for part in parts if isinstance(part, ToolCallPart)))


def list_sent_parts(turn: Message) -> list[SentPart]:
    """List a turn's text, calls and results. Reasoning is of no use to another model."""
    uses = [
        part for part in turn.get("parts", ()) if isinstance(part, ToolCallPart | ToolResultPart)
    ]
    return [TextPart(turn["content"]), *uses] if turn["content"].strip() or not uses else [*uses]


def write_alternating_turns(
    request: Request, write_part: Callable[[SentPart], dict[str, Any]]
) -> list[dict[str, Any]]:
    """Write the turns as lists of blocks, with tools' results at the start of the user's turn."""
    turns: list[dict[str, Any]] = []
    previous = None
    for turn in request.messages:
        role = "assistant" if turn["role"] == "assistant" else "user"
        if not (previous == "tool" and role == "user"):
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += map(write_part, list_sent_parts(turn))
        previous = turn["role"]
    return turns


def parse_arguments(call: ToolCallPart) -> dict[str, Any]:
    """Give an earlier call's arguments as the object that they must be, even if broken."""
    arguments = parse_if_json(call.arguments)
    return arguments if isinstance(arguments, dict) else {"INVALID_JSON": call.arguments}
