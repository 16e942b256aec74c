"""The sections that open a comparison's report: its verdict, figures, scale and warnings."""

from collections.abc import Iterator, Sequence

from shiftmap.comparison.findings import ComparedVersion, ComparisonFindings, Slice
from shiftmap.comparison.pairwise.section import list_figures
from shiftmap.comparison.sections import words
from shiftmap.comparison.sections.words import MOVED, VERDICTS, format_score, name_of
from shiftmap.core.options import METRICS
from shiftmap.report.blocks import (
    Block,
    Cell,
    Chart,
    Figure,
    Figures,
    Link,
    Mark,
    Note,
    Series,
    Tone,
    interval_chart,
)
from shiftmap.report.wording import count, p_value


def show_headline(result: ComparisonFindings) -> Iterator[Block]:
    yield words.write_headline(result)


def show_reach(result: ComparisonFindings) -> Iterator[Block]:
    if text := words.describe_reach(result):
        yield Note(text)


def show_clusters(result: ComparisonFindings) -> Iterator[Block]:
    if result.clusters and result.compared:
        yield Note(words.describe_clusters(result.clusters, result.compared))


def show_interval(*pairs: ComparisonFindings) -> Iterator[Block]:
    """Plot the overall change of one version, or of several with one baseline."""
    marks = []
    for pair in pairs:
        if pair.interval and not pair.unusable:
            link = {**MOVED, "version": [pair.b.label]} if len(pairs) > 1 else MOVED
            marks.append(mark_change(pair, pair, name_of(pair.b), VERDICTS[pair.verdict][1], link))
    if marks:
        caption = (
            f"The change from {name_of(pairs[0].a)}, with its {words.name_interval(pairs[0])}."
            " The shaded side is worse by more than the margin."
        )
        yield plot_changes(pairs[0], "", marks, caption)


def show_figures(result: ComparisonFindings) -> Iterator[Block]:
    if not result.compared:
        yield explain_baseline(result)
        return
    assert result.delta is not None
    assert result.interval is not None
    assert result.p_value is not None
    scale, counts, compared = result.scale, result.counts, words.link_compared(result)
    figures = []
    for side, version in (("A", result.a), ("B", result.b)):
        label = side if name_of(version) == side else f"{side}: {name_of(version)}"
        score = Cell(format_score(scale, version.score), link=words.link_score(result, side))
        figures.append(Figure(label, score, _describe_version(result, version)))
    tone = VERDICTS[result.verdict][1] if result.verdict in ("worse", "better") else "plain"
    change = Figure(
        "Wins less losses" if result.pairwise else "Change",
        Cell(words.format_change(scale, result.delta) + words.unit_of(scale), tone, MOVED),
        f"{words.name_interval(result)} {words.format_interval(scale, result.interval)};"
        f" {p_value(result.p_value)}, {result.test} test",
    )
    if result.pairwise and not result.labels:
        yield Figures([*list_figures(result.pairwise), change])
        return
    items = Figure(
        "Items",
        Cell(f"{result.compared:,}", link=compared),
        f"{counts.regressions:,} worse, {counts.improvements:,} better,"
        f" {counts.unchanged:,} level; scored by {result.metric}"
        + (f", read as {words.name_kinds(result.answer_kinds)}" if result.answer_kinds else ""),
    )
    yield Figures([*figures, change, items])


def show_scale(result: ComparisonFindings) -> Iterator[Block]:
    """Say how the scores were read, unless they are a built-in metric's right and wrong."""
    scale = result.scale
    direction = f"{'lower' if scale.lower_is_better else 'higher'} is better"
    # For `auto` under any name, and a criterion whose name agrees, "higher" is not a guess.
    is_ours = result.answer_kinds or (result.b.judged and scale.direction_reason)
    is_evident = is_ours and not scale.lower_is_better
    if scale.direction_reason and not is_evident:
        direction += f", as {scale.direction_reason}"
    if scale.is_preference:
        text = "A version's score is its win rate, in which a tie counts as half."
        yield Note(f"{text} {explain_baseline(result).text}")
    elif scale.graded:
        source = "inferred; set it with --scale" if scale.inferred else "as given"
        text = f"Scale {scale.low:g} to {scale.high:g} ({source}); {direction}."
        if scale.margin_base == scale.typical:
            text += (
                " The scores show no natural bounds, so the margin is a share of"
                f" {name_of(result.a)}'s typical score, {format_score(scale, scale.typical)}."
            )
        yield Note(text)
    elif scale.lower_is_better or not (is_evident or result.metric in METRICS):
        yield Note(f"Scored by {result.metric!r}; {direction}.")


def show_warnings(result: ComparisonFindings) -> Iterator[Block]:
    if (result.a.errors or result.b.errors) and not result.compared:
        sides = (result.a, result.b)
        failures = (f"{name_of(side)} {side.errors:,} of {side.calls:,}" for side in sides)
        yield Note(f"Failed calls: {', '.join(failures)}.", "unknown", {"failed": ["yes"]})
    for notice in result.warnings:
        if notice is not result.unusable:
            yield Note(notice.message, "unknown")
        elif result.error_rate.rose:
            yield Note(f"The scores give no verdict: {notice.message}", "unknown")


def explain_baseline(result: ComparisonFindings) -> Note:
    return Note(f"The baseline is {name_of(result.a)}: {result.baseline_reason}.")


def mark_change(
    result: ComparisonFindings, part: ComparisonFindings | Slice, label: str, tone: Tone, link: Link
) -> Mark:
    """Make the mark that `plot_changes` draws for the whole or for a slice."""
    assert part.delta is not None
    assert part.interval is not None
    delta, low, high = (_to_axis(result, value) for value in (part.delta, *part.interval))
    return Mark(label, delta, words.describe_change(result, part), (low, high), tone, link)


def plot_changes(
    result: ComparisonFindings, title: str, marks: Sequence[Mark], caption: str
) -> Chart:
    return interval_chart(
        title,
        Series("", marks),
        axis_title="Change, points" if result.scale.in_points else "Change in score",
        margin=_to_axis(result, result.margin),
        lower_is_better=result.scale.lower_is_better,
        caption=caption,
    )


def _to_axis(result: ComparisonFindings, change: float) -> float:
    return change * 100 if result.scale.in_points else change


def _describe_version(result: ComparisonFindings, version: ComparedVersion) -> str:
    parts = [f"the baseline: {result.baseline_reason}"] if version is result.a else []
    if version.errors:
        parts.append(f"{version.errors:,} of {version.calls:,} calls failed")
    elif version.calls > result.items + result.counts.only_in_a + result.counts.only_in_b:
        parts.append(count(version.calls, "answer"))
    if version.scorer_errors:
        parts.append(f"the scorer failed on {version.scorer_errors:,}")
    alone = format_score(result.scale, version.score_with_unpaired)
    if alone != format_score(result.scale, version.score):
        parts.append(f"{alone} with the items that are left out")
    return "; ".join([*parts, *words.list_expenses(version)])
