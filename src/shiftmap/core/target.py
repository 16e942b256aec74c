"""What the runner needs of a model, whoever serves it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

from shiftmap.core.messages import Message, MessagePart, rewrite_parts

Finish = Literal["stop", "length", "refusal", "filtered"]

# throttled: slow down and retry. transient: retry. rejected: this request can never succeed.
# fatal: no request can (a wrong key, an unknown model, no quota), so the run stops.
Failure = Literal["throttled", "transient", "rejected", "fatal"]

# No call uses more tokens, dollars or seconds. A larger figure is a server's mistake, and could
# overflow a column or a sum.
MOST_TOKENS = 10**8
MOST_DOLLARS = MOST_SECONDS = 10**6


@dataclass(frozen=True, slots=True)
class Request:
    """What one call sends to a target."""

    messages: tuple[Message, ...]
    system: str | None = None
    schema: Mapping[str, Any] | None = None  # a JSON Schema that the answer is held to
    # Differs for every trial of every run. A target that takes a seed mixes this in: repeats
    # that are copies of one answer give 95% false alarms.
    sample: int = 0
    # Only simulated models read this, to know what being right would be.
    expected: str | None = None
    # The item's text and cells, by the names in `TargetInputs.others`. None gives the text alone.
    columns: Mapping[str, str | None] | None = None
    tools: Sequence[Mapping[str, Any]] = ()  # each a `ToolSpec`; they are offered, and never run

    @property
    def question(self) -> str:
        """The last user message, which only tool calls and their results may follow."""
        return next(turn["content"] for turn in reversed(self.messages) if turn["role"] == "user")


@dataclass(frozen=True)
class TargetInputs:
    """What a function's parameters, or a body's names, ask for."""

    parts: frozenset[str]  # of a request, such as "system"
    others: Mapping[str, bool]  # the names that may be columns', and whether each is required
    how_to_take: str  # a fix, with {} for a name
    text: str | None = None  # the one of the others that takes the text by its position


@dataclass(frozen=True, slots=True)
class Reply:
    """A target's answer to one request. `text` is what is scored."""

    text: str
    finish: Finish = "stop"
    served_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    latency: float | None = None  # set where the target knows better than the runner's clock
    # The whole reply in order, where it is more than its text: reasoning, tool calls and results.
    parts: tuple[MessagePart, ...] = ()
    # The `system` and `history` that the user's own agent says it sent, which are stored.
    context: Mapping[str, str] = field(default_factory=dict)

    def rewrite(self, rewrite: Callable[[str], str]) -> "Reply":
        """Pass the text, and every string of the parts and the context, through a function."""
        parts = rewrite_parts(self.parts, rewrite)
        context = {name: rewrite(text) for name, text in self.context.items()}
        return replace(self, text=rewrite(self.text), parts=parts, context=context)


def read_amount(reported: Any, most: float) -> float | None:
    """Give a reported figure as a number, or None unless it is one from 0 to `most`."""
    with suppress(TypeError, ValueError, ArithmeticError):
        if not isinstance(reported, bool) and 0 <= (amount := float(reported)) <= most:
            return amount
    return None


def drop_impossible_figures(reply: Reply) -> Reply:
    """Make unknown each count, cost or time that cannot be true. The answer is kept."""
    reported = reply.input_tokens, reply.output_tokens
    counts = [read_amount(count, MOST_TOKENS) for count in reported]
    cost = read_amount(reply.cost, MOST_DOLLARS)
    if any(
        count is None and figure is not None for count, figure in zip(counts, reported, strict=True)
    ):
        cost = None  # it may have been worked out from them
    if counts == [0, 0]:  # how some servers and gateways say that they do not count
        counts, cost = [None, None], cost or None
    sent, received = (None if count is None else round(count) for count in counts)
    latency = read_amount(reply.latency, MOST_SECONDS)
    return replace(reply, input_tokens=sent, output_tokens=received, cost=cost, latency=latency)


class CallError(Exception):
    """A call that gave no answer. The message is stored and shown, so it holds no secret."""

    def __init__(
        self,
        message: str,
        failure: Failure,
        retry_after: float | None = None,
        *,
        is_billed: bool = False,
    ) -> None:
        super().__init__(message)
        self.failure = failure
        self.retry_after = retry_after
        self.is_billed = is_billed  # the model wrote something, though it is no answer


@dataclass(frozen=True)
class TargetInfo:
    """What a run records of its target."""

    name: str  # such as "openai:gpt-x", without settings
    label: str
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON values, never a secret
    simulated: bool = False
    # Changes whenever the answers could. None for a bare callable, whose code we cannot pin down.
    fingerprint: str | None = None


class Target(Protocol):
    """A model, or anything else that answers requests.

    It is cheap to make and usable for a dry run; entering it checks its extra and key.
    """

    @property
    def info(self) -> TargetInfo: ...

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """Give a call's price in US dollars, or None when it is unknown."""

    async def __aenter__(self) -> object: ...

    async def __aexit__(self, *exception: object) -> None: ...

    async def ask(self, request: Request) -> Reply:
        """Make one attempt, with no retry. Raises `CallError`."""


# What a user may give as one: also a string such as "openai:MODEL", or a function of text.
TargetLike = str | Callable[..., Any] | Target
