"""Evidence packed into a page: a light index, and the text in chunks that are opened on demand."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from shiftmap.answers.kinds.spans import locate_answers
from shiftmap.core.parallel import in_threads
from shiftmap.report.blocks import Key
from shiftmap.report.evidence import Evidence, list_repeats
from shiftmap.report.wording import count, excerpt


@dataclass(frozen=True)
class PageRoom:
    """The most evidence that a page may hold."""

    items: int
    size: int  # of the packed index and text, in bytes


FILE_ROOM = PageRoom(items=100_000, size=22_000_000)
# A notebook keeps every output in its own file, and Jupyter throttles large ones.
NOTEBOOK_ROOM = PageRoom(items=5_000, size=1_500_000)

_LONGEST_TEXT = 200_000
_LONGEST_ID = 2_000
_CHUNK_BYTES = 250_000
# Text that packs very well must still fit in a browser's memory when it is searched or saved.
_MOST_UNPACKED_RATIO = 10
_FIRST_BATCH = 2_000
_FIRST_PAGE = 50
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


def pack(evidence: Evidence, key: Key, room: PageRoom) -> Packed:
    """Compress as much of the evidence as fits, and say what is left out."""
    index = evidence.index
    mixes = _hash_facets(evidence)
    wanted = _rank_rows(mixes, room.items)
    while True:
        kept = wanted.sort()
        rest = mixes.filter(pl.repeat(True, index.height, eager=True).scatter(kept, False))
        packed_index = _compress(_encode_index(evidence, key, kept, rest))
        if len(packed_index) <= room.size // 2 or wanted.len() == 1:
            break
        wanted = wanted.head(wanted.len() // 2)

    chunks = list(_pack_text(evidence, wanted, room.size - len(packed_index)))
    with_text = wanted.head(sum(rows for rows, _ in chunks))
    places = {
        "rows": kept.search_sorted(with_text).to_list(),
        "sizes": [rows for rows, _ in chunks],
    }
    omissions = []
    if kept.len() < index.height:
        omissions.append(
            f"To stay quick to open, this page lists {kept.len():,} of the {index.height:,} items."
            f" It leaves out {_describe_rows(evidence, rest['row'])}."
        )
    if with_text.len() < kept.len():
        bare = _describe_rows(evidence, wanted.slice(with_text.len()))
        omissions.append(
            f"To stay small, it has the text of {count(with_text.len(), 'item')}. It lists {bare}"
            " without their inputs and outputs."
        )
    return Packed(
        f"{packed_index} {_compress(json.dumps(places))}",
        [chunk for _, chunk in chunks],
        index.height,
        omissions,
    )


def _hash_facets(evidence: Evidence) -> pl.DataFrame:
    """Each `row` number with its `mix` of facets, which is all that a link can tell apart."""
    columns = [
        pl.zeros(evidence.index.height, eager=True),
        *map(evidence.index.get_column, evidence.facets),
    ]
    facets = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
    return facets.hash_rows().to_frame("mix").with_row_index("row")


def _rank_rows(mixes: pl.DataFrame, most: int) -> pl.Series:
    """Row numbers: the first page, a few examples of each mix, then the rest in their order."""
    ranked = mixes.with_columns(rank=pl.int_range(pl.len()).over("mix"))
    examples = ranked.filter(pl.col("rank") < _EXAMPLES).bottom_k(most // 10, by=["rank", "row"])
    parts = [mixes["row"][:_FIRST_PAGE], examples["row"].sort(), mixes["row"][:most]]
    return pl.concat(parts).unique(maintain_order=True)[:most]


def _encode_index(evidence: Evidence, key: Key, kept: pl.Series, rest: pl.DataFrame) -> str:
    """Columns for the kept rows, then for one row of each mix that stands in for the rest."""
    stand_ins = rest.group_by("mix", maintain_order=True).agg(pl.first("row"), pl.len())
    if stand_ins.height > kept.len():
        stand_ins = stand_ins.clear()
    listed = evidence.index[pl.concat([kept, stand_ins["row"]])]
    head = {
        "labels": list(evidence.labels),
        "facets": list(evidence.facets),
        "tags": list(evidence.tags),
        "labelFacet": evidence.label_facet,
        "listed": kept.len(),
        "standIns": stand_ins["len"].to_list(),
        "implied": list(key.implied),
        "titles": dict(key.titles),
        "badges": [[facet, list(tones.items())] for facet, tones in key.badges.items()],
        "scores": [[score, cell.text, cell.tone] for score, cell in key.scores.items()],
    }
    return f"[{json.dumps(head)},{','.join(map(_encode_column, listed))}]"


def _encode_column(column: pl.Series) -> str:
    """Numbers and ids as they are; other text as its distinct values and a code for each row."""
    # Polars would read a name such as "^a$" as a pattern.
    name, column = column.name, column.alias("")
    if column.dtype.is_numeric():
        parts = {"cells": column}
    elif name == "id":
        parts = {"cells": column.str.head(_LONGEST_ID)}
    else:
        text = column.cast(pl.String)
        values = text.drop_nulls().unique(maintain_order=True)
        parts = {"values": values, "codes": text.cast(pl.Enum(values)).to_physical()}
    lists = {kind: part.implode() for kind, part in parts.items()}
    return pl.DataFrame({"name": [name], **lists}).write_ndjson()


def _pack_text(evidence: Evidence, rows: pl.Series, size: int) -> Iterator[tuple[int, str]]:
    """The text of as many of these rows as fit: each chunk with its number of rows."""

    def compress(lines: pl.Series) -> tuple[int, int, str]:
        text = f"[{lines.str.join(',').item()}]"
        return lines.len(), len(text), _compress(text)

    done, used, batch = 0, 0, _FIRST_BATCH
    while done < rows.len():
        lines = _encode_rows(_with_spans(evidence.fetch(rows.slice(done, batch)), evidence))
        lengths = lines.str.len_bytes().cast(pl.Int64)
        sizes = ((lengths.cum_sum() - lengths) // _CHUNK_BYTES).rle().struct.field("len")
        parts = (
            lines.slice(end - length, length)
            for end, length in zip(sizes.cum_sum(), sizes, strict=True)
        )
        for length, unpacked, chunk in in_threads(compress, parts):
            used += max(len(chunk), unpacked // _MOST_UNPACKED_RATIO)
            if used > size:
                return
            done += length
            yield length, chunk
        # Each fetch may read the source again, so ask for a little more than is likely to fit.
        batch = max(_FIRST_BATCH, int(1.1 * done * (size - used) / used))


def _with_spans(details: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """Add for each side where every repeat's answer was read, in characters."""

    def locate(side: str) -> pl.Series:
        repeats = list_repeats(details, side)
        # An output that is cut for the page has lost its offsets.
        texts = repeats.drop("item").with_columns(
            pl.when(pl.col("output").str.len_chars() <= _LONGEST_TEXT).then("output")
        )
        spans = repeats.select("item", locate_answers(texts, evidence.reader))
        by_item = spans.group_by("item", maintain_order=True).agg("span")["span"]
        return by_item.alias(f"spans_{side}")

    return details.with_columns(*in_threads(locate, evidence.sides))


