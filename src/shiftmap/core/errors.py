"""The one error that users see. Each front end turns it into a status in one place."""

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
