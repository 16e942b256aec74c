"""Scores that were worked out elsewhere, and come with the outputs."""

from typing import Literal, Self

import polars as pl

from shiftmap.scorers.base import CustomScorer
from shiftmap.scorers.context import ScoringContext


class GivenScores(CustomScorer):
    type: Literal["score"]

    def score(self, trials: pl.DataFrame, context: ScoringContext) -> pl.Series:
        """Only trials whose score was not given are ever asked for, and those have none."""
        return pl.repeat(None, trials.height, dtype=pl.Float64, eager=True)

    def prepared(self, context: ScoringContext) -> Self:
        return self.identified_as(f"given:{self.name}")

    def default_name(self) -> str:
        raise ValueError("add the name that its scores are given under")
