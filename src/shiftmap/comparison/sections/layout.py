"""The order of a comparison's sections, and the report on several versions at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shiftmap.comparison.discovery.section import show_groups, show_groups_of_several
from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.labels.section import note_corrections, show_agreement, show_correction
from shiftmap.comparison.pairwise.section import show_leanings
from shiftmap.comparison.ranking.findings import Ranking
from shiftmap.comparison.ranking.section import show_choice, show_versions
from shiftmap.comparison.sections import behaviour, items, prompts, scores, slices, verdict, words
from shiftmap.comparison.sections.words import name_of, write_headline
from shiftmap.comparison.structure.sections import show_classes, show_fields
from shiftmap.comparison.tools.sections import show_tools
from shiftmap.comparison.why.section import show_why
from shiftmap.core.run import Notice
from shiftmap.report.blocks import (
    DETAIL,
    TERMINAL,
    Block,
    Heading,
    Headline,
    Note,
    lay_out,
    narrow_links,
)
from shiftmap.report.wording import listing

# Each takes a comparison and yields its blocks, or none if it has nothing to say.
SECTIONS = (
    verdict.show_headline,
    show_why,
    slices.show_worst_slice,
    show_groups,
    scores.show_scores,
    show_correction,
    verdict.show_reach,
    verdict.show_interval,
    verdict.show_figures,
    verdict.show_clusters,
    verdict.show_scale,
    show_leanings,
    items.show_outcome_counts,
    items.show_judged,
    scores.show_pass_k,
    verdict.show_warnings,
    show_agreement,
    prompts.show_prompt_changes,
    show_fields,
    show_classes,
    show_tools,
    slices.show_slices,
    items.show_contingency,
    items.show_change_kinds,
    behaviour.show_behaviour,
    items.show_changed_items,
    items.show_unsure,
    items.show_items_set_apart,
    items.show_key,
)


def lay_out_several(
    pairs: Sequence[ComparisonFindings], ranking: Ranking | None, warnings: Sequence[Notice]
) -> Iterator[Block]:
    """Summarise several versions against one baseline, then give each pair in detail."""
    headlines = [write_headline(pair) for pair in pairs]
    standings: dict[str, list[str]] = {}
    for pair in pairs:
        standings.setdefault(words.describe_standing(pair), []).append(name_of(pair.b))
    text = "; ".join(f"{listing(names)} {standing}" for standing, names in standings.items())
    tone = min((headline.tone for headline in headlines), key=["bad", "unknown", "good"].index)
    yield Headline(f"Against {name_of(pairs[0].a)}: {text}.", tone)
    for pair in pairs:
        if changed := words.describe_tool_changes(pair):
            yield Note(f"{name_of(pair.b)}: {changed}", "unknown")
    reasons = (next(show_why(pair), None) for pair in pairs)
    yield from (replace(note, media=TERMINAL) for note in reasons if note)
    yield from show_choice(pairs, ranking)
    yield from show_groups_of_several(*pairs)
    yield from show_versions(pairs, ranking)
    yield from scores.tabulate_across(pairs)
    for pair in pairs:
        yield from (replace(note, media=TERMINAL) for note in show_leanings(pair, with_counts=True))
    yield verdict.explain_baseline(pairs[0])
    yield from note_corrections(pairs)
    yield from (replace(note, media=TERMINAL) for note in verdict.show_clusters(pairs[0]))
    yield from (Note(notice.message, "unknown", media=TERMINAL) for notice in warnings)
    yield Note("For one pair in full, choose it with --a and --b.", media=TERMINAL)

    summarised = (verdict.show_headline, verdict.show_interval)
    for pair, headline in zip(pairs, headlines, strict=True):
        yield Heading(name_of(pair.b), media=DETAIL)
        yield Note(headline.text, headline.tone, media=DETAIL)
        for block in lay_out(pair, (section for section in SECTIONS if section not in summarised)):
            detail = replace(block, media=block.media & DETAIL)
            yield narrow_links(detail, {"version": [pair.b.label]})
