"""What moved besides the score, each tested against noise and corrected as one family."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from shiftmap.comparison.findings import AnswersDiffer, Behaviour, BehaviourMeasure
from shiftmap.comparison.paired_scores import PairedScores, RunScores
from shiftmap.core.data_quality import has_repeats
from shiftmap.core.run import Run
from shiftmap.stats import gaffke
from shiftmap.stats.holm import holm
from shiftmap.stats.paired import sign_flip
from shiftmap.stats.tally import Booleans, Floats

_RECORDED = ("latency", "input_tokens", "output_tokens", "cost")
CALL_COUNTS = ("tool_calls", "steps", "tool_errors", "repeated_calls")
_PERCENTS = (50, 90, 95, 99)
PERCENTILES = tuple(f"{name}_p{percent}" for name in _RECORDED for percent in _PERCENTS)

# An answer is part of the mix when one side gives it this often, and at least this many times.
_COMMON_SHARE, _COMMON_COUNT = 0.05, 3
_MOST_COMMON_ANSWERS = 10
# Enough trials that one at the common share is all but sure to show at half of it.
_SAMPLE_TRIALS = 4_000
# With fewer, the calls that have a cost or a latency may be unlike the rest.
_LEAST_KNOWN_SHARE = 0.9
# In seconds. The machine's load moves all of a run's calls alike, which pairing cannot discount.
_LEAST_LATENCY_SHIFT = 0.02


def compare_behaviour(scores: PairedScores, alpha: float) -> Behaviour:
    """Test for shifts in the outputs' form, in latency and cost, and in the mix of answers."""
    said_a, said_b = scores.a.answers, scores.b.answers
    pairs = list(_list_quantities(scores))
    differ = None
    if scores.b.run.has("calls"):
        from shiftmap.comparison.tools.behaviour import measure_calls

        a, b = map(measure_calls, scores.sides)
        differ = _compare_answers(scores, a.drop_in_place("answer"), b.drop_in_place("answer"))
        pairs[:0] = [(name, None, a[name], b[name]) for name in a.columns]
    elif said_a is not None and said_b is not None:
        differ = _compare_answers(scores, said_a, said_b)
        pairs += [
            ("answer", common, said_a.eq_missing(common), said_b.eq_missing(common))
            for common in _find_common_answers(said_a, said_b)
        ]
    unadjusted = [measure for pair in pairs if (measure := _measure(scores, *pair))]

    tested = [test.p_value for test in (*unadjusted, differ) if test and test.p_value is not None]
    adjusted = holm(tested).tolist()
    measures = [
        measure.model_copy(
            update={"adjusted_p_value": p, "shifted": p < alpha and not _is_jitter(measure)}
        )
        for measure, p in zip(unadjusted, adjusted, strict=False)
    ]
    if differ and differ.p_value is not None:
        differ = differ.model_copy(update={"beyond_noise": adjusted[-1] < alpha})
    percentiles = find_percentiles(scores.b.run)
    return Behaviour(answers_differ=differ, measures=measures, percentiles=percentiles)


def _is_jitter(measure: BehaviourMeasure) -> bool:
    return measure.name == "latency" and abs(measure.b - measure.a) < _LEAST_LATENCY_SHIFT


def find_percentiles(run: Run) -> dict[str, float]:
    """Find those of `PERCENTILES` that a run's answered calls have values for."""
    found: dict[str, float] = {}
    for name in filter(run.has, _RECORDED):
        values = run.trials[name].filter(run.trials["error"].is_null()).drop_nulls().to_numpy()
        if values.size:
            names = (f"{name}_p{percent}" for percent in _PERCENTS)
            found |= dict(
                zip(names, np.percentile(values, _PERCENTS).round(12).tolist(), strict=True)
            )
    return found


def average_per_call(run: Run, name: str) -> float | None:
    """Average the answered calls' cost or latency; None unless nearly all of them have one."""
    if not run.has(name):
        return None
    values = run.trials[name].filter(run.trials["error"].is_null())
    is_known = values.count() >= max(1, _LEAST_KNOWN_SHARE * values.len())
    return float(f"{values.drop_nulls().to_numpy().mean():.10g}") if is_known else None


def _list_quantities(
    scores: PairedScores,
) -> Iterator[tuple[str, str | None, pl.Series, pl.Series]]:
    a, b = scores.sides
    if a.traits is not None and b.traits is not None:
        for name in a.traits.columns:
            yield name, None, a.traits[name], b.traits[name]
    for name in _RECORDED:
        if name in a.run.trials.columns and name in b.run.trials.columns:
            yield name, None, a.run.trials[name], b.run.trials[name]


