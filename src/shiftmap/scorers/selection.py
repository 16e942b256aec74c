"""Bringing runs under one scorer, so that a change of scorer never passes for a change of model."""

from collections.abc import Sequence
from dataclasses import replace

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Run
from shiftmap.readers.assemble import SCORE_GUESSED
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.metric import metric_of
from shiftmap.scorers.scale_check import check_same_scale, check_size
from shiftmap.scorers.score_choice import choose_score
from shiftmap.scorers.score_runs import score_runs, with_lists_read_alike


def with_shared_scores(runs: Sequence[Run], policy: Policy) -> list[Run]:
    """Give each run scores under `info.scorer`: its own if all share a scorer, or else new ones."""
    runs = _choose_or_rescore(runs, policy)
    for run in runs:
        check_size(run)
    return runs


def _choose_or_rescore(runs: Sequence[Run], policy: Policy) -> list[Run]:
    if policy.rescores and policy.scorer:
        raise Error(
            "--scorer picks scores that exist, while --metric and its options make new ones",
            code="invalid_option",
            fix="give one or the other",
        )
    if policy.rescores or not (policy.scorer or any(run.scores for run in runs)):
        return _rescore(runs, policy)
    if name := _find_shared_scorer(runs, policy.first_scorer):
        is_guessed = all(run.info.settings.get(SCORE_GUESSED) for run in runs)
        if is_guessed and len(runs) > 1 and not policy.scorer:
            choice = choose_score(runs, name, policy)
            runs = [run.with_notices(*choice.notices) for run in runs]
            if choice.name is None:
                return _rescore(runs, policy)
            name = choice.name
        runs = [replace(run, info=replace(run.info, scorer=name)) for run in runs]
        runs = with_lists_read_alike(runs)
        # Our own metrics, and a user's function, score every version on one scale.
        if not name.startswith("python:"):
            check_same_scale(runs, policy)
        return runs

    named = ", ".join(f"{run.label}: {run.info.scorer or 'none'}" for run in runs)
    can_rescore = all(run.has("output") and run.has("expected") for run in runs)
    if can_rescore or not all(run.info.scorer for run in runs):
        message = f"The versions share no scorer ({named}), so all were scored afresh."
        return [run.with_notices(Notice("rescored", message)) for run in _rescore(runs, policy)]
    check_same_scale(runs, policy)
    message = f"The scores have different names ({named}). They must measure the same thing."
    return [run.with_notices(Notice("scorers_differ", message)) for run in runs]


def _find_shared_scorer(runs: Sequence[Run], wanted: str | None) -> str | None:
    for run in runs:
        if wanted and wanted.casefold() not in map(str.casefold, run.scores):
            found = ", ".join(run.scores) or "no scores"
            message = f"{run.label} has no scores named {wanted!r}"
            raise Error(message, found=found, fix="name one in --scorer, or rescore with --metric")
    # Each run's own choice comes before a scorer that one of them merely has as well.
    names = [*filter(None, (run.info.scorer for run in runs)), *runs[0].scores]
    return next(
        (
            name
            for name in names
            if (not wanted or name.casefold() == wanted.casefold())
            and all(name in run.scores for run in runs)
        ),
        None,
    )


def _rescore(runs: Sequence[Run], policy: Policy) -> list[Run]:
    context = ScoringContext(columns=policy.columns)
    metric = metric_of(policy, context)  # a misspelt metric is the first thing to report
    for run in runs:
        if not run.has("output"):
            raise Error(
                f"{run.label} has no outputs to score",
                place=run.info.source,
                fix="name their column with --column output=NAME, or compare ready-made scores"
                " on both sides, without --metric",
            )
    # Their other scores stay, for the hint of what would work if this metric reads nothing.
    new = score_runs(runs, [metric], context)
    return [
        replace(run, scores={**old.scores, **run.scores})
        for old, run in zip(runs, new, strict=True)
    ]
