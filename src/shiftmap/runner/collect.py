"""Asking targets for a plan's trials, with every answer stored as it arrives."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from shiftmap.core.chat.calls import has_calls, with_calls
from shiftmap.core.errors import Error
from shiftmap.core.options import RunOptions
from shiftmap.core.run import PLANNED, Notice, Plan, Run, RunStatus
from shiftmap.core.schema import KEY, tag_names, with_missing
from shiftmap.core.target import Target
from shiftmap.report.result import warn_unfinished
from shiftmap.report.wording import count
from shiftmap.runner.budget import Budget
from shiftmap.runner.caller import OUTAGE, TargetCaller, choose_concurrency
from shiftmap.runner.calls import Call, CallOutcome, Pending, draw_first_samples, order_calls
from shiftmap.runner.columns import choose_columns
from shiftmap.runner.identity import identify
from shiftmap.runner.loop import Admission, Loop, Steering, Stop, Watcher
from shiftmap.runner.progress import Progress
from shiftmap.runner.snapshot import Snapshot, runs_own_code
from shiftmap.store import rows
from shiftmap.store.claims import ClaimedRun, Claims, RunEnding, WantedRun
from shiftmap.store.database import StoreRow
from shiftmap.store.journal import Journal
from shiftmap.store.store import Store
from shiftmap.targets.resolve import warn_of_unused_parts

STOP_CAUSES: dict[Stop | None, str] = {
    "max_calls": "it reached --max-calls",
    "max_cost": "it reached --max-cost",
    "outage": f"{OUTAGE} calls in a row failed",
}
# What versions may differ in, beside their targets and prompts.
_COMPARED = {"system": "system prompt", "tools": "tools"}


@asynccontextmanager
async def collecting(
    plan: Plan | Sequence[Plan],
    targets: Sequence[Target],
    store: Store,
    options: RunOptions,
    referee_of: Callable[[Sequence[int]], Awaitable[Steering]] | None = None,
    *,
    spared: Sequence[int] = (),
    keeps_open: Callable[[], bool] = lambda: False,
    judges_budget: Budget | None = None,
) -> AsyncIterator[list[Run]]:
    """Ask each target for its trials, and yield a stored run for each.

    Trials are in the plan's order, with any second round after them. A run that was cut short
    holds only what was asked, and its status is "running". If the block fails, the same command
    finds its answers still waiting.

    Given a plan for each target, runs take their labels from the plans.
    `referee_of` is given the runs' ids. Its referee chooses the items and may stop them early.
    `spared` are the ids of runs that serve as baselines, which are never resumed or given up.
    `keeps_open` says, after the block, whether the same command should find these answers again.
    """
    if isinstance(plan, Plan):
        plans, labels = [plan] * len(targets), [target.info.label for target in targets]
    else:
        plans, labels = list(plan), [version.info.label for version in plan]
    budget, progress = Budget(targets, options), Progress(shown=options.progress)
    if judges_budget:
        budget.share_with(judges_budget)
    async with AsyncExitStack() as stack:
        entered = await stack.enter_async_context(AsyncExitStack())
        snapshot = Snapshot(targets)
        with snapshot.watch():
            for target in {id(target): target for target in targets}.values():
                await entered.enter_async_context(target)
        plans = _with_unused_parts(plans, targets, progress)
        claims = Claims(store, spared=spared, fresh=options.fresh, forced=options.resume)
        stack.callback(claims.close)
        sources = [Path(plan.info.source) for plan in plans if plan.info.source]
        snapshot.take(sources, store.database.location.files)
        sides = _claim(claims, plans, targets, labels, options, snapshot)
        keeper = _SnapshotKeeper(snapshot, sides, claims)
        try:
            keeper.keep()
            _announce(sides, progress)
            referee = await referee_of([side.run_id for side in sides]) if referee_of else None
            try:
                with progress, snapshot.watch():
                    stop = await _ask_both_rounds(keeper, options, budget, progress, referee)
            finally:
                snapshot.finish()
                with suppress(Error):  # the store may be what failed
                    keeper.keep()
            ended = [side.end(store, stop) for side in sides]
            yield [run for run, _ in ended]
            # A Ctrl-C during the block is heard only at an await, which must come before the end.
            await asyncio.sleep(0)
            await entered.aclose()
            endings = [replace(end, resumable=end.resumable or keeps_open()) for _, end in ended]
            claims.end(endings)
            if not any(ending.resumable for ending in endings):
                keeper.forget()
        except BaseException:
            with suppress(Error):  # the store may be what failed
                _say_what_is_kept(sides, claims, progress)
            raise


@dataclass(eq=False)
class _Side:
    """One target's run while it is being asked."""

    plan: Plan
    target: Target
    wanted: WantedRun
    claim: ClaimedRun
    first_sample: int
    asked: pl.DataFrame  # before this command: position, key and error
    planned_calls: int = 0

    @property
    def run_id(self) -> int:
        return self.claim.run_id

    def explain_resuming(self) -> list[Notice]:
        """Say why an earlier run was not resumed, or what --resume overlooked."""
        if run := self.claim.passed_over:
            message = (
                f"Run {run.run_id} was not resumed: {run.objection}. "
                "Where that changes no answer, --resume keeps the answers of an earlier run."
            )
            return [Notice("not_resumed", message)]
        if (run := self.claim.resumed) and run.objection and self.wanted.request:
            message = f"--resume kept the answers of run {run.run_id}, although {run.objection}."
            return [Notice("resumed_after_change", message)]
        return []

    def find_pending(self, planned: pl.DataFrame) -> Pending:
        """Find those of these trials that have no answer, each with its position in the run."""
        known = self.asked.select(*KEY, "position", answered=pl.col("error").is_null())
        trials = with_missing(planned, PLANNED).cast(dict(PLANNED))  # type: ignore[arg-type]
        trials = trials.join(known, on=KEY, how="left", maintain_order="left")
        # The first round's positions are fixed. The second's depends on the answers to it, which a
        # resumed run may add to, so its new trials go after all that are stored.
        start = self.planned_calls and max(
            self.planned_calls, self.asked.select(pl.col("position").max() + 1).item() or 0
        )
        self.planned_calls += planned.height
        position = pl.col("position").fill_null(pl.int_range(start, start + pl.len()))
        trials = trials.with_columns(position, run_id=self.run_id)
        left = trials.filter(~pl.col("answered").fill_null(False)).drop("answered")
        return Pending(
            left, self.plan.schema, self.first_sample, choose_columns(self.target, self.plan)
        )

    def plan_follow_up(self, store: Store) -> pl.DataFrame:
        if self.plan.follow_up is None:
            return self.plan.trials.clear()
        run = store.load(self.run_id)
        run = with_calls(run) if has_calls(run) else run
        return self.plan.follow_up(run.trials.head(self.plan.trials.height))

    def end(self, store: Store, stop: Stop | None) -> tuple[Run, RunEnding]:
        """Load the run, and decide its status and whether a later command may resume it."""
        run = store.load(self.run_id)
        calls, answers = run.trials.height, run.trials["error"].null_count()
        before = self.asked["error"].null_count()
        planned = max(self.planned_calls, calls)
        notices = list(run.info.notices)
        if before:
            reused = f"{count(before, 'answer')} of run {self.run_id} ({run.label})"
            began = f"{run.info.created_at:%Y-%m-%d %H:%M} UTC"
            message = f"Resumed: {reused} are from {began} or later. --fresh starts over."
            notices.append(Notice("resumed", message))
        notices += self.explain_resuming()
        unfinished = calls < planned or (stop is not None and self.plan.follow_up is not None)
        status: RunStatus = "finished"
        if unfinished and stop == "verdict":
            status = "stopped_early"
        elif unfinished:
            status = "running"
            notices.append(warn_unfinished(run, planned, STOP_CAUSES.get(stop)))
        # Calls that fail again for a second command always will. Kept open for them, the run would
        # stand in for new answers for ever, which matters unless it is too broken to pass a gate.
        hopeless = answers == before and answers * 2 > calls
        resumable = unfinished or (answers < calls and not hopeless)
        ending = RunEnding(self.run_id, status, planned, resumable)
        info = replace(run.info, status=ending.status, planned_calls=planned, notices=(*notices,))
        return replace(run, info=info, scores={}), ending


