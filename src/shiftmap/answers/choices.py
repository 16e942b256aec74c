"""Reading a choice, by its letter or by the wording that its question offers, or a yes or no.

Each table of rules is tried in order, and the last match of a rule counts.
"""

from collections.abc import Callable
from functools import partial

import polars as pl

from shiftmap.answers.marks import CLOSING, MARK, OPENING, has_mark
from shiftmap.answers.rows import (
    EDGE,
    TextStep,
    apply_distinct,
    apply_where,
    contains_each,
    find_first,
    find_last_match,
    make_nulls,
    rewrite,
    test_where,
)

_STOP = r"(?:[.,;:!。，]|\n|\z)"
_LINE_END = rf"{CLOSING}[.!。]?{CLOSING}(?:\n|\z)"
_TEXT_END = rf"{CLOSING}[.!。]?{CLOSING}\s*\z"
_OPTION = r"(?i:(?:the )?(?:option|choice|letter|statement|answer|opción|选项)s? ?|la )"
_ADVERB = r"(?:(?:most |therefore,? |probably |[a-z]+ly )*)"
_CONCLUDING = rf"{EDGE}(?i:therefore|thus|hence|so|overall|in conclusion)"

# Several letters are read together, so that a hedge is never taken for the right one.
_JOINED = r"(?:,? (?:or|and|&|y|et|und) |, ?|/| ?[、，和与及或と] ?)"
_LETTERS = rf"[A-Z]{EDGE}(?:{CLOSING}{_JOINED}{OPENING}(?:option )?[A-HJ]{EDGE})*"
# "A" and "I" are words too, and "B. cereus" or "C++" is no choice.
_AFTER_LETTER = (
    rf"(?:[)\]}}*$\"'”`）>]|{CLOSING}{_STOP}| [-–—(]| (?:because|since|as|is){EDGE}|[^ -~])"
)
_NONE = r"(?i:none|neither)(?: of the [a-z]+)?[)*]*\."
_RUN = rf"[A-J]{{2,7}}{CLOSING}{_STOP}"  # several letters with nothing between them
_CHOICE = rf"({_RUN}|{_LETTERS}{_AFTER_LETTER}|[B-HJ] |[a-j](?:\)|[.:] |{_LINE_END})|{_NONE})"
_LABEL = r"[ *_(\[-]*(?:Option )?[A-Ja-j][*_]*[).:\]]"

