"""Writing a name or a phrase in one way, so that it can be compared."""

import unicodedata

import polars as pl

from shiftmap.answers.formal import LATEX_TEXT
from shiftmap.answers.marks import find_statement
from shiftmap.answers.normalize import normalize
from shiftmap.answers.rows import EDGE, apply_distinct, apply_where, rewrite

_MONTHS = "january february march april may june july august september october november december"
_MONTH = f"(?i:{_MONTHS.replace(' ', '|')})"
_DAY = "0?([0-9]{1,2})(?:st|nd|rd|th)?"
_SPELLING_HINT = r"\\|[0-9&]|(?i: and )|n['’]t|\. [A-Z]\."
_SPELLINGS = (
    (LATEX_TEXT, "$1"),
    *[(rf"{EDGE}([A-Z]\.) ([A-Z]\.)", "$1$2")] * 2,
    (r"(?i) (?:and|&) ", " "),
    (r"(?i)(is|are|was|does)n['’]t", "$1 not"),
    (rf"{EDGE}([0-9]{{4}})-([01][0-9])-{_DAY}{EDGE}", "$3 <month $2> $1"),
    (rf"{EDGE}({_MONTH}) {_DAY}{EDGE}", "$2 $1"),
    (rf"{EDGE}{_DAY} (?:of )?({_MONTH}){EDGE}", "$1 $2"),
)
_MONTH_NAMES = {f"<month {n:02}>": name for n, name in enumerate(_MONTHS.split(), start=1)}
_UNACCENTED = {
    letter: base
    for letter in map(chr, range(0xE0, 0x180))
    if letter.islower() and (base := unicodedata.normalize("NFD", letter)[0]) != letter
} | {"ß": "ss", "ø": "o", "ł": "l", "ё": "е"}


def fold_text(texts: pl.Series) -> pl.Series:
    """Normalise texts, drop their accents and "and", and write their dates in one way."""
    return apply_distinct(texts, lambda distinct: drop_accents(respell(distinct)))


def respell(texts: pl.Series) -> pl.Series:
    """Normalise texts as `fold_text` does, but keep their accents."""

    def apply_spellings(subset: pl.Series) -> pl.Series:
        return rewrite(subset, _SPELLINGS).str.replace_many(_MONTH_NAMES)

    return normalize(apply_where(texts.str.contains(_SPELLING_HINT), texts, apply_spellings))


def drop_accents(words: pl.Series) -> pl.Series:
    accented = words.str.len_bytes() != words.str.len_chars()
    return apply_where(accented, words, lambda subset: subset.str.replace_many(_UNACCENTED))


def read_text(texts: pl.Series) -> pl.Series:
    """Read the marked statement, or else all of the text, folded."""
    return fold_text(find_statement(texts).fill_null(texts))
