"""What a provider's whole response says beside its message."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from shiftmap.core.chat.blocks import pick
from shiftmap.core.schema import FINISHES
from shiftmap.core.target import MOST_TOKENS, read_amount

# A provider's counts are added up, since some leave cached or reasoning tokens out of the first.
_INPUT_COUNTS = (
    *("prompt_tokens", "prompt_eval_count", "promptTokenCount", "prompt_token_count"),
    *("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    *("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
)
_OUTPUT_COUNTS = (
    *("completion_tokens", "eval_count", "output_tokens", "outputTokens"),
    *("candidatesTokenCount", "thoughtsTokenCount"),
    *("candidates_token_count", "thoughts_token_count"),
)
_USAGES = ("usage", "usageMetadata", "usage_metadata")
_REASONS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "reason")


class ResponseFacts(NamedTuple):
    """How a response ended, and its tokens. The fields are named as a trial's columns."""

    finish: str | None = None
    served_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


def read_facts(value: Any) -> ResponseFacts:
    """Read a response's facts, or add up the tokens of a conversation whose messages have them."""
    facts, messages = ResponseFacts(), value
    if isinstance(value, dict):
        facts, messages = _read_response(value), value.get("messages")
    if facts.input_tokens is not None or not isinstance(messages, list):
        return facts
    steps = [
        _read_response(own) for own in messages if isinstance(own, dict) and pick(own, *_USAGES)
    ]
    if not (sent := sum(step.input_tokens or 0 for step in steps)):
        return facts
    received = sum(step.output_tokens or 0 for step in steps)
    return facts._replace(input_tokens=sent, output_tokens=received)


def _read_response(response: Mapping[str, Any]) -> ResponseFacts:
    """Read the stop reason, model and usage, where any provider puts them."""
    match pick(response, "choices", "candidates", "incomplete_details"):
        case [dict(ending), *_] | dict(ending):
            reason = pick(ending, *_REASONS)
        case _:
            reason = pick(response, *_REASONS)
    usage = pick(response, *_USAGES)
    usage = usage if isinstance(usage, dict) else response
    # A request names its model too, and has no usage.
    sent, received = _add_counts(usage, _INPUT_COUNTS), _add_counts(usage, _OUTPUT_COUNTS)
    model = pick(response, "model", "modelVersion", "model_version") if reason or sent else None
    return ResponseFacts(
        FINISHES.get(str(reason).lower()), model if isinstance(model, str) else None, sent, received
    )


def _add_counts(usage: Mapping[str, Any], keys: tuple[str, ...]) -> int | None:
    counts = [read_amount(usage[key], MOST_TOKENS) for key in keys if key in usage]
    known = [round(count) for count in counts if count is not None]
    # A gateway may give OpenAI's total and Anthropic's parts of it.
    return (known[0] if keys[0] in usage else sum(known)) if known else None
