"""One scorer's scores as arrays, lined up between runs.

Scores are averaged up a chain of groups. A trial is one call. A unit is one item in one variant,
with its repeats: what both runs were asked. Tests count items or, where those share a document or
the like, their clusters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Self

import numpy as np
import polars as pl

from shiftmap.answers.reading import read_answers
from shiftmap.answers.traits import outputs_of
from shiftmap.comparison.findings import Clusters, Scale
from shiftmap.comparison.groups import Groups, UnitClusters, average_up, group_trials, has_variants
from shiftmap.core.direction import drop_digest
from shiftmap.core.errors import Error
from shiftmap.core.parallel import in_threads
from shiftmap.core.run import Run
from shiftmap.core.schema import NO_ANSWER, SCORES, Flag, tag_column, with_missing
from shiftmap.readers.clusters import find_clusters
from shiftmap.scorers.score_runs import expected_digests, run_traits
from shiftmap.stats.clustered import tally_items
from shiftmap.stats.tally import Booleans, Floats, Integers, ValueTally

BLANK_TAG = "(blank)"

# Repeats this far apart, as a share of the scale, disagree. For pass/fail that is any difference.
_FLAKY_SPREAD = 0.5
# A side's design is the number of runs that all but this share of its units were given. Failed
# calls, lost rows and extra rounds for noisy units do not change it.
_IRREGULAR_SHARE = 0.1

_FLAG_CODES = {flag: code for code, flag in enumerate(Flag)}


def scores_of(run: Run, scorer: str | None = None) -> pl.DataFrame:
    """Get the named scorer's frame of `SCORES`, or else that of the run's default scorer."""
    return with_missing(run.scores[scorer or run.info.scorer or ""], SCORES)


@dataclass(frozen=True, eq=False)
class RunScores:
    """One run's scores. Arrays have an entry for each trial or, if named `unit_...`, each unit."""

    run: Run
    scorer: str | None
    groups: Groups  # trials into units
    scale: Scale

    @cached_property
    def scores(self) -> pl.DataFrame:
        return scores_of(self.run, self.scorer)

    @property
    def shown_name(self) -> str | None:
        """The scorer's name, with the digest of its code only if the run has a namesake."""
        plain = self.scorer and drop_digest(self.scorer)
        is_shared = sum(drop_digest(name) == plain for name in self.run.scores) > 1
        return self.scorer if is_shared else plain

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
        """The scores, from 0 for the worst to 1 for the best; NaN when unscored."""
        return self.without_failed(self.scale.to_unit(self.scores["value"].to_numpy()))

    @cached_property
    def traits(self) -> pl.DataFrame | None:
        return run_traits(self.run) if self.run.has("output") else None

    @cached_property
    def answers(self) -> pl.Series | None:
        """The answers that the scorer read or, beside ready-made scores, that `auto` reads."""
        read = self.scores["answer"]
        if self.failed.any():  # where a scorer failed, this column holds its error
            read = read.set(pl.Series(self.failed), None)
        if read.null_count() < read.len():
            return read
        if not self.run.has("output") or read.is_empty():
            return None
        batches = self.run.batches()
        return pl.concat(in_threads(lambda batch: read_answers(outputs_of(batch)), batches))

    @property
    def unanswered(self) -> Booleans:
        """The output holds no answer. Ready-made scores have no flags, so there the text tells."""
        flagged = self.flagged(*NO_ANSWER)
        if self.scores["answer"].count() or self.traits is None:
            return flagged
        silent = self.traits["empty"] | self.traits["refused"]
        unanswered: Booleans = flagged | silent.fill_null(False).to_numpy()
        return unanswered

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
        """Mark the trials that have any of these flags."""
        marked: Booleans = reduce(or_, (self.flag_codes == _FLAG_CODES[flag] for flag in flags))
        return marked

    def share_flagged(self, *flags: Flag) -> float:
        """Find the share of the scored trials that have any of these flags."""
        return float(self.flagged(*flags).sum() / max(self.unit_scored.sum(), 1))

    def without_failed(self, values: Floats) -> Floats:
        """Put NaN in place of the values of failed trials."""
        return np.where(self.failed, np.nan, values) if self.failed.any() else values


