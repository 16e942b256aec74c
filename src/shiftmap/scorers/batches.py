"""Going through whole runs, a batch at a time and on every core."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import polars as pl

from shiftmap.answers.acceptable import held_to_whole_lists
from shiftmap.answers.traits import traits
from shiftmap.core.canonical import digest
from shiftmap.core.options import METRICS, Policy
from shiftmap.core.parallel import in_threads
from shiftmap.core.run import Run
from shiftmap.core.schema import TRIALS
from shiftmap.scorers.score import metric_name, score_sides

_EXPECTED = "expected"


def score_runs(runs: Sequence[Run], policy: Policy) -> list[Run]:
    """The runs with the policy's metric added to their scores, as the one to use."""
    name = metric_name(policy)
    on_disk = any(run.text is not None for run in runs)

    def work(sides: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
        return [*score_sides(sides, policy), *(_noted(sides) if on_disk else ())]

    # A user's function may not be safe to call from two threads.
    mapped = in_threads if name in METRICS else map
    none = TRIALS.to_frame()
    together = zip_longest(*(run.batches() for run in runs), fillvalue=none)
    parts = list(mapped(work, together)) or [work([none] * len(runs))]
    frames = [pl.concat(batches) for batches in zip(*parts, strict=True)]
    scores, noted = frames[: len(runs)], frames[len(runs) :]
    scored = [
        replace(
            run, info=replace(run.info, scorer=name), scores={**run.scores, name: own}, noted=seen
        )
        for run, own, seen in zip_longest(runs, scores, noted)
    ]
    return with_lists_read_alike(scored) if len(parts) > 1 else scored


def with_lists_read_alike(runs: Sequence[Run]) -> list[Run]:
    """The scored runs, each held to a whole expected list that any of them has given whole.

    That rule looks across rows, so it must not depend on which rows were scored together.
    """
    names = [run.info.scorer or "" for run in runs]
    # A stored scorer's name has its options after it.
    built_in = all(name.partition(" (")[0] in METRICS for name in names)
    if not (built_in and all(_EXPECTED in run.trials.columns for run in runs)):
        return list(runs)
    scores = held_to_whole_lists(
        [run.trials[_EXPECTED] for run in runs],
        [run.scores[name] for run, name in zip(runs, names, strict=True)],
    )
    return [
        replace(run, scores={**run.scores, name: own})
        for run, name, own in zip(runs, names, scores, strict=True)
    ]


def run_traits(run: Run) -> pl.DataFrame:
    if run.noted is not None:
        return run.noted.drop(_EXPECTED)
    return pl.concat(in_threads(traits, run.batches()))


def expected_digests(run: Run) -> pl.Series:
    if run.noted is not None:
        return run.noted[_EXPECTED]
    return pl.concat(in_threads(_short_digest, run.batches()))


def _noted(sides: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    first = _short_digest(sides[0])
    return [
        traits(side).with_columns(
            first if side[_EXPECTED].equals(sides[0][_EXPECTED]) else _short_digest(side)
        )
        for side in sides
    ]


def _short_digest(batch: pl.DataFrame) -> pl.Series:
    return digest(batch[_EXPECTED]).cast(pl.UInt32, wrap_numerical=True).alias(_EXPECTED)
