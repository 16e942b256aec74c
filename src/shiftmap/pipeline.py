"""The one way that models are asked: check, then preview or ask, score, store and report.

A dataset, a scenario and an evaluation are each a `Job`, which says what to ask and to report.
"""

import math
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, TypeVar

import polars as pl

from shiftmap.core.direction import shorten_name
from shiftmap.core.errors import Error, suggest_name
from shiftmap.core.options import Policy, RunOptions
from shiftmap.core.run import PLANNED, Plan, Run
from shiftmap.core.schema import SCORES, TAG_PREFIX, TRIALS, with_missing
from shiftmap.core.target import Target
from shiftmap.report.dry_run import DryRun, Estimate, Sample
from shiftmap.report.gate import (
    WHOLE,
    Requirement,
    check_requirements,
    parse_requirement,
    score_groups,
)
from shiftmap.report.report import Report
from shiftmap.report.result import Result
from shiftmap.runner.budget import USUAL_OUTPUT_TOKENS
from shiftmap.runner.calls import CHARACTERS_PER_TOKEN
from shiftmap.runner.collect import collecting
from shiftmap.runner.columns import choose_columns
from shiftmap.scorers.base import Scorer
from shiftmap.scorers.context import ScoringContext
from shiftmap.store.store import Store

T = TypeVar("T")

# A dry run prices the judge's questions by the length of this many.
_PRICED_TRIALS = 200
# Above the likeness of `faithful` to `faithfulness`, which may be a function and its key.
_LIKE_A_MISSPELLING = 0.85


class Job:
    """One command's work. A subclass sets `versions` and `scorers`, and raises for bad input."""

    versions: Sequence[tuple[Plan, Target]]
    scorers: Sequence[Scorer]
    # Stored runs that the new ones are compared with. Resuming one would compare it with itself.
    baseline_ids: Sequence[int] = ()
    # Given the runs' ids, it makes the referee that orders the calls and may stop them early.
    make_referee: Callable[[Sequence[int]], Awaitable[Any]] | None = None

    def __init__(self, store: Store, options: RunOptions, policy: Policy) -> None:
        check_requirements(policy.require)
        self.store, self.options, self.policy = store, options, policy
        for_judge = options.updated(max_calls=None)  # that limit is on the targets' calls
        self.context = ScoringContext(store, options.judge, for_judge, policy.columns)

    def rehearse(self, stand_ins: Sequence[Run]) -> None:
        """Report on a made-up scored run of each version, which raises for a wrong `--require`."""
        raise NotImplementedError

    def preview(self, dry_run: DryRun) -> Result:
        """Add what is particular to this job to the calls, costs and prompts of a dry run."""
        return dry_run

    def prepare(self) -> None:
        """Do what must come before the first call, but costs too much for a dry run."""

    def analyse(self, runs: Sequence[Run]) -> Report:
        """Score the new runs and report on them. If this fails, the same command resumes them."""
        raise NotImplementedError

    def finish(self, report: Report) -> Report:
        """Do what must wait until the store has the runs as ended."""
        return report

    def has_judging_left(self) -> bool:
        """Tell whether the same command should judge these answers again, and not buy new ones."""
        return False

    def close(self) -> None:
        """Keep whatever was paid for and is not stored yet, however the job ends."""

    def with_judges_estimate(
        self, dry_run: DryRun, scorers: Sequence[Scorer], *, has_baseline: bool
    ) -> DryRun:
        """Add to a dry run the most that these prepared scorers could ask about the new answers."""
        trials, answers = self.versions[0][0].trials, dry_run.calls
        sample = trials.sample(min(trials.height, _PRICED_TRIALS), seed=0)
        sample = with_missing(sample.with_columns(output=pl.lit("(the answer)")), TRIALS)
        for scorer in scorers:
            sides, questions = [sample], answers
            if scorer.is_relative:  # each candidate's answer, in both orders
                sides.append(sample.with_columns(output=pl.lit("(the other answer)")))
                questions = 2 * (answers - (0 if has_baseline else trials.height))
            with self.context.judge.expecting(questions):
                scorer.score_sides(sides, self.context)
        return self.context.with_judges_estimate(dry_run)

    @property
    def scores_in_thread(self) -> bool:
        """Whether scoring must leave the loop free. If not, a user's function may use signals."""
        return any(scorer.needs_event_loop for scorer in self.scorers)

    async def do_scoring(self, work: Callable[[], T]) -> T:
        return await self.context.in_thread(work) if self.scores_in_thread else work()


