"""A dataset's run whose baseline is judged together with its answers, and not beforehand."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from shiftmap.comparison.datasets.job import DatasetJob, report_scored
from shiftmap.comparison.early_stop.rounds import JudgingRounds
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions
from shiftmap.core.run import Plan, Run
from shiftmap.core.target import Target
from shiftmap.readers.pairing import align_runs
from shiftmap.report.report import Report
from shiftmap.runner.calls import Call
from shiftmap.runner.loop import Admission, Stop, Watcher
from shiftmap.scorers.several.named import check_directions
from shiftmap.scorers.several.scoring import score_with_metrics
from shiftmap.store.store import Store


class JointJob(DatasetJob):
    """Judges pairs of outputs or, to stop early, only as much of a baseline as a verdict needs."""

    def __init__(
        self,
        versions: Sequence[tuple[Plan, Target]],
        baseline: Run | None,
        store: Store,
        options: RunOptions,
        policy: Policy,
    ) -> None:
        if not baseline and len(versions) < 2:
            fix = "add --against REF, or a second --target"
            raise Error("--pairwise needs two versions", code="invalid_option", fix=fix)
        super().__init__(versions, baseline, store, options, policy)
        self._before = [_with_ids_of(self._planned, baseline)] if baseline else []
        for run in self._before:  # raises for a missing column; with no output, nothing is called
            unanswered = run.trials.head(1).with_columns(output=pl.lit(None, pl.String))
            for scorer in self.scorers:
                scorer.fitted([run]).score_sides([unanswered], self.context)
        self._rounds: JudgingRounds | None = None
        if options.stop_early:
            planned = [*self._before, *[self._planned] * len(versions)]
            rounds = JudgingRounds(planned, self._score, self.policy, self._early_stop.seed)
            self._rounds, self.context.is_fitted = rounds, True
            self.make_referee = lambda ids: self.do_scoring(
                lambda: _RoundReferee(self, rounds, ids)
            )

    def rehearse(self, stand_ins: Sequence[Run]) -> None:
        ties = {  # which cost nothing
            scorer.name: scorer.score_sides([stand_ins[0].trials] * 2, self.context)[1]
            for scorer in self.scorers
            if scorer.is_relative
        }
        super().rehearse([replace(run, scores={**run.scores, **ties}) for run in stand_ins])

    def prepare(self) -> None:
        """Leave the baseline unscored."""
        self._try_embedder()

    def load_runs(self, run_ids: Sequence[int]) -> list[Run]:
        return [*self._before, *map(self.store.load, run_ids)]

    def analyse(self, runs: Sequence[Run]) -> Report:
        versions, start = [*self._before, *runs], len(self._before)
        versions = self._rounds.with_scores(versions) if self._rounds else self._score(versions)
        check_directions(versions, self.policy)
        for side, run in enumerate(versions):
            if self._rounds and side and run.info.status != "running":
                record = self._rounds.record(side, versions)
                spec = record.model_copy(update={"baseline_is_live": not start}).model_dump_json()
                self.store.set_spec(run.info.id or 0, spec)
                versions[side] = replace(run, info=replace(run.info, spec=spec))
        new = self.context.with_judges_notices(versions[start:])
        return report_scored(new, self.policy, versions[0] if start else None)

    def _score(self, versions: Sequence[Run]) -> list[Run]:
        scored = score_with_metrics(versions, self.scorers, self.context)
        for run in scored[len(self._before) :]:
            self._store_scores(run)
        return scored


class _RoundReferee(Watcher):
    """Has a round of items asked, and then judged, until there is a verdict."""

    def __init__(self, job: JointJob, rounds: JudgingRounds, run_ids: Sequence[int]) -> None:
        self._job, self._rounds, self._run_ids = job, rounds, run_ids
        self._first_side = len(rounds.open_sides) - len(run_ids)
        self.order = rounds.next_items

    def admit(self, call: Call) -> Admission:
        return "go" if self._first_side + call.side in self._rounds.open_sides else "skip"

    async def conclude(self, stop: Stop | None) -> Stop | None:
        job = self._job
        await job.do_scoring(lambda: self._rounds.take(job.load_runs(self._run_ids)))
        self.order, judge = self._rounds.next_items, job.context.judge_in_use
        return stop or (judge and judge.stop) or ("verdict" if self.order.is_empty() else None)


def _with_ids_of(planned: Run, baseline: Run) -> Run:
    """Give a baseline's items the ids that they have in the dataset."""
    matched, renamed = align_runs([baseline, planned])
    ids = dict(zip(renamed.trials["item"], planned.trials["item"], strict=True))
    trials = matched.trials.with_columns(pl.col("item").replace(ids))
    if trials["item"].equals(baseline.trials["item"]):
        return baseline
    # The store knows its scores and transcripts only by the old ids.
    return replace(matched, info=replace(matched.info, id=None), trials=trials, transcripts=None)
