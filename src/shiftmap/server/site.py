"""What the pages, the API and the MCP tools of one server share."""

from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Request
from polars.exceptions import PanicException

from shiftmap.server.calculate.envelope import Links
from shiftmap.server.pages.report_cache import KeptReports
from shiftmap.server.settings import Settings
from shiftmap.store.store import Store

_T = TypeVar("_T")

_SMALL_BYTES = 100_000


class Site:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.store)
        self.reports = KeptReports()
        self._small = CapacityLimiter(32)
        self._large = CapacityLimiter(4)

    async def run(self, job: Callable[[], _T], size: int | None = None) -> _T:
        """Run a job off the event loop. `size` is its input's in bytes, if that is known.

        Large jobs queue for a few threads, which bounds memory. Small ones never wait for them.
        """
        small = size is not None and size <= _SMALL_BYTES
        try:
            return await to_thread.run_sync(job, limiter=self._small if small else self._large)
        except PanicException as cause:
            # It is no Exception, so it would pass every handler and end the MCP session's task.
            raise RuntimeError(cause) from cause


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def links(base: str) -> Links:
    base = base.rstrip("/")
    return Links(
        human=f"{base}/",
        api=f"{base}/api/v1/calculate",
        openapi=f"{base}/openapi.json",
        methodology=f"{base}/methodology",
    )
