"""An evaluation's scores as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from shiftmap.comparison.scale import find_scale
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.scorers.base import Scorer
from shiftmap.stats.energy import Pair
from shiftmap.stats.tally import Booleans, Floats, Integers

# So that a score of 0.7 + 0.1 reaches a threshold of 0.8.
ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Rules:
    """The assertions, and for each its range and its pass mark as a share of that range."""

    assertions: Sequence[Scorer]
    lows: Floats
    spans: Floats
    # What the margin of a mean score is a share of, itself as a share of the range: 1, but for
    # scores with no natural bounds, whose range an outlier would stretch.
    margin_bases: Floats

    @classmethod
    def of(cls, assertions: Sequence[Scorer], runs: Sequence[Run]) -> Self:
        """`runs` are the current one, its baseline if it has one, and then any others."""
        ranges, baseline_first = [], [*runs[1:], runs[0]]
        for it in assertions:
            values = [
                run.scores[it.name]["value"] for run in baseline_first if it.name in run.scores
            ]
            if it.known_range is None:
                scale = find_scale(values, Policy())
                ranges.append((scale.low, scale.high, scale.unit_margin(1)))
            else:
                ranges.append((*it.known_range, 1.0))
        lows, highs, margin_bases = np.array(ranges, dtype=float).T
        return cls(assertions, lows, highs - lows, margin_bases)

    @cached_property
    def marks(self) -> Floats:
        marks: Floats = np.array([it.pass_mark for it in self.assertions])
        return (marks - self.lows) / self.spans

    def in_own_units(self, index: int, share: float) -> float:
        return round(float(self.lows[index] + share * self.spans[index]), 12)


@dataclass(frozen=True, eq=False)
class Sample:
    """One run, or several pooled. Each array has an entry, or a column, for each trial."""

    rules: Rules
    prompts: Integers  # numbered alike in all the samples that are compared
    failed: Booleans
    scores: Floats  # a row for each assertion, from 0 to 1; NaN when unscored

    @cached_property
    def passes(self) -> Floats:
        """1, 0 or NaN, shaped as `scores`."""
        reached = self.scores >= self.rules.marks[:, None] - ROUNDING
        return np.where(np.isnan(self.scores), np.nan, reached)

    def passes_all(self, among: Sequence[int] | slice = slice(None)) -> Floats:
        """An output that fails one assertion has failed, whatever another left unscored."""
        passes = self.passes[among, :]
        return np.where((passes == 0).any(axis=0), 0.0, passes.min(axis=0))

    def filled(self, score: float) -> Self:
        """With this score wherever there is none, for the assertions that have any."""
        unscored = np.isnan(self.scores)
        fill = unscored & ~unscored.all(axis=1, keepdims=True)
        return replace(self, scores=np.where(fill, score, self.scores))


def samples_of(runs: Sequence[Run], rules: Rules) -> list[Sample]:
    items = pl.concat(run.trials["item"] for run in runs)
    codes = items.cast(pl.Enum(items.unique(maintain_order=True))).to_physical().to_numpy()
    ends = np.cumsum([run.trials.height for run in runs])
    samples = []
    for run, prompts in zip(runs, np.split(codes.astype(np.intp), ends[:-1]), strict=True):
        failed = run.trials["error"].is_not_null().to_numpy()
        values = np.full((len(rules.assertions), failed.size), np.nan)
        for row, it in zip(values, rules.assertions, strict=True):
            if it.name in run.scores:
                row[:] = np.where(failed, np.nan, run.scores[it.name]["value"].to_numpy())
        shares = (values - rules.lows[:, None]) / rules.spans[:, None]
        samples.append(Sample(rules, prompts, failed, shares))
    return samples


def pooled(samples: Sequence[Sample]) -> Sample:
    return Sample(
        samples[0].rules,
        np.concatenate([it.prompts for it in samples]),
        np.concatenate([it.failed for it in samples]),
        np.hstack([it.scores for it in samples]),
    )


def have_same_scores(one: Sample, other: Sample) -> bool:
    """Tell whether each prompt got the same scores in both, in whatever order."""
    tables = [np.vstack([side.prompts, side.failed, side.scores]) for side in (one, other)]
    first, second = (table[:, np.lexsort(table)] for table in tables)
    return np.array_equal(first, second, equal_nan=True)


def by_prompt(sample: Sample, values: Floats) -> dict[int, Floats]:
    """The values that are known, for each prompt that has any."""
    known = np.flatnonzero(~np.isnan(values))
    known = known[np.argsort(sample.prompts[known], kind="stable")]
    prompts, starts = np.unique(sample.prompts[known], return_index=True)
    return dict(zip(prompts.tolist(), np.split(values[known], starts[1:]), strict=False))


def paired(before: Sample, of_before: Floats, after: Sample, of_after: Floats) -> list[Pair]:
    earlier, later = by_prompt(before, of_before), by_prompt(after, of_after)
    return [(earlier[prompt], values) for prompt, values in later.items() if prompt in earlier]


def means(pairs: Sequence[Pair]) -> tuple[float, float]:
    """Before and after, each prompt weighing the same."""
    before, after = np.mean([(one.mean(), other.mean()) for one, other in pairs], axis=0)
    return round(float(before), 12), round(float(after), 12)


def known_mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return round(float(known.mean()), 12) if known.size else None


def mean_scores(scores: Floats) -> Floats:
    """For each trial, the mean over the assertions that scored it."""
    with np.errstate(invalid="ignore"):
        mean: Floats = np.nansum(scores, axis=0) / (~np.isnan(scores)).sum(axis=0)
    return mean
