"""Each provider's variables, and a reply in its form."""

from dataclasses import dataclass

import pytest

KEY = "dummy-0123456789-not-a-real-key"


# Each reply reasons first, and counts 30 tokens in (20 of them cached) and 12 out (7 reasoning).
def chat_reply(text, reason="stop"):
    message = {"role": "assistant", "content": text, "reasoning_content": "Hmm."}
    usage = {"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 42}
    usage["prompt_tokens_details"] = {"cached_tokens": 20}
    choices = [{"message": message, "finish_reason": reason}]
    return {"model": "m-1", "choices": choices, "usage": usage}


def ollama_reply(text, reason="stop"):
    message = {"role": "assistant", "content": text, "thinking": "Hmm."}
    counts = {"prompt_eval_count": 30, "eval_count": 12}
    return {"model": "m-1", "message": message, "done": True, "done_reason": reason} | counts


def anthropic_reply(text, reason="end_turn"):
    content = [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": text}]
    usage = {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 12}
    return {"model": "m-1", "content": content, "stop_reason": reason, "usage": usage}


def bedrock_reply(text, reason="end_turn"):
    content = [{"reasoningContent": {"reasoningText": {"text": "Hmm."}}}, {"text": text}]
    usage = {"inputTokens": 10, "cacheReadInputTokens": 20, "outputTokens": 12, "totalTokens": 42}
    output = {"message": {"role": "assistant", "content": content}}
    return {"output": output, "stopReason": reason, "usage": usage}


def google_reply(text, reason="STOP"):
    content = {"role": "model", "parts": [{"text": "Hmm.", "thought": True}, {"text": text}]}
    usage = {"promptTokenCount": 30, "cachedContentTokenCount": 20}
    usage |= {"candidatesTokenCount": 5, "thoughtsTokenCount": 7}
    candidates = [{"content": content, "finishReason": reason}]
    return {"modelVersion": "m-1", "candidates": candidates, "usageMetadata": usage}


@dataclass
class Kind:
    url_variable: str
    key_variable: str
    reply: object
    finishes: dict


CHAT = chat_reply, {"length": "length", "content_filter": "filtered"}
KINDS = {
    "openai": Kind("OPENAI_BASE_URL", "OPENAI_API_KEY", *CHAT),
    "azure": Kind("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", *CHAT),
    "ollama": Kind("OLLAMA_HOST", "OLLAMA_API_KEY", ollama_reply, {"length": "length"}),
    "anthropic": Kind(
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_API_KEY",
        anthropic_reply,
        {"max_tokens": "length", "refusal": "refusal"},
    ),
    "bedrock": Kind(
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        "AWS_SESSION_TOKEN",  # botocore sends a bearer token only over HTTPS
        bedrock_reply,
        {"max_tokens": "length", "guardrail_intervened": "filtered"},
    ),
    "google": Kind(
        "GOOGLE_GEMINI_BASE_URL",
        "GEMINI_API_KEY",
        google_reply,
        {"MAX_TOKENS": "length", "SAFETY": "filtered"},
    ),
}
each_kind = pytest.mark.parametrize("kind", KINDS)
