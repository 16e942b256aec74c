"""Numbers that are written in words. The text2num library gives their values."""

from contextlib import suppress

import polars as pl

from shiftmap.answers.rows import EDGE, map_texts, replace_matches

_SMALL = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    "|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
)
_LARGE = "hundred|thousand|million|billion"
NUMBER_WORD = rf"{EDGE}(?i:{_SMALL}){EDGE}"
# "No one" is matched so that it can be left alone, and "1.5 million" is left to the scales.
_PHRASE = (
    rf"(?i){EDGE}(?:(?:no|the|this|which) one|(?:{_SMALL}|a (?:{_LARGE}))"
    rf"(?:[ -](?:(?:point |hundred and |thousand and )?(?:{_SMALL})|{_LARGE})){{0,20}}){EDGE}"
)
_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt", "da")


def spell_in_digits(texts: pl.Series) -> pl.Series:
    """Write English number words in digits, as 105 for "one hundred and five"."""
    return replace_matches(texts, _PHRASE, lambda phrases: map_texts(phrases, _convert_phrase))


def _convert_phrase(phrase: str) -> str:
    from text_to_num import alpha2digit

    words = phrase.lower().replace("-", " ").split()
    if words[0] in ("no", "the", "this", "which"):
        return phrase
    # "Five million" keeps its scale, which the question may have asked to leave out.
    scale = [words.pop()] if len(words) == 2 and words[1].endswith("illion") else []
    spoken = " ".join("one" if word == "a" else word for word in words)
    return " ".join([alpha2digit(spoken, "en", 0), *scale])


def read_foreign_number(text: str) -> str | None:
    """Read a text that is nothing but a number in another language's words, such as "achtzehn"."""
    from text_to_num import text2num

    for language in _LANGUAGES:
        with suppress(ValueError):
            return str(text2num(text.lower(), language))
    return None