_LEADS_UP = rf"(?:{EDGE}(?:is|be|it['’]s)|[:：]|{_CONCLUDING},?)"
_CHOOSING = "(?i:(?:choose|pick|select|go with|say) |选择?|选项[是为])"
_SMALL_LABEL = r"[a-j](?:\)|\. )"
_AT_MARK = rf"{MARK}{OPENING}(?:[-<>【✅] ?)?{_ADVERB}{_OPTION}?{OPENING}{_CHOICE}"
_CHOICE_RULES = (
    _AT_MARK,
    rf"(?:\A|\n){OPENING}{_OPTION}?{OPENING}({_LETTERS}|[a-j]|[A-J]{{2,7}}){_TEXT_END}",
    rf"{EDGE}([A-Z]){CLOSING} (?:is|would be|seems) (?:the )?(?:correct|right|best|{MARK}|answer)",
    rf"({_LETTERS})(?:选?项)?(?:是对的|是?正确|符合题意)",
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
    # In "答案是B，A项错误" the comma starts a clause about another option.
    (r"，([A-J][\p{Han}--[和与及或]])", "。$1"),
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

_OFFERED_LABEL = r"(?:^|\s)(?:\(?([A-J])[.):]|\(([a-j])\)) +"
# The last run of labels is the question's own: worked examples come before it.
_OFFERED_RUN = r"(?i)\x1fA[^\x1f]*\x1fB[^\x1f]*(?:\x1f[C-J][^\x1f]*)*"


def read_choice(texts: pl.Series) -> pl.Series:
    """Read the letter chosen in each marked text, in capitals. Several are given as "A, C"."""
    at_mark, *rules = _steps_of(_CHOICE_RULES)

    def read_mentioned(subset: pl.Series) -> pl.Series:
        return find_first(subset.set(subset.str.contains(_BROKEN_OFF), None), _steps_of(_MENTIONS))

    texts = rewrite(texts, _TIDYING)
    chosen = find_first(
        texts,
        (at_mark, lambda subset: find_first(_drop_rejected(subset), (*rules, read_mentioned))),
    )
    return apply_distinct(chosen, list_letters)


def marks_letter(texts: pl.Series) -> pl.Series:
    """Whether each text marks one letter as its answer. "AB" may be the wording of an option."""
    marked = test_where(has_mark(texts), texts, lambda subset: subset.str.contains(_AT_MARK))
    return test_where(marked, texts, lambda subset: ~subset.str.contains(f"{MARK}{OPENING}{_RUN}"))


def list_letters(written: pl.Series) -> pl.Series:
    """Write the letters in each text in one form: "A, C" for both, and "A or C" for a hedge."""
    words = written.str.extract_all(rf"{EDGE}(?:[a-xz]|[A-Z]|[A-J]+){EDGE}").list.join("")
    distinct = words.str.extract_all(".").list.unique().list.sort()
    listed = distinct.list.join(", ").str.to_uppercase()
    hedged = written.str.contains(" or |/|或")
    return apply_where(
        hedged, listed, lambda subset: subset.str.replace_all(", ", " or ", literal=True)
    )


def _steps_of(rules: tuple[str, ...]) -> list[TextStep]:
    return [partial(find_last_match, pattern=rule) for rule in rules]


def _drop_rejected(texts: pl.Series) -> pl.Series:
    """Drop the options that are only listed, or are ruled out."""
    listed = texts.str.replace_all(_LISTED_AS_RIGHT, "\n$1 is correct")
    return rewrite(listed, ((_LISTING, "\n"), (_REJECTED, " ")))


def read_yes_no(texts: pl.Series) -> pl.Series:
    """Read each marked text as "yes" or "no", for which true and false also stand."""
    words = find_first(rewrite(texts, _DENIALS), _steps_of(_YES_NO_RULES))
    meanings = {"yes": "yes", "true": "yes", "not false": "yes"}
    meanings |= {"no": "no", "false": "no", "not true": "no"}
    return words.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.String)


def may_offer(questions: pl.Series) -> pl.Series:
    """Whether each question may list lettered options."""
    return questions.str.contains(r"B[.):] |\(b\) ")


def _list_options(questions: pl.Series) -> pl.DataFrame:
    """List each option's `letter` and `wording`, and the `row` of its question."""
    run = find_last_match(questions.str.replace_all(_OFFERED_LABEL, "\x1f$1$2"), _OFFERED_RUN, 0)
    options = run.str.extract_all(r"\x1f[^\x1f\n]+").to_frame("text").with_row_index("row")
    text = pl.col("text")
    return (
        options.explode("text", empty_as_null=True)
        .select(
            "row",
            letter=text.str.slice(1, 1).str.to_uppercase(),
            wording=text.str.slice(2).str.strip_chars().str.strip_chars_end(",;"),
        )
        .filter(pl.col("wording") != "")
    )


def find_wordings(chosen_letters: pl.Series, questions: pl.Series) -> pl.Series:
    """Look up what each letter stands for in its question."""
    options = _list_options(questions)
    chosen = options.filter(options["letter"] == chosen_letters.gather(options["row"]))
    return _spread_by_row(chosen, "wording", chosen_letters)


def find_named_letters(
    outputs: pl.Series, questions: pl.Series, match: Callable[[pl.Series, pl.Series], pl.DataFrame]
) -> pl.Series:
    """Find the letter of the one option that each output would be a right answer to."""
    options = _list_options(questions)
    if options.is_empty():
        return make_nulls(outputs)
    matched = match(outputs.gather(options["row"]), options["wording"])
    said = options.with_columns(matched["answer"]).filter(matched["passed"])
    # Whoever says "toy store" has not also chosen "store".
    answer = pl.col("answer")
    longest = said.select(answer.get(answer.str.len_bytes().arg_max()).over("row")).to_series()
    is_part = contains_each(longest, said["answer"]) & (longest != said["answer"])
    return _spread_by_row(said.filter(~is_part), "letter", outputs)


def _spread_by_row(options: pl.DataFrame, column: str, like: pl.Series) -> pl.Series:
    only = options.filter(pl.col("row").is_unique())
    return make_nulls(like).scatter(only["row"], only[column])
