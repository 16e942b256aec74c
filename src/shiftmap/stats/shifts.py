"""Does the level of an axis change answers by more than asking again does?

Answers are shuffled among levels within each stratum (a case at fixed levels of the other axes)
and round. A second round may be asked of just the strata whose first answers disagree: that rule
never looks at levels, so the test stays exact.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shiftmap.stats.tally import Floats, Integers

SHUFFLES = 999
# Answers times shuffles for a family of tests. Past it, fewer shuffles are recombined into enough.
_BUDGET = 2_500_000
_SMALLEST_BUDGET = 100_000
_FEWEST_SHUFFLES = 23
_BLOCKS = 16
_LEVEL_BITS, _RANDOM_BITS = 8, 32


@dataclass(frozen=True)
class CodedAnswers:
    """Answers and where each was given, as arrays of codes from 0."""

    stratum: Integers
    round: Integers  # 0 or 1
    level: Integers  # under 256
    answer: Integers
    # The answer in a few terms that mean the same in every stratum, such as a choice, or "wrong".
    label: Integers


def shift_p(answers: CodedAnswers, rng: np.random.Generator, family: int = 1) -> float:
    """Test whether the level changes the answers, by the better of two statistics.

    `sparse` adds up the evidence of each stratum, and so sees one case that flips. `directional`
    adds up the changes themselves, and so sees a slight push that is the same in many.
    `family` is the number of tests that this one will be corrected with.
    """
    table = _Table.of(answers)
    if table is None:
        return 1.0
    shuffles, budget = _shuffles(family), max(_BUDGET // family, _SMALLEST_BUDGET)
    drawn = min(shuffles, max(budget // max(len(table.row), table.expected.size), _FEWEST_SHUFFLES))
    excess = table.excess(drawn, rng)
    spread = np.add.reduceat(np.einsum("sjk,sjk->sj", excess, excess), table.starts, axis=1)
    evidence = np.log1p(0.1 / _tail_shares(spread))

    blocks = 1 if drawn == shuffles else min(_BLOCKS, len(table.starts))
    block = np.arange(len(table.starts)) % blocks
    sparse = _sum_by(evidence, block, blocks)
    labels = int(table.label.max()) + 1
    pushes = _sum_by(excess, block[table.stratum] * labels + table.label, blocks * labels)
    pushes = pushes.reshape(drawn + 1, blocks, labels, -1)
    # Blocks are independent, and in each the data are one of `drawn + 1` exchangeable
    # arrangements. So picking an arrangement for each block is an exact test too.
    picks = np.arange(drawn + 1)[None]
    if drawn < shuffles:
        picks = rng.integers(drawn + 1, size=(blocks, shuffles + 1))
        picks[:, 0] = 0
    statistics = np.column_stack(
        [
            sum(sparse[pick, at] for at, pick in enumerate(picks)),
            _directional(np.asarray(sum(pushes[pick, at] for at, pick in enumerate(picks)))),
        ]
    )
    smallest = _tail_shares(statistics).min(axis=1)
    return float(np.mean(smallest <= smallest[0]))


def direction_p(pushes: Floats, rng: np.random.Generator, family: int = 1) -> float:
    """Test whether one level pushes answers the same way across cases.

    `pushes` is (case, label, level). Whole cells are shuffled, so a case counts only once.
    """
    centred = pushes - pushes.mean(axis=2, keepdims=True)
    centred = centred[np.abs(centred).sum(axis=(1, 2)) > 1e-12]
    cases, _, levels = centred.shape
    if not cases:
        return 1.0
    # Cases that are shuffled as one still give an exact test, and 64 units are enough.
    units = min(cases, 64)
    centred = _sum_by(centred[None], np.arange(cases) % units, units)[0]
    orders = np.argsort(rng.random((_shuffles(family) + 1, units, levels)), axis=2)
    orders[0] = np.arange(levels)
    totals = sum(centred[unit][:, orders[:, unit]] for unit in range(units))
    return float(_tail_shares(_directional(np.asarray(totals).swapaxes(0, 1))[:, None])[0, 0])


def smallest_p(strata: int, first: int, more: int) -> float:
    """Find the p-value of two levels whose answers differ every time, in all of these strata."""
    ways = math.log(math.comb(2 * first, first) * math.comb(2 * more, more))
    return min(1.0, 2 * math.exp(-strata * ways))


@dataclass(frozen=True)
class _Table:
    """The strata whose answers differ, with a row for each answer that a stratum has."""

    row: Integers  # of each answer, sorted by segment: a stratum's round
    segment: Integers
    level: Integers
    stratum: Integers  # of each row
    label: Integers
    starts: Integers  # each stratum's first row
    expected: Floats  # (row, level): the mean count under shuffling

    @staticmethod
    def of(answers: CodedAnswers) -> "_Table | None":
        if not len(answers.answer):
            return None
        kinds = int(answers.answer.max()) + 1
        pair = answers.stratum.astype(np.int64) * kinds + answers.answer
        distinct = np.bincount(np.unique(pair) // kinds)
        kept = np.flatnonzero(distinct[answers.stratum] > 1)
        if not len(kept):
            return None
        rounds = answers.stratum[kept].astype(np.int64) * 2 + answers.round[kept]
        kept, segment = kept[np.argsort(rounds, kind="stable")], _dense(np.sort(rounds))
        pairs, first, row = np.unique(pair[kept], return_index=True, return_inverse=True)
        level, stratum = _dense(answers.level[kept]), _dense(pairs // kinds)
        levels = int(level.max()) + 1
        sizes = np.bincount(segment * levels + level, minlength=(segment[-1] + 1) * levels)
        shares = sizes.reshape(-1, levels) / np.bincount(segment)[:, None]
        expected = _sum_by(shares[segment][None], row, len(pairs))[0]
        starts = np.flatnonzero(np.diff(stratum, prepend=-1))
        label = _dense(answers.label[kept][first])
        return _Table(row, segment, level, stratum, label, starts, expected)

    def excess(self, shuffles: int, rng: np.random.Generator) -> Floats:
        """Counts above expectation, as (arrangement, row, level). The first is the data's."""
        # One sort shuffles every segment at once: by segment, then at random, carrying the level.
        keys = rng.integers(1 << _RANDOM_BITS, size=(shuffles + 1, len(self.row)))
        keys <<= _LEVEL_BITS
        keys |= (self.segment << (_RANDOM_BITS + _LEVEL_BITS)) | self.level
        keys[1:].sort(axis=1)
        keys &= (1 << _LEVEL_BITS) - 1
        keys += self.row * self.expected.shape[1]
        keys += np.arange(shuffles + 1)[:, None] * self.expected.size
        counts = np.bincount(keys.ravel(), minlength=(shuffles + 1) * self.expected.size)
        return counts.reshape(-1, *self.expected.shape) - self.expected


