"""Anthropic's Messages API."""

import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from typing import Any

from shiftmap.core.errors import import_extra
from shiftmap.core.target import CallError, Request
from shiftmap.targets.hosted.provider import Answer, Provider
from shiftmap.targets.hosted.raw_post import RawPost, client_options, error_inside, read_json
from shiftmap.targets.prices import Usage
from shiftmap.targets.replies import Ending, read_finish, write_answer

# The API demands a limit, and thinking counts towards it: a low one would cut answers off.
DEFAULT_MAX_TOKENS = 8192
# Above this, some models must be streamed: a connection that is silent for long is dropped.
_MOST_UNSTREAMED_TOKENS = 8192
ENDINGS: Mapping[str, Ending] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
    "schema_enforcement_failed": "malformed",
}


class Anthropic(Provider):
    key_variables = ("ANTHROPIC_API_KEY",)
    url_variables = ("ANTHROPIC_BASE_URL",)
    default_url = "https://api.anthropic.com"
    own_hosts = r"api\.anthropic\.com"
    reply_fields = ("content", "stop_reason")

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
        self._post = RawPost(self, client, sdk, keyless=keyless)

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
        body = self.with_extra(fields, request)
        if isinstance(limit := body.get("max_tokens"), int) and limit > _MOST_UNSTREAMED_TOKENS:
            body["stream"] = True
        response = await self._post.send("/v1/messages", body)
        if response.headers.get("content-type", "").startswith("text/event-stream"):
            events = self._sdk.AsyncStream.raw_events(response)
            return _read(_join_events([event.json() async for event in events if event.data]))
        return _read(read_json(response))


def _read(reply: Mapping[str, Any]) -> Answer:
    blocks = reply.get("content")
    if not isinstance(blocks, list):
        raise CallError("the reply has no content", "transient")
    # The other kinds of block hold reasoning, or the work of tools that the server runs itself.
    text = write_answer(
        "".join(block["text"] for block in blocks if block.get("type") == "text"),
        [(block["name"], block["input"]) for block in blocks if block.get("type") == "tool_use"],
    )
    finish = read_finish(reply.get("stop_reason"), ENDINGS, text)
    return Answer(text, finish, reply.get("model"), _usage(reply))


def _join_events(events: list[dict[str, Any]]) -> dict[str, Any]:
    """Build the reply that a stream's events spell out."""
    reply: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    pieces: dict[int, list[str]] = defaultdict(list)
    for event in events:
        match event.get("type"):
            case "error":
                raise error_inside(event["error"])
            case "message_start":
                reply = event["message"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                delta = event["delta"]
                pieces[event["index"]].append(delta.get("text") or delta.get("partial_json") or "")
            case "message_delta":
                totals = {name: n for name, n in event.get("usage", {}).items() if n is not None}
                reply |= event["delta"] | {"usage": reply.get("usage", {}) | totals}
    if not reply.get("stop_reason"):
        raise CallError("the stream ended before the answer did", "transient", is_billed=True)
    for index, block in blocks.items():
        written = "".join(pieces[index])
        if block["type"] == "text":
            block["text"] += written
        elif written:
            block["input"] = written
            with suppress(ValueError):  # the token limit may cut a tool call short
                block["input"] = json.loads(written)
    return reply | {"content": list(blocks.values())}


def _usage(reply: Mapping[str, Any]) -> Usage | None:
    names = (
        "input_tokens",
        "output_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    )
    return Usage.with_cache_apart(*map((reply.get("usage") or {}).get, names))
