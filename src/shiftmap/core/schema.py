"""The columns of the frames that travel between packages."""

from enum import StrEnum

import polars as pl

KEY = ("item", "variant", "repeat")

# Tags are what we only observed. The prefix keeps a user's column "error" apart from ours.
TAG_PREFIX = "tag:"

TRIALS = pl.Schema(
    {
        "item": pl.String(),
        "variant": pl.String(),  # '' for none, never null: joins drop null keys
        "repeat": pl.UInt32(),  # from 0
        "input": pl.String(),
        "expected": pl.String(),  # several acceptable answers are a JSON array of strings
        "output": pl.String(),  # '' is an answer; null is a failed call or a file of scores alone
        "error": pl.String(),  # set for a failed call, and only then
        "finish": pl.String(),  # a `Finish`, where known
        "served_model": pl.String(),
        "latency": pl.Float64(),  # seconds
        "input_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "cost": pl.Float64(),  # US dollars; null is unknown, never 0
    }
)

# Providers' stop reasons, in lower case, as a trial's `finish`.
FINISHES = {
    **dict.fromkeys(("stop", "end_turn", "stop_sequence", "tool_calls", "tool_use"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "max_output_tokens"), "length"),
    **dict.fromkeys(
        ("content_filter", "safety", "content_filtered", "guardrail_intervened"), "filtered"
    ),
    "refusal": "refusal",
    "filtered": "filtered",
}

# Every run has these. It has the others only where its source does: ten million nulls cost memory.
REQUIRED = (*KEY, "error")
TEXT = ("input", "expected", "output")

# What was sent before `input`: the system prompt, and the earlier turns as a JSON list of messages.
CONTEXT = ("system", "history")
# The rest of a trial's conversation: also, as JSON, the `tools` offered and the reply's `parts`.
# A file's run has these among its trials' columns. A stored run reads them only on demand.
TRANSCRIPT = pl.Schema(dict.fromkeys((*CONTEXT, "tools", "parts"), pl.String()))
# In the `parts` of every reply that calls a tool.
CALL_MARK = '"tool_call"'
# The `tools` of a reply that is a message without calls. Unlike plain text, it could have had some.
NO_KNOWN_TOOLS = "[]"


class Flag(StrEnum):
    """Why a score is more than plainly right or wrong."""

    # Scored, as wrong.
    NEAR_MISS = "near_miss"
    UNSURE = "unsure"  # a person might call it right or wrong
    EMPTY = "empty"
    REFUSED = "refused"
    CUT_OFF = "cut_off"
    UNREADABLE = "unreadable"
    NO_CALL = "no_call"
    NEEDLESS_CALL = "needless_call"
    WRONG_TOOL = "wrong_tool"
    MISSING_CALL = "missing_call"
    EXTRA_CALL = "extra_call"
    WRONG_ARGUMENT = "wrong_argument"
    INVALID_ARGUMENTS = "invalid_arguments"
    WRONG_ORDER = "wrong_order"
    # Not scored, through the item's fault.
    NO_EXPECTED = "no_expected"
    NO_NUMBER = "no_number"
    BAD_PATTERN = "bad_pattern"
    BAD_CALLS = "bad_calls"
    TIMED_OUT = "timed_out"
    # Not scored, and could have been anything: a judge or a user's function raised.
    SCORER_FAILED = "scorer_failed"
    # Not scored, on purpose: another tool's log leaves it out.
    EXCLUDED = "excluded"


NO_ANSWER = (Flag.EMPTY, Flag.REFUSED, Flag.CUT_OFF, Flag.UNREADABLE)
BAD_EXPECTED = (Flag.NO_NUMBER, Flag.BAD_PATTERN, Flag.BAD_CALLS, Flag.TIMED_OUT)
CALL_MISTAKES = (
    Flag.NO_CALL,
    Flag.NEEDLESS_CALL,
    Flag.WRONG_TOOL,
    Flag.MISSING_CALL,
    Flag.EXTRA_CALL,
    Flag.WRONG_ARGUMENT,
    Flag.INVALID_ARGUMENTS,
    Flag.WRONG_ORDER,
)
UNSCORABLE = (Flag.NO_EXPECTED, Flag.EXCLUDED, *BAD_EXPECTED)
FLAG = pl.Enum([flag.value for flag in Flag])

# One row for each trial, in the trials' order, so that no join is needed to line them up.
SCORES = pl.Schema(
    {
        "value": pl.Float64(),  # in the scorer's own units; null, never NaN, when unscored
        "passed": pl.Boolean(),  # null when unscored, or graded with no pass mark
        "answer": pl.String(),  # what was read from the output, in the form that was compared
        "flag": FLAG,
    }
)
# A judge's scores come with its reason for each. Other frames have no such column.
JUDGED_SCORES = pl.Schema({**SCORES, "reason": pl.String()})


def drop_empty_reasons(scores: pl.DataFrame) -> pl.DataFrame:
    return scores.drop("reason") if "reason" in scores and not scores["reason"].count() else scores


def call_failed() -> pl.Expr:
    """Select the trials whose call or scorer failed, in a frame of trials beside their scores."""
    return pl.col("error").is_not_null() | pl.col("flag").eq_missing(Flag.SCORER_FAILED.value)


def tag_column(name: str) -> str:
    return TAG_PREFIX + name


def tag_names(frame: pl.DataFrame) -> list[str]:
    return [name.removeprefix(TAG_PREFIX) for name in frame.columns if name.startswith(TAG_PREFIX)]


def with_missing(frame: pl.DataFrame, schema: pl.Schema, *names: str) -> pl.DataFrame:
    """Add as nulls those of the schema's columns (all, or the named ones) that the frame lacks."""
    present = frame.columns
    absent = [name for name in names or schema if name not in present]
    nulls = (pl.Series(name, dtype=schema[name]).clear(frame.height) for name in absent)
    return frame.with_columns(nulls) if absent else frame
