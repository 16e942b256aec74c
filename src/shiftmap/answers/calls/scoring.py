"""Scoring trials' tool calls against the expected ones."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice
from typing import Any

import msgspec
import polars as pl

from shiftmap.answers.calls.assignment import ToolCall
from shiftmap.answers.calls.expected import mark_expected_calls, read_expected_calls
from shiftmap.answers.calls.matching import CallMistakes, CallRules
from shiftmap.answers.kinds.json_fields import ABSENT
from shiftmap.answers.rows import patch_rows, shorten_answers
from shiftmap.core.chat.calls import list_calls
from shiftmap.core.schema import FLAG, SCORES, TRANSCRIPT, UNSCORABLE, Flag, with_missing
from shiftmap.core.text import is_blank

# Parsed calls take many times the memory of their text, and slow Python's garbage collector.
_PARSED_AT_ONCE = 2_000
_LONGEST_VALUE = 40
_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


def with_call_columns(trials: pl.DataFrame) -> pl.DataFrame:
    """Give a bare batch of trials the `calls` and `steps` that those of a scored run have."""
    if "calls" in trials.columns:
        return trials
    trials = with_missing(trials, TRANSCRIPT, "parts", "tools")
    return trials.with_columns(list_calls(trials["parts"]))


def write_calls(calls: pl.Series) -> pl.Series:
    """Write each trial's calls as a list of texts such as `refund({"amount":5})`."""
    field = pl.element().struct.field
    return calls.list.eval(
        pl.concat_str(field("name"), pl.lit("("), field("arguments"), pl.lit(")"))
    )


def join_calls(written: pl.Series) -> pl.Series:
    """Join what `write_calls` gives into one answer for each trial."""
    return written.list.join(", ").replace("", "no call")


def hash_calls(written: pl.Series) -> pl.Series:
    """Hash what `write_calls` gives. A trial's sum is equal where its calls are, in any order."""
    return written.list.eval(pl.element().hash())


def parse_trials(trials: pl.DataFrame) -> Iterator[tuple[list[ToolCall] | None, list[ToolCall]]]:
    """Parse each trial's `expected` and `calls`. Neighbours that expect the same share a parse."""
    last, expected = None, None
    for some in trials.iter_slices(_PARSED_AT_ONCE):
        flat = some["calls"].explode(empty_as_null=False).struct.unnest()
        written = flat["arguments"].set(flat["is_broken"], "null").to_list()
        calls = map(ToolCall, flat["name"].to_list(), _parse_arguments(written))
        sizes = some["calls"].list.len().to_list()
        for text, size in zip(some["expected"].to_list(), sizes, strict=True):
            if text != last:
                last, expected = text, read_expected_calls(text or "")
            yield expected, list(islice(calls, size))


def _parse_arguments(written: list[str]) -> list[Any]:
    try:
        return msgspec.json.decode(f"[{','.join(written)}]", type=list)
    except (ValueError, RecursionError):  # such as a number that no float can hold
        return [_parse_arguments([text])[0] for text in written] if written[1:] else [None]


def score_calls(sides: Sequence[pl.DataFrame], rules: CallRules) -> list[pl.DataFrame]:
    """Give `SCORES` for each version's rows of `expected`, `calls` and `output`.

    The answer is the calls or, where only an argument is wrong, what is wrong with it.
    """
    rows = pl.concat(side.select("expected", "calls", "output") for side in sides)
    written = write_calls(rows["calls"])
    said = join_calls(written)
    # Hashes stand for long texts, which are slow to group and to join on.
    made = said.hash() if rules.ordered else hash_calls(written).list.sum()
    rows = rows.with_columns(said=said, made=made, wanted=rows["expected"].hash())
    key = ["wanted", "made"]
    distinct = rows.unique(key, keep="first").sort("wanted")
    judged = [_judge(*pair, rules) for pair in parse_trials(distinct)]
    flags, notes = zip(*judged, strict=True) if judged else ((), ())
    distinct = distinct.select(
        *key, flag=pl.Series(flags, dtype=FLAG), note=pl.Series(notes, dtype=pl.String)
    )
    rows = rows.join(distinct, key, "left", maintain_order="left")
    # Where no call is wanted, saying nothing at all is still no answer.
    is_silent = rows["flag"].is_null() & (rows["calls"].list.len() == 0) & is_blank(rows["output"])
    reasons = rows["flag"].set(is_silent, Flag.EMPTY.value)
    rows = rows.with_columns(reasons.set(is_blank(rows["expected"]), Flag.NO_EXPECTED.value))
    answered = pl.when(pl.col("output").is_not_null())
    is_scored = ~pl.col("flag").is_in([flag.value for flag in UNSCORABLE]).fill_null(False)
    passed = answered.then(pl.when(is_scored).then(pl.col("flag").is_null()))
    answers = answered.then(shorten_answers(rows["note"].fill_null(rows["said"])))
    scores = rows.select(value=passed, passed=passed, answer=answers, flag=answered.then("flag"))
    heights = [side.height for side in sides]
    return list(map(scores.cast(SCORES).slice, accumulate(heights, initial=0), heights))


def score_calls_or_text(
    sides: Sequence[pl.DataFrame],
    score_text: Callable[[Sequence[pl.DataFrame]], list[pl.DataFrame]],
) -> list[pl.DataFrame]:
    """Score the rows that expect calls on their calls, and any others on their final text."""
    marks = [mark_expected_calls(side["expected"]) for side in sides]
    scores = score_calls(list(map(with_call_columns, sides)), CallRules())
    if all(marked.all() for marked in marks):
        return scores
    texts = score_text([side.filter(~marked) for side, marked in zip(sides, marks, strict=True)])
    return [
        patch_rows(own, ~marked, text.clone)
        for own, marked, text in zip(scores, marks, texts, strict=True)
    ]


def _judge(
    expected: list[ToolCall] | None, made: list[ToolCall], rules: CallRules
) -> tuple[str | None, str | None]:
    """Give a trial's flag, which is None if it passes, and any note on its arguments."""
    try:
        if expected is None:
            return Flag.BAD_CALLS.value, None
        if rules.accept(expected, made, rules.fold):
            return None, None
        flag, mistakes = rules.diagnose(expected, made)
        is_argument = flag in (Flag.WRONG_ARGUMENT, Flag.NEAR_MISS)
        return flag.value, _describe_argument(mistakes) if is_argument else None
    except RecursionError:
        return Flag.BAD_CALLS.value, None


def _describe_argument(mistakes: CallMistakes) -> str:
    expected, made, (name, *others) = mistakes.wrong[0]
    found, wanted = (_write_value(call.arguments.get(name, ABSENT)) for call in (made, expected))
    more = ", and more" if others or mistakes.wrong[1:] else ""
    return f"{name} is {found or 'missing'} (expected {wanted or 'none'}) in {made.name}{more}"


def _write_value(value: Any) -> str:
    text = "" if value is ABSENT else _encode(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
