"""Bringing runs under one scorer, so that a change of scorer never passes for a change of model."""

from collections.abc import Sequence
from dataclasses import replace

from shiftmap.core.errors import Error
from shiftmap.core.policy import Policy
from shiftmap.core.run import Notice, Run
from shiftmap.scoring.batches import score_runs
from shiftmap.scoring.score import metric_name


def scored(runs: Sequence[Run], policy: Policy) -> list[Run]:
    """The runs, each with scores under `info.scorer`: their own if they share some, else new."""
    rescore = policy.given("metric", "extract", "field", "tolerance")
    if rescore and policy.scorer:
        raise Error(
            "--scorer picks scores that exist, while --metric and its options make new ones",
            code="invalid_option",
            fix="give one or the other",
        )
    if rescore or not (policy.scorer or any(run.scores for run in runs)):
        return _rescored(runs, policy)
    if name := _shared_scorer(runs, policy.scorer):
        return [_using(run, name) for run in runs]

    named = ", ".join(f"{run.label}: {run.info.scorer or 'none'}" for run in runs)
    can_rescore = all(run.has("output") and run.has("expected") for run in runs)
    if can_rescore or not all(run.info.scorer for run in runs):
        message = f"The versions share no scorer ({named}), so all were scored afresh."
        return [run.with_notices(Notice("rescored", message)) for run in _rescored(runs, policy)]
    message = f"The scores have different names ({named}). They must measure the same thing."
    return [run.with_notices(Notice("scorers_differ", message)) for run in runs]


def _shared_scorer(runs: Sequence[Run], wanted: str | None) -> str | None:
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


def _rescored(runs: Sequence[Run], policy: Policy) -> list[Run]:
    metric_name(policy)  # a misspelt metric is the first thing to report
    for run in runs:
        if not run.has("output"):
            raise Error(
                f"{run.label} has no outputs to score",
                place=run.info.source,
                fix="name their column with --column output=NAME, or compare ready-made scores"
                " on both sides, without --metric",
            )
    return score_runs(runs, policy)


def _using(run: Run, scorer: str) -> Run:
    return replace(run, info=replace(run.info, scorer=scorer))
