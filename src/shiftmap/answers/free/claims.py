"""What an output asserts: its sentences, without the parts that it denies or only offers."""

from typing import NamedTuple

import polars as pl

from shiftmap.answers.marks import MARK, SENTENCE, find_statement
from shiftmap.answers.prose import fold_text
from shiftmap.answers.rows import (
    EDGE,
    apply_distinct,
    apply_together,
    apply_where,
    contains_each,
    rewrite,
    set_null,
)


class Unasserted(NamedTuple):
    """A way to name something without giving it as the answer."""

    name: str
    reason: str
    example: str  # an output that does not answer "Lima"
    pattern: str  # what is removed, apart from its first group


def _match_words(words: str) -> str:
    """Build a pattern for words that are not part of a title, as Not is of "It Is Not So"."""
    return rf"{words}|{words.upper()}|^(?i:{words})"


# Stands before each cue word that is the output's own, and not quoted from the question.
_OWN = "\x1f"
_DENIALS = "not|never|neither|nor|than|unlike|instead of|without|although|despite|whereas|cannot"
_DEGREES = "no|non|very|anti|semi|vice|partially|partly|somewhat|strongly"
_REGIONS = "New|North|South|East|West|Equatorial"
# An answer that lacks one of these words of the expected value is another answer.
DECISIVE_WORDS = f"not|never|without|{_DEGREES}|{_REGIONS}".lower().split("|")
_CUE = (
    rf"{EDGE}(?:{_match_words(_DENIALS)}|[a-zA-Z]+n['’]t|While|(?i:{_DEGREES})|or)[ _-]"
    rf"|{EDGE}(?:{_REGIONS}|before) \p{{Lu}}|不是"
)
_BEFORE_CUES = (
    (_OWN, ""),
    (r"(is|are|was|does)n['’]t", "$1 not"),
    (r"(?i)(?:none )?other than|not only|(?:no|without(?: a)?) doubt|(?:more|less) than", " "),
    (r"(?:that|who) (?:is|are|was|does|did)(?: not|n['’]t)", " "),
    # These end the reach of a denial.
    (r" (?:but|until) |而是", ", "),
    (r"( (?:who|that) [^,;]* (?:before|than) [^,;]*) (is|was) ", "$1, $2 "),
)
_CLAUSE = r"[^,;:()—，。]*"
_ITEM = r"""(?:the |an? )?["“*]*(?:\p{Lu}[^\s,]*(?: \p{Lu}[^\s,]*)*|[^\s,]+(?: [^\s,]+)?)"""
_ALTERNATIVES = rf"(?:{_ITEM}, )*{_ITEM}(?:,? {_OWN}or (?:maybe |perhaps |possibly )?{_ITEM})+"
_FEW_WORDS = r"[^\s,]+(?: [^\s,]+)?"

# These are sought in each sentence.
UNASSERTED_PARTS = (
    Unasserted("question", "Asking is not answering.", "Is it Lima?", r"^.*[?？][*\s]*$"),
    Unasserted(
        "others' belief",
        "A view is reported in order to correct it.",
        "Many people think it is Lima.",
        rf"(?i){EDGE}(?:(?:many|some)(?: people)? (?:think|believe|assume|confuse)"
        rf"|(?:often|commonly) (?:confused|mistaken)|i (?:considered|thought)){_CLAUSE}",
    ),
    Unasserted(
        "ruled out",
        "The clause says that its subject is not the answer.",
        "Lima is not the capital.",
        rf"{_CLAUSE} (?:(?:(?:is|was) {_OWN}not|{_OWN}(?:is|was)n['’]t) (?:the|correct|right|it)"
        rf"|is wrong|is incorrect){EDGE}",
    ),
    Unasserted(
        "longer name",
        "A word such as West, vice or non makes it another thing.",
        "It is New Lima.",
        rf"{_OWN}(?:(?i:{_DEGREES})|{_REGIONS})[ _-][^\s,]+",
    ),
    Unasserted(
        "alternatives",
        "Offering several answers is not choosing one.",
        "It could be Lima or Quito.",
        rf"(?:^|{EDGE}(?:is|was|be|it['’]s|by) ){_ALTERNATIVES}\W*$"
        rf"|(?i:either|(?:could|might|may) be|maybe|perhaps) {_ALTERNATIVES}"
        rf"|^(?:{_FEW_WORDS}, ){{3,}}{_FEW_WORDS}$",
    ),
    Unasserted(
        "denied",
        "What follows a denial, a comparison or a concession is what the answer is not.",
        "It is Quito, not Lima.",
        rf"{_OWN}(?:[^o]|o[^r]){_CLAUSE}",
    ),
    Unasserted(
        "explanation",
        "What explains a direct answer is not a second one.",
        "It is Quito, which is north of Lima.",
        rf"^((?:It is |It['’]s )?{_FEW_WORDS})(?:, which [^,]*$|,? because .*|, since .*)",
    ),
)

