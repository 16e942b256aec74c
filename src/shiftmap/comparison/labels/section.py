"""The sections on people's labels: the correction, the scorer's errors and the disagreements."""

from collections.abc import Iterator, Sequence

from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.labels.findings import Disagreement, LabelFindings, VersionAgreement
from shiftmap.comparison.sections import words
from shiftmap.comparison.sections.words import LONGEST_TEXT, format_score, name_of
from shiftmap.report.blocks import DOCUMENT, PAGE, TERMINAL, Block, Link, Note, Table, TableColumn
from shiftmap.report.wording import count, excerpt, percent

# The evidence's columns: people's label of each side, and whether the scorer agrees with them.
LABEL_FACETS = ("people_a", "people_b")
AGREEMENT_FACET = "scorer_agreement"
FACET_TITLES = {
    **dict(zip(LABEL_FACETS, ("People's label of A", "People's label of B"), strict=True)),
    AGREEMENT_FACET: "Scorer and people",
}

_LABELLED: Link = {AGREEMENT_FACET: ["agrees", "disagrees", "labelled"]}
_MOST_LISTED = {TERMINAL: 3, DOCUMENT: 10}  # a page links to them


def show_correction(result: ComparisonFindings) -> Iterator[Block]:
    """Say that the figures are corrected, what the scorer made of them, and what more to label."""
    labels = result.labels
    if not labels or labels.delta is None or not result.compared:
        return
    a, b = (format_score(result.scale, score) for score in (labels.scorer_a, labels.scorer_b))
    text = (
        f"Corrected by people's labels on {count(labels.items, 'item')}. By the scorer alone,"
        f" {name_of(result.b)} scores {b} against {a}. The counts and lists of items are the"
        " scorer's."
    )
    if labels.scorer_a is None:
        text = (
            f"There is no scorer, so the figures are estimated from people's labels on"
            f" {count(labels.items, 'item')}. Counts and lists take the other items as level."
        )
    if further := result.further_scores:
        text += " The other scores are not corrected."
        if any(score.verdict == "worse" and not score.named for score in further):
            text += " To leave one out, add --direction SCORE=none."
    yield Note(f"{text} {labels.reading or ''}".strip(), link=_LABELLED if labels.items else None)
    yield from _advise(result, labels)


def note_corrections(pairs: Sequence[ComparisonFindings]) -> Iterator[Block]:
    """Say the same in short of each of several versions, for a terminal."""
    for pair in pairs:
        if (labels := pair.labels) and labels.delta is not None:
            text = f"{name_of(pair.b)} has people's labels on {count(labels.items, 'item')}."
            if labels.agreement is not None:
                text += f" They correct the scorer, which agrees on {percent(labels.agreement)}."
            advice = (note.text for note in _advise(pair, labels))
            yield Note(" ".join([text, *advice]), media=TERMINAL)


def _advise(result: ComparisonFindings, labels: LabelFindings) -> Iterator[Note]:
    if labels.favours:
        liked, other = (result.a, result.b) if labels.favours == "a" else (result.b, result.a)
        text = f"The scorer favours {name_of(liked)} over {name_of(other)}, compared with people."
        yield Note(f"{text} Do not rely on it alone for these versions.", "unknown")
    if result.verdict == "inconclusive" and labels.unlabelled and not result.unusable:
        yield Note(_describe_more(labels))


def show_agreement(result: ComparisonFindings) -> Iterator[Block]:
    labels = result.labels
    if not (labels and labels.a and labels.b):
        return
    errors = ("False passes", "False fails")
    if labels.kind == "winner":
        errors = ("False wins", "Missed wins")
    elif result.scale.graded:
        errors = ("Too favourable", "Too harsh")
    columns: list[TableColumn[tuple[str, VersionAgreement]]] = [
        TableColumn("Version", lambda row: row[0]),
        TableColumn("Agreement", lambda row: percent(row[1].agreement), numeric=True),
        TableColumn("Kappa", lambda row: _format_kappa(row[1].kappa), numeric=True),
        TableColumn(errors[0], lambda row: percent(row[1].false_passes), numeric=True),
        TableColumn(errors[1], lambda row: percent(row[1].false_fails), numeric=True),
    ]
    whole = "the scale" if errors[0] == "Too favourable" else "a version's outputs"
    footer = (
        f"Overall {percent(labels.agreement)}, kappa {_format_kappa(labels.kappa)}."
        f" Shares of {whole}, weighted for the sampling."
    )
    rows = [(name_of(result.a), labels.a), (name_of(result.b), labels.b)]
    yield from Table.of(rows, columns, title="The scorer against people", footer=footer)
    yield from _list_disagreements(result, labels)
    if labels.disagreeing:
        text = f"The scorer and people disagree on {count(labels.disagreeing, 'item')}."
        yield Note(text, link={AGREEMENT_FACET: ["disagrees"]}, media=PAGE)


def _list_disagreements(result: ComparisonFindings, labels: LabelFindings) -> list[Table]:
    def describe(side: str) -> TableColumn[Disagreement]:
        def write(item: Disagreement) -> str:
            score, label, output = (
                getattr(item, f"{name}_{side}") for name in ("score", "label", "output")
            )
            said = format_score(result.scale, score)
            if result.scale.is_preference:
                said = {1: "won", 0.5: "tied", 0: "lost"}.get(score, said)
            elif not (result.scale.graded or result.scale.lower_is_better):
                said = {1: "pass", 0: "fail"}.get(score, said)
            return f"{said} / {label}" + (f": {excerpt(output, LONGEST_TEXT)}" if output else "")

        return TableColumn(f"{words.name_columns(result)[side == 'b']} (scorer / people)", write)

    columns: list[TableColumn[Disagreement]] = [
        TableColumn("Item", lambda item: excerpt(item.id, LONGEST_TEXT)),
        describe("a"),
        describe("b"),
    ]
    title = f"Disagreements with people ({labels.disagreeing:,})"
    return Table.of(labels.disagreements, columns, _MOST_LISTED, title=title, footer="")


def _describe_more(labels: LabelFindings) -> str:
    if labels.more_labels is None:
        rest = count(labels.unlabelled, "item")
        return f"If the other {rest} are like these, labelling them all would not settle it."
    more = count(min(words.round_roughly(labels.more_labels), labels.unlabelled), "more item")
    return f"Labels on about {more} would settle it, if they are like these."


def _format_kappa(kappa: float | None) -> str:
    return "n/a" if kappa is None else f"{kappa:.2f}"
