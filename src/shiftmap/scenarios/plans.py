"""From a scenario, or a dataset and its perturbations, to a plan; and back from a stored run."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from shiftmap.comparison.datasets.plans import check_calls
from shiftmap.core import yaml_document as document
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions
from shiftmap.core.run import Notice, Plan, Provenance, repeat_prompts
from shiftmap.core.schema import tag_column
from shiftmap.readers.tables.offered_tools import read_one_tool_list
from shiftmap.report.gate import WHOLE
from shiftmap.report.wording import count
from shiftmap.scenarios.spec.design import (
    CELL,
    MOST_GROUPS,
    Design,
    count_most_follow_ups,
    normalize_answers,
    plan_second_round,
)
from shiftmap.scenarios.spec.grid import MOST_PROMPTS, describe_uncombined, plan_pairs
from shiftmap.scenarios.spec.parts import AnswerSpec
from shiftmap.scenarios.spec.perturb import NEEDS, ORIGINAL, parse_kinds, perturb, perturbation_axes
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scenarios.spec.variants import design_of, expand
from shiftmap.scenarios.tool_answers import ToolAnswer, check_answer_tools
from shiftmap.scorers.base import Scorer
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.kinds.choice import Choice, JudgedChoice
from shiftmap.scorers.kinds.match import Match
from shiftmap.scorers.metric import metric_of
from shiftmap.targets.simulation import AnswerForm


@dataclass(frozen=True)
class MapReading:
    """How to read a run as a map. A perturbed dataset has no `answer`: the policy scores it."""

    design: Design
    answer: AnswerSpec | None
    scenario: Scenario | None = None

    def form_of(self, policy: Policy) -> AnswerForm:
        """The form in which a simulated model must write its answers."""
        answer = self.answer or AnswerSpec(field=policy.field, extract=policy.extract)
        return AnswerForm(
            answer.choices,
            _split_field(answer),
            answer.extract,
            number=answer.type == "number",
            is_call=answer.is_call,
            argument=answer.argument,
        )

    def make_scorer(
        self, policy: Policy, context: ScoringContext, *, with_judge: bool = False
    ) -> Scorer:
        """Prepare the scorer of the scenario's `answer`, or else the policy's metric."""
        answer = self.answer
        scorer: Scorer
        if answer is None:
            return metric_of(policy, context)
        common = {"name": "scenario", **answer.model_dump(include={"field", "extract"})}
        if answer.is_call:
            keys = answer.model_dump(include={"choices", "argument", "tolerance"})
            scorer = ToolAnswer(type="tool_answer", name="scenario", **keys)
        elif with_judge and answer.judge:
            scorer = JudgedChoice(
                type="judged_choice", name="scenario", choices=answer.choices, question=answer.judge
            )
        elif answer.choices or (answer.type == "number" and answer.correct is None):
            # With no choices, which a user's scorer must have, it reads a number.
            scorer = Choice.model_construct(type="choice", choices=answer.choices, **common)
        else:
            scorer = Match(type="auto", tolerance=answer.tolerance, **common)
        return scorer.prepared(context)


def plan_map(
    source: Scenario | Plan, options: RunOptions, policy: Policy
) -> tuple[Plan, MapReading]:
    """Plan the calls of a scenario, or of a dataset's plan with its perturbations."""
    if options.quick and options.repeats:
        raise Error("--quick and --repeats both say how often to ask", fix="give one of them")
    if isinstance(source, Scenario):
        info, prompts, reading = _plan_scenario(_with_options(source, options, policy))
        if tools := read_one_tool_list(options.tools or _find_tools(source)):
            check_answer_tools(source, tools)
        prompts = prompts.with_columns(tools=pl.lit(tools, pl.String))
    else:
        read_one_tool_list(options.tools)  # raises for several
        info, prompts, reading = _plan_dataset(source, options, policy)
    design = reading.design
    check_calls(prompts.height * design.first)
    slices = [*(axis.name for axis in design.axes), *filter(None, [design.group]), *info.slice_by]
    info = replace(info, kind="scenario", slice_by=tuple(dict.fromkeys(slices)))
    constrained = isinstance(source, Scenario) and (source.constrain or options.constrain)
    plan = Plan(
        info,
        repeat_prompts(prompts, design.first),
        _make_follow_up(prompts, reading, policy) if design.more else None,
        count_most_follow_ups(prompts, design),
        _make_answer_schema(reading.answer) if reading.answer and constrained else None,
    )
    return plan, reading


def stored_reading(info: Provenance, policy: Policy) -> MapReading:
    """Tell from its stored spec how to read a run as a map."""
    if info.kind != "scenario" or not info.spec:
        fix = "give a run of the same scenario; `shiftmap history` lists them"
        raise Error(f"{info.label} is not a run of a scenario", place=info.source, fix=fix)
    place = f"the spec of run {info.id}"
    if "prompt" in (spec := document.load(info.spec, place).data):
        return _reading_of(_with_policy(Scenario.from_yaml(info.spec, place), policy))
    repeats = int(spec["repeats"]) if spec["repeats"].isdecimal() else spec["repeats"]
    axes = perturbation_axes(spec["perturb"])
    return MapReading(Design(spec["name"], axes, repeats, group=spec["groups"]), None)


