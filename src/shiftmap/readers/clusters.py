"""Which items are not independent, as they share a document, a conversation or their very input."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.run import Run
from shiftmap.core.schema import tag_column
from shiftmap.readers.columns import find_name, list_names, normalize_name
from shiftmap.readers.items import all_distinct, count_distinct, hash_cells
from shiftmap.readers.tags import names_shared_source

NO_CLUSTERS, BY_INPUT = "none", "input"

# Clusters multiply the variance by at most the size of the average item's cluster. Below this, a
# false "worse" goes from 2.5% to at most 3.1%, so a benchmark's few duplicates keep its figures.
_LEAST_MEAN_SIZE = 1.1
# A `context` or `document` column of shorter values names kinds, unless they look like ids.
_LONG_TEXT = 40


@dataclass(frozen=True, eq=False)
class ClusterKeys:
    """What the trials of one run have in common."""

    column: str
    run: Run
    keys: pl.Series  # for each trial: equal within a cluster, and null for an item on its own

    @property
    def mean_size(self) -> float:
        """The size of the average item's cluster."""
        keys = _first_of_each_item(self.run, self.keys)
        ordered = np.sort(keys.drop_nulls().to_numpy())
        # Counting only the keys that recur is faster, as most do not.
        others = np.unique(ordered[1:][ordered[1:] == ordered[:-1]], return_counts=True)[1]
        return (float(others @ (others + 1)) + keys.len()) / max(keys.len(), 1)


def find_clusters(runs: Sequence[Run], wanted: str | None) -> ClusterKeys | None:
    """Group items as `--cluster` says or else in the coarsest way that any run shows, if any."""
    if wanted is None:
        # A scenario's cases are drawn independently, whatever its slots are called.
        found = (keys for run in runs if run.info.kind != "scenario" for keys in _guess(run))
        coarsest = max(found, key=lambda keys: keys.mean_size, default=None)
        return coarsest if coarsest and coarsest.mean_size >= _LEAST_MEAN_SIZE else None
    if wanted.casefold() == NO_CLUSTERS:
        return None
    for run in runs:
        if tag := find_name(wanted, run.tags):
            return ClusterKeys(tag, run, hash_cells(run.trials[tag_column(tag)]))
    with_input = [run for run in runs if run.has("input")]
    if with_input and wanted.casefold() == BY_INPUT:
        return next(filter(None, map(_find_copies, with_input)), None)
    names = [*(tag for run in runs for tag in run.tags), *[BY_INPUT] * len(with_input), NO_CLUSTERS]
    raise Error(
        f"there is no column {wanted!r} to cluster by",
        code="missing_column",
        found=list_names(dict.fromkeys(names)),
        fix="give --cluster one of these",
    )


def _guess(run: Run) -> Iterator[ClusterKeys]:
    for tag in filter(names_shared_source, run.tags):
        cells = run.trials[tag_column(tag)].cast(pl.String)
        if all_distinct(cells) or not _holds_sources(tag, cells.drop_nulls()):
            continue
        keys, items = hash_cells(cells), run.trials["item"]
        # A session that each repeat has to itself is not something that items share.
        is_of_items = not _has_repeats(run) or count_distinct(items, keys) == count_distinct(items)
        if is_of_items and keys.drop_nulls().n_unique() > 1:
            yield ClusterKeys(tag, run, keys)
    if run.has("input") and (copies := _find_copies(run)):
        yield copies


def _holds_sources(tag: str, cells: pl.Series) -> bool:
    """Tell whether a column has ids, file names or long text, and so is not a category."""
    if re.search(r"_(id|uid|uuid|idx|key|name|title|url|path)$", normalize_name(tag)):
        return True
    is_source = (cells.str.len_bytes() >= _LONG_TEXT) | cells.str.contains(r"\d|\w\.\w")
    return bool(is_source.sum() > cells.len() / 2)


def _find_copies(run: Run) -> ClusterKeys | None:
    """Find the items that ask the very same thing under several ids."""
    inputs = run.text.hash_column("input") if run.text else run.trials["input"].hash()
    hashes, expected = inputs.fill_null(0), pl.zeros(inputs.len(), pl.UInt64, eager=True)
    if run.has("expected"):
        expected = run.text.hash_column("expected") if run.text else run.trials["expected"].hash(1)
    # Copies share their expected value too, which rules most repeated inputs out at once.
    if ClusterKeys(BY_INPUT, run, hashes ^ expected).mean_size < _LEAST_MEAN_SIZE:
        return None
    if (firsts := _first_of_each_item(run, hashes)).min() == firsts.max():
        return None
    category = run.trials.get_column(tag_column("category"), default=None)
    if category is not None and count_distinct(hashes, category) == count_distinct(category):
        return None  # each category has one prompt
    rows = pl.int_range(hashes.len(), eager=True)
    # One question about two documents, or after two conversations, is two questions.
    sources = [tag_column(tag) for tag in run.tags if names_shared_source(tag)]
    asked = run.transcript_at(rows, "history").with_columns(hashes, *run.trials.select(sources))
    inputs = inputs if run.text else hash_cells(run.trials["input"])
    trials = pl.DataFrame({"key": asked.hash_rows(), "input": inputs, "expected": expected})
    # An input that most items have, or that has several right answers, is not all that was asked.
    has_one_answer = pl.col("expected").min() == pl.col("expected").max()
    is_copy = (pl.len() <= trials.height / 2) & has_one_answer
    keys = trials.select(pl.when(is_copy.over("key") & pl.col("input").is_not_null()).then("key"))
    return ClusterKeys(BY_INPUT, run, keys.to_series())


def _has_repeats(run: Run) -> bool:
    return bool(run.trials["repeat"].max())


def _first_of_each_item(run: Run, values: pl.Series) -> pl.Series:
    return values.filter(run.trials["repeat"] == 0) if _has_repeats(run) else values
