"""Labels: the output is read as one of a closed set, without a look at which is expected."""

import re
import unicodedata
from collections.abc import Sequence
from functools import partial

import polars as pl

from shiftmap.answers.kinds.base import MatchSettings, Rule, match_equal
from shiftmap.answers.marks import CLOSING, MARK, OPENING, find_statement, mark_answers
from shiftmap.answers.normalize import DRESSING, normalize
from shiftmap.answers.rows import (
    EDGE,
    apply_distinct,
    apply_where,
    find_first,
    find_last_match,
    make_nulls,
    map_texts,
    null_as_false,
    patch_rows,
    rewrite,
)

# Each label that an output names is put between these, so that one set of rules serves any labels.
_OPEN, _SHUT = "\x02", "\x03"
_LABEL = f"{_OPEN}[^{_SHUT}]*{_SHUT}"
_OTHER = f"[^{_OPEN}\n.!?。]"
# Labels that are offered together are read together, so that a hedge is never right.
_JOINED = r"(?:,? (?:or|and|&) |, ?| ?/ ?|[、或和]|\n(?:[-*•]|[0-9]+[.)]) )"
_LABELS = rf"{_LABEL}(?:{CLOSING}{_JOINED}{OPENING}{_LABEL})*"
_ARTICLE = "(?:(?:an?|the|as|really|very|[a-z]+ly) )*"
_ENDS = rf"{CLOSING}(?:[.,;:!。，\n]|\z| [-–—(]| (?:because|since){EDGE})"
_NAMING = "is|as|be|under|choose|pick|say"
_LONGEST_BARE = 80

NOT_ASSERTED = (
    Rule(
        "an ordinary word",
        "no doubt, a fine day",
        rf"{_OPEN}((?i:[a-z]|no|none|other|maybe)){_SHUT}"
        r"( (?:[ac-hj-np-rt-z][a-z]*|(?:i[nd]|of|one|su|sp|se|ba)[a-z]*))",
    ),
    Rule("an article", "It is a tie.", rf"{_OPEN}(a){_SHUT}( {_OPEN})"),
    Rule("part of a longer name", "INV-1-B", rf"{_LABEL}(?:-[A-Z0-9])"),
    Rule(
        "denied or qualified",
        "not really spam, partly approved",
        rf"(?i)(?:{EDGE}(?:not|no|non|never|neither|nor|than|instead of|partly|partially|semi)[ -]"
        rf"|n['’]t |不是|并非)(?:(?:be|say|call|consider|it|this) )*{_ARTICLE}[*\"']*{_LABELS}",
    ),
    Rule(
        "conceded",
        "Despite some negative remarks, ...",
        rf"(?i){EDGE}(?:although|though|while|despite){EDGE}[^,.\n{MARK}]*",
    ),
    Rule("ruled out", "Spam is wrong.", rf"{_LABEL}{CLOSING} is (?:not|wrong|incorrect){EDGE}"),
)
# The first rule that matches decides, and its last match counts.
PLACES = (
    Rule("after a mark", "Label: spam", rf"{MARK}\s*{_OTHER}*{_LABELS}"),
    Rule(
        "alone at the end",
        "It asks for money.\nSpam",
        rf"(?:\n|[.!?] )(?:[A-Za-z *]{{1,30}}:)?{OPENING}{_LABELS}{CLOSING}[.!]?{CLOSING}\s*\z",
    ),
    Rule("alone at the start", "Spam. It is no ham.", rf"\A{OPENING}{_LABELS}{_ENDS}"),
    Rule(
        "in a conclusion",
        "Overall, it reads as spam",
        rf"(?i){EDGE}(?:therefore|thus|hence|so|overall|in conclusion|however|but){EDGE}"
        rf"{_OTHER}*{_LABELS}[^{_OPEN}]*\z",
    ),
    Rule(
        "as a verdict",
        "I class it as spam.",
        rf"(?:{EDGE}(?:{_NAMING})|['’]s|:) {_ARTICLE}{OPENING}{_LABELS}{_ENDS}",
    ),
    Rule("in bold", "A **spam** mail about ham", rf"\*\*{_LABELS}\*\* [a-z]"),
)


