"""Whether an answer came in time."""

from typing import Literal, Self

import polars as pl
from pydantic import Field, model_validator

from shiftmap.scorers.base import NonNegative, Scorer
from shiftmap.scorers.context import ScoringContext

# A limit this high was meant as milliseconds, and would pass everything.
_LONGEST_SECONDS = 500


class Latency(Scorer):
    type: Literal["latency"]
    max: NonNegative | None = Field(default=None, description="Seconds.")

    def score(self, trials: pl.DataFrame, context: ScoringContext) -> pl.Series:
        # A blank output is an answer, and wrong, however quick.
        return (trials["latency"] <= self.max) & (trials["output"].str.strip_chars() != "")

    @model_validator(mode="after")
    def _check_limit(self) -> Self:
        if self.max is None:
            raise ValueError("add max seconds")
        if self.max >= _LONGEST_SECONDS:
            raise ValueError(f"give max in seconds, under {_LONGEST_SECONDS}")
        return self
