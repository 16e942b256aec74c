"""Whatever names a version, to runs: files, frames, and references into the store."""

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.readers.formats import Readable
from shiftmap.readers.runs import read_all

if TYPE_CHECKING:
    from shiftmap.store.store import Store

Source: TypeAlias = "Readable | Run | Sequence[Run] | int"
StoreLike: TypeAlias = "Store | str | os.PathLike[str] | None"

# A version tag may hold dots and slashes too, so this only picks the message for a name not found.
_LIKE_A_FILE = re.compile(r"[/\\]|\.[A-Za-z]+$")


def read(
    *sources: Source,
    policy: Policy | None = None,
    store: StoreLike = None,
    **options: Any,
) -> list[Run]:
    """Every version in the sources, in order. They are those that `compare` takes."""
    found = [part for source in sources for part in _resolved(source, store)]
    return read_all(found, (policy or Policy()).updated(**options)) if found else []


def _resolved(source: Source, store: StoreLike) -> "Sequence[Readable | Run]":
    if isinstance(source, list | tuple) and source and isinstance(source[0], Run):
        return source
    if not isinstance(source, str | int) or source == "-":
        return [source]
    if isinstance(source, str) and os.path.lexists(os.path.expanduser(source)):  # noqa: PTH111 - Path's can raise
        return [source]

    from shiftmap.comparison.run_refs import stored_runs

    try:
        return stored_runs(source, store)
    except Error as error:
        if error.code == "not_found" and _LIKE_A_FILE.search(str(source)):
            return [source]
        raise
