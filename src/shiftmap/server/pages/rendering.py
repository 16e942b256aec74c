"""Pages in the report's look, and reports inside the server's frame."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Self

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from shiftmap.report.render import html
from shiftmap.report.report import Report

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self';"
    " img-src 'self' data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_DOWNLOAD = "download"


@dataclass(frozen=True)
class Drawn:
    title: str
    body: bytes  # not text, which takes four bytes a character once it holds one emoji

    @classmethod
    def of(cls, report: Report) -> Self:
        blocks = report.blocks()
        return cls(html.title_of(blocks), html.report_body(blocks, report.evidence).encode())


def page(name: str, *, status: int = 200, **values: object) -> Response:
    text = _environment().get_template(f"{name}.html").render(page=name, **values)
    return HTMLResponse(text, status, {"Content-Security-Policy": _POLICY})


def report_page(request: Request, drawn: Drawn) -> Response:
    """The report, or with ?download the one file that `-o report.html` writes."""
    body = Markup(drawn.body.decode())
    if _DOWNLOAD in request.query_params:
        return download(html.file_of(drawn.title, body))
    link = request.url.include_query_params(**{_DOWNLOAD: 1}).query
    return page(
        "report",
        title=drawn.title,
        body=body,
        download=f"?{link}",
        here=request.url.path.split("/")[1],
    )


def download(file: str) -> Response:
    # Saved and not shown: the file brings its own policy, which this server's would override.
    saved = {"Content-Disposition": 'attachment; filename="report.html"'}
    return HTMLResponse(file, headers=saved)


@cache
def _environment() -> Environment:
    environment = html.environment().overlay(loader=PackageLoader("shiftmap.server"))
    environment.filters = {**environment.filters, "ticks": _ticks}
    return environment


def _ticks(text: str) -> Markup:
    """Our own sentences mark code with backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
