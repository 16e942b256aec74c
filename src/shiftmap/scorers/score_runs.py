"""Scoring whole runs: all versions together, a batch at a time, and nothing paid for twice."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest

import polars as pl

from shiftmap.answers.acceptable import require_whole_lists
from shiftmap.answers.rows import patch_rows
from shiftmap.answers.traits import measure_traits, outputs_of
from shiftmap.core.canonical import digest, without_trailing_zeros
from shiftmap.core.options import METRICS
from shiftmap.core.parallel import in_threads
from shiftmap.core.run import Run, ScorerKey
from shiftmap.core.schema import (
    JUDGED_SCORES,
    SCORES,
    TEXT,
    TRANSCRIPT,
    TRIALS,
    Flag,
    drop_empty_reasons,
    tag_column,
    tag_names,
    with_missing,
)
from shiftmap.scorers.base import Scorer, as_scores, split_like
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.kinds.match import Match

# These mark the answer 1 wrong if 1.0 is expected, so to them those are different values.
_LITERAL_METRICS = ("exact", "normalized", "contains", "regex")
_NO_TRIALS, _NO_SCORES = TRIALS.to_frame(), SCORES.to_frame()


def score_runs(
    runs: Sequence[Run], scorers: Sequence[Scorer], context: ScoringContext
) -> list[Run]:
    """Give each run these prepared scorers' scores, the first as its default, and no others."""
    frames: dict[str, Sequence[pl.DataFrame]] = {}
    runs = with_any_calls(runs)
    noted = [run.noted for run in runs]
    scorers = [scorer if context.is_fitted else scorer.fitted(runs) for scorer in scorers]
    answers = next(filter(None, (scorer.answer_column for scorer in scorers)), None)
    for scorer in scorers:
        if scorer.is_free:
            frames[scorer.name], noted = _score_on_every_core(runs, scorer, context)
        elif scorer.is_relative:
            sides = [
                pl.concat(list(scorer.with_needs(run).batches()) or [_NO_TRIALS]) for run in runs
            ]
            frames[scorer.name] = scorer.score_sides(sides, context)
        else:
            frames[scorer.name] = _score_what_is_missing(runs, scorer, context)
    scored = [
        replace(
            run,
            info=replace(run.info, scorer=scorers[0].name, answers=answers),
            scores={name: sides[side] for name, sides in frames.items()},
            noted=noted[side],
        )
        for side, run in enumerate(runs)
    ]
    return with_lists_read_alike(scored)


def with_any_calls(runs: Sequence[Run]) -> Sequence[Run]:
    """Give all the runs the columns of their tool calls, if any run makes one."""
    if all(run.has("calls") for run in runs):
        return runs
    is_stored = any(run.transcripts for run in runs)
    if not (is_stored or any(run.has("parts") for run in runs)):
        return runs
    from shiftmap.core.chat.calls import has_calls, with_calls

    if not any(map(has_calls, runs)):
        return runs
    return list(map(with_calls, runs) if is_stored else in_threads(with_calls, runs))


def _batches_together(runs: Sequence[Run]) -> "zip_longest[tuple[pl.DataFrame, ...]]":
    return zip_longest(*(run.batches() for run in runs), fillvalue=_NO_TRIALS)


