"""Entering a target that may be in use already, as both versions or as a judge too."""

import asyncio
from contextlib import AsyncExitStack
from functools import cached_property
from typing import Self


class Reentrant:
    """Opens when the first user enters, and closes when the last one leaves."""

    _users = 0

    async def open(self, resources: AsyncExitStack) -> None:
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
