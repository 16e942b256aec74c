"""Simulated models under `--stop-early`.

`simulate_runs` goes through `shiftmap.run`, its store and its gate. `simulate` is much
faster: it has the same planning and stopping code, but a clock stands in for the event loop, and
scores for the answers.
"""

import heapq
import tempfile
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

import shiftmap
from shiftmap import Policy
from shiftmap.comparison.early_stop.planning import (
    AnswerSums,
    StoredAnswers,
    choose_rule,
    draw_items,
)
from shiftmap.comparison.early_stop.procedure import goal_of
from shiftmap.comparison.early_stop.referee import Lineup, ScoreToSettle
from shiftmap.comparison.inference import VerdictRule
from shiftmap.core.options import ALPHA, DEFAULT_CONCURRENCY
from shiftmap.stats.paired import estimate
from shiftmap.stats.sequential import estimate_sequentially
from shiftmap.stats.tally import ValueTally
from tests.compare.simulated import table_of

SLOW_WHEN_WRONG = 10.0
ACCURACY = 0.8


@dataclass(frozen=True)
class Suite:
    baseline: np.ndarray  # a row of scores for each stored run
    older: np.ndarray  # likewise, a version each
    candidate: np.ndarray


def chances(rng, ability):
    """One version's chance of getting each item right."""
    return 1 / (1 + np.exp(-6 * (ability + 0.25 * rng.standard_normal(ability.size))))


def suite(rng, items, drop=0.0, *, runs=3, older=4, churn=False):
    """Accuracy is 80%, and two versions differ on 11.5% of items.

    `drop` breaks items at random, stable ones included. With `churn` the candidate is a new version
    that is as good as the baseline, and otherwise the same model.
    """
    ability = rng.normal(0.9, 1, items)
    own = chances(rng, ability)
    new = (chances(rng, ability) if churn else own) * (1 - drop / ACCURACY)
    others = np.array([chances(rng, ability) for _ in range(older)]).reshape(older, items)
    parts = np.tile(own, (runs, 1)), others, new
    return Suite(*((rng.random(part.shape) < part).astype(float) for part in parts))


def answers(runs):
    total = runs.sum(axis=0)
    return AnswerSums(total, total, np.full(total.size, float(len(runs))), np.zeros(total.size))


def final_verdict(drawn, alpha, margin):
    """Of a small suite that ran out: the fixed-size test against one baseline run."""
    tally = ValueTally.of(drawn.candidate - drawn.baseline[-1])
    return VerdictRule(margin, alpha).verdict(estimate(tally, tally, alpha)[0])


def stop_early(drawn, rng, *, margin=None, slow=1.0):
    """The verdict, and the calls made, those in flight at the stop included."""
    policy, size = Policy(margin=margin), drawn.candidate.size
    past = StoredAnswers(size, answers(drawn.baseline), [answers(run[None]) for run in drawn.older])
    rule = choose_rule(past, policy.margin_share, ALPHA, 1)
    order, weights = draw_items(list(map(str, range(size))), past, rule, str(rng.random()))
    before, scores = past.baseline.bounds[order], drawn.candidate[order]
    lineup = Lineup(weights, rule, ScoreToSettle(goal_of(policy, policy.margin_share), before))
    delays = (rng.uniform(0.5, 1.5, order.size) * np.where(scores, 1, slow)).tolist()
    now, calls, in_flight = 0.0, 0, []
    while not lineup.over:
        while (
            calls < order.size
            and len(in_flight) < DEFAULT_CONCURRENCY
            and lineup.within_reach(calls)
        ):
            heapq.heappush(in_flight, (now + delays[calls], calls))
            calls += 1
        now, place = heapq.heappop(in_flight)
        lineup.add(0, place, scores[place])
        if place == lineup.taken:
            lineup.advance()
    if rule.small_suite and not lineup.settled:
        return final_verdict(drawn, rule.final_alpha, policy.margin_share), calls
    taken = slice(lineup.wagers[0].items)
    changes = answers(scores[None]).bounds - before
    (found,) = estimate_sequentially(changes[taken], weights[taken], rule)
    return VerdictRule(policy.margin_share, ALPHA).verdict(found), calls


def simulate(times, items, drop=0.0, *, margin=None, slow=1.0, seed=0, **setting):
    """Arrays of the verdicts and the calls."""
    rng = np.random.default_rng(seed)
    found = [
        stop_early(suite(rng, items, drop, **setting), rng, margin=margin, slow=slow)
        for _ in range(times)
    ]
    return tuple(map(np.array, zip(*found, strict=True)))


def simulate_whole(times, items, drop=0.0, *, seed=0, **setting):
    """The verdicts of `shiftmap.compare` on every item, against one baseline run."""
    rng = np.random.default_rng(seed)
    suites = (suite(rng, items, drop, older=0, **setting) for _ in range(times))
    pairs = (map(table_of, (drawn.baseline[-1], drawn.candidate)) for drawn in suites)
    return np.array([shiftmap.compare(*pair, max_listed=0).verdict for pair in pairs])


def run_early(drawn, seed):
    """Store the suite's history, then run its candidate: the verdict, exit status and calls."""
    ids = pl.int_range(drawn.candidate.size, eager=True).cast(pl.String)
    dataset = pl.DataFrame({"id": ids, "input": ids, "expected": "1"})
    history = [(f"v0.{n}", scores) for n, scores in enumerate(drawn.older)]
    history += [("v1", scores) for scores in drawn.baseline]

    async def candidate(text):
        return str(int(drawn.candidate[int(text)]))

    with tempfile.TemporaryDirectory() as folder, shiftmap.Store(f"{folder}/store.db") as store:
        for version, scores in history:
            (run,) = shiftmap.read(dataset.with_columns(output=scores.astype(int).astype(str)))
            # Runs with one fingerprint and served model are one version's, and are pooled.
            trials = run.trials.with_columns(served_model=pl.lit("simulated"))
            info = replace(run.info, fingerprint=version)
            store.save(replace(run, trials=trials, info=info), version=version)
        options = {"against": "v1", "stop_early": True, "gate": True, "seed": seed}
        report = shiftmap.run(dataset, candidate, store=store, progress=False, **options)
    stopping = report.comparison.stopping
    assert stopping.baseline_runs == len(drawn.baseline) or not stopping.settled
    return report.verdict, report.exit_status, stopping.calls


def simulate_runs(times, items, drop=0.0, *, seed=0, **setting):
    """Arrays of the verdicts, the gate's exit statuses and the calls."""
    rng = np.random.default_rng(seed)
    found = [run_early(suite(rng, items, drop, **setting), time) for time in range(times)]
    return tuple(map(np.array, zip(*found, strict=True)))


def passed(verdicts):
    return np.isin(verdicts, ("no_worse", "better")).mean()
