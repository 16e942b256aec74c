"""The call loop: starts calls in their planned order, for as long as every watcher agrees."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Literal, Protocol

import polars as pl

from shiftmap.runner.caller import TargetCaller
from shiftmap.runner.calls import Call, CallOutcome

# Why calls were left unasked.
Stop = Literal["max_calls", "max_cost", "outage", "store_failed", "verdict"]
Admission = Literal["go", "wait", "skip"] | Stop

# After Ctrl-C, seconds to wait for calls that are already paid for. Short of the 10 s that Docker
# and GitHub Actions allow before they kill.
GRACE = 5.0
# A watcher may be waiting on something other than a call, such as the store.
RECHECK = 0.02


class Watcher(Protocol):
    """Sees each call start and end. It may hold the next one back, drop it, or stop the run."""

    def admit(self, call: Call) -> Admission:
        return "go"

    def started(self, call: Call) -> None:
        return

    def charge_attempt(self, call: Call) -> bool:
        """Hear of a failed attempt that may be billed, and say whether another may be made."""
        return True

    def ended(self, call: Call, outcome: CallOutcome) -> None:
        return

    def interrupted(self, in_flight: int) -> None:
        return


class Steering(Watcher, Protocol):
    """A watcher that also chooses which items are asked, and may end the run at a verdict."""

    order: pl.Series  # the items to ask

    async def conclude(self, stop: Stop | None) -> Stop | None:
        """Say why the run ends, once the last answers are stored; None to ask a new `order`."""


class Loop:
    """Keeps up to `concurrency` calls in flight, and tells the watchers of each."""

    def __init__(
        self, callers: Sequence[TargetCaller], watchers: Sequence[Watcher], concurrency: int
    ) -> None:
        self._callers = callers
        self._watchers = watchers
        self._concurrency = concurrency
        self._tasks: set[asyncio.Task[None]] = set()
        self._one_ended = asyncio.Event()
        self._failure: BaseException | None = None

    async def run(self, calls: Iterable[Call]) -> Stop | None:
        """Make the calls, and say why any were left. Those in flight may always finish first."""
        try:
            stop = await self._start_all(calls)
            if stop in ("outage", "store_failed", "verdict"):
                self._stop_callers()
            while self._tasks:
                await asyncio.wait(self._tasks)
        except asyncio.CancelledError:
            self._stop_callers()
            if self._tasks:
                for watcher in self._watchers:
                    watcher.interrupted(len(self._tasks))
                await asyncio.wait(self._tasks, timeout=GRACE)
            raise
        finally:
            for task in self._tasks:
                task.cancel()
        if self._failure:
            raise self._failure
        return stop

    async def _start_all(self, calls: Iterable[Call]) -> Stop | None:
        for call in calls:
            while len(self._tasks) >= self._concurrency and not self._failure:
                self._one_ended.clear()
                await self._one_ended.wait()
            while (admission := self._admit(call)) == "wait" and not self._failure:
                self._one_ended.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(RECHECK):
                        await self._one_ended.wait()
            if self._failure or admission == "wait":
                return None
            if admission == "skip":
                continue
            if admission != "go":
                return admission
            for watcher in self._watchers:
                watcher.started(call)
            task = asyncio.create_task(self._make(call))
            self._tasks.add(task)
            task.add_done_callback(self._forget)
        return None

    def _admit(self, call: Call) -> Admission:
        if self._callers[call.side].is_down:
            return "outage"
        for watcher in self._watchers:
            if (admission := watcher.admit(call)) != "go":
                return admission
        return "go"

    async def _make(self, call: Call) -> None:
        def charge_attempt() -> bool:
            return False not in [watcher.charge_attempt(call) for watcher in self._watchers]

        try:
            outcome = await self._callers[call.side].call(call.request, charge_attempt)
            if outcome is not None:
                for watcher in self._watchers:
                    watcher.ended(call, outcome)
        except Exception as failure:
            self._failure = self._failure or failure
            self._stop_callers()

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._one_ended.set()

    def _stop_callers(self) -> None:
        for caller in self._callers:
            caller.stop()
