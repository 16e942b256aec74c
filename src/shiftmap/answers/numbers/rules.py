"""The row type of this package's tables of rules."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from shiftmap.answers.rows import Rewrites, rewrite


class RewriteRule(NamedTuple):
    """One reason to rewrite a text before it is read, and the replacements that do it."""

    name: str
    reason: str
    example: tuple[str, str]  # an expected value, and an output that the rule makes right
    steps: Rewrites


def apply_rules(texts: pl.Series, rules: Iterable[RewriteRule]) -> pl.Series:
    return rewrite(texts, (step for rule in rules for step in rule.steps))
