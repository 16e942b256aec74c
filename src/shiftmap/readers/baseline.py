"""Telling from versions' names which of them is the baseline.

The wrong choice turns a fall into a rise. So every front end asks here, whether the names are a
column's values, columns or files.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import zip_longest
from os.path import commonprefix
from typing import NamedTuple

from shiftmap.core.errors import Error

_TRUNKS = ("main", "master", "trunk")
_EITHER_WAY = ("current", "dev", "develop")
# From the surest baseline to the surest candidate: `current` follows `old`, and precedes `new`.
# Words after a bar also occur in models' names, so they count only where nothing else differs.
_STAGES = (
    "baseline control ctrl champion incumbent | a",
    "old older before previous prev prior original orig legacy | pre",
    "prod production deployed existing | live stable release released base",
    " ".join(_TRUNKS),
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
# After one of these, two digits have lost their point: gpt35 is 3.5, and precedes gpt4.
_MODELS = {"gpt", "claude", "opus", "sonnet", "haiku", "gemini", "gemma", "llama", "qwen", "phi"}
_MODELS |= {"mistral", "grok", "glm", "deepseek", "kimi", "granite", "olmo", "flash", "turbo"}
# More words than this are a prompt's text, in which "new" or "before" marks nothing.
_MOST_WORDS = 10

_COMMIT = r"(?<![a-z\d])(?=\d*[a-f])(?=[a-f]*\d)[\da-f]{7,40}(?![a-z\d])"
_WORD = re.compile(r"\d{1,20}(?:[._-]\d{1,20}(?![\da-z]))*|[^\W\d_]+")

# A snapshot's month and day say nothing without the year: gpt-4-0125 came after gpt-4-1106.
_MONTH_AND_DAY = re.compile(r"(?:0[1-9]|1[0-2])[0-3]\d")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3])
}
_YEAR = r"(?P<year>20\d\d)"
_MONTH_NAME = rf"(?<![a-z])(?P<month>{'|'.join(_MONTH_NUMBERS)})"
_TIME = (
    r"(?:[t _-](?P<hour>\d\d?)[:_-]?(?P<minute>\d\d)(?:[:_-]?(?P<second>\d\d)(?:\.\d+)?)?"
    r"(?: ?(?P<half>[ap]m)|z|(?P<zone>[+-]\d\d)[:-]?\d\d)?)?"
)
_DATE_FORMS = [
    rf"(?<!\d){form}(?!\d)"
    for form in (
        rf"{_YEAR}[-_./](?P<month>\d\d?)[-_./](?P<day>\d\d?){_TIME}",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d){_TIME}",
        rf"(?P<one>\d\d?)[-_./](?P<other>\d\d?)[-_./]{_YEAR}{_TIME}",
        rf"(?P<day>\d\d?)[-_ ]?{_MONTH_NAME}[-_, ]*{_YEAR}{_TIME}",
        rf"{_MONTH_NAME}[-_ ]?(?:(?P<day>\d\d?)[-_, ]+)?{_YEAR}{_TIME}",
    )
]

# A date when read day first, and when read month first. Either is None if there is no such day.
_DateReadings = tuple[datetime | None, datetime | None]


class BaselineByName(NamedTuple):
    position: int
    evidence: str | None  # None if it is only the first


class _Clue(NamedTuple):
    is_in_order: bool
    text: str
    is_weak: bool = False  # it can confirm the given order, but not overrule it


@dataclass(frozen=True)
class _Name:
    text: str
    words: list[str]  # without the date
    dates: _DateReadings


def find_baseline(names: Sequence[str], *, fix: str, place: str | None = None) -> BaselineByName:
    """Pick the first name that no other precedes. Evidence that points both ways is an error."""

    def is_preceded(name: str) -> bool:
        return any(
            {clue.is_in_order for clue in _find_clues(rival, name) if not clue.is_weak} == {True}
            for rival in names
        )

    position = next((index for index, name in enumerate(names) if not is_preceded(name)), 0)
    evidence = None
    for rival in names:
        clues = _find_clues(names[position], rival)
        if not all(clue.is_in_order for clue in clues):
            texts = [clue.text for clue in clues]
            texts += [f"{_parse_name(names[position]).text!r} comes first"] * (len(texts) == 1)
            raise Error(
                f"cannot tell which version is the baseline: {', but '.join(texts)}",
                code="ambiguous_baseline",
                place=place,
                fix=fix,
            )
        evidence = evidence or next((clue.text for clue in clues), None)
    return BaselineByName(position, evidence)


def explain_order(first: str, second: str) -> str | None:
    """Say why `first` is the baseline of `second`, if the names show that and nothing against."""
    clues = _find_clues(first, second)
    return clues[0].text if clues and all(clue.is_in_order for clue in clues) else None


def is_version_mark(text: str) -> bool:
    """Whether the text does nothing but name a version, as `prod`, `v10` and `pr-12` do."""
    name = _parse_name(text)
    letters = {word for word in name.words if not word[0].isdigit()}
    return bool(letters or any(name.dates)) and letters <= {*_ALONE, *_BEFORE_A_VERSION}


def differ_by_version(first: str, second: str) -> bool:
    """Whether two names are alike but for a version's mark, as `logs_old` and `logs_new` are."""
    names = [_parse_name(text).words for text in (first, second)]
    shared = set(names[0]) & set(names[1]) - _BEFORE_A_VERSION
    return all(is_version_mark(" ".join(w for w in words if w not in shared)) for words in names)


