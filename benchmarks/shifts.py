"""Error rates and power of the shift test by seeded simulation, and the time a large map takes.

    python benchmarks/shifts.py [RUNS]

12 cases, 4 levels and 3 answers, of which each case usually gives one of the first two. Three cases
in four err 2% of the time, and the rest 10% to 50%; in the noisy rows all err 20%.
Each effect is at one level. A case that flips has no noise.
"""

import sys
import time

import numpy as np

from shiftmap.stats.shifts import CodedAnswers, direction_p, shift_p

CASES, LEVELS, ANSWERS = 12, 4, 3
ROUNDS = {"default": (2, 3), "--quick": (1, 4), "--repeats 3": (3, 0), "--repeats 5": (5, 0)}
TRUTHS = {
    "No effect": {},
    "No effect, noisy": {"noise": 0.2},
    "1 case flips": {"flips": 1},
    "1 case flips, noisy": {"flips": 1, "noise": 0.2},
    "1 case flips, no noise": {"flips": 1, "noise": 0.0},
    "1 case flips, itself as noisy as any": {"flips": 1, "clean": False},
    "3 cases flip": {"flips": 3},
    "35% pushed to one answer": {"push": 0.35},
    "25% pushed, differently by case": {"scatter": 0.25},
    "8% of variants flip, at any level": {"jitter": 0.08},
}


def draw_chances(rng, noise=None, flips=0, push=0.0, scatter=0.0, jitter=0.0, clean=True):
    """Draw the chance of each answer, by case and level."""
    errs = np.where(rng.random(CASES) < 0.75, 0.02, rng.uniform(0.1, 0.5, CASES))
    errs = (errs if noise is None else np.full(CASES, noise))[:, None, None]
    errs[: flips * clean] = 0
    usual = np.repeat(rng.integers(2, size=(CASES, 1)), LEVELS, axis=1)
    other = np.eye(ANSWERS)[1 - usual[:, 0]]
    usual[:flips, -1] += 1
    usual += rng.random(usual.shape) < jitter
    table = np.where(np.eye(ANSWERS)[usual % ANSWERS] == 1, 1 - errs, errs / (ANSWERS - 1))
    table[:, -1] += push * (np.eye(ANSWERS)[0] - table[:, -1]) + scatter * (other - table[:, -1])
    return table


def ask(rng, table, first, more):
    """Draw a first round of answers, and a second for each case whose first disagrees."""
    drawn = rng.random((CASES, LEVELS, first + more, 1)) > table.cumsum(axis=2)[:, :, None, :-1]
    answer = drawn.sum(axis=3)
    case, level, repeat = np.indices(answer.shape)
    torn = np.ptp(answer[:, :, :first], axis=(1, 2)) > 0
    asked = (repeat < first) | torn[case]
    later = (repeat >= first).astype(int)
    return CodedAnswers(case[asked], later[asked], level[asked], answer[asked], answer[asked])


def simulate(truth, rounds, runs):
    """Measure the share of runs that report a shift, and their mean number of calls."""
    rng = np.random.default_rng(0)
    asked = [ask(rng, draw_chances(rng, **TRUTHS[truth]), *ROUNDS[rounds]) for _ in range(runs)]
    shifted = [shift_p(answers, rng) <= 0.05 for answers in asked]
    return np.mean(shifted), np.mean([len(answers.answer) for answers in asked])


def simulate_direction(truth, runs):
    """Measure the share of runs of five repeats in which one level is said to push one way."""
    rng, pushed = np.random.default_rng(0), 0
    for _ in range(runs):
        answers = ask(rng, draw_chances(rng, **TRUTHS[truth]), 5, 0)
        counts = np.zeros((CASES, ANSWERS, LEVELS))
        np.add.at(counts, (answers.stratum, answers.answer, answers.level), 1)
        pushed += direction_p(counts, rng) <= 0.05
    return pushed / runs


def time_large_map():
    """Time a noisy, flawed model's map of 100,000 answers: reading, testing and describing."""
    import polars as pl

    from shiftmap import Policy, Run, Scenario
    from shiftmap.core.options import RunOptions
    from shiftmap.scenarios.job import map_runs
    from shiftmap.scenarios.plans import plan_map

    scenario = Scenario(
        prompt="{a} {b} {c} {n}",
        slots={"a": list("wxyz"), "b": list("pqr"), "c": [1, 2], "n": {"from": 1, "to": 834}},
        vary=dict.fromkeys("abc", "nominal"),
        answer={"choices": ["yes", "no"], "correct": {"expression": "c == 1"}},
        cases=834,
    )
    start = time.perf_counter()
    plan, _ = plan_map(scenario, RunOptions(repeats=5), Policy())
    planned = time.perf_counter()
    slips = pl.Series(np.random.default_rng(0).random(plan.trials.height))
    wrong = pl.when(pl.col("tag:a") == "z").then(0.4).otherwise(0.2) > slips
    output = pl.when(wrong).then(pl.col("expected").replace({"yes": "no", "no": "yes"}))
    trials = plan.trials.with_columns(output=output.otherwise("expected"), error=pl.lit(None, str))
    report = map_runs([Run(plan.info, trials)], Policy())
    print(report.summary)
    took = time.perf_counter() - planned
    print(f"{trials.height:,} answers: planned in {planned - start:.2f} s, mapped in {took:.2f} s")


if __name__ == "__main__":
    time_large_map()
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print(f"\n| Truth | {' | '.join(ROUNDS)} |")
    for truth in TRUTHS if runs else ():
        cells = (simulate(truth, rounds, runs) for rounds in ROUNDS)
        print(f"| {truth} | {' | '.join(f'{100 * p:.1f}% ({calls:.0f})' for p, calls in cells)} |")
