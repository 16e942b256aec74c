"""Choosing the sign that best explains a group's regressions, and saying it in a sentence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from shiftmap.comparison.paired_scores import PairedScores
from shiftmap.comparison.why import signs
from shiftmap.comparison.why.sample import UnitSample, read_outputs
from shiftmap.comparison.why.signs import OutputSign
from shiftmap.report.wording import excerpt, percent
from shiftmap.stats.paired import sign_flip
from shiftmap.stats.tally import Booleans, Integers

_FEWEST_REGRESSIONS = 5
# Of one group, and of all the groups together, though each gets the least.
_MOST_SAMPLED, _MOST_IN_ALL, _LEAST_SAMPLED = 1_000, 3_000, 100
# A sign stands out if its share of the regressions is this far above its share of B's other
# outputs, and by this many standard errors.
_LEAST_CONTRAST, _LEAST_Z = 0.25, 3
# One that does not is told only of a group that is worse, if nearly all its regressions have it.
_NEARLY_ALL = 0.8
# A sign gives way to a vaguer one only if it has less than this share of the other's contrast.
_NEAR_BEST = 0.7
# Wrong outputs differ from right ones even in an unchanged model, but then A's have the same sign
# on the items that improved. Without a worse verdict, B's must outnumber those at this level.
_ALPHA = 0.001
_LEAST_RISE = 0.05  # in an answer's share, for it to be given too often


@dataclass(frozen=True)
class GroupToExplain:
    """Units whose regressions are to be explained."""

    units: Booleans
    is_worse: bool


@dataclass(frozen=True)
class SentenceNames:
    a: str
    b: str
    regressions: str


@dataclass(frozen=True, eq=False)
class Explanation:
    """A sentence, and the regressed units that it counts."""

    sentence: str
    units: Integers


def explain_groups(
    scores: PairedScores, groups: Sequence[GroupToExplain], names: SentenceNames
) -> list[Explanation | None]:
    """Say what each group's regressed outputs have in common; None where nothing stands out."""
    lots = scores.units.hash_rows().to_numpy()
    most = min(_MOST_SAMPLED, max(_LEAST_SAMPLED, _MOST_IN_ALL // len(groups)))
    samples = [UnitSample.draw(scores, group.units, lots, most) for group in groups]
    drawn = [part for own in samples for part in (own.regressed, own.improved, own.others)]
    units = np.unique(np.concatenate(drawn))
    a, b = read_outputs(scores, units)
    read_as = scores.b.run.info.answers
    is_of_text = read_as is not None and "calls" not in read_as.kinds
    has_calls = any(side.run.has("calls") for side in scores.sides) and not is_of_text
    failures = list(signs.list_failures(a, b, has_calls=has_calls))
    forms, vague = list(signs.list_forms(a, b)), list(signs.list_vague_signs(a, b))
    explanations = []
    for group, sample in zip(groups, samples, strict=True):
        case = _GroupEvidence(scores, group, sample, units, names)
        found = failures
        if not has_calls and sample.regressed.size:  # from the most telling to the least
            language = signs.find_language(a, b, case.locate(sample.regressed))
            found = [*failures, *language, *forms, *case.list_own_signs(a, b), *vague]
        explanations.append(case.explain(found, commonest=has_calls))
    return explanations


@dataclass(frozen=True, eq=False)
class _GroupEvidence:
    """One group's sample, among the sampled `units` of all groups, for which signs are marked."""

    scores: PairedScores
    group: GroupToExplain
    sample: UnitSample
    units: Integers
    names: SentenceNames

    def locate(self, units: Integers) -> Integers:
        return np.searchsorted(self.units, units)

    def list_own_signs(self, a: pl.DataFrame, b: pl.DataFrame) -> Iterator[OutputSign]:
        """Look for one answer that B gives too often, and for a stock phrase."""
        regressed = self.locate(self.sample.regressed)
        answers = b["answer"][regressed].replace("", None).drop_nulls().mode().sort()
        for answer in answers.head(1):
            share_a, share_b = self._measure_answer(answer)
            if share_b - share_a >= _LEAST_RISE:
                action = f'says "{excerpt(answer, 30)}"'
                remark = f"{percent(share_b)} of the time ({self.names.a}: {percent(share_a)})"
                sign = signs.make_sign(action, a["answer"] == answer, b["answer"] == answer)
                yield replace(sign, remark=remark, rise=share_b - share_a)
        yield from signs.find_stock_phrase(a, b, regressed, self.locate(self.sample.others))

    def _measure_answer(self, answer: str) -> Iterator[float]:
        """Find how often each version gives an answer, on all the group's items."""
        for side in self.scores.sides:
            if side.answers is None:
                yield 0
            else:
                given = side.without_failed(side.answers.eq_missing(answer).to_numpy() * 1.0)
                among = self.group.units & self.scores.scored
                yield float(self.scores.per_item(side.groups.mean(given), among).mean())

    def explain(self, found: Sequence[OutputSign], *, commonest: bool) -> Explanation | None:
        """Word the first of the signs that stand out most, or else one that nearly all share."""
        supported = [sign for sign in found if self._is_supported(sign)]
        contrasts = {sign: contrast for sign in supported if (contrast := self._contrast(sign))}
        if contrasts:
            least = max(contrasts.values()) * (1 if commonest else _NEAR_BEST)
            return self._write(next(sign for sign in contrasts if contrasts[sign] >= least))
        regressed = self.sample.regressions / max(self.sample.regressions + self.sample.held_up, 1)
        for sign in supported if self.group.is_worse else ():
            is_shared = self._count(sign) >= _NEARLY_ALL * self.sample.regressed.size
            if is_shared and regressed >= sign.least_regressed:
                others = self._mark_others(sign)
                also = f", but also in {percent(others.mean(), 0)} of the items that held up"
                return self._write(sign, also if others.any() and not sign.remark else "")
        return None

    def _mark_new(self, sign: OutputSign) -> Booleans:
        return (sign.in_b & ~sign.in_a)[self.locate(self.sample.regressed)]

    def _count(self, sign: OutputSign) -> int:
        return int(self._mark_new(sign).sum())

    def _mark_others(self, sign: OutputSign) -> Booleans:
        return sign.in_b[self.locate(self.sample.others)]

    def _is_supported(self, sign: OutputSign) -> bool:
        """Tell whether enough regressions have a sign, and more than noise would give it."""
        if self._count(sign) < _FEWEST_REGRESSIONS:
            return False
        if self.group.is_worse:
            return True
        sample = self.sample
        mirrored = (sign.in_a & ~sign.in_b)[self.locate(sample.improved)]
        # Each sampled unit stands for those that were not drawn.
        weights = np.concatenate(
            [
                self._mark_new(sign) * sample.regressions / sample.regressed.size,
                mirrored * -sample.improvements / max(sample.improved.size, 1),
            ]
        )
        units, clusters = np.concatenate([sample.regressed, sample.improved]), self.scores.clusters
        owners = (clusters.codes if clusters else self.scores.items.of_members())[units]
        sums = np.bincount(np.unique(owners, return_inverse=True)[1], weights)
        return bool(sums.sum() > 0 and sign_flip(sums.astype(float)).p < _ALPHA)

    def _contrast(self, sign: OutputSign) -> float:
        """Find how much commoner a sign is in regressions than elsewhere; 0 unless clearly so."""
        count, size, others = self._count(sign), self.sample.regressed.size, self._mark_others(sign)
        contrast = count / size - (others.mean() if others.size else 0)
        pooled = (count + others.sum()) / (size + others.size)
        error = math.sqrt(pooled * (1 - pooled) * (1 / size + 1 / max(others.size, 1)))
        # With two possible answers, B's right outputs give the one that it favours too.
        contrast = max(contrast * (contrast >= _LEAST_Z * error), min(sign.rise, count / size))
        return float(contrast) if contrast >= _LEAST_CONTRAST else 0

    def _write(self, sign: OutputSign, ending: str = "") -> Explanation:
        names, size = self.names, self.sample.regressed.size
        sampled = "sampled " if size < self.sample.regressions else ""
        share = f"in {self._count(sign):,} of {size:,} {sampled}{names.regressions}"
        if sign.remark:
            rest = f" {sign.remark}, and {share}"
        elif sign.action.endswith("as much"):
            rest = f" as {names.a} {share}{ending}"
        else:
            rest = f", where {names.a} does not, {share}{ending}"
        counted = self.sample.regressed[self._mark_new(sign)]
        return Explanation(f"{names.b} {sign.action}{rest}.", counted)
