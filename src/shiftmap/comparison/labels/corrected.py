"""The test of a comparison whose scorer is corrected by people's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from shiftmap.comparison.data_quality import NEAR_ZERO, FailedCalls
from shiftmap.comparison.findings import ComparisonReach, Contingency
from shiftmap.comparison.groups import Slicing
from shiftmap.comparison.inference import FixedTest, PairedTest
from shiftmap.comparison.labels.matching import UnitLabels, match_labels, refuse_early_stop
from shiftmap.comparison.labels.strata import Strata, assign_strata
from shiftmap.core.run import Notice
from shiftmap.core.schema import Flag
from shiftmap.readers.labels.frame import Labels
from shiftmap.report.wording import count, excerpt
from shiftmap.stats.paired import ChangeEstimate
from shiftmap.stats.stratified import estimate_stratified, fill_by_stratum, weigh_labels
from shiftmap.stats.tally import Booleans, Floats, Integers

# No scorer is this wrong. The labels are then written the other way up.
_REVERSED, _FEWEST_TO_CORRELATE = -0.8, 20
# These doubt how the scorer read the outputs, which people have read for themselves.
_SETTLED_BY_LABELS = ("unlisted_aliases", "unreadable", "near_zero", "inconsistent_judge")


@dataclass(frozen=True, eq=False)
class CorrectedTest(FixedTest):
    """Estimates what people would find on every item. The scorer only sorts items into strata."""

    labels: UnitLabels = field(kw_only=True)
    has_scorer: ClassVar[bool] = True

    @classmethod
    def of(cls, test: PairedTest, labels: Labels) -> Self:
        refuse_early_stop(test.stopping is not None)
        return cls(test.scores, test.policy, test.alpha, labels=match_labels(labels, test.scores))

    @cached_property
    def strata(self) -> Strata:
        return assign_strata(self.scores)

    @cached_property
    def identical(self) -> Booleans:
        return self.scores.scored & (self.strata.codes < 0)

    @cached_property
    def people(self) -> Sequence[Floats]:
        """The labels that count: those given for both versions, or for the output of both."""
        a, b = self.labels.values
        a = np.where(self.identical & np.isnan(a), b, a)
        b = np.where(self.identical & np.isnan(b), a, b)
        return [np.where(self.scores.scored & ~np.isnan(a + b), side, np.nan) for side in (a, b)]

    @cached_property
    def labelled(self) -> Booleans:
        return ~np.isnan(self.people[0])

    @cached_property
    def unlabelled(self) -> Booleans:
        """The units that need a label, and have none."""
        return (self.strata.codes >= 0) & ~self.labelled

    @cached_property
    def changes(self) -> Floats:
        """People's change for each unit; NaN where it is not known."""
        a, b = self.people
        return np.where(self.identical & ~self.labelled, 0, (b - a).round(12))

    @property
    def confirmed(self) -> Booleans:
        """The units that people and the scorer move the same way."""
        return np.equal(np.sign(self.changes), np.sign(self.scores.changes))

    @cached_property
    def codes(self) -> Integers:
        """Each unit's stratum in the estimate, from 1; 0 for a unit that needs no label."""
        return self._merge_strata(np.zeros(self.labelled.size, np.intp))

    @cached_property
    def weights(self) -> Floats:
        """How many units each labelled one stands for; 0 for the others."""
        return weigh_labels(self.labelled, np.where(self.scores.scored, 1 + self.codes, 0))

    @cached_property
    def empty_strata(self) -> Integers:
        """The `codes` that have units, but no label."""
        return np.setdiff1d(self.codes[self.unlabelled], self.codes[self.labelled])

    @property
    def name(self) -> str:
        if self.unlabelled.any():
            return "stratified Gaffke"
        is_graded = (self.changes[self.labelled] % 1).any()
        return "sign-flip" if is_graded and super().name == "McNemar" else super().name

    @cached_property
    def overall(self) -> ChangeEstimate | None:
        return self.extend(self.changes, self.scores.scored)

    def extend(self, changes: Floats, among: Booleans) -> ChangeEstimate | None:
        """Estimate the mean change of some units, from those of them whose change is known."""
        if not np.isnan(changes[among]).any():
            return self.estimate(np.where(among, changes, np.nan))
        return self._estimate_among(changes, self.codes, among)[0]

    def estimate_slices(self, slicings: Sequence[Slicing]) -> list[ChangeEstimate]:
        scores, estimates = self.scores, []
        for slicing in slicings:
            if self.unlabelled.any():
                slices = self._number_slices(slicing)
                codes = self._merge_strata(slices)
                estimates += self._estimate_among(self.changes, codes, scores.scored, slices)
            else:
                tally = slicing.tally(self.changes, scores.clusters)
                estimates += self._estimate_family(tally, None)
        return estimates

    @cached_property
    def unit_means(self) -> Sequence[Floats]:
        """People's label of each unit, or else the mean of those in its stratum."""
        if self.empty_strata.size:  # half of a correction would mislead
            return super().unit_means
        means = []
        for labels, side in zip(self.people, self.scores.sides, strict=True):
            filled = np.where(self.unlabelled, fill_by_stratum(labels, self.codes), labels)
            filled = np.where(self.identical & ~self.labelled, self._guess_identical, filled)
            means.append(np.where(self.scores.scored, filled, side.unit_means))
        return means

    def average_slices(self, slicing: Slicing, unit_means: Floats) -> Floats:
        if self.empty_strata.size:
            return super().average_slices(slicing, unit_means)
        slices = self._number_slices(slicing)
        cells = slices * (len(self.strata.kinds) + 1) + self._merge_strata(slices)
        own = fill_by_stratum(np.where(self.unlabelled, np.nan, unit_means), cells)
        return slicing.mean(np.where(np.isnan(own), unit_means, own))

    def find_reach(self, change: ChangeEstimate) -> ComparisonReach:
        if self.unlabelled.any():
            return ComparisonReach.of(self.scores.scale, None, change.low)
        return self._find_reach_of(self.changes, change)

    def test_table(self, table: Contingency) -> None:
        return None

    def forgive(self, flag: Flag) -> None:
        return None

    def find_unusable(self) -> Notice | None:
        problem = super().find_unusable()
        if problem and problem.code not in _SETTLED_BY_LABELS:
            return problem
        if self.empty_strata.size:
            return self._ask_for_labels()
        if problem and not self.labelled.any():
            return problem
        scored = [means[self.scores.scored] for means in self.unit_means]
        if self.labelled.any() and max(np.mean(means) for means in scored) < NEAR_ZERO:
            message = "by people's labels, both versions fail nearly every item. Check the labels."
            return Notice("near_zero", message)
        if self._are_reversed():
            message = (
                "the labels say the opposite of the scores on nearly every output. A pass, or true,"
                " is read as good; to follow the scores' direction, write numbers."
            )
            return Notice("labels_reversed", message)
        return None

    def _are_reversed(self) -> bool:
        if not self.has_scorer or self.labels.kind == "winner":
            return False
        both = np.array([self.people, self.labels.scores])
        people, scorer = both[:, :, self.labelled].reshape(2, -1)
        are_varied = people.size >= _FEWEST_TO_CORRELATE and np.ptp(people) and np.ptp(scorer)
        return bool(are_varied and np.corrcoef(people, scorer)[0, 1] < _REVERSED)

    def estimate_with_failures(self, failures: FailedCalls, score: float) -> ChangeEstimate | None:
        among = self.scores.scored | ~np.isnan(failures.fill_changes(score))
        return self.extend(self._fill_failures(failures, score), among)

    def may_have_dropped(self, failures: FailedCalls) -> bool:
        if self.unlabelled.any() or (self.changes < 0).any():
            return True
        return failures.any and bool((self._fill_failures(failures, 0.0) < 0).any())

    def _fill_failures(self, failures: FailedCalls, score: float) -> Floats:
        """Find people's change if B's failed calls had this score, and A's the opposite.

        A unit that is not compared is in no stratum, so its unlabelled outputs go the same way.
        """
        scored, sides = self.scores.scored, []
        for labels, means, failed, extreme in zip(
            self.labels.values,
            self.unit_means,
            failures.error_shares,
            (1 - score, score),
            strict=True,
        ):
            answered = np.where(scored, means, np.nan_to_num(labels, nan=extreme))
            sides.append(answered + failed * (extreme - answered))
        changes = self.scores.subtract(*sides)
        return np.where(self.unlabelled | np.isnan(failures.fill_changes(score)), np.nan, changes)

    @cached_property
    def _guess_identical(self) -> Floats:
        """Guess the label of an output that both versions gave, by a line through the labels."""
        if self.labels.kind == "winner":
            return np.full(self.labelled.size, 0.5)
        score = (self.scores.a.unit_means + self.scores.b.unit_means) / 2
        scores, labels = (
            np.concatenate([side[self.labelled] for side in sides])
            for sides in (self.labels.scores, self.people)
        )
        if np.unique(scores).size < 2:
            return score
        line = np.polyfit(scores, labels, 1, w=np.tile(self.weights[self.labelled], 2) ** 0.5)
        return np.polyval(line, score).clip(0, 1)

    def _estimate_among(
        self, changes: Floats, codes: Integers, among: Booleans, slices: Integers | None = None
    ) -> list[ChangeEstimate]:
        clusters = self.scores.clusters
        return estimate_stratified(
            changes[among],
            codes[among],
            self.alpha,
            None if slices is None else slices[among],
            clusters.codes[among] if clusters else None,
        )

    def _merge_strata(self, slices: Integers) -> Integers:
        graded = not self.scores.scale.in_points
        return 1 + self.strata.merge_missed(self.labelled, slices, graded=graded)

    def _number_slices(self, slicing: Slicing) -> Integers:
        slices = np.zeros(self.labelled.size, np.intp)
        slices[slicing.chosen] = slicing.units.of_members()
        return slices

    def _ask_for_labels(self) -> Notice:
        wanted = []
        for code in self.empty_strata:
            ids = self.scores.units["item"].filter(self.codes == code)
            example = excerpt(ids[ids.hash().arg_min() or 0], 40)
            description = self.strata.kinds[code - 1].description
            wanted.append(f"the {count(ids.len(), 'item')} that {description} (such as {example})")
        problem = "no item has labels for both versions"
        names = [excerpt(side.run.label, 60) for side in self.scores.sides]
        is_missing = [bool(np.isnan(values).all()) for values in self.labels.values]
        if sum(is_missing) == 1:
            problem = (
                f"no output of {names[is_missing.index(True)]} has a label, and a scorer's errors"
                " on one version do not show those on another"
            )
        elif (self.labelled & ~self.identical).any():
            problem = "the labels leave a stratum empty"
        message = (
            f"{problem}. Label both outputs of a few items, chosen at random from each of these:"
            f" {'; '.join(wanted)}. `shiftmap label` draws such a sheet."
        )
        return Notice("empty_stratum", message)
