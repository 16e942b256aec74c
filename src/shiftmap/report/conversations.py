"""Replies that call tools, written for people: in one line, and step by step."""

from contextlib import suppress

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.run import Run

# A tool may return a whole document, and a page has room for thousands of results.
_LONGEST_PART = 10_000
_PARTS = pl.List(pl.Struct({"type": pl.String, "text": pl.String, "is_error": pl.Boolean}))


def shows_calls(run: Run) -> bool:
    """Tell whether a run has calls to show. A report may outlive the store that held them."""
    if run.has("parts") or run.transcripts:
        from shiftmap.core.chat.calls import has_calls

        with suppress(Error):
            return has_calls(run)
    return False


def describe_replies(run: Run, rows: pl.Series) -> pl.DataFrame:
    """Give these trials' `calls` as one text, and their `lines`; null for a reply of text alone.

    Each line is one part, after its kind and a colon: text, reasoning, user, tool_call,
    tool_result or tool_error.
    """
    from shiftmap.answers.calls.scoring import write_calls
    from shiftmap.core.chat.calls import list_calls

    parts = pl.repeat(None, len(rows), dtype=pl.String, eager=True).alias("parts")
    with suppress(Error):
        parts = run.transcript_at(rows, "parts")["parts"]
    calls = write_calls(list_calls(parts)["calls"])
    numbered = parts.to_frame().with_row_index("row")
    flat = (
        numbered.drop_nulls()
        .with_columns(pl.col("parts").str.json_decode(_PARTS))
        .explode("parts", empty_as_null=False)
        .unnest("parts")
    )
    places = (flat["type"] == "tool_call").arg_true()
    flat = flat.with_columns(flat["text"].scatter(places, calls.explode(empty_as_null=False)))
    kind = pl.when("is_error").then(pl.lit("tool_error")).otherwise("type")
    text = pl.col("text")
    is_long = text.str.len_chars() > _LONGEST_PART
    text = pl.when(is_long).then(text.str.head(_LONGEST_PART) + " […]").otherwise(text)
    lines = flat.select("row", lines=kind + ":" + text).group_by("row").agg("lines")
    return numbered.join(lines, "row", "left", maintain_order="left").select(
        "lines", calls=calls.list.join("; ").replace("", None)
    )
