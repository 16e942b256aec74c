"""The section that says why: a sentence for the whole, and one for each worse slice."""

import re
from collections.abc import Iterator

from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.sections.words import LONGEST_TEXT
from shiftmap.report.blocks import DETAIL, EVERYWHERE, Link, Note
from shiftmap.report.evidence import tag_facet
from shiftmap.report.wording import excerpt

_MOST_IN_TERMINAL, _MOST_SHOWN = 2, 5
_FIGURE = r"[\d.]+%|[\d,]+ of [\d,]+"


def name_why_facet(column: str | None = None) -> str:
    """Name the column of the evidence that marks the items counted for the whole, or for slices."""
    return "why_regressed" + (f"_in_{column}" if column else "")


def show_why(result: ComparisonFindings) -> Iterator[Note]:
    """Give each sentence, but for a slice that holds all the regressions already explained."""
    notes: list[tuple[str, str, Link]] = []
    if result.why:
        worse = [score for score in result.scores if score.named and score.verdict == "worse"]
        lead = "Why" if worse and not result.error_rate.rose else "Among the regressions"
        notes.append((lead, result.why, {name_why_facet(): [result.why]}))
    for part in result.slices:
        if part.why and not (result.why and part.regressions == result.counts.regressions):
            link = {name_why_facet(part.column): [part.why], tag_facet(part.column): [part.value]}
            notes.append((f"Why {excerpt(part.name, LONGEST_TEXT)} is worse", part.why, link))
    told: list[str] = []
    for lead, why, items in notes[:_MOST_SHOWN]:
        # The terminal does not repeat a reason with other figures.
        reason = re.sub(_FIGURE, "", why)
        is_brief = reason not in told and len(told) < _MOST_IN_TERMINAL
        told += [reason] * is_brief
        yield Note(f"{lead}: {why}", link=items, media=EVERYWHERE if is_brief else DETAIL)
