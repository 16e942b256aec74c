"""`shiftmap serve` and `shiftmap mcp`."""

from typing import Annotated

import typer
from typer import Option

from shiftmap.cli.options import StoreOption

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any other than loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 is any free one.")] = 8000,
    token: Annotated[
        str | None,
        Option(
            "--token",
            metavar="TOKEN",
            envvar="SHIFTMAP_TOKEN",
            help="What every client must send. The variable keeps it out of the process list.",
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Another name that clients use. Needs a token. Repeatable."),
    ] = None,
    max_upload: Annotated[
        int, Option(metavar="MB", min=1, help="The largest upload, as sent and once unpacked.")
    ] = 256,
    rate_limit: Annotated[
        str | None,
        Option(
            metavar="RATE",
            help="For each client, such as 100/minute, or off."
            "  [default: 600/minute, and none from this machine]",
        ),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Serve the web pages, the HTTP API and MCP."""
    from shiftmap.server import app as server
    from shiftmap.server.site import ServerSettings

    def announce(url: str) -> None:
        print(f"Serving on {url}\n  API docs  {url}/docs\n  MCP       {url}/mcp", flush=True)
        if token:
            print("In a browser, give the token as the password, with any user name.", flush=True)

    settings = ServerSettings(host, token, allow_host or (), store, max_upload << 20, rate_limit)
    server.serve(settings, port, announce)


@app.command()
def mcp(
    max_calls: Annotated[
        int, Option(metavar="N", min=0, help="The most model calls that tools may make, in all.")
    ] = 1000,
    store: StoreOption = None,
) -> None:
    """Serve MCP over standard input and output.

    Unlike those at /mcp of `shiftmap serve`, these tools may read local files and run scenarios.
    """
    import asyncio

    from shiftmap.server.mcp.local_tools import build_local_tools
    from shiftmap.server.mcp.server import build_mcp_server, serve_stdio
    from shiftmap.server.site import ServerSettings, Site

    site = Site(ServerSettings(store=store))
    with site.store:
        asyncio.run(serve_stdio(build_mcp_server(site, build_local_tools(site, max_calls))))
