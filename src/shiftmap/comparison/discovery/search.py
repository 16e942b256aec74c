"""The search for groups that got worse: sample items, test every candidate, and choose a few."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import polars as pl

from shiftmap.comparison.discovery.findings import GroupKind
from shiftmap.comparison.discovery.languages import find_language
from shiftmap.comparison.discovery.phrases import InputTokens, find_phrase_groups, find_word_groups
from shiftmap.comparison.discovery.properties import find_property_groups
from shiftmap.comparison.discovery.shared import (
    GroupRule,
    drop_varying_tags,
    list_shared_tags,
    read_shared,
)
from shiftmap.comparison.discovery.topics import Embed, find_topic_groups
from shiftmap.comparison.findings import Slice
from shiftmap.comparison.inference import PairedTest
from shiftmap.comparison.paired_scores import BLANK_TAG
from shiftmap.stats.scan import (
    FlipScan,
    contrast_with_rest,
    find_share_p,
    has_fallen,
    subtract_means,
)
from shiftmap.stats.tally import Booleans, Floats, Integers

MOST_GROUPS = 3
# The search reads up to this many items that changed, and as many that did not.
MOST_SAMPLED = 2_000
_SHORTLIST = 40  # of each family
_LEAST_ERRORS = 2  # a fall of fewer standard errors is not worth a test
# Most searches find nothing, and a few flips are enough to tell.
_FIRST_FLIPS, _HOPELESS_P = 99, 0.2
_FLIPS, _MOST_FLIPS = 999, 20_000
# So few falls have too few flips to show how often some group holds most of them by luck.
_FEW_FALLS = 25
# A plainer group is preferred if it fits the changes this nearly as well as the best.
_NEARLY = 0.9
# Telling the language of this many inputs takes about three seconds.
_MOST_FOR_A_LANGUAGE = 100_000


@dataclass(frozen=True, eq=False)
class Candidate:
    """A group that passed the test."""

    rule: GroupRule
    marks: Booleans  # of the sample
    p_value: float
    fit: float


class GroupSearch:
    """One score's candidates, on a sample that depends on ids and on whether an item changed.

    Nothing before `choose` looks at which way an item changed, but to leave out a column that is
    an outcome. That is what makes flipping signs a valid test of the search.
    """

    def __init__(self, test: PairedTest, changes: Floats, embed: Embed | None) -> None:
        scores, seed = test.scores, test.policy.seed
        self.scores = scores
        self.units, self.weights = _draw_sample(scores.units["item"], changes, seed)
        self.changes = changes[self.units]
        self.clusters = np.arange(self.units.size)
        if scores.clusters:  # numbered in the sample's order, which is not that of the rows
            codes = scores.clusters.codes[self.units]
            _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
            self.clusters = firsts[places]
        tags = list_shared_tags(scores, scores.choose_slice_tags(test.policy.by))
        self.tags = drop_varying_tags(scores, tags, self.units)
        self.shared = read_shared(scores, self.units, self.tags)
        self.tokens = InputTokens.of(self.shared["input"])
        changed = self.changes != 0
        self.families = [
            find_property_groups(self.shared, changed, self._list_outcomes()),
            find_word_groups(self.tokens, changed),
            find_phrase_groups(self.tokens, changed),
        ]
        if self.shared["input"].n_unique() > 1:
            self.families.append(find_topic_groups(self.shared["input"], self.tokens, embed, seed))
        members = [family.members for family in self.families]
        self.scan = FlipScan(members, self.changes, self.clusters, seed)

    def choose(self, slices: Sequence[Slice], level: float) -> Iterator[Candidate]:
        """Give groups in turn, each worse than the worse slices and earlier groups account for."""
        strata: Integers = np.zeros(self.units.size, dtype=np.intp)
        in_worse = np.zeros(self.units.size, dtype=bool)
        for column in dict.fromkeys(part.column for part in slices):
            worse = [own.value for own in slices if (own.column, own.verdict) == (column, "worse")]
            values = self.scores.tag_values(column)[self.units].fill_null(BLANK_TAG)
            codes = values.cast(pl.Enum(worse), strict=False).to_physical().cast(pl.Int64)
            strata = _split(strata, codes.fill_null(len(worse)).to_numpy())
            in_worse |= codes.is_not_null().to_numpy()
        falls = -self.changes.clip(max=0)
        unreported = falls
        for _ in range(MOST_GROUPS):
            passed = self._test(strata, level)
            passed = [own for own in passed if unreported @ own.marks > falls @ own.marks / 2]
            passed = [own for own in passed if not self._repeats(own.marks, in_worse, strata)]
            if not passed:
                return
            best = max(candidate.fit for candidate in passed)
            chosen = min(
                (candidate for candidate in passed if candidate.fit >= _NEARLY * best),
                key=lambda own: (get_args(GroupKind).index(own.rule.kind), -round(own.fit, 9)),
            )
            if chosen.rule.kind not in ("column", "expected"):
                chosen = self._restate_as_language(chosen, strata)
            yield chosen
            unreported = unreported * ~chosen.marks
            strata = _split(strata, chosen.marks.astype(np.intp))

    def _test(self, strata: Integers, level: float) -> list[Candidate]:
        """Find the groups that both fell and fell more than the other items of their strata."""
        residuals = self.weights * subtract_means(self.changes, self.weights, strata)
        shortlist = []
        for number, family in enumerate(self.families):
            fell = self.scan.statistics[number]
            sizes = family.members.total(self.weights)
            spread = np.sqrt(sizes * (1 - sizes / self.weights.sum()).clip(0)).clip(1e-3)
            excess = -family.members.total(residuals) / spread
            promise = np.where(fell > _LEAST_ERRORS, excess, 0).round(9)
            places = np.argsort(-promise, kind="stable")[: min(_SHORTLIST, (promise > 0).sum())]
            for place, marks in zip(places, family.members.mark(places, strata.size), strict=True):
                more, fit = contrast_with_rest(
                    marks, self.changes, self.weights, self.clusters, strata
                )
                shortlist.append((number, min(fell[place], more), place, marks, fit))
        if not shortlist:
            return []
        numbers, statistics = (np.array([row[part] for row in shortlist]) for part in (0, 1))
        if self.scan.find_p(numbers, statistics, _FIRST_FLIPS).min() > _HOPELESS_P:
            return []
        flips = min(max(_FLIPS, round(25 / level)), _MOST_FLIPS)
        p_values = self.scan.find_p(numbers, statistics, flips)
        return [
            Candidate(self.families[number].make_rule(place), marks, float(p_value), fit)
            for (number, _, place, marks, fit), p_value in zip(shortlist, p_values, strict=True)
            if p_value <= level and not self._may_be_luck(marks, level)
        ]

    def _repeats(self, marks: Booleans, in_worse: Booleans, strata: Integers) -> bool:
        """Tell whether a group fell only within the worse slices, and no further than they did."""
        if not (inside := marks & in_worse).any() or has_fallen(self.changes[marks & ~in_worse]):
            return False
        more, _ = contrast_with_rest(inside, self.changes, self.weights, self.clusters, strata)
        return more < _LEAST_ERRORS

    def _may_be_luck(self, marks: Booleans, level: float) -> bool:
        fell, groups = self.changes < 0, sum(family.members.size for family in self.families)
        return fell.sum() <= _FEW_FALLS and groups * find_share_p(marks, fell, self.weights) > level

    def _restate_as_language(self, chosen: Candidate, strata: Integers) -> Candidate:
        """Put a language in place of the words or the topic that found it, if it fits as well."""
        fell = chosen.marks & (self.changes < 0)
        if not (found := find_language(self.shared["input"], self.tokens, fell)):
            return chosen
        rule, marks = found
        _, fit = contrast_with_rest(marks, self.changes, self.weights, self.clusters, strata)
        if fit < chosen.fit * (0.999 if chosen.rule.kind == "script" else _NEARLY):
            return chosen
        if self.weights.sum() > _MOST_FOR_A_LANGUAGE:
            description = f"{chosen.rule.description}, which are {rule.description}"
            return replace(chosen, rule=replace(chosen.rule, description=description))
        return replace(chosen, rule=rule, marks=marks)

    def _list_outcomes(self) -> list[Booleans]:
        """List what a column must not be a copy of.

        Where hardly anything improved, a column that marks just the regressions is a finding.
        """
        fell, rose = self.changes < 0, self.changes > 0
        if rose.sum() < fell.sum() / 4:
            return []
        return [fell, rose, *(side.unit_means[self.units] > 0.5 for side in self.scores.sides)]


def _draw_sample(ids: pl.Series, changes: Floats, seed: int) -> tuple[Integers, Floats]:
    """Draw units by the hashes of their ids, and say how many units each stands for."""
    lots = ids.hash(seed).to_numpy()
    drawn, weights = [], []
    for among in (np.abs(changes) > 0, changes == 0):
        units = np.flatnonzero(among)
        if (count := units.size) > MOST_SAMPLED:
            units = units[np.argpartition(lots[units], MOST_SAMPLED)[:MOST_SAMPLED]]
        drawn.append(units)
        weights.append(np.full(units.size, count / max(units.size, 1)))
    units = np.concatenate(drawn)
    order = np.argsort(lots[units])
    return units[order], np.concatenate(weights)[order]


def _split(strata: Integers, codes: Integers) -> Integers:
    return np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
