"""A map as blocks."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from shiftmap.report.blocks import (
    DETAIL,
    EVERYWHERE,
    NOT_PAGE,
    PAGE,
    RIGHT_OR_WRONG,
    TERMINAL,
    Block,
    Cell,
    Figure,
    Figures,
    Heading,
    Key,
    Note,
    Table,
    Tone,
    Verbatim,
)
from shiftmap.report.wording import count, excerpt, p_value
from shiftmap.scenarios.sections import charts as map_charts
from shiftmap.scenarios.sections import words as map_words
from shiftmap.scenarios.sections.charts import link

if TYPE_CHECKING:
    from shiftmap.scenarios.sections.result import Map
    from shiftmap.scenarios.sections.scorecard import Flaw, Scorecard, Variant

_FLAWS_IN_TERMINAL = 3
_FLAWS_SHOWN = 20
_LINE = 84
_LONGEST_TEXT = 2_000
_OUTCOMES: dict[str, Tone] = {
    "right": "good",
    "wrong": "bad",
    "unreadable": "bad",
    "mixed": "unknown",
    "failed": "unknown",
    "steady": "plain",
}
_KEY = Key(
    titles={"id": "Case"},
    badges={"outcome": _OUTCOMES},
    scores=RIGHT_OR_WRONG,
)


def blocks(result: Map) -> list[Block]:
    found: list[Block] = [map_words.headline(result)]
    for card in result.wholes:
        if card.unusable:
            found.append(Note(card.unusable.message, "unknown", link(card)))
    for it in result.contrasts:
        tone: Tone = "bad" if it.verdict == "worse" or it.gained else "plain"
        found.append(Note(map_words.contrast(it), tone, {"target": [it.a, it.b]}))
    if any(card.simulated for card in result.wholes):
        found.append(Note("Simulated answers: they say nothing of any real model."))
    found += map_charts.side_by_side(result.wholes)
    for whole in sorted(result.wholes, key=lambda card: not card.flaws):
        cards = [card for card in result.scorecards if card.target == whole.target]
        text = "\n".join(map(map_words.compact, cards))
        found.append(Verbatim("", text, media=NOT_PAGE))
        found += _on_page(whole, cards[1:])
        found += _flaws(whole)
        found += map_charts.of_target(whole)
    found.append(_KEY)
    shown = [card.unusable for card in result.wholes]
    return found + [Note(it.message, "unknown") for it in result.warnings if it not in shown]


def _on_page(card: Scorecard, groups: list[Scorecard]) -> Iterator[Block]:
    """The scorecard with each number leading to its trials."""
    yield Heading(card.target, media=PAGE)
    details = (
        "over all variants, with its 95% interval",
        f"of {count(card.calls, 'call')} on {count(card.cases, 'case')}; {card.errors:,} failed",
        "change beyond noise where the answer should stay: 0 is none, 1 is always",
        "where the answer should move: 0 follows, 1 ignores, 2 is backwards",
    )
    names = ("Accuracy", "Answered", "Spurious change", "Missed change")
    yield Figures(list(map(Figure, names, _numbers(card), details)), media=PAGE)
    rows = []
    for axis in card.axes:
        levels = [level for it in axis.shifts for level in (it.against, it.level)]
        where = link(card, {axis.name: levels} if levels else {})
        flawed = axis.shifts_unexpectedly or any(flaw.axis == axis.name for flaw in card.flaws)
        tone: Tone = "bad" if flawed else "unknown" if axis.unmeasured else "good"
        p = Cell("" if axis.p_value is None else p_value(axis.p_value), link=where)
        finding = Cell(map_words.shifts(card, axis), tone, where)
        rows.append([Cell(axis.name), Cell(axis.kind), Cell(axis.role), finding, p])
    yield Table("Axes", ("Axis", "Kind", "Role", "Finding", "Unexpected shift"), rows, media=PAGE)
    if groups:
        rows = [
            [Cell(it.group), Cell(f"{it.cases:,}", link=link(it)), *_numbers(it)] for it in groups
        ]
        yield Table("Groups", ("Group", "Cases", *names), rows, frozenset(range(1, 6)), media=PAGE)


def _numbers(card: Scorecard) -> list[Cell]:
    rest = (card.answered, card.spurious_change, card.missed_change)
    texts = (map_words.accuracy(card), *map(map_words.figure, rest))
    return [Cell(text, link=link(card)) for text in texts]


def _flaws(card: Scorecard) -> Iterator[Block]:
    for rank, flaw in enumerate(card.flaws[:_FLAWS_SHOWN]):
        where = link(card, {**flaw.context, flaw.axis: [flaw.against, flaw.level]})
        brief = rank < _FLAWS_IN_TERMINAL
        yield Note(flaw.summary, "bad", where, media=EVERYWHERE if brief else DETAIL)
        if brief:
            yield Verbatim("", _brief_example(flaw), media=TERMINAL)
        for level, it in zip((flaw.against, flaw.level), flaw.example, strict=True):
            yield Verbatim(f"{flaw.axis}={level}", transcript(it, it.output), media=DETAIL)
    for most, media in ((_FLAWS_IN_TERMINAL, TERMINAL), (_FLAWS_SHOWN, DETAIL)):
        if (left := len(card.flaws) - most) > 0:
            yield Note(f"{count(left, 'more flaw')}: see --format json.", media=media)


def context(system: str | None, history: str | None) -> list[tuple[str, str]]:
    """The role and text of each message before the prompt."""
    turns = [(turn["role"], turn["content"]) for turn in json.loads(history or "[]")]
    return [("system", system), *turns] if system else turns


def _asked(it: Variant) -> list[tuple[str, str]]:
    return [*context(it.system, it.history), ("user", it.input)]


def transcript(it: Variant, output: str | None = None) -> str:
    parts = [*_asked(it), ("output", output), ("correct", it.expected)]
    return "\n".join(
        f"{role}: {text[:_LONGEST_TEXT]}{'…' if len(text) > _LONGEST_TEXT else ''}"
        for role, text in parts
        if text is not None
    )


def _brief_example(flaw: Flaw) -> str:
    """The messages that differ, from just before the first difference."""
    one, other = (_asked(it) for it in flaw.example)
    texts = [
        " ".join(" ".join(text.split()) for role, text in own if (role, text) not in rest)
        for own, rest in ((one, other), (other, one))
    ]
    same = next((at for at, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), None)
    same = min(map(len, texts)) if same is None else same
    start = same - _LINE // 4 if max(map(len, texts)) > _LINE else 0
    lines = []
    for text, it in zip(texts, flaw.example, strict=True):
        shown = "…" + text[start:] if start > _LINE // 4 else text
        correct = f"   (correct: {excerpt(it.expected, 20)})" if it.expected else ""
        output = " ".join(it.output.split())
        ending = output if len(output) <= 60 else "…" + output[-59:]
        lines += [f"  prompt  {excerpt(shown or it.input, _LINE)}", f"  output  {ending}{correct}"]
    return "\n".join(lines)
