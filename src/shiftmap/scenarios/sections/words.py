"""A map's findings in plain words."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from shiftmap.report.blocks import Headline, Tone
from shiftmap.report.wording import count, excerpt, listing, percent, points

if TYPE_CHECKING:
    from shiftmap.scenarios.sections.result import Map
    from shiftmap.scenarios.sections.scorecard import AxisCard, Contrast, Flaw, Scorecard

# Where answers have no names that hold across cases, they are counted under these.
RIGHT, WRONG, OTHER, UNREADABLE = "right", "wrong", "other", "(unreadable)"
_SAYING = {
    RIGHT: "is right",
    WRONG: "is wrong",
    OTHER: "gives a less common answer",
    UNREADABLE: "gives no readable answer",
}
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


def saying(answer: str) -> str:
    return _SAYING.get(answer) or f'answers "{excerpt(answer, 40)}"'


def flaw_name(found: Flaw) -> str:
    return name_place(found) + ("" if found.kind == "shift" else f" ({found.kind})")


def _name_levels(flaw: Flaw, axes: Iterable[str]) -> str:
    return " and ".join(f"{axis}={' or '.join(flaw.context[axis])}" for axis in axes)


def name_place(flaw: Flaw) -> str:
    """Name a flaw's level, with the levels of other invariant axes that it needs."""
    others = _name_levels(flaw, flaw.combined_with)
    return f"{flaw.axis}={flaw.level}{others and f' with {others}'}"


def flaw(found: Flaw) -> str:
    place = name_place(found)
    context = _name_levels(
        found, (axis for axis in found.context if axis not in found.combined_with)
    )
    rates = (
        f"{saying(found.answer)} {percent(found.rate, 0)} of the time"
        f"{context and f' when {context}'}, "
        f"against {percent(found.against_rate, 0)} at {found.axis}={found.against}"
    )
    if found.kind != "shift":
        fault = "it moves the wrong way" if found.kind == "backwards" else "it mostly does not"
        return f"{place} should change the answer, but {fault}: {rates}."
    spread = f"Answers change in {found.changed_cases:,} of {count(found.cases, 'case')}"
    return f"{place}: {rates}. {spread}{', consistently one way' if found.consistent else ''}."


def headline(result: Map) -> Headline:
    findings = [_finding(card) for card in result.wholes]
    tones = {tone for _, tone in findings}
    tone = next(tone for tone in _LEADS if tone in tones)
    findings.sort(key=lambda finding: finding[1] != tone)
    text = " ".join(text for text, _ in findings)
    if len(findings) > 3:
        flawed = sum(tone == "bad" for _, tone in findings)
        text = f"{flawed} of {len(findings)} targets have a flaw."
    return Headline(f"{_LEADS[tone]}: {text}", tone)


def _finding(card: Scorecard) -> tuple[str, Tone]:
    if card.flaws:
        parts = [
            f"{verb} {listing(list(dict.fromkeys(names)))}"
            for kind, verb in (
                ("shift", "shifts where it should not, at"),
                ("ignored", "does not follow"),
                ("backwards", "goes the wrong way on"),
            )
            if (names := [name_place(found) for found in card.flaws if found.kind == kind])
        ]
        return f"{card.target} {', and '.join(parts)}.", "bad"
    if card.unusable:
        return f"{card.target} could not be mapped.", "unknown"
    if unmeasured := [axis.name for axis in card.axes if axis.unmeasured]:
        return f"{card.target} could not be tested on {listing(unmeasured)}.", "unknown"
    accuracy = card.accuracy.value
    right = "" if accuracy is None else f", and is right {percent(accuracy, 0)} of the time"
    found = f"{card.target} has no unexpected shift in {count(card.cases, 'case')}{right}."
    return found, "good" if accuracy is None or accuracy >= _SOUND_ACCURACY else "plain"


def figure(value: float | None) -> str:
    """Two decimals, which never round a slip up to a perfect score."""
    if value is None:
        return "n/a"
    return f"{min(value, 0.99) if value < 1 - 1e-9 else value:.2f}" if value > 0 else "0.00"


def accuracy(card: Scorecard) -> str:
    low, high = card.accuracy.interval or (None, None)
    return figure(card.accuracy.value) + ("" if low is None else f" [{low:.2f}, {high:.2f}]")


def shifts(card: Scorecard, axis: AxisCard) -> str:
    names = [
        f"{axis.name}={it.level}"
        + (f" (from {it.against})" if axis.kind == "ordinal" else "")
        + (" (unexpected)" if axis.role == "causal" and not it.expected else "")
        for it in axis.shifts
    ]
    parts = [f"shifts: {listing(names, 4)}"] if names else []
    for kind in ("ignored", "backwards"):
        flaws = (it for it in card.flaws if (it.axis, it.kind) == (axis.name, kind))
        if names := [f"{it.axis}={it.level}" for it in flaws]:
            parts.append(f"{kind}: {listing(names)}")
    if axis.unmeasured and not parts:
        return f"not measured: {axis.unmeasured}"
    return "; ".join(parts) or "no shift found"


def compact(card: Scorecard) -> str:
    errors = f", {card.errors:,} failed" if card.errors else ""
    width = max(len(axis.name) for axis in card.axes)
    return "\n".join(
        [
            f"{card.target}  {card.group} ({count(card.cases, 'case')}, "
            f"{count(card.calls, 'call')}{errors})",
            f"  accuracy {accuracy(card)}   answered {figure(card.answered)}   spurious change "
            f"{figure(card.spurious_change)}   missed change {figure(card.missed_change)}",
            *(
                f"  {axis.name:{width}}   {axis.kind}  {axis.role:9}  {shifts(card, axis)}"
                for axis in card.axes
            ),
        ]
    )


def contrast(it: Contrast) -> str:
    parts = []
    if it.verdict and it.delta is not None:
        parts.append(f"{it.b} {_VERDICTS[it.verdict]} {it.a} ({points(it.delta)} points).")
    who = "They" if parts else f"{it.a} and {it.b}"
    if it.divergences:
        places = [f"{at.axis}={at.level}" for at in it.divergences]
        parts.append(f"{who} diverge at {listing(places, 4)}.")
    elif it.divergences is None:
        parts.append(f"Whether {it.a} and {it.b} diverge was not measured.")
    else:
        parts.append(f"{who} were not found to diverge.")
    for verb, names in (("gained", it.gained), ("lost", it.lost)):
        if names:
            parts.append(f"{it.b} {verb} {count(len(names), 'flaw')}: {listing(names)}.")
    return " ".join(parts)
