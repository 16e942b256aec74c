"""The result of mapping a scenario, and what a gate reads from it."""

from pydantic import computed_field

from shiftmap.comparison.result import Comparison, Comparisons
from shiftmap.report.blocks import Block
from shiftmap.report.gate import WHOLE
from shiftmap.report.result import Check, Result, Scope
from shiftmap.scenarios.sections import layout as map_layout
from shiftmap.scenarios.sections import words as map_words
from shiftmap.scenarios.sections.scorecard import AxisCard, Contrast, Scorecard

_SHARES = frozenset({"accuracy", "answered", "spurious_change", "error_rate"})
# A model that is wrong in the same way on every variant shifts nowhere, and must not pass for that.
_LEAST_ACCURACY = 0.5


class Map(Result):
    scenario: str
    scorecards: list[Scorecard]
    contrasts: list[Contrast]
    comparison: Comparison | Comparisons | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        return map_words.headline(self).text

    @property
    def wholes(self) -> list[Scorecard]:
        """Each target's scorecard of all cases."""
        return [card for card in self.scorecards if card.group == WHOLE]

    def blocks(self) -> list[Block]:
        return map_layout.blocks(self)

    def checks(self) -> list[Check]:
        found = []
        for card in self.wholes:
            if card.unusable:
                reason = card.unusable.message
                found.append(Check(name=card.target, status="unusable", reason=reason))
            elif card.accuracy.value is not None and card.accuracy.value < _LEAST_ACCURACY:
                reason = f"most answers are wrong: accuracy {map_words.accuracy(card)}."
                found.append(Check(name=card.target, status="failed", reason=reason))
            found += filter(None, (_check(card, axis) for axis in card.axes))
        return found + (self.comparison.checks() if self.comparison else [])

    def scopes(self) -> list[Scope]:
        found = [_scope(card) for card in self.scorecards]
        diverging = [
            (f"{it.a} and {it.b}", None if it.divergences is None else len(it.divergences))
            for it in self.contrasts
        ]
        found += [Scope(who, (WHOLE,), {"divergences": n}) for who, n in diverging or [("", None)]]
        own = found[0].quantities
        for it in self.comparison.scopes() if self.comparison else []:
            rest = {name: value for name, value in it.quantities.items() if name not in own}
            found.append(Scope(it.subject, it.groups, rest, it.shares))
        return found


def _check(card: Scorecard, axis: AxisCard) -> Check | None:
    name = f"{card.target}: {axis.name}"
    if flaws := [flaw for flaw in card.flaws if flaw.axis == axis.name]:
        return Check(name=name, status="failed", reason=flaws[0].summary)
    if axis.shifts_unexpectedly:
        return None  # Its flaw fails the check of another axis.
    if axis.unmeasured:
        return Check(name=name, status="undecided", reason=f"not measured: {axis.unmeasured}")
    return Check(name=name, status="passed", reason="no flaw found")


def _scope(card: Scorecard) -> Scope:
    unsure = card.unusable or any(axis.unmeasured for axis in card.axes)
    quantities = {
        "accuracy": card.accuracy.value,
        "answered": card.answered,
        "spurious_change": card.spurious_change,
        "missed_change": card.missed_change,
        "invariant_shifts": card.invariant_shifts,
        "flaws": len(card.flaws) or (None if unsure else 0),
        "errors": card.errors,
        "error_rate": card.errors / card.calls if card.calls else None,
    }
    subject = card.target if card.group == WHOLE else f"{card.target}, {card.group}"
    return Scope(subject, (card.group,), quantities, _SHARES)