@dataclass
class _SnapshotKeeper:
    """Stores the snapshot with each run of the user's own code, ahead of the answers."""

    snapshot: Snapshot
    sides: Sequence[_Side]
    claims: Claims
    _is_behind: bool = False

    def keep(self) -> None:
        record = self.snapshot.to_record()
        for side in self.sides:
            if side.wanted.request:
                self.claims.keep_snapshot(side.run_id, record | {"request": side.wanted.request})

    def write(self, trials: list[StoreRow]) -> None:
        """Store trials, after the snapshot if that has grown."""
        self._is_behind |= self.snapshot.update()
        if self._is_behind:
            self.keep()
            self._is_behind = False
        with self.claims.store.database.writing() as connection:
            rows.write_trials(connection, trials)

    def forget(self) -> None:
        for side in self.sides:
            # An evaluation's run is opened again if its judge fails.
            if side.wanted.request and side.plan.info.kind != "evaluation":
                self.claims.keep_snapshot(side.run_id, None)


class _Recorder(Watcher):
    """Hands each ended call to the journal, and holds calls back while the store is behind."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def admit(self, call: Call) -> Admission:
        return self._journal.admit()

    def ended(self, call: Call, outcome: CallOutcome) -> None:
        self._journal.add({**call.trial, **outcome.columns()})


def _with_unused_parts(
    plans: Sequence[Plan], targets: Sequence[Target], progress: Progress
) -> list[Plan]:
    """Add to each plan a notice of what its target does not take. Raise for what it lacks."""
    sent = [with_missing(plan.trials, PLANNED) for plan in plans]
    noted = []
    for plan, target, own in zip(plans, targets, sent, strict=True):
        choose_columns(target, plan)
        offered = {name: bool(own[name].count()) for name in ("system", "history", "tools")}
        notices = warn_of_unused_parts(target, **offered)
        for notice in notices:
            name = notice.code.removeprefix("unused_")
            if name in _COMPARED and not all(own[name].equals(other[name]) for other in sent):
                message = (
                    f"the versions differ in their {_COMPARED[name]}, which this one cannot see"
                )
                fix = notice.message.rpartition(": ")[2].removesuffix(".")
                raise Error(message, code=notice.code, place=target.info.name, fix=fix)
            progress.say(notice.message)
        info = replace(plan.info, notices=(*plan.info.notices, *notices))
        noted.append(replace(plan, info=info) if notices else plan)
    return noted


def _claim(
    claims: Claims,
    plans: Sequence[Plan],
    targets: Sequence[Target],
    labels: Sequence[str],
    options: RunOptions,
    snapshot: Snapshot,
) -> list[_Side]:
    """Resume or begin a run for each target."""
    identities = identify(plans, targets, labels, options)
    wanted_runs = []
    for (info, request), plan, target in zip(identities, plans, targets, strict=True):
        may_resume = options.resume or target.info.fingerprint is not None
        wanted = WantedRun(info, tag_names(plan.trials), may_resume, options.stop_early)
        if runs_own_code(target):
            wanted = replace(wanted, request=request, list_changes=snapshot.list_changes)
        wanted_runs.append(wanted)
    claimed = claims.claim(wanted_runs)
    for claim in claimed:
        if claim.resumed and claim.resumed.snapshot:
            snapshot.adopt(claim.resumed.snapshot)
    samples = draw_first_samples(len(targets), options.sample_seed)
    asked = [claims.read_asked(claim.run_id) for claim in claimed]
    return list(map(_Side, plans, targets, wanted_runs, claimed, samples, asked))


async def _ask_both_rounds(
    keeper: _SnapshotKeeper,
    options: RunOptions,
    budget: Budget,
    progress: Progress,
    referee: Steering | None,
) -> Stop | None:
    sides, claims = keeper.sides, keeper.claims
    callers = [TargetCaller(side.target, options, untried=side.asked.is_empty()) for side in sides]

    async def ask(planned: Sequence[pl.DataFrame]) -> Stop | None:
        pending = [side.find_pending(trials) for side, trials in zip(sides, planned, strict=True)]
        progress.total += sum(side.trials.height for side in pending)
        while True:
            with Journal(claims.store.database, keeper.write, claims.locks.renew) as journal:
                watchers = [_Recorder(journal), *([referee] if referee else []), budget, progress]
                calls = order_calls(
                    pending, options.sample_seed or 0, referee.order if referee else None
                )
                stop = await Loop(callers, watchers, choose_concurrency(callers, options)).run(
                    calls
                )
            if not referee or (stop := await referee.conclude(stop)):
                return stop

    stop = await ask([side.plan.trials for side in sides])
    if stop is None and any(side.plan.follow_up for side in sides):
        return await ask([side.plan_follow_up(claims.store) for side in sides])
    return stop


def _announce(sides: Sequence[_Side], progress: Progress) -> None:
    for side in sides:
        for notice in side.explain_resuming():
            progress.say(notice.message)
        if answers := side.asked["error"].null_count():
            kept = count(answers, "answer")
            progress.say(f"Resuming run {side.run_id}, which has {kept}. --fresh starts over.")


def _say_what_is_kept(sides: Sequence[_Side], claims: Claims, progress: Progress) -> None:
    run_ids = [side.run_id for side in sides]
    tallies = claims.store.tallies(run_ids)
    for side in sides:
        if answers := tallies[side.run_id].calls - tallies[side.run_id].errors:
            how = "resume=True" if side.target.info.fingerprint is None else "The same command"
            progress.say(f"Run {side.run_id} keeps {count(answers, 'answer')}. {how} resumes it.")
    claims.discard_empty(run_ids)