def _make_follow_up(
    prompts: pl.DataFrame, reading: MapReading, policy: Policy
) -> Callable[[pl.DataFrame], pl.DataFrame]:
    context = ScoringContext(columns=policy.columns)

    def second_round(trials: pl.DataFrame) -> pl.DataFrame:
        if reading.answer and reading.answer.judge:
            # The judge has not been asked yet, but outputs that are the same get the same label.
            answers = trials["output"]
        else:
            (scores,) = reading.make_scorer(policy, context).score_sides([trials], context)
            answers = normalize_answers(trials, scores)
        return plan_second_round(prompts, reading.design, trials.select(*CELL, answer=answers))

    return second_round


def _repeats_of(options: RunOptions) -> int | str | None:
    return options.repeats or ("quick" if options.quick else None)


def _with_options(scenario: Scenario, options: RunOptions, policy: Policy) -> Scenario:
    """Make flags keys of the spec, so that the stored spec says all that was asked."""
    changes = {
        "repeats": _repeats_of(options),
        "cases": options.cases,
        "constrain": options.constrain,
        "perturb": options.perturb and parse_kinds([*scenario.perturb, *options.perturb]),
    }
    changes = {key: value for key, value in changes.items() if value} | policy.given("seed")
    return _with_policy(scenario.updated(**changes) if changes else scenario, policy)


def _with_policy(scenario: Scenario, policy: Policy) -> Scenario:
    if changes := policy.given("field", "extract", "tolerance"):
        return scenario.updated(answer=scenario.to_dict().get("answer", {}) | changes)
    return scenario


def _reading_of(scenario: Scenario) -> MapReading:
    answer = scenario.answer
    if scenario.constrain and not answer.field:
        answer = answer.model_copy(update={"field": "answer"})
    return MapReading(design_of(scenario), answer, scenario)


def _plan_scenario(scenario: Scenario) -> tuple[Provenance, pl.DataFrame, MapReading]:
    variants = expand(scenario)
    place = scenario.source.place
    info = Provenance(
        scenario.name,
        source=place if scenario.source.root else scenario.name,
        prompt=scenario.prompt,
        system=scenario.system or None,
        spec=scenario.to_yaml(),
        notices=tuple(variants.notices),
    )
    return info, variants.prompts, _reading_of(scenario)


def _find_tools(scenario: Scenario) -> list[Any]:
    """Give a spec's tools as the option takes them. A path starts from the spec's folder."""
    if isinstance(scenario.tools, str):
        return [Path(scenario.source.place).parent / Path(scenario.tools).expanduser()]
    return scenario.tools


def _split_field(answer: AnswerSpec) -> list[str]:
    return re.findall(r"""[^.\[\]"']+""", (answer.field or "").removeprefix("$."))


def _make_answer_schema(answer: AnswerSpec) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": "number" if answer.type == "number" else "string"}
    if answer.choices:
        schema["enum"] = answer.choices
    for key in reversed(_split_field(answer)):
        # Providers' strict modes need every key required, and no others allowed.
        keys = {"properties": {key: schema}, "required": [key], "additionalProperties": False}
        schema = {"type": "object", **keys}
    return schema


def _plan_dataset(
    plan: Plan, options: RunOptions, policy: Policy
) -> tuple[Provenance, pl.DataFrame, MapReading]:
    """Perturb a dataset's prompts, and write a small spec from which its runs can be read."""
    items, kinds = plan.trials.drop("repeat"), parse_kinds(options.perturb)
    if options.cases and options.cases < items.height:
        items = items.sample(options.cases, seed=policy.seed)
    if (room := MOST_PROMPTS - items.height * (1 + len(kinds))) < 0:
        message = f"this makes more than the limit of {MOST_PROMPTS:,} prompts"
        raise Error(message, code="too_large", fix="sample the items with --cases N")
    pairs = plan_pairs(perturbation_axes(kinds), items["item"].to_list(), room)
    prompts = perturb(items, kinds, policy.seed, pairs.select_rows_to_vary)
    changed = {
        kind: prompts["item"].filter(prompts[tag_column(kind)] != ORIGINAL).n_unique()
        for kind in kinds
    }
    notices = [
        Notice(
            "not_perturbed",
            f"{kind} leaves out {count(int(items.height - done), 'item')} of {items.height:,}. "
            f"It applies to a prompt that has {NEEDS[kind]}.",
        )
        for kind, done in changed.items()
        if done < items.height
    ]
    if not any(changed.values()):
        raise Error("no perturbation applies to any item", fix=notices[0].message)
    kinds = [kind for kind in kinds if changed[kind]]
    notices += describe_uncombined(prompts, perturbation_axes(kinds), "")
    tags = {name: prompts[tag_column(name)] for name in plan.info.slice_by}
    groups = (
        name for name, tag in tags.items() if 1 < tag.n_unique() <= MOST_GROUPS and WHOLE not in tag
    )
    spec = {
        "name": plan.info.source or "dataset",
        "perturb": kinds,
        "repeats": _repeats_of(options) or "adaptive",
        "groups": next(groups, None),
    }
    info = replace(
        plan.info,
        kind="scenario",
        spec=document.dump(spec),
        notices=(*plan.info.notices, *notices),
    )
    return info, prompts, stored_reading(info, policy)