async def execute(job: Job) -> Report:
    """Ask the job's targets, storing each answer as it arrives, and report."""
    if job.options.dry_run:
        return preview(job)
    start = time.monotonic()
    _rehearse(job)
    plans, targets = zip(*job.versions, strict=True)
    async with AsyncExitStack() as stack:
        stack.callback(job.close)
        await job.do_scoring(job.prepare)
        if judge := job.context.judge_in_use:
            await stack.enter_async_context(judge.target)  # a missing key is raised here
            choose_columns(judge.target, None)
        runs = await stack.enter_async_context(
            collecting(
                plans,
                targets,
                job.store,
                job.options,
                job.make_referee,
                spared=job.baseline_ids,
                keeps_open=job.has_judging_left,
                judges_budget=judge.budget if judge else None,
            )
        )
        report = await job.do_scoring(lambda: job.analyse(runs))
    return job.context.with_judges_use(job.finish(report)).timed_from(start)


def preview(job: Job) -> Report:
    """Say what the job would ask, and about what it would cost, without a call."""
    _rehearse(job)
    samples: dict[tuple[str | None, str], Sample] = {}
    for plan, _ in job.versions:
        system, text = with_missing(plan.trials.head(1), PLANNED).select("system", "input").row(0)
        samples.setdefault((system, text), Sample(label=plan.info.label, system=system, input=text))
    dry_run = DryRun(
        runs=[_estimate(plan, target) for plan, target in job.versions],
        samples=list(samples.values()),
        warnings=list(dict.fromkeys(n for plan, _ in job.versions for n in plan.info.notices)),
    )
    return Report(job.preview(dry_run), None, job.policy)


def unanswered_run(plan: Plan) -> Run:
    """The run that a plan would give, with no output yet."""
    return Run(plan.info, with_missing(plan.trials.drop("system", "history", strict=False), TRIALS))


def _rehearse(job: Job) -> None:
    """Raise now what the report would otherwise raise after the calls were paid for."""
    if not (job.policy.require or job.policy.by or job.policy.cluster):
        return
    low, high = job.policy.scale or (0, 1)
    # A user's function may give graded scores, which no requirement need be a share of.
    scores = {
        scorer.name: with_missing(
            pl.DataFrame({"value": [float(high if scorer.is_free else (low + high) / 2)]}), SCORES
        ).select(SCORES.names())
        for scorer in job.scorers
    }
    stand_ins = []
    for plan, _ in job.versions:
        trial = unanswered_run(plan).trials.head(1).with_columns(output=pl.lit("?"))
        stand_ins.append(Run(replace(plan.info, scorer=job.scorers[0].name), trial, scores))
    job.rehearse(stand_ins)
    for text in job.policy.require if job.versions else ():
        _check_group(parse_requirement(text), job)


def _check_group(requirement: Requirement, job: Job) -> None:
    """Raise if a requirement's prefix can name no score, slice, field, class or tool."""
    group, trials = requirement.group, job.versions[0][0].trials
    names = [name for scorer in job.scorers for name in score_groups(shorten_name(scorer.name))]
    if group in (WHOLE, *names, *(scorer.name for scorer in job.scorers)):
        return
    # The others are named after the data: its tags, its expected values and its tools.
    data = trials.select(pl.col(f"^({TAG_PREFIX}.*|variant|expected|tools)$").cast(pl.String))
    words = re.findall(r"[^\W_]+", group.rpartition("=")[2].lower())
    texts = pl.concat(column.unique() for column in data).str.to_lowercase()
    if group.endswith(")") or all(texts.str.contains(word, literal=True).any() for word in words):
        return
    # A function's dict shows its keys only once it is called.
    has_keys = any(scorer.type == "function" for scorer in job.scorers)
    if has_keys and not get_close_matches(group, names, cutoff=_LIKE_A_MISSPELLING):
        return
    raise Error(
        f"the requirement {requirement.text!r} names no score, slice, field, class or tool",
        code="invalid_requirement",
        fix=suggest_name(group, names, f"the scores are: {', '.join(sorted(names))}"),
    )


def _estimate(plan: Plan, target: Target) -> Estimate:
    lengths = pl.col("input", "system", "history", "tools").cast(pl.String).str.len_chars()
    mean = with_missing(plan.trials, PLANNED).select(pl.sum_horizontal(lengths).mean()).item()
    sent = math.ceil((mean or 0) / CHARACTERS_PER_TOKEN)
    received = target.info.settings.get("max_tokens") or USUAL_OUTPUT_TOKENS
    # One call is priced, not the sum: some models charge more for each token of a long prompt.
    price = target.price(sent, received)
    calls = plan.most_calls
    return Estimate(
        target=target.info.name,
        label=plan.info.label,
        simulated=target.info.simulated,
        items=plan.trials["item"].n_unique(),
        calls=calls,
        input_tokens=calls * sent,
        output_tokens=calls * received,
        cost=None if price is None else calls * price,
    )
