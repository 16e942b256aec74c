"""The columns and metadata that only describe an item, and which of them to slice by unasked."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import polars as pl

from shiftmap.answers.rows import find_first_rows
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.schema import tag_column
from shiftmap.readers.cells import as_text, blank_as_null, text_series, trim, unify_spellings
from shiftmap.readers.columns import Roles, find_name, list_names, normalize_name

# Each slice that is tested unasked takes a little power from the others.
MOST_SLICES = 100

# Metadata with one of these words in its key names an item or gives its answer away.
_NOT_A_GROUP = {"id", "ids", "uid", "uuid", "idx", "index", "hash", "answer", "target", "gold"}
_NOT_A_GROUP |= {"label", "expected", "solution", "question", "prompt", "input", "score"}
_LONGEST_TAG = 200

# What several items can be about. Other ids, as of a run, a model or a category, are not that.
_SHARED_SOURCE = re.compile(
    r"([a-z]+_)?(doc|document|context|passage|paragraph|article|story|paper|conversation|conv"
    r"|dialog|dialogue|chat|thread|session|transcript|episode|ticket|patient|image|video|cluster)"
    r"s?(_(id|uid|uuid|idx|key|name|title|url|path|text))?"
)


def read_table_tags(
    frame: pl.DataFrame,
    roles: Roles,
    spare: Iterable[str],
    policy: Policy,
    parts: Sequence[str] = (),
) -> tuple[dict[str, pl.Series], tuple[str, ...]]:
    """Make tags of the spare columns, the category and those in `--by`, and say which to slice by.

    `parts` are the columns in which ids start again. Those are slices, as the category is.
    """
    asked = _match_typed(roles.names, policy)
    tags = {name: frame[name] for name in (*spare, *asked)}
    slice_by = []
    if column := roles.get("category"):
        name = "category" if "category" in roles.chosen else normalize_name(column)
        if name == normalize_name(column):
            tags.pop(column, None)
        tags[name] = unify_spellings(frame[column])
        if name == "category" or groups_items(frame[column], frame.height):
            slice_by.append(name)
    slice_by += [
        name for name in parts if name != column and groups_items(frame[name], frame.height)
    ]
    return tags, tuple(slice_by)


def read_log_tags(
    metadata: Sequence[Mapping[str, Any]], policy: Policy, place: str
) -> dict[str, pl.Series]:
    """Make tags of the commonest keys in a log's metadata, leaving out most long text."""
    counts = Counter(chain.from_iterable(metadata))
    tags = {}
    for key in [key for key, _ in counts.most_common() if not key.startswith("_")][:100]:
        cells = _write_tag(key, [fields.get(key) for fields in metadata])
        in_criterion = any(f"{{{key}}}" in str(metric) for metric in policy.metric)
        is_named = in_criterion or find_name(key, (*policy.by, policy.cluster or ""))
        is_shared = names_shared_source(key) and cells.drop_nulls().is_duplicated().any()
        if cells.count() and (is_named or is_shared or _is_short(cells)):
            tags[key] = cells
    if wanted := (policy.columns or {}).get("category"):
        if (name := find_name(wanted, tags)) is None:
            raise Error(f"there is no metadata {wanted!r}", place=place, found=list_names(tags))
        tags["category"] = tags.pop(name)
    return tags


def find_log_slices(tags: Mapping[str, pl.Series], items: pl.Series) -> tuple[str, ...]:
    """Find the tags that group items, each grouping once."""
    count = items.n_unique()
    groupings: dict[bytes, str] = {}
    for name in sorted(tags, key=lambda name: (name != "category", name != "task")):
        cells = tags[name]
        is_measurement = cells.str.contains(r"^-?\d+\.\d{3}").any()
        is_group = groups_items(cells, count) and _NOT_A_GROUP.isdisjoint(
            normalize_name(name).split("_")
        )
        if name == "category" or (is_group and not is_measurement and _is_short(cells)):
            groupings.setdefault(find_first_rows(cells).to_numpy().tobytes(), name)
    return tuple(groupings.values())


def name_tag_columns(tags: Mapping[str, pl.Series], policy: Policy) -> dict[str, pl.Series]:
    """Name tags as a run's columns. One that `--by` names is spelt as typed, and is trimmed."""
    typed = _match_typed(tags, policy)
    return {
        tag_column(typed.get(tag, tag)): trim(cells) if tag in typed else cells
        for tag, cells in tags.items()
    }


def name_slices(slice_by: Sequence[str], tags: Collection[str], policy: Policy) -> tuple[str, ...]:
    """Spell the tags to slice by as `name_tag_columns` does."""
    typed = _match_typed(tags, policy)
    return tuple(typed.get(tag, tag) for tag in slice_by)


def check_slices(tags: Sequence[str], policy: Policy, place: str | None) -> None:
    """Raise if `--by` names something that is not among the tags."""
    for name in policy.by:
        if find_name(name, tags) is None:
            raise Error(
                f"there is no column {name!r} to slice by",
                code="missing_column",
                place=place,
                found=list_names(tags) or "no column that describes the items",
                fix="give --by one of these" if tags else "add the column, or leave out --by",
            )


def groups_items(values: pl.Series, items: int) -> bool:
    """Whether a tag sorts items into groups, rather than naming each or being the same for all."""
    return 1 < values.drop_nulls().n_unique() <= min(items / 2, MOST_SLICES)


@lru_cache(maxsize=4096)
def names_shared_source(tag: str) -> bool:
    """Whether a tag's name is that of a document, a conversation or the like, or of its id."""
    return bool(_SHARED_SOURCE.fullmatch(normalize_name(tag)))


def _write_tag(key: str, values: Sequence[Any]) -> pl.Series:
    if not set(map(type, values)) <= {str, type(None)}:
        values = [None if isinstance(value, dict) else as_text(value) for value in values]
    return blank_as_null(text_series(key, values))


def _is_short(cells: pl.Series) -> bool:
    return (cells.str.len_chars() <= _LONGEST_TAG).all()


def _match_typed(names: Collection[str], policy: Policy) -> dict[str, str]:
    """For each of the names that `--by` asks for, how the user typed it."""
    return {name: typed for typed in policy.by if (name := find_name(typed, names))}