@lru_cache(maxsize=1024)
def _parse_name(text: str) -> _Name:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[-300:]).casefold()
    rest, dates = _split_date(re.sub(_COMMIT, " ", spaced))
    return _Name(text if len(text) <= 60 else f"…{text[-59:]}", _WORD.findall(rest), dates)


def _find_clues(first: str, second: str) -> list[_Clue]:
    if first == second:
        return []
    this, other = _parse_name(first), _parse_name(second)
    if max(map(len, _drop_shared_ends(this.words, other.words))) > _MOST_WORDS:
        return []
    clues = [*_compare_numbers(this, other), *_compare_dates(this, other)]
    return [*_compare_words(this, other, is_last_resort=not clues), *clues]


def _drop_shared_ends(words: list[str], other: list[str]) -> tuple[list[str], list[str]]:
    for _ in ("start", "end"):
        shared = len(commonprefix([words, other]))  # noqa: RUF071 - words, not paths
        words, other = words[shared:][::-1], other[shared:][::-1]
    return words, other


def _compare_words(this: _Name, other: _Name, *, is_last_resort: bool) -> Iterator[_Clue]:
    words, others = _drop_shared_ends(this.words, other.words)
    marks = _find_marks(words, others), _find_marks(others, words)
    stages = [_find_stage(stage_words) for stage_words in marks]
    if stages[0] != stages[1]:
        is_in_order = stages[0] < stages[1]
        early, late = (this, other) if is_in_order else (other, this)
        sides = [(words, marks[0]), (others, marks[1])][:: 1 if is_in_order else -1]
        text = f"by name, {early.text!r} precedes {late.text!r}"
        yield _Clue(is_in_order, text, _is_relative(*sides))
        # In fix/access-control, beside main, the word is only what the branch is about.
        (early_words, early_marks), (late_words, _) = sides
        if len(early_words) > len(early_marks) and len(late_words) == 1 and max(stages) < _UNMARKED:
            yield _Clue(not is_in_order, f"{late.text!r} is a baseline's name too")
    elif stages[0] == _UNMARKED and is_last_resort and any(marks):
        name, stage_words = (this, marks[0]) if marks[0] else (other, marks[1])
        yield _Clue(True, f"{stage_words[min(stage_words)]!r} in {name.text!r} marks a baseline")
        yield _Clue(False, f"{stage_words[max(stage_words)]!r} marks a candidate")


def _is_relative(*sides: tuple[list[str], dict[int, str]]) -> bool:
    """Tell whether the only mark is a word that may come before or after the other name.

    `current` may follow `v1`, `main` a release, and a branch may start from `develop`.
    """
    (_, marks), (others, other_marks) = sorted(sides, key=lambda side: not side[1])
    if other_marks or not others:
        return False
    is_release = all(word[0].isdigit() or word in _BEFORE_A_VERSION for word in others)
    return all(word in _EITHER_WAY or (is_release and word in _TRUNKS) for word in marks.values())


def _find_marks(words: list[str], others: list[str]) -> dict[int, str]:
    """The stages that a name's own words stand for, each with its word."""
    unshared = [word for word in words if word not in others]
    is_alone = len(unshared) == 1 and _SIZES.isdisjoint(others)
    # A letter is a side only beside the other letter: `8b` is a size, and `c` follows `b`.
    if unshared in (["a"], ["b"]) and {*unshared, *others} != {"a", "b"}:
        is_alone = False
    known = _ALONE if is_alone else _SURE
    return {known[word]: word for word in unshared if word in known}


