"""A quick reader for the replies that fill most large files: one turn, of a text and calls.

Types refuse anything else, which `read_exchange` then reads, at a fifth of the speed.
"""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from shiftmap.core.chat.blocks import MOST_PARTS
from shiftmap.core.messages import MessagePart, TextPart, ToolCallPart
from shiftmap.readers.files.records import JsonStruct

_ABSENT = msgspec.Raw()


class _Function(JsonStruct, forbid_unknown_fields=True, rename="camel"):
    """A call that stands under a key, as with OpenAI Chat, Bedrock and Google."""

    name: str
    arguments: str = ""
    input: msgspec.Raw = _ABSENT
    args: msgspec.Raw = _ABSENT
    id: str | None = None
    tool_use_id: str | None = None


class _Block(JsonStruct, forbid_unknown_fields=True):
    type: Literal["text", "function", "tool_use", "function_call"] | None = None
    id: str | None = None
    function: _Function | None = None
    tool_use: _Function | None = msgspec.field(default=None, name="toolUse")
    function_call: _Function | None = msgspec.field(default=None, name="functionCall")
    text: str = ""
    name: str = ""
    arguments: str = ""
    input: msgspec.Raw = _ABSENT
    call_id: str | None = None
    status: Literal["completed"] = "completed"


class _ChatCall(_Block, kw_only=True):
    function: _Function


class _Message(JsonStruct, forbid_unknown_fields=True):
    role: Literal["assistant", "model"]
    content: str | list[_Block] | None = None
    parts: list[_Block] | None = None
    tool_calls: list[_ChatCall] | None = None
    refusal: None = None
    function_call: None = None
    audio: None = None
    annotations: Any = None


_decode = msgspec.json.Decoder(_Message | list[_Block]).decode


def read_common_reply(cell: str) -> tuple[str, list[MessagePart]] | None:
    """Give a reply's text and parts, or None unless it has one of the common forms."""
    try:
        message = _decode(cell)
        if isinstance(message, list):  # the output of OpenAI Responses
            return _read_blocks("", message) if message and message[0].call_id else None
        content = message.parts if message.content is None else message.content
        if isinstance(content, list):
            return None if message.tool_calls else _read_blocks("", content)
        if content is None and not message.tool_calls:
            return None
        return _read_blocks(content or "", message.tool_calls or [])
    except (ValueError, RecursionError):
        return None


def _read_blocks(text: str, blocks: Sequence[_Block]) -> tuple[str, list[MessagePart]] | None:
    if len(blocks) > MOST_PARTS:
        return None
    parts: list[MessagePart] = [TextPart(text)] if text else []
    for block in blocks:
        if inner := block.function or block.tool_use or block.function_call:
            arguments = inner.arguments or _as_object(inner.input or inner.args)
            parts.append(
                ToolCallPart(inner.name, arguments, block.id or inner.tool_use_id or inner.id)
            )
        elif block.name and block.type in ("tool_use", "function_call"):
            arguments = block.arguments or _as_object(block.input)
            parts.append(ToolCallPart(block.name, arguments, block.call_id or block.id))
        elif block.text and not parts:
            parts.append(TextPart(text := block.text))
        else:
            return None
    return text, parts


def _as_object(arguments: msgspec.Raw) -> str:
    if not (text := str(arguments, "utf-8")).startswith("{"):
        raise ValueError("the arguments are no object")
    return text
