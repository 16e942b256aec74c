"""Simulated scores, for the tests and for benchmarks/track.py."""

import numpy as np

from shiftmap.analysis.drift import CREEP_ALPHA, CREEP_RUNS, Method, creep, drift, unmended
from shiftmap.analysis.sample import Rules, Sample
from shiftmap.core.policy import ALPHA
from shiftmap.scoring.assertions import Assertion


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


def sample(draw, rng, runs=20, assertions=1, prompts=1):
    rules = Rules(
        [Assertion(type="score", name=str(at)) for at in range(assertions)],
        np.zeros(assertions),
        np.ones(assertions),
    )
    size = runs * prompts
    scores = np.array([draw(rng, size) for _ in range(assertions)])
    return Sample(rules, np.arange(size) // runs, np.zeros(size, dtype=bool), scores)


def detected(before, after, times, sizes=(60, 10), alpha=ALPHA - CREEP_ALPHA):
    """By default with what is left of the 5% once the check for creep has had its share."""
    rng = np.random.default_rng(1)
    pairs = ((sample(before, rng, sizes[0]), sample(after, rng, sizes[1])) for _ in range(times))
    moves = (drift(*pair, Method("energy", 0.03, 0), alpha).moves[0] for pair in pairs)
    return np.mean([move.p < ALPHA for move in moves])


def detected_by_plain_ks(before, after, times):
    from scipy.stats import ks_2samp

    rng = np.random.default_rng(2)
    return np.mean([ks_2samp(before(rng, 20), after(rng, 20)).pvalue < ALPHA for _ in range(times)])


def history(draws, rng, *, pinned=False, **shape):
    """Evaluations in turn, each against the first or the last that was no regression.

    For each but the first: whether it was flagged at all, and whether it failed the build.
    """
    method = Method("energy", 0.03, 0)
    first, *later = (sample(draw, rng, **shape) for draw in draws)
    baseline, failed, found = first, None, []
    judged = []
    for current in later:
        recent = judged[1 - CREEP_RUNS :]
        alpha = ALPHA - CREEP_ALPHA * bool(recent)
        moved = drift(baseline, current, method, alpha)
        crept = bool(recent) and any(it for _, it in creep(first, recent, current, method).values())
        regressed = crept or moved.regressed(method.margin)
        red = regressed or bool(failed and unmended(baseline, failed, current, method, alpha))
        found.append((crept or any(it.p < ALPHA for it in moved.moves.values()), red))
        baseline = baseline if red or pinned else current
        if regressed or not red:
            failed, judged = current if regressed else None, [*judged, current]
    return found


def false_alarms(draw, histories, **options):
    """The shares of evaluations flagged, and failed, over histories of six."""
    rng = np.random.default_rng(3)
    found = [it for _ in range(histories) for it in history([draw] * 6, rng, **options)]
    return np.mean(found, axis=0)
