"""The sections that count a comparison's items by outcome, and list the telling ones."""

from collections.abc import Iterator, Mapping
from os.path import commonprefix

from shiftmap.comparison.discovery.findings import name_group_facet
from shiftmap.comparison.findings import ChangeKind, ComparisonFindings, Item, Scale
from shiftmap.comparison.labels.section import FACET_TITLES
from shiftmap.comparison.pairwise.section import OUTCOMES
from shiftmap.comparison.sections.words import LONGEST_TEXT, format_score, name_columns, name_of
from shiftmap.comparison.why.section import name_why_facet
from shiftmap.report.blocks import (
    DETAIL,
    DOCUMENT,
    PAGE,
    RIGHT_OR_WRONG,
    TERMINAL,
    Block,
    Cell,
    Key,
    Link,
    Note,
    Table,
    TableColumn,
    Tone,
)
from shiftmap.report.evidence import SIDES, score_facet, tag_facet
from shiftmap.report.wording import count, excerpt, excerpt_pair, listing, p_value, percent

_KIND_TITLES = {
    "answer": "A different answer",
    "format": "Format only: a near miss",
    "no_answer": "No answer: empty, refused, cut off or unreadable",
    "unsure": "Unsure: the output may be right",
    "flaky": "Flaky: repeats disagree",
}
_TERMINAL_ROWS = 3
_LONGEST_SHARED_START = 10
_DOCUMENT_ROWS = 10
_MOST_KINDS = 4
_LONGEST_PARTING = 50
_LONGEST_REASON = 120


def show_outcome_counts(result: ComparisonFindings) -> Iterator[Block]:
    """Give the contingency table as one line, for a terminal."""
    if not (table := result.contingency) or not result.compared:
        return
    text = (
        f"both right {table.both_correct:,}, only A {table.only_a:,},"
        f" only B {table.only_b:,}, both wrong {table.both_wrong:,}"
    )
    if result.counts.flaky:
        text = f"Without the {count(result.counts.flaky, 'flaky item')}: {text}"
        text += f" (McNemar {p_value(result.mcnemar_p)})" if result.mcnemar_p else ""
    yield Note(f"{text[0].upper()}{text[1:]}.", media=TERMINAL)


def show_contingency(result: ComparisonFindings) -> Iterator[Block]:
    if not (table := result.contingency) or not result.compared:
        return

    def tile(items: int, outcome: str, tone: Tone = "plain") -> Cell:
        return Cell(f"{items:,}", tone if items else "plain", {"outcome": [outcome]})

    a, b = name_columns(result)
    right = [tile(table.both_correct, "both right"), tile(table.only_a, "only A", "bad")]
    wrong = [tile(table.only_b, "only B", "good"), tile(table.both_wrong, "both wrong")]
    rows = [[Cell(f"{a} right"), *right], [Cell(f"{a} wrong"), *wrong]]
    footer = f"Exact McNemar {p_value(result.mcnemar_p)}." if result.mcnemar_p else ""
    if flaky := result.counts.flaky:
        footer += f" Leaves out {count(flaky, 'flaky item')}, which the verdict keeps."
    title, columns = "Right and wrong", ["", f"{b} right", f"{b} wrong"]
    yield Table(title, columns, rows, frozenset({1, 2}), footer.strip(), matrix=True, media=DETAIL)


def show_change_kinds(result: ComparisonFindings) -> Iterator[Block]:
    rows = [
        [
            Cell(_KIND_TITLES.get(kind) or kind.replace("_", " ").capitalize()),
            Cell(f"{down:,}", link={"change": ["regression"], "kind": [kind]}),
            Cell(f"{up:,}", link={"change": ["improvement"], "kind": [kind]}),
        ]
        for kind, down in result.counts.regression_kinds.items()
        if down + (up := result.counts.improvement_kinds[kind])
    ]
    if _has_kinds(result) and result.compared and not result.pairwise:
        columns = ["Kind", "Regressions", "Improvements"]
        yield Table("Kinds of change", columns, rows, frozenset({1, 2}), media=DETAIL)


def _has_kinds(result: ComparisonFindings) -> bool:
    """Tell whether any change is more than a different answer, which needs no saying."""
    sides = result.counts.regression_kinds, result.counts.improvement_kinds
    return any(items for kinds in sides for kind, items in kinds.items() if kind != "answer")


