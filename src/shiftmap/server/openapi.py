"""The OpenAPI document. Handlers parse their bodies off the event loop, and so declare them."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from shiftmap.core.options import Policy, is_repeatable, usage_of
from shiftmap.server.options import COMPOUND_OPTIONS
from shiftmap.server.problems import MEDIA_TYPE, Problem

_REF = "#/components/schemas/{model}"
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


def describe_problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe the responses with these statuses, and those that any request can get."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": _MEANINGS[status], "content": content}
        for status in sorted({*statuses, 401, 403, 429})
    }


def describe_json_body(model: type[BaseModel], examples: Mapping[str, Any]) -> dict[str, Any]:
    schema = model.model_json_schema(ref_template=_REF)
    content = {"application/json": {"schema": schema, "examples": dict(examples)}}
    return {"requestBody": {"required": True, "content": content}}


def describe_upload_body(model: type[BaseModel], examples: Mapping[str, Any]) -> dict[str, Any]:
    """Describe a JSON body, or the same fields as a form with files."""

    def describe_files(description: str) -> dict[str, Any]:
        file = {"type": "string", "format": "binary"}
        return {"type": "array", "items": file, "description": description}

    fields = {
        "file": describe_files(
            "Results of both versions, or of the baseline: files, or a zip of logs."
        ),
        "fileB": describe_files("The candidate's, if they come apart."),
        **model.model_json_schema()["properties"],
        "labels": describe_files("People's labels, which correct the scorer."),
        **{key: _describe_as_text(name) for key, name in COMPOUND_OPTIONS.items()},
    }
    for field in fields.values():
        if "anyOf" in field:  # a form has no null
            field.update(field.pop("anyOf")[0])
            del field["default"]
    body = describe_json_body(model, examples)
    form = {"type": "object", "properties": fields, "additionalProperties": False}
    body["requestBody"]["content"]["multipart/form-data"] = {"schema": form}
    return body


def complete_document(document: dict[str, Any], *, has_token: bool) -> dict[str, Any]:
    """Add what FastAPI cannot see: the schemas of declared bodies and problems, and the token."""
    schemas = document["components"]["schemas"]
    schemas["Problem"] = Problem.model_json_schema(ref_template=_REF)
    holders = [schemas["Problem"]]
    for path in document["paths"].values():
        for operation in path.values():
            content = operation.get("requestBody", {}).get("content", {})
            holders += [body["schema"] for body in content.values()]
    for schema in holders:
        schemas.update(schema.pop("$defs", {}))
    if has_token:
        scheme = {"type": "http", "scheme": "bearer"}
        document["components"]["securitySchemes"] = {"token": scheme}
        document["security"] = [{"token": []}]
    return document


def _describe_as_text(name: str) -> dict[str, Any]:
    """Describe an option that a form takes as the command line does."""
    field, text = Policy.model_fields[name], {"type": "string"}
    shape = {"type": "array", "items": text} if is_repeatable(field) else text
    return {**shape, "description": f"{field.description} As {usage_of(field).metavar}."}
