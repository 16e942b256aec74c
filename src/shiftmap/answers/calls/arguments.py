"""A trial's tool calls and conversation, as the plain data that a user's scorer receives."""

import json
from typing import Any

import polars as pl

from shiftmap.answers.calls.scoring import with_call_columns
from shiftmap.core.chat.conversations import as_plain_data
from shiftmap.core.messages import (
    TextPart,
    ToolCallPart,
    ToolResultPart,
    UserPart,
    list_messages,
)
from shiftmap.core.schema import CONTEXT, TEXT, TRANSCRIPT, TRIALS, with_missing


def encode_arguments(trials: pl.DataFrame, name: str) -> pl.Series:
    """Write each trial's `calls` or `conversation` as JSON, so that equal ones can be found."""
    trials = with_missing(with_missing(trials, TRANSCRIPT), TRIALS, *TEXT)
    if name == "calls":
        held = with_call_columns(trials).select("calls")
    else:
        held = trials.select(*CONTEXT, "input", "output", "parts").cast(pl.String)
    return held.to_struct(name).struct.json_encode()


def decode_argument(encoded: str, name: str) -> list[dict[str, Any]]:
    """Read a value of `encode_arguments` as a list of calls, or of OpenAI chat messages."""
    trial = json.loads(encoded)
    if name != "calls":
        return _write_conversation(trial)
    for call in trial["calls"]:
        if not call.pop("is_broken"):
            call["arguments"] = as_plain_data(call["arguments"])
    return list(trial["calls"])


def _write_conversation(trial: dict[str, Any]) -> list[dict[str, Any]]:
    chat: list[dict[str, Any]] = []
    for message in list_messages(trial):
        turn = None
        for part in message.get("parts") or [TextPart(message["content"])]:
            if isinstance(part, ToolResultPart):
                chat.append({"role": "tool", "tool_call_id": part.call_id, "content": part.text})
            elif isinstance(part, UserPart):
                chat.append({"role": "user", "content": part.text})
            elif turn is None or turn is not chat[-1]:
                chat.append(turn := {"role": message["role"], "content": ""})
            if isinstance(part, TextPart):
                chat[-1]["content"] = "\n".join(filter(None, [chat[-1]["content"], part.text]))
            elif isinstance(part, ToolCallPart):
                function = {"name": part.name, "arguments": part.arguments}
                call = {"id": part.id, "type": "function", "function": function}
                chat[-1].setdefault("tool_calls", []).append(call)
    return chat
