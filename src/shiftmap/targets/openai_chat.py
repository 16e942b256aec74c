"""OpenAI, and every server that speaks its Chat Completions protocol."""

import json
import re
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

from shiftmap.core.target import CallError, Finish, Request
from shiftmap.targets.answers import chat_messages, tool_calls_as_text, without_reasoning
from shiftmap.targets.failures import status_error
from shiftmap.targets.prices import Usage
from shiftmap.targets.provider import Answer, Provider
from shiftmap.targets.raw_post import RawPost, Token, client_options, error_inside

_WANTS_NEW_NAME = re.compile(r"Use .?max_completion_tokens")
_FINISHES: Mapping[str | None, Finish] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "filtered",
}


class OpenAIChat(Provider):
    key_variables: tuple[str, ...] = ("OPENAI_API_KEY",)
    url_variables = ("OPENAI_BASE_URL",)
    default_url = "https://api.openai.com/v1"
    own_hosts = r"(\w+\.)?api\.openai\.com"
    # Reasoning models refuse this name, and some other servers ignore the newer one.
    limit_name = "max_tokens"

    def complete_url(self, url: str) -> str:
        return url.removesuffix("/chat/completions")

    async def connect(self, resources: AsyncExitStack) -> None:
        key = self.read_key(required=self.is_own_host)
        if self.is_own_host:
            self.limit_name = "max_completion_tokens"
        await self.open_client(resources, self.url, key, ambient=self.is_usual_server)

    async def open_client(
        self,
        resources: AsyncExitStack,
        url: str,
        key: str | None,
        *,
        token: Token | None = None,
        ambient: bool = False,
    ) -> None:
        import openai

        withheld = ("OpenAI-Organization", "OpenAI-Project")
        options = client_options(self, openai, key, ambient=ambient, withheld=withheld)
        self.client = client = openai.AsyncOpenAI(api_key=key or "none", base_url=url, **options)
        await resources.enter_async_context(client)
        self.post = RawPost(client, openai, keyless=key is None, token=token)

    def body(self, request: Request) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "model": self.model,
            "messages": chat_messages(request),
            "temperature": self.settings.temperature,
            self.limit_name: self.settings.max_tokens,
        }
        if schema := self.schema_for(request):
            held_to = {"name": "answer", "schema": schema, "strict": _is_closed(schema)}
            fields["response_format"] = {"type": "json_schema", "json_schema": held_to}
        return fields

    async def call(self, request: Request) -> Answer:
        body = self.with_extra(self.body(request), request)
        try:
            reply = await self.post("/chat/completions", body)
        except Exception as cause:
            # A gateway to a reasoning model. The refusal is free, and names what it wants instead.
            refusal = status_error(cause)
            if not (refusal and "max_tokens" in body and _WANTS_NEW_NAME.search(refusal.detail)):
                raise
            self.limit_name = "max_completion_tokens"
            body[self.limit_name] = body.pop("max_tokens")
            reply = await self.post("/chat/completions", body)
        return _read(reply)


def _read(reply: Mapping[str, Any]) -> Answer:
    if not reply.get("choices"):
        raise CallError("the reply has no choices", "transient")
    choice = reply["choices"][0]
    reason = choice.get("finish_reason")
    if choice.get("error") or reason in ("error", "abort", "insufficient_system_resource"):
        raise error_inside(choice.get("error") or f"the server gave up on the answer ({reason})")
    finish = _FINISHES.get(reason, "stop")
    message = choice.get("message")
    if message is None and finish == "stop":
        raise CallError("the reply has no message", "transient")
    message = message or {}
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    if refusal := message.get("refusal"):
        text, finish = text or refusal, "refusal"
    elif not text and (calls := message.get("tool_calls")):
        text = tool_calls_as_text([_tool_call(call.get("function") or {}) for call in calls])
    return Answer(without_reasoning(text), finish, reply.get("model"), _usage(reply.get("usage")))


def _tool_call(function: Mapping[str, Any]) -> tuple[str, Any]:
    name, arguments = function.get("name", ""), function.get("arguments", "")
    try:
        return name, json.loads(arguments)
    except (TypeError, ValueError):
        return name, arguments


def _usage(usage: Any) -> Usage | None:
    try:
        sent, written = int(usage["prompt_tokens"]), int(usage["completion_tokens"])
        # Some servers count reasoning in the total alone, and bill it as output.
        written = max(written, int(usage.get("total_tokens") or 0) - sent)
        details = usage.get("prompt_tokens_details") or {}
        cached = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
        return Usage(sent, written, *map(int, cached))
    except (TypeError, KeyError, ValueError, AttributeError):
        return None  # odd counts are no reason to lose the answer


def _is_closed(schema: Any) -> bool:
    """Strict mode refuses a schema in which an object has optional or unlisted fields."""
    if isinstance(schema, list | tuple):
        return all(map(_is_closed, schema))
    if not isinstance(schema, Mapping):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return all(map(_is_closed, schema.values()))
