"""People's labels from several sources, checked against each other and against the runs."""

from collections.abc import Sequence
from pathlib import PurePath

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.readers.files.source import DEFAULT_LIMITS, ByteSource
from shiftmap.readers.files.table import TextTable
from shiftmap.readers.formats import Folder, Readable, open_and_read, read_table
from shiftmap.readers.labels.frame import LABELS, LabelKind, Labels
from shiftmap.readers.labels.table import LabelTable

_LABELLED = ("item", "pair")


def read_labels(sources: Sequence[Readable], runs: Sequence[Run]) -> Labels:
    """Read files or frames of labels for two or more runs. Blank labels are passed over."""
    tables = [LabelTable(*load_labels(source), runs) for source in sources]
    pair = pl.concat_list("version", "against").list.sort()
    rows = pl.concat(table.read() for table in tables).with_columns(pair=pair)
    kind = _find_kind(rows)
    _refuse_conflicts(rows)
    distinct = rows.unique([*_LABELLED, "trial"], keep="first", maintain_order=True)
    if kind == "winner" and distinct.select(_LABELLED).is_duplicated().any():
        raise Error("an item has winners for several repeats", fix="give one winner for each id")
    merged = distinct.group_by(_LABELLED).agg(pl.exclude("label").first(), pl.col("label").mean())
    notices = dict.fromkeys(notice for table in tables for notice in table.notices)
    frame = merged.select(LABELS.names()).sort(pl.all())
    return Labels(frame, kind, tuple(notices), any(table.follows_scores for table in tables))


def load_labels(source: Readable) -> tuple[TextTable, pl.DataFrame]:
    """Open a table of labels, and read its cells as text."""

    def load(opened: ByteSource | Folder | TextTable) -> tuple[TextTable, pl.DataFrame]:
        if isinstance(opened, Folder):
            raise Error("this is a folder", place=opened.place, fix="name each file of labels")
        if isinstance(opened, ByteSource):
            if opened.head(15).lower() == b"<!doctype html>":
                fix = "open it, press Save labels, and give the file that it saves"
                raise Error("this page does not hold the labels", place=opened.place, fix=fix)
            opened = read_table(opened, Policy(by=("key", "winner", "label_1", "label_2")))
        return opened, opened.load()

    name = None if isinstance(source, str | PurePath) else "labels"
    try:
        return open_and_read(source, name, DEFAULT_LIMITS, load)
    except Error as error:
        if error.code == "empty_file":
            error.fix = "give a filled-in sheet, or a table of id, version, label"
        raise


def _find_kind(rows: pl.DataFrame) -> LabelKind:
    is_winner = pl.col("against").is_not_null()
    is_word = ~pl.col("typed").str.contains(r"\d")
    kinds = pl.when(is_winner).then(pl.lit("winner")).when(is_word).then(pl.lit("pass_fail"))
    # A 0 or a 1 goes as well with pass and fail as with other numbers.
    kinds = kinds.when(~pl.col("label").is_in([0.0, 1.0])).then(pl.lit("number"))
    examples = rows.with_columns(kind=kinds)
    if not rows["against"].count():
        examples = examples.drop_nulls("kind")
    examples = examples.unique("kind", keep="first", maintain_order=True)
    if examples.height > 1:
        raise Error(
            "these labels are of different kinds",
            code="conflicting_labels",
            found=_quote_two(examples),
            fix="give only passes and fails, only grades, or only winners",
        )
    kind: LabelKind = examples["kind"][0] if examples.height else "number"
    return kind


def _refuse_conflicts(rows: pl.DataFrame) -> None:
    key = [*_LABELLED, "trial"]
    distinct = rows.unique([*key, "version", "label"], keep="first", maintain_order=True)
    clashing = distinct.filter(pl.len().over(key) > 1).sort("item", "trial", maintain_order=True)
    if clashing.is_empty():
        return
    first = clashing.row(0, named=True)
    is_same = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).first()) for name in key)
    more = clashing["item"].n_unique() - 1
    raise Error(
        f"the item {first['item'][:80]!r} has conflicting labels"
        + ("" if first["against"] else f" for {first['version']}")
        + (f", and so have {more:,} more" if more else ""),
        code="conflicting_labels",
        found=_quote_two(clashing.filter(is_same)),
        fix="settle on one label, or give the raters' mean as a grade",
    )


def _quote_two(rows: pl.DataFrame) -> str:
    return "; ".join(f"{typed} in {place}" for typed, place in rows["typed", "place"][:2].rows())
