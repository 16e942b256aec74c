"""Comparing by people's labels alone, where nothing has scored the outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from shiftmap.comparison.inference import PairedTest
from shiftmap.comparison.labels.corrected import CorrectedTest
from shiftmap.comparison.labels.matching import match_labels
from shiftmap.comparison.labels.strata import Strata, Stratum, assign_strata
from shiftmap.comparison.paired_scores import PairedScores
from shiftmap.comparison.scale import find_scale
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.readers.labels.frame import Labels
from shiftmap.stats.tally import Floats

_SCORER = "people"


def correct_by_labels(test: PairedTest, labels: Labels) -> CorrectedTest:
    """Correct a test by labels, which take the scorer's place if it gave no score at all."""
    has_scores = any(side.scores["value"].count() for side in test.scores.sides)
    return (CorrectedTest if has_scores else UnscoredTest).of(test, labels)


@dataclass(frozen=True, eq=False)
class UnscoredTest(CorrectedTest):
    """Takes the labelled items as a random sample of all those whose outputs differ."""

    has_scorer = False

    @classmethod
    def of(cls, test: PairedTest, labels: Labels) -> Self:
        scale = find_scale(
            [labels.frame["label"]], test.policy if labels.kind == "number" else Policy()
        )
        # Graded, since an unlabelled output is neither right nor wrong.
        scale = scale.model_copy(update={"graded": True})
        sides = [replace(side, scale=scale) for side in test.scores.sides]
        scores = replace(test.scores, sides=sides)
        a, b = match_labels(labels, scores).values
        shown = [np.where(np.isnan(a + b), 0.5, side) for side in (a, b)]
        unscored = super().of(replace(test, scores=_with_scores(scores, shown)), labels)
        if labels.follows_scores and unscored.unlabelled.any():
            raise Error(
                "this sheet was drawn by a scorer's verdicts, and is no fair sample without them",
                code="invalid_option",
                fix="give the --judge or --metric that it was drawn with",
            )
        return unscored

    @cached_property
    def strata(self) -> Strata:
        codes = np.minimum(assign_strata(self.scores).codes, 0)
        return Strata([Stratum("have different outputs", 0)], codes)

    @cached_property
    def _guess_identical(self) -> Floats:
        known = np.array(self.people)[:, self.labelled]
        return np.full(self.labelled.size, known.mean() if known.size else 0.5)


def _with_scores(scores: PairedScores, unit_values: Sequence[Floats]) -> PairedScores:
    sides = []
    for side, values in zip(scores.sides, unit_values, strict=True):
        frame = pl.DataFrame({"value": side.scale.from_unit(values)[side.groups.of_members()]})
        info = replace(side.run.info, scorer=_SCORER, answers=None)
        run = replace(side.run, info=info, scores={_SCORER: frame})
        sides.append(replace(side, run=run, scorer=_SCORER))
    return replace(scores, sides=sides)
