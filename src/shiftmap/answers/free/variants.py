"""The ways in which a claim may give the expected value, from the surest down."""

from typing import Literal, NamedTuple

import polars as pl


class WordingRule(NamedTuple):
    """What one relation between a claim and the expected value counts as.

    `holds` may use the columns of `measure_overlap`, and those that `match_free_answer` adds.
    """

    name: str
    outcome: Literal["right", "wrong", "unsure"]
    reason: str
    example: tuple[str, str]  # an expected value, and an output
    holds: pl.Expr


_share, _has_last, _is_name = pl.col("share"), pl.col("has_last"), pl.col("is_name")
_has_rival, _is_bare = pl.col("has_rival"), pl.col("is_bare")
_LONGEST_SHORT_ANSWER = 6

# The first rule that holds decides for a sentence, and the best sentence for the output.
WORDING_RULES = (
    WordingRule(
        "another term",
        "wrong",
        "A bare answer that extends or reorders the expected words names something else.",
        ("carbon", "Carbon dioxide"),
        pl.col("is_other_term"),
    ),
    WordingRule(
        "same words",
        "right",
        "Case, accents, articles, punctuation and the digits of footnotes mean nothing.",
        ("Zürich", "It is held inZurich1."),
        pl.col("has_phrase"),
    ),
    WordingRule(
        "unfinished working",
        "wrong",
        "An output that breaks off has only mentioned the words on its way.",
        ("ant bee", "We look at each word. " * 10 + "We compare bee with ant, and then the"),
        pl.col("is_cut_off"),
    ),
    WordingRule(
        "lacks what decides",
        "wrong",
        "A number, or a word such as not or West, cannot be left out.",
        ("Apollo 11", "It was an Apollo mission."),
        (_share.fill_null(0) == 0) | (pl.col("lacks_decisive") & ~(pl.col("is_date") & _has_last)),
    ),
    WordingRule(
        "all the words",
        "right",
        "Order, plurals, middle names and the question's own words mean nothing.",
        ("the sixth season", "That happens in Season 6."),
        _share == 1,
    ),
    WordingRule(
        "another date",
        "wrong",
        "A date with another day or month is wrong, whatever its year.",
        ("early May 1998", "It opened in June 1998."),
        pl.col("is_date") & _has_rival,
    ),
    WordingRule(
        "year for a date",
        "right",
        "People accept a date that is less exact.",
        ("early May 1998", "It opened in 1998."),
        pl.col("is_date"),
    ),
    WordingRule(
        "another name",
        "wrong",
        "A short answer, or a name, that swaps a word for another names something else.",
        ("carbon dioxide", "It is carbon monoxide."),
        _has_rival & (pl.col("is_short") | (_is_name & ~_has_last)),
    ),
    WordingRule(
        "shorter name",
        "right",
        "A surname, initials or a short form stand for the name.",
        ("David Jones", "It was sung by Dave Jones."),
        _is_name & ~_has_rival & (_has_last | ~_is_bare),
    ),
    WordingRule(
        "half the words",
        "right",
        "The sentence gives the gist of a phrase, and nothing in place of the rest.",
        ("an electrical fire", "The wing was destroyed by a fire."),
        (_share >= 0.5)
        & ~_has_rival
        & ((_has_last & ~pl.col("has_number")) | ~_is_bare)
        & (pl.col("size") <= _LONGEST_SHORT_ANSWER),
    ),
    WordingRule(
        "some of the words",
        "unsure",
        "It may be a nickname or a paraphrase, or something else. People split on these.",
        ("William Clinton", "The bill was signed that year by Bill Clinton."),
        (_share >= 0.5) | (pl.col("opens") & ~_has_rival & (_share > 0.3)),
    ),
)


def find_outcome() -> pl.Expr:
    """Build the expression for the outcome of the first rule that holds."""
    outcomes = (pl.when(rule.holds).then(pl.lit(rule.outcome)) for rule in WORDING_RULES)
    return pl.coalesce(*outcomes, pl.lit("wrong"))
