"""What every kind of target shares: opening it once, blocking calls, and reading a request."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import cached_property
from typing import Any, Self, TypeVar

import msgspec

from shiftmap.core.messages import write_chat
from shiftmap.core.target import Request

T = TypeVar("T")

# A prime, and the largest seed that every provider takes.
_SEEDS = 2**31 - 1


class Reentrant:
    """A target that opens when its first user enters, and closes when the last one leaves.

    One target may be in use twice at once, as both versions or as a judge too.
    """

    _users = 0

    async def open(self, resources: AsyncExitStack) -> None:
        """Get ready to be asked, and leave in `resources` whatever must be closed."""
        raise NotImplementedError

    @cached_property
    def _opening(self) -> asyncio.Lock:
        return asyncio.Lock()

    async def __aenter__(self) -> Self:
        async with self._opening:
            if not self._users:
                async with AsyncExitStack() as resources:
                    await self.open(resources)
                    self._resources = resources.pop_all()
            self._users += 1
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._users -= 1
        if not self._users:
            del self._opening  # a lock belongs to one event loop
            await self._resources.aclose()


async def run_in_thread(function: Callable[[], T]) -> T:
    """Make a blocking call in a daemon thread, which is abandoned if the caller is cancelled.

    The standard executors cap their threads below a run's concurrency, and join them at exit, so
    one call that hangs would make Ctrl-C hang too.
    """
    from anyio import CapacityLimiter, to_thread

    # A limiter for each call, since the shared one allows only 40 at once.
    return await to_thread.run_sync(function, abandon_on_cancel=True, limiter=CapacityLimiter(1))


def list_messages(request: Request, *, with_system: bool = True) -> list[dict[str, Any]]:
    """List a request's messages as OpenAI's chat API takes them, with the system prompt first."""
    system = (
        [{"role": "system", "content": request.system}] if with_system and request.system else []
    )
    return [*system, *write_chat(request.messages)]


def list_tools(request: Request) -> list[dict[str, Any]] | None:
    """List a request's tools as OpenAI's chat API takes them, or give None if it has none."""
    return [{"type": "function", "function": tool} for tool in request.tools] or None


def count_characters(request: Request) -> int:
    """Count the characters that a request sends, from which its tokens are estimated."""
    uses = [*request.tools, *(turn["parts"] for turn in request.messages if "parts" in turn)]
    texts = [request.system or "", *(turn["content"] for turn in request.messages)]
    return sum(map(len, [*texts, *map(msgspec.json.encode, uses)]))


def parse_if_json(text: str) -> Any:
    """Give the value that a text holds as JSON, or the text itself if it is not JSON."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text)
    return text


def derive_seed(request: Request, seed: int = 0) -> int:
    """Mix the user's seed with the trial's, so that repeats are not copies of each other."""
    return (request.sample + seed * 1_000_003) % _SEEDS


def mend_surrogates(text: str) -> str:
    """Replace half a surrogate pair, which a reply cut inside an emoji ends in and UTF-8 lacks."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
