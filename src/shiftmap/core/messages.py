"""The messages of a conversation, in one form for every provider, dataset and store."""

from collections.abc import Callable, Iterable
from typing import NotRequired, TypedDict

from msgspec import Struct, structs


class TextPart(Struct, frozen=True, tag="text"):
    text: str


class ReasoningPart(Struct, frozen=True, tag="reasoning"):
    """What a model wrote while it thought. It is no part of the answer that is scored."""

    text: str


class ToolCallPart(Struct, frozen=True, tag="tool_call"):
    name: str
    arguments: str  # JSON, kept as text because a model may write it broken
    id: str | None = None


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


def rewrite_parts(
    parts: Iterable[MessagePart], rewrite: Callable[[str], str]
) -> tuple[MessagePart, ...]:
    """Pass every string of every part through `rewrite`, as when a secret must be hidden."""
    return tuple(
        type(part)(
            *(
                rewrite(value) if isinstance(value, str) else value
                for value in structs.astuple(part)
            )
        )
        for part in parts
    )
