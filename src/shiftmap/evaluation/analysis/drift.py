"""Whether an evaluation's scores moved from its baseline's, at once or by slow creep."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shiftmap.core.options import ALPHA
from shiftmap.evaluation.analysis.sample import (
    ROUNDING,
    ScoreSample,
    means_of,
    pair_by_prompt,
    pool,
)
from shiftmap.evaluation.findings import ErrorShift, ShiftDirection
from shiftmap.stats.holm import holm
from shiftmap.stats.paired import Tested
from shiftmap.stats.two_sample import SHUFFLES, UNTESTED, Pair, energy_test, ks_test, smallest_p
from shiftmap.store.evaluation_record import DriftTest

# What the check for creep takes of the 5% of false alarms, when there are runs for it to pool.
CREEP_ALPHA = 0.01
CREEP_RUNS = 3
# The main test's level against a pooled baseline. A false alarm also holds up the builds after it,
# and even at this level two runs pooled show more than one run does at 0.04.
POOLED_ALPHA = 0.02
# With fewer, no shuffled p-value could survive the correction.
_SHUFFLES_A_TEST = 500


@dataclass(frozen=True)
class DriftMethod:
    """How an evaluation is tested against its baseline."""

    test: DriftTest
    margin: float  # a share: of all outputs for a pass rate, of `ScoreRule.margin_base` for a mean
    seed: int
    margin_given: bool = False
    # False for a run that release 0.1.0 stored, whose intervals and margins stay as they were.
    simultaneous_intervals: bool = True


@dataclass(frozen=True, eq=False)
class Move:
    """One assertion, before and after. Scores are shares of their range."""

    scores: Sequence[Pair]
    tested: Sequence[Pair]  # the same, with any outliers of unbounded scores pulled in
    passes: Sequence[Pair]
    margins: tuple[float, float]  # the least of each of `changes` that matters
    raw_p: float = 1.0
    p: float = 1.0  # corrected
    too_few: bool = False  # no outputs could have given a significant result

    @property
    def changes(self) -> tuple[float, float]:
        """The changes in the mean score, the lower with and without outliers, and in pass rate."""
        means = map(means_of, (self.scores, self.tested, self.passes))
        as_scored, as_tested, of_rate = (round(after - before, 12) for before, after in means)
        return min(as_scored, as_tested), of_rate

    @property
    def fell(self) -> bool:
        return bool(np.any(np.negative(self.changes) >= self.margins))

    @property
    def direction(self) -> ShiftDirection:
        if self.p >= ALPHA:
            return "none"
        if self.fell:
            return "regression"
        return "improvement" if np.any(np.array(self.changes) >= self.margins) else "changed"

    def is_as_low_as(self, earlier: "Move") -> bool:
        """Tell whether this is lower by the margin, and at least half as far as `earlier` was."""
        return any(
            now <= min(-margin, then / 2)
            for now, then, margin in zip(self.changes, earlier.changes, self.margins, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Drift:
    """How each assertion, and the share of failed calls, moved between two samples."""

    moves: dict[int, Move]  # by the assertion's position; only those that both runs have scores for
    errors: ErrorShift

    @property
    def regressed(self) -> bool:
        return any(move.direction == "regression" for move in self.moves.values())


@dataclass(frozen=True, eq=False)
class LevelChange:
    """One assertion's recent runs against its best sustained level."""

    move: Move  # of the current run alone, with the p-value of the recent runs together
    crept: bool
    rose: bool


