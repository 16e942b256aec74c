"""A comparison's evidence, counted by majority vote and with flaky items set apart."""

from itertools import islice
from typing import Any

import polars as pl

from shiftmap.comparison.effects import BLANK_TAG
from shiftmap.comparison.result import Comparison
from shiftmap.comparison.sections.reasons import FLAG_REASONS
from shiftmap.core.options import ALPHA
from shiftmap.report.evidence import SIDES, Evidence, tag_facet
from shiftmap.server.calculate.envelope import Tallies
from shiftmap.stats.signflip import mcnemar

_OUTCOMES = {
    "both_correct": "both right",
    "only_a": "only A",
    "only_b": "only B",
    "both_wrong": "both wrong",
}
_LISTS = {
    "regressions": pl.col("outcome") == "only A",
    "improvements": pl.col("outcome") == "only B",
    "flaky": pl.col("kind") == "flaky",
    "ambiguous": pl.col("ambiguous").is_not_null(),
}


def count_by_majority(
    result: Comparison,
    evidence: Evidence,
    *,
    format: str,
    ids: pl.Series,
    category: str | None,
    most: int,
) -> tuple[Tallies, dict[str, int]]:
    """Count the tallies, and the full length of each list. Lists and categories follow `ids`."""
    items = _order_items(evidence, ids, category)
    cells = {name: (pl.col("outcome") == outcome).sum() for name, outcome in _OUTCOMES.items()}
    whole = items.select(**_express_accuracies(), **cells).row(0, named=True)
    table = {name: whole.pop(name) for name in cells}
    p = mcnemar(table["only_a"], table["only_b"])
    categories = items.group_by("category", maintain_order=True).agg(
        n=pl.len(),
        **_express_accuracies(),
        regressions=cells["only_a"],
        improvements=cells["only_b"],
    )
    members = {name: items.filter(belongs) for name, belongs in _LISTS.items()}
    listed = pl.concat(part.head(most) for part in members.values())
    rows = listed.hstack(evidence.details(listed["row"])).iter_rows(named=True)
    tallies = {
        "format": format,
        "metric": result.metric,
        "items": items.height,
        **whole,
        "contingency": {**table, "excluded": items.height - sum(table.values())},
        "mcnemar_p": result.mcnemar_p or p,
        "significant": p < ALPHA,
        "categories": categories.to_dicts(),
    }
    for name, part in members.items():
        describe = {"flaky": _describe_flaky, "ambiguous": _describe_ambiguous}.get(
            name, _describe_changed
        )
        tallies[name] = [describe(row, evidence) for row in islice(rows, min(part.height, most))]
    return Tallies.model_validate(tallies), {name: part.height for name, part in members.items()}


def _order_items(evidence: Evidence, ids: pl.Series, category: str | None) -> pl.DataFrame:
    index = evidence.index.select(
        "id", "score_a", "score_b", "outcome", "kind", "ambiguous", "flag_a", "flag_b"
    ).with_columns(
        category=evidence.index[tag_facet(category)] if category else pl.lit(BLANK_TAG),
        row=pl.int_range(pl.len()),
    )
    order = ids.unique(maintain_order=True).to_frame("id")
    return order.join(index, on="id", how="right", maintain_order="left")


def _express_accuracies() -> dict[str, pl.Expr]:
    # A tie is no majority.
    a, b = (100 * (pl.col(f"score_{side}") > 0.5).mean() for side in SIDES)
    return {"accuracy_a": a.round(2), "accuracy_b": b.round(2), "delta": (b - a).round(2)}


def _describe_changed(row: dict[str, Any], _: Evidence) -> dict[str, Any]:
    entry = {name: row[name] or "" for name in ("id", "category", "input", "expected")}
    for side in SIDES:
        outputs = (output for output in row[f"outputs_{side}"] if output is not None)
        entry[f"output_{side}"] = next(outputs, None)
    return entry


def _describe_flaky(row: dict[str, Any], evidence: Evidence) -> dict[str, Any]:
    a, b = ([value for value in row[f"values_{side}"] if value is not None] for side in SIDES)
    notes = (
        f"{label} is right in {sum(values):.0f} of {len(values)}"
        for label, values in zip(evidence.labels, (a, b), strict=True)
    )
    return {"id": row["id"], "runs_a": len(a), "runs_b": len(b), "note": "; ".join(notes)}


def _describe_ambiguous(row: dict[str, Any], evidence: Evidence) -> dict[str, Any]:
    a, b = (FLAG_REASONS.get(row[f"flag_{side}"]) for side in SIDES)
    sides = zip(evidence.labels, (a, b), strict=True)
    named = (f"{label}: {reason}" for label, reason in sides if reason)
    return {"id": row["id"], "reason": (a if a == b else "; ".join(named)) or row["note"] or ""}
