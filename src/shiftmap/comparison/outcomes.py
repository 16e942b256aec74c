"""What each side made of each unit, with repeats reduced."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

import numpy as np
import polars as pl

from shiftmap.answers.reading import read_answers
from shiftmap.comparison.pairing import Groups, Pairing, has_variants, pair
from shiftmap.comparison.result import Scale
from shiftmap.core.parallel import in_threads
from shiftmap.core.run import Run
from shiftmap.core.schema import NO_ANSWER, SCORES, Flag, with_missing
from shiftmap.scorers.score_runs import expected_digests, run_traits
from shiftmap.stats.tally import Booleans, Floats, Integers

# Repeats this far apart, as a share of the scale, disagree. For pass/fail that is any difference.
_FLAKY_SPREAD = 0.5
# A side's design is the number of runs that all but this share of its units were given. Failed
# calls, lost rows and extra rounds for noisy units do not change it.
_IRREGULAR_SHARE = 0.1

_FLAG_CODES = {flag: code for code, flag in enumerate(Flag)}


@dataclass(frozen=True, eq=False)
class Side:
    """Plain arrays have an entry for each trial; those named `unit_...`, one for each unit."""

    run: Run
    groups: Groups
    scale: Scale

    @cached_property
    def scores(self) -> pl.DataFrame:
        return scores_of(self.run)

    @cached_property
    def call_failed(self) -> Booleans:
        """The model gave no answer. Only these failures count towards its error rate."""
        return self.run.trials["error"].is_not_null().to_numpy()

    @cached_property
    def failed(self) -> Booleans:
        """The call or its scorer failed, so the score could have been anything."""
        return self.call_failed | self.flagged(Flag.SCORER_FAILED)

    @cached_property
    def values(self) -> Floats:
        """From 0 for the worst to 1 for the best; NaN when unscored."""
        values = self.scale.to_unit(self.scores["value"].to_numpy())
        return np.where(self.failed, np.nan, values) if self.failed.any() else values

    @cached_property
    def traits(self) -> pl.DataFrame | None:
        return run_traits(self.run) if self.run.has("output") else None

    @cached_property
    def answers(self) -> pl.Series | None:
        """What the scorer read; beside ready-made scores, what `auto` reads."""
        read = self.scores["answer"]
        if self.failed.any():  # where a scorer failed, this column holds its error
            read = read.set(pl.Series(self.failed), None)
        if read.null_count() < read.len():
            return read
        if not self.run.has("output") or read.is_empty():
            return None
        return pl.concat(in_threads(lambda it: read_answers(it["output"]), self.run.batches()))

    @property
    def unanswered(self) -> Booleans:
        """Ready-made scores carry no flags, so there the outputs tell."""
        flagged = self.flagged(*NO_ANSWER)
        if self.scores["answer"].count() or self.traits is None:
            return flagged
        silent: Booleans = (
            (self.traits["empty"] | self.traits["refused"]).fill_null(False).to_numpy()
        )
        return flagged | silent

    @cached_property
    def unit_means(self) -> Floats:
        return self.groups.mean(self.values)

    @cached_property
    def unit_scored(self) -> Integers:
        return self.groups.count(~np.isnan(self.values))

    @cached_property
    def unit_failed(self) -> Integers:
        return self.groups.count(self.failed)

    @cached_property
    def unit_call_failed(self) -> Integers:
        return self.groups.count(self.call_failed)

    @cached_property
    def unit_flaky(self) -> Booleans:
        if self.groups.codes is None:
            return np.zeros(self.groups.size, dtype=bool)
        spread = self.groups.highest(self.values) + self.groups.highest(-self.values)
        return spread >= _FLAKY_SPREAD

    @cached_property
    def flag_codes(self) -> Integers:
        """Each trial's place in `Flag`, or -1."""
        return self.scores["flag"].to_physical().cast(pl.Int8).fill_null(-1).to_numpy()

    def flagged(self, *flags: Flag) -> Booleans:
        found: Booleans = reduce(or_, (self.flag_codes == _FLAG_CODES[flag] for flag in flags))
        return found

    def unit_flagged(self, *flags: Flag) -> Integers:
        return self.groups.count(self.flagged(*flags))


