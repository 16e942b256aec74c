"""A log's metadata as tags, and which of them to slice by unasked."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.readers.tables.cells import as_text, text_series
from shiftmap.readers.tables.columns import find, listed, plain
from shiftmap.readers.tables.tags import groups_items

# Metadata with one of these words in its key names an item or gives its answer away.
_NOT_A_GROUP = {"id", "ids", "uid", "uuid", "idx", "index", "hash", "answer", "target", "gold"}
_NOT_A_GROUP |= {"label", "expected", "solution", "question", "prompt", "input", "score"}
_LONGEST_TAG = 200


def read_tags(
    metadata: Sequence[Mapping[str, Any]], policy: Policy, place: str
) -> dict[str, pl.Series]:
    keys = Counter(key for fields in metadata for key in fields if not key.startswith("_"))
    tags = {}
    for key, _ in keys.most_common(100):
        values = [fields.get(key) for fields in metadata]
        cells = text_series(
            key, (None if isinstance(v, dict) else as_text(v) or None for v in values)
        )
        if cells.count() and (
            find(key, policy.by) or (cells.str.len_chars() <= _LONGEST_TAG).all()
        ):
            tags[key] = cells
    if wanted := (policy.columns or {}).get("category"):
        if (name := find(wanted, tags)) is None:
            raise Error(f"there is no metadata {wanted!r}", place=place, found=listed(tags))
        tags["category"] = tags.pop(name)
    return tags


def find_slices(tags: Mapping[str, pl.Series], items: pl.Series) -> tuple[str, ...]:
    """The tags that group items, each grouping once."""
    count = items.n_unique()
    groupings: dict[tuple[int, ...], str] = {}
    for name in sorted(tags, key=lambda name: (name != "category", name != "task")):
        cells = tags[name]
        is_measurement = cells.str.contains(r"^-?\d+\.\d{3}").any()
        is_group = groups_items(cells, count) and _NOT_A_GROUP.isdisjoint(plain(name).split("_"))
        if name == "category" or (is_group and not is_measurement):
            first_rows = cells.to_frame("tag").select(pl.row_index().first().over("tag"))
            groupings.setdefault(tuple(first_rows.to_series()), name)
    return tuple(groupings.values())
