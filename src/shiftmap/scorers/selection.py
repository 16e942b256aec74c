"""Bringing runs under one scorer, so that a change of scorer never passes for a change of model."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from shiftmap.core.direction import direction_of, given_way, is_called, shorten_name
from shiftmap.core.errors import Error
from shiftmap.core.options import METRICS, MOST_SCORES, Policy
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import FLAG, SCORES, Flag, with_missing
from shiftmap.readers.assemble import (
    DECLINED,
    OTHER_SCORES,
    SCORE_GUESSED,
    exclude_declined,
    unknown_scorer,
)
from shiftmap.readers.columns import is_main_score, list_names
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.judging.pairs import is_preference
from shiftmap.scorers.metric import is_criterion, metrics_of
from shiftmap.scorers.scale_check import LARGEST_SCORE, check_same_scale, check_size
from shiftmap.scorers.score_choice import choose_score
from shiftmap.scorers.score_runs import with_lists_read_alike
from shiftmap.scorers.several.named import (
    NAMED_SCORES,
    check_directions,
    judged_by,
    list_further_scores,
    with_settings,
)
from shiftmap.scorers.several.read_along import with_answers_read
from shiftmap.scorers.several.scoring import score_with_metrics


def with_shared_scores(
    runs: Sequence[Run], policy: Policy, context: ScoringContext | None = None
) -> list[Run]:
    """Give each run scores under `info.scorer`: its own if all share a scorer, or else new ones."""
    context = context or ScoringContext(columns=policy.columns)
    # Other columns are set aside, so that none is ever taken for the main score unasked.
    main = [replace(run, scores=_main_scores(run, policy)) for run in runs]
    return settle_scores(runs, _choose_or_rescore(main, policy, context), policy, context)


def settle_scores(
    runs: Sequence[Run], scored: Sequence[Run], policy: Policy, context: ScoringContext
) -> list[Run]:
    """Check the scores that these runs were given, and list the others that they had."""
    chosen = [
        replace(run, scores={**whole.scores, **run.scores})
        for whole, run in zip(runs, scored, strict=True)
    ]
    for run in chosen:
        check_size(run)
    if policy.scorer:
        chosen = _name_further_scores(chosen, policy, context)
    check_directions(chosen, policy)
    # A criterion asks something else than the source's own score did, and so replaces nothing.
    is_added = bool(policy.metric) and all(map(is_criterion, policy.metric))
    replaced = [] if is_added else [run.info.scorer for run in runs]
    chosen = _list_other_scores(chosen, replaced, policy)
    for name in list_further_scores(chosen)[0]:
        chosen = _settle_named_score(chosen, name)
    return [
        run.with_notices(*_note_unshared(own, chosen))
        for own, run in zip(runs, chosen, strict=True)
    ]


def _note_unshared(run: Run, compared: Sequence[Run]) -> list[Notice]:
    """Say which of a run's further scores go untested, since another version lacks them."""

    def has(version: Run, name: str) -> bool:
        return name in version.scores and version.scores[name]["value"].count() > 0

    further = run.info.settings.get(NAMED_SCORES, ())
    if run.info.kind == "imported":
        further = [name for name in run.scores if name != run.info.scorer and direction_of(name)]
    names = [
        shorten_name(name)
        for name in further
        if has(run, name) and not all(has(other, name) for other in compared)
    ]
    message = f"Not compared, as not every version has {run.label}'s scores: {list_names(names)}."
    return [Notice("unshared_scores", message)] if names else []


def _main_scores(run: Run, policy: Policy) -> dict[str, pl.DataFrame]:
    others = () if policy.scorer else run.info.settings.get(OTHER_SCORES, ())
    return {name: scores for name, scores in run.scores.items() if name not in others}


def _name_further_scores(runs: Sequence[Run], policy: Policy, context: ScoringContext) -> list[Run]:
    """Mark each `--scorer` after the first as named, and add each `--metric`."""
    shared = [name for name in runs[0].scores if all(name in run.scores for run in runs)]
    names = [_find_score(runs, shared, typed) for typed in policy.scorer[1:]]
    if policy.metric:
        scored = _rescore(runs, policy, context)
        names += [scored[0].info.scorer or "", *list_further_scores(scored)[0]]
        runs = [
            with_settings(replace(old, scores=new.scores), new.info.settings)
            for old, new in zip(runs, scored, strict=True)
        ]
    return [with_settings(run, {**run.info.settings, NAMED_SCORES: names}) for run in runs]


def _find_score(runs: Sequence[Run], shared: list[str], typed: str) -> str:
    meant = (name for name in shared if is_called(name, typed))
    if (name := typed if typed in shared else next(meant, None)) is None:
        raise unknown_scorer(typed, shared, runs[0].info.source or runs[0].label)
    return name


