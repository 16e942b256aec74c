"""Running a scenario, and reporting on its runs as a map."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from shiftmap.answers.calls.scoring import write_calls
from shiftmap.comparison.run_refs import tell_runs_apart
from shiftmap.core.chat.calls import has_calls, with_calls
from shiftmap.core.data_quality import MAX_FAILED_SHARE_IN_SCENARIO, too_many_failed
from shiftmap.core.errors import Error
from shiftmap.core.options import ALPHA, Policy, RunOptions
from shiftmap.core.run import Notice, Plan, Run, ScorerKey
from shiftmap.core.schema import CONTEXT, Flag, tag_column
from shiftmap.core.target import Target
from shiftmap.pipeline import Job, unanswered_run
from shiftmap.report.dry_run import DryRun
from shiftmap.report.report import Report
from shiftmap.scenarios.analysis.map import make_map
from shiftmap.scenarios.plans import MapReading, plan_map, stored_reading
from shiftmap.scenarios.sections.findings import Variant
from shiftmap.scenarios.sections.result import MapPreview, PlannedAxis
from shiftmap.scenarios.spec.design import CELL, find_lines, role_of
from shiftmap.scenarios.spec.parts import AnswerSpec
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.metric import key_in_store
from shiftmap.scorers.score_runs import score_runs
from shiftmap.stats.shifts import smallest_p
from shiftmap.store.store import Store
from shiftmap.targets.redact import redact
from shiftmap.targets.simulation import apply_form

_Mapped = tuple[Run, MapReading]


class MapJob(Job):
    """Ask each target every variant of a scenario, or of a dataset's plan that is perturbed."""

    def __init__(
        self,
        source: Scenario | Plan,
        targets: Sequence[Target],
        baseline: Run | None,
        store: Store,
        options: RunOptions,
        policy: Policy,
    ) -> None:
        super().__init__(store, options, policy)
        self._plan, self._reading = plan, reading = plan_map(source, options, policy)
        if not options.dry_run:
            _check_judge(reading, targets, options)
        if reading.answer and reading.answer.is_call and not plan.trials["tools"].count():
            _check_own_tools(targets)
        self.scorers = [reading.make_scorer(policy, self.context, with_judge=bool(options.judge))]
        self.scorers[0].score_sides([unanswered_run(plan).trials.head(1)], self.context)
        self.versions = [
            (
                replace(plan, info=replace(plan.info, label=target.info.label)),
                apply_form(target, reading.form_of(policy)),
            )
            for target in targets
        ]
        self._baselines = [_read_stored(baseline, policy)] if baseline else []
        self.baseline_ids = [baseline.info.id or 0] if baseline else []
        if baseline and plan.trials.join(baseline.trials, on=CELL, how="semi").is_empty():
            raise Error(
                f"the baseline, {baseline.label}, has none of these cases and variants",
                code="no_shared_items",
                fix="give --against a run with the same slots, axes and seed",
            )

    def rehearse(self, stand_ins: Sequence[Run]) -> None:
        if runs := [*stand_ins, *stand_ins[: len(self._baselines)]]:
            _make_report([(run, self._reading) for run in runs], [], self.policy)

    def preview(self, dry_run: DryRun) -> MapPreview:
        plan, design, answer = self._plan, self._reading.design, self._reading.answer
        prompts = plan.trials.filter(repeat=0)
        axes, sample_rows = [], [0]
        for axis in design.axes:
            table = find_lines(prompts, design.axes, axis)
            axes.append(
                PlannedAxis(name=axis.name, kind=axis.kind, role=role_of(table), levels=axis.levels)
            )
            sample_rows += table.filter(line=table["line"][0])["cell"].tail(1).to_list()
        notices = list(plan.info.notices)
        cases = prompts["item"].n_unique()
        if design.first + design.more < 2 or smallest_p(cases, design.first, design.more) > ALPHA:
            message = "These cases and repeats may be too few for any shift to show."
            notices.append(Notice("no_power", message))
        if answer and answer.judge:
            if self.context.judge_in_use and self.versions:
                score_runs(self._list_alike(), self.scorers, self.context)
                dry_run = self.with_judges_estimate(dry_run, self.scorers, has_baseline=True)
            message = "The judge is asked once for each distinct output, on top of these calls."
            notices.append(Notice("judge_calls", message))
        samples = prompts[list(dict.fromkeys(sample_rows))].select(*Variant.model_fields)
        groups = prompts[tag_column(design.group)] if design.group else pl.Series()
        return MapPreview(
            scenario=design.name,
            cases=cases,
            prompts=prompts.height,
            fewest_calls=plan.trials.height,
            most_calls=plan.most_calls,
            axes=axes,
            groups=sorted(groups.drop_nulls().unique()),
            samples=[Variant(**row) for row in samples.iter_rows(named=True)],
            runs=dry_run.runs,
            warnings=notices,
        )

    def _list_alike(self) -> list[Run]:
        """List any baseline to score afresh, so that another judge never looks like a change."""
        answer, has_judge = self._reading.answer, bool(self.options.judge)
        return [run for run, old in self._baselines if _reads_alike(old.answer, answer, has_judge)]

    def analyse(self, runs: Sequence[Run]) -> Report:
        (scorer,), reading, baselines = self.scorers, self._reading, self._baselines
        has_judge = bool(self.options.judge)
        runs = [_load_calls(run, reading) for run in runs]
        # The judge waits until every run has finished.
        self.context.may_spend = not has_judge or all(run.info.status != "running" for run in runs)
        alike = self._list_alike()
        scored = score_runs([*runs, *alike], [scorer], self.context)
        if alike:
            baselines = [(scored[-1], old) for _, old in baselines]
        if self.context.may_spend:
            if has_judge:
                _check_labels(scored, self.context.problems.get(scorer.name, ""))
            key = (
                ScorerKey(scorer.name, scorer.definition)
                if reading.answer
                else key_in_store(scorer)
            )
            for run in scored[: len(runs)]:
                self.store.add_scores(run, key, run.scores[scorer.name], as_default=True)
        mapped = [(_with_context(run, self._plan.trials), reading) for run in scored[: len(runs)]]
        return _make_report(mapped, baselines, self.policy)


