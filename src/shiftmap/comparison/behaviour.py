"""What moved besides the score, each tested against noise and corrected as one family."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from shiftmap.comparison.effects import per_item, tally_of
from shiftmap.comparison.outcomes import Outcomes, Side
from shiftmap.comparison.result import AnswersDiffer, Behaviour, Measure
from shiftmap.stats import gaffke
from shiftmap.stats.holm import holm
from shiftmap.stats.signflip import sign_flip
from shiftmap.stats.tally import Booleans, Floats

_RECORDED = ("latency", "input_tokens", "output_tokens", "cost")

# An answer is part of the mix when one side gives it this often, and at least this many times.
_COMMON_SHARE, _COMMON_COUNT = 0.05, 3
_MOST_COMMON_ANSWERS = 10
# Enough trials that one at the common share is all but sure to show at half of it.
_SAMPLE_TRIALS = 4_000


def behaviour(outcomes: Outcomes, alpha: float) -> Behaviour:
    said_a, said_b = outcomes.a.answers, outcomes.b.answers
    pairs = list(_quantities(outcomes))
    differ = None
    if said_a is not None and said_b is not None:
        differ = _answers_differ(outcomes, said_a, said_b)
        pairs += [
            ("answer", common, said_a.eq_missing(common), said_b.eq_missing(common))
            for common in _common_answers(said_a, said_b)
        ]
    found = [it for pair in pairs if (it := _measure(outcomes, *pair))]

    tested = [it.p_value for it in (*found, differ) if it and it.p_value is not None]
    adjusted = holm(tested).tolist()
    measures = [
        it.model_copy(update={"adjusted_p_value": p, "shifted": p < alpha})
        for it, p in zip(found, adjusted, strict=False)
    ]
    if differ and differ.p_value is not None:
        differ = differ.model_copy(update={"beyond_noise": adjusted[-1] < alpha})
    return Behaviour(answers_differ=differ, measures=measures)


def _quantities(outcomes: Outcomes) -> Iterator[tuple[str, str | None, pl.Series, pl.Series]]:
    a, b = outcomes.a, outcomes.b
    if a.traits is not None and b.traits is not None:
        for name in a.traits.columns:
            yield name, None, a.traits[name], b.traits[name]
    for name in _RECORDED:
        if name in a.run.trials.columns and name in b.run.trials.columns:
            yield name, None, a.run.trials[name], b.run.trials[name]


def _measure(
    outcomes: Outcomes, name: str, answer: str | None, of_a: pl.Series, of_b: pl.Series
) -> Measure | None:
    if of_a.null_count() == of_a.len() or of_b.null_count() == of_b.len():
        return None
    if of_a.dtype == pl.Boolean and not (of_a.any() or of_b.any()):
        return Measure(name=name, answer=answer, a=0, b=0, p_value=1)
    a, b = _answered(outcomes.a, of_a), _answered(outcomes.b, of_b)
    changes = outcomes.even_difference(a, b)
    unpaired = np.isnan(changes)
    if unpaired.all():
        return None
    means = [outcomes.a.groups.mean(a), outcomes.b.groups.mean(b)]
    if unpaired.any():
        means = [np.where(unpaired, np.nan, per_unit) for per_unit in means]
    mean_a, mean_b = (float(f"{per_item(outcomes, it).mean():.10g}") for it in means)
    tally = tally_of(per_item(outcomes, changes))
    p = sign_flip(tally.values, tally.counts).p
    return Measure(name=name, answer=answer, a=mean_a, b=mean_b, p_value=p)


def _answered(side: Side, values: pl.Series) -> Floats:
    numbers = values.cast(pl.Float64).to_numpy()
    return np.where(side.failed, np.nan, numbers) if side.failed.any() else numbers


def _common_answers(*sides: pl.Series) -> list[str]:
    shares: dict[str, float] = {}
    for answers in sides:
        sample = answers
        if answers.len() > _SAMPLE_TRIALS:
            sample = answers.sample(_SAMPLE_TRIALS, with_replacement=True, seed=0)
        counts = sample.drop_nulls().alias("answer").value_counts()
        for answer in counts.filter(pl.col("count") >= sample.len() * _COMMON_SHARE / 2)["answer"]:
            given = (answers == answer).sum()
            if answer and given >= max(answers.len() * _COMMON_SHARE, _COMMON_COUNT):
                shares[answer] = max(shares.get(answer, 0), float(given) / answers.len())
    return sorted(shares, key=lambda answer: (-shares[answer], answer))[:_MOST_COMMON_ANSWERS]


def _answers_differ(outcomes: Outcomes, of_a: pl.Series, of_b: pl.Series) -> AnswersDiffer | None:
    a, b = outcomes.a, outcomes.b
    runs_a, runs_b = a.groups.count(~a.failed), b.groups.count(~b.failed)
    answered: Booleans = outcomes.comparable & (runs_a > 0) & (runs_b > 0)
    if not answered.any():
        return None
    if max(a.groups.sizes.max(), b.groups.sizes.max()) == 1:
        differs = a.groups.pick(of_a).ne_missing(b.groups.pick(of_b)).to_numpy()
        share = per_item(outcomes, np.where(answered, differs, np.nan)).mean()
        return AnswersDiffer(share=round(share, 12))

    across, within_a, within_b = _agreeing_pairs(outcomes, of_a, of_b)
    with np.errstate(invalid="ignore", divide="ignore"):
        between = np.where(answered, 1 - across / runs_a / runs_b, np.nan)
        noise_a = 1 - within_a / runs_a / (runs_a - 1)
        noise_b = 1 - within_b / runs_b / (runs_b - 1)
    noise = (np.fmax(noise_a, noise_b) + np.fmin(noise_a, noise_b)) / 2
    share = round(per_item(outcomes, between).mean(), 12)
    excess = per_item(outcomes, (between - noise).round(12))
    if excess.size == 0:
        return AnswersDiffer(share=share)
    return AnswersDiffer(
        share=share,
        noise=round(per_item(outcomes, np.where(answered, noise, np.nan)).mean(), 12),
        p_value=float(gaffke.p_values(tally_of(excess))[0]) if excess.mean() > 0 else 1,
    )


def _agreeing_pairs(outcomes: Outcomes, of_a: pl.Series, of_b: pl.Series) -> list[Floats]:
    """For each unit, the ordered pairs of trials with one answer: across, in A and in B."""
    trials = pl.concat(
        pl.DataFrame({"unit": side.groups.of_members(), "answer": answers.hash()})
        .with_columns(b=side is outcomes.b)
        .filter(~side.failed)
        for side, answers in ((outcomes.a, of_a), (outcomes.b, of_b))
    )
    given = trials.group_by("unit", "answer").agg(pl.len(), pl.col("b").sum())
    in_b = given["b"].to_numpy().astype(float)
    in_a = given["len"].to_numpy() - in_b
    return [
        np.bincount(given["unit"].to_numpy(), pairs, outcomes.shared.size).astype(float)
        for pairs in (in_a * in_b, in_a * (in_a - 1), in_b * (in_b - 1))
    ]