def _score_on_every_core(
    runs: Sequence[Run], scorer: Scorer, context: ScoringContext
) -> tuple[list[pl.DataFrame], list[pl.DataFrame | None]]:
    """Each run's scores and, where text is on disk, what analysis would read it again for."""
    is_on_disk = any(run.text is not None for run in runs)

    def work(sides: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
        noted = _note_text(sides, scorer.name) if is_on_disk else ()
        return [*scorer.score_sides(sides, context), *noted]

    parts = list(in_threads(work, _batches_together(runs)))
    parts = parts or [work([_NO_TRIALS] * len(runs))]
    frames = [pl.concat(batches) for batches in zip(*parts, strict=True)]
    return frames[: len(runs)], [*frames[len(runs) :]] or [None] * len(runs)


def _score_what_is_missing(
    runs: Sequence[Run], scorer: Scorer, context: ScoringContext
) -> list[pl.DataFrame]:
    """Each run's scores: those that it has already, and new ones for its other answers."""
    schema = JUDGED_SCORES if scorer.uses_judge else SCORES
    known = [_conform(_known_scores(run, scorer, context), schema) for run in runs]
    empty = schema.to_frame()
    parts = [[empty] for _ in runs]
    starts = [0] * len(runs)
    for sides in _batches_together(list(map(scorer.with_needs, runs))):
        # As one frame, so that an output which several versions give is scored once.
        trials = pl.concat(sides, how="diagonal_relaxed")
        sizes = list(map(len, sides))
        scores = pl.concat(map(pl.DataFrame.slice, known, starts, sizes))
        scores = _completed(trials, scores, scorer, context)
        starts = list(map(operator.add, starts, sizes))
        for own, part in zip(parts, split_like(scores, sides), strict=True):
            own.append(part)
    return [drop_empty_reasons(pl.concat(own)) for own in parts]


def _conform(scores: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    names = schema.names()
    return scores if scores.columns == names else with_missing(scores, schema).select(names)


def _completed(
    trials: pl.DataFrame, scores: pl.DataFrame, scorer: Scorer, context: ScoringContext
) -> pl.DataFrame:
    """Fill in the scores that answered trials lack: from an equal trial, or else by scoring."""
    # A scorer's failure is worth another try. An item that cannot be scored is not.
    is_settled = pl.col("value").is_not_null() | (pl.col("flag") != Flag.SCORER_FAILED.value)
    is_missing = pl.lit(outputs_of(trials).is_not_null()) & ~is_settled.fill_null(False)
    missing = scores.select(is_missing).to_series()
    if scores["value"].count() and missing.any():
        subject = ["item", *TEXT, *map(tag_column, tag_names(trials))]
        subject += [name for name in TRANSCRIPT if name in trials.columns]
        equals = trials.select(subject).hstack(scores).filter(is_settled).unique(subject)
        wanted = trials.filter(missing).select(subject)
        found = wanted.join(equals, subject, "left", nulls_equal=True, maintain_order="left")
        scores = patch_rows(scores, missing, lambda: found.select(scores.columns))
        missing = scores.select(is_missing).to_series()

    def score_missing() -> pl.DataFrame:
        wanted = trials.filter(missing)
        if context.may_spend:
            return scorer.score_sides([wanted], context)[0]
        return as_scores(pl.repeat(None, wanted.height, dtype=pl.Float64, eager=True))

    return patch_rows(scores, missing, lambda: _conform(score_missing(), scores.schema))


def _known_scores(run: Run, scorer: Scorer, context: ScoringContext) -> pl.DataFrame:
    """The scores that came with the run or are stored for it, under whatever name; else nulls."""
    store = context.store
    if scorer.type == "score" and scorer.name in run.scores:
        return run.scores[scorer.name]
    if store and run.info.id and (scorer.is_reusable or not context.may_spend):
        for stored in store.scorers(run.info.id):
            is_imported = scorer.type == "score" and stored == ScorerKey(scorer.name)
            if stored.definition == scorer.definition or is_imported:
                return store.scores(run, stored)
    return _unscored(run.trials.height)


@lru_cache(maxsize=1)  # an evaluation asks for one size a hundred times
def _unscored(height: int) -> pl.DataFrame:
    return _NO_SCORES.clear(height)


def with_lists_read_alike(runs: Sequence[Run]) -> list[Run]:
    """Hold every scored run to a whole expected list that any of them has given whole.

    That rule looks across rows, so it must not depend on which rows were scored together.
    """
    names = [run.info.scorer or "" for run in runs]
    # A stored scorer's name has its options after it.
    is_built_in = all(name.partition(" (")[0] in METRICS for name in names)
    if not (is_built_in and all("expected" in run.trials.columns for run in runs)):
        return list(runs)
    if set(names) == {"auto"} and not all(run.info.answers for run in runs):
        runs = with_any_calls(runs)
        answers = Match(type="auto").fitted(runs).answer_column  # the store does not keep it
        runs = [replace(run, info=replace(run.info, answers=answers)) for run in runs]
    scores = require_whole_lists(
        [run.trials["expected"] for run in runs],
        [run.scores[name] for run, name in zip(runs, names, strict=True)],
    )
    return [
        replace(run, scores={**run.scores, name: own})
        for run, name, own in zip(runs, names, scores, strict=True)
    ]


def run_traits(run: Run) -> pl.DataFrame:
    """What can be said of each of a run's outputs without knowing the right answer."""
    if run.noted is not None:
        return run.noted.drop("expected")
    return pl.concat(in_threads(measure_traits, run.batches()))


def expected_digests(run: Run) -> pl.Series:
    """A number for each trial's expected value, equal where the values are."""
    if run.noted is not None:
        return run.noted["expected"]
    name = run.info.scorer or ""
    return pl.concat(in_threads(lambda batch: _digest_expected(batch, name), run.batches()))


def _note_text(sides: Sequence[pl.DataFrame], scorer: str) -> list[pl.DataFrame]:
    expected, first = sides[0]["expected"], _digest_expected(sides[0], scorer)
    return [
        measure_traits(side).with_columns(
            first if side["expected"].equals(expected) else _digest_expected(side, scorer)
        )
        for side in sides
    ]


def _digest_expected(batch: pl.DataFrame, scorer: str) -> pl.Series:
    expected = batch["expected"]
    if scorer.partition(" (")[0] not in _LITERAL_METRICS:
        expected = without_trailing_zeros(expected)
    return digest(expected).cast(pl.UInt32, wrap_numerical=True).alias("expected")
