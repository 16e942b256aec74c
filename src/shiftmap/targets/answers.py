"""Small steps that every kind of target takes with a request or its answer."""

import json
from collections.abc import Sequence
from typing import Any

from shiftmap.core.target import Request

# A prime, and the largest seed that every provider takes.
_SEEDS = 2**31 - 1


def trial_seed(request: Request, seed: int = 0) -> int:
    return (request.sample + seed * 1_000_003) % _SEEDS


def storable(text: str) -> str:
    """A reply cut inside an emoji can end in half a surrogate pair, which UTF-8 cannot hold."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def chat_messages(request: Request) -> list[dict[str, str]]:
    """The conversation with its system prompt as the first message."""
    turns = [{"role": turn["role"], "content": turn["content"]} for turn in request.messages]
    return [{"role": "system", "content": request.system}, *turns] if request.system else turns


def tool_calls_as_text(calls: Sequence[tuple[str, Any]]) -> str:
    """A reply that only calls tools is still an answer, written alike for every provider."""
    listed = [{"name": name, "arguments": arguments} for name, arguments in calls]
    return json.dumps(listed, ensure_ascii=False) if listed else ""


def without_reasoning(text: str) -> str:
    """Open models served without a reasoning parser think aloud before they answer."""
    if text.lstrip().startswith("<think>"):
        return text.partition("</think>")[2].lstrip()
    return text
