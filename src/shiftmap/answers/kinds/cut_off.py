"""Telling from its text that an output stopped before its answer."""

import polars as pl

from shiftmap.answers.kinds.base import Rule
from shiftmap.answers.marks import find_statement, mark_answers
from shiftmap.answers.rows import EDGE, search_where, test_where

# No limit on tokens is low enough to cut a shorter output in the middle of its working.
_FEWEST_BYTES = 200
_CLOSED = r"""(?:\S[.!?。！？।][)\]"'”*_$]*|```|[}*$]|\\[\])]|\p{So})\s*\z"""
_CONCLUSION = (
    rf"(?i)(?:{EDGE}(?:is|are|was|be)|[=:]) [^\s,]+(?: [^\s,]+){{0,2}}[^\s,(\"]\s*\z"
    rf"|{EDGE}(?:so|thus|therefore|hence){EDGE}[^.\n]*[0-9][^.\n]{{0,20}}\z"
)
BREAKS = (
    Rule(
        "a word or sign that needs another",
        "and then we add the",
        rf"(?:[,:(\[=+<]|{EDGE}(?:[Tt]he|an|of|to|and|or|is|are|by|with|that|we|so))\s*\z",
    ),
    Rule("an open bracket or quotation", 'we compare ["ant', r"""(?:[(\[][^)\]\n]*| "[^"\n]*)\z"""),
    Rule("open JSON", '{"steps": "First', r"""\A\s*(?:```json\s*)?\{\s*"[^}]*\z"""),
)
_LAST_SENTENCE_OPEN = r"[^\s0-9][.!?](?: |\n[A-Z]\S* \S+ \S+ )[^\n]*\z"


def stops_early(outputs: pl.Series, among: pl.Series) -> pl.Series:
    """Whether each of these outputs is long, marks no answer, and ends in mid-sentence."""
    long = among & (outputs.str.len_bytes() >= _FEWEST_BYTES)
    unclosed = test_where(long, outputs, lambda some: ~some.str.contains(_CLOSED))
    broken = search_where(unclosed, outputs, "|".join(rule.pattern for rule in BREAKS))
    # A paragraph that closed its other sentences would have closed its last.
    trails_off = search_where(unclosed & ~broken, outputs, _LAST_SENTENCE_OPEN)
    broken |= test_where(trails_off, outputs, lambda some: ~some.str.contains(_CONCLUSION))
    return test_where(broken, outputs, lambda some: find_statement(mark_answers(some)).is_null())
