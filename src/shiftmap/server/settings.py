"""How the server is run, and what it refuses to run as."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address

from limits import RateLimitItem, parse

from shiftmap.core.errors import Error
from shiftmap.readers.files.source import MB

DEFAULT_URL = "http://127.0.0.1:8000"
# For clients on other machines, unless a limit is given. Those on this one have none by default.
REMOTE_RATE_LIMIT = "600/minute"


@dataclass(frozen=True)
class Settings:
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
        self.rate()

    def rate(self) -> RateLimitItem | None:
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


def is_loopback(host: str) -> bool:
    return host == "localhost" or (is_address(host) and ip_address(host).is_loopback)


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
