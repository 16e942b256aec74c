"""From a scored run, and the runs before it, to the result of an evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shiftmap.comparison.readings.lenient import count_flagged, describe_unsure, forgive
from shiftmap.core.data_quality import too_many_failed
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import Flag
from shiftmap.evaluation.analysis.baseline import BaselineTest
from shiftmap.evaluation.analysis.diagnosis import diagnose
from shiftmap.evaluation.analysis.drift import DriftMethod
from shiftmap.evaluation.analysis.earlier import EarlierRuns, choose_next_references
from shiftmap.evaluation.analysis.evidence import bin_scores, build_evidence
from shiftmap.evaluation.analysis.modes import ModeGrouping, Vectors, group_outputs, summarize_modes
from shiftmap.evaluation.analysis.sample import (
    ROUNDING,
    ScoreSample,
    build_samples,
    have_same_scores,
    mean_of_known,
)
from shiftmap.evaluation.findings import AssertionResult, AssertionShift, ScoreBin, Uq
from shiftmap.evaluation.result import Evaluation
from shiftmap.evaluation.sections.words import quote
from shiftmap.report.evidence import Evidence
from shiftmap.report.result import Check, Status
from shiftmap.report.wording import count, excerpt, listing, number, percent
from shiftmap.scorers.base import Scorer
from shiftmap.stats.pass_k import list_pass_chances
from shiftmap.stats.tally import Floats, Integers
from shiftmap.store.evaluation_record import ReferenceRuns, RunOutcome

MIN_PASS_RATE = 0.8
_WORST_FIRST: tuple[Status, ...] = ("failed", "unusable", "undecided", "passed")


@dataclass(frozen=True, eq=False)
class Assessment:
    """An evaluation's result, and what is needed to store it and to show its outputs."""

    result: Evaluation
    outcome: RunOutcome
    runs: Sequence[Run]  # this one, then the earlier ones, with today's ids and scores
    samples: Sequence[ScoreSample]  # of each of `runs`
    grouping: ModeGrouping
    references: ReferenceRuns  # those that the verdict rests on
    next_references: ReferenceRuns | None

    def build_evidence(self) -> Evidence:
        sides = list(zip(self.runs, self.samples, strict=True))
        pooled = [side for side in sides[2:] if side[0].info.id in self.references.pooled]
        return build_evidence([*sides[:2], *pooled], self.grouping)


