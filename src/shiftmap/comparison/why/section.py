"""The section that says why: a sentence for the whole, and one for each worse slice."""

from collections.abc import Iterator

from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.sections.words import LONGEST_TEXT
from shiftmap.report.blocks import DETAIL, EVERYWHERE, Link, Note
from shiftmap.report.evidence import tag_facet
from shiftmap.report.wording import excerpt

_MOST_IN_TERMINAL, _MOST_SHOWN = 2, 5
_REGRESSED: Link = {"change": ["regression"]}


def show_why(result: ComparisonFindings) -> Iterator[Note]:
    """Give each sentence, but for a slice that holds all the regressions already explained."""
    notes: list[tuple[str, Link | None]] = []
    if result.why:
        worse = [score for score in result.scores if score.named and score.verdict == "worse"]
        lead = "Why" if worse and not result.error_rate.rose else "Among the regressions"
        is_of_further = worse and worse[0] is not result.scores[0]
        notes.append((f"{lead}: {result.why}", None if is_of_further else _REGRESSED))
    for part in result.slices:
        if part.why and not (result.why and part.regressions == result.counts.regressions):
            link = {**_REGRESSED, tag_facet(part.column): [part.value]}
            notes.append((f"Why {excerpt(part.name, LONGEST_TEXT)} is worse: {part.why}", link))
    for place, (text, own) in enumerate(notes[:_MOST_SHOWN]):
        yield Note(text, link=own, media=EVERYWHERE if place < _MOST_IN_TERMINAL else DETAIL)
