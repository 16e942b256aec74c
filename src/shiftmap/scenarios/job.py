"""What a model's answers depend on: the map."""

import json
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

import polars as pl

from shiftmap.comparison.run_refs import versions_in_labels
from shiftmap.core.errors import Error
from shiftmap.core.options import ALPHA, Policy, RunOptions
from shiftmap.core.plan import Plan
from shiftmap.core.run import Notice, Run, ScorerKey
from shiftmap.core.schema import TRIALS, tag_column, with_missing
from shiftmap.core.target import Target, TargetLike
from shiftmap.report.report import Report
from shiftmap.runner.collect import collecting
from shiftmap.runner.estimate import estimate
from shiftmap.scenarios.analysis.map import map_of
from shiftmap.scenarios.judge import definition, judged_scores
from shiftmap.scenarios.plans import Reading, plan_map, stored_reading
from shiftmap.scenarios.sections.preview import MapPreview, PlannedAxis
from shiftmap.scenarios.sections.scorecard import Variant
from shiftmap.scenarios.spec.design import CELL, lines, role
from shiftmap.scenarios.spec.parts import Answer
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scorers.judges import Judge, ready_judge
from shiftmap.scorers.metric import scorer_of, with_scores
from shiftmap.stats.shifts import smallest_p
from shiftmap.store.store import Store
from shiftmap.targets.simulated.models import in_form

_SCORER = "scenario"


async def run_scenario(
    source: Scenario | Plan,
    targets: Sequence[Target],
    store: Store,
    options: RunOptions,
    policy: Policy,
    against: Run | None = None,
) -> Report:
    """`source` is a scenario, or a dataset's plan to perturb."""
    plan, reading = plan_map(source, options, policy)
    given = _judge_for(reading, targets, options)
    baseline = [_stored(against, policy, store)] if against else []
    _rehearse(plan, reading, len(targets), baseline, policy)
    asked = [in_form(target, reading.form(policy)) for target in targets]
    async with AsyncExitStack() as stack:
        judge = await stack.enter_async_context(ready_judge(given, options)) if given else None
        runs = await stack.enter_async_context(collecting(plan, asked, store, options))
        if judge:
            judge.charge(runs)
        if answer := reading.answer:
            # So that another judge or tolerance never looks like a change in the model.
            alike = [run for run, own in baseline if _reads_alike(own.answer, answer, judge)]
            scored = await _scored([*runs, *alike], reading, judge, store, policy)
            runs = scored[: len(runs)]
            baseline = [(scored[-1], own) for _, own in baseline] if alike else baseline
            keys = answer.model_dump(mode="json", exclude={"correct"})
            scorer = ScorerKey(_SCORER, json.dumps([keys, judge and definition(answer, judge)]))
        else:
            scorer = scorer_of(policy)
            runs = [with_scores(run, policy, scorer, store) for run in runs]
        # The judge waits until every run has finished.
        if not judge or all(run.info.status != "running" for run in runs):
            for run in runs:
                store.add_scores(run, scorer, *run.scores.values(), as_default=True)
        return _report([(_in_context(run, plan.trials), reading) for run in runs], baseline, policy)


def map_runs(runs: Sequence[Run], policy: Policy, against: Run | None = None) -> Report:
    """Stored runs, under their stored scores unless the policy says how to read outputs."""
    baseline = [_stored(against, policy)] if against else []
    return _report([_stored(run, policy) for run in runs], baseline, policy)


def describe_scenario(
    source: Scenario | Plan, targets: Sequence[Target], options: RunOptions, policy: Policy
) -> Report:
    plan, reading = plan_map(source, options, policy)
    _rehearse(plan, reading, max(len(targets), 1), [], policy)
    design, prompts = reading.design, plan.trials.filter(repeat=0)
    axes, shown = [], [0]
    for axis in design.axes:
        table = lines(prompts, design.axes, axis)
        axes.append(
            PlannedAxis(name=axis.name, kind=axis.kind, role=role(table), levels=axis.levels)
        )
        shown += table.filter(line=table["line"][0])["cell"].tail(1).to_list()
    notices = list(plan.info.notices)
    cases = prompts["item"].n_unique()
    if design.first + design.more < 2 or smallest_p(cases, design.first, design.more) > ALPHA:
        message = "These cases and repeats may be too few for any shift to show."
        notices.append(Notice("no_power", message))
    if reading.answer and reading.answer.judge:
        message = "The judge is asked once for each distinct output, on top of these calls."
        notices.append(Notice("judge_calls", message))
    samples = prompts[list(dict.fromkeys(shown))].select(*Variant.model_fields)
    result = MapPreview(
        scenario=design.name,
        cases=cases,
        prompts=prompts.height,
        fewest_calls=plan.trials.height,
        most_calls=plan.most_calls,
        axes=axes,
        groups=sorted(prompts[tag_column(design.group)].drop_nulls().unique())
        if design.group
        else [],
        samples=[Variant(**row) for row in samples.iter_rows(named=True)],
        runs=[estimate(plan, target) for target in targets],
        warnings=notices,
    )
    return Report(result, None, policy)


