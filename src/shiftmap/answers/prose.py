"""Finding a name, a label or a phrase in what an output asserts."""

import unicodedata

import polars as pl

from shiftmap.answers.formal import LATEX_TEXT
from shiftmap.answers.marks import MARK, SENTENCE, marked_statement, without_pleasantries
from shiftmap.answers.normalize import has_words, normalize
from shiftmap.answers.rows import EDGE, contain, holds, last_match, rewritten, sure, where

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

_STEM_LENGTH = 4

_DENIAL = r"not|never|neither|nor|than|unlike|instead|without|although|though|while|despite"
_HEDGING = r"or|because|since|which|whereas|but|before|wrong|incorrect"
_CUE = rf"(?i){EDGE}(?:{_DENIAL}|no|non|{_HEDGING}){EDGE}|n['’]t|not_|non_|不是|,.*,.*,"
_CLAUSE = r"[^,;:()\n—，。]*"
_WORD = r"[^\s,]+"
_DISOWNED = r"(?:is(?: not|n['’]t) (?:the|correct|right|it)|is (?:wrong|incorrect))"
_UNASSERTED = (
    (r"(?i)(?:none )?other than|not only|no doubt|without (?:a )?doubt", ","),
    (r"(?i)(?:that|who) (?:is|are|was|does|did)(?: not|n['’]t)", ","),
    (rf"\A(?:{_WORD}(?: {_WORD})?, ){{3,}}{_WORD}(?: {_WORD})?\z", ""),
    (r", which [^,]*, (is|was|are|were|has|had) ", " $1 "),
    (r"(?i)(\S),? (?:because |since [^0-9]|whereas ).*|(\S), which .*", "$1$2"),
    (r"(?i) but |而是", ", "),
    (r" (?:who|that) [^,;]* (?:before|than) [^,;]* (?:is|was) ", ", "),
    (rf"(?i){_CLAUSE} {_DISOWNED}{EDGE}{_CLAUSE}", ""),
    (rf"(?i){EDGE}(?:no|non)[-_ ]{_WORD}", ","),
    (rf"(?i)(?:{EDGE}(?:{_DENIAL}|before)[ _]|n['’]t |不是){_CLAUSE}", ","),
    (rf"(?i)(?:{_WORD}, )*{_WORD},? or (?:maybe |perhaps |possibly |the |an? )?{_WORD}", ","),
)

_SEVERAL_SENTENCES = r"[\n.!?。！？।][^\n]*[^\s.!?*\"”)]|\n\s*\S"
_FILLER = (
    r"(?i)\A(?:\s*(?:(?:sure|certainly|of course|okay|ok|well|hmm+|alright|absolutely"
    r"|(?:that['’]s a )?(?:great|good) question)[.!]|#[^\n]*\n))*\s*"
)
# An opening such as this is still looking for the answer.
_TENTATIVE = (
    rf"(?i)[?？]|:[*\s]*$|{EDGE}(?:let['’]?s|let me|first,|consider|might|could|maybe|perhaps"
    r"|many (?:people )?(?:think|believe|assume)|some (?:people|say)|thought|we need|i need"
    r"|candidates?|options?|initially|at first|to (?:determine|find|answer|solve))"
)
_TURNS = (
    rf"(?:[.!?]\s|\n)[\s*]*(?i:however|but|actually|wait|no,|therefore|thus|hence|so|overall"
    rf"|in (?:fact|conclusion|summary)|instead|on (?:second|reflection)){EDGE}"
)
_BARE = r"^[\s*\"]*[^\s:]+(?: [^\s:]+){0,2}\s*$"
_LIST = r"\A\s*(?:(?:[-*•]|[0-9]+[.)]) [^\n]{1,40}(?:\n+|\z)){2,}\z"
_LAYOUT = (
    (
        r"(?is)(\S)\s*\n[\s*#]*(?:reason|explanation|rationale|justification|note)[*]*:[^\n]*\s*\z",
        "$1",
    ),
    (r" (is|was|are):[ *]*\n\s*([^-0-9\s])", " $1 $2"),
)
_JOINED = "[a-zA-Z]+(?:[_/][a-zA-Z]+)+"
_PREDICATE = r"^.* (?:is|was|are|were) ((?:\S+ ){0,3}\S+)$"
# One of these before a name or a label makes it another.
_MODIFIERS = (
    *("new", "north", "south", "east", "west", "northern", "southern", "equatorial"),
    *("very", "anti", "semi", "vice", "half", "partially", "partly", "somewhat", "strongly"),
)


