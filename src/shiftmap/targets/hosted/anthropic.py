"""Anthropic's Messages API."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, suppress
from typing import Any

from shiftmap.core.errors import import_extra
from shiftmap.core.messages import MessagePart, ReasoningPart, TextPart, ToolCallPart
from shiftmap.core.target import CallError, Request
from shiftmap.targets.hosted.provider import Provider
from shiftmap.targets.hosted.raw_post import (
    RawPost,
    make_client_options,
    read_inner_error,
    read_json,
)
from shiftmap.targets.hosted.replies import (
    Endings,
    ProviderReply,
    join_parts,
    make_tool_call,
    read_finish,
)
from shiftmap.targets.hosted.tool_use import SentPart, parse_arguments, write_alternating_turns
from shiftmap.targets.prices import TokenCounts

# The API demands a limit, and thinking counts towards it: a low one would cut answers off.
DEFAULT_MAX_TOKENS = 8192
# Above this, some models must be streamed: a connection that is silent for long is dropped.
_MOST_UNSTREAMED_TOKENS = 8192
_COUNTS = "input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
ENDINGS: Endings = {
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
            base_url=self.custom_url,
            **make_client_options(self, sdk, key, ambient=self.is_usual_server),
        )
        await resources.enter_async_context(client)
        keyless = not (key or client.auth_token or client.credentials)
        if keyless and self.is_own_host:
            raise self.explain_missing_key()
        self._post = RawPost(self, client, sdk, keyless=keyless)

    async def call(self, request: Request) -> ProviderReply:
        fields: dict[str, Any] = {
            "model": self.model,
            "messages": _write_messages(request),
            "tools": list(map(_write_tool, request.tools)) or None,
            "system": request.system or None,
            "max_tokens": self.settings.max_tokens or DEFAULT_MAX_TOKENS,
            "temperature": self.settings.temperature,
        }
        if schema := self.choose_schema(request):
            held_to = self._sdk.transform_schema(dict(schema))
            fields["output_config"] = {"format": {"type": "json_schema", "schema": held_to}}
        body = self.add_extra(fields, request)
        if isinstance(limit := body.get("max_tokens"), int) and limit > _MOST_UNSTREAMED_TOKENS:
            body["stream"] = True
        response = await self._post.send("/v1/messages", body)
        if response.headers.get("content-type", "").startswith("text/event-stream"):
            events = self._sdk.AsyncStream.raw_events(response)
            return _read_reply(_join_events([event.json() async for event in events if event.data]))
        return _read_reply(read_json(response))


def _write_messages(request: Request) -> list[dict[str, Any]]:
    turns = write_alternating_turns(request, _write_block)
    for turn in turns:
        match turn["content"]:
            case [{"text": text}]:
                turn["content"] = text
    return turns


def _write_block(part: SentPart) -> dict[str, Any]:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    if isinstance(part, ToolCallPart):
        return {
            "type": "tool_use",
            "id": part.id,
            "name": part.name,
            "input": parse_arguments(part),
        }
    result = {"type": "tool_result", "tool_use_id": part.call_id, "is_error": part.is_error}
    return result | {"content": part.text} if part.text.strip() else result


def _write_tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    return {"input_schema" if key == "parameters" else key: tool[key] for key in tool}


def _read_reply(reply: Mapping[str, Any]) -> ProviderReply:
    blocks = reply.get("content")
    if not isinstance(blocks, list):
        raise CallError("the reply has no content", "transient")
    content = join_parts(_read_blocks(blocks))
    finish = read_finish(reply.get("stop_reason"), ENDINGS, content.text)
    usage = TokenCounts.with_cache_apart(*map((reply.get("usage") or {}).get, _COUNTS))
    return ProviderReply(content, finish, reply.get("model"), usage)


def _read_blocks(blocks: list[dict[str, Any]]) -> Iterator[MessagePart]:
    """Read a reply's parts, passing over encrypted reasoning and the server's own tools."""
    for block in blocks:
        match block.get("type"):
            case "text":
                yield TextPart(block["text"])
            case "thinking":
                yield ReasoningPart(block.get("thinking", ""))
            case "tool_use":
                yield make_tool_call(block["name"], block["input"], block.get("id"))


def _join_events(events: list[dict[str, Any]]) -> dict[str, Any]:
    """Build the reply that a stream's events spell out."""
    reply: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    pieces: dict[int, list[str]] = defaultdict(list)
    for event in events:
        match event.get("type"):
            case "error":
                raise read_inner_error(event["error"])
            case "message_start":
                reply = event["message"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                written = map(event["delta"].get, ("text", "thinking", "partial_json"))
                pieces[event["index"]] += filter(None, written)
            case "message_delta":
                totals = {name: n for name, n in event.get("usage", {}).items() if n is not None}
                reply |= event["delta"] | {"usage": reply.get("usage", {}) | totals}
    if not reply.get("stop_reason"):
        raise CallError("the stream ended before the answer did", "transient", is_billed=True)
    for index, block in blocks.items():
        joined, kind = "".join(pieces[index]), block["type"]
        if kind in ("text", "thinking"):
            block[kind] = (block.get(kind) or "") + joined
        elif joined:
            block["input"] = joined
            with suppress(ValueError):  # the token limit may cut a tool call short
                block["input"] = json.loads(joined)
    return reply | {"content": list(blocks.values())}