def show_changed_items(result: ComparisonFindings) -> Iterator[Block]:
    counts, scale = result.counts, result.scale
    # A prompt's template would fill the cell, and every input would read the same.
    inputs = {item.input or "" for item in (*result.regressions, *result.improvements)}
    template = _find_shared_start(list(inputs), LONGEST_TEXT)
    columns: list[TableColumn[Item]] = [
        TableColumn("Item", _id_of),
        TableColumn("Input", lambda item: _shorten(_elide(template, item.input)), optional=True),
        TableColumn("Field", _name_difference, optional=True),
        TableColumn("Expected", _quote_expected, optional=True),
        TableColumn("A", lambda item: _describe_answer(scale, item, "a")),
        TableColumn("B", lambda item: _describe_answer(scale, item, "b")),
    ]
    if _has_kinds(result):
        columns.append(
            TableColumn("Kind", lambda item: (item.kind or "").replace("_", " "), optional=True)
        )
    why: TableColumn[Item] = TableColumn("The judge's reason", _quote_reason, optional=True)
    down, up = ("Losses", "Wins") if result.pairwise else ("Regressions", "Improvements")
    for name, total, items, kinds in (
        (down, counts.regressions, result.regressions, counts.regression_kinds),
        (up, counts.improvements, result.improvements, counts.improvement_kinds),
        ("Flaky items", counts.flaky, result.flaky, {}),
        ("Items with an unsure output", counts.unsure, result.unsure, {}),
    ):
        title = f"{name} ({_break_down(total, kinds)})"
        yield from Table.of(
            items, [*columns, why], {DOCUMENT: _DOCUMENT_ROWS}, title=title, footer=""
        )
        if items is (result.regressions or result.improvements):
            hint = "Every item: -o report.html, or --items items.csv."
            yield from Table.of(
                items, columns, {TERMINAL: _TERMINAL_ROWS}, title=title, footer=hint
            )
            # As one more column, a terminal would cut each reason to its first words.
            explained = list(filter(_quote_reason, items[:_TERMINAL_ROWS]))
            yield from Table.of(explained, [columns[0], why], {TERMINAL: None})


def show_items_set_apart(result: ComparisonFindings) -> Iterator[Block]:
    """List the items that failed, are ambiguous or have no pair, each with the reason."""
    counts = result.counts
    unpaired = counts.only_in_a + counts.only_in_b
    groups: list[tuple[str, int, list[Item], Link]] = [
        ("With a failed call or scorer", counts.failed, result.failed, {"failed": ["yes"]}),
        ("Ambiguous", counts.ambiguous, result.ambiguous, {"ambiguous": ["yes"]}),
        ("Unpaired", unpaired, result.unpaired, {"change": ["unpaired"]}),
    ]
    if result.unusable and result.unusable.code == "no_expected":
        del groups[1]
    for title, total, items, link in groups:
        if items:
            shown = items[:_DOCUMENT_ROWS]
            rows = [[Cell(_id_of(item)), Cell(excerpt(item.note or "", 100))] for item in shown]
            yield Table(f"{title} ({total:,})", ["Item", "Why"], rows, media=DOCUMENT)
            example = f"{_id_of(items[0])} ({_shorten(items[0].note)})"
            text = f"{title}: {count(total, 'item')}, such as {example}."
            yield Note(text, link=link, media=TERMINAL | PAGE)


def show_unsure(result: ComparisonFindings) -> Iterator[Block]:
    """Count the unsure outputs, and give the scores with them counted as right."""
    if reading := result.unsure_reading:
        a, b = (format_score(result.scale, score) for score in (reading.score_a, reading.score_b))
        text = (
            f"Unsure: {result.a.unsure:,} of {name_of(result.a)}'s outputs and {result.b.unsure:,}"
            f" of {name_of(result.b)}'s, counted as wrong. As right, they score {a} and {b}."
        )
        yield Note(text, link={"unsure": ["yes"]})


def show_judged(result: ComparisonFindings) -> Iterator[Block]:
    """Say how many outputs a judge decided, where that is not all of them."""
    a, b = sides = result.a, result.b
    if not result.pairwise and any(
        0 < side.judged < side.calls - side.errors - side.scorer_errors for side in sides
    ):
        yield Note(
            f"The judge decided {a.judged:,} of {name_of(a)}'s {count(a.calls, 'output')}"
            f" and {b.judged:,} of {name_of(b)}'s {b.calls:,}."
        )


def show_key(result: ComparisonFindings) -> Iterator[Block]:
    yield key_of(result)


