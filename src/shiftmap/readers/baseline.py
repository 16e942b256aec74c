"""Telling from versions' names which of them is the baseline.

The wrong choice turns a fall into a rise. So every front end asks here, whether the names are a
column's values, columns or files.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from os.path import commonprefix
from typing import NamedTuple

from shiftmap.core.errors import Error
from shiftmap.readers.dates import Readings, split_date

# From the surest baseline to the surest candidate: `current` follows `old`, and precedes `new`.
# Words after a bar also occur in models' names, so they count only where nothing else differs.
_STAGES = (
    "baseline control ctrl champion incumbent | a",
    "old older before previous prev prior original orig legacy | pre",
    "prod production deployed existing | live stable release released base",
    "main master trunk",
    "current",
    "",
    "new after candidate cand treatment challenger experiment experimental feature feat pr mr"
    " proposed canary staging updated revised improved finetuned"
    " | b post exp dev develop head branch latest next nightly test variant fix fixed tuned",
    "newer newest",
)
_UNMARKED = _STAGES.index("")
_SURE = {word: stage for stage, row in enumerate(_STAGES) for word in row.split("|")[0].split()}
_ALONE = {word: stage for stage, row in enumerate(_STAGES) for word in row.split() if word != "|"}
# Beside one of these, `base` is a size.
_SIZES = {"tiny", "mini", "small", "medium", "large", "xl", "xxl"}
# A number after or before one of these is a setting or a size, and says nothing of age.
_BEFORE_A_SETTING = {"fp", "bf", "int", "q", "w", "t", "temp", "temperature", "top", "k", "p", "n"}
_BEFORE_A_SETTING |= {"seed", "lr", "rank", "chunk", "size", "batch", "ctx", "context", "tokens"}
_BEFORE_A_SETTING |= {"topk", "shots", "budget", "threshold", "max", "beam", "beams", "alpha"}
_AFTER_A_SETTING = {"b", "m", "k", "x", "bit", "shot", "shots", "tokens", "docs", "chunks"}
_BEFORE_A_VERSION = {"v", "ver", "version", "rev"}
_BEFORE_A_TICKET = {"pr", "mr"}
_PRE_RELEASES = {"rc", "beta"}
_NO_FAMILY = {*_BEFORE_A_VERSION, "o"}  # gpt-4o is of the family of gpt-5
# More words than this are a prompt's text, in which "new" or "before" marks nothing.
_MOST_WORDS = 10

_COMMIT = r"(?<![a-z\d])(?=\d*[a-f])(?=[a-f]*\d)[\da-f]{7,40}(?![a-z\d])"
_WORD = re.compile(r"\d{1,20}(?:[._-]\d{1,20}(?![\da-z]))*|[^\W\d_]+")


class Baseline(NamedTuple):
    position: int
    evidence: str | None  # None if it is only the first


class _Clue(NamedTuple):
    is_in_order: bool
    text: str


@dataclass(frozen=True)
class _Name:
    text: str
    words: list[str]  # without the date
    dates: Readings


def find_baseline(names: Sequence[str], *, fix: str, place: str | None = None) -> Baseline:
    """Pick the first name that no other precedes. Evidence that points both ways is an error."""

    def is_preceded(name: str) -> bool:
        return any(
            {clue.is_in_order for clue in _find_clues(rival, name)} == {True} for rival in names
        )

    position = next((index for index, name in enumerate(names) if not is_preceded(name)), 0)
    evidence = None
    for rival in names:
        clues = _find_clues(names[position], rival)
        if not all(clue.is_in_order for clue in clues):
            raise Error(
                "cannot tell which version is the baseline: "
                + ", but ".join(clue.text for clue in clues),
                code="ambiguous_baseline",
                place=place,
                fix=fix,
            )
        evidence = evidence or next((clue.text for clue in clues), None)
    return Baseline(position, evidence)


def explain_order(first: str, second: str) -> str | None:
    """Say why `first` is the baseline of `second`, if the names show that and nothing against."""
    clues = _find_clues(first, second)
    return clues[0].text if clues and all(clue.is_in_order for clue in clues) else None


def is_version_mark(text: str) -> bool:
    """Whether the text does nothing but name a version, as `prod`, `v10` and `pr-12` do."""
    name = _parse(text)
    letters = {word for word in name.words if not word[0].isdigit()}
    return bool(letters or any(name.dates)) and letters <= {*_ALONE, *_BEFORE_A_VERSION}


def differ_by_version(first: str, second: str) -> bool:
    """Whether two names are alike but for a version's mark, as `logs_old` and `logs_new` are."""
    names = [_parse(text).words for text in (first, second)]
    shared = set(names[0]) & set(names[1]) - _BEFORE_A_VERSION
    return all(is_version_mark(" ".join(w for w in words if w not in shared)) for words in names)


