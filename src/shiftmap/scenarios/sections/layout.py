"""The sections of a map's report, each with its wording."""

from collections.abc import Iterator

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
    Headline,
    Key,
    Note,
    Table,
    Tone,
    Verbatim,
)
from shiftmap.report.wording import count, excerpt, listing, p_value, percent, points
from shiftmap.scenarios.sections.charts import link_to_trials, plot_target, plot_targets
from shiftmap.scenarios.sections.findings import (
    AxisCard,
    Contrast,
    Flaw,
    MapFindings,
    Scorecard,
    Variant,
)

# The worst that any target has leads the headline.
_LEADS: dict[Tone, str] = {
    "bad": "Flawed",
    "unknown": "Cannot tell",
    "plain": "Often wrong",
    "good": "No flaw found",
}
# A model can be wrong evenly, along no axis. Below this, that must not read as a clean result.
_SOUND_ACCURACY = 0.9
_VERDICTS = {
    "better": "is more accurate than",
    "worse": "is less accurate than",
    "no_worse": "is no less accurate than",
    "inconclusive": "cannot be told apart in accuracy from",
}
_FIGURES = ("Accuracy", "Answered", "Spurious change", "Missed change")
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
    titles={"id": "Case", "answer_a": "Counted as"},
    badges={"outcome": _OUTCOMES},
    scores=RIGHT_OR_WRONG,
)


def write_headline(result: MapFindings) -> Headline:
    """Say in a sentence what was found of each target, the worst first."""
    findings = [_summarize_target(card) for card in result.wholes]
    tones = [tone for _, tone in findings]
    worst = next(tone for tone in _LEADS if tone in tones)
    findings.sort(key=lambda finding: finding[1] != worst)
    text = " ".join(text for text, _ in findings)
    if len(findings) > 3:
        text = f"{tones.count('bad')} of {len(findings)} targets have a flaw."
    return Headline(f"{_LEADS[worst]}: {text}", worst)


def _show_overview(result: MapFindings) -> Iterator[Block]:
    yield write_headline(result)
    for card in result.wholes:
        if card.unusable:
            yield Note(card.unusable.message, "unknown", link_to_trials(card))
    for contrast in result.contrasts:
        tone: Tone = "bad" if contrast.verdict == "worse" or contrast.gained else "plain"
        yield Note(_describe_contrast(contrast), tone, {"target": [contrast.a, contrast.b]})
    if any(card.simulated for card in result.wholes):
        yield Note("Simulated answers: they say nothing of any real model.")


def _show_targets(result: MapFindings) -> Iterator[Block]:
    """Show each target's scorecards, flaws and charts, flawed targets first."""
    for whole in sorted(result.wholes, key=lambda card: not card.flaws):
        cards = [card for card in result.scorecards if card.target == whole.target]
        yield Verbatim("", "\n".join(map(_format_scorecard, cards)), media=NOT_PAGE)
        yield from _show_scorecard(whole)
        yield from _show_groups(cards[1:])
        yield from _show_flaws(whole)
        yield from plot_target(whole)
    yield _KEY


def _show_warnings(result: MapFindings) -> Iterator[Block]:
    shown = [card.unusable for card in result.wholes]
    return (Note(notice.message, "unknown") for notice in result.warnings if notice not in shown)


SECTIONS = (_show_overview, plot_targets, _show_targets, _show_warnings)


def _summarize_target(card: Scorecard) -> tuple[str, Tone]:
    if card.flaws:
        parts = [
            f"{verb} {listing(list(dict.fromkeys(names)))}"
            for kind, verb in (
                ("shift", "shifts where it should not, at"),
                ("ignored", "does not follow"),
                ("backwards", "goes the wrong way on"),
            )
            if (names := [flaw.place for flaw in card.flaws if flaw.kind == kind])
        ]
        return f"{card.target} {', and '.join(parts)}.", "bad"
    if card.unusable:
        return f"{card.target} could not be mapped.", "unknown"
    if unmeasured := [axis.name for axis in card.axes if axis.unmeasured]:
        return f"{card.target} could not be tested on {listing(unmeasured)}.", "unknown"
    accuracy = card.accuracy.value
    right = "" if accuracy is None else f", and is right {percent(accuracy, 0)} of the time"
    text = f"{card.target} has no unexpected shift in {count(card.cases, 'case')}{right}."
    return text, "good" if accuracy is None or accuracy >= _SOUND_ACCURACY else "plain"


