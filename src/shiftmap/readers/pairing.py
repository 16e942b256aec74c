"""Making sure that runs from different sources mean the same by an id and a slice."""

from collections.abc import Sequence
from dataclasses import replace
from os.path import commonprefix
from string import ascii_letters, digits

import polars as pl

from shiftmap.core.canonical import canonical, without_trailing_zeros
from shiftmap.core.errors import Error
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import tag_column
from shiftmap.readers.assemble import FROM_INPUT, FROM_POSITION, IDS
from shiftmap.readers.items import hash_ids, number_repeats, qualify_ids, split_by_detail

# Rewording seldom turns an input into another item's. Renumbering does so all the time.
_LEAST_MOVED_SHARE = 0.1
# In a run too large to check whole, this many rows at each end show whether it must be. Sorting
# moves both ends, and a row put in or taken out moves the last.
_SAMPLE_ROWS = 2_000
_MOST_ROWS_CHECKED_WHOLE = 100_000
# A few items may be filed under another category. This many, and this share, were not.
_LEAST_REFILED_ITEMS = 10
_LEAST_REFILED_SHARE = 0.2

_MATCHED_BY_INPUT = Notice(
    "matched_by_input",
    "The runs' ids do not name the same items, so items are matched by their input.",
)


def align_runs(runs: Sequence[Run]) -> list[Run]:
    """Make runs ready to pair: items by what they are, and slices only where all runs agree."""
    fresh = all(run.info.id is None for run in runs)
    one_source = len({run.info.source for run in runs}) == 1
    if len(runs) < 2 or (fresh and one_source and len({run.label for run in runs}) == len(runs)):
        return list(runs)
    return _drop_unstable_slices(_match_items(runs))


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
                    _identify_by_input(run, bare=bare).with_notices(_MATCHED_BY_INPUT)
                    for run in runs
                ]
            others = [run for run, (changed, _) in zip(others, counts, strict=True) if changed]
    for run in others:
        _check_categories(first, run)
    return list(runs)


def _match_items(runs: Sequence[Run]) -> list[Run]:
    origins = {run.info.settings.get(IDS) for run in runs}
    if origins == {None}:
        return match_if_renumbered(_qualify_alike(runs))
    if origins == {FROM_INPUT}:
        return list(runs)
    has_inputs = all(run.has("input") for run in runs)
    if _share_items(runs) and (
        FROM_POSITION not in origins or (has_inputs and _agree(runs, "input"))
    ):
        return list(runs)
    if has_inputs and _share_items(by_input := [_identify_by_input(run) for run in runs]):
        return [run.with_notices(_MATCHED_BY_INPUT) for run in by_input]
    if origins == {FROM_POSITION} and _answers_line_up(runs):
        message = "Rows are matched by their order, in which their expected values agree."
        return [run.with_notices(Notice("matched_by_position", message)) for run in runs]
    raise Error(
        "these runs have no ids or inputs in common to match their rows by",
        code="missing_id",
        place=_name_sources(runs),
        fix="add an id column to each, name it with --column id=NAME, or put both in one table",
    )


def _qualify_alike(runs: Sequence[Run]) -> list[Run]:
    """Where ids start again in one run's categories, put the category before every run's ids."""
    restarts = [any(notice.code == "restarted_ids" for notice in run.info.notices) for run in runs]
    if not any(restarts) or all(restarts):
        return list(runs)
    names = runs[restarts.index(True)].info.slice_by
    if not names or not all(names[0] in run.tags for run in runs):
        return list(runs)
    column = tag_column(names[0])
    qualified = [
        run
        if restarted
        else replace(
            run, trials=run.trials.with_columns(qualify_ids(run.trials["item"], run.trials[column]))
        )
        for run, restarted in zip(runs, restarts, strict=True)
    ]
    return list(runs) if _share_items(runs) else qualified


def _answers_line_up(runs: Sequence[Run]) -> bool:
    """Whether the runs have the same varied expected values in the same order."""
    if len({run.trials["item"].n_unique() for run in runs}) > 1:
        return False
    varied = any(batch["expected"].n_unique() > 1 for batch in runs[0].batches())
    return varied and _share_items(runs) and _agree(runs, "expected")


def _drop_unstable_slices(runs: list[Run]) -> list[Run]:
    """Stop slicing by the tags that differ between runs for one item.

    Those were written by the runs, about their outcomes, and slicing by them finds false changes.
    """
    unstable = set()
    for name in {name for run in runs for name in run.info.slice_by} - {"category"}:
        columns = ["item", "variant", tag_column(name)]
        values = pl.concat(run.trials.select(columns) for run in runs if name in run.tags)
        if values.n_unique() > values.n_unique(["item", "variant"]):
            unstable.add(name)
    kept = (tuple(name for name in run.info.slice_by if name not in unstable) for run in runs)
    return [
        replace(run, info=replace(run.info, slice_by=names))
        for run, names in zip(runs, kept, strict=True)
    ]


def _share_items(runs: Sequence[Run]) -> bool:
    first = runs[0].trials["item"].implode()
    return all(run.trials["item"].is_in(first).any() for run in runs[1:])


def _agree(runs: Sequence[Run], column: str) -> bool:
    """Whether each id has one content in all the runs."""
    content = pl.concat(
        batch.select("item", content=canonical(without_trailing_zeros(batch[column])).hash())
        for run in runs
        for batch in run.batches()
    )
    return content.n_unique() == content["item"].n_unique()


def _identify_by_input(run: Run, *, bare: bool = False) -> Run:
    """Give a run ids from its inputs; if `bare`, from what is left without the prompt template."""
    template = _measure_template(run) if bare else (0, 0)
    parts = [
        (hash_ids(_cut_template(batch["input"], *template)), batch["expected"])
        for batch in run.batches()
    ]
    ids = split_by_detail(pl.concat(ids for ids, _ in parts), pl.concat(text for _, text in parts))
    info = replace(run.info, settings={**run.info.settings, IDS: FROM_INPUT})
    return replace(run, info=info, trials=run.trials.with_columns(ids, number_repeats(ids)))


def _seems_to_agree(first: Run, second: Run) -> bool:
    """Check cheaply that two runs' ids have the same inputs, which settles the usual cases."""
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
        batch.select("item", input=_cut_template(batch["input"], *template))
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


def _cut_template(inputs: pl.Series, start: int, end: int) -> pl.Series:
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
            place=_name_sources([first, second]),
            fix="use the same ids in all versions; if the ids are right, add --column category=",
        )


def _name_sources(runs: Sequence[Run]) -> str:
    return " and ".join(dict.fromkeys(run.info.source or run.label for run in runs))
