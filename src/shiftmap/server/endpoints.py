"""The HTTP API."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from shiftmap.api import history
from shiftmap.api.history import History
from shiftmap.comparison.result import Comparison, Comparisons
from shiftmap.core.errors import Error
from shiftmap.evaluation.result import Evaluation
from shiftmap.evaluation.submissions import Submission, evaluate_submission
from shiftmap.report.interfaces import Interface
from shiftmap.report.report import Format, Report
from shiftmap.server import examples
from shiftmap.server.calculate.calculate import TOOL, calculate
from shiftmap.server.calculate.envelope import Envelope, Inputs, Links
from shiftmap.server.calculate.words import DESCRIPTION, UNITS
from shiftmap.server.forms import compare_request
from shiftmap.server.interfaces import NO_OPTIONS, interface_of
from shiftmap.server.mcp.tools import EXPLORER
from shiftmap.server.openapi import describe_json_body, describe_problems, describe_upload_body
from shiftmap.server.options import CompareRequest, CompareStoredRequest, RunsRequest
from shiftmap.server.pages.routes import send_as_download
from shiftmap.server.problems import parse_json, refusal_of
from shiftmap.server.site import compare_stored, site_of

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
    responses=describe_problems(400, 413, 415, 422),
    openapi_extra={**describe_json_body(Inputs, examples.CALCULATE), "x-mcp-tool": EXPLORER},
)
async def calculate_envelope(request: Request) -> Response:
    body, links = await request.body(), Links.under(request.base_url)

    def job() -> str:
        return calculate(Inputs.model_validate(parse_json(body)), links).model_dump_json()

    try:
        return Response(await site_of(request).run(job, len(body)), media_type=_JSON)
    except Error as error:
        # The contract has one status for all that is wrong with `data`.
        raise refusal_of(error, status=422) from None


@router.get(
    "/tool",
    operation_id="getToolDefinition",
    summary="The schemas and examples of calculate",
    responses=describe_problems(),
)
async def describe_tool(request: Request) -> dict[str, Any]:
    return {
        **TOOL.model_dump(),
        "description": DESCRIPTION,
        "mcpTool": EXPLORER,
        "inputSchema": Inputs.model_json_schema(),
        "outputSchema": Envelope.model_json_schema(mode="serialization"),
        "examples": [
            {"title": example["summary"], "input": example["value"]}
            for example in examples.CALCULATE.values()
        ],
        "units": UNITS,
        "links": Links.under(request.base_url).model_dump(),
    }


@router.post(
    "/compare",
    operation_id="compare",
    summary="Compare versions in uploaded files or pasted text",
    description="Takes what `shiftmap compare` takes, and returns its JSON. Send text as JSON, or"
    " files as a form, in which `by`, `require` and `columns` (ROLE=NAME) repeat and `scale` is"
    " LOW:HIGH.",
    response_model=Comparison | Comparisons,
    responses=_ANY_FORMAT | describe_problems(400, 413, 415, 422),
    openapi_extra=describe_upload_body(CompareRequest, examples.COMPARE),
)
async def compare_uploaded(request: Request, format: FormatQuery = "json") -> Response:
    interface = interface_of(CompareRequest)
    try:
        return await compare_request(request, lambda report: _respond(report, format, interface))
    except Error as error:
        raise refusal_of(error, interface) from None


@router.get(
    "/runs",
    operation_id="listRuns",
    summary="List stored runs, newest first",
    response_model=History,
    responses=describe_problems(422),
)
async def list_runs(request: Request, listing: Annotated[RunsRequest, Query()]) -> Response:
    site = site_of(request)
    return await site.run(lambda: _respond(history.history(site.store, **dict(listing))), 0)


@router.get(
    "/runs/{id}",
    operation_id="showRun",
    summary="Report on one stored run",
    description="The JSON of `shiftmap show`, whose shape follows the run's kind: a dataset's"
    " `runs`, a scenario's `scorecards` or an evaluation's `uq`.",
    response_model=dict[str, Any],
    responses=_ANY_FORMAT | describe_problems(404, 422),
)
async def show_run(
    request: Request,
    id: Annotated[
        int, Path(ge=1, lt=2**31, description="The run's id.", openapi_examples=examples.RUN_ID)
    ],
    format: FormatQuery = "json",
) -> Response:
    site = site_of(request)
    return await site.run(lambda: _respond(history.show(id, store=site.store), format))


@router.post(
    "/compare/runs",
    operation_id="compareRuns",
    summary="Compare two stored runs",
    response_model=Comparison | Comparisons,
    responses=_ANY_FORMAT | describe_problems(400, 404, 413, 415, 422),
    openapi_extra=describe_json_body(CompareStoredRequest, examples.STORED),
)
async def compare_runs(request: Request, format: FormatQuery = "json") -> Response:
    site, interface = site_of(request), interface_of(CompareStoredRequest)
    asked = CompareStoredRequest.model_validate(parse_json(await request.body()))

    def job() -> Response:
        refs = asked.baseline, asked.candidate
        report = compare_stored(*refs, store=site.store, policy=asked.to_policy())
        return _respond(report, format, interface)

    try:
        return await site.run(job)
    except Error as error:
        raise refusal_of(error, interface, field="body") from None


@router.post(
    "/evaluate",
    operation_id="evaluate",
    summary="Hold outputs or scores against their baseline",
    description="For outputs or scores that you gathered yourself. They are stored under `name`,"
    " and `uq.baselineComparison` tells whether they shifted from the stored baseline. With a"
    " `baseline` in the body, they are held against that, and nothing is stored.",
    response_model=Evaluation,
    responses=_ANY_FORMAT | describe_problems(400, 404, 413, 415, 422),
    openapi_extra=describe_json_body(Submission, examples.EVALUATE),
)
async def evaluate(request: Request, format: FormatQuery = "json") -> Response:
    site, body = site_of(request), await request.body()

    def job() -> Response:
        submission = Submission.model_validate(parse_json(body))
        return _respond(evaluate_submission(submission, site.store), format)

    try:
        return await site.run(job, len(body))
    except Error as error:
        raise refusal_of(error, field="body") from None


def _respond(
    report: Report, format: Format = "json", interface: Interface = NO_OPTIONS
) -> Response:
    text = report.worded_for(interface).render(format)
    if format == "html":
        return send_as_download(text)
    return Response(text, media_type=_MEDIA_TYPES[format])
