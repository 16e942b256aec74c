"""Summarising a dataset's scored runs: each by itself, then each against the first."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from shiftmap.comparison.advice import WITHOUT_EXPECTED, suggest_fix
from shiftmap.comparison.analysis import compare_all
from shiftmap.comparison.behaviour import CALL_COUNTS, find_percentiles
from shiftmap.comparison.data_quality import NEAR_ZERO, check_left_out, find_unusable_run
from shiftmap.comparison.datasets.result import DatasetRuns, NamedScoreSummary, RunSlice, RunSummary
from shiftmap.comparison.early_stop.sequential_comparison import with_stored_settings
from shiftmap.comparison.evidence import run_evidence, with_reader
from shiftmap.comparison.findings import Scale
from shiftmap.comparison.groups import MOST_SLICES
from shiftmap.comparison.paired_scores import BLANK_TAG, RunScores, UnitScores
from shiftmap.comparison.result import Comparison, Comparisons
from shiftmap.comparison.scale import find_directed_scale, find_further_scale
from shiftmap.comparison.scores.evidence import with_further_scores
from shiftmap.comparison.scores.pass_k import estimate_pass_k
from shiftmap.comparison.scores.reasons import count_judged
from shiftmap.core.data_quality import has_repeats
from shiftmap.core.direction import shorten_name
from shiftmap.core.options import ALPHA, Policy
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import TRIALS, Flag, with_missing
from shiftmap.report.evidence import Evidence
from shiftmap.scorers.several.named import list_further_scores
from shiftmap.stats.clustered import bound_means, tally_items

_MOST_FAILURES = 3
_MEANS = ("latency", "cost", "input_tokens", "output_tokens")
_TRAITS = ("length", "empty", "refused", "valid_json")


def summarise(
    runs: Sequence[Run], policy: Policy, baseline: Run | None = None
) -> tuple[DatasetRuns, Callable[[], Evidence]]:
    """Summarise each run and compare any that can be. The evidence comes as a function."""
    versions = [baseline, *runs] if baseline else list(runs)
    policy = with_stored_settings(policy, versions)
    scale = find_directed_scale(versions, policy)
    run_scores = [UnitScores.of([run], scale, cluster=policy.cluster) for run in runs]
    scales = {
        name: find_further_scale(versions, policy, name, named=True)
        for name in list_further_scores(versions)[0]
    }
    further = [
        [UnitScores.of([run], scales[name], name, policy.cluster) for name in scales]
        for run in runs
    ]
    summaries = [
        _summarise_scores([first, *rest], policy)
        for first, rest in zip(run_scores, further, strict=True)
    ]
    notices = [notice for run in runs for notice in run.info.notices]
    if len(versions) > 1 and not any(run.trials.is_empty() for run in versions):
        comparison, evidence = compare_all(versions, policy)
        summaries = _with_compared_scores(summaries, comparison)
        warnings = list(dict.fromkeys([*comparison.warnings, *notices]))
        return DatasetRuns(runs=summaries, comparison=comparison, warnings=warnings), evidence
    for summary, scores in zip(summaries, run_scores, strict=True):
        notices += _list_doubts(summary, scores.sides[0], policy)
    result = DatasetRuns(
        runs=summaries, warnings=list(dict.fromkeys(notices)), has_requirements=bool(policy.require)
    )
    largest = max(run_scores, key=lambda scores: scores.units.height)
    return result, lambda: with_further_scores(
        with_reader(
            run_evidence(largest, largest.choose_slice_tags(policy.by)), largest.sides[0], policy
        ),
        further[run_scores.index(largest)],
    )


def _summarise_scores(named: Sequence[UnitScores], policy: Policy) -> RunSummary:
    """Summarise a run by its first score, and list every named score beside that."""
    summaries = [_summarise_run(scores, policy) for scores in named]
    fields = NamedScoreSummary.model_fields
    scores = [
        NamedScoreSummary(
            name=shorten_name(summary.metric or "score"),
            **{field: value for field, value in summary if field in fields},
        )
        for summary in summaries
    ]
    percentiles = find_percentiles(named[0].sides[0].run)
    return summaries[0].model_copy(update={"scores": scores, "percentiles": percentiles})


def _summarise_run(scores: UnitScores, policy: Policy) -> RunSummary:
    (side,), info = scores.sides, scores.sides[0].run.info
    trials = with_missing(side.run.trials, TRIALS, *_MEANS, "served_model")
    answered = trials.filter(pl.col("error").is_null())
    means = answered.select(pl.col(_MEANS).mean()).row(0, named=True) | dict.fromkeys(_TRAITS)
    if answered.height and side.traits is not None:
        means |= side.traits.select(_TRAITS).filter(~side.failed).mean().row(0, named=True)
    if answered.height and side.run.has("calls"):
        from shiftmap.comparison.tools.behaviour import measure_calls

        means |= (
            measure_calls(side).select(CALL_COUNTS).filter(~side.failed).mean().row(0, named=True)
        )
    unusable = find_unusable_run(side, policy)
    may_be_right = side.failed | side.flagged(Flag.UNSURE)
    # Each unit's mean, and its mean with failed calls and unsure outputs at their worst and best.
    shares = {
        "mean": side.unit_means,
        "worst": side.groups.mean(np.where(side.failed, 0.0, side.values)),
        "best": side.groups.mean(np.where(may_be_right, 1.0, side.values)),
    }
    units = pl.DataFrame(shares, nan_to_null=True).with_columns(scores.units["item"])
    if scores.clusters:
        units = units.with_columns(cluster=scores.clusters.codes)
    whole = next(_score_parts(units.with_columns(value=pl.lit("")), side.scale), None)
    if not whole or (unusable and unusable.code != "unfinished"):
        whole = {"items": scores.items.size, "score": None, "interval": None, "bounds": None}
    elif whole["score"] is not None:
        # The few items keep their score, which describes them, though it can pass no requirement.
        unusable = unusable or check_left_out(scores)
    return RunSummary(
        **{name: getattr(info, name) for name in RunSummary.model_fields if hasattr(info, name)},
        **whole,
        served_models=list(_count_values(answered["served_model"])),
        metric=side.shown_name,
        answer_kinds=info.answers.kinds if info.answers else {},
        scale=side.scale,
        pass_k=[] if whole["score"] is None else estimate_pass_k(scores, side),
        scored=scores.count_items(scores.scored),
        clusters=scores.count_clusters(),
        calls=trials.height,
        errors=int(side.call_failed.sum()),
        scorer_errors=int((side.failed & ~side.call_failed).sum()),
        judged=count_judged(side),
        failures=dict(list(_count_values(trials["error"]).items())[:_MOST_FAILURES]),
        flags=_count_values(side.scores["flag"].cast(pl.String)),
        flaky=int(side.unit_flaky.sum()) if has_repeats(trials.height, units.height) else None,
        cost=None if answered["cost"].has_nulls() else answered["cost"].sum(),
        means=means,
        slices=[] if whole["score"] is None else _score_slices(scores, units, policy),
        unusable=unusable,
    )


def _count_values(values: pl.Series) -> dict[str, int]:
    counts = values.drop_nulls().alias("value").value_counts()
    return dict(counts.sort("count", "value", descending=[True, False]).iter_rows())


def _score_parts(units: pl.DataFrame, scale: Scale) -> Iterator[dict[str, Any]]:
    """Work out the score, interval and bounds of the units with each `value`, worst first."""
    shares = pl.col("mean", "worst", "best")
    key = [name for name in ("value", "item", "cluster") if name in units.columns]
    items = units.group_by(key).agg(shares.mean()).sort(key)
    parts = items.group_by("value", maintain_order=True).agg(shares.mean(), items=pl.len())
    scored = items.drop_nulls("mean")
    intervals = {}
    if scored.height:
        codes = scored["value"].rle_id().to_numpy().astype(np.intp)
        clusters = scored["cluster"].to_numpy() if "cluster" in key else None
        tally = tally_items(2 * scored["mean"].to_numpy() - 1, codes, clusters)
        _, lower, upper = bound_means(tally, ALPHA)
        ends = zip(((lower + 1) / 2).tolist(), ((upper + 1) / 2).tolist(), strict=True)
        intervals = dict(zip(scored["value"].unique(maintain_order=True), ends, strict=True))

    def in_own_units(*shares: float) -> list[float]:
        return sorted(scale.from_unit(np.array(shares)).round(12).tolist())

    for value, mean, worst, best, size in parts.sort("mean", "value").iter_rows():
        yield {
            "value": value,
            "items": size,
            "score": None if mean is None else in_own_units(mean)[0],
            "interval": None if mean is None else in_own_units(*intervals[value]),
            "bounds": in_own_units(worst, best) if worst != best else None,
        }


def _score_slices(scores: UnitScores, units: pl.DataFrame, policy: Policy) -> list[RunSlice]:
    slices, scale = [], scores.scale
    for tag in scores.choose_slice_tags(policy.by):
        values = scores.tag_values(tag).fill_null(BLANK_TAG)
        if values.n_unique() <= MOST_SLICES:
            parts = _score_parts(units.with_columns(value=values), scale)
            slices += [RunSlice(column=tag, **part) for part in parts]
    return sorted(
        slices, key=lambda part: -np.inf if part.score is None else scale.gain(part.score)
    )


def _with_compared_scores(
    runs: Sequence[RunSummary], result: Comparison | Comparisons
) -> list[RunSummary]:
    """Give a run that stopped early its comparison's score, as its own would ignore the weights."""
    pairs = result.comparisons if isinstance(result, Comparisons) else [result]
    scores = {side.run_id: side.score for pair in pairs for side in (pair.a, pair.b)}
    return [
        run.model_copy(update={"score": scores.get(run.id), "unusable": None})
        if run.unusable and run.unusable.code == "stopped_early"
        else run
        for run in runs
    ]


def _list_doubts(summary: RunSummary, side: RunScores, policy: Policy) -> Iterator[Notice]:
    if summary.unusable:
        yield summary.unusable
    elif summary.score is None:
        yield Notice("no_expected", f"There are no expected values. {WITHOUT_EXPECTED}")
    elif not (summary.scale.graded or summary.scale.lower_is_better) and summary.score < NEAR_ZERO:
        yield Notice("near_zero", f"Nearly every item fails. {suggest_fix([side], policy)}")
