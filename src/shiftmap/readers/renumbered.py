"""Finding versions whose ids name different questions, and matching their items by input."""

from collections.abc import Sequence
from dataclasses import replace
from os.path import commonprefix
from string import ascii_letters, digits

import polars as pl

from shiftmap.core.canonical import canonical
from shiftmap.core.errors import Error
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import tag_column
from shiftmap.readers.assemble import FROM_INPUT, IDS
from shiftmap.readers.items import hashed, repeats, told_apart

# Rewording seldom turns an input into another item's. Renumbering does so all the time.
_LEAST_MOVED_SHARE = 0.1
# In a run too large to check whole, this many rows at each end show whether it must be. Sorting
# moves both ends, and a row put in or taken out moves the last.
_SAMPLE_ROWS = 2_000
_MOST_ROWS_CHECKED_WHOLE = 100_000
# A few items may be filed under another category. This many, and this share, were not.
_LEAST_REFILED_ITEMS = 10
_LEAST_REFILED_SHARE = 0.2

MATCHED_BY_INPUT = Notice(
    "matched_by_input",
    "The runs' ids do not name the same items, so items are matched by their input.",
)


def match_if_renumbered(runs: Sequence[Run]) -> list[Run]:
    """Match items by input if the same inputs stand under other ids. A new prompt keeps its ids."""
    first, *others = runs
    if any(run.info.kind not in ("imported", "dataset") for run in runs):
        return list(runs)
    if all(run.has("input") for run in runs):
        others = [run for run in others if not _seems_to_agree(first, run)]
        for bare in (False, True):
            counts = [_count_changed_and_moved(first, run, bare=bare) for run in others]
            if any(moved >= _LEAST_MOVED_SHARE * changed > 0 for changed, moved in counts):
                return [
                    identify_by_input(run, bare=bare).with_notices(MATCHED_BY_INPUT) for run in runs
                ]
            others = [run for run, (changed, _) in zip(others, counts, strict=True) if changed]
    for run in others:
        _check_categories(first, run)
    return list(runs)


def identify_by_input(run: Run, *, bare: bool = False) -> Run:
    """Give a run ids from its inputs; if `bare`, from what is left without the prompt template."""
    template = _measure_template(run) if bare else (0, 0)
    parts = [
        (hashed(_trim(batch["input"], *template)), batch["expected"]) for batch in run.batches()
    ]
    ids = told_apart(pl.concat(ids for ids, _ in parts), pl.concat(text for _, text in parts))
    info = replace(run.info, settings={**run.info.settings, IDS: FROM_INPUT})
    return replace(run, info=info, trials=run.trials.with_columns(ids, repeats(ids)))


def _seems_to_agree(first: Run, second: Run) -> bool:
    """A quick look, which settles the usual cases."""
    in_memory = first.text is None and second.text is None
    if in_memory and first.trials.height <= _MOST_ROWS_CHECKED_WHOLE:
        return first.trials["item", "input"].equals(second.trials["item", "input"])
    ids = first.trials["item"]
    ends = pl.concat([ids.head(_SAMPLE_ROWS), ids.tail(_SAMPLE_ROWS)]).implode()
    samples = [run.where(run.trials["item"].is_in(ends)) for run in (first, second)]
    return any(not _count_changed_and_moved(*samples, bare=bare)[0] for bare in (False, True))


def _count_changed_and_moved(first: Run, second: Run, *, bare: bool) -> tuple[int, int]:
    """Count the shared ids whose input changed, and those of them whose input another id had."""
    if first.trials.is_empty() or second.trials.is_empty():
        return 0, 0
    before, after = (_digest_inputs(run, bare=bare) for run in (first, second))
    changed = after.join(before, on="item", how="semi").join(
        before, on=["item", "input"], how="anti"
    )
    moved = changed.join(before, on="input", how="semi")
    # Many ids that come to share one input have lost their text, and have not moved.
    return changed["item"].n_unique(), moved["input"].n_unique()


def _digest_inputs(run: Run, *, bare: bool) -> pl.DataFrame:
    template = _measure_template(run) if bare else (0, 0)
    return pl.concat(
        batch.select("item", input=_trim(batch["input"], *template))
        .filter(pl.col("input") != "")
        .with_columns(pl.col("input").hash())
        for batch in run.batches()
    )


def _measure_template(run: Run) -> tuple[int, int]:
    """Count the characters that all of a run's inputs start with, and that they all end with."""
    starts, ends = list[str](), list[str]()
    for batch in run.batches():
        texts = canonical(batch["input"])
        for extremes, column in ((starts, texts), (ends, texts.str.reverse())):
            extremes += [str(column.min()), str(column.max())]
    # Whole words only: were the 1 cut from items 10 to 19, they would pass for items 0 to 9.
    start, end = (
        len(commonprefix(texts).rstrip(ascii_letters + digits))  # noqa: RUF071 - not paths
        for texts in (starts, ends)
    )
    return start, end


def _trim(inputs: pl.Series, start: int, end: int) -> pl.Series:
    texts = canonical(inputs).str.slice(start) if start else canonical(inputs)
    return texts.str.head(-end) if end else texts


def _check_categories(first: Run, second: Run) -> None:
    """With no inputs to go by, ids that swap categories are the one sign of renumbering."""
    if "category" not in first.tags or "category" not in second.tags:
        return
    before, after = (
        run.trials.select("item", category=tag_column("category")) for run in (first, second)
    )
    if before.equals(after) or set(before["category"].unique()) != set(after["category"].unique()):
        return
    shared = before.unique("item", keep="first").join(after.unique("item", keep="first"), on="item")
    refiled = int((shared["category"] != shared["category_right"]).sum())
    if refiled >= max(_LEAST_REFILED_ITEMS, _LEAST_REFILED_SHARE * shared.height):
        raise Error(
            f"{refiled:,} of {shared.height:,} ids have one category in {first.label} and another"
            f" in {second.label}, so the ids do not name the same items",
            code="conflicting_id",
            place=" and ".join(
                dict.fromkeys(run.info.source or run.label for run in (first, second))
            ),
            fix="use the same ids in all versions; if the ids are right, add --column category=",
        )
