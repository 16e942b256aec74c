"""Making sure that runs from different sources mean the same by an id and a slice."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from shiftmap.core.canonical import canonical
from shiftmap.core.errors import Error
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import tag_column
from shiftmap.readers.assemble import FROM_INPUT, FROM_POSITION, IDS
from shiftmap.readers.renumbered import MATCHED_BY_INPUT, identify_by_input, match_if_renumbered
from shiftmap.readers.tables.restarted import qualify


def aligned(runs: Sequence[Run]) -> list[Run]:
    """The runs, ready to pair: items by what they are, and slices only where all runs agree."""
    fresh = all(run.info.id is None for run in runs)
    one_source = len({run.info.source for run in runs}) == 1
    if len(runs) < 2 or (fresh and one_source and len({run.label for run in runs}) == len(runs)):
        return list(runs)
    return _same_slices(_same_items(runs))


def _same_items(runs: Sequence[Run]) -> list[Run]:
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
    if has_inputs and _share_items(by_input := [identify_by_input(run) for run in runs]):
        return [run.with_notices(MATCHED_BY_INPUT) for run in by_input]
    if origins == {FROM_POSITION} and _answers_line_up(runs):
        message = "Rows are matched by their order, in which their expected values agree."
        return [_noted(run, "matched_by_position", message) for run in runs]
    raise Error(
        "these runs have no ids or inputs in common to match their rows by",
        code="missing_id",
        place=" and ".join(dict.fromkeys(run.info.source or run.label for run in runs)),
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
            run, trials=run.trials.with_columns(qualify(run.trials["item"], run.trials[column]))
        )
        for run, restarted in zip(runs, restarts, strict=True)
    ]
    return list(runs) if _share_items(runs) else qualified


def _answers_line_up(runs: Sequence[Run]) -> bool:
    if len({run.trials["item"].n_unique() for run in runs}) > 1:
        return False
    varied = any(batch["expected"].n_unique() > 1 for batch in runs[0].batches())
    return varied and _share_items(runs) and _agree(runs, "expected")


def _same_slices(runs: list[Run]) -> list[Run]:
    """Without the tags that differ for one item.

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
        pl.DataFrame({"item": batch["item"], "content": canonical(batch[column]).hash()})
        for run in runs
        for batch in run.batches()
    )
    return content.n_unique() == content["item"].n_unique()


def _noted(run: Run, code: str, message: str) -> Run:
    return run.with_notices(Notice(code, message))
