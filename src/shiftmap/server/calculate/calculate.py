"""`compare` for pasted text, in the fixed envelope that the HTTP API and MCP return.

The envelope counts by majority vote and sets flaky items apart, which `compare` does not.
"""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import polars as pl

import shiftmap
from shiftmap.comparison.analysis import compare_runs
from shiftmap.comparison.paired_scores import BLANK_TAG, scores_of
from shiftmap.comparison.readings.lenient import forgive
from shiftmap.comparison.result import Comparison
from shiftmap.comparison.sections.words import FLAG_REASONS
from shiftmap.core.errors import Error
from shiftmap.core.options import ALPHA, Policy
from shiftmap.core.run import Run
from shiftmap.core.schema import Flag
from shiftmap.readers.assemble import OTHER_SCORES
from shiftmap.readers.files.source import Limits
from shiftmap.readers.runs import read_text
from shiftmap.report.evidence import SIDES, Evidence, tag_facet
from shiftmap.report.wording import listing
from shiftmap.scorers.selection import with_shared_scores
from shiftmap.scorers.several.named import with_settings
from shiftmap.server.calculate import words
from shiftmap.server.calculate.envelope import (
    LONGEST_LABEL,
    MOST_CHARACTERS,
    Citation,
    Envelope,
    Inputs,
    Links,
    Tallies,
    Tool,
)
from shiftmap.server.uploads import relabel
from shiftmap.stats.paired import MIN_DIFFERING_ITEMS, mcnemar

TOOL = Tool(
    id="model-behavior-regression-explorer",
    name="Model Behavior Regression Explorer",
    version=shiftmap.__version__,
)
# Records with no key in common would otherwise make a table of billions of empty cells.
_LIMITS = Limits(max_cells=4 * MOST_CHARACTERS)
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
    "ambiguous": pl.coalesce("ambiguous", "unsure").is_not_null(),
}


def calculate(inputs: Inputs, links: Links) -> Envelope:
    """Compare the two versions in `inputs.data`, and fill in the envelope."""
    sent = inputs.model_dump(by_alias=False, exclude_unset=True, exclude={"data"})
    # The envelope makes its own lists, from the evidence.
    policy = Policy(
        metric=inputs.metric,
        tolerance=sent.get("tolerance"),
        max_listed=0,
        behaviour=False,
        discover=False,
    )
    runs, format = _read_pair(inputs.data, policy)
    runs = relabel(runs, sent.get("label_a"), sent.get("label_b"))
    # The envelope has room for one score.
    a, b = (
        with_settings(run, {**run.info.settings, OTHER_SCORES: []})
        for run in with_shared_scores(runs, policy)
    )
    result, evidence = compare_runs(a, b, policy)
    tallies, lengths = _count_by_majority(
        result,
        evidence(),
        format=format,
        ids=pl.concat([a.trials["item"], b.trials["item"]]),
        category=next(iter(a.info.slice_by), None),
        most=inputs.max_listed,
    )
    summary = words.summarise(result, tallies, _compare_by_auto(result, a, b, policy))
    used = {"label_a": a.label[:LONGEST_LABEL], "label_b": b.label[:LONGEST_LABEL]}
    method = Citation(
        title="shiftmap: methodology",
        url=links.methodology,
        note="The metrics, the tests and the verdicts.",
    )
    return Envelope(
        tool=TOOL,
        computed_at=datetime.now(UTC),
        inputs=inputs.model_copy(update=used).model_dump(),
        summary=" ".join(line.text for line in summary),
        result=tallies,
        units=words.UNITS,
        assumptions=words.ASSUMPTIONS,
        sources=[method],
        warnings=list(words.list_warnings(result, lengths, inputs.max_listed)),
        presentation=words.present(summary, result),
        links=links,
    )


def _read_pair(data: str, policy: Policy) -> tuple[list[Run], str]:
    fix = "send the columns id, expected, output_a and output_b, or use /api/v1/compare"
    try:
        runs, format = read_text(data, policy, limits=_LIMITS)
    except Error as error:
        if "--" in (error.fix or ""):  # an option that the contract does not have
            error.fix = fix
        raise
    if len(runs) != 2:
        labels = listing([run.label for run in runs], 8)
        raise Error("this needs exactly two versions", place="data", found=labels, fix=fix)
    return runs, format


def _compare_by_auto(result: Comparison, a: Run, b: Run, policy: Policy) -> Comparison | None:
    """Compare again under auto, if the default metric's near misses could decide the result."""
    reading = result.near_miss_reading
    if reading is None or policy.metric != (Inputs.model_fields["metric"].default,):
        return None
    too_few_for_a_slice = result.counts.ambiguous < MIN_DIFFERING_ITEMS
    if reading.verdict == result.verdict and too_few_for_a_slice and not result.unusable:
        return None
    again, _ = compare_runs(_forgive_near_misses(a), _forgive_near_misses(b), policy)
    return None if again.unusable else again


def _forgive_near_misses(run: Run) -> Run:
    """Count near misses as right. They are so under auto, which saves scoring it all again."""
    scores = scores_of(forgive(run, Flag.NEAR_MISS))
    return replace(run, info=replace(run.info, scorer="auto"), scores={"auto": scores})


def _count_by_majority(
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
    rows = listed.hstack(evidence.fetch(listed["row"])).iter_rows(named=True)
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
        "id", "score_a", "score_b", "outcome", "kind", "ambiguous", "unsure", "flag_a", "flag_b"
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
