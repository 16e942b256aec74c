"""Progress on stderr: a bar on a terminal, and a line now and then in a log or notebook."""

import sys
import time
from contextlib import suppress
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from shiftmap.core.text import printable
from shiftmap.report.interfaces import CURRENT_INTERFACE
from shiftmap.report.wording import count, dollars
from shiftmap.runner.calls import Call, CallOutcome
from shiftmap.runner.loop import Watcher

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

LOG_EVERY = 10.0  # seconds
# A front end that shows progress in its own way sets a list, to which each `Progress` adds itself.
WATCHED_PROGRESS: "ContextVar[list[Progress] | None]" = ContextVar("progress", default=None)


class Progress(Watcher):
    """Counts calls as they end, and shows the count if asked to."""

    def __init__(self, *, shown: bool) -> None:
        self._shown = shown
        self._live: Live | None = None
        self._started = self._logged = time.monotonic()
        self.total = 0
        self.done = self._errors = self._priced = 0
        self._cost = 0.0

    def __enter__(self) -> Self:
        if (watched := WATCHED_PROGRESS.get()) is not None:
            watched.append(self)
        if self._shown and sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True),
                get_renderable=self._draw_bar,
                transient=True,
                redirect_stdout=False,
            )
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            with suppress(OSError):  # the terminal may be gone
                self._live.stop()
            self._live = None

    def say(self, message: str) -> None:
        if self._shown:
            if interface := CURRENT_INTERFACE.get():
                message = interface.reword(message)
            with suppress(OSError):  # a closed pipe or a full disk is no reason to stop a paid run
                print(printable(message), file=sys.stderr, flush=True)

    def ended(self, call: Call, outcome: CallOutcome) -> None:
        self.done += 1
        if outcome.reply is None:
            self._errors += 1
        elif outcome.reply.cost is not None:
            self._priced += 1
            self._cost += outcome.reply.cost
        if not self._live and time.monotonic() - self._logged >= LOG_EVERY:
            self._logged = time.monotonic()
            self.say(self.describe())

    def interrupted(self, in_flight: int) -> None:
        self.say(f"Stopping once {count(in_flight, 'call')} in flight can be saved.")

    def describe(self) -> str:
        rate = self.done / max(time.monotonic() - self._started, 1e-3)
        known = self._priced == self.done - self._errors
        left = timedelta(seconds=round((self.total - self.done) / rate)) if rate else "?"
        return (
            f"{self.done:,}/{self.total:,} calls, {rate:,.1f}/s, {count(self._errors, 'error')}, "
            f"cost {dollars(self._cost if known else None)}, {left} left"
        )

    def _draw_bar(self) -> "RenderableType":
        from rich.columns import Columns
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        return Columns([ProgressBar(self.total or 1, self.done, width=16), Text(self.describe())])
