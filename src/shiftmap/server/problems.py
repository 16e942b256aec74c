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

MEDIA_TYPE = "application/problem+json"
_STATUS_OF_CODE = {"not_found": 404, "too_large": 413}
_MOST_ERRORS = 20
_MEANINGS = {
    400: "The body is not well formed.",
    401: "The server has a token, and the request did not carry it.",
    403: "The request came from another site's page.",
    404: "There is no such run.",
    413: "The body is over the limit, as sent or once unpacked.",
    415: "The body is of a type or an encoding that is not read.",
    422: "An input is invalid; `errors` names each field.",
    429: "Too many requests. `Retry-After` gives the seconds to wait.",
}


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
    """A problem, raised."""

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

    def response(self) -> Response:
        body = self.problem.model_dump_json(exclude_defaults=True)
        return Response(body, self.status_code, self.headers, MEDIA_TYPE)


def json_of(body: bytes) -> Any:
    try:
        return from_json(body.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except ValueError as cause:
        raise Refusal(400, f"The body is not JSON: {cause}", code="malformed_json") from None


def refusal_of(error: Exception, *, field: str = "data", status: int | None = None) -> Refusal:
    """For an `Error`, `field` is the one that it is laid to, and `status` overrules its code's."""
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(error.status_code, error.detail, headers=error.headers)
        case ValidationError():
            return _invalid(error.errors(include_input=False))
        case RequestValidationError():
            return _invalid([{**it, "loc": it["loc"][1:]} for it in error.errors()])
        case Error():
            status = status or _STATUS_OF_CODE.get(error.code, 422)
            message = str(error).encode(errors="replace").decode()
            errors = [FieldError(field=field, message=message)] if status == 422 else []
            return Refusal(status, message, code=error.code, errors=errors)
    return Refusal(500, "This is a fault in shiftmap. The server's log has the details.")


def _invalid(found: Sequence[Mapping[str, Any]]) -> Refusal:
    errors = []
    for error in found[:_MOST_ERRORS]:
        field = ".".join(map(str, error["loc"]))[:200] or "body"
        message = "there is no such field" if error["type"] == "extra_forbidden" else error["msg"]
        errors.append(FieldError(field=field, message=message))
    detail = "; ".join(f"{it.field}: {it.message}" for it in errors)
    return Refusal(422, detail, code="invalid_input", errors=errors)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's responses for these statuses, and for those that any request can get."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": _MEANINGS[status], "content": content}
        for status in sorted({*statuses, 401, 403, 429})
    }
