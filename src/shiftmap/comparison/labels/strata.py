"""Sorting items by what the scorer made of them, so that labels go where they tell most."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from shiftmap.comparison.paired_scores import PairedScores, RunScores
from shiftmap.core.options import METRICS
from shiftmap.core.schema import Flag
from shiftmap.readers.labels.shown import join_contexts
from shiftmap.stats.tally import Booleans, Floats, Integers

# A graded change of this share of the scale is large: one step of a rubric from 1 to 5.
_LARGE_CHANGE = 0.25
# Random labels miss a stratum with a smaller chance than this only if they were not random.
_BY_CHANCE = 0.001


@dataclass(frozen=True)
class Stratum:
    """Items that the scorer treated alike."""

    description: str  # follows "items that"
    direction: int  # the sign of the scorer's change
    density: float = 2  # how densely to label it, against the others


@dataclass(frozen=True, eq=False)
class Strata:
    """The strata that have items, and each unit's place among them: -1 if it needs no label."""

    kinds: list[Stratum]
    codes: Integers

    def count(self, among: Booleans | bool = True) -> Integers:
        """Count each stratum's units, or only some of them."""
        return np.bincount(self.codes[(self.codes >= 0) & among], minlength=len(self.kinds))

    def merge_missed(self, labelled: Booleans, slices: Integers, *, graded: bool) -> Integers:
        """Give `codes` after joining each stratum that labels missed by chance to a similar one.

        A team may have sampled by direction alone. Among graded scores ties can be rare, so there
        they go with the rises. Each unit's slice, numbered from 0, is taken by itself.
        """
        needed = self.codes >= 0
        if not needed.any():
            return self.codes
        cells = slices[needed], self.codes[needed]
        sizes, labels = np.zeros((2, int(slices.max()) + 1, len(self.kinds)))
        np.add.at(sizes, cells, 1)
        np.add.at(labels, cells, labelled[needed])
        directions = np.array([kind.direction or int(graded) for kind in self.kinds])
        alike = directions == directions[:, None]
        chance = (1 - sizes / np.maximum(sizes @ alike, 1)) ** (labels @ alike)
        missed = (labels == 0) & (labels @ alike > 0) & (chance >= _BY_CHANCE)
        hosts = np.argmax(labels[:, None] * alike, axis=2)
        codes = self.codes.copy()
        codes[needed] = np.where(missed[cells], hosts[cells], cells[1])
        return codes


def assign_strata(scores: PairedScores) -> Strata:
    """Put the compared units whose outputs differ into strata."""
    changes, unsure = scores.changes, scores.flagged(Flag.UNSURE)
    down, up, large = changes < 0, changes > 0, np.abs(changes) >= _LARGE_CHANGE
    large &= scores.scale.graded
    masks = {
        Stratum("got worse, with an unsure output", -1): down & unsure,
        Stratum("got better, with an unsure output", 1): up & unsure,
        Stratum("stayed level, with an unsure output", 0): unsure,
        Stratum("got much worse", -1): down & large,
        Stratum("got worse", -1): down,
        Stratum("got much better", 1): up & large,
        Stratum("got better", 1): up,
        # Scorers miss right answers more often than they pass wrong ones.
        Stratum("both versions failed", 0): scores.a.unit_means == 0,
        Stratum("stayed level", 0, density=1): scores.scored,
    }
    codes = np.select(list(masks.values()), range(len(masks)), -1)
    codes[~scores.scored | _find_identical(scores)] = -1
    kinds, used = list(masks), np.flatnonzero(np.bincount(codes[codes >= 0]))
    return Strata([kinds[code] for code in used], np.where(codes < 0, -1, used.searchsorted(codes)))


def _find_identical(scores: PairedScores) -> Booleans:
    """Mark the units for which both versions gave the same outputs, equally often."""
    if not (scores.scored.any() and all(side.run.has("output") for side in scores.sides)):
        return np.zeros(scores.scored.size, dtype=bool)
    with_parts = any(side.run.transcripts or side.run.has("parts") for side in scores.sides)
    a, b = (side.groups.mean(_hash_outputs(side, with_parts)) for side in scores.sides)
    identical: Booleans = a == b
    return identical


def _hash_outputs(side: RunScores, with_parts: bool) -> Floats:
    """Give each output a whole number, short enough for sums to be exact; NaN if there is none."""
    output = pl.col("output").str.strip_chars()
    digest = pl.when(output.is_not_null()).then(output.hash())
    hashes = pl.concat(batch.select(digest).to_series() for batch in side.run.batches())
    rows = pl.int_range(hashes.len(), dtype=pl.UInt32, eager=True)
    if with_parts:  # the same words may come with different tool calls
        hashes ^= side.run.transcript_at(rows, "parts")["parts"].fill_null("").hash(1)
    # The same words match the same expected value, but may be faithful to only one context.
    if re.split("[ ,+]", side.scorer or "")[0] not in METRICS:
        hashes ^= join_contexts(side.run, rows).hash(2)
    return side.without_failed((hashes % 2**40).cast(pl.Float64).to_numpy())