def match_label(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    sets = settings.column.label_sets
    places = {label: place for place, labels in enumerate(sets) for label in labels}
    place_of_row = rows["key"].replace_strict(places, return_dtype=pl.UInt32)
    texts = mark_answers(rows["output"])
    read = read_labels(make_nulls(texts), ())
    for place in place_of_row.unique():
        mask, reader = place_of_row == place, partial(read_labels, labels=sets[place])
        read = patch_rows(read, mask, partial(apply_distinct, texts.filter(mask), reader))
    # A short output that names no label is still an answer, if a wrong one.
    is_other = read["answer"].is_null() & (rows["output"].str.len_bytes() <= _LONGEST_BARE)
    answers = apply_where(is_other, rows["output"], normalize, read["answer"])
    unsure = read["is_open"]
    if unsure.any():
        unsure &= pl.select(read["named"].list.contains(rows["key"])).to_series()
    matched = match_equal(answers, rows["key"])
    return matched.with_columns(read["quote"], passed=matched["passed"] & ~is_other, unsure=unsure)


def read_labels(texts: pl.Series, labels: Sequence[str]) -> pl.DataFrame:
    """Read the labels that each marked text has `named`, and join them as its `answer`.

    `is_open` says that it names several and no rule tells which it means. `quote` is the last.
    """
    passages, is_open = make_nulls(texts), texts.is_null() & False
    if labels:
        enclosed = _enclose_labels(texts, labels)
        steps = (partial(find_last_match, pattern=rule.pattern, group=0) for rule in PLACES)
        passages = find_first(enclosed, steps)
        is_open = passages.is_null()
        # An output that marks something else as its answer has only mentioned the labels.
        passages = passages.fill_null(find_statement(enclosed)).fill_null(enclosed)
    spellings = {_fold_label(label): label for label in labels}
    exactly = {label: label for label in labels}

    def look_up(written: str) -> str | None:
        folded = _fold_label(written := written.strip(_OPEN + _SHUT))
        return exactly.get(written) or spellings.get(folded) or spellings.get(folded[:-1])

    found = passages.str.extract_all(_LABEL)
    written = found.explode(empty_as_null=False).drop_nulls().unique()
    meant = pl.element().replace_strict(written, map_texts(written, look_up), default=None)
    named = found.list.eval(meant.cast(pl.String)).list.drop_nulls().list.unique().list.sort()
    answers = named.list.join(" or ")
    # An output that is a label needs no rule, even if that label reads like a denial.
    whole = texts.str.strip_chars(DRESSING).str.to_lowercase()
    lower = {label.lower(): label for label in labels}
    bare = whole.replace_strict(lower, default=None, return_dtype=pl.String)
    columns = {
        "answer": bare.fill_null(answers.set(answers == "", None)),
        "named": named,
        "is_open": null_as_false(is_open & bare.is_null() & (named.list.len() > 1)),
        "quote": found.list.last().str.strip_chars(_OPEN + _SHUT),
    }
    return pl.DataFrame(columns)


def _enclose_labels(texts: pl.Series, labels: Sequence[str]) -> pl.Series:
    """Enclose each label that the texts assert. At any one place, the longest label wins."""
    spellings = {spelt for label in labels for spelt in (label, _drop_accents(label))}
    longest_first = sorted(spellings, key=lambda label: (-len(label), label))
    rewrites = (
        (f"[{_OPEN}{_SHUT}]", ""),
        ("n['’]t ", " not "),
        (f"(?i){'|'.join(map(_write_pattern, longest_first))}", f"{_OPEN}${{0}}{_SHUT}"),
        *((rule.pattern, "${1}${2}") for rule in NOT_ASSERTED),
    )
    return rewrite(texts, rewrites)


def _write_pattern(label: str) -> str:
    """Write a pattern for a label as whole words, however they are joined."""
    words = re.split(r"(?<=\w)[\s_/-]+(?=\w)", label)
    body = r"[\s_/-]+".join(map(pl.escape_regex, words))
    body = re.sub(r"(?i)^not\[\\s_/-\]\+", r"\g<0>(?:an? )?", body)
    plural = "s?" if len(label) > 3 and label[-1].isalpha() else ""
    return _find_edge(label[0]) + body + plural + _find_edge(label[-1])


def _find_edge(letter: str) -> str:
    # From Thai on, scripts set no spaces between words.
    if not letter.isalnum() or letter >= "\u0e00":
        return ""
    return EDGE if letter.isascii() else r"\b"


def _drop_accents(text: str) -> str:
    return unicodedata.normalize(
        "NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    )


def _fold_label(text: str) -> str:
    return re.sub(r"(?<=^not) an? |(?<=\w)[\s_/-]+(?=\w)", "", _drop_accents(text).lower())
