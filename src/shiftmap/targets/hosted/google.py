"""Gemini, through Google's developer API or Vertex AI."""

import json
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, closing
from functools import partial
from typing import Any

from shiftmap.core.chat.blocks import make_malformed_call
from shiftmap.core.errors import Error, import_extra
from shiftmap.core.messages import MessagePart, ReasoningPart, TextPart, ToolCallPart
from shiftmap.core.target import CallError, Request
from shiftmap.targets.base import parse_if_json, run_in_thread
from shiftmap.targets.hosted.provider import CONNECT_SECONDS, Provider, read_variable
from shiftmap.targets.hosted.replies import (
    Endings,
    ProviderReply,
    drop_unreadable_usage,
    join_parts,
    make_tool_call,
    read_finish,
)
from shiftmap.targets.hosted.tool_use import (
    SentPart,
    list_sent_parts,
    parse_arguments,
)
from shiftmap.targets.prices import TokenCounts
from shiftmap.targets.spec import TargetSpec

ENDINGS: Endings = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
    "SAFETY": "filtered",
    "RECITATION": "filtered",
    "LANGUAGE": "filtered",
    "BLOCKLIST": "filtered",
    "PROHIBITED_CONTENT": "filtered",
    "SPII": "filtered",
    "ESCALATION": "filtered",
    "MODEL_ARMOR": "filtered",
    "IMAGE_SAFETY": "filtered",
    "IMAGE_PROHIBITED_CONTENT": "filtered",
    "IMAGE_RECITATION": "filtered",
    "MALFORMED_RESPONSE": "malformed",
    "MALFORMED_FUNCTION_CALL": "malformed",
    "UNEXPECTED_TOOL_CALL": "malformed",
    "TOO_MANY_TOOL_CALLS": "malformed",
    "MISSING_THOUGHT_SIGNATURE": "malformed",
    "NO_IMAGE": "malformed",
    "OTHER": "interrupted",
    "IMAGE_OTHER": "interrupted",
    "PUP_LIMITED_DISABLED": "suspended",
}
_CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
# Gemini refuses an earlier call without a thought signature, or with another model's. This is
# the value that Google documents for a history that the model did not write.
_NO_SIGNATURE = b"skip_thought_signature_validator"


class Google(Provider):
    key_variables = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    url_variables = ("GOOGLE_GEMINI_BASE_URL",)
    default_url = "https://generativelanguage.googleapis.com"
    own_hosts = r"(generativelanguage|([\w-]+-)?aiplatform(\.\w+\.rep)?)\.googleapis\.com"
    reply_fields = ("candidates", "promptFeedback", "usageMetadata")
    tool_names = r"[A-Za-z_][\w.:-]{0,127}"

    def __init__(self, spec: TargetSpec) -> None:
        switch = read_variable("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")
        self._vertex = switch.lower() in ("true", "1")
        if self._vertex:
            self.url_variables = ("GOOGLE_VERTEX_BASE_URL",)
            self.default_url = "https://aiplatform.googleapis.com"
        super().__init__(spec)

    async def connect(self, resources: AsyncExitStack) -> None:
        genai = import_extra("google.genai", extra="google", needed_for=self.spec.name)
        self._types = genai.types
        self._check_extra()
        options = genai.types.HttpOptions(
            base_url=self.custom_url,
            headers=self.headers,
            httpx_async_client=await resources.enter_async_context(self._make_http_client()),
        )
        sign_in = await self._find_credentials()
        client = genai.Client(vertexai=self._vertex, http_options=options, **sign_in)
        self._client = resources.enter_context(closing(client))

    def _make_http_client(self) -> Any:
        """Make a client for the SDK, whose own would retry a dropped connection unasked."""
        import httpx2

        check_address = self.check_address

        class CheckingClient(httpx2.AsyncClient):
            async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
                response = await super().send(request, **options)
                if response.status_code != 200:
                    return response
                check_address(response.headers, await response.aread())
                content = drop_unreadable_usage(response.content, "usageMetadata")
                if content is response.content:
                    return response
                return httpx2.Response(200, content=content, request=request)

        return CheckingClient(
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            params=self.query,
        )

    async def _find_credentials(self) -> dict[str, Any]:
        key = self.read_key(required=self.is_own_host and not self._vertex)
        project = read_variable("GOOGLE_CLOUD_PROJECT")
        prefers_key = key and (self.settings.key_env or not project)
        if prefers_key or not (self._vertex and self.is_usual_server):
            return {"api_key": key or "none"}  # given None, the SDK would read the usual key
        import google.auth

        credentials, its_project = await run_in_thread(partial(google.auth.default, [_CLOUD_SCOPE]))
        location = read_variable("GOOGLE_CLOUD_LOCATION") or "global"
        return {"credentials": credentials, "project": project or its_project, "location": location}

    def _check_extra(self) -> None:
        from pydantic import ValidationError

        try:
            self._types.GenerateContentConfig(**self.settings.extra)
        except ValidationError as cause:
            names = {".".join(map(str, problem["loc"][:2])) for problem in cause.errors()}
            raise Error(
                f"Google's SDK does not take this extra.{', extra.'.join(sorted(names))}",
                place=self.spec.name,
                fix="use the fields of GenerateContentConfig, as in extra.top_p=0.9",
            ) from None

    async def call(self, request: Request) -> ProviderReply:
        fields: dict[str, Any] = {
            "system_instruction": request.system or None,
            "temperature": self.settings.temperature,
            "max_output_tokens": self.settings.max_tokens,
            "automatic_function_calling": {"disable": True},
        }
        if request.tools:
            fields["tools"] = [{"function_declarations": list(map(_write_tool, request.tools))}]
        if schema := self.choose_schema(request):
            fields["response_mime_type"] = "application/json"
            fields["response_json_schema"] = json.loads(json.dumps(schema))  # the SDK edits it
        contents = [
            {
                "role": "model" if turn["role"] == "assistant" else "user",
                "parts": list(map(_write_part, list_sent_parts(turn))),
            }
            for turn in request.messages
        ]
        config = self._types.GenerateContentConfig(**self.add_extra(fields, request))
        models = self._client.aio.models
        reply = await models.generate_content(model=self.model, contents=contents, config=config)
        return _read_reply(reply, has_tools=bool(request.tools))