@dataclass(frozen=True, eq=False)
class UnitScores:
    """The scores of one run, or of two, on the same units. Arrays have an entry for each unit."""

    sides: Sequence[RunScores]
    units: pl.DataFrame  # item and variant: the first run's, then those that only the second has
    levels: Sequence[Groups]  # units into items, and any further steps to average by
    # As `Policy.cluster`, or the clusters themselves where an earlier test has settled them.
    cluster: str | UnitClusters | None = None

    @classmethod
    def of(
        cls,
        runs: Sequence[Run],
        scale: Scale,
        scorer: str | None = None,
        cluster: str | None = None,
    ) -> Self:
        """Line up the named scorer's scores, or else those of each run's default scorer."""
        runs = [_first_round(run) for run in runs]
        units, trial_groups, items = group_trials(*runs)
        sides = [
            RunScores(run, scorer or run.info.scorer, groups, scale)
            for run, groups in zip(runs, trial_groups, strict=True)
        ]
        return cls(sides, units, [items], cluster)

    @property
    def scale(self) -> Scale:
        return self.sides[0].scale

    @property
    def items(self) -> Groups:
        return self.levels[0]

    @cached_property
    def clusters(self) -> UnitClusters | None:
        """Each unit's cluster; None if the items are independent."""
        if isinstance(self.cluster, UnitClusters):
            return self.cluster
        if not (found := find_clusters([side.run for side in self.sides], self.cluster)):
            return None
        side = next(side for side in self.sides if side.run is found.run)
        keys = self.items.pick(side.groups.pick(found.keys)).to_frame("key").with_row_index()
        first_item = pl.when(pl.col("key").is_not_null()).then(pl.col("index").first().over("key"))
        codes = keys.select(first_item.otherwise("index").rank("dense") - 1).to_series().to_numpy()
        return UnitClusters(found.column, codes.astype(np.intp)[self.items.of_members()])

    def count_clusters(self) -> Clusters | None:
        """Say how the items that count towards the result are clustered, if they are."""
        if self.clusters is None:
            return None
        count = int(np.count_nonzero(np.bincount(self.clusters.codes[self.scored])))
        return Clusters(column=self.clusters.column, count=count)

    @cached_property
    def scored(self) -> Booleans:
        """The units that count towards the result."""
        return ~np.isnan(self.sides[0].unit_means)

    @cached_property
    def failed(self) -> Booleans:
        return reduce(or_, (side.unit_failed > 0 for side in self.sides))

    @cached_property
    def flaky(self) -> Booleans:
        return self.scored & reduce(np.logical_or, (side.unit_flaky for side in self.sides))

    def flagged(self, *flags: Flag) -> Booleans:
        """Mark the units with any of these flags on any trial."""
        return reduce(or_, (side.groups.count(side.flagged(*flags)) > 0 for side in self.sides))

    def count_items(self, units: Booleans) -> int:
        """Count the items that have any of these units."""
        return int(np.count_nonzero(self.items.count(units)))

    def per_item(self, unit_values: Floats, among: Booleans | None = None) -> Floats:
        """Average the units' values into items, and drop the items that have none."""
        if among is not None and not among.all():
            unit_values = np.where(among, unit_values, np.nan)
        means = average_up(self.levels, unit_values)
        unknown = np.isnan(means)
        return means[~unknown] if unknown.any() else means

    def tally(self, unit_values: Floats) -> ValueTally:
        """Tally what is independent, items or clusters. Some unit must have a value."""
        codes = None
        if self.clusters:
            known = ~np.isnan(unit_values)
            codes = self.per_item(self.clusters.codes.astype(float), known).astype(np.intp)
        return tally_items(self.per_item(unit_values), clusters=codes)

    def tag_values(self, tag: str) -> pl.Series:
        """Get each unit's value of a tag, from the first run that gives one."""
        values = [
            side.groups.pick(side.run.trials[tag_column(tag)]).cast(pl.String)
            for side in self.sides
            if tag in side.run.tags
        ]
        return (values[0].fill_null(values[-1]) if values[0].has_nulls() else values[0]).alias(tag)

    def choose_slice_tags(self, by: Sequence[str]) -> list[str]:
        """List the tags that the runs are sliced by unasked, then those named in `by`."""
        tags = [tag for side in self.sides for tag in side.run.tags]
        known = {tag.casefold(): tag for tag in tags} | {tag: tag for tag in tags}
        chosen = [tag for side in self.sides for tag in side.run.info.slice_by if tag in tags]
        for name in by:
            if not (tag := known.get(name) or known.get(name.strip().casefold())):
                names = ", ".join(dict.fromkeys(tags)) or "no columns to slice by"
                message = f"cannot slice by {name!r}"
                raise Error(message, found=names, fix="name one of these in --by")
            chosen.append(tag)
        return list(dict.fromkeys(chosen))


