"""The section on slices: a chart for a page, and a table elsewhere."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shiftmap.comparison.findings import ComparisonFindings, Slice
from shiftmap.comparison.sections import words
from shiftmap.comparison.sections.verdict import mark_change, plot_changes
from shiftmap.report.blocks import (
    DETAIL,
    DOCUMENT,
    TERMINAL,
    Block,
    Cell,
    Chart,
    Link,
    Note,
    Table,
    Tone,
)
from shiftmap.report.evidence import tag_facet
from shiftmap.report.wording import count, excerpt, listing

_MOST_PLOTTED = 60
_MOST_LISTED = {DOCUMENT: 30, TERMINAL: 4}
_LONGEST_LABEL = 120


def show_worst_slice(result: ComparisonFindings) -> Iterator[Block]:
    """Say under the verdict where the score fell most, unless every slice got worse."""
    worse = [part for part in result.slices if part.verdict == "worse"]
    if result.unusable or result.scale.is_preference or len(worse) in (0, len(result.slices)):
        return
    part, *others = worse
    a, b = (words.format_score(result.scale, score) for score in (part.score_a, part.score_b))
    score = f" in {excerpt(result.scores[0].name, words.LONGEST_TEXT)}" if result.scores[1:] else ""
    text = (
        f"Where: {excerpt(part.name, words.LONGEST_TEXT)} went from {a} to {b}{score}"
        f" ({count(part.items, 'item')})."
    )
    if others:
        text += (
            f" Also worse: {listing([excerpt(own.name, words.LONGEST_TEXT) for own in others])}."
        )
    yield Note(text, link=_link_of(result, part), media=DETAIL)


def show_slices(result: ComparisonFindings) -> Iterator[Block]:
    if not result.compared or len(result.slices) < 2:
        return
    yield _plot(result, *_pick(result, _MOST_PLOTTED))
    columns = ["Slice", "Items", "A", "B", "Change", "Verdict"]
    for media, most in _MOST_LISTED.items():
        title, shown = _pick(result, most)
        rows = [
            [Cell(excerpt(part.name, words.LONGEST_TEXT)), *_cells_of(result, part, "plain")]
            for part in shown
        ]
        yield Table(title, columns, rows, frozenset({1, 2, 3, 4}), media=media)


def _pick(result: ComparisonFindings, most: int) -> tuple[str, Sequence[Slice]]:
    """Choose the slice that fell most, the significant ones and then the lowest, with a title."""
    slices = result.slices
    if len(slices) <= most:
        return "Slices", slices
    rank = {"worse": 0, "better": 1}
    places = sorted(range(len(slices)), key=lambda place: rank.get(slices[place].verdict, 2))
    lowest = min(places, key=lambda place: result.scale.gain(slices[place].delta))
    if result.scale.gain(slices[lowest].delta) < 0:
        places.sort(key=lambda place: place != lowest)
    worse, better = (sum(part.verdict == verdict for part in slices) for verdict in rank)
    title = f"Slices ({most} of {len(slices):,}; {worse:,} worse, {better:,} better)"
    return title, [slices[place] for place in sorted(places[:most])]


def _plot(result: ComparisonFindings, title: str, shown: Sequence[Slice]) -> Chart:
    is_one_column = len({part.column for part in result.slices}) == 1
    if is_one_column:
        title = title.replace("Slices", f"Slices by {excerpt(shown[0].column, _LONGEST_LABEL)}")
    marks = []
    for part in shown:
        label = excerpt(part.value if is_one_column else part.name, _LONGEST_LABEL)
        tone = _verdict_of(part).tone
        mark = mark_change(result, part, label, tone, _link_of(result, part))
        marks.append(replace(mark, cells=_cells_of(result, part, tone)))
    caption = (
        f"Each slice's own {words.name_interval(result)}. Verdicts are corrected for testing"
        f" {len(result.slices):,} slices, so an interval can miss zero without one."
    )
    columns = ["Items", *words.name_columns(result), "Change", "Verdict"]
    return replace(plot_changes(result, title, marks, caption), columns=columns)


def _cells_of(result: ComparisonFindings, part: Slice, change_tone: Tone) -> list[Cell]:
    scale, link = result.scale, _link_of(result, part)
    return [
        Cell(f"{part.items:,}", link=link),
        Cell(
            words.format_score(scale, part.score_a), link={**link, **words.link_score(result, "A")}
        ),
        Cell(
            words.format_score(scale, part.score_b), link={**link, **words.link_score(result, "B")}
        ),
        Cell(words.format_change(scale, part.delta), change_tone, {**link, **words.MOVED}),
        _verdict_of(part),
    ]


def _link_of(result: ComparisonFindings, part: Slice) -> Link:
    return {tag_facet(part.column): [part.value], **words.link_compared(result)}


def _verdict_of(part: Slice) -> Cell:
    if part.verdict == "inconclusive":
        return Cell("too few to tell" if part.too_few else "inconclusive")
    return Cell(*words.VERDICTS[part.verdict])
