"""Running a dataset, and reporting on its runs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from shiftmap.comparison.datasets.sections import NOTHING_TO_GATE
from shiftmap.comparison.datasets.summary import summarise
from shiftmap.comparison.early_stop.prior_runs import Archive
from shiftmap.comparison.early_stop.procedure import EarlyStop, Question
from shiftmap.comparison.run_refs import versions_in_labels
from shiftmap.comparison.scale import find_scale
from shiftmap.core.direction import with_direction
from shiftmap.core.errors import Error
from shiftmap.core.options import METRICS, Policy, RunOptions
from shiftmap.core.plan import Plan
from shiftmap.core.run import Run, ScorerKey
from shiftmap.core.schema import SCORES, TRIALS, with_missing
from shiftmap.core.target import Target
from shiftmap.readers.pairing import aligned
from shiftmap.readers.versions import with_reason
from shiftmap.report.dry_run import DryRun, Sample
from shiftmap.report.report import Report
from shiftmap.runner.collect import collecting
from shiftmap.runner.estimate import estimate
from shiftmap.runner.progress import Progress
from shiftmap.scorers.batches import with_lists_read_alike
from shiftmap.scorers.metric import scorer_of, with_scores
from shiftmap.scorers.score import score
from shiftmap.scorers.selection import scored
from shiftmap.store.store import Store

Version = tuple[Plan, Target]


async def run_dataset(
    versions: Sequence[Version],
    store: Store,
    options: RunOptions,
    policy: Policy,
    baseline: Run | None,
) -> Report:
    plans, targets = zip(*versions, strict=True)
    _rehearse(plans, policy, baseline)
    scorer = scorer_of(policy)
    question = _question(versions, store, options, policy, baseline, scorer)
    if policy.gate and not (policy.require or baseline or len(versions) > 1):
        Progress(shown=options.progress).say(f"--gate cannot pass: {NOTHING_TO_GATE}.")
    if baseline:
        baseline = _scored_and_kept(baseline, policy, scorer, store)
    early = EarlyStop(replace(question, baseline=baseline)) if options.stop_early else None
    asking = early.collecting() if early else collecting(plans, targets, store, options)
    async with asking as runs:
        runs = [with_scores(run, policy, scorer, store) for run in runs]
        runs = with_lists_read_alike([*runs, *filter(None, [baseline])])[: len(runs)]
        for run in runs:
            store.add_scores(run, scorer, *run.scores.values(), as_default=True)
        return _report(early.recorded(runs) if early else runs, policy, baseline)


def describe_dataset(
    versions: Sequence[Version],
    store: Store,
    options: RunOptions,
    policy: Policy,
    baseline: Run | None,
) -> Report:
    _rehearse([plan for plan, _ in versions], policy, baseline)
    question = _question(versions, store, options, policy, baseline, scorer_of(policy))
    samples: dict[tuple[str | None, str], Sample] = {}
    for plan, _ in versions:
        system, text = plan.trials.select("system", "input").row(0)
        samples.setdefault((system, text), Sample(label=plan.info.label, system=system, input=text))
    result = DryRun(
        runs=[estimate(plan, target, plan.info.label) for plan, target in versions],
        samples=list(samples.values()),
        outlook=question.outlook(),
        warnings=list(dict.fromkeys(it for plan, _ in versions for it in plan.info.notices)),
    )
    return Report(result, None, policy)


def report_on(runs: Sequence[Run], store: Store, policy: Policy, baseline: Run | None) -> Report:
    """Stored runs, under the scores that they share unless the policy asks for others."""
    everyone = [baseline, *runs] if baseline else list(runs)
    if (policy.rescores and not policy.scorer) or any(run.trials.is_empty() for run in everyone):
        scorer = scorer_of(policy)
        everyone = [_scored_and_kept(run, policy, scorer, store) for run in everyone]
    else:
        everyone = scored(everyone, policy)
    return _report(everyone[-len(runs) :], policy, everyone[0] if baseline else None)


def _question(
    versions: Sequence[Version],
    store: Store,
    options: RunOptions,
    policy: Policy,
    baseline: Run | None,
    scorer: ScorerKey,
) -> Question:
    # Decided before any call is paid for, and for the test that may stop the run early.
    policy = with_direction(policy, [replace(versions[0][0].info, scorer=scorer.name)])
    archive = Archive(_unanswered(versions[0][0]), store, policy, scorer)
    question = Question(versions, baseline, archive, options)
    if options.stop_early:
        question.check()
    return question


def _scored_and_kept(run: Run, policy: Policy, scorer: ScorerKey, store: Store) -> Run:
    run = with_scores(run, policy, scorer, store)
    if run.info.id and run.text is None:
        with suppress(Error):  # a store that may only be read can still be reported on
            store.add_scores(run, scorer, *run.scores.values())
    return run


def _report(runs: Sequence[Run], policy: Policy, baseline: Run | None) -> Report:
    if baseline:
        baseline = with_reason(baseline, "--against names it")
        baseline, *runs = versions_in_labels(aligned(with_lists_read_alike([baseline, *runs])))
    else:
        runs = versions_in_labels(aligned(with_lists_read_alike(runs)))
    return Report(*summarise(runs, policy, baseline), policy)


def _rehearse(plans: Sequence[Plan], policy: Policy, baseline: Run | None) -> None:
    """Raise now what would otherwise be raised after the calls were paid for."""
    if policy.scorer:
        raise Error("new answers have no scores for --scorer to choose from", fix="use --metric")
    runs = [_unanswered(plan) for plan in plans]
    score(runs[0].trials.head(1), policy)  # loads the metric; with no output, nothing calls it
    if baseline:
        _check_baseline(baseline, runs[0])
    own = (policy.metric or "auto") not in METRICS
    if not own:
        find_scale([pl.Series([0.0, 1.0])], policy)
    if policy.require:
        # A user's function may give graded scores, which no requirement need be a share of.
        low, high = policy.scale or (0, 1)
        stand_ins = [runs[0], *runs] if baseline else runs
        value = (low + high) / 2 if own else high
        _report([_first_scored(run, value) for run in stand_ins], policy, None)


def _unanswered(plan: Plan) -> Run:
    trials = with_missing(plan.trials.drop("system", "history"), TRIALS)
    return Run(plan.info, trials)


def _first_scored(run: Run, value: float) -> Run:
    scores = with_missing(pl.DataFrame({"value": [float(value)]}), SCORES)
    trial = run.trials.head(1).with_columns(output=pl.lit("?"))
    return Run(replace(run.info, scorer="rehearsal"), trial, {"rehearsal": scores})


def _check_baseline(baseline: Run, planned: Run) -> None:
    baseline, planned = aligned([baseline, planned])
    if not planned.trials["item"].is_in(baseline.trials["item"].implode()).any():
        raise Error(
            f"the baseline, {baseline.label}, has none of this dataset's items",
            code="no_shared_items",
            place=baseline.info.source,
            fix="give --against a run of the same dataset",
        )
