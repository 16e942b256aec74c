"""Scored runs of a dataset to their result: each by itself, then each against the first."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from shiftmap.comparison import effects
from shiftmap.comparison.analysis import compare_all
from shiftmap.comparison.changes import Changes
from shiftmap.comparison.data_quality import (
    CANNOT_SCORE,
    NEAR_ZERO,
    most_items_left_out,
    share_flagged,
)
from shiftmap.comparison.datasets.result import DatasetRuns, RunSlice, RunSummary
from shiftmap.comparison.direction import find_directed_scale
from shiftmap.comparison.early_stop.sequential_comparison import (
    lone_notice,
    remembered,
    with_compared_scores,
)
from shiftmap.comparison.outcomes import Outcomes, Side, outcomes_of
from shiftmap.comparison.suggest import NAME_EXPECTED, suggestion
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import BAD_EXPECTED, NO_ANSWER, TRIALS, with_missing
from shiftmap.report.evidence import Evidence
from shiftmap.report.wording import count, percent
from shiftmap.stats import gaffke
from shiftmap.stats.tally import Floats, Integers

_MOST_FAILURES = 3
_MEANS = ("latency", "cost", "input_tokens", "output_tokens")
_TRAITS = ("length", "empty", "refused", "valid_json")


def summarise(
    runs: Sequence[Run], policy: Policy, baseline: Run | None = None
) -> tuple[DatasetRuns, Callable[[], Evidence]]:
    versions = [baseline, *runs] if baseline else list(runs)
    policy = remembered(policy, versions)
    scale = find_directed_scale(versions, policy)
    # Paired with itself, a run has its units, tags and evidence worked out as in a comparison.
    alone = [outcomes_of(run, run, scale) for run in runs]
    summaries = [_summary(outcomes, policy) for outcomes in alone]
    notices = [notice for run in runs for notice in run.info.notices]
    if len(versions) > 1 and not any(run.trials.is_empty() for run in versions):
        comparison, evidence = compare_all(versions, policy)
        summaries = with_compared_scores(summaries, comparison)
        warnings = list(dict.fromkeys([*comparison.warnings, *notices]))
        return DatasetRuns(runs=summaries, comparison=comparison, warnings=warnings), evidence
    notices += [
        it
        for summary, run in zip(summaries, runs, strict=True)
        for it in _doubts(summary, run, policy)
    ]
    result = DatasetRuns(
        runs=summaries, warnings=list(dict.fromkeys(notices)), has_requirements=bool(policy.require)
    )
    return result, lambda: _evidence(max(alone, key=lambda it: it.shared.size), policy)


def _summary(outcomes: Outcomes, policy: Policy) -> RunSummary:
    side, info = outcomes.a, outcomes.a.run.info
    trials = with_missing(side.run.trials, TRIALS, *_MEANS, "served_model")
    answered = trials.filter(pl.col("error").is_null())
    means = answered.select(pl.col(_MEANS).mean()).row(0, named=True) | dict.fromkeys(_TRAITS)
    if answered.height and side.traits is not None:
        means |= side.traits.select(_TRAITS).filter(~side.failed).mean().row(0, named=True)
    unusable = _unusable(side, policy)
    units = _units(outcomes)
    whole = _parts(side, units.with_columns(value=pl.lit("")))
    if not whole or (unusable and unusable.code != "unfinished"):
        items = side.run.trials["item"].n_unique()
        whole = [{"items": items, "score": None, "interval": None, "bounds": None}]
    elif whole[0]["score"] is not None:
        # The few items keep their score, which describes them, though it can pass no requirement.
        unusable = unusable or most_items_left_out(outcomes)
    failures = _counted(trials["error"])
    return RunSummary(
        **{name: getattr(info, name) for name in RunSummary.model_fields if hasattr(info, name)},
        **whole[0],
        served_models=list(_counted(answered["served_model"])),
        metric=info.scorer,
        scale=side.scale,
        scored=units.drop_nulls("mean")["item"].n_unique(),
        calls=trials.height,
        errors=int(side.call_failed.sum()),
        scorer_errors=int((side.failed & ~side.call_failed).sum()),
        failures=dict(list(failures.items())[:_MOST_FAILURES]),
        flags=_counted(side.scores["flag"].cast(pl.String)),
        flaky=int(side.unit_flaky.sum()) if trials.height > units.height else None,
        cost=None if answered["cost"].has_nulls() else answered["cost"].sum(),
        means=means,
        slices=[] if whole[0]["score"] is None else _slices(outcomes, units, policy),
        unusable=unusable,
    )


def _counted(values: pl.Series) -> dict[str, int]:
    counts = values.drop_nulls().alias("value").value_counts()
    return dict(counts.sort("count", "value", descending=[True, False]).iter_rows())


def _units(outcomes: Outcomes) -> pl.DataFrame:
    """Each unit's mean, and its mean with failed calls taken as the worst and as the best."""
    side = outcomes.a
    columns = {
        "mean": side.unit_means,
        "worst": side.groups.mean(np.where(side.failed, 0.0, side.values)),
        "best": side.groups.mean(np.where(side.failed, 1.0, side.values)),
    }
    return pl.DataFrame(columns, nan_to_null=True).with_columns(outcomes.pairing.units["item"])


