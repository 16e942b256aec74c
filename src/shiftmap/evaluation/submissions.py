"""Evaluating outputs or scores that were gathered elsewhere.

A submission may come from anyone, so nothing in it can name a file, a function or a model to call.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import polars as pl
from pydantic import Field, FiniteFloat, model_validator

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance, Run
from shiftmap.core.schema import TRIALS, with_missing
from shiftmap.evaluation.lineage import find_lineage
from shiftmap.evaluation.spec import (
    MOST_ASSERTIONS,
    MOST_OUTPUTS,
    Judging,
    Prompt,
    Strict,
    checked,
    keyed,
    settled,
)
from shiftmap.evaluation.tracking import Earlier, Tracker, identity_of, load_earlier, method_of
from shiftmap.report.report import Report
from shiftmap.scorers.base import Scorer, ScoreValue, as_scores
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.kinds.given import GivenScores
from shiftmap.store.evaluations import Evaluations
from shiftmap.store.store import StoreLike, open_store

# Outputs times assertions. The permutation tests then take a few seconds.
MOST_SCORES = 20_000


class Output(Prompt):
    """Text alone stands for `output`. With an `error`, or with no `output`, it is a failed call."""

    output: str | None = None
    error: str | None = None
    latency: Annotated[FiniteFloat, Field(ge=0)] | None = Field(None, description="Seconds.")

    @model_validator(mode="before")
    @classmethod
    def _bare_text(cls, given: Any) -> Any:
        return {"output": given} if given is None or isinstance(given, str) else given


class Gathered(Strict):
    """One run's outputs, its scores, or both, in the same order."""

    outputs: Annotated[list[Output | str | None], Field(max_length=MOST_OUTPUTS)] = Field([])
    scores: Annotated[
        dict[
            str,
            Annotated[
                list[ScoreValue | None],
                Field(max_length=MOST_OUTPUTS),
            ],
        ],
        Field(max_length=MOST_ASSERTIONS),
    ] = Field({}, description="By assertion name. Null where there is no score.")
    prompt: str | None = Field(None, description="For each output that has no `input`.")
    model: str | None = Field(None, description="A label, for the diagnosis. It is not called.")
    version: Annotated[str, Field(max_length=300)] | None = None


class Submission(Judging, Gathered):
    compare_against: str | None = Field(None, description="A version, a pin, or id:N.")
    baseline: Gathered | None = Field(None, description="With this, nothing is read or stored.")


def evaluate_submission(
    submission: Submission | Mapping[str, Any], store: StoreLike = None
) -> Report:
    given = checked(Submission, submission)
    assertions = settled(_assertions(given), given.min_pass_rate)
    assertions = [assertion.prepared(ScoringContext()) for assertion in assertions]
    run = _run(given, assertions)
    identity = identity_of(given, assertions, run.trials, given.model)
    info = replace(run.info, source=identity.name, project=given.project, system=given.system)
    run, method = replace(run, info=info), method_of(given, Policy())
    if given.baseline:
        if given.compare_against or given.accept:
            raise _invalid(
                "with `baseline`, no stored run is used", "leave out compareAgainst and accept"
            )
        baseline = _run(given.baseline, assertions)
        baseline = replace(baseline, info=replace(baseline.info, system=given.system))
        tracker = Tracker(identity, assertions, method, Earlier([baseline]), None)
        return tracker.report(tracker.assess(run), Policy())

    evaluations = Evaluations(open_store(store), given.project)
    earlier = load_earlier(
        evaluations, find_lineage(evaluations, identity, given.compare_against, files=False)
    )
    tracker = Tracker(
        identity,
        assertions,
        method,
        earlier,
        evaluations,
        ScoringContext(evaluations.store),
        given.accept,
    )
    definitions = {assertion.name: assertion.definition for assertion in assertions}
    judged = tracker.assess(evaluations.store.save(run, definitions=definitions))
    tracker.keep(judged)
    return tracker.report(judged, Policy())


def _assertions(given: Submission) -> list[Scorer]:
    """Scores that are given stand in for the assertion of their name, or make one."""
    found = []
    for it in given.assertions:
        if it.name in given.scores:
            kept = it.model_dump(include={"name", "threshold", "min_pass_rate", "scale"})
            it = GivenScores(
                type="score",
                version=getattr(it, "version", None) or getattr(it, "criterion", None),
                **kept,
            )
        elif not it.is_free:
            message = f"the assertion {it.name!r} cannot be scored here"
            raise _invalid(
                message, "score it yourself, and give the results under its name in `scores`"
            )
        elif "patternProperties" in it.definition:
            message = "patternProperties has no time limit, so it is not taken here"
            raise _invalid(
                message, "validate the outputs yourself, and give the results in `scores`"
            )
        found.append(it)
    named = {it.name for it in found}
    for name in given.scores:
        if name not in named:
            if not name or name != name.strip():
                raise _invalid(
                    f"scores cannot be named {name!r}", "give a name with no space around it"
                )
            found.append(checked(GivenScores, {"type": "score", "name": name}))
    return found


def _run(given: Gathered, assertions: Sequence[Scorer]) -> Run:
    sizes = {len(it) for it in given.scores.values()} | ({len(given.outputs)} - {0})
    if len(sizes) != 1 or 0 in sizes:
        message = "the outputs and the lists of scores differ in length"
        raise _invalid(
            message if len(sizes) > 1 else "there are no outputs or scores",
            "give one of each for every run",
        )
    (size,) = sizes
    if size * len(assertions) > MOST_SCORES:
        message = f"outputs times assertions can be at most {MOST_SCORES:,}"
        raise Error(message, code="too_large", fix="send fewer, or compare two files instead")
    outputs = [Output.model_validate(it) for it in given.outputs or [None] * size]
    outputs = [
        it if it.input is not None else it.model_copy(update={"input": given.prompt})
        for it in outputs
    ]
    errors = [
        it.error or ("no output" if it.output is None and given.outputs else None) for it in outputs
    ]
    columns = {
        "output": [None if error else it.output for it, error in zip(outputs, errors, strict=True)],
        "error": errors,
        "latency": [it.latency for it in outputs],
    }
    trials = keyed(outputs).hstack(pl.DataFrame(columns, {name: TRIALS[name] for name in columns}))
    for it in assertions:
        if it.is_free and not given.outputs:
            raise _invalid(
                f"the assertion {it.name!r} needs outputs", "give `outputs`, or its scores"
            )
        it.check_expected(trials["expected"])
    scores = {name: as_scores(pl.Series(it, dtype=pl.Float64)) for name, it in given.scores.items()}
    info = Provenance(given.model or "given outputs", "evaluation", version=given.version or None)
    return Run(
        replace(info, target=given.model, prompt=given.prompt), with_missing(trials, TRIALS), scores
    )


def _invalid(message: str, fix: str) -> Error:
    return Error(message, code="invalid_spec", fix=fix)