def _write_tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    named = {"name": tool["name"], "description": tool.get("description")}
    return named | {"parameters_json_schema": tool["parameters"]}


def _write_part(part: SentPart) -> dict[str, Any]:
    """Write a part of an earlier turn. Results are matched to calls by name and order."""
    if isinstance(part, TextPart):
        return {"text": part.text}
    if isinstance(part, ToolCallPart):
        call = {"name": part.name, "args": parse_arguments(part)}
        return {"function_call": call, "thought_signature": _NO_SIGNATURE}
    response = parse_if_json(part.text)
    if not isinstance(response, dict):
        response = {"error" if part.is_error else "output": response}
    return {"function_response": {"name": part.name, "response": response}}


def _read_reply(reply: Any, *, has_tools: bool) -> ProviderReply:
    if not reply.candidates:
        if reply.prompt_feedback and (blocked := reply.prompt_feedback.block_reason):
            raise CallError(f"the prompt was blocked ({blocked.value})", "rejected")
        raise CallError("the reply has no candidates", "transient")
    candidate = reply.candidates[0]
    parts = list(_read_parts((candidate.content and candidate.content.parts) or []))
    reason = candidate.finish_reason and candidate.finish_reason.value
    if has_tools and reason == "MALFORMED_FUNCTION_CALL":
        parts, reason = [*parts, make_malformed_call(candidate.finish_message or reason)], "STOP"
    content = join_parts(parts)
    finish = read_finish(reason, ENDINGS, content.text)
    return ProviderReply(content, finish, reply.model_version, _read_usage(reply.usage_metadata))


def _read_parts(parts: list[Any]) -> Iterator[MessagePart]:
    """Read a candidate's parts, passing over media and the server's own tools."""
    for part in parts:
        yield ReasoningPart(part.text) if part.thought else TextPart(part.text or "")
        if call := part.function_call:
            yield make_tool_call(call.name, call.args, call.id)


def _read_usage(counts: Any) -> TokenCounts | None:
    if counts is None or counts.prompt_token_count is None:
        return None
    return TokenCounts(
        counts.prompt_token_count + (counts.tool_use_prompt_token_count or 0),
        (counts.candidates_token_count or 0) + (counts.thoughts_token_count or 0),
        counts.cached_content_token_count or 0,
    )