@lru_cache(maxsize=1024)
def _parse(text: str) -> _Name:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[-300:]).casefold()
    rest, dates = split_date(re.sub(_COMMIT, " ", spaced))
    return _Name(text if len(text) <= 60 else f"…{text[-59:]}", _WORD.findall(rest), dates)


def _find_clues(first: str, second: str) -> list[_Clue]:
    if first == second:
        return []
    one, other = _parse(first), _parse(second)
    if max(map(len, _drop_shared_ends(one.words, other.words))) > _MOST_WORDS:
        return []
    clues = [*_compare_numbers(one, other), *_compare_dates(one, other)]
    return [*_compare_words(one, other, is_last_resort=not clues), *clues]


def _drop_shared_ends(one: list[str], other: list[str]) -> tuple[list[str], list[str]]:
    for _ in ("start", "end"):
        shared = len(commonprefix([one, other]))  # noqa: RUF071 - words, not paths
        one, other = one[shared:][::-1], other[shared:][::-1]
    return one, other


def _compare_words(one: _Name, other: _Name, *, is_last_resort: bool) -> Iterator[_Clue]:
    own, others = _drop_shared_ends(one.words, other.words)
    marks = _find_marks(own, others), _find_marks(others, own)
    stages = [_find_stage(found) for found in marks]
    if stages[0] != stages[1]:
        is_in_order = stages[0] < stages[1]
        early, late = (one, other) if is_in_order else (other, one)
        yield _Clue(is_in_order, f"by name, {early.text!r} precedes {late.text!r}")
    elif stages[0] == _UNMARKED and is_last_resort and any(marks):
        name, found = (one, marks[0]) if marks[0] else (other, marks[1])
        yield _Clue(True, f"{found[min(found)]!r} in {name.text!r} marks a baseline")
        yield _Clue(False, f"{found[max(found)]!r} marks a candidate")


def _find_marks(words: list[str], others: list[str]) -> dict[int, str]:
    """The stages that a name's own words stand for, each with its word."""
    own = [word for word in words if word not in others]
    is_alone = len(own) == 1 and _SIZES.isdisjoint(others)
    # A letter is a side only beside the other letter: `8b` is a size, and `c` follows `b`.
    if own in (["a"], ["b"]) and {*own, *others} != {"a", "b"}:
        is_alone = False
    known = _ALONE if is_alone else _SURE
    return {known[word]: word for word in own if word in known}


def _find_stage(marks: dict[int, str]) -> int:
    is_mixed = min(marks, default=_UNMARKED) < _UNMARKED < max(marks, default=_UNMARKED)
    return _UNMARKED if is_mixed else min(marks, default=_UNMARKED)


def _split_numbers(name: _Name) -> tuple[list[str], list[int], list[int]]:
    """Part a name into its family, its version numbers, and those of them marked as by `v`."""
    family: list[str] = []
    numbers: list[int] = []
    marked: list[int] = []
    padded = ["", *name.words, ""]
    for before, word, after in zip(padded, name.words, padded[2:], strict=False):
        parts = [int(part) for part in re.findall(r"\d+", word)]
        if word in _PRE_RELEASES and numbers:
            numbers.append(-1)
            marked += [-1] if marked else []
        elif not parts:
            family += [] if word in _SURE or word in _NO_FAMILY else [word]
        elif before in _BEFORE_A_VERSION or word.count(".") > 1:
            marked += parts
            numbers += parts
        elif before in _BEFORE_A_SETTING or after in _AFTER_A_SETTING:
            family.append(word)
        elif before not in _BEFORE_A_TICKET:
            numbers += parts
    return family, numbers, marked


def _compare_numbers(one: _Name, other: _Name) -> Iterator[_Clue]:
    (family, numbers, marked), (kin, others, others_marked) = map(_split_numbers, (one, other))
    # gpt-4.1 to gpt-4o-mini is a change of model, which may go either way.
    if family != kin:
        numbers, others = marked, others_marked
    pairs = zip_longest(numbers, others, fillvalue=0) if numbers and others else ()
    is_lower = next((own < theirs for own, theirs in pairs if own != theirs), None)
    if is_lower is not None:
        low, high = (one, other) if is_lower else (other, one)
        yield _Clue(is_lower, f"{low.text!r} has a lower version number than {high.text!r}")


def _compare_dates(one: _Name, other: _Name) -> Iterator[_Clue]:
    (family, numbers, marked), (kin, others, _) = map(_split_numbers, (one, other))
    if family != kin and numbers and others and not marked:
        return  # two models' release dates, which do not say which is in use
    pairs = zip(one.dates, other.dates, strict=True)
    orders = [own < theirs for own, theirs in pairs if own and theirs and own != theirs]
    is_ambiguous = len(set(orders)) > 1
    for is_in_order, reading in zip(dict.fromkeys(orders), ("day", "month"), strict=False):
        early, late = (one, other) if is_in_order else (other, one)
        how = f" if the {reading} comes first" if is_ambiguous else ""
        yield _Clue(is_in_order, f"{early.text!r} is dated before {late.text!r}{how}")
