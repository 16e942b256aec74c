"""The section on behaviour apart from the score: a sentence for a terminal, and a table."""

from collections.abc import Iterator

from shiftmap.comparison.findings import BehaviourMeasure, ComparisonFindings
from shiftmap.comparison.sections.words import name_answer, name_columns, name_of
from shiftmap.report.blocks import DETAIL, TERMINAL, Block, Cell, Note, Table
from shiftmap.report.gate import RATES
from shiftmap.report.wording import dollars, excerpt, number, p_value, percent

_MOST_TERMINAL_SHIFTS = 4


def show_behaviour(result: ComparisonFindings) -> Iterator[Block]:
    measures = [measure for measure in result.behaviour.measures if measure.a or measure.b]
    sentence = ""
    if differ := result.behaviour.answers_differ:
        sentence = f"{percent(differ.share)} of answers differ"
        if differ.noise is not None:
            beyond = "beyond" if differ.beyond_noise else "not clearly beyond"
            sentence += f", {beyond} the {percent(differ.noise)} between repeats"
    # The answer that rose most says it all; the others in the mix only mirror it.
    shifts = [measure for measure in measures if measure.shifted]
    answers = [shift for shift in shifts if shift.answer is not None]
    shown = sorted(answers, key=lambda shift: shift.a - shift.b)[:1]
    shown += [shift for shift in shifts if shift.answer is None]
    parts = [sentence, *(_describe(result, shift) for shift in shown[:_MOST_TERMINAL_SHIFTS])]
    if measures and not shifts:
        parts.append("no other shift beyond noise")
    if summary := "; ".join(filter(None, parts)):
        yield Note(f"Behaviour: {summary}.", media=TERMINAL)
    if measures:
        columns = ["Measure", *name_columns(result), "Beyond noise"]
        rows, footer = (
            list(map(_row_of, measures)),
            f"{summary}." if shifts else sentence and f"{sentence}.",
        )
        yield Table("Behaviour", columns, rows, frozenset({1, 2}), footer, media=DETAIL)


def _row_of(measure: BehaviourMeasure) -> list[Cell]:
    row = [Cell(_title_of(measure))]
    for side, value in (("a", measure.a), ("b", measure.b)):
        link = {f"answer_{side}": [answer]} if (answer := name_answer(measure)) else None
        row.append(Cell(_format_value(measure, value), link=link))
    if measure.shifted:
        return [*row, Cell(f"yes, {p_value(measure.adjusted_p_value)}", "unknown")]
    return [*row, Cell("no")]


def _describe(result: ComparisonFindings, measure: BehaviourMeasure) -> str:
    title = _title_of(measure)
    a, b = _format_value(measure, measure.a), _format_value(measure, measure.b)
    if measure.answer is not None:
        return f"{name_of(result.b)} {title} {b} of the time ({name_of(result.a)}: {a})"
    return f"length {a} → {b} characters" if measure.name == "length" else f"{title} {a} → {b}"


def _title_of(measure: BehaviourMeasure) -> str:
    if measure.answer is not None:
        return f'says "{excerpt(measure.answer, 30)}"'
    titles = {"length": "length, characters", "valid_json": "valid JSON", "cost": "cost a call"}
    titles["several_calls"] = "more than one call"
    return titles.get(measure.name, measure.name.replace("_", " "))


def _format_value(measure: BehaviourMeasure, value: float) -> str:
    if measure.name in ("answer", "several_calls", *RATES):
        return percent(value)
    if measure.name == "cost":
        return dollars(value)
    return number(value) + (" s" if measure.name == "latency" else "")
