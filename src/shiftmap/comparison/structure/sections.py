"""The sections on fields and classes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.sections import words
from shiftmap.comparison.structure.findings import (
    CLASS_FACETS,
    NO_LABEL,
    ClassChange,
    ClassFindings,
    Confusion,
    FieldChange,
    FieldOutcomes,
    PartChange,
    list_linked_fields,
    name_field_facet,
)
from shiftmap.report.blocks import (
    DOCUMENT,
    PAGE,
    TERMINAL,
    Block,
    Cell,
    Chart,
    Link,
    Mark,
    Note,
    Series,
    Table,
    TableColumn,
    Tone,
    fit_axis,
)
from shiftmap.report.wording import excerpt, p_value, percent, points, signed

_MOST_CONFUSIONS = {TERMINAL: 3, DOCUMENT: 10}


def show_fields(result: ComparisonFindings) -> Iterator[Block]:
    linked = list_linked_fields(result.fields)

    def link(field: PartChange) -> Link | None:
        facet = name_field_facet(field.name)
        return {facet: words.MOVED["change"]} if field.name in linked else None

    a, b = words.name_columns(result)
    columns: list[TableColumn[FieldChange]] = [
        TableColumn("Field", lambda field: _shorten(field.name)),
        TableColumn("Items", lambda field: f"{field.items:,}", numeric=True),
        TableColumn(a, lambda field: percent(field.a), numeric=True),
        TableColumn(b, lambda field: percent(field.b), numeric=True),
        *_list_test_columns(link),
        TableColumn(f"Mistakes of {b}", lambda field: _describe(field.outcomes_b), optional=True),
    ]
    title = _write_title("Fields", result.fields)
    yield from _tabulate(result.fields, columns, title)


def show_classes(result: ComparisonFindings) -> Iterator[Block]:
    if not (classes := result.classes):
        return
    yield _describe_macro_f1(result, classes.macro_f1)

    def link(label: PartChange) -> Link:
        return {CLASS_FACETS[0]: [label.name], **words.MOVED}

    columns: list[TableColumn[ClassChange]] = [
        TableColumn("Class", lambda label: _shorten(label.name)),
        TableColumn("Items", lambda label: f"{label.items:,}", numeric=True),
        TableColumn("Precision", lambda label: _span(label.precision_a, label.precision_b)),
        TableColumn("F1", lambda label: _span(label.f1_a, label.f1_b)),
        TableColumn("Recall", lambda label: _span(label.a, label.b)),
        *_list_test_columns(link),
    ]
    title = _write_title("Classes", classes.labels) + "; the change and verdict are of recall"
    yield from _tabulate(classes.labels, columns, title)
    yield from _show_confusions(result, classes)


def _describe_macro_f1(result: ComparisonFindings, part: PartChange) -> Note:
    text = f"Macro-F1 goes from {part.a:.4f} to {part.b:.4f}"
    if part.interval is None or part.adjusted_p_value is None:
        return Note(f"{text}. It is not tested, since the run could stop early.")
    low, high = (signed(end, 3) for end in part.interval)
    verdict, tone = words.VERDICTS[part.verdict]
    text += f": {verdict} ({words.name_interval(result)} of the change {low} to {high};"
    text += f" corrected {p_value(part.adjusted_p_value)})."
    return Note(text, "plain" if tone == "unknown" else tone)


def _show_confusions(result: ComparisonFindings, classes: ClassFindings) -> Iterator[Block]:
    if not (grown := [cell for cell in classes.confusions if cell.b > cell.a]):
        return

    def link(cell: Confusion) -> Link | None:
        answer = cell.answer or NO_LABEL
        return {CLASS_FACETS[0]: [cell.expected], CLASS_FACETS[2]: [answer]} if cell.b else None

    a, b = words.name_columns(result)
    columns: list[TableColumn[Confusion]] = [
        TableColumn("Expected", lambda cell: _shorten(cell.expected)),
        TableColumn("Taken for", lambda cell: _shorten(cell.answer or NO_LABEL)),
        TableColumn(a, lambda cell: _count(cell.a), numeric=True),
        TableColumn(b, lambda cell: Cell(_count(cell.b), link=link(cell)), numeric=True),
    ]
    is_matrix = len(grown) > _MOST_CONFUSIONS[TERMINAL]  # fewer are plainer as a table
    limits = _MOST_CONFUSIONS if is_matrix else None
    yield from Table.of(grown, columns, limits, title="Confusions that grew", footer="")
    if not is_matrix:
        return
    rows: dict[str, list[Mark]] = {}
    for cell in classes.confusions:
        answer, growth = cell.answer or NO_LABEL, cell.b - cell.a
        text = f"{_count(cell.a)} → " * bool(growth) + _count(cell.b)
        rows.setdefault(cell.expected, []).append(Mark(answer, growth, text, link=link(cell)))
    yield Chart(
        "heatmap",
        f"Items confused, from {a} to {b}",
        fit_axis("More items confused", [0, grown[0].b - grown[0].a]),
        [Series(name, marks) for name, marks in rows.items()],
        "A row is the expected class, and a column is what it was taken for. Only the rows and"
        " columns of the confusions that grew most are shown, and they are not tested.",
    )


def _list_test_columns(link: Callable[[PartChange], Link | None]) -> list[TableColumn[Any]]:
    def tone_of(part: PartChange) -> Tone:
        return words.VERDICTS[part.verdict][1] if part.verdict != "inconclusive" else "plain"

    def describe_interval(part: PartChange) -> str:
        return " to ".join(map(points, part.interval or ()))

    return [
        TableColumn("Change", lambda part: Cell(points(part.delta), link=link(part)), numeric=True),
        TableColumn("Verdict", lambda part: Cell(words.VERDICTS[part.verdict][0], tone_of(part))),
        TableColumn("Interval", describe_interval, numeric=True),
    ]


def _tabulate(parts: Sequence[Any], columns: list[TableColumn[Any]], title: str) -> list[Table]:
    narrow = [column for column in columns if column.title != "Interval"]
    return [
        *Table.of(parts, narrow, {TERMINAL: 4}, title=title),
        *Table.of(parts, columns, {DOCUMENT: 30, PAGE: None}, title=title, open_rows=6),
    ]


def _write_title(noun: str, parts: Sequence[PartChange]) -> str:
    worse, better = (sum(part.verdict == word for part in parts) for word in ("worse", "better"))
    return f"{noun} ({len(parts):,}: {worse:,} worse, {better:,} better)"


def _describe(outcomes: FieldOutcomes) -> str:
    return ", ".join(f"{percent(share)} {outcome}" for outcome, share in outcomes if share)


def _span(a: float, b: float) -> str:
    return f"{a:.2f} → {b:.2f}"


def _count(items: float) -> str:
    return f"{items:,.1f}".removesuffix(".0")


def _shorten(name: str) -> str:
    return excerpt(name, words.LONGEST_TEXT)