def _list_other_scores(
    runs: Sequence[Run], replaced: Sequence[str | None], policy: Policy
) -> list[Run]:
    """Mark the sources' remaining scores to be tested, but for one that was scored afresh.

    A run that was made here has only the scores that its command named. Any others were tried on
    it later, and must not change its verdict.
    """
    first = runs[0].info.scorer or ""

    def is_tested(name: str, run: Run) -> bool:
        values = run.scores[name]["value"]
        # A log's first score may be another one under a shorter or a joint name.
        is_replaced = name != first and (name in first.split(" / ") or is_called(name, first))
        # A metric that matches answers stands in for the source's own verdicts on them.
        is_replaced |= first in METRICS and is_main_score(name.partition(",")[0], paired=True)
        is_measurement = not (values.abs() > LARGEST_SCORE).any()
        return is_measurement and not is_replaced and given_way(name, policy) != "none"

    others = []
    if all(run.info.kind == "imported" for run in runs):
        others = [
            name
            for name in runs[0].scores
            if name not in replaced and name != first
            if all(name in run.scores and is_tested(name, run) for run in runs)
        ]
    if len(others) > MOST_SCORES:  # a wide table, as of embeddings, is still worth its main score
        message = f"Only the first {MOST_SCORES} of {len(others):,} other scores are tested."
        runs = [run.with_notices(Notice("too_many_scores", message)) for run in runs]
        others = others[:MOST_SCORES]
    return [
        with_settings(run, {**run.info.settings, OTHER_SCORES: others})
        if others or OTHER_SCORES in run.info.settings
        else run
        for run in runs
    ]


def _settle_named_score(runs: Sequence[Run], name: str) -> list[Run]:
    """Hold a further named score to the first one's rules. A blank is its scorer's failure."""
    if is_preference(runs[0].scores[name]):  # there, a blank is an output that faced none
        return list(runs)
    views = []
    for run in runs:
        check_size(judged_by(run, name))
        is_blank = pl.col("value").is_null() & pl.col("flag").is_null()
        blank = pl.when(is_blank & run.trials["error"].is_null())
        scores = with_missing(run.scores[name], SCORES).with_columns(
            flag=blank.then(pl.lit(Flag.SCORER_FAILED.value, FLAG)).otherwise("flag"),
            answer=blank.then(pl.lit(DECLINED)).otherwise("answer"),
        )
        views.append(judged_by(replace(run, scores={**run.scores, name: scores}), name))
    pairs = zip(runs, exclude_declined(views), strict=True)
    return [replace(run, scores=view.scores) for run, view in pairs]


def _choose_or_rescore(runs: Sequence[Run], policy: Policy, context: ScoringContext) -> list[Run]:
    if policy.rescores and policy.scorer and not policy.metric:
        raise Error(
            "--scorer picks scores that exist, while --metric and its options make new ones",
            code="invalid_option",
            fix="give one or the other, or add --metric to have both",
        )
    if not policy.scorer and (policy.rescores or not any(run.scores for run in runs)):
        return _rescore(runs, policy, context)
    if name := _find_shared_scorer(runs, policy.first_scorer):
        is_guessed = all(run.info.settings.get(SCORE_GUESSED) for run in runs)
        if is_guessed and len(runs) > 1 and not policy.scorer:
            choice = choose_score(runs, name, policy)
            runs = [run.with_notices(*choice.notices) for run in runs]
            if choice.name is None:
                return _rescore(runs, policy, context)
            name = choice.name
            runs = with_answers_read(runs, name)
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
        return [
            run.with_notices(Notice("rescored", message)) for run in _rescore(runs, policy, context)
        ]
    check_same_scale(runs, policy)
    message = f"The scores have different names ({named}). They must measure the same thing."
    return [run.with_notices(Notice("scorers_differ", message)) for run in runs]


def _find_shared_scorer(runs: Sequence[Run], wanted: str | None) -> str | None:
    for run in runs:
        if wanted and not any(_has_name(name, wanted) for name in run.scores):
            found = ", ".join(run.scores) or "no scores"
            message = f"{run.label} has no scores named {wanted!r}"
            raise Error(message, found=found, fix="name one in --scorer, or rescore with --metric")
    # Each run's own choice comes before a scorer that one of them merely has as well.
    names = [*filter(None, (run.info.scorer for run in runs)), *runs[0].scores]
    return next(
        (
            name
            for name in names
            if (not wanted or _has_name(name, wanted)) and all(name in run.scores for run in runs)
        ),
        None,
    )


def _has_name(name: str, wanted: str) -> bool:
    return wanted.casefold() in (name.casefold(), shorten_name(name).casefold())


def _rescore(runs: Sequence[Run], policy: Policy, context: ScoringContext) -> list[Run]:
    metrics = metrics_of(policy, context)  # a misspelt metric is the first thing to report
    for run in runs:
        if not run.has("output"):
            raise Error(
                f"{run.label} has no outputs to score",
                place=run.info.source,
                fix="name their column with --column output=NAME, or compare ready-made scores"
                " on both sides, without --metric",
            )
    # Their other scores stay, for the hint of what would work if this metric reads nothing.
    new = score_with_metrics(runs, metrics, context)
    return [
        replace(run, scores={**old.scores, **run.scores})
        for old, run in zip(runs, new, strict=True)
    ]
