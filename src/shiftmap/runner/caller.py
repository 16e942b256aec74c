"""One target's calls: timed, throttled and retried."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from shiftmap.core.errors import Error
from shiftmap.core.options import DEFAULT_CONCURRENCY, RunOptions
from shiftmap.core.target import CallError, Reply, Request, Target, drop_impossible_figures
from shiftmap.runner.calls import CallOutcome

# Seconds before the first retry, doubled for each one after. Rate limits are counted by the
# minute, so a throttled call's retries must span about one.
FIRST_WAIT = {"transient": 0.2, "throttled": 1.5}
LONGEST_WAIT = 30.0
# A provider that asks for longer has closed for the hour or the day; the run can be resumed then.
LONGEST_RETRY_AFTER = 600.0
# A provider may bill a call that we gave up on, and each costs a whole time-out.
MOST_TIMEOUTS = 3
# While other calls are answered, a refusal is only congestion and does not use up a retry.
MOST_CONGESTED = 50
# This many calls in a row that used up their retries is an outage, not bad luck.
OUTAGE = 30


class TargetCaller:
    """Makes one target's calls, and notices when it is down.

    `untried` is for a new run, which stops if every one of its first calls is rejected. A
    resumed run begins with the calls that failed before, which say nothing of the others.
    """

    def __init__(self, target: Target, options: RunOptions, *, untried: bool = False) -> None:
        self.target = target
        self._options = options
        # A cluster says how many calls it can work on. More would only queue, and time out there.
        capacity: int | None = getattr(target, "capacity", None)
        self.concurrency = capacity or options.concurrency or DEFAULT_CONCURRENCY
        self._throttle = _Throttle(self.concurrency)
        self._stopped = asyncio.Event()
        self._given_up_in_a_row = 0
        # Counted in order of starting: rejections come back sooner than answers.
        self._first_to_start = OUTAGE if untried else 0
        self._first_rejected = 0

    @property
    def is_down(self) -> bool:
        return max(self._given_up_in_a_row, self._first_rejected) >= OUTAGE

    def stop(self) -> None:
        """Make no further attempt. Those under way, which are paid for, go on."""
        self._stopped.set()
        self._throttle.abandon()

    async def call(
        self, request: Request, charge_attempt: Callable[[], bool] = lambda: True
    ) -> CallOutcome | None:
        """Make a call with its retries, or give None if the run stopped first.

        `charge_attempt` is told of each failed attempt that may be billed, and says whether
        another may be made. Raises `Error` when no call can succeed.
        """
        retries = timeouts = congested = 0
        is_among_first = self._first_to_start > 0
        self._first_to_start -= 1
        while True:
            answers = self._throttle.answers
            await self._throttle.enter()
            try:
                if self._stopped.is_set():
                    return None
                return await self._attempt(request)
            except TimeoutError:
                timeouts += 1
                failure = CallError(f"no answer in {self._options.timeout:g} s", "transient")
                if not charge_attempt():
                    return CallOutcome(error=str(failure))
                wait = self._choose_wait(failure, retries)
            except CallError as raised:
                failure = raised
                is_unaffordable = failure.is_billed and not charge_attempt()
                if failure.failure == "rejected" or is_unaffordable:
                    self._first_rejected += is_among_first
                    return CallOutcome(error=str(failure) or "rejected")
                wait = self._choose_wait(failure, retries)
                if failure.failure == "throttled":
                    self._throttle.refused(wait)
            finally:
                self._throttle.leave()
            if retries >= self._options.retries or timeouts >= MOST_TIMEOUTS:
                self._given_up_in_a_row += 1
                return CallOutcome(error=str(failure) or failure.failure)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), wait)
            others_answered = failure.failure == "throttled" and self._throttle.answers > answers
            if others_answered and congested < MOST_CONGESTED:
                congested += 1
            else:
                retries += 1

    async def _attempt(self, request: Request) -> CallOutcome:
        started = time.perf_counter()
        async with asyncio.timeout(self._options.timeout):
            reply = drop_impossible_figures(await self.target.ask(request))
        latency = time.perf_counter() - started if reply.latency is None else reply.latency
        self._throttle.answered()
        self._given_up_in_a_row = 0
        return CallOutcome(reply, latency=latency, hides_calls=self._hides_calls(request, reply))

    def _hides_calls(self, request: Request, reply: Reply) -> bool:
        """Tell whether the user's own code gave bare text, and was not shown the run's tools."""
        inputs = getattr(self.target, "inputs", None)
        return bool(request.tools and inputs and "tools" not in inputs.parts and not reply.parts)

    def _choose_wait(self, failure: CallError, retries: int) -> float:
        asked = failure.retry_after
        if failure.failure == "fatal":
            raise Error(str(failure), code="target_failed", place=self.target.info.name)
        if asked is not None and asked > LONGEST_RETRY_AFTER:
            raise Error(
                f"the provider asks for a wait of {asked / 60:,.0f} minutes: {failure}",
                code="target_failed",
                place=self.target.info.name,
                fix="run the same command again then",
            )
        # Jitter, so that calls which failed together do not come back together.
        if asked:
            return asked * random.uniform(1, 1.2)
        backoff = FIRST_WAIT[failure.failure] * 2.0 ** min(retries, 10)
        return min(backoff, LONGEST_WAIT) * random.uniform(0.5, 1)


def choose_concurrency(callers: Sequence[TargetCaller], options: RunOptions) -> int:
    """Give the most calls that may be in flight, over all targets."""
    clusters = sum(caller.concurrency for caller in callers if hasattr(caller.target, "capacity"))
    return options.concurrency or max(DEFAULT_CONCURRENCY, clusters)


class _Throttle:
    """How many calls one provider will take at once, learnt from its refusals.

    The limit falls to the number of calls that the provider had accepted when it refused one,
    and rises by one for each round of answers.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self.limit = float(most)
        self.in_flight = 0
        self.answers = 0
        self._closed_until = 0.0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._reopening: asyncio.TimerHandle | None = None
        self._abandoned = False

    async def enter(self) -> None:
        if not self._queue and self._has_room():
            self.in_flight += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        await turn

    def leave(self) -> None:
        self.in_flight -= 1
        self._admit()

    def answered(self) -> None:
        self.answers += 1
        self.limit = min(self._most, self.limit + 1 / self.limit)
        self._closed_until = 0.0  # the provider has room again, whatever it said before

    def refused(self, wait: float) -> None:
        """Hold calls back for `wait` seconds, unless one is answered. Call this before `leave`."""
        self.limit = max(1.0, min(self.limit, self.in_flight - 1))
        self._closed_until = max(self._closed_until, time.monotonic() + wait)

    def abandon(self) -> None:
        """Let all who wait through, to find that the run has stopped."""
        self._abandoned = True
        self._admit()

    def _has_room(self) -> bool:
        is_open = time.monotonic() >= self._closed_until
        if not is_open and self._reopening is None:
            wait = self._closed_until - time.monotonic()
            self._reopening = asyncio.get_running_loop().call_later(min(wait, 1), self._reopen)
        return self._abandoned or (is_open and self.in_flight < int(self.limit))

    def _reopen(self) -> None:
        self._reopening = None
        self._admit()

    def _admit(self) -> None:
        while self._queue and self._has_room():
            turn = self._queue.popleft()
            if not turn.cancelled():
                self.in_flight += 1
                turn.set_result(None)
