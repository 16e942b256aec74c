"""The MCP server, on the SDK's low-level one so that a model can be a tool's arguments."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, redirect_stdout
from dataclasses import dataclass
from itertools import count
from typing import Any, Generic, TypeVar

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, ValidationError

import shiftmap
from shiftmap.core.errors import Error
from shiftmap.core.text import printable
from shiftmap.runner.progress import WATCHED_PROGRESS, Progress
from shiftmap.server.calculate.envelope import Links
from shiftmap.server.interfaces import NO_OPTIONS, interface_of
from shiftmap.server.problems import refusal_of
from shiftmap.server.site import DEFAULT_URL, Site

_LONGEST_TEXT = 16_000
_PROGRESS_SECONDS = 0.5
_INSTRUCTIONS = (
    "shiftmap tells whether a change of model or prompt moved behaviour beyond noise, where, and"
    " why. Report its verdict as it is: 'inconclusive' does not mean 'the same'. `labels` are"
    " people's verdicts: never write them yourself."
)


_Arguments = TypeVar("_Arguments", bound=BaseModel)
ToolReply = tuple[str, dict[str, Any]]  # short text, and structured content


@dataclass(frozen=True)
class McpTool(Generic[_Arguments]):
    """A tool's definition, and the function that answers it in a worker thread."""

    name: str
    description: str
    arguments: type[_Arguments]
    call: Callable[[_Arguments, Links], ToolReply]
    output: type[BaseModel] | None = None
    calls_models: bool = False
    size: Callable[[_Arguments], int | None] = lambda _: None  # for `Site.run`


def build_mcp_server(site: Site, tools: Sequence[McpTool[Any]]) -> Server[Any]:
    by_name = {tool.name: tool for tool in tools}

    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_describe, tools)))

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        # Over stdio, links lead to where `shiftmap serve` puts the pages.
        links = Links.under(context.request.base_url if context.request else DEFAULT_URL)
        tool = by_name.get(params.name)
        try:
            if tool is None:
                message = f"there is no tool {params.name[:60]!r}"
                raise Error(message, fix=f"use one of: {', '.join(by_name)}")
            asked = tool.arguments.model_validate(params.arguments or {})
            async with _reporting_progress(context):
                text, structured = await site.run(lambda: tool.call(asked, links), tool.size(asked))
        except Exception as error:
            if not isinstance(error, Error | ValidationError):
                logging.getLogger(__name__).exception("The tool %s failed", params.name)
            refusal = refusal_of(error, interface_of(tool.arguments) if tool else NO_OPTIONS)
            return types.CallToolResult(content=_to_content(refusal.detail), is_error=True)
        return types.CallToolResult(content=_to_content(text), structured_content=structured)

    return Server(
        "shiftmap",
        version=shiftmap.__version__,
        instructions=_INSTRUCTIONS,
        get_tool_input_schema=lambda _: None,  # no argument travels in a header
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


@asynccontextmanager
async def _reporting_progress(context: ServerRequestContext[Any]) -> AsyncIterator[None]:
    """Tell a client that asked how a long job is getting on, so that it does not give up."""
    watched: list[Progress] = []

    async def report() -> None:
        for tick in count(1):
            await asyncio.sleep(_PROGRESS_SECONDS)
            calls = watched[-1] if watched else None
            # The protocol needs a rise each time, also while one slow call is all there is.
            done = (calls.done if calls else 0) + tick / (tick + 1)
            total, message = (calls.total + 1, calls.describe()) if calls else (None, "Working")
            await context.session.report_progress(done, total, message)

    token, reporter = WATCHED_PROGRESS.set(watched), asyncio.create_task(report())
    try:
        yield
    finally:
        reporter.cancel()
        WATCHED_PROGRESS.reset(token)


async def serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (incoming, outgoing):
        # The SDK diverts only the descriptor. What a target printed would wait in Python's buffer,
        # and reach the client as broken messages on the way out.
        with redirect_stdout(sys.stderr):
            await server.run(incoming, outgoing, server.create_initialization_options())


def _describe(tool: McpTool[Any]) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.arguments.model_json_schema(),
        output_schema=tool.output.model_json_schema(mode="serialization") if tool.output else None,
        annotations=types.ToolAnnotations(
            read_only_hint=not tool.calls_models,
            destructive_hint=False,
            open_world_hint=tool.calls_models,
        ),
    )


def _to_content(text: str) -> list[types.ContentBlock]:
    if len(text) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]}\n[Cut here.]"
    return [types.TextContent(type="text", text=printable(text))]
