"""Mistakes in a spec that would make its map say something untrue."""

import re
from collections.abc import Sequence

import polars as pl

from shiftmap.core.schema import tag_column
from shiftmap.scenarios.spec.design import MOST_GROUPS
from shiftmap.scenarios.spec.expressions import NUMBER
from shiftmap.scenarios.spec.perturb import NEEDS, ORIGINAL
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scenarios.spec.slots import Axis
from shiftmap.scenarios.spec.variables import CORRECT

_ASKED = ("system", "history", "input")


def check_outline(scenario: Scenario) -> None:
    error, answer = scenario.source.error, scenario.answer
    if not scenario.prompt.strip():
        raise error(("prompt",), "the prompt is blank", fix="write it, with {variables}")
    if not scenario.vary and not scenario.perturb:
        raise error(("vary",), "nothing is varied", fix="name a slot under `vary`: `SLOT: nominal`")
    at, folded = ("answer", "choices"), {choice.strip().casefold() for choice in answer.choices}
    if "" in folded:
        raise error(at, "a choice is blank", fix="write it, in quotes if it is `null`")
    if len(folded) < len(answer.choices):
        raise error(at, "a choice is listed twice", fix="remove one; letter case is ignored")
    if len(folded) == 1 or (not folded and (answer.judge or answer.type == "choice")):
        raise error(at, "two or more choices are needed", fix="list them: `choices: [yes, no]`")
    if folded and answer.type in ("number", "text"):
        raise error(at, f"a {answer.type} answer has no choices", fix="remove `choices` or `type`")
    if answer.judge and (answer.field or answer.extract or scenario.constrain):
        fix = "remove `judge`, or `field`, `extract` and `constrain`"
        raise error(("answer", "judge"), "a judge reads the whole output as free text", fix=fix)


def check_prompts(scenario: Scenario, prompts: pl.DataFrame, axes: Sequence[Axis]) -> None:
    error = scenario.source.error
    twins = prompts.filter(pl.struct(_ASKED).is_duplicated())
    within = twins.filter(pl.struct("item", *_ASKED).is_duplicated())
    if within.height:
        one, other = within.partition_by("item", *_ASKED)[0].head(2).iter_rows(named=True)
        name = next(a.name for a in axes if one[tag_column(a.name)] != other[tag_column(a.name)])
        raise error(
            ("vary", name),
            f"{name}={other[tag_column(name)]} leaves the prompt as it is with "
            f"{name}={one[tag_column(name)]}"
            + (", but has another correct answer" if one["expected"] != other["expected"] else ""),
            found=one["input"][:200],
            fix="give each level its own text, and use the variable in every prompt",
        )
    torn = twins.filter(pl.col("expected").n_unique().over(_ASKED) > 1)
    if torn.height:
        first = torn.partition_by(_ASKED)[0]
        answers = " and ".join(first["expected"].unique(maintain_order=True).head(2))
        raise error(
            CORRECT,
            f"one prompt has two correct answers, {answers}",
            found=first["input"][0][:200],
            fix="show in the prompt everything that the answer depends on",
        )
    if scenario.answer.type == "number":
        for expected in prompts["expected"].drop_nulls().unique(maintain_order=True):
            if not NUMBER.fullmatch(expected):
                fix = "write digits alone, or {expression: ...} to compute it"
                raise error(CORRECT, f"{expected!r} is not a number", fix=fix)
    rule = scenario.answer.correct
    words = (
        re.findall(r"\w+", rule) if isinstance(rule, str) and not scenario.answer.choices else []
    )
    if any(word in scenario.slots or word in scenario.let for word in words):
        fix = "to compute it, write {expression: ...}; if it is the text, list `choices`"
        raise error(CORRECT, f"every correct answer would be the text {rule!r}", fix=fix)
    if scenario.groups:
        _check_groups(scenario, prompts, tag_column(scenario.groups))


def _check_groups(scenario: Scenario, prompts: pl.DataFrame, column: str) -> None:
    error, name = scenario.source.error, scenario.groups
    if prompts.n_unique(["item", column]) > prompts["item"].n_unique():
        fix = "group by a variable that is not varied"
        raise error(("groups",), f"{name} changes within a case", fix=fix)
    if prompts[column].n_unique() > MOST_GROUPS:
        fix = "group by an attribute that has fewer values"
        raise error(("groups",), f"{name} makes more than {MOST_GROUPS} groups", fix=fix)
    if (prompts[column] == "all").any():
        raise error(("groups",), "'all' is the name of every case together", fix="rename the value")


def check_perturbed(scenario: Scenario, prompts: pl.DataFrame, invariant: Sequence[Axis]) -> None:
    """Refuse a perturbation that does not apply to every prompt at the baseline."""
    moves = [pl.col(tag_column(axis.name)) != axis.levels[0] for axis in invariant]
    for kind in scenario.perturb:
        changed = pl.col(tag_column(kind)) != ORIGINAL
        alone = prompts.filter(pl.sum_horizontal(moves) == changed.cast(pl.UInt32))
        if alone.filter(changed).height < alone.filter(~changed).height:
            message = f"{kind} leaves a prompt unchanged"
            fix = f"remove it, or see that every prompt has {NEEDS[kind]}"
            raise scenario.source.error(("perturb",), message, fix=fix)
