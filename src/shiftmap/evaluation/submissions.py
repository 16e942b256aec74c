"""Evaluating outputs or scores that were gathered elsewhere.

A submission may come from anyone, so nothing in it can name a file, a function or a model to call.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import polars as pl
from pydantic import Field, FiniteFloat, model_validator

from shiftmap.core.chat.conversations import read_exchange
from shiftmap.core.errors import Error
from shiftmap.core.messages import encode_parts
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance, Run
from shiftmap.core.schema import CALL_MARK, NO_KNOWN_TOOLS, TRANSCRIPT, TRIALS, with_missing
from shiftmap.evaluation.analysis.earlier import EarlierRuns
from shiftmap.evaluation.lineage import Lineage
from shiftmap.evaluation.spec import (
    MOST_ASSERTIONS,
    MOST_OUTPUTS,
    EvaluationSettings,
    Prompt,
    StrictModel,
    build_trials,
    validate,
)
from shiftmap.evaluation.tracking import Tracker
from shiftmap.report.report import Report
from shiftmap.scorers.base import Scorer, ScoreValue, as_scores
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.kinds.given import GivenScores
from shiftmap.store.evaluations import Evaluations
from shiftmap.store.store import StoreLike, open_store

# Outputs times assertions. The permutation tests then take a few seconds.
MOST_SCORES = 20_000

_Scores = Annotated[list[ScoreValue | None], Field(max_length=MOST_OUTPUTS)]


class Output(Prompt):
    """Text alone stands for `output`. With an `error`, or with no `output`, it is a failed call."""

    output: str | dict[str, Any] | list[dict[str, Any]] | None = Field(
        None, description="Text, or an agent's message or conversation."
    )
    error: str | None = None
    latency: Annotated[FiniteFloat, Field(ge=0)] | None = Field(None, description="Seconds.")

    @model_validator(mode="before")
    @classmethod
    def _read_bare_text(cls, value: Any) -> Any:
        return {"output": value} if value is None or isinstance(value, str) else value


class Gathered(StrictModel):
    """One run's outputs, its scores, or both, in the same order."""

    outputs: Annotated[list[Output | str | None], Field(max_length=MOST_OUTPUTS)] = Field([])
    scores: Annotated[dict[str, _Scores], Field(max_length=MOST_ASSERTIONS)] = Field(
        {}, description="By assertion name. Null where there is no score."
    )
    prompt: str | None = Field(None, description="For each output that has no `input`.")
    model: str | None = Field(None, description="A label, for the diagnosis. It is not called.")
    version: Annotated[str, Field(max_length=300)] | None = None


class Submission(EvaluationSettings, Gathered):
    compare_against: str | None = Field(None, description="A version, a pin, or id:N.")
    baseline: Gathered | None = Field(None, description="With this, nothing is read or stored.")


def evaluate_submission(
    submission: Submission | Mapping[str, Any], store: StoreLike = None
) -> Report:
    """Judge the outputs or scores of one run: against a stored baseline, or one sent with them."""
    sent = validate(Submission, submission)
    named = sent.name_assertions(_resolve_assertions(sent))
    assertions = [assertion.prepared(ScoringContext()) for assertion in named]
    run = _build_run(sent, assertions, sent.system)
    identity = sent.identify(assertions, run.trials, sent.model)
    run = replace(run, info=replace(run.info, source=identity.name, project=sent.project))
    method = sent.choose_method(Policy())
    if sent.baseline:
        if sent.compare_against or sent.accept:
            fix = "leave out compareAgainst and accept"
            raise _invalid("with `baseline`, no stored run is used", fix)
        baseline = _build_run(sent.baseline, assertions, sent.system)
        tracker = Tracker(assertions, method, EarlierRuns([baseline]))
        return tracker.report(tracker.assess(run), Policy())

    store = open_store(store)
    lineage = Lineage(Evaluations(store, sent.project), identity)
    earlier = lineage.find_earlier_runs(sent.compare_against, files=False)
    tracker = Tracker(assertions, method, earlier, lineage, ScoringContext(store), sent.accept)
    definitions = {assertion.name: assertion.definition for assertion in assertions}
    assessment = tracker.assess(store.save(run, definitions=definitions))
    tracker.keep(assessment)
    return tracker.report(assessment, Policy())


