"""Ask a model many times, score its outputs, and compare them with a stored baseline's."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions, split_options
from shiftmap.core.run import Plan, Provenance, Run
from shiftmap.core.target import Target, TargetLike
from shiftmap.core.tasks import Task
from shiftmap.evaluation.analysis.assessment import MIN_PASS_RATE, assess
from shiftmap.evaluation.analysis.diagnosis import NAME_SETTING
from shiftmap.evaluation.analysis.earlier import align_prompts
from shiftmap.evaluation.lineage import BaselineRef, Lineage
from shiftmap.evaluation.spec import (
    EvaluationSpec,
    build_trials,
    digest_of,
    read_prompt_files,
    validate,
)
from shiftmap.evaluation.tracking import Tracker
from shiftmap.pipeline import Job, execute, unanswered_run
from shiftmap.readers.tables.offered_tools import read_one_tool_list
from shiftmap.report.dry_run import DryRun
from shiftmap.report.report import Report
from shiftmap.runner.blocking import block_on
from shiftmap.scorers.embedding.embedders import EmbedderLike, resolve_embedder
from shiftmap.scorers.local import names_local_model
from shiftmap.scorers.score_runs import score_runs
from shiftmap.store.evaluation_record import DriftTest
from shiftmap.store.evaluations import Evaluations
from shiftmap.store.store import Store, StoreLike, open_store
from shiftmap.targets.resolve import resolve_target

Prompts = str | os.PathLike[str] | Sequence[str | os.PathLike[str] | Mapping[str, Any]]
Assertions = Sequence[Mapping[str, Any] | Callable[..., Any]]


def evaluate(
    prompt: Prompts, model: TargetLike, assertions: Assertions = (), **keywords: Any
) -> Report:
    """Run an evaluation, as `aevaluate` does, from code that is not async or from a notebook."""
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
    compare_against: BaselineRef | None = None,
    accept: bool = False,
    system: str | None = None,
    judge: TargetLike | None = None,
    embedder: EmbedderLike | None = None,
    min_pass_rate: float = MIN_PASS_RATE,
    test: DriftTest = "energy",
    margin: float | None = None,
    settings: Mapping[str, Any] | None = None,
    store: StoreLike = None,
    **keywords: Any,
) -> Report:
    """Ask `model` each prompt `runs` times. `result.passed` is the verdict.

    `model` and `judge` are each a target string, such as "openai:MODEL", or a function from text
    to text. `compare_against` is a version, a pin, a run's id or an exported baseline; without it
    the baseline is the pinned run, or else the latest that passed. Other keywords are the model's
    `temperature`, `max_tokens` and `base_url`, and the runner's options, such as `tools`.
    """
    options, policy = split_options(keywords, also_known=tuple(aevaluate.__kwdefaults__ or ()))
    options.refuse_unused(Task.EVALUATION)
    policy.refuse_unused(Task.EVALUATION)

    keys = {"prompt": read_prompt_files(prompt), "system": system, "runs": options.repeats or runs}
    keys |= {"name": name, "project": project, "version": version, "assertions": assertions}
    keys |= {"min_pass_rate": min_pass_rate, "test": test, "margin": margin, "accept": accept}
    target = resolve_target(model, {**(settings or {}), **options.target_settings})
    options = options.updated(judge=judge, against=compare_against or options.against)
    spec = validate(EvaluationSpec, keys)
    return await execute(EvaluationJob(spec, target, embedder, open_store(store), options, policy))


class EvaluationJob(Job):
    """Ask one model an evaluation's prompts, and judge its scores against the stored baseline."""

    scores_in_thread = True  # so that `aevaluate` never holds up its caller's loop

    def __init__(
        self,
        spec: EvaluationSpec,
        target: Target,
        embedder: EmbedderLike | None,
        store: Store,
        options: RunOptions,
        policy: Policy,
    ) -> None:
        super().__init__(store, options, policy)
        if any(not (prompt.input or "").strip() for prompt in spec.prompt):
            fix = "give each its text, as `input`"
            raise Error("a prompt is blank", code="invalid_spec", fix=fix)
        self._spec, self._embedder, self._method = spec, embedder, spec.choose_method(policy)
        self.scorers = spec.name_assertions(spec.assertions)
        self._identity = spec.identify(self.scorers, build_trials(spec.prompt), target.info.name)
        tools = read_one_tool_list(options.tools)
        # So that a shift's diagnosis can say that the tools changed.
        offered = {"tools": digest_of([tools])[:8]} if tools else {}
        info = Provenance(
            target.info.label,
            "evaluation",
            source=self._identity.name,
            project=spec.project,
            version=spec.version,
            # Part of the fingerprint, so that one evaluation never resumes another's run.
            settings={NAME_SETTING: self._identity.name, **offered},
            prompt=spec.prompt[0].input if len(spec.prompt) == 1 else None,
            system=spec.system,
        )
        trials = build_trials(spec.prompt, spec.runs).with_columns(
            tools=pl.lit(tools, pl.String), system=pl.lit(spec.system, pl.String)
        )
        self.versions = [(Plan(info, trials), target)]
        for assertion in self.scorers:
            assertion.check_expected(trials["expected"])

    def rehearse(self, stand_ins: Sequence[Run]) -> None:
        assessment = assess(stand_ins[0], self.scorers, None, self._method)
        Report(assessment.result, policy=self.policy)

    def preview(self, dry_run: DryRun) -> DryRun:
        against = self.options.against
        if not self.options.judge or names_local_model(self.options.judge):
            return dry_run
        judged = [each.prepared(self.context) for each in self.scorers if each.uses_judge]
        lineage = Lineage(Evaluations(self.store, self._spec.project), self._identity)
        # Finding a baseline from outside the store would copy it in.
        if judged and (outside := lineage.read_outside(against)):
            run = align_prompts(outside.run, self.versions[0][0].trials)
            for each in judged:
                if each.definition not in outside.definitions.values():
                    score_runs([run], [each], self.context)
        elif judged and (earlier := lineage.find_earlier_runs(against)):
            score_runs(earlier.runs, judged, self.context)  # a new judge grades these too
        return self.with_judges_estimate(dry_run, judged, has_baseline=True)

    def prepare(self) -> None:
        lineage = Lineage(Evaluations(self.store, self._spec.project), self._identity)
        earlier = lineage.find_earlier_runs(self.options.against)
        # A run that has had its verdict is never resumed: its answers are not today's.
        judged = lineage.evaluations.find_resumable(self._identity.name)
        self.baseline_ids = judged + ([run.info.id or 0 for run in earlier.runs] if earlier else [])
        assertions = [assertion.prepared(self.context) for assertion in self.scorers]
        self.context.values_only = True
        unanswered = unanswered_run(self.versions[0][0]).trials.head(1)
        for assertion in assertions:  # with no output nothing is called, but a signature is checked
            assertion.score_sides([unanswered], self.context)
        self._tracker = Tracker(
            assertions,
            self._method,
            earlier,
            lineage,
            self.context,
            self._spec.accept,
            resolve_embedder(self._embedder) if self._embedder else None,
        )

    def analyse(self, runs: Sequence[Run]) -> Report:
        self._assessment = self._tracker.assess(runs[0])
        return Report(self._assessment.result)

    def finish(self, report: Report) -> Report:
        self._tracker.keep(self._assessment)
        return self._tracker.report(self._assessment, self.policy)
