"""The tool calls of a run, as a column that scorers and analysis share."""

from dataclasses import replace

import msgspec
import polars as pl

from shiftmap.core.run import Run
from shiftmap.core.schema import CALL_MARK, TRANSCRIPT, with_missing

CALL = pl.Struct(
    {
        "step": pl.UInt32,  # the assistant's turn, from 0; parallel calls share one
        "name": pl.String,
        "arguments": pl.String,  # canonical JSON or, if broken, as the model wrote them
        "is_broken": pl.Boolean,  # the arguments are not a JSON object
        "is_error": pl.Boolean,  # of its result; null if the reply holds none
    }
)

# Parsing takes many times the memory of the text.
_PARSED_AT_ONCE = 10_000
_TEXT_FIELDS = ("type", "name", "arguments", "id", "call_id")
_PARTS = pl.List(pl.Struct({**dict.fromkeys(_TEXT_FIELDS, pl.String), "is_error": pl.Boolean}))


def _read_float(written: str) -> float | msgspec.Raw:
    number = float(written)
    if abs(number) < 2**53:
        return int(number) if number.is_integer() else number
    return msgspec.Raw(written.encode())


_decode = msgspec.json.Decoder(dict, float_hook=_read_float).decode
_encode = msgspec.json.Encoder(order="sorted").encode


def has_calls(run: Run) -> bool:
    """Tell whether any of a run's replies calls a tool. For a plain run this reads nothing."""
    if "parts" in run.trials.columns:
        return run.trials["parts"].str.contains(CALL_MARK, literal=True).any()
    return run.transcripts is not None and run.transcripts.has_calls()


def with_tools(run: Run) -> Run:
    """Load the tools that a stored run offered, as a file's run has them among its columns."""
    if run.transcripts is None or run.has("tools"):
        return run
    rows = pl.int_range(run.trials.height, eager=True)
    return replace(run, trials=run.trials.with_columns(run.transcript_at(rows, "tools")))


def with_calls(run: Run) -> Run:
    """Add the columns `calls` and `steps` to a run's trials, and load `parts` and `tools`."""
    trials = run.trials
    if "calls" in trials.columns:
        return run
    if run.transcripts and "parts" not in trials.columns:
        rows = pl.int_range(trials.height, eager=True)
        trials = trials.with_columns(run.transcript_at(rows, "parts", "tools"))
    trials = with_missing(trials, TRANSCRIPT, "parts", "tools")
    return replace(run, trials=trials.with_columns(list_calls(trials["parts"])))


def canonical_arguments(arguments: str) -> str | None:
    """Write arguments compactly, with sorted keys and 1.0 as 1. Broken ones give None."""
    try:
        return _encode(_decode(arguments)).decode()
    except (ValueError, RecursionError):
        return None


def list_calls(parts: pl.Series) -> pl.DataFrame:
    """Give each reply's `calls`, a list of `CALL` in order, and its number of `steps`."""
    starts = range(0, len(parts) or 1, _PARSED_AT_ONCE)
    return pl.concat(_list_calls(parts.slice(start, _PARSED_AT_ONCE)) for start in starts)


def _list_calls(parts: pl.Series) -> pl.DataFrame:
    rows = parts.to_frame("part").with_row_index("row")
    flat = (
        rows.drop_nulls()
        .with_columns(pl.col("part").str.json_decode(_PARTS))
        .explode("part", empty_as_null=False)
        .unnest("part")
    )
    is_first = pl.col("row").ne_missing(pl.col("row").shift())
    is_own = ~pl.col("type").is_in(["tool_result", "user"])
    starts_step = is_own & (is_first | ~is_own.shift(fill_value=False))
    # A running total less that of the earlier rows, which is far quicker than a total for each row.
    earlier = pl.when(is_first).then(starts_step.cum_sum() - starts_step).forward_fill()
    flat = flat.with_columns(turns=starts_step.cum_sum() - earlier)
    calls = _join_results(flat.filter(type="tool_call"), flat.filter(type="tool_result"))
    rewritten = list(map(canonical_arguments, calls["arguments"].to_list()))
    canonical = pl.Series(rewritten, dtype=pl.String)
    calls = calls.with_columns(
        step=pl.col("turns") - 1,
        arguments=canonical.fill_null(calls["arguments"]),
        is_broken=canonical.is_null(),
    )
    lists = calls.select("row", calls=pl.struct(*CALL.to_schema())).group_by("row").agg("calls")
    steps = flat.group_by("row").agg(steps=pl.col("turns").last())
    rows = rows.select("row")
    for found in (lists, steps):
        rows = rows.join(found, "row", "left", maintain_order="left")
    return rows.select(pl.col("calls").fill_null([]), pl.col("steps").fill_null(1))


def _join_results(calls: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """Give each call the `is_error` of its result in that step: by id, or else by their order."""
    if results.is_empty():
        return calls
    step = ["row", "turns"]
    # Some programs give ids only to the calls, or only to the results.
    named = calls.select(*step, call_id="id").drop_nulls().join(results, [*step, "call_id"], "semi")
    shared = named.select(*step, key="call_id", id="call_id").unique()
    keyed = [
        frame.join(shared, [*step, "id"], "left", maintain_order="left").with_columns(
            place=pl.int_range(pl.len()).over(*step, "key")
        )
        for frame in (calls.drop("is_error"), results.select(*step, "is_error", id="call_id"))
    ]
    return keyed[0].join(
        keyed[1], [*step, "key", "place"], "left", nulls_equal=True, maintain_order="left"
    )
