"""From a scenario to its checked variants."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from shiftmap.core.run import Notice
from shiftmap.core.schema import tag_column
from shiftmap.scenarios.spec import checks
from shiftmap.scenarios.spec.cases import Indexes
from shiftmap.scenarios.spec.design import Design
from shiftmap.scenarios.spec.grid import LONGEST_RANGE_SENT, MOST_PROMPTS, CaseGrid
from shiftmap.scenarios.spec.pairs import (
    PairPlan,
    count_combinations,
    describe_uncombined,
    name_some,
    plan_pairs,
)
from shiftmap.scenarios.spec.perturb import parse_kinds, perturb, perturbation_axes
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scenarios.spec.slots import Axis, read_axes, read_slots
from shiftmap.scenarios.spec.variables import CORRECT, Rows, Variables

_ASK_ALL = "`design: full` asks every combination."


@dataclass(frozen=True, eq=False)
class Variants:
    design: Design
    prompts: pl.DataFrame  # `plan.PLANNED` without `repeat`, and tags
    notices: Sequence[Notice] = ()


def design_of(scenario: Scenario) -> Design:
    axes = [*read_axes(scenario, read_slots(scenario)), *perturbation_axes(scenario.perturb)]
    return Design(scenario.name, axes, scenario.repeats, scenario.answer.choices, scenario.groups)


def expand(scenario: Scenario) -> Variants:
    checks.check_outline(scenario)
    slots = read_slots(scenario)
    grid = CaseGrid(Variables(scenario, slots), read_axes(scenario, slots))
    causal = grid.find_causal_axes()
    levels = grid.levels(causal)
    perturbations = perturbation_axes(parse_kinds(scenario.perturb))
    invariant = [axis for axis in (*grid.axes, *perturbations) if axis not in causal]
    in_full = scenario.design == "full"
    variants = len(levels) + count_combinations(causal) * len(perturbations)
    grid.check_size(len(levels) * count_combinations(perturbations) if in_full else variants)

    rows = grid.rows(levels)
    prompts = _frame(scenario, rows, grid.axes, levels, grid.ids)
    checks.check_prompts(scenario, prompts, grid.axes)
    prompts = _distinct_cases(prompts)
    if in_full:
        prompts = perturb(prompts, scenario.perturb, scenario.seed or 0)
    else:
        room = (MOST_PROMPTS - grid.cases * variants) // count_combinations(causal)
        crossed = {pair for block in grid.blocks for pair in itertools.combinations(block, 2)}
        cases = _sort_cases_by_answer(prompts)
        pairs = plan_pairs(invariant, cases, 0 if scenario.design == "single" else room, crossed)
        prompts = _add_pairs(prompts, grid, causal, pairs)
        prompts = perturb(prompts, scenario.perturb, scenario.seed or 0, pairs.select_rows_to_vary)
    checks.check_perturbed(scenario, prompts, invariant)

    notices = _describe_unsent(rows)
    notices += describe_uncombined(prompts, invariant, "" if in_full else _ASK_ALL)
    if (distinct := prompts["item"].n_unique()) < (scenario.cases or 0):
        message = (
            f"{scenario.cases:,} cases were asked for, but the slots give {distinct:,} distinct "
            "ones. Add values to a slot that is not varied."
        )
        notices.append(Notice("fewer_cases", message))
    return Variants(design_of(scenario), prompts.drop("keep", strict=False), notices)


def _sort_cases_by_answer(prompts: pl.DataFrame) -> list[str]:
    """Put cases with the same correct answers together, so that an even spread meets each kind."""
    cases = prompts.group_by("item", maintain_order=True).agg(pl.col("expected").str.join("\n"))
    return cases.sort("expected", maintain_order=True)["item"].to_list()


def _add_pairs(
    prompts: pl.DataFrame, grid: CaseGrid, causal: Sequence[Axis], pairs: PairPlan
) -> pl.DataFrame:
    """Add the variants in which two of the spec's own axes have both left their baselines."""
    numbers = {case: number for number, case in enumerate(grid.ids)}
    parts = [prompts]
    for pair, cases in pairs.cases.items():
        if cases and all(axis in grid.axes for axis in pair):
            levels = grid.cross({*pair, *causal})
            levels = levels[levels[:, [grid.axes.index(axis) for axis in pair]].all(axis=1)]
            rows = grid.rows(levels, [numbers[case] for case in cases])
            parts.append(_frame(grid.scenario, rows, grid.axes, levels, cases))
    # A level whose text does not show the other axis makes no new prompt with it.
    combined = pl.concat(parts).filter(
        pl.struct("item", "system", "history", "input").is_first_distinct()
    )
    return combined.sort(pl.col("item").cast(pl.Enum(grid.ids)), maintain_order=True)


def _describe_unsent(rows: Rows) -> list[Notice]:
    """Name the values of each slot that no prompt shows."""
    parts = []
    for name, shown in rows.find_shown().items():
        labels = rows.variables.slots[name].columns["label"]
        sent = set(np.array(rows.records[name])[shown].tolist())
        if unsent := [label for record, label in enumerate(labels) if record not in sent]:
            parts.append(
                f"{len(unsent):,} of {len(labels):,} values of {name} ({name_some(unsent)})"
            )
    fix = (
        "Raise `cases`, or leave it out, to send them."
        if rows.scenario.cases
        else f"Set `cases` to send more. A range of over {LONGEST_RANGE_SENT} values is sampled, "
        f"as is a list that would take over {MOST_PROMPTS:,} prompts."
    )
    return [Notice("not_sent", f"Not sent: {'; '.join(parts)}. {fix}")] if parts else []


def _frame(
    scenario: Scenario, rows: Rows, axes: Sequence[Axis], levels: Indexes, ids: Sequence[str]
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
        columns[tag_column(name)] = rows.labels(name)
    if scenario.perturb:
        columns["keep"] = _deciding_text(scenario, rows)
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _histories(scenario: Scenario, rows: Rows) -> list[str]:
    roles = [turn.role for turn in scenario.turns]
    return [
        json.dumps([{"role": r, "content": text} for r, text in zip(roles, texts, strict=True)])
        for texts in zip(*(rows.render(turn.text) for turn in scenario.turns), strict=True)
    ]


def _deciding_text(scenario: Scenario, rows: Rows) -> list[str]:
    """For each row, the words that a perturbation must leave alone."""
    deciding = {name.partition(".")[0] for name in rows.variables.deciding}
    shown = [name for name in rows.variables.shown if name.partition(".")[0] in deciding]
    choices = [" ".join(scenario.answer.choices)] * rows.count
    return list(map(" ".join, zip(choices, *map(rows.texts, shown), strict=True)))


def _distinct_cases(prompts: pl.DataFrame) -> pl.DataFrame:
    """Cases that differ only in a slot which their prompts do not show are one case."""
    asked = pl.struct("system", "history", "input").hash()
    cases = prompts.group_by("item", maintain_order=True).agg(asked=asked)
    kept = cases.unique("asked", keep="first")["item"]
    return prompts.filter(pl.col("item").is_in(kept.implode()))
