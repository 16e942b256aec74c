"""Scores that are kept in the store, under a name that tells when their scorer changed."""

import hashlib
import json
import uuid
from dataclasses import replace
from typing import Any

import polars as pl

import shiftmap
from shiftmap.core.options import METRICS, Policy
from shiftmap.core.run import Run, ScorerKey
from shiftmap.core.schema import SCORES, Flag
from shiftmap.scorers.score import metric_name
from shiftmap.scorers.selection import scored
from shiftmap.store.store import Store
from shiftmap.targets.python.dependencies import digest_function


def scorer_of(policy: Policy) -> ScorerKey:
    given = policy.given("tolerance", "extract", "field")
    marks = [f"{name}={value}" for name, value in given.items()]
    metric = policy.metric or "auto"
    definition: dict[str, Any] = {"metric": metric, **given, "shiftmap": shiftmap.__version__}
    if metric not in METRICS:
        # A bare function's code cannot be pinned down, so it equals no scorer of another time.
        code = uuid.uuid4().hex if callable(metric) else digest_function(metric)
        definition |= {"metric": metric_name(policy), "code": code}
        marks.append(f"code {hashlib.sha256(code.encode()).hexdigest()[:8]}")
    name = metric_name(policy) + (f" ({', '.join(marks)})" if marks else "")
    return ScorerKey(name, json.dumps(definition))


def with_scores(run: Run, policy: Policy, scorer: ScorerKey, store: Store) -> Run:
    """Scored by the policy's metric. A user's function may be a judge that costs money, so what
    it has already scored is read from the store.
    """
    name, policy = metric_name(policy), policy.updated(metric=policy.metric or "auto", scorer=None)
    scores = pl.DataFrame(schema=SCORES)
    if policy.metric not in METRICS and run.info.id and run.trials.height:
        kept = store.scores(run, scorer).with_row_index("row")
        settled = pl.col("value").is_not_null() | (pl.col("flag") != Flag.SCORER_FAILED.value)
        kept = kept.filter(settled)
        rest = run.trials.with_row_index("row").join(kept, on="row", how="anti")
        if rest.height:
            new = scored([Run(run.info, rest.drop("row"))], policy)[0].scores[name]
            kept = pl.concat([kept, rest.select("row").hstack(new)]).sort("row")
        scores = kept.drop("row")
    elif run.trials.height:
        scores = scored([run], policy)[0].scores[name]
    return replace(run, info=replace(run.info, scorer=name), scores={name: scores})


def with_current_scores(run: Run, store: Store) -> Run:
    """Built-in metrics change between releases, and that must not pass for a change of model."""
    scores = dict(run.scores)
    for scorer in store.scorers(run.info.id or 0):
        definition = json.loads(scorer.definition) if '"shiftmap":' in scorer.definition else {}
        outdated = definition.pop("shiftmap", shiftmap.__version__) != shiftmap.__version__
        if outdated and definition["metric"] in METRICS and scorer.name in scores:
            (again,) = with_scores(run, Policy(**definition), scorer, store).scores.values()
            scores[scorer.name] = again
    return replace(run, scores=scores)
