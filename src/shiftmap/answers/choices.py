"""Reading a choice letter, or a yes or no. Each table is tried in order; the last match counts."""

from functools import partial

import polars as pl

from shiftmap.answers.marks import CLOSING, MARK, OPENING, has_mark
from shiftmap.answers.rows import (
    EDGE,
    Step,
    first_of,
    holds,
    last_match,
    once_each,
    rewritten,
    where,
)

_STOP = r"(?:[.,;:!。，]|\n|\z)"
_LINE_END = rf"{CLOSING}[.!。]?{CLOSING}(?:\n|\z)"
_TEXT_END = rf"{CLOSING}[.!。]?{CLOSING}\s*\z"
_OPTION = r"(?i:(?:the )?(?:option|choice|letter|statement|answer|opción|选项)s? ?)"
_ADVERB = r"(?:(?:most |therefore,? |probably |[a-z]+ly )*)"
_CONCLUDING = rf"{EDGE}(?i:therefore|thus|hence|so|overall|in conclusion)"

# Several letters are read together, so that a hedge is never taken for the right one.
_LETTERS = rf"[A-Z]{EDGE}(?:{CLOSING}(?:,? (?:or|and|&) |, ?|/){OPENING}(?:option )?[A-HJ]{EDGE})*"
# "A" and "I" are words too, and "B. cereus" or "C++" is no choice.
_AFTER_LETTER = (
    rf"(?:[)\]}}*$\"'”`）>]|{CLOSING}{_STOP}| [-–—(]| (?:because|since|as|is){EDGE}|[^ -~])"
)
_NONE = r"(?i:none|neither)(?: of the [a-z]+)?[)*]*\."
_CHOICE = rf"({_LETTERS}{_AFTER_LETTER}|[B-HJ] |[a-j](?:\)|[.:] |{_LINE_END})|{_NONE})"
_LABEL = r"[ *_(\[-]*(?:Option )?[A-Ja-j][*_]*[).:\]]"

_LEADS_UP = rf"(?:{EDGE}(?:is|be|it['’]s)|[:：]|{_CONCLUDING},?)"
_CHOOSING = "(?i:(?:choose|pick|select|go with|say) |选择?|选项[是为])"
_SMALL_LABEL = r"[a-j](?:\)|\. )"
_AT_MARK = rf"{MARK}{OPENING}(?:[-<>【✅] ?)?{_ADVERB}{_OPTION}?{OPENING}{_CHOICE}"
_CHOICE_RULES = (
    _AT_MARK,
    rf"(?:\A|\n){OPENING}{_OPTION}?{OPENING}({_LETTERS}|[a-j]){_TEXT_END}",
    rf"{EDGE}([A-Z]){CLOSING} (?:is|would be|seems) (?:the )?(?:correct|right|best|{MARK}|answer)",
    rf"{_CHOOSING}{OPENING}{_OPTION}?{OPENING}{_CHOICE}",
    rf"\A{OPENING}{_OPTION}?{OPENING}"
    rf"({_LETTERS}(?:[).:\]*]|{_LINE_END}| [-–—]|, )|{_SMALL_LABEL})",
    rf"{MARK}[^\n.{MARK}]*?(?:\(|{_OPTION})([A-J]){EDGE}",
    rf"{_LEADS_UP} ?{OPENING}{_OPTION}?({_LETTERS}){_TEXT_END}",
    rf"(?:\*\*|{EDGE}is:\s+){_OPTION}?\(?({_LETTERS})(?:[)*]|\. )",
    rf"{EDGE}is ({_LETTERS}(?:\)|[.:] )|\([a-j]\))",
)
_TIDYING = (
    # "(A) sky or (D) sea" is as much a hedge as "A or D".
    (r"([A-J])\) [^()\n.]{1,40} or \(?([A-J])\)", "$1) or ($2)"),
    (r"(?:,| and) \(?[A-J]\)? is (?:wrong|incorrect|not)", "."),
    # A bare letter, and then a question of the model's own with options to match.
    (r"(?s)\A(\s*\(?[A-J][).]?)\s*\n.*\?\s*\n\(?A[.)] .*", "$1"),
)
# Reasoning that stops in mid-sentence has mentioned options without choosing one.
_MENTIONS = (
    rf"(?:[(\[（]|{_OPTION})({_LETTERS})(?:[)\]）*.,:]| [a-z]|\z)",
    r"(?m)^[ *-]*([A-J])[).] ",
)
_BROKEN_OFF = r"[.!?] [^\n]*[a-z,] ?\z"
_LISTING = (
    # An opening line with a later letter than A is an answer, whatever follows it.
    rf"(?:\A[ *_(\[-]*(?:Option )?[Aa][*_]*[).:\]]|\n{_LABEL})[^\n]*(?:\s*\n{_LABEL}[^\n]*)+"
    r"|\(?A\) [^()\n.]+\(B\) [^()\n.]+(?:\([C-J]\) [^()\n.]+)+"
)
_LISTED_AS_RIGHT = (
    r"(?m)^[ *_(\[-]*(?:Option )?([A-J])[*_]*[).:\]]"
    r"(?: Correct(?-u:\b)|[^\n]*(?:[-–—:(*] ?(?i:correct)(?-u:\b)|[✓✔✅]))"
)
_REJECTED = (
    rf"{EDGE}(?:(?:cannot|not|t)(?: be)?|than|out|eliminate|unlike) {_OPTION}?[(*]*[A-J]{EDGE}\)?"
    rf"|{EDGE}[A-J][)*]* (?:is|are) (?:not|incorrect|wrong)"
)

