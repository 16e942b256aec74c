"""The OpenAPI document. Handlers parse their bodies off the event loop, and so declare them."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from shiftmap.server.problems import Problem

_REF = "#/components/schemas/{model}"
_AS_TEXT = {
    "scale": {"type": "string", "description": "The range of graded scores, as LOW:HIGH."},
    "columns": {
        "type": "array",
        "items": {"type": "string"},
        "description": "Columns by their roles, each as ROLE=NAME.",
    },
}


def json_body(model: type[BaseModel], examples: Mapping[str, Any]) -> dict[str, Any]:
    schema = model.model_json_schema(ref_template=_REF)
    content = {"application/json": {"schema": schema, "examples": dict(examples)}}
    return {"requestBody": {"required": True, "content": content}}


def upload_body(model: type[BaseModel], examples: Mapping[str, Any]) -> dict[str, Any]:
    """A JSON body, or the same fields as a form with files."""

    def files(description: str) -> dict[str, Any]:
        file = {"type": "string", "format": "binary"}
        return {"type": "array", "items": file, "description": description}

    fields = {
        "file": files("Results of both versions, or of the baseline: files, or a zip of logs."),
        "fileB": files("The candidate's, if they come apart."),
        **model.model_json_schema()["properties"],
        **_AS_TEXT,
    }
    for field in fields.values():
        if "anyOf" in field:  # a form has no null
            field.update(field.pop("anyOf")[0])
            del field["default"]
    body = json_body(model, examples)
    form = {"type": "object", "properties": fields, "additionalProperties": False}
    body["requestBody"]["content"]["multipart/form-data"] = {"schema": form}
    return body


def complete(app: FastAPI, *, has_token: bool) -> None:
    """Have the app's document hold what FastAPI cannot see, once someone asks for it."""
    generate = app.openapi
    document: dict[str, Any] = {}

    def completed() -> dict[str, Any]:
        if not document:
            document.update(_completed(generate(), has_token))
        return document

    vars(app)["openapi"] = completed


def _completed(document: dict[str, Any], has_token: bool) -> dict[str, Any]:
    schemas = document["components"]["schemas"]
    schemas["Problem"] = Problem.model_json_schema(ref_template=_REF)
    holders = [schemas["Problem"]]
    for path in document["paths"].values():
        for operation in path.values():
            content = operation.get("requestBody", {}).get("content", {})
            holders += [it["schema"] for it in content.values()]
    for schema in holders:
        schemas.update(schema.pop("$defs", {}))
    if has_token:
        scheme = {"type": "http", "scheme": "bearer"}
        document["components"]["securitySchemes"] = {"token": scheme}
        document["security"] = [{"token": []}]
    return document
