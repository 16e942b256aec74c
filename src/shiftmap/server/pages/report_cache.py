"""The latest reports, in memory, so that a link to one, or a reload, needs no second upload."""

import secrets

from shiftmap.readers.files.source import MB
from shiftmap.server.pages.rendering import Drawn

_MOST_REPORTS = 50
_MOST_BYTES = 128 * MB


class KeptReports:
    def __init__(self) -> None:
        self._kept: dict[str, Drawn] = {}

    def add(self, drawn: Drawn) -> str:
        kept, room = self._kept, _MOST_BYTES - len(drawn.body)
        while kept and (
            len(kept) >= _MOST_REPORTS or sum(len(it.body) for it in kept.values()) > room
        ):
            del kept[next(iter(kept))]
        key = secrets.token_urlsafe(12)
        kept[key] = drawn
        return key

    def get(self, key: str) -> Drawn | None:
        return self._kept.get(key)