def assess(
    run: Run,
    assertions: Sequence[Scorer],
    earlier: EarlierRuns | None,
    method: DriftMethod,
    *,
    vectors: Vectors | None = None,
    accept: bool = False,
    recalled: Check | None = None,
) -> Assessment:
    """Judge a scored run by its pass rates, and against the earlier runs.

    With `accept`, a run that is good enough by itself passes, whatever its baseline. `recalled` is
    what a comparison once found, for when it cannot be made again.
    """
    earlier = earlier and _discount_repeat(run, earlier, assertions)
    runs = [run, *(earlier.runs if earlier else [])]
    samples = build_samples(runs, assertions)
    shown, passes = samples[:2], samples[0].passes_all()
    test = BaselineTest(run, earlier, samples, method) if earlier else None
    comparison, against = (test.comparison, test.decide()) if test else (None, recalled)
    shifts = {shift.name: shift for shift in comparison.assertions} if comparison else {}
    results = [
        _assess_assertion(assertion, index, shown, shifts.get(assertion.name))
        for index, assertion in enumerate(assertions)
    ]
    bounds, lenient = _bounds_of(passes), None
    if count_flagged(runs, Flag.UNSURE):
        forgiven = [forgive(side, Flag.UNSURE) for side in runs]
        forgiven_earlier = earlier and replace(earlier, runs=forgiven[1:])
        lenient = assess(forgiven[0], assertions, forgiven_earlier, method).result
        bounds = bounds[0], lenient.pass_rate_bounds[1]
        results = [
            _hold_pass_rate(run, *pair) for pair in zip(results, lenient.assertions, strict=True)
        ]
        if test and against and against.status != lenient.findings[0].status:
            reason = describe_unsure(runs, "this is a regression")
            against = Check(name=against.name, status="unusable", reason=reason)
    checks = [Check(name=part.name, status=part.status, reason=part.reason) for part in results]
    if run.info.status == "running":
        # What a part of a run shows, for better or worse, is no verdict.
        reason = "The run did not finish. Repeat it to resume."
        checks, against = [Check(name="finished", status="unusable", reason=reason)], None
    accepted = accept and all(check.status == "passed" for check in checks)
    if accepted and against:
        against = Check(name=against.name, status="passed", reason="Accepted as the baseline.")
    findings = [against, *checks] if against else checks
    status = min((check.status for check in findings), key=_WORST_FIRST.index)

    grouping = group_outputs([side.trials["output"] for side in runs[:2]], vectors)
    modes = summarize_modes(grouping, shown)
    diagnosis = None
    if earlier and comparison and comparison.significant:
        creep, baseline = comparison.creep, earlier.baseline
        before = earlier.find_run(creep.since_run_id) if creep and creep.significant else baseline
        diagnosis = diagnose(before, run, comparison, modes if before is baseline else [])
    costs, errors = run.trials["cost"], run.trials["error"].count()
    grouped_by = "wording" if vectors is None else "embedding"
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
        pass_rate=mean_of_known(passes),
        pass_rate_bounds=bounds,
        pass_k=_estimate_pass_k(samples[0].prompts, passes),
        assertions=results,
        baseline=earlier.describe_baseline() if earlier else None,
        uq=Uq(baseline_comparison=comparison, modes=modes, grouped_by=grouped_by),
        diagnosis=diagnosis,
        findings=findings,
        lenient=lenient,
        warnings=[*run.info.notices, *_warn(run, shown, results, accept and not accepted)],
    )
    references = earlier.references if earlier else ReferenceRuns()
    handed_on = choose_next_references(run, result, earlier, test.outgrown if test else ())
    outcome = _outcome_of(against, findings)
    return Assessment(result, outcome, runs, samples, grouping, references, handed_on)


def _discount_repeat(run: Run, earlier: EarlierRuns, assertions: Sequence[Scorer]) -> EarlierRuns:
    """Judge a repeat of the last run's scores as that run was: they are no new evidence."""
    if earlier.recent_before_last is not None:
        last = earlier.find_run(earlier.references.recent[-1])
        # Most runs differ at the first assertion already.
        tried = assertions[:1], assertions
        if all(have_same_scores(*build_samples([run, last], some)) for some in tried):
            references = replace(earlier.references, recent=earlier.recent_before_last)
            return replace(earlier, references=references, last_regressed=False)
    return earlier


def _estimate_pass_k(prompts: Integers, passes: Floats) -> list[float]:
    tries, right = (np.bincount(prompts, own).astype(np.intp) for own in (passes >= 0, passes == 1))
    return [mean_of_known(chances) or 0 for chances in list_pass_chances(tries, right)]


def _outcome_of(against: Check | None, findings: Sequence[Check]) -> RunOutcome:
    statuses = {check.status for check in findings}
    if against and against.status == "failed":
        return "regression"
    if statuses & {"unusable", "undecided"}:
        return "unusable"
    return "failed" if "failed" in statuses else "passed"


