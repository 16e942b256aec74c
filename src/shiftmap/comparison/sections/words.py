"""The wording and links that a comparison's sections and its gate share."""

import math
from collections.abc import Mapping, Sequence

from shiftmap.answers.auto import KINDS
from shiftmap.comparison.findings import (
    BehaviourMeasure,
    Clusters,
    ComparedVersion,
    ComparisonFindings,
    Scale,
    ScoreChange,
    Slice,
)
from shiftmap.comparison.structure.findings import PartChange
from shiftmap.comparison.tools.findings import DIRECTED
from shiftmap.core.schema import CALL_MISTAKES, Flag
from shiftmap.report.blocks import Headline, Link, Tone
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

VERDICTS: dict[Verdict, tuple[str, Tone]] = {
    "worse": ("worse", "bad"),
    "better": ("better", "good"),
    "no_worse": ("no worse", "good"),
    "inconclusive": ("inconclusive", "unknown"),
}
# Why an item is set apart.
FLAG_REASONS = {
    Flag.NEAR_MISS.value: "near miss, wrong only in its format",
    Flag.UNSURE.value: "unsure, counted as wrong",
    Flag.EMPTY.value: "empty output",
    Flag.REFUSED.value: "refused",
    Flag.CUT_OFF.value: "cut off",
    Flag.UNREADABLE.value: "no answer could be read",
    **{flag.value: flag.value.replace("_", " ") for flag in CALL_MISTAKES},
    Flag.NO_EXPECTED.value: "no expected value",
    Flag.NO_NUMBER.value: "the expected value holds no number",
    Flag.BAD_PATTERN.value: "the expected value is not a valid pattern",
    Flag.BAD_CALLS.value: "the expected calls cannot be read",
    Flag.TIMED_OUT.value: "the pattern ran out of time",
    Flag.SCORER_FAILED.value: "the scorer failed",
    Flag.EXCLUDED.value: "excluded from scoring in its log",
}
EXPECTED_DIFFERS = "the two versions expect different answers"

MOVED: Link = {"change": ["regression", "improvement"]}  # the items whose score changed

CALLS_PRICED = 1_000  # one call's cost is mostly zeros
LONGEST_TEXT = 60
_LONGEST_COLUMN_NAME = 16


def name_of(version: ComparedVersion) -> str:
    return shown_name(version.label, version.simulated)


def name_columns(result: ComparisonFindings) -> tuple[str, str]:
    """Head two columns with the versions' own names, where both are short enough."""
    a, b = name_of(result.a), name_of(result.b)
    return (a, b) if max(len(a), len(b)) <= _LONGEST_COLUMN_NAME else ("A", "B")


def name_kinds(shares: Mapping[str, float]) -> str:
    """Name the kinds of answer that `auto` read and, if there are several, the share of each."""
    titles = {name: kind.title for name, kind in KINDS.items()} | {"calls": "tool calls"}
    if len(shares) == 1:
        return titles[next(iter(shares))]
    return listing([f"{titles[kind]} ({percent(share, 0)})" for kind, share in shares.items()])


def describe_unpaired(label: str) -> str:
    return f"only in {label}"


def link_compared(result: ComparisonFindings) -> Link:
    """Link to the items that the scores are over."""
    counts = result.counts
    every = result.compared == result.items and not counts.only_in_a + counts.only_in_b
    return {} if every else {"change": [*MOVED["change"], "unchanged"]}


def link_score(result: ComparisonFindings, side: str) -> Link:
    """Link to the items that a side's rate counts or, if its score is a mean, to all of them."""
    if not result.contingency or result.counts.flaky or result.labels or result.stopping:
        return link_compared(result)
    own, other = ("only A", "only B") if side == "A" else ("only B", "only A")
    return {
        "outcome": ["both wrong", other] if result.scale.lower_is_better else ["both right", own]
    }


def name_answer(measure: BehaviourMeasure) -> str:
    """Name the answer whose share a measure is, as the evidence does; empty for other measures."""
    return f"({measure.name})" if measure.name in ("empty", "refused") else measure.answer or ""


def format_score(scale: Scale, value: float | None) -> str:
    if value is None or scale.in_points:
        return percent(value)
    return f"{value:,.{_decimals_of(scale)}f}"


def format_change(scale: Scale, delta: float) -> str:
    """Write a change in points for pass/fail scores, and in their own units for graded ones."""
    return points(delta) if scale.in_points else signed(delta, _decimals_of(scale))


def unit_of(scale: Scale) -> str:
    return " points" if scale.in_points else ""


def format_interval(scale: Scale, interval: tuple[float, float]) -> str:
    return f"{format_change(scale, interval[0])} to {format_change(scale, interval[1])}"