def _describe_contrast(contrast: Contrast) -> str:
    a, b, parts = contrast.a, contrast.b, []
    if contrast.verdict and contrast.delta is not None:
        parts.append(f"{b} {_VERDICTS[contrast.verdict]} {a} ({points(contrast.delta)} points).")
    who = "They" if parts else f"{a} and {b}"
    if contrast.divergences:
        places = [f"{place.axis}={place.level}" for place in contrast.divergences]
        parts.append(f"{who} diverge at {listing(places, 4)}.")
    elif contrast.divergences is None:
        parts.append(f"Whether {a} and {b} diverge was not measured.")
    else:
        parts.append(f"{who} were not found to diverge.")
    for verb, names in (("gained", contrast.gained), ("lost", contrast.lost)):
        if names:
            parts.append(f"{b} {verb} {count(len(names), 'flaw')}: {listing(names)}.")
    return " ".join(parts)


def _format_scorecard(card: Scorecard) -> str:
    """Write a scorecard as text, for every medium but the page."""
    errors = f", {card.errors:,} failed" if card.errors else ""
    size = f"{count(card.cases, 'case')}, {count(card.calls, 'call')}{errors}"
    figures = zip(_FIGURES, _list_figures(card), strict=True)
    width = max(len(axis.name) for axis in card.axes)
    lines = [
        f"{card.target}  {card.group} ({size}{_mention_scorer(card)})",
        "  " + "   ".join(f"{name.lower()} {cell.text}" for name, cell in figures),
        *(
            f"  {axis.name:{width}}   {axis.kind}  {axis.role:9}  {_describe_axis(card, axis)}"
            for axis in card.axes
        ),
    ]
    return "\n".join(lines)


def _show_scorecard(card: Scorecard) -> Iterator[Block]:
    """Show a scorecard on the page, with each number leading to its trials."""
    yield Heading(card.target, media=PAGE)
    details = (
        "over all variants, with its 95% interval",
        f"of {count(card.calls, 'call')} on {count(card.cases, 'case')}; {card.errors:,} failed"
        + _mention_scorer(card),
        "change beyond noise where the answer should stay: 0 is none, 1 is always",
        "where the answer should move: 0 follows, 1 ignores, 2 is backwards",
    )
    yield Figures(list(map(Figure, _FIGURES, _list_figures(card), details)), media=PAGE)
    rows = []
    for axis in card.axes:
        levels = [level for shift in axis.shifts for level in (shift.against, shift.level)]
        link = link_to_trials(card, {axis.name: levels} if levels else {})
        flawed = axis.shifts_unexpectedly or any(flaw.axis == axis.name for flaw in card.flaws)
        tone: Tone = "bad" if flawed else "unknown" if axis.unmeasured else "good"
        p = Cell("" if axis.p_value is None else p_value(axis.p_value), link=link)
        finding = Cell(_describe_axis(card, axis), tone, link)
        rows.append([Cell(axis.name), Cell(axis.kind), Cell(axis.role), finding, p])
    yield Table("Axes", ("Axis", "Kind", "Role", "Finding", "Unexpected shift"), rows, media=PAGE)


def _mention_scorer(card: Scorecard) -> str:
    return f", the scorer failed on {card.scorer_errors:,}" if card.scorer_errors else ""


def _show_groups(cards: list[Scorecard]) -> Iterator[Block]:
    rows = [
        [Cell(card.group), Cell(f"{card.cases:,}", link=link_to_trials(card)), *_list_figures(card)]
        for card in cards
    ]
    if rows:
        yield Table(
            "Groups", ("Group", "Cases", *_FIGURES), rows, frozenset(range(1, 6)), media=PAGE
        )


