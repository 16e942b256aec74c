"""The web pages, and reports inside their frame."""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import polars as pl
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from shiftmap.api.demo.results import example_results
from shiftmap.api.history import cells_of, history, show
from shiftmap.core.options import DEFAULT_TOLERANCE, Policy
from shiftmap.evaluation.trends import report_trends
from shiftmap.readers.files.source import MB
from shiftmap.report.render import html
from shiftmap.report.report import Report
from shiftmap.server.calculate.envelope import LONGEST_LABEL
from shiftmap.server.calculate.words import ASSUMPTIONS
from shiftmap.server.options import Name, Ref, RunsRequest
from shiftmap.server.problems import Refusal
from shiftmap.server.site import compare_stored, site_of
from shiftmap.server.uploads import compare_request, find_baseline_file
from shiftmap.store.store import Store

router = APIRouter(include_in_schema=False)

_METRICS = {
    "": "Default: the file's own scores, or auto",
    "auto": "auto: find the final answer",
    "exact": "exact: equal after trimming",
    "normalized": "normalized: ignore case and punctuation",
    "contains": "contains: the expected words appear",
    "numeric": "numeric: the last number",
    "regex": "regex: the expected value is a pattern",
}
_RUNS_A_PAGE = 100


_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self';"
    " img-src 'self' data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_MOST_REPORTS = 50
_MOST_BYTES = 128 * MB


@dataclass(frozen=True)
class RenderedReport:
    """A report as HTML, without the page around it."""

    title: str
    body: bytes  # not text, which takes four bytes a character once it holds one emoji

    @classmethod
    def of(cls, report: Report) -> Self:
        blocks = report.blocks()
        return cls(html.title_of(blocks), html.report_body(blocks, report.evidence).encode())


class ReportCache(dict[str, RenderedReport]):
    """The latest reports, in memory, so that a link to one, or a reload, needs no second upload."""

    def add(self, report: RenderedReport) -> str:
        """Keep a report, dropping the oldest to make room, and return its unguessable key."""
        room = _MOST_BYTES - len(report.body)
        while self and (
            len(self) >= _MOST_REPORTS or sum(len(kept.body) for kept in self.values()) > room
        ):
            del self[next(iter(self))]
        key = secrets.token_urlsafe(12)
        self[key] = report
        return key


def add_to(app: FastAPI) -> None:
    app.state.reports = ReportCache()
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))


def render_problem(refusal: Refusal) -> Response:
    return _render_page("problem", status=refusal.status_code, problem=refusal.problem)


@router.get("/")
async def show_form(request: Request) -> Response:
    most = site_of(request).settings.max_upload_bytes
    return _render_page(
        "compare",
        metrics=_METRICS,
        tolerance=DEFAULT_TOLERANCE,
        most_bytes=most,
        most_mb=f"{most / MB:,.0f}",
        longest_label=LONGEST_LABEL,
    )


@router.get("/example.csv")
def send_example() -> Response:
    return Response(pl.DataFrame(example_results()).write_csv(), media_type="text/csv")


@router.get("/baseline")
def choose_baseline(request: Request) -> Response:
    """Tell the form which of two files that were dropped together goes in the baseline's box."""
    return JSONResponse({"position": find_baseline_file(request.query_params.getlist("name")[:2])})


@router.post("/reports")
async def make_report(request: Request) -> Response:
    report = await compare_request(request, RenderedReport.of)
    path = f"/reports/{request.app.state.reports.add(report)}"
    if "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(path, 303)
    return JSONResponse({"location": path}, 201, {"Location": path})


@router.get("/reports/{key}")
def show_kept_report(request: Request, key: str) -> Response:
    report = request.app.state.reports.get(key)
    if report is None:
        cause = "Only the latest reports are kept, and only while the server runs."
        raise Refusal(404, f"{cause} Compare the files again.")
    return _render_report(request, report)


@router.get("/runs")
async def list_runs(request: Request, project: Name = "", limit: int = _RUNS_A_PAGE) -> Response:
    site, listing = site_of(request), RunsRequest(project=project or None, limit=limit)
    stored = await site.run(lambda: history(site.store, **dict(listing)), 0)
    return _render_page("runs", history=stored, listing=listing, rows=[*map(cells_of, stored.runs)])


@router.get("/runs/compare")
async def compare_runs(request: Request, baseline: Ref, candidate: Ref) -> Response:
    return await _report_from_store(
        request,
        lambda store: compare_stored(
            baseline, candidate, store=store, policy=Policy(is_request=True)
        ),
    )


@router.get("/runs/{id}")
async def show_run(request: Request, id: int) -> Response:
    return await _report_from_store(request, lambda store: show(id, store=store))


@router.get("/trends")
async def show_trends(request: Request, project: Name = "", name: Name = "") -> Response:
    return await _report_from_store(
        request, lambda store: report_trends(store, project=project or None, name=name or None)
    )


@router.get("/methodology")
async def show_methodology() -> Response:
    return _render_page("methodology", assumptions=ASSUMPTIONS)


@router.get("/docs")
async def show_api_reference(request: Request) -> Response:
    has_token = bool(site_of(request).settings.token)
    return _render_page("reference", base=str(request.base_url).rstrip("/"), has_token=has_token)


@router.get("/report.css")
async def send_stylesheet() -> Response:
    return Response(html.stylesheet(), media_type="text/css")


@router.get("/report.js")
async def send_script() -> Response:
    return Response(html.script(), media_type="text/javascript")


async def _report_from_store(request: Request, make: Callable[[Store], Report]) -> Response:
    site = site_of(request)
    return await site.run(lambda: _render_report(request, RenderedReport.of(make(site.store))))


def _render_page(name: str, *, status: int = 200, **values: object) -> Response:
    text = _load_templates().get_template(f"{name}.html").render(page=name, **values)
    return HTMLResponse(text, status, {"Content-Security-Policy": _POLICY})


def _render_report(request: Request, report: RenderedReport) -> Response:
    """Render the report in the frame, or with ?download as the file that `-o` writes."""
    body = Markup(report.body.decode())
    if "download" in request.query_params:
        return send_as_download(html.file_of(report.title, body))
    link = request.url.include_query_params(download=1).query
    section = request.url.path.split("/")[1]
    return _render_page("report", title=report.title, body=body, download=f"?{link}", here=section)


def send_as_download(file: str) -> Response:
    """Have a report saved and not shown: this server's content policy would override its own."""
    saved = {"Content-Disposition": 'attachment; filename="report.html"'}
    return HTMLResponse(file, headers=saved)


@cache
def _load_templates() -> Environment:
    environment = html.environment().overlay(loader=PackageLoader("shiftmap.server"))
    environment.filters = {**environment.filters, "ticks": _mark_code}
    return environment


def _mark_code(text: str) -> Markup:
    """Turn the backticks in our own sentences into <code>."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
