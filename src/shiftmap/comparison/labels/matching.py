"""Lining people's labels up with the units of a comparison, on the scale of its scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from shiftmap.comparison.findings import Scale
from shiftmap.comparison.groups import has_variants
from shiftmap.comparison.paired_scores import PairedScores, RunScores
from shiftmap.comparison.scale import find_scale
from shiftmap.comparison.sections.words import format_score
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Run
from shiftmap.readers.labels.frame import LabelKind, Labels
from shiftmap.readers.labels.merge import load_labels, read_labels
from shiftmap.report.wording import count, excerpt, listing
from shiftmap.stats.tally import Floats


@dataclass(frozen=True, eq=False)
class UnitLabels:
    """Each unit's labels, from 0 for the worst to 1, or NaN. Pairs are A's, then B's."""

    kind: LabelKind
    values: Sequence[Floats]
    scores: Sequence[Floats]  # the scorer's, of the very repeat where a label names one
    texts: Sequence[pl.Series]  # as a report shows them
    reading: str | None  # how they were put on the scores' scale, where that needs saying
    notices: Sequence[Notice]


def check_labels(policy: Policy, versions: int, *, stops_early: bool) -> None:
    """Raise if labels cannot correct this comparison, or their files cannot be opened."""
    if not policy.labels:
        return
    if versions < 2:
        fix = "give a second --target, or a baseline with --against"
        raise Error("--labels corrects a comparison of versions", code="invalid_option", fix=fix)
    refuse_early_stop(stops_early)
    for source in policy.labels:
        load_labels(source)


def refuse_early_stop(stops_early: bool) -> None:
    if stops_early:
        message = "--labels cannot correct a comparison that stops early"
        raise Error(message, code="invalid_option", fix="run it without --stop-early")


def read_known_labels(runs: Sequence[Run], policy: Policy) -> Labels:
    """Read the policy's labels, with a warning of any whose id no version has."""
    if any(map(has_variants, runs)):
        message = "--labels cannot correct runs that ask each item in several variants"
        raise Error(message, code="invalid_option", fix="leave it out")
    labels = read_labels(policy.labels, runs)
    ids, known = labels.frame["item"].unique().sort(), pl.concat(run.trials["item"] for run in runs)
    unknown = ids.filter(~ids.is_in(known.implode()))
    if unknown.is_empty():
        return labels
    examples = listing([repr(excerpt(item, 40)) for item in unknown[:3]])
    if unknown.len() == ids.len():
        raise Error(
            "none of the labels' ids is in the results",
            code="unknown_labels",
            found=f"{examples} in the labels, and ids such as {known.first()!r} in the results",
            fix="give the labels the ids that --items writes",
        )
    message = f"Left out: the labels of {count(unknown.len(), 'id')} that no version has"
    notice = Notice("unknown_labels", f"{message}, such as {examples}.")
    return replace(labels, notices=(*labels.notices, notice))


def match_labels(labels: Labels, scores: PairedScores) -> UnitLabels:
    """Find the labels of a pair's units. Beside a preference, the higher of two labels wins."""
    frame, scale, kind = labels.frame, scores.scale, labels.kind
    names = [side.run.label for side in scores.sides]
    if kind == "winner":
        lost = frame.with_columns(version="against", against="version", label=1 - pl.col("label"))
        frame = pl.concat([frame, lost]).filter(pl.col("against").is_in(names))
    rows = [
        scores.units.join(frame.filter(version=name), "item", "left", maintain_order="left")
        for name in names
    ]
    own = _find_label_scale(labels, scale)
    values = [own.to_unit(side["label"].to_numpy()) for side in rows]
    reading = None if scale.is_preference else _explain_reading(kind, own, scale)
    texts = [_write_labels(side["label"], kind, own) for side in rows]
    if scale.is_preference:
        won = (1 + np.sign(values[1] - values[0])) / 2
        kind, values = "winner", [1 - won, won]
    shown = list(map(_find_shown_scores, scores.sides, (side["repeat"] for side in rows)))
    return UnitLabels(kind, values, shown, texts, reading, labels.notices)


def _find_label_scale(labels: Labels, scale: Scale) -> Scale:
    """Find the range of the labels. Numbers run in the scores' direction, and a pass is good."""
    numbers = labels.frame["label"]
    if labels.kind != "number":
        return find_scale([numbers], Policy())
    own = find_scale([numbers], Policy(lower_is_better=scale.lower_is_better))
    # Labels from 1 to 5 also fit in 0 to 100, where any drop would seem to be within the margin.
    is_in_upper_half = (numbers > (scale.low + scale.high) / 2).any()
    return scale if numbers.is_between(scale.low, scale.high).all() and is_in_upper_half else own


def _explain_reading(kind: LabelKind, own: Scale, scale: Scale) -> str | None:
    is_same_range = (own.low, own.high) == (scale.low, scale.high)
    if kind != "winner" and is_same_range and not scale.lower_is_better:
        return None
    ends = np.array([1.0, 0.0])
    words = {"winner": ["win", "loss"], "pass_fail": ["pass", "fail"]}
    best, worst = words.get(kind) or [f"label of {end:g}" for end in own.from_unit(ends)]
    high, low = (format_score(scale, end) for end in scale.from_unit(ends))
    return f"A {best} is the best and counts as {high}; a {worst} counts as {low}."


def _write_labels(labels: pl.Series, kind: LabelKind, own: Scale) -> pl.Series:
    texts = labels.round(2).cast(pl.String).str.strip_suffix(".0")
    if kind == "winner":
        return texts.replace({"1": "won", "0.5": "tied", "0": "lost"})
    is_pass_fail = kind == "pass_fail" or not (own.graded or own.lower_is_better)
    return texts.replace({"1": "pass", "0": "fail"}) if is_pass_fail else texts


def _find_shown_scores(side: RunScores, repeats: pl.Series) -> Floats:
    named = repeats.to_numpy()[side.groups.of_members()] == side.run.trials["repeat"].to_numpy()
    shown = side.groups.mean(np.where(named, side.values, np.nan))
    return np.where(np.isnan(shown), side.unit_means, shown)
