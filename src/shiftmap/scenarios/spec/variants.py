"""Expanding a scenario into its prompts, and refusing a spec whose map would mislead."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
from msgspec import to_builtins

from shiftmap.core.chat.plain_data import as_plain_data
from shiftmap.core.messages import Message, ToolCallPart, ToolResultPart, write_call_id
from shiftmap.core.run import Notice
from shiftmap.core.schema import tag_column
from shiftmap.scenarios.spec.design import MOST_GROUPS, Design
from shiftmap.scenarios.spec.expressions import NUMBER
from shiftmap.scenarios.spec.grid import (
    LONGEST_RANGE_SENT,
    MOST_PROMPTS,
    CaseGrid,
    PairPlan,
    count_combinations,
    describe_uncombined,
    list_briefly,
    plan_pairs,
)
from shiftmap.scenarios.spec.parts import ScenarioFields
from shiftmap.scenarios.spec.perturb import NEEDS, ORIGINAL, parse_kinds, perturb, perturbation_axes
from shiftmap.scenarios.spec.slots import MapAxis, read_axes, read_slots, slot_name_of
from shiftmap.scenarios.spec.variables import CORRECT, Indexes, VariableRows, Variables

_ASK_ALL = "`design: full` asks every combination."
_ASKED = ("system", "history", "input")


@dataclass(frozen=True, eq=False)
class ExpandedScenario:
    design: Design
    prompts: pl.DataFrame  # `plan.PLANNED` without `repeat`, and tags
    notices: Sequence[Notice] = ()


def design_of(scenario: ScenarioFields) -> Design:
    axes = [*read_axes(scenario, read_slots(scenario)), *perturbation_axes(scenario.perturb)]
    return Design(scenario.name, axes, scenario.repeats, scenario.answer.choices, scenario.groups)


def expand(scenario: ScenarioFields) -> ExpandedScenario:
    """Check a scenario, and make the prompt and correct answer of every variant of every case."""
    _check_outline(scenario)
    slots = read_slots(scenario)
    grid = CaseGrid(Variables(scenario, slots), read_axes(scenario, slots))
    causal = grid.find_causal_axes()
    levels = grid.list_variants(causal)
    perturbations = perturbation_axes(parse_kinds(scenario.perturb))
    invariant = [axis for axis in (*grid.axes, *perturbations) if axis not in causal]
    in_full = scenario.design == "full"
    variants = len(levels) + count_combinations(causal) * len(perturbations)
    grid.check_size(len(levels) * count_combinations(perturbations) if in_full else variants)

    rows = grid.make_rows(levels)
    prompts = _render_prompts(scenario, rows, grid.axes, levels, grid.ids)
    _check_prompts(scenario, prompts, grid.axes)
    prompts = _drop_duplicate_cases(prompts)
    if in_full:
        prompts = perturb(prompts, scenario.perturb, scenario.seed or 0)
    else:
        room = (MOST_PROMPTS - grid.cases * variants) // count_combinations(causal)
        crossed = {pair for block in grid.blocks for pair in itertools.combinations(block, 2)}
        cases = _sort_cases_by_answer(prompts)
        pairs = plan_pairs(invariant, cases, 0 if scenario.design == "single" else room, crossed)
        prompts = _add_pairs(prompts, grid, causal, pairs)
        prompts = perturb(prompts, scenario.perturb, scenario.seed or 0, pairs.select_rows_to_vary)
    _check_perturbed(scenario, prompts, invariant)

    notices = _describe_unsent(rows)
    notices += describe_uncombined(prompts, invariant, "" if in_full else _ASK_ALL)
    if (distinct := prompts["item"].n_unique()) < (scenario.cases or 0):
        message = (
            f"{scenario.cases:,} cases were asked for, but the slots give {distinct:,} distinct "
            "ones. Add values to a slot that is not varied."
        )
        notices.append(Notice("fewer_cases", message))
    return ExpandedScenario(design_of(scenario), prompts.drop("keep", strict=False), notices)


def _sort_cases_by_answer(prompts: pl.DataFrame) -> list[str]:
    """Put cases with the same correct answers together, so that an even spread meets each kind."""
    cases = prompts.group_by("item", maintain_order=True).agg(pl.col("expected").str.join("\n"))
    return cases.sort("expected", maintain_order=True)["item"].to_list()


def _add_pairs(
    prompts: pl.DataFrame, grid: CaseGrid, causal: Sequence[MapAxis], pairs: PairPlan
) -> pl.DataFrame:
    """Add the variants in which two of the spec's own axes have both left their baselines."""
    numbers = {case: number for number, case in enumerate(grid.ids)}
    parts = [prompts]
    for pair, cases in pairs.cases.items():
        if cases and all(axis in grid.axes for axis in pair):
            levels = grid.cross({*pair, *causal})
            levels = levels[levels[:, [grid.axes.index(axis) for axis in pair]].all(axis=1)]
            rows = grid.make_rows(levels, [numbers[case] for case in cases])
            parts.append(_render_prompts(grid.scenario, rows, grid.axes, levels, cases))
    # A level whose text does not show the other axis makes no new prompt with it.
    combined = pl.concat(parts).filter(pl.struct("item", *_ASKED).is_first_distinct())
    return combined.sort(pl.col("item").cast(pl.Enum(grid.ids)), maintain_order=True)


