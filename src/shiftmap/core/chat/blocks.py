"""One block of a message's content, as any provider or agent framework writes it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from shiftmap.core.errors import Error
from shiftmap.core.messages import (
    MessagePart,
    ReasoningPart,
    TextPart,
    ToolCallPart,
    ToolResultPart,
    write_json,
)

# Real agents take hundreds of steps. Far more is a loop, and would stall the report.
MOST_PARTS = 20_000

_TEXTS = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
_TEXTS |= {"user-prompt", "system-prompt"}
_CALLS = ("tool_use", "tool_call", "tool-call", "function_call", "mcp_call")
# The tools that OpenAI runs itself, whose calls have a type in place of a name.
_HOSTED = re.compile(
    r"(\w+_search|computer|code_interpreter|image_generation|(?:local_)?shell|apply_patch)_call"
)
_RESULTS = ("tool_result", "_call_output", "tool_call_response", "tool-return", "tool-result")
_ARGUMENTS = ("arguments", "input", "args", "action")
_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "toolCallId", "id")
# OpenAI's formats have no flag for a failed tool, so programs say it in the result.
_SAYS_ERROR = re.compile(
    r'\s*(?:\w*(?:error|exception)\s*:|\{\s*"error"\s*:\s*(?:"[^"]|\{"|true))', re.I
)


def check_length(parts: Sequence[Any]) -> None:
    """Refuse a conversation of more messages, or parts of messages, than the limit."""
    if len(parts) > MOST_PARTS:
        raise Error(
            f"a conversation has more than the limit of {MOST_PARTS:,} messages, calls and results",
            code="too_large",
            fix="cut it short, or leave it out",
        )


def pick(record: Mapping[str, Any], *keys: str) -> Any:
    """Give the first of these keys' values that is not null."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def read_blocks(content: Any) -> list[MessagePart]:
    """Read a message's content: text, a block, or a list of blocks. Media are passed over."""
    if not isinstance(content, list):
        return _read_block(content)
    check_length(content)
    return [part for block in content for part in _read_block(block)]


def read_call(call: Mapping[str, Any]) -> list[MessagePart]:
    """Read a tool call, with its result if the provider ran the tool itself."""
    inner, call_id = call.get("function"), pick(call, *_IDS)
    if isinstance(custom := call.get("custom"), dict):
        call = {**custom, "type": "custom_tool_call"}
    fields = inner if isinstance(inner, dict) else call
    name = inner if isinstance(inner, str) else pick(fields, "name", "tool_name", "toolName")
    arguments = pick(fields, *_ARGUMENTS)
    if not isinstance(name, str):
        return []
    if call.get("type") == "custom_tool_call":  # which takes free text
        arguments = {"input": arguments}
    if call.get("parse_error"):  # Inspect keeps only its complaint, which quotes the arguments
        arguments = str(call["parse_error"])
    arguments = "{}" if arguments is None or arguments == "" else arguments
    parts: list[MessagePart] = [ToolCallPart(name, arguments, _as_id(call_id))]
    if pick(call, "output", "result", "error") is not None:
        parts.append(read_result(call))
    return parts


def make_malformed_call(complaint: str | None) -> ToolCallPart:
    """Stand in for a call that the provider could not parse: a wrong answer, not a failed call."""
    return ToolCallPart("malformed_call", complaint or "")


def read_result(result: Mapping[str, Any]) -> ToolResultPart:
    """Read what a tool returned."""
    value, error = pick(result, "content", "output", "response", "result"), result.get("error")
    if error and not value:
        value = error.get("message", error) if isinstance(error, dict) else error
    text = _write_result(value)
    is_error = bool(
        error
        or result.get("is_error")
        or result.get("status") == "error"
        or result.get("outcome") not in (None, "success")
        or result.get("part_kind") == "retry-prompt"
        or _SAYS_ERROR.match(text)
    )
    name = _as_id(pick(result, "name", "tool_name", "function"))
    return ToolResultPart(text, _as_id(pick(result, *_IDS)), is_error, name)


def _read_block(block: Any) -> list[MessagePart]:
    if not isinstance(block, dict):
        return [TextPart(block)] if block and isinstance(block, str) else []
    kind = pick(block, "part_kind", "type")
    if not isinstance(kind, str):
        return _read_untyped_block(block)
    if kind in _TEXTS or (kind == "retry-prompt" and not block.get("tool_name")):
        text = pick(block, "text", "content", "refusal")
        return read_blocks(text if kind in _TEXTS else _write_result(text))
    if kind in ("thinking", "reasoning"):
        thought = pick(block, "thinking", "reasoning", "text", "content") or block.get("summary")
        texts = () if block.get("redacted") else read_blocks(thought)
        return [ReasoningPart(part.text) for part in texts if isinstance(part, TextPart)]
    if kind.endswith(_RESULTS) or kind == "retry-prompt":
        return [read_result(block)]
    if hosted := _HOSTED.fullmatch(kind):
        given = {key: block[key] for key in ("queries", "code", "operation") if key in block}
        return read_call({"action": given, **block, "name": hosted[1], "result": None})
    if kind.endswith(_CALLS) or kind in ("function", "custom"):
        return read_call(block) if _has_arguments(block) else []
    return []


def _read_untyped_block(block: Mapping[str, Any]) -> list[MessagePart]:
    """Read a block of Bedrock or Google, which a key names."""
    if isinstance(call := pick(block, "toolUse", "functionCall", "function_call"), dict):
        return read_call(call)
    if isinstance(
        result := pick(block, "toolResult", "functionResponse", "function_response"), dict
    ):
        return [read_result(result)]
    match block:
        case {"reasoningContent": {"reasoningText": {"text": str(text)}}}:
            return [ReasoningPart(text)]
        case {"text": str(text)} if text:
            return [ReasoningPart(text) if block.get("thought") else TextPart(text)]
    return []


def _has_arguments(block: Mapping[str, Any]) -> bool:
    """Tell a call from a tool's definition, or from data whose `type` happens to be `function`."""
    inner = pick(block, "function", "custom")
    if isinstance(inner, dict):
        return any(key in inner for key in _ARGUMENTS)
    return block.get("type") not in ("function", "custom") and any(
        key in block for key in (*_ARGUMENTS, *_IDS)
    )


def _write_result(value: Any) -> str:
    match value:
        case str() | None:
            return value or ""
        case [{"json": data} as block] if len(block) == 1:
            return write_json(data)
        case [_, *_] if all(map(_is_plain_text, value)):
            return "\n".join(block["text"] for block in value)
    return write_json(value)


def _is_plain_text(block: Any) -> bool:
    is_text = isinstance(block, dict) and isinstance(block.get("text"), str)
    return is_text and (len(block) == 1 or block.get("type") in ("text", "input_text"))


def _as_id(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int) else None
