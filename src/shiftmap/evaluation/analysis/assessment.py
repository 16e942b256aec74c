"""A scored run, and the runs before it, to the result of an evaluation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftmap.core.references import ReferenceRuns
from shiftmap.core.run import Notice, Run
from shiftmap.evaluation.analysis.baseline import Past, compare_with
from shiftmap.evaluation.analysis.diagnosis import diagnose
from shiftmap.evaluation.analysis.drift import Method
from shiftmap.evaluation.analysis.evidence import binned, evidence_of
from shiftmap.evaluation.analysis.modes import Grouping, Vectors, describe, group
from shiftmap.evaluation.analysis.pooling import choose_next_references
from shiftmap.evaluation.analysis.sample import ROUNDING, Rules, Sample, known_mean, samples_of
from shiftmap.evaluation.sections.result import AssertionResult, AssertionShift, Bin, Evaluation, Uq
from shiftmap.evaluation.sections.trend import Outcome
from shiftmap.evaluation.sections.words import quoted
from shiftmap.report.evidence import Evidence
from shiftmap.report.result import Check, Status
from shiftmap.report.wording import count, excerpt, listing, number, percent
from shiftmap.scorers.base import Scorer
from shiftmap.stats.tally import Floats

MIN_PASS_RATE = 0.8
_WORST_FIRST: tuple[Status, ...] = ("failed", "unusable", "undecided", "passed")


@dataclass(frozen=True, eq=False)
class Assessment:
    result: Evaluation
    outcome: Outcome
    grouping: Grouping
    evidence: Callable[[], Evidence]
    next_references: ReferenceRuns | None


def assess(
    run: Run,
    assertions: Sequence[Scorer],
    past: Past | None,
    method: Method,
    *,
    vectors: Vectors | None = None,
    accept: bool = False,
    recalled: Check | None = None,
) -> Assessment:
    """With `accept`, a run that is good enough by itself passes, whatever its baseline.

    `recalled` is what a comparison once found, for when it cannot be made again.
    """
    runs = [run, *(past.runs if past else [])]
    samples = samples_of(runs, Rules.of(assertions, runs))
    current, shown = samples[0], samples[:2]
    comparison, against, outgrown = (
        compare_with(past, run, samples, method) if past else (None, recalled, set[str]())
    )
    shifts = {it.name: it for it in comparison.assertions} if comparison else {}
    results = [_assertion(at, shown, shifts.get(it.name)) for at, it in enumerate(assertions)]
    own = [Check(name=it.name, status=it.status, reason=it.reason) for it in results]
    if run.info.status == "running":
        # What a part of a run shows, for better or worse, is no verdict.
        reason = "The run did not finish. Repeat it to resume."
        own, against = [Check(name="finished", status="unusable", reason=reason)], None
    accepted = accept and all(it.status == "passed" for it in own)
    if accepted and against:
        against = Check(name=against.name, status="passed", reason="Accepted as the baseline.")
    findings = [against, *own] if against else own
    status = min((it.status for it in findings), key=_WORST_FIRST.index)

    grouping = group([it.trials["output"] for it in runs[:2]], vectors)
    modes = describe(grouping, shown)
    diagnosis = None
    if past and comparison and comparison.significant:
        creep = comparison.creep
        before = past.find_run(creep.since_run_id) if creep and creep.significant else past.baseline
        diagnosis = diagnose(before, run, comparison, modes if before is past.baseline else [])
    costs, errors = run.trials["cost"], run.trials["error"].count()
    result = Evaluation(
        passed=status == "passed",
        status=status,
        accepted=accepted,
        name=run.info.source or "",
        project=run.info.project,
        version=run.info.version,
        run_id=run.info.id,
        target=run.info.target,
        simulated=run.info.simulated,
        prompts=run.trials["item"].n_unique(),
        calls=run.trials.height,
        errors=errors,
        cost=float(costs.sum()) if costs.null_count() <= errors < costs.len() else None,
        pass_rate=known_mean(current.passes_all()),
        pass_rate_bounds=_bounds(current.passes_all()),
        assertions=results,
        baseline=past.describe() if past else None,
        uq=Uq(
            baseline_comparison=comparison,
            modes=modes,
            grouped_by="wording" if vectors is None else "embedding",
        ),
        diagnosis=diagnosis,
        findings=findings,
        warnings=[*run.info.notices, *_notices(run, shown, results, accept and not accepted)],
    )
    return Assessment(
        result,
        _outcome(against, findings),
        grouping,
        lambda: evidence_of(runs[:2], shown, grouping),
        choose_next_references(run, result, past, outgrown),
    )


def _outcome(against: Check | None, findings: Sequence[Check]) -> Outcome:
    statuses = {it.status for it in findings}
    if against and against.status == "failed":
        return "regression"
    if statuses & {"unusable", "undecided"}:
        return "unusable"
    return "failed" if "failed" in statuses else "passed"


def _assertion(
    index: int, samples: Sequence[Sample], shift: AssertionShift | None
) -> AssertionResult:
    current, rules = samples[0], samples[0].rules
    assertion, passes = rules.assertions[index], current.passes[index]
    mean = known_mean(current.scores[index])
    labels, numbers = binned(index, samples)
    counts = [np.bincount(it[it >= 0], minlength=len(labels)).tolist() for it in numbers]
    figures: dict[str, Any] = {
        "name": assertion.name,
        "type": assertion.type,
        "threshold": assertion.pass_mark,
        "scale": (rules.in_own_units(index, 0), rules.in_own_units(index, 1)),
        "min_pass_rate": MIN_PASS_RATE
        if assertion.min_pass_rate is None
        else assertion.min_pass_rate,
        "pass_rate": known_mean(passes),
        "pass_rate_bounds": _bounds(passes),
        "mean": None if mean is None else rules.in_own_units(index, mean),
        "scored": int((~np.isnan(passes)).sum()),
        "errors": int(np.isnan(passes).sum()),
        "distribution": [
            Bin(label=label, current=counts[0][at], baseline=counts[1][at] if shift else None)
            for at, label in enumerate(labels)
        ],
        "baseline_comparison": shift,
    }
    unjudged = AssertionResult(**figures, status="unusable", reason="")
    status, reason = _against_floor(unjudged, assertion, current.scores[index])
    return unjudged.model_copy(update={"status": status, "reason": reason})


def _against_floor(found: AssertionResult, assertion: Scorer, scores: Floats) -> tuple[Status, str]:
    name, needed = quoted(found.name), percent(found.min_pass_rate, 0)
    lacking = (
        f"{found.errors:,} of {count(found.scored + found.errors, 'output')} got no score on {name}"
    )
    if found.pass_rate is None or found.errors > found.scored:
        return "unusable", f"{lacking}."
    if assertion.known_range is None and assertion.threshold is None and found.scale != (0, 1):
        scale = " to ".join(map(number, found.scale))
        return "unusable", f"{name} scores from {scale}, so it needs a threshold."
    if np.nanmin(scores) < -ROUNDING or np.nanmax(scores) > 1 + ROUNDING:
        return "unusable", f"Some scores of {name} lie outside its scale. Correct the scale."
    worst, best = (it >= found.min_pass_rate - ROUNDING for it in found.pass_rate_bounds)
    if worst != best:
        return "unusable", f"{lacking}, which leaves open whether its pass rate reaches {needed}."
    passing = f"{percent(found.pass_rate, 0)} of outputs pass {name}"
    return ("passed", f"{passing}.") if worst else ("failed", f"{passing}; {needed} must.")


def _bounds(passes: Floats) -> tuple[float, float]:
    worst, best = (known_mean(np.nan_to_num(passes, nan=fill)) for fill in (0, 1))
    return worst or 0.0, 1.0 if best is None else best


def _notices(
    run: Run, samples: Sequence[Sample], results: Sequence[AssertionResult], refused: bool
) -> Iterator[Notice]:
    if (errors := run.trials["error"].drop_nulls()).len():
        failed = f"{errors.len():,} of {count(run.trials.height, 'call')} failed"
        yield Notice("failed_calls", f"{failed}. The first: {excerpt(errors[0], 200)}")
    if len(samples) > 1 and (unpaired := np.setxor1d(samples[0].prompts, samples[1].prompts).size):
        message = f"Left out of the comparison: {count(unpaired, 'prompt')} that only one run has."
        yield Notice("unpaired_items", message)
    alone = [quoted(it.name) for it in results if it.scored and not it.baseline_comparison]
    if len(samples) > 1 and 0 < len(alone) < len(results):
        yield Notice("no_baseline_scores", f"The baseline has no scores for {listing(alone)}.")
    if refused:
        message = (
            "Not accepted as the baseline: only a run whose pass rates are high enough can be."
        )
        yield Notice("not_accepted", message)
