"""The tools that a model was offered, in one form for every provider."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

from shiftmap.core.chat.blocks import pick
from shiftmap.core.chat.plain_data import as_plain_data

_SCHEMAS = (
    *("parameters", "input_schema", "inputSchema"),
    *("parameters_json_schema", "parametersJsonSchema"),
)


class ToolSpec(TypedDict):
    """One tool. A trial's `tools` column is a JSON list of these."""

    name: str
    description: NotRequired[str]
    parameters: dict[str, Any]  # a JSON Schema
    strict: NotRequired[bool]


def read_tools(value: Any) -> list[ToolSpec] | None:
    """Read tools in any provider's form, as objects, plain data or JSON text.

    Gives None for anything else, and for a list with a tool that has no name.
    """
    try:
        value = as_plain_data(value)
    except RecursionError:
        return None
    if isinstance(value, dict):
        value = value.get("tools", [value])
    if not isinstance(value, list):
        return None
    tools = []
    for entry in value:
        declared = isinstance(entry, dict) and pick(
            entry, "functionDeclarations", "function_declarations"
        )
        for tool in declared if isinstance(declared, list) else [entry]:
            if not isinstance(tool, dict) or not (spec := _read_tool(tool)):
                return None
            tools.append(spec)
    return tools


def _read_tool(tool: Mapping[str, Any]) -> ToolSpec | None:
    fields = pick(tool, "function", "toolSpec") or tool
    if not isinstance(fields, dict) or not isinstance(name := fields.get("name"), str):
        return None
    schema = pick(fields, *_SCHEMAS) or {"type": "object", "properties": {}}
    if not isinstance(schema, dict):
        return None
    if "toolSpec" in tool:
        schema = schema.get("json", schema)
    elif schema.get("type") == "OBJECT":
        schema = _from_google_schema(schema)
    spec = ToolSpec(name=name, parameters=schema)
    if isinstance(description := fields.get("description"), str):
        spec["description"] = description
    if isinstance(strict := fields.get("strict"), bool):
        spec["strict"] = strict
    return spec


def _from_google_schema(schema: Any) -> Any:
    """Write Google's own kind of schema, whose types are in capitals, as JSON Schema."""
    if isinstance(schema, list):
        return [_from_google_schema(member) for member in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower()
        if key == "type" and isinstance(value, str)
        else _from_google_schema(value)
        for key, value in schema.items()
        if value is not None
    }
