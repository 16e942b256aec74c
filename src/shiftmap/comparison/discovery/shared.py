"""What both versions share of each item. Groups are made from this alone, never from outcomes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from shiftmap.comparison.discovery.findings import GroupKind
from shiftmap.comparison.paired_scores import PairedScores, RunScores
from shiftmap.core.direction import word_set
from shiftmap.core.schema import tag_column
from shiftmap.readers.baseline import is_version_mark
from shiftmap.readers.columns import is_score, normalize_name, split_side
from shiftmap.report.evidence import has_context
from shiftmap.stats.scan import Memberships
from shiftmap.stats.tally import Booleans, Integers

# Scripts with no spaces between words. Each of their letters is a token.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
LETTER = rf"[\w--{UNSPACED}]"
TOKEN = rf"{UNSPACED}\p{{M}}*|{LETTER}+|[^\w\s]"

_USER_TURN = r'"role": ?"user"'
_MOST_COLUMNS = 50
# A table gives both versions each of its columns, so only the name tells what a model made.
_OUTCOME_WORDS = word_set(
    "output outputs response completion generation generated prediction predicted pred actual"
    " reply answer extracted parsed reasoning rationale explanation judge judged judgement judgment"
    " verdict winner win won preferred preference better worse regressed regression improved"
    " improvement changed change delta diff flipped same match matches correct incorrect wrong"
    " right ok pass passed fail failed failure error refused refusal truncated finish latency"
    " duration elapsed cost confidence logprob logprobs perplexity feedback"
)


@dataclass(frozen=True)
class GroupRule:
    """A group in words, and a function that marks its rows in a frame from `read_shared`."""

    description: str
    kind: GroupKind
    mark: Callable[[pl.DataFrame], pl.Series]

    @classmethod
    def of(cls, description: str, kind: GroupKind, holds: pl.Expr) -> "GroupRule":
        return cls(description, kind, lambda shared: shared.select(holds).to_series())


@dataclass(frozen=True)
class GroupFamily:
    """Candidate groups of one sort. Only those that may be reported need a rule."""

    members: Memberships
    make_rule: Callable[[int], GroupRule]

    @classmethod
    def of(cls, marks: Booleans, make_rule: Callable[[int], GroupRule]) -> "GroupFamily":
        """Make it from a row of marks for each group."""
        return cls(Memberships(len(marks), *np.nonzero(marks)), make_rule)


def list_shared_tags(scores: PairedScores, named: Sequence[str]) -> list[str]:
    """List the columns that both versions have, but for slices and what is named as an outcome."""
    a, b = (side.run for side in scores.sides)
    labels = {normalize_name(run.label) for run in (a, b)}

    def is_outcome(tag: str) -> bool:
        words = normalize_name(tag).split("_")
        if split_side(tag)[1] or is_score(tag) or not _OUTCOME_WORDS.isdisjoint(words):
            return True
        is_of_version = any(f"_{label}_" in f"_{'_'.join(words)}_" for label in labels)
        return is_of_version or (len(words) > 1 and is_version_mark(words[-1]))

    scored = {normalize_name(name) for name in (*a.scores, *b.scores)}
    tags = set(a.tags).intersection(b.tags).difference(named)
    tags = {tag for tag in tags if normalize_name(tag) not in scored}
    # A dataset's columns were there before any answer was.
    is_dataset = "dataset" in (a.info.kind, b.info.kind)
    return sorted(tag for tag in tags if is_dataset or not is_outcome(tag))[:_MOST_COLUMNS]


def drop_varying_tags(scores: PairedScores, tags: Sequence[str], units: Integers) -> list[str]:
    """Drop the columns in which any of these units differs between its versions or repeats."""
    if not tags:
        return []
    trials = []
    for side in scores.sides:
        codes = side.groups.of_members()
        rows = np.flatnonzero(np.isin(codes, units, kind="table"))
        cells = (side.run.trials[tag_column(tag)][rows].cast(pl.String) for tag in tags)
        trials.append(pl.DataFrame([pl.Series("unit", codes[rows]), *cells]))
    unit, *columns = pl.concat(trials).get_columns()
    distinct = ((cells.hash() ^ unit.hash()).n_unique() for cells in columns)
    return [tag for tag, count in zip(tags, distinct, strict=True) if count == units.size]


def read_shared(scores: PairedScores, units: Integers, tags: Sequence[str]) -> pl.DataFrame:
    """Read these units' `input`, `expected`, `turns` and tags, as far as the versions agree."""
    (a, rows_a), (b, rows_b) = ((side.run, find_first_rows(side, units)) for side in scores.sides)
    text = a.text_at(rows_a, "input", "expected").cast(pl.String)
    inputs, expected = text["input"], text["expected"]
    # Text on disk is costly to read, and its hashes tell whether B's is the same.
    hashes = [run.text.hash_column("input") for run in (a, b) if run.text and run.has("input")]
    if len(hashes) < 2 or not hashes[0][rows_a].equals(hashes[1][rows_b]):
        other = b.text_at(rows_b, "input", "expected").cast(pl.String)
        inputs = _keep_shared_words(inputs.fill_null(other["input"]), other["input"])
        expected = expected.fill_null(other["expected"])
    # An input may itself be a list of messages.
    turns = inputs.str.count_matches(_USER_TURN).fill_null(0).clip(1)
    if has_context(a) and has_context(b):
        earlier = (
            run.transcript_at(rows, "history")["history"].str.count_matches(_USER_TURN)
            for run, rows in ((a, rows_a), (b, rows_b))
        )
        turns += pl.select(pl.min_horizontal(count.fill_null(0) for count in earlier)).to_series()
    columns = (a.trials[tag_column(tag)][rows_a].cast(pl.String) for tag in tags)
    return pl.DataFrame([inputs.fill_null(""), expected, turns.alias("turns"), *columns])


def find_first_rows(side: RunScores, units: Integers) -> pl.Series:
    if side.groups.codes is None:
        return pl.Series(units, dtype=pl.UInt32)
    return side.groups.pick(pl.int_range(side.groups.codes.size, eager=True))[units].cast(pl.UInt32)


def _keep_shared_words(a: pl.Series, b: pl.Series) -> pl.Series:
    """Take from each of A's inputs the words that B's lacks, as where the prompt was changed."""
    rows = (a != b).fill_null(False).arg_true()
    if rows.is_empty():
        return a
    of_a, of_b = (
        pl.DataFrame({"row": rows, "piece": side[rows].str.extract_all(rf"\s*(?:{TOKEN})")})
        .explode("piece", empty_as_null=False)
        .with_columns(token=pl.col("piece").str.strip_chars_start())
        for side in (a, b)
    )
    kept = of_a.join(of_b, on=["row", "token"], how="semi", maintain_order="left")
    joined = kept.group_by("row").agg(pl.col("piece").str.join("").str.strip_chars_start())
    return a.clone().scatter(rows, "").scatter(joined["row"], joined["piece"])