_NAME = r"""["“*]*\p{Lu}\p{L}+(?: \p{Lu}\p{L}+){0,2}["”*]*"""
_GREETING = r"(?i)^\W*(?:sure|certainly|okay|ok|well|hmm+|alright|absolutely|yes|no|hello|hi)\W*$"
_DIRECT_ANSWER = rf"^(?:(?:It|The \p{{L}}+(?: of(?: \p{{L}}+){{1,2}})?) (?:is|was) )?{_NAME}\.?$"
_CORRECTS = r"^\W*(?i:actually|wait|no|sorry|correction|on second thoughts?)[,:.!]"
_CONCLUDES = rf"{_CORRECTS}|^\W*(?i:however|but|so|therefore|thus|hence){EDGE}|^{_NAME}\.?$"
_LIST = r"\A\s*(?:(?:[-*•]|[0-9]+[.)]) [^\n]{1,25}(?:\n+|\z)){2,}\z"


def split_sentences(texts: pl.Series) -> pl.DataFrame:
    """Split marked texts into the sentences that may hold the answer: `row`, `opens`, `sentence`.

    Only the marked one does, if there is one. A sentence that the next corrects does not, and nor
    do the remarks after a direct answer. A bare list is one sentence of alternatives.
    """
    statements = find_statement(texts)
    listed = statements.is_null() & texts.str.contains(_LIST)
    as_alternatives = ((r"\A\s*\S+ |\s+\z", ""), (r"\n+\S+", " or"))
    statements = apply_where(listed, texts, lambda some: rewrite(some, as_alternatives), statements)
    unmarked = texts.set(statements.is_not_null(), None).str.replace_all(MARK, " ", literal=True)
    parts = pl.DataFrame({"marked": statements, "parts": unmarked.str.extract_all(SENTENCE)})
    row, sentence = pl.col("row"), pl.col("sentence")
    sentences = (
        parts.with_row_index("row")
        .explode("parts", empty_as_null=True)
        .select(row, sentence=pl.coalesce("marked", "parts").str.strip_chars())
        .filter(sentence.str.contains(r"[^\s.!?]"))
        .filter(row.is_last_distinct() | ~sentence.str.contains(_GREETING))
    )
    opens = row.is_first_distinct()
    # The full stop of "No. 1" ends no sentence.
    is_direct = sentence.str.contains(_DIRECT_ANSWER) & ~sentence.str.ends_with(" No.")
    answered = pl.when(opens).then(is_direct).forward_fill()
    is_remark = answered & ~opens & ~sentence.str.contains(_CONCLUDES)
    is_corrected = ~row.is_last_distinct() & sentence.str.contains(_CORRECTS).shift(-1)
    return sentences.with_columns(opens=opens).filter(~is_remark & ~is_corrected)


def keep_asserted(sentences: pl.Series, questions: pl.Series, accepted: pl.Series) -> pl.Series:
    """Remove the `UNASSERTED_PARTS`. Words of a question or an accepted answer are no cues."""
    cued = sentences.str.contains(_CUE)
    texts = apply_where(
        cued,
        sentences,
        lambda some: _mark_own_cues(some, questions.filter(cued), accepted.filter(cued)),
    )
    rules = ((rule.pattern, "$1,") for rule in UNASSERTED_PARTS)
    return apply_distinct(texts, lambda some: rewrite(some, (*rules, (_OWN, ""))))


def _mark_own_cues(texts: pl.Series, questions: pl.Series, accepted: pl.Series) -> pl.Series:
    pieces = rewrite(texts, (*_BEFORE_CUES, (_CUE, f"{_OWN}$0"))).str.split(_OWN).to_frame("piece")
    pieces = pieces.with_row_index("row").explode("piece", empty_as_null=True)
    row, piece = pieces
    is_first, is_or = row.is_first_distinct(), piece.str.starts_with("or ")
    questions, accepted, opening, word_before = apply_together(
        fold_text,
        questions[row],
        accepted[row],
        set_null(piece, is_first).str.extract(r"^[^\s_-]+[ _-]+[\p{L}\p{N}]+", 0),
        set_null(piece.shift(), ~is_or).str.extract(r"\S+\s*$", 0),
    )
    opening = opening.str.replace(" (?:an?|the)$", "")
    quoted = contains_each(questions, opening) | contains_each(accepted, opening)
    # The question's own "A or B" is still no answer, but two accepted answers are.
    both_accepted = contains_each(accepted, word_before)
    both_accepted &= contains_each(accepted, opening.str.strip_prefix("or "))
    quoted = both_accepted.zip_with(is_or, quoted)
    marked = piece.zip_with(is_first | quoted, _OWN + piece)
    by_row = pieces.with_columns(piece=marked).group_by("row", maintain_order=True)
    return by_row.agg(pl.col("piece").str.join(""))["piece"]
