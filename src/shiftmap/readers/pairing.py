"""Making sure that equal ids in two runs are the same item, where a position stood in for a name."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.run import Notice, Run
from shiftmap.readers.assemble import FROM_INPUT, FROM_POSITION, IDS
from shiftmap.readers.items import canonical, hashed, repeats, told_apart


def aligned(runs: Sequence[Run]) -> list[Run]:
    """The runs, with new ids from their inputs if their own ids cannot be trusted to match."""
    origins = {run.info.settings.get(IDS) for run in runs}
    if len(runs) < 2 or origins in ({None}, {FROM_INPUT}):
        return list(runs)
    if all(run.has("input") for run in runs):
        if _agree(runs, "input") and (FROM_INPUT not in origins or _share_items(runs)):
            return list(runs)
        message = "The runs' ids do not name the same items, so items are matched by their input."
        return [_noted(_by_input(run), "matched_by_input", message) for run in runs]
    same_size = len({run.trials["item"].n_unique() for run in runs}) == 1
    if origins == {FROM_POSITION} and same_size and all(run.has("expected") for run in runs):
        if _agree(runs, "expected"):
            message = (
                "There are no ids or inputs, so rows are matched by their order;"
                " their expected values agree."
            )
            return [_noted(run, "matched_by_position", message) for run in runs]
    raise Error(
        "these runs have no ids or inputs in common to match their rows by",
        code="missing_id",
        place=" and ".join(dict.fromkeys(run.info.source or run.label for run in runs)),
        fix="add an id column to each, name it with --column id=NAME, or put both in one table",
    )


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


def _by_input(run: Run) -> Run:
    parts = [(hashed(batch["input"]), batch["expected"]) for batch in run.batches()]
    ids = told_apart(pl.concat(ids for ids, _ in parts), pl.concat(text for _, text in parts))
    info = replace(run.info, settings={**run.info.settings, IDS: FROM_INPUT})
    return replace(run, info=info, trials=run.trials.with_columns(ids, repeats(ids)))


def _noted(run: Run, code: str, message: str) -> Run:
    return replace(run, info=replace(run.info, notices=(*run.info.notices, Notice(code, message))))
