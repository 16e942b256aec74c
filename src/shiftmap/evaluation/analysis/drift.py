"""Whether an evaluation's scores moved from its baseline's, at once or by slow creep."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shiftmap.core.options import ALPHA
from shiftmap.evaluation.analysis.sample import ROUNDING, Sample, means, paired, pooled
from shiftmap.evaluation.sections.result import Direction, Test
from shiftmap.stats.energy import SHUFFLES, UNTESTED, Pair, energy_test, smallest_p
from shiftmap.stats.holm import holm
from shiftmap.stats.kolmogorov import ks_test
from shiftmap.stats.signflip import Tested

# What the check for creep takes of the 5% of false alarms, when there are runs for it to pool.
CREEP_ALPHA = 0.01
CREEP_RUNS = 3
# The main test's level against a pooled baseline. A false alarm also holds up the builds after it,
# and even at this level two runs pooled show more than one run does at 0.04.
POOLED_ALPHA = 0.02
# With fewer, no shuffled p-value could survive the correction.
_SHUFFLES_A_TEST = 500


@dataclass(frozen=True)
class Method:
    test: Test
    margin: float  # a share: of all outputs for a pass rate, of `Rules.margin_bases` for a mean
    seed: int
    margin_given: bool = False
    # False for a run that release 0.1.0 stored, whose intervals and margins stay as they were.
    simultaneous_intervals: bool = True


@dataclass(frozen=True, eq=False)
class Move:
    """One assertion, before and after. Scores are shares of their range."""

    scores: Sequence[Pair]
    passes: Sequence[Pair]
    margins: tuple[float, float]  # the least of each of `changes` that matters
    raw_p: float = 1.0
    p: float = 1.0  # corrected
    too_few: bool = False  # no outputs could have given a significant result

    @property
    def changes(self) -> tuple[float, float]:
        """In the mean score and in the pass rate."""
        (mean_a, mean_b), (rate_a, rate_b) = means(self.scores), means(self.passes)
        return round(mean_b - mean_a, 12), round(rate_b - rate_a, 12)

    @property
    def fell(self) -> bool:
        return bool(np.any(np.negative(self.changes) >= self.margins))

    @property
    def direction(self) -> Direction:
        if self.p >= ALPHA:
            return "none"
        if self.fell:
            return "regression"
        return "improvement" if np.any(np.array(self.changes) >= self.margins) else "changed"


@dataclass(frozen=True, eq=False)
class Drift:
    moves: dict[int, Move]  # by the assertion's position; only those that both runs have scores for
    error_rates: tuple[float, float]
    error_p: float

    @property
    def errors_rose(self) -> bool:
        return self.error_p < ALPHA and self.error_rates[1] > self.error_rates[0]

    @property
    def regressed(self) -> bool:
        return any(move.direction == "regression" for move in self.moves.values())


def drift(before: Sample, after: Sample, method: Method, alpha: float = ALPHA) -> Drift:
    """Every assertion and the error rate, as one family that gives `alpha` false alarms.

    The p-values are scaled so that each is still read against 5%.
    """
    moves = _moves(before, after, method)
    errors = paired(before, before.failed.astype(float), after, after.failed.astype(float))
    shuffles = max(SHUFFLES, _SHUFFLES_A_TEST * len(moves))
    tests = [_tested(move.scores, method, shuffles) for move in moves.values()]
    tests.append(energy_test(errors, shuffles=shuffles, seed=method.seed))
    corrected = holm([it.p for it in tests], [it.attainable for it in tests]) * (ALPHA / alpha)
    *adjusted, error_p = np.minimum(corrected, 1.0).tolist()
    # A single output that differs can give only p = 1, like a test in which nothing varies.
    varying = max(sum(it.attainable is None or it.attainable.size > 1 for it in tests), 1)
    tested = {
        index: replace(move, raw_p=test.p, p=p, too_few=smallest_p(move.scores) * varying >= alpha)
        for (index, move), test, p in zip(moves.items(), tests, adjusted, strict=False)
    }
    return Drift(tested, means(errors) if errors else (0.0, 0.0), error_p)


@dataclass(frozen=True, eq=False)
class LevelChange:
    """One assertion's recent runs against its best sustained level."""

    move: Move  # of the current run alone, with the p-value of the recent runs together
    crept: bool
    rose: bool


def compare_with_level(
    level: Sample, recent: Sequence[Sample], current: Sample, method: Method
) -> dict[int, LevelChange]:
    """Test the recent runs and the current one together against a level, for each assertion.

    The pool is not selected by its verdicts, so its test is valid. It may then hold runs that
    were broken and have been mended since, so this run must be nearer to them than to the level.
    """
    together = drift(level, pooled([*recent, current]), method, CREEP_ALPHA).moves
    earlier = _moves(level, pooled(recent), method)
    found = {}
    for index, move in _moves(level, current, method).items():
        pool = together[index]
        still_low = min(pool.changes) <= -ROUNDING and _as_low(move, earlier.get(index, move))
        still_high = move.changes[0] >= pool.changes[0] / 2 > 0 and move.changes[1] >= 0
        found[index] = LevelChange(
            replace(move, raw_p=pool.raw_p, p=pool.p),
            crept=pool.p < ALPHA and still_low,
            rose=pool.p < ALPHA and still_high,
        )
    return found


def unmended(
    before: Sample, failed: Sample, current: Sample, method: Method, alpha: float
) -> list[int]:
    """The assertions on which `failed` regressed, and `current` is more like it than `before`."""
    moves = _moves(before, current, method)
    return [
        index
        for index, move in drift(before, failed, method, alpha).moves.items()
        if move.direction == "regression" and index in moves and _as_low(moves[index], move)
    ]


def _as_low(move: Move, earlier: Move) -> bool:
    """Lower by the margin, and at least half as far as `earlier` was."""
    return any(
        now <= min(-margin, then / 2)
        for now, then, margin in zip(move.changes, earlier.changes, move.margins, strict=True)
    )


def ks_of(pairs: Sequence[Pair]) -> tuple[float, float]:
    before, after = zip(*pairs, strict=True)
    return ks_test(np.concatenate(before), np.concatenate(after))


def _moves(before: Sample, after: Sample, method: Method) -> dict[int, Move]:
    moves = {}
    for index in range(len(after.scores)):
        if scores := paired(before, before.scores[index], after, after.scores[index]):
            passes = paired(before, before.passes[index], after, after.passes[index])
            base = after.rules.margin_bases[index] if method.simultaneous_intervals else 1
            of_mean, of_rate = (
                max(method.margin * share - ROUNDING, ROUNDING) for share in (base, 1)
            )
            moves[index] = Move(scores, passes, (of_mean, of_rate))
    return moves


def _tested(pairs: Sequence[Pair], method: Method, shuffles: int) -> Tested:
    if method.test == "energy":
        return energy_test(pairs, shuffles=shuffles, seed=method.seed)
    constant = np.ptp(np.concatenate([side for pair in pairs for side in pair])) == 0
    return UNTESTED if constant else Tested(ks_of(pairs)[1])
