"""A comparison as blocks: one screen for the terminal, more for a document, charts for a page."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from shiftmap.comparison.sections import charts, words
from shiftmap.core.options import METRICS
from shiftmap.report.blocks import (
    DETAIL,
    DOCUMENT,
    PAGE,
    TERMINAL,
    Block,
    Cell,
    Figure,
    Figures,
    Heading,
    Headline,
    Link,
    Medium,
    Note,
    Table,
    Tone,
    narrow_links,
)
from shiftmap.report.wording import count, excerpt, listing, p_value, percent

if TYPE_CHECKING:
    from shiftmap.comparison.result import Comparison, Comparisons, Item, Kind, Slice, Version

_TERMINAL_ROWS = 3
_TERMINAL_SLICES = 4
_DOCUMENT_ROWS = 10
_DOCUMENT_SLICES = 30
_PAGE_SLICES = 60
_TERMINAL_SHIFTS = 4
_TEXT_WIDTH = 60


def blocks(result: Comparison, *, plotted: bool = True) -> list[Block]:
    found: list[Block] = [words.headline(result)]
    if reach := words.reach(result):
        found.append(Note(reach))
    if result.compared:
        found += [*charts.overall([result] if plotted else []), Figures(list(_figures(result)))]
    else:
        found.append(_baseline_note(result))
    found += _notes(result)
    if result.compared:
        found += [*_slices(result), *_outcomes(result)]
    found += _behaviour(result)
    found += _item_lists(result)
    return [*found, charts.key(result)]


def family_blocks(family: Comparisons) -> list[Block]:
    results = family.comparisons
    baseline = words.name(results[0].a)
    headlines = [words.headline(result) for result in results]
    groups: dict[str, list[str]] = {}
    for result in results:
        groups.setdefault(words.standing(result), []).append(words.name(result.b))
    text = "; ".join(f"{listing(names)} {standing}" for standing, names in groups.items())
    tone = min((it.tone for it in headlines), key=["bad", "unknown", "good"].index)
    rows = [
        [
            Cell(words.name(it.b), link={"version": [it.b.label]}),
            Cell(f"{it.compared:,}"),
            Cell(words.score(it.scale, it.a.score)),
            Cell(words.score(it.scale, it.b.score)),
            Cell(words.change(it, it), headline.tone),
            Cell(f"{it.b.errors:,}"),
        ]
        for it, headline in zip(results, headlines, strict=True)
    ]
    columns = ["Version", "Items", "Baseline", "Score", "Change", "Failed calls"]
    footer = f"{words.confidence(results[0])}s, corrected for {len(results)} comparisons."
    found: list[Block] = [
        Headline(f"Against {baseline}: {text}.", tone),
        *charts.overall(results),
        Table("", columns, rows, frozenset({1, 2, 3, 5}), footer),
        _baseline_note(results[0]),
        *(Note(it.message, "unknown", media=TERMINAL) for it in family.warnings),
        Note("For one pair in full, choose it with --a and --b.", media=TERMINAL),
    ]
    for result, headline in zip(results, headlines, strict=True):
        found += [Heading(words.name(result.b), media=DETAIL)]
        found += [Note(headline.text, headline.tone, media=DETAIL)]
        found += [
            narrow_links(replace(block, media=block.media & DETAIL), {"version": [result.b.label]})
            for block in blocks(result, plotted=False)[1:]
        ]
    return found


def _baseline_note(result: Comparison) -> Note:
    return Note(f"The baseline is {words.name(result.a)}: {result.baseline_reason}.")


def _figures(result: Comparison) -> Iterator[Figure]:
    scale = result.scale
    for side, version in (("A", result.a), ("B", result.b)):
        value = Cell(words.score(scale, version.score), link=charts.compared_link(result))
        name = words.name(version)
        yield Figure(
            name if name == side else f"{side}: {name}", value, _version_detail(result, version)
        )
    assert result.delta is not None
    assert result.interval is not None
    assert result.p_value is not None
    tone = words.VERDICTS[result.verdict][1] if result.verdict in ("worse", "better") else "plain"
    yield Figure(
        "Change",
        Cell(words.amount(scale, result.delta) + words.unit(scale), tone, charts.MOVED),
        f"{words.confidence(result)} {words.span(scale, result.interval)};"
        f" {p_value(result.p_value)}, {result.test} test",
    )
    counts = result.counts
    yield Figure(
        "Items",
        Cell(f"{result.compared:,}", link=charts.compared_link(result)),
        f"{counts.regressions:,} worse, {counts.improvements:,} better,"
        f" {counts.unchanged:,} level; scored by {result.metric}",
    )


def _version_detail(result: Comparison, version: Version) -> str:
    parts = [f"the baseline: {result.baseline_reason}"] if version is result.a else []
    if version.errors:
        parts.append(f"{version.errors:,} of {version.calls:,} calls failed")
    elif version.calls > result.items + result.counts.only_in_a + result.counts.only_in_b:
        parts.append(count(version.calls, "answer"))
    if version.scorer_errors:
        parts.append(f"the scorer failed on {version.scorer_errors:,}")
    alone = words.score(result.scale, version.score_with_unpaired)
    if alone != words.score(result.scale, version.score):
        parts.append(f"{alone} with the items that are left out")
    return "; ".join(parts)


def _notes(result: Comparison) -> Iterator[Note]:
    scale, table, counts = result.scale, result.contingency, result.counts
    direction = f"{'lower' if scale.lower_is_better else 'higher'} is better"
    direction += f", as {scale.direction_reason}" if scale.direction_reason else ""
    if not scale.graded and (scale.lower_is_better or result.metric not in METRICS):
        yield Note(f"Scored by {result.metric!r}; {direction}.")
    if scale.graded:
        source = "inferred; set it with --scale" if scale.inferred else "as given"
        text = f"Scale {scale.low:g} to {scale.high:g} ({source}); {direction}."
        if scale.margin_base == scale.typical:
            text += (
                " The scores show no natural bounds, so the margin is a share of"
                f" {words.name(result.a)}'s typical score, {words.score(scale, scale.typical)}."
            )
        yield Note(text)
    if table and result.compared:
        text = (
            f"both right {table.both_correct:,}, only A {table.only_a:,},"
            f" only B {table.only_b:,}, both wrong {table.both_wrong:,}"
        )
        if counts.flaky:
            text = f"Without the {count(counts.flaky, 'flaky item')}: {text}"
            text += f" (McNemar {p_value(result.mcnemar_p)})" if result.mcnemar_p else ""
        yield Note(f"{text[0].upper()}{text[1:]}.", media=TERMINAL)
    if (result.a.errors or result.b.errors) and not result.compared:
        failures = (
            f"{words.name(it)} {it.errors:,} of {it.calls:,}" for it in (result.a, result.b)
        )
        yield Note(f"Failed calls: {', '.join(failures)}.", "unknown", {"failed": ["yes"]})
    for notice in result.warnings:
        if notice is not result.unusable:
            yield Note(notice.message, "unknown")
        elif result.error_rate.rose:
            yield Note(f"The scores give no verdict: {notice.message}", "unknown")


def _slices(result: Comparison) -> Iterator[Block]:
    slices = result.slices
    if len(slices) < 2:
        return
    drawn = _extremes(slices, _PAGE_SLICES)
    yield charts.slices(result, drawn, _slice_title(result, drawn))
    yield _slice_table(result, _extremes(slices, _DOCUMENT_SLICES), DOCUMENT)
    yield _slice_table(result, _extremes(slices, _TERMINAL_SLICES), TERMINAL)


def _extremes(slices: Sequence[Slice], most: int) -> list[Slice]:
    """The significant slices first, then the lowest; in their own order."""
    rank = {"worse": 0, "better": 1}
    places = sorted(range(len(slices)), key=lambda at: (rank.get(slices[at].verdict, 2), at))
    return [slices[at] for at in sorted(places[:most])]


def _slice_table(result: Comparison, shown: Sequence[Slice], media: frozenset[Medium]) -> Table:
    scale = result.scale
    rows = [
        [
            Cell(excerpt(it.name, _TEXT_WIDTH), link=charts.slice_link(it)),
            Cell(f"{it.items:,}"),
            Cell(words.score(scale, it.score_a)),
            Cell(words.score(scale, it.score_b)),
            Cell(words.amount(scale, it.delta)),
            Cell(*words.slice_verdict(it), charts.slice_link(it)),
        ]
        for it in shown
    ]
    columns = ["Slice", "Items", "A", "B", "Change", "Verdict"]
    return Table(_slice_title(result, shown), columns, rows, frozenset({1, 2, 3, 4}), media=media)


def _slice_title(result: Comparison, shown: Sequence[Slice]) -> str:
    if len(shown) == len(result.slices):
        return "Slices"
    worse, better = (sum(it.verdict == v for it in result.slices) for v in ("worse", "better"))
    return f"Slices ({len(shown)} of {len(result.slices):,}; {worse:,} worse, {better:,} better)"


def _outcomes(result: Comparison) -> Iterator[Block]:
    counts, table = result.counts, result.contingency
    a, b = words.name(result.a), words.name(result.b)
    if table:

        def cell(amount: int, outcome: str, tone: Tone = "plain") -> Cell:
            return Cell(f"{amount:,}", tone if amount else "plain", {"outcome": [outcome]})

        rows = [
            [
                Cell(f"{a} right"),
                cell(table.both_correct, "both right"),
                cell(table.only_a, "only A", "bad"),
            ],
            [
                Cell(f"{a} wrong"),
                cell(table.only_b, "only B", "good"),
                cell(table.both_wrong, "both wrong"),
            ],
        ]
        footer = f"Exact McNemar {p_value(result.mcnemar_p)}." if result.mcnemar_p else ""
        if counts.flaky:
            footer += f" Leaves out {count(counts.flaky, 'flaky item')}, which the verdict keeps."
        columns = ["", f"{b} right", f"{b} wrong"]
        title, numbers = "Right and wrong", frozenset({1, 2})
        yield Table(title, columns, rows, numbers, footer.strip(), matrix=True, media=DETAIL)
    kinds = [
        [
            Cell(words.KINDS[kind]),
            Cell(f"{down:,}", link={"change": ["regression"], "kind": [kind]}),
            Cell(f"{up:,}", link={"change": ["improvement"], "kind": [kind]}),
        ]
        for kind, down in counts.regression_kinds.items()
        if down + (up := counts.improvement_kinds[kind])
    ]
    if kinds:
        columns = ["Kind", "Regressions", "Improvements"]
        yield Table("Kinds of change", columns, kinds, frozenset({1, 2}), media=DETAIL)


def _behaviour(result: Comparison) -> Iterator[Block]:
    differ = result.behaviour.answers_differ
    measures = [it for it in result.behaviour.measures if it.a or it.b]
    sentence = ""
    if differ:
        sentence = f"{percent(differ.share)} of answers differ"
        if differ.noise is not None:
            beyond = "beyond" if differ.beyond_noise else "not clearly beyond"
            sentence += f", {beyond} the {percent(differ.noise)} between repeats"
    # The answer that rose most says it all; the others in the mix only mirror it.
    shifted = [it for it in measures if it.shifted]
    mix = sorted((it for it in shifted if it.answer is not None), key=lambda it: it.a - it.b)[:1]
    shown = [*mix, *(it for it in shifted if it.answer is None)][:_TERMINAL_SHIFTS]
    parts = [sentence, *(words.shift(result, it) for it in shown)]
    if measures and not shifted:
        parts.append("no other shift beyond noise")
    if any(parts):
        yield Note(f"Behaviour: {'; '.join(filter(None, parts))}.", media=TERMINAL)
    if measures:
        rows = [
            [
                Cell(words.measure_name(it)),
                Cell(words.measure_value(it, it.a), link=charts.measure_link(it, "a")),
                Cell(words.measure_value(it, it.b), link=charts.measure_link(it, "b")),
                Cell(f"yes, {p_value(it.adjusted_p_value)}", "unknown")
                if it.shifted
                else Cell("no"),
            ]
            for it in measures
        ]
        columns = ["Measure", *charts.column_names(result), "Beyond noise"]
        yield Table(
            "Behaviour", columns, rows, frozenset({1, 2}), sentence and f"{sentence}.", media=DETAIL
        )


def _item_lists(result: Comparison) -> Iterator[Block]:
    counts = result.counts
    for title, total, items, kinds in (
        ("Regressions", counts.regressions, result.regressions, counts.regression_kinds),
        ("Improvements", counts.improvements, result.improvements, counts.improvement_kinds),
        ("Flaky items", counts.flaky, result.flaky, {}),
    ):
        if items:
            heading = f"{title} ({_breakdown(total, kinds)})"
            yield _change_table(result, heading, items[:_DOCUMENT_ROWS], DOCUMENT)
            if items is (result.regressions or result.improvements):
                table = _change_table(result, heading, items[:_TERMINAL_ROWS], TERMINAL)
                yield replace(table, footer="Every item: -o report.html, or --items items.csv.")

    unpaired = counts.only_in_a + counts.only_in_b
    apart: list[tuple[str, int, list[Item], Link]] = [
        ("With a failed call or scorer", counts.failed, result.failed, {"failed": ["yes"]}),
        ("Ambiguous", counts.ambiguous, result.ambiguous, {"ambiguous": ["yes"]}),
        ("Unpaired", unpaired, result.unpaired, {"change": ["unpaired"]}),
    ]
    if result.unusable and result.unusable.code == "no_expected":
        del apart[1]
    for title, total, items, link in apart:
        if items:
            rows = [[_id(it), Cell(excerpt(it.note or "", 100))] for it in items[:_DOCUMENT_ROWS]]
            yield Table(f"{title} ({total:,})", ["Item", "Why"], rows, media=DOCUMENT)
            example = f"{_id(items[0]).text} ({excerpt(items[0].note or '', _TEXT_WIDTH)})"
            text = f"{title}: {count(total, 'item')}, such as {example}."
            yield Note(text, link=link, media=TERMINAL | PAGE)


def _breakdown(total: int, kinds: Mapping[Kind, int]) -> str:
    found = [f"{amount:,} {kind.replace('_', ' ')}" for kind, amount in kinds.items() if amount]
    return f"{total:,}: {', '.join(found)}" if len(found) > 1 else f"{total:,}"


def _change_table(
    result: Comparison, title: str, items: Sequence[Item], media: frozenset[Medium]
) -> Table:
    def side(answer: str | None, output: str | None, score: float | None, runs: int) -> str:
        text = answer or output or ("" if output is None else "(empty)")
        if result.scale.graded:
            return f"{words.score(result.scale, score)} {text}"
        if runs > 1:
            return f"{percent(score, 0)} {text}"
        return text or ("pass" if score else "fail")

    columns = {
        "Item": [_id(it).text for it in items],
        "Input": [it.input or "" for it in items],
        "Expected": [it.expected or "" for it in items],
        "A": [side(it.answer_a, it.output_a, it.score_a, it.runs_a) for it in items],
        "B": [side(it.answer_b, it.output_b, it.score_b, it.runs_b) for it in items],
        "Kind": [(it.kind or "").replace("_", " ") for it in items],
    }
    filled = {name: texts for name, texts in columns.items() if any(texts)}
    rows = [
        [Cell(excerpt(text, _TEXT_WIDTH)) for text in row]
        for row in zip(*filled.values(), strict=True)
    ]
    return Table(title, list(filled), rows, media=media)


def _id(item: Item) -> Cell:
    return Cell(excerpt(f"{item.id} {item.variant or ''}", _TEXT_WIDTH))
