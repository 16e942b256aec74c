"""Finding a name, a label or a phrase in what an output asserts."""

import unicodedata

import polars as pl

from shiftmap.answers.formal import LATEX_TEXT
from shiftmap.answers.marks import MARK, SENTENCE, drop_pleasantries, find_statement
from shiftmap.answers.normalize import has_words, normalize
from shiftmap.answers.rows import (
    EDGE,
    apply_where,
    contains_each,
    find_last_match,
    null_as_false,
    rewrite,
    search_where,
    test_where,
)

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


def fold_text(texts: pl.Series) -> pl.Series:
    """Normalise texts, drop their accents and "and", and write their dates in one way."""
    return drop_accents(respell(texts))


def respell(texts: pl.Series) -> pl.Series:
    """Normalise texts as `fold_text` does, but keep their accents."""

    def apply_spellings(subset: pl.Series) -> pl.Series:
        return rewrite(subset, _SPELLINGS).str.replace_many(_MONTH_NAMES)

    return normalize(apply_where(texts.str.contains(_SPELLING_HINT), texts, apply_spellings))


def drop_accents(words: pl.Series) -> pl.Series:
    accented = words.str.len_bytes() != words.str.len_chars()
    return apply_where(accented, words, lambda subset: subset.str.replace_many(_UNACCENTED))


def may_say(words: pl.Series, keys: pl.Series) -> pl.Series:
    """Whether `match_text` could pass on these normalised texts, by a cheap test."""
    stem = drop_accents(keys.str.head(_STEM_LENGTH))
    spaced = stem.str.contains(" ", literal=True)
    return spaced | contains_each(drop_accents(words), stem)


def match_text(texts: pl.Series, keys: pl.Series) -> pl.DataFrame:
    """Match marked texts with respelt expected values, as `passed`, `answer` and `near`."""
    shown, keys = keys, drop_accents(keys)
    at_mark = find_statement(texts)
    prose = search_where(at_mark.is_null(), texts, _SEVERAL_SENTENCES)
    statement = apply_where(prose, texts, _find_conclusion, at_mark.fill_null(texts))
    said = fold_text(statement)
    answer = _predicate_of(said)
    passed = _says(statement, said, keys)
    # An expected value of several sentences can only be found in the whole.
    long = prose | at_mark.is_not_null()
    whole = apply_where(long & ~passed, texts, fold_text, said)
    passed |= whole == keys
    if long.any():
        passed |= long & (keys.str.len_bytes() > 80) & whole.str.ends_with(pl.lit(keys))

    before = answer.str.strip_suffix(keys)
    passed &= ~((before != answer) & before.str.strip_suffix(" ").is_in(_MODIFIERS))
    missed = null_as_false(prose & ~passed)
    elsewhere = test_where(missed, whole, lambda subset: contains_each(subset, keys.filter(missed)))
    near = apply_where(
        elsewhere,
        texts,
        lambda subset: _says(subset, whole.filter(elsewhere), keys.filter(elsewhere)),
        elsewhere,
    )
    failed = null_as_false(~passed)
    near |= test_where(failed, answer, lambda subset: _is_surname(subset, keys.filter(failed)))
    return pl.DataFrame({"passed": passed, "answer": shown.zip_with(passed, answer), "near": near})


def read_text(texts: pl.Series) -> pl.Series:
    """Read the marked statement, or else all of the text, folded."""
    return fold_text(find_statement(texts).fill_null(texts))


def _predicate_of(said: pl.Series) -> pl.Series:
    sentence = said.str.contains(" (?:is|was|are|were) ")
    return apply_where(sentence, said, lambda subset: subset.str.replace(_PREDICATE, "$1"))


def _is_surname(answers: pl.Series, keys: pl.Series) -> pl.Series:
    ends = keys.str.ends_with(pl.lit(answers)) & (answers.str.len_bytes() > 3)
    return test_where(
        ends,
        keys,
        lambda subset: (
            subset.str.strip_suffix(answers.filter(ends)).str.contains(r"^(?:[a-z]+ ){1,2}$")
            & ~subset.str.contains(rf"^(?:{'|'.join(_MODIFIERS)}|{_DENIAL}|no|non) ")
        ),
    )


