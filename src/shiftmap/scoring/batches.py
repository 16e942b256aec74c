"""Scoring whole runs, a batch at a time and on every core."""

from collections.abc import Sequence
from itertools import zip_longest

import polars as pl

from shiftmap.core.parallel import in_threads
from shiftmap.core.policy import METRICS, Policy
from shiftmap.core.run import Run
from shiftmap.core.schema import SCORES, TRIALS
from shiftmap.scoring.acceptable import held_to_whole_lists
from shiftmap.scoring.score import metric_name, score_sides


def score_runs(runs: Sequence[Run], policy: Policy) -> list[pl.DataFrame]:
    built_in = metric_name(policy) in METRICS
    # A user's function may not be safe to call from two threads.
    mapped = in_threads if built_in else map
    together = zip_longest(*(run.batches() for run in runs), fillvalue=TRIALS.to_frame())
    parts = list(mapped(lambda sides: score_sides(sides, policy), together))
    scores = [pl.concat(side) for side in zip(*parts, strict=True)]
    if len(parts) > 1 and built_in and all("expected" in run.trials.columns for run in runs):
        # This rule looks across rows, and must not depend on where the batches were cut.
        expected = [run.trials["expected"] for run in runs]
        if expected[0].str.starts_with("[").any():
            return held_to_whole_lists(expected, scores)
    return scores or [SCORES.to_frame() for _ in runs]