async def _scored(
    runs: Sequence[Run], reading: Reading, judge: Judge | None, store: Store, policy: Policy
) -> list[Run]:
    if judge and reading.answer:
        return list(map(_with, runs, await judged_scores(runs, reading.answer, judge, store)))
    return [_with(run, reading.scores(run.trials, policy)) for run in runs]


def _reads_alike(old: Answer | None, new: Answer, judge: Judge | None) -> bool:
    """Outputs that were written for the old answer can be read as the new one is."""
    form = {"field", "extract", "choices", "type"}
    return (
        old is not None
        and old.model_dump(include=form) == new.model_dump(include=form)
        and bool(old.judge) == bool(judge)
    )


def _with(run: Run, scores: pl.DataFrame) -> Run:
    return Run(replace(run.info, scorer=_SCORER), run.trials, {_SCORER: scores})


def _in_context(run: Run, prompts: pl.DataFrame) -> Run:
    """With the system prompt and earlier turns, which the store keeps only as the spec."""
    context = prompts.select(*CELL, "system", "history").unique(CELL)
    trials = run.trials.drop("system", "history", strict=False)
    return replace(run, trials=trials.join(context, on=CELL, how="left", maintain_order="left"))


def _stored(run: Run, policy: Policy, store: Store | None = None) -> tuple[Run, Reading]:
    """With `store`, a dataset's baseline is scored as the new answers will be."""
    reading = stored_reading(run.info, policy)
    if reading.scenario and (reading.scenario.system or reading.scenario.turns):
        # A stored run opens even if its spec fails today's checks: its figures need no prompts.
        with suppress(Error):
            run = _in_context(run, reading.scenario.prompts())
    if store and reading.answer is None:
        return with_scores(run, policy, scorer_of(policy), store), reading
    if run.info.scorer in run.scores and not policy.rescores:
        return run, reading
    if reading.answer and reading.answer.judge:
        fix = "run its command again, which goes on from there"
        raise Error(f"the outputs of run {run.info.id} have not been judged", fix=fix)
    return _with(run, reading.scores(run.trials, policy)), reading


def _report(
    mapped: Sequence[tuple[Run, Reading]], baseline: Sequence[tuple[Run, Reading]], policy: Policy
) -> Report:
    everyone = [*baseline, *mapped]
    runs = versions_in_labels([run for run, _ in everyone])
    designed = [(run, reading.design) for run, (_, reading) in zip(runs, everyone, strict=True)]
    return Report(*map_of(designed, policy, baseline=bool(baseline)), policy)


def _judge_for(
    reading: Reading, targets: Sequence[Target], options: RunOptions
) -> TargetLike | None:
    wanted = reading.answer and reading.answer.judge
    if options.judge and not wanted:
        fix = "write the judge's question under `answer` as `judge:`, or leave out --judge"
        raise Error("this scenario has nothing to ask a judge", code="invalid_option", fix=fix)
    # A simulated model answers with the label itself.
    if wanted and not options.judge and not all(it.info.simulated for it in targets):
        raise Error("this scenario's answers need a judge", fix="add --judge openai:MODEL")
    judge: TargetLike | None = options.judge
    return judge


def _rehearse(
    plan: Plan,
    reading: Reading,
    targets: int,
    baseline: Sequence[tuple[Run, Reading]],
    policy: Policy,
) -> None:
    """Raise now what would otherwise be raised after the calls were paid for."""
    for run, _ in baseline:
        if plan.trials.join(run.trials, on=CELL, how="semi").is_empty():
            raise Error(
                f"the baseline, {run.label}, has none of these cases and variants",
                code="no_shared_items",
                fix="give --against a run with the same slots, axes and seed",
            )
    if policy.require or policy.by:
        trial = with_missing(plan.trials.head(1), TRIALS).with_columns(output=pl.lit(""))
        # A user's metric may cost money, and any score will do here.
        run = _with(Run(plan.info, trial), reading.scores(trial, Policy()))
        _report([(run, reading)] * (targets + len(baseline)), [], policy)
