"""A plan's calls and cost, before any is made."""

import math

import polars as pl

from shiftmap.core.plan import PLANNED, Plan
from shiftmap.core.schema import with_missing
from shiftmap.core.target import Target
from shiftmap.report.dry_run import Estimate
from shiftmap.runner.calls import CHARACTERS_PER_TOKEN

# A few paragraphs. The report says that it was assumed.
USUAL_OUTPUT_TOKENS = 250


def estimate(plan: Plan, target: Target, label: str | None = None) -> Estimate:
    lengths = pl.col("input", "system", "history").cast(pl.String).str.len_chars()
    mean = with_missing(plan.trials, PLANNED).select(pl.sum_horizontal(lengths).mean()).item()
    sent = math.ceil((mean or 0) / CHARACTERS_PER_TOKEN)
    received = target.info.settings.get("max_tokens") or USUAL_OUTPUT_TOKENS
    # One call is priced, not the sum: some models charge more for each token of a long prompt.
    price = target.price(sent, received)
    calls = plan.most_calls
    return Estimate(
        target=target.info.name,
        label=label or target.info.label,
        simulated=target.info.simulated,
        items=plan.trials["item"].n_unique(),
        calls=calls,
        input_tokens=calls * sent,
        output_tokens=calls * received,
        cost=None if price is None else calls * price,
    )
