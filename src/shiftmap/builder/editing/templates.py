"""Text with {variables} in it: escaping it, cutting a piece out, and replacing a variable."""

import re
from collections.abc import Callable

import regex

from shiftmap.scenarios.spec.variables import PLACEHOLDER


def escaped(text: str) -> str:
    """The template that gives exactly this text."""
    return PLACEHOLDER.sub(lambda it: it[0] if it[3] else f"{{{it[0]}}}", text)


def whole(template: str, start: int, end: int) -> tuple[int, int]:
    """Widen a span until a variable can take its place without changing what the rest means."""
    units = [it.span() for it in PLACEHOLDER.finditer(template)]
    # A letter and its accents, or the parts of one emoji.
    units += [it.span() for it in regex.finditer(r"\X", template) if len(it[0]) > 1]
    while True:
        before = start, end
        for low, high in units:
            start = low if low < start < high else start
            end = high if low < end < high else end
        # Between two braces the variable would read as {{name}}, which is literal text.
        if template[:start].endswith("{") and template[end:].startswith("}"):
            start, end = start - 1, end + 1
        if (start, end) == before:
            return before


def replaced(template: str, slot: str, replacement: Callable[[str], str]) -> str:
    """`replacement` is given each use of the slot, as `slot` or `slot.attribute`."""

    def replace(found: re.Match[str]) -> str:
        return replacement(found[2]) if found[2] and slot_of(found[2]) == slot else found[0]

    return PLACEHOLDER.sub(replace, template)


def slot_of(variable: str) -> str:
    return variable.partition(".")[0]
