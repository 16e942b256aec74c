"""The outputs behind an evaluation: a row for each, of this run and of its baseline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from os.path import commonprefix

import numpy as np
import polars as pl

from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.modes import ModeGrouping
from shiftmap.evaluation.analysis.sample import ROUNDING, ScoreSample, mean_score_of
from shiftmap.evaluation.sections.words import (
    OUTCOMES,
    POOLED,
    SIDES,
    passed_facet_of,
    score_facet_of,
)
from shiftmap.readers.items import hash_ids
from shiftmap.report.evidence import Evidence
from shiftmap.report.wording import excerpt, number
from shiftmap.stats.tally import Floats, Integers

_BINS = 10
_LONGEST_NAME = 70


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


def name_prompts(runs: Sequence[Run]) -> dict[str, str]:
    """Name each prompt by its id or, where that is a hash, by words that set it apart."""
    prompts = pl.concat(run.trials.select("item", "input") for run in runs)
    names = {item: item for item in prompts["item"].unique()}
    prompts = prompts.unique("item", keep="first").drop_nulls("input").sort("input", "item")
    hashed = prompts.filter(pl.col("item") == hash_ids(prompts["input"]))
    texts = [" ".join(text.split()) for text in hashed["input"]]
    shared = commonprefix(texts) if texts[1:] else ""  # noqa: RUF071
    start = len(shared.rsplit(" ", 3)[0]) + 1 if len(shared) > _LONGEST_NAME // 2 else 0
    uses = Counter(names.values())
    for item, text in zip(hashed["item"], texts, strict=True):
        name = excerpt("…" * bool(start) + text[start:] if text[start:] else text, _LONGEST_NAME)
        uses[name] += 1
        names[item] = name if uses[name] == 1 else f"{name} ({uses[name]})"
    return names


def build_evidence(sides: Sequence[tuple[Run, ScoreSample]], grouping: ModeGrouping) -> Evidence:
    """List the outputs of this run, its baseline and any runs pooled with that, lowest first."""
    runs, samples = zip(*sides[:2], strict=True)
    rules, prompts = samples[0].rules, name_prompts(runs)
    bins = [bin_scores(index, samples) for index in range(len(rules))]
    frames = []
    for side, (run, sample) in enumerate(sides):
        is_pooled = side >= len(SIDES)  # such a run is in the pass rates, and in no chart
        whose = f"run {run.info.id}:" if is_pooled else SIDES[side]
        # Numbered so that an output keeps its id, in whatever order the prompts are given.
        places = run.trials.select(pl.struct("item", "repeat").rank("ordinal")).to_series()
        columns = {
            "id": [f"{whose} {place}" for place in places],
            "score_a": pl.Series(mean_score_of(sample.scores), nan_to_null=True),
            "run": [POOLED if is_pooled else SIDES[side]] * run.trials.height,
            "outcome": _label_outcomes(sample.passes_all()),
            **({} if is_pooled else {"mode": _label(grouping.labels, grouping.members[side])}),
            "prompt": run.trials["item"].replace(prompts),
        }
        for rule, passes, (labels, numbers) in zip(rules, sample.passes, bins, strict=True):
            columns[passed_facet_of(rule.name)] = _label_outcomes(passes)
            if tuple(labels) != OUTCOMES and not is_pooled:
                columns[score_facet_of(rule.name)] = _label(labels, numbers[side])
        notes = [
            pl.lit(f"{rule.name}: ") + run.scores[rule.name]["value"].round(3).cast(pl.String)
            for rule, (labels, _) in zip(rules, bins, strict=True)
            if len(labels) == _BINS and rule.name in run.scores  # its facet gives only a range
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
    rows = pl.concat(frames, how="diagonal")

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

    index = rows.drop(text.columns)
    evidence = Evidence(["Output"], index, index.columns[2:], load_details)
    return replace(evidence, index=index.filter(pl.col("run") != POOLED), on_page=evidence)


def _label(labels: Sequence[str], numbers: Integers) -> pl.Series:
    return pl.Series([*labels, "no score"]).gather(numbers.astype(np.int64))


def _label_outcomes(passes: Floats) -> pl.Series:
    return _label(OUTCOMES, np.nan_to_num(passes, nan=-1).astype(np.intp))