def scores_of(run: Run) -> pl.DataFrame:
    assert run.info.scorer is not None
    return with_missing(run.scores[run.info.scorer], SCORES)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Arrays have an entry for each unit."""

    pairing: Pairing
    a: Side
    b: Side

    @cached_property
    def shared(self) -> Booleans:
        return (self.a.groups.sizes > 0) & (self.b.groups.sizes > 0)

    @cached_property
    def expected_differs(self) -> Booleans:
        """The sides were held to different answers, so a change would not be the model's."""
        a, b = self.a, self.b
        none = np.zeros(self.shared.size, dtype=bool)
        if not (a.run.has("expected") and b.run.has("expected")):
            return none
        if a.groups is b.groups and _expected(a.run).equals(_expected(b.run)):
            return none
        of_a, of_b = (
            side.groups.highest(expected_digests(side.run).cast(pl.Float64).to_numpy())
            for side in (a, b)
        )
        return np.abs(of_a - of_b) > 0

    @cached_property
    def comparable(self) -> Booleans:
        return self.shared & ~self.expected_differs

    @cached_property
    def changes(self) -> Floats:
        """B's mean less A's; NaN for a unit that is not compared."""
        return self.difference(self.a.unit_means, self.b.unit_means)

    @cached_property
    def compared(self) -> Booleans:
        return ~np.isnan(self.changes)

    def difference(self, of_a: Floats, of_b: Floats) -> Floats:
        difference = of_b - of_a
        difference[self.expected_differs] = np.nan
        return difference.round(12, out=difference)

    @cached_property
    def unequal_by_design(self) -> bool:
        if not self.shared.any() or np.array_equal(self.a.groups.sizes, self.b.groups.sizes):
            return False
        a, b = (
            np.quantile(side.groups.sizes[self.shared], _IRREGULAR_SHARE, method="higher")
            for side in (self.a, self.b)
        )
        return bool(a != b)

    def even_difference(self, of_a: Floats, of_b: Floats) -> Floats:
        """The difference in the means of per-trial values, over equally many trials a side.

        With nothing changed its sign is then a coin toss, which the sign-flip test needs.
        """
        if self._surplus is not None:
            of_a = np.where(self._surplus[0], np.nan, of_a)
            of_b = np.where(self._surplus[1], np.nan, of_b)
        return self.difference(self.a.groups.mean(of_a), self.b.groups.mean(of_b))

    @cached_property
    def even_changes(self) -> Floats:
        if self._surplus is None:
            return self.changes
        even = self.even_difference(self.a.values, self.b.values)
        return np.where(self.compared & np.isnan(even), 0.0, even)

    @cached_property
    def _surplus(self) -> tuple[Booleans, Booleans] | None:
        a, b = (side.groups.count(~side.failed) for side in (self.a, self.b))
        if not ((a != b) & (a > 0) & (b > 0)).any():
            return None
        kept = np.minimum(a, b)
        return _beyond(self.a, kept, self.pairing), _beyond(self.b, kept, self.pairing)


def outcomes_of(a: Run, b: Run, scale: Scale) -> Outcomes:
    a, b = _first_round(a), _first_round(b)
    pairing = pair(a, b)
    return Outcomes(pairing, Side(a, pairing.a, scale), Side(b, pairing.b, scale))


def _first_round(run: Run) -> Run:
    """Variants are asked again where their answers disagree, which biases a mean of all runs."""
    if not run.trials["repeat"].max() or not has_variants(run):
        return run
    asked_of_all = pl.col("repeat").max().over("item", "variant").min()
    early = run.trials.select(pl.col("repeat") <= asked_of_all).to_series()
    return run if early.all() else run.where(early)


def _expected(run: Run) -> pl.Series:
    return run.trials["expected"] if run.text is None else expected_digests(run)


def _beyond(side: Side, kept: Integers, pairing: Pairing) -> Booleans:
    """The trials past each unit's quota, in an order as good as random that is not the rows'."""
    units = side.groups.of_members()
    trials = pl.DataFrame(
        {
            "unit": units,
            "name": pairing.units.hash_rows().gather(units),
            "failed": side.failed,
            "content": side.scores.select("value", "answer").hash_rows(),
        }
    )
    copy = pl.int_range(pl.len()).over("unit", "content", "failed")
    lot = pl.when(~pl.col("failed")).then(pl.struct("name", "content", copy.alias("copy")).hash())
    rank = trials.with_columns(lot=lot).select(pl.col("lot").rank("ordinal").over("unit"))
    return rank.to_series().fill_null(0).to_numpy() > kept[units]