def format_margin(result: ComparisonFindings) -> str:
    return f"{100 * result.margin:g} points" if result.scale.in_points else f"{result.margin:.3g}"


def format_cost(version: ComparedVersion) -> str:
    """Write the cost of `CALLS_PRICED` calls, or nothing if it is unknown."""
    return "" if version.cost is None else dollars(version.cost * CALLS_PRICED)


def format_latency(version: ComparedVersion) -> str:
    return "" if version.latency is None else f"{number(round(version.latency, 3))} s"


def list_expenses(version: ComparedVersion) -> list[str]:
    """Word those of a version's cost and latency that are known and are not nothing."""
    cost = [f"{format_cost(version)} for {CALLS_PRICED:,} calls"] if version.cost else []
    is_timed = round(version.latency or 0, 3)
    return cost + ([f"{format_latency(version)} a call"] if is_timed else [])


def name_interval(result: ComparisonFindings) -> str:
    return f"{100 * (1 - result.alpha):.3g}% interval"


def describe_change(
    result: ComparisonFindings, part: ComparisonFindings | Slice | PartChange
) -> str:
    if part.delta is None or part.interval is None:
        return "not measured"
    size = format_change(result.scale, part.delta) + unit_of(result.scale)
    return f"{VERDICTS[part.verdict][0]}, {size} ({format_interval(result.scale, part.interval)})"


def describe_standing(result: ComparisonFindings) -> str:
    """Say in a few words how one of several versions did."""
    if result.unusable and not result.error_rate.rose:
        return "without a verdict"
    word = VERDICTS[result.verdict][0]
    if result.verdict != "worse" and (worse := _list_worse_scores(result)):
        return f"worse in {_name_scores(worse)}"
    if result.verdict != "worse" and (bad := _name_worse_slices(result)):
        return f"{word} overall but worse in {listing(bad, 1)}"
    return word


def _name_worse_slices(result: ComparisonFindings) -> list[str]:
    return [
        excerpt(name, LONGEST_TEXT)
        for name, part in result.name_side_checks()
        if part.verdict == "worse" and not result.tolerates(part)
    ]


def _list_worse_scores(result: ComparisonFindings) -> list[ScoreChange]:
    """List the scores after the first that fail a gate."""
    worse = [score for score in result.further_scores if score.verdict == "worse"]
    return [score for score in worse if not (own := result.of_score(score)).tolerates(own)]


def _name_scores(scores: Sequence[ScoreChange]) -> str:
    return listing([excerpt(score.name, LONGEST_TEXT) for score in scores], 3)


def write_headline(result: ComparisonFindings) -> Headline:
    """State the verdict and any change in the use of tools, which leads if no score saw it."""
    headline, changed = _state_verdict(result), describe_tool_changes(result)
    if not changed:
        return headline
    is_scored = any(part.measure in DIRECTED for part in result.tools) and not result.unusable
    if headline.tone == "bad" or is_scored:
        return Headline(f"{headline.text} {changed}", headline.tone)
    return Headline(f"{changed} {headline.text}", "unknown")


def describe_tool_changes(result: ComparisonFindings) -> str:
    """Word the largest shifts in the use of tools, a tool that is newly called first."""
    changed = sorted(
        (part for part in result.tools if part.verdict == "changed"),
        key=lambda part: (part.argument is not None, part.delta < 0, -abs(part.delta)),
    )
    told = [f"{excerpt(part.name, LONGEST_TEXT)} is {part.describe()}" for part in changed[:2]]
    return f"Tool use changed: {'; '.join(told)}." if told else ""


def _state_verdict(result: ComparisonFindings) -> Headline:
    """State the verdict, led by any further score that stands in the way of a pass."""
    result = result.of_first_score
    headline, further = _state_first_score(result), result.further_scores
    if not further or result.error_rate.rose:
        return headline
    first, word = _name_scores(result.scores[:1]), VERDICTS[result.verdict][0]
    worse = _list_worse_scores(result)
    doubted = [score for score in further if score.needs_direction or score.unusable]
    unsettled = [score for score in further if score.named and score.verdict == "inconclusive"]
    if worse and headline.tone == "bad":
        return Headline(f"{headline.text} It is also worse in {_name_scores(worse)}.", "bad")
    if worse:
        lead = f"Worse in {_name_scores(worse)}, though {word} in {first}"
        where = f". In {_name_scores(worse[:1])}," if worse[1:] else ":"
        return Headline(f"{lead}{where} {_describe_scores(result.of_score(worse[0]))}", "bad")
    if headline.tone == "bad" or result.unusable or not (doubted or unsettled):
        return headline
    if not doubted:
        lead = f"Inconclusive in {_name_scores(unsettled)}"
        text = _describe_scores(result.of_score(unsettled[0]))
    else:
        lead, unusable = f"No verdict in {_name_scores(doubted)}", doubted[0].unusable
        text = unusable.message if unusable else "it moved, and which way is good is not known."
    rest = f"{'and' if word == 'inconclusive' else 'though'} {word} in {first}"
    return Headline(f"{lead}, {rest}: {text}", "unknown")


