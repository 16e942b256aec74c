"""`--stop-early` in `compare`, where every answer is at hand and only the judging can stop."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from shiftmap.comparison.early_stop.procedure import require_only_verdict
from shiftmap.comparison.early_stop.rounds import JudgingRounds
from shiftmap.comparison.groups import has_variants
from shiftmap.comparison.labels.matching import check_labels
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.core.schema import KEY
from shiftmap.scorers.base import Scorer
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.score_runs import run_traits
from shiftmap.scorers.selection import settle_scores
from shiftmap.scorers.several.scoring import score_with_metrics


def judge_until_certain(
    runs: Sequence[Run], metrics: Sequence[Scorer], policy: Policy, context: ScoringContext
) -> list[Run]:
    """Score only the items that a verdict needs, and give each candidate the record of its test."""
    require_only_verdict(policy)
    check_labels(policy, len(runs), stops_early=True)
    if policy.scorer or any(
        run.info.kind not in ("imported", "dataset") or has_variants(run) for run in runs
    ):
        what = "--scorer" if policy.scorer else "a scenario's or an evaluation's runs"
        fix = "leave out --stop-early"
        raise Error(f"--stop-early does not work with {what}", code="invalid_option", fix=fix)
    if policy.gating:
        runs = [runs[0], *(_with_missing_as_failed(run, runs[0]) for run in runs[1:])]
    metrics, context.is_fitted = [metric.fitted(runs) for metric in metrics], True
    # Outputs that were mended on the items shown face others, and swapped versions the same.
    seed = f"{policy.seed} {sum(run_traits(run)['length'].sum() for run in runs)}"
    rounds = JudgingRounds(
        runs, lambda parts: score_with_metrics(parts, metrics, context), policy, seed
    )
    judge, cost = context.judge_in_use, None
    calls, counted = np.zeros(len(runs)), 0  # candidates share the calls of the rounds they are in
    while rounds.next_items.len() and not (judge and judge.stop):
        sides = rounds.open_sides[1:]
        rounds.take(runs)
        if judge:
            use = judge.describe_use()
            calls[sides] += (use.calls + use.reused - counted) / len(sides)
            counted, cost = use.calls + use.reused, use.cost / use.calls if use.cost else None
    scored = rounds.with_scores(runs)
    for side, run in enumerate(scored):
        if side and not (judge and judge.stop):
            spent = {"judge_calls": round(calls[side]), "judge_cost": cost}
            spec = rounds.record(side, scored).model_copy(update=spent).model_dump_json()
            scored[side] = replace(run, info=replace(run.info, spec=spec))
    return settle_scores(runs, scored, policy, context)


def _with_missing_as_failed(run: Run, baseline: Run) -> Run:
    """Add the items that only the baseline has as failed calls, which is how a gate takes them."""
    missing = baseline.trials.select(KEY).join(run.trials, "item", "anti")
    if missing.is_empty():
        return run
    run = run.where(pl.repeat(True, run.trials.height, eager=True))  # with any text on disk
    failed = missing.with_columns(error=pl.lit("the item is missing"))
    scores = {name: pl.concat([own, own.clear(failed.height)]) for name, own in run.scores.items()}
    return replace(run, trials=pl.concat([run.trials, failed], how="diagonal"), scores=scores)