class PairedScores(UnitScores):
    """The scores of a baseline, `a`, and a candidate, `b`, and each unit's change."""

    @property
    def a(self) -> RunScores:
        return self.sides[0]

    @property
    def b(self) -> RunScores:
        return self.sides[1]

    @cached_property
    def shared(self) -> Booleans:
        return (self.a.groups.sizes > 0) & (self.b.groups.sizes > 0)

    @cached_property
    def expected_differs(self) -> Booleans:
        """The sides were held to different answers, so a change would not be the model's."""
        a, b = self.sides
        if not (a.run.has("expected") and b.run.has("expected")) or (
            a.groups is b.groups and _expected(a.run).equals(_expected(b.run))
        ):
            return np.zeros(self.shared.size, dtype=bool)
        of_a, of_b = (
            side.groups.highest(expected_digests(side.run).cast(pl.Float64).to_numpy())
            for side in self.sides
        )
        return np.abs(of_a - of_b) > 0

    @cached_property
    def comparable(self) -> Booleans:
        return self.shared & ~self.expected_differs

    @cached_property
    def changes(self) -> Floats:
        """B's mean less A's; NaN for a unit that is not compared."""
        return self.subtract(self.a.unit_means, self.b.unit_means)

    @cached_property
    def scored(self) -> Booleans:
        """The units that are compared: scored on both sides, against the same expected value."""
        return ~np.isnan(self.changes)

    @property
    def b_compared(self) -> pl.DataFrame:
        """B's scores in the units that are compared."""
        return self.b.scores.filter(self.scored[self.b.groups.of_members()])

    @cached_property
    def unequal_by_design(self) -> bool:
        """One side was given more repeats than the other."""
        if not self.shared.any() or np.array_equal(self.a.groups.sizes, self.b.groups.sizes):
            return False
        a, b = (
            np.quantile(side.groups.sizes[self.shared], _IRREGULAR_SHARE, method="higher")
            for side in self.sides
        )
        return bool(a != b)

    @cached_property
    def even_changes(self) -> Floats | None:
        """The changes over equally many trials a side; None if `changes` already are."""
        if self.surplus is None:
            return None
        even = self.subtract_evenly(self.a.values, self.b.values)
        return np.where(self.scored & np.isnan(even), 0.0, even)

    def subtract(self, of_a: Floats, of_b: Floats) -> Floats:
        """Subtract A's value for each unit from B's; NaN where they cannot be compared."""
        difference = of_b - of_a
        difference[self.expected_differs] = np.nan
        return difference.round(12, out=difference)

    def subtract_evenly(self, of_a: Floats, of_b: Floats) -> Floats:
        """Subtract each unit's means of per-trial values, over equally many trials a side.

        With nothing changed the sign is then a coin toss, which the sign-flip test needs.
        """
        if self.surplus is not None:
            of_a = np.where(self.surplus[0], np.nan, of_a)
            of_b = np.where(self.surplus[1], np.nan, of_b)
        return self.subtract(self.a.groups.mean(of_a), self.b.groups.mean(of_b))

    @cached_property
    def surplus(self) -> list[Booleans] | None:
        """For each side, the trials that it has beyond the other's number; None if neither has."""
        a, b = (side.groups.count(~side.failed) for side in self.sides)
        if not ((a != b) & (a > 0) & (b > 0)).any():
            return None
        return [_mark_surplus(side, np.minimum(a, b), self.units) for side in self.sides]


def _first_round(run: Run) -> Run:
    """Drop the extra repeats of variants whose answers disagreed, which would bias a mean."""
    if not run.trials["repeat"].max() or not has_variants(run):
        return run
    asked_of_all = pl.col("repeat").max().over("item", "variant").min()
    early = run.trials.select(pl.col("repeat") <= asked_of_all).to_series()
    return run if early.all() else run.where(early)


def _expected(run: Run) -> pl.Series:
    return run.trials["expected"] if run.text is None else expected_digests(run)


def _mark_surplus(side: RunScores, quota: Integers, units: pl.DataFrame) -> Booleans:
    """Mark the trials past each unit's quota, in an order as good as random and not the rows'."""
    codes = side.groups.of_members()
    trials = pl.DataFrame(
        {
            "unit": codes,
            "name": units.hash_rows().gather(codes),
            "failed": side.failed,
            "content": side.scores.select("value", "answer").hash_rows(),
            "form": 0 if side.traits is None else side.traits.hash_rows(),
        }
    )
    # Trials with one score and answer can still differ in length, which is tested too.
    copy = pl.int_range(pl.len()).over("unit", "content", "failed", order_by="form")
    lot = pl.when(~pl.col("failed")).then(pl.struct("name", "content", copy.alias("copy")).hash())
    rank = trials.with_columns(lot=lot).select(pl.col("lot").rank("ordinal").over("unit"))
    return rank.to_series().fill_null(0).to_numpy() > quota[codes]