_YES_NO = r"(?i:(?:not )?true|(?:not )?false|yes|no)"
_EITHER = rf"({_YES_NO}(?:{CLOSING}(?: or | and |/){OPENING}{_YES_NO})?)"
_CLAUSE_OPENER = "because|since|as|it|[Ii]|they|he|she|both|the"
_ALONE = rf"(?:{CLOSING}{_STOP}|[\]*}}\"]| [-–—(]| (?:{_CLAUSE_OPENER}){EDGE}|[^ -~])"
_UNDECIDED = "(?i:maybe|unknown)"
_DENIALS = (
    (r"(?:n['’]t|not|never|unlikely to)(?: be| [a-z]+ly| quite| always)* (true|false)", " not $1"),
    (r"(?:n['’]t|not) say (?:yes|no)(?: or no)?", ""),
)
_YES_NO_RULES = (
    rf"{MARK}{OPENING}(?:a )?{_ADVERB}{OPENING}({_EITHER}|{_UNDECIDED}){_ALONE}",
    rf"\[{_EITHER}\]",
    rf"(?:\A|\n|[.!?] ){OPENING}{_EITHER}{_TEXT_END}",
    rf"{_CONCLUDING},? {OPENING}{_EITHER}{_ALONE}",
    rf"\A{OPENING}{_EITHER}{_ALONE}",
    # "No" before a noun, as in "no factors", is not an answer.
    rf"{EDGE}{_EITHER}{_ALONE}",
    rf"(?:\A|{MARK}){OPENING}((?i:yes)) (?:[^ao]|a[^n]|an[^d]|o[^r])",
)


def read_choice(texts: pl.Series) -> pl.Series:
    """The letter chosen in each marked text, in capitals. Several are given as "A, C"."""
    at_mark, *rules = _steps(_CHOICE_RULES)

    def mentioned(some: pl.Series) -> pl.Series:
        return first_of(some.set(some.str.contains(_BROKEN_OFF), None), _steps(_MENTIONS))

    texts = rewritten(texts, _TIDYING)
    found = first_of(texts, (at_mark, lambda it: first_of(_unrejected(it), (*rules, mentioned))))
    return once_each(found, letters)


def marks_no_letter(texts: pl.Series) -> pl.Series:
    """Whether each text marks an answer, and that answer is not a letter."""
    return holds(has_mark(texts), texts, lambda some: ~some.str.contains(_AT_MARK))


def letters(written: pl.Series) -> pl.Series:
    found = written.str.extract_all(rf"{EDGE}[A-Za-z]{EDGE}").list.unique().list.sort()
    listed = found.list.join(", ").str.to_uppercase()
    hedged = written.str.contains(" or |/")
    return where(hedged, listed, lambda some: some.str.replace_all(", ", " or ", literal=True))


def _steps(rules: tuple[str, ...]) -> list[Step]:
    return [partial(last_match, pattern=rule) for rule in rules]


def _unrejected(texts: pl.Series) -> pl.Series:
    """Without the options that are only listed, or ruled out."""
    listed = texts.str.replace_all(_LISTED_AS_RIGHT, "\n$1 is correct")
    return rewritten(listed, ((_LISTING, "\n"), (_REJECTED, " ")))


def read_yes_no(texts: pl.Series) -> pl.Series:
    """Each marked text's answer as "yes" or "no", for which true and false also stand."""
    found = first_of(rewritten(texts, _DENIALS), _steps(_YES_NO_RULES))
    meanings = {"yes": "yes", "true": "yes", "not false": "yes"}
    meanings |= {"no": "no", "false": "no", "not true": "no"}
    return found.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.String)
