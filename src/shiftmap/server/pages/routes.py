"""The web pages."""

from collections.abc import Callable
from pathlib import Path

import polars as pl
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from shiftmap.api.demo.results import example_results
from shiftmap.api.history import history, show
from shiftmap.api.history_result import cells
from shiftmap.core.options import DEFAULT_TOLERANCE, Policy
from shiftmap.evaluation.trends import trends
from shiftmap.readers.files.source import MB
from shiftmap.report.render import html
from shiftmap.report.report import Report
from shiftmap.server.browse import compare_stored
from shiftmap.server.calculate.envelope import LONGEST_LABEL
from shiftmap.server.calculate.words import ASSUMPTIONS
from shiftmap.server.http import reference
from shiftmap.server.options import Listing, Name, Ref
from shiftmap.server.pages.rendering import Drawn, page, report_page
from shiftmap.server.problems import Refusal
from shiftmap.server.site import site_of
from shiftmap.server.upload_reading import find_baseline_file
from shiftmap.server.uploads import compared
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


def add_to(app: FastAPI) -> None:
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parents[1] / "static"))


def problem_page(refusal: Refusal) -> Response:
    return page("problem", status=refusal.status_code, problem=refusal.problem)


@router.get("/")
async def new_comparison(request: Request) -> Response:
    most = site_of(request).settings.max_upload_bytes
    return page(
        "compare",
        metrics=_METRICS,
        tolerance=DEFAULT_TOLERANCE,
        most_bytes=most,
        most_mb=f"{most / MB:,.0f}",
        longest_label=LONGEST_LABEL,
    )


@router.get("/example.csv")
def example() -> Response:
    return Response(pl.DataFrame(example_results()).write_csv(), media_type="text/csv")


@router.get("/baseline")
def choose_baseline(request: Request) -> Response:
    """Tell the form which of two files that were dropped together goes in the baseline's box."""
    return JSONResponse({"position": find_baseline_file(request.query_params.getlist("name")[:2])})


@router.post("/reports")
async def make_report(request: Request) -> Response:
    drawn = await compared(request, Drawn.of)
    path = f"/reports/{site_of(request).reports.add(drawn)}"
    if "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(path, 303)
    return JSONResponse({"location": path}, 201, {"Location": path})


@router.get("/reports/{key}")
def kept_report(request: Request, key: str) -> Response:
    drawn = site_of(request).reports.get(key)
    if drawn is None:
        raise Refusal(
            404,
            "Only the latest reports are kept, and only while the server runs."
            " Compare the files again.",
        )
    return report_page(request, drawn)


@router.get("/runs")
async def stored_runs(request: Request, project: Name = "", limit: int = _RUNS_A_PAGE) -> Response:
    site, listing = site_of(request), Listing(project=project or None, limit=limit)
    found = await site.run(lambda: history(site.store, **dict(listing)), 0)
    return page("runs", history=found, listing=listing, rows=[cells(it) for it in found.runs])


@router.get("/runs/compare")
async def compared_runs(request: Request, baseline: Ref, candidate: Ref) -> Response:
    return await _from_store(
        request, lambda store: compare_stored(baseline, candidate, store=store, policy=Policy())
    )


@router.get("/runs/{id}")
async def stored_run(request: Request, id: int) -> Response:
    return await _from_store(request, lambda store: show(id, store=store))


@router.get("/trends")
async def stored_trends(request: Request, project: Name = "", name: Name = "") -> Response:
    return await _from_store(
        request, lambda store: trends(store, project=project or None, name=name or None)
    )


@router.get("/methodology")
async def methodology() -> Response:
    return page("methodology", assumptions=ASSUMPTIONS)


@router.get("/docs")
def api_reference(request: Request) -> Response:
    document = request.app.openapi()
    return page(
        "reference",
        base=str(request.base_url).rstrip("/"),
        has_token="security" in document,
        operations=reference.operations(document),
        schemas=reference.schemas(document),
    )


@router.get("/report.css")
async def stylesheet() -> Response:
    return Response(html.stylesheet(), media_type="text/css")


@router.get("/report.js")
async def script() -> Response:
    return Response(html.script(), media_type="text/javascript")


async def _from_store(request: Request, make: Callable[[Store], Report]) -> Response:
    site = site_of(request)
    return await site.run(lambda: report_page(request, Drawn.of(make(site.store))))
