"""The outputs behind an evaluation: a row for each, of this run and of its baseline."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.modes import ModeGrouping
from shiftmap.evaluation.analysis.sample import ROUNDING, ScoreSample, mean_score_of
from shiftmap.evaluation.sections.words import OUTCOMES, SIDES, passed_facet_of, score_facet_of
from shiftmap.report.evidence import Evidence
from shiftmap.report.wording import number
from shiftmap.stats.tally import Floats, Integers

_BINS = 10


def bin_scores(index: int, samples: Sequence[ScoreSample]) -> tuple[list[str], list[Integers]]:
    """Bin one assertion's scores. Gives the labels, and each sample's bins; -1 is no score."""
    rule, rows = samples[0].rules[index], [sample.scores[index] for sample in samples]
    values = np.unique(np.nan_to_num(np.concatenate([*rows, [0.0, 1.0]])))
    if values.size == 2 and 0 < rule.pass_mark <= 1:
        edges, labels = values, list(OUTCOMES)
    elif values.size <= _BINS // 2 + 1:
        edges = values
        labels = [f"{rule.unscale(value):.6g}" for value in values]
    else:
        edges = np.arange(_BINS) / _BINS
        ends = [number(rule.unscale(edge)) for edge in (*edges, 1)]
        labels = [f"{low}–{high}" for low, high in pairwise(ends)]
    return labels, [
        np.where(np.isnan(row), -1, (np.searchsorted(edges, row + ROUNDING) - 1).clip(0))
        for row in rows
    ]


def build_evidence(
    runs: Sequence[Run], samples: Sequence[ScoreSample], grouping: ModeGrouping
) -> Evidence:
    """List the outputs of this run and then of its baseline, the lowest scores first."""
    rules = samples[0].rules
    bins = [bin_scores(index, samples) for index in range(len(rules))]
    frames = []
    for side, (run, sample) in enumerate(zip(runs, samples, strict=True)):
        columns = {
            "id": [f"{SIDES[side]} {at + 1}" for at in range(run.trials.height)],
            "score_a": pl.Series(mean_score_of(sample.scores), nan_to_null=True),
            "run": [SIDES[side]] * run.trials.height,
            "outcome": _label_outcomes(sample.passes_all()),
            "mode": _label(grouping.labels, grouping.members[side]),
            "prompt": run.trials["item"],
        }
        for rule, passes, (labels, numbers) in zip(rules, sample.passes, bins, strict=True):
            columns[passed_facet_of(rule.name)] = _label_outcomes(passes)
            if tuple(labels) != OUTCOMES:
                columns[score_facet_of(rule.name)] = _label(labels, numbers[side])
        notes = [
            pl.lit(f"{rule.name}: ") + run.scores[rule.name]["value"].round(3).cast(pl.String)
            for rule, (labels, _) in zip(rules, bins, strict=True)
            if len(labels) == _BINS  # its facet gives only a range
        ]
        text = run.trials.select(
            "input",
            "expected",
            "output",
            "error",
            note=pl.concat_str(
                [pl.lit(None, pl.String), *notes], separator="; ", ignore_nulls=True
            ).replace("", None),
        )
        frames.append(pl.DataFrame(columns).hstack(text).sort("score_a", maintain_order=True))
    rows = pl.concat(frames)

    def load_details(wanted: pl.Series) -> pl.DataFrame:
        return rows[wanted].select(
            "input",
            "expected",
            "note",
            outputs_a=pl.concat_list("output"),
            answers_a=pl.concat_list(pl.when(False).then("output")),
            values_a=pl.concat_list("score_a"),
            errors_a=pl.concat_list("error"),
        )

    index = rows.select(list(columns))
    return Evidence(["Output"], index, index.columns[2:], load_details)


def _label(labels: Sequence[str], numbers: Integers) -> pl.Series:
    return pl.Series([*labels, "no score"]).gather(numbers.astype(np.int64))


def _label_outcomes(passes: Floats) -> pl.Series:
    return _label(OUTCOMES, np.nan_to_num(passes, nan=-1).astype(np.intp))
