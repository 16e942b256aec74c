"""Amazon Bedrock's Converse API, which serves all of its chat models in one form."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, closing
from functools import cached_property, partial
from typing import Any

from shiftmap.core.chat.blocks import make_malformed_call
from shiftmap.core.errors import Error, import_extra
from shiftmap.core.messages import MessagePart, ReasoningPart, TextPart, ToolCallPart
from shiftmap.core.target import CallError, Request, TargetInfo
from shiftmap.targets.base import run_in_thread
from shiftmap.targets.hosted.provider import (
    CONNECT_SECONDS,
    MOST_CONNECTIONS,
    Provider,
    read_variable,
)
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
    list_called,
    parse_arguments,
    write_alternating_turns,
)
from shiftmap.targets.prices import TokenCounts

# botocore would give up after a minute, on an answer that is still paid for.
_READ_SECONDS = 3600
ENDINGS: Endings = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "malformed_model_output": "malformed",
    "malformed_tool_use": "malformed",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "filtered",
    "content_filtered": "filtered",
}


class Bedrock(Provider):
    key_variables = ("AWS_BEARER_TOKEN_BEDROCK",)
    url_variables = ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL")
    default_url = "https://bedrock-runtime.us-east-1.amazonaws.com"  # for prices only
    own_hosts = r"([\w-]+\.)?bedrock-runtime(-fips)?\.[\w-]+\.(vpce\.)?amazonaws\.com"
    how_to_send_key = "give its address in AWS_ENDPOINT_URL_BEDROCK_RUNTIME instead"
    certificates_variable = "AWS_CA_BUNDLE"
    reply_fields = ("output", "stopReason")

    @cached_property
    def region(self) -> str | None:
        in_arn = re.match(r"arn:[\w-]+:\w+:([\w-]+):", self.model)
        region = self.settings.region or (in_arn and in_arn[1])
        return region or read_variable("AWS_REGION", "AWS_DEFAULT_REGION") or None

    @cached_property
    def info(self) -> TargetInfo:
        return self.spec.describe(base_url=self.custom_url, region=self.region)

    async def connect(self, resources: AsyncExitStack) -> None:
        boto3 = import_extra("boto3", extra="bedrock", needed_for=self.spec.name)
        from botocore import UNSIGNED
        from botocore.config import Config

        session = boto3.Session(region_name=self.region)
        if not session.region_name:
            fix = "export AWS_REGION=us-east-1, or add ,region=us-east-1 to the target"
            raise Error("no AWS region is set", place=self.spec.name, fix=fix)
        signed = self.is_usual_server or self.is_own_host
        if signed and not self.read_key(required=False):
            if not (credentials := session.get_credentials()):
                raise self.explain_missing_key("; or give AWS credentials, as with `aws configure`")
            self.secrets += filter(None, credentials.get_frozen_credentials()[:3])
        config = Config(
            retries={"total_max_attempts": 1},
            max_pool_connections=MOST_CONNECTIONS,
            connect_timeout=CONNECT_SECONDS,
            read_timeout=_READ_SECONDS,
            **({} if signed else {"signature_version": UNSIGNED}),
        )
        client = session.client("bedrock-runtime", endpoint_url=self.custom_url, config=config)
        self._client = resources.enter_context(closing(client))
        client.meta.events.register("before-parse", self._check_response)
        self._known = client.meta.service_model.operation_model("Converse").input_shape.members

    def _check_response(self, response_dict: dict[str, Any], **_: object) -> None:
        if response_dict["status_code"] == 200:
            self.check_address(response_dict["headers"], response_dict["body"])
            response_dict["body"] = drop_unreadable_usage(response_dict["body"], "usage")

    async def call(self, request: Request) -> ProviderReply:
        reply = await run_in_thread(partial(self._client.converse, **self._make_fields(request)))
        message = reply.get("output", {}).get("message")
        parts, reason = [*_read_blocks((message or {}).get("content", []))], reply.get("stopReason")
        if request.tools and reason == "malformed_tool_use":
            parts, reason, message = [*parts, make_malformed_call(reason)], "tool_use", {}
        content = join_parts(parts)
        finish = read_finish(reason, ENDINGS, content.text)
        if message is None and finish == "stop":
            raise CallError("the reply has no message", "transient")
        names = "inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"
        return ProviderReply(
            content,
            finish,
            reply.get("trace", {}).get("promptRouter", {}).get("invokedModelId"),
            TokenCounts.with_cache_apart(*map(reply.get("usage", {}).get, names)),
        )

    def _make_fields(self, request: Request) -> dict[str, Any]:
        sampling = {"temperature": self.settings.temperature, "maxTokens": self.settings.max_tokens}
        fields: dict[str, Any] = {
            "modelId": self.model,
            "messages": write_alternating_turns(request, self._write_block),
            "system": [{"text": request.system}] if request.system else None,
            "inferenceConfig": {k: v for k, v in sampling.items() if v is not None} or None,
        }
        # Converse refuses earlier calls unless it is also given tools.
        bare = [{"name": name, "parameters": {"type": "object"}} for name in list_called(request)]
        if tools := request.tools or bare:
            fields["toolConfig"] = {"tools": list(map(_write_tool, tools))}
        if schema := self.choose_schema(request):
            structure = {"jsonSchema": {"name": "answer", "schema": json.dumps(schema)}}
            fields["outputConfig"] = {"textFormat": {"type": "json_schema", "structure": structure}}
        fields = self.add_extra(fields, request)
        # What Converse has no field for is meant for the model itself.
        if native := {name: fields.pop(name) for name in list(fields) if name not in self._known}:
            fields["additionalModelRequestFields"] = (
                fields.get("additionalModelRequestFields", {}) | native
            )
        return fields

    def _write_block(self, part: SentPart) -> dict[str, Any]:
        if isinstance(part, TextPart):
            return {"text": part.text}
        if isinstance(part, ToolCallPart):
            use = {"toolUseId": part.id, "name": part.name, "input": parse_arguments(part)}
            return {"toolUse": use}
        content = [{"text": part.text}] if part.text.strip() else []  # a blank block is refused
        result = {"toolUseId": part.call_id, "content": content}
        has_status = part.is_error and re.search("claude|nova", self.model)  # others refuse one
        return {"toolResult": result | {"status": "error"} if has_status else result}


def _write_tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: tool[key] for key in ("name", "description", "strict") if tool.get(key)}
    return {"toolSpec": given | {"inputSchema": {"json": tool["parameters"]}}}


def _read_blocks(blocks: list[dict[str, Any]]) -> Iterator[MessagePart]:
    """Read a message's parts. Text that cites a source comes in a block of its own kind."""
    for block in blocks:
        if reasoning := block.get("reasoningContent", {}).get("reasoningText"):
            yield ReasoningPart(reasoning.get("text", ""))
        for passage in block.get("citationsContent", {}).get("content", [block]):
            yield TextPart(passage.get("text", ""))
        if (use := block.get("toolUse")) and use.get("type") != "server_tool_use":
            yield make_tool_call(use["name"], use["input"], use.get("toolUseId"))