def _describe_unsent(rows: VariableRows) -> list[Notice]:
    """Name the values of each slot that no prompt shows."""
    parts = []
    for name, shown in rows.find_shown().items():
        labels = rows.variables.slots[name].columns["label"]
        sent = set(np.array(rows.records[name])[shown].tolist())
        if unsent := [label for record, label in enumerate(labels) if record not in sent]:
            parts.append(
                f"{len(unsent):,} of {len(labels):,} values of {name} ({list_briefly(unsent)})"
            )
    fix = (
        "Raise --cases to send them."
        if rows.scenario.cases
        else f"Set --cases to send more. A range of over {LONGEST_RANGE_SENT} values is sampled, "
        f"as is a list that would take over {MOST_PROMPTS:,} prompts."
    )
    return [Notice("not_sent", f"Not sent: {'; '.join(parts)}. {fix}")] if parts else []


def _render_prompts(
    scenario: ScenarioFields,
    rows: VariableRows,
    axes: Sequence[MapAxis],
    levels: Indexes,
    ids: Sequence[str],
) -> pl.DataFrame:
    names = [
        ", ".join(f"{axis.name}={axis.levels[at]}" for axis, at in zip(axes, variant, strict=True))
        for variant in levels.tolist()
    ]
    blank = [None] * rows.count
    correct = scenario.answer.correct
    columns: dict[str, Sequence[str | None]] = {
        "item": [case for case in ids for _ in names],
        "variant": names * len(ids),
        "input": rows.render(scenario.prompt),
        "expected": blank if correct is None else rows.apply(correct, CORRECT),
        "system": rows.render(scenario.system) if scenario.system else blank,
        "history": _histories(scenario, rows) if scenario.turns else blank,
    }
    for name in [*scenario.vary, *filter(None, [scenario.groups])]:
        columns[tag_column(name)] = rows.labels_of(name)
    if scenario.perturb:
        columns["keep"] = _list_protected_words(scenario, rows)
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _histories(scenario: ScenarioFields, rows: VariableRows) -> list[str]:
    steps = (_write_turn(scenario, index, rows) for index in range(len(scenario.turns)))
    return [json.dumps(to_builtins([*chain(*turns)])) for turns in zip(*steps, strict=True)]


def _write_turn(
    scenario: ScenarioFields, index: int, rows: VariableRows
) -> Iterator[list[Message]]:
    """Yield each row's messages for one turn. A call and its result are two."""
    turn, call_id = scenario.turns[index], write_call_id(index)
    texts = rows.render(turn.text)
    if turn.call is None:
        yield from ([Message(role=turn.role, content=text)] for text in texts)
        return
    for arguments, text in zip(rows.render(turn.arguments or "{}"), texts, strict=True):
        if not isinstance(as_plain_data(arguments), dict):
            message = f"the arguments {arguments[:80]!r} are not a JSON object"
            fix = """put quotes around a variable that holds text, as in '{"id": "{order}"}'"""
            raise scenario.source.error(("turns", index, "arguments"), message, fix=fix)
        call = ToolCallPart(turn.call, arguments, call_id)
        result = ToolResultPart(text, call_id, name=turn.call)
        yield [
            Message(role="assistant", content="", parts=(call,)),
            Message(role="tool", content="", parts=(result,)),
        ]