def _measure(
    scores: PairedScores, name: str, answer: str | None, of_a: pl.Series, of_b: pl.Series
) -> BehaviourMeasure | None:
    if of_a.null_count() == of_a.len() or of_b.null_count() == of_b.len():
        return None
    if of_a.dtype == pl.Boolean and not (of_a.any() or of_b.any()):
        return BehaviourMeasure(name=name, answer=answer, a=0, b=0, p_value=1)
    a = scores.a.without_failed(of_a.cast(pl.Float64).to_numpy())
    b = scores.b.without_failed(of_b.cast(pl.Float64).to_numpy())
    changes = scores.subtract_evenly(a, b)
    if not (paired := ~np.isnan(changes)).any():
        return None
    sides = scores.a.groups.mean(a), scores.b.groups.mean(b)
    mean_a, mean_b = (float(f"{scores.per_item(means, paired).mean():.10g}") for means in sides)
    tally = scores.tally(changes)
    p = sign_flip(tally.values, tally.counts).p
    return BehaviourMeasure(name=name, answer=answer, a=mean_a, b=mean_b, p_value=p)


def _find_common_answers(*sides: pl.Series) -> list[str]:
    shares: dict[str, float] = {}
    for answers in sides:
        sample = answers
        if answers.len() > _SAMPLE_TRIALS:
            sample = answers.sample(_SAMPLE_TRIALS, with_replacement=True, seed=0)
        counts = sample.drop_nulls().alias("answer").value_counts()
        for answer in counts.filter(pl.col("count") >= sample.len() * _COMMON_SHARE / 2)["answer"]:
            times = (answers == answer).sum()
            if answer and times >= max(answers.len() * _COMMON_SHARE, _COMMON_COUNT):
                shares[answer] = max(shares.get(answer, 0), float(times) / answers.len())
    return sorted(shares, key=lambda answer: (-shares[answer], answer))[:_MOST_COMMON_ANSWERS]


def _compare_answers(
    scores: PairedScores, of_a: pl.Series, of_b: pl.Series
) -> AnswersDiffer | None:
    a, b = scores.sides
    runs_a, runs_b = a.groups.count(_mark_known(a, of_a)), b.groups.count(_mark_known(b, of_b))
    answered: Booleans = scores.comparable & (runs_a > 0) & (runs_b > 0)
    if not answered.any():
        return None
    if max(a.groups.sizes.max(), b.groups.sizes.max()) == 1:
        differs = a.groups.pick(of_a).ne_missing(b.groups.pick(of_b)).to_numpy()
        share = scores.per_item(np.where(answered, differs, np.nan)).mean()
        return AnswersDiffer(share=round(share, 12))

    across, within_a, within_b = _count_agreeing_pairs(scores, of_a, of_b)
    with np.errstate(invalid="ignore", divide="ignore"):
        between = np.where(answered, 1 - across / runs_a / runs_b, np.nan)
        noise_a = 1 - within_a / runs_a / (runs_a - 1)
        noise_b = 1 - within_b / runs_b / (runs_b - 1)
    noise = (np.fmax(noise_a, noise_b) + np.fmin(noise_a, noise_b)) / 2
    share = round(scores.per_item(between).mean(), 12)
    unit_excess, units = (between - noise).round(12), int(answered.sum())
    if not has_repeats(units + int(np.count_nonzero(~np.isnan(unit_excess))), units):
        return AnswersDiffer(share=share)
    excess = scores.tally(unit_excess)
    return AnswersDiffer(
        share=share,
        noise=round(scores.per_item(noise, answered).mean(), 12),
        p_value=float(gaffke.p_values(excess)[0]) if excess.means[0] > 0 else 1,
    )


def _mark_known(side: RunScores, answers: pl.Series) -> Booleans:
    """Mark the trials whose answer is known. One read from the output outlives a failed judge."""
    is_read: Booleans = answers.is_not_null().to_numpy()
    return ~side.failed | (is_read & ~side.call_failed)


def _count_agreeing_pairs(scores: PairedScores, of_a: pl.Series, of_b: pl.Series) -> list[Floats]:
    """Count each unit's ordered pairs of trials with one answer: across, in A and in B."""
    trials = pl.concat(
        pl.DataFrame({"unit": side.groups.of_members(), "answer": answers.hash()})
        .with_columns(b=side is scores.b)
        .filter(_mark_known(side, answers))
        for side, answers in ((scores.a, of_a), (scores.b, of_b))
    )
    counts = trials.group_by("unit", "answer").agg(pl.len(), pl.col("b").sum())
    in_b = counts["b"].to_numpy().astype(float)
    in_a = counts["len"].to_numpy() - in_b
    return [
        np.bincount(counts["unit"].to_numpy(), pairs, scores.shared.size).astype(float)
        for pairs in (in_a * in_b, in_a * (in_a - 1), in_b * (in_b - 1))
    ]
