"""Anthropic's Messages API."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

from shiftmap.core.errors import import_extra
from shiftmap.core.target import CallError, Finish, Request
from shiftmap.targets.answers import tool_calls_as_text
from shiftmap.targets.prices import Usage
from shiftmap.targets.provider import Answer, Provider
from shiftmap.targets.raw_post import RawPost, client_options

# The API demands a limit, and thinking counts towards it: a low one would cut answers off.
DEFAULT_MAX_TOKENS = 8192
_FINISHES: Mapping[str | None, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
}


class Anthropic(Provider):
    key_variables = ("ANTHROPIC_API_KEY",)
    url_variables = ("ANTHROPIC_BASE_URL",)
    default_url = "https://api.anthropic.com"
    own_hosts = r"api\.anthropic\.com"

    def complete_url(self, url: str) -> str:
        return url.removesuffix("/v1/messages").removesuffix("/v1")

    async def connect(self, resources: AsyncExitStack) -> None:
        self._sdk = sdk = import_extra("anthropic", extra="anthropic", needed_for=self.spec.name)
        key = self.read_key(required=False)
        client = sdk.AsyncAnthropic(
            # Given None, the SDK looks for a token, a profile or a federated identity.
            api_key=key or (None if self.is_usual_server else "none"),
            base_url=self.url if self.has_given_url else None,
            **client_options(self, sdk, key, ambient=self.is_usual_server),
        )
        await resources.enter_async_context(client)
        keyless = not (key or client.auth_token or client.credentials)
        if keyless and self.is_own_host:
            raise self.missing_key()
        self._post = RawPost(client, sdk, keyless=keyless)

    async def call(self, request: Request) -> Answer:
        fields: dict[str, Any] = {
            "model": self.model,
            "messages": request.messages,
            "system": request.system or None,
            "max_tokens": self.settings.max_tokens or DEFAULT_MAX_TOKENS,
            "temperature": self.settings.temperature,
        }
        if schema := self.schema_for(request):
            held_to = self._sdk.transform_schema(dict(schema))
            fields["output_config"] = {"format": {"type": "json_schema", "schema": held_to}}
        reply = await self._post("/v1/messages", self.with_extra(fields, request))
        blocks = reply.get("content")
        if not isinstance(blocks, list):
            raise CallError("the reply has no content", "transient")
        text = "".join(block["text"] for block in blocks if block.get("type") == "text")
        calls = [(it["name"], it["input"]) for it in blocks if it.get("type") == "tool_use"]
        finish = _FINISHES.get(reply.get("stop_reason"), "stop")
        return Answer(text or tool_calls_as_text(calls), finish, reply.get("model"), _usage(reply))


def _usage(reply: Mapping[str, Any]) -> Usage | None:
    names = (
        "input_tokens",
        "output_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    )
    return Usage.with_cache_apart(*map((reply.get("usage") or {}).get, names))
