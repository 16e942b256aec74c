"""Running users' patterns, which may be invalid or take for ever."""

import re
import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.schema import FLAG, Flag

if TYPE_CHECKING:
    from regex import Match, Pattern

MATCH_SECONDS = 0.5
# Once slow matches have used up the patience, the rest get little time, and then the job stops.
PATIENCE_SECONDS = 2.0
HURRIED_MATCH_SECONDS = 0.01
GIVE_UP_SECONDS = 8.0
# What a sound pattern may need, and so is not counted as slow.
FREE_SECONDS_A_MATCH = 1e-3
FREE_SECONDS_A_CHARACTER = 1e-6
# A pattern that has timed out this often is not tried on further rows.
MOST_TIMEOUTS = 3
# Compiling has no time limit, and writes counted repeats out in full.
MOST_UNROLLED = 100_000

_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]?|\{\s*(\d{1,12})[^{}]*\}|.", re.DOTALL)
_Find = Callable[["Pattern[str]", str, float, bool], "Match[str] | None"]


def search_each(texts: pl.Series, patterns: pl.Series) -> pl.DataFrame:
    """Search each text for its own pattern, ignoring case, and give `found` and a `flag`."""
    return _run(
        texts,
        patterns.to_list(),
        lambda pattern, text, limit, share: pattern.search(text, timeout=limit, concurrent=share),
        lambda match: match[0],
        ignore_case=True,
    )


def extract_last(texts: pl.Series, pattern: str) -> pl.DataFrame:
    """Extract the last match's group (`answer`, else the first used) as `found`, with a `flag`."""
    try:
        _compile(pattern, ignore_case=False)
    except ValueError as cause:
        raise Error(
            f"the extract pattern is not valid: {cause}",
            code="invalid_option",
            found=pattern,
            fix=r"give a regular expression, such as 'Answer: (\w+)'",
        ) from cause
    return _run(texts, [pattern] * len(texts), _find_last, _group_of, ignore_case=False)


def _find_last(
    pattern: "Pattern[str]", text: str, limit: float, share: bool
) -> "Match[str] | None":
    last = None
    for match in pattern.finditer(text, timeout=limit, concurrent=share):
        # A pattern such as (.*) also matches the nothing after what it was written for.
        if match[0] or last is None:
            last = match
    return last


def _group_of(match: "Match[str]") -> str:
    groups = (match.groupdict().get("answer"), *match.groups(), match[0])
    return next(group for group in groups if group is not None)


def _run(
    texts: pl.Series,
    patterns: list[str | None],
    find: _Find,
    take: Callable[["Match[str]"], str],
    *,
    ignore_case: bool,
) -> pl.DataFrame:
    timeouts: dict[str, int] = {}
    slow_seconds = 0.0

    @cache
    def compiled(pattern: str) -> "Pattern[str] | None":
        try:
            return _compile(pattern, ignore_case=ignore_case)
        except ValueError:
            return None

    @cache
    def attempt(text: str | None, pattern: str | None) -> tuple[str | None, Flag | None]:
        nonlocal slow_seconds
        if text is None or pattern is None:
            return None, None
        if timeouts.get(pattern, 0) >= MOST_TIMEOUTS:
            return None, Flag.TIMED_OUT
        if slow_seconds > GIVE_UP_SECONDS:
            raise Error(
                "the patterns take too long to match",
                code="slow_pattern",
                found=pattern[:200],
                fix="rewrite repeats within repeats, such as (a+)+, and drop any leading .*",
            )
        free = FREE_SECONDS_A_MATCH + FREE_SECONDS_A_CHARACTER * len(text)
        limit = MATCH_SECONDS if slow_seconds < PATIENCE_SECONDS else HURRIED_MATCH_SECONDS
        started = time.thread_time()
        try:
            if (ready := compiled(pattern)) is None:
                return None, Flag.BAD_PATTERN
            try:
                match = find(ready, text, free, False)
            except TimeoutError:
                # Sharing the interpreter slows quick matches, but a slow one would freeze a server.
                match = find(ready, text, limit + free, True)
        except (TimeoutError, MemoryError):
            timeouts[pattern] = timeouts.get(pattern, 0) + 1
            return None, Flag.TIMED_OUT
        finally:
            slow_seconds += max(0.0, time.thread_time() - started - free)
        return (take(match) if match else None), None

    results = list(map(attempt, texts.to_list(), patterns))
    return pl.DataFrame(
        {
            "found": pl.Series([text for text, _ in results], dtype=pl.String),
            "flag": pl.Series([flag and flag.value for _, flag in results], dtype=FLAG),
        }
    )


def _compile(pattern: str, *, ignore_case: bool) -> "Pattern[str]":
    import regex  # only these two options need it

    if _unrolled_size(pattern) > MOST_UNROLLED:
        raise ValueError("it repeats too much")
    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0, cache_pattern=False)
    except Exception as cause:  # odd patterns raise many kinds besides regex.error
        raise ValueError(str(cause)) from cause


def _unrolled_size(pattern: str) -> int:
    """Roughly how many pieces the pattern has with its counted repeats written out."""
    open_groups, size, last = [], 0, 0
    for piece in _PIECE.finditer(pattern):
        if piece[0] == "(":
            open_groups.append(size)
        elif piece[0] == ")" and open_groups:
            last = size - open_groups.pop()
        elif piece[1]:
            size += last * int(piece[1])
            last *= int(piece[1]) + 1
        else:
            size, last = size + 1, 1
        if size > MOST_UNROLLED:
            break
    return size
