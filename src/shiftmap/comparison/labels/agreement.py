"""Holding the scorer against people: where it errs, whom it favours, and what more to label."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from shiftmap.comparison.evidence import fetch_details, shorten_text
from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.inference import SideChecks
from shiftmap.comparison.labels.corrected import CorrectedTest
from shiftmap.comparison.labels.findings import (
    Disagreement,
    LabelFindings,
    LabelledStratum,
    VersionAgreement,
)
from shiftmap.comparison.labels.section import AGREEMENT_FACET, LABEL_FACETS
from shiftmap.comparison.structure.base import AnswerParts
from shiftmap.core.run import Notice
from shiftmap.report.evidence import SIDES
from shiftmap.report.wording import count
from shiftmap.stats.kappa import find_kappa
from shiftmap.stats.tally import Booleans, Floats

# A graded score disagrees with a label that is this share of the scale away: one step in 1 to 5.
_DISAGREEING_GAP = 0.25
# The search for the labels that would settle a verdict stops when it is this close.
_CLOSE_ENOUGH = 1.1
_TEXTS = ("input", "output_a", "output_b")


@dataclass(frozen=True, eq=False)
class LabelParts(AnswerParts):
    """People's labels. They stand in for fields and classes, which only the scorer has read."""

    test: CorrectedTest

    def check(self) -> SideChecks:
        return SideChecks([], lambda _: {"labels": self._describe()})

    def list_warnings(self) -> list[Notice]:
        test, notices = self.test, list(self.test.labels.notices)
        a, b = map(np.isnan, test.labels.values)
        if lone := int(((a != b) & test.unlabelled).sum()):
            message = (
                f"Not used: the labels of {count(lone, 'item')} labelled for one version only."
            )
            notices.append(Notice("one_sided_labels", message))
        if (column := test.scores.b.run.info.answers) and (column.has_classes or column.has_fields):
            message = "Labels cannot correct classes or fields, so those are not tested."
            notices.append(Notice("parts_not_tested", message))
        return notices

    def list_facets(self, result: ComparisonFindings) -> Iterable[pl.Series]:
        yield from map(pl.Series.alias, self.test.labels.texts, LABEL_FACETS)
        agrees = "agrees" if self.test.has_scorer else "labelled"
        words = pl.Series(AGREEMENT_FACET, [None, agrees, "disagrees"])
        yield words.gather(self.test.labelled.astype(int) + self._disagrees)

    @cached_property
    def _scorer(self) -> Sequence[Floats]:
        """What the scorer says of each side, in the labels' terms."""
        a, b = self.test.labels.scores
        won = (1 + np.sign((b - a).round(12))) / 2
        return [1 - won, won] if self.test.labels.kind == "winner" else [a, b]

    @cached_property
    def _gaps(self) -> Floats:
        a, b = np.abs(np.subtract(self._scorer, self.test.people))
        gaps: Floats = np.maximum(a, b).round(12)
        return gaps

    @cached_property
    def _disagrees(self) -> Booleans:
        return (self._gaps >= _DISAGREEING_GAP) & self.test.has_scorer

    def _describe(self) -> LabelFindings:
        test, scale = self.test, self.test.scores.scale
        change = None if test.empty_strata.size else test.overall
        a, b = map(test.average, test.unit_means)
        scorer_a, scorer_b = (
            test.average(side.unit_means) if test.has_scorer else None for side in test.scores.sides
        )
        is_complete = not test.unlabelled.any()
        sizes = zip(test.strata.count(), test.strata.count(test.labelled), strict=True)
        agreement, kappa, sides = self._measure_agreement()
        return LabelFindings(
            kind=test.labels.kind,
            reading=test.labels.reading,
            items=int(test.labelled.sum()),
            unlabelled=int(test.unlabelled.sum()),
            delta=round(b - a, 12) if change and a is not None and b is not None else None,
            interval=change and scale.interval(change.low, change.high),
            scorer_a=scorer_a,
            scorer_b=scorer_b,
            agreement=agreement,
            kappa=kappa,
            a=sides[0],
            b=sides[1],
            favours=change and self._find_favourite(),
            more_labels=change and self._count_labels_to_settle(),
            regressions=int((test.changes < 0).sum()) if is_complete else None,
            improvements=int((test.changes > 0).sum()) if is_complete else None,
            strata=[
                LabelledStratum(description=kind.description, items=items, labelled=labelled)
                for kind, (items, labelled) in zip(test.strata.kinds, sizes, strict=True)
            ],
            disagreeing=int(self._disagrees.sum()),
            disagreements=self._list_disagreements(),
        )

    def _measure_agreement(
        self,
    ) -> tuple[float | None, float | None, Sequence[VersionAgreement | None]]:
        """Find the agreement and kappa of both versions together, then the rates of each."""
        test, labelled = self.test, self.test.labelled
        # With a stratum missing, no weights make the labels stand for a version's outputs.
        if test.empty_strata.size or not (labelled.any() and test.has_scorer):
            return None, None, [None, None]
        scorer, people = (np.array(sides)[:, labelled] for sides in (self._scorer, test.people))
        weights = test.weights[labelled]
        if test.labels.kind == "winner":  # a version passes when it wins
            outcomes = [np.eye(3)[(2 * side[1]).astype(int)] for side in (scorer, people)]
            agreement = np.average(scorer[1] == people[1], weights=weights)
            kappa = find_kappa(outcomes[0], outcomes[1], weights)
            scorer, people = np.floor(scorer), np.floor(people)
        else:
            agreement = 1 - np.average(np.abs(scorer - people).mean(axis=0), weights=weights)
            kappa = find_kappa(scorer.ravel(), people.ravel(), np.tile(weights, 2))
        sides = [_rate_version(*side, weights) for side in zip(scorer, people, strict=True)]
        return round(float(agreement), 12), kappa, sides

    def _find_favourite(self) -> Literal["a", "b"] | None:
        """Name the version that the scorer, beyond noise, puts further ahead than people do."""
        test, scores = self.test, self.test.scores
        if not (test.labelled.any() and test.has_scorer and test.overall):
            return None
        seen = np.sign(scores.changes) if test.labels.kind == "winner" else scores.changes
        # Halved, since a difference of two changes has twice their range.
        gap = test.extend((seen - test.changes) / 2, scores.scored)
        mean = seen[scores.scored].mean()
        sign = (gap and gap.sign) or int(mean > test.overall.high) - int(mean < test.overall.low)
        return None if not sign else "b" if sign > 0 else "a"

    def _count_labels_to_settle(self) -> int | None:
        """Find how many more items to label for a verdict, if their labels were like these."""
        too_few, enough = 0.5, int(self.test.unlabelled.sum())
        if self.test.verdict != "inconclusive" or not enough or not self._would_settle(enough):
            return None
        while enough > max(too_few * _CLOSE_ENOUGH, too_few + 1):
            middle = min(math.ceil(math.sqrt(too_few * enough)), enough - 1)
            too_few, enough = (too_few, middle) if self._would_settle(middle) else (middle, enough)
        return enough

    def _would_settle(self, more: int) -> bool:
        test = self.test
        waiting = np.flatnonzero(test.unlabelled)
        waiting = np.random.default_rng(0).permutation(waiting)
        codes = test.codes[waiting]
        # Each further label goes to the stratum that is furthest below its density.
        turns, strata = np.zeros(waiting.size), np.unique(codes)
        known = {
            code: np.sort(test.changes[test.labelled & (test.codes == code)]) for code in strata
        }
        for code in strata:
            own = codes == code
            share = (known[code].size + own.sum()) * test.strata.kinds[code - 1].density
            turns[own] = (known[code].size + np.arange(own.sum())) / share
        chosen, changes = waiting[np.argsort(turns, kind="stable")[:more]], test.changes.copy()
        for code in strata:
            units = chosen[test.codes[chosen] == code]
            places = (np.arange(units.size) + 0.5) / max(units.size, 1) * known[code].size
            changes[units] = known[code][places.astype(int)]
        grown = test.extend(changes, test.scores.scored)
        assert grown is not None
        assert test.overall is not None
        drift = grown.mean - test.overall.mean  # from rounding to whole labels
        low, high = grown.low - drift, grown.high - drift
        settled = replace(grown, low=low, sign=int(low > 0) - int(high < 0))
        return test.rule.verdict(settled) != "inconclusive"

    def _list_disagreements(self) -> list[Disagreement]:
        """List those that move the comparison most, first."""
        test, scores = self.test, self.test.scores
        units = np.flatnonzero(self._disagrees)
        moves = np.abs(self._scorer[1] - self._scorer[0] - test.changes)[units]
        ids = scores.units["item"].gather(units)
        order = pl.DataFrame({"move": -moves, "id": ids, "unit": units}).sort("move", "id")
        units = order["unit"].head(test.policy.max_listed).to_numpy()
        if units.size == 0:
            return []
        details = fetch_details(scores, units)
        columns = {"id": scores.units["item"].gather(units), "input": details["input"]}
        for place, side in enumerate(SIDES):
            texts, others = test.labels.texts[place], test.labels.texts[1 - place]
            values = scores.scale.from_unit(test.labels.scores[place][units]).round(12)
            outputs = details[f"outputs_{side}"].cast(pl.List(pl.String))
            columns |= {
                f"score_{side}": pl.Series(values),
                f"label_{side}": texts.gather(units).fill_null(others.gather(units)),
                f"output_{side}": outputs.list.first(),
            }
        return [
            Disagreement(**row | {name: shorten_text(row[name]) for name in _TEXTS})
            for row in pl.DataFrame(columns).iter_rows(named=True)
        ]


def _rate_version(scorer: Floats, people: Floats, weights: Floats) -> VersionAgreement:
    over, under = (
        round(float(np.average(np.maximum(gap, 0), weights=weights)), 12)
        for gap in (scorer - people, people - scorer)
    )
    return VersionAgreement(
        agreement=round(1 - over - under, 12),
        false_passes=over,
        false_fails=under,
        kappa=find_kappa(scorer, people, weights),
    )
