"""Other people's text: decoding, parsing and safely printing it, and telling labels apart."""

import ast
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from shiftmap.core.errors import Error

if TYPE_CHECKING:
    import polars as pl

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Control characters other than tab and newline, direction overrides, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# Python's parser takes hundreds of bytes for each one that it reads.
_LONGEST_PRINTED = 1_000_000


def decode(data: bytes, place: str) -> str:
    """Decode a file saved as UTF-8, UTF-16 or Windows-1252, without its byte-order mark."""
    from charset_normalizer import from_bytes  # a clean UTF-8 table never comes this way

    # Model output can look like noise in any encoding, so looks decide nothing.
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100)
    best = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if best is None:
        raise Error(
            "this is not text in UTF-8, UTF-16 or Windows-1252",
            code="unreadable_file",
            place=place,
            fix="save it as UTF-8",
        )
    return str(best).removeprefix("\ufeff")


def parse_printed(cell: str) -> Any:
    """Parse a list or a dict as Python prints it, which is how pandas saves one to CSV."""
    return parse_literal(cell) if cell.startswith(("{'", "[{'", "['")) else cell


def parse_literal(text: str) -> Any:
    """Parse a Python literal without running it, or give the text back."""
    if len(text) <= _LONGEST_PRINTED:
        faults = suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError)
        with faults, warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    return text


def printable(text: str) -> str:
    """Spell out each character that could move a cursor, recolour a terminal or reorder a line."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def tell_apart(labels: Sequence[str], *hints: Sequence[str], form: str = "{} ({})") -> list[str]:
    """Add to each repeated label its entry in the first list of hints that makes all distinct.

    A blank hint adds nothing. If no list will do, each label's uses are counted from 1.
    """
    counts = [str(labels[: index + 1].count(label)) for index, label in enumerate(labels)]
    telling = (row for row in hints if len(set(zip(labels, row, strict=True))) == len(labels))
    return [
        form.format(label, hint) if hint and labels.count(label) > 1 else label
        for label, hint in zip(labels, next(telling, counts), strict=True)
    ]


def is_blank(texts: "pl.Series") -> "pl.Series":
    """Whether each text is null, empty or only white space."""
    # Comparing is nearly free, and a blank text sorts before "!" or after every ASCII text.
    blank = ((texts < "!") | (texts >= "\x85")).fill_null(True)
    if not blank.any():
        return blank
    confirmed = texts.filter(blank).str.contains(r"^\s*$").fill_null(True)
    return blank.scatter(blank.arg_true(), confirmed)
