"""What the server's interfaces call each option: a request's fields, and the page's controls."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from shiftmap.core.options import METRICS
from shiftmap.report.interfaces import Interface

# The labels on the compare page, by the fields' names.
CONTROLS = {
    "metric": "Metric",
    "margin": "Margin",
    "columns": "Columns",
    "tolerance": "Tolerance",
    "answerKind": "Answer kind",
    "extract": "Answer pattern",
    "field": "Answer field",
    "scorer": "Scores to judge by",
    "scale": "Score range",
    "lowerIsBetter": "Better scores are",
    "direction": "Directions",
    "by": "Slice by",
    "cluster": "Cluster by",
    "a": "Baseline version",
    "b": "Candidate version",
    "labelA": "Baseline’s name",
    "labelB": "Candidate’s name",
    "labels": "People’s labels",
}
# What the page's column picker calls the roles that it offers.
ROLE_NAMES = {
    "id": "Id",
    "input": "Input",
    "expected": "Expected answer",
    "output_a": "Output of A",
    "output_b": "Output of B",
    "score_a": "Score of A",
    "score_b": "Score of B",
    "version": "Version",
    "output": "Output",
    "score": "Score",
    "error": "Error",
    "category": "Category",
    "repeat": "Repeat",
}


def interface_of(request: type[BaseModel]) -> Interface:
    """Make the interface of an HTTP endpoint or an MCP tool that takes these fields."""
    return Interface(partial(_name_field, request))


def _name_field(request: type[BaseModel], name: str, values: Sequence[str]) -> str | None:
    if name not in request.model_fields or not _is_offered(name, values):
        return None
    key = request.model_fields[name].alias or name
    if not values:
        return f"`{key}`"
    value: object = values[0]
    if name in ("columns", "direction"):
        value = dict(text.partition("=")[::2] for text in values)
    elif name == "scale":
        return f"`{key}: [LOW, HIGH]`"
    elif name in ("margin", "lower_is_better", "repeats"):
        with suppress(ValueError):
            value = json.loads(values[0])
    return f"`{key}: {json.dumps(value, ensure_ascii=False)}`"


def _name_control(name: str, values: Sequence[str]) -> str | None:
    if name == "items" and values:
        return "the list of items below"
    label = CONTROLS.get(to_camel(name))
    if not label or not _is_offered(name, values):
        return None
    if name == "columns" and values:
        roles = " and ".join(_name_role(*text.partition("=")[::2]) for text in values)
        return f"{roles} under {label}"
    if name == "lower_is_better":
        values = ["lower" if values == ["true"] else "higher"]
    is_placeholder = not values or values[0].replace(":", "").isupper()
    return f"“{label}”" if is_placeholder else f"“{label}: {values[0]}”"


def _name_role(role: str, column: str) -> str:
    words = ROLE_NAMES.get(role, role)
    if not column:
        return f"“Not the {words.lower()}”"
    return f"“{words}”" if column == "NAME" else f"“{words}” for {column!r}"


def _is_offered(name: str, values: Sequence[str]) -> bool:
    """Whether a client may send these values. It may name no scorer but the plain metrics."""
    return name != "metric" or set(values) <= {*METRICS, "NAME"}


COMPARE_PAGE = Interface(_name_control)
NO_OPTIONS = Interface(lambda name, values: None)
