"""Ollama, through its own chat API.

Its OpenAI-compatible route replaces the model's temperature and top_p with 1, and cannot be told
to refuse a prompt that is too long: it cuts it, and answers another question.
"""

import math
import re
from contextlib import AsyncExitStack
from functools import cached_property
from typing import Any

from shiftmap.core.chat.blocks import make_malformed_call
from shiftmap.core.messages import ToolCallPart
from shiftmap.core.target import CallError, Request, TargetInfo
from shiftmap.targets.base import derive_seed, list_messages, list_tools
from shiftmap.targets.failures import find_status_error
from shiftmap.targets.hosted.openai_chat import OpenAIChat, read_message
from shiftmap.targets.hosted.replies import Endings, ProviderReply, join_parts, read_finish
from shiftmap.targets.hosted.tool_use import parse_arguments
from shiftmap.targets.prices import TokenCounts

_SMALLEST_WINDOW = 256
_ROUTE = "/api/chat"
_REQUEST_FIELDS = (
    *("model", "messages", "tools", "format", "options", "stream", "think", "keep_alive"),
    *("truncate", "shift", "logprobs", "top_logprobs"),
)
_ENDINGS: Endings = {"stop": "stop", "length": "length"}
_PROMPT_TOO_LONG = re.compile(r"(exceeds|longer than) the (available )?context (length|size)")
_WIDEN_WINDOW = "add ,extra.num_ctx=TOKENS to the target, or raise OLLAMA_CONTEXT_LENGTH"
_USE_TOOLS = "choose a model for which `ollama show` lists tools among the capabilities"


class Ollama(OpenAIChat):
    key_variables = ("OLLAMA_API_KEY",)
    url_variables = ("OLLAMA_HOST",)
    default_url = "http://127.0.0.1:11434"
    own_hosts = r"ollama\.com"
    reply_fields = ("done", "data")
    tool_names = r"(?s).+"
    _known_window: float | None = None

    def complete_url(self, url: str) -> str:
        if "://" not in url:  # OLLAMA_HOST may be a host, a host and port, or a port alone
            host, slash, path = url.partition("/")
            port = "" if re.search(r":\d+$", host) else ":11434"
            url = f"http://{host}{port}{slash}{path}"
        url = re.sub(r"://(0\.0\.0\.0)?(?=:\d)", "://127.0.0.1", url)
        return url.removesuffix("/v1") + "/v1"

    async def connect(self, resources: AsyncExitStack) -> None:
        await self.open_client(resources, self.url, self.read_key(required=self.is_own_host))

    @cached_property
    def info(self) -> TargetInfo:
        # The route decides the sampling, so answers that came by another are not resumed.
        return self.spec.describe(code=_ROUTE, base_url=self.custom_url)

    def make_body(self, request: Request) -> dict[str, Any]:
        fields = {
            "model": self.model,
            "messages": _write_messages(request),
            "tools": list_tools(request),
            "format": self.choose_schema(request),
            "stream": False,
            "truncate": False,
            "shift": False,
            "temperature": self.settings.temperature,
            "max_tokens": self.settings.max_tokens,
            # A seed in the model's Modelfile would otherwise make repeats copies of each other.
            "seed": derive_seed(request),
        }
        return _translate(self.add_extra(fields, request))

    async def call(self, request: Request) -> ProviderReply:
        body = self.make_body(request)
        try:
            reply = await self.post(self.url.removesuffix("/v1") + _ROUTE, body)
        except Exception as cause:
            if (refusal := find_status_error(cause)) and _PROMPT_TOO_LONG.search(refusal.detail):
                message = f"the prompt is longer than the context window (fix: {_WIDEN_WINDOW})"
                raise CallError(message, "rejected") from None
            if refusal and request.tools and "error parsing tool call" in refusal.detail:
                content = join_parts([make_malformed_call(refusal.detail)])
                return ProviderReply(content, "stop", None, None)
            if refusal and "does not support tools" in refusal.detail:
                raise CallError(
                    f"{self.model} takes no tools (fix: {_USE_TOOLS})", "fatal"
                ) from None
            raise
        if not reply.get("done"):
            raise CallError("the reply is unfinished", "transient")
        content = join_parts(read_message(reply.get("message") or {}))
        finish = read_finish(reply.get("done_reason"), _ENDINGS, content.text)
        read, written = reply.get("prompt_eval_count"), reply.get("eval_count", 0)
        if not (isinstance(read, int) and isinstance(written, int)):
            return ProviderReply(content, finish, reply.get("model"), None)
        # A server too old to know `truncate` cuts a long prompt to exactly its window.
        window = body["options"].get("num_ctx")
        if read >= _SMALLEST_WINDOW - 1 and read >= (window or await self._find_window()) - 1:
            message = f"Ollama cut the prompt to {read:,} tokens (fix: {_WIDEN_WINDOW})"
            raise CallError(message, "rejected")
        return ProviderReply(content, finish, reply.get("model"), TokenCounts(read, written))

    async def _find_window(self) -> float:
        """Find the loaded model's context length, or infinity where the server does not say."""
        if self._known_window is None:
            try:
                url = self.url.removesuffix("/v1") + "/api/ps"
                listing: Any = await self.client.get(url, cast_to=object, options={"timeout": 10})
                names = self.model.lower(), f"{self.model.lower()}:latest"
                loaded = [model for model in listing["models"] if model["name"].lower() in names]
                self._known_window = float(loaded[0]["context_length"]) or math.inf
            except Exception:
                self._known_window = math.inf
        return self._known_window

    def suggest_fix(self, status: int, detail: str) -> str | None:
        if status == 404 and "model" in detail:
            return f"ollama pull {self.model}"
        return super().suggest_fix(status, detail)


def _write_messages(request: Request) -> list[dict[str, Any]]:
    """Write OpenAI's messages, but with arguments as objects and a tool's name on its result."""
    messages, names = list_messages(request), {}
    for message in messages:
        for call in message.get("tool_calls", ()):
            function = call["function"]
            function["arguments"] = parse_arguments(ToolCallPart(**function))
            names[call["id"]] = function["name"]
        if message["role"] == "tool":
            message["tool_name"] = names[message["tool_call_id"]]
    return messages


def _translate(fields: dict[str, Any]) -> dict[str, Any]:
    """Turn OpenAI's names into Ollama's. What the request has no field for is a model option."""
    effort = fields.pop("reasoning_effort", None) or fields.pop("reasoning", {}).get("effort")
    if effort:
        fields["think"] = effort != "none" and effort
    if (wanted := fields.pop("response_format", {})).get("type", "text") != "text":
        fields["format"] = wanted.get("json_schema", {}).get("schema", "json")
    if "max_tokens" in fields:
        fields.setdefault("num_predict", fields.pop("max_tokens"))
    if isinstance(fields.get("stop"), str):
        fields["stop"] = [fields["stop"]]
    options = {name: fields.pop(name) for name in list(fields) if name not in _REQUEST_FIELDS}
    return fields | {"options": options | fields.get("options", {})}