def _state_first_score(result: ComparisonFindings) -> Headline:
    """State the verdict, with any worse slice or near misses that qualify it."""
    a, b = name_of(result.a), name_of(result.b)
    if result.error_rate.rose:
        rate = result.error_rate
        gone = "fail or are missing" if result.counts.only_in_a else "fail"
        text = f"{percent(rate.b)} of {b}'s calls {gone}, against {percent(rate.a)} of {a}'s"
        return Headline(f"Worse: {text} ({p_value(rate.p_value)}).", "bad")
    if result.unusable:
        return Headline(f"No verdict: {result.unusable.message}", "unknown")

    word, tone = VERDICTS[result.verdict]
    lead = word.capitalize()
    if result.tolerates(result):
        lead, tone = "Worse, but within the margin", "unknown"
    text = f"{lead}: {_describe_scores(result)}"
    if tone != "bad" and (bad := _name_worse_slices(result)):
        where = listing(bad, 2) if bad[2:] else " and in ".join(bad)
        tone = "bad"
        if result.verdict == "better":
            text = f"Better overall, but worse in {where}: {_describe_scores(result)}"
        else:
            text = f"Worse in {where}. The overall score is {word}: {_describe_scores(result)}"

    other = result.near_miss_reading
    if other and other.verdict != result.verdict:
        scores = _contrast(result.scale, other.score_b, other.score_a)
        text += f" Counting near misses as right, it is {VERDICTS[other.verdict][0]}: {scores}."
        tone = "unknown" if tone == "good" and VERDICTS[other.verdict][1] != "good" else tone
    return Headline(text, tone)


def _describe_scores(result: ComparisonFindings) -> str:
    scale = result.scale
    assert result.delta is not None
    assert result.interval is not None
    scores = _contrast(scale, result.b.score, result.a.score)
    scores = f"{name_of(result.b)} scores {scores} for {name_of(result.a)}"
    if tally := None if result.labels else result.pairwise:
        scores = f"{name_of(result.b)} has {tally.describe()} against {name_of(result.a)}"
    if result.verdict == "inconclusive":
        return f"{scores}, and {count(*result.independent)} cannot rule out a real drop."
    if result.verdict == "no_worse":
        return f"{scores}, and any drop is under {format_margin(result)}."
    if tally:
        return f"{scores}, a win rate of {percent(tally.win_rate)}."
    size = format_change(scale, result.delta).lstrip("+-") + unit_of(scale)
    return f"{scores}, a {'fall' if result.delta < 0 else 'rise'} of {size}."


def describe_reach(result: ComparisonFindings) -> str | None:
    """Say what an inconclusive set of items could show, and how many more would settle it."""
    if not (reach := result.reach) or result.verdict != "inconclusive":
        return None
    if result.labels and result.labels.unlabelled:
        return None
    _, noun = result.independent
    if reach.smallest_change is None:
        text = f"These {noun}s are too few to show any change."
    else:
        size = format_change(result.scale, reach.smallest_change).lstrip("+") + unit_of(
            result.scale
        )
        text = f"The smallest change that these {noun}s would reliably show is about {size}."
    if reach.more_items:
        rough = round_roughly(reach.more_items)
        text += f" About {count(rough, f'more {noun}')} like them would settle it."
    return ("No item got worse. " if result.nothing_worse else "") + text


def round_roughly(amount: int) -> int:
    """Round a forecast to two digits."""
    return round(amount, min(0, 1 - int(math.log10(amount))))


def describe_clusters(clusters: Clusters, items: int) -> str:
    """Say that items do not count as independent, and how to have them do so."""
    return (
        f"Items with the same {excerpt(clusters.column, LONGEST_TEXT)} are not independent, so the"
        f" {count(items, 'item')} count as {count(clusters.count, 'cluster')}."
        " To change that, use --cluster COLUMN or --cluster none."
    )


def _contrast(scale: Scale, score_b: float | None, score_a: float | None) -> str:
    return f"{format_score(scale, score_b)} against {format_score(scale, score_a)}"


def _decimals_of(scale: Scale) -> int:
    return max(0, 2 - math.floor(math.log10(scale.margin_base * 0.99)))
