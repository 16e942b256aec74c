"""Chat messages, as datasets and logs hold them."""

import json
from typing import Any

from shiftmap.readers.cells import as_text


def as_messages(value: Any) -> list[dict[str, Any]]:
    """The messages in a list, or in the JSON text of one. Anything else has none."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return []
    if isinstance(value, list) and all(
        isinstance(message, dict) and isinstance(message.get("role"), str) for message in value
    ):
        return value
    return []


def message_text(content: Any) -> str:
    """A message's text, without its reasoning, images or tool calls."""
    if not isinstance(content, list):
        return as_text(content)
    parts = (part.get("text") if isinstance(part, dict) else part for part in content)
    return "\n".join(part for part in parts if isinstance(part, str))