def key_of(result: ComparisonFindings) -> Key:
    """Tell a page's item browser how to word a comparison's evidence."""
    changes: dict[str, Tone] = {"regression": "bad", "improvement": "good", "error": "unknown"}
    scores = {} if result.scale.graded else RIGHT_OR_WRONG
    scores = OUTCOMES if result.pairwise else scores
    titles = {"delta": "Change in score"}
    if result.labels:
        titles |= FACET_TITLES
    if result.classes:
        titles |= {"class_a": "Class of A", "class_b": "Class of B"}
    titles |= {part.title: part.name for part in result.tools if part.has_shifted}
    for place in range(len(result.discovered or ())):
        titles[name_group_facet(place)] = f"Discovered group {place + 1}"
    if result.further_scores:
        titles |= {f"score_{side}": f"{result.scores[0].name} of {side.upper()}" for side in SIDES}
    for score in result.further_scores:
        titles |= {
            tag_facet(f"{score.name}_{side}"): f"{score.name} of {side.upper()}" for side in SIDES
        }
        titles[score_facet(score.name)] = score.name
    # A table's column of scores is also a tag, which holds only the first version's.
    implied = ["delta", "outcome", "version", "flag_b", tag_facet(result.metric or "")]
    implied += [score_facet(score.name) for score in result.further_scores]
    implied += map(name_why_facet, dict.fromkeys([None, *(part.column for part in result.slices)]))
    implied += [] if _has_kinds(result) else ["kind"]
    return Key(titles, {"version": {}, "change": changes}, scores, implied)


def _break_down(total: int, kinds: Mapping[ChangeKind, int]) -> str:
    commonest = sorted(filter(kinds.get, kinds), key=lambda kind: -kinds[kind])
    parts = [f"{kinds[kind]:,} {kind.replace('_', ' ')}" for kind in commonest[:_MOST_KINDS]]
    if others := sum(kinds[kind] for kind in commonest[_MOST_KINDS:]):
        parts.append(f"{others:,} other")
    return f"{total:,}: {', '.join(parts)}" if len(parts) > 1 else f"{total:,}"


def _describe_answer(scale: Scale, item: Item, side: str) -> str:
    read, output, score, runs = (
        getattr(item, f"{field}_{side}") for field in ("answer", "output", "score", "runs")
    )
    answer = read
    # A whole output, or a long answer's opening, may well start as the other side's does.
    if (read or "…").endswith("…") and item.output_a and item.output_b:
        shared = _find_shared_start([item.output_a, item.output_b], _LONGEST_SHARED_START)
        a, b = _elide(shared, item.output_a), _elide(shared, item.output_b)
        answer = excerpt_pair(a, b, _LONGEST_PARTING)[side == "b"]
    text = _quote_difference(item, side) or _quote_calls(item, side, read) or answer or output
    text = text or ("" if output is None else "(empty)")
    if not scale.in_points:
        return _shorten(f"{format_score(scale, score)} {text}")
    if runs > 1:
        return _shorten(f"{percent(score, 0)} {text}")
    return _shorten(text or ("pass" if score else "fail"))


def _find_shared_start(texts: list[str], least: int) -> str:
    """Find the words that unlike texts all start with, but for the last, if they are long."""
    shared = commonprefix(texts) if len(set(texts)) > 1 else ""  # noqa: RUF071
    start = shared[: shared.rstrip().rfind(" ") + 1]
    return start if len(start) > least else ""


def _elide(start: str, text: str | None) -> str:
    return f"…{text[len(start) :]}" if start and text and text.startswith(start) else text or ""


def _quote_calls(item: Item, side: str, answer: str | None) -> str | None:
    """Give a side's calls, from the argument or call at which the two sides part."""
    calls: str | None = getattr(item, f"calls_{side}")
    if not calls or (answer and not calls.startswith(answer.partition("(")[0] + "(")):
        return None  # the score is of the reply's text
    shared = commonprefix([item.calls_a or "", item.calls_b or ""])  # noqa: RUF071
    start = max(calls.rfind(mark, 0, len(shared) + 1) for mark in "{;")
    start = max(start, shared.rfind(",")) + 1
    if calls == shared or start < _LONGEST_SHARED_START:
        return calls
    return "…" + calls[start:]


def _quote_expected(item: Item) -> str:
    """Give the expected value, unless it is calls: a cell would hold only their first name."""
    if (item.calls_a or item.calls_b) and (item.expected or "").startswith("[{"):
        return ""
    return _shorten(_quote_difference(item, "expected") or item.expected)


def _quote_reason(item: Item) -> str:
    """Give the judge's reason for the worse output, which is what explains a change."""
    is_a_worse = (item.score_a or 0) < (item.score_b or 0)
    reasons = [("A", item.reason_a), ("B", item.reason_b)][:: 1 if is_a_worse else -1]
    return next((excerpt(f"{side}: {why}", _LONGEST_REASON) for side, why in reasons if why), "")


def _name_difference(item: Item) -> str:
    """Name the first key at which two JSON outputs differ, and count the others."""
    return listing([_shorten(part.place) for part in item.differences], 1)


def _quote_difference(item: Item, side: str) -> str | None:
    return (getattr(item.differences[0], side) or "(absent)") if item.differences else None


def _id_of(item: Item) -> str:
    return _shorten(f"{item.id} {item.variant or ''}")


def _shorten(text: str | None) -> str:
    return excerpt(text or "", LONGEST_TEXT)
