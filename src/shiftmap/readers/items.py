"""Which item a row belongs to, and which repeat of it the row is."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import blake2b

import polars as pl

from shiftmap.core.canonical import canonical, composed
from shiftmap.core.errors import Error
from shiftmap.core.text import is_blank
from shiftmap.readers.cells import trim, unify_spellings
from shiftmap.readers.columns import Roles, normalize_name
from shiftmap.readers.files.table import ROW, TextTable
from shiftmap.readers.tags import groups_items, names_shared_source

# From here on, sorting hashes in NumPy is quicker than a hash table, its import included.
_MANY_IDS = 200_000

# Columns that part a set of items. Others, such as `temperature`, part an item's repeats.
_PARTS = {"category", "subcategory", "subject", "topic", "task", "subset", "dataset", "domain"}
_PARTS |= {"suite", "section", "benchmark", "split", "language", "lang", "locale", "group"}
_PARTS |= {"test_set", "eval_set", "test_suite", "task_name", "dataset_name", "task_type"}
_PLACEHOLDER = r"(?i)^[\W_]*(n/?a|nan|none|null|unknown|todo|tbd|redacted|placeholder)?[\W_]*$"


def hash_ids(texts: pl.Series) -> pl.Series:
    """Make an id of each text. Ids are stored, so this hash must never change; Polars' own may."""
    digests: Iterable[str] = (
        blake2b(text, digest_size=8).hexdigest() for text in canonical(texts).cast(pl.Binary)
    )
    return pl.Series("item", list(digests), dtype=pl.String)


def read_id_column(frame: pl.DataFrame, column: str, table: TextTable) -> pl.Series:
    """Read the ids that a table gives its rows, none of which may be blank."""
    ids = composed(trim(frame[column])).alias("item")
    if ids.has_nulls():
        raise Error(
            f"the {column!r} cell is blank",
            code="missing_id",
            place=table.at(frame[ROW].filter(ids.is_null())[0]),
            fix="give the row an id or delete it; --column id= matches rows by input instead",
        )
    # pandas writes whole numbers this way from any column that once had a gap.
    if ids[0].endswith(".0") and ids.str.contains(r"^\d+\.0$").all():
        return ids.str.strip_suffix(".0")
    return ids


def release_shared_id(frame: pl.DataFrame, roles: Roles) -> Roles:
    """Take away the role of id from a column such as `doc_id`, if each has several questions."""
    name, question = roles.get("id"), roles.get("input", "_a")
    if not (name and question and names_shared_source(name)) or "id" in roles.chosen:
        return roles
    # An id may start again in each part, and its input may differ between versions.
    parts = [column for column in roles.names if normalize_name(column) in _PARTS]
    scope = [name, *parts, *roles.of("category"), *roles.candidates.get("version", ())]
    keys = [frame[column] for column in scope]
    asked = canonical(frame[question])
    # Ids are then made of the questions, so each must belong to one document.
    is_shared = count_distinct(asked, frame[name]) > count_distinct(asked)
    if is_shared or count_distinct(*keys, asked) == count_distinct(*keys):
        return roles
    return replace(roles, candidates={**roles.candidates, "id": ()})


def split_by_detail(ids: pl.Series, detail: pl.Series) -> pl.Series:
    """Give rows that share an id but differ in `detail` ids of their own: they are not repeats."""
    if all_distinct(ids):
        return ids
    frame = pl.DataFrame({"item": ids, "detail": canonical(detail)})
    rows = frame.select(pl.col("detail").n_unique().over("item") > 1).to_series().arg_true()
    return ids.clone().scatter(rows, hash_ids(ids[rows] + "\n" + frame["detail"][rows]))


