"""What every request passes first, whether it is for a page, the API or MCP."""

import math
import re
import socket
import time
from base64 import b64decode
from hmac import compare_digest

from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shiftmap.readers.files.source import MB
from shiftmap.server.calculate.envelope import MOST_CHARACTERS
from shiftmap.server.problems import Refusal, wants_page
from shiftmap.server.site import ServerSettings, is_address, is_loopback

# JSON may spend twelve bytes on a character, as in \ud83d\ude00.
MOST_JSON_BYTES = 12 * MOST_CHARACTERS + MB
UPLOAD_PATHS = ("/api/v1/compare", "/reports")

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")
_HEADERS = {
    # Pages replace this with their own.
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Middleware that checks a request's site, rate, token and size, and adds safety headers."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._settings = settings
        names = (settings.host, socket.gethostname(), *settings.allowed_hosts)
        self._names = {_name_of_host(name) for name in names} if settings.token else set()
        self._rate = settings.parse_rate()
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        headers = Headers(scope=scope)
        try:
            self._check_site(headers)
            self._check_rate(scope["client"][0] if scope.get("client") else "")
            self._check_token(headers)
            receive = self._limit_body(receive, headers, scope["path"])
        except Refusal as refusal:
            # The pages' styles lie behind this guard too, so a person gets the reason as text.
            is_page = wants_page(headers, scope["path"])
            response = refusal.to_text() if is_page else refusal.to_response()
            await response(scope, receive, send_with_headers)
            return
        await self._app(scope, receive, send_with_headers)

    def _check_site(self, headers: Headers) -> None:
        """Another site's page can send requests here, under its own name if it rebinds its DNS."""
        host = headers.get("host", "").lower()
        name = _name_of_host(host)
        known = is_loopback(name) or name in self._names
        if not (name and (known or (self._settings.token and is_address(name)))):
            detail = "This server does not answer to that Host. --allow-host adds a name."
            raise Refusal(421, detail, code="unknown_host")
        origin = headers.get("origin")
        foreign = origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
        # An image or a script carries no Origin. A link that a person follows is fine.
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            headers.get("sec-fetch-dest") != "document"
        )
        if foreign or embedded:
            raise Refusal(403, "Other sites' pages may not call this server.", code="other_origin")

    def _check_rate(self, client: str) -> None:
        if self._rate is None or (self._settings.rate_limit is None and is_loopback(client)):
            return
        if not self._limiter.hit(self._rate, client):
            reset = self._limiter.get_window_stats(self._rate, client).reset_time
            seconds = max(1, math.ceil(reset - time.time()))
            detail = f"The limit is {self._rate}. Try again in {seconds} s."
            raise Refusal(429, detail, code="rate_limited", headers={"Retry-After": str(seconds)})

    def _check_token(self, headers: Headers) -> None:
        token = self._settings.token
        if token and not compare_digest(_token_of(headers), token.encode()):
            # Basic makes a browser ask, and keeps the token out of URLs, logs and cookies.
            scheme = "Basic" if "text/html" in headers.get("accept", "") else "Bearer"
            raise Refusal(
                401,
                "This server needs its token. Reload the page and give the token as the password,"
                " with any user name."
                if scheme == "Basic"
                else "Send this server's token as 'Authorization: Bearer TOKEN'.",
                headers={"WWW-Authenticate": f'{scheme} realm="shiftmap"'},
            )

    def _limit_body(self, receive: Receive, headers: Headers, path: str) -> Receive:
        if headers.get("content-encoding", "identity").lower() != "identity":
            detail = "Content-Encoding is not read. Upload a compressed file to /api/v1/compare."
            raise Refusal(415, detail)
        if path in UPLOAD_PATHS:
            most, fix = self._settings.max_upload_bytes, "--max-upload raises it."
        else:
            most, fix = MOST_JSON_BYTES, "Upload a larger file to /api/v1/compare."

        def check(size: int) -> None:
            if size > most:
                detail = f"The request is over the limit of {most / MB:,.0f} MB. {fix}"
                raise Refusal(413, detail, code="too_large")

        stated = headers.get("content-length", "")
        check(int(stated[:20]) if stated.isdecimal() else 0)
        received = 0

        async def receive_and_count() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        return receive_and_count


def _name_of_host(host: str) -> str:
    match = _HOST.fullmatch(host.lower())
    return (match[1] or match[2]) if match else ""


def _token_of(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    try:
        return b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
