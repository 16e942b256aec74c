"""What `--require` reads of fields, classes and tools."""

from collections.abc import Iterator

from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.structure.findings import PartChange
from shiftmap.comparison.tools.findings import DIRECTED
from shiftmap.report.gate import slice_groups
from shiftmap.report.result import Quantities, Scope

_SHARES = frozenset({"accuracy", "score", "delta", "p_value", "precision", "recall", "f1"})


def measure_macro_f1(result: ComparisonFindings) -> float | None:
    return result.classes.macro_f1.b if result.classes and not result.unusable else None


def list_part_scopes(result: ComparisonFindings) -> Iterator[Scope]:
    """Give a scope for each field, class and tool, as in `class=legal:recall`."""

    def make_scope(noun: str, part: PartChange, own: Quantities) -> Scope:
        quantities: Quantities = {
            "verdict": "no_worse" if result.tolerates(part) else part.verdict,
            "delta": part.delta,
            "p_value": part.p_value,
            "items": part.items,
            **own,
        }
        return Scope(
            f"{result.b.label}, {noun} {part.name}",
            slice_groups(noun, part.name),
            dict.fromkeys(quantities) if result.unusable else quantities,
            _SHARES,
        )

    for field in result.fields:
        yield make_scope("field", field, {"accuracy": field.b, "score": field.b})
    for label in result.classes.labels if result.classes else ():
        own = {"precision": label.precision_b, "recall": label.b, "f1": label.f1_b}
        yield make_scope("class", label, own)
    for part in result.tools:
        if part.measure in DIRECTED:
            yield make_scope("tool", part, {"accuracy": part.b, "score": part.b})
