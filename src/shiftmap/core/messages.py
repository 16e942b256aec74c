"""The messages of a conversation, in one form for every provider, dataset and store."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from msgspec import Struct, convert, structs, to_builtins
from msgspec.json import Encoder

_encode = Encoder(enc_hook=str).encode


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
            structs.force_setattr(self, "arguments", write_json(self.arguments))


class ToolResultPart(Struct, frozen=True, tag="tool_result"):
    text: str
    call_id: str | None = None
    is_error: bool = False
    name: str | None = None  # the tool's, where the source gives it


class UserPart(Struct, frozen=True, tag="user"):
    """A later turn of the user's, in a reply that is a whole conversation."""

    text: str


MessagePart = TextPart | ReasoningPart | ToolCallPart | ToolResultPart | UserPart


class Message(TypedDict):
    """One turn of a conversation. Without `parts` it is the dict that chat APIs take."""

    role: str  # "user", "assistant", or "tool" for results; in a transcript, also "system"
    content: str  # the flat text
    parts: NotRequired[tuple[MessagePart, ...]]  # the whole turn, where it is more than its text


# In a `history` that goes on past the last user message, this role marks the place of `input`.
INPUT_ROLE = "input"


def list_messages(trial: Mapping[str, Any]) -> list[Message]:
    """Give a trial's conversation, from whichever of its text and transcript columns are set."""
    messages = [Message(role="system", content=trial["system"])] if trial.get("system") else []
    messages += convert(json.loads(trial.get("history") or "[]"), list[Message])
    roles = [message["role"] for message in messages]
    place = roles.index(INPUT_ROLE) if INPUT_ROLE in roles else len(roles)
    asked = [] if trial.get("input") is None else [Message(role="user", content=trial["input"])]
    messages[place : place + 1] = asked
    if trial.get("output") is not None:
        messages.append(Message(role="assistant", content=trial["output"]))
    if trial.get("parts"):
        if trial.get("output") is None:  # the call failed part of the way through
            messages.append(Message(role="assistant", content=""))
        messages[-1]["parts"] = decode_parts(trial["parts"])
    return messages


def flatten_turn(turn: Message) -> str:
    """Write a turn as one text for people to read, with any calls and results in it."""
    texts = (
        f"{part.name}({part.arguments})" if isinstance(part, ToolCallPart) else part.text
        for part in turn.get("parts", ())
    )
    return " ".join(texts) or turn["content"]


def write_call_id(number: int) -> str:
    """Make an id that every provider takes. Mistral takes only nine letters or digits."""
    return f"call{number:05}"


def write_chat(turns: Iterable[Message]) -> list[dict[str, Any]]:
    """Write turns as OpenAI's chat API takes them."""
    messages: list[dict[str, Any]] = []
    for turn in turns:
        if turn["role"] != "tool":
            messages.append({"role": turn["role"], "content": turn["content"]})
        for part in turn.get("parts", ()):
            if isinstance(part, ToolResultPart):
                messages.append(
                    {"role": "tool", "tool_call_id": part.call_id, "content": part.text}
                )
            elif isinstance(part, ToolCallPart):
                function = {"name": part.name, "arguments": part.arguments}
                call = {"id": part.id, "type": "function", "function": function}
                messages[-1].setdefault("tool_calls", []).append(call)
                messages[-1]["content"] = turn["content"] or None
    return messages


def write_json(value: Any) -> str:
    """Write a value as JSON for people to read, with anything that JSON lacks as text."""
    return json.dumps(value, ensure_ascii=False, default=str)


def decode_parts(encoded: str | None) -> tuple[MessagePart, ...]:
    """Read a trial's `parts` column."""
    return convert(json.loads(encoded or "[]"), tuple[MessagePart, ...])


def encode_parts(parts: Sequence[MessagePart]) -> str | None:
    """Write a reply's parts as JSON, or give None if they hold no more than its text."""
    if {TextPart}.issuperset(map(type, parts)):
        return None
    try:
        return _encode(parts).decode()
    except UnicodeEncodeError:  # half of a surrogate pair, from text cut in mid-character
        return write_json(to_builtins(parts, enc_hook=str)).encode(errors="replace").decode()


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
