"""Scoring runs with several metrics, any of which may be a function that returns a dict."""

from collections.abc import Sequence
from dataclasses import replace

from shiftmap.core.direction import shorten_name
from shiftmap.core.options import check_score_count
from shiftmap.core.run import Run
from shiftmap.scorers.base import Scorer
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.score_runs import score_runs
from shiftmap.scorers.several.named import describe_metrics, with_settings


def score_with_metrics(
    runs: Sequence[Run], metrics: Sequence[Scorer], context: ScoringContext
) -> list[Run]:
    """Give each run these metrics' scores and no others, all as named ones."""
    store = context.store
    stored = [key for run in runs if store and run.info.id for key in store.scorers(run.info.id)]
    for metric in metrics:
        metric.allow_parts(key.definition for key in stored)
    # A dict's keys show only once its function has been called, so the list may grow.
    scored: dict[tuple[str, str], list[Run]] = {}
    while left := [part for part in list_parts(metrics) if _identify(part) not in scored]:
        check_score_count(len(scored) + len(left))
        scored |= {_identify(part): score_runs(runs, [part], context) for part in left}
    parts = list_parts(metrics)
    joined = []
    for first, *further in zip(*(scored[_identify(part)] for part in parts), strict=True):
        scores = {name: own for run in (first, *further) for name, own in run.scores.items()}
        settings = describe_metrics(first.info.settings, parts)
        joined.append(with_settings(replace(first, scores=scores), settings))
    return joined


def list_parts(metrics: Sequence[Scorer]) -> list[Scorer]:
    """List a scorer for each score. A dict's key that is taken goes by `FUNCTION.KEY`."""
    parts: list[Scorer] = []
    for metric in metrics:
        others = (*parts, *(other for other in metrics if other is not metric))
        taken, prefix = {shorten_name(other.name) for other in others}, shorten_name(metric.name)
        parts += [
            part.model_copy(update={"name": f"{prefix}.{part.name}"})
            if part.name in taken
            else part
            for part in metric.parts()
        ]
    return parts


def _identify(part: Scorer) -> tuple[str, str]:
    return part.name, part.definition
