"""Which prompts a scenario asks: its sampled cases, and the combinations of levels in each."""

import hashlib
import itertools
import json
import math
import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from shiftmap.core.run import Notice
from shiftmap.core.schema import tag_column
from shiftmap.report.wording import listing
from shiftmap.scenarios.spec.parts import Range
from shiftmap.scenarios.spec.perturb import perturbation_axes
from shiftmap.scenarios.spec.slots import MapAxis, SlotFamilies, group_into_families, slot_name_of
from shiftmap.scenarios.spec.variables import CORRECT, Indexes, VariableRows, Variables

DEFAULT_CASES = 12
MOST_PROMPTS = 200_000
SMALL_GRID = 24  # variants of one case
# A longer range is a pool to draw from: a case for each of its numbers would cost too much.
LONGEST_RANGE_SENT = 100

# Pairs grow with the square of the axes. Past this many for each variant that changes one axis
# alone, they are shared out among the cases.
_PAIRS_PER_SINGLE = 2
# With fewer, noise or a case whose answer cannot move would hide a flaw too often.
_FEWEST_CASES = 4

AxisPair = tuple[MapAxis, MapAxis]


class CaseGrid:
    """The sampled cases. Unless the spec gives their number, they send every slot value."""

    def __init__(self, variables: Variables, axes: Sequence[MapAxis]) -> None:
        self.variables, self.axes = variables, axes
        self.scenario = scenario = variables.scenario
        self.choices = [
            group_into_families(slot, axes, scenario.source) for slot in variables.slots.values()
        ]
        deciding = set(map(slot_name_of, variables.deciding))
        self._deciding = [axis for axis in axes if slot_name_of(axis.name) in deciding]
        # Sets of axes that every case crosses in full. A slot's own must be, or some of its
        # records would never be sent.
        in_full = scenario.design == "full" or count_combinations(axes) <= SMALL_GRID
        self.blocks = [axes] if in_full else [choice.axes for choice in self.choices if choice.axes]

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
        self.ids = _make_case_ids(labels, self.cases)

    def _is_sent_whole(self, choice: SlotFamilies, most: int) -> bool:
        is_range = isinstance(self.scenario.slots[choice.slot.name], Range)
        return len(choice.families) <= (min(most, LONGEST_RANGE_SENT) if is_range else most)

    def _count_cases_that_fit(self) -> int:
        """Count the cases that stay within the limit on prompts, whichever axes prove causal."""
        perturbations = perturbation_axes(self.scenario.perturb)
        variants = sum(count_combinations({*block, *self._deciding}) for block in self.blocks)
        return MOST_PROMPTS // (max(variants, 1) * count_combinations(perturbations))

    def _add_cases(self, choice: SlotFamilies, most: int) -> bool:
        """Add cases for the values of a slot that only another slot's text shows, if any lack one.

        Each is a copy of a case that shows the slot, with an unsent value in its place.
        """
        name = choice.slot.name
        if name in self.variables.always_shown:
            return False
        rows = self.make_rows(self.list_variants([]))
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

    def cross(self, axes: Collection[MapAxis]) -> Indexes:
        """List every combination of these axes' levels, with the other axes at their baselines."""
        spans = [range(len(axis.levels) if axis in axes else 1) for axis in self.axes]
        return np.array(list(itertools.product(*spans)), np.intp)

    def find_causal_axes(self) -> list[MapAxis]:
        """Find the axes along which the correct answer changes in some case."""
        if not self._deciding:
            return []
        self.check_size(count_combinations(self._deciding))
        correct = self.make_rows(self.cross(self._deciding)).apply(
            self.scenario.answer.correct, CORRECT
        )
        codes = pl.Series(correct).rank("dense").to_numpy()
        grid = codes.reshape(self.cases, *(len(axis.levels) for axis in self._deciding))
        return [axis for at, axis in enumerate(self._deciding, 1) if np.ptp(grid, axis=at).any()]

    def list_variants(self, causal: Sequence[MapAxis]) -> Indexes:
        """List the variants that every case has: each block at every causal combination."""
        base = count_combinations(causal)
        blocks = [{*block, *causal} for block in self.blocks]
        self.check_size(base + sum(count_combinations(block) - base for block in blocks))
        rows = [tuple(row) for block in blocks or [set()] for row in self.cross(block).tolist()]
        return np.array(list(dict.fromkeys(rows)), np.intp)

    def make_rows(self, levels: Indexes, cases: Sequence[int] | None = None) -> VariableRows:
        """Make a row for each of these cases, by default all, at each row of `levels`."""
        chosen = np.arange(self.cases) if cases is None else np.array(cases, np.intp)
        records = {}
        for choice in self.choices:
            cell = np.zeros(len(levels), np.intp)
            for axis in choice.axes:
                cell = cell * len(axis.levels) + levels[:, self.axes.index(axis)]
            families = np.array(choice.families, np.intp)[self.picks[choice.slot.name][chosen]]
            records[choice.slot.name] = families[:, cell].ravel()
        return VariableRows(self.variables, records, len(chosen) * len(levels))


