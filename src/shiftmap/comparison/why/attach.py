"""Which parts of a comparison get a `why`, and putting each sentence in its place."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from shiftmap.comparison.discovery.discover import FoundGroup
from shiftmap.comparison.evidence import UnitMarks
from shiftmap.comparison.inference import PairedTest
from shiftmap.comparison.paired_scores import BLANK_TAG
from shiftmap.comparison.result import Comparison
from shiftmap.comparison.sections.words import LONGEST_TEXT, name_of
from shiftmap.comparison.why.section import name_why_facet
from shiftmap.report.result import ResultModel
from shiftmap.report.wording import excerpt
from shiftmap.stats.paired import MIN_DIFFERING_ITEMS
from shiftmap.stats.tally import Booleans

if TYPE_CHECKING:
    from shiftmap.comparison.why.explain import Explanation

_Part = TypeVar("_Part", bound=ResultModel)

_MOST_SLICES = 20


def with_why(
    result: Comparison, tests: Sequence[PairedTest], found: Sequence[FoundGroup]
) -> tuple[Comparison, list[UnitMarks]]:
    """Explain the whole, each worse slice and each discovered group, and mark what is counted.

    The tests are the named scores'. The first that is worse explains the whole, or else the first.
    """
    if result.unusable or not tests[0].policy.behaviour:
        return result, []
    worse = [score.verdict == "worse" and not result.error_rate.rose for score in result.scores]
    leading = next((number for number in range(len(tests)) if worse[number]), 0)
    slices = list(islice((part for part in result.slices if part.verdict == "worse"), _MOST_SLICES))
    # Both go by the identity of the part that is explained.
    facets = {id(result): name_why_facet()} | {
        id(own): name_why_facet(own.column) for own in slices
    }
    sentences: dict[int, str] = {}
    marks = []
    for number, test in enumerate(tests):
        scores = test.scores
        parts = {id(result): (scores.scored, worse[number])} if number == leading else {}
        for part in slices if number == 0 else ():
            values = scores.tag_values(part.column).fill_null(BLANK_TAG)
            parts[id(part)] = (values == part.value).to_numpy(), True
        parts |= {id(own.group): (own.units, True) for own in found if own.test is test}
        explained = _explain(result, number, test, [*parts.values()]) if parts else []
        for key, why in zip(parts, explained, strict=False):
            if why:
                sentences[key] = why.sentence
            if why and key in facets:
                marks.append(UnitMarks(facets[key], why.sentence, scores.units[why.units]))

    def add_why(part: _Part) -> _Part:
        why = sentences.get(id(part))
        return part.model_copy(update={"why": why}) if why else part

    discovered = result.discovered and list(map(add_why, result.discovered))
    update = {"slices": list(map(add_why, result.slices)), "discovered": discovered}
    return add_why(result).model_copy(update=update), marks


def _explain(
    result: Comparison, number: int, test: PairedTest, parts: Sequence[tuple[Booleans, bool]]
) -> "list[Explanation | None]":
    """Explain groups of units by one named score. Give nothing if there is nothing to read."""
    score, scores = result.scores[number], test.scores
    has_outputs = all(side.run.has("output") or side.run.has("calls") for side in scores.sides)
    if score.regressions < MIN_DIFFERING_ITEMS or score.unusable or not has_outputs:
        return []
    from shiftmap.comparison.why.explain import GroupToExplain, SentenceNames, explain_groups

    noun = "losses" if score.scale.is_preference else "regressions"
    noun = f"labelled {noun}" if test.policy.labels and not number else noun
    noun += f" of {excerpt(score.name, LONGEST_TEXT)}" if number else ""
    names = SentenceNames(name_of(result.a), name_of(result.b), noun)
    groups = [GroupToExplain(units & test.confirmed, is_worse) for units, is_worse in parts]
    return explain_groups(scores, groups, names)