def folded(texts: pl.Series) -> pl.Series:
    """Normalised, without accents or "and", and with dates written one way."""
    return unaccented(respelt(texts))


def respelt(texts: pl.Series) -> pl.Series:
    def respell(some: pl.Series) -> pl.Series:
        return rewritten(some, _SPELLINGS).str.replace_many(_MONTH_NAMES)

    return normalize(where(texts.str.contains(_SPELLING_HINT), texts, respell))


def unaccented(words: pl.Series) -> pl.Series:
    accented = words.str.len_bytes() != words.str.len_chars()
    return where(accented, words, lambda some: some.str.replace_many(_UNACCENTED))


def may_say(words: pl.Series, keys: pl.Series) -> pl.Series:
    """A cheap test on normalised texts: where it fails, `judge_text` cannot pass."""
    stem = unaccented(keys.str.head(_STEM_LENGTH))
    spaced = stem.str.contains(" ", literal=True)
    return spaced | contain(unaccented(words), stem)


def judge_text(texts: pl.Series, keys: pl.Series) -> pl.DataFrame:
    """`passed`, `answer` and `near`, for marked texts against `respelt` expected values."""
    shown, keys = keys, unaccented(keys)
    at_mark = marked_statement(texts)
    prose = holds(at_mark.is_null(), texts, lambda some: some.str.contains(_SEVERAL_SENTENCES))
    statement = where(prose, texts, _stated, at_mark.fill_null(texts))
    said = folded(statement)
    answer = _predicate(said)
    passed = _says(statement, said, keys)
    # An expected value of several sentences can only be found in the whole.
    long = prose | at_mark.is_not_null()
    whole = where(long & ~passed, texts, folded, said)
    passed |= whole == keys
    if long.any():
        passed |= long & (keys.str.len_bytes() > 80) & whole.str.ends_with(pl.lit(keys))

    before = answer.str.strip_suffix(keys)
    passed &= ~((before != answer) & before.str.strip_suffix(" ").is_in(_MODIFIERS))
    missed = sure(prose & ~passed)
    elsewhere = holds(missed, whole, lambda some: contain(some, keys.filter(missed)))
    near = where(
        elsewhere,
        texts,
        lambda some: _says(some, whole.filter(elsewhere), keys.filter(elsewhere)),
        elsewhere,
    )
    failed = sure(~passed)
    near |= holds(failed, answer, lambda some: _is_surname(some, keys.filter(failed)))
    return pl.DataFrame({"passed": passed, "answer": shown.zip_with(passed, answer), "near": near})


def read_text(texts: pl.Series) -> pl.Series:
    """The marked statement, or else all of the text, folded."""
    return folded(marked_statement(texts).fill_null(texts))


def _predicate(said: pl.Series) -> pl.Series:
    sentence = said.str.contains(" (?:is|was|are|were) ")
    return where(sentence, said, lambda some: some.str.replace(_PREDICATE, "$1"))


def _is_surname(answers: pl.Series, keys: pl.Series) -> pl.Series:
    ends = keys.str.ends_with(pl.lit(answers)) & (answers.str.len_bytes() > 3)
    return holds(
        ends,
        keys,
        lambda some: (
            some.str.strip_suffix(answers.filter(ends)).str.contains(r"^(?:[a-z]+ ){1,2}$")
            & ~some.str.contains(rf"^(?:{'|'.join(_MODIFIERS)}|{_DENIAL}|no|non) ")
        ),
    )


