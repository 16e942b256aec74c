"""`--stop-early` for a judge: items are scored a round at a time, until the verdict is certain."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from shiftmap.comparison.early_stop.planning import AnswerSums, StoredAnswers, draw_items
from shiftmap.comparison.early_stop.prior_runs import bounded_scale
from shiftmap.comparison.early_stop.procedure import goal_of
from shiftmap.comparison.early_stop.result import EarlyStopRecord
from shiftmap.comparison.early_stop.sequential_comparison import digest_of
from shiftmap.comparison.paired_scores import PairedScores, UnitScores, scores_of
from shiftmap.comparison.pairwise.findings import PairwiseTally
from shiftmap.comparison.readings.lenient import forgive
from shiftmap.comparison.scale import find_directed_scale, find_further_scale, find_scale
from shiftmap.core.options import ALPHA, Policy
from shiftmap.core.run import Run
from shiftmap.core.schema import KEY, Flag
from shiftmap.readers.clusters import NO_CLUSTERS
from shiftmap.scorers.judging.pairs import face_baseline
from shiftmap.scorers.score_runs import with_lists_read_alike
from shiftmap.scorers.several.named import list_further_scores
from shiftmap.stats.sequential import SpendingRule, Wager

# A round has this many items, or this share of those before it. Smaller ones would leave most of
# the allowed concurrency idle, and larger ones would run further past the stop.
LEAST_ROUND, ROUND_SHARE = 16, 0.1
# Identical outputs settle "no worse" by themselves, before a judge can be seen to be unsound.
FEWEST_JUDGED_PAIRS = 30


class JudgingRounds:
    """Takes items in a seeded random order, and tests each candidate after every round.

    Runs are given in the order of `planned`, the baseline first. `score` scores any part of them.
    """

    def __init__(
        self,
        planned: Sequence[Run],
        score: Callable[[Sequence[Run]], Sequence[Run]],
        policy: Policy,
        seed: str,
    ) -> None:
        self._score, self._policy = score, policy
        self._rule = SpendingRule(ALPHA / (len(planned) - 1), small_suite=True)
        units = UnitScores.of(planned, find_scale([pl.Series([0.0, 1.0])], Policy()))
        units = replace(units, cluster=policy.cluster)  # no score is read
        items, clusters = units.units["item"], units.clusters
        past = StoredAnswers(items.len(), clusters=clusters)
        order, _ = draw_items(items.to_list(), past, self._rule, seed)
        codes = pl.Series("cluster", clusters.codes[order] if clusters else order).rle_id()
        self._order = pl.DataFrame([items.gather(order), codes])
        self._cluster = clusters.column if clusters else None
        self._largest = int(np.bincount(codes).max())
        has_items = [side.groups.sizes > 0 for side in units.sides]
        self._testable = [own.sum() / (own | has_items[0]).sum() for own in has_items]
        self._scored: list[list[Run]] = [[] for _ in planned]
        self._taken = 0
        self._settled_at: dict[int, int] = {}  # for a candidate, the items that it took
        self.open_sides = list(range(len(planned)))

    @property
    def next_items(self) -> pl.Series:
        """The items of the next round, with their clusters whole; none once it is all over."""
        left = self._order[self._taken :] if self.open_sides[1:] else self._order.clear()
        size = max(LEAST_ROUND, int(self._taken * ROUND_SHARE))
        return left.filter(pl.col("cluster") <= pl.col("cluster").head(size).max())["item"]

    def take(self, runs: Sequence[Run]) -> None:
        """Score the next round's trials of these runs, and close each side that is settled."""
        items = self.next_items
        parts = [_select_items(runs[side], items) for side in self.open_sides]
        for side, run in zip(self.open_sides, self._score(parts), strict=True):
            self._scored[side].append(run)
        self._taken += items.len()
        if self._taken < self._order.height:  # at the end, the usual test is the stronger one
            joined = with_lists_read_alike([_join(self._scored[side]) for side in self.open_sides])
            for side, run in zip(self.open_sides[1:], joined[1:], strict=True):
                if self._is_settled(face_baseline(joined[0], run), run):
                    self._settled_at[side] = self._taken
                    self.open_sides.remove(side)

    def with_scores(self, runs: Sequence[Run]) -> list[Run]:
        """Give runs the scores that were made, and nulls for the rest."""
        scored = []
        for run, part in zip(runs, map(_join, self._scored), strict=True):
            places = part.trials.select(KEY).with_row_index()
            rows = run.trials.select(KEY).join(places, KEY, "left", maintain_order="left")["index"]
            scores = {name: own.select(pl.all().gather(rows)) for name, own in part.scores.items()}
            read = {name: getattr(part.info, name) for name in ("scorer", "settings", "answers")}
            scored.append(replace(run, info=replace(run.info, **read), scores=scores))
        return with_lists_read_alike(scored)

    def record(self, side: int, runs: Sequence[Run]) -> EarlyStopRecord:
        """Say how a candidate was tested, given the runs of `with_scores`."""
        run, settled = runs[side], side in self._settled_at
        taken = self._order.head(self._settled_at.get(side, 0))
        clusters = run.trials.select("item").join(taken, "item", "left", maintain_order="left")
        weights = clusters["cluster"].is_not_null().cast(pl.UInt8).cast(pl.String).str.join()
        return EarlyStopRecord(
            alpha=self._rule.alpha,
            small_suite=True,
            skips=False,
            margin=self._policy.margin,
            scale=self._policy.scale,
            lower_is_better=bool(self._policy.lower_is_better),
            scorers=[],
            baseline_id=runs[0].info.id,
            baseline_is_live=False,
            digest=digest_of(face_baseline(runs[0], run), run),
            weights=weights.item() if settled else None,
            settled=settled,
            testable=self._testable[side],
            cluster=self._cluster or NO_CLUSTERS,
            clusters=clusters["cluster"].drop_nulls().to_list() if self._cluster else None,
            largest_cluster=self._largest,
        )

    def _is_settled(self, a: Run, b: Run) -> bool:
        """Tell whether every named score is settled, with unsure outputs as wrong and as right."""
        policy, goals, readings = self._policy, [], []
        scales = {a.info.scorer: find_directed_scale([a, b], policy)}
        for further in list_further_scores([a, b])[0]:
            scales[further] = find_further_scale([a, b], policy, further, named=True)
        for name, scale in scales.items():
            if scale.inferred:
                bounded_scale(pl.concat(scores_of(run, name)["value"] for run in (a, b)), Policy())
            goals.append(goal_of(policy, scale.unit_margin(policy.margin_share)))
            for runs in ([a, b], [forgive(run, Flag.UNSURE) for run in (a, b)]):
                scores = PairedScores.of(runs, scale, name, NO_CLUSTERS)
                old, new = map(AnswerSums.of, scores.sides)
                codes = scores.units.join(self._order, "item", maintain_order="left")["cluster"]
                weights = scores.comparable / self._largest
                readings.append(new.bound_changes(old, scale).pool(weights, codes.to_numpy()))
            is_few = scale.is_preference and (
                PairwiseTally.of(scores.b_compared).judged < FEWEST_JUDGED_PAIRS
            )
            if is_few or not scores.scored.any():
                return False
        wager, (first, *others) = Wager(self._rule, *goals), readings
        wager.take(*first, *(changes for changes, _ in others))
        return wager.shortfall < 0  # at the round's end, since the report tests all of its items


def _select_items(run: Run, items: pl.Series) -> Run:
    return run.where(run.trials["item"].is_in(items.implode()))


def _join(parts: Sequence[Run]) -> Run:
    """Join scored parts of one run, keeping of the trials only what a test reads."""
    names = {name: own for part in parts for name, own in part.scores.items()}
    scores = {
        name: pl.concat(
            (part.scores.get(name, own.clear(part.trials.height)) for part in parts), how="diagonal"
        )
        for name, own in names.items()
    }
    read = (part.trials.select(pl.col("^(item|variant|repeat|error|expected)$")) for part in parts)
    return Run(parts[-1].info, pl.concat(read), scores)