def _encode_rows(details: pl.DataFrame) -> pl.Series:
    """Each row as JSON."""

    def encode(frame: pl.DataFrame) -> pl.Series:
        return frame.to_struct().struct.json_encode()

    def cut(text: pl.Expr) -> pl.Expr:
        half, over = _LONGEST_TEXT // 2, text.str.len_chars().cast(pl.Int64) - _LONGEST_TEXT
        gap = pl.format("\n[… {} characters left out of this page …]\n", over)
        return (
            pl.when(over > 0).then(text.str.head(half) + gap + text.str.tail(half)).otherwise(text)
        )

    lines = encode(details)
    if not (lines.str.len_bytes() > _LONGEST_TEXT).any():
        return lines
    lists = pl.col(pl.List(pl.String)).list.eval(cut(pl.element()))
    names = [column.name for column in details if column.dtype == pl.String]
    texts = (cut(pl.col(name)).alias(name) for name in names)
    return encode(details.with_columns(lists, *texts))


def _compress(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=3, mtime=0)).decode()


def _describe_rows(evidence: Evidence, rows: pl.Series) -> str:
    """How many rows these are, and of what sort, by the first facet that has few values."""
    amount = count(rows.len(), "item")
    for facet in evidence.facets:
        values = evidence.index.get_column(facet).alias("value")
        if 1 < values.n_unique() <= _MOST_NAMED_VALUES:
            counts = values.gather(rows).value_counts().sort("count", "value")
            parts = [
                f"{items:,} {excerpt(value or 'none', 40)}"
                for value, items in counts.reverse().rows()
            ]
            return f"{amount} ({facet}: {', '.join(parts)})"
    return amount
