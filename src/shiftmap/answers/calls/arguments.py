"""A trial's tool calls and conversation, as the plain data that a user's scorer receives."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import polars as pl

from shiftmap.answers.calls.scoring import with_call_columns
from shiftmap.core.chat.plain_data import as_plain_data
from shiftmap.core.messages import (
    Message,
    TextPart,
    ToolResultPart,
    UserPart,
    list_messages,
    write_chat,
)
from shiftmap.core.schema import CONTEXT, TEXT, TRANSCRIPT, TRIALS, with_missing

_ROLES: dict[type, str] = {ToolResultPart: "tool", UserPart: "user"}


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
        return write_chat(turn for own in list_messages(trial) for turn in _split_turns(own))
    for call in trial["calls"]:
        if not call.pop("is_broken"):
            call["arguments"] = as_plain_data(call["arguments"])
    return list(trial["calls"])


def _split_turns(message: Message) -> Iterator[Message]:
    """Split a reply that is a whole conversation into its turns."""
    if "parts" not in message:
        yield message
        return
    for role, own in groupby(
        message["parts"], lambda part: _ROLES.get(type(part), message["role"])
    ):
        parts = tuple(own)
        texts = (part.text for part in parts if isinstance(part, TextPart | UserPart))
        yield Message(role=role, content="\n".join(texts), parts=parts)
