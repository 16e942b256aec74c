"""What the envelope says in words, and where its tallies would mislead."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from pydantic_core import to_jsonable_python

from shiftmap.comparison.result import Comparison
from shiftmap.comparison.sections import words
from shiftmap.report.blocks import Block, Headline, Note
from shiftmap.report.wording import count, excerpt, p_value
from shiftmap.server.calculate.envelope import Envelope, Tallies

DESCRIPTION = (
    "Tells whether version B of a model or prompt is worse than version A beyond noise, from their"
    " outputs on the same items. Scores each output, and returns accuracy overall and by category,"
    " the exact McNemar test, and the items that regressed, improved, are flaky or are ambiguous."
    " Go by `summary`: it holds the verdict, and says first if the figures in `result` mislead."
)
UNITS = {
    "accuracyA": "percent",
    "accuracyB": "percent",
    "delta": "percentage points",
    "mcnemarP": "probability",
    "items": "items",
    "contingency": "items",
}
ASSUMPTIONS = [
    "Both versions answered the same items, and the items are independent of each other.",
    "Rows that share an id are repeats. In `result`, an item is right when more than half of its"
    " repeats are; a tie is wrong.",
    "An item whose repeats disagree is flaky. It counts in accuracy, but not in the contingency"
    " table, the McNemar test, regressions or improvements.",
    "An item with no usable expected value, and a failed call, are left out of accuracy. A blank"
    " output is wrong.",
    "`significant` means mcnemarP < 0.05. Its being false does not show that the versions are"
    " equally good.",
    "The verdict in `summary` uses every repeat of every item, tests each category too, and says"
    " 'no worse' only if the 95% interval rules out a drop of 3 points.",
]


def summarise(result: Comparison, tallies: Tallies, by_auto: Comparison | None) -> list[Headline]:
    """Word the verdict, led by any doubt about the tallies.

    `by_auto` is the same data under the metric auto, if the default metric read it otherwise.
    """
    headline = words.write_headline(result)
    if by_auto and _finding_of(by_auto) != _finding_of(result):
        other = words.write_headline(by_auto)
        finding = f"finds {words.name_of(result.b)} {words.describe_standing(result)}"
        if result.unusable and result.unusable.code == "near_misses_decide":
            # The tallies keep the finding that the near misses have overruled.
            is_rise = tallies.significant and (tallies.delta or 0) > 0
            finding = f"finds {words.name_of(result.b)} better" if is_rise else "misses a drop"
        elif result.unusable:
            finding = "gives no verdict"
        lead = (
            f"The {result.metric} metric misleads here: it {finding} ({_word_scores(result)}), and"
            " `result` is scored by it. The metric auto reads each output's final answer, and says:"
        )
        return [Headline(lead, "unknown"), other, *_word_interval(by_auto)]
    lines = [*_word_disagreement(result, tallies), headline, *_word_interval(result)]
    if result.counts.flaky and tallies.delta is not None:
        text = (
            "These scores count every repeat; by the majority vote in `result` they are"
            f" {tallies.accuracy_b:.1f}% against {tallies.accuracy_a:.1f}%."
        )
        lines.append(Headline(text))
    if by_auto and _are_far_apart(result, by_auto):
        text = (
            f"The {result.metric} metric misreads many of these outputs: by their final answers"
            " (the metric auto) the verdict is the same, but the scores are"
            f" {_word_scores(by_auto)}."
        )
        lines.append(Headline(text, "unknown"))
    return lines


def _finding_of(result: Comparison) -> tuple[str, bool, bool]:
    return result.verdict, words.write_headline(result).tone == "bad", result.unusable is None


def _are_far_apart(result: Comparison, other: Comparison) -> bool:
    pairs = (result.a.score, other.a.score), (result.b.score, other.b.score)
    return any(abs((first or 0) - (second or 0)) > result.margin for first, second in pairs)


def _word_scores(result: Comparison) -> str:
    b, a = (words.format_score(result.scale, side.score) for side in (result.b, result.a))
    return f"{b} against {words.name_of(result.a)}'s {a}"


def _word_disagreement(result: Comparison, tallies: Tallies) -> Iterator[Headline]:
    table = tallies.contingency
    steady = "better" if table.only_b > table.only_a else "worse"
    shown = steady if tallies.significant else None
    verdict = result.verdict if result.verdict in ("worse", "better") else None
    if shown == verdict or result.unusable or result.error_rate.rose:
        return
    if result.clusters:
        yield Headline(
            f"`result` misleads here: its test takes items with the same {result.clusters.column}"
            " as independent. With them counted as clusters:",
            "unknown",
        )
    elif result.counts.flaky:
        finding = f"{words.name_of(result.b)} {shown}" if shown else "no significant difference"
        yield Headline(
            f"Leaving out the {count(result.counts.flaky, 'flaky item')} misleads here: without"
            f" them, `result` finds {finding} (McNemar {p_value(tallies.mcnemar_p)})."
            " With every item and repeat counted:",
            "unknown",
        )


def _word_interval(result: Comparison) -> Iterator[Headline]:
    if result.interval and result.p_value and not result.unusable:
        yield Headline(
            f"The change's {words.name_interval(result)} is"
            f" {words.format_interval(result.scale, result.interval)} points"
            f" ({p_value(result.p_value)}, {result.test} test)."
        )


def list_warnings(result: Comparison, lengths: Mapping[str, int], most: int) -> Iterator[str]:
    for notice in result.warnings:
        yield notice.message
    if failed := result.counts.failed:
        yield f"Failed calls are left out of accuracy: {count(failed, 'item')} had one."
    if flaky := result.counts.flaky:
        yield f"Left out of the McNemar test: {count(flaky, 'flaky item')}."
    if reach := words.describe_reach(result):
        yield reach
    for name, length in lengths.items():
        if length > most:
            yield f"`{name}` lists the first {most:,} of {length:,} items; see maxListed."


def present(summary: Sequence[Headline], result: Comparison) -> list[dict[str, Any]]:
    """Give the report's blocks as JSON, with the envelope's summary for its headline."""
    first, *others = summary
    notes = (Note(line.text, line.tone) for line in others)
    blocks: list[Block] = [first, *notes, *result.blocks()[1:]]
    return [
        {
            "type": type(block).__name__.lower(),
            **{
                field.name: to_jsonable_python(getattr(block, field.name))
                for field in fields(block)
                if field.name not in ("media", "right_aligned")
            },
        }
        for block in blocks
        if "page" in block.media
    ]


def write_digest(envelope: Envelope) -> str:
    """Put the envelope in a few lines, for an agent's context."""
    result, table = envelope.result, envelope.result.contingency
    accuracies = result.accuracy_a, result.accuracy_b
    a, b = ("n/a" if accuracy is None else f"{accuracy:g}%" for accuracy in accuracies)
    lines = [
        envelope.summary,
        f"By majority vote under {result.metric}, on {count(result.items, 'item')}: A {a}, B {b};"
        f" only A right {table.only_a:,}, only B right {table.only_b:,}, excluded"
        f" {table.excluded:,}; McNemar {p_value(result.mcnemar_p)}.",
    ]
    for name in ("regressions", "improvements", "flaky", "ambiguous"):
        if ids := [excerpt(item.id, 40) for item in getattr(result, name)]:
            lines.append(f"First {name}: {', '.join(ids[:8])}.")
    return "\n".join([*lines, *(excerpt(warning, 300) for warning in envelope.warnings[:8])])