def qualify_restarted_ids(
    frame: pl.DataFrame, ids: pl.Series, roles: Roles, version_column: str | None = None
) -> tuple[pl.Series, list[str]]:
    """Make ids such as `math/1` where a version uses one id in several categories.

    Also gives the columns that this took. Without any, the ids are as they were.
    """
    spare = [name for name in roles.unused if normalize_name(name) in _PARTS]
    versions = [frame[version_column]] if version_column else []

    def splits_ids(parts: pl.Series) -> bool:
        known = ~is_blank(parts)
        keys = [cells if known.all() else cells.filter(known) for cells in (ids, *versions, parts)]
        return count_distinct(*keys) > count_distinct(*keys[:-1])

    columns = []
    for name in [*roles.of("category"), *spare]:
        # The first look spares most tables the work of unifying spellings.
        if not splits_ids(frame[name]):
            continue
        parts = unify_spellings(frame[name])
        is_restarted = splits_ids(parts.str.to_lowercase())
        if is_restarted and not _are_numbered_repeats(frame, [ids, *versions], roles):
            ids = qualify_ids(ids, parts)
            columns.append(name)
    return ids, columns


def qualify_ids(ids: pl.Series, parts: pl.Series) -> pl.Series:
    """Put each id's category before it."""
    return (parts + "/" + ids).fill_null(ids).alias("item")


def _are_numbered_repeats(frame: pl.DataFrame, keys: Sequence[pl.Series], roles: Roles) -> bool:
    """Whether a `run` column accounts for every reuse of an id, whatever its category."""
    return any(
        groups_items(frame[name], frame.height)
        and count_distinct(*keys, frame[name]) == frame.height
        for name in roles.of("repeat")
    )


def count_distinct(*columns: pl.Series) -> int:
    """Count the distinct rows of these columns by 64-bit hashes, which all but never collide."""
    frame = pl.DataFrame({str(index): cells for index, cells in enumerate(columns)})
    if frame.height < _MANY_IDS:
        return frame.hash_rows().n_unique()
    row = pl.struct(pl.all()) if frame.width > 1 else pl.first()
    hashes = frame.lazy().select(row.hash()).collect().to_series().to_numpy(writable=True)
    hashes.sort()
    return 1 + int((hashes[1:] != hashes[:-1]).sum())


def all_distinct(ids: pl.Series) -> bool:
    return count_distinct(ids) == len(ids)


def number_repeats(items: pl.Series, order: pl.Series | None = None) -> pl.Series:
    """Number each item's rows from 0: by `order` if there is one, and then as they come."""
    place = pl.int_range(pl.len(), dtype=pl.UInt32)
    if order is None:
        return items.to_frame("item").select(repeat=place.over("item")).to_series()
    frame = pl.DataFrame({"item": items, "order": order})
    # Run 10 comes after run 9.
    keys = [pl.col("order").cast(pl.Float64, strict=False), pl.col("order")]
    ordered = frame.with_row_index().sort(keys, maintain_order=True)
    return ordered.with_columns(repeat=place.over("item")).sort("index")["repeat"]


def find_conflicts(items: pl.Series, digests: pl.Series) -> pl.Series:
    """Mark the rows whose text is not that of their item's first row. Blank agrees with any."""
    frame = pl.DataFrame({"item": items, "text": digests})
    first = pl.col("text").first(ignore_nulls=True).over("item")
    return frame.select((pl.col("text") != first).fill_null(False)).to_series()


def conflict_error(frame: pl.DataFrame, clashing: pl.Series, table: TextTable) -> Error:
    """Make the error for the first row whose id already names another input."""
    item, row = frame.filter(clashing).select("item", ROW).row(0)
    first = frame.filter(pl.col("item") == item)[ROW][0]
    return Error(
        f"the id {item[:80]!r} has a different input here than in row {first}",
        code="conflicting_id",
        place=table.at(row),
        fix="give each input its own id, or match rows by input with --column id= ;"
        " if the rows are two versions, name their column with --column version=NAME",
    )


def hash_cells(cells: pl.Series) -> pl.Series:
    """Hash each cell, with null for one that is blank or only says that there is no value."""
    text = pl.first().cast(pl.String).str.strip_chars()
    key = pl.when(~text.str.contains(_PLACEHOLDER)).then(text.hash())
    return cells.to_frame().select(key).to_series()
