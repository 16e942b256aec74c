"""The section on discovered groups."""

import re
from collections.abc import Iterator
from dataclasses import replace

from shiftmap.comparison.discovery.findings import DiscoveredGroup, name_group_facet
from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.sections import words
from shiftmap.report.blocks import TERMINAL, Block, Note, narrow_links
from shiftmap.report.wording import count, excerpt, percent

_LONGEST_EXAMPLE = 70


def show_groups(result: ComparisonFindings) -> Iterator[Note]:
    for place, group in enumerate(result.discovered or ()):
        link = {name_group_facet(place): [group.description]}
        yield Note(_describe_group(result, group), "bad", link)


def show_groups_of_several(*pairs: ComparisonFindings) -> Iterator[Block]:
    """Give each version's first group, and in a terminal, which has no details, the others too."""
    for pair in pairs:
        for place, note in enumerate(show_groups(pair)):
            named = replace(note, text=f"{words.name_of(pair.b)}: {note.text}")
            named = replace(named, media=TERMINAL) if place else named
            yield narrow_links(named, {"version": [pair.b.label]})


def _describe_group(result: ComparisonFindings, group: DiscoveredGroup) -> str:
    scale = next((own.scale for own in result.scores if own.name == group.score), result.scale)
    a, b = (
        words.format_score(scale, score).replace(".0%", "%")
        for score in (group.score_a, group.score_b)
    )
    change = f"a win rate of {b}" if scale.is_preference else f"{a} to {b}"
    change += f" in {excerpt(group.score, words.LONGEST_TEXT)}" if group.score else ""
    share = group.regression_share
    among = "every regression" if share == 1 else f"{percent(share, 0)} of regressions"
    subject = group.description[0].upper() + group.description[1:]
    text = f"{subject}: {change} ({count(group.items, 'item')}; {among})."
    if group.why and _drop_counts(group.why) != _drop_counts(result.why or ""):
        text += f" {group.why}"
    if group.had_more_to_lose:
        text += " They fell more than the rest mostly because they had more to lose."
    if group.examples:
        return f'{text} For example, "{excerpt(group.examples[0], _LONGEST_EXAMPLE)}"'
    return text


def _drop_counts(why: str) -> str:
    return re.sub(r"[\d,]+ of [\d,]+", "", why)
