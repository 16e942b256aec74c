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
from shiftmap.server.calculate.envelope import WHOLE, Links
from shiftmap.server.mcp.tools import Reach, Reply, Spec, Tool, reply, spec_scenario, tools
from shiftmap.server.options import Name
from shiftmap.server.site import Site

# Seconds between looks at whether the client has cancelled.
_CHECK_EVERY = 0.02


class ScenarioRun(Spec):
    targets: Annotated[list[str], Field(min_length=1, max_length=8)] = Field(
        description="The models to ask, such as openai:MODEL or ollama:MODEL."
    )
    cases: Annotated[int, Field(ge=1), WHOLE] | None = Field(
        default=None, description="How many cases to sample. Fewer take fewer calls."
    )
    quick: bool = Field(default=False, description="Ask once, and again only where answers differ.")
    version: Name | None = Field(default=None, description="A tag for the stored runs.")


class Allowance:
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


def local_tools(site: Site, max_calls: int) -> list[Tool[Any]]:
    allowance = Allowance(max_calls)

    def run_scenario(asked: ScenarioRun, _: Links) -> Reply:
        scenario = _scenario(asked.spec)
        options = {**asked.model_dump(exclude={"spec"}), "store": site.store, "progress": False}
        most = run(scenario, dry_run=True, **options).most_calls * len(asked.targets)
        allowance.take(most)
        # A run that raises keeps its share: some of its calls may have been made.
        report = asyncio.run(_run_until_cancelled(arun(scenario, max_calls=most, **options)))
        allowance.give_back(most - sum(it.calls for it in report.scorecards if it.group == "all"))
        return reply(report)

    reach = Reach(
        lambda refs, policy: compare(*refs, policy=policy, store=site.store),
        _scenario,
        " A local path works in place of a name.",
    )
    running = Tool(
        "run_scenario",
        "Ask models every variant of a scenario, store the answers, and report what they depend"
        f" on. Calls may cost money, and this server makes at most {max_calls:,} in all."
        " `spec` may be a local path. Use check_spec first.",
        ScenarioRun,
        run_scenario,
        calls_models=True,
    )
    return [*tools(site, reach), running]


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


def _scenario(spec: str) -> Scenario:
    is_path = "\n" not in spec and PurePath(spec).suffix.lower() in (".yaml", ".yml")
    return (find_scenario(spec) if is_path else None) or spec_scenario(spec)
