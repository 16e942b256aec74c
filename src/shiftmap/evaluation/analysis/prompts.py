"""Finding each of a baseline's prompts among today's, so that a reworded one is still itself."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from shiftmap.core.run import Run
from shiftmap.core.schema import TRIALS, with_missing
from shiftmap.readers.items import hashed

# The share of their words that two prompts must have in common to be taken for one.
_ALIKE = 0.5
_MOST_PAIRS_WEIGHED = 250_000


def with_current_ids(earlier: Run, current: pl.DataFrame) -> Run:
    """`earlier` with the ids of the matching prompts in `current`, and their expected values.

    An expected value is part of the scorer, so a corrected one must count on both sides.
    """
    trials = with_missing(earlier.trials, TRIALS)
    now = with_missing(current, TRIALS).unique("item", keep="first", maintain_order=True)
    then = trials.unique("item", keep="first", maintain_order=True)
    trials = trials.with_columns(pl.col("item").replace(_matches(then, now)))
    expected = dict(now.select("item", "expected").rows())
    held_to = pl.col("item").replace_strict(
        expected, default=pl.col("expected"), return_dtype=pl.String
    )
    return replace(earlier, trials=trials.with_columns(expected=held_to))


def resemble(one: Run, other: Run) -> bool:
    """Whether any of their prompts could be a rewording of each other."""
    old, new = (it.trials["input"].drop_nulls().unique().sort().head(100) for it in (one, other))
    return bool(_alike({f"-{it}": it for it in old}, {f"+{it}": it for it in new}))


def _matches(then: pl.DataFrame, now: pl.DataFrame) -> dict[str, str]:
    """By id, then by text, then by likeness, then by order. Ids that the user gave are believed."""
    if then.height == now.height == 1:
        return {then["item"][0]: now["item"][0]}
    old, new = (
        frame.with_columns(hash=hashed(frame["input"])).filter(
            ~pl.col("item").is_in(other["item"].implode())
        )
        for frame, other in ((then, now), (now, then))
    )
    same = old.drop_nulls("input").unique("hash").join(new.unique("hash"), on="hash")
    matches: dict[str, str] = dict(same.select("item", "item_right").rows())

    def unmatched(frame: pl.DataFrame) -> dict[str, str]:
        taken = {*matches, *matches.values()}
        unnamed = frame.filter(pl.col("item") == pl.col("hash")).select("item", "input")
        return {item: text or "" for item, text in unnamed.rows() if item not in taken}

    matches |= _alike(unmatched(old), unmatched(new))
    gone, added = unmatched(old), unmatched(new)
    if len(gone) == len(added) <= now.height / 2:
        matches |= zip(gone, added, strict=True)
    return matches


def _alike(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    if len(old) * len(new) > _MOST_PAIRS_WEIGHED:
        return {}
    words = {item: set(re.findall(r"\w+", text.lower())) for item, text in {**old, **new}.items()}
    weighed = [
        (
            2 * len(words[one] & words[other]) / (len(words[one]) + len(words[other]) or 1),
            one,
            other,
        )
        for one in old
        for other in new
    ]
    matches: dict[str, str] = {}
    taken = set()
    for likeness, one, other in sorted(weighed, key=lambda it: -it[0]):
        if likeness >= _ALIKE and one not in matches and other not in taken:
            matches[one] = other
            taken.add(other)
    return matches