def _list_protected_words(scenario: ScenarioFields, rows: VariableRows) -> list[str]:
    """List, for each row, the words that a perturbation must leave alone."""
    deciding = {slot_name_of(name) for name in rows.variables.deciding}
    shown = [name for name in rows.variables.shown if slot_name_of(name) in deciding]
    choices = [" ".join(scenario.answer.choices)] * rows.count
    return list(map(" ".join, zip(choices, *map(rows.texts_of, shown), strict=True)))


def _drop_duplicate_cases(prompts: pl.DataFrame) -> pl.DataFrame:
    """Keep one of the cases that differ only in a slot which their prompts do not show."""
    asked = pl.struct(_ASKED).hash()
    cases = prompts.group_by("item", maintain_order=True).agg(asked=asked)
    kept = cases.unique("asked", keep="first")["item"]
    return prompts.filter(pl.col("item").is_in(kept.implode()))


def _check_outline(scenario: ScenarioFields) -> None:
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
    others = answer.field or answer.extract or answer.judge or scenario.constrain
    if answer.is_call and (others or (answer.tool and answer.argument)):
        fix = (
            "keep one of `tool` and `argument`, with no `field`, `extract`, `judge` or `constrain`"
        )
        raise error(("answer",), "the answer is read from two places", fix=fix)


def _check_prompts(
    scenario: ScenarioFields, prompts: pl.DataFrame, axes: Sequence[MapAxis]
) -> None:
    error = scenario.source.error
    twins = prompts.filter(pl.struct(_ASKED).is_duplicated())
    within = twins.filter(pl.struct("item", *_ASKED).is_duplicated())
    if within.height:
        first, other = within.partition_by("item", *_ASKED)[0].head(2).iter_rows(named=True)
        name = next(
            axis.name
            for axis in axes
            if first[tag_column(axis.name)] != other[tag_column(axis.name)]
        )
        raise error(
            ("vary", name),
            f"{name}={other[tag_column(name)]} leaves the prompt as it is with "
            f"{name}={first[tag_column(name)]}"
            + (
                ", but has another correct answer" if first["expected"] != other["expected"] else ""
            ),
            found=first["input"][:200],
            fix="give each level its own text, and use the variable in every prompt",
        )
    ambiguous = twins.filter(pl.col("expected").n_unique().over(_ASKED) > 1)
    if ambiguous.height:
        same = ambiguous.partition_by(_ASKED)[0]
        answers = " and ".join(same["expected"].unique(maintain_order=True).head(2))
        raise error(
            CORRECT,
            f"one prompt has two correct answers, {answers}",
            found=same["input"][0][:200],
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


def _check_groups(scenario: ScenarioFields, prompts: pl.DataFrame, column: str) -> None:
    error, name = scenario.source.error, scenario.groups
    if prompts.n_unique(["item", column]) > prompts["item"].n_unique():
        fix = "group by a variable that is not varied"
        raise error(("groups",), f"{name} changes within a case", fix=fix)
    if prompts[column].n_unique() > MOST_GROUPS:
        fix = "group by an attribute that has fewer values"
        raise error(("groups",), f"{name} makes more than {MOST_GROUPS} groups", fix=fix)
    if (prompts[column] == "all").any():
        raise error(("groups",), "'all' is the name of every case together", fix="rename the value")


def _check_perturbed(
    scenario: ScenarioFields, prompts: pl.DataFrame, invariant: Sequence[MapAxis]
) -> None:
    """Refuse a perturbation that does not apply to every prompt at the baseline."""
    moves = [pl.col(tag_column(axis.name)) != axis.levels[0] for axis in invariant]
    for kind in scenario.perturb:
        changed = pl.col(tag_column(kind)) != ORIGINAL
        alone = prompts.filter(pl.sum_horizontal(moves) == changed.cast(pl.UInt32))
        if alone.filter(changed).height < alone.filter(~changed).height:
            message = f"{kind} leaves a prompt unchanged"
            fix = f"remove it, or see that every prompt has {NEEDS[kind]}"
            raise scenario.source.error(("perturb",), message, fix=fix)
