"""The trials that a run will ask for, whichever of the three questions it serves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from shiftmap.core.run import Provenance

# Beside any tags. `input` is the last user message; `history` is the turns before it, as JSON.
PLANNED = pl.Schema(
    {
        "item": pl.String(),
        "variant": pl.String(),
        "repeat": pl.UInt32(),
        "input": pl.String(),
        "expected": pl.String(),
        "system": pl.String(),
        "history": pl.String(),
    }
)


@dataclass(frozen=True, eq=False)
class Plan:
    """What is to be asked of one target."""

    info: Provenance  # what is asked; the runner adds of whom, and when
    trials: pl.DataFrame
    # Given one target's trials from `trials`, the second round to ask of it.
    follow_up: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    most_follow_ups: int = 0
    schema: Mapping[str, Any] | None = None

    @property
    def most_calls(self) -> int:
        return self.trials.height + self.most_follow_ups


def repeat_prompts(prompts: pl.DataFrame, times: int, start: int = 0) -> pl.DataFrame:
    """Give each prompt this many rows, numbered in `repeat` from `start`."""
    repeats = pl.int_range(start, start + times, dtype=pl.UInt32, eager=True).to_frame("repeat")
    return prompts.join(repeats, how="cross", maintain_order="left_right")


repeated = repeat_prompts  # RENAMED
