"""The scorer that `--metric` and its options name, and how its scores are kept in the store."""

import hashlib
import json
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from shiftmap.core.direction import shorten_name
from shiftmap.core.errors import Error, suggest_name
from shiftmap.core.options import METRICS, MetricLike, Policy
from shiftmap.core.run import Run, ScorerKey
from shiftmap.core.version import VERSION
from shiftmap.scorers.base import Scorer
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.judging.pairs import PREFERENCE
from shiftmap.scorers.kinds.match import Match
from shiftmap.scorers.pass_mark import with_pass_mark
from shiftmap.scorers.score_runs import score_runs

if TYPE_CHECKING:
    from shiftmap.store.store import Store

CRITERION = "semantic"  # the type of the scorer that has a judge grade by a criterion
_READING_OPTIONS = ("tolerance", "extract", "field", "answer_kind")


def is_criterion(metric: MetricLike) -> bool:
    """Tell whether a metric is of a kind that `--criterion` adds."""
    return isinstance(metric, Mapping) and metric.get("type") in (CRITERION, PREFERENCE)


def metrics_of(policy: Policy, context: ScoringContext) -> list[Scorer]:
    """The policy's metrics as prepared scorers, under the names that reports show."""
    metrics = [_prepare(metric, policy, context) for metric in policy.metric or ["auto"]]
    if context.judge_target and not any(metric.uses_judge for metric in metrics):
        from shiftmap.scorers.judging.review import with_review

        metrics = with_review(metrics, context)
    names = [shorten_name(metric.name) for metric in metrics]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        fix = "give each a `name`, as in length,max=80,name=brief"
        raise Error(f"two metrics are called {repeated!r}", code="invalid_option", fix=fix)
    return metrics


def metric_of(policy: Policy, context: ScoringContext) -> Scorer:
    """The policy's metric, where there can only be one."""
    if len(policy.metric) > 1:
        raise Error("a map has one score", code="invalid_option", fix="give --metric once")
    return metrics_of(policy, context)[0]


def _prepare(metric: MetricLike, policy: Policy, context: ScoringContext) -> Scorer:
    reading = policy.given(*_READING_OPTIONS)
    if len(policy.metric) > 1 and metric != "auto":
        reading.pop("answer_kind", None)
    if metric in METRICS and (metric == "auto" or "answer_kind" not in reading):
        return Match(type=metric, name=metric, **reading).prepared(context)
    from shiftmap.scorers.catalog import kinds_by_type, parse_scorer

    keys = _keys_of(metric)
    if keys["type"] == PREFERENCE and context.calling.pairwise:
        from shiftmap.scorers.judging.preference import Preference

        return Preference(**keys).prepared(context)
    if len(policy.metric) > 1 and (kind := kinds_by_type().get(keys["type"])):
        # Among several, --extract and the like are for those that read an answer and do not say.
        open_keys = kind.model_fields.keys() - keys.keys()
        reading = {key: value for key, value in reading.items() if key in open_keys}
    try:
        scorer = parse_scorer({"name": keys["type"], **keys, **reading})
        if scorer.min_pass_rate is not None:
            raise ValueError("leave out min_pass_rate, and require 'NAME:score>=0.9' in its place")
        if scorer.threshold is not None and scorer.is_free:
            raise ValueError("leave out threshold, since this type passes or fails by itself")
    except ValueError as cause:
        first = cause.errors()[0] if isinstance(cause, ValidationError) else None
        said = ": ".join([*map(str, first["loc"]), first["msg"]]) if first else str(cause)
        fix = said.removeprefix("Value error, ")
        raise Error(
            f"cannot use the metric {keys['type']!r}", code="invalid_option", fix=fix
        ) from None
    return with_pass_mark(_identify(scorer.prepared(context), keys.get("function")))


def _identify(scorer: Scorer, function: object) -> Scorer:
    """Tell a function with no `version` from any other, so that its stored scores are its own."""
    if scorer.is_free or scorer.is_reusable:
        return scorer
    if isinstance(function, str):
        from shiftmap.targets.python.dependencies import digest_function

        return scorer.identified_as(digest_function(function))
    # A bare function's code cannot be pinned down, so it equals no scorer of another command.
    return scorer.identified_as(uuid.uuid4().hex)


def _keys_of(metric: Any) -> dict[str, Any]:
    """Read a function, a mapping, `python:FILE.py:FUNCTION`, or text such as `length,max=80`."""
    from shiftmap.scorers.catalog import kinds_by_type

    if callable(metric):
        name = getattr(metric, "__name__", type(metric).__name__)
        return {"type": "function", "function": metric, "name": f"python:{name}"}
    if not isinstance(metric, str):
        return {"type": None, **metric}
    if metric.startswith("python:"):
        return {"type": "function", "function": metric, "name": metric}
    kind, *settings = metric.split(",")
    if kind not in kinds_by_type():
        known = [
            *kinds_by_type(),
            f"python:{metric}" if ".py" in metric else "python:FILE.py:FUNCTION",
        ]
        fix = suggest_name(kind.lower() if kind.lower() not in known else kind, known)
        raise Error(f"there is no metric {kind!r}", code="invalid_option", fix=fix)
    pairs = (setting.partition("=") for setting in settings)
    return {"type": kind, **{key.strip(): value for key, _, value in pairs}}


def key_in_store(metric: Scorer) -> ScorerKey:
    """Name a metric for all that decides it, so that `compare` takes no two for the same."""
    keys = json.loads(metric.definition)
    unmarked = ("type", "scorer", "criterion")  # a criterion may run to pages
    marks = [f"{key}={value}" for key, value in keys.items() if key not in unmarked]
    if identity := keys.get("scorer"):
        identity += keys.get("criterion", "")
        marks.append(f"code {hashlib.sha256(identity.encode()).hexdigest()[:8]}")
    name = metric.name + (f" ({', '.join(marks)})" if marks else "")
    release = {"shiftmap": VERSION} if metric.is_free else {}
    return ScorerKey(name, json.dumps(keys | release, sort_keys=True))


def keep_scores(run: Run, metric: Scorer, store: "Store") -> None:
    """Add a metric's scores to a run that was stored earlier, if the store may be written to."""
    if run.info.id and run.text is None:
        with suppress(Error):
            store.add_scores(run, key_in_store(metric), run.scores[metric.name])


def with_current_scores(run: Run, store: "Store") -> Run:
    """Score afresh what another release scored: new rules must not pass for a change of model."""
    scores = dict(run.scores)
    for stored in store.scorers(run.info.id or 0):
        keys = json.loads(stored.definition) if '"shiftmap":' in stored.definition else {}
        is_outdated = keys.pop("shiftmap", VERSION) != VERSION
        # Release 0.1.0 wrote the type as "metric", and stamped users' functions too.
        if is_outdated and "code" not in keys and stored.name in scores:
            keys["type"] = keys.pop("metric", keys.get("type"))
            context = ScoringContext()
            metric = metric_of(Policy(metric=[keys]), context)
            scores[stored.name] = score_runs([run], [metric], context)[0].scores[metric.name]
    return replace(run, scores=scores)