def sample_cases(
    sizes: Mapping[str, int], count: int, seed: int, total: int = 0
) -> dict[str, Indexes]:
    """Pick each slot's value in `count` distinct cases, at most the product of the sizes.

    A slot's values are dealt in turn, so their counts differ by one at most. Cases that are alike
    so far sit together as they are dealt to, which splits them as evenly as can be, and so leaves
    no two the same. Dealing goes on to `total` cases, at most the largest size, without changing
    the first `count`, so that the longer run stays pairable with the shorter.
    """
    alike = np.zeros(count, np.intp)
    picks = {}
    for name, size in sorted(sizes.items()):
        rng = random.Random(f"{seed}:{name}")
        order = np.argsort(_shuffle(count, rng)[alike], kind="stable")
        dealt = _shuffle(size, rng)[np.arange(max(count, total)) % size]
        picks[name] = dealt.copy()
        picks[name][order] = dealt[:count]
        alike = np.unique(alike * size + picks[name][:count], return_inverse=True)[1]
    return picks


def _shuffle(count: int, rng: random.Random) -> Indexes:
    # Only `random()` keeps its sequence between versions, and stored runs must stay pairable.
    return np.argsort([rng.random() for _ in range(count)], kind="stable")


def _make_case_ids(labels: Mapping[str, Sequence[str]], count: int) -> list[str]:
    """Make ids from the slots' labels alone, so that rewording a prompt keeps runs pairable."""
    names = sorted(labels)
    cases = ([(name, labels[name][case]) for name in names] for case in range(count))
    return [hashlib.sha256(json.dumps(case).encode()).hexdigest()[:12] for case in cases]


@dataclass(frozen=True)
class PairPlan:
    """The cases in which each pair of invariant axes is crossed.

    A covering array would change many axes at once, and so leave a variant no neighbour to be
    tested against. Here two axes are crossed in full while the rest stay at their baselines, which
    shows a flaw that needs both and tells which two they are.
    """

    axes: Sequence[MapAxis]
    cases: Mapping[AxisPair, Sequence[str]]

    def select_rows_to_vary(self, axis: MapAxis) -> pl.Expr:
        """Select the prompts that are also asked at the other levels of `axis`."""
        moved = {other: pl.col(tag_column(other.name)) != other.levels[0] for other in self.axes}
        moves = pl.sum_horizontal(moved.values())
        partners = [
            moved[first] & pl.col("item").is_in(cases)
            for (first, second), cases in self.cases.items()
            if second == axis and cases
        ]
        return (moves == 0) | ((moves == 1) & pl.any_horizontal(False, *partners))


def plan_pairs(
    axes: Sequence[MapAxis], cases: Sequence[str], room: int, crossed: Collection[AxisPair] = ()
) -> PairPlan:
    """Give each pair of axes that is not `crossed` already cases from all along `cases`.

    `room` is the most variants that this may add, over all cases.
    """
    pairs = [pair for pair in itertools.combinations(axes, 2) if pair not in crossed]
    added = sum((len(first.levels) - 1) * (len(second.levels) - 1) for first, second in pairs)
    singles = 1 + sum(len(axis.levels) - 1 for axis in axes)
    affordable = len(cases) * singles * _PAIRS_PER_SINGLE // max(added, 1)
    per_pair = min(len(cases), max(affordable, _FEWEST_CASES), room // max(added, 1))
    places = [turn * len(cases) // per_pair for turn in range(per_pair)]
    return PairPlan(
        axes,
        {
            pair: [cases[(start + place) % len(cases)] for place in places]
            for start, pair in enumerate(pairs)
        },
    )


def describe_uncombined(prompts: pl.DataFrame, axes: Sequence[MapAxis], fix: str) -> list[Notice]:
    """Say which combinations of these invariant axes' levels the prompts leave out."""
    asked = prompts.select("item", *(tag_column(axis.name) for axis in axes))
    apart, cases = [], []
    for first, second in itertools.combinations(axes, 2):
        columns = [tag_column(first.name), tag_column(second.name)]
        counts = asked.group_by(columns).agg(pl.col("item").n_unique())["item"]
        cases.append(int(counts.to_numpy().min()))
        if len(counts) < len(first.levels) * len(second.levels):
            apart.append(f"{first.name} with {second.name}")
    if apart:
        message = f"Not combined: {list_briefly(apart)}. A flaw that needs both would be missed."
    elif len(axes) > 2 and asked.drop("item").n_unique() < count_combinations(axes):
        total = asked["item"].n_unique()
        share = "every case" if min(cases) == total else f"at least {min(cases):,} cases"
        message = (
            f"Not combined: three or more of {list_briefly([axis.name for axis in axes])} at once. "
            f"Every pair of their levels is asked, in {share}."
        )
    else:
        return []
    return [Notice("not_combined", f"{message} {fix}".strip())]


def count_combinations(axes: Collection[MapAxis]) -> int:
    """Count the combinations of these axes' levels."""
    return math.prod(len(axis.levels) for axis in axes)


def list_briefly(names: Sequence[str]) -> str:
    """List the first few names, and count the rest."""
    return listing([name[:60] for name in names], 6)
