"""Runs with several scores: which the user named, and which others are tested beside them.

A run's settings hold both lists, so that they are stored and exported with it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from shiftmap.core.direction import DIRECTIONS, direction_of, is_called, is_praise, with_direction
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance, Run
from shiftmap.readers.assemble import OTHER_SCORES
from shiftmap.readers.columns import list_names
from shiftmap.scorers.base import CustomScorer, Scorer

# The named scores after the first, which is `info.scorer`.
NAMED_SCORES = "named_scores"
# By a score's name, the range that its scorer declares.
SCALES = "scales"


def list_further_scores(runs: Sequence[Run]) -> tuple[list[str], list[str]]:
    """List the named scores after the first, and the other scores, that every run has."""
    firsts = {run.info.scorer for run in runs}
    named, others = (
        [
            name
            for name in dict.fromkeys(
                name for run in runs for name in run.info.settings.get(key, ())
            )
            if name not in firsts and all(name in run.scores for run in runs)
        ]
        for key in (NAMED_SCORES, OTHER_SCORES)
    )
    return named, [name for name in others if name not in named]


def describe_metrics(
    settings: Mapping[str, Any],
    metrics: Sequence[Scorer],
    name_of: Callable[[Scorer], str] = attrgetter("name"),
) -> dict[str, Any]:
    """Add to a run's settings what reading these metrics' scores takes."""
    custom = [metric for metric in metrics if isinstance(metric, CustomScorer)]
    # A built-in check passes when all is well, though it be called `latency`. A judged criterion
    # called `toxicity` may be "is toxic" or "is not toxic".
    ways = {
        name_of(metric): "higher"
        if metric.is_free or metric.is_relative or is_praise(metric.name)
        else "unclear"
        for metric in metrics
        if not isinstance(metric, CustomScorer)
        and (way := direction_of(metric.name))
        and way.way != "higher"
    }
    described = {
        **settings,
        NAMED_SCORES: list(map(name_of, metrics[1:])),
        SCALES: {name_of(metric): list(metric.scale) for metric in custom if metric.scale},
        DIRECTIONS: settings.get(DIRECTIONS, {}) | ways,
    }
    ours = (NAMED_SCORES, SCALES, DIRECTIONS)
    return {key: value for key, value in described.items() if value or key not in ours}


def list_own_policies(info: Provenance, metrics: Sequence[Scorer], policy: Policy) -> list[Policy]:
    """Give each metric's policy, with its direction and scale. Raise if a direction is unclear."""
    settings, policies = describe_metrics(info.settings, metrics), list[Policy]()
    for metric in metrics:
        own = policy.updated(scale=None, lower_is_better=None) if policies else policy
        own = own.updated(scale=own.scale or settings.get(SCALES, {}).get(metric.name))
        policies.append(with_direction(own, [replace(info, scorer=metric.name, settings=settings)]))
    return policies


def with_settings(run: Run, settings: Mapping[str, Any]) -> Run:
    return replace(run, info=replace(run.info, settings=settings))


def judged_by(run: Run, name: str) -> Run:
    """Make one of a run's scores its first."""
    return replace(run, info=replace(run.info, scorer=name))


def check_directions(runs: Sequence[Run], policy: Policy) -> None:
    """Raise for a `--direction` that names no score, as the score meant would be misread."""
    names = list(dict.fromkeys(name for run in runs for name in run.scores))
    for typed in policy.direction or ():
        if not any(is_called(name, typed) for name in names):
            message = f"--direction names {typed!r}, which is not a score"
            raise Error(message, code="invalid_option", found=list_names(names), fix="name one")
