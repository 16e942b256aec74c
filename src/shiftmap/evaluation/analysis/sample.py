"""An evaluation's scores as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from shiftmap.comparison.scale import find_scale
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.scorers.base import Scorer
from shiftmap.stats.tally import Booleans, Floats, Integers
from shiftmap.stats.two_sample import Pair

# So that a score of 0.7 + 0.1 reaches a threshold of 0.8.
ROUNDING = 1e-9


@dataclass(frozen=True)
class ScoreRule:
    """An assertion's name and range. Arrays hold its scores as shares of that range."""

    name: str
    low: float
    span: float
    pass_mark: float  # as a share
    # What the margin of its mean is a share of, itself as a share of the range: 1, but for scores
    # with no natural bounds, whose range an outlier would stretch.
    margin_base: float

    def unscale(self, share: float) -> float:
        """Turn a share of the range into the assertion's own units."""
        return round(float(self.low + share * self.span), 12)

    def mean_of(self, shares: Floats) -> float | None:
        """The mean of the known scores, in the assertion's own units."""
        mean = mean_of_known(shares)
        return None if mean is None else self.unscale(mean)


@dataclass(frozen=True, eq=False)
class ScoreSample:
    """One run, or several pooled. Each array has an entry, or a column, for each trial."""

    rules: Sequence[ScoreRule]
    prompts: Integers  # numbered alike in all the samples that are compared
    failed: Booleans
    scores: Floats  # a row for each assertion, from 0 to 1; NaN when unscored

    @cached_property
    def passes(self) -> Floats:
        """1, 0 or NaN, shaped as `scores`."""
        reached = self.scores >= np.array([[rule.pass_mark] for rule in self.rules]) - ROUNDING
        return np.where(np.isnan(self.scores), np.nan, reached)

    def passes_all(self, among: Sequence[int] | slice = slice(None)) -> Floats:
        """Tell whether each output passes every assertion. A failure outweighs a missing score."""
        passes = self.passes[among, :]
        return np.where((passes == 0).any(axis=0), 0.0, passes.min(axis=0))

    def fill_unscored(self, score: float) -> Self:
        """Put this score wherever there is none, for the assertions that have any."""
        unscored = np.isnan(self.scores)
        fill = unscored & ~unscored.all(axis=1, keepdims=True)
        return replace(self, scores=np.where(fill, score, self.scores))

    def split_by_prompt(self, values: Floats) -> dict[int, Floats]:
        """Split a value for each trial by prompt, leaving out those that are not known."""
        known = np.flatnonzero(~np.isnan(values))
        known = known[np.argsort(self.prompts[known], kind="stable")]
        prompts, starts = np.unique(self.prompts[known], return_index=True)
        return dict(zip(prompts.tolist(), np.split(values[known], starts[1:]), strict=False))


def build_samples(runs: Sequence[Run], assertions: Sequence[Scorer]) -> list[ScoreSample]:
    """Put the scores of the current run, then its baseline, then any others, on one scale."""
    rules = [_build_rule(assertion, [*runs[1:], runs[0]]) for assertion in assertions]
    items = pl.concat(run.trials["item"] for run in runs)
    codes = items.cast(pl.Enum(items.unique(maintain_order=True))).to_physical().to_numpy()
    ends = np.cumsum([run.trials.height for run in runs])
    samples = []
    for run, prompts in zip(runs, np.split(codes.astype(np.intp), ends[:-1]), strict=True):
        failed = run.trials["error"].is_not_null().to_numpy()
        shares = np.full((len(rules), failed.size), np.nan)
        for row, rule in zip(shares, rules, strict=True):
            if rule.name in run.scores:
                values = np.where(failed, np.nan, run.scores[rule.name]["value"].to_numpy())
                row[:] = (values - rule.low) / rule.span
        samples.append(ScoreSample(rules, prompts, failed, shares))
    return samples


def pool(samples: Sequence[ScoreSample]) -> ScoreSample:
    return ScoreSample(
        samples[0].rules,
        np.concatenate([sample.prompts for sample in samples]),
        np.concatenate([sample.failed for sample in samples]),
        np.hstack([sample.scores for sample in samples]),
    )


def have_same_scores(*sides: ScoreSample) -> bool:
    """Tell whether each prompt got the same scores in two samples, in whatever order."""
    tables = [np.vstack([side.prompts, side.failed, side.scores]) for side in sides]
    first, second = (table[:, np.lexsort(table)] for table in tables)
    return np.array_equal(first, second, equal_nan=True)


def pair_by_prompt(
    before: ScoreSample, after: ScoreSample, values_of: Callable[[ScoreSample], Floats]
) -> list[Pair]:
    """Pair the two samples' known values, for each prompt that has some in both."""
    old, new = (sample.split_by_prompt(values_of(sample)) for sample in (before, after))
    return [(old[prompt], values) for prompt, values in new.items() if prompt in old]


def means_of(pairs: Sequence[Pair]) -> tuple[float, float]:
    """The means before and after, each prompt weighing the same."""
    before, after = np.mean([(old.mean(), new.mean()) for old, new in pairs], axis=0)
    return round(float(before), 12), round(float(after), 12)


def mean_of_known(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return round(float(known.mean()), 12) if known.size else None


def mean_score_of(scores: Floats) -> Floats:
    """For each trial, the mean over the assertions that scored it."""
    with np.errstate(invalid="ignore"):
        mean: Floats = np.nansum(scores, axis=0) / (~np.isnan(scores)).sum(axis=0)
    return mean


def _build_rule(assertion: Scorer, baseline_first: Sequence[Run]) -> ScoreRule:
    name, margin_base = assertion.name, 1.0
    if assertion.known_range:
        low, high = assertion.known_range
    else:
        values = [run.scores[name]["value"] for run in baseline_first if name in run.scores]
        scale = find_scale(values, Policy())
        low, high, margin_base = scale.low, scale.high, scale.unit_margin(1)
    return ScoreRule(name, low, high - low, (assertion.pass_mark - low) / (high - low), margin_base)
