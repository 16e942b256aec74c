"""Dicts and lists from JSON text and from an SDK's objects."""

import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import msgspec


def as_plain_data(value: Any) -> Any:
    """Parse JSON text, or turn an SDK's objects into dicts and lists. Other text gives None."""
    if isinstance(value, str):
        try:
            return msgspec.json.decode(value)
        except (msgspec.DecodeError, UnicodeError):
            try:
                return json.loads(value)  # which allows NaN, and half of a surrogate pair
            except ValueError:
                return None
    if hasattr(value, "all_messages"):  # the result of a pydantic-ai agent
        value = value.all_messages()
    return _unpack(value)


def _unpack(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    elif is_dataclass(value):
        value = getattr(value, "__dict__", value)
    if isinstance(value, Mapping):
        return {str(key): _unpack(member) for key, member in value.items()}
    return [_unpack(member) for member in value] if isinstance(value, list | tuple) else value
