"""The OpenAPI document as tables, for a page that needs nothing from elsewhere."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Schema = Mapping[str, Any]

_BOUNDS = {
    "minimum": "at least {:,.10g}",
    "maximum": "at most {:,.10g}",
    "exclusiveMaximum": "under {:,.0f}",
    "maxLength": "up to {:,} characters",
}


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    schemas: list[str]  # those that its type names
    required: bool
    about: str


def operations(document: Schema) -> list[dict[str, Any]]:
    found = []
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            bodies = operation.get("requestBody", {}).get("content", {})
            fields: dict[str, Field] = {}
            for body in bodies.values():
                fields |= {it.name: it for it in _fields(body["schema"]) if it.name not in fields}
            examples = bodies.get("application/json", {}).get("examples", {}).values()
            result = operation["responses"]["200"]["content"]["application/json"]["schema"]
            found.append(
                {
                    **operation,
                    "method": method.upper(),
                    "path": path,
                    "parameters": [
                        _field(it["name"], it["schema"], it["required"])
                        for it in operation.get("parameters", [])
                    ],
                    "fields": list(fields.values()),
                    "example": next((json.dumps(it["value"], indent=2) for it in examples), None),
                    "returns": _named(result),
                }
            )
    return found


def schemas(document: Schema) -> dict[str, list[Field]]:
    named = document["components"]["schemas"]
    return {name: _fields(named[name]) for name in sorted(named)}


def _fields(schema: Schema) -> list[Field]:
    required = schema.get("required", ())
    return [_field(name, it, name in required) for name, it in schema.get("properties", {}).items()]


def _field(name: str, schema: Schema, required: bool) -> Field:
    plain = {**schema.get("anyOf", [{}])[0], **schema}
    notes = [text.format(plain[key]) for key, text in _BOUNDS.items() if key in plain]
    if not required and schema.get("default") not in (None, [], {}):
        notes.append(f"default {json.dumps(schema['default'])}")
    about = schema.get("description", "") + (f" ({', '.join(notes)})" if notes else "")
    return Field(name, _type(schema), _named(schema), required, about.strip())


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        return _named(schema)[0]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(map(_type, choices))
    if "enum" in schema or "const" in schema:
        return " | ".join(map(json.dumps, schema.get("enum") or [schema["const"]]))
    if schema.get("type") == "array":
        items = schema.get("prefixItems") or [schema.get("items", {})]
        return f"[{', '.join(map(_type, items))}]"
    return "file" if schema.get("format") == "binary" else str(schema.get("type", "any"))


def _named(schema: Schema) -> list[str]:
    if "$ref" in schema:
        return [schema["$ref"].rpartition("/")[2]]
    inner = [*schema.get("anyOf", ()), *schema.get("oneOf", ()), schema.get("items")]
    return [name for it in inner if it for name in _named(it)]
