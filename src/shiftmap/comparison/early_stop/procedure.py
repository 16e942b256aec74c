"""`--stop-early` on a dataset: the test is planned, refereed, and recorded with its runs."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from itertools import product

import numpy as np
import polars as pl

from shiftmap.comparison.early_stop.planning import choose_rule, draw_items, make_outlook
from shiftmap.comparison.early_stop.prior_runs import Archive, bounded_scale
from shiftmap.comparison.early_stop.referee import Lineup, Referee, ScoreToSettle
from shiftmap.comparison.early_stop.result import EarlyStopRecord, Outlook
from shiftmap.comparison.early_stop.sequential_comparison import digest_of
from shiftmap.comparison.paired_scores import scores_of
from shiftmap.comparison.readings.lenient import count_flagged, forgive
from shiftmap.core.errors import Error
from shiftmap.core.options import ALPHA, Policy, RunOptions
from shiftmap.core.run import Plan, Run
from shiftmap.core.schema import JUDGED_SCORES, Flag
from shiftmap.core.target import Target
from shiftmap.readers.clusters import NO_CLUSTERS
from shiftmap.readers.pairing import align_runs
from shiftmap.report.gate import WHOLE, parse_requirement
from shiftmap.scorers.metric import key_in_store
from shiftmap.scorers.several.named import judged_by
from shiftmap.stats.sequential import Goal


class EarlyStop:
    """One command's sequential test: of each version against a baseline, or the first of them."""

    def __init__(
        self,
        versions: Sequence[tuple[Plan, Target]],
        baseline: Run | None,
        archives: Sequence[Archive],
        options: RunOptions,
    ) -> None:
        self.versions, self.baseline, self.options = versions, baseline, options
        self.archives = archives  # one for each named score
        self._run_ids: Sequence[int] = ()

    @property
    def archive(self) -> Archive:
        """The first score's, by which the test is planned."""
        return self.archives[0]

    @property
    def candidates(self) -> int:
        return len(self.versions) - (self.baseline is None)

    def check(self) -> None:
        """Raise, before any call, for what stopping early cannot answer."""
        if not self.candidates:
            fix = "add --against REF, or a second --target"
            raise Error("--stop-early needs a comparison", code="invalid_option", fix=fix)
        if self.baseline and self.baseline.info.status != "finished":
            message = f"the baseline, {self.baseline.label}, is unfinished"
            raise Error(message, code="unfinished_run", fix="run its command again to finish it")
        require_only_verdict(self.archive.policy)

    def outlook(self) -> Outlook | None:
        """Estimate, for a dry run, how many items a verdict would take."""
        if not self.candidates:
            return None
        archive, baseline = self.archive, self.baseline
        if baseline and archive.is_free_to_score(baseline.info):
            baseline = archive.score(baseline)
        else:
            baseline = None
        try:
            past, runs = archive.past(baseline, self.options.project)
        except Error:
            if self.options.stop_early:
                raise
            return None  # scores of an unknown range give no margin to plan for
        margin, repeats = _unit_margin(baseline, archive.policy), self.options.repeats or 1
        rule = choose_rule(past, margin, ALPHA / self.candidates, repeats)
        return make_outlook(past, margin, rule, repeats, runs)

    def begin(self, run_ids: Sequence[int]) -> Referee:
        """Plan the test, now that its runs are known, and give the referee of their calls."""
        archive, policy = self.archive, self.archive.policy
        repeats = self.options.repeats or 1
        self._past, self._baseline_runs = archive.past(
            self.baseline, self.options.project, before=min(run_ids)
        )
        margin = _unit_margin(self.baseline, policy)
        self._rule = choose_rule(self._past, margin, ALPHA / self.candidates, repeats)
        self._items = items = archive.planned.trials.filter(repeat=0)["item"]
        self._order, weights = draw_items(items.to_list(), self._past, self._rule, self.seed)
        lineup = Lineup(
            weights,
            self._rule,
            *map(self._plan_score, self.archives),
            sides=len(run_ids),
            repeats=repeats,
            clusters=self._past.clusters.codes[self._order] if self._past.clusters else None,
        )
        untested = items.clear() if self._rule.skips else items.filter(~self._past.testable)
        order = pl.concat([items.gather(self._order), untested])
        self._referee = Referee(order, lineup, self.archives)
        self._run_ids = run_ids
        for side, run_id in enumerate(run_ids):
            self._recall(side, archive.store.load(run_id))
        return self._referee

    def _plan_score(self, archive: Archive) -> ScoreToSettle:
        """Set a score's goal and baseline. Only the first pools the baseline's earlier runs."""
        baseline = self.baseline and judged_by(self.baseline, archive.metric.name)
        goal = goal_of(archive.policy, _unit_margin(baseline, archive.policy))
        if baseline is None or self._past.baseline is None:
            return ScoreToSettle(goal, None)
        strict = lenient = (
            self._past.baseline if archive is self.archive else archive.answers(baseline)
        )
        if count_flagged([baseline], Flag.UNSURE):
            lenient = archive.answers(forgive(baseline, Flag.UNSURE))
        return ScoreToSettle(goal, strict.bounds[self._order], lenient.bounds[self._order])

    def keep_scores(self) -> None:
        """Store what the referee has scored, once, so that no judge is paid for it again."""
        run_ids, self._run_ids = self._run_ids, ()
        if not run_ids:
            return
        self._referee.close()
        store = self.archive.store
        for (side, run_id), (number, archive) in product(
            enumerate(run_ids), enumerate(self.archives)
        ):
            if (rows := self._referee.scores(side, number)).height:
                scores = rows.select(name for name in JUDGED_SCORES if name in rows.columns)
                run = Run(store.find(run_id=run_id)[0], rows.drop(scores.columns))
                with suppress(Error):  # the store may be what failed
                    store.add_scores(run, key_in_store(archive.metric), scores)

    def with_records(self, runs: Sequence[Run]) -> list[Run]:
        """Give each scored candidate the record of its test, and store that too."""
        recorded = list(runs)
        for side in self._referee.lineup.wagers:
            if (info := runs[side].info).status != "running":
                spec = self._record(side, self.baseline or runs[0], runs[side])
                self.archive.store.set_spec(info.id or 0, spec.model_dump_json())
                info = replace(info, spec=spec.model_dump_json())
                recorded[side] = replace(runs[side], info=info)
        return recorded

    def _record(self, side: int, baseline: Run, run: Run) -> EarlyStopRecord:
        policy, lineup = self.archive.policy, self._referee.lineup
        wager = lineup.wagers[side]
        taken = pl.DataFrame({"place": self._order, "weight": lineup.weights})
        taken = taken.head(lineup.count_taken(side))
        taken = taken.with_columns(item=self._items.gather(taken["place"]))
        trials = run.trials.select("item").join(taken, "item", "left", maintain_order="left")
        weights = trials["weight"].fill_null(0).cast(pl.UInt8).cast(pl.String).str.join().item()
        sequential = wager.settled or not self._rule.small_suite
        places, clusters, pooled = (
            trials["place"].drop_nulls().to_numpy(),
            self._past.clusters,
            None,
        )
        if sequential and self._past.baseline and self._baseline_runs > 1:
            answers = self._past.baseline.at(places)
            pooled = np.array(astuple(answers)).tolist()
        return EarlyStopRecord(
            alpha=self._rule.alpha,
            small_suite=self._rule.small_suite,
            skips=self._rule.skips,
            margin=policy.margin,
            scale=policy.scale,
            lower_is_better=bool(policy.lower_is_better),
            scorers=[self.archive.metric.name, key_in_store(self.archive.metric).name],
            baseline_id=baseline.info.id,
            baseline_is_live=self.baseline is None,
            digest=digest_of(baseline, run),
            weights=weights if sequential else None,
            settled=wager.settled,
            testable=self._testable_share(),
            baseline_runs=max(self._baseline_runs, 1),
            baseline_answers=pooled,
            cluster=clusters.column if clusters else NO_CLUSTERS,
            clusters=clusters.codes[places].tolist() if clusters and sequential else None,
            largest_cluster=lineup.largest_cluster,
        )

    def _testable_share(self) -> float:
        if self.baseline is None:
            return 1.0
        runs = align_runs([self.baseline, self.archive.planned])
        items = pl.concat([run.trials["item"] for run in runs]).n_unique()
        return int(self._past.testable.sum()) / items

    def _recall(self, side: int, run: Run) -> None:
        """Give the test what a resumed run has. Its failed calls will be asked again."""
        run = replace(run, trials=run.trials.filter(pl.col("error").is_null()), scores={})
        if run.trials.is_empty():
            return
        by_score = []
        for archive in self.archives:
            scores = archive.score(run).scores[archive.metric.name]
            archive.store.add_scores(run, key_in_store(archive.metric), scores)
            by_score.append(run.trials.hstack(scores).with_columns(side=side))
        self._referee.know(by_score)

    @property
    def seed(self) -> str:
        """The order's seed, by version: one that was mended on the items shown faces others."""
        asked = [
            (target.info.fingerprint or target.info.name, plan.info.prompt, plan.info.system)
            for plan, target in self.versions
        ]
        return json.dumps([self.archive.policy.seed, asked])


def require_only_verdict(policy: Policy) -> None:
    """Raise for a requirement that the items before a stop cannot settle."""
    for requirement in map(parse_requirement, policy.require):
        if (requirement.group, requirement.quantity) != (WHOLE, "verdict"):
            raise Error(
                f"--stop-early settles only the overall verdict, not {requirement.text!r}",
                code="invalid_requirement",
                fix="leave out --stop-early, or require only the verdict",
            )


def goal_of(policy: Policy, margin: float) -> Goal:
    """Say what the test must show. Any real drop fails, or with a margin, one surely beyond it."""
    required = [parse_requirement(text) for text in policy.require]
    wants_better = any(
        rule.value == ("no_worse" if rule.operator == "!=" else "better") for rule in required
    )
    return Goal(0.0 if wants_better else -margin, 0.0 if policy.margin is None else -margin)


def _unit_margin(baseline: Run | None, policy: Policy) -> float:
    """Find the margin as a share of the range, which a scored baseline can make smaller."""
    if baseline is None:
        return policy.margin_share
    return bounded_scale(scores_of(baseline)["value"], policy).unit_margin(policy.margin_share)
