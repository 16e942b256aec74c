"""How many calls one provider will take at once, learnt from its refusals."""

import asyncio
import time
from collections import deque


class Throttle:
    """The limit falls to the number of calls that the provider had accepted when it refused one,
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
        """Call this before `leave`. No call enters for `wait` seconds, unless one is answered."""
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