def find_opening_answer(texts: pl.Series) -> pl.Series:
    """Extract the first sentence, where it is an answer that nothing takes back."""
    body = texts.str.replace(_FILLER, "")
    opening = body.str.extract(SENTENCE, 0)
    return opening.set(~_stands(opening, body).fill_null(False), None)


def _stands(openings: pl.Series, bodies: pl.Series) -> pl.Series:
    return ~openings.str.contains(_TENTATIVE) & ~bodies.str.contains(_TURNS)


def _find_conclusion(texts: pl.Series) -> pl.Series:
    """The conclusion, and the opening too where that is an answer which nothing takes back."""
    body = drop_pleasantries(texts.str.replace_all(MARK, " ")).str.replace(_FILLER, "")
    body = rewrite(body, _LAYOUT)
    body = apply_where(
        body.str.contains(_LIST), body, lambda subset: subset.str.replace_all(r"\n+\S+", " or")
    )
    opening = body.str.extract(SENTENCE, 0).fill_null(body)
    worded = body.str.replace(r"[^\p{L}\p{N}]*\n[^\p{L}\p{N}]*$", "")
    last_line = worded.str.extract(r"[^\n]*$", 0).str.replace(r"([.!?])[\s*\"”)]+$", "$1")
    closing = find_last_match(last_line.str.strip_chars(), SENTENCE, 0).fill_null(body)
    stands = _stands(opening, body) & (opening != closing)
    bare_closing = closing.str.contains(_BARE)
    alone = stands & opening.str.contains(_BARE) & ~opening.str.contains("^I |is ") & ~bare_closing
    both = (opening + ";\n" + closing).zip_with(stands, closing)
    return opening.zip_with(alone, both)


def _says(statements: pl.Series, said: pl.Series, keys: pl.Series) -> pl.Series:
    """Whether the key is among the words that the statement neither denies nor hedges."""
    present = contains_each(said, keys) & (keys != "")
    equal = said == keys
    unsure = present & ~equal
    wanted = keys.filter(unsure)

    def asserts(subset: pl.Series) -> pl.Series:
        # A key such as "not spam" or "To Be or Not to Be" must be sought in the text as it is.
        trim = subset.str.contains(_CUE) & ~wanted.str.contains(_CUE)
        words = apply_where(
            trim,
            subset,
            lambda subset: fold_text(rewrite(subset, _UNASSERTED)),
            said.filter(unsure),
        )
        return ~_is_longer_label(subset, wanted) & (
            has_words(words, wanted)
            | ((wanted.str.len_bytes() > 3) & has_words(words, wanted + "s"))
        )

    passed = apply_where(unsure, statements, asserts, equal)
    if present.all():
        return passed
    gap = said.str.len_bytes().cast(pl.Int32) - keys.str.len_bytes().cast(pl.Int32)
    respaced = ~present & (gap.abs() <= 2) & (gap != 0) & (said.str.head(1) == keys.str.head(1))
    respaced = test_where(respaced, said, lambda subset: may_say(subset, keys.filter(respaced)))
    return passed | test_where(
        respaced,
        said,
        lambda subset: (
            (_drop_spaces(subset) == _drop_spaces(keys.filter(respaced)))
            & ~subset.str.contains("[0-9] [0-9]")
            & ~keys.filter(respaced).str.contains("[0-9] [0-9]")
        ),
    )


def _is_longer_label(statements: pl.Series, keys: pl.Series) -> pl.Series:
    """Whether the key is only part of refund_status, of yes/no, or of a bare list of words."""
    name = find_last_match(statements, _JOINED, 0).str.to_lowercase().str.replace_all("[_/]", " ")
    in_name = contains_each(name, keys) & (name != keys)
    in_list = statements.str.contains("^[a-z ]+$") & (keys.str.count_matches(" ") >= 2)
    return in_name.fill_null(False) | (in_list & ~statements.str.contains(" (?:is|was|are|were) "))


def _drop_spaces(words: pl.Series) -> pl.Series:
    return words.str.replace_all(" ", "", literal=True)
