"""`compare` for pasted text, in the fixed envelope that the HTTP API and MCP return."""

from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

import shiftmap
from shiftmap.comparison.analysis import compare_runs
from shiftmap.comparison.outcomes import scores_of
from shiftmap.comparison.result import Comparison
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.core.schema import Flag
from shiftmap.readers.files.source import Limits
from shiftmap.readers.runs import read_text
from shiftmap.report.wording import listing
from shiftmap.scorers.selection import scored
from shiftmap.server.calculate import words
from shiftmap.server.calculate.envelope import (
    LONGEST_LABEL,
    MOST_CHARACTERS,
    Citation,
    Envelope,
    Inputs,
    Links,
    Tool,
)
from shiftmap.server.calculate.tallies import count_by_majority
from shiftmap.server.uploads import relabel
from shiftmap.stats.signflip import MIN_DIFFERING_ITEMS

TOOL = Tool(
    id="model-behavior-regression-explorer",
    name="Model Behavior Regression Explorer",
    version=shiftmap.__version__,
)
# Records with no key in common would otherwise make a table of billions of empty cells.
_LIMITS = Limits(max_cells=4 * MOST_CHARACTERS)


def calculate(inputs: Inputs, links: Links) -> Envelope:
    """Compare the two versions in `inputs.data`, and fill in the envelope."""
    sent = inputs.model_dump(by_alias=False, exclude_unset=True, exclude={"data"})
    # The envelope makes its own lists, from the evidence.
    policy = Policy(
        metric=inputs.metric, tolerance=sent.get("tolerance"), max_listed=0, behaviour=False
    )
    runs, format = _read_pair(inputs.data, policy)
    runs = relabel(runs, sent.get("label_a"), sent.get("label_b"))
    a, b = scored(runs, policy)
    result, evidence = compare_runs(a, b, policy)
    tallies, lengths = count_by_majority(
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
    if reading is None or policy.metric != Inputs.model_fields["metric"].default:
        return None
    too_few_for_a_slice = result.counts.ambiguous < MIN_DIFFERING_ITEMS
    if reading.verdict == result.verdict and too_few_for_a_slice and not result.unusable:
        return None
    again, _ = compare_runs(_forgive_near_misses(a), _forgive_near_misses(b), policy)
    return None if again.unusable else again


def _forgive_near_misses(run: Run) -> Run:
    """Count near misses as right. They are so under auto, which saves scoring it all again."""
    near = pl.col("flag").eq_missing(Flag.NEAR_MISS.value)
    scores = scores_of(run).with_columns(
        value=pl.when(near).then(1.0).otherwise("value"),
        passed=pl.col("passed") | near,
        flag=pl.when(~near).then("flag"),
    )
    return replace(run, info=replace(run.info, scorer="auto"), scores={"auto": scores})