def _find_stage(marks: dict[int, str]) -> int:
    is_mixed = min(marks, default=_UNMARKED) < _UNMARKED < max(marks, default=_UNMARKED)
    return _UNMARKED if is_mixed else min(marks, default=_UNMARKED)


def _read_version(word: str, before: str) -> list[int]:
    """Read a word's numbers, allowing for how models' names are written."""
    parts = re.findall(r"\d+", word)
    if before in _MODELS:
        parts = [part for part in parts if not _MONTH_AND_DAY.fullmatch(part)]
        if parts and len(parts[0]) == 2:
            parts = [*parts[0], *parts[1:]]
    return [int(part) for part in parts]


def _split_numbers(name: _Name) -> tuple[list[str], list[int], list[int]]:
    """Part a name into its family, its version numbers, and those of them marked as by `v`."""
    family: list[str] = []
    numbers: list[int] = []
    marked: list[int] = []
    padded = ["", *name.words, ""]
    for before, word, after in zip(padded, name.words, padded[2:], strict=False):
        parts = _read_version(word, before)
        if word in _PRE_RELEASES and numbers:
            numbers.append(-1)
            marked += [-1] if marked else []
        elif not word[0].isdigit():
            family += [] if word in _SURE or word in _NO_FAMILY else [word]
        elif before in _BEFORE_A_VERSION or word.count(".") > 1:
            marked += parts
            numbers += parts
        elif before in _BEFORE_A_SETTING or after in _AFTER_A_SETTING:
            family.append(word)
        elif before not in _BEFORE_A_TICKET:
            numbers += parts
    return family, numbers, marked


def _compare_numbers(this: _Name, other: _Name) -> Iterator[_Clue]:
    (family, numbers, marked), (kin, others, others_marked) = map(_split_numbers, (this, other))
    # gpt-4.1 to gpt-4o-mini is a change of model, which may go either way.
    if family != kin:
        numbers, others = marked, others_marked
    pairs = zip_longest(numbers, others, fillvalue=0) if numbers and others else ()
    is_lower = next((ours < theirs for ours, theirs in pairs if ours != theirs), None)
    if is_lower is not None:
        low, high = (this, other) if is_lower else (other, this)
        yield _Clue(is_lower, f"{low.text!r} has a lower version number than {high.text!r}")


def _compare_dates(this: _Name, other: _Name) -> Iterator[_Clue]:
    (family, numbers, marked), (kin, others, _) = map(_split_numbers, (this, other))
    if family != kin and numbers and others and not marked:
        return  # two models' release dates, which do not say which is in use
    pairs = zip(this.dates, other.dates, strict=True)
    orders = [ours < theirs for ours, theirs in pairs if ours and theirs and ours != theirs]
    is_ambiguous = len(set(orders)) > 1
    for is_in_order, reading in zip(dict.fromkeys(orders), ("day", "month"), strict=False):
        early, late = (this, other) if is_in_order else (other, this)
        how = f" if the {reading} comes first" if is_ambiguous else ""
        yield _Clue(is_in_order, f"{early.text!r} is dated before {late.text!r}{how}")


def _split_date(name: str) -> tuple[str, _DateReadings]:
    """Part a lower-case name into the rest of its text and the readings of its date."""
    for form in _DATE_FORMS if "20" in name else ():  # each has a year, and is slow to compile
        if match := re.search(form, name):
            parts = {key: text for key, text in match.groupdict().items() if text}
            day, day_or_month = parts.get("one", parts.get("day", "1")), parts.get("other")
            if day_or_month:
                readings = (
                    _make_date(parts, day, day_or_month),
                    _make_date(parts, day_or_month, day),
                )
            else:
                readings = (_make_date(parts, day, parts["month"]),) * 2
            if any(readings):
                return f"{name[: match.start()]} {name[match.end() :]}", readings
    return name, (None, None)


def _make_date(parts: dict[str, str], day: str, month: str) -> datetime | None:
    hour, minute, second, zone = (
        int(parts.get(key, 0)) for key in ("hour", "minute", "second", "zone")
    )
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    with suppress(ValueError):
        midnight = datetime(int(parts["year"]), _MONTH_NUMBERS.get(month) or int(month), int(day))
        return midnight + timedelta(hours=hour - zone, minutes=minute, seconds=second)
    return None