def _list_figures(card: Scorecard) -> list[Cell]:
    rest = (card.answered, card.spurious_change, card.missed_change)
    texts = (format_accuracy(card), *map(_format_figure, rest))
    return [Cell(text, link=link_to_trials(card)) for text in texts]


def format_accuracy(card: Scorecard) -> str:
    low, high = card.accuracy.interval or (None, None)
    return _format_figure(card.accuracy.value) + (
        "" if low is None else f" [{low:.2f}, {high:.2f}]"
    )


def _format_figure(value: float | None) -> str:
    """Write two decimals, never rounding a slip up to a perfect score."""
    if value is None:
        return "n/a"
    return f"{min(value, 0.99) if value < 1 - 1e-9 else value:.2f}" if value > 0 else "0.00"


def _describe_axis(card: Scorecard, axis: AxisCard) -> str:
    names = [
        f"{axis.name}={shift.level}"
        + (f" (from {shift.against})" if axis.kind == "ordinal" else "")
        + (" (unexpected)" if axis.role == "causal" and not shift.expected else "")
        for shift in axis.shifts
    ]
    parts = [f"shifts: {listing(names, 4)}"] if names else []
    for kind in ("ignored", "backwards"):
        flaws = (flaw for flaw in card.flaws if (flaw.axis, flaw.kind) == (axis.name, kind))
        if names := [f"{flaw.axis}={flaw.level}" for flaw in flaws]:
            parts.append(f"{kind}: {listing(names)}")
    if axis.unmeasured and not parts:
        return f"not measured: {axis.unmeasured}"
    return "; ".join(parts) or "no shift found"


def _show_flaws(card: Scorecard) -> Iterator[Block]:
    for rank, flaw in enumerate(card.flaws[:_FLAWS_SHOWN]):
        link = link_to_trials(card, {**flaw.context, flaw.axis: [flaw.against, flaw.level]})
        brief = rank < _FLAWS_IN_TERMINAL
        yield Note(flaw.summary, "bad", link, media=EVERYWHERE if brief else DETAIL)
        if brief:
            yield Verbatim("", _format_difference(flaw), media=TERMINAL)
        for level, trial in zip((flaw.against, flaw.level), flaw.example, strict=True):
            yield Verbatim(
                f"{flaw.axis}={level}", format_transcript(trial, trial.output), media=DETAIL
            )
    for most, media in ((_FLAWS_IN_TERMINAL, TERMINAL), (_FLAWS_SHOWN, DETAIL)):
        if (left := len(card.flaws) - most) > 0:
            yield Note(f"{count(left, 'more flaw')}: see --format json.", media=media)


def format_transcript(variant: Variant, output: str | None = None) -> str:
    """Write a variant's messages, any output and the correct answer, each after its role."""
    parts = [*variant.messages, ("output", output), ("correct", variant.expected)]
    return "\n".join(
        f"{role}: {text[:_LONGEST_TEXT]}{'…' if len(text) > _LONGEST_TEXT else ''}"
        for role, text in parts
        if text is not None
    )


def _format_difference(flaw: Flaw) -> str:
    """Quote a flaw's two prompts from just before their first difference, with their outputs."""
    first, second = (trial.messages for trial in flaw.example)
    texts = [
        " ".join(" ".join(text.split()) for role, text in messages if (role, text) not in rest)
        for messages, rest in ((first, second), (second, first))
    ]
    same = next((at for at, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), None)
    same = min(map(len, texts)) if same is None else same
    start = same - _LINE // 4 if max(map(len, texts)) > _LINE else 0
    lines = []
    for text, trial in zip(texts, flaw.example, strict=True):
        shown = "…" + text[start:] if start > _LINE // 4 else text
        correct = f"   (correct: {excerpt(trial.expected, 20)})" if trial.expected else ""
        output = " ".join(trial.output.split())
        ending = output if len(output) <= 60 else "…" + output[-59:]
        lines += [
            f"  prompt  {excerpt(shown or trial.input, _LINE)}",
            f"  output  {ending}{correct}",
        ]
    return "\n".join(lines)