def map_runs(runs: Sequence[Run], policy: Policy, against: Run | None = None) -> Report:
    """Report on stored runs, under their stored scores unless the policy says how to read them."""
    baselines = [_read_stored(against, policy)] if against else []
    return _make_report([_read_stored(run, policy) for run in runs], baselines, policy)


def _read_stored(run: Run, policy: Policy) -> _Mapped:
    reading = stored_reading(run.info, policy)
    run = _with_stored_context(_load_calls(run, reading), reading.scenario)
    if run.info.scorer in run.scores and not policy.rescores:
        return run, reading
    if reading.answer and reading.answer.judge:
        fix = "run its command again, which goes on from there"
        raise Error(f"the outputs of run {run.info.id} have not been judged", fix=fix)
    context = ScoringContext()
    return score_runs([run], [reading.make_scorer(policy, context)], context)[0], reading


def _load_calls(run: Run, reading: MapReading) -> Run:
    """Load a run's tool calls if they are its answers. A run with none can support no map."""
    if not (reading.answer and reading.answer.is_call):
        return run
    if has_calls(run):
        return with_calls(run)
    message = f"{run.label} never called a tool. An agent must return its messages, not their text."
    return run.with_notices(Notice("no_tool_calls", message))


def _show_calls(run: Run) -> Run:
    """Put each reply's calls in place of its text, which seldom says what was done."""
    if not run.has("calls"):
        return run
    calls = write_calls(run.trials["calls"]).list.join(", ").replace("", None)
    return replace(run, trials=run.trials.with_columns(output=pl.coalesce(calls, "output")))


def _check_own_tools(targets: Sequence[Target]) -> None:
    """Raise unless every target may have tools of its own, as the user's agent does."""
    for target in targets:
        if not target.info.name.startswith(("python:", "http:", "https:", "sim:")):
            message = "the answer is a tool call, but no tools are offered"
            fix = "add `tools:` to the spec, or give --tools FILE"
            raise Error(message, code="invalid_spec", place=target.info.name, fix=fix)


def _reads_alike(old: AnswerSpec | None, new: AnswerSpec | None, has_judge: bool) -> bool:
    """Tell whether outputs that were written for the old answer can be read as the new one is."""
    if old is None or new is None:
        return old is new
    form = {"field", "extract", "tool", "argument", "choices", "type"}
    return (
        old.model_dump(include=form) == new.model_dump(include=form)
        and bool(old.judge) == has_judge
    )


def _with_context(run: Run, prompts: pl.DataFrame) -> Run:
    """Add each trial's system prompt and earlier turns, for a flaw's example and the evidence."""
    context = prompts.select(*CELL, *CONTEXT).unique(CELL)
    trials = run.trials.drop(CONTEXT, strict=False)
    return replace(run, trials=trials.join(context, on=CELL, how="left", maintain_order="left"))


def _with_stored_context(run: Run, scenario: Scenario | None) -> Run:
    """Read the context from the transcripts or, for a run of release 0.1.0, from the spec."""
    context = run.transcript_at(pl.int_range(run.trials.height, eager=True), *CONTEXT)
    if scenario and (
        (scenario.system and context["system"].has_nulls())
        or (scenario.turns and context["history"].has_nulls())
    ):
        # A stored run opens even if its spec fails today's checks: its figures need no prompts.
        with suppress(Error):
            return _with_context(run, scenario.prompts())
    return replace(run, trials=run.trials.with_columns(context))


def _make_report(mapped: Sequence[_Mapped], baselines: Sequence[_Mapped], policy: Policy) -> Report:
    versions = [*baselines, *mapped]
    runs = tell_runs_apart([_show_calls(run) for run, _ in versions])
    designed = [(run, reading.design) for run, (_, reading) in zip(runs, versions, strict=True)]
    return Report(*make_map(designed, policy, baseline=bool(baselines)), policy)


def _check_judge(reading: MapReading, targets: Sequence[Target], options: RunOptions) -> None:
    needs_judge = reading.answer and reading.answer.judge
    if options.judge and not needs_judge:
        fix = "write the judge's question under `answer` as `judge:`, or leave out --judge"
        raise Error("this scenario has nothing to ask a judge", code="invalid_option", fix=fix)
    # A simulated model answers with the label itself.
    if needs_judge and not options.judge and not all(target.info.simulated for target in targets):
        raise Error("this scenario's answers need a judge", fix="add --judge openai:MODEL")


def _check_labels(runs: Sequence[Run], problem: str) -> None:
    """Raise if the judge left so many distinct outputs unlabelled that the map would mislead."""
    outputs = pl.concat(run.trials.select("output").hstack(*run.scores.values()) for run in runs)
    outputs = outputs.filter(pl.col("output").str.strip_chars() != "").unique("output")
    unlabelled = outputs.filter(flag=Flag.SCORER_FAILED.value).height
    if too_many_failed(unlabelled, outputs.height, MAX_FAILED_SHARE_IN_SCENARIO):
        raise Error(
            f"the judge labelled {outputs.height - unlabelled:,} of {outputs.height:,} outputs",
            code="judge_failed",
            found=redact(problem),
            fix="run it again, with this or another --judge: every answer is kept",
        )
