"""How a server is run, and what its pages, its API and its MCP tools share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Request
from limits import RateLimitItem, parse
from polars.exceptions import PanicException

from shiftmap.api.compare import compare
from shiftmap.comparison.run_refs import resolve_ref
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.readers.files.source import MB
from shiftmap.report.report import Report
from shiftmap.store.store import Store

DEFAULT_URL = "http://127.0.0.1:8000"
# For clients on other machines, unless a limit is given. Those on this one have none by default.
REMOTE_RATE_LIMIT = "600/minute"


_T = TypeVar("_T")
_SMALL_BYTES = 100_000


@dataclass(frozen=True)
class ServerSettings:
    """The options of `shiftmap serve`. Without a token, they must let in only this machine."""

    host: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)
    allowed_hosts: Sequence[str] = ()  # other names that clients use, such as a proxy's
    store: str | None = None
    max_upload_bytes: int = 256 * MB  # of a request, as sent and once unpacked
    rate_limit: str | None = None  # for each client address; "off" for none at all

    def __post_init__(self) -> None:
        if not self.token and (self.allowed_hosts or not is_loopback(self.host)):
            name = self.allowed_hosts[0] if self.allowed_hosts else self.host
            raise Error(
                f"serving as {name!r} would let other machines in, so it needs a token",
                code="invalid_option",
                fix="export SHIFTMAP_TOKEN=$(openssl rand -hex 16), or serve on 127.0.0.1",
            )
        if self.token is not None and not self.token.strip():  # as from a variable that is unset
            fix = "give a token, such as $(openssl rand -hex 16), or leave out --token"
            raise Error("the token is empty", code="invalid_option", fix=fix)
        self.parse_rate()

    def parse_rate(self) -> RateLimitItem | None:
        if self.rate_limit == "off":
            return None
        try:
            return parse(self.rate_limit or REMOTE_RATE_LIMIT)
        except ValueError:
            raise Error(
                f"cannot read --rate-limit {self.rate_limit}",
                code="invalid_option",
                fix="write a rate such as 100/minute, or off",
            ) from None


class Site:
    """One server's settings, store and worker threads."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.store = Store(settings.store)
        self._small = CapacityLimiter(32)
        self._large = CapacityLimiter(4)

    async def run(self, job: Callable[[], _T], size: int | None = None) -> _T:
        """Run a job off the event loop. `size` is its input's in bytes, if that is known.

        Large jobs queue for a few threads, which bounds memory. Small ones never wait for them.
        """
        limiter = self._small if size is not None and size <= _SMALL_BYTES else self._large
        try:
            return await to_thread.run_sync(job, limiter=limiter)
        except PanicException as cause:
            # It is no Exception, so it would pass every handler and end the MCP session's task.
            raise RuntimeError(cause) from cause


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def compare_stored(*refs: str, store: Store, policy: Policy) -> Report:
    """Compare stored runs, never taking a ref for a path, even if a file has that name."""
    return compare(*(resolve_ref(ref, store) for ref in refs), policy=policy, store=store)


def is_loopback(host: str) -> bool:
    return host == "localhost" or (is_address(host) and ip_address(host).is_loopback)


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
