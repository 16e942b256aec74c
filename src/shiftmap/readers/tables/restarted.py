"""Ids that start again in each category, and so name an item only together with it."""

from collections.abc import Sequence

import polars as pl

from shiftmap.readers.tables.cells import labels
from shiftmap.readers.tables.columns import Roles, plain
from shiftmap.readers.tables.tags import groups_items

# Columns that part a set of items. Others, such as `temperature`, part an item's repeats.
_PARTS = {"category", "subcategory", "subject", "topic", "task", "subset", "dataset", "domain"}
_PARTS |= {"suite", "section", "benchmark", "split", "language", "lang", "locale", "group"}
_PARTS |= {"test_set", "eval_set", "test_suite", "task_name", "dataset_name", "task_type"}


def qualify_restarted_ids(
    frame: pl.DataFrame, ids: pl.Series, roles: Roles, version_column: str | None = None
) -> tuple[pl.Series, list[str]]:
    """Make ids such as `math/1` where a version uses one id in several categories.

    Also gives the columns that this took. Without any, the ids are as they were.
    """
    named = [*roles.of("category"), *(name for name in roles.unused if plain(name) in _PARTS)]
    versions = [frame[version_column]] if version_column else []
    columns = []
    for name in named:
        known = frame[name].is_not_null() & (frame[name] != "")
        keys = [ids, *versions]
        if _count_distinct([*keys, frame[name]], known) == _count_distinct(keys, known):
            continue
        parts = labels(frame[name])
        known = parts.is_not_null()
        if _count_distinct([*keys, parts.str.to_lowercase()], known) == _count_distinct(
            keys, known
        ):
            continue
        if not _are_numbered_repeats(frame, keys, roles):
            ids = qualify(ids, parts)
            columns.append(name)
    return ids, columns


def qualify(ids: pl.Series, parts: pl.Series) -> pl.Series:
    """Put each id's category before it."""
    return (parts + "/" + ids).fill_null(ids).alias("item")


def _are_numbered_repeats(frame: pl.DataFrame, keys: Sequence[pl.Series], roles: Roles) -> bool:
    """Whether a `run` column accounts for every reuse of an id, whatever its category."""
    return any(
        groups_items(frame[name], frame.height)
        and _count_distinct([*keys, frame[name]]) == frame.height
        for name in roles.of("repeat")
    )


def _count_distinct(columns: Sequence[pl.Series], among: pl.Series | None = None) -> int:
    hashes = pl.DataFrame({str(index): cells for index, cells in enumerate(columns)}).hash_rows()
    return (hashes if among is None else hashes.filter(among)).n_unique()
