"""Small steps that every kind of target takes with a request or its answer."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from shiftmap.core.target import CallError, Finish, Request

# A prime, and the largest seed that every provider takes.
_SEEDS = 2**31 - 1
# Between quotation marks, the tag is being spoken of.
_END_OF_REASONING = re.compile(r"""(?<![`'"])</think>|</think>(?![`'"])""")

# What a provider's stop reason means: how an answer ended, or why there is none.
Ending = Finish | Literal["malformed", "interrupted", "suspended"]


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


def read_finish(reason: str | None, endings: Mapping[str, Ending], text: str) -> Finish:
    """Say how an answer ended, or raise `CallError` if its stop reason makes it no answer."""
    # Compatible servers have words of their own for a normal end, such as "eos".
    unlisted: Ending = "stop" if text or not reason else "interrupted"
    ending = endings.get(reason or "", unlisted)
    if ending == "malformed":
        # Asking again until the model gets it right would hide how often it does not.
        raise CallError(f"the model gave no usable answer ({reason})", "rejected", is_billed=True)
    if ending == "interrupted":
        raise CallError(f"the server gave up on the answer ({reason})", "transient", is_billed=True)
    if ending == "suspended":
        raise CallError(f"the provider has limited or disabled this account ({reason})", "fatal")
    return ending


def drop_unreadable_usage(content: bytes, field: str) -> bytes:
    """Take the usage out of a reply's JSON if a token count in it is no whole number.

    The Google and AWS SDKs would refuse the whole reply, and with it an answer that is paid for.
    """
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        reply = json.loads(content)
        if not isinstance(reply[field], dict) or _has_unreadable_count(reply[field]):
            return json.dumps(reply | {field: {}}).encode()
    return content


def _has_unreadable_count(usage: Any, name: str = "") -> bool:
    if name.lower().endswith(("tokens", "tokencount")):
        return usage is not None and not re.fullmatch(r"[0-9]+(\.0)?", str(usage))
    if isinstance(usage, dict):
        return any(_has_unreadable_count(member, key) for key, member in usage.items())
    return isinstance(usage, list) and any(map(_has_unreadable_count, usage))


def write_answer(text: str, tool_calls: Sequence[tuple[str, Any]]) -> str:
    """Give a reply's text without its reasoning, or else its tool calls as JSON."""
    if (text := _drop_reasoning(text)) or not tool_calls:
        return text
    listed = [{"name": name, "arguments": arguments} for name, arguments in tool_calls]
    return json.dumps(listed, ensure_ascii=False)


def _drop_reasoning(text: str) -> str:
    """Remove the thinking that an open model, served without a reasoning parser, writes first."""
    end = _END_OF_REASONING.search(text) if "</think>" in text else None
    if text.lstrip().startswith("<think>"):
        return text[end.end() :].lstrip() if end else ""
    # A chat template may open the block itself, so that the reply holds only its end.
    if end and "<think>" not in text[: end.start()] and not _is_json(text):
        return text[end.end() :].lstrip()
    return text


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