def _assess_assertion(
    assertion: Scorer, index: int, samples: Sequence[ScoreSample], shift: AssertionShift | None
) -> AssertionResult:
    current = samples[0]
    rule, scores, passes = current.rules[index], current.scores[index], current.passes[index]
    labels, bins = bin_scores(index, samples)
    counts = [np.bincount(side[side >= 0], minlength=len(labels)).tolist() for side in bins]
    figures = AssertionResult(
        name=assertion.name,
        type=assertion.type,
        threshold=assertion.pass_mark,
        scale=(rule.unscale(0), rule.unscale(1)),
        min_pass_rate=MIN_PASS_RATE if assertion.min_pass_rate is None else assertion.min_pass_rate,
        pass_rate=mean_of_known(passes),
        pass_rate_bounds=_bounds_of(passes),
        mean=rule.mean_of(scores),
        scored=int((~np.isnan(passes)).sum()),
        errors=int(np.isnan(passes).sum()),
        status="unusable",
        reason="",
        distribution=[
            ScoreBin(label=label, current=counts[0][at], baseline=counts[1][at] if shift else None)
            for at, label in enumerate(labels)
        ],
        baseline_comparison=shift,
    )
    status, reason = _check_pass_rate(figures, assertion, scores)
    return figures.model_copy(update={"status": status, "reason": reason})


def _check_pass_rate(
    figures: AssertionResult, assertion: Scorer, scores: Floats
) -> tuple[Status, str]:
    name, needed = quote(figures.name), percent(figures.min_pass_rate, 0)
    lacking = f"{figures.errors:,} of {count(scores.size, 'output')} got no score on {name}"
    if figures.pass_rate is None or too_many_failed(figures.errors, scores.size):
        return "unusable", f"{lacking}."
    if assertion.known_range is None and assertion.threshold is None and figures.scale != (0, 1):
        scale = " to ".join(map(number, figures.scale))
        return "unusable", f"{name} scores from {scale}, so it needs a threshold."
    if np.nanmin(scores) < -ROUNDING or np.nanmax(scores) > 1 + ROUNDING:
        return "unusable", f"Some scores of {name} lie outside its scale. Correct the scale."
    worst, best = (bound >= figures.min_pass_rate - ROUNDING for bound in figures.pass_rate_bounds)
    if worst != best:
        return "unusable", f"{lacking}, which leaves open whether its pass rate reaches {needed}."
    passing = f"{percent(figures.pass_rate, 0)} of outputs pass {name}"
    return ("passed", f"{passing}.") if worst else ("failed", f"{passing}; {needed} must.")


def _hold_pass_rate(run: Run, strict: AssertionResult, lenient: AssertionResult) -> AssertionResult:
    """Widen an assertion's pass rate by its unsure outputs, and let them decide nothing."""
    bounds = strict.pass_rate_bounds[0], lenient.pass_rate_bounds[1]
    held = strict.model_copy(update={"pass_rate_bounds": bounds})
    if strict.status in (lenient.status, "unusable"):
        return held
    question = f"{quote(strict.name)} passes {percent(strict.min_pass_rate, 0)} of the time"
    return held.model_copy(
        update={"status": "unusable", "reason": describe_unsure([run], question)}
    )


def _bounds_of(passes: Floats) -> tuple[float, float]:
    """The pass rate if every unscored output failed, and if every one passed."""
    worst, best = (mean_of_known(np.nan_to_num(passes, nan=fill)) for fill in (0, 1))
    return worst or 0.0, 1.0 if best is None else best


def _warn(
    run: Run, samples: Sequence[ScoreSample], results: Sequence[AssertionResult], refused: bool
) -> Iterator[Notice]:
    if (errors := run.trials["error"].drop_nulls()).len():
        failed = f"{errors.len():,} of {count(run.trials.height, 'call')} failed"
        yield Notice("failed_calls", f"{failed}. The first: {excerpt(errors[0], 200)}")
    if len(samples) > 1 and (unpaired := np.setxor1d(samples[0].prompts, samples[1].prompts).size):
        message = f"Left out of the comparison: {count(unpaired, 'prompt')} that only one run has."
        yield Notice("unpaired_items", message)
    alone = [quote(part.name) for part in results if part.scored and not part.baseline_comparison]
    if len(samples) > 1 and 0 < len(alone) < len(results):
        yield Notice("no_baseline_scores", f"The baseline has no scores for {listing(alone)}.")
    if refused:
        reason = "only a run whose pass rates are high enough can be"
        yield Notice("not_accepted", f"Not accepted as the baseline: {reason}.")
