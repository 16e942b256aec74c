"""From a scenario to its checked variants."""

import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from shiftmap.core.run import Notice
from shiftmap.core.schema import tag_column
from shiftmap.scenario import checks
from shiftmap.scenario.cases import Indexes, case_ids, sample_cases
from shiftmap.scenario.design import Design
from shiftmap.scenario.perturb import perturb, perturbation_axes
from shiftmap.scenario.scenario import Scenario
from shiftmap.scenario.slots import Axis, Choices, choices_of, read_axes, read_slots
from shiftmap.scenario.variables import CORRECT, Rows, Variables

DEFAULT_CASES = 12
MOST_PROMPTS = 200_000
SMALL_GRID = 24  # variants of one case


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
    variables = Variables(scenario, slots)
    axes = read_axes(scenario, slots)
    grid = _Grid(variables, axes, [choices_of(it, axes, scenario.source) for it in slots.values()])
    causal = grid.causal_axes()
    levels = grid.levels(causal)
    rows = grid.rows(levels)
    prompts = _frame(scenario, rows, axes, levels, grid.ids)
    checks.check_prompts(scenario, prompts, axes)
    prompts = _distinct_cases(prompts)
    if scenario.perturb:
        at_baseline = [pl.col(tag_column(a.name)) == a.levels[0] for a in axes if a not in causal]
        where = pl.all_horizontal(True, *at_baseline)
        prompts = perturb(prompts, scenario.perturb, scenario.seed or 0, where)
        checks.check_perturbed(scenario, prompts, where)
    notices = []
    if (cases := prompts["item"].n_unique()) < (scenario.cases or 0):
        message = (
            f"{scenario.cases:,} cases were asked for, but the slots give {cases:,} distinct ones. "
            "Add values to a slot that is not varied."
        )
        notices.append(Notice("fewer_cases", message))
    return Variants(design_of(scenario), prompts.drop("keep", strict=False), notices)


class _Grid:
    """The sampled cases, and the rows that they make at given levels."""

    def __init__(self, variables: Variables, axes: list[Axis], choices: list[Choices]) -> None:
        self.variables, self.axes, self.choices = variables, axes, choices
        self.scenario = scenario = variables.scenario
        sizes = {it.slot.name: len(it.families) for it in choices}
        self.cases = min(scenario.cases or DEFAULT_CASES, math.prod(sizes.values()))
        self._check_size(1)
        self.picks = sample_cases(sizes, self.cases, scenario.seed or 0)
        labels = {
            it.slot.name: [it.labels[pick] for pick in self.picks[it.slot.name].tolist()]
            for it in choices
            if not it.axes or len(it.families) > 1
        }
        self.ids = case_ids(labels, self.cases)

    def _check_size(self, variants: int) -> None:
        if self.cases * variants > MOST_PROMPTS:
            raise self.scenario.source.error(
                ("cases" if self.cases > variants else "vary",),
                f"this makes at least {self.cases * variants:,} prompts, "
                f"and the limit is {MOST_PROMPTS:,}",
                fix="use fewer cases, axes or levels",
                code="too_large",
            )

    def _crossed(self, axes: Sequence[Axis]) -> Indexes:
        """Every combination of these axes' levels, with the other axes at their baselines."""
        self._check_size(math.prod(len(axis.levels) for axis in axes))
        spans = [range(len(axis.levels) if axis in axes else 1) for axis in self.axes]
        return np.array(list(itertools.product(*spans)), np.intp)

    def causal_axes(self) -> list[Axis]:
        deciding = {name.partition(".")[0] for name in self.variables.deciding}
        read = [axis for axis in self.axes if axis.name.partition(".")[0] in deciding]
        if not read:
            return []
        correct = self.rows(self._crossed(read)).apply(self.scenario.answer.correct, CORRECT)
        codes = pl.Series(correct).rank("dense").to_numpy()
        grid = codes.reshape(self.cases, *(len(axis.levels) for axis in read))
        return [axis for at, axis in enumerate(read, 1) if np.ptp(grid, axis=at).any()]

    def levels(self, causal: Sequence[Axis]) -> Indexes:
        """A row for each variant: the full grid, or each invariant axis at every causal level."""
        sizes = [len(axis.levels) for axis in self.axes]
        perturbed = math.prod(len(axis.levels) for axis in causal) * len(self.scenario.perturb)
        if math.prod(sizes) <= SMALL_GRID or self.scenario.design == "full":
            self._check_size(math.prod(sizes) + perturbed)
            return self._crossed(self.axes)
        base = self._crossed(causal)
        steps = [
            (at, level)
            for at, axis in enumerate(self.axes)
            if axis not in causal
            for level in range(1, sizes[at])
        ]
        self._check_size(len(base) * (1 + len(steps)) + perturbed)
        parts = [base]
        for at, level in steps:
            parts.append(base.copy())
            parts[-1][:, at] = level
        return np.concatenate(parts)

    def rows(self, levels: Indexes) -> Rows:
        records = {}
        for it in self.choices:
            cell = np.zeros(len(levels), np.intp)
            for axis in it.axes:
                cell = cell * len(axis.levels) + levels[:, self.axes.index(axis)]
            families = np.array(it.families, np.intp)[self.picks[it.slot.name]]
            records[it.slot.name] = families[:, cell].ravel()
        return Rows(self.variables, records, self.cases * len(levels))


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