def _shuffles(family: int) -> int:
    """Count the shuffles needed for the smallest p-value to stay significant after correction."""
    return max(SHUFFLES, 100 * family - 1)


def _dense(codes: Integers) -> NDArray[np.intp]:
    return np.unique(codes, return_inverse=True)[1]


def _sum_by(values: Floats, group: Integers, groups: int) -> Floats:
    """Sum along the second axis, by group."""
    order = np.argsort(group, kind="stable")
    present, starts = np.unique(group[order], return_index=True)
    sums = np.zeros((len(values), groups, *values.shape[2:]))
    sums[:, present] = np.add.reduceat(values[:, order], starts, axis=1)
    return sums


def _directional(pushes: Floats) -> Floats:
    """Find the largest squared push of any level, from (arrangement, label, level)."""
    return np.asarray(np.square(pushes).sum(axis=1).max(axis=1))


def _tail_shares(values: Floats) -> Floats:
    """Find, for each value, the share of its column that is at least as large."""
    count = len(values)
    rows = np.ascontiguousarray(values.T)
    order = np.argsort(rows, axis=1)
    ordered = np.take_along_axis(rows, order, axis=1)
    # Equal sums differ in their last bits with the order of adding, and must still tie.
    rises = np.diff(ordered, axis=1, prepend=-np.inf) > 1e-9 * (1 + ordered)
    below = np.maximum.accumulate(np.where(rises, np.arange(count), 0), axis=1)
    shares = np.empty_like(rows)
    np.put_along_axis(shares, order, 1 - below / count, axis=1)
    return shares.T