def _resolve_assertions(sent: Submission) -> list[Scorer]:
    """Let the scores that were sent stand in for the assertion of their name, or make one."""
    assertions = []
    for rule in sent.assertions:
        if rule.name in sent.scores:
            kept = rule.model_dump(include={"name", "threshold", "min_pass_rate", "scale"})
            version = getattr(rule, "version", None) or getattr(rule, "criterion", None)
            rule = GivenScores(type="score", version=version, **kept)
        elif not rule.is_free:
            fix = "score it yourself, and give the results under its name in `scores`"
            raise _invalid(f"the assertion {rule.name!r} cannot be scored here", fix)
        elif "patternProperties" in rule.definition:
            fix = "validate the outputs yourself, and give the results in `scores`"
            raise _invalid("patternProperties has no time limit, so it is not taken here", fix)
        assertions.append(rule)
    declared = {assertion.name for assertion in assertions}
    for name in (name for name in sent.scores if name not in declared):
        if not name or name != name.strip():
            fix = "give a name with no space around it"
            raise _invalid(f"scores cannot be named {name!r}", fix)
        assertions.append(validate(GivenScores, {"type": "score", "name": name}))
    return assertions


def _build_run(sent: Gathered, assertions: Sequence[Scorer], system: str | None) -> Run:
    sizes = set(map(len, sent.scores.values())) | ({len(sent.outputs)} - {0})
    fix = "give one of each for every run"
    if len(sizes) > 1:
        raise _invalid("the outputs and the lists of scores differ in length", fix)
    if not (size := sum(sizes)):
        raise _invalid("there are no outputs or scores", fix)
    if size * len(assertions) > MOST_SCORES:
        message = f"outputs times assertions can be at most {MOST_SCORES:,}"
        raise Error(message, code="too_large", fix="send fewer, or compare two files instead")
    prompts, rows = [], []
    for call in map(Output.model_validate, sent.outputs or [None] * size):
        prompts.append(
            call.model_copy(update={"input": sent.prompt}) if call.input is None else call
        )
        error = call.error or ("no output" if call.output is None and sent.outputs else None)
        reply = {} if error else _read_output(call.output, prompts[-1].input)
        rows.append({**reply, "error": error, "latency": call.latency})
    schema = {name: TRIALS[name] for name in ("output", "error", "latency")}
    schema |= {name: pl.String() for row in rows for name in row if name in TRANSCRIPT}
    trials = build_trials(prompts).hstack(pl.DataFrame(rows, schema))
    for assertion in assertions:
        if assertion.is_free and not sent.outputs:
            fix = "give `outputs`, or its scores"
            raise _invalid(f"the assertion {assertion.name!r} needs outputs", fix)
        assertion.check_expected(trials["expected"])
    scores = {
        name: as_scores(pl.Series(values, dtype=pl.Float64)) for name, values in sent.scores.items()
    }
    info = Provenance(sent.model or "given outputs", "evaluation", version=sent.version or None)
    info = replace(info, target=sent.model, prompt=sent.prompt, system=system)
    return Run(info, with_missing(trials, TRIALS), scores)


def _read_output(output: Any, question: str | None) -> dict[str, str | None]:
    if isinstance(output, str | None):
        return {"output": output}
    if (exchange := read_exchange(output, question)) is None:
        raise _invalid("an output is neither text nor a message", "send other JSON as a string")
    parts = encode_parts(exchange.parts)
    tools = None if CALL_MARK in (parts or "") else NO_KNOWN_TOOLS
    return {"output": exchange.output, "parts": parts, "tools": tools}


def _invalid(message: str, fix: str) -> Error:
    return Error(message, code="invalid_spec", fix=fix)
