"""The keys that tie a blind sheet's rows to the outputs that they show.

A key is a digest of an item's id, then a digest for each output in the order shown. So it names no
version, yet whoever has the outputs can tell the sides, whatever the versions are called by then.
"""

import polars as pl

from shiftmap.core.canonical import canonical, without_trailing_zeros
from shiftmap.core.run import Run
from shiftmap.readers.items import hash_ids
from shiftmap.readers.labels.shown import join_contexts, show_outputs

# A spreadsheet would take some bare digests, such as 12e45, for numbers. So a letter comes first,
# which tells whether the sheet was drawn by scores or evenly.
_BY_SCORES, _EVENLY = "k", "u"
_OUTPUT_DIGITS = 10


def choose_outputs(run: Run, items: pl.Series) -> pl.DataFrame:
    """Give the `digest` of each item's outputs, and the `row`, `repeat` and `output` to show.

    The digest chooses among repeats, so the choice is as good as random and can be made again.
    `digest_in_context` tells apart equal outputs that were given different contexts. They are all
    null for an item that the run did not answer.
    """
    trials = run.trials.select("item", "repeat", "error").with_row_index("row")
    trials = trials.filter(pl.col("item").is_in(items.implode()) & pl.col("error").is_null())
    outputs = show_outputs(run, trials["row"])
    texts = hash_ids(without_trailing_zeros(canonical(outputs)))
    trials = trials.with_columns(output=outputs, text=texts).sort("text", "repeat")
    grouped = trials.group_by("item").agg(pl.col("text").str.join(), "row", "repeat", "output")
    lot = pl.col("digest").str.to_integer(base=16) % pl.col("row").list.len()
    digests = hash_ids(grouped["item"] + grouped["text"]).str.head(_OUTPUT_DIGITS)
    chosen = grouped.with_columns(digest=digests).select(
        "item", "digest", pl.col("row", "repeat", "output").list.get(lot)
    )
    in_context = hash_ids(chosen["digest"] + join_contexts(run, chosen["row"]))
    chosen = chosen.with_columns(digest_in_context=in_context.str.head(_OUTPUT_DIGITS))
    return items.to_frame("item").join(chosen, on="item", how="left", maintain_order="left")


def make_keys(items: pl.Series, digests: pl.Series, *, follows_scores: bool) -> pl.Series:
    """Make the rows' keys from their items, and the lists of the digests of what they show."""
    letter = _BY_SCORES if follows_scores else _EVENLY
    return (letter + hash_ids(items) + "-" + digests.list.join("-")).alias("key")


def unblind(keys: pl.Series, run: Run) -> pl.DataFrame:
    """Find each key's `item`, and the `side` (from 0) and the `repeat` of this run's output.

    The item is '' if the run lacks it, and the `digest` null if the run has no answer to it. The
    side is null then, and also where the row does not show what this run answered.
    """
    parts = keys.str.slice(1).str.split("-")
    known = run.trials["item"].unique()
    items = parts.list.first().replace_strict(hash_ids(known), known, default="")
    shown = choose_outputs(run, items)
    side = pl.coalesce(
        pl.when(parts.list.get(place + 1, null_on_oob=True) == shown[digest]).then(place)
        for digest in ("digest", "digest_in_context")
        for place in range(max(count_sides(keys), 1))
    )
    return shown.with_columns(side=side).select("item", "repeat", "side", "digest")


def holds_keys(cells: pl.Series) -> bool:
    start = rf"^[{_BY_SCORES}{_EVENLY}][0-9a-f]{{16}}-[0-9a-f]{{{_OUTPUT_DIGITS}}}"
    return cells.str.contains(start).any()


def follow_scores(keys: pl.Series) -> bool:
    """Tell whether any of these rows was drawn by what a scorer said of it."""
    return keys.str.starts_with(_BY_SCORES).any()


def count_sides(keys: pl.Series) -> int:
    """Count the most outputs that any of these rows shows."""
    return max(keys.str.count_matches("-"), default=0)
