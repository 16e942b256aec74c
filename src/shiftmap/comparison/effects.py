"""The change overall and in each slice, with units first averaged into items."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from shiftmap.comparison.outcomes import Outcomes
from shiftmap.comparison.pairing import Groups
from shiftmap.comparison.result import Scale, Slice
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice
from shiftmap.core.schema import tag_column
from shiftmap.report.result import Verdict
from shiftmap.stats.paired import Estimate, estimate
from shiftmap.stats.signflip import MIN_DIFFERING_ITEMS
from shiftmap.stats.tally import Floats, Integers, Tally

MOST_SLICES = 50_000
BLANK_TAG = "(blank)"

# Continuous scores are rounded to this many binary digits (about four decimal ones) once they
# take more values than this, which bounds the interval's work and moves it by next to nothing.
_MOST_DISTINCT, _DIGITS_KEPT = 2_000, 13


@dataclass(frozen=True)
class Standard:
    """What a verdict is held to."""

    margin: float  # a share of the scale
    alpha: float
    margin_given: bool = False

    @classmethod
    def of(cls, policy: Policy, scale: Scale, alpha: float) -> Self:
        return cls(scale.unit_margin(policy.margin_share), alpha, policy.margin is not None)

    def tolerates(self, found: Estimate | None) -> bool:
        """Whether a gate lets any drop pass, because a given margin holds its whole interval."""
        return self.margin_given and found is not None and found.low > -self.margin

    def verdict(self, found: Estimate | None) -> Verdict:
        if found is None:
            return "inconclusive"
        if found.sign:
            return "better" if found.sign > 0 else "worse"
        return "no_worse" if found.low > -self.margin else "inconclusive"


def per_item(outcomes: Outcomes, per_unit: Floats) -> Floats:
    means = outcomes.pairing.items.mean(per_unit)
    unknown = np.isnan(means)
    return means[~unknown] if unknown.any() else means


def tally_of(changes: Floats, samples: Integers | None = None) -> Tally:
    tally = Tally.of(changes, samples)
    if tally.values.size <= _MOST_DISTINCT or np.unique(tally.values).size <= _MOST_DISTINCT:
        return tally
    fraction, exponent = np.frexp(changes)
    return Tally.of(np.ldexp(np.rint(fraction * 2**_DIGITS_KEPT), exponent - _DIGITS_KEPT), samples)


def overall(
    outcomes: Outcomes, changes: Floats, alpha: float, even_changes: Floats | None = None
) -> Estimate | None:
    """Test the units' changes; None if there are none."""
    items = per_item(outcomes, changes)
    if items.size == 0:
        return None
    tally = even = tally_of(items)
    if even_changes is not None and even_changes is not changes:
        even = tally_of(per_item(outcomes, even_changes))
    return estimate(tally, None if outcomes.unequal_by_design else even, alpha)[0]


def unit_tags(outcomes: Outcomes, name: str) -> pl.Series:
    """Each unit's tag: A's, or else B's."""
    found = [
        side.groups.pick(side.run.trials[tag_column(name)]).cast(pl.String)
        for side in (outcomes.a, outcomes.b)
        if name in side.run.tags
    ]
    tags = found[0].fill_null(found[-1]) if found[0].has_nulls() else found[0]
    return tags.alias(name)


def slice_columns(outcomes: Outcomes, by: Sequence[str]) -> list[str]:
    runs = outcomes.a.run, outcomes.b.run
    tags = [tag for run in runs for tag in run.tags]
    known = {tag.casefold(): tag for tag in tags} | {tag: tag for tag in tags}
    chosen = [tag for run in runs for tag in run.info.slice_by if tag in tags]
    for name in by:
        if not (tag := known.get(name) or known.get(name.strip().casefold())):
            found = ", ".join(dict.fromkeys(tags)) or "no columns to slice by"
            raise Error(f"cannot slice by {name!r}", found=found, fix="name one of these in --by")
        chosen.append(tag)
    return list(dict.fromkeys(chosen))


def slices(
    outcomes: Outcomes, columns: Sequence[str], standard: Standard
) -> tuple[list[Slice], list[Notice]]:
    """Every slice, whatever the overall result, corrected as one family. The worst come first."""
    parts, notices = [], []
    for column in columns if outcomes.compared.any() else ():
        tags = unit_tags(outcomes, column).filter(outcomes.compared).fill_null(BLANK_TAG)
        values = tags.unique().sort()
        if values.len() > MOST_SLICES:
            message = f"Not sliced by {column}: it has more than {MOST_SLICES:,} values."
            notices.append(Notice("too_many_slices", message))
        else:
            codes = tags.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.intp)
            parts.append(_column_slices(outcomes, values, Groups(values.len(), codes)))
    if not parts:
        return [], notices

    frames, tallies, even_tallies = zip(*parts, strict=True)
    even = None if outcomes.unequal_by_design else Tally.joined(even_tallies)
    estimates = estimate(Tally.joined(tallies), even, standard.alpha)
    scale = outcomes.a.scale
    found = [
        Slice(
            **row,
            delta=round(row["score_b"] - row["score_a"], 12),
            interval=scale.interval(found.low, found.high),
            p_value=found.p,
            adjusted_p_value=found.adjusted_p,
            verdict=standard.verdict(found),
            too_few=found.differing < MIN_DIFFERING_ITEMS,
        )
        for row, found in zip(pl.concat(frames).iter_rows(named=True), estimates, strict=True)
    ]
    found.sort(key=lambda it: (it.verdict != "worse", scale.gain(it.delta), it.column, it.value))
    return found, notices


def _column_slices(
    outcomes: Outcomes, values: pl.Series, by_tag: Groups
) -> tuple[pl.DataFrame, Tally, Tally]:
    compared = slice(None) if outcomes.compared.all() else outcomes.compared
    changes = outcomes.changes[compared]
    # An item's variants fall into several slices. In each, they count once.
    by_item, items_by_tag = Groups(changes.size), by_tag
    if (item_codes := outcomes.pairing.items.codes) is not None:
        cells, codes = np.unique(
            item_codes[compared] * by_tag.size + by_tag.of_members(), return_inverse=True
        )
        by_item, items_by_tag = Groups(cells.size, codes), Groups(by_tag.size, cells % by_tag.size)

    def score(unit_means: Floats) -> Floats:
        means = items_by_tag.total(by_item.mean(unit_means[compared])) / items_by_tag.sizes
        return outcomes.a.scale.from_unit(means).round(12)

    frame = pl.DataFrame(
        {
            "column": values.name,
            "value": values,
            "items": items_by_tag.sizes,
            "score_a": score(outcomes.a.unit_means),
            "score_b": score(outcomes.b.unit_means),
            "regressions": by_tag.count(changes < 0),
            "improvements": by_tag.count(changes > 0),
        }
    )
    tally = even = tally_of(by_item.mean(changes), items_by_tag.codes)
    if outcomes.even_changes is not outcomes.changes:
        even = tally_of(by_item.mean(outcomes.even_changes[compared]), items_by_tag.codes)
    return frame, tally, even