def opening_answers(texts: pl.Series) -> pl.Series:
    """The first sentence, where it is an answer that nothing takes back."""
    body = texts.str.replace(_FILLER, "")
    opening = body.str.extract(SENTENCE, 0)
    return opening.set(~_stands(opening, body).fill_null(False), None)


def _stands(openings: pl.Series, bodies: pl.Series) -> pl.Series:
    return ~openings.str.contains(_TENTATIVE) & ~bodies.str.contains(_TURNS)


def _stated(texts: pl.Series) -> pl.Series:
    """The conclusion, and the opening too where that is an answer which nothing takes back."""
    body = without_pleasantries(texts.str.replace_all(MARK, " ")).str.replace(_FILLER, "")
    body = rewritten(body, _LAYOUT)
    body = where(body.str.contains(_LIST), body, lambda it: it.str.replace_all(r"\n+\S+", " or"))
    opening = body.str.extract(SENTENCE, 0).fill_null(body)
    worded = body.str.replace(r"[^\p{L}\p{N}]*\n[^\p{L}\p{N}]*$", "")
    last_line = worded.str.extract(r"[^\n]*$", 0).str.replace(r"([.!?])[\s*\"”)]+$", "$1")
    closing = last_match(last_line.str.strip_chars(), SENTENCE, 0).fill_null(body)
    stands = _stands(opening, body) & (opening != closing)
    bare_closing = closing.str.contains(_BARE)
    alone = stands & opening.str.contains(_BARE) & ~opening.str.contains("^I |is ") & ~bare_closing
    both = (opening + ";\n" + closing).zip_with(stands, closing)
    return opening.zip_with(alone, both)


def _says(statements: pl.Series, said: pl.Series, keys: pl.Series) -> pl.Series:
    """Whether the key is among the words that the statement neither denies nor hedges."""
    found = contain(said, keys) & (keys != "")
    equal = said == keys
    unsure = found & ~equal
    wanted = keys.filter(unsure)

    def asserts(some: pl.Series) -> pl.Series:
        # A key such as "not spam" or "To Be or Not to Be" must be sought in the text as it is.
        trim = some.str.contains(_CUE) & ~wanted.str.contains(_CUE)
        words = where(
            trim, some, lambda it: folded(rewritten(it, _UNASSERTED)), said.filter(unsure)
        )
        return ~_is_longer_label(some, wanted) & (
            has_words(words, wanted)
            | ((wanted.str.len_bytes() > 3) & has_words(words, wanted + "s"))
        )

    passed = where(unsure, statements, asserts, equal)
    if found.all():
        return passed
    gap = said.str.len_bytes().cast(pl.Int32) - keys.str.len_bytes().cast(pl.Int32)
    respaced = ~found & (gap.abs() <= 2) & (gap != 0) & (said.str.head(1) == keys.str.head(1))
    respaced = holds(respaced, said, lambda some: may_say(some, keys.filter(respaced)))
    return passed | holds(
        respaced,
        said,
        lambda some: (
            (_squeezed(some) == _squeezed(keys.filter(respaced)))
            & ~some.str.contains("[0-9] [0-9]")
            & ~keys.filter(respaced).str.contains("[0-9] [0-9]")
        ),
    )


def _is_longer_label(statements: pl.Series, keys: pl.Series) -> pl.Series:
    """Whether the key is only part of refund_status, of yes/no, or of a bare list of words."""
    name = last_match(statements, _JOINED, 0).str.to_lowercase().str.replace_all("[_/]", " ")
    in_name = contain(name, keys) & (name != keys)
    in_list = statements.str.contains("^[a-z ]+$") & (keys.str.count_matches(" ") >= 2)
    return in_name.fill_null(False) | (in_list & ~statements.str.contains(" (?:is|was|are|were) "))


def _squeezed(words: pl.Series) -> pl.Series:
    return words.str.replace_all(" ", "", literal=True)
