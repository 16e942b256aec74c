"""Joining two sets of changes that were made to one spec side by side."""

import json
from collections.abc import Mapping
from typing import Any

from shiftmap.core.errors import Error

# Keys whose entries are separate things. Any other value, such as a list of values, is one thing.
_MAPS_OF_PARTS = ("slots", "let", "vary", "answer")


def merge_changes(
    start: Mapping[str, Any], typed: Mapping[str, Any], edited: Mapping[str, Any], within: str = ""
) -> dict[str, Any]:
    """Give `start` with the changes that made it `typed` and those that made it `edited`."""
    merged = {}
    for key in dict.fromkeys([*typed, *edited]):
        versions = [spec.get(key) for spec in (start, typed, edited)]
        # As JSON, because the order of a variable's values matters.
        before, as_typed, as_edited = map(json.dumps, versions)
        if as_edited in (before, as_typed):
            merged[key] = typed.get(key)
        elif as_typed == before:
            merged[key] = edited.get(key)
        elif not within and key in _MAPS_OF_PARTS:
            first, second, third = (version or {} for version in versions)
            merged[key] = merge_changes(first, second, third, f"{key}.")
        else:
            message = f"{within}{key} was changed both here and in the form"
            raise Error(message, place="YAML", fix="make them agree, or undo the form's change")
    return {key: value for key, value in merged.items() if value is not None}
