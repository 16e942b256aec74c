"""Groups by the words and phrases of the inputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from shiftmap.comparison.discovery.shared import LETTER, TOKEN, UNSPACED, GroupFamily, GroupRule
from shiftmap.comparison.sections.words import LONGEST_TEXT
from shiftmap.report.wording import excerpt
from shiftmap.stats.paired import MIN_DIFFERING_ITEMS
from shiftmap.stats.scan import Memberships
from shiftmap.stats.tally import Booleans, Integers

# Of a longer input, this much is read at each end: the question is seldom in the middle.
_CHARACTERS_AT_AN_END = 1_500
_MOST_GROUPS = 2_500
# In a script with no spaces, a phrase has up to this many letters. Elsewhere it has two words.
_LONGEST_UNSPACED, _LONGEST_COMPLETED = 4, 12


@dataclass(frozen=True, eq=False)
class InputTokens:
    """The words, signs and unspaced letters of some inputs, in order and in lower case."""

    inputs: int
    vocabulary: pl.Series
    codes: Integers  # each token's place in the vocabulary
    rows: Integers  # each token's input

    @classmethod
    def of(cls, inputs: pl.Series, vocabulary: pl.Series | None = None) -> Self:
        """Split inputs into tokens. Those that a given vocabulary lacks are left out."""
        text, end = pl.col("input"), _CHARACTERS_AT_AN_END
        ends = text.str.head(end) + " " + text.str.tail(end)
        read = pl.when(text.str.len_chars() > 2 * end).then(ends).otherwise(text)
        lists = inputs.to_frame("input").select(
            token=read.str.to_lowercase().str.extract_all(TOKEN)
        )
        tokens = lists.with_row_index("row").explode("token", empty_as_null=False)
        if vocabulary is None:
            vocabulary = tokens["token"].unique(maintain_order=True)
        codes = tokens["token"].cast(pl.Enum(vocabulary), strict=False).to_physical()
        known = tokens.select("row", codes).drop_nulls().cast(pl.Int64)
        return cls(inputs.len(), vocabulary, known["token"].to_numpy(), known["row"].to_numpy())

    @cached_property
    def words(self) -> Memberships:
        """The inputs that have each token of the vocabulary."""
        return self.pair(self.codes, self.rows, self.vocabulary.len())

    @cached_property
    def is_unspaced(self) -> Booleans:
        return self.vocabulary.str.contains(UNSPACED).to_numpy()

    @cached_property
    def is_spaced(self) -> Booleans:
        return self.vocabulary.str.contains(f"^{LETTER}").to_numpy()

    def pair(self, codes: Integers, rows: Integers, size: int) -> Memberships:
        """Pair each code with each input that has it, once."""
        pairs = np.sort(codes * self.inputs + rows)
        return Memberships(size, *np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], self.inputs))

    def make_rule(self, codes: Integers) -> GroupRule:
        """Make the rule for the inputs that have these tokens one after another."""
        if self.is_unspaced[codes].all():
            codes = self._complete(codes)
        tokens, spaced = self.vocabulary[codes].to_list(), self.is_spaced[codes]
        gaps = ["", *(" " if both else "" for both in spaced[1:] & spaced[:-1])]
        written = "".join(gap + token for gap, token in zip(gaps, tokens, strict=True))
        pattern = r"\s*".join(map(pl.escape_regex, tokens))
        before, after = (rf"(?:^|$|[^{LETTER}])" if spaced[end] else "" for end in (0, -1))
        holds = pl.col("input").str.to_lowercase().str.contains(before + pattern + after)
        is_word = self.is_unspaced[codes].all() or (codes.size == 1 and spaced[0])
        description = f'inputs with "{excerpt(written, LONGEST_TEXT)}"'
        return GroupRule.of(description, "word" if is_word else "phrase", holds)

    def _complete(self, codes: Integers) -> Integers:
        """Add the unspaced letters that always stand around these, to make a whole word."""
        starts = np.flatnonzero(self.codes[: self.codes.size - codes.size + 1] == codes[0])
        for offset, code in enumerate(codes):
            starts = starts[self.codes[starts + offset] == code]
        first, last = 0, codes.size - 1

        def is_always_there(offset: int) -> bool:
            beside = self.codes.take(starts + offset, mode="wrap")
            is_same = (beside == beside[0]).all() and self.is_unspaced[beside[0]]
            rows = self.rows.take(starts + offset, mode="wrap")
            return bool(is_same and (rows == self.rows[starts]).all())

        while last - first < _LONGEST_COMPLETED and is_always_there(first - 1):
            first -= 1
        while last - first < _LONGEST_COMPLETED and is_always_there(last + 1):
            last += 1
        return self.codes[starts[0] + first : starts[0] + last + 1]


def find_word_groups(tokens: InputTokens, changed: Booleans) -> GroupFamily:
    kept = _choose_groups(tokens.words, changed)
    # Of words that mark the same inputs, the longest tends to say most.
    lengths = tokens.vocabulary.str.len_chars().to_numpy().astype(int)
    kept = kept[np.argsort(-lengths[kept], kind="stable")]
    return GroupFamily(tokens.words.keep(kept), lambda place: tokens.make_rule(kept[[place]]))


def find_phrase_groups(tokens: InputTokens, changed: Booleans) -> GroupFamily:
    """Grow phrases a token at a time, from those parts that enough changed inputs have."""
    is_common = tokens.words.total(changed) >= MIN_DIFFERING_ITEMS
    can_follow = is_common[tokens.codes] & (np.diff(tokens.rows, prepend=-1) == 0)
    starts = np.flatnonzero(is_common[tokens.codes])
    codes = tokens.codes[starts]
    spans: list[tuple[int, int]] = []
    groups, items = [], []
    for length in range(2, _LONGEST_UNSPACED + 1):
        grows = np.append(can_follow, False)[starts + length - 1]
        starts, codes = starts[grows], codes[grows]
        longer = codes * tokens.vocabulary.len() + tokens.codes[starts + length - 1]
        distinct, codes = np.unique(longer, return_inverse=True)
        members = tokens.pair(codes, tokens.rows[starts], distinct.size)
        kept = _choose_groups(members, changed)
        places = np.zeros(distinct.size, dtype=int)
        places[codes] = starts
        members = members.keep(kept)
        groups.append(members.groups + len(spans))
        items.append(members.items)
        spans += [(start, start + length) for start in places[kept]]
        can_follow &= tokens.is_unspaced[tokens.codes]
        grows = tokens.is_unspaced[tokens.codes[starts]]
        starts, codes = starts[grows], codes[grows]
    return GroupFamily(
        Memberships(len(spans), np.concatenate(groups), np.concatenate(items)),
        lambda place: tokens.make_rule(tokens.codes[slice(*spans[place])]),
    )


def _choose_groups(members: Memberships, changed: Booleans) -> Integers:
    """Choose the groups that have the most changed items, but not those that have every item."""
    counts = members.total(changed) * (members.total(np.ones_like(changed)) < changed.size)
    enough = np.flatnonzero(counts >= MIN_DIFFERING_ITEMS)
    return enough[np.argsort(-counts[enough], kind="stable")[:_MOST_GROUPS]]
