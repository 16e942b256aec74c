"""Evidence packed into a page: a light index, and the text in chunks that are opened on demand."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from shiftmap.core.parallel import in_threads
from shiftmap.report.blocks import Key
from shiftmap.report.evidence import Evidence
from shiftmap.report.wording import count, excerpt


@dataclass(frozen=True)
class Room:
    items: int
    size: int  # of the packed index and text, in bytes


FILE_ROOM = Room(items=100_000, size=22_000_000)
# A notebook keeps every output in its own file, and Jupyter throttles large ones.
NOTEBOOK_ROOM = Room(items=5_000, size=1_500_000)

_LONGEST_TEXT = 200_000
_LONGEST_ID = 2_000
_CHUNK_BYTES = 250_000
# Text that packs very well must still fit in a browser's memory when it is searched or saved.
_MOST_UNPACKED_RATIO = 10
_FIRST_BATCH = 2_000
# So that no number leads to an empty list, each mix of facets keeps this many items if it can.
_EXAMPLES = 25
_MOST_NAMED_VALUES = 8


@dataclass(frozen=True)
class Packed:
    """`index` and each of `chunks` are gzipped JSON in base64, which items.js reads."""

    index: str
    chunks: Sequence[str]
    items: int
    omissions: Sequence[str]


def pack(evidence: Evidence, key: Key, room: Room) -> Packed:
    index = evidence.index
    wanted = _by_priority(index, evidence.facets, room.items)
    while True:
        kept = wanted.sort()
        listed = _index_json(evidence, key, kept)
        packed_index = _squeezed(listed)
        if len(packed_index) <= room.size // 2 or wanted.len() == 1:
            break
        wanted = wanted.head(wanted.len() // 2)

    chunks = list(_chunks(evidence, wanted, room.size - len(packed_index)))
    with_text = wanted.head(sum(rows for rows, _ in chunks))
    places = {"rows": kept.search_sorted(with_text).to_list(), "sizes": [it for it, _ in chunks]}
    omissions = []
    if kept.len() < index.height:
        omissions.append(
            f"To stay quick to open, this page lists {kept.len():,} of the {index.height:,} items."
            f" It leaves out {_described(evidence, _without(index, kept))}."
        )
    if with_text.len() < kept.len():
        bare = _described(evidence, index[wanted.slice(with_text.len())])
        omissions.append(
            f"To stay small, it has the text of {count(with_text.len(), 'item')}. It lists {bare}"
            " without their inputs and outputs."
        )
    return Packed(
        f"{packed_index} {_squeezed(json.dumps(places))}",
        [chunk for _, chunk in chunks],
        index.height,
        omissions,
    )


def _by_priority(index: pl.DataFrame, facets: Sequence[str], most: int) -> pl.Series:
    """Row numbers: a few examples of each mix of facets, then the rest in their own order."""
    rows = np.arange(index.height)
    if facets and index.height > _FIRST_BATCH:
        mixes = index[list(facets)].hash_rows().to_frame("mix")
        ranks = mixes.select(pl.int_range(pl.len()).over("mix")).to_series().to_numpy()
        examples = np.flatnonzero(ranks < _EXAMPLES)
        examples = examples[np.argsort(ranks[examples], kind="stable")][: most // 10]
        rows = np.concatenate([np.sort(examples), np.delete(rows, examples)])
    return pl.Series("row", rows[:most], dtype=pl.UInt32)


def _without(index: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return index.filter(pl.repeat(True, index.height, eager=True).scatter(rows, False))


def _index_json(evidence: Evidence, key: Key, kept: pl.Series) -> str:
    """Columns for the kept rows, then a row for each mix of facets that stands for the rest."""
    index = evidence.index
    listed, stand_ins = index[kept], pl.Series(dtype=pl.UInt32)
    if kept.len() < index.height and evidence.facets:
        rest = _without(index, kept)[list(evidence.facets)]
        mixes = rest.group_by(pl.all(), maintain_order=True).len("\0items")
        if mixes.height <= kept.len():
            stand_ins = mixes.drop_in_place("\0items")
            listed = pl.concat([listed, mixes], how="diagonal")
    head = {
        "labels": list(evidence.labels),
        "facets": list(evidence.facets),
        "listed": kept.len(),
        "standIns": stand_ins.to_list(),
        "titles": dict(key.titles),
        "badges": [[facet, list(tones.items())] for facet, tones in key.badges.items()],
        "scores": [[score, cell.text, cell.tone] for score, cell in key.scores.items()],
    }
    return f"[{json.dumps(head)},{','.join(map(_column_json, listed))}]"


def _column_json(column: pl.Series) -> str:
    """Numbers and ids as they are; other text as its distinct values and a code for each row."""
    if column.dtype.is_numeric():
        parts = {"cells": column}
    elif column.name == "id":
        parts = {"cells": column.str.head(_LONGEST_ID)}
    else:
        text = column.cast(pl.String)
        values = text.drop_nulls().unique(maintain_order=True)
        parts = {"values": values, "codes": text.cast(pl.Enum(values)).to_physical()}
    lists = {name: part.implode() for name, part in parts.items()}
    return pl.DataFrame({"name": [column.name], **lists}).write_ndjson()


def _chunks(evidence: Evidence, rows: pl.Series, size: int) -> Iterator[tuple[int, str]]:
    """The text of as many of these rows as fit: each chunk with its number of rows."""

    def squeezed(lines: pl.Series) -> tuple[int, int, str]:
        text = f"[{lines.str.join(',').item()}]"
        return lines.len(), len(text), _squeezed(text)

    done, used, batch = 0, 0, _FIRST_BATCH
    while done < rows.len():
        lines = _lines(evidence.details(rows.slice(done, batch)))
        lengths = lines.str.len_bytes().cast(pl.Int64)
        sizes = ((lengths.cum_sum() - lengths) // _CHUNK_BYTES).rle().struct.field("len")
        parts = (
            lines.slice(end - length, length)
            for end, length in zip(sizes.cum_sum(), sizes, strict=True)
        )
        for length, unpacked, chunk in in_threads(squeezed, parts):
            used += max(len(chunk), unpacked // _MOST_UNPACKED_RATIO)
            if used > size:
                return
            done += length
            yield length, chunk
        # Each fetch may read the source again, so ask for a little more than is likely to fit.
        batch = max(_FIRST_BATCH, int(1.1 * done * (size - used) / used))


def _lines(details: pl.DataFrame) -> pl.Series:
    """Each row as JSON."""

    def encoded(frame: pl.DataFrame) -> pl.Series:
        return frame.to_struct().struct.json_encode()

    def cut(text: pl.Expr) -> pl.Expr:
        half, over = _LONGEST_TEXT // 2, text.str.len_chars().cast(pl.Int64) - _LONGEST_TEXT
        gap = pl.format("\n[… {} characters left out of this page …]\n", over)
        return (
            pl.when(over > 0).then(text.str.head(half) + gap + text.str.tail(half)).otherwise(text)
        )

    lines = encoded(details)
    if not (lines.str.len_bytes() > _LONGEST_TEXT).any():
        return lines
    lists = pl.col(pl.List(pl.String)).list.eval(cut(pl.element()))
    texts = (cut(pl.col(it.name)).alias(it.name) for it in details if it.dtype == pl.String)
    return encoded(details.with_columns(lists, *texts))


def _squeezed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=3, mtime=0)).decode()


def _described(evidence: Evidence, rows: pl.DataFrame) -> str:
    """How many rows these are, and of what sort, by the first facet that has few values."""
    amount = count(rows.height, "item")
    for facet in evidence.facets:
        if 1 < evidence.index[facet].n_unique() <= _MOST_NAMED_VALUES:
            counts = rows[facet].alias("value").value_counts().sort("count", "value")
            parts = [
                f"{items:,} {excerpt(value or 'none', 40)}"
                for value, items in counts.reverse().rows()
            ]
            return f"{amount} ({facet}: {', '.join(parts)})"
    return amount
