"""The messages of a conversation, in one form for every provider, dataset and store."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from msgspec import Struct, convert, structs, to_builtins


class TextPart(Struct, frozen=True, tag="text"):
    text: str


class ReasoningPart(Struct, frozen=True, tag="reasoning"):
    """What a model wrote while it thought. It is no part of the answer that is scored."""

    text: str


class ToolCallPart(Struct, frozen=True, tag="tool_call"):
    name: str
    arguments: str  # JSON, kept as text because a model may write it broken
    id: str | None = None

    def __post_init__(self) -> None:
        # Most SDKs give an object, whose strings would escape redaction.
        if not isinstance(self.arguments, str):
            written = json.dumps(self.arguments, ensure_ascii=False, default=str)
            structs.force_setattr(self, "arguments", written)


class ToolResultPart(Struct, frozen=True, tag="tool_result"):
    text: str
    call_id: str | None = None
    is_error: bool = False


MessagePart = TextPart | ReasoningPart | ToolCallPart | ToolResultPart


class Message(TypedDict):
    """One turn of a conversation. Without `parts` it is the dict that chat APIs take."""

    role: str  # "user" or "assistant"; in a transcript, also "system"
    content: str  # the flat text
    parts: NotRequired[tuple[MessagePart, ...]]  # the whole turn, where it is more than its text


def list_messages(trial: Mapping[str, Any]) -> list[Message]:
    """Give a trial's conversation, from whichever of its text and transcript columns are set."""
    messages = [Message(role="system", content=trial["system"])] if trial.get("system") else []
    messages += convert(json.loads(trial.get("history") or "[]"), list[Message])
    for role, column in (("user", "input"), ("assistant", "output")):
        if trial.get(column) is not None:
            messages.append(Message(role=role, content=trial[column]))
    if trial.get("parts"):
        messages[-1]["parts"] = convert(json.loads(trial["parts"]), tuple[MessagePart, ...])
    return messages


def encode_parts(parts: Sequence[MessagePart]) -> str | None:
    """Write a reply's parts as JSON, or give None if they hold no more than its text."""
    if all(isinstance(part, TextPart) for part in parts):
        return None
    return json.dumps(to_builtins(parts, enc_hook=str), ensure_ascii=False)


def rewrite_parts(
    parts: Iterable[MessagePart], rewrite: Callable[[str], str]
) -> tuple[MessagePart, ...]:
    """Pass every string of every part through `rewrite`, as when a secret must be hidden."""
    rewritten = []
    for part in parts:
        fields = structs.asdict(part).items()
        texts = {name: rewrite(value) for name, value in fields if isinstance(value, str)}
        rewritten.append(structs.replace(part, **texts))
    return tuple(rewritten)
