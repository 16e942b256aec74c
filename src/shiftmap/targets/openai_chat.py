"""OpenAI, and every server that speaks its Chat Completions protocol."""

import json
import os
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import parse_qsl

from shiftmap.core.target import CallError, Finish, Request
from shiftmap.targets.answers import chat_messages, without_reasoning
from shiftmap.targets.failures import StatusError, status_error
from shiftmap.targets.prices import Usage
from shiftmap.targets.provider import CONNECT_SECONDS, MAX_CONNECTIONS, Answer, Provider

_FINISHES: Mapping[str | None, Finish] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "filtered",
}


class OpenAIChat(Provider):
    key_variables = ("OPENAI_API_KEY",)
    url_variable = "OPENAI_BASE_URL"
    own_hosts = r"(\w+\.)?api\.openai\.com"

    def complete_url(self, given: str) -> str:
        return (given or "https://api.openai.com/v1").rstrip("/").removesuffix("/chat/completions")

    async def connect(self, resources: AsyncExitStack) -> None:
        key = self.read_key(required=self.is_own_host)
        await self.open_client(resources, key, ambient=self.is_usual_server)

    async def open_client(
        self,
        resources: AsyncExitStack,
        key: str | Callable[[], Awaitable[str]] | None,
        *,
        ambient: bool = False,
        headers: Mapping[str, str] | None = None,
        url: str | None = None,
    ) -> None:
        """`ambient` lets the SDK send the organisation and headers in the OPENAI_ variables."""
        import httpx2
        import openai

        lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        custom = {name.strip(): value for name, _, value in (line.partition(":") for line in lines)}
        self.secrets += custom.values()
        withheld = [] if ambient else ["OpenAI-Organization", "OpenAI-Project", *custom]
        sent = {**(headers or {}), **self.settings.header}
        base_url, _, query = (url or self.url).partition("?")
        limits = httpx2.Limits(max_connections=MAX_CONNECTIONS)
        self._client = openai.AsyncOpenAI(
            api_key=key or "none",
            base_url=base_url,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            default_query=dict(parse_qsl(query)),
            default_headers={**dict.fromkeys(withheld, openai.omit), **sent},  # type: ignore[dict-item]
            # A redirect would carry headers such as api-key to another host.
            http_client=openai.DefaultAioHttpClient(limits=limits, follow_redirects=False),
        )
        await resources.enter_async_context(self._client)
        keyless = key is None and "authorization" not in map(str.lower, sent)
        self._options: Any = {"headers": {"Authorization": openai.omit}} if keyless else {}
        self._raw = httpx2.Response
        # Reasoning models refuse the older name, and some other servers ignore the newer.
        self._limit_name = "max_completion_tokens" if self.is_own_host else "max_tokens"

    async def post(self, path: str, body: Mapping[str, Any]) -> dict[str, Any]:
        """The SDK's typed methods take twice the CPU of its raw `post`, and import far more."""
        response = await self._client.post(
            path, cast_to=self._raw, content=json.dumps(body).encode(), options=self._options
        )
        try:
            reply = json.loads(response.content)
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise CallError(f"the reply is not a JSON object: {response.text}", "transient")
        if reply.get("error"):
            raise _error_inside(reply["error"])
        return reply

    def body(self, request: Request) -> dict[str, Any]:
        fields = {
            "model": self.model,
            "messages": chat_messages(request),
            "temperature": self.settings.temperature,
            self._limit_name: self.settings.max_tokens,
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
            self._limit_name = "max_completion_tokens"
            body[self._limit_name] = body.pop("max_tokens")
            reply = await self.post("/chat/completions", body)
        return _read(reply)


_WANTS_NEW_NAME = re.compile(r"Use .?max_completion_tokens")


def _read(reply: Mapping[str, Any]) -> Answer:
    if not reply.get("choices"):
        raise CallError("the reply has no choices", "transient")
    choice = reply["choices"][0]
    reason = choice.get("finish_reason")
    if choice.get("error") or reason in ("error", "abort", "insufficient_system_resource"):
        raise _error_inside(choice.get("error") or f"the server gave up on the answer ({reason})")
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
        text = json.dumps([call.get("function", call) for call in calls], ensure_ascii=False)
    return Answer(without_reasoning(text), finish, reply.get("model"), _usage(reply.get("usage")))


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


def _error_inside(error: Any) -> StatusError:
    """Gateways that have already sent 200 put the real status in the body."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return StatusError(int(code) if re.fullmatch(r"[45]\d\d", code) else 502, error)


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
