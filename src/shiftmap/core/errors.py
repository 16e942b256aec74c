"""The one error that users see. Each front end turns it into a status in one place."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class Error(Exception):
    """Something the user can put right: what is wrong, where, and how to fix it."""

    def __init__(
        self,
        message: str,
        *,
        code: str = "invalid_input",
        place: str | None = None,
        found: str | None = None,
        fix: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.place = place
        self.found = found
        self.fix = fix

    def __str__(self) -> str:
        lines = [f"{self.place}: {self.message}" if self.place else self.message]
        if self.found:
            lines.append(f"  found: {self.found}")
        if self.fix:
            lines.append(f"  fix:   {self.fix}")
        return "\n".join(lines)


def import_extra(module: str, *, extra: str, needed_for: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as cause:
        raise Error(
            f"{needed_for} needs the '{extra}' extra, which is not installed",
            code="missing_extra",
            fix=f'in your copy of shiftmap, run: pip install ".[{extra}]"',
        ) from cause


def suggest_name(
    wrong: str, known: Iterable[str], otherwise: str | None = None, *, cutoff: float = 0.6
) -> str:
    """The fix for a name that is not known: the closest one, or else a list of them all."""
    from difflib import get_close_matches

    names = [name for name in known if name != wrong]
    if close := get_close_matches(wrong[:100], names, n=1, cutoff=cutoff):
        return f"did you mean {close[0]!r}?"
    return otherwise or f"use one of: {', '.join(names)}"
