"""Holding a comparison's verdicts against those that it gives with flagged outputs as right."""

from collections.abc import Callable
from functools import partial

from shiftmap.comparison.findings import Slice
from shiftmap.comparison.inference import PairedTest
from shiftmap.comparison.readings.lenient import ASK_A_JUDGE, ASK_PEOPLE, HOW_TO_SETTLE
from shiftmap.comparison.result import Comparison
from shiftmap.comparison.sections.words import describe_standing, format_score, name_of
from shiftmap.comparison.structure.findings import PartChange
from shiftmap.core.direction import shorten_name
from shiftmap.core.run import Notice
from shiftmap.core.schema import Flag
from shiftmap.report.result import Verdict

_Reconcile = Callable[[Comparison, Comparison], Comparison]


def check_readings(
    result: Comparison, test: PairedTest, compare: Callable[[PairedTest], Comparison]
) -> Comparison:
    """Keep only the verdicts that neither unsure outputs nor near misses decide."""
    unsure, near = test.forgive(Flag.UNSURE), test.forgive(Flag.NEAR_MISS)
    reading = near and near.summarise()
    # A run that stopped did not wait for this reading, so an open one is news only beside a drop.
    if test.stopping and reading and reading.verdict == "inconclusive" and test.verdict != "worse":
        reading = None
    readings = {"unsure_reading": unsure and unsure.summarise(), "near_miss_reading": reading}
    result = result.model_copy(update=readings)
    if unsure and not result.unusable:
        advice = f"{HOW_TO_SETTLE} {ASK_A_JUDGE} {ASK_PEOPLE}"
        result = _reconcile(result, compare(unsure), partial(_keep_what_holds, advice))
    # A broken format is a regression to whoever chose a strict metric, so a failure stands.
    if near and not (result.unusable or _find_failures(result)):
        result = _reconcile(result, compare(near), _refuse_hidden_drop)
    return result


def _reconcile(strict: Comparison, lenient: Comparison, reconcile: _Reconcile) -> Comparison:
    """Reconcile two readings, both as they are without a gate and as they are under one."""
    gated = strict.under_gate and _reconcile(
        strict.under_gate, lenient.under_gate or lenient, reconcile
    )
    strict, lenient = (
        result.model_copy(update={"under_gate": None}) for result in (strict, lenient)
    )
    result = strict if strict.unusable else reconcile(strict, lenient)
    return result.model_copy(update={"under_gate": gated})


def _keep_what_holds(advice: str, strict: Comparison, lenient: Comparison) -> Comparison:
    a, b = strict.a, strict.b
    doubt = Notice(
        "unsure_outputs_decide",
        f"{strict.metric} cannot tell whether {a.unsure:,} of {name_of(a)}'s outputs and"
        f" {b.unsure:,} of {name_of(b)}'s are right. {_contrast(strict, lenient)}"
        f" {advice}",
    )

    def find_shared_verdict(
        first: Comparison | Slice | PartChange, second: Comparison | Slice | PartChange
    ) -> Verdict | None:
        verdicts = {
            "no_worse" if result.tolerates(part) else part.verdict
            for result, part in ((strict, first), (lenient, second))
        }
        if len(verdicts) == 1 and first.verdict == second.verdict:
            return first.verdict
        return "no_worse" if verdicts <= {"better", "no_worse"} else None

    verdict = find_shared_verdict(strict, lenient)
    nothing_worse = strict.nothing_worse and lenient.nothing_worse
    failures = _find_failures(strict), _find_failures(lenient)
    same_status = strict.checks()[0].status == lenient.checks()[0].status
    agree = same_status and (verdict or nothing_worse) and not any(failures)
    if not (agree or set.intersection(*failures)):
        return strict.without_verdict(doubt)

    others = {part.name: part for part in lenient.slices}
    slices = [
        part.model_copy(
            update={"verdict": find_shared_verdict(part, others[part.name]) or "inconclusive"}
        )
        for part in strict.slices
    ]
    other_parts = lenient.name_parts()
    parts = strict.revise_parts(
        lambda part: find_shared_verdict(part, other_parts.get(part.title, part)) or "inconclusive"
    )
    is_changed = verdict != strict.verdict or failures[0] != failures[1]
    return strict.model_copy(
        update={
            "verdict": verdict or "inconclusive",
            "nothing_worse": nothing_worse,
            "slices": slices,
            **parts,
            "lenient": lenient,
            "warnings": [doubt] * is_changed + strict.warnings,
        }
    )


def _refuse_hidden_drop(strict: Comparison, lenient: Comparison) -> Comparison:
    if not _find_failures(lenient):
        return strict
    # Under these metrics, a near miss is an output that `auto` was seen to pass.
    is_tried = shorten_name(strict.metric or "") in ("exact", "normalized", "contains", "numeric")
    fix = " If their format does not matter, use --metric auto." * is_tried
    message = (
        f"near misses, which {strict.metric} marks wrong only for their format, hide a drop."
        f" {_contrast(strict, lenient)} Read them in --items items.csv.{fix}"
    )
    return strict.without_verdict(Notice("near_misses_decide", message))


def _find_failures(result: Comparison) -> set[str]:
    return {check.name for check in result.checks() if check.status == "failed"}


def _contrast(strict: Comparison, lenient: Comparison) -> str:
    def describe(result: Comparison) -> str:
        b, a = (format_score(result.scale, side.score) for side in (result.b, result.a))
        return f"{describe_standing(result)} ({b} against {a})"

    return (
        f"Counting them as wrong, {name_of(strict.b)} is {describe(strict)}; as right, it is"
        f" {describe(lenient)}."
    )