def _parts(side: Side, units: pl.DataFrame) -> list[dict[str, Any]]:
    """The fields of a `Part` for each `value`, worst first."""
    shares = pl.col("mean", "worst", "best")
    items = units.group_by("value", "item").agg(shares.mean()).sort("value", "item")
    parts = items.group_by("value", maintain_order=True).agg(shares.mean(), items=pl.len())
    scored = items.drop_nulls("mean")
    intervals = {}
    if scored.height:
        codes: Integers = scored["value"].rle_id().to_numpy().astype(np.intp)
        centred: Floats = 2 * scored["mean"].to_numpy() - 1
        lower, upper = gaffke.intervals(effects.tally_of(centred, codes))
        ends = zip(((lower + 1) / 2).tolist(), ((upper + 1) / 2).tolist(), strict=True)
        intervals = dict(zip(scored["value"].unique(maintain_order=True), ends, strict=True))

    def span(*shares: float) -> list[float]:
        return sorted(side.scale.from_unit(np.array(shares)).round(12).tolist())

    return [
        {
            "value": value,
            "items": size,
            "score": None if mean is None else span(mean)[0],
            "interval": None if mean is None else span(*intervals[value]),
            "bounds": span(worst, best) if worst != best else None,
        }
        for value, mean, worst, best, size in parts.sort("mean", "value").iter_rows()
    ]


def _slices(outcomes: Outcomes, units: pl.DataFrame, policy: Policy) -> list[RunSlice]:
    found = []
    for column in effects.slice_columns(outcomes, policy.by):
        values = effects.unit_tags(outcomes, column).fill_null(effects.BLANK_TAG)
        if values.n_unique() <= effects.MOST_SLICES:
            parts = _parts(outcomes.a, units.with_columns(value=values))
            found += [RunSlice(column=column, **part) for part in parts]
    scale = outcomes.a.scale
    return sorted(found, key=lambda it: -np.inf if it.score is None else scale.gain(it.score))


def _unusable(side: Side, policy: Policy) -> Notice | None:
    run, failed = side.run, int(side.failed.sum())
    if failed * 2 > run.trials.height:
        calls = f"{failed:,} of {run.label}'s {count(run.trials.height, 'call')}"
        message = f"{calls} failed. The same command asks them again."
        if unscored := failed - int(side.call_failed.sum()):
            message = f"{calls} have no score, {unscored:,} of them because the scorer failed."
        return Notice("failed_calls_decide", message)
    if run.info.status == "running":
        unfinished = (notice for notice in run.info.notices if notice.code == "unfinished")
        return next(unfinished, Notice("unfinished", f"{run.label} is unfinished."))
    if run.info.status == "stopped_early":
        return lone_notice(run)
    if side.flagged(*BAD_EXPECTED).sum() * 2 > run.trials.height:
        return Notice("unscorable", f"{CANNOT_SCORE}. {suggestion([run], policy)}")
    if (share := share_flagged(side, *NO_ANSWER)) > 0.5:
        outputs = f"{percent(share)} of {run.label}'s outputs"
        problem = f"{outputs} are empty, refused, cut off or unreadable"
        return Notice("unreadable", f"{problem}. {suggestion([run], policy)}")
    return None


def _doubts(summary: RunSummary, run: Run, policy: Policy) -> Iterator[Notice]:
    if summary.unusable:
        yield summary.unusable
    elif summary.score is None:
        yield Notice("no_expected", f"There are no expected values. {NAME_EXPECTED}")
    elif not (summary.scale.graded or summary.scale.lower_is_better) and summary.score < NEAR_ZERO:
        yield Notice("near_zero", f"Nearly every item fails. {suggestion([run], policy)}")


def _evidence(outcomes: Outcomes, policy: Policy) -> Evidence:
    """One side of the run's evidence against itself, with what went wrong first."""
    both = Changes(outcomes, effects.slice_columns(outcomes, policy.by)).evidence([])
    scale = outcomes.a.scale
    share = pl.lit(pl.Series(scale.to_unit(both.index["score_a"].to_numpy()), nan_to_null=True))
    outcome = (
        pl.when(share.is_null())
        .then(pl.col("change"))
        .when(pl.col("kind") == "flaky")
        .then(pl.lit("flaky"))
        .when(scale.graded)
        .then(pl.lit("scored"))
        .when(share == 1)
        .then(pl.lit("right"))
        .otherwise(pl.lit("wrong"))
    )
    paired = ("score_b", "flag_b", "delta", "change", "kind")
    index = both.index.with_columns(outcome=outcome).with_row_index("\0row")
    index = index.sort(share, maintain_order=True).drop(paired)
    order = index.drop_in_place("\0row")

    def details(rows: pl.Series) -> pl.DataFrame:
        found = both.details(order.gather(rows))
        return found.drop(name for name in found.columns if name.endswith("_b"))

    facets = dict.fromkeys(["outcome", *(name for name in both.facets if name not in paired)])
    return Evidence(both.labels[:1], index, list(facets), details)
