"""Ask a model many times, score its outputs, and compare them with a stored baseline's."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions, split_options
from shiftmap.core.plan import Plan
from shiftmap.core.run import Notice, Provenance
from shiftmap.core.target import Target, TargetLike
from shiftmap.core.tasks import Task
from shiftmap.evaluation.analysis.assessment import MIN_PASS_RATE
from shiftmap.evaluation.analysis.diagnosis import NAME_SETTING
from shiftmap.evaluation.embedders import resolve_embedder
from shiftmap.evaluation.lineage import Against, find_lineage
from shiftmap.evaluation.prompt_files import read_prompt_files
from shiftmap.evaluation.sections.result import Test
from shiftmap.evaluation.spec import Spec, checked, keyed, settled
from shiftmap.evaluation.tracking import Tracker, identity_of, load_earlier, method_of
from shiftmap.report.dry_run import DryRun, Sample
from shiftmap.report.gate import check_requirements
from shiftmap.report.report import Report
from shiftmap.runner.blocking import block_on
from shiftmap.runner.collect import collecting
from shiftmap.runner.estimate import estimate
from shiftmap.scorers.assertions import check_scorable
from shiftmap.scorers.measures import measuring
from shiftmap.store.evaluations import Evaluations
from shiftmap.store.store import Store, StoreLike, open_store
from shiftmap.targets.resolve import resolve_target

Prompts = str | os.PathLike[str] | Sequence[str | os.PathLike[str] | Mapping[str, Any]]
Assertions = Sequence[Mapping[str, Any] | Callable[..., Any]]


def evaluate(
    prompt: Prompts, model: TargetLike, assertions: Assertions = (), **keywords: Any
) -> Report:
    """`aevaluate`, for code that is not async. It works in a notebook too."""
    return block_on(aevaluate(prompt, model, assertions, **keywords))


async def aevaluate(
    prompt: Prompts,
    model: TargetLike,
    assertions: Assertions = (),
    *,
    runs: int = 20,
    name: str | None = None,
    project: str | None = None,
    version: str | None = None,
    compare_against: Against | None = None,
    accept: bool = False,
    system: str | None = None,
    judge: TargetLike | None = None,
    embedder: str | Callable[[list[str]], Any] | None = None,
    min_pass_rate: float = MIN_PASS_RATE,
    test: Test = "energy",
    margin: float | None = None,
    settings: Mapping[str, Any] | None = None,
    store: StoreLike = None,
    **keywords: Any,
) -> Report:
    """Ask `model` each prompt `runs` times. `result.passed` is the verdict.

    `model` and `judge` are each a target string, such as "openai:MODEL", or a function from text
    to text. `compare_against` is a version, a pin, a run's id or an exported baseline; without it
    the baseline is the pinned run, or else the latest that passed. Other keywords are the model's
    `temperature`, `max_tokens` and `base_url`, and the runner's options, such as `concurrency`.
    """
    options, policy = split_options(keywords, also_known=tuple(aevaluate.__kwdefaults__ or ()))
    options.refuse_unused(Task.EVALUATION)
    policy.refuse_unused(Task.EVALUATION)

    given: dict[str, Any] = {
        "prompt": read_prompt_files(prompt),
        "assertions": assertions,
        "runs": options.repeats or runs,
        "system": system,
    }
    given |= {"name": name, "project": project, "version": version, "accept": accept}
    given |= {"min_pass_rate": min_pass_rate, "test": test, "margin": margin}
    target = resolve_target(model, {**(settings or {}), **options.target_settings})
    job = Job(checked(Spec, given), target, compare_against or options.against, judge, embedder)
    return await run_job(job, open_store(store), options, policy)


@dataclass(frozen=True)
class Job:
    spec: Spec
    target: Target
    against: Against | None = None
    judge: TargetLike | None = None
    embedder: str | Callable[[list[str]], Any] | None = None

    def plan(self, name: str) -> Plan:
        spec = self.spec
        if any(not (it.input or "").strip() for it in spec.prompt):
            raise Error(
                "a prompt is blank", code="invalid_spec", fix="give each its text, as `input`"
            )
        info = Provenance(
            self.target.info.label,
            "evaluation",
            source=name,
            project=spec.project,
            version=spec.version,
            # Part of the fingerprint, so that one evaluation never resumes another's run.
            settings={NAME_SETTING: name},
            prompt=spec.prompt[0].input if len(spec.prompt) == 1 else None,
            system=spec.system,
        )
        trials = keyed(spec.prompt, spec.runs)
        return Plan(info, trials.with_columns(system=pl.lit(spec.system, pl.String)))


async def run_job(job: Job, store: Store, options: RunOptions, policy: Policy) -> Report:
    spec = job.spec
    check_requirements(policy.require)
    if options.dry_run:
        return Report(_describe(job), policy=policy)
    assertions = settled(spec.assertions, spec.min_pass_rate)
    identity = identity_of(spec, assertions, keyed(spec.prompt), job.target.info.name)
    plan = job.plan(identity.name)
    for assertion in assertions:
        check_scorable(assertion, plan.trials["expected"])
    evaluations = Evaluations(store, spec.project)
    earlier = load_earlier(evaluations, find_lineage(evaluations, identity, job.against))
    embedder = resolve_embedder(job.embedder) if job.embedder else None
    # A run that has had its verdict is never resumed: its answers are not today's.
    spared = (*evaluations.resumable(identity.name), *(it.info.id or 0 for it in earlier.runs))

    async with measuring(assertions, job.judge, options) as (measures, judge):
        method = method_of(spec, policy)
        tracker = Tracker(identity, measures, method, earlier, evaluations, spec.accept, embedder)
        options = options.updated(baselines=spared)
        async with collecting(plan, [job.target], store, options) as (run,):
            if judge:
                judge.charge([run])
            judged = await tracker.assess(run)
    tracker.keep(judged)
    return tracker.report(judged, policy)


def _describe(job: Job) -> DryRun:
    spec = job.spec
    plan = job.plan(spec.name or "")
    judged = sum(it.type == "semantic" for it in settled(spec.assertions, spec.min_pass_rate))
    more = f"A judge would add up to {judged * plan.most_calls:,} calls, which are not priced here."
    return DryRun(
        runs=[estimate(plan, job.target)],
        samples=[Sample(label=plan.info.label, system=spec.system, input=plan.trials["input"][0])],
        warnings=[Notice("judge_calls", more)] if judged and job.judge else [],
    )