def measure_drift(
    before: ScoreSample, after: ScoreSample, method: DriftMethod, alpha: float
) -> Drift:
    """Test every assertion and the error rate, as one family that gives `alpha` false alarms.

    The p-values are scaled so that each is still read against 5%.
    """
    moves = _pair_assertions(before, after, method)
    errors = pair_by_prompt(before, after, lambda sample: sample.failed.astype(float))
    shuffles = max(SHUFFLES, _SHUFFLES_A_TEST * len(moves))
    tests = [_test_scores(move.tested, method, shuffles) for move in moves.values()]
    tests.append(energy_test(errors, shuffles=shuffles, seed=method.seed))
    corrected = holm([test.p for test in tests], [test.attainable for test in tests])
    *adjusted, error_p = np.minimum(corrected * (ALPHA / alpha), 1.0).tolist()
    # A single output that differs can give only p = 1, like a test in which nothing varies.
    varying = max(sum(test.attainable is None or test.attainable.size > 1 for test in tests), 1)
    tested = {
        index: replace(move, raw_p=test.p, p=p, too_few=smallest_p(move.scores) * varying >= alpha)
        for (index, move), test, p in zip(moves.items(), tests, adjusted, strict=False)
    }
    old, new = means_of(errors) if errors else (0.0, 0.0)
    rose = error_p < ALPHA and new > old
    return Drift(tested, ErrorShift(baseline=old, current=new, p_value=error_p, rose=rose))


def compare_with_level(
    level: ScoreSample, recent: Sequence[ScoreSample], current: ScoreSample, method: DriftMethod
) -> dict[int, LevelChange]:
    """Test the recent runs and the current one together against a level, for each assertion.

    The pool is not selected by its verdicts, so its test is valid. It may then hold runs that
    were broken and have been mended since, so this run must be nearer to them than to the level.
    """
    all_runs = measure_drift(level, pool([*recent, current]), method, CREEP_ALPHA).moves
    earlier = _pair_assertions(level, pool(recent), method)
    changes = {}
    for index, move in _pair_assertions(level, current, method).items():
        pooled = all_runs[index]
        still_low = min(pooled.changes) <= -ROUNDING and move.is_as_low_as(earlier.get(index, move))
        still_high = move.changes[0] >= pooled.changes[0] / 2 > 0 and move.changes[1] >= 0
        changes[index] = LevelChange(
            replace(move, raw_p=pooled.raw_p, p=pooled.p),
            crept=pooled.p < ALPHA and still_low,
            rose=pooled.p < ALPHA and still_high,
        )
    return changes


def ks_of(pairs: Sequence[Pair]) -> tuple[float, float]:
    """The Kolmogorov-Smirnov statistic and p-value of all prompts' scores together."""
    before, after = zip(*pairs, strict=True)
    return ks_test(np.concatenate(before), np.concatenate(after))


def _pair_assertions(
    before: ScoreSample, after: ScoreSample, method: DriftMethod
) -> dict[int, Move]:
    moves = {}
    for index, rule in enumerate(after.rules):
        if scores := pair_by_prompt(before, after, lambda side: side.scores[index]):  # noqa: B023
            passes = pair_by_prompt(before, after, lambda side: side.passes[index])  # noqa: B023
            base = rule.margin_base if method.simultaneous_intervals else 1
            of_mean, of_rate = np.maximum(method.margin * np.array([base, 1]) - ROUNDING, ROUNDING)
            moves[index] = Move(
                scores,
                scores if base == 1 else _pull_in_outliers(scores),
                passes,
                (of_mean, of_rate),
            )
    return moves


def _pull_in_outliers(pairs: Sequence[Pair]) -> list[Pair]:
    """Move scores beyond Tukey's far fences onto them, or one huge score could hide any shift.

    The fences come from both runs together, so a test that shuffles the runs stays valid.
    """
    pulled_in = []
    for before, after in pairs:
        low, high = np.quantile(np.concatenate([before, after]), [0.25, 0.75])
        reach = 3 * (high - low) or np.inf
        pulled_in.append(
            (before.clip(low - reach, high + reach), after.clip(low - reach, high + reach))
        )
    return pulled_in


def _test_scores(pairs: Sequence[Pair], method: DriftMethod, shuffles: int) -> Tested:
    if method.test == "energy":
        return energy_test(pairs, shuffles=shuffles, seed=method.seed)
    constant = np.ptp(np.concatenate([side for pair in pairs for side in pair])) == 0
    return UNTESTED if constant else Tested(ks_of(pairs)[1])
