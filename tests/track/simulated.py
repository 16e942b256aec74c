"""Series of evaluations of a simulated model, for the tests and for benchmarks/track.py.

Every verdict is that of `shiftmap.evaluate`, with a real store.
"""

import tempfile
from pathlib import Path

import numpy as np

import shiftmap
from shiftmap.core.options import ALPHA


def beta(mean, concentration=10):
    return lambda rng, n: rng.beta(concentration * mean, concentration * (1 - mean), n)


def rounded(draw):
    return lambda rng, n: draw(rng, n).round(1)


def passing(rate):
    return lambda rng, n: (rng.random(n) < rate).astype(float)


def graded(*chances):
    return lambda rng, n: rng.choice(5, n, p=chances) / 4


def collapsing(rng, n):
    return np.where(rng.random(n) < 0.25, beta(0.1, 30)(rng, n), beta(0.8, 30)(rng, n))


GOOD_JUDGE = graded(0.02, 0.03, 0.15, 0.4, 0.4)
UNCHANGED = {"continuous": beta(0.78), "1-5 judge": GOOD_JUDGE, "pass rate 0.9": passing(0.9)}
CHANGES = {
    "mean 0.78 to 0.68": (beta(0.78), beta(0.68)),
    "the same, rounded to 0.1": (rounded(beta(0.78)), rounded(beta(0.68))),
    "1-5 judge, 4.13 to 3.40": (GOOD_JUDGE, graded(0.05, 0.15, 0.3, 0.35, 0.15)),
    "pass rate 0.9 to 0.6": (passing(0.9), passing(0.6)),
    "pass rate 1 to 0.7": (passing(1), passing(0.7)),
    "a quarter collapse": (beta(0.8, 30), collapsing),
    "wider spread alone": (beta(0.7, 40), beta(0.7, 4)),
}


def evaluate_scores(scores, store=None, **options):
    """Evaluate a model whose outputs are these scores: a row an output, a column an assertion."""
    rows = np.array(scores, dtype=float).reshape(len(scores), -1)
    outputs = iter(" ".join(f"{score:.3f}" for score in row) for row in rows)

    async def model(prompt):
        return next(outputs)

    assertions = [
        {
            "type": "function",
            "name": f"score {column}",
            "function": lambda output, column=column: float(output.split()[column]),
        }
        for column in range(rows.shape[1])
    ]
    options = {"name": "simulated", "min_pass_rate": 0, "progress": False} | options
    return shiftmap.evaluate("Hello", model, assertions, runs=len(rows), store=store, **options)


def evaluate_series(draws, rng, *, assertions=1, sizes=None):
    """Evaluate each draw in turn in a new store, and give every result but the first."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        store = shiftmap.Store(Path(folder, "store.db"))
        return [
            evaluate_scores(
                np.transpose([draw(rng, size) for _ in range(assertions)]), store
            ).result
            for draw, size in zip(draws, sizes or [20] * len(draws), strict=True)
        ][1:]


def measure_false_alarms(draw, series, builds=5, assertions=1):
    """Give, for each series and each build after its first, whether it was flagged and failed."""
    rng = np.random.default_rng(3)
    return np.array(
        [
            [
                (result.uq.baseline_comparison.significant, not result.passed)
                for result in evaluate_series([draw] * (builds + 1), rng, assertions=assertions)
            ]
            for _ in range(series)
        ]
    )


def measure_failures(draws, series):
    """Give, for each series and each build after its first, whether it failed."""
    rng = np.random.default_rng(4)
    return np.array(
        [[not result.passed for result in evaluate_series(draws, rng)] for _ in range(series)]
    )


def measure_power(before, after, times, sizes=(60, 10)):
    """Give the share of second evaluations in which the change is significant."""
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        store, found = shiftmap.Store(Path(folder, "store.db")), 0
        for attempt in range(times):
            evaluate_scores(before(rng, sizes[0]), store, name=str(attempt))
            result = evaluate_scores(after(rng, sizes[1]), store, name=str(attempt))
            found += result.uq.baseline_comparison.significant
    return found / times


def measure_plain_ks_power(before, after, times):
    from scipy.stats import ks_2samp

    rng = np.random.default_rng(2)
    return np.mean([ks_2samp(before(rng, 20), after(rng, 20)).pvalue < ALPHA for _ in range(times)])
