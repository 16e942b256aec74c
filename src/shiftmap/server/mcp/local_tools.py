"""What MCP may do only over stdio, where the client is the user: read files and call models."""

import asyncio
import threading
from collections.abc import Coroutine
from pathlib import PurePath
from typing import Annotated, Any

from anyio.from_thread import check_cancelled
from pydantic import Field

from shiftmap.api.compare import compare
from shiftmap.api.run import arun, run
from shiftmap.api.scenarios import find_scenario
from shiftmap.core.errors import Error
from shiftmap.report.report import Report
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.server.calculate.envelope import Links
from shiftmap.server.mcp.server import McpTool, ToolReply
from shiftmap.server.mcp.tools import (
    NameResolver,
    SpecRequest,
    build_tools,
    parse_scenario,
    reply_with,
)
from shiftmap.server.options import ScenarioOptions
from shiftmap.server.site import Site
from shiftmap.targets.spec import WEB_KINDS, parse_spec

# Seconds between looks at whether the client has cancelled.
_CHECK_EVERY = 0.02


class ScenarioRequest(ScenarioOptions, SpecRequest):
    targets: Annotated[list[str], Field(min_length=1, max_length=8)] = Field(
        description="The models to ask, such as openai:MODEL or ollama:MODEL."
    )


class CallAllowance:
    """Calls for the life of the server. A limit on each run would not stop an agent's loop."""

    def __init__(self, calls: int) -> None:
        self._left = calls
        self._lock = threading.Lock()

    def take(self, calls: int) -> None:
        with self._lock:
            if calls > self._left:
                raise Error(
                    f"this could take {calls:,} calls, and {self._left:,} are left; none was made",
                    code="call_limit",
                    fix="use fewer cases or targets, or ask the user to raise --max-calls",
                )
            self._left -= calls

    def give_back(self, calls: int) -> None:
        with self._lock:
            self._left += max(calls, 0)


def build_local_tools(site: Site, max_calls: int) -> list[McpTool[Any]]:
    """Build the tools for stdio, which together make at most `max_calls` model calls."""
    allowance = CallAllowance(max_calls)

    def run_scenario(asked: ScenarioRequest, _: Links) -> ToolReply:
        if any(parse_spec(target, {}).kind in WEB_KINDS for target in asked.targets):
            fix = "ask the user to run it with `shiftmap run`"
            raise Error("a request cannot name a web address as a target", fix=fix)
        scenario = _load_scenario(asked.spec)
        # Only what was sent: a default, such as a seed of 0, would override the scenario's own.
        options = asked.model_dump(by_alias=False, exclude_unset=True, exclude={"spec"})
        options |= {"store": site.store, "progress": False}
        most = run(scenario, dry_run=True, **options).most_calls * len(asked.targets)
        allowance.take(most)
        # A run that raises keeps its share: some of its calls may have been made.
        report = asyncio.run(_run_until_cancelled(arun(scenario, max_calls=most, **options)))
        made = sum(card.calls for card in report.scorecards if card.group == "all")
        allowance.give_back(most - made)
        return reply_with(report, asked)

    resolver = NameResolver(
        lambda refs, policy: compare(*refs, policy=policy, store=site.store),
        _load_scenario,
        " A local path works in place of a name.",
    )
    running = McpTool(
        "run_scenario",
        "Ask models every variant of a scenario, store the answers, and report what they depend"
        f" on. Calls may cost money, and this server makes at most {max_calls:,} in all."
        " `spec` may be a local path. Use check_spec first.",
        ScenarioRequest,
        run_scenario,
        calls_models=True,
    )
    return [*build_tools(site, resolver), running]


async def _run_until_cancelled(work: Coroutine[Any, Any, Report]) -> Report:
    """Pass a client's cancellation on to a run in a worker thread, which stops as on Ctrl-C."""
    task = asyncio.create_task(work)
    try:
        while not task.done():
            check_cancelled()
            await asyncio.wait([task], timeout=_CHECK_EVERY)
    except asyncio.CancelledError:
        task.cancel()
    try:
        return await task
    except asyncio.CancelledError:
        raise Error("the run was cancelled", code="cancelled", fix="ask again to resume") from None


def _load_scenario(spec: str) -> Scenario:
    is_path = "\n" not in spec and PurePath(spec).suffix.lower() in (".yaml", ".yml")
    return (find_scenario(spec) if is_path else None) or parse_scenario(spec)
