"""The one place where an `Error` becomes an HTTP problem (RFC 9457)."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json
from starlette.exceptions import HTTPException

from shiftmap.core.errors import Error
from shiftmap.report.interfaces import Interface
from shiftmap.server.interfaces import NO_OPTIONS

MEDIA_TYPE = "application/problem+json"
_STATUS_OF_CODE = {"not_found": 404, "too_large": 413}
_MOST_ERRORS = 20


class FieldError(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    code: str
    errors: list[FieldError] = Field(default=[], description="With status 422: what to put right.")


class Refusal(HTTPException):
    """An exception that the client gets as a `Problem`."""

    def __init__(
        self,
        status: int,
        detail: str,
        *,
        code: str | None = None,
        errors: Iterable[FieldError] = (),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(status, detail, headers)
        title = HTTPStatus(status).phrase
        self.problem = Problem(
            type="about:blank",
            title=title,
            status=status,
            detail=detail.encode(errors="replace").decode(),
            code=code or title.lower().replace(" ", "_"),
            errors=list(errors),
        )

    def to_response(self) -> Response:
        body = self.problem.model_dump_json(exclude_defaults=True)
        return Response(body, self.status_code, self.headers, MEDIA_TYPE)

    def to_text(self) -> Response:
        return Response(self.problem.detail, self.status_code, self.headers, "text/plain")


def wants_page(headers: Mapping[str, str], path: str) -> bool:
    """Whether a request comes from a person's browser, and is not for the API."""
    return "text/html" in headers.get("accept", "") and not path.startswith("/api/")


def parse_json(body: bytes) -> Any:
    try:
        return from_json(body.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except ValueError as cause:
        raise Refusal(400, f"The body is not JSON: {cause}", code="malformed_json") from None


def refusal_of(
    error: Exception,
    interface: Interface = NO_OPTIONS,
    *,
    field: str = "data",
    status: int | None = None,
) -> Refusal:
    """Turn any exception into a refusal. An `Error` is blamed on `field`, with `status` if set."""
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(error.status_code, error.detail, headers=error.headers)
        case ValidationError():
            return _refuse_fields(error.errors(include_input=False))
        case RequestValidationError():
            return _refuse_fields([{**fault, "loc": fault["loc"][1:]} for fault in error.errors()])
        case Error():
            status = status or _STATUS_OF_CODE.get(error.code, 422)
            message = str(interface.reword_error(error)).encode(errors="replace").decode()
            errors = [FieldError(field=field, message=message)] if status == 422 else []
            return Refusal(status, message, code=error.code, errors=errors)
    return Refusal(500, "This is a fault in shiftmap. The server's log has the details.")


def _refuse_fields(faults: Sequence[Mapping[str, Any]]) -> Refusal:
    errors = []
    for error in faults[:_MOST_ERRORS]:
        field = ".".join(map(str, error["loc"]))[:200] or "body"
        message = "there is no such field" if error["type"] == "extra_forbidden" else error["msg"]
        errors.append(FieldError(field=field, message=message))
    detail = "; ".join(f"{error.field}: {error.message}" for error in errors)
    return Refusal(422, detail, code="invalid_input", errors=errors)
