"""Inspect's epoch reducers, which make one score of a sample's repeats."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import comb
from statistics import median, mode

from shiftmap.readers.logs.log import Entry

MEAN = "mean"
# These keep every epoch's score, and our own analysis averages them.
KEEP_EPOCHS = (MEAN, "collect")
Reduce = Callable[[Sequence[float], int], float | None]  # the scores, and the number of epochs
_COUNTING = re.compile(r"(at_least|pass_at|pass_k)_(\d{1,6})")


def _take_majority(values: Sequence[float], epochs: int) -> float | None:
    commonest = mode(values)
    return commonest if 2 * values.count(commonest) > epochs else None


def _count_passes(kind: str, k: int, values: Sequence[float], _: int) -> float | None:
    total, passes = len(values), sum(value >= 1 for value in values)
    if kind == "at_least":
        return float(passes >= k)
    if total < k:
        return None
    if kind == "pass_k":
        return comb(passes, k) / comb(total, k)
    return 1 - comb(total - passes, k) / comb(total, k)


_BUILT_IN: dict[str, Reduce] = {
    "max": lambda values, _: max(values),
    "min": lambda values, _: min(values),
    "median": lambda values, _: median(values),
    "mode": lambda values, _: mode(values),
    "majority": _take_majority,
}


def reduce_epochs(
    entries: Sequence[Entry], scorer: str, reducer: str
) -> dict[str, float | None] | None:
    """Work out each item's score under a built-in reducer. Any other reducer gives None."""
    counting = _COUNTING.fullmatch(reducer)
    reduce = (
        partial(_count_passes, counting[1], int(counting[2]))
        if counting
        else _BUILT_IN.get(reducer)
    )
    if reduce is None:
        return None
    epochs: dict[str, list[float | None]] = defaultdict(list)
    for entry in entries:
        if not entry.error:
            epochs[entry.item].append(entry.scores.get(scorer))
    scored = {item: [v for v in values if v is not None] for item, values in epochs.items()}
    return {item: reduce(values, len(epochs[item])) for item, values in scored.items() if values}


def add_reduced_score(
    entries: Sequence[Entry], scorer: str, name: str, reduced: Mapping[str, float | None]
) -> None:
    """Give an item's reduced score to each of its scored epochs, so that their mean is that score.

    The epochs stay trials of their own, with their outputs, costs and failures.
    """
    for entry in entries:
        is_scored = entry.scores.get(scorer) is not None
        entry.scores[name] = reduced.get(entry.item) if is_scored else None
        if is_scored and entry.scores[name] is None:
            entry.fail_scorer(name, "its epochs reduce to no score")
        elif reason := (entry.scorer_errors or {}).get(scorer):
            entry.fail_scorer(name, reason)
