"""Whether an output's length is within limits."""

import math
from typing import Literal, Self

import polars as pl
from pydantic import model_validator

from shiftmap.scorers.base import NonNegative, Scorer
from shiftmap.scorers.context import ScoringContext


class Length(Scorer):
    type: Literal["length"]
    min: NonNegative | None = None
    max: NonNegative | None = None
    unit: Literal["characters", "words"] | None = None

    def score(self, trials: pl.DataFrame, context: ScoringContext) -> pl.Series:
        texts = trials["output"].str.strip_chars()
        lengths = texts.str.count_matches(r"\S+") if self.unit == "words" else texts.str.len_chars()
        # A blank output is an answer, and wrong, however short.
        most = math.inf if self.max is None else self.max
        return lengths.is_between(self.min or 0, most) & (texts != "")

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("add max, min or both")
        if self.max is not None and (self.min or 0) > self.max:
            raise ValueError("give a min that is no more than max")
        return self
