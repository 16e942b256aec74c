"""A scenario's cases, and the rows that they make at given levels of its axes."""

import itertools
import math
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from shiftmap.scenarios.spec.cases import Indexes, case_ids, sample_cases
from shiftmap.scenarios.spec.pairs import count_combinations
from shiftmap.scenarios.spec.parts import Range
from shiftmap.scenarios.spec.perturb import perturbation_axes
from shiftmap.scenarios.spec.slots import Axis, Choices, choices_of
from shiftmap.scenarios.spec.variables import CORRECT, Rows, Variables

DEFAULT_CASES = 12
MOST_PROMPTS = 200_000
SMALL_GRID = 24  # variants of one case
# A longer range is a pool to draw from: a case for each of its numbers would cost too much.
LONGEST_RANGE_SENT = 100


class CaseGrid:
    """The sampled cases. Unless the spec gives their number, they send every slot value."""

    def __init__(self, variables: Variables, axes: Sequence[Axis]) -> None:
        self.variables, self.axes = variables, axes
        self.scenario = scenario = variables.scenario
        self.choices = [
            choices_of(slot, axes, scenario.source) for slot in variables.slots.values()
        ]
        deciding = {name.partition(".")[0] for name in variables.deciding}
        self._deciding = [axis for axis in axes if axis.name.partition(".")[0] in deciding]
        # Sets of axes that every case crosses in full. A slot's own must be, or some of its
        # records would never be sent.
        in_full = scenario.design == "full" or count_combinations(axes) <= SMALL_GRID
        self.blocks = [axes] if in_full else [own.axes for own in self.choices if own.axes]

        sizes = {choice.slot.name: len(choice.families) for choice in self.choices}
        self.cases = sampled = min(scenario.cases or DEFAULT_CASES, math.prod(sizes.values()))
        self.check_size(1)
        most = 0 if scenario.cases else self._count_cases_that_fit()
        wanted = [choice for choice in self.choices if self._is_sent_whole(choice, most)]
        self.cases = max([sampled, *(len(choice.families) for choice in wanted)])
        self.picks = sample_cases(sizes, sampled, scenario.seed or 0, self.cases)
        while self.cases < most and any(self._add_cases(choice, most) for choice in wanted):
            pass
        labels = {
            choice.slot.name: [choice.labels[pick] for pick in self.picks[choice.slot.name]]
            for choice in self.choices
            if not choice.axes or len(choice.families) > 1
        }
        self.ids = case_ids(labels, self.cases)

    def _is_sent_whole(self, choice: Choices, most: int) -> bool:
        is_range = isinstance(self.scenario.slots[choice.slot.name], Range)
        return len(choice.families) <= (min(most, LONGEST_RANGE_SENT) if is_range else most)

    def _count_cases_that_fit(self) -> int:
        """Count the cases that stay within the limit on prompts, whichever axes prove causal."""
        perturbations = perturbation_axes(self.scenario.perturb)
        variants = sum(count_combinations({*block, *self._deciding}) for block in self.blocks)
        return MOST_PROMPTS // (max(variants, 1) * count_combinations(perturbations))

    def _add_cases(self, choice: Choices, most: int) -> bool:
        """Add cases for the values of a slot that only another slot's text shows, if any lack one.

        Each is a copy of a case that shows the slot, with an unsent value in its place.
        """
        name = choice.slot.name
        if name in self.variables.always_shown:
            return False
        rows = self.rows(self.levels([]))
        showing = np.flatnonzero(rows.find_shown()[name].reshape(self.cases, -1).any(axis=1))
        unsent = np.setdiff1d(np.arange(len(choice.families)), self.picks[name][showing])
        unsent = unsent[: most - self.cases]
        if not len(showing) or not len(unsent):
            return False
        copied = np.resize(showing, len(unsent))
        self.picks = {
            slot: np.concatenate([picks, unsent if slot == name else picks[copied]])
            for slot, picks in self.picks.items()
        }
        self.cases += len(unsent)
        return True

    def check_size(self, variants: int) -> None:
        """Refuse a spec whose cases, with this many variants each, pass the limit on prompts."""
        if self.cases * variants > MOST_PROMPTS:
            raise self.scenario.source.error(
                ("cases" if self.cases > variants else "vary",),
                f"this makes at least {self.cases * variants:,} prompts, "
                f"and the limit is {MOST_PROMPTS:,}",
                fix="use fewer cases, axes or levels",
                code="too_large",
            )

    def cross(self, axes: Collection[Axis]) -> Indexes:
        """List every combination of these axes' levels, with the other axes at their baselines."""
        spans = [range(len(axis.levels) if axis in axes else 1) for axis in self.axes]
        return np.array(list(itertools.product(*spans)), np.intp)

    def find_causal_axes(self) -> list[Axis]:
        """Find the axes along which the correct answer changes in some case."""
        if not self._deciding:
            return []
        self.check_size(count_combinations(self._deciding))
        correct = self.rows(self.cross(self._deciding)).apply(self.scenario.answer.correct, CORRECT)
        codes = pl.Series(correct).rank("dense").to_numpy()
        grid = codes.reshape(self.cases, *(len(axis.levels) for axis in self._deciding))
        return [axis for at, axis in enumerate(self._deciding, 1) if np.ptp(grid, axis=at).any()]

    def levels(self, causal: Sequence[Axis]) -> Indexes:
        """List the variants that every case has: each block at every causal combination."""
        base = count_combinations(causal)
        blocks = [{*block, *causal} for block in self.blocks]
        self.check_size(base + sum(count_combinations(block) - base for block in blocks))
        rows = [tuple(row) for block in blocks or [set()] for row in self.cross(block).tolist()]
        return np.array(list(dict.fromkeys(rows)), np.intp)

    def rows(self, levels: Indexes, cases: Sequence[int] | None = None) -> Rows:
        """Make a row for each of these cases, by default all, at each row of `levels`."""
        chosen = np.arange(self.cases) if cases is None else np.array(cases, np.intp)
        records = {}
        for choice in self.choices:
            cell = np.zeros(len(levels), np.intp)
            for axis in choice.axes:
                cell = cell * len(axis.levels) + levels[:, self.axes.index(axis)]
            families = np.array(choice.families, np.intp)[self.picks[choice.slot.name][chosen]]
            records[choice.slot.name] = families[:, cell].ravel()
        return Rows(self.variables, records, len(chosen) * len(levels))
