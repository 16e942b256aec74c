"""What every kind of answer is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from shiftmap.answers.rows import null_as_false
from shiftmap.core.run import AnswerColumn


@dataclass(frozen=True)
class MatchSettings:
    """What holds for every row that is matched."""

    tolerance: float | None = None
    column: AnswerColumn = field(default_factory=AnswerColumn)
    # Only the few outputs that a report shows are asked where their answer was read.
    wants_quotes: bool = False


class Rule(NamedTuple):
    """One row of a table of patterns. Its name is its reason, and the example is what it is for."""

    name: str
    example: str
    pattern: str


Matcher = Callable[[pl.DataFrame, MatchSettings], pl.DataFrame]


class KindOfAnswer(NamedTuple):
    """One kind of answer, and how outputs are matched with expected values of that kind.

    `match` takes rows of `output` (without its reasoning), `input`, `expected` and what
    `read_expected` gave. It gives `passed` and `answer`, and may add `unsure`, `near` and `quote`,
    which is the piece of the output, letter for letter, where the answer was read.
    """

    title: str  # as a report names it
    reason: str  # why it is read as it is
    example: tuple[str, str]  # an expected value, and an output that is right for it
    match: Matcher
    # Quotation marks, lists and brackets may be its answer, so they are not taken for wrapping.
    is_verbatim: bool = False


def match_equal(answers: pl.Series, keys: pl.Series) -> pl.DataFrame:
    """Pass the answers that equal their keys."""
    return pl.DataFrame({"passed": null_as_false(answers == keys), "answer": answers})
