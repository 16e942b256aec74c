"""Reading a provider's reply: its answer, reasoning and tool calls, and why it stopped."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from shiftmap.core.messages import MessagePart, ReasoningPart, TextPart, ToolCallPart
from shiftmap.core.target import CallError, Finish
from shiftmap.targets.prices import TokenCounts

# What each of a provider's stop reasons means: how an answer ended, or why there is none.
Endings = Mapping[str, Finish | Literal["malformed", "interrupted", "suspended"]]

# Between quotation marks, the tag is being spoken of.
_END_OF_REASONING = re.compile(r"""(?<![`'"])</think>|</think>(?![`'"])""")


class ReplyContent(NamedTuple):
    """What a model wrote: the text to score, and its parts if there is more than that text."""

    text: str
    parts: tuple[MessagePart, ...] = ()


class ProviderReply(NamedTuple):
    """A reply as a provider gave it, before it is priced and its secrets are hidden."""

    content: ReplyContent
    finish: Finish
    served_model: str | None
    usage: TokenCounts | None
    context: Mapping[str, str] = {}  # as a `Reply` has it


def join_parts(parts: Iterable[MessagePart]) -> ReplyContent:
    """Find the answer in a reply's parts: its text without reasoning, or else its tool calls."""
    parts = list(parts)
    written = "".join(part.text for part in parts if isinstance(part, TextPart))
    calls = [part for part in parts if isinstance(part, ToolCallPart)]
    reasoning, text = _split_off_reasoning(written)
    if text != written:
        earlier = [part for part in parts if isinstance(part, ReasoningPart)]
        parts = [*earlier, ReasoningPart(reasoning.strip()), TextPart(text), *calls]
    if calls and not text.strip():
        text = write_calls_as_text(calls)
    # Reasoning that is withheld comes blank, or as something other than text.
    kept = tuple(
        part
        for part in parts
        if isinstance(part, ToolCallPart) or (part.text and isinstance(part.text, str))
    )
    return ReplyContent(text, () if all(isinstance(part, TextPart) for part in kept) else kept)


def write_calls_as_text(calls: Iterable[ToolCallPart]) -> str:
    """Write the text of a reply that only calls tools, which must not pass for a blank one."""
    listed = [{"name": call.name, "arguments": _decode(call.arguments)} for call in calls]
    return json.dumps(listed, ensure_ascii=False) if listed else ""


def make_tool_call(
    name: Any, arguments: Any, call_id: Any, *, is_json: bool = False
) -> MessagePart:
    """Make the part for a tool call. With `is_json`, the arguments are JSON text already."""
    written = arguments if is_json else json.dumps(arguments, ensure_ascii=False)
    if arguments in (None, ""):  # how some servers call a tool that has no parameters
        written = "{}"
    return ToolCallPart(str(name or ""), written, str(call_id) if call_id else None)


def read_finish(reason: str | None, endings: Endings, text: str) -> Finish:
    """Say how an answer ended, or raise `CallError` if its stop reason makes it no answer."""
    # Compatible servers have words of their own for a normal end, such as "eos".
    ending = endings.get(reason or "", "stop" if text or not reason else "interrupted")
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


def _split_off_reasoning(text: str) -> tuple[str, str]:
    """Part the thinking that an open model, served without a reasoning parser, writes first."""
    end = _END_OF_REASONING.search(text) if "</think>" in text else None
    before, after = (text[: end.start()], text[end.end() :].lstrip()) if end else (text, "")
    if text.lstrip().startswith("<think>"):
        return before.replace("<think>", "", 1), after
    # A chat template may open the block itself, so that the reply holds only its end.
    if end and "<think>" not in before and _decode(text) == text:
        return before, after
    return "", text


def _decode(text: str) -> Any:
    """Give the value that a text holds as JSON, or the text itself if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
