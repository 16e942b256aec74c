"""What `--gate` and `--require` read from a comparison."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shiftmap.comparison.sections import words
from shiftmap.report.gate import RATES, WHOLE, slice_groups
from shiftmap.report.result import Check, Scope, Status, Verdict

if TYPE_CHECKING:
    from shiftmap.comparison.result import Comparison, Slice

# A true 10-point drop spares every one of 10 items a third of the time, and of 30 items, 4%.
FEWEST_UNHARMED_ITEMS = 30

_BUDGETS = ("latency", "cost", "input_tokens", "output_tokens", "length")


def checks(result: Comparison) -> list[Check]:
    found = [Check(name="overall", status=_status(result), reason=_reason(result))]
    for it in result.slices:
        if it.verdict == "worse":
            status: Status = "passed" if words.tolerated(result, it) else "failed"
            found.append(Check(name=it.name, status=status, reason=words.change(result, it)))
    return found


def _status(result: Comparison) -> Status:
    if result.error_rate.rose:
        return "failed"
    if result.unusable:
        return "unusable"
    if result.verdict == "worse":
        return "passed" if words.tolerated(result, result) else "failed"
    if result.verdict != "inconclusive":
        return "passed"
    # A margin that the user gave is a claim to be certified, however few items got worse.
    is_enough = result.compared >= FEWEST_UNHARMED_ITEMS and not result.margin_given
    return "passed" if result.nothing_worse and is_enough else "undecided"


def _reason(result: Comparison) -> str:
    if result.error_rate.rose:
        return "more calls fail"
    if result.unusable:
        return "the data is unusable"
    if _status(result) == "undecided" and result.reach:
        points = result.reach.margin_points
        certified = f"--margin {points:g}" if points < 100 else "no --margin under 100"
        reason = f"too few items to tell; they can certify {certified}"
        if result.nothing_worse and not result.margin_given:
            reason += f". That no item got worse is enough from {FEWEST_UNHARMED_ITEMS} items"
        return reason
    return words.change(result, result)


def scopes(result: Comparison) -> list[Scope]:
    failed = any(check.status == "failed" for check in checks(result))
    counts = result.counts
    means = {it.name: it.b for it in result.behaviour.measures}
    whole = {
        **_scored(result, result, result.b.score, counts.regressions, counts.improvements),
        "items": result.compared,
        "flaky": counts.flaky if max(result.a.calls, result.b.calls) > result.items else None,
        "errors": result.b.errors + result.b.scorer_errors,
        "error_rate": result.error_rate.b,
        **{name: means.get(name) for name in (*_BUDGETS, *RATES)},
    }
    if failed:
        whole["verdict"] = "worse"
    # Counts and means over the items before a stop say little of those after it.
    partial = result.stopping is not None and result.stopping.stopped
    if partial:
        whole = dict.fromkeys(whole) | {"verdict": whole["verdict"]}
    scored = () if result.scale.graded else ("accuracy", "score", "delta")
    shares = frozenset({"error_rate", "p_value", *RATES, *scored})
    return [
        Scope(result.b.label, (WHOLE,), whole, shares),
        *(
            Scope(
                f"{result.b.label}, {it.name}",
                slice_groups(it.column, it.value),
                _scored(result, it, it.score_b, it.regressions, it.improvements)
                | {"items": it.items},
                shares,
            )
            for it in result.slices
            if not partial
        ),
    ]


def _scored(
    result: Comparison,
    part: Comparison | Slice,
    score: float | None,
    regressions: int,
    improvements: int,
) -> dict[str, float | str | None]:
    verdict: Verdict = "no_worse" if words.tolerated(result, part) else part.verdict
    quantities: dict[str, float | str | None] = {
        "verdict": verdict,
        "accuracy": score,
        "score": score,
        "delta": part.delta,
        "p_value": part.p_value,
        "regressions": regressions,
        "improvements": improvements,
    }
    return dict.fromkeys(quantities) if result.unusable else quantities
