"""OpenAI, and every server that speaks its Chat Completions protocol."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from typing import Any

from shiftmap.core.messages import MessagePart, ReasoningPart, TextPart
from shiftmap.core.target import CallError, Request
from shiftmap.targets.base import list_messages, list_tools
from shiftmap.targets.failures import find_status_error
from shiftmap.targets.hosted.provider import Provider
from shiftmap.targets.hosted.raw_post import (
    FetchToken,
    RawPost,
    make_client_options,
    read_inner_error,
)
from shiftmap.targets.hosted.replies import (
    Endings,
    ProviderReply,
    join_parts,
    make_tool_call,
    read_finish,
)
from shiftmap.targets.prices import TokenCounts

_OTHER_LIMIT_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_UNKNOWN_FIELD = re.compile(
    r"unsupported|not supported|unrecognized|unknown|extra.(inputs|param)|use .?max_", re.IGNORECASE
)
ENDINGS: Endings = {
    "stop": "stop",
    "tool_calls": "stop",
    "function_call": "stop",
    "length": "length",
    "content_filter": "filtered",
    # From compatible servers
    "model_length": "length",
    "error": "interrupted",
    "abort": "interrupted",
    "insufficient_system_resource": "interrupted",
}


class OpenAIChat(Provider):
    key_variables: tuple[str, ...] = ("OPENAI_API_KEY",)
    url_variables = ("OPENAI_BASE_URL",)
    default_url = "https://api.openai.com/v1"
    own_hosts = r"(\w+\.)?api\.openai\.com"
    reply_fields: tuple[str, ...] = ("choices", "usage", "data")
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
        token: FetchToken | None = None,
        ambient: bool = False,
    ) -> None:
        """Make the SDK's client. `token` signs each call in place of a key."""
        import openai

        withheld = ("OpenAI-Organization", "OpenAI-Project")
        options = make_client_options(self, openai, key, ambient=ambient, withheld=withheld)
        self.client = client = openai.AsyncOpenAI(api_key=key or "none", base_url=url, **options)
        await resources.enter_async_context(client)
        self.post = RawPost(self, client, openai, keyless=key is None, token=token)

    def make_body(self, request: Request) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "model": self.model,
            "messages": list_messages(request),
            "tools": list_tools(request),
            "temperature": self.settings.temperature,
            self.limit_name: self.settings.max_tokens,
        }
        if schema := self.choose_schema(request):
            held_to = {"name": "answer", "schema": schema, "strict": _is_closed(schema)}
            fields["response_format"] = {"type": "json_schema", "json_schema": held_to}
        return fields

    async def call(self, request: Request) -> ProviderReply:
        body = self.add_extra(self.make_body(request), request)
        try:
            reply = await self.post("/chat/completions", body)
        except Exception as cause:
            # Models differ in the name that they take for the token limit. A refusal is free.
            refused = _find_refused_limit(cause, body)
            if refused is None:
                raise
            other = _OTHER_LIMIT_NAME[refused]
            body[other] = body.pop(refused)
            reply = await self.post("/chat/completions", body)
            self.limit_name = other
        return _read_reply(reply)


def _find_refused_limit(cause: Exception, body: Mapping[str, Any]) -> str | None:
    """Give the name that the token limit was sent under, if the server does not know it."""
    refusal = find_status_error(cause)
    if not (refusal and refusal.status in (400, 422) and _UNKNOWN_FIELD.search(refusal.detail)):
        return None
    return next(
        (name for name in _OTHER_LIMIT_NAME if name in body and name in refusal.detail), None
    )


def _read_reply(reply: Mapping[str, Any]) -> ProviderReply:
    if not reply.get("choices"):
        raise CallError("the reply has no choices", "transient")
    choice = reply["choices"][0]
    if choice.get("error"):
        raise read_inner_error(choice["error"])
    message = choice.get("message") or {}
    content = join_parts(read_message(message))
    finish = read_finish(choice.get("finish_reason"), ENDINGS, content.text)
    if choice.get("message") is None and finish == "stop":
        raise CallError("the reply has no message", "transient")
    finish = "refusal" if message.get("refusal") else finish
    return ProviderReply(content, finish, reply.get("model"), _read_usage(reply.get("usage")))


def read_message(message: Mapping[str, Any]) -> Iterator[MessagePart]:
    """Read the parts of a chat message. A refusal or the words of its speech stand for its text."""
    # OpenAI sends no reasoning, and each compatible server has its own name for it.
    yield ReasoningPart(
        message.get("reasoning_content") or message.get("reasoning") or message.get("thinking", "")
    )
    text = message.get("content")
    if isinstance(text, list):
        yield from (_read_thinking(chunk) for chunk in text if chunk.get("type") == "thinking")
        text = "".join(chunk["text"] for chunk in text if chunk.get("type") == "text")
    spoken = text or message.get("refusal") or (message.get("audio") or {}).get("transcript")
    yield TextPart(spoken or "")
    for call in message.get("tool_calls") or [{"function": message.get("function_call")}]:
        if function := call.get("function") or call.get("custom"):
            arguments = function.get("arguments", function.get("input", ""))
            is_json = isinstance(arguments, str)  # Ollama sends an object
            yield make_tool_call(function.get("name"), arguments, call.get("id"), is_json=is_json)


def _read_thinking(chunk: Mapping[str, Any]) -> ReasoningPart:
    """Read a chunk of reasoning, which Mistral sends as a list of further chunks."""
    thinking = chunk.get("thinking", "")
    if isinstance(thinking, list):
        thinking = "".join(str(inner.get("text", "")) for inner in thinking if type(inner) is dict)
    return ReasoningPart(thinking)


def _read_usage(usage: Any) -> TokenCounts | None:
    try:
        sent, written = int(usage["prompt_tokens"]), int(usage["completion_tokens"])
        # Some servers count reasoning in the total alone, and bill it as output.
        written = max(written, int(usage.get("total_tokens") or 0) - sent)
        details = usage.get("prompt_tokens_details") or {}
        cached = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
        return TokenCounts(sent, written, *map(int, cached))
    except (TypeError, KeyError, ValueError, AttributeError, OverflowError):
        return None  # odd counts are no reason to lose the answer


def _is_closed(schema: Any) -> bool:
    """Tell whether every object's fields are listed and required, as strict mode demands."""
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
