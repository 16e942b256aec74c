"""A run: one version's trials, their scores and their source; and the plan that it follows."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

import polars as pl

from shiftmap.core.schema import KEY, TEXT, TRANSCRIPT, TRIALS, tag_names, with_missing

if TYPE_CHECKING:
    from shiftmap.core.messages import Message

RunKind = Literal["imported", "dataset", "scenario", "evaluation"]
# "running" is also what a killed run stays; "stopped_early" ended on purpose, at a verdict.
RunStatus = Literal["running", "stopped_early", "finished"]

# Scoring copies text several times over; batches keep those copies small whatever the run's size.
BATCH_ROWS = 125_000
# Each batch pays for compiling every pattern that it needs, which a smaller one would not repay.
_FEWEST_BATCH_ROWS = 10_000


@dataclass(frozen=True)
class Notice:
    """A warning: a stable code for programs and a sentence for people."""

    code: str
    message: str


@dataclass(frozen=True)
class AnswerColumn:
    """What `auto` took a whole column of expected values to be."""

    # The share of items of each kind in `answers.auto.KINDS`, the commonest first.
    kinds: Mapping[str, float] = field(default_factory=dict)
    # For a closed set, each expected value as written and the `answer` that is right for it.
    labels: Mapping[str, str] = field(default_factory=dict)
    # The kind of every row, where the user or the column as a whole decides that.
    fixed_kind: str | None = None
    # The label that each expected value of that kind is, and the sets that those labels are among.
    label_of: Mapping[str, str] = field(default_factory=dict)
    label_sets: Sequence[Sequence[str]] = ()
    # The `expected` values that were read to decide this, with what `read_expected` gave for each.
    known: pl.DataFrame | None = field(default=None, compare=False, repr=False)

    @property
    def has_classes(self) -> bool:
        return bool(self.labels) and "choice" not in self.kinds

    @property
    def has_fields(self) -> bool:
        return "json" in self.kinds


@dataclass(frozen=True)
class Provenance:
    """Where a run came from, what it asked, and how to read it."""

    label: str
    kind: RunKind = "imported"
    source: str | None = None  # the file, dataset or spec
    # In the store
    id: int | None = None
    project: str | None = None
    version: str | None = None
    status: RunStatus = "finished"
    created_at: datetime | None = None
    fingerprint: str | None = None  # of all that decides the answers; equal ones may resume
    planned_calls: int | None = None
    # What was asked, and of whom
    target: str | None = None
    simulated: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON values, never a secret
    prompt: str | None = None
    system: str | None = None
    spec: str | None = None  # a scenario's text, or how a run was tested for stopping early
    commit: str | None = None
    # How to read it
    scorer: str | None = None  # the key in `Run.scores` to use when the user names none
    slice_by: tuple[str, ...] = ()  # the tags to slice by unasked
    notices: tuple[Notice, ...] = ()
    # None of these is stored
    answers: AnswerColumn | None = field(default=None, compare=False)  # if `auto` scored it
    baseline_reason: str | None = field(default=None, compare=False)  # why it was put first
    read_from: str | None = field(default=None, compare=False)  # equal for one source, read twice


@dataclass(frozen=True)
class ScorerKey:
    """What stored scores are filed under. They are comparable only when both parts are equal."""

    name: str
    definition: str = ""  # all that decides a score: options, a judge, a hash of the code

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.name, self.definition]).encode()).hexdigest()


class TextOnDisk(Protocol):
    """The `TEXT` columns of a file too large for memory, for the same rows in the same order."""

    @property
    def names(self) -> Sequence[str]: ...

    def batches(self) -> Iterator[pl.DataFrame]: ...

    def at(self, rows: pl.Series, names: Sequence[str] = TEXT) -> pl.DataFrame: ...

    def hash_column(self, name: str) -> pl.Series:
        """Give a number for each row's `input` or `expected`, without reading the file.

        It is null for an input that is blank, or only says that there is none.
        """


class TranscriptSource(Protocol):
    """Where a run's `TRANSCRIPT` columns stay until they are needed."""

    def read(self, keys: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        """Give the named columns of the trials with these `KEY`s, in the same order."""

    def has_calls(self) -> bool:
        """Tell whether any reply calls a tool."""


@dataclass(frozen=True, eq=False)
class Run:
    """One version's trials (`schema.TRIALS` and tags) and, by scorer, their `schema.SCORES`.

    Where `text` is set, `trials` lacks those columns. `batches` and `text_at` serve both cases.
    """

    info: Provenance
    trials: pl.DataFrame
    scores: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    text: TextOnDisk | None = None
    # What scoring noted of text on disk, so that analysis need not read the file again.
    noted: pl.DataFrame | None = None
    transcripts: TranscriptSource | None = None  # None when `trials` holds all there is

    @property
    def label(self) -> str:
        return self.info.label

    @cached_property
    def tags(self) -> list[str]:
        return tag_names(self.trials)

    def has(self, column: str) -> bool:
        return column in self.trials.columns or (
            self.text is not None and column in self.text.names
        )

    def batches(self) -> Iterator[pl.DataFrame]:
        """Give the trials in order, a part at a time, each with all the `TEXT` columns."""
        if self.text is None:
            share = max(math.ceil(len(self.trials) / pl.thread_pool_size()), _FEWEST_BATCH_ROWS)
            for batch in self.trials.iter_slices(min(share, BATCH_ROWS)):
                yield with_missing(batch, TRIALS, *TEXT)
            return
        start = 0
        for text in self.text.batches():
            batch = self.trials.slice(start, text.height).hstack(text)
            yield with_missing(batch, TRIALS, *TEXT)
            start += text.height

    def text_at(self, rows: pl.Series, *names: str) -> pl.DataFrame:
        """Read the `TEXT` columns (all, or the named ones) of these row numbers, in that order."""
        names = names or TEXT
        if self.text is None:
            text = self.trials.select("item", *filter(self.has, names))[rows]
        else:
            text = self.text.at(rows, names)
        return with_missing(text, TRIALS, *names).select(names)

    def transcript_at(self, rows: pl.Series, *names: str) -> pl.DataFrame:
        """Read the `TRANSCRIPT` columns (all, or the named ones) of these row numbers."""
        names = names or tuple(TRANSCRIPT)
        if self.transcripts is None or all(map(self.has, names)):
            held = self.trials.select("item", *filter(self.has, names))
            return with_missing(held[rows], TRANSCRIPT).select(names)
        return self.transcripts.read(self.trials.select(KEY)[rows], names)

    def conversations(self, rows: Sequence[int] | pl.Series) -> "list[list[Message]]":
        """Read all the messages of these row numbers, from the system prompt to the reply."""
        from shiftmap.core.messages import list_messages  # comparing a CSV file needs no msgspec

        rows = pl.Series(rows, dtype=pl.UInt32)
        trials = self.text_at(rows).hstack(self.transcript_at(rows))
        return [list_messages(trial) for trial in trials.iter_rows(named=True)]

    def where(self, chosen: pl.Series) -> "Run":
        """Keep the trials that a mask chooses, with their scores."""
        trials = self.trials.filter(chosen)
        if self.text is not None:
            trials = trials.hstack(self.text.at(chosen.arg_true()))
        scores = {name: frame.filter(chosen) for name, frame in self.scores.items()}
        return Run(self.info, trials, scores, transcripts=self.transcripts)

    def with_notices(self, *notices: Notice) -> "Run":
        return replace(self, info=replace(self.info, notices=(*self.info.notices, *notices)))

    def __repr__(self) -> str:
        return f"Run({self.label!r}, {self.trials.height} trials, scorers={list(self.scores)})"


# Beside any tags. `input` is the last user message; `history` is the turns before it, as JSON.
PLANNED = pl.Schema(
    {
        "item": pl.String(),
        "variant": pl.String(),
        "repeat": pl.UInt32(),
        "input": pl.String(),
        "expected": pl.String(),
        "system": pl.String(),
        "history": pl.String(),
        "tools": pl.String(),
    }
)


@dataclass(frozen=True, eq=False)
class Plan:
    """What is to be asked of one target."""

    info: Provenance  # what is asked; the runner adds of whom, and when
    trials: pl.DataFrame
    # Given one target's trials from `trials`, the second round to ask of it.
    follow_up: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    most_follow_ups: int = 0
    schema: Mapping[str, Any] | None = None
    # A dataset's own names for the columns that became `item`, `input` and `expected`.
    renamed: Mapping[str, str] = field(default_factory=dict)

    @property
    def most_calls(self) -> int:
        return self.trials.height + self.most_follow_ups


def repeat_prompts(prompts: pl.DataFrame, times: int, start: int = 0) -> pl.DataFrame:
    """Give each prompt this many rows, numbered in `repeat` from `start`."""
    repeats = pl.int_range(start, start + times, dtype=pl.UInt32, eager=True).to_frame("repeat")
    return prompts.join(repeats, how="cross", maintain_order="left_right")
