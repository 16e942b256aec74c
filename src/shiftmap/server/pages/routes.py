"""The web pages, and reports inside their frame."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import get_args

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup, escape

from shiftmap.api.history import history, show, tabulate_runs
from shiftmap.core.options import DEFAULT_TOLERANCE, AnswerKindName, Policy
from shiftmap.evaluation.sections.trend import Trends
from shiftmap.evaluation.trends import load_trends
from shiftmap.report.render import html
from shiftmap.report.report import Report
from shiftmap.server.calculate.envelope import LONGEST_LABEL
from shiftmap.server.calculate.words import ASSUMPTIONS
from shiftmap.server.forms import use_form
from shiftmap.server.interfaces import CONTROLS, NO_OPTIONS
from shiftmap.server.options import Name, Ref, RunsRequest
from shiftmap.server.pages.trends import address_of_run, lay_out_trend
from shiftmap.server.pages.workspace import (
    EXAMPLE_NAME,
    RenderedReport,
    Workspace,
    Workspaces,
    build_workspace,
)
from shiftmap.server.problems import Refusal
from shiftmap.server.site import compare_stored, site_of
from shiftmap.store.store import LARGEST_ID, Store

router = APIRouter(include_in_schema=False)

_METRICS = {
    "": "The file's own scores, or auto",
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
_ANSWER_KINDS = {"": "From the expected values"} | {kind: kind for kind in get_args(AnswerKindName)}


def add_to(app: FastAPI) -> None:
    app.state.workspaces = Workspaces()
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parents[1] / "static"))


def render_problem(refusal: Refusal) -> Response:
    return _render_page("problem", status=refusal.status_code, problem=refusal.problem)


@router.get("/")
def show_form(request: Request) -> Response:
    """Show an empty form, or after Back the one that was sent, if it is still kept."""
    key = request.query_params.get("from", "")
    kept = request.app.state.workspaces.get(key)
    return _render_workspace(request, kept or Workspace(), key if kept else "", is_result=False)


@router.post("/reports")
async def make_report(request: Request) -> Response:
    kept, site = request.app.state.workspaces, site_of(request)
    key = kept.add(await use_form(request, lambda form: build_workspace(form, kept, site)))
    path = f"/reports/{key}"
    if "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(path, 303)
    return JSONResponse({"location": path, "key": key}, 201, {"Location": path})


@router.get("/reports/{key}")
def show_workspace(request: Request, key: str) -> Response:
    workspace = request.app.state.workspaces.find(key)
    if workspace.report and "download" in request.query_params:
        return _render_report(request, workspace.report)
    return _render_workspace(request, workspace, key, is_result=True)


@router.get("/runs")
async def list_runs(request: Request, project: Name = "", limit: int = _RUNS_A_PAGE) -> Response:
    site, listing = site_of(request), RunsRequest(project=project or None, limit=limit)
    stored = await site.run(lambda: history(site.store, **dict(listing)), 0)
    return _render_page("runs", history=stored, listing=listing, rows=tabulate_runs(stored.runs))


@router.get("/runs/compare")
async def compare_runs(request: Request, baseline: Ref, candidate: Ref) -> Response:
    return await _report_from_store(
        request,
        lambda store: compare_stored(baseline, candidate, store=store, policy=Policy()),
    )


@router.get("/runs/{id}")
async def show_run(request: Request, id: int) -> Response:
    return await _report_from_store(request, lambda store: show(id, store=store))


@router.get("/trends")
async def show_trends(request: Request, project: Name = "", name: Name = "") -> Response:
    """Plot every run of each evaluation. One that is asked for by name has them all listed too."""
    site = site_of(request)

    def render() -> Response:
        trends = load_trends(site.store, project or None, name, LARGEST_ID)
        if "download" in request.query_params:
            file = Report(Trends(store=site.store.name, evaluations=trends)).render("html")
            return send_as_download(file)
        sections = [lay_out_trend(trend, in_full=trend.name == name) for trend in trends]
        link = f"?{request.url.include_query_params(download=1).query}"
        is_filtered = bool(project or name)
        return _render_page(
            "trends",
            store=site.store.name,
            sections=sections,
            is_filtered=is_filtered,
            download=link,
        )

    return await site.run(render)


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
    return await site.run(
        lambda: _render_report(request, RenderedReport.of(make(site.store), NO_OPTIONS))
    )


def _render_workspace(
    request: Request, workspace: Workspace, key: str, *, is_result: bool
) -> Response:
    report, problem = (workspace.report, workspace.problem) if is_result else (None, None)
    shown = {"body": Markup(report.body.decode()), "download": "?download=1"} if report else {}
    return _render_page(
        "compare",
        status=problem.status if problem else 200,
        workspace=workspace,
        key=key,
        report=report,
        problem=problem,
        controls=CONTROLS,
        metrics=_METRICS,
        answer_kinds=_ANSWER_KINDS,
        tolerance=DEFAULT_TOLERANCE,
        most_bytes=site_of(request).settings.max_upload_bytes,
        longest_label=LONGEST_LABEL,
        example_name=EXAMPLE_NAME,
        **shown,
    )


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
    loaders = map(PackageLoader, ("shiftmap.server", "shiftmap.report.render"))
    environment = html.environment().overlay(loader=ChoiceLoader(list(loaders)))
    # A chart that these pages draw leads to runs, where a report's leads to items.
    environment.filters = {**environment.filters, "ticks": _mark_code, "address": address_of_run}
    return environment


def _mark_code(text: str) -> Markup:
    """Turn the backticks in our own sentences into <code>."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
