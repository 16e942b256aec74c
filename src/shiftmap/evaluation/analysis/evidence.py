"""The outputs behind an evaluation: a row for each, of this run and of its baseline."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.modes import Grouping
from shiftmap.evaluation.analysis.sample import ROUNDING, Sample, mean_scores
from shiftmap.evaluation.sections.facets import OUTCOMES, SIDES, passed_facet, score_facet
from shiftmap.report.evidence import Evidence
from shiftmap.report.wording import number
from shiftmap.stats.tally import Floats, Integers

_BINS = 10


def binned(index: int, samples: Sequence[Sample]) -> tuple[list[str], list[Integers]]:
    """Labels for one assertion's scores, and for each sample each trial's label; -1 for none."""
    rules, rows = samples[0].rules, [it.scores[index] for it in samples]
    values = np.unique(np.nan_to_num(np.concatenate([*rows, [0.0, 1.0]])))
    if values.size == 2 and 0 < rules.marks[index] <= 1:
        edges, labels = values, list(OUTCOMES)
    elif values.size <= _BINS // 2 + 1:
        edges = values
        labels = [f"{rules.in_own_units(index, it):.6g}" for it in values]
    else:
        edges = np.arange(_BINS) / _BINS
        ends = [number(rules.in_own_units(index, it)) for it in (*edges, 1)]
        labels = [f"{low}–{high}" for low, high in pairwise(ends)]
    places = [(np.searchsorted(edges, row + ROUNDING) - 1).clip(0) for row in rows]
    return labels, [np.where(np.isnan(row), -1, it) for row, it in zip(rows, places, strict=True)]


def evidence_of(runs: Sequence[Run], samples: Sequence[Sample], grouping: Grouping) -> Evidence:
    """`runs` are this one, then its baseline. The lowest scores of this one come first."""
    assertions = samples[0].rules.assertions
    bins = [binned(index, samples) for index in range(len(assertions))]
    frames = []
    for side, (run, sample) in enumerate(zip(runs, samples, strict=True)):
        columns = {
            "id": [f"{SIDES[side]} {at + 1}" for at in range(run.trials.height)],
            "score_a": pl.Series(mean_scores(sample.scores), nan_to_null=True),
            "run": [SIDES[side]] * run.trials.height,
            "outcome": _outcomes(sample.passes_all()),
            "mode": _named(grouping.labels, grouping.members[side]),
            "prompt": run.trials["item"],
        }
        for it, passes, (labels, numbers) in zip(assertions, sample.passes, bins, strict=True):
            columns[passed_facet(it.name)] = _outcomes(passes)
            if tuple(labels) != OUTCOMES:
                columns[score_facet(it.name)] = _named(labels, numbers[side])
        notes = [
            pl.lit(f"{it.name}: ") + run.scores[it.name]["value"].round(3).cast(pl.String)
            for it, (labels, _) in zip(assertions, bins, strict=True)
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

    def details(wanted: pl.Series) -> pl.DataFrame:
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
    return Evidence(["Output"], index, index.columns[2:], details)


def _named(labels: Sequence[str], numbers: Integers) -> pl.Series:
    return pl.Series([*labels, "no score"]).gather(numbers.astype(np.int64))


def _outcomes(passes: Floats) -> pl.Series:
    return _named(OUTCOMES, np.nan_to_num(passes, nan=-1).astype(np.intp))
