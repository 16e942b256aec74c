"""The pages, the API and MCP as one guarded app, and the process that serves it."""

import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import shiftmap
from shiftmap.core.errors import Error
from shiftmap.server import endpoints, examples
from shiftmap.server.calculate.calculate import calculate
from shiftmap.server.calculate.envelope import Inputs, Links
from shiftmap.server.guard import MOST_JSON_BYTES, Guard
from shiftmap.server.mcp.server import build_mcp_server
from shiftmap.server.mcp.tools import EXPLORER, build_tools, store_only
from shiftmap.server.openapi import complete_document
from shiftmap.server.pages import routes as pages
from shiftmap.server.problems import refusal_of, wants_page
from shiftmap.server.site import DEFAULT_URL, ServerSettings, Site

# A request takes the GIL back after each of its hundreds of Polars calls. At the default of 5 ms
# a turn, one neighbour that is busy in Python would cost it seconds.
_SWITCH_SECONDS = 0.0005
_HANDLED = (Error, ValidationError, RequestValidationError, HTTPException, ClientDisconnect)


class _McpEndpoint:
    """MCP over HTTP, behind the same guard as all else. Only a streamed reply can hold progress."""

    def __init__(self, site: Site) -> None:
        server = build_mcp_server(site, build_tools(site, store_only(site)))
        self.streamed, self.whole = (
            StreamableHTTPSessionManager(
                server,
                json_response=is_whole,
                stateless=True,
                max_request_body_size=MOST_JSON_BYTES,
            )
            for is_whole in (False, True)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = [await Request(scope, receive).body()]
        # Clients refuse a streamed message of over 1 MB, which a reply that is not cut can be.
        is_uncut = any(f'"{word}"'.encode() in unread[0] for word in (EXPLORER, "maxListed"))
        sessions = self.streamed if b'"progressToken"' in unread[0] and not is_uncut else self.whole

        async def receive_again() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        await sessions.handle_request(scope, receive_again, send)


def create_app(settings: ServerSettings) -> ASGIApp:
    site = Site(settings)
    mcp = _McpEndpoint(site)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with site.store:
            async with mcp.streamed.run(), mcp.whole.run():
                yield

    app = FastAPIOffline(
        title="shiftmap",
        version=shiftmap.__version__,
        summary="Did a change of model or prompt move behaviour beyond noise, where, and why?",
        docs_url=None,  # its page runs an inline script; ours takes only Swagger UI's files
        redoc_url=None,
        static_url="/swagger",
        lifespan=lifespan,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.site = site
    app.include_router(endpoints.router)
    pages.add_to(app)
    app.router.routes.append(Route("/mcp", mcp, methods=["POST"]))
    for kind in (*_HANDLED, Exception):
        app.add_exception_handler(kind, _refuse)
    generate, has_token = app.openapi, bool(settings.token)
    vars(app)["openapi"] = cache(lambda: complete_document(generate(), has_token=has_token))
    return Guard(app, settings)


def serve(settings: ServerSettings, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the URL once connections are taken."""
    app = create_app(settings)
    listener = _listen(settings.host, port)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Loads what readers and metrics import lazily, so that the first request does not.
    calculate(Inputs.model_validate(examples.CALCULATE["csv"]["value"]), Links.under(DEFAULT_URL))
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
    config = uvicorn.Config(
        app,
        log_level="warning",
        server_header=False,
        ws="none",
        # Only a server that has been told of a proxy believes its X-Forwarded headers.
        proxy_headers=bool(settings.allowed_hosts),
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, UnicodeError) as cause:
        reason = str(getattr(cause, "strerror", cause)).partition(" (")[0].lower()
        raise Error(
            f"cannot listen on {host} port {port}: {reason}",
            fix="check --host, or choose another --port; 0 takes any free one",
        ) from cause
    # Connections inherit it. Without it, a reply's body waits 40 ms for the header's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _refuse(request: Request, error: Exception) -> Response:
    refusal = refusal_of(HTTPException(400) if isinstance(error, ClientDisconnect) else error)
    if wants_page(request.headers, request.url.path):
        return pages.render_problem(refusal)
    return refusal.to_response()
