"""The HTTP API."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from shiftmap.api import history
from shiftmap.api.history_result import History
from shiftmap.comparison.result import Comparison, Comparisons
from shiftmap.core.errors import Error
from shiftmap.evaluation.sections.result import Evaluation
from shiftmap.evaluation.submissions import Submission, evaluate_submission
from shiftmap.report.report import Format, Report
from shiftmap.server.browse import compare_stored
from shiftmap.server.calculate.calculate import TOOL, calculate
from shiftmap.server.calculate.envelope import Envelope, Inputs
from shiftmap.server.calculate.words import DESCRIPTION, UNITS
from shiftmap.server.http import examples
from shiftmap.server.http.openapi import json_body, upload_body
from shiftmap.server.mcp.tools import EXPLORER
from shiftmap.server.options import Listing, Pasted, Stored
from shiftmap.server.pages.rendering import download
from shiftmap.server.problems import documented, json_of, refusal_of
from shiftmap.server.site import links, site_of
from shiftmap.server.uploads import compared

router = APIRouter(prefix="/api/v1")

_JSON = "application/json"
_MEDIA_TYPES: dict[Format, str] = {
    "json": _JSON,
    "html": "text/html",
    "markdown": "text/markdown",
    "junit": "application/xml",
    "text": "text/plain",
}
_ANY_FORMAT: dict[int | str, dict[str, Any]] = {
    200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}
}
FormatQuery = Annotated[Format, Query(description="The result as JSON, or its report.")]


@router.post(
    "/calculate",
    operation_id="calculate",
    summary="Compare two versions' outputs, in a fixed envelope",
    description=DESCRIPTION,
    response_model=Envelope,
    responses=documented(400, 413, 415, 422),
    openapi_extra={**json_body(Inputs, examples.CALCULATE), "x-mcp-tool": EXPLORER},
)
async def calculate_envelope(request: Request) -> Response:
    body, here = await request.body(), links(str(request.base_url))

    def job() -> str:
        return calculate(Inputs.model_validate(json_of(body)), here).model_dump_json()

    try:
        return Response(await site_of(request).run(job, len(body)), media_type=_JSON)
    except Error as error:
        # The contract has one status for all that is wrong with `data`.
        raise refusal_of(error, status=422) from None


@router.get(
    "/tool",
    operation_id="getToolDefinition",
    summary="The schemas and examples of calculate",
    responses=documented(),
)
async def tool_definition(request: Request) -> dict[str, Any]:
    return {
        **TOOL.model_dump(),
        "description": DESCRIPTION,
        "mcpTool": EXPLORER,
        "inputSchema": Inputs.model_json_schema(),
        "outputSchema": Envelope.model_json_schema(mode="serialization"),
        "examples": [
            {"title": it["summary"], "input": it["value"]} for it in examples.CALCULATE.values()
        ],
        "units": UNITS,
        "links": links(str(request.base_url)).model_dump(),
    }


@router.post(
    "/compare",
    operation_id="compare",
    summary="Compare versions in uploaded files or pasted text",
    description="Takes what `shiftmap compare` takes, and returns its JSON. Send text as JSON, or"
    " files as a form, in which `by`, `require` and `columns` (ROLE=NAME) repeat and `scale` is"
    " LOW:HIGH.",
    response_model=Comparison | Comparisons,
    responses=_ANY_FORMAT | documented(400, 413, 415, 422),
    openapi_extra=upload_body(Pasted, examples.COMPARE),
)
async def compare_uploaded(request: Request, format: FormatQuery = "json") -> Response:
    return await compared(request, lambda report: _response(report, format))


@router.get(
    "/runs",
    operation_id="listRuns",
    summary="List stored runs, newest first",
    response_model=History,
    responses=documented(422),
)
async def list_runs(request: Request, listing: Annotated[Listing, Query()]) -> Response:
    site = site_of(request)
    return await site.run(lambda: _response(history.history(site.store, **dict(listing))), 0)


@router.get(
    "/runs/{id}",
    operation_id="showRun",
    summary="Report on one stored run",
    description="The JSON of `shiftmap show`, whose shape follows the run's kind: a dataset's"
    " `runs`, a scenario's `scorecards` or an evaluation's `uq`.",
    response_model=dict[str, Any],
    responses=_ANY_FORMAT | documented(404, 422),
)
async def show_run(
    request: Request,
    id: Annotated[int, Path(ge=1, lt=2**31, description="The run's id.", examples=[1])],
    format: FormatQuery = "json",
) -> Response:
    site = site_of(request)
    return await site.run(lambda: _response(history.show(id, store=site.store), format))


@router.post(
    "/compare/runs",
    operation_id="compareRuns",
    summary="Compare two stored runs",
    response_model=Comparison | Comparisons,
    responses=_ANY_FORMAT | documented(400, 404, 413, 415, 422),
    openapi_extra=json_body(Stored, examples.STORED),
)
async def compare_runs(request: Request, format: FormatQuery = "json") -> Response:
    site, asked = site_of(request), Stored.model_validate(json_of(await request.body()))

    def job() -> Response:
        refs = asked.baseline, asked.candidate
        return _response(compare_stored(*refs, store=site.store, policy=asked.policy()), format)

    try:
        return await site.run(job)
    except Error as error:
        raise refusal_of(error, field="body") from None


@router.post(
    "/evaluate",
    operation_id="evaluate",
    summary="Hold outputs or scores against their baseline",
    description="For outputs or scores that you gathered yourself. They are stored under `name`,"
    " and `uq.baselineComparison` tells whether they shifted from the stored baseline. With a"
    " `baseline` in the body, they are held against that, and nothing is stored.",
    response_model=Evaluation,
    responses=_ANY_FORMAT | documented(400, 404, 413, 415, 422),
    openapi_extra=json_body(Submission, examples.EVALUATE),
)
async def evaluate(request: Request, format: FormatQuery = "json") -> Response:
    site, body = site_of(request), await request.body()

    def job() -> Response:
        submission = Submission.model_validate(json_of(body))
        return _response(evaluate_submission(submission, site.store), format)

    try:
        return await site.run(job, len(body))
    except Error as error:
        raise refusal_of(error, field="body") from None


def _response(report: Report, format: Format = "json") -> Response:
    text = report.render(format)
    return download(text) if format == "html" else Response(text, media_type=_MEDIA_TYPES[format])
