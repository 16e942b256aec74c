"""A comparison's sentences."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from shiftmap.report.blocks import Headline, Tone
from shiftmap.report.gate import RATES
from shiftmap.report.result import Verdict
from shiftmap.report.wording import (
    count,
    dollars,
    excerpt,
    listing,
    number,
    p_value,
    percent,
    points,
    shown_name,
    signed,
)

if TYPE_CHECKING:
    from shiftmap.comparison.result import Comparison, Measure, Scale, Slice, Version

VERDICTS: dict[Verdict, tuple[str, Tone]] = {
    "worse": ("worse", "bad"),
    "better": ("better", "good"),
    "no_worse": ("no worse", "good"),
    "inconclusive": ("inconclusive", "unknown"),
}
KINDS = {
    "answer": "A different answer",
    "format": "Format only: a near miss",
    "no_answer": "No answer: empty, refused, cut off or unreadable",
    "flaky": "Flaky: repeats disagree",
}
_LONGEST_NAME = 60


def name(version: Version) -> str:
    return shown_name(version.label, version.simulated)


def score(scale: Scale, value: float | None) -> str:
    if value is None or not scale.graded:
        return percent(value)
    return f"{value:,.{_digits(scale)}f}"


def amount(scale: Scale, delta: float) -> str:
    """A change, in points for pass/fail scores and in their own units for graded ones."""
    return signed(delta, _digits(scale)) if scale.graded else points(delta)


def unit(scale: Scale) -> str:
    return "" if scale.graded else " points"


def span(scale: Scale, interval: tuple[float, float]) -> str:
    return f"{amount(scale, interval[0])} to {amount(scale, interval[1])}"


def confidence(result: Comparison) -> str:
    return f"{100 * (1 - result.alpha):.3g}% interval"


def change(result: Comparison, part: Comparison | Slice) -> str:
    if part.delta is None or part.interval is None:
        return "not measured"
    scale = result.scale
    size = f"{amount(scale, part.delta)}{unit(scale)} ({span(scale, part.interval)})"
    return f"{VERDICTS[part.verdict][0]}, {size}"


def tolerated(result: Comparison, part: Comparison | Slice) -> bool:
    """A real drop, but wholly inside a margin that the user set."""
    if part.verdict != "worse" or not result.margin_given or part.interval is None:
        return False
    return not result.error_rate.rose and max(map(abs, part.interval)) < result.margin


def slice_verdict(part: Slice) -> tuple[str, Tone]:
    if part.verdict == "inconclusive":
        return "too few to tell" if part.too_few else "inconclusive", "plain"
    return VERDICTS[part.verdict]


def standing(result: Comparison) -> str:
    """A few words on one of several versions."""
    if result.unusable and not result.error_rate.rose:
        return "without a verdict"
    word = VERDICTS[result.verdict][0]
    if result.verdict != "worse" and (bad := _bad_slices(result)):
        return f"{word} overall but worse in {listing(bad, 1)}"
    return word


def _bad_slices(result: Comparison) -> list[str]:
    return [
        excerpt(it.name, _LONGEST_NAME)
        for it in result.slices
        if it.verdict == "worse" and not tolerated(result, it)
    ]


def headline(result: Comparison) -> Headline:
    a, b = name(result.a), name(result.b)
    if result.error_rate.rose:
        rate = result.error_rate
        gone = "fail or are missing" if result.counts.only_in_a else "fail"
        text = f"{percent(rate.b)} of {b}'s calls {gone}, against {percent(rate.a)} of {a}'s"
        return Headline(f"Worse: {text} ({p_value(rate.p_value)}).", "bad")
    if result.unusable:
        return Headline(f"No verdict: {result.unusable.message}", "unknown")

    word, tone = VERDICTS[result.verdict]
    lead = word.capitalize()
    if tolerated(result, result):
        lead, tone = "Worse, but within the margin", "unknown"
    text = f"{lead}: {_finding(result)}"
    if tone != "bad" and (bad := _bad_slices(result)):
        where = listing(bad, 2)
        tone = "bad"
        if result.verdict == "better":
            text = f"Better overall, but worse in {where}: {_finding(result)}"
        else:
            text = f"Worse in {where}, though {word} overall: {_finding(result)}"

    other = result.near_miss_reading
    if other and other.verdict != result.verdict:
        scores = (
            f"{score(result.scale, other.score_b)} against {score(result.scale, other.score_a)}"
        )
        text += f" Counting near misses as right, it is {VERDICTS[other.verdict][0]}: {scores}."
        tone = "unknown" if tone == "good" and VERDICTS[other.verdict][1] != "good" else tone
    return Headline(text, tone)


def _finding(result: Comparison) -> str:
    scale = result.scale
    assert result.delta is not None
    assert result.interval is not None
    a, b = name(result.a), name(result.b)
    scores = (
        f"{b} scores {score(scale, result.b.score)} against {score(scale, result.a.score)} for {a}"
    )
    if result.verdict == "inconclusive":
        return f"{scores}, and {count(result.compared, 'item')} cannot rule out a real drop."
    if result.verdict == "no_worse":
        margin = f"{result.margin:.3g}" if scale.graded else f"{100 * result.margin:g}"
        return f"{scores}, and any drop is under {margin}{unit(scale)}."
    size = amount(scale, result.delta).lstrip("+-") + unit(scale)
    return f"{scores}, a {'fall' if result.delta < 0 else 'rise'} of {size}."


def reach(result: Comparison) -> str | None:
    if not (found := result.reach) or result.verdict != "inconclusive":
        return None
    if found.smallest_change is None:
        text = "These items are too few to show any change."
    else:
        size = amount(result.scale, found.smallest_change).lstrip("+") + unit(result.scale)
        text = f"The smallest change that these items would reliably show is about {size}."
    if found.more_items:
        rough = round(found.more_items, min(0, 1 - int(math.log10(found.more_items))))
        text += f" About {count(rough, 'more item')} like them would settle it."
    return ("No item got worse. " if result.nothing_worse else "") + text


def measure_name(measure: Measure) -> str:
    if measure.answer is not None:
        return f'says "{excerpt(measure.answer, 30)}"'
    names = {"length": "length, characters", "valid_json": "valid JSON", "cost": "cost a call"}
    return names.get(measure.name, measure.name.replace("_", " "))


def measure_value(measure: Measure, value: float) -> str:
    if measure.name in ("answer", *RATES):
        return percent(value)
    if measure.name == "cost":
        return dollars(value)
    return number(value) + (" s" if measure.name == "latency" else "")


def shift(result: Comparison, measure: Measure) -> str:
    a, b = measure_value(measure, measure.a), measure_value(measure, measure.b)
    if measure.answer is not None:
        return f"{name(result.b)} {measure_name(measure)} {b} of the time ({name(result.a)}: {a})"
    if measure.name == "length":
        return f"length {a} → {b} characters"
    return f"{measure_name(measure)} {a} → {b}"


def _digits(scale: Scale) -> int:
    return max(0, 2 - math.floor(math.log10(scale.margin_base * 0.99)))
